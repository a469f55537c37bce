//! Series and fields.

use gramfield_core::fields::{self, Options};
use gramfield_core::series::{self, HilbertCurve, PerChannel};
use numpy::{IntoPyArray, PyArray1, PyArrayDyn};
use pyo3::prelude::*;

use crate::arrays::{Block, Floats, with_pixels, write};
use crate::call::{checked, guarded, run, run_sized};

/// Results that grow with the input go back as arrays: PyO3 panics if it cannot allocate a list.
type Flat<'py, T> = Bound<'py, PyArray1<T>>;

/// A kind of image.
#[pyclass(frozen, from_py_object, module = "gramfield._core")]
#[derive(Clone, Copy)]
enum Field {
    Gasf,
    Gadf,
    Mtf,
    Recurrence,
}

impl From<Field> for fields::Field {
    fn from(field: Field) -> Self {
        match field {
            Field::Gasf => Self::Gasf,
            Field::Gadf => Self::Gadf,
            Field::Mtf => Self::Mtf,
            Field::Recurrence => Self::Recurrence,
        }
    }
}

/// Which values a Gramian field maps to the ends of its sample range.
#[pyclass(frozen, from_py_object, module = "gramfield._core")]
#[derive(Clone)]
enum Scaling {
    Reduced(),
    Series(),
    Fixed(Vec<(f64, f64)>),
    Off(),
}

impl From<Scaling> for fields::Scaling {
    fn from(scaling: Scaling) -> Self {
        match scaling {
            Scaling::Reduced() => Self::Reduced,
            Scaling::Series() => Self::Series,
            Scaling::Fixed(limits) => Self::Fixed(PerChannel(limits)),
            Scaling::Off() => Self::None,
        }
    }
}

/// Where the edges between bins come from.
#[pyclass(frozen, from_py_object, module = "gramfield._core")]
#[derive(Clone)]
enum Binning {
    Quantile(usize),
    Uniform(usize),
    Normal(usize),
    Fixed(Vec<Vec<f64>>),
}

impl TryFrom<Binning> for series::Binning {
    type Error = PyErr;

    fn try_from(binning: Binning) -> PyResult<Self> {
        match binning {
            Binning::Quantile(bins) => Ok(Self::Quantile(bins)),
            Binning::Uniform(bins) => Ok(Self::Uniform(bins)),
            Binning::Normal(bins) => checked(Self::normal(bins)),
            Binning::Fixed(edges) => Ok(Self::Fixed(PerChannel(edges))),
        }
    }
}

/// When two states count as a recurrence.
#[pyclass(frozen, from_py_object, module = "gramfield._core")]
#[derive(Clone, Copy)]
enum Threshold {
    Off(),
    Radius(f64),
    OfDiameter(f64),
    OfPoints(f64),
}

impl From<Threshold> for fields::Threshold {
    fn from(threshold: Threshold) -> Self {
        match threshold {
            Threshold::Off() => Self::None,
            Threshold::Radius(radius) => Self::Radius(radius),
            Threshold::OfDiameter(percent) => Self::OfDiameter(percent),
            Threshold::OfPoints(percent) => Self::OfPoints(percent),
        }
    }
}

#[pyclass(frozen, module = "gramfield._core")]
pub struct Encoder(pub fields::Encoder);

#[pymethods]
impl Encoder {
    #[new]
    #[pyo3(signature = (
        *, fields, channels, size, overlapping, sample_range, scaling, binning, dimension, delay,
        thresholds, joint
    ))]
    #[expect(clippy::too_many_arguments)]
    fn new(
        fields: Vec<Field>,
        channels: usize,
        size: usize,
        overlapping: bool,
        sample_range: (f64, f64),
        scaling: Scaling,
        binning: Binning,
        dimension: usize,
        delay: usize,
        thresholds: Vec<Threshold>,
        joint: bool,
    ) -> PyResult<Self> {
        let options = Options {
            fields: fields.into_iter().map(Into::into).collect(),
            size,
            overlapping,
            sample_range,
            scaling: scaling.into(),
            binning: binning.try_into()?,
            dimension,
            delay,
            threshold: PerChannel(thresholds.into_iter().map(Into::into).collect()),
            joint,
        };
        guarded(|| fields::Encoder::new(options, channels)).map(Self)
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
        with_pixels!(out, pixels => self.encode_as(py, &batch, pixels, threads))
    }

    fn transition_matrices(
        &self,
        py: Python,
        block: Block,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let batch = block.batch()?;
        let mut out = write(out)?;
        let out = out.as_slice_mut()?;
        run(py, threads, |workers| self.0.transition_matrices(&batch, out, workers))
    }
}

