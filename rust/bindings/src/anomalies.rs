//! The detector, its live stream, and imputation.

use std::sync::{Arc, Mutex, MutexGuard};

use gramfield_core::anomalies::{self, Alignment, Memory, Purity, Tables};
use gramfield_core::workers::memory;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArrayDyn};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{read_flat, write};
use crate::call::{checked, guarded, run, run_sized};

/// About how many values' worth of plain work it is to score one value.
const SCORING_WEIGHT: usize = 1000;

/// The rows of an array of shape (channels, time).
fn channels<'a>(values: &'a PyReadonlyArrayDyn<f64>) -> PyResult<Vec<&'a [f64]>> {
    let flat = values.as_slice()?;
    let count = values.shape().first().copied().unwrap_or(0);
    let length = flat.len() / count.max(1);
    Ok((0..count).map(|channel| &flat[channel * length..][..length]).collect())
}

fn table<T: Element + Copy>(tables: &Bound<PyAny>, name: &str) -> PyResult<Vec<T>> {
    checked(memory::copied(read_flat(&tables.get_item(name)?)?.as_slice()?))
}

/// Stores `values` as an array whose rows have the shape `row`.
fn add_table<T: Element>(
    arrays: &Bound<PyDict>,
    name: &str,
    values: Vec<T>,
    row: &[usize],
) -> PyResult<()> {
    let mut shape = vec![values.len() / row.iter().product::<usize>()];
    shape.extend(row);
    arrays.set_item(name, PyArray1::from_vec(arrays.py(), values).reshape(shape)?)
}

#[pyclass(frozen, module = "gramfield._core")]
pub struct Detector(Arc<anomalies::Detector>);

#[pymethods]
impl Detector {
    #[new]
    fn new(tables: &Bound<PyAny>) -> PyResult<Self> {
        let tables = Tables {
            standards: table(tables, "standards")?,
            members: table(tables, "members")?,
            weights: table(tables, "weights")?,
            softenings: table(tables, "softenings")?,
            calibrations: table(tables, "calibrations")?,
            sizes: table(tables, "sizes")?,
            patches: table(tables, "patches")?,
            gains: table(tables, "gains")?,
            starts: table(tables, "starts")?,
        };
        Ok(Self(Arc::new(guarded(|| tables.detector())?)))
    }

    #[staticmethod]
    fn learn(
        values: &Bound<PyAny>,
        is_suspect: bool,
        draws: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let py = values.py();
        let values = read_flat(values)?;
        let channels = channels(&values)?;
        let draws = read_flat(draws)?;
        let draws = draws.as_slice()?;
        let purity = if is_suspect { Purity::Suspect } else { Purity::Normal };
        let detector = run(py, threads, |workers| {
            anomalies::Detector::learn(&channels, purity, draws, workers)
        })?;
        Ok(Self(Arc::new(detector)))
    }

    /// The argument of the constructor.
    fn tables<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let tables = guarded(|| Tables::of(&self.0))?;
        let arrays = PyDict::new(py);
        add_table(&arrays, "standards", tables.standards, &[2])?;
        add_table(&arrays, "members", tables.members, &[5])?;
        add_table(&arrays, "weights", tables.weights, &[4, 7])?;
        add_table(&arrays, "softenings", tables.softenings, &[6, 4])?;
        add_table(&arrays, "calibrations", tables.calibrations, &[6, 5, 2])?;
        add_table(&arrays, "sizes", tables.sizes, &[6, 4])?;
        add_table(&arrays, "patches", tables.patches, &[16])?;
        add_table(&arrays, "gains", tables.gains, &[])?;
        add_table(&arrays, "starts", tables.starts, &[])?;
        Ok(arrays)
    }

    #[getter]
    fn channels(&self) -> usize {
        self.0.channels()
    }

    #[getter]
    fn unlearnt_channel(&self) -> Option<usize> {
        self.0.unlearnt_channel()
    }

    fn assess(
        &self,
        values: &Bound<PyAny>,
        is_causal: bool,
        own_start: Option<usize>,
        threads: Option<usize>,
    ) -> PyResult<Assessment> {
        let py = values.py();
        let values = read_flat(values)?;
        let channels = channels(&values)?;
        let alignment = if is_causal { Alignment::Causal } else { Alignment::Centred };
        let evidence =
            run(py, threads, |workers| self.0.assess(&channels, alignment, own_start, workers))?;
        Ok(Assessment(evidence))
    }
}

