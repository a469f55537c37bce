//! A batch of series as the caller holds it, read one channel at a time.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView3, Axis};

use super::extent::Extent;
use super::gaps;
use super::long::{LONG, LongSeries};
use super::samples::{Samples, Series};
use crate::Result;
use crate::error::{Place, ensure};
use crate::simd::{RUN, prefetch, vectorized};
use crate::workers::Cancellation;
use crate::workers::memory::TryGrow;

/// The most points in a series: steps between bins are counted in 32 bits.
const MAX_LENGTH: usize = i32::MAX as usize;

/// What a NaN means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Missing {
    /// It is an error.
    #[default]
    Raise,
    /// A tail that is NaN in every channel is padding; other gaps are filled linearly.
    Interpolate,
}

/// How the series lie in the array.
#[derive(Debug, Clone, Copy)]
enum Layout<'a> {
    /// One series a row.
    Rows,
    /// End to end in one row, between these bounds.
    Ragged(&'a [usize]),
    /// As the sliding windows of one row.
    Windows { length: usize, hop: usize },
}

/// Series with the same number of channels.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    values: Values<'a>,
    layout: Layout<'a>,
    missing: Missing,
    /// See [`Batch::starting_at`].
    first: usize,
}

impl<'a> Batch<'a> {
    fn with_layout(values: Values<'a>, layout: Layout<'a>) -> Result<Self> {
        let batch = Batch { values, layout, missing: Missing::Raise, first: 0 };
        ensure!(batch.channels() > 0, "the input is empty: it has no channels");
        let longest = batch.longest();
        ensure!(longest > 0, "the input is empty: its series have no points");
        ensure!(longest <= MAX_LENGTH, "a series has {longest} points; the limit is {MAX_LENGTH}");
        Ok(batch)
    }

    /// Series of equal length.
    pub fn new(values: impl Into<Values<'a>>) -> Result<Self> {
        Self::with_layout(values.into(), Layout::Rows)
    }

    /// Series laid end to end in `values`, of shape (1, channels, total). Series `i` covers
    /// `bounds[i]..bounds[i + 1]`.
    pub fn ragged(values: impl Into<Values<'a>>, bounds: &'a [usize]) -> Result<Self> {
        let values = values.into();
        let (rows, _, total) = values.dim();
        ensure!(
            rows == 1 && bounds.last() == Some(&total) && bounds.is_sorted_by(|a, b| a < b),
            "the bounds of a ragged batch must rise, and end at its length"
        );
        Self::with_layout(values, Layout::Ragged(bounds))
    }

    /// The sliding windows of a signal of shape (1, channels, time).
    pub(crate) fn windows(signal: Values<'a>, length: usize, hop: usize) -> Result<Self> {
        ensure!(signal.dim().0 == 1, "a signal has the shape (1, channels, time)");
        Self::with_layout(signal, Layout::Windows { length, hop })
    }

    /// Sets what a NaN means.
    pub fn missing(self, missing: Missing) -> Self {
        Self { missing, ..self }
    }

    /// Sets the number by which errors call the first series (or the first sample of a signal),
    /// for a block of a larger input.
    pub fn starting_at(self, first: usize) -> Self {
        Self { first, ..self }
    }

    /// The number of series.
    pub fn count(&self) -> usize {
        let (rows, _, time) = self.values.dim();
        match self.layout {
            Layout::Rows => rows,
            Layout::Ragged(bounds) => bounds.len() - 1,
            Layout::Windows { length, .. } if time < length => 0,
            Layout::Windows { length, hop } => (time - length) / hop + 1,
        }
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.values.dim().1
    }

    /// The length of the longest series, padding included.
    pub fn longest(&self) -> usize {
        match self.layout {
            Layout::Rows => self.values.dim().2,
            Layout::Ragged(bounds) => bounds.windows(2).map(|b| b[1] - b[0]).max().unwrap_or(0),
            Layout::Windows { length, .. } => length,
        }
    }

    /// The length of one series, without its padding.
    pub(crate) fn length(&self, index: usize) -> usize {
        self.locate(index).1.len()
    }

