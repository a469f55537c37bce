//! The Markov transition field (Eq. 7 and 8), blurred over the segments.
//!
//! With W the transition matrix and H the share of each segment in each bin, the blurred field
//! is exactly H W Hᵀ, so the full field is never visited. Both products combine a few rows of a
//! dense matrix, because W and H are sparse wherever they are large.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*, u32x8, u64x8};

use super::canvas;
use super::pixel::Pixel;
use super::sparse::{SparseProduct, WORD};
use crate::Result;
use crate::series::counts::Counts;
use crate::series::segments::Segments;
use crate::simd::{Padded, RUN, vectorized};
use crate::workers::memory::TryGrow;

/// Writes W, whose rows sum to 1, or to 0 for a bin that is never left.
#[inline(always)]
pub(super) fn write_matrix(steps: &[u32], bins: usize, matrix: &mut [f64]) {
    for from in 0..bins {
        let steps = &steps[from * bins..][..bins];
        let total = f64::from(steps.iter().sum::<u32>().max(1));
        for (chance, &count) in matrix[from * bins..][..bins].iter_mut().zip(steps) {
            // Counts fit in an `i32`, which converts faster.
            *chance = f64::from(count as i32) / total;
        }
    }
}

/// The field, ready to draw.
#[derive(Default)]
pub(super) struct Transitions {
    side: usize,
    /// The side, rounded up to whole runs.
    pitch: usize,
    /// W, with its rows padded to whole vectors, and which of its entries are not zero.
    matrix: Vec<[f64; 8]>,
    nonzero_in_matrix: Vec<u64>,
    /// Hᵀ, and which of the entries of H are not zero.
    shares: Padded,
    nonzero_in_shares: Vec<u64>,
    /// W Hᵀ: for each bin and segment, the mean chance of a step to the segment's points.
    arrivals: Padded,
}

impl Transitions {
    pub fn set(&mut self, counts: &Counts, bins: usize, segments: &Segments) -> Result<()> {
        self.resize(bins, segments.count())?;
        vectorized!(simd => self.normalise(simd, counts, bins, segments.sizes()));
        let product = SparseProduct {
            weights: self.matrix.as_flattened(),
            row_stride: bins.next_multiple_of(8),
            column_stride: 1,
            rows: bins,
            nonzero: &self.nonzero_in_matrix,
            dense: self.shares.blocks(),
        };
        canvas::draw(&product, self.pitch, 0..bins, &mut self.arrivals);
        Ok(())
    }

    fn resize(&mut self, bins: usize, side: usize) -> Result<()> {
        let words = bins.div_ceil(WORD);
        self.side = side;
        self.pitch = side.next_multiple_of(RUN);
        self.matrix.try_resize(bins * bins.div_ceil(8), [0.0; 8])?;
        self.nonzero_in_matrix.try_resize(words * bins, 0)?;
        self.shares.try_resize(bins * self.pitch)?;
        self.nonzero_in_shares.try_resize(words * self.pitch, 0)?;
        self.arrivals.try_resize(bins * self.pitch)
    }

    /// Turns the counts into W and H.
    #[inline(always)]
    fn normalise<S: Simd>(&mut self, simd: S, counts: &Counts, bins: usize, sizes: &[f64]) {
        for from in 0..bins {
            self.set_matrix_row(simd, &counts.steps, from, bins);
        }
        for first in (0..self.side).step_by(8) {
            self.set_shares(simd, &counts.points, first, bins, sizes);
        }
    }

    #[inline(always)]
    fn set_matrix_row<S: Simd>(&mut self, simd: S, steps: &[u32], from: usize, bins: usize) {
        let vectors = bins.div_ceil(8);
        let row = &mut self.matrix[from * vectors..][..vectors];
        let steps = &steps[from * bins..][..bins];
        let mut totals = f64x8::splat(simd, 0.0);
        for (index, chances) in row.iter_mut().enumerate() {
            let counts = load_counts(simd, &steps[8 * index..]);
            counts.store_array(chances);
            totals += counts;
        }
        let total = totals.reduce_sum().max(1.0);
        for (word, chances) in row.chunks_mut(WORD / 8).enumerate() {
            let mut nonzero = 0;
            for (index, chances) in chances.iter_mut().enumerate() {
                let counts = f64x8::load_array_ref(simd, chances);
                nonzero |= counts.simd_gt(0.0).to_bitmask() << (8 * index);
                (counts / total).store_array(chances);
            }
            self.nonzero_in_matrix[word * bins + from] = nonzero;
        }
    }

    /// Sets the shares of eight segments, from number `first`. Any past the last are padding.
    #[inline(always)]
    fn set_shares<S: Simd>(
        &mut self,
        simd: S,
        points: &[u32],
        first: usize,
        bins: usize,
        sizes: &[f64],
    ) {
        let Transitions { side, pitch, .. } = *self;
        let sizes = f64x8::load_array(simd, first_eight(&sizes[first..], 1.0));
        let shares: &mut [f64] = &mut self.shares;
        for word in 0..bins.div_ceil(WORD) {
            let mut nonzero = u64x8::splat(simd, 0);
            for bin in word * WORD..bins.min((word + 1) * WORD) {
                let counts = load_counts(simd, &points[bin * side + first..]);
                (counts / sizes).store_slice(&mut shares[bin * pitch + first..][..8]);
                nonzero = counts.simd_gt(0.0).select(nonzero | (1_u64 << (bin % WORD)), nonzero);
            }
            nonzero.store_slice(&mut self.nonzero_in_shares[word * pitch + first..][..8]);
        }
    }

    /// Draws some rows of H times W Hᵀ.
    pub fn draw<P: Pixel>(&self, rows: Range<usize>, out: &mut [P]) {
        let product = SparseProduct {
            weights: &self.shares,
            row_stride: 1,
            column_stride: self.pitch,
            rows: self.pitch,
            nonzero: &self.nonzero_in_shares,
            dense: self.arrivals.blocks(),
        };
        canvas::draw(&product, self.side, rows, out);
    }
}

#[inline(always)]
fn first_eight<T: Copy>(values: &[T], padding: T) -> [T; 8] {
    if let Some(eight) = values.first_chunk() {
        return *eight;
    }
    let mut eight = [padding; 8];
    eight[..values.len()].copy_from_slice(values);
    eight
}

/// The first eight of `counts`, as floats.
#[inline(always)]
fn load_counts<S: Simd>(simd: S, counts: &[u32]) -> f64x8<S> {
    let (front, back) = u32x8::load_array(simd, first_eight(counts, 0)).widen();
    // In the low bits of 2^52, an integer is added to it. This is quicker than converting.
    let offset = (1_u64 << 52) as f64;
    f64x8::from_bits(front.combine(back) | offset.to_bits()) - offset
}
