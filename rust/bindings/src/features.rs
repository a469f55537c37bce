//! The features of `FieldClassifier`.

use gramfield_core::features::{self, Band, Limits, View};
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

    /// A band is its two channels, whether it sees changes, its dilation and its lag.
    #[new]
    #[pyo3(signature = (bands, weights, learnt = None))]
    fn new(
        bands: &Bound<PyAny>,
        weights: &Bound<PyAny>,
        learnt: Option<[Bound<PyAny>; 2]>,
    ) -> PyResult<Self> {
        let band = |row: &[i64; 5]| {
            let [rows, columns, is_change, dilation, lag] = row.map(|value| value as usize);
            let view = if is_change == 1 { View::Change } else { View::Level };
            Band { channels: [rows, columns], view, dilation, lag }
        };
        let bands = read_flat(bands)?.as_slice()?.as_chunks().0.iter().map(band).collect();
        let mut bank = checked(features::FilterBank::new(bands, read_flat(weights)?.as_slice()?))?;
        if let Some([limits, biases]) = learnt {
            let (limits, biases) = (read_flat(&limits)?, read_flat(&biases)?);
            checked(
                bank.restore(limits.as_slice()?.as_chunks().0.as_chunks().0, biases.as_slice()?),
            )?;
        }
        Ok(Self(bank))
    }

    #[getter]
    fn features(&self) -> usize {
        self.0.features()
    }

    fn learn(
        &self,
        block: Block,
        quantiles: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<(Vec<Limits>, Vec<f32>)> {
        let (py, batch, quantiles) = (quantiles.py(), block.batch()?, read_flat(quantiles)?);
        let (mut bank, quantiles) = (self.0.clone(), quantiles.as_slice()?);
        run(py, threads, |workers| bank.learn(&batch, quantiles, workers))?;
        let (limits, biases) = bank.learnt();
        Ok((limits.to_vec(), biases.to_vec()))
    }

    fn transform(
        &self,
        py: Python,
        block: Block,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (batch, mut out) = (block.batch()?, write(out)?);
        let out = out.as_slice_mut()?;
        run(py, threads, |workers| self.0.transform(&batch, out, workers))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<FilterBank>()?;
    Ok(())
}
