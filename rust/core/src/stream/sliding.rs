//! The latest samples of a signal, with its gaps filled.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis, Zip};

use crate::error::{Place, ensure};
use crate::series::Values;
use crate::workers::memory;
use crate::{Error, Result};

/// The most samples in a window.
pub const MAX_WINDOW: usize = 1 << 22;

/// The longest hop: far beyond any use, and small enough that times cannot overflow.
pub const MAX_HOP: usize = 1 << 48;

/// Room for this many more samples keeps even a tiny window from being moved at every push.
const SPARE_SAMPLES: usize = 16;

/// A buffer that grew for many samples at once is kept for the next such call, up to 512 kB.
const MOST_IDLE_VALUES: usize = 1 << 16;

/// Windows of `window` samples, of which number k starts at the sample `k * hop`.
#[derive(Debug, Clone, Copy)]
pub struct Cut {
    pub(super) window: usize,
    pub(super) hop: usize,
}

impl Cut {
    /// Checks both numbers against their limits.
    pub fn new(window: usize, hop: usize) -> Result<Cut> {
        let is_window_allowed = (1..=MAX_WINDOW).contains(&window);
        ensure!(is_window_allowed, option = "window", "must be from 1 to {MAX_WINDOW}");
        ensure!((1..=MAX_HOP).contains(&hop), option = "hop", "must be from 1 to {MAX_HOP}");
        Ok(Cut { window, hop })
    }

    /// The number of whole windows in `length` samples.
    pub(super) fn count_in(self, length: usize) -> usize {
        length.checked_sub(self.window).map_or(0, |extra| extra / self.hop + 1)
    }

    /// The number of samples that `count` windows in a row cover; `count` is at least 1.
    pub(super) fn span(self, count: usize) -> usize {
        (count - 1) * self.hop + self.window
    }
}

/// What a NaN in a live signal means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gaps {
    /// It is an error.
    Raise,
    /// It repeats its channel's last value. Before the first value, it is an error.
    Hold,
    /// It repeats its channel's last value at most this many times in a row. After that, and
    /// before the first value, it stays in the window as NaN.
    HoldFor(usize),
}

/// The greatest magnitude that a sample may have, and what to tell the caller of a greater one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ceiling {
    pub magnitude: f64,
    pub advice: &'static str,
}

impl Ceiling {
    pub const ANY_FINITE: Ceiling = Ceiling { magnitude: f64::MAX, advice: "" };

    #[inline]
    fn allows(self, value: f64) -> bool {
        value.abs() <= self.magnitude
    }
}

/// The latest `window` samples of each channel. A window falls due when it is first full, and
/// every `hop` samples after that.
///
/// New samples are staged, and count only once they are committed, so the work that a due window
/// calls for can fail and leave everything as it was.
///
/// ```
/// use gramfield_core::stream::{Cut, Gaps, SlidingWindow};
///
/// let mut sliding = SlidingWindow::new(Cut::new(2, 1)?, 1, Gaps::Hold)?;
/// sliding.stage_sample(&[3.0])?.commit();
/// let staged = sliding.stage_sample(&[f64::NAN])?;
/// assert_eq!(staged.due_samples(), ndarray::array![[3.0, 3.0]]);
/// # Ok::<(), gramfield_core::Error>(())
/// ```
pub struct SlidingWindow {
    cut: Cut,
    gaps: Gaps,
    ceiling: Ceiling,
    /// One row a channel. The window is the columns just before `end`, and staged samples follow
    /// it. When they no longer fit, the window is moved to the start.
    buffer: Array2<f64>,
    end: usize,
    seen: usize,
    /// For each channel, the number of NaN that it has given since its last value.
    gap_lengths: Vec<usize>,
    /// What `gap_lengths` becomes if the staged samples are committed.
    staged_gap_lengths: Vec<usize>,
}

