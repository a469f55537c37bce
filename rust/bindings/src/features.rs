//! The features of `FieldClassifier` and `FieldRegressor`.

use gramfield_core::features::{self, Draws, Field, Input, Limits, LinearScores, LinearView};
use pyo3::prelude::*;

use crate::arrays::{Block, read_flat, write};
use crate::call::{checked, guarded, run, run_sized};

#[pyclass(frozen, eq, from_py_object, module = "gramfield._core", rename_all = "UPPERCASE")]
#[derive(Clone, Copy, PartialEq)]
pub enum Aspect {
    Level,
    Change,
}

/// Python's `Band`.
#[derive(FromPyObject)]
pub struct Band {
    signals: [usize; 2],
    aspect: Aspect,
    dilation: usize,
    lag: usize,
    stride: usize,
    fewest_times: usize,
}

impl From<Band> for features::Band {
    fn from(Band { signals, aspect, dilation, lag, stride, fewest_times }: Band) -> Self {
        let aspect = match aspect {
            Aspect::Level => features::Aspect::Level,
            Aspect::Change => features::Aspect::Change,
        };
        features::Band { signals, aspect, dilation, lag, stride, fewest_times }
    }
}

/// Python's `Source`.
#[derive(FromPyObject)]
pub struct Source {
    channel: usize,
    standardize: bool,
    from_last: bool,
    spike_ratio: f64,
    least_spike: f64,
    ceiling: f64,
}

impl From<Source> for features::Source {
    fn from(source: Source) -> Self {
        let Source { channel, standardize, from_last, spike_ratio, least_spike, ceiling } = source;
        features::Source { channel, standardize, from_last, spike_ratio, least_spike, ceiling }
    }
}

fn convert<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

/// Python's `Spectrogram`.
#[derive(FromPyObject)]
pub struct Spectrogram {
    frame: usize,
    hop: usize,
    edges: Vec<usize>,
}

fn input(sources: Vec<Source>, spectrogram: Option<Spectrogram>) -> PyResult<Input> {
    Ok(match spectrogram {
        None => Input::samples(convert(sources)),
        Some(Spectrogram { frame, hop, edges }) => {
            let spectrogram = checked(features::Spectrogram::new(frame, hop, &edges))?;
            Input::spectrograms(convert(sources), spectrogram)
        }
    })
}

#[pyclass(frozen, module = "gramfield._core")]
pub struct FilterBank(features::FilterBank);

#[pymethods]
impl FilterBank {
    #[classattr]
    const FILTERS: usize = features::FILTERS;
    #[classattr]
    const TAPS: usize = features::TAPS;