    /// The row and the stretch of time that hold a series, without its padding.
    #[inline(always)]
    fn locate(&self, index: usize) -> (usize, Range<usize>) {
        let (row, mut time) = match self.layout {
            Layout::Rows => (index, 0..self.values.dim().2),
            Layout::Ragged(bounds) => (0, bounds[index]..bounds[index + 1]),
            Layout::Windows { length, hop } => (0, index * hop..index * hop + length),
        };
        if self.missing == Missing::Interpolate {
            while time.len() > 1 && self.is_padding(row, time.end - 1) {
                time.end -= 1;
            }
        }
        (row, time)
    }

    fn is_padding(&self, row: usize, time: usize) -> bool {
        (0..self.channels()).all(|channel| self.values.get([row, channel, time]).is_nan())
    }

    /// The place that errors give to the first value of a series.
    #[inline(always)]
    fn start_of(&self, index: usize, channel: usize) -> Place {
        match self.layout {
            Layout::Rows | Layout::Ragged(_) => {
                Place { series: Some(self.first + index), channel, position: 0 }
            }
            Layout::Windows { hop, .. } => {
                Place { series: None, channel, position: self.first + index * hop }
            }
        }
    }

    /// One channel of one series, unchecked, if it is contiguous and in single precision.
    pub(crate) fn borrow_single(&self, index: usize, channel: usize) -> Option<&'a [f32]> {
        let (row, time) = self.locate(index);
        self.values.borrow_single(row, channel, time)
    }

    /// Reads one channel of one series whole, copying it into `buffer` only if it must.
    #[inline]
    pub(crate) fn read<'b>(
        &'b self,
        index: usize,
        channel: usize,
        buffer: &'b mut Vec<f64>,
    ) -> Result<Series<'b>> {
        let (row, time) = self.locate(index);
        self.read_located(row, time, self.start_of(index, channel), buffer)
    }

    /// Calls `work` with one channel of one series. A long one is never copied whole.
    #[inline(always)]
    pub(crate) fn with_samples<T>(
        &self,
        index: usize,
        channel: usize,
        buffer: &mut Vec<f64>,
        cancellation: &Cancellation,
        work: impl FnOnce(&dyn Samples) -> Result<T>,
    ) -> Result<T> {
        let (row, time) = self.locate(index);
        let start = self.start_of(index, channel);
        if time.len() <= LONG {
            return work(&self.read_located(row, time, start, buffer)?);
        }
        let mut series = LongSeries::new(self.values, row, time, start);
        if self.missing == Missing::Interpolate {
            series.allow_gaps(cancellation)?;
        }
        work(&series)
    }

    #[inline(always)]
    fn read_located<'b>(
        &'b self,
        row: usize,
        time: Range<usize>,
        start: Place,
        buffer: &'b mut Vec<f64>,
    ) -> Result<Series<'b>> {
        if let Some(values) = self.values.borrow(row, start.channel, time.clone())
            && let Some(extent) = Extent::of(values)
        {
            return Ok(Series { values, extent, start });
        }
        buffer.try_resize(time.len(), 0.0)?;
        self.values.copy(row, start.channel, time.start, buffer);
        let extent = match Extent::of(buffer) {
            Some(extent) => extent,
            None => self.fill_gaps(buffer, start)?,
        };
        Ok(Series { values: buffer, extent, start })
    }

    /// Fills or refuses the values that are not finite, and returns the extent.
    #[cold]
    fn fill_gaps(&self, values: &mut [f64], start: Place) -> Result<Extent> {
        gaps::check_finite(values, start, self.missing == Missing::Interpolate)?;
        gaps::interpolate(values);
        Extent::of(values).ok_or(gaps::all_missing(start))
    }
}

/// The caller's array of shape (series, channels, time), with any strides.
#[derive(Debug, Clone, Copy)]
pub enum Values<'a> {
    /// Single precision.
    F32(ArrayView3<'a, f32>),
    /// Double precision.
    F64(ArrayView3<'a, f64>),
}

impl<'a> From<ArrayView3<'a, f32>> for Values<'a> {
    fn from(view: ArrayView3<'a, f32>) -> Self {
        Values::F32(view)
    }
}

