//! The least and greatest value of a series.

use fearless_simd::{f64x8, prelude::*};

use crate::Result;
use crate::simd::vectorized;
use crate::workers::Cancellation;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Extent {
    pub min: f64,
    pub max: f64,
}

impl Extent {
    pub const EMPTY: Extent = Extent { min: f64::INFINITY, max: f64::NEG_INFINITY };

    /// `None` if a value is NaN or infinite.
    pub fn of(values: &[f64]) -> Option<Extent> {
        vectorized!(simd => Self::scan(simd, values))
    }

    /// [`Extent::of`], on several threads if the values are many.
    pub fn of_shared(values: &[f64], cancellation: &Cancellation) -> Result<Option<Extent>> {
        const PART: usize = 1 << 19;
        if values.len() <= PART {
            return Ok(Extent::of(values));
        }
        let mut parts = vec![None; values.len().div_ceil(PART)];
        cancellation.share(
            values.len() / 4,
            parts.iter_mut().zip(values.chunks(PART)),
            |(extent, part)| *extent = Extent::of(part),
        )?;
        Ok(parts.into_iter().try_fold(Extent::EMPTY, |all, part| Some(all.union(part?))))
    }

    #[inline(always)]
    pub fn scan<S: Simd>(simd: S, values: &[f64]) -> Option<Extent> {
        let Some(last) = values.last_chunk::<8>() else {
            let extent = values.iter().fold(Self::EMPTY, |all, &x| all.with(x));
            return values.iter().all(|x| x.is_finite()).then_some(extent);
        };
        let last = f64x8::load_array_ref(simd, last);
        // Zero times a value is zero unless the value is NaN or infinite.
        let (mut min, mut max, mut poison) = (last, last, last * 0.0);
        for chunk in values.as_chunks::<8>().0 {
            let chunk = f64x8::load_array_ref(simd, chunk);
            (min, max, poison) = (min.min(chunk), max.max(chunk), poison + chunk * 0.0);
        }
        let extent = Extent { min: min.reduce_min(), max: max.reduce_max() };
        (poison.reduce_sum() == 0.0).then_some(extent)
    }

    #[inline(always)]
    pub fn with(self, value: f64) -> Extent {
        self.union(Extent { min: value, max: value })
    }

    #[inline(always)]
    pub fn union(self, other: Extent) -> Extent {
        Extent { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[inline(always)]
    pub fn magnitude(self) -> f64 {
        self.max.max(-self.min)
    }

    /// A power of two that brings the values to where sums cannot overflow and means cannot
    /// underflow. It is 1 for any ordinary series.
    pub fn unit(self) -> f64 {
        match self.magnitude() {
            size if size > 1e280 => 0.5_f64.powi(128),
            size if size < 1e-250 && size > 0.0 => 2.0_f64.powi(512),
            _ => 1.0,
        }
    }

    pub fn scaled(self, factor: f64) -> Extent {
        Extent { min: self.min * factor, max: self.max * factor }
    }
}

/// The greatest power of two that is at most `value`, which must be normal or zero.
#[inline(always)]
pub(crate) fn power_of_two_below(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & f64::INFINITY.to_bits())
}
