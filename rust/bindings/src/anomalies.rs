//! The detector, and the monitor that scores with it.

use std::sync::{Arc, Mutex, MutexGuard};

use gramfield_core::Workers;
use gramfield_core::anomalies::{self, History, Memory, Tables, Timing};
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

/// A new array of the values.
fn array<T: Element>(py: Python, values: impl Iterator<Item = T>) -> PyResult<Bound<PyArray1<T>>> {
    Ok(PyArray1::from_vec(py, checked(memory::collect(values))?))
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
            surprises: table(tables, "surprises")?,
            periods: table(tables, "periods")?,
            echoes: table(tables, "echoes")?,
            scales: table(tables, "scales")?,
            sizes: table(tables, "sizes")?,
            patches: table(tables, "patches")?,
            gains: table(tables, "gains")?,
            pool: table(tables, "pool")?,
        };
        Ok(Self(Arc::new(guarded(|| tables.detector())?)))
    }

    /// The detector, and for each sample the number of remembered patches that start there.
    #[staticmethod]
    fn learn<'py>(
        values: &Bound<'py, PyAny>,
        ticks: &Bound<PyAny>,
        day: f64,
        is_suspect: bool,
        starts: Vec<usize>,
        draws: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<(Self, Bound<'py, PyArray1<u32>>)> {
        let py = values.py();
        let (values, ticks, draws) = (read_flat(values)?, read_flat(ticks)?, read_flat(draws)?);
        let history = History {
            channels: &channels(&values)?,
            ticks: ticks.as_slice()?,
            day,
            is_suspect,
            starts: &starts,
            draws: draws.as_slice()?,
        };
        let (detector, patch_counts) =
            run(py, threads, |workers| anomalies::Detector::learn(&history, workers))?;
        Ok((Self(Arc::new(detector)), PyArray1::from_vec(py, patch_counts)))
    }

    /// The argument of the constructor.
    fn tables<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let tables = guarded(|| Tables::of(&self.0))?;
        let arrays = PyDict::new(py);
        arrays.set_item("standards", tables.standards.into_pyarray(py))?;
        arrays.set_item("members", tables.members.into_pyarray(py))?;
        arrays.set_item("weights", tables.weights.into_pyarray(py))?;
        arrays.set_item("surprises", tables.surprises.into_pyarray(py))?;
        arrays.set_item("periods", tables.periods.into_pyarray(py))?;
        arrays.set_item("echoes", tables.echoes.into_pyarray(py))?;
        arrays.set_item("scales", tables.scales.into_pyarray(py))?;
        arrays.set_item("sizes", tables.sizes.into_pyarray(py))?;
        arrays.set_item("patches", tables.patches.into_pyarray(py))?;
        arrays.set_item("gains", tables.gains.into_pyarray(py))?;
        arrays.set_item("pool", tables.pool.into_pyarray(py))?;
        Ok(arrays)
    }

    #[getter]
    fn channels(&self) -> usize {
        self.0.channels()
    }
}

/// What a run of samples showed.
#[pyclass(frozen, module = "gramfield._core")]
pub struct Report(anomalies::Report, Arc<anomalies::Detector>);

#[pymethods]
impl Report {
    fn scores<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        array(py, self.0.findings.iter().map(|finding| finding.score.into()))
    }

    /// The signal that gave each score.
    fn signals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u32>>> {
        array(py, self.0.findings.iter().map(|finding| finding.signal))
    }

    /// The channel to blame for each score.
    fn channels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        array(py, self.0.findings.iter().map(|it| self.1.channel_of(it.signal as usize) as i64))
    }

    /// What one signal expected of each sample, and the margin, end to end.
    fn band<'py>(&self, py: Python<'py>, signal: usize) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let bands = self.0.bands.get(signal).into_iter().flatten();
        array(py, bands.flat_map(|band| [band.expected, band.margin]))
    }

    /// Each event's start, stop and peak, end to end.
    fn events<'py>(
        &self,
        py: Python<'py>,
        threshold: f64,
        wanted: usize,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let findings = &self.0.findings;
        let events = run(py, None, |_| anomalies::find_events(findings, threshold, wanted))?;
        let fields = events.iter().flat_map(|it| [it.samples.start, it.samples.end, it.peak]);
        array(py, fields.map(|place| place as i64))
    }
}

#[pyclass(frozen, module = "gramfield._core")]
pub struct Monitor(Mutex<anomalies::Monitor>);

impl Monitor {
    fn lock(&self) -> PyResult<MutexGuard<'_, anomalies::Monitor>> {
        self.0.try_lock().map_err(|_| {
            PyRuntimeError::new_err(
                "another thread is using this stream; guard it with a lock, or give each thread \
                 its own",
            )
        })
    }
}

#[pymethods]
impl Monitor {
    #[new]
    fn new(detector: &Detector) -> PyResult<Self> {
        Ok(Self(Mutex::new(guarded(|| anomalies::Monitor::new(Arc::clone(&detector.0)))?)))
    }

    #[getter]
    fn channel(&self) -> PyResult<usize> {
        Ok(self.lock()?.channel())
    }

    fn recall_cycles(&self) -> PyResult<()> {
        self.lock()?.recall_cycles();
        Ok(())
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let monitor = self.lock()?;
        Ok(guarded(|| monitor.state())?.into_pyarray(py))
    }

    fn restore(&self, state: &Bound<PyAny>) -> PyResult<()> {
        let state = read_flat(state)?;
        let state = state.as_slice()?;
        let mut monitor = self.lock()?;
        guarded(|| monitor.restore(state))
    }

    fn push(&self, sample: Vec<f64>, tick: i64) -> PyResult<f64> {
        let run: Vec<&[f64]> = sample.chunks(1).collect();
        let mut monitor = self.lock()?;
        let workers = Workers::new(Some(1));
        let report = guarded(|| monitor.take(&run, &[tick], Timing::Causal, false, &workers))?;
        Ok(report.findings[0].score.into())
    }

    fn take(
        &self,
        values: &Bound<PyAny>,
        ticks: &Bound<PyAny>,
        is_causal: bool,
        wants_bands: bool,
        threads: Option<usize>,
    ) -> PyResult<Report> {
        let py = values.py();
        let (values, ticks) = (read_flat(values)?, read_flat(ticks)?);
        let (channels, ticks) = (channels(&values)?, ticks.as_slice()?);
        let timing = if is_causal { Timing::Causal } else { Timing::Hindsight };
        let monitor = &mut *self.lock()?;
        let size = values.len().saturating_mul(SCORING_WEIGHT);
        let report = run_sized(py, size, threads, |workers| {
            monitor.take(&channels, ticks, timing, wants_bands, workers)
        })?;
        Ok(Report(report, Arc::clone(monitor.detector())))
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
    module.add_class::<Report>()?;
    module.add_class::<Detector>()?;
    module.add_class::<Monitor>()?;
    Ok(())
}
