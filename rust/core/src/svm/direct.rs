//! Ridge regression on the active examples by a factorisation, in its dual or its primal form.

use ndarray::{Array2, ArrayViewMut1, ArrayViewMut2, Axis, s};

use super::kernel::{Examples, Kernel};
use super::products::{add_rows, add_weighted_sums, row_of};
use crate::linear::{Cholesky, add_precise_gram};
use crate::simd::vectorized;
use crate::workers::{Cancellation, memory};
use crate::{Result, Workers};

/// The most unknowns that are factored. Their matrix and its factor take 200 MB, on each thread.
const MAX_UNKNOWNS: usize = 4096;

/// Inner products of features are summed over this many terms between checks for Ctrl-C.
const TERMS_AT_ONCE: usize = 256;

/// The system (K + αI) β = y on the active examples, where K = XXᵀ and X has the constant feature.
pub(super) struct DirectSolver<'a> {
    pub kernel: Kernel<'a>,
    pub active: &'a [usize],
    pub alpha: f64,
}

impl DirectSolver<'_> {
    /// The size of the smaller form of the system, or `None` if it is too large to be factored.
    pub fn unknowns(&self) -> Option<usize> {
        let unknowns = match self.kernel.examples {
            Examples::Gram(_) => self.active.len(),
            Examples::Features(_) => self.active.len().min(self.kernel.width() + 1),
        };
        (unknowns <= MAX_UNKNOWNS).then_some(unknowns)
    }

    /// Returns β, or `None` if α is lost in the rounding. `signs` is y for all the examples.
    pub fn solve(&self, signs: &[f64], cancellation: &Cancellation) -> Result<Option<Vec<f64>>> {
        let targets = memory::collect(self.active.iter().map(|&example| signs[example]))?;
        let kernel_matrix = match self.kernel.examples {
            Examples::Gram(gram) => self.gather(gram)?,
            Examples::Features(features) if self.active.len() > self.kernel.width() => {
                return self.solve_primal(features, &targets, cancellation);
            }
            Examples::Features(features) => {
                let shape = (self.active.len(), self.kernel.width() + 1);
                inner_products(shape, |k, column| self.entry(features, k, column), cancellation)?
            }
        };
        self.solve_regularised(kernel_matrix, targets, cancellation)
    }

    /// Finds the weights from (XᵀX + αI) w = Xᵀy, and then β = (y − Xw) / α.
    fn solve_primal(
        &self,
        features: &[f32],
        targets: &[f64],
        cancellation: &Cancellation,
    ) -> Result<Option<Vec<f64>>> {
        let width = self.kernel.width();
        let constant_feature = self.kernel.constant.sqrt();
        let row = |k: usize| row_of(features, width, self.active[k]);
        let mut correlations = memory::zeros(width + 1)?;
        add_rows(row, targets, &mut correlations[..width]);
        correlations[width] = constant_feature * targets.iter().sum::<f64>();

        let shape = (width + 1, self.active.len());
        let matrix =
            inner_products(shape, |column, k| self.entry(features, k, column), cancellation)?;
        let Some(weights) = self.solve_regularised(matrix, correlations, cancellation)? else {
            return Ok(None);
        };
        let mut decisions = memory::filled(constant_feature * weights[width], targets.len())?;
        vectorized!(simd => add_weighted_sums(simd, row, &weights[..width], &mut decisions));
        let residuals = targets.iter().zip(decisions).map(|(target, decision)| target - decision);
        memory::collect(residuals.map(|residual| residual / self.alpha)).map(Some)
    }

    /// Solves (`matrix` + αI) x = `values`.
    fn solve_regularised(
        &self,
        mut matrix: Array2<f64>,
        mut values: Vec<f64>,
        cancellation: &Cancellation,
    ) -> Result<Option<Vec<f64>>> {
        matrix.diag_mut().map_inplace(|entry| *entry += self.alpha);
        let entry = |row: usize, column: usize| matrix[[column, row]];
        let Some(factor) = Cholesky::of(values.len(), entry, cancellation)? else {
            return Ok(None);
        };
        factor.solve(ArrayViewMut1::from(&mut values).insert_axis(Axis(1)), cancellation)?;
        Ok(Some(values))
    }

    /// K, from the Gram matrix of all the examples.
    fn gather(&self, gram: &[f64]) -> Result<Array2<f64>> {
        let mut matrix = memory::zeros_array((self.active.len(), self.active.len()))?;
        for (out, &example) in matrix.rows_mut().into_iter().zip(self.active) {
            let row = row_of(gram, self.kernel.count, example);
            for (entry, &other) in out.into_iter().zip(self.active) {
                *entry = row[other] + self.kernel.constant;
            }
        }
        Ok(matrix)
    }

    /// One entry of X, whose last column is the constant feature.
    fn entry(&self, features: &[f32], k: usize, column: usize) -> f32 {
        let row = row_of(features, self.kernel.width(), self.active[k]);
        row.get(column).copied().unwrap_or(self.kernel.constant.sqrt() as f32)
    }
}

/// The inner products of the rows of a matrix that is given by its shape and its entries.
fn inner_products(
    (rows, columns): (usize, usize),
    entry: impl Fn(usize, usize) -> f32,
    cancellation: &Cancellation,
) -> Result<Array2<f64>> {
    let mut products = memory::zeros_array((rows, rows))?;
    let mut buffer = memory::zeros_array((rows, TERMS_AT_ONCE))?;
    for first in (0..columns).step_by(TERMS_AT_ONCE) {
        cancellation.check()?;
        let mut part: ArrayViewMut2<f32> =
            buffer.slice_mut(s![.., ..TERMS_AT_ONCE.min(columns - first)]);
        for ((row, column), value) in part.indexed_iter_mut() {
            *value = entry(row, first + column);
        }
        // The other threads have SVMs of their own.
        add_precise_gram(part.view(), products.view_mut(), &Workers::new(Some(1)))?;
    }
    Ok(products)
}
