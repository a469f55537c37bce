//! Products between many rows of features and a few rows of weights.

use fearless_simd::{f32x8, f64x8, prelude::*};
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::{dots, first_chunks, has_wide_registers};
use crate::error::ensure;
use crate::simd::vectorized;
use crate::workers::memory::TryGrow;
use crate::{Result, Workers};

/// About this many products are summed in a nanosecond, when one side comes from memory.
const PRODUCTS_A_NANOSECOND: usize = 8;

/// [`project`] takes this many rows at a time, so that they share one reading of the weights.
const PROJECTED_ROWS: usize = 4;

/// [`combine_rows`] adds this many rows to a sum for each time that it loads and stores it.
const COMBINED_ROWS: usize = 8;

/// The columns in one task of [`combine_rows`], a multiple of a vector's eight.
const STRIP: usize = 1024;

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
    let tasks = rows.chunks(PROJECTED_ROWS * width).zip(out.chunks_mut(PROJECTED_ROWS * outputs));
    workers.run(nanoseconds, tasks, |(), (rows, out), _| {
        vectorized!(simd => project_task(simd, rows, weights, width, out));
        Ok(())
    })
}

#[inline(always)]
fn project_task<S: Simd>(simd: S, rows: &[f32], weights: &[f32], width: usize, out: &mut [f64]) {
    if rows.len() == PROJECTED_ROWS * width && has_wide_registers::<S>() {
        let rows: [_; PROJECTED_ROWS] = split_rows(rows, width);
        return project_rows(simd, rows, weights, out);
    }
    for (row, out) in rows.chunks_exact(width).zip(out.chunks_exact_mut(weights.len() / width)) {
        project_rows(simd, [row], weights, out);
    }
}

#[inline(always)]
fn project_rows<S: Simd, const N: usize>(
    simd: S,
    rows: [&[f32]; N],
    weights: &[f32],
    out: &mut [f64],
) {
    let width = rows[0].len();
    let outputs = weights.len() / width;
    for (group, weights) in weights.chunks(4 * width).enumerate() {
        let out = &mut out[4 * group..];
        match weights.len() / width {
            1 => store(dots::<S, N, 1>(simd, rows, split_rows(weights, width)), out, outputs),
            2 => store(dots::<S, N, 2>(simd, rows, split_rows(weights, width)), out, outputs),
            3 => store(dots::<S, N, 3>(simd, rows, split_rows(weights, width)), out, outputs),
            _ => store(dots::<S, N, 4>(simd, rows, split_rows(weights, width)), out, outputs),
        }
    }
}

#[inline(always)]
fn split_rows<const N: usize>(values: &[f32], width: usize) -> [&[f32]; N] {
    std::array::from_fn(|row| &values[row * width..][..width])
}

#[inline(always)]
fn store<const N: usize, const K: usize>(tile: [[f32; K]; N], out: &mut [f64], stride: usize) {
    for (row, products) in tile.iter().enumerate() {
        for (to, &product) in out[row * stride..].iter_mut().zip(products) {
            *to = product.into();
        }
    }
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
    let strips = out.axis_chunks_iter_mut(Axis(1), STRIP).enumerate();
    workers.run(nanoseconds, strips, |strip: &mut Strip, (number, out), cancellation| {
        strip.start(number * STRIP, out.ncols(), outputs)?;
        let groups = coefficients.axis_chunks_iter(Axis(1), COMBINED_ROWS);
        for (coefficients, rows) in groups.zip(rows.chunks(COMBINED_ROWS * width)) {
            cancellation.check()?;
            strip.set_coefficients(coefficients);
            vectorized!(simd => strip.add(simd, rows, width));
        }
        strip.write(out);
        Ok(())
    })
}

/// The running sums of some columns, for every output.
#[derive(Default)]
struct Strip {
    first_column: usize,
    columns: usize,
    /// For each run of eight columns, the sums of each output.
    sums: Vec<[f64; 8]>,
    outputs: usize,
    /// Each output that the rows being added count for, with their coefficients. The mean of a
    /// class takes only its own rows, so most outputs are often left out.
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
