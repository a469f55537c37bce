//! Gramian angular fields (Eq. 1 to 5), without trigonometry.

use fearless_simd::{f64x8, prelude::*};

use super::Pixel;
use super::canvas::{Brush, Picture};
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
    pub fn set(&mut self, values: &[f64], from: Extent, (low, high): (f64, f64)) {
        self.cos.resize(values.len());
        self.sin.resize(values.len());
        let width = if from.max > from.min { from.max - from.min } else { f64::INFINITY };
        let pairs = self.cos.iter_mut().zip(self.sin.iter_mut());
        vectorized!(_ => for ((cos, sin), value) in pairs.zip(values) {
            // Dividing, not multiplying by a reciprocal, puts the maximum exactly at the end.
            let c = low + (value - from.min) / width * (high - low);
            let c = if c < low { low } else { c };
            *cos = if c > high { high } else { c };
            *sin = ((1.0 - *cos) * (1.0 + *cos)).sqrt();
        });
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
        let bits = |angles| bytemuck::cast_slice::<f64, u64>(angles);
        steps < earlier.cos.len()
            && bits(&self.cos[..self.cos.len() - steps]) == bits(&earlier.cos[steps..])
    }
}

/// cos(φᵢ + φⱼ), from the cosine and sine of each angle.
#[inline(always)]
pub(crate) fn summation<S: Simd, V: SimdFloat<S>>((ci, si): (V, V), (cj, sj): (V, V)) -> V {
    ci.mul_sub(cj, si * sj)
}

/// sin(φᵢ − φⱼ). It is not fused: both products must round alike for the diagonal to be exactly 0.
#[inline(always)]
pub(crate) fn difference<S: Simd, V: SimdFloat<S>>((ci, si): (V, V), (cj, sj): (V, V)) -> V {
    si * cj - ci * sj
}

/// The summation field.
pub(crate) struct Summation<'a>(pub &'a Angles);

impl Picture for Summation<'_> {
    fn range(&self) -> (f64, f64) {
        (-1.0, 1.0)
    }

    #[inline(always)]
    fn paint<S: Simd, P: Pixel>(&self, simd: S, row: usize, brush: Brush<P>) {
        let Angles { cos, sin } = self.0;
        let (c, s) = (f64x8::splat(simd, cos[row]), f64x8::splat(simd, sin[row]));
        let (cos, sin) = (&cos.blocks()[..brush.runs()], &sin.blocks()[..brush.runs()]);
        brush.stroke(
            simd,
            #[inline(always)]
            |run| {
                let ([c0, c1], [s0, s1]) = (cos[run].load(simd), sin[run].load(simd));
                [summation((c, s), (c0, s0)), summation((c, s), (c1, s1))]
            },
        );
    }
}

/// The difference field, or with a `sign` of −1 its transpose.
pub(crate) struct Difference<'a> {
    pub angles: &'a Angles,
    pub sign: f64,
}

impl Picture for Difference<'_> {
    fn range(&self) -> (f64, f64) {
        (-1.0, 1.0)
    }

    #[inline(always)]
    fn paint<S: Simd, P: Pixel>(&self, simd: S, row: usize, brush: Brush<P>) {
        let Angles { cos, sin } = self.angles;
        let c = f64x8::splat(simd, self.sign * cos[row]);
        let s = f64x8::splat(simd, self.sign * sin[row]);
        let (cos, sin) = (&cos.blocks()[..brush.runs()], &sin.blocks()[..brush.runs()]);
        brush.stroke(
            simd,
            #[inline(always)]
            |run| {
                let ([c0, c1], [s0, s1]) = (cos[run].load(simd), sin[run].load(simd));
                [difference((c, s), (c0, s0)), difference((c, s), (c1, s1))]
            },
        );
    }
}
