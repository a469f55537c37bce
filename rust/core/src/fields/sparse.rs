//! A sparse matrix times a dense one, drawn row by row.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::canvas::{Canvas, Drawable};
use super::pixel::Pixel;
use crate::simd::{Run, StoredRun};

/// The columns that one word of bits stands for.
pub(super) const WORD: usize = 64;

/// Each row of the product is a weighted sum of a few rows of the dense matrix.
#[derive(Clone, Copy)]
pub(super) struct SparseProduct<'a> {
    /// The sparse matrix, zeros and all.
    pub weights: &'a [f64],
    pub row_stride: usize,
    pub column_stride: usize,
    pub rows: usize,
    /// A bit for each weight that is not zero. Word w of row i is at `w * rows + i`.
    pub nonzero: &'a [u64],
    /// The dense matrix, whose rows are whole runs.
    pub dense: &'a [StoredRun],
}

impl SparseProduct<'_> {
    #[inline(always)]
    fn weight(&self, row: usize, column: usize) -> f64 {
        self.weights[row * self.row_stride + column * self.column_stride]
    }

    /// Draws the first of `rows`, and removes them, for as long as they have `TERMS` terms.
    #[inline(always)]
    fn draw_while<const TERMS: usize, S: Simd, P: Pixel>(
        &self,
        simd: S,
        rows: &mut Range<usize>,
        canvas: &mut Canvas<P>,
    ) {
        let runs = canvas.runs();
        for &(mut columns) in &self.nonzero[rows.clone()] {
            if columns.count_ones() as usize != TERMS {
                break;
            }
            // With their number known, the terms' weights stay in registers.
            let mut weights = [f64x8::splat(simd, 0.0); TERMS];
            let mut terms: [&[StoredRun]; TERMS] = [&[]; TERMS];
            for term in 0..TERMS {
                let column = take_lowest(&mut columns);
                weights[term] = f64x8::splat(simd, self.weight(rows.start, column));
                terms[term] = &self.dense[column * runs..(column + 1) * runs];
            }
            canvas.write_row(
                #[inline(always)]
                |run| weighted_sum(simd, weights, terms, run),
            );
            rows.start += 1;
        }
    }

    /// One run of a row with any number of terms.
    #[inline(always)]
    fn any_run<S: Simd>(&self, simd: S, row: usize, run: usize, runs: usize) -> Run<S> {
        let mut sum = [f64x8::splat(simd, 0.0); 2];
        let mut word = 0;
        while let Some(&(mut columns)) = self.nonzero.get(word * self.rows + row) {
            while columns != 0 {
                let column = word * WORD + take_lowest(&mut columns);
                let term = self.dense[column * runs + run].load(simd);
                sum = add_scaled(sum, f64x8::splat(simd, self.weight(row, column)), term);
            }
            word += 1;
        }
        sum
    }
}

/// Clears the lowest bit that is set, and returns its position.
#[inline(always)]
fn take_lowest(bits: &mut u64) -> usize {
    let lowest = bits.trailing_zeros() as usize;
    *bits &= *bits - 1;
    lowest
}

#[inline(always)]
fn weighted_sum<const TERMS: usize, S: Simd>(
    simd: S,
    weights: [f64x8<S>; TERMS],
    terms: [&[StoredRun]; TERMS],
    run: usize,
) -> Run<S> {
    let [front, back] = terms[0][run].load(simd);
    let mut sum = [front * weights[0], back * weights[0]];
    for term in 1..TERMS {
        sum = add_scaled(sum, weights[term], terms[term][run].load(simd));
    }
    sum
}

#[inline(always)]
fn add_scaled<S: Simd>(sum: Run<S>, weight: f64x8<S>, term: Run<S>) -> Run<S> {
    [term[0].mul_add(weight, sum[0]), term[1].mul_add(weight, sum[1])]
}

impl Drawable for SparseProduct<'_> {
    const RANGE: (f64, f64) = (0.0, 1.0);
    const CLAMP: bool = true;

    #[inline(always)]
    fn draw_rows<S: Simd, P: Pixel>(&self, simd: S, mut rows: Range<usize>, mut canvas: Canvas<P>) {
        let product = *self;
        let runs = canvas.runs();
        let is_one_word = product.nonzero.len() == product.rows;
        while !rows.is_empty() {
            let row = rows.start;
            match (is_one_word, product.nonzero[row].count_ones()) {
                (true, 1) => product.draw_while::<1, S, P>(simd, &mut rows, &mut canvas),
                (true, 2) => product.draw_while::<2, S, P>(simd, &mut rows, &mut canvas),
                (true, 3) => product.draw_while::<3, S, P>(simd, &mut rows, &mut canvas),
                (true, 4) => product.draw_while::<4, S, P>(simd, &mut rows, &mut canvas),
                (true, 5) => product.draw_while::<5, S, P>(simd, &mut rows, &mut canvas),
                (true, 6) => product.draw_while::<6, S, P>(simd, &mut rows, &mut canvas),
                (true, 7) => product.draw_while::<7, S, P>(simd, &mut rows, &mut canvas),
                (true, 8) => product.draw_while::<8, S, P>(simd, &mut rows, &mut canvas),
                _ => {
                    canvas.write_row(
                        #[inline(always)]
                        |run| product.any_run(simd, row, run, runs),
                    );
                    rows.start += 1;
                }
            }
        }
    }
}
