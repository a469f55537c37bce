//! The types that images are stored in. Kernels compute in `f64` whatever the type.

use fearless_simd::{prelude::*, u32x16};

use crate::simd::{RUN, Run};

/// A type that images can be stored in: `f64`, `f32` or `u8`.
pub trait Pixel: bytemuck::Pod + Default + Send + Sync {
    /// The greatest value that can be stored, or infinity where values are mapped to levels.
    const CEILING: f64;

    /// Converts a run of values. Levels span `low..=high`, and `clamp` asks for values that
    /// rounding has carried outside to be brought back.
    #[doc(hidden)]
    fn convert<S: Simd>(run: Run<S>, low: f64, high: f64, clamp: bool) -> [Self; RUN];
}

impl Pixel for f64 {
    const CEILING: f64 = f64::MAX;

    #[inline(always)]
    fn convert<S: Simd>(
        [mut front, mut back]: Run<S>,
        low: f64,
        high: f64,
        clamp: bool,
    ) -> [f64; RUN] {
        if clamp {
            front = front.min(high);
            back = back.min(high);
        }
        // Rounding cannot make a sum of positive terms negative.
        if clamp && low < 0.0 {
            front = front.max(low);
            back = back.max(low);
        }
        bytemuck::cast([front.to_array(), back.to_array()])
    }
}

impl Pixel for f32 {
    const CEILING: f64 = f32::MAX as f64;

    // There is no need to clamp: narrowing rounds away an excess in the last bits of an `f64`.
    #[inline(always)]
    fn convert<S: Simd>([front, back]: Run<S>, _: f64, _: f64, _: bool) -> [f32; RUN] {
        front.narrow(back).to_array()
    }
}

impl Pixel for u8 {
    const CEILING: f64 = f64::INFINITY;

    #[inline(always)]
    fn convert<S: Simd>([front, back]: Run<S>, low: f64, high: f64, _: bool) -> [u8; RUN] {
        // Adding 2^20 moves a level's whole part to the lowest byte of the float's upper 32 bits.
        const SHIFTER: f64 = (1 << 20) as f64;
        let scale = 255.0 / (high - low);
        // The half turns rounding down into rounding to the nearest level.
        let offset = SHIFTER + 0.5 - low * scale;
        let front: u32x16<S> = front.mul_add(scale, offset).bitcast();
        let back: u32x16<S> = back.mul_add(scale, offset).bitcast();
        let upper_halves = front.unzip_high(back);
        let (front, back) = upper_halves.split();
        let (front, back) = front.narrow(back).split();
        front.narrow(back).to_array()
    }
}
