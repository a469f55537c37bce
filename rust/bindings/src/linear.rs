//! The dense algebra under the linear heads.

use gramfield_core::linear;
use numpy::{PyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::arrays::{read, read_flat, write};
use crate::call::run;

#[pyfunction]
pub fn add_gram(
    rows: &Bound<PyArray2<f32>>,
    precise: bool,
    mut out: PyReadwriteArray2<f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (py, rows) = (rows.py(), read(rows)?);
    let (rows, out) = (rows.as_array(), out.as_array_mut());
    run(py, threads, |workers| linear::add_gram(rows, precise, out, workers))
}

#[pyfunction]
pub fn mix(
    mixture: &Bound<PyArray2<f64>>,
    rows: &Bound<PyArray2<f32>>,
    mut out: PyReadwriteArray2<f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (py, mixture, rows) = (rows.py(), read(mixture)?, read(rows)?);
    let (mixture, rows, out) = (mixture.as_array(), rows.as_array(), out.as_array_mut());
    run(py, threads, |workers| linear::mix(mixture, rows, out, workers))
}

#[pyfunction]
pub fn centre(
    py: Python,
    rows: &Bound<PyAny>,
    means: &Bound<PyAny>,
    deviations: &Bound<PyAny>,
) -> PyResult<()> {
    let (mut rows, mut means, mut deviations) = (write(rows)?, write(means)?, write(deviations)?);
    let (rows, means) = (rows.as_slice_mut()?, means.as_slice_mut()?);
    let deviations = deviations.as_slice_mut()?;
    run(py, None, |_| linear::centre(rows, means, deviations))
}

#[pyfunction]
pub fn project(
    rows: &Bound<PyAny>,
    centre: &Bound<PyAny>,
    weights: &Bound<PyAny>,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (py, mut out) = (rows.py(), write(out)?);
    let (rows, centre, weights) = (read_flat(rows)?, read_flat(centre)?, read_flat(weights)?);
    let (rows, centre, weights) = (rows.as_slice()?, centre.as_slice()?, weights.as_slice()?);
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| linear::project(rows, centre, weights, out, workers))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(add_gram, module)?)?;
    module.add_function(wrap_pyfunction!(mix, module)?)?;
    module.add_function(wrap_pyfunction!(centre, module)?)?;
    module.add_function(wrap_pyfunction!(project, module)?)?;
    Ok(())
}
