//! Counting a binned series' steps between bins, and its points in each bin and segment.

use std::ops::Range;

use fearless_simd::{i16x32, prelude::*, u32x8, u64x8};

use super::bins::Binner;
use super::segments::{Segments, part_within};
use crate::Result;
use crate::simd::vectorized;
use crate::workers::memory::TryGrow;

/// Points are compared this many at a time, which gives one word of bits.
const WORD: usize = 64;

/// With at most this many bins, one vector holds a word of bits for each.
const FEW_BINS: usize = 8;

/// From this many points per segment, counting bits is quicker than counting the points one by one.
const LONG_SEGMENT: usize = 4;

/// All that the Markov transition field needs to know of a series.
#[derive(Default)]
pub(crate) struct Counts {
    /// Steps from bin a to bin b, at `a * bins + b`.
    pub steps: Vec<u32>,
    /// Points of bin q in segment k, at `q * segments + k`.
    pub points: Vec<u32>,
}

impl Counts {
    /// Sets every count to zero.
    pub fn reset(&mut self, bins: usize, segments: &Segments) -> Result<()> {
        self.steps.clear();
        self.steps.try_resize(bins * bins, 0)?;
        self.points.clear();
        self.points.try_resize(bins * segments.count(), 0)
    }

    /// Adds the steps of a binned series, or of a piece of one.
    #[inline]
    pub fn add_steps(&mut self, binned: &[u16], bins: usize) {
        let steps = self.steps.as_mut_slice();
        for step in binned.windows(2) {
            steps[usize::from(step[0]) * bins + usize::from(step[1])] += 1;
        }
    }

    /// Adds the points of a binned series, or of its piece from the time `start`.
    pub fn add_points(&mut self, binned: &[u16], start: usize, segments: &Segments) {
        let time = start..start + binned.len();
        let side = segments.count();
        let points = self.points.as_mut_slice();
        let touched = segments.touching(&time);
        for (segment, range) in touched.clone().zip(&segments.ranges()[touched]) {
            for &bin in &binned[part_within(range, &time)] {
                points[usize::from(bin) * side + segment] += 1;
            }
        }
    }

    pub(super) fn add(&mut self, other: &Counts) {
        for (total, count) in self.steps.iter_mut().zip(&other.steps) {
            *total += count;
        }
        for (total, count) in self.points.iter_mut().zip(&other.points) {
            *total += count;
        }
    }
}

/// Bins values and counts them, in reusable memory.
#[derive(Default)]
pub(crate) struct Counter {
    pub binner: Binner,
    pub counts: Counts,
    bitsets: Bitsets,
}

impl Counter {
    /// Adds a series, or its piece from the time `start`, to the counts. The binner has the edges.
    pub fn add(&mut self, values: &[f64], start: usize, segments: &Segments) -> Result<()> {
        let Counter { binner, counts, bitsets } = self;
        binner.assign(values)?;
        let bins = binner.edges.len() + 1;
        let binned = binner.bins.as_slice();
        if bins > FEW_BINS || binned.len() < WORD {
            counts.add_steps(binned, bins);
            counts.add_points(binned, start, segments);
            return Ok(());
        }
        bitsets.resize(binned.len())?;
        vectorized!(simd => bitsets.add_steps(simd, binned, bins, &mut counts.steps));
        if segments.span().len() < LONG_SEGMENT * segments.count() {
            counts.add_points(binned, start, segments);
        } else {
            let time = start..start + binned.len();
            vectorized!(simd => bitsets.add_points(simd, &time, segments, &mut counts.points));
        }
        Ok(())
    }
}

/// For each of a few bins, one bit for each point, which is set if the point is in that bin.
///
/// A series tends to stay in one bin, so adding its points one by one makes each addition wait
/// for the last. Counting bits takes 64 points at once, for all the bins. On AVX2, that saves over a
/// third of the time for the field of a long series.
#[derive(Default)]
struct Bitsets {
    /// An empty word follows the last point's.
    words: Vec<[u64; FEW_BINS]>,
    /// The bits set in all earlier words.
    earlier: Vec<[u64; FEW_BINS]>,
}

impl Bitsets {
    fn resize(&mut self, points: usize) -> Result<()> {
        let words = points.div_ceil(WORD) + 1;
        self.words.try_resize(words, [0; FEW_BINS])?;
        self.earlier.try_resize(words, [0; FEW_BINS])
    }

    /// `binned` must fill at least one word.
    #[inline(always)]
    fn set_bits<S: Simd>(&mut self, simd: S, binned: &[u16]) {
        let binned: &[i16] = bytemuck::cast_slice(binned);
        let (whole, rest) = binned.as_chunks::<WORD>();
        for (word, points) in self.words.iter_mut().zip(whole) {
            for (bin, bits) in word.iter_mut().enumerate() {
                *bits = equal_bits(simd, points, bin as i16);
            }
        }
        self.words[whole.len()..].fill([0; FEW_BINS]);
        if let (false, Some(last_points)) = (rest.is_empty(), binned.last_chunk::<WORD>()) {
            for (bin, bits) in self.words[whole.len()].iter_mut().enumerate() {
                *bits = equal_bits(simd, last_points, bin as i16) >> (WORD - rest.len());
            }
        }
    }

