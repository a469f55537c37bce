//! PNG files.

use gramfield_core::pictures::{self, Colours, Tiling};
use numpy::{PyReadonlyArray4, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::call::run;

#[pyfunction]
pub fn compress_pngs<'py>(
    py: Python<'py>,
    images: PyReadonlyArray4<'py, u8>,
    columns: usize,
    is_rgb: bool,
    palette: Option<&[u8]>,
    threads: Option<usize>,
) -> PyResult<Vec<Bound<'py, PyBytes>>> {
    let colours = match palette {
        Some(palette) => Colours::Palette(palette),
        None if is_rgb => Colours::Rgb,
        None => Colours::Grey,
    };
    let tiling = Tiling { planes: images.shape()[1], side: images.shape()[2], columns, colours };
    let pixels = images.as_slice()?;
    let files = run(py, threads, |workers| pictures::compress_pngs(pixels, tiling, workers))?;
    files.into_iter().map(|file| to_bytes(py, &file)).collect()
}

/// Unlike `PyBytes::new`, this raises `MemoryError` if the allocation fails.
fn to_bytes<'py>(py: Python<'py>, content: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, content.len(), |bytes| {
        bytes.copy_from_slice(content);
        Ok(())
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(compress_pngs, module)?)?;
    Ok(())
}
