//! The dense algebra under the linear heads.

use gramfield_core::linear::{self, DualSystem};
use numpy::{IntoPyArray, PyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::arrays::{read, read_flat, write};
use crate::call::{run, run_sized};

#[pyfunction]
fn add_gram(
    py: Python,
    rows: &Bound<PyAny>,
    width: usize,
    mut out: PyReadwriteArray2<f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let rows = read_flat(rows)?;
    let rows = rows.as_slice()?;
    let out = out.as_array_mut();
    run(py, threads, |workers| linear::add_gram(rows, width, out, workers))
}

#[pyfunction]
fn add_precise_gram(
    py: Python,
    rows: &Bound<PyArray2<f32>>,
    mut out: PyReadwriteArray2<f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let rows = read(rows)?;
    let rows = rows.as_array();
    let out = out.as_array_mut();
    run(py, threads, |workers| linear::add_precise_gram(rows, out, workers))
}

#[pyfunction]
fn combine_rows(
    py: Python,
    coefficients: &Bound<PyArray2<f64>>,
    rows: &Bound<PyAny>,
    mut out: PyReadwriteArray2<f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let coefficients = read(coefficients)?;
    let coefficients = coefficients.as_array();
    let rows = read_flat(rows)?;
    let rows = rows.as_slice()?;
    let out = out.as_array_mut();
    run(py, threads, |workers| linear::combine_rows(coefficients, rows, out, workers))
}

#[pyfunction]
fn column_moments(
    py: Python,
    rows: &Bound<PyAny>,
    means: &Bound<PyAny>,
    deviations: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let rows = read_flat(rows)?;
    let rows = rows.as_slice()?;
    let mut means = write(means)?;
    let means = means.as_slice_mut()?;
    let mut deviations = write(deviations)?;
    let deviations = deviations.as_slice_mut()?;
    run(py, threads, |workers| linear::moments(rows, means, deviations, workers))
}

#[pyfunction]
fn add_by_class(
    py: Python,
    rows: &Bound<PyAny>,
    classes: &Bound<PyAny>,
    shares: &Bound<PyAny>,
    mut out: PyReadwriteArray2<f32>,
    threads: Option<usize>,
) -> PyResult<()> {
    let rows = read_flat(rows)?;
    let rows = rows.as_slice()?;
    let classes = read_flat(classes)?;
    let classes = classes.as_slice()?;
    let shares = read_flat(shares)?;
    let shares = shares.as_slice()?;
    let out = out.as_array_mut();
    run(py, threads, |workers| linear::add_by_class(rows, classes, shares, out, workers))
}

#[pyfunction]
fn standardise_rows(
    py: Python,
    rows: &Bound<PyAny>,
    means: &Bound<PyAny>,
    scale: &Bound<PyAny>,
    squared_lengths: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let mut rows = write(rows)?;
    let rows = rows.as_slice_mut()?;
    let means = read_flat(means)?;
    let means = means.as_slice()?;
    let scale = read_flat(scale)?;
    let scale = scale.as_slice()?;
    let mut lengths = write(squared_lengths)?;
    let lengths = lengths.as_slice_mut()?;
    run_sized(py, rows.len(), threads, |workers| {
        linear::standardise(rows, means, scale, lengths, workers)
    })
}

#[pyfunction]
fn project(
    py: Python,
    rows: &Bound<PyAny>,
    weights: &Bound<PyAny>,
    width: usize,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let rows = read_flat(rows)?;
    let rows = rows.as_slice()?;
    let weights = read_flat(weights)?;
    let weights = weights.as_slice()?;
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    run_sized(py, rows.len(), threads, |workers| {
        linear::project(rows, weights, width, out, workers)
    })
}

#[pyfunction]
fn solve_ridge(
    py: Python,
    kernel: &Bound<PyAny>,
    constant: f64,
    penalties: &Bound<PyAny>,
    mut targets: PyReadwriteArray2<f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let kernel = read_flat(kernel)?;
    let penalties = read_flat(penalties)?;
    let system =
        DualSystem { kernel: kernel.as_slice()?, constant, penalties: penalties.as_slice()? };
    let targets = targets.as_array_mut();
    run(py, threads, |workers| system.solve(targets, workers))
}

#[pyfunction]
fn held_out_residuals<'py>(
    py: Python<'py>,
    kernel: &Bound<PyAny>,
    constant: f64,
    penalties: &Bound<PyAny>,
    targets: &Bound<PyArray2<f64>>,
    folds: Vec<Vec<usize>>,
    threads: Option<usize>,
) -> PyResult<Vec<Bound<'py, PyArray2<f64>>>> {
    let kernel = read_flat(kernel)?;
    let penalties = read_flat(penalties)?;
    let system =
        DualSystem { kernel: kernel.as_slice()?, constant, penalties: penalties.as_slice()? };
    let targets = read(targets)?;
    let targets = targets.as_array();
    let found = run(py, threads, |workers| system.held_out_residuals(targets, &folds, workers))?;
    Ok(found.into_iter().map(|residuals| residuals.into_pyarray(py)).collect())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(add_by_class, module)?)?;
    module.add_function(wrap_pyfunction!(add_gram, module)?)?;
    module.add_function(wrap_pyfunction!(add_precise_gram, module)?)?;
    module.add_function(wrap_pyfunction!(column_moments, module)?)?;
    module.add_function(wrap_pyfunction!(combine_rows, module)?)?;
    module.add_function(wrap_pyfunction!(held_out_residuals, module)?)?;
    module.add_function(wrap_pyfunction!(project, module)?)?;
    module.add_function(wrap_pyfunction!(solve_ridge, module)?)?;
    module.add_function(wrap_pyfunction!(standardise_rows, module)?)?;
    Ok(())
}
