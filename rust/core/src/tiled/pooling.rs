//! Square-root pooling over 3 × 3 neighbourhoods (Eq. 9), and its gradient.

use fearless_simd::{f32x8, prelude::*};

use super::maps::Maps;
use crate::Result;
use crate::simd::{Lanes, vectorized};
use crate::workers::memory;

/// Keeps the pooled value differentiable at zero.
const EPSILON: f32 = 1e-4;

/// Sets each of `pooled` to the root of the sum of the squared responses around it.
pub(super) fn pool(responses: &Maps, pooled: &mut Maps) -> Result<()> {
    pooled.reshape(responses.side, responses.depth)?;
    vectorized!(simd => sum_neighbourhoods::<_, Forward>(simd, responses, pooled))
}

/// Replaces `responses` by the gradient with respect to them, given `upstream`, the gradient with
/// respect to each `pooled` value. `pooled` is overwritten.
///
/// A response z enters each pooled value p around it, and the derivative of p is z / p.
pub(super) fn unpool<'a>(
    responses: &mut Maps,
    pooled: &mut Maps,
    upstream: impl Iterator<Item = &'a Lanes>,
) -> Result<()> {
    vectorized!(simd => divide_into(simd, upstream, pooled));
    vectorized!(simd => sum_neighbourhoods::<_, Backward>(simd, pooled, responses))
}

/// Replaces each of `divisors` by a numerator over it.
#[inline(always)]
fn divide_into<'a, S: Simd>(
    simd: S,
    numerators: impl Iterator<Item = &'a Lanes>,
    divisors: &mut Maps,
) {
    let units = divisors.units();
    for (divisor, numerator) in divisors.values[..units].iter_mut().zip(numerators) {
        divisor.store(numerator.load(simd) / divisor.load(simd));
    }
}

/// What is summed over a neighbourhood, and what becomes of the sum.
trait Direction {
    fn term<S: Simd>(simd: S, value: &Lanes) -> f32x8<S>;
    fn finish<S: Simd>(simd: S, sum: f32x8<S>, out: &mut Lanes);
}

struct Forward;

impl Direction for Forward {
    #[inline(always)]
    fn term<S: Simd>(simd: S, response: &Lanes) -> f32x8<S> {
        response.load(simd) * response.load(simd)
    }

    #[inline(always)]
    fn finish<S: Simd>(_: S, energy: f32x8<S>, pooled: &mut Lanes) {
        pooled.store((energy + EPSILON).sqrt());
    }
}

struct Backward;

impl Direction for Backward {
    #[inline(always)]
    fn term<S: Simd>(simd: S, ratio: &Lanes) -> f32x8<S> {
        ratio.load(simd)
    }

    #[inline(always)]
    fn finish<S: Simd>(simd: S, ratios: f32x8<S>, response: &mut Lanes) {
        response.store(response.load(simd) * ratios);
    }
}

/// Sums over the 3 × 3 neighbourhood of each value, cut at the borders: first down the columns,
/// and then along the row.
#[inline(always)]
fn sum_neighbourhoods<S: Simd, D: Direction>(simd: S, maps: &Maps, out: &mut Maps) -> Result<()> {
    let width = maps.row_width();
    let outside: Vec<Lanes> = memory::filled(Lanes::default(), width)?;
    // It has a column of zeros at each end, for the borders.
    let mut column_sums = memory::filled(Lanes::default(), width + 2 * maps.depth)?;
    let row = |index: usize| &maps.values[index * width..][..width];
    for (index, out) in out.values.chunks_exact_mut(width).take(maps.side).enumerate() {
        let above = if index > 0 { row(index - 1) } else { &outside };
        let below = if index + 1 < maps.side { row(index + 1) } else { &outside };
        let columns = above.iter().zip(row(index)).zip(below);
        for (sum, ((a, b), c)) in column_sums[maps.depth..].iter_mut().zip(columns) {
            sum.store(D::term(simd, a) + D::term(simd, b) + D::term(simd, c));
        }
        let centre = &column_sums[maps.depth..];
        let right = &column_sums[2 * maps.depth..];
        for (out, ((a, b), c)) in out.iter_mut().zip(column_sums.iter().zip(centre).zip(right)) {
            D::finish(simd, a.load(simd) + b.load(simd) + c.load(simd), out);
        }
    }
    Ok(())
}