impl SlidingWindow {
    /// An empty window. Its memory grows as it fills.
    pub fn new(cut: Cut, channels: usize, gaps: Gaps) -> Result<Self> {
        ensure!(channels > 0, option = "n_channels", "must be at least 1");
        Ok(SlidingWindow {
            cut,
            gaps,
            ceiling: Ceiling::ANY_FINITE,
            buffer: Array2::zeros((channels, 0)),
            end: 0,
            seen: 0,
            gap_lengths: memory::zeros(channels)?,
            staged_gap_lengths: memory::zeros(channels)?,
        })
    }

    pub(super) fn with_ceiling(self, ceiling: Ceiling) -> Self {
        SlidingWindow { ceiling, ..self }
    }

    pub(super) fn cut(&self) -> Cut {
        self.cut
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.buffer.nrows()
    }

    /// The number of samples taken since the start.
    pub fn seen(&self) -> usize {
        self.seen
    }

    /// For each channel, the number of NaN that it has given since its last value.
    pub fn gap_lengths(&self) -> &[usize] {
        &self.gap_lengths
    }

    /// The latest samples, at most a window of them, of shape (channels, time).
    pub fn recent(&self) -> ArrayView2<'_, f64> {
        self.buffer.slice_axis(Axis(1), (self.end - self.filled()..self.end).into())
    }

    /// One row of [`SlidingWindow::recent`].
    #[inline]
    pub(super) fn channel(&self, channel: usize) -> &[f64] {
        let row = self.buffer.row(channel).to_slice().expect("rows are contiguous");
        &row[self.end - self.filled()..self.end]
    }

    /// The number of samples in the window.
    fn filled(&self) -> usize {
        self.seen.min(self.cut.window)
    }

    /// The number of windows that the next `length` samples bring due.
    pub fn due_within(&self, length: usize) -> usize {
        self.cut.count_in(self.seen + length) - self.cut.count_in(self.seen)
    }

    /// Checks one value for each channel, and stages them.
    #[inline]
    pub fn stage_sample(&mut self, sample: &[f64]) -> Result<Staged<'_>> {
        self.check_channels(sample.len())?;
        self.make_room(1)?;
        for (channel, &value) in sample.iter().enumerate() {
            self.buffer[[channel, self.end]] = value;
            self.staged_gap_lengths[channel] =
                if self.ceiling.allows(value) { 0 } else { self.fill_gaps(channel, 1)? };
        }
        Ok(Staged { sliding: self, length: 1 })
    }

    /// Checks a signal of shape (1, channels, time), and stages it.
    pub fn stage(&mut self, signal: Values) -> Result<Staged<'_>> {
        let (rows, channels, length) = signal.dim();
        ensure!(rows == 1, "a signal has the shape (1, channels, time)");
        self.check_channels(channels)?;
        self.make_room(length)?;
        for channel in 0..channels {
            let row = self.buffer.row_mut(channel).into_slice().expect("rows are contiguous");
            let room = &mut row[self.end..self.end + length];
            match signal {
                Values::F32(signal) => copy_channel(signal, channel, room),
                Values::F64(signal) => copy_channel(signal, channel, room),
            }
            // Counting, unlike `all`, never stops early, and so is vectorised.
            let allowed = room.iter().filter(|&&value| self.ceiling.allows(value)).count();
            self.staged_gap_lengths[channel] =
                if allowed == length && length > 0 { 0 } else { self.fill_gaps(channel, length)? };
        }
        Ok(Staged { sliding: self, length })
    }

    /// Returns to the state in which the methods of the same names gave these values.
    pub fn restore(
        &mut self,
        recent: ArrayView2<f64>,
        seen: usize,
        gap_lengths: Vec<usize>,
    ) -> Result<()> {
        self.check_channels(recent.nrows())?;
        self.check_channels(gap_lengths.len())?;
        ensure!(seen <= usize::MAX / 4, "a stream cannot have seen {seen} samples");
        let filled = seen.min(self.cut.window);
        ensure!(recent.ncols() == filled, "recent must hold the last {filled} of {seen} samples");
        let keeps_nan = matches!(self.gaps, Gaps::HoldFor(_));
        let is_allowed = |&x: &f64| self.ceiling.allows(x) || (keeps_nan && x.is_nan());
        ensure!(recent.iter().all(is_allowed), "recent holds a sample that this stream refuses");

        self.buffer = buffer_starting_with(recent, filled)?;
        self.end = filled;
        self.seen = seen;
        self.gap_lengths = gap_lengths;
        Ok(())
    }

    #[inline]
    fn check_channels(&self, given: usize) -> Result<()> {
        let wanted = self.channels();
        ensure!(given == wanted, "the stream has {wanted} channels, but the input has {given}");
        Ok(())
    }

    /// With room for twice the window, a sample is moved about once in its life.
    fn usual_capacity(&self) -> usize {
        2 * self.filled() + SPARE_SAMPLES
    }

    #[inline]
    fn make_room(&mut self, length: usize) -> Result<()> {
        if self.end + length <= self.buffer.ncols() {
            return Ok(());
        }
        let needed = self.usual_capacity().max(self.filled() + length);
        self.move_to_start(needed.max(self.buffer.ncols()))
    }

    /// Moves the window to the start of a buffer of `capacity` samples.
    #[cold]
    fn move_to_start(&mut self, capacity: usize) -> Result<()> {
        let filled = self.filled();
        if capacity == self.buffer.ncols() {
            for row in self.buffer.rows_mut() {
                let row = row.into_slice().expect("rows are contiguous");
                row.copy_within(self.end - filled..self.end, 0);
            }
        } else {
            self.buffer = buffer_starting_with(self.recent(), capacity)?;
        }
        self.end = filled;
        Ok(())
    }

    /// Fills the gaps in one channel of `length` staged samples, or says why it cannot. Returns the
    /// length of the gap that they end in.
    #[cold]
    fn fill_gaps(&mut self, channel: usize, length: usize) -> Result<usize> {
        for column in self.end..self.end + length {
            self.check_staged(channel, column)?;
        }
        let most = if let Gaps::HoldFor(most) = self.gaps { most } else { usize::MAX };
        let row = self.buffer.row_mut(channel).into_slice().expect("rows are contiguous");
        let (earlier, staged) = row[..self.end + length].split_at_mut(self.end);
        let last = earlier.last().copied().unwrap_or(f64::NAN);
        Ok(hold_gaps(staged, last, self.gap_lengths[channel], most))
    }

    /// Refuses a staged sample that is too large, or is a gap that may not be held.
    fn check_staged(&self, channel: usize, column: usize) -> Result<()> {
        let value = self.buffer[[channel, column]];
        if self.ceiling.allows(value) {
            return Ok(());
        }
        let place = Place { series: None, channel, position: self.seen + (column - self.end) };
        if value.is_finite() {
            return Err(Error::BadValue { value, place, advice: self.ceiling.advice });
        }
        if value.is_infinite() {
            return Err(Error::non_finite(value, place));
        }
        match self.gaps {
            Gaps::Raise => Err(Error::Gap(place)),
            Gaps::Hold if column == 0 => {
                Err(Error::BadValue { value, place, advice: "there is no earlier sample to hold" })
            }
            Gaps::Hold | Gaps::HoldFor(_) => Ok(()),
        }
    }
}

