//! The fields of a signal whose samples are still arriving.

use ndarray::{ArrayView2, Axis};

use super::in_place::{FrameLayout, InPlaceFrame};
use super::maintenance::Maintenance;
use super::moving_summary::{MovingSummary, Window};
use super::sliding::{Ceiling, Cut, Gaps, SlidingWindow};
use super::windows::encode_windows;
use crate::error::ensure;
use crate::fields::summary::{NOT_A_COSINE, Summary};
use crate::fields::{Encoder, Field, Options, Pixel, Scaling, Threshold};
use crate::series::Values;
use crate::workers::memory::TryGrow;
use crate::workers::{Cancellation, TASK};
use crate::{Result, Workers};

/// The bytes that a sample of the window takes: as itself, in moving sums and in moving bins.
const BYTES_PER_SAMPLE: usize = 24;
const BYTES_PER_SAMPLE_OF_SUMS: usize = 80;
const BYTES_PER_SAMPLE_OF_BINS: usize = 100;

/// The fields of the latest `window` samples of a signal.
///
/// The samples are its whole state, and all else is a cache that can be made again from them. So
/// a call that fails, or even panics, changes nothing.
///
/// ```
/// use gramfield_core::Workers;
/// use gramfield_core::fields::{Encoder, Field, Options};
/// use gramfield_core::stream::{Cut, Gaps, Stream};
///
/// let options = Options { fields: vec![Field::Gasf], ..Options::new(2) };
/// let mut stream = Stream::<f64>::new(Encoder::new(options, 1)?, Cut::new(2, 1)?, Gaps::Raise)?;
/// assert!(!stream.push(&[3.0])?);
/// assert!(stream.push(&[5.0])?);
/// let mut frame = [0.0; 4];
/// stream.image(&mut frame, &Workers::default())?;
/// assert_eq!(frame, [1.0, -1.0, -1.0, 1.0]);
/// # Ok::<(), gramfield_core::Error>(())
/// ```
pub struct Stream<P> {
    samples: SlidingWindow,
    renderer: Renderer,
    /// One for each channel, or none until they are next needed.
    moving: Vec<MovingSummary>,
    in_place: InPlaceFrame<P>,
}

impl<P: Pixel> Stream<P> {
    /// An empty stream.
    pub fn new(encoder: Encoder, cut: Cut, gaps: Gaps) -> Result<Self> {
        ensure!(!encoder.options().joint, "a joint recurrence plot cannot be streamed");
        ensure!(!matches!(gaps, Gaps::HoldFor(_)), "a window with NaN in it cannot be drawn");
        let samples = SlidingWindow::new(cut, encoder.channels(), gaps)?;
        let maintenance = Maintenance::cheapest(&encoder, cut, usize::MAX);
        Ok(Stream {
            samples: samples.with_ceiling(ceiling::<P>(encoder.options())),
            moving: Vec::new(),
            in_place: InPlaceFrame::new(&encoder, cut.window),
            renderer: Renderer { encoder, maintenance, summary: Summary::default() },
        })
    }

    /// The samples.
    pub fn samples(&self) -> &SlidingWindow {
        &self.samples
    }

    /// Roughly the most bytes that the stream will hold once its window is full.
    pub fn memory(&self) -> usize {
        let Renderer { encoder, maintenance, .. } = &self.renderer;
        let window = self.samples.cut().window;
        let mut bytes = BYTES_PER_SAMPLE * window;
        if maintenance.sums {
            bytes += BYTES_PER_SAMPLE_OF_SUMS * window;
        }
        if maintenance.bins {
            let options = encoder.options();
            let tags = options.binning.count() + super::edges::most_large_groups(window);
            // Steps and points are each counted twice: by bin and by tag.
            let counts = 2 * tags * (tags + options.size);
            bytes += BYTES_PER_SAMPLE_OF_BINS * window + size_of::<u32>() * counts;
        }
        self.samples.channels() * bytes
    }

    /// Takes one value for each channel, and returns whether a frame is due.
    #[inline]
    pub fn push(&mut self, sample: &[f64]) -> Result<bool> {
        let staged = self.samples.stage_sample(sample)?;
        let is_due = staged.ends_a_window();
        staged.commit();
        Ok(is_due)
    }

    /// Takes `signal`, of shape (1, channels, time), and draws the frames that fall due, as many
    /// as [`SlidingWindow::due_within`] says, into `out`.
    pub fn extend(&mut self, signal: Values, out: &mut [P], workers: &Workers) -> Result<()> {
        let cut = self.samples.cut();
        let staged = self.samples.stage(signal)?;
        let frames = staged.due();
        let frame_size = self.renderer.encoder.pixels();
        ensure!(frames.checked_mul(frame_size) == Some(out.len()), "out has the wrong size");
        let samples = staged.due_samples();
        let first = staged.first_position();

        // Each thread would have to build a summary of its own, so few frames are drawn here.
        let maintenance = self.renderer.maintenance;
        if maintenance.cost(frames * cut.hop, frames) < 2 * (maintenance.start_cost + TASK) {
            // An error drops the staged samples, so it must drop the summaries of them too.
            let mut moving = std::mem::take(&mut self.moving);
            for (index, frame) in out.chunks_exact_mut(frame_size).enumerate() {
                let windows = windows_within(samples, first, index * cut.hop, cut.window);
                self.renderer.draw(windows, &mut moving, frame, &Cancellation::unchecked())?;
            }
            self.moving = moving;
        } else {
            let signal = samples.insert_axis(Axis(0)).into();
            encode_windows(&self.renderer.encoder, signal, cut, first, out, workers)?;
        }
        staged.commit();
        Ok(())
    }

