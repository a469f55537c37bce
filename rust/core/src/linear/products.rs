//! Products between many rows of features and a few rows of weights.

use fearless_simd::{f32x8, f64x8, prelude::*};
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::{dots, first_chunks};
use crate::error::ensure;
use crate::simd::{has_wide_registers, vectorized};
use crate::workers::memory::TryGrow;
use crate::{Result, Workers};

/// About this many products are summed in a nanosecond, when one side comes from memory.
const PRODUCTS_A_NANOSECOND: usize = 8;

/// [`project`] takes this many rows at a time, so that they share one reading of the weights, and
/// this many of their columns, so that they stay in the first-level cache meanwhile.
const PROJECTED_ROWS: usize = 8;
const PROJECTED_COLUMNS: usize = 768;

/// [`combine_rows`] adds this many rows to a sum for each time that it loads and stores it.
const COMBINED_ROWS: usize = 8;

/// The columns in one task of [`combine_rows`], a multiple of a vector's eight.
const STRIP: usize = 1024;

/// The sums of a strip, or the weights, of about this many outputs stay in the processor's caches.
const CACHED_OUTPUTS: usize = 48;

/// Fills `out`, of shape (rows, outputs), with each of `rows` times each row of `weights`.
/// Both have `width` columns.
pub fn project(
    rows: &[f32],
    weights: &[f32],
    width: usize,
    out: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    ensure!(
        !weights.is_empty()
            && weights.len().is_multiple_of(width)
            && rows.len().is_multiple_of(width)
            && out.len() == rows.len() / width * (weights.len() / width),
        "the features do not match the model's {width} weights"
    );
    let outputs = weights.len() / width;
    let nanoseconds = rows.len().saturating_mul(outputs + 1) / PRODUCTS_A_NANOSECOND;
    // Weights that come from memory must be shared among more rows.
    let height = PROJECTED_ROWS * (outputs / CACHED_OUTPUTS).clamp(1, 4);
    let tasks = rows.chunks(height * width).zip(out.chunks_mut(height * outputs));
    workers.run(nanoseconds, tasks, |(), (rows, out), _| {
        out.fill(0.0);
        vectorized!(simd => Projection { rows, weights, width, out }.add_all(simd));
        Ok(())
    })
}

/// One task of [`project`].
struct Projection<'a> {
    rows: &'a [f32],
    weights: &'a [f32],
    width: usize,
    out: &'a mut [f64],
}

impl Projection<'_> {
    #[inline(always)]
    fn add_all<S: Simd>(&mut self, simd: S) {
        let outputs = self.weights.len() / self.width;
        for column in (0..self.width).step_by(PROJECTED_COLUMNS) {
            for output in (0..outputs).step_by(3) {
                match outputs - output {
                    1 => self.add_outputs::<S, 1>(simd, output, column),
                    2 => self.add_outputs::<S, 2>(simd, output, column),
                    _ => self.add_outputs::<S, 3>(simd, output, column),
                }
            }
        }
    }

    /// Adds to `K` outputs of every row, in the tallest tiles whose sums fit the registers.
    #[inline(always)]
    fn add_outputs<S: Simd, const K: usize>(&mut self, simd: S, output: usize, column: usize) {
        let count = self.rows.len() / self.width;
        let mut row = 0;
        while row < count {
            row += match count - row {
                4.. if has_wide_registers::<S>() => {
                    self.add_tile::<S, 4, K>(simd, row, output, column)
                }
                2.. => self.add_tile::<S, 2, K>(simd, row, output, column),
                _ => self.add_tile::<S, 1, K>(simd, row, output, column),
            };
        }
    }

    /// Adds to `K` outputs of `N` rows, and returns `N`.
    #[inline(always)]
    fn add_tile<S: Simd, const N: usize, const K: usize>(
        &mut self,
        simd: S,
        row: usize,
        output: usize,
        column: usize,
    ) -> usize {
        let rows = pieces::<N>(self.rows, self.width, row, column);
        let weights = pieces::<K>(self.weights, self.width, output, column);
        let outputs = self.weights.len() / self.width;
        for (row, products) in (row..).zip(dots(simd, rows, weights)) {
            for (to, product) in self.out[row * outputs + output..].iter_mut().zip(products) {
                *to += f64::from(product);
            }
        }
        N
    }
}

/// Up to [`PROJECTED_COLUMNS`] values of each of `N` rows of a matrix, from `row` and `column`.
#[inline(always)]
fn pieces<const N: usize>(matrix: &[f32], width: usize, row: usize, column: usize) -> [&[f32]; N] {
    let length = PROJECTED_COLUMNS.min(width - column);
    let mut pieces: [&[f32]; N] = [&[]; N];
    for (row, piece) in (row..).zip(&mut pieces) {
        *piece = &matrix[row * width + column..][..length];
    }
    pieces
}

