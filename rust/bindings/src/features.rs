//! The features of `FieldClassifier`.

use gramfield_core::features::{self, Band};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arrays::{Block, read_flat, write};
use crate::call::{checked, run};

#[pyclass(frozen, module = "gramfield._core")]
pub struct FilterBank(features::FilterBank);

#[pymethods]
impl FilterBank {
    #[classattr]
    const FIELDS: usize = features::FIELDS;
    #[classattr]
    const FILTERS: usize = features::FILTERS;
    #[classattr]
    const STATISTICS: usize = features::STATISTICS;
    #[classattr]
    const TAPS: usize = features::TAPS;
    #[classattr]
    const VIEWS: usize = features::VIEWS;

    #[new]
    #[pyo3(signature = (limits, bands, weights, biases = None))]
    fn new(limits: Vec<[f64; 2]>, bands: Vec<[usize; 4]>, weights: &Bound<PyAny>, biases: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let limits = limits.into_iter().map(Into::into).collect();
        let bands = bands.into_iter().map(|[rows, columns, dilation, lag]| Band { rows, columns, dilation, lag });
        let mut bank = checked(features::FilterBank::new(limits, bands.collect(), read_flat(weights)?.as_slice()?))?;
        if let Some(biases) = biases {
            checked(bank.set_biases(read_flat(biases)?.as_slice()?))?;
        }
        Ok(Self(bank))
    }

    #[getter]
    fn features(&self) -> usize {
        self.0.features()
    }

    fn learn_biases<'py>(&self, block: Block, quantiles: &Bound<'py, PyAny>, threads: Option<usize>) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let (py, batch, quantiles) = (quantiles.py(), block.batch()?, read_flat(quantiles)?);
        let (mut bank, quantiles) = (self.0.clone(), quantiles.as_slice()?);
        run(py, threads, |workers| bank.learn_biases(&batch, quantiles, workers))?;
        Ok(PyArray1::from_slice(py, bank.biases()))
    }

    fn transform(&self, py: Python, block: Block, out: &Bound<PyAny>, threads: Option<usize>) -> PyResult<()> {
        let (batch, mut out) = (block.batch()?, write(out)?);
        let out = out.as_slice_mut()?;
        run(py, threads, |workers| self.0.transform(&batch, out, workers))
    }
}

#[pyfunction]
pub fn view_limits(py: Python, block: Block, threads: Option<usize>) -> PyResult<Vec<(f64, f64)>> {
    let batch = block.batch()?;
    run(py, threads, |workers| features::view_limits(&batch, workers))
}
