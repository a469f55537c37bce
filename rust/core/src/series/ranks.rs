//! Several order statistics at once.
//!
//! Each value gets the number of its bucket on an even grid. Counting then tells which few
//! buckets hold the ranks, and only the values in those are put in order.

use fearless_simd::{f64x8, i16x32, i64x8, prelude::*};

use super::extent::Extent;
use crate::Result;
use crate::simd::{RUN, load_run, vectorized};
use crate::workers::memory::TryGrow;

/// Below this many values, sorting them all is as quick as anything cleverer.
const SORT_BELOW: usize = 24;

/// With fewer values than this to a rank, nearly every bucket would be kept.
const VALUES_A_RANK: usize = 4;

/// A histogram of this many buckets still fits in the fastest caches.
const MOST_BUCKETS: usize = 1 << 14;

/// Bisection makes a pass over the buckets for each of this many bits, and for a group of ranks
/// at once. It is quicker than a histogram for up to this many ranks and values.
const BISECTION_BITS: u32 = 12;
const RANK_GROUP: usize = 8;
const MOST_BISECTED_RANKS: usize = 16;
const MOST_BISECTED_VALUES: usize = 1 << 12;

/// Buckets are compared this many at a time, which gives one word of bits.
const WORD: usize = 64;

/// An integer that sorts as the float with these bits does. The map is its own inverse.
#[inline]
pub(crate) fn ordered_bits(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[inline]
pub(super) fn to_key(value: f64) -> i64 {
    ordered_bits(value.to_bits().cast_signed())
}

#[inline]
pub(super) fn from_key(key: i64) -> f64 {
    f64::from_bits(ordered_bits(key).cast_unsigned())
}

/// Buckets of equal width over an extent. A greater value is never in an earlier bucket.
#[derive(Debug, Clone, Copy)]
pub(super) struct Grid {
    factor: f64,
    start: f64,
    density: f64,
    last: f64,
}

impl Grid {
    /// Adding 2^52 rounds a small number to an integer, and leaves that in the low bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;

    /// The extent must have a width, and `buckets` be at most 2^16.
    pub fn new(extent: Extent, buckets: usize) -> Grid {
        let factor = extent.safe_factor();
        let extent = extent.scaled(factor);
        let last = (buckets - 1) as f64;
        Grid { factor, start: extent.min, density: last / extent.width(), last }
    }

    /// Sets `buckets` to those of `values`. A value outside the grid gets one of its ends.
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
        let position = (values * self.factor - self.start) * self.density;
        // The comparisons also catch a NaN, which another thread may have written meanwhile.
        let zero = f64x8::splat(values.simd, 0.0);
        let position = position.simd_gt(0.0).select(position, zero).min(self.last);
        (position + Self::ROUNDER).bitcast()
    }
}

/// Sets each of `to` to the low 16 bits of what `map` gives for its value.
#[inline(always)]
pub(super) fn map_to_u16<S: Simd>(
    simd: S,
    values: &[f64],
    to: &mut [u16],
    map: impl Fn(f64x8<S>) -> i64x8<S>,
) {
    let (runs, rest) = values.as_chunks::<RUN>();
    let (to_runs, to_rest) = to[..values.len()].as_chunks_mut::<RUN>();
    for (to, run) in to_runs.iter_mut().zip(runs) {
        *to = map_run(simd, run, &map);
    }
    if rest.is_empty() {
        return;
    }
    if let Some(last_run) = values.last_chunk::<RUN>() {
        // The last run steps back to be whole.
        to[values.len() - RUN..values.len()].copy_from_slice(&map_run(simd, last_run, &map));
    } else {
        let mut padded = [0.0; RUN];
        padded[..rest.len()].copy_from_slice(rest);
        to_rest.copy_from_slice(&map_run(simd, &padded, &map)[..rest.len()]);
    }
}