/// The evidence at each sample of a recording.
#[pyclass(frozen, module = "gramfield._core")]
pub struct Assessment(Vec<anomalies::Evidence>);

#[pymethods]
impl Assessment {
    fn write_scores(&self, out: &Bound<PyAny>, shoulders: bool) -> PyResult<()> {
        let mut out = write(out)?;
        let out = out.as_slice_mut()?;
        anomalies::write_scores(&self.0, out);
        if shoulders {
            guarded(|| anomalies::add_shoulders(out))?;
        }
        Ok(())
    }

    /// Each event's start, stop, peak, score and channel, end to end.
    fn events<'py>(&self, py: Python<'py>, wanted: usize) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let events = run(py, None, |_| anomalies::find_events(&self.0, wanted))?;
        let mut fields = checked(memory::with_capacity(5 * events.len()))?;
        for event in events {
            fields.extend([event.samples.start, event.samples.end, event.peak].map(|at| at as f64));
            fields.extend([f64::from(event.score), event.channel as f64]);
        }
        Ok(PyArray1::from_vec(py, fields))
    }
}

#[pyclass(frozen, module = "gramfield._core")]
pub struct DetectorStream(Mutex<anomalies::DetectorStream>);

impl DetectorStream {
    fn lock(&self) -> PyResult<MutexGuard<'_, anomalies::DetectorStream>> {
        self.0.try_lock().map_err(|_| {
            PyRuntimeError::new_err(
                "another thread is using this stream; guard it with a lock, or give each thread \
                 its own",
            )
        })
    }
}

#[pymethods]
impl DetectorStream {
    #[new]
    fn new(detector: &Detector, recent: &Bound<PyAny>) -> PyResult<Self> {
        let py = recent.py();
        let recent = read_flat(recent)?;
        let recent = channels(&recent)?;
        let stream = run(py, None, |workers| {
            anomalies::DetectorStream::new(Arc::clone(&detector.0), &recent, workers)
        })?;
        Ok(Self(Mutex::new(stream)))
    }

    #[getter]
    fn channel(&self) -> PyResult<usize> {
        Ok(self.lock()?.latest().channel())
    }

    /// Each channel's recent samples, end to end.
    fn recent<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let stream = self.lock()?;
        let mut samples = checked(memory::with_capacity(stream.recent().map(<[f64]>::len).sum()))?;
        samples.extend(stream.recent().flatten());
        Ok(PyArray1::from_vec(py, samples))
    }

    fn push(&self, sample: Vec<f64>) -> PyResult<f64> {
        let mut stream = self.lock()?;
        guarded(|| stream.push(&sample))
    }

    fn extend(
        &self,
        values: &Bound<PyAny>,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let py = values.py();
        let values = read_flat(values)?;
        let channels = channels(&values)?;
        let mut out = write(out)?;
        let out = out.as_slice_mut()?;
        let stream = &mut *self.lock()?;
        let size = values.len().saturating_mul(SCORING_WEIGHT);
        run_sized(py, size, threads, |workers| stream.extend(&channels, out, workers))
    }
}

/// The search alone, for tests and benchmarks: each query's distance from the nearest patch.
#[pyfunction]
fn search_patches(
    queries: &Bound<PyAny>,
    patches: &Bound<PyAny>,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let py = queries.py();
    let queries = read_flat(queries)?;
    let queries = queries.as_slice()?.as_chunks().0;
    let patches = read_flat(patches)?;
    let patches = checked(memory::copied(patches.as_slice()?.as_chunks().0))?;
    let mut out = write(out)?;
    let out = out.as_slice_mut()?;
    run(py, threads, |workers| Memory::new(patches)?.distances(queries, out, workers))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(search_patches, module)?)?;
    module.add_class::<Assessment>()?;
    module.add_class::<Detector>()?;
    module.add_class::<DetectorStream>()?;
    Ok(())
}
