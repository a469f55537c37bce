//! A batch of series as the caller holds it, read one channel at a time.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView3, Axis};

use super::{Extent, gaps};
use crate::error::{Place, ensure};
use crate::workers::Cancellation;
use crate::{Error, Result};

/// The most points in a series: steps between bins are counted in 32 bits.
const MAX_LENGTH: usize = i32::MAX as usize;

/// Samples of shape (series, channels, time), with any strides.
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
    pub(crate) fn dim(&self) -> (usize, usize, usize) {
        match self {
            Values::F32(view) => view.dim(),
            Values::F64(view) => view.dim(),
        }
    }

    pub(crate) fn get(&self, index: [usize; 3]) -> f64 {
        match self {
            Values::F32(view) => view[index].into(),
            Values::F64(view) => view[index],
        }
    }

    /// Copies the diagonal of one of a stack of square images.
    pub(crate) fn copy_diagonal(&self, image: usize, to: &mut [f64]) {
        fn copy<T: Copy + Into<f64>>(view: ArrayView3<T>, image: usize, to: &mut [f64]) {
            let diagonal = view.index_axis_move(Axis(0), image).into_diag();
            ndarray::Zip::from(to).and(diagonal).for_each(|to, &pixel| *to = pixel.into());
        }
        match *self {
            Values::F32(view) => copy(view, image, to),
            Values::F64(view) => copy(view, image, to),
        }
    }

    /// A stretch of one channel, if it can be read where it lies.
    fn borrow(&self, row: usize, channel: usize, time: Range<usize>) -> Option<&'a [f64]> {
        match *self {
            Values::F64(view) => lane(view, row, channel, time).to_slice(),
            Values::F32(_) => None,
        }
    }

    pub(crate) fn append(&self, row: usize, channel: usize, time: Range<usize>, to: &mut Vec<f64>) {
        fn extend<T: Copy + Into<f64>>(lane: ArrayView1<T>, to: &mut Vec<f64>) {
            match lane.as_slice() {
                Some(slice) => to.extend(slice.iter().map(|&x| x.into())),
                None => to.extend((0..lane.len()).map(|t| lane[t].into())),
            }
        }
        match *self {
            Values::F32(view) => extend(lane(view, row, channel, time), to),
            Values::F64(view) => extend(lane(view, row, channel, time), to),
        }
    }
}

fn lane<T>(
    view: ArrayView3<'_, T>,
    row: usize,
    channel: usize,
    time: Range<usize>,
) -> ArrayView1<'_, T> {
    let lane = view.index_axis_move(Axis(0), row).index_axis_move(Axis(0), channel);
    if time.len() == lane.len() { lane } else { lane.slice_axis_move(Axis(0), time.into()) }
}

/// What a NaN means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Missing {
    /// It is an error.
    #[default]
    Raise,
    /// A tail that is NaN in every channel is padding; other gaps are filled linearly.
    Interpolate,
}

#[derive(Debug, Clone, Copy)]
enum Layout<'a> {
    Rows,
    Ragged(&'a [usize]),
    Windows { length: usize, hop: usize },
}

/// Series with the same number of channels.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    values: Values<'a>,
    layout: Layout<'a>,
    missing: Missing,
    first: usize,
}

/// One channel of one series: contiguous, finite and not empty.
#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    pub values: &'a [f64],
    pub extent: Extent,
    /// The place of the first value.
    pub start: Place,
}

impl Series<'_> {
    pub fn refuse(&self, position: usize, advice: &'static str) -> Error {
        let place = Place { position: self.start.position + position, ..self.start };
        Error::BadValue { value: self.values[position], place, advice }
    }
}

/// The error for a NaN or an infinity.
pub(crate) fn refuse_non_finite(value: f64, place: Place) -> Error {
    let advice = match place.series {
        _ if !value.is_nan() => "values must be finite",
        Some(_) => "pass missing=\"interpolate\" to fill gaps and drop padding",
        None => "pass missing=\"hold\" to carry the last value forward",
    };
    Error::BadValue { value, place, advice }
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
            Layout::Windows { length, hop } => time.checked_sub(length).map_or(0, |t| t / hop + 1),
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

    /// The row and the stretch of time that hold a series, without its padding.
    fn locate(&self, index: usize) -> (usize, Range<usize>) {
        let (row, mut time) = match self.layout {
            Layout::Rows => (index, 0..self.values.dim().2),
            Layout::Ragged(bounds) => (0, bounds[index]..bounds[index + 1]),
            Layout::Windows { length, hop } => (0, index * hop..index * hop + length),
        };
        if self.missing == Missing::Interpolate {
            let is_padding =
                |t| (0..self.channels()).all(|c| self.values.get([row, c, t]).is_nan());
            while time.len() > 1 && is_padding(time.end - 1) {
                time.end -= 1;
            }
        }
        (row, time)
    }

    /// Reads one channel of one series, copying it into `buffer` only if it must.
    pub(crate) fn read<'b>(
        &'b self,
        index: usize,
        channel: usize,
        buffer: &'b mut Vec<f64>,
    ) -> Result<Series<'b>> {
        self.read_shared(index, channel, buffer, &Cancellation::unchecked())
    }

    /// [`Batch::read`], with the help of idle threads for a very long series.
    pub(crate) fn read_shared<'b>(
        &'b self,
        index: usize,
        channel: usize,
        buffer: &'b mut Vec<f64>,
        cancellation: &Cancellation,
    ) -> Result<Series<'b>> {
        let (row, time) = self.locate(index);
        let start = match self.layout {
            Layout::Windows { .. } => {
                Place { series: None, channel, position: self.first + time.start }
            }
            _ => Place { series: Some(self.first + index), channel, position: 0 },
        };
        if let Some(values) = self.values.borrow(row, channel, time.clone())
            && let Some(extent) = Extent::of_shared(values, cancellation)?
        {
            return Ok(Series { values, extent, start });
        }
        buffer.clear();
        self.values.append(row, channel, time, buffer);
        let extent = match Extent::of(buffer) {
            Some(extent) => extent,
            None => self.mend(buffer, start)?,
        };
        Ok(Series { values: buffer, extent, start })
    }

    #[cold]
    fn mend(&self, values: &mut [f64], start: Place) -> Result<Extent> {
        let is_gap = |x: f64| x.is_nan() && self.missing == Missing::Interpolate;
        if let Some(t) = values.iter().position(|&x| !x.is_finite() && !is_gap(x)) {
            let place = Place { position: start.position + t, ..start };
            return Err(refuse_non_finite(values[t], place));
        }
        gaps::interpolate(values);
        Extent::of(values).ok_or(Error::BadValue {
            value: f64::NAN,
            place: start,
            advice: "the whole channel is NaN, so there is nothing to fill its gaps from",
        })
    }
}
