//! Solving a symmetric positive definite system directly.
//!
//! nalgebra's factorisation works one column at a time and cannot be interrupted. This one spends
//! most of its time in matrix products.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayViewMut2, Axis, s};

use super::products::add_rows;
use crate::simd::vectorized;
use crate::workers::Cancellation;
use crate::{Error, Result};

/// The rows that are factored together, after one matrix product has brought them up to date.
const PANEL: usize = 32;

/// Replaces `values` by the solution x of A x = `values`. A is the square `matrix`.
/// Returns false, and leaves `values` alone, if A is singular to within rounding.
pub(super) fn solve(
    matrix: Array2<f64>,
    values: &mut [f64],
    cancellation: &Cancellation,
) -> Result<bool> {
    let (mut matrix, _) = matrix.into_raw_vec_and_offset();
    let size = values.len();
    for first in (0..size).step_by(PANEL) {
        cancellation.check()?;
        let end = size.min(first + PANEL);
        update_panel(&mut matrix, size, first, end)?;
        if !vectorized!(_ => factor_panel(&mut matrix[first * size..end * size], size, first)) {
            return Ok(false);
        }
    }
    vectorized!(_ => substitute(&matrix, values));
    Ok(true)
}

/// A = UᵀU, where U takes the place of A's upper triangle. This takes what U's finished rows
/// contribute away from the rows `first..end`.
fn update_panel(matrix: &mut [f64], size: usize, first: usize, end: usize) -> Result<()> {
    let mut matrix = ArrayViewMut2::from_shape((size, size), matrix)
        .map_err(|error| Error::Invalid(error.to_string()))?;
    let (finished, mut panel) = matrix.slice_mut(s![..end, first..]).split_at(Axis(0), first);
    general_mat_mul(-1.0, &finished.slice(s![.., ..end - first]).t(), &finished, 1.0, &mut panel);
    Ok(())
}

/// Finishes the rows of one panel, which starts at the row `first`.
#[inline(always)]
fn factor_panel(panel: &mut [f64], size: usize, first: usize) -> bool {
    let mut factors = [0.0; PANEL];
    for index in 0..panel.len() / size {
        let diagonal = first + index;
        let (finished, rest) = panel.split_at_mut(index * size);
        let finished_row = |k: usize| &finished[k * size..][diagonal..size];
        for (k, factor) in factors[..index].iter_mut().enumerate() {
            *factor = -finished_row(k)[0];
        }
        let row = &mut rest[diagonal..size];
        add_rows(finished_row, &factors[..index], row);
        let scale = row[0].sqrt().recip();
        if !scale.is_finite() {
            return false;
        }
        for value in row {
            *value *= scale;
        }
    }
    true
}

/// Solves Uᵀz = `values` and then U x = z, in place.
#[inline(always)]
fn substitute(upper: &[f64], values: &mut [f64]) {
    let size = values.len();
    let row = |index: usize| &upper[index * size..][index..size];
    for index in 0..size {
        values[index] /= row(index)[0];
        let known = values[index];
        for (value, entry) in values[index + 1..].iter_mut().zip(&row(index)[1..]) {
            *value -= known * entry;
        }
    }
    for index in (0..size).rev() {
        let later = values[index + 1..].iter().zip(&row(index)[1..]);
        let known: f64 = later.map(|(value, entry)| value * entry).sum();
        values[index] = (values[index] - known) / row(index)[0];
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};

    use super::*;
    use crate::Workers;

    fn solved(matrix: &Array2<f64>, values: &mut [f64]) -> Result<bool> {
        Workers::default().alone(|cancellation| solve(matrix.clone(), values, cancellation))
    }

    #[test]
    fn the_solution_is_recovered_at_every_size_around_a_panel() -> Result<()> {
        for size in [0, 1, 2, PANEL - 1, PANEL, PANEL + 1, 3 * PANEL + 5] {
            let rows =
                Array2::from_shape_fn((size, 7), |(i, j)| ((1 + i * i + j * i) as f64).sin());
            let matrix = rows.dot(&rows.t()) + Array2::from_diag_elem(size, 0.01);
            let expected = Array1::from_shape_fn(size, |i| (i as f64).cos());
            let mut values = matrix.dot(&expected).to_vec();
            assert!(solved(&matrix, &mut values)?);
            assert!(values.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-9), "{size}");
        }
        Ok(())
    }

    #[test]
    fn a_singular_matrix_is_reported() -> Result<()> {
        let mut values = [1.0, 2.0];
        assert!(!solved(&Array2::ones((2, 2)), &mut values)?);
        assert_eq!(values, [1.0, 2.0]);
        Ok(())
    }
}
