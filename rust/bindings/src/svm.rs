//! The linear SVM.

use gramfield_core::svm::{Examples, Folds, Problem};
use numpy::{PyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::arrays::{read_flat, write};
use crate::call::run;

/// A float64 Gram matrix, or float32 features.
enum ExampleArray<'py> {
    Gram(PyReadonlyArrayDyn<'py, f64>),
    Features(PyReadonlyArrayDyn<'py, f32>),
}

impl<'py> FromPyObject<'_, 'py> for ExampleArray<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyArray2<f64>>() {
            read_flat(&object).map(Self::Gram)
        } else {
            read_flat(&object).map(Self::Features)
        }
    }
}

/// Python's `SvmProblem`, whose fields are those of [`Problem`].
#[derive(FromPyObject)]
struct SvmProblem<'py> {
    examples: ExampleArray<'py>,
    #[pyo3(from_py_with = read_flat)]
    labels: PyReadonlyArrayDyn<'py, usize>,
    #[pyo3(from_py_with = read_flat)]
    positive_classes: PyReadonlyArrayDyn<'py, usize>,
    intercept_scaling: f64,
    #[pyo3(from_py_with = read_flat)]
    c_values: PyReadonlyArrayDyn<'py, f64>,
    max_iter: usize,
}

impl SvmProblem<'_> {
    fn view(&self) -> PyResult<Problem<'_>> {
        Ok(Problem {
            examples: match &self.examples {
                ExampleArray::Gram(gram) => Examples::Gram(gram.as_slice()?),
                ExampleArray::Features(features) => Examples::Features(features.as_slice()?),
            },
            labels: self.labels.as_slice()?,
            positive_classes: self.positive_classes.as_slice()?,
            intercept_scaling: self.intercept_scaling,
            c_values: self.c_values.as_slice()?,
            max_iter: self.max_iter,
        })
    }
}

#[pyfunction]
fn fit_svm(
    py: Python,
    problem: SvmProblem,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<Vec<bool>> {
    let problem = problem.view()?;
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| problem.fit(out, workers))
}

#[pyfunction]
fn cross_validate_svm(
    py: Python,
    problem: SvmProblem,
    tested_in: &Bound<PyAny>,
    trains_on: &Bound<PyAny>,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<Vec<bool>> {
    let problem = problem.view()?;
    let tested_in = read_flat(tested_in)?;
    let trains_on = read_flat(trains_on)?;
    let folds = Folds { tested_in: tested_in.as_slice()?, trains_on: trains_on.as_slice()? };
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| problem.cross_validate(folds, out, workers))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_svm, module)?)?;
    module.add_function(wrap_pyfunction!(cross_validate_svm, module)?)?;
    Ok(())
}