/// Fills `out`, of shape (outputs, width), with `coefficients` times `rows`.
///
/// It works in double precision, as the dual coefficients of a weak penalty nearly cancel.
pub fn combine_rows(
    coefficients: ArrayView2<f64>,
    rows: &[f32],
    mut out: ArrayViewMut2<f64>,
    workers: &Workers,
) -> Result<()> {
    let (outputs, width) = out.dim();
    ensure!(
        !out.is_empty()
            && out.is_standard_layout()
            && coefficients.nrows() == outputs
            && rows.len() == coefficients.ncols() * width,
        "the coefficients do not match the rows"
    );
    let nanoseconds = rows.len().saturating_mul(outputs + 2) / PRODUCTS_A_NANOSECOND;
    let mut tasks = Vec::new();
    let blocks = out.axis_chunks_iter_mut(Axis(0), CACHED_OUTPUTS);
    for (mut rest, coefficients) in
        blocks.zip(coefficients.axis_chunks_iter(Axis(0), CACHED_OUTPUTS))
    {
        for column in (0..width).step_by(STRIP) {
            let out;
            (out, rest) = rest.split_at(Axis(1), STRIP.min(width - column));
            tasks.try_push((column, coefficients, out))?;
        }
    }
    workers.run(
        nanoseconds,
        tasks.into_iter(),
        |strip: &mut Strip, (column, coefficients, out), cancellation| {
            strip.start(column, out.ncols(), out.nrows())?;
            let groups = coefficients.axis_chunks_iter(Axis(1), COMBINED_ROWS);
            for (coefficients, rows) in groups.zip(rows.chunks(COMBINED_ROWS * width)) {
                cancellation.check()?;
                strip.set_coefficients(coefficients);
                vectorized!(simd => strip.add(simd, rows, width));
            }
            strip.write(out);
            Ok(())
        },
    )
}

/// The running sums of some columns, for every output.
#[derive(Default)]
struct Strip {
    first_column: usize,
    columns: usize,
    /// For each run of eight columns, the sums of each output.
    sums: Vec<[f64; 8]>,
    outputs: usize,
    /// Each output that the rows being added count for, with their coefficients.
    coefficients: Vec<(usize, [f64; COMBINED_ROWS])>,
}

impl Strip {
    fn start(&mut self, first_column: usize, columns: usize, outputs: usize) -> Result<()> {
        self.first_column = first_column;
        self.columns = columns;
        self.sums.clear();
        self.sums.try_resize(columns.div_ceil(8) * outputs, [0.0; 8])?;
        self.outputs = outputs;
        self.coefficients.clear();
        self.coefficients.make_room(outputs)
    }

    /// Takes the coefficients of up to [`COMBINED_ROWS`] rows. Those of absent rows are zero.
    fn set_coefficients(&mut self, coefficients: ArrayView2<f64>) {
        self.coefficients.clear();
        for (output, given) in coefficients.rows().into_iter().enumerate() {
            let padded = std::array::from_fn(|row| given.get(row).copied().unwrap_or(0.0));
            if padded != [0.0; COMBINED_ROWS] {
                self.coefficients.push((output, padded));
            }
        }
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, rows: &[f32], width: usize) {
        let last = rows.len() / width - 1;
        let rows: [&[f32]; COMBINED_ROWS] = std::array::from_fn(|row| {
            &rows[row.min(last) * width + self.first_column..][..self.columns]
        });
        let outputs = self.outputs;
        let whole_runs = self.columns / 8;
        let runs = first_chunks::<COMBINED_ROWS, 8>(rows, whole_runs);
        for (run, sums) in (0..whole_runs).zip(self.sums.chunks_exact_mut(outputs)) {
            let mut values = [f64x8::splat(simd, 0.0); COMBINED_ROWS];
            for row in 0..COMBINED_ROWS {
                values[row] = widen(simd, &runs[row][run]);
            }
            for (output, coefficients) in &self.coefficients {
                let stored = &mut sums[*output];
                let mut sum = f64x8::load_array_ref(simd, stored);
                for row in 0..COMBINED_ROWS {
                    sum = values[row].mul_add(f64x8::splat(simd, coefficients[row]), sum);
                }
                sum.store_array(stored);
            }
        }
        for column in 8 * whole_runs..self.columns {
            for (output, coefficients) in &self.coefficients {
                let terms = rows.iter().zip(coefficients);
                let sum: f64 = terms.map(|(row, factor)| f64::from(row[column]) * factor).sum();
                self.sums[whole_runs * outputs + output][column % 8] += sum;
            }
        }
    }

    fn write(&self, mut out: ArrayViewMut2<f64>) {
        for (output, row) in out.rows_mut().into_iter().enumerate() {
            let runs = self.sums[output..].iter().step_by(self.outputs);
            for (values, run) in row.into_slice().unwrap_or_default().chunks_mut(8).zip(runs) {
                for (value, sum) in values.iter_mut().zip(run) {
                    *value = *sum;
                }
            }
        }
    }
}

#[inline(always)]
fn widen<S: Simd>(simd: S, values: &[f32; 8]) -> f64x8<S> {
    let (low, high) = f32x8::load_array_ref(simd, values).widen();
    low.combine(high)
}
