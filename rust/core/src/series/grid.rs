//! Sorting values into buckets of equal width, by arithmetic alone.

use fearless_simd::{f64x8, i64x8, prelude::*};

use super::extent::Extent;
use super::labels::map_to_u16;

/// Buckets of equal width over an extent. A greater value is never in an earlier bucket.
#[derive(Debug, Clone, Copy)]
pub(super) struct Grid {
    factor: f64,
    start: f64,
    density: f64,
    last: i64,
}

impl Grid {
    /// Adding 2^52 rounds a small number to an integer, and leaves that in the low bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;

    /// The extent must have a width, and `buckets` be a power of two up to 2^16.
    pub fn new(extent: Extent, buckets: usize) -> Grid {
        let factor = extent.safe_factor();
        let extent = extent.scaled(factor);
        let last = buckets as i64 - 1;
        Grid { factor, start: extent.min, density: last as f64 / extent.width(), last }
    }

    /// Sets `buckets` to those of `values`. A value outside the grid, which another thread may
    /// have written since the extent was taken, gets an arbitrary one.
    #[inline(always)]
    pub fn locate<S: Simd>(self, simd: S, values: &[f64], buckets: &mut [u16]) {
        map_to_u16(
            simd,
            values,
            buckets,
            #[inline(always)]
            |value| self.bucket_of(value),
        );
    }

    #[inline(always)]
    fn bucket_of<S: Simd>(self, values: f64x8<S>) -> i64x8<S> {
        let offset = values.mul_sub(self.factor, self.start);
        let rounded: i64x8<S> = offset.mul_add(self.density, Self::ROUNDER).bitcast();
        rounded & self.last
    }
}
