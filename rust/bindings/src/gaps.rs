//! Filling gaps.

use gramfield_core::gaps;
use pyo3::prelude::*;

use crate::arrays::write;
use crate::call::run;

/// Fills the gaps of one channel, in place.
#[pyfunction]
fn impute(values: &Bound<PyAny>, threads: Option<usize>) -> PyResult<()> {
    let py = values.py();
    let mut values = write(values)?;
    let values = values.as_slice_mut()?;
    run(py, threads, |workers| gaps::impute(values, workers))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(impute, module)?)
}
