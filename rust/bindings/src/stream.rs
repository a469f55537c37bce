//! The sliding window of samples, the live stream, and the windows of a recorded signal.

use std::sync::{Mutex, MutexGuard, TryLockError};

use gramfield_core::fields::Pixel;
use gramfield_core::stream::{self, Cut, FrameLayout, Staged};
use numpy::prelude::*;
use numpy::{Element, PyArray2, PyArrayDescr};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::arrays::{Floats, PixelType, copy_to_numpy, read, with_pixels, write};
use crate::call::{checked, guarded, run, run_sized};
use crate::fields::Encoder;

/// Taking a sample is about as much work as writing this many pixels, and summarising a window
/// afresh is about one pixel's work for this many samples.
const PIXELS_PER_NEW_SAMPLE: usize = 8;
const SAMPLES_PER_PIXEL: usize = 8;

/// Updating a frame in place is typically this many times less work than drawing it.
const IN_PLACE_SAVING: usize = 64;

/// What a NaN in a live signal means.
#[pyclass(frozen, module = "gramfield._core")]
enum Gaps {
    Raise(),
    Hold(),
    HoldFor(usize),
}

impl From<&Gaps> for stream::Gaps {
    fn from(gaps: &Gaps) -> Self {
        match *gaps {
            Gaps::Raise() => stream::Gaps::Raise,
            Gaps::Hold() => stream::Gaps::Hold,
            Gaps::HoldFor(most) => stream::Gaps::HoldFor(most),
        }
    }
}

/// Never waits, since the other thread may be waiting for the GIL.
fn lock<T>(mutex: &Mutex<T>) -> PyResult<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Ok(guard),
        // A panic leaves the core's streams as they were before the call.
        Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => Err(PyRuntimeError::new_err(
            "another thread is using this stream; guard it with a lock, or give each thread its own",
        )),
    }
}

/// The recent samples, the number seen, and the length of the gap that each channel is in.
type State<'py> = (Bound<'py, PyArray2<f64>>, usize, Vec<usize>);

fn state_of<'py>(py: Python<'py>, sliding: &stream::SlidingWindow) -> PyResult<State<'py>> {
    Ok((copy_to_numpy(py, sliding.recent())?, sliding.seen(), sliding.gap_lengths().to_vec()))
}

#[pyclass(frozen, module = "gramfield._core")]
struct SlidingWindow(Mutex<stream::SlidingWindow>);

/// Calls `use_windows` with the samples of the windows that are due, if any are, and whether a
/// NaN is among them. The staged samples are taken only if it returns.
fn use_and_commit<'py>(
    staged: Staged,
    use_windows: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let mut result = None;
    if staged.due() > 0 {
        let samples = copy_to_numpy(use_windows.py(), staged.due_samples())?;
        result = Some(use_windows.call1((samples, staged.has_unfilled_gap()))?);
    }
    staged.commit();
    Ok(result)
}

#[pymethods]
impl SlidingWindow {
    #[new]
    fn new(window: usize, hop: usize, channels: usize, gaps: &Gaps) -> PyResult<Self> {
        let cut = checked(Cut::new(window, hop))?;
        let sliding = guarded(|| stream::SlidingWindow::new(cut, channels, gaps.into()))?;
        Ok(SlidingWindow(Mutex::new(sliding)))
    }

    #[getter]
    fn seen(&self) -> PyResult<usize> {
        Ok(lock(&self.0)?.seen())
    }

    fn push<'py>(
        &self,
        sample: Vec<f64>,
        use_windows: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut sliding = lock(&self.0)?;
        let sliding = &mut *sliding;
        use_and_commit(guarded(|| sliding.stage_sample(&sample))?, use_windows)
    }

    fn extend<'py>(
        &self,
        signal: Floats,
        use_windows: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let signal = signal.values()?;
        let mut sliding = lock(&self.0)?;
        let sliding = &mut *sliding;
        use_and_commit(guarded(|| sliding.stage(signal))?, use_windows)
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<State<'py>> {
        state_of(py, &*lock(&self.0)?)
    }

    fn restore(&self, state: State) -> PyResult<()> {
        let (recent, seen, gap_lengths) = state;
        let recent = read(&recent)?;
        let mut sliding = lock(&self.0)?;
        guarded(|| sliding.restore(recent.as_array(), seen, gap_lengths))
    }
}

/// A core stream of any pixel type. `size` is as in [`run_sized`].
trait AnyStream: Send {
    fn samples(&self) -> &stream::SlidingWindow;
    fn memory(&self) -> usize;
    fn view_layout(&self) -> FrameLayout;
    fn push(&mut self, sample: &[f64]) -> PyResult<bool>;
    fn extend(
        &mut self,
        signal: Floats,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()>;
    fn image(&mut self, out: &Bound<PyAny>, shape: [usize; 3], size: usize) -> PyResult<bool>;
    fn view(&mut self, buffer: &Bound<PyAny>, size: usize) -> PyResult<usize>;
    fn restore(&mut self, state: State) -> PyResult<()>;
}

impl<P: Pixel + Element> AnyStream for stream::Stream<P> {
    fn samples(&self) -> &stream::SlidingWindow {
        self.samples()
    }

    fn memory(&self) -> usize {
        self.memory()
    }

    fn view_layout(&self) -> FrameLayout {
        self.view_layout()
    }

    fn push(&mut self, sample: &[f64]) -> PyResult<bool> {
        guarded(|| self.push(sample))
    }

    fn extend(
        &mut self,
        signal: Floats,
        out: &Bound<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let mut frames = write::<P>(out)?;
        let pixels = frames.as_slice_mut()?;
        let size = PIXELS_PER_NEW_SAMPLE * signal.shape().iter().product::<usize>() + pixels.len();
        let signal = signal.values()?;
        run_sized(out.py(), size, threads, |workers| self.extend(signal, pixels, workers))
    }

