//! The Markov transition field (Eq. 7 and 8), blurred over the segments.
//!
//! With W the transition matrix and H the share of each segment in each bin, the blurred field
//! is exactly H W Hᵀ, so the full field is never visited. Both products combine a few rows of a
//! dense matrix, because W and H are sparse wherever they are large.

use fearless_simd::{f64x8, prelude::*};

use super::Pixel;
use super::canvas::{self, Brush, Picture};
use crate::series::segments::Segments;
use crate::simd::{Block, Padded, RUN, Run, vectorized};

/// All that the field needs to know of a series.
#[derive(Default)]
pub(crate) struct Counts {
    /// Steps from bin a to bin b, at `a * bins + b`.
    pub steps: Vec<u32>,
    /// Points of bin q in segment k, at `q * segments + k`.
    pub points: Vec<u32>,
}

impl Counts {
    pub fn count_steps(&mut self, series: &[u16], bins: usize) {
        self.steps.clear();
        self.steps.resize(bins * bins, 0);
        for step in series.windows(2) {
            self.steps[usize::from(step[0]) * bins + usize::from(step[1])] += 1;
        }
    }

    pub fn count_points(&mut self, series: &[u16], bins: usize, segments: &Segments) {
        let side = segments.count();
        self.points.clear();
        self.points.resize(bins * side, 0);
        for (segment, range) in segments.ranges().iter().enumerate() {
            for &bin in &series[range.clone()] {
                self.points[usize::from(bin) * side + segment] += 1;
            }
        }
    }

    /// Writes W, whose rows sum to 1, or to 0 for a bin that is never left.
    #[inline(always)]
    pub fn write_matrix(&self, bins: usize, out: &mut [f64]) {
        for (row, steps) in out.chunks_exact_mut(bins).zip(self.steps.chunks_exact(bins)) {
            let total = f64::from(steps.iter().sum::<u32>().max(1));
            row.iter_mut()
                .zip(steps)
                .for_each(|(to, &count)| *to = f64::from(count as i32) / total);
        }
    }
}

/// A sparse matrix times a dense one.
pub(crate) struct Product<'a> {
    /// The sparse matrix in full, and the distances between its rows and its columns.
    weights: &'a [f64],
    strides: (usize, usize),
    /// One bit for each of its entries that is not zero. Word w of row i is at `w * rows + i`.
    occupied: &'a [u64],
    rows: usize,
    dense: &'a [Block],
}

impl Product<'_> {
    #[inline(always)]
    fn weight<S: Simd>(&self, simd: S, row: usize, column: usize) -> f64x8<S> {
        f64x8::splat(simd, self.weights[row * self.strides.0 + column * self.strides.1])
    }

    /// Paints a row of exactly `N` terms, which then stay in registers.
    #[inline(always)]
    fn paint_few<const N: usize, S: Simd, P: Pixel>(&self, simd: S, row: usize, brush: Brush<P>) {
        let (mut weights, mut bits) = ([f64x8::splat(simd, 0.0); N], self.occupied[row]);
        let mut rows: [&[Block]; N] = [&[]; N];
        for k in 0..N {
            let column = take_lowest(&mut bits);
            weights[k] = self.weight(simd, row, column);
            rows[k] = &self.dense[column * brush.runs()..][..brush.runs()];
        }
        brush.stroke(
            simd,
            #[inline(always)]
            |run| {
                let [a, b] = rows[0][run].load(simd);
                let mut sum = [a * weights[0], b * weights[0]];
                for k in 1..N {
                    sum = add_scaled(sum, weights[k], rows[k][run].load(simd));
                }
                sum
            },
        );
    }
}

#[inline(always)]
fn take_lowest(bits: &mut u64) -> usize {
    let lowest = bits.trailing_zeros() as usize;
    *bits &= *bits - 1;
    lowest
}

#[inline(always)]
fn add_scaled<S: Simd>(sum: Run<S>, weight: f64x8<S>, [a, b]: Run<S>) -> Run<S> {
    [a.mul_add(weight, sum[0]), b.mul_add(weight, sum[1])]
}