/// Replaces each NaN by the value before it, but only the first `most` of any one gap.
///
/// Before `values` came `last`, as the end of a gap of `gap_length` samples, or of none. Returns
/// the length of the gap that `values` end in.
pub fn hold_gaps(values: &mut [f64], mut last: f64, mut gap_length: usize, most: usize) -> usize {
    for value in values {
        if value.is_nan() {
            gap_length = gap_length.saturating_add(1);
            *value = if gap_length <= most { last } else { f64::NAN };
        } else {
            gap_length = 0;
        }
        last = *value;
    }
    gap_length
}

fn copy_channel<T: Copy + Into<f64>>(signal: ArrayView3<T>, channel: usize, to: &mut [f64]) {
    let from = signal.index_axis_move(Axis(0), 0).index_axis_move(Axis(0), channel);
    Zip::from(to).and(from).for_each(|to, &value| *to = value.into());
}

fn buffer_starting_with(samples: ArrayView2<f64>, capacity: usize) -> Result<Array2<f64>> {
    let mut buffer = memory::zeros_array((samples.nrows(), capacity))?;
    buffer.slice_axis_mut(Axis(1), (..samples.ncols()).into()).assign(&samples);
    Ok(buffer)
}

/// Checked samples that a [`SlidingWindow`] has yet to take. Dropping them changes nothing.
#[must_use]
pub struct Staged<'a> {
    sliding: &'a mut SlidingWindow,
    length: usize,
}