#[inline(always)]
fn map_run<S: Simd>(simd: S, run: &[f64; RUN], map: &impl Fn(f64x8<S>) -> i64x8<S>) -> [u16; RUN] {
    let [front, back] = load_run(simd, run);
    let (front, back) = map(front).narrow(map(back)).split();
    bytemuck::cast(front.narrow(back).to_array())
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
    if extent.min == extent.max || values.len() < SORT_BELOW.max(VALUES_A_RANK * rank_count) {
        scratch.select_among_all(values, out)
    } else if rank_count <= MOST_BISECTED_RANKS && values.len() <= MOST_BISECTED_VALUES {
        vectorized!(simd => scratch.select_by_bisection(simd, values, extent, out))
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
        let bucket_count = values.len().min(MOST_BUCKETS);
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

    #[inline(always)]
    fn select_by_bisection<S: Simd>(
        &mut self,
        simd: S,
        values: &[f64],
        extent: Extent,
        out: &mut [f64],
    ) -> Result<()> {
        self.buckets.resize(values.len().next_multiple_of(WORD), 0);
        let (buckets, padding) = self.buckets.split_at_mut(values.len());
        padding.fill(1 << BISECTION_BITS);
        Grid::new(extent, 1 << BISECTION_BITS).locate(simd, values, buckets);
        let words = bytemuck::cast_slice(&self.buckets);

        for (ranks, out) in self.ranks.chunks(RANK_GROUP).zip(out.chunks_mut(RANK_GROUP)) {
            let found = bisect(simd, words, ranks);
            let mut first = 0;
            // Ties can put several ranks in one bucket.
            for sharing in found[..ranks.len()].chunk_by(|a, b| a.number == b.number) {
                let bucket = sharing[0];
                let these = first..first + sharing.len();
                first = these.end;
                if let Some(position) = only_member(simd, words, bucket.number) {
                    out[these].fill(values[position]);
                } else {
                    list_members(simd, words, bucket.number, values, &mut self.candidates)?;
                    pick_ranks(
                        &mut self.candidates,
                        bucket.first_rank,
                        &ranks[these.clone()],
                        &mut out[these],
                    );
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    number: i16,
    /// The count of values in earlier buckets.
    first_rank: usize,
}

/// Finds the bucket of each rank, one bit at a time: the last whose first rank is not greater.
#[inline(always)]
fn bisect<S: Simd>(simd: S, words: &[[i16; WORD]], ranks: &[usize]) -> [Bucket; RANK_GROUP] {
    let mut wanted = [0; RANK_GROUP];
    wanted[..ranks.len()].copy_from_slice(ranks);
    let mut found = [Bucket::default(); RANK_GROUP];
    for bit in (0..BISECTION_BITS).rev() {
        let mut trials = [Bucket::default(); RANK_GROUP];
        for (trial, found) in trials.iter_mut().zip(&found) {
            trial.number = found.number | (1 << bit);
        }
        for word in words {
            let [front, back] = load_word(simd, word);
            for trial in &mut trials {
                let is_earlier = front.simd_lt(trial.number).narrow(back.simd_lt(trial.number));
                trial.first_rank += is_earlier.to_bitmask().count_ones() as usize;
            }
        }
        for ((found, trial), rank) in found.iter_mut().zip(trials).zip(wanted) {
            *found = std::hint::select_unpredictable(trial.first_rank <= rank, trial, *found);
        }
    }
    found
}

#[inline(always)]
fn load_word<S: Simd>(simd: S, word: &[i16; WORD]) -> [i16x32<S>; 2] {
    let (front, back) = word.split_at(WORD / 2);
    [i16x32::from_slice(simd, front), i16x32::from_slice(simd, back)]
}

/// One bit for each of `word` that equals `number`.
#[inline(always)]
pub(super) fn equal_bits<S: Simd>(simd: S, word: &[i16; WORD], number: i16) -> u64 {
    let [front, back] = load_word(simd, word);
    front.simd_eq(number).narrow(back.simd_eq(number)).to_bitmask()
}

/// The position of a bucket's value, if it has just one. That is usual, and needs no branches.
#[inline(always)]
fn only_member<S: Simd>(simd: S, words: &[[i16; WORD]], bucket: i16) -> Option<usize> {
    let mut count = 0;
    let mut position = 0;
    for (index, word) in words.iter().enumerate() {
        let members = equal_bits(simd, word, bucket);
        count += members.count_ones();
        let here = index * WORD + members.trailing_zeros() as usize;
        position = std::hint::select_unpredictable(members != 0, here, position);
    }
    (count == 1).then_some(position)
}

#[inline(always)]
fn list_members<S: Simd>(
    simd: S,
    words: &[[i16; WORD]],
    bucket: i16,
    values: &[f64],
    keys: &mut Vec<i64>,
) -> Result<()> {
    keys.clear();
    keys.make_room(values.len())?;
    for (word, values) in words.iter().zip(values.chunks(WORD)) {
        let mut members = equal_bits(simd, word, bucket);
        while members != 0 {
            keys.push(to_key(values[members.trailing_zeros() as usize]));
            members &= members - 1;
        }
    }
    Ok(())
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

/// Sets `out` to the values at `ranks`. The least of `keys` has the rank `first`.
pub(super) fn pick_ranks(keys: &mut [i64], first: usize, ranks: &[usize], out: &mut [f64]) {
    partition(keys, first, ranks);
    for (value, rank) in out.iter_mut().zip(ranks) {
        *value = from_key(keys[rank - first]);
    }
}

/// Puts each rank's key in its sorted place.
fn partition(keys: &mut [i64], first: usize, ranks: &[usize]) {
    /// With fewer keys than this to a rank, one sort is quicker than selecting again and again.
    const KEYS_A_RANK: usize = 16;
    let Some(&pivot) = ranks.get(ranks.len() / 2) else { return };
    if keys.len() < KEYS_A_RANK * ranks.len().max(3) {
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

    fn check_against_sorting(values: &[f64], extent: Extent, bins: usize) {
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
            check_against_sorting(&values, Extent::of(&values).unwrap(), bins);
        }
    }

    #[test]
    fn values_may_change_after_their_extent_was_taken() {
        let mut values: Vec<_> = (0..300).map(f64::from).collect();
        let extent = Extent::of(&values).unwrap();
        values[10..100].fill(1e300);
        values[200..250].fill(f64::NEG_INFINITY);
        values[0] = f64::NAN.copysign(-1.0);
        for bins in [8, 32] {
            check_against_sorting(&values, extent, bins);
        }
    }
}
