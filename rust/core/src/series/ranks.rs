//! Several order statistics at once.

use super::Extent;
use crate::simd::vectorized;

/// Below this many values, sorting them all is as quick as anything cleverer.
const SORT_BELOW: usize = 48;
const MOST_BUCKETS: usize = 1 << 14;
/// Values are bucketed this many at a time, so that the arithmetic is vectorised.
const STRIP: usize = 256;

/// Reusable memory for [`select_ranks`].
#[derive(Default)]
pub(crate) struct RankScratch {
    counts: Vec<u32>,
    keys: Vec<i64>,
    ranks: Vec<usize>,
}

/// An integer that sorts as the float does. The map is its own inverse.
pub(crate) fn ordered_bits(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// Sets `out` to the elements of the sorted `values` at the given ranks, which must not fall.
///
/// A histogram tells which few buckets hold the ranks, and only their values are put in order.
pub(crate) fn select_ranks(
    values: &[f64],
    extent: Extent,
    ranks: impl Iterator<Item = usize>,
    scratch: &mut RankScratch,
    out: &mut Vec<f64>,
) {
    let RankScratch { counts, keys, ranks: kept_ranks } = scratch;
    let key = |x: f64| ordered_bits(x.to_bits() as i64);
    let buckets = values.len().min(MOST_BUCKETS);
    let density = (buckets - 1) as f64 / (extent.max - extent.min);
    keys.clear();
    kept_ranks.clear();
    kept_ranks.extend(ranks);

    if values.len() < SORT_BELOW.max(4 * kept_ranks.len()) || !density.is_normal() {
        keys.extend(values.iter().map(|&x| key(x)));
    } else {
        counts.clear();
        counts.resize(buckets, 0);
        for_each_bucket(values, extent.min, density, |_, bucket| counts[bucket] += 1);
        let kept = keep_buckets(counts, kept_ranks);
        // Every value is written, and kept by moving on: there is no branch to mispredict.
        keys.resize(kept + 1, 0);
        let (keys_so_far, mut end) = (keys.as_mut_slice(), 0);
        for_each_bucket(values, extent.min, density, |x, bucket| {
            keys_so_far[end] = x.to_bits() as i64;
            end += counts[bucket] as usize;
        });
        keys.truncate(kept);
        keys.iter_mut().for_each(|bits| *bits = ordered_bits(*bits));
    }
    partition(keys, 0, kept_ranks);
    out.clear();
    out.extend(kept_ranks.iter().map(|&rank| f64::from_bits(ordered_bits(keys[rank]) as u64)));
}

#[inline(always)]
fn for_each_bucket(values: &[f64], min: f64, density: f64, mut visit: impl FnMut(f64, usize)) {
    // Adding 2^52 rounds to an integer and leaves it in the low bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;
    let mut buckets = [0_u32; STRIP];
    for strip in values.chunks(STRIP) {
        vectorized!(_ => for (bucket, x) in buckets.iter_mut().zip(strip) {
            *bucket = ((x - min) * density + ROUNDER).to_bits() as u32;
        });
        strip.iter().zip(&buckets).for_each(|(&x, &bucket)| visit(x, bucket as usize));
    }
}

/// Turns each count into 1 if its bucket holds a rank and 0 if not, and each rank into one among
/// the values of those buckets. Returns how many values that is.
fn keep_buckets(counts: &mut [u32], ranks: &mut [usize]) -> usize {
    let (mut seen, mut kept, mut next) = (0, 0, 0);
    for count in counts {
        let size = std::mem::take(count) as usize;
        if ranks.get(next).is_some_and(|&rank| rank < seen + size) {
            while let Some(rank) = ranks.get_mut(next).filter(|rank| **rank < seen + size) {
                *rank = *rank - seen + kept;
                next += 1;
            }
            (*count, kept) = (1, kept + size);
        }
        seen += size;
    }
    kept
}

/// Puts each rank's key in its sorted place. `keys` begins at rank `first`.
fn partition(keys: &mut [i64], first: usize, ranks: &[usize]) {
    let Some(&pivot) = ranks.get(ranks.len() / 2) else { return };
    if keys.len() < SORT_BELOW.max(16 * ranks.len()) {
        return keys.sort_unstable();
    }
    let (below, _, above) = keys.select_nth_unstable(pivot - first);
    partition(below, first, &ranks[..ranks.partition_point(|&rank| rank < pivot)]);
    partition(above, pivot + 1, &ranks[ranks.partition_point(|&rank| rank <= pivot)..]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn agrees_with_sorting(values in crate::testing::awkward_series(1..600), bins in 2..40_usize) {
            let ranks = (1..bins).map(|k| k * (values.len() - 1) / bins);
            let mut found = Vec::new();
            let extent = Extent::of(&values).unwrap();
            select_ranks(&values, extent, ranks.clone(), &mut RankScratch::default(), &mut found);
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            prop_assert_eq!(found, ranks.map(|rank| sorted[rank]).collect::<Vec<_>>());
        }
    }
}