    /// Sets the bits from `binned`, and adds its steps.
    #[inline(always)]
    fn add_steps<S: Simd>(&mut self, simd: S, binned: &[u16], bins: usize, steps: &mut [u32]) {
        self.set_bits(simd, binned);
        let mut counts = [u64x8::splat(simd, 0); FEW_BINS];
        for pair in self.words.windows(2) {
            let word = u64x8::load_array_ref(simd, &pair[0]);
            let next_word = u64x8::load_array_ref(simd, &pair[1]);
            // In lane b, the points whose successor is in bin b.
            let arrivals = (word >> 1_u32) | (next_word << 63_u32);
            for (count, &departures) in counts.iter_mut().zip(&pair[0]) {
                *count += (arrivals & departures).count_ones();
            }
        }
        for (from, counts) in counts.iter().enumerate().take(bins) {
            add_to(simd, &mut steps[from * bins..][..bins], *counts);
        }
    }

    /// Adds the points of the bits that [`Bitsets::add_steps`] set, which cover `time`.
    #[inline(always)]
    fn add_points<S: Simd>(
        &mut self,
        simd: S,
        time: &Range<usize>,
        segments: &Segments,
        points: &mut [u32],
    ) {
        let mut so_far = u64x8::splat(simd, 0);
        for (earlier, word) in self.earlier.iter_mut().zip(&self.words) {
            so_far.store_array(earlier);
            so_far += u64x8::load_array_ref(simd, word).count_ones();
        }
        let words = self.words.as_slice();
        let earlier = &self.earlier[..words.len()];
        let side = segments.count();
        let touched = segments.touching(time);
        let groups = segments.ranges()[touched.clone()].chunks(8);
        for (first, group) in touched.step_by(8).zip(groups) {
            let mut by_segment = [u64x8::splat(simd, 0); 8];
            // A short group repeats its last segment, so that this loop has a fixed length.
            for (index, counts) in by_segment.iter_mut().enumerate() {
                let part = part_within(&group[index.min(group.len() - 1)], time);
                *counts = count_before(simd, words, earlier, part.end)
                    - count_before(simd, words, earlier, part.start);
            }
            for (bin, counts) in transpose(by_segment).into_iter().enumerate() {
                let start = bin * side + first;
                if let Some(totals) = points.get_mut(start..start + group.len()) {
                    add_to(simd, totals, counts);
                }
            }
        }
    }
}

/// One bit for each of `word` that equals `bin`.
#[inline(always)]
fn equal_bits<S: Simd>(simd: S, word: &[i16; WORD], bin: i16) -> u64 {
    let (front, back) = word.split_at(WORD / 2);
    let front = i16x32::from_slice(simd, front).simd_eq(bin);
    let back = i16x32::from_slice(simd, back).simd_eq(bin);
    front.narrow(back).to_bitmask()
}

/// The number of points in each bin before a position.
#[inline(always)]
fn count_before<S: Simd>(
    simd: S,
    words: &[[u64; FEW_BINS]],
    earlier: &[[u64; FEW_BINS]],
    position: usize,
) -> u64x8<S> {
    let word = u64x8::load_array_ref(simd, &words[position / WORD]);
    let low_bits: u64 = (1 << (position % WORD)) - 1;
    u64x8::load_array_ref(simd, &earlier[position / WORD]) + (word & low_bits).count_ones()
}

/// Three perfect shuffles of 64 values turn rows into columns.
#[inline(always)]
fn transpose<S: Simd>(mut rows: [u64x8<S>; 8]) -> [u64x8<S>; 8] {
    for _ in 0..3 {
        let before = rows;
        for pair in 0..4 {
            rows[2 * pair] = before[pair].zip_low(before[pair + 4]);
            rows[2 * pair + 1] = before[pair].zip_high(before[pair + 4]);
        }
    }
    rows
}

/// Adds the first of `counts` to `totals`, of which there are at most eight.
#[inline(always)]
fn add_to<S: Simd>(simd: S, totals: &mut [u32], counts: u64x8<S>) {
    let (front, back) = counts.split();
    let counts = front.narrow(back);
    if let Some(totals) = totals.first_chunk_mut::<8>() {
        (u32x8::load_array_ref(simd, totals) + counts).store_array(totals);
    } else {
        for (total, count) in totals.iter_mut().zip(counts.to_array()) {
            *total += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn check_against_plain_counting(binned: &[u16], bins: usize, side: usize, overlapping: bool) {
        let binned: Vec<_> = binned.iter().map(|bin| bin % bins as u16).collect();
        let values: Vec<_> = binned.iter().copied().map(f64::from).collect();
        let mut segments = Segments::default();
        segments.cut(values.len(), side, overlapping).unwrap();

        let mut counter = Counter::default();
        counter.binner.edges = (0..bins - 1).map(|edge| edge as f64).collect();
        counter.counts.reset(bins, &segments).unwrap();
        counter.add(&values, 0, &segments).unwrap();

        let mut plain = Counts::default();
        plain.reset(bins, &segments).unwrap();
        plain.add_steps(&binned, bins);
        plain.add_points(&binned, 0, &segments);
        assert_eq!(counter.counts.steps, plain.steps);
        assert_eq!(counter.counts.points, plain.points);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn bits_count_as_points_do(
            binned in prop::collection::vec(0..8_u16, 1..300),
            bins in 2..=8_usize,
            side in 1..40_usize,
            overlapping: bool,
        ) {
            check_against_plain_counting(&binned, bins, side, overlapping);
        }
    }
}