    /// The names of the fields, in the order of the features.
    #[classattr]
    #[pyo3(name = "FIELDS")]
    fn fields() -> Vec<&'static str> {
        Field::ALL.map(Field::name).to_vec()
    }

    /// The names of the statistics and their weights, in the order of the features.
    #[classattr]
    #[pyo3(name = "STATISTICS")]
    fn statistics() -> Vec<(&'static str, f64)> {
        features::STATISTICS.map(|(_, name, weight)| (name, weight)).to_vec()
    }

    #[new]
    fn new(
        sources: Vec<Source>,
        spectrogram: Option<Spectrogram>,
        bands: Vec<Band>,
        weights: &Bound<PyAny>,
        limits: &Bound<PyAny>,
        biases: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let weights = read_flat(weights)?;
        let weights = weights.as_slice()?;
        let limits = read_flat(limits)?;
        let limits = limits.as_slice()?.as_chunks().0.as_chunks().0;
        let biases = read_flat(biases)?;
        let biases = biases.as_slice()?;
        let input = input(sources, spectrogram)?;
        let bands = convert(bands);
        guarded(|| features::FilterBank::new(&input, &bands, weights, limits, biases)).map(Self)
    }

    /// Returns the limits and the biases that the constructor takes.
    #[staticmethod]
    #[expect(clippy::too_many_arguments)]
    fn learn<'py>(
        sources: Vec<Source>,
        spectrogram: Option<Spectrogram>,
        bands: Vec<Band>,
        weights: &Bound<'py, PyAny>,
        margins: Vec<f64>,
        quantiles: &Bound<PyAny>,
        block: Block,
        threads: Option<usize>,
    ) -> PyResult<(Vec<Limits>, Bound<'py, numpy::PyArray1<f32>>)> {
        let py = weights.py();
        let batch = block.batch()?;
        let weights = read_flat(weights)?;
        let weights = weights.as_slice()?;
        let quantiles = read_flat(quantiles)?;
        let draws = Draws { margins: &margins, quantiles: quantiles.as_slice()? };
        let input = input(sources, spectrogram)?;
        let bands = convert(bands);
        let (limits, biases) = run(py, threads, |workers| {
            features::learn(&input, &bands, weights, draws, &batch, workers)
        })?;
        Ok((limits, numpy::PyArray1::from_vec(py, biases)))
    }

    #[getter]
    fn features(&self) -> usize {
        self.0.features()
    }

    fn transform(&self, block: Block, out: &Bound<PyAny>, threads: Option<usize>) -> PyResult<()> {
        let py = out.py();
        let batch = block.batch()?;
        let mut out = write(out)?;
        let out = out.as_slice_mut()?;
        run(py, threads, |workers| self.0.transform(&batch, out, workers))
    }

    fn explain(
        &self,
        block: Block,
        weights: &Bound<PyAny>,
        rows: &Bound<PyAny>,
        means: &Bound<PyAny>,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let py = out.py();
        let batch = block.batch()?;
        let weights = read_flat(weights)?;
        let rows = read_flat(rows)?;
        let means = read_flat(means)?;
        let scores = LinearScores {
            weights: weights.as_slice()?,
            rows: rows.as_slice()?,
            means: means.as_slice()?,
        };
        let mut out = write(out)?;
        let out = out.as_slice_mut()?;
        run(py, threads, |workers| self.0.explain(&batch, scores, out, workers))
    }
}

#[pyfunction]
fn profile(block: Block, out: &Bound<PyAny>, threads: Option<usize>) -> PyResult<()> {
    let py = out.py();
    let batch = block.batch()?;
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| features::profile(&batch, out, workers))
}

#[pyfunction]
fn traits(block: Block, out: &Bound<PyAny>, threads: Option<usize>) -> PyResult<()> {
    let py = out.py();
    let batch = block.batch()?;
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    let size = out.len().saturating_mul(batch.longest());
    run_sized(py, size, threads, |workers| features::traits(&batch, out, workers))
}

#[pyfunction]
fn latest_values(
    sources: Vec<Source>,
    centres: Vec<f64>,
    units: Vec<f64>,
    block: Block,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let py = out.py();
    let batch = block.batch()?;
    let view = LinearView { sources: &convert(sources), centres: &centres, units: &units };
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| view.latest_values(&batch, out, workers))
}

#[pyfunction]
fn moments_of_channels(
    sources: Vec<Source>,
    centres: Vec<f64>,
    units: Vec<f64>,
    with_pairs: bool,
    block: Block,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let py = out.py();
    let batch = block.batch()?;
    let view = LinearView { sources: &convert(sources), centres: &centres, units: &units };
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| view.moments(&batch, with_pairs, out, workers))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("PROFILE", features::PROFILE)?;
    module.add("N_TRAITS", features::TRAITS)?;
    module.add_function(wrap_pyfunction!(latest_values, module)?)?;
    module.add_function(wrap_pyfunction!(moments_of_channels, module)?)?;
    module.add_function(wrap_pyfunction!(profile, module)?)?;
    module.add_function(wrap_pyfunction!(traits, module)?)?;
    module.add_class::<FilterBank>()?;
    module.add_class::<Aspect>()?;
    Ok(())
}
