//! Exact quantiles: the values that would stand at some ranks if all of them were sorted.
//!
//! | For | Use |
//! | --- | --- |
//! | One rank, of values that may be reordered | [`value_at_rank`] or [`quantile`] |
//! | Several ranks, of values in memory | [`select_ranks`] |
//! | Values that are too many to hold | [`RankSearch`] |
//!
//! The last two count the values in each bucket of an even [`Grid`]. That tells which few buckets
//! hold the ranks, and only the values in those are put in order.

use std::ops::Range;

use fearless_simd::{f64x8, i64x8, prelude::*};

use super::extent::Extent;
use crate::simd::{map_to_u16, vectorized};
use crate::workers::memory::{self, TryGrow};
use crate::{Error, Result};

/// Below this many values, sorting them all is as quick as anything cleverer.
const SORT_BELOW: usize = 24;

/// With fewer values than this per rank, nearly every bucket would be kept.
const VALUES_PER_RANK: usize = 4;

/// A histogram of this many buckets still fits in the fastest caches.
const MOST_CACHED_BUCKETS: usize = 1 << 14;

/// The most buckets that 16 bits can number.
const MOST_BUCKETS: usize = 1 << 16;

/// A search's grid has one bucket for this many values, so that it is small beside them.
const VALUES_PER_BUCKET: usize = 16;

/// A search holds at most one value in this many: an eighth of the memory of a float32 input.
const HELD_SHARE: usize = 16;

/// However few the values, this many may be held.
const ALWAYS_HELD: usize = 1 << 10;

/// Buckets are found for this many values at a time, on the stack.
const STRIP: usize = 512;

