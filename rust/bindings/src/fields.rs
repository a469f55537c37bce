//! Series and fields.

use gramfield_core::fields::{self, Options, Scaling, Threshold};
use gramfield_core::series::{self, Binning, HilbertCurve, PerChannel};
use gramfield_core::stream;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::arrays::{Block, Floats, with_pixels, write};
use crate::call::{checked, run, run_sized};

#[pyclass(frozen, module = "gramfield._core")]
pub struct Encoder(pub fields::Encoder);

#[pymethods]
impl Encoder {
    #[new]
    #[pyo3(signature = (
        *, fields, channels, size, overlapping, sample_range, scaling, limits, n_bins, strategy,
        edges, dimension, delay, thresholds, joint
    ))]
    #[expect(clippy::too_many_arguments)]
    fn new(
        fields: Vec<String>,
        channels: usize,
        size: usize,
        overlapping: bool,
        sample_range: (f64, f64),
        scaling: &str,
        limits: Vec<(f64, f64)>,
        n_bins: usize,
        strategy: &str,
        edges: Vec<Vec<f64>>,
        dimension: usize,
        delay: usize,
        thresholds: Vec<(String, f64)>,
        joint: bool,
    ) -> PyResult<Self> {
        let threshold = |(kind, value): (String, f64)| match kind.as_str() {
            "radius" => Threshold::Radius(value),
            "distance" => Threshold::OfDiameter(value),
            "point" => Threshold::OfPoints(value),
            _ => Threshold::None,
        };
        let options = Options {
            fields: checked(fields.iter().map(|name| name.parse()).collect())?,
            scaling: match scaling {
                "reduced" => Scaling::Reduced,
                "series" => Scaling::Series,
                "fixed" => Scaling::Fixed(PerChannel(limits)),
                _ => Scaling::None,
            },
            binning: match strategy {
                "quantile" => Binning::Quantile(n_bins),
                "uniform" => Binning::Uniform(n_bins),
                "normal" => checked(Binning::normal(n_bins))?,
                _ => Binning::Fixed(PerChannel(edges)),
            },
            threshold: PerChannel(thresholds.into_iter().map(threshold).collect()),
            size,
            overlapping,
            sample_range,
            dimension,
            delay,
            joint,
        };
        checked(fields::Encoder::new(options, channels)).map(Self)
    }

    #[getter]
    fn side(&self) -> usize {
        self.0.side()
    }

    #[getter]
    fn planes(&self) -> usize {
        self.0.planes()
    }

    #[getter]
    fn n_bins(&self) -> usize {
        self.0.options().binning.count()
    }

    fn encode(
        &self,
        py: Python,
        block: Block,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let batch = block.batch()?;
        let points = batch.count() * batch.channels() * batch.longest();
        with_pixels!(out, pixels => {
            run_sized(py, points + pixels.len(), threads, |workers| self.0.encode(&batch, pixels, workers))
        })
    }

    #[expect(clippy::too_many_arguments)]
    fn encode_windows(
        &self,
        py: Python,
        signal: Floats,
        window: usize,
        hop: usize,
        first: usize,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let signal = signal.values()?;
        with_pixels!(out, pixels => run(py, threads, |workers| {
            stream::encode_windows(&self.0, signal, (window, hop), first, pixels, workers)
        }))
    }

    fn transition_matrices(
        &self,
        py: Python,
        block: Block,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (batch, mut out) = (block.batch()?, write(out)?);
        let out = out.as_slice_mut()?;
        run(py, threads, |workers| self.0.transition_matrices(&batch, out, workers))
    }

    fn pooled_edges(
        &self,
        py: Python,
        block: Block,
        threads: Option<usize>,
    ) -> PyResult<Vec<Vec<f64>>> {
        let batch = block.batch()?;
        run(py, threads, |workers| series::pooled_edges(&batch, &self.0.options().binning, workers))
    }
}

#[pyfunction]
pub fn pooled_limits(
    py: Python,
    block: Block,
    threads: Option<usize>,
) -> PyResult<Vec<(f64, f64)>> {
    let batch = block.batch()?;
    run(py, threads, |workers| series::pooled_limits(&batch, workers))
}

#[pyfunction]
pub fn paa(
    py: Python,
    size: usize,
    block: Block,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (batch, mut out) = (block.batch()?, write(out)?);
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| series::paa(&batch, size, out, workers))
}

#[pyfunction]
pub fn invert_gasf(
    py: Python,
    images: Floats,
    signed: bool,
    first: usize,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (images, mut out) = (images.values()?, write(out)?);
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| fields::invert_gasf(images, signed, first, out, workers))
}

#[pyfunction]
pub fn hilbert_indices<'py>(
    py: Python<'py>,
    order: usize,
    limits: [(f64, f64); 2],
    tracks: Block,
    threads: Option<usize>,
) -> PyResult<Vec<Bound<'py, PyArray1<i64>>>> {
    let (curve, tracks) = (checked(HilbertCurve::new(order, limits))?, tracks.batch()?);
    let traces = run(py, threads, |workers| curve.trace(&tracks, workers))?;
    let signed = |trace: Vec<u64>| trace.into_iter().map(u64::cast_signed).collect::<Vec<_>>();
    Ok(traces.into_iter().map(|trace| signed(trace).into_pyarray(py)).collect())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Encoder>()?;
    module.add_function(wrap_pyfunction!(pooled_limits, module)?)?;
    module.add_function(wrap_pyfunction!(paa, module)?)?;
    module.add_function(wrap_pyfunction!(invert_gasf, module)?)?;
    module.add_function(wrap_pyfunction!(hilbert_indices, module)?)?;
    module.add("MAX_ORDER", series::MAX_ORDER)?;
    module.add("MAX_SIDE", fields::MAX_SIDE)?;
    Ok(())
}
