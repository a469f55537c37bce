//! A few order statistics of a short series, by counting with vector comparisons alone.

use std::hint::select_unpredictable;

use fearless_simd::{i16x32, prelude::*, u64x8};

use super::extent::Extent;
use super::grid::Grid;
use super::keys::{pick_ranks, to_key};
use super::labels::{WORD, equal_bits, vector_bits};
use crate::Result;
use crate::workers::memory::TryGrow;

/// Bisection finds a bucket's number bit by bit, with one pass over the values for each bit.
const BISECTION_BITS: u32 = 12;

/// The most ranks that bisection finds. Each eight of them take their own passes.
const MOST_BISECTED_RANKS: usize = 16;

/// Whether bisection is quicker than a histogram. The limits were found by timing.
#[inline]
pub(super) fn suits(ranks: usize, values: usize) -> bool {
    let most_values = match vector_bits() {
        512.. => 4096,
        256.. => 128,
        _ => 0,
    };
    ranks <= MOST_BISECTED_RANKS && ranks.div_ceil(8) * values <= most_values
}

/// Sets `out` to the values at `ranks`, for numbers of them that bisection [`suits`]. `buckets`
/// and `candidates` are working memory.
#[inline(always)]
pub(super) fn select<S: Simd>(
    simd: S,
    values: &[f64],
    extent: Extent,
    ranks: &[usize],
    buckets: &mut Vec<u16>,
    candidates: &mut Vec<i64>,
    out: &mut [f64],
) -> Result<()> {
    buckets.resize(values.len().next_multiple_of(WORD), 0);
    let (located, padding) = buckets.split_at_mut(values.len());
    padding.fill(1 << BISECTION_BITS);
    Grid::new(extent, 1 << BISECTION_BITS).locate(simd, values, located);
    let words = bytemuck::cast_slice(buckets);

    let mut found = [Bucket::default(); MOST_BISECTED_RANKS];
    for (ranks, found) in ranks.chunks(8).zip(found.chunks_mut(8)) {
        bisect(simd, words, ranks, found);
    }
    let mut these = 0..0;
    // Ties can put several ranks in one bucket.
    for sharing in found[..ranks.len()].chunk_by(|a, b| a.number == b.number) {
        let bucket = sharing[0];
        these = these.end..these.end + sharing.len();
        let out = &mut out[these.clone()];
        if let Some(value) = only_value(simd, words, bucket.number, values) {
            out.fill(value);
        } else {
            list_members(simd, words, bucket.number, values, candidates)?;
            pick_ranks(candidates, bucket.first_rank, &ranks[these.clone()], out);
        }
    }
    Ok(())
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
