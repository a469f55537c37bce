//! Ridge regression on the active examples, by conjugate gradients or directly.
//!
//! Conjugate gradients need a few steps while the margin is soft. A hard margin on classes that
//! overlap takes them thousands, and there a factorisation is many times quicker.

use fearless_simd::Simd;

use super::direct::DirectSolver;
use super::kernel::{ActiveSet, Kernel};
use crate::Result;
use crate::linear::dot;
use crate::simd::vectorized;
use crate::workers::{Cancellation, memory};

/// A solve that needs more steps is carried on by the next Newton step.
const MAX_STEPS: usize = 1000;

/// Factoring takes about as long as one step of conjugate gradients for every so many unknowns.
const UNKNOWNS_PER_STEP: usize = 8;

/// A soft margin takes fewer steps than this. It stays with conjugate gradients even in a small
/// system, where either method takes microseconds.
const STEPS_ALWAYS_TRIED: usize = 64;

/// Decision values are found to this share of a typical slack, which is how far an active example
/// lies inside the margin. The slack shrinks as C grows, so a fixed tolerance would not do.
const RELATIVE_TOLERANCE: f64 = 0.01;

/// However soft the margin, the tolerance is no looser than for this slack.
const LARGEST_SLACK: f64 = 0.1;

/// However hard the margin, the tolerance stays above the rounding of the products.
const LEAST_TOLERANCE: f64 = 1e-9;

/// With more active examples, one step takes long enough to be worth a check for Ctrl-C.
const MOST_UNCHECKED_EXAMPLES: usize = 256;

/// The system (K + αI) β = y, where K is the kernel matrix of the active examples.
pub(super) struct RidgeSystem<'a> {
    pub kernel: Kernel<'a>,
    pub alpha: f64,
    /// y, for all the examples.
    pub signs: &'a [f64],
}

/// What a solve tries first.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    ConjugateGradients,
    Factorisation,
}

pub(super) struct RidgeSolution {
    /// β for the active examples, extended.
    pub coefficients: Vec<f64>,
    /// The accuracy that was asked of the decision values.
    pub tolerance: f64,
    /// Whether that accuracy was reached.
    pub has_converged: bool,
}

impl RidgeSystem<'_> {
    /// Solves the system from `start`, which has a coefficient for each of all the examples.
    ///
    /// Once conjugate gradients have cost as much as factoring would, `method` is changed. It can
    /// stay so for the rest of a path, since a larger C only makes the system harder for them.
    pub fn solve(
        &self,
        start: &[f64],
        method: &mut Method,
        active: &ActiveSet,
        cancellation: &Cancellation,
    ) -> Result<RidgeSolution> {
        let mut start = memory::collect(active.indices.iter().map(|&example| start[example]))?;
        let Some(unknowns) = self.direct_solver(active).unknowns() else {
            return self.iterate(start, MAX_STEPS, active, cancellation);
        };
        if *method == Method::ConjugateGradients {
            let affordable_steps = (unknowns / UNKNOWNS_PER_STEP).max(STEPS_ALWAYS_TRIED);
            let attempt = self.iterate(start, affordable_steps, active, cancellation)?;
            if attempt.has_converged {
                return Ok(attempt);
            }
            *method = Method::Factorisation;
            start = attempt.coefficients;
            start.truncate(active.indices.len());
        }
        let solution = self.direct_solver(active).solve(self.signs, cancellation)?;
        // This checks the solution's residual, and mends it if rounding has spoilt it.
        self.iterate(solution.unwrap_or(start), MAX_STEPS, active, cancellation)
    }

    fn direct_solver<'a>(&'a self, active: &'a ActiveSet) -> DirectSolver<'a> {
        DirectSolver { kernel: self.kernel, active: &active.indices, alpha: self.alpha }
    }

    fn iterate(
        &self,
        start: Vec<f64>,
        max_steps: usize,
        active: &ActiveSet,
        cancellation: &Cancellation,
    ) -> Result<RidgeSolution> {
        let mut search = self.begin(start, active)?;
        let mut steps = 0;
        loop {
            if steps == 0 || active.indices.len() > MOST_UNCHECKED_EXAMPLES {
                cancellation.check()?;
            }
            let tolerance = self.tolerance(&search.coefficients[..search.size]);
            let has_converged = search.mean_square_residual.sqrt() <= tolerance;
            if has_converged || steps == max_steps {
                let coefficients = search.coefficients;
                return Ok(RidgeSolution { coefficients, tolerance, has_converged });
            }
            let ConjugateGradients { direction, product, .. } = &mut search;
            vectorized!(simd => active.multiply(simd, self.kernel, direction, product));
            vectorized!(simd => search.step(simd, self.alpha));
            steps += 1;
        }
    }

    fn begin(&self, start: Vec<f64>, active: &ActiveSet) -> Result<ConjugateGradients> {
        let coefficients = active.extend(self.kernel, start)?;
        let mut product = memory::zeros(coefficients.len())?;
        vectorized!(simd => active.multiply(simd, self.kernel, &coefficients, &mut product));
        let residual_of = |(k, &example): (usize, &usize)| {
            self.signs[example] - product[k] - self.alpha * coefficients[k]
        };
        let residual = memory::collect(active.indices.iter().enumerate().map(residual_of))?;
        let mean_square_residual = vectorized!(simd => mean_square(simd, &residual));
        let residual = active.extend(self.kernel, residual)?;
        Ok(ConjugateGradients {
            size: active.indices.len(),
            mean_square_residual,
            direction: memory::copied(&residual)?,
            coefficients,
            residual,
            product,
        })
    }

    fn tolerance(&self, coefficients: &[f64]) -> f64 {
        // At the solution, an example's slack is α times the size of its coefficient.
        let typical_slack =
            self.alpha * vectorized!(simd => mean_square(simd, coefficients)).sqrt();
        (RELATIVE_TOLERANCE * typical_slack.min(LARGEST_SLACK)).max(LEAST_TOLERANCE)
    }
}

/// The vectors of the method, all extended.
struct ConjugateGradients {
    /// The number of active examples. Inner products leave out the extension that follows them.
    size: usize,
    coefficients: Vec<f64>,
    residual: Vec<f64>,
    mean_square_residual: f64,
    direction: Vec<f64>,
    /// The kernel matrix times the direction.
    product: Vec<f64>,
}

impl ConjugateGradients {
    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, alpha: f64) {
        add_scaled(&mut self.product, alpha, &self.direction);
        let square_residual = self.mean_square_residual * self.size as f64;
        let length =
            square_residual / dot(simd, &self.direction[..self.size], &self.product[..self.size]);
        add_scaled(&mut self.coefficients, length, &self.direction);
        add_scaled(&mut self.residual, -length, &self.product);

        let previous = self.mean_square_residual;
        self.mean_square_residual = mean_square(simd, &self.residual[..self.size]);
        let momentum = self.mean_square_residual / previous;
        for (direction, residual) in self.direction.iter_mut().zip(&self.residual) {
            *direction = residual + momentum * *direction;
        }
    }
}

#[inline(always)]
fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

#[inline(always)]
fn mean_square<S: Simd>(simd: S, values: &[f64]) -> f64 {
    dot(simd, values, values) / values.len().max(1) as f64
}