    fn image(&mut self, out: &Bound<PyAny>, shape: [usize; 3], size: usize) -> PyResult<bool> {
        let Some(mut frame) = write::<P>(out).ok().filter(|frame| frame.shape() == shape) else {
            return Ok(false);
        };
        let pixels = frame.as_slice_mut()?;
        run_sized(out.py(), size, None, |workers| self.image(pixels, workers))?;
        Ok(true)
    }

    fn view(&mut self, buffer: &Bound<PyAny>, size: usize) -> PyResult<usize> {
        let mut borrowed = write::<P>(buffer)?;
        let pixels = borrowed.as_slice_mut()?;
        run_sized(buffer.py(), size, None, |_| self.view(pixels))
    }

    fn restore(&mut self, (recent, seen, gap_lengths): State) -> PyResult<()> {
        let recent = read(&recent)?;
        guarded(|| self.restore(recent.as_array(), seen, gap_lengths))
    }
}

#[pyclass(frozen, module = "gramfield._core")]
struct Stream {
    stream: Mutex<Box<dyn AnyStream>>,
    shape: [usize; 3],
    /// Roughly the work of drawing a frame, in pixels.
    size: usize,
}

fn new_stream<P: Pixel + Element>(
    encoder: &Encoder,
    cut: Cut,
    gaps: &Gaps,
) -> PyResult<Box<dyn AnyStream>> {
    Ok(Box::new(guarded(|| stream::Stream::<P>::new(encoder.0.clone(), cut, gaps.into()))?))
}

#[pymethods]
impl Stream {
    #[new]
    fn new(
        encoder: &Encoder,
        window: usize,
        hop: usize,
        gaps: &Gaps,
        dtype: &Bound<PyArrayDescr>,
    ) -> PyResult<Self> {
        let cut = checked(Cut::new(window, hop))?;
        let stream = match PixelType::of(dtype)? {
            PixelType::F64 => new_stream::<f64>(encoder, cut, gaps)?,
            PixelType::F32 => new_stream::<f32>(encoder, cut, gaps)?,
            PixelType::U8 => new_stream::<u8>(encoder, cut, gaps)?,
        };
        let Encoder(encoder) = encoder;
        let summarising = window.saturating_mul(encoder.channels()) / SAMPLES_PER_PIXEL;
        Ok(Stream {
            stream: Mutex::new(stream),
            shape: [encoder.planes(), encoder.side(), encoder.side()],
            size: encoder.pixels().saturating_add(summarising),
        })
    }

    #[getter]
    fn seen(&self) -> PyResult<usize> {
        Ok(lock(&self.stream)?.samples().seen())
    }

    #[getter]
    fn memory(&self) -> PyResult<usize> {
        Ok(lock(&self.stream)?.memory())
    }

    fn push(&self, value: f64) -> PyResult<bool> {
        lock(&self.stream)?.push(&[value])
    }

    fn push_channels(&self, sample: Vec<f64>) -> PyResult<bool> {
        lock(&self.stream)?.push(&sample)
    }

    /// Calls `allocate` with the number of frames, under the lock so that it stays true.
    fn extend<'py>(
        &self,
        signal: Floats,
        allocate: &Bound<'py, PyAny>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut stream = lock(&self.stream)?;
        let length = signal.shape().last().copied().unwrap_or(0);
        let frames = allocate.call1((stream.samples().due_within(length),))?;
        stream.extend(signal, &frames, threads)?;
        Ok(frames)
    }

    /// Draws the frame if `out` can take it as it is, and returns whether it could.
    fn image(&self, out: &Bound<PyAny>) -> PyResult<bool> {
        lock(&self.stream)?.image(out, self.shape, self.size)
    }

    /// The size of the view's buffer and the distance between its rows.
    fn view_layout(&self) -> PyResult<(usize, usize)> {
        let layout = lock(&self.stream)?.view_layout();
        Ok((layout.capacity, layout.pitch))
    }

    fn view(&self, buffer: &Bound<PyAny>) -> PyResult<usize> {
        lock(&self.stream)?.view(buffer, self.size / IN_PLACE_SAVING)
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<State<'py>> {
        state_of(py, lock(&self.stream)?.samples())
    }

    fn restore(&self, state: State) -> PyResult<()> {
        lock(&self.stream)?.restore(state)
    }
}

/// `cut` is the window and the hop. Errors count time from `first`.
#[pyfunction]
fn encode_windows(
    encoder: &Encoder,
    signal: Floats,
    cut: (usize, usize),
    first: usize,
    out: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (window, hop) = cut;
    let cut = checked(Cut::new(window, hop))?;
    let signal = signal.values()?;
    with_pixels!(out, pixels => run(out.py(), threads, |workers| {
        stream::encode_windows(&encoder.0, signal, cut, first, pixels, workers)
    }))
}

/// Fills the gaps of one channel in place. `last` is the value before it, or NaN.
#[pyfunction]
fn hold_gaps(values: &Bound<PyAny>, last: f64) -> PyResult<()> {
    stream::hold_gaps(write::<f64>(values)?.as_slice_mut()?, last, 0, usize::MAX);
    Ok(())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Gaps>()?;
    module.add_class::<SlidingWindow>()?;
    module.add_class::<Stream>()?;
    module.add_function(wrap_pyfunction!(encode_windows, module)?)?;
    module.add_function(wrap_pyfunction!(hold_gaps, module)?)?;
    module.add("MAX_HOP", stream::MAX_HOP)?;
    module.add("MAX_WINDOW", stream::MAX_WINDOW)?;
    Ok(())
}