impl<'a> From<ArrayView3<'a, f64>> for Values<'a> {
    fn from(view: ArrayView3<'a, f64>) -> Self {
        Values::F64(view)
    }
}

impl<'a> Values<'a> {
    #[inline]
    pub(crate) fn dim(&self) -> (usize, usize, usize) {
        match self {
            Values::F32(view) => view.dim(),
            Values::F64(view) => view.dim(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: [usize; 3]) -> f64 {
        match self {
            Values::F32(view) => view[index].into(),
            Values::F64(view) => view[index],
        }
    }

    /// Copies the diagonal of one of a stack of square images.
    pub(crate) fn copy_diagonal(&self, image: usize, to: &mut [f64]) {
        match *self {
            Values::F32(view) => copy(view.index_axis_move(Axis(0), image).into_diag(), to),
            Values::F64(view) => copy(view.index_axis_move(Axis(0), image).into_diag(), to),
        }
    }

    /// A stretch of one channel, if it is contiguous and in double precision.
    #[inline]
    pub(super) fn borrow(
        &self,
        row: usize,
        channel: usize,
        time: Range<usize>,
    ) -> Option<&'a [f64]> {
        match *self {
            Values::F64(view) => Some(&lane(view, row, channel).to_slice()?[time]),
            Values::F32(_) => None,
        }
    }

    /// A stretch of one channel, if it is contiguous and in single precision.
    pub(super) fn borrow_single(
        &self,
        row: usize,
        channel: usize,
        time: Range<usize>,
    ) -> Option<&'a [f32]> {
        match *self {
            Values::F32(view) => Some(&lane(view, row, channel).to_slice()?[time]),
            Values::F64(_) => None,
        }
    }

    /// Copies as many values of one channel as `to` holds, from the time `start`.
    pub(super) fn copy(&self, row: usize, channel: usize, start: usize, to: &mut [f64]) {
        let time = (start..start + to.len()).into();
        match *self {
            Values::F32(view) => copy(lane(view, row, channel).slice_axis_move(Axis(0), time), to),
            Values::F64(view) => copy(lane(view, row, channel).slice_axis_move(Axis(0), time), to),
        }
    }
}

#[inline(always)]
fn lane<T>(view: ArrayView3<'_, T>, row: usize, channel: usize) -> ArrayView1<'_, T> {
    view.index_axis_move(Axis(0), row).index_axis_move(Axis(0), channel)
}

fn copy<T: Copy + Into<f64>>(from: ArrayView1<T>, to: &mut [f64]) {
    match from.as_slice() {
        Some(from) => vectorized!(_ => widen(from, to)),
        None => ndarray::Zip::from(to).and(from).for_each(|to, &value| *to = value.into()),
    }
}

#[inline(always)]
fn widen<T: Copy + Into<f64>>(from: &[T], to: &mut [f64]) {
    let (runs, rest) = from.as_chunks::<RUN>();
    let (to_runs, to_rest) = to.as_chunks_mut::<RUN>();
    for (to, run) in to_runs.iter_mut().zip(runs) {
        // The next series, or piece of one, usually follows this one in memory.
        prefetch(run.as_ptr().wrapping_add(from.len()));
        *to = run.map(Into::into);
    }
    for (to, &value) in to_rest.iter_mut().zip(rest) {
        *to = value.into();
    }
}

/// An option with one value for all channels, or one for each.
#[derive(Debug, Clone, PartialEq)]
pub struct PerChannel<T>(pub Vec<T>);

impl<T> PerChannel<T> {
    /// The same value for every channel.
    pub fn all(value: T) -> Self {
        Self(vec![value])
    }

    pub(crate) fn get(&self, channel: usize) -> &T {
        match self.0.as_slice() {
            [shared] => shared,
            each => &each[channel],
        }
    }

    pub(crate) fn check(&self, name: &'static str, channels: usize) -> Result<()> {
        let given = self.0.len();
        ensure!(
            given == 1 || given == channels,
            option = name,
            "is given for {given} channels, but the input has {channels}"
        );
        Ok(())
    }
}
