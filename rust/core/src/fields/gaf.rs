//! Gramian angular fields (Eq. 1 to 5), without trigonometry.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::canvas::{Canvas, Drawable};
use super::pixel::Pixel;
use crate::Result;
use crate::series::Extent;
use crate::simd::{Padded, vectorized};

/// The cosine and sine of each point's angle.
#[derive(Clone, Default)]
pub(crate) struct Angles {
    pub cos: Padded,
    pub sin: Padded,
}

impl Angles {
    /// Takes as cosines the `values` mapped from `from` onto `to`, and clipped. If `from` is a
    /// single point, they all sit at the low end.
    pub fn set(&mut self, values: &[f64], from: Extent, to: (f64, f64)) -> Result<()> {
        self.cos.try_resize(values.len())?;
        self.sin.try_resize(values.len())?;
        vectorized!(_ => find_angles(values, from, to, &mut self.cos, &mut self.sin));
        Ok(())
    }

    /// Drops as many of the first angles as there are `newest`, and appends those.
    pub fn shift_in(&mut self, newest: &Angles) {
        for (all, new) in [(&mut self.cos, &newest.cos), (&mut self.sin, &newest.sin)] {
            let kept = all.len() - new.len();
            all.copy_within(new.len().., 0);
            all[kept..].copy_from_slice(new);
        }
    }

    /// Whether these are the `earlier` angles, moved `steps` towards the start.
    pub fn follows(&self, earlier: &Angles, steps: usize) -> bool {
        // Slices of integers are compared far faster than slices of floats.
        let bits = bytemuck::cast_slice::<f64, u64>;
        steps < earlier.cos.len()
            && bits(&self.cos[..self.cos.len() - steps]) == bits(&earlier.cos[steps..])
    }

    /// Writes rows of `formula` between pairs of angles, multiplied by a `sign` of 1 or −1.
    #[inline(always)]
    fn draw_pairs<S: Simd, P: Pixel>(
        &self,
        simd: S,
        formula: impl Fn(Angle<f64x8<S>>, Angle<f64x8<S>>) -> f64x8<S>,
        sign: f64,
        rows: Range<usize>,
        mut canvas: Canvas<P>,
    ) {
        let cosines = &self.cos.blocks()[..canvas.runs()];
        let sines = &self.sin.blocks()[..canvas.runs()];
        for (cos, sin) in self.cos[rows.clone()].iter().zip(&self.sin[rows]) {
            let angle = (f64x8::splat(simd, sign * cos), f64x8::splat(simd, sign * sin));
            canvas.write_row(
                #[inline(always)]
                |run| {
                    let cos = cosines[run].load(simd);
                    let sin = sines[run].load(simd);
                    [formula(angle, (cos[0], sin[0])), formula(angle, (cos[1], sin[1]))]
                },
            );
        }
    }
}

#[inline(always)]
fn find_angles(
    values: &[f64],
    from: Extent,
    (low, high): (f64, f64),
    cosines: &mut [f64],
    sines: &mut [f64],
) {
    let width = if from.max > from.min { from.width() } else { f64::INFINITY };
    for ((cos, sin), value) in cosines.iter_mut().zip(sines).zip(values) {
        // Dividing, not multiplying by a reciprocal, puts the maximum exactly at the end.
        let rescaled = low + (value - from.min) / width * (high - low);
        let raised = if rescaled < low { low } else { rescaled };
        *cos = if raised > high { high } else { raised };
        *sin = sine_from(*cos);
    }
}

/// The sine of an angle in [0, π]. Unlike 1 − cos², this product is accurate near both ends.
#[inline(always)]
pub(super) fn sine_from(cosine: f64) -> f64 {
    ((1.0 - cosine) * (1.0 + cosine)).sqrt()
}

/// A cosine and a sine.
type Angle<V> = (V, V);

/// cos(φᵢ + φⱼ).
#[inline(always)]
pub(crate) fn summation<S: Simd, V: SimdFloat<S>>(
    (cos_i, sin_i): Angle<V>,
    (cos_j, sin_j): Angle<V>,
) -> V {
    cos_i.mul_sub(cos_j, sin_i * sin_j)
}

/// sin(φᵢ − φⱼ). It is not fused: both products must round alike for the diagonal to be exactly 0.
#[inline(always)]
pub(crate) fn difference<S: Simd, V: SimdFloat<S>>(
    (cos_i, sin_i): Angle<V>,
    (cos_j, sin_j): Angle<V>,
) -> V {
    sin_i * cos_j - cos_i * sin_j
}

/// The summation field.
pub(crate) struct Summation<'a>(pub &'a Angles);

impl Drawable for Summation<'_> {
    const RANGE: (f64, f64) = (-1.0, 1.0);
    const CLAMP: bool = true;

    #[inline(always)]
    fn draw_rows<S: Simd, P: Pixel>(&self, simd: S, rows: Range<usize>, canvas: Canvas<P>) {
        self.0.draw_pairs(
            simd,
            #[inline(always)]
            |i, j| summation(i, j),
            1.0,
            rows,
            canvas,
        );
    }
}

/// The difference field, or with a `sign` of −1 its transpose.
pub(crate) struct Difference<'a> {
    pub angles: &'a Angles,
    pub sign: f64,
}

impl Drawable for Difference<'_> {
    const RANGE: (f64, f64) = (-1.0, 1.0);
    const CLAMP: bool = true;

    #[inline(always)]
    fn draw_rows<S: Simd, P: Pixel>(&self, simd: S, rows: Range<usize>, canvas: Canvas<P>) {
        self.angles.draw_pairs(
            simd,
            #[inline(always)]
            |i, j| difference(i, j),
            self.sign,
            rows,
            canvas,
        );
    }
}
