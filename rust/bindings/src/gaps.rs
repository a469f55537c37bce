//! Filling gaps.

use gramfield_core::gaps;
use pyo3::prelude::*;

use crate::arrays::{read_flat, write};
use crate::call::run;

/// Fills the gaps of (channels, time) in place.
#[pyfunction]
fn impute(
    values: &Bound<PyAny>,
    wanted: &Bound<PyAny>,
    times: Option<&Bound<PyAny>>,
    threads: Option<usize>,
) -> PyResult<()> {
    let py = values.py();
    let mut values = write(values)?;
    let length = values.as_array().shape().last().copied().unwrap_or(1);
    let values = values.as_slice_mut()?;
    let wanted = read_flat(wanted)?;
    let wanted = wanted.as_slice()?;
    let times = times.map(read_flat).transpose()?;
    let times = times.as_ref().map(|times| times.as_slice()).transpose()?;
    run(py, threads, |workers| gaps::impute(values, length, wanted, times, workers))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(impute, module)?)
}
