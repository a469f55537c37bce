//! The live stream.

use std::sync::{Mutex, MutexGuard};

use gramfield_core::stream;
use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::arrays::{Floats, write};
use crate::call::{checked, run, run_sized};
use crate::fields::Encoder;

enum Typed {
    F64(stream::Stream<f64>),
    F32(stream::Stream<f32>),
    U8(stream::Stream<u8>),
}

/// Evaluates `$body` with `$stream` bound to the stream of whichever pixel type.
macro_rules! with_stream {
    ($this:expr, $stream:ident => $body:expr) => {
        match &mut *$this.lock()? {
            Typed::F64($stream) => $body,
            Typed::F32($stream) => $body,
            Typed::U8($stream) => $body,
        }
    };
}

#[pyclass(frozen, module = "gramfield._core")]
pub struct Stream {
    typed: Mutex<Typed>,
    shape: [usize; 3],
    /// Roughly the values that drawing a frame touches.
    size: usize,
}

impl Stream {
    fn lock(&self) -> PyResult<MutexGuard<'_, Typed>> {
        self.typed.try_lock().map_err(|_| {
            PyRuntimeError::new_err("another thread is using this stream; guard it with a lock, or give each thread its own")
        })
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(
        encoder: &Encoder,
        window: usize,
        hop: usize,
        hold: bool,
        dtype: &Bound<PyArrayDescr>,
    ) -> PyResult<Self> {
        let encoder = encoder.0.clone();
        let size = encoder.pixels().saturating_add(window.saturating_mul(encoder.channels()) / 8);
        let shape = [encoder.planes(), encoder.side(), encoder.side()];
        let typed = match dtype.itemsize() {
            1 => stream::Stream::new(encoder, window, hop, hold).map(Typed::U8),
            4 => stream::Stream::new(encoder, window, hop, hold).map(Typed::F32),
            _ => stream::Stream::new(encoder, window, hop, hold).map(Typed::F64),
        };
        Ok(Stream { typed: Mutex::new(checked(typed)?), shape, size })
    }

    #[getter]
    fn seen(&self) -> PyResult<usize> {
        Ok(with_stream!(self, stream => stream.seen()))
    }

    #[getter]
    fn memory(&self) -> PyResult<usize> {
        Ok(with_stream!(self, stream => stream.memory()))
    }

    fn push(&self, value: f64) -> PyResult<bool> {
        checked(with_stream!(self, stream => stream.push(&[value])))
    }

    fn push_channels(&self, values: Vec<f64>) -> PyResult<bool> {
        checked(with_stream!(self, stream => stream.push(&values)))
    }

    /// Calls `allocate` with the number of frames, under the lock so that it stays true.
    fn extend<'py>(
        &self,
        signal: Floats,
        length: usize,
        allocate: &Bound<'py, PyAny>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let signal = signal.values()?;
        with_stream!(self, stream => {
            let frames = allocate.call1((stream.due_within(length),))?;
            let mut out = write(&frames)?;
            let out = out.as_slice_mut()?;
            run_sized(frames.py(), 8 * length + out.len(), threads, |workers| stream.extend(signal, out, workers))?;
            Ok(frames)
        })
    }

    /// Draws the frame if `out` can take it as it is, and returns whether it could.
    fn image(&self, py: Python, out: &Bound<PyAny>) -> PyResult<bool> {
        with_stream!(self, stream => {
            let Some(mut out) = write(out).ok().filter(|out| out.shape() == self.shape) else {
                return Ok(false);
            };
            let out = out.as_slice_mut()?;
            run_sized(py, self.size, None, |workers| stream.image(out, workers)).map(|()| true)
        })
    }

    /// The size of the view's buffer and the distance between its rows.
    fn view_layout(&self) -> PyResult<(usize, usize)> {
        let layout = with_stream!(self, stream => stream.view_layout());
        Ok((layout.capacity, layout.pitch))
    }

    fn view(&self, py: Python, buffer: &Bound<PyAny>) -> PyResult<usize> {
        with_stream!(self, stream => {
            let mut buffer = write(buffer)?;
            let buffer = buffer.as_slice_mut()?;
            run_sized(py, self.size / 64, None, |_| stream.view(buffer))
        })
    }

    /// Each channel's recent samples, and the number seen.
    fn state<'py>(&self, py: Python<'py>) -> PyResult<(Vec<Bound<'py, PyArray1<f64>>>, usize)> {
        with_stream!(self, stream => {
            let recent = (0..stream.channels()).map(|c| PyArray1::from_slice(py, stream.recent(c)));
            Ok((recent.collect(), stream.seen()))
        })
    }

    fn restore(&self, py: Python, recent: Vec<Vec<f64>>, seen: usize) -> PyResult<()> {
        with_stream!(self, stream => run(py, None, |_| stream.restore(recent, seen)))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Stream>()?;
    module.add("MAX_WINDOW", stream::MAX_WINDOW)?;
    Ok(())
}
