//! Piecewise aggregate approximation (PAA): the mean of each segment.
//!
//! A Gramian field magnifies an error of 1e-16 near the ends of its range to 1e-8, and a
//! threshold magnifies any error. So sums are kept in twice the working precision: the means
//! then do not depend on the order of addition, and a stream gets the same ones as a batch.

use std::ops::Add;

use fearless_simd::{f64x4, prelude::*};

use super::segments::Segments;
use super::{Extent, power_of_two_below};
use crate::Result;
use crate::simd::{Padded, map_into, vectorized};
use crate::workers::Cancellation;

/// An unevaluated sum of two floats.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Sum {
    high: f64,
    low: f64,
}

impl Sum {
    /// Knuth's error-free addition.
    #[inline(always)]
    fn of(a: f64, b: f64) -> Sum {
        let high = a + b;
        let kept_of_b = high - a;
        Sum { high, low: (a - (high - kept_of_b)) + (b - kept_of_b) }
    }

    /// Sums values of at most `magnitude`. Adding and removing a large constant splits each into
    /// a coarse part, and these add without error in any order, and a tiny remainder.
    #[inline(always)]
    fn over<S: Simd>(simd: S, values: &[f64], magnitude: f64) -> Sum {
        let splitter = 8.0 * power_of_two_below(magnitude * f64::from(values.len() as u32));
        let (chunks, rest) = values.as_chunks::<4>();
        let (mut high, mut low) = (0.0, 0.0);
        if !chunks.is_empty() {
            let (mut highs, mut lows) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 0.0));
            for chunk in chunks {
                let chunk = f64x4::load_array_ref(simd, chunk);
                let coarse = (chunk + splitter) - splitter;
                (highs, lows) = (highs + coarse, lows + (chunk - coarse));
            }
            let pairs = highs.zip_low(lows) + highs.zip_high(lows);
            (high, low) = (pairs[0] + pairs[2], pairs[1] + pairs[3]);
        }
        for &value in rest.iter().take(3) {
            let coarse = (value + splitter) - splitter;
            (high, low) = (high + coarse, low + (value - coarse));
        }
        Sum { high, low }
    }

    /// The mean of the `count` values summed, less `origin`.
    #[inline(always)]
    fn mean_above(self, origin: f64, count: f64) -> f64 {
        let Sum { high, low } = Sum::of(self.high, self.low);
        let base = origin * count;
        ((high - base) + (low - origin.mul_add(count, -base))) / count
    }
}

impl Add<f64> for Sum {
    type Output = Sum;

    #[inline(always)]
    fn add(self, value: f64) -> Sum {
        self + Sum { high: value, low: 0.0 }
    }
}

impl Add for Sum {
    type Output = Sum;

    #[inline(always)]
    fn add(self, other: Sum) -> Sum {
        let Sum { high, low } = Sum::of(self.high, other.high);
        Sum { high, low: low + (self.low + other.low) }
    }
}

/// A reduced series. Each value is `mean * unit - origin`, which loses nothing to a large offset
/// or an extreme unit.
#[derive(Default)]
pub(crate) struct Means {
    pub values: Padded,
    /// Where the least and greatest value before PAA lie among `values`.
    pub extent: Extent,
    pub unit: f64,
    origin: f64,
    sums: Vec<Sum>,
    conditioned: Vec<f64>,
}

impl Means {
    /// Reduces `values`, which lie within `extent` or, with `clip`, are clipped to it.
    pub fn reduce(
        &mut self,
        values: &[f64],
        extent: Extent,
        clip: bool,
        segments: &Segments,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let unit = extent.unit();
        let extent = extent.scaled(unit);
        let mut conditioned = std::mem::take(&mut self.conditioned);
        let values = if clip || unit != 1.0 {
            let Extent { min, max } = extent;
            map_into(values, &mut conditioned, |x| (x * unit).max(min).min(max));
            &conditioned
        } else {
            values
        };
        if segments.are_points() {
            self.values.resize(segments.count());
            if segments.count() == values.len() {
                self.values.copy_from_slice(values);
            } else {
                for (value, range) in self.values.iter_mut().zip(segments.ranges()) {
                    *value = values[range.start];
                }
            }
            (self.extent, self.origin) = (extent, 0.0);
        } else {
            let magnitude = extent.magnitude();
            self.sums.resize(segments.count(), Sum::default());
            let each = if values.len() > 1 << 19 {
                segments.count().div_ceil(16)
            } else {
                segments.count()
            };
            cancellation.share(
                values.len() / 4,
                self.sums.chunks_mut(each).zip(segments.ranges().chunks(each)),
                |(sums, ranges)| {
                    vectorized!(simd => for (sum, range) in sums.iter_mut().zip(ranges) {
                        *sum = Sum::over(simd, &values[range.clone()], magnitude);
                    });
                },
            )?;
            self.divide(extent, segments);
        }
        (self.unit, self.conditioned) = (unit, conditioned);
        Ok(())
    }

    /// Takes the segments' sums from elsewhere. The extent's unit must be 1.
    pub fn adopt(&mut self, sums: impl Iterator<Item = Sum>, extent: Extent, segments: &Segments) {
        self.sums.clear();
        self.sums.extend(sums);
        self.divide(extent, segments);
        self.unit = 1.0;
    }

    fn divide(&mut self, extent: Extent, segments: &Segments) {
        // The point of the extent nearest to zero: no mean grows by having it subtracted.
        let origin = 0.0_f64.clamp(extent.min, extent.max);
        self.values.resize(segments.count());
        let terms = self.sums.iter().zip(segments.sizes());
        vectorized!(_ => for (mean, (sum, &count)) in self.values.iter_mut().zip(terms) {
            *mean = sum.mean_above(origin, count);
        });
        self.extent = Extent { min: extent.min - origin, max: extent.max - origin };
        self.origin = origin;
    }

    /// One of `values` in the input's own units.
    #[inline(always)]
    pub fn restore(&self, value: f64) -> f64 {
        (self.origin + value) / self.unit
    }
}
