//! A sparse matrix times a dense one, drawn row by row.

use fearless_simd::{f64x8, prelude::*};

use super::canvas::{Drawable, RowWriter};
use super::pixel::Pixel;
use crate::simd::{Run, StoredRun};

/// The columns that one word of bits stands for.
pub(super) const WORD: usize = 64;

/// Each row of the product is a weighted sum of a few rows of the dense matrix.
pub(super) struct SparseProduct<'a> {
    /// The sparse matrix, zeros and all.
    pub weights: &'a [f64],
    pub row_stride: usize,
    pub column_stride: usize,
    pub rows: usize,
    /// One bit for each weight that is not zero. Word w of row i is at `w * rows + i`.
    pub nonzero: &'a [u64],
    /// The dense matrix, whose rows are whole runs.
    pub dense: &'a [StoredRun],
}

impl SparseProduct<'_> {
    #[inline(always)]
    fn weight<S: Simd>(&self, simd: S, row: usize, column: usize) -> f64x8<S> {
        f64x8::splat(simd, self.weights[row * self.row_stride + column * self.column_stride])
    }

    /// Draws a row of exactly `TERMS` terms, whose weights then stay in registers.
    #[inline(always)]
    fn draw_few<const TERMS: usize, S: Simd, P: Pixel>(
        &self,
        simd: S,
        row: usize,
        writer: RowWriter<P>,
    ) {
        let runs = writer.runs();
        let mut columns = self.nonzero[row];
        let mut weights = [f64x8::splat(simd, 0.0); TERMS];
        let mut terms: [&[StoredRun]; TERMS] = [&[]; TERMS];
        for term in 0..TERMS {
            let column = take_lowest(&mut columns);
            weights[term] = self.weight(simd, row, column);
            terms[term] = &self.dense[column * runs..][..runs];
        }
        writer.write(
            #[inline(always)]
            |run| {
                let [front, back] = terms[0][run].load(simd);
                let mut sum = [front * weights[0], back * weights[0]];
                for term in 1..TERMS {
                    sum = add_scaled(sum, weights[term], terms[term][run].load(simd));
                }
                sum
            },
        );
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
                sum = add_scaled(sum, self.weight(simd, row, column), term);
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
fn add_scaled<S: Simd>(sum: Run<S>, weight: f64x8<S>, term: Run<S>) -> Run<S> {
    [term[0].mul_add(weight, sum[0]), term[1].mul_add(weight, sum[1])]
}

impl Drawable for SparseProduct<'_> {
    const RANGE: (f64, f64) = (0.0, 1.0);
    const CLAMP: bool = true;

    #[inline(always)]
    fn draw_row<S: Simd, P: Pixel>(&self, simd: S, row: usize, writer: RowWriter<P>) {
        let runs = writer.runs();
        let is_one_word = self.nonzero.len() == self.rows;
        match (is_one_word, self.nonzero[row].count_ones()) {
            (true, 1) => self.draw_few::<1, S, P>(simd, row, writer),
            (true, 2) => self.draw_few::<2, S, P>(simd, row, writer),
            (true, 3) => self.draw_few::<3, S, P>(simd, row, writer),
            (true, 4) => self.draw_few::<4, S, P>(simd, row, writer),
            (true, 5) => self.draw_few::<5, S, P>(simd, row, writer),
            (true, 6) => self.draw_few::<6, S, P>(simd, row, writer),
            (true, 7) => self.draw_few::<7, S, P>(simd, row, writer),
            (true, 8) => self.draw_few::<8, S, P>(simd, row, writer),
            _ => writer.write(
                #[inline(always)]
                |run| self.any_run(simd, row, run, runs),
            ),
        }
    }
}
