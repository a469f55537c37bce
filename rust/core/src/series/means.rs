//! Piecewise aggregate approximation (PAA): the mean of each segment.
//!
//! A Gramian field magnifies an error of 1e-16 near the ends of its range to 1e-8, and a
//! threshold magnifies any error. So sums are kept in twice the working precision: the means
//! then do not depend on the order of addition, and a stream gets the same ones as a batch.

use std::ops::{Add, Range, Sub};

use fearless_simd::{f64x4, f64x8, prelude::*, u64x4};

use super::extent::{Extent, power_of_two_below};
use super::segments::{Segments, part_within};
use crate::Result;
use crate::simd::{Padded, map_into, prefetch, vectorized};
use crate::workers::memory::TryGrow;

/// A number in twice the working precision: `high + low`, left unevaluated.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Sum {
    high: f64,
    low: f64,
}

/// Knuth's error-free addition: the rounded sum, and what rounding lost.
#[inline(always)]
fn add_exactly(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let kept_of_b = sum - a;
    let lost_of_a = a - (sum - kept_of_b);
    let lost_of_b = b - kept_of_b;
    (sum, lost_of_a + lost_of_b)
}

/// A vector of running sums that lose nothing, by Dekker's error-free addition.
///
/// `high` starts at a [`bias`] that is far larger than any sum. It then takes in exactly the
/// coarse part of each value, and `low` collects the tiny remainders.
#[derive(Clone, Copy)]
struct RunningSums<V> {
    high: V,
    low: V,
}

impl<V: Copy + Add<Output = V> + Sub<Output = V>> RunningSums<V> {
    #[inline(always)]
    fn add(&mut self, values: V) {
        let sum = self.high + values;
        let coarse = sum - self.high;
        self.low = self.low + (values - coarse);
        self.high = sum;
    }
}

impl Sum {
    /// Sums `values[range]`, given their [`bias`].
    #[inline(always)]
    fn over<S: Simd>(simd: S, values: &[f64], range: Range<usize>, bias: f64) -> Sum {
        // The two halves have opposite biases, which cancel when they are added below.
        let high = f64x4::splat(simd, bias).combine(f64x4::splat(simd, -bias));
        let mut sums = RunningSums { high, low: f64x8::splat(simd, -0.0) };
        let (chunks, rest) = values[range.clone()].as_chunks::<8>();
        for chunk in chunks {
            // The next series, or piece of one, usually follows this one in memory.
            prefetch(chunk.as_ptr().wrapping_add(values.len()));
            sums.add(f64x8::load_array_ref(simd, chunk));
        }

        // The rest goes four at a time, which saves work on short segments.
        let (front_high, back_high) = sums.high.split();
        let (front_low, back_low) = sums.low.split();
        let mut front = RunningSums { high: front_high, low: front_low };
        let mut back = RunningSums { high: back_high, low: back_low };
        let onwards = &values[range.end - rest.len()..];
        if !rest.is_empty() {
            prefetch(onwards.as_ptr().wrapping_add(values.len()));
            front.add(load_first(simd, onwards, rest.len().min(4)));
        }
        if rest.len() > 4 {
            back.add(load_first(simd, &onwards[4..], rest.len() - 4));
        }

        let (left, right) = (front.high + back.high).split();
        let highs = left + right;
        let (left, right) = (front.low + back.low).split();
        let lows = left + right;
        // Interleaving the two lets one addition total both.
        let [high, low] = (highs.zip_low(lows) + highs.zip_high(lows)).to_array();
        Sum { high, low }
    }

    /// The mean of the `count` values summed, less `origin`.
    #[inline(always)]
    fn mean_above(self, origin: f64, count: f64) -> f64 {
        let (high, low) = add_exactly(self.high, self.low);
        let base = origin * count;
        let lost_of_base = origin.mul_add(count, -base);
        ((high - base) + (low - lost_of_base)) / count
    }
}

/// A power of two that is over four times any sum of `count` values of the given magnitude.
#[inline(always)]
fn bias(magnitude: f64, count: usize) -> f64 {
    8.0 * power_of_two_below(magnitude * f64::from(count as u32))
}

/// The first `count` of `values`, at most four, and then zeros.
#[inline(always)]
fn load_first<S: Simd>(simd: S, values: &[f64], count: usize) -> f64x4<S> {
    const ALL: u64 = u64::MAX;
    const MASKS: [u64; 8] = [ALL, ALL, ALL, ALL, 0, 0, 0, 0];
    let Some(four) = values.first_chunk::<4>() else {
        return f64x4::from_fn(simd, |lane| if lane < count { values[lane] } else { 0.0 });
    };
    let bits: u64x4<S> = f64x4::load_array_ref(simd, four).bitcast();
    (bits & u64x4::from_slice(simd, &MASKS[4 - count..][..4])).bitcast()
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
        let (high, low) = add_exactly(self.high, other.high);
        Sum { high, low: low + (self.low + other.low) }
    }
}

#[inline(always)]
fn sum_segments<S: Simd>(
    simd: S,
    values: &[f64],
    magnitude: f64,
    segments: &[Range<usize>],
    sums: &mut [Sum],
) {
    // No segment is more than two points longer than another.
    let bias = bias(magnitude, segments[0].len() + 2);
    for (sum, segment) in sums.iter_mut().zip(segments) {
        *sum = Sum::over(simd, values, segment.clone(), bias);
    }
}