    /// [`SlidingWindow::restore`].
    pub fn restore(
        &mut self,
        recent: ArrayView2<f64>,
        seen: usize,
        gap_lengths: Vec<usize>,
    ) -> Result<()> {
        self.samples.restore(recent, seen, gap_lengths)?;
        self.moving.clear();
        self.in_place.forget();
        Ok(())
    }

    /// The position in the signal of the oldest sample of the window, if that is full.
    fn oldest_position(&self) -> Result<usize> {
        let seen = self.samples.seen();
        let window = self.samples.cut().window;
        ensure!(
            seen >= window,
            "the window is not full: it has {seen} of {window} samples, so {} more are needed",
            window - seen
        );
        Ok(seen - window)
    }

    /// Draws the current window into `out`, of shape (planes, side, side).
    pub fn image(&mut self, out: &mut [P], workers: &Workers) -> Result<()> {
        let position = self.oldest_position()?;
        ensure!(out.len() == self.renderer.encoder.pixels(), "out has the wrong size");
        let windows = current_windows(&self.samples, position);
        let moving = &mut self.moving;
        workers.alone(|cancellation| self.renderer.draw(windows, moving, out, cancellation))
    }

    /// The buffer that [`Stream::view`] needs.
    pub fn view_layout(&self) -> FrameLayout {
        self.in_place.layout()
    }

    /// Brings the frame in `buffer` up to date, and returns the index of its first pixel. The
    /// buffer must be the one of the last call, untouched.
    pub fn view(&mut self, buffer: &mut [P]) -> Result<usize> {
        let position = self.oldest_position()?;
        ensure!(buffer.len() == self.view_layout().capacity, "the buffer has the wrong size");
        let Renderer { encoder, maintenance, summary } = &mut self.renderer;
        let options = encoder.options();
        make_one_per_channel(&mut self.moving, encoder.channels())?;
        let summarise = |window: Window, summary: &mut Summary| {
            self.moving[window.start.channel].summarise::<P>(window, options, maintenance, summary)
        };
        let windows = current_windows(&self.samples, position);
        self.in_place.update(options, windows, position, summary, summarise, buffer)
    }
}

/// Refusing a sample as it arrives means that every window can be drawn.
fn ceiling<P: Pixel>(options: &Options) -> Ceiling {
    let has_distances =
        options.has(Field::Recurrence) && options.threshold.0.contains(&Threshold::None);
    if options.has_gaf() && matches!(options.scaling, Scaling::None) {
        Ceiling { magnitude: 1.0, advice: NOT_A_COSINE }
    } else if has_distances && P::CEILING.is_finite() {
        let advice = "recurrence distances would overflow the dtype";
        Ceiling { magnitude: P::CEILING / 2.0, advice }
    } else {
        Ceiling::ANY_FINITE
    }
}

/// Each channel's full window, which starts at `position` in the signal.
fn current_windows(samples: &SlidingWindow, position: usize) -> impl Iterator<Item = Window<'_>> {
    let window = move |channel| Window::new(samples.channel(channel), channel, position);
    (0..samples.channels()).map(window)
}

/// Each channel's window that is `offset` into `samples`, which start at `first` in the signal.
fn windows_within(
    samples: ArrayView2<'_, f64>,
    first: usize,
    offset: usize,
    length: usize,
) -> impl Iterator<Item = Window<'_>> {
    samples.into_outer_iter().enumerate().map(move |(channel, row)| {
        let row = row.to_slice().expect("rows are contiguous");
        Window::new(&row[offset..][..length], channel, first + offset)
    })
}

fn make_one_per_channel(moving: &mut Vec<MovingSummary>, channels: usize) -> Result<()> {
    if moving.is_empty() {
        moving.try_extend((0..channels).map(|_| MovingSummary::default()))?;
    }
    Ok(())
}

/// Draws whole frames.
struct Renderer {
    encoder: Encoder,
    maintenance: Maintenance,
    /// Working memory, which the channels use in turn.
    summary: Summary,
}

impl Renderer {
    /// Draws each channel's window into its planes of `out`.
    fn draw<'a, P: Pixel>(
        &mut self,
        windows: impl Iterator<Item = Window<'a>>,
        moving: &mut Vec<MovingSummary>,
        out: &mut [P],
        cancellation: &Cancellation,
    ) -> Result<()> {
        let Renderer { encoder, maintenance, summary } = self;
        make_one_per_channel(moving, encoder.channels())?;
        let channel_size = encoder.options().fields.len() * encoder.side().pow(2);
        for window in windows {
            let channel = window.start.channel;
            let planes = &mut out[channel * channel_size..][..channel_size];
            moving[channel].summarise::<P>(window, encoder.options(), maintenance, summary)?;
            encoder.draw(summary, planes, cancellation)?;
        }
        Ok(())
    }
}