impl Picture for Product<'_> {
    fn range(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    #[inline(always)]
    fn paint<S: Simd, P: Pixel>(&self, simd: S, row: usize, brush: Brush<P>) {
        let (runs, is_one_word) = (brush.runs(), self.occupied.len() == self.rows);
        match if is_one_word { self.occupied[row].count_ones() } else { 0 } {
            1 => self.paint_few::<1, S, P>(simd, row, brush),
            2 => self.paint_few::<2, S, P>(simd, row, brush),
            3 => self.paint_few::<3, S, P>(simd, row, brush),
            4 => self.paint_few::<4, S, P>(simd, row, brush),
            5 => self.paint_few::<5, S, P>(simd, row, brush),
            6 => self.paint_few::<6, S, P>(simd, row, brush),
            7 => self.paint_few::<7, S, P>(simd, row, brush),
            8 => self.paint_few::<8, S, P>(simd, row, brush),
            _ => brush.stroke(
                simd,
                #[inline(always)]
                |run| {
                    let (mut sum, mut word, mut first) = ([f64x8::splat(simd, 0.0); 2], row, 0);
                    while let Some(&(mut bits)) = self.occupied.get(word) {
                        while bits != 0 {
                            let column = first + take_lowest(&mut bits);
                            sum = add_scaled(
                                sum,
                                self.weight(simd, row, column),
                                self.dense[column * runs + run].load(simd),
                            );
                        }
                        (word, first) = (word + self.rows, first + 64);
                    }
                    sum
                },
            ),
        }
    }
}

/// The field, ready to draw.
#[derive(Default)]
pub(crate) struct Transitions {
    matrix: Vec<f64>,
    /// Hᵀ, and W times that, with rows padded to `pitch`.
    shares: Padded,
    arrivals: Padded,
    pitch: usize,
    side: usize,
    occupied: Vec<u64>,
}

impl Transitions {
    pub fn set(&mut self, counts: &Counts, bins: usize, segments: &Segments) {
        let (side, words) = (segments.count(), bins.div_ceil(64));
        (self.side, self.pitch) = (side, side.next_multiple_of(RUN));
        let Transitions { matrix, shares, arrivals, occupied, pitch, .. } = self;
        matrix.resize(bins * bins, 0.0);
        shares.resize(bins * *pitch);
        arrivals.resize(bins * *pitch);
        occupied.clear();
        occupied.resize(words * (side + bins), 0);
        let (in_segments, in_matrix) = occupied.split_at_mut(words * side);

        vectorized!(_ => {
            let rows = shares.chunks_exact_mut(*pitch).zip(counts.points.chunks_exact(side));
            for (bin, (shares, points)) in rows.enumerate() {
                let cells = shares.iter_mut().zip(&mut in_segments[bin / 64 * side..]);
                for ((share, word), (&count, size)) in cells.zip(points.iter().zip(segments.sizes())) {
                    *share = f64::from(count as i32) / size;
                    *word |= u64::from(count != 0) << (bin % 64);
                }
            }
            counts.write_matrix(bins, matrix);
            for (bin, steps) in counts.steps.chunks_exact(bins).enumerate() {
                for (word, steps) in steps.chunks(64).enumerate() {
                    let bits = steps.iter().enumerate().map(|(to, &count)| u64::from(count != 0) << to);
                    in_matrix[word * bins + bin] = bits.sum();
                }
            }
        });
        let inner = Product {
            weights: matrix,
            strides: (bins, 1),
            occupied: in_matrix,
            rows: bins,
            dense: shares.blocks(),
        };
        canvas::draw(&inner, *pitch, 0..bins, arrivals);
        occupied.truncate(words * side);
    }

    /// H times W Hᵀ.
    pub fn field(&self) -> Product<'_> {
        let Transitions { shares, arrivals, occupied, .. } = self;
        Product {
            weights: shares,
            strides: (1, self.pitch),
            occupied,
            rows: self.side,
            dense: arrivals.blocks(),
        }
    }
}
