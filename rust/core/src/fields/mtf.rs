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
    pub fn write_matrix(&self, bins: usize, out: &mut [f64]) {
        for (row, steps) in out.chunks_exact_mut(bins).zip(self.steps.chunks_exact(bins)) {
            let total = f64::from(steps.iter().sum::<u32>().max(1));
            row.iter_mut().zip(steps).for_each(|(to, &count)| *to = f64::from(count) / total);
        }
    }
}

/// A weight, and the first block of the dense row that it multiplies.
#[derive(Clone, Copy, Default)]
struct Term {
    weight: f64,
    start: usize,
}

/// A sparse matrix times a dense one.
#[derive(Default)]
pub(crate) struct Product {
    terms: Vec<Term>,
    /// Row i has `terms[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    dense: Padded,
}

impl Product {
    /// Makes the sparse matrix from rows of counts, each with the total to divide it by.
    #[inline(always)]
    fn set_sparse<'a>(
        &mut self,
        rows: impl Iterator<Item = (impl ExactSizeIterator<Item = &'a u32>, f64)>,
        runs: usize,
    ) {
        self.bounds.clear();
        self.bounds.push(0);
        let mut end = 0;
        for (counts, total) in rows {
            if self.terms.len() < end + counts.len() {
                self.terms.resize(2 * (end + counts.len()), Term::default());
            }
            let (terms, start) = (self.terms.as_mut_slice(), end);
            // Every count is written, and kept by moving on: there is no branch to mispredict.
            for (column, &count) in counts.enumerate() {
                terms[end] = Term { weight: count.into(), start: column * runs };
                end += usize::from(count != 0);
            }
            if total != 1.0 {
                terms[start..end].iter_mut().for_each(|term| term.weight /= total);
            }
            self.bounds.push(end);
        }
    }

    /// Paints a row of exactly `N` terms, which then stay in registers.
    #[inline(always)]
    fn paint_few<const N: usize, S: Simd, P: Pixel>(
        &self,
        simd: S,
        terms: &[Term],
        brush: Brush<P>,
    ) {
        let mut weights = [f64x8::splat(simd, 0.0); N];
        let mut rows: [&[Block]; N] = [&[]; N];
        for k in 0..N {
            weights[k] = f64x8::splat(simd, terms[k].weight);
            rows[k] = &self.dense.blocks()[terms[k].start..][..brush.runs()];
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
fn add_scaled<S: Simd>(sum: Run<S>, weight: f64x8<S>, [a, b]: Run<S>) -> Run<S> {
    [a.mul_add(weight, sum[0]), b.mul_add(weight, sum[1])]
}

impl Picture for Product {
    fn range(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    #[inline(always)]
    fn paint<S: Simd, P: Pixel>(&self, simd: S, row: usize, brush: Brush<P>) {
        let terms = &self.terms[self.bounds[row]..self.bounds[row + 1]];
        let dense = self.dense.blocks();
        match terms.len() {
            1 => self.paint_few::<1, S, P>(simd, terms, brush),
            2 => self.paint_few::<2, S, P>(simd, terms, brush),
            3 => self.paint_few::<3, S, P>(simd, terms, brush),
            4 => self.paint_few::<4, S, P>(simd, terms, brush),
            _ => brush.stroke(
                simd,
                #[inline(always)]
                |run| {
                    let mut sum = [f64x8::splat(simd, 0.0); 2];
                    for term in terms {
                        let weight = f64x8::splat(simd, term.weight);
                        sum = add_scaled(sum, weight, dense[term.start + run].load(simd));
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
    /// W times Hᵀ.
    inner: Product,
    /// H times that.
    pub field: Product,
}

impl Transitions {
    pub fn set(&mut self, counts: &Counts, bins: usize, segments: &Segments) {
        let (side, sizes) = (segments.count(), segments.sizes());
        let runs = side.div_ceil(RUN);
        let pitch = runs * RUN;
        let Transitions { inner, field } = self;

        inner.dense.resize(bins * pitch);
        let rows = inner.dense.chunks_exact_mut(pitch).zip(counts.points.chunks_exact(side));
        vectorized!(_ => for (shares, points) in rows {
            for ((share, &count), size) in shares.iter_mut().zip(points).zip(sizes) {
                *share = f64::from(count as i32) / size;
            }
        });
        let steps = counts.steps.chunks_exact(bins);
        inner.set_sparse(steps.map(|row| (row.iter(), row.iter().sum::<u32>().into())), runs);

        field.dense.resize(bins * pitch);
        canvas::draw(inner, pitch, 0..bins, &mut field.dense);
        let points = counts.points.as_slice();
        let column = |segment: usize| (0..bins).map(move |bin| &points[bin * side + segment]);
        field.set_sparse((0..side).map(|segment| (column(segment), sizes[segment])), runs);
    }
}
