//! The means and deviations of columns, their means in each class, and standardised rows.

use fearless_simd::prelude::*;
use ndarray::{ArrayViewMut2, Axis};

use super::dot_single;
use crate::error::ensure;
use crate::simd::{prefetch_all, vectorized};
use crate::{Result, Workers};

/// A task takes this many columns: a page of each row, which the processor reads ahead in.
const STRIP: usize = 1024;

/// A pass that waits only for memory covers about this many values in a nanosecond.
const VALUES_A_NANOSECOND: usize = 4;

/// Writes the mean and the standard deviation of each column of `rows`.
pub fn moments(
    rows: &[f32],
    means: &mut [f32],
    deviations: &mut [f32],
    workers: &Workers,
) -> Result<()> {
    let width = means.len();
    ensure!(
        !rows.is_empty() && rows.len().is_multiple_of(width) && deviations.len() == width,
        "the rows do not match the {width} columns"
    );
    let strips = means.chunks_mut(STRIP).zip(deviations.chunks_mut(STRIP)).enumerate();
    let nanoseconds = rows.len() / VALUES_A_NANOSECOND;
    workers.run(nanoseconds, strips, |(), (strip, (means, deviations)), _| {
        vectorized!(_ => strip_moments(rows, width, strip * STRIP, means, deviations));
        Ok(())
    })
}

#[inline(always)]
fn strip_moments(
    rows: &[f32],
    width: usize,
    first_column: usize,
    means: &mut [f32],
    deviations: &mut [f32],
) {
    let count = (rows.len() / width) as f64;
    let columns = first_column..first_column + means.len();

    // Values are measured from the first row's, so that one pass loses no digits to their level.
    let origins = &rows[columns.clone()];
    let mut sums = [0.0; STRIP];
    let mut squares = [0.0; STRIP];
    for row in rows.chunks_exact(width) {
        let row = &row[columns.clone()];
        prefetch_all(row.as_ptr().wrapping_add(width), row.len());
        let totals = sums.iter_mut().zip(&mut squares);
        for ((sum, square), (value, origin)) in totals.zip(row.iter().zip(origins)) {
            let rise = f64::from(value - origin);
            *sum += rise;
            *square += rise * rise;
        }
    }
    for (column, &origin) in origins.iter().enumerate() {
        let rise = sums[column] / count;
        means[column] = (f64::from(origin) + rise) as f32;
        deviations[column] = (squares[column] / count - rise * rise).max(0.0).sqrt() as f32;
    }
}

/// Adds each of `rows`, times its share, to the row of `out` that its class numbers.
pub fn add_by_class(
    rows: &[f32],
    classes: &[usize],
    shares: &[f32],
    mut out: ArrayViewMut2<f32>,
    workers: &Workers,
) -> Result<()> {
    let (count, width) = out.dim();
    let is_matched = rows.len() == classes.len() * width && shares.len() == classes.len();
    ensure!(is_matched && out.is_standard_layout(), "the rows do not match the {width} columns");
    ensure!(classes.iter().all(|&class| class < count), "there are only {count} classes");
    let strips = out.axis_chunks_iter_mut(Axis(1), STRIP).enumerate();
    workers.run(rows.len() / VALUES_A_NANOSECOND, strips, |(), (strip, mut out), _| {
        for ((row, &class), &share) in rows.chunks_exact(width).zip(classes).zip(shares) {
            let sums = out.row_mut(class).into_slice().unwrap_or_default();
            let values = &row[strip * STRIP..][..sums.len()];
            prefetch_all(values.as_ptr().wrapping_add(width), values.len());
            vectorized!(_ => for (sum, value) in sums.iter_mut().zip(values) {
                *sum += share * value;
            });
        }
        Ok(())
    })
}

/// Turns each row into `(row - means) * scale`, and writes its new squared length.
pub fn standardise(
    rows: &mut [f32],
    means: &[f32],
    scale: &[f32],
    squared_lengths: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    let width = means.len();
    ensure!(
        width > 0 && scale.len() == width && rows.len() == width * squared_lengths.len(),
        "the rows do not match the {width} columns"
    );
    let nanoseconds = rows.len() / VALUES_A_NANOSECOND;
    let tasks = rows.chunks_exact_mut(width).zip(squared_lengths);
    workers.run(nanoseconds, tasks, |(), (row, squared_length), _| {
        *squared_length = vectorized!(simd => standardise_row(simd, row, means, scale));
        Ok(())
    })
}

#[inline(always)]
fn standardise_row<S: Simd>(simd: S, row: &mut [f32], means: &[f32], scale: &[f32]) -> f64 {
    for ((value, mean), factor) in row.iter_mut().zip(means).zip(scale) {
        *value = (*value - mean) * factor;
    }
    dot_single(simd, row, row).into()
}
