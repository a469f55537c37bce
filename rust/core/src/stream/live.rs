//! A stream that takes samples as they arrive.

use ndarray::{ArrayView3, Axis};

use super::channel::Channel;
use super::plan::Plan;
use super::view::{View, ViewLayout};
use super::{check_window, encode_windows};
use crate::error::{Place, ensure};
use crate::fields::summary::{NOT_A_COSINE, Summary};
use crate::fields::{Encoder, Field, Pixel, Scaling, Threshold};
use crate::series::{Values, refuse_non_finite};
use crate::workers::{Cancellation, TASK};
use crate::{Error, Result, Workers};

/// The fields of the latest `window` samples of a signal. A call that fails changes nothing.
///
/// ```
/// use gramfield_core::fields::{Encoder, Field, Options};
/// use gramfield_core::{Workers, stream::Stream};
///
/// let options = Options { fields: vec![Field::Gasf], ..Options::new(2) };
/// let mut stream = Stream::<f64>::new(Encoder::new(options, 1)?, 2, 1, false)?;
/// assert!(!stream.push(&[3.0])?);
/// assert!(stream.push(&[5.0])?);
/// let mut frame = [0.0; 4];
/// stream.image(&mut frame, &Workers::default())?;
/// assert_eq!(frame, [1.0, -1.0, -1.0, 1.0]);
/// # Ok::<(), gramfield_core::Error>(())
/// ```
pub struct Stream<P> {
    encoder: Encoder,
    window: usize,
    hop: usize,
    hold: bool,
    /// The greatest magnitude that can be drawn, and why no greater.
    limit: (f64, &'static str),
    plan: Plan,
    seen: usize,
    /// Each channel's samples until the window is full; then `channels` takes over.
    filling: Vec<Vec<f64>>,
    channels: Vec<Channel>,
    summary: Summary,
    view: View<P>,
}

impl<P: Pixel> Stream<P> {
    /// A frame falls due when the window is full and every `hop` samples after that. With
    /// `hold`, a NaN repeats the sample before it.
    pub fn new(encoder: Encoder, window: usize, hop: usize, hold: bool) -> Result<Self> {
        check_window(&encoder, window, hop)?;
        let options = encoder.options();
        let has_distances =
            options.has(Field::Recurrence) && options.threshold.0.contains(&Threshold::None);
        let limit = match options.scaling {
            Scaling::None if options.has_gaf() => (1.0, NOT_A_COSINE),
            _ if has_distances => {
                (P::CEILING / 2.0, "recurrence distances would overflow the dtype")
            }
            _ => (f64::INFINITY, ""),
        };
        Ok(Stream {
            plan: Plan::cheapest(&encoder, window, hop, usize::MAX),
            filling: vec![Vec::new(); encoder.channels()],
            channels: Vec::new(),
            summary: Summary::default(),
            view: View::new(&encoder, window),
            seen: 0,
            encoder,
            window,
            hop,
            hold,
            limit,
        })
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.encoder.channels()
    }

    /// Roughly the most bytes that the stream will hold once its window is full.
    pub fn memory(&self) -> usize {
        let (window, options) = (self.window, self.encoder.options());
        let labels = options.binning.count() + 2 * window.isqrt().min(256);
        let sums = usize::from(self.plan.sums) * 80 * window;
        let bins =
            usize::from(self.plan.bins) * (100 * window + 8 * labels * (labels + options.size));
        self.channels() * (24 * window + sums + bins)
    }

    /// The number of samples taken since the start.
    pub fn seen(&self) -> usize {
        self.seen
    }

    /// One channel's latest samples, oldest first: at most a window of them.
    pub fn recent(&self, channel: usize) -> &[f64] {
        self.channels.get(channel).map_or(&self.filling[channel], Channel::values)
    }

    /// The number of frames that the next `samples` samples bring due.
    pub fn due_within(&self, samples: usize) -> usize {
        self.frames_by(self.seen + samples) - self.frames_by(self.seen)
    }

    fn frames_by(&self, seen: usize) -> usize {
        seen.checked_sub(self.window).map_or(0, |extra| extra / self.hop + 1)
    }

    /// The value to use for a sample, given the one before it.
    #[inline]
    fn admit(
        &self,
        value: f64,
        previous: Option<&f64>,
        channel: usize,
        position: usize,
    ) -> Result<f64> {
        let place = Place { series: None, channel, position };
        let refuse = |advice| Error::BadValue { value, place, advice };
        match value {
            _ if value.is_nan() && self.hold => {
                previous.copied().ok_or_else(|| refuse("there is no earlier sample to hold"))
            }
            _ if !value.is_finite() => Err(refuse_non_finite(value, place)),
            _ if value.abs() > self.limit.0 => Err(refuse(self.limit.1)),
            _ => Ok(value),
        }
    }

    fn check_channels(&self, given: usize) -> Result<()> {
        let wanted = self.encoder.channels();
        ensure!(given == wanted, "the stream has n_channels={wanted}, but the input has {given}");
        Ok(())
    }

    /// Takes one sample for each channel, and returns whether a frame is due.
    pub fn push(&mut self, sample: &[f64]) -> Result<bool> {
        self.check_channels(sample.len())?;
        for (channel, &value) in sample.iter().enumerate() {
            self.admit(value, self.recent(channel).last(), channel, self.seen)?;
        }
        Ok(self.take(sample.iter().copied()))
    }

