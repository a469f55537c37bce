//! Several order statistics at once.
//!
//! Each value gets the number of its bucket on an even grid. Counting then tells which few
//! buckets hold the ranks, and only the values in those are put in order.

use std::hint::select_unpredictable;

use fearless_simd::{f64x8, i16x32, i64x8, prelude::*, u32x16, u64x8};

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

/// Bisection finds a bucket's number bit by bit, with one pass over the values for each bit.
const BISECTION_BITS: u32 = 12;

/// It is quicker than a histogram for up to this many ranks, and up to this many values counted
/// once for every eight ranks. Both were found by timing.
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
    let front: u32x16<S> = map(front).bitcast();
    let back: u32x16<S> = map(back).bitcast();
    let (front, back) = front.unzip_low(back).split();
    front.narrow(back).to_array()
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
    } else if rank_count <= MOST_BISECTED_RANKS
        && rank_count.div_ceil(8) * values.len() <= MOST_BISECTED_VALUES
    {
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

        let mut found = [Bucket::default(); MOST_BISECTED_RANKS];
        for (ranks, found) in self.ranks.chunks(8).zip(found.chunks_mut(8)) {
            bisect(simd, words, ranks, found);
        }
        let mut these = 0..0;
        // Ties can put several ranks in one bucket.
        for sharing in found[..self.ranks.len()].chunk_by(|a, b| a.number == b.number) {
            let bucket = sharing[0];
            these = these.end..these.end + sharing.len();
            let out = &mut out[these.clone()];
            if let Some(value) = only_value(simd, words, bucket.number, values) {
                out.fill(value);
            } else {
                list_members(simd, words, bucket.number, values, &mut self.candidates)?;
                pick_ranks(
                    &mut self.candidates,
                    bucket.first_rank,
                    &self.ranks[these.clone()],
                    out,
                );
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

/// Finds the buckets of up to eight ranks, one bit at a time. A rank's bucket is the last whose
/// first rank is not greater.
///
/// Each rank has a 64-bit lane, which holds a bucket's number four times over. So one comparison
/// sets four values against all the ranks.
#[inline(always)]
fn bisect<S: Simd>(simd: S, words: &[[i16; WORD]], ranks: &[usize], found: &mut [Bucket]) {
    const FOUR_TIMES: u64 = 0x0001_0001_0001_0001;
    let ranks = u64x8::from_fn(simd, |lane| ranks.get(lane).map_or(0, |&rank| rank as u64));
    let mut numbers = u64x8::splat(simd, 0);
    let mut first_ranks = u64x8::splat(simd, 0);

    // All the ranks start alike, so one pass over eighths of the grid settles three bits.
    let free_bits = BISECTION_BITS - 3;
    let eighths = u64x8::from_fn(simd, |lane| (lane as u64 * FOUR_TIMES) << free_bits);
    let before_eighths = count_earlier(simd, words, eighths.bitcast());
    for (trial, earlier) in eighths.to_array().into_iter().zip(before_eighths.to_array()) {
        let is_too_late = ranks.simd_lt(earlier);
        numbers = is_too_late.select(numbers, u64x8::splat(simd, trial));
        first_ranks = is_too_late.select(first_ranks, u64x8::splat(simd, earlier));
    }

    for bit in (0..free_bits).rev() {
        let trials = numbers | (FOUR_TIMES << bit);
        let earlier = count_earlier(simd, words, trials.bitcast());
        let is_too_late = earlier.simd_gt(ranks);
        numbers = is_too_late.select(numbers, trials);
        first_ranks = is_too_late.select(first_ranks, earlier);
    }
    for (bucket, (number, first_rank)) in
        found.iter_mut().zip(numbers.to_array().into_iter().zip(first_ranks.to_array()))
    {
        *bucket = Bucket { number: number as i16, first_rank: first_rank as usize };
    }
}

/// For each 64-bit lane of `trials`, the number of values in earlier buckets.
#[inline(always)]
fn count_earlier<S: Simd>(simd: S, words: &[[i16; WORD]], trials: i16x32<S>) -> u64x8<S> {
    // With separate counts, no addition waits for the one before it.
    let mut counts = [i16x32::splat(simd, 0); 4];
    for word in words {
        for (index, &four) in word.as_chunks::<4>().0.iter().enumerate() {
            let buckets: i16x32<S> = u64x8::splat(simd, bytemuck::cast(four)).bitcast();
            let count = &mut counts[index % 4];
            *count = buckets.simd_lt(trials).select(*count + 1, *count);
        }
    }
    let fours: u64x8<S> = ((counts[0] + counts[1]) + (counts[2] + counts[3])).bitcast();
    let twos = fours + (fours >> 32_u32);
    (twos + (twos >> 16_u32)) & u64::from(u16::MAX)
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

/// A bucket's value, if it has just one, once or many times. Both are usual.
#[inline(always)]
fn only_value<S: Simd>(simd: S, words: &[[i16; WORD]], bucket: i16, values: &[f64]) -> Option<f64> {
    /// With fewer members than this, listing them is quicker than looking for ties.
    const MANY: u32 = 12;
    let mut count = 0;
    let mut position = 0;
    for (index, word) in words.iter().enumerate() {
        let members = equal_bits(simd, word, bucket);
        count += members.count_ones();
        let here = index * WORD + members.trailing_zeros() as usize;
        position = select_unpredictable(members != 0, here, position);
    }
    let value = values[position];
    let is_alone = count == 1;
    (is_alone || (count >= MANY && count_equal(values, value) == count as usize)).then_some(value)
}

#[inline(always)]
fn count_equal(values: &[f64], value: f64) -> usize {
    let mut count = 0;
    for &other in values {
        count += usize::from(other == value);
    }
    count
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
