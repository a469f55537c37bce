//! Several order statistics at once.
//!
//! Each value gets the number of its bucket on an even grid. Counting then tells which few
//! buckets hold the ranks, and only the values in those are put in order.

use super::bisection;
use super::extent::Extent;
use super::grid::Grid;
use super::keys::{ordered_bits, pick_ranks, to_key};
use crate::Result;
use crate::simd::vectorized;
use crate::workers::memory::TryGrow;

/// Below this many values, sorting them all is as quick as anything cleverer.
const SORT_BELOW: usize = 24;

/// With fewer values than this to a rank, nearly every bucket would be kept.
const VALUES_A_RANK: usize = 4;

/// A histogram of this many buckets still fits in the fastest caches.
const MOST_BUCKETS: usize = 1 << 14;

/// Reusable memory for [`select_ranks`].
#[derive(Default)]
pub(crate) struct RankScratch {
    ranks: Vec<usize>,
    /// Each value's bucket.
    buckets: Vec<u16>,
    histogram: Vec<u32>,
    /// The values that may hold a rank, as integers that sort alike.
    candidates: Vec<i64>,
}

/// Sets `out` to the elements of the sorted `values` at the given ranks, which must not fall.
pub(crate) fn select_ranks(
    values: &[f64],
    extent: Extent,
    ranks: impl Iterator<Item = usize>,
    scratch: &mut RankScratch,
    out: &mut Vec<f64>,
) -> Result<()> {
    scratch.ranks.clear();
    scratch.ranks.try_extend(ranks)?;
    let rank_count = scratch.ranks.len();
    out.try_resize(rank_count, 0.0)?;
    if extent.min == extent.max || values.len() < SORT_BELOW.max(VALUES_A_RANK * rank_count) {
        scratch.select_among_all(values, out)
    } else if bisection::suits(rank_count, values.len()) {
        let RankScratch { ranks, buckets, candidates, .. } = scratch;
        vectorized!(simd => bisection::select(simd, values, extent, ranks, buckets, candidates, out))
    } else {
        scratch.select_by_histogram(values, extent, out)
    }
}

impl RankScratch {
    fn select_among_all(&mut self, values: &[f64], out: &mut [f64]) -> Result<()> {
        self.candidates.clear();
        self.candidates.try_extend(values.iter().copied().map(to_key))?;
        pick_ranks(&mut self.candidates, 0, &self.ranks, out);
        Ok(())
    }

    fn select_by_histogram(
        &mut self,
        values: &[f64],
        extent: Extent,
        out: &mut [f64],
    ) -> Result<()> {
        let bucket_count = (values.len() / 2).next_power_of_two().min(MOST_BUCKETS);
        let grid = Grid::new(extent, bucket_count);
        self.buckets.try_resize(values.len(), 0)?;
        vectorized!(simd => grid.locate(simd, values, &mut self.buckets));

        self.histogram.clear();
        self.histogram.resize(bucket_count, 0);
        let histogram = self.histogram.as_mut_slice();
        for &bucket in &self.buckets {
            histogram[usize::from(bucket)] += 1;
        }
        let kept = mark_buckets(histogram, &mut self.ranks);

        // Every value is written, and kept by moving on, so there is no branch to mispredict.
        self.candidates.try_resize(kept + 1, 0)?;
        let candidates = self.candidates.as_mut_slice();
        let mut end = 0;
        for (value, &bucket) in values.iter().zip(&self.buckets) {
            candidates[end] = value.to_bits().cast_signed();
            end += histogram[usize::from(bucket)] as usize;
        }
        for bits in candidates.iter_mut() {
            *bits = ordered_bits(*bits);
        }
        pick_ranks(&mut candidates[..kept], 0, &self.ranks, out);
        Ok(())
    }
}

/// Turns each count into 1 if its bucket holds a rank and 0 if not, and each rank into one among
/// the values of those buckets. Returns how many values that is.
fn mark_buckets(histogram: &mut [u32], ranks: &mut [usize]) -> usize {
    let mut seen = 0;
    let mut kept = 0;
    let mut ranks = ranks.iter_mut().peekable();
    for count in histogram {
        let size = *count as usize;
        *count = 0;
        while let Some(rank) = ranks.next_if(|rank| **rank < seen + size) {
            *rank = *rank - seen + kept;
            *count = 1;
        }
        kept += size * *count as usize;
        seen += size;
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{awkward_series, seeded, sorted_at};

    fn check_against_sorting(values: &[f64], bins: usize) {
        let extent = Extent::of(values).unwrap();
        let ranks: Vec<_> = (1..bins).map(|edge| edge * (values.len() - 1) / bins).collect();
        let mut found = Vec::new();
        let scratch = &mut RankScratch::default();
        select_ranks(values, extent, ranks.iter().copied(), scratch, &mut found).unwrap();
        assert_eq!(found, sorted_at(values, &ranks));
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn agrees_with_sorting(values in awkward_series(1..600), bins in 2..40_usize) {
            check_against_sorting(&values, bins);
        }
    }

    #[test]
    fn values_may_change_after_their_extent_was_taken() {
        let mut values: Vec<_> = (0..300).map(f64::from).collect();
        let extent = Extent::of(&values).unwrap();
        values[10..100].fill(1e300);
        values[200..250].fill(f64::NEG_INFINITY);
        for step in [40, 10] {
            let mut found = Vec::new();
            let ranks = (0..values.len()).step_by(step);
            select_ranks(&values, extent, ranks, &mut RankScratch::default(), &mut found).unwrap();
            assert!(found.iter().all(|value| values.contains(value)));
        }
    }
}
