//! One two-class problem, by the finite Newton method of Keerthi and DeCoste.
//!
//! On the examples inside the margin, the squared hinge loss is ridge regression. Each round
//! solves that by conjugate gradients, and moves as far towards it as lowers the true loss.

use super::kernel::{ActiveKernel, Kernel};
use crate::Result;
use crate::linear::dot;
use crate::simd::vectorized;
use crate::workers::Cancellation;

const MOST_ROUNDS: usize = 60;
const MOST_CONJUGATE_STEPS: usize = 1000;

/// Margins are found to this share of a typical support vector's slack.
const TOLERANCE: f64 = 0.01;

pub(super) struct Machine<'a> {
    kernel: Kernel<'a>,
    /// +1 or −1 for a training example, and 0 for one that is left out.
    signs: Vec<f64>,
    /// The weight vector is the examples' sum under these coefficients.
    pub coefficients: Vec<f64>,
    /// Every example's decision value, those left out too.
    pub decisions: Vec<f64>,
}

impl<'a> Machine<'a> {
    pub fn new(kernel: Kernel<'a>, signs: Vec<f64>) -> Self {
        let zeros = vec![0.0; signs.len()];
        Machine { kernel, signs, coefficients: zeros.clone(), decisions: zeros }
    }

    /// Minimises ½‖w‖² + `penalty` Σ max(0, 1 − y f)², starting from the present solution.
    pub fn fit(
        &mut self,
        penalty: f64,
        columns: &mut ActiveKernel,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let (count, ridge) = (self.signs.len(), 0.5 / penalty);
        let (mut proposal, mut proposed) = (vec![0.0; count], vec![0.0; count]);
        for _ in 0..MOST_ROUNDS {
            let is_inside =
                |i: usize| self.signs[i] != 0.0 && self.signs[i] * self.decisions[i] < 1.0;
            columns.activate(self.kernel, (0..count).filter(|&i| is_inside(i)));
            let (solution, tolerance) = self.solve_ridge(ridge, columns, cancellation)?;
            columns.multiply(self.kernel, &solution, &mut proposed);
            proposal.fill(0.0);
            columns.active.iter().zip(solution).for_each(|(&i, value)| proposal[i] = value);

            let is_optimal = (0..count).filter(|&i| self.signs[i] != 0.0).all(|i| {
                let slack = 1.0 - self.signs[i] * proposed[i];
                if is_inside(i) { slack >= -3.0 * tolerance } else { slack <= 3.0 * tolerance }
            });
            let step = if is_optimal { 1.0 } else { self.best_step(&proposal, &proposed, ridge) };
            for i in 0..count {
                self.coefficients[i] += step * (proposal[i] - self.coefficients[i]);
                self.decisions[i] += step * (proposed[i] - self.decisions[i]);
            }
            if is_optimal || step == 0.0 {
                break;
            }
        }
        Ok(())
    }

    /// Solves (K + ridge I) β = y on the active examples. Returns β and the margins' accuracy.
    fn solve_ridge(
        &self,
        ridge: f64,
        columns: &mut ActiveKernel,
        cancellation: &Cancellation,
    ) -> Result<(Vec<f64>, f64)> {
        let mut solution: Vec<f64> = columns.active.iter().map(|&i| self.coefficients[i]).collect();
        let size = solution.len();
        let mut product = vec![0.0; size];
        columns.multiply(self.kernel, &solution, &mut product);
        let mut residual: Vec<f64> = (0..size)
            .map(|k| self.signs[columns.active[k]] - product[k] - ridge * solution[k])
            .collect();
        let mut direction = residual.clone();
        let mean_square =
            |values: &[f64]| vectorized!(simd => dot(simd, values, values)) / size.max(1) as f64;
        let (mut error, mut tolerance) = (mean_square(&residual), 0.0);
        for step in 0..MOST_CONJUGATE_STEPS {
            let slack = ridge * mean_square(&solution).sqrt();
            tolerance = (TOLERANCE * slack.min(0.1)).max(self.kernel.precision());
            if error.sqrt() <= tolerance {
                break;
            }
            if size > 256 || step == 0 {
                cancellation.check()?;
            }
            columns.multiply(self.kernel, &direction, &mut product);
            vectorized!(simd => {
                product.iter_mut().zip(&direction).for_each(|(value, d)| *value += ridge * d);
                let length = error * size as f64 / dot(simd, &direction, &product);
                solution.iter_mut().zip(&direction).for_each(|(value, d)| *value += length * d);
                residual.iter_mut().zip(&product).for_each(|(value, p)| *value -= length * p);
                let previous = std::mem::replace(&mut error, mean_square(&residual));
                let kept = error / previous;
                direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + kept * *d);
            });
        }
        Ok((solution, tolerance))
    }

    /// Where the loss is least on the line to a proposal. Its slope is piecewise linear, so
    /// Newton's method finds the zero in a few steps, and bisection keeps it in bounds.
    fn best_step(&self, proposal: &[f64], proposed: &[f64], ridge: f64) -> f64 {
        let (mut base_slope, mut base_curvature) = (0.0, 0.0);
        for (i, &coefficient) in self.coefficients.iter().enumerate() {
            let rise = proposed[i] - self.decisions[i];
            base_slope += ridge * coefficient * rise;
            base_curvature += ridge * (proposal[i] - coefficient) * rise;
        }
        let (mut low, mut high, mut step) = (0.0, 1.0, 0.0);
        for _ in 0..40 {
            let (mut slope, mut curvature) = (base_slope + step * base_curvature, base_curvature);
            for ((sign, decision), proposed) in self.signs.iter().zip(&self.decisions).zip(proposed)
            {
                let rise = sign * (proposed - decision);
                let slack = 1.0 - sign * decision - step * rise;
                let rise = if slack > 0.0 { rise } else { 0.0 };
                (slope, curvature) = (slope - slack * rise, curvature + rise * rise);
            }
            *(if slope < 0.0 { &mut low } else { &mut high }) = step;
            let newton = (step - slope / curvature).min(1.0);
            let next =
                if (low..=high).contains(&newton) { newton } else { f64::midpoint(low, high) };
            if (next - step).abs() <= 1e-9 * step {
                break;
            }
            step = next;
        }
        step
    }
}