/// The value that has `rank` others before it in rising order. It reorders `values`.
pub(crate) fn value_at_rank(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The value whose rank is nearest to `share` of the way up. It reorders `values`, which must not
/// be empty.
#[allow(dead_code)]
pub(crate) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64).round() as usize;
    value_at_rank(values, rank)
}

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
    if extent.min == extent.max || values.len() < SORT_BELOW.max(VALUES_PER_RANK * rank_count) {
        scratch.select_among_all(values, out)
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
        let bucket_count = (values.len() / 2).next_power_of_two().min(MOST_CACHED_BUCKETS);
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

/// All the values within an extent, which hold some of the ranks.
#[derive(Debug, Clone)]
struct Interval {
    extent: Extent,
    /// The ranks of its values among all values.
    covers: Range<usize>,
    /// Which of the wanted ranks those include.
    wanted: Range<usize>,
}

impl Interval {
    fn bucket_count(&self) -> usize {
        (self.covers.len() / VALUES_PER_BUCKET).next_power_of_two().clamp(2, MOST_BUCKETS)
    }

    /// Calls `visit` with each of `values` that lies in the interval, and its bucket.
    #[inline]
    fn for_each_member(&self, values: &[f64], mut visit: impl FnMut(f64, usize)) {
        let Extent { min, max } = self.extent;
        let grid = Grid::new(self.extent, self.bucket_count());
        let mut buckets = [0; STRIP];
        for strip in values.chunks(STRIP) {
            vectorized!(simd => grid.locate(simd, strip, &mut buckets));
            for (&value, &bucket) in strip.iter().zip(&buckets) {
                if (min <= value) & (value <= max) {
                    visit(value, bucket.into());
                }
            }
        }
    }
}

/// A bucket that holds a rank. Its extent is learnt as its values go by.
struct Target {
    interval: Interval,
    /// Its values so far. It has no capacity if there is no room for them.
    keys: Vec<i64>,
}

impl Target {
    #[inline]
    fn take(&mut self, value: f64) {
        self.interval.extent = self.interval.extent.with(value);
        if self.keys.len() < self.keys.capacity() {
            self.keys.push(to_key(value));
        }
    }
}

enum SearchPass {
    Count { interval: Interval, histogram: Vec<usize> },
    Collect { interval: Interval, target_of_bucket: Vec<u16>, targets: Vec<Target> },
    Done,
}

/// Finds ranks in a few passes over the values. One pass counts the values in each bucket, and the
/// next collects those of the buckets that hold a rank. A bucket that is too full to collect gets
/// a finer grid in turn.
///
/// Until [`RankSearch::found`] gives the result, pass every value to [`RankSearch::take`], in any
/// order, and then call [`RankSearch::finish_pass`].
pub(crate) struct RankSearch {
    ranks: Vec<usize>,
    found: Vec<f64>,
    most_held: usize,
    pass: SearchPass,
    waiting: Vec<Interval>,
}

impl RankSearch {
    /// A search among `count` values within `extent`, for ranks that do not fall.
    pub fn new(extent: Extent, count: usize, ranks: Vec<usize>) -> Result<Self> {
        let mut search = RankSearch {
            found: vec![extent.min; ranks.len()],
            most_held: (count / HELD_SHARE).max(ALWAYS_HELD),
            pass: SearchPass::Done,
            waiting: Vec::new(),
            ranks,
        };
        if extent.min < extent.max {
            search.waiting.push(Interval {
                extent,
                covers: 0..count,
                wanted: 0..search.ranks.len(),
            });
        }
        search.pass = search.count_next()?;
        Ok(search)
    }

    pub fn found(&self) -> Option<&[f64]> {
        matches!(self.pass, SearchPass::Done).then_some(&self.found)
    }

    pub fn take(&mut self, values: &[f64]) {
        match &mut self.pass {
            SearchPass::Count { interval, histogram } => {
                let histogram = histogram.as_mut_slice();
                interval.for_each_member(values, |_, bucket| histogram[bucket] += 1);
            }
            SearchPass::Collect { interval, target_of_bucket, targets } => {
                let target_of_bucket = target_of_bucket.as_slice();
                let targets = targets.as_mut_slice();
                interval.for_each_member(values, |value, bucket| {
                    if let Some(target) = targets.get_mut(usize::from(target_of_bucket[bucket])) {
                        target.take(value);
                    }
                });
            }
            SearchPass::Done => {}
        }
    }

    pub fn finish_pass(&mut self) -> Result<()> {
        self.pass = match std::mem::replace(&mut self.pass, SearchPass::Done) {
            SearchPass::Count { interval, histogram } => {
                self.choose_targets(interval, &histogram)?
            }
            SearchPass::Collect { interval, targets, .. } => {
                self.settle(&interval, targets)?;
                self.count_next()?
            }
            SearchPass::Done => SearchPass::Done,
        };
        Ok(())
    }

    fn count_next(&mut self) -> Result<SearchPass> {
        let Some(interval) = self.waiting.pop() else { return Ok(SearchPass::Done) };
        Ok(SearchPass::Count { histogram: memory::zeros(interval.bucket_count())?, interval })
    }

    fn choose_targets(&self, interval: Interval, histogram: &[usize]) -> Result<SearchPass> {
        if histogram.iter().sum::<usize>() != interval.covers.len() {
            return Err(input_changed());
        }
        let mut target_of_bucket = memory::filled(u16::MAX, histogram.len())?;
        let mut targets = Vec::new();
        let mut room = self.most_held;
        let mut covers = interval.covers.start..interval.covers.start;
        let mut wanted = interval.wanted.start..interval.wanted.start;
        for (bucket, &count) in histogram.iter().enumerate() {
            covers = covers.end..covers.end + count;
            let inside = self.ranks[wanted.end..].iter().take_while(|&&rank| rank < covers.end);
            wanted = wanted.end..wanted.end + inside.count();
            if wanted.is_empty() {
                continue;
            }
            let held = if count <= room { count } else { 0 };
            room -= held;
            target_of_bucket[bucket] = targets.len() as u16;
            let interval =
                Interval { extent: Extent::EMPTY, covers: covers.clone(), wanted: wanted.clone() };
            targets.try_push(Target { interval, keys: memory::with_capacity(held)? })?;
        }
        Ok(SearchPass::Collect { interval, target_of_bucket, targets })
    }

    /// Finds the ranks of the targets that were held or are all one value; the rest must wait.
    fn settle(&mut self, searched: &Interval, targets: Vec<Target>) -> Result<()> {
        let mut unsettled: Vec<Interval> = Vec::new();
        for Target { interval, mut keys } in targets {
            let found = &mut self.found[interval.wanted.clone()];
            if interval.extent.min == interval.extent.max {
                found.fill(interval.extent.min);
            } else if keys.len() == interval.covers.len() {
                pick_ranks(&mut keys, interval.covers.start, &self.ranks[interval.wanted], found);
            } else if interval.extent == Extent::EMPTY || interval.extent == searched.extent {
                return Err(input_changed());
            } else {
                self.defer(interval, &mut unsettled);
            }
        }
        self.waiting.append(&mut unsettled);
        Ok(())
    }

    /// Neighbours that can be held together are searched together, which bounds the passes.
    fn defer(&self, next: Interval, unsettled: &mut Vec<Interval>) {
        match unsettled.last_mut() {
            Some(last) if next.covers.end - last.covers.start <= self.most_held => {
                last.extent = last.extent.union(next.extent);
                last.covers.end = next.covers.end;
                last.wanted.end = next.wanted.end;
            }
            _ => unsettled.push(next),
        }
    }
}

fn input_changed() -> Error {
    Error::Invalid("the input changed while it was being read".into())
}

/// Buckets of equal width over an extent. A greater value is never in an earlier bucket.
#[derive(Debug, Clone, Copy)]
struct Grid {
    factor: f64,
    start: f64,
    density: f64,
    last: i64,
}

impl Grid {
    /// Adding 2^52 rounds a small number to an integer, and leaves that in the low bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;

    /// The extent must have a width, and `buckets` be a power of two up to 2^16.
    pub fn new(extent: Extent, buckets: usize) -> Grid {
        let factor = extent.safe_factor();
        let extent = extent.scaled(factor);
        let last = buckets as i64 - 1;
        Grid { factor, start: extent.min, density: last as f64 / extent.width(), last }
    }

    /// Sets `buckets` to those of `values`. A value outside the grid, which another thread may
    /// have written since the extent was taken, gets an arbitrary one.
    #[inline(always)]
    pub fn locate<S: Simd>(self, simd: S, values: &[f64], buckets: &mut [u16]) {
        map_to_u16(
            simd,
            values,
            buckets,
            #[inline(always)]
            |value| self.bucket_of(value),
        );
    }

    #[inline(always)]
    fn bucket_of<S: Simd>(self, values: f64x8<S>) -> i64x8<S> {
        let offset = values.mul_sub(self.factor, self.start);
        let rounded: i64x8<S> = offset.mul_add(self.density, Self::ROUNDER).bitcast();
        rounded & self.last
    }
}

/// An integer that sorts as the float with these bits does. The map is its own inverse.
#[inline]
pub(crate) fn ordered_bits(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// Integers are quicker to compare than floats, and have no NaN.
#[inline]
fn to_key(value: f64) -> i64 {
    ordered_bits(value.to_bits().cast_signed())
}

#[inline]
fn from_key(key: i64) -> f64 {
    f64::from_bits(ordered_bits(key).cast_unsigned())
}

/// Sets `out` to the values at `ranks`. The least of `keys` has the rank `first`.
fn pick_ranks(keys: &mut [i64], first: usize, ranks: &[usize], out: &mut [f64]) {
    partition(keys, first, ranks);
    for (value, rank) in out.iter_mut().zip(ranks) {
        *value = from_key(keys[rank - first]);
    }
}

/// Puts each rank's key in its sorted place.
fn partition(keys: &mut [i64], first: usize, ranks: &[usize]) {
    /// With fewer keys than this per rank, one sort is quicker than selecting again and again.
    const KEYS_PER_RANK: usize = 16;
    let Some(&pivot) = ranks.get(ranks.len() / 2) else { return };
    if keys.len() < KEYS_PER_RANK * ranks.len().max(3) {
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
        fn selection_agrees_with_sorting(values in awkward_series(1..600), bins in 2..40_usize) {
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

    fn check_search_against_sorting(values: &[f64], bins: usize, most_held: usize) {
        let ranks: Vec<_> = (1..bins).map(|edge| edge * (values.len() - 1) / bins).collect();
        let extent = Extent::of(values).unwrap();
        let mut search = RankSearch::new(extent, values.len(), ranks.clone()).unwrap();
        search.most_held = most_held;
        while search.found().is_none() {
            values.chunks(77).for_each(|piece| search.take(piece));
            search.finish_pass().unwrap();
        }
        assert_eq!(search.found().unwrap(), sorted_at(values, &ranks));
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_search_agrees_with_sorting(
            values in awkward_series(1..600),
            bins in 2..40_usize,
            held in 0..99_usize,
        ) {
            check_search_against_sorting(&values, bins, held);
        }
    }

    #[test]
    fn values_that_change_between_passes_are_an_error() {
        let mut search = RankSearch::new(Extent { min: 0.0, max: 2.0 }, 3, vec![1]).unwrap();
        search.take(&[0.0, 9.0, 2.0]);
        assert_eq!(search.finish_pass(), Err(input_changed()));
    }
}
