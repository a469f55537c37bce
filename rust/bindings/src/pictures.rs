//! PNG files.

use std::path::PathBuf;

use gramfield_core::pictures;
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::arrays::read_flat;
use crate::call::run;

#[pyfunction]
pub fn write_pngs(
    pixels: &Bound<PyAny>,
    palette: Option<&[u8]>,
    paths: Vec<PathBuf>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (py, pixels) = (pixels.py(), read_flat(pixels)?);
    let (side, pixels) = (pixels.shape().last().copied().unwrap_or(0), pixels.as_slice()?);
    run(py, threads, |workers| pictures::write_pngs(pixels, side, palette, &paths, workers))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(write_pngs, module)?)?;
    Ok(())
}