impl Staged<'_> {
    /// The number of windows that these samples bring due.
    pub fn due(&self) -> usize {
        self.sliding.due_within(self.length)
    }

    /// Whether the last of these samples brings a window due. It is quicker than counting.
    #[inline]
    pub fn ends_a_window(&self) -> bool {
        let Cut { window, hop } = self.sliding.cut;
        let seen = self.sliding.seen + self.length;
        seen >= window && (seen - window).is_multiple_of(hop)
    }

    /// The position in the signal at which the first due window starts.
    pub fn first_position(&self) -> usize {
        let cut = self.sliding.cut;
        cut.count_in(self.sliding.seen) * cut.hop
    }

    /// The samples from the start of the first due window to the end of the last, of shape
    /// (channels, time).
    pub fn due_samples(&self) -> ArrayView2<'_, f64> {
        let SlidingWindow { buffer, cut, end, seen, .. } = &*self.sliding;
        let columns = match self.due() {
            0 => 0..0,
            due => {
                let first = end + self.first_position() - seen;
                first..first + cut.span(due)
            }
        };
        buffer.slice_axis(Axis(1), columns.into())
    }

    /// Whether any of [`Staged::due_samples`] is NaN, as [`Gaps::HoldFor`] allows.
    pub fn has_unfilled_gap(&self) -> bool {
        self.due_samples().fold(false, |found, value| found | value.is_nan())
    }

    /// Makes the samples part of the window.
    #[inline]
    pub fn commit(self) {
        let Staged { sliding, length } = self;
        sliding.end += length;
        sliding.seen += length;
        std::mem::swap(&mut sliding.gap_lengths, &mut sliding.staged_gap_lengths);
        let spare = sliding.buffer.ncols().saturating_sub(sliding.usual_capacity());
        if spare * sliding.channels() > MOST_IDLE_VALUES {
            // This only gives back the memory that a long signal took, so it may fail.
            sliding.move_to_start(sliding.usual_capacity()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The definition of [`Gaps::HoldFor`]: the nearest value among the last `most` samples.
    fn held(signal: &[f64], most: usize) -> Vec<Option<f64>> {
        let nearest = |time: usize| {
            let reach = &signal[time.saturating_sub(most)..=time];
            reach.iter().copied().rfind(|value| !value.is_nan())
        };
        (0..signal.len()).map(nearest).collect()
    }

    fn check_due_windows(signal: &[f64], cut: Cut, most: usize, part_length: usize) {
        let mut sliding = SlidingWindow::new(cut, 1, Gaps::HoldFor(most)).unwrap();
        let mut windows = Vec::new();
        for part in signal.chunks(part_length) {
            drop(sliding.stage_sample(&[-1.0]));
            let part = ArrayView3::from_shape((1, 1, part.len()), part).unwrap();
            let staged = sliding.stage(part.into()).unwrap();
            let samples = staged.due_samples().map(|&x| (!x.is_nan()).then_some(x));
            let samples = samples.row(0).to_vec();
            windows.extend(samples.windows(cut.window).step_by(cut.hop).map(<[_]>::to_vec));
            staged.commit();
        }
        let expected = held(signal, most);
        assert_eq!(windows, expected.windows(cut.window).step_by(cut.hop).collect::<Vec<_>>());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn due_windows_do_not_depend_on_how_samples_arrive(
            signal in prop::collection::vec(prop_oneof![Just(f64::NAN), 0.0..1.0], 0..200),
            window in 1..30_usize,
            hop in 1..40_usize,
            most in 0..4_usize,
            part_length in 1..90_usize,
        ) {
            check_due_windows(&signal, Cut::new(window, hop)?, most, part_length);
        }
    }
}
