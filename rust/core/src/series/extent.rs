//! The least and greatest value of a series.

use fearless_simd::{f64x8, prelude::*};

use crate::simd::{RUN, load_run, vectorized};

/// Above this magnitude, the sum of a long series could overflow.
const HUGE: f64 = 1e280;

/// Below this magnitude, the rounding errors that a sum keeps could underflow.
const TINY: f64 = 1e-250;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Extent {
    pub min: f64,
    pub max: f64,
}

impl Extent {
    /// The extent of no values, which changes nothing in a [`union`](Extent::union).
    pub const EMPTY: Extent = Extent { min: f64::INFINITY, max: f64::NEG_INFINITY };

    /// `None` if a value is NaN or infinite.
    #[inline(always)]
    pub fn of(values: &[f64]) -> Option<Extent> {
        if values.is_empty() {
            return Some(Self::EMPTY);
        }
        let extent = vectorized!(simd => Self::scan(simd, values));
        (!extent.min.is_nan()).then_some(extent)
    }

    /// The minimum is NaN if a value is not finite. An `Option` would be returned through memory,
    /// which for a tiny series is a good part of the time.
    #[inline(always)]
    fn scan<S: Simd>(simd: S, values: &[f64]) -> Extent {
        // The last eight values stand in for the remainder; seeing a value twice does no harm.
        let last = match values.last_chunk::<8>() {
            Some(last) => f64x8::load_array_ref(simd, last),
            None => f64x8::from_fn(simd, |lane| values[lane.min(values.len() - 1)]),
        };
        let mut min = last;
        let mut max = last;
        // Zero times a value is zero, unless the value is NaN or infinite.
        let mut zeros = last * 0.0;
        let (runs, rest) = values.as_chunks::<RUN>();
        for run in runs {
            let [front, back] = load_run(simd, run);
            min = min.min(front.min(back));
            max = max.max(front.max(back));
            zeros += (front * 0.0) * back;
        }
        if let Some(chunk) = rest.first_chunk::<8>() {
            let chunk = f64x8::load_array_ref(simd, chunk);
            min = min.min(chunk);
            max = max.max(chunk);
            zeros += chunk * 0.0;
        }
        let is_finite = zeros.reduce_sum() == 0.0;
        Extent { min: if is_finite { min.reduce_min() } else { f64::NAN }, max: max.reduce_max() }
    }

    #[inline(always)]
    pub fn with(self, value: f64) -> Extent {
        self.union(Extent { min: value, max: value })
    }

    #[inline(always)]
    pub fn union(self, other: Extent) -> Extent {
        // These are one instruction each; `f64::min` takes several, for the sake of NaN.
        Extent {
            min: if other.min < self.min { other.min } else { self.min },
            max: if other.max > self.max { other.max } else { self.max },
        }
    }

    #[inline(always)]
    pub fn width(self) -> f64 {
        self.max - self.min
    }

    /// The greatest absolute value.
    #[inline(always)]
    pub fn magnitude(self) -> f64 {
        self.max.max(-self.min)
    }

    /// A power of two to multiply the values by, so that their sums can neither overflow nor
    /// underflow. It is 1 for any ordinary series.
    #[inline]
    pub fn safe_factor(self) -> f64 {
        let magnitude = self.magnitude();
        if magnitude > HUGE {
            0.5_f64.powi(128)
        } else if 0.0 < magnitude && magnitude < TINY {
            2.0_f64.powi(512)
        } else {
            1.0
        }
    }

    #[inline]
    pub fn scaled(self, factor: f64) -> Extent {
        Extent { min: self.min * factor, max: self.max * factor }
    }
}

/// The greatest power of two that is at most `value`, which must be normal or zero.
#[inline(always)]
pub(crate) fn power_of_two_below(value: f64) -> f64 {
    let exponent_bits = f64::INFINITY.to_bits();
    f64::from_bits(value.to_bits() & exponent_bits)
}
