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
    fn convert<S: Simd>(simd: S, run: Run<S>, low: f64, high: f64, clamp: bool) -> [Self; RUN];
}

impl Pixel for f64 {
    const CEILING: f64 = f64::MAX;

    #[inline(always)]
    fn convert<S: Simd>(_: S, [a, b]: Run<S>, low: f64, high: f64, clamp: bool) -> [f64; RUN] {
        let (a, b) = if clamp { (a.max(low).min(high), b.max(low).min(high)) } else { (a, b) };
        bytemuck::cast([a.to_array(), b.to_array()])
    }
}

impl Pixel for f32 {
    const CEILING: f64 = f32::MAX as f64;

    // Narrowing rounds away any excess of an ulp or two.
    #[inline(always)]
    fn convert<S: Simd>(_: S, [a, b]: Run<S>, _: f64, _: f64, _: bool) -> [f32; RUN] {
        a.narrow(b).to_array()
    }
}

impl Pixel for u8 {
    const CEILING: f64 = f64::INFINITY;

    #[inline(always)]
    fn convert<S: Simd>(_: S, [a, b]: Run<S>, low: f64, high: f64, _: bool) -> [u8; RUN] {
        // Adding 2^20 leaves the integer part in the low byte of a float's upper half.
        const SHIFTER: f64 = (1 << 20) as f64;
        let scale = 255.0 / (high - low);
        let offset = SHIFTER + 0.5 - low * scale;
        let a: u32x16<S> = a.mul_add(scale, offset).bitcast();
        let b: u32x16<S> = b.mul_add(scale, offset).bitcast();
        let (front, back) = a.unzip_high(b).split();
        let (front, back) = front.narrow(back).split();
        front.narrow(back).to_array()
    }
}
