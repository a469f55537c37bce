//! Products of matrices and vectors in double precision, for callers that are vectorised.

/// An inner product keeps this many sums apart, so that they fill two vector registers.
const PARTIAL_SUMS: usize = 16;

/// The inner product of single-precision features and double-precision weights.
#[inline(always)]
pub(super) fn weighted_sum(features: &[f32], weights: &[f64]) -> f64 {
    let (feature_chunks, last_features) = features.as_chunks::<PARTIAL_SUMS>();
    let (weight_chunks, last_weights) = weights.as_chunks::<PARTIAL_SUMS>();
    let mut sums = [0.0; PARTIAL_SUMS];
    for (features, weights) in feature_chunks.iter().zip(weight_chunks) {
        for k in 0..PARTIAL_SUMS {
            sums[k] += f64::from(features[k]) * weights[k];
        }
    }
    let last = last_features.iter().zip(last_weights);
    let rest: f64 = last.map(|(&feature, weight)| f64::from(feature) * weight).sum();
    sums.iter().sum::<f64>() + rest
}

#[inline(always)]
pub(super) fn row_of<T>(matrix: &[T], width: usize, index: usize) -> &[T] {
    &matrix[index * width..][..width]
}

/// Adds each `row(k)` times `factors[k]` to `out`. Four rows go at a time, so that `out` is read
/// and written a quarter as often.
#[inline(always)]
pub(super) fn add_rows<'a, T>(row: impl Fn(usize) -> &'a [T], factors: &[f64], out: &mut [f64])
where
    T: Copy + Into<f64> + 'a,
{
    let (fours, rest) = factors.as_chunks::<4>();
    for (index, four) in fours.iter().enumerate() {
        let first = 4 * index;
        let columns = row(first).iter().zip(row(first + 1)).zip(row(first + 2)).zip(row(first + 3));
        for (sum, (((&a, &b), &c), &d)) in out.iter_mut().zip(columns) {
            let [a, b, c, d] = [a.into(), b.into(), c.into(), d.into()];
            *sum += (a * four[0] + b * four[1]) + (c * four[2] + d * four[3]);
        }
    }
    for (k, factor) in (4 * fours.len()..).zip(rest) {
        for (sum, &value) in out.iter_mut().zip(row(k)) {
            *sum += value.into() * factor;
        }
    }
}
