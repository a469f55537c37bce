//! `gramfield._core`: names the arguments, releases the GIL and calls the core.

mod anomalies;
mod arrays;
mod call;
mod features;
mod fields;
mod gaps;
mod linear;
mod machine;
mod pictures;
mod stream;
mod svm;
mod tiled;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    features::register(module)?;
    fields::register(module)?;
    gaps::register(module)?;
    linear::register(module)?;
    machine::register(module)?;
    pictures::register(module)?;
    anomalies::register(module)?;
    stream::register(module)?;
    svm::register(module)?;
    tiled::register(module)?;
    Ok(())
}
