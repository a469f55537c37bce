//! Products of matrices and vectors in double precision, for callers that are vectorised.

use fearless_simd::{f32x8, f64x8, prelude::*};

/// The lanes of one vector of doubles.
const LANES: usize = 8;

/// Rows go this many at a time, so that the vector beside them is read or written less often.
pub(super) const ROWS_AT_ONCE: usize = 4;

/// The inner product of each row of single-precision features with double-precision weights.
#[inline(always)]
fn weighted_sums<S: Simd, const ROWS: usize>(
    simd: S,
    rows: [&[f32]; ROWS],
    weights: &[f64],
) -> [f64; ROWS] {
    let (weight_vectors, last_weights) = weights.as_chunks::<LANES>();
    let row_vectors = rows.map(|row| &row.as_chunks::<LANES>().0[..weight_vectors.len()]);
    let mut sums = [f64x8::splat(simd, 0.0); ROWS];
    for (index, weights) in weight_vectors.iter().enumerate() {
        let weights = f64x8::load_array_ref(simd, weights);
        for row in 0..ROWS {
            let (low, high) = f32x8::load_array_ref(simd, &row_vectors[row][index]).widen();
            let features = low.combine(high);
            sums[row] = features.mul_add(weights, sums[row]);
        }
    }
    let mut totals = [0.0; ROWS];
    for row in 0..ROWS {
        let last = rows[row].as_chunks::<LANES>().1.iter().zip(last_weights);
        let rest: f64 = last.map(|(&feature, weight)| f64::from(feature) * weight).sum();
        totals[row] = sums[row].reduce_sum() + rest;
    }
    totals
}

/// Adds to each of `out` the inner product of `row(k)` with the weights.
#[inline(always)]
pub(super) fn add_weighted_sums<'a, S: Simd>(
    simd: S,
    row: impl Fn(usize) -> &'a [f32],
    weights: &[f64],
    out: &mut [f64],
) {
    for (index, out) in out.chunks_mut(ROWS_AT_ONCE).enumerate() {
        // A short last chunk repeats its last row.
        let rows: [_; ROWS_AT_ONCE] =
            std::array::from_fn(|k| row(index * ROWS_AT_ONCE + k.min(out.len() - 1)));
        for (total, sum) in out.iter_mut().zip(weighted_sums(simd, rows, weights)) {
            *total += sum;
        }
    }
}

#[inline(always)]
pub(super) fn row_of<T>(matrix: &[T], width: usize, index: usize) -> &[T] {
    &matrix[index * width..][..width]
}

/// Adds each `row(k)` times `factors[k]` to `out`.
#[inline(always)]
pub(super) fn add_rows<'a, T>(row: impl Fn(usize) -> &'a [T], factors: &[f64], out: &mut [f64])
where
    T: Copy + Into<f64> + 'a,
{
    let (fours, rest) = factors.as_chunks::<ROWS_AT_ONCE>();
    for (index, four) in fours.iter().enumerate() {
        let first = ROWS_AT_ONCE * index;
        let columns = row(first).iter().zip(row(first + 1)).zip(row(first + 2)).zip(row(first + 3));
        for (sum, (((&a, &b), &c), &d)) in out.iter_mut().zip(columns) {
            let [a, b, c, d] = [a.into(), b.into(), c.into(), d.into()];
            *sum += (a * four[0] + b * four[1]) + (c * four[2] + d * four[3]);
        }
    }
    for (k, factor) in (ROWS_AT_ONCE * fours.len()..).zip(rest) {
        for (sum, &value) in out.iter_mut().zip(row(k)) {
            *sum += value.into() * factor;
        }
    }
}