/// Adds to each of `sums` its segment's part of `values`, a piece of the series over `time`.
#[inline(always)]
pub(super) fn add_piece<S: Simd>(
    simd: S,
    values: &[f64],
    time: &Range<usize>,
    magnitude: f64,
    segments: &[Range<usize>],
    sums: &mut [Sum],
) {
    let bias = bias(magnitude, values.len());
    for (sum, segment) in sums.iter_mut().zip(segments) {
        *sum = *sum + Sum::over(simd, values, part_within(segment, time), bias);
    }
}

/// Readies values for summing: sets `to` to `values` clipped to `limits` and multiplied by their
/// safe factor.
pub(super) fn condition(values: &[f64], limits: Extent, to: &mut Vec<f64>) -> Result<()> {
    let factor = limits.safe_factor();
    let Extent { min, max } = limits.scaled(factor);
    to.try_resize(values.len(), 0.0)?;
    map_into(values, to, |value| (value * factor).max(min).min(max));
    Ok(())
}

/// A reduced series. Each value is `mean * factor - origin`, which loses nothing to a large
/// offset or an extreme magnitude.
#[derive(Default)]
pub(crate) struct Means {
    pub values: Padded,
    /// The extent of the series before PAA, on the scale of `values`.
    pub extent: Extent,
    /// The series' [`Extent::safe_factor`].
    pub factor: f64,
    origin: f64,
    sums: Vec<Sum>,
    conditioned: Vec<f64>,
}

impl Means {
    /// Reduces `values`, which lie within `extent` and are clipped to `limits` if there are any.
    #[inline(always)]
    pub fn reduce(
        &mut self,
        values: &[f64],
        extent: Extent,
        limits: Option<Extent>,
        segments: &Segments,
    ) -> Result<()> {
        let extent = limits.unwrap_or(extent);
        self.factor = extent.safe_factor();
        if limits.is_none() && self.factor == 1.0 {
            return self.reduce_conditioned(values, extent, segments);
        }
        let mut conditioned = std::mem::take(&mut self.conditioned);
        condition(values, extent, &mut conditioned)?;
        self.reduce_conditioned(&conditioned, extent.scaled(self.factor), segments)?;
        self.conditioned = conditioned;
        Ok(())
    }

    #[inline(always)]
    fn reduce_conditioned(
        &mut self,
        values: &[f64],
        extent: Extent,
        segments: &Segments,
    ) -> Result<()> {
        if segments.are_points() {
            return self.pick_points(values, extent, segments);
        }
        self.sums.try_resize(segments.count(), Sum::default())?;
        let magnitude = extent.magnitude();
        let sums = self.sums.as_mut_slice();
        vectorized!(simd => sum_segments(simd, values, magnitude, segments.ranges(), sums));
        self.divide(extent, segments)
    }

    #[inline(always)]
    fn pick_points(&mut self, values: &[f64], extent: Extent, segments: &Segments) -> Result<()> {
        self.values.try_resize(segments.count())?;
        for (value, point) in self.values.iter_mut().zip(segments.ranges()) {
            *value = values[point.start];
        }
        self.extent = extent;
        self.origin = 0.0;
        Ok(())
    }

    /// Takes the segments' sums from elsewhere. They are of values within `extent`, each
    /// multiplied by its safe factor.
    pub fn adopt(
        &mut self,
        sums: impl Iterator<Item = Sum>,
        extent: Extent,
        segments: &Segments,
    ) -> Result<()> {
        self.sums.clear();
        self.sums.try_extend(sums)?;
        self.factor = extent.safe_factor();
        self.divide(extent.scaled(self.factor), segments)
    }

    fn divide(&mut self, extent: Extent, segments: &Segments) -> Result<()> {
        // Measuring from the point of the extent nearest to zero removes a large offset, and makes
        // no mean larger. Single points are exact as they are.
        let origin =
            if segments.are_points() { 0.0 } else { 0.0_f64.max(extent.min).min(extent.max) };
        self.values.try_resize(segments.count())?;
        vectorized!(_ => divide_sums(&self.sums, segments.sizes(), origin, &mut self.values));
        self.extent = Extent { min: extent.min - origin, max: extent.max - origin };
        self.origin = origin;
        Ok(())
    }

    /// The extent of `values`, for a series that was not clipped.
    #[inline(always)]
    pub fn reduced_extent(&self, segments: &Segments) -> Extent {
        if segments.are_points() {
            self.extent
        } else {
            Extent::of(&self.values).unwrap_or_default()
        }
    }

    /// Brings `values` back to the input's own units.
    pub fn restore_units(&mut self) {
        // The factor is a power of two, so its reciprocal is exact.
        let inverse = self.factor.recip();
        let origin = self.origin;
        for value in self.values.iter_mut() {
            *value = (origin + *value) * inverse;
        }
        self.extent =
            Extent { min: origin + self.extent.min, max: origin + self.extent.max }.scaled(inverse);
        self.origin = 0.0;
        self.factor = 1.0;
    }
}

#[inline(always)]
fn divide_sums(sums: &[Sum], counts: &[f64], origin: f64, means: &mut [f64]) {
    for (mean, (sum, &count)) in means.iter_mut().zip(sums.iter().zip(counts)) {
        *mean = sum.mean_above(origin, count);
    }
}
