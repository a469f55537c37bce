//! The linear SVM.

use gramfield_core::svm;
use numpy::PyArray2;
use pyo3::prelude::*;

use crate::arrays::{read_flat, write};
use crate::call::run;

#[pyclass(frozen, module = "gramfield._core")]
pub struct Svm {
    labels: Vec<usize>,
    targets: Vec<usize>,
    intercept_scaling: f64,
    penalties: Vec<f64>,
}

#[pymethods]
impl Svm {
    #[new]
    fn new(
        labels: Vec<usize>,
        targets: Vec<usize>,
        intercept_scaling: f64,
        penalties: Vec<f64>,
    ) -> Self {
        Svm { labels, targets, intercept_scaling, penalties }
    }

    /// Fits on a float64 Gram matrix or on float32 features; with `folds`, cross-validates.
    fn solve(
        &self,
        examples: &Bound<PyAny>,
        folds: Option<Vec<usize>>,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (py, gram, features);
        py = examples.py();
        let examples = if examples.is_instance_of::<PyArray2<f64>>() {
            gram = read_flat(examples)?;
            svm::Examples::Gram(gram.as_slice()?)
        } else {
            features = read_flat(examples)?;
            svm::Examples::Features(features.as_slice()?)
        };
        let Svm { labels, targets, intercept_scaling, penalties } = self;
        let problem = svm::Problem {
            examples,
            labels,
            targets,
            intercept_scaling: *intercept_scaling,
            penalties,
        };
        let mut out = write(out)?;
        let out = out.as_slice_mut()?;
        run(py, threads, |workers| match folds {
            Some(folds) => problem.cross_validate(&folds, out, workers),
            None => problem.fit(out, workers),
        })
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Svm>()?;
    Ok(())
}
