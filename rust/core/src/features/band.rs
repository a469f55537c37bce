//! A path along the fields, and the times at which it is read.

use super::aspect::Aspect;
use crate::Result;
use crate::error::ensure;

/// The rows of a patch, and its columns.
pub(super) const SIDE: usize = 4;

/// The pixels in a patch.
pub const TAPS: usize = SIDE * SIDE;

/// The filters for each field of a band.
pub const FILTERS: usize = 32;

/// The number of fields that a band is read from.
pub const FIELDS: usize = Field::ALL.len();

/// A band visits no more times than this, so that their counts are exact in single precision.
const MOST_TIMES: usize = 1 << 20;

/// Below these, no sum of times and offsets can overflow.
const DILATION_LIMIT: usize = 1 << 31;
const LAG_LIMIT: usize = 1 << 10;

/// A field that every band is read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// The Gramian angular summation field.
    Summation,
    /// The Gramian angular difference field.
    Difference,
    /// The distances of a recurrence plot.
    Recurrence,
}

impl Field {
    /// The fields, in the order of the features.
    pub const ALL: [Field; 3] = [Field::Summation, Field::Difference, Field::Recurrence];

    /// Its part of a feature's name.
    pub fn name(self) -> &'static str {
        match self {
            Field::Summation => "gasf",
            Field::Difference => "gadf",
            Field::Recurrence => "recurrence",
        }
    }
}

/// For a band's rows and then its columns, the least and greatest value of the aspect that are not
/// clipped. Like the aspect's values, they are eighths of the series' own.
pub type Limits = [[f64; 2]; 2];

/// A path for a 4 × 4 patch, parallel to the diagonal of a field F. At time t, its pixel (u, v)
/// is F(t + u d, t + (lag + v) d) for the dilation d. The patch is centred on t, and times
/// beyond the series repeat its ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Band {
    /// The signals of the field's rows and of its columns. Two make it a cross field.
    pub signals: [usize; 2],
    /// What the field is taken of.
    pub aspect: Aspect,
    /// The time between neighbouring pixels of the patch, and the width of the aspect.
    pub dilation: usize,
    /// The distance of the patch from the diagonal, in dilations.
    pub lag: usize,
    /// The time between visits. A wide patch changes slowly, so it need not be read at every time.
    pub stride: usize,
    /// The stride shrinks for a series in which it would give fewer visits than this.
    pub fewest_times: usize,
}

impl Band {
    pub(super) fn check(&self, signal_count: usize) -> Result<()> {
        let is_sound = (1..DILATION_LIMIT).contains(&self.dilation)
            && self.lag < LAG_LIMIT
            && self.stride > 0
            && self.fewest_times > 0
            && self.signals.iter().all(|&signal| signal < signal_count);
        ensure!(is_sound, "{self:?} is out of range");
        Ok(())
    }

    pub(super) fn is_cross(&self) -> bool {
        self.signals[0] != self.signals[1]
    }

    /// The times that it visits in a series of `length` points.
    pub(super) fn times(&self, length: usize) -> Times {
        let step = self.stride.min(length / self.fewest_times);
        Times::centred(step.max(length.div_ceil(MOST_TIMES)), length)
    }

    /// The time of the patch's first row and that of its first column, less the patch's own time.
    pub(super) fn corner(&self) -> [i64; 2] {
        let centre = ((self.lag + SIDE - 1) * self.dilation / 2) as i64;
        [-centre, (self.lag * self.dilation) as i64 - centre]
    }
}

/// Evenly spaced times, which may lie beyond either end of a series.
#[derive(Debug, Clone, Copy)]
pub(super) struct Times {
    pub first: i64,
    pub step: usize,
    pub count: usize,
}

impl Times {
    /// Times `step` apart that cover a series, with equal margins at its ends.
    pub fn centred(step: usize, length: usize) -> Times {
        Times { first: ((length - 1) % step / 2) as i64, step, count: length.div_ceil(step) }
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> i64 {
        self.first + (index * self.step) as i64
    }

    /// At most `most` of these times, from the one at `index`.
    pub fn part(self, index: usize, most: usize) -> Times {
        Times { first: self.at(index), step: self.step, count: most.min(self.count - index) }
    }
}