impl Encoder {
    fn encode_as<P: fields::Pixel>(
        &self,
        py: Python,
        batch: &series::Batch,
        pixels: &mut [P],
        threads: Option<usize>,
    ) -> PyResult<()> {
        let points = batch.count() * batch.channels() * batch.longest();
        run_sized(py, points + pixels.len(), threads, |workers| {
            self.0.encode(batch, pixels, workers)
        })
    }
}

/// Learns an encoder's bin edges from blocks that are passed to it several times over.
#[pyclass(module = "gramfield._core")]
struct PooledEdges(series::PooledEdges);

#[pymethods]
impl PooledEdges {
    #[new]
    fn new(encoder: &Encoder) -> PyResult<Self> {
        let binning = encoder.0.options().binning.clone();
        guarded(|| series::PooledEdges::new(binning, encoder.0.channels())).map(Self)
    }

    fn take(&mut self, py: Python, block: Block, threads: Option<usize>) -> PyResult<()> {
        let batch = block.batch()?;
        run(py, threads, |workers| self.0.take(&batch, workers))
    }

    /// Returns one channel's edges after another, or `None` if another pass is needed.
    fn finish_pass<'py>(
        &mut self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<Option<Flat<'py, f64>>> {
        run(py, threads, |workers| self.0.finish_pass(workers))?;
        Ok(checked(self.0.edges())?.map(|edges| edges.into_pyarray(py)))
    }
}

/// Returns the least and the greatest value of one channel after another.
#[pyfunction]
fn channel_extents<'py>(
    py: Python<'py>,
    block: Block,
    threads: Option<usize>,
) -> PyResult<Flat<'py, f64>> {
    let batch = block.batch()?;
    let extents = run(py, threads, |workers| series::channel_extents(&batch, workers))?;
    Ok(extents.into_flattened().into_pyarray(py))
}

#[pyfunction]
fn paa(
    py: Python,
    size: usize,
    block: Block,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let batch = block.batch()?;
    if out.is_instance_of::<PyArrayDyn<f32>>() {
        paa_as::<f32>(py, size, &batch, out, threads)
    } else {
        paa_as::<f64>(py, size, &batch, out, threads)
    }
}

fn paa_as<T: series::Float + numpy::Element>(
    py: Python,
    size: usize,
    batch: &series::Batch,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let mut out = write::<T>(out)?;
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| series::paa(batch, size, out, workers))
}

#[pyfunction]
fn invert_gasf(
    py: Python,
    images: Floats,
    signed: bool,
    first: usize,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let images = images.values()?;
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| fields::invert_gasf(images, signed, first, out, workers))
}

/// Returns the tracks' indices end to end, and where each track's end.
#[pyfunction]
fn hilbert_indices<'py>(
    py: Python<'py>,
    order: usize,
    limits: [(f64, f64); 2],
    tracks: Block,
    threads: Option<usize>,
) -> PyResult<(Flat<'py, i64>, Flat<'py, usize>)> {
    let curve = checked(HilbertCurve::new(order, limits))?;
    let tracks = tracks.batch()?;
    let (indices, ends) = run(py, threads, |workers| curve.trace(&tracks, workers))?;
    Ok((indices.into_pyarray(py), ends.into_pyarray(py)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Field>()?;
    module.add_class::<Scaling>()?;
    module.add_class::<Binning>()?;
    module.add_class::<Threshold>()?;
    module.add_class::<Encoder>()?;
    module.add_class::<PooledEdges>()?;
    module.add_function(wrap_pyfunction!(channel_extents, module)?)?;
    module.add_function(wrap_pyfunction!(paa, module)?)?;
    module.add_function(wrap_pyfunction!(invert_gasf, module)?)?;
    module.add_function(wrap_pyfunction!(hilbert_indices, module)?)?;
    module.add("MAX_ORDER", series::MAX_ORDER)?;
    module.add("MAX_SIDE", fields::MAX_SIDE)?;
    Ok(())
}