    /// Takes a sample that has been admitted.
    fn take(&mut self, sample: impl Iterator<Item = f64>) -> bool {
        for (channel, value) in sample.enumerate() {
            let held = self.recent(channel).last().copied().filter(|_| value.is_nan());
            match self.channels.get_mut(channel) {
                Some(channel) => channel.slide(held.unwrap_or(value)),
                None => self.filling[channel].push(held.unwrap_or(value)),
            }
        }
        self.seen += 1;
        if self.seen == self.window {
            self.start_sliding();
        }
        self.seen >= self.window && (self.seen - self.window).is_multiple_of(self.hop)
    }

    fn start_sliding(&mut self) {
        let position = self.seen - self.window;
        let channels = self.filling.iter_mut().enumerate().map(|(channel, values)| {
            let start = Place { series: None, channel, position };
            Channel::new(&std::mem::take(values), start, self.encoder.options(), self.plan)
        });
        self.channels = channels.collect();
    }

    /// Returns to the state after `seen` samples, of which each channel's `recent` were the last.
    pub fn restore(&mut self, recent: Vec<Vec<f64>>, seen: usize) -> Result<()> {
        self.check_channels(recent.len())?;
        let held = seen.min(self.window);
        ensure!(seen <= usize::MAX / 4, "a stream cannot have seen {seen} samples");
        for values in &recent {
            ensure!(
                values.len() == held
                    && values.iter().all(|x| x.abs() <= self.limit.0.min(f64::MAX)),
                "a stream that has seen {seen} samples holds {held} finite ones a channel"
            );
        }
        (self.filling, self.seen, self.view.drawn_at) = (recent, seen, None);
        self.channels.clear();
        if seen >= self.window {
            self.start_sliding();
        }
        Ok(())
    }

    /// Takes `signal`, of shape (1, channels, time), and draws the frames that fall due, as many
    /// as [`Stream::due_within`] says, into `out`.
    pub fn extend(&mut self, signal: Values, out: &mut [P], workers: &Workers) -> Result<()> {
        let (_, channels, length) = signal.dim();
        self.check_channels(channels)?;
        let (frames, pixels) = (self.due_within(length), self.encoder.pixels());
        ensure!(frames.checked_mul(pixels) == Some(out.len()), "out has the wrong size");

        let is_brief = self.plan.cost(length, frames) < 2 * (self.plan.start + TASK);
        let mut joined = Vec::new();
        for channel in 0..channels {
            let recent = self.recent(channel);
            joined.extend_from_slice(if is_brief { &[] } else { recent });
            let (start, mut previous) = (joined.len(), recent.last().copied());
            signal.append(0, channel, 0..length, &mut joined);
            for (value, position) in joined[start..].iter_mut().zip(self.seen..) {
                *value = self.admit(*value, previous.as_ref(), channel, position)?;
                previous = Some(*value);
            }
        }
        let total = joined.len() / channels;
        if is_brief {
            let mut outs = out.chunks_exact_mut(pixels);
            for time in 0..length {
                if self.take(joined[time..].iter().copied().step_by(total))
                    && let Some(out) = outs.next()
                {
                    self.draw(out, &Cancellation::unchecked())?;
                }
            }
            return Ok(());
        }

        let (seen, oldest) = (self.seen + length, self.seen + length - total);
        if frames > 0 {
            let first = self.frames_by(self.seen) * self.hop;
            let signal = ArrayView3::from_shape((1, channels, total), &joined)
                .map_err(|error| Error::Invalid(error.to_string()))?
                .slice_axis_move(Axis(2), (first - oldest..).into());
            encode_windows(
                &self.encoder,
                signal.into(),
                (self.window, self.hop),
                first,
                out,
                workers,
            )?;
        }
        let held = seen.min(self.window);
        self.restore(
            joined.chunks_exact(total).map(|all| all[total - held..].to_vec()).collect(),
            seen,
        )
    }

    fn check_ready(&self) -> Result<()> {
        let (seen, window) = (self.seen, self.window);
        ensure!(
            seen >= window,
            "the window is not full: it has {seen} of {window} samples, so {} more are needed",
            window - seen
        );
        Ok(())
    }

    /// Draws the current window into `out`, of shape (planes, side, side).
    pub fn image(&mut self, out: &mut [P], workers: &Workers) -> Result<()> {
        self.check_ready()?;
        ensure!(out.len() == self.encoder.pixels(), "out has the wrong size");
        workers.alone(|cancellation| self.draw(out, cancellation))
    }

    fn draw(&mut self, out: &mut [P], cancellation: &Cancellation) -> Result<()> {
        let width = out.len() / self.channels.len();
        for (channel, out) in self.channels.iter().zip(out.chunks_exact_mut(width)) {
            channel.summarise::<P>(self.encoder.options(), &mut self.summary)?;
            self.encoder.draw(&self.summary, out, cancellation)?;
        }
        Ok(())
    }

    /// The buffer that [`Stream::view`] needs.
    pub fn view_layout(&self) -> ViewLayout {
        self.view.layout
    }

    /// Brings the frame in `buffer` up to date, and returns the index of its first pixel. The
    /// buffer must be the one of the last call, untouched.
    pub fn view(&mut self, buffer: &mut [P]) -> Result<usize> {
        self.check_ready()?;
        ensure!(buffer.len() == self.view.layout.capacity, "the buffer has the wrong size");
        if self.view.drawn_at != Some(self.seen) {
            let (options, steps) = (self.encoder.options(), self.view.advance(self.seen));
            for channel in self.channels.iter().enumerate() {
                self.view.draw(options, channel, &mut self.summary, steps, buffer)?;
            }
            self.view.drawn_at = Some(self.seen);
        }
        Ok(self.view.origin)
    }
}
