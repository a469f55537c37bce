//! Ridge regression in its dual form, and its residuals under cross-validation.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

use super::cholesky::Cholesky;
use crate::error::ensure;
use crate::workers::Cancellation;
use crate::workers::memory;
use crate::{Error, Result, Workers};

/// The matrix of a ridge: a kernel, with a constant feature and a penalty for each example.
pub struct DualSystem<'a> {
    /// The inner products of the examples, row after row.
    pub kernel: &'a [f64],
    /// The square of the feature whose coefficient is the intercept.
    pub constant: f64,
    /// What is added to each entry of the diagonal.
    pub penalties: &'a [f64],
}

impl DualSystem<'_> {
    /// Replaces `targets`, of shape (examples, outputs), by their dual coefficients.
    pub fn solve(&self, targets: ArrayViewMut2<f64>, workers: &Workers) -> Result<()> {
        workers.alone(|cancellation| {
            self.factorise(targets.nrows(), cancellation)?.solve(targets, cancellation)
        })
    }

    /// For each fold, gives its examples' residuals under the model that is fitted without them.
    ///
    /// No such model need be fitted. With G the inverse of the whole system, the residuals of the
    /// examples B are G\[B, B\]⁻¹ times their dual coefficients (An, Liu and Venkatesh, 2007).
    pub fn held_out_residuals(
        &self,
        targets: ArrayView2<f64>,
        folds: &[Vec<usize>],
        workers: &Workers,
    ) -> Result<Vec<Array2<f64>>> {
        let count = targets.nrows();
        let is_sound = |rows: &Vec<usize>| {
            rows.is_sorted_by(|a, b| a < b) && rows.last().is_none_or(|&last| last < count)
        };
        ensure!(folds.iter().all(is_sound), "a fold's rows must rise, and be under {count}");
        let mut dual = memory::zeros_array(targets.raw_dim())?;
        dual.assign(&targets);
        let factor = workers.alone(|cancellation| self.factorise(count, cancellation))?;
        workers.alone(|cancellation| factor.solve(dual.view_mut(), cancellation))?;

        let mut residuals = memory::collect(folds.iter().map(|rows| dual.select(Axis(0), rows)))?;
        let cost = folds.iter().map(|rows| factor.cost_of_inverse(rows.len())).sum();
        workers.run(cost, folds.iter().zip(&mut residuals), |(), (rows, out), cancellation| {
            let block = factor.inverse_block(rows)?;
            let entry = |row: usize, column: usize| block[[row.max(column), row.min(column)]];
            let block = Cholesky::of(rows.len(), entry, cancellation)?.ok_or_else(singular)?;
            block.solve(out.view_mut(), cancellation)
        })?;
        Ok(residuals)
    }

    fn factorise(&self, count: usize, cancellation: &Cancellation) -> Result<Cholesky> {
        let is_matched = self.kernel.len() == count * count && self.penalties.len() == count;
        ensure!(is_matched, "the system does not match the {count} examples");
        let entry = |row: usize, column: usize| {
            let penalty = if row == column { self.penalties[row] } else { 0.0 };
            self.kernel[column * count + row] + self.constant + penalty
        };
        Cholesky::of(count, entry, cancellation)?.ok_or_else(singular)
    }
}

fn singular() -> Error {
    Error::Invalid("the ridge's system is not positive definite".into())
}
