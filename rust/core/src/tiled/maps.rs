//! Feature maps of a block of images, and the square-root pooling over them (Eq. 9).

use fearless_simd::{f32x8, prelude::*};

use crate::simd::{Lanes, vectorized};

/// Keeps the pooled value differentiable at zero.
const EPSILON: f32 = 1e-4;

/// Room after the last value, so that a kernel may read a whole group of maps anywhere.
const SPILL: usize = 8;

/// Square maps, indexed by row, column, map and then image.
#[derive(Clone, Default)]
pub(super) struct Maps {
    pub side: usize,
    pub depth: usize,
    pub values: Vec<Lanes>,
}

impl Maps {
    /// Sets the shape, leaving the values unspecified.
    pub fn reshape(&mut self, side: usize, depth: usize) {
        (self.side, self.depth) = (side, depth);
        self.values.resize(self.len() + SPILL, Lanes::default());
    }

    pub fn len(&self) -> usize {
        self.side * self.side * self.depth
    }

    /// Passes `finish` each value of `out` with the sum of `term` over the 3 × 3 block around
    /// it in `self`, cut at the borders.
    #[inline(always)]
    fn sum_blocks<S: Simd>(
        &self,
        simd: S,
        out: &mut Maps,
        term: impl Fn(f32x8<S>) -> f32x8<S>,
        mut finish: impl FnMut(&mut Lanes, f32x8<S>),
    ) {
        let (width, depth) = (self.side * self.depth, self.depth);
        let zeros = vec![Lanes::default(); width];
        let mut columns = vec![Lanes::default(); width + 2 * depth];
        let row =
            |i: usize| if i < self.side { &self.values[i * width..][..width] } else { &zeros };
        for (i, out) in out.values.chunks_exact_mut(width).take(self.side).enumerate() {
            let rows = row(i.wrapping_sub(1)).iter().zip(row(i)).zip(row(i + 1));
            for (sum, ((a, b), c)) in columns[depth..].iter_mut().zip(rows) {
                sum.store(term(a.load(simd)) + term(b.load(simd)) + term(c.load(simd)));
            }
            let sums = columns.iter().zip(&columns[depth..]).zip(&columns[2 * depth..]);
            for (out, ((a, b), c)) in out.iter_mut().zip(sums) {
                finish(out, a.load(simd) + b.load(simd) + c.load(simd));
            }
        }
    }

    /// Pools these responses into `pooled`.
    pub fn pool(&self, pooled: &mut Maps) {
        pooled.reshape(self.side, self.depth);
        vectorized!(simd => self.sum_blocks(
            simd,
            pooled,
            #[inline(always)]
            |z| z * z,
            #[inline(always)]
            |out, energy| out.store((energy + EPSILON).sqrt()),
        ));
    }

    /// The sum of each image's values.
    pub fn totals(&self) -> [f64; 8] {
        let mut totals = [0.0; 8];
        vectorized!(simd => for chunk in self.values[..self.len()].chunks(32) {
            let mut sum = f32x8::splat(simd, 0.0);
            for lanes in chunk {
                sum += lanes.load(simd);
            }
            for (total, part) in totals.iter_mut().zip(sum.to_array()) {
                *total += f64::from(part);
            }
        });
        totals
    }

    /// Turns these responses into the gradient with respect to them, given the gradient with
    /// respect to each `pooled` value. `pooled` is used up.
    pub fn unpool<'a>(&mut self, pooled: &mut Maps, upstream: impl Iterator<Item = &'a Lanes>) {
        let len = pooled.len();
        vectorized!(simd => {
            for (value, slope) in pooled.values[..len].iter_mut().zip(upstream) {
                value.store(slope.load(simd) / value.load(simd));
            }
            pooled.sum_blocks(
                simd,
                self,
                #[inline(always)]
                |ratio| ratio,
                #[inline(always)]
                |z, sum| z.store(z.load(simd) * sum),
            );
        });
    }
}
