//! The series that fields are taken of: a channel's level or its change, at some scale.

use crate::fields::gaf::Angles;
use crate::series::{Extent, RankScratch, select_ranks};
use crate::simd::{map_into, vectorized};

/// The share of the training values at each end that a view's limits leave out.
const CLIPPED: f64 = 0.001;

/// A series and its negative have one summation field, unless the range is off centre.
const COSINES: (f64, f64) = (-0.5, 1.0);

/// A way to look at a channel. Times beyond the series repeat its ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// The mean of the points around each time, as PAA would give for a segment there.
    Level,
    /// The change across those points.
    Change,
}

impl View {
    /// Appends the view over `width` points, in units of eight, in which no range can overflow.
    fn append(self, width: usize, values: &[f64], to: &mut Vec<f64>) {
        let length = values.len();
        let (behind, ahead) = (width / 2, width - width / 2);
        let start = to.len();
        to.resize(start + length, values[length - 1] / 8.0);
        let is_plain = self == View::Level && width == 1;
        vectorized!(_ => {
            let later = if is_plain { values } else { &values[ahead.min(length)..] };
            to[start..].iter_mut().zip(later).for_each(|(to, x)| *to = x / 8.0);
            if !is_plain {
                let (early, rest) = to[start..].split_at_mut(behind.min(length));
                early.iter_mut().for_each(|change| *change -= values[0] / 8.0);
                rest.iter_mut().zip(values).for_each(|(change, x)| *change -= x / 8.0);
            }
        });
        if self == View::Level && width > 1 {
            // A moving mean changes by the change across its width, over that width. It is
            // summed from the first value, so that a large offset costs no precision.
            let (origin, share) = (values[0] / 8.0, 1.0 / width as f64);
            let rise = |x: &f64| (x / 8.0 - origin) * share;
            let beyond = ahead.saturating_sub(length) as f64 * rise(&values[length - 1]);
            let mut mean = values.iter().take(ahead).map(rise).sum::<f64>() + beyond;
            for value in &mut to[start..] {
                (*value, mean) = (origin + mean, mean + *value * share);
            }
        }
    }

    /// The limits that are mapped onto the cosines, from the views of training series.
    pub(super) fn limits<'a>(
        self,
        width: usize,
        series: impl Iterator<Item = &'a [f64]>,
    ) -> [f64; 2] {
        let (mut pooled, mut ends) = (Vec::new(), Vec::new());
        series.for_each(|values| self.append(width, values, &mut pooled));
        let extent = Extent::of(&pooled).unwrap_or_default();
        let clipped = (CLIPPED * pooled.len() as f64) as usize;
        let ranks = [clipped, pooled.len() - 1 - clipped].into_iter();
        select_ranks(&pooled, extent, ranks, &mut RankScratch::default(), &mut ends);
        // Rare spikes on a flat line are all that there is to see, so they are not clipped.
        if ends[0] < ends[1] { [ends[0], ends[1]] } else { [extent.min, extent.max] }
    }
}

/// The angles of one view of one channel, in reusable memory.
#[derive(Default)]
pub(super) struct Polar {
    pub cos: Vec<f32>,
    pub sin: Vec<f32>,
    values: Vec<f64>,
    angles: Angles,
}

impl Polar {
    pub fn set(&mut self, view: View, width: usize, values: &[f64], [min, max]: [f64; 2]) {
        self.values.clear();
        view.append(width, values, &mut self.values);
        self.angles.set(&self.values, Extent { min, max }, COSINES);
        map_into(&self.angles.cos, &mut self.cos, |x| x as f32);
        map_into(&self.angles.sin, &mut self.sin, |x| x as f32);
    }
}
