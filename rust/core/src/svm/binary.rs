//! One two-class SVM, by the finite Newton method of Keerthi and DeCoste.
//!
//! On the examples inside the margin, the squared hinge loss is that of ridge regression. Each
//! Newton step solves that regression, and moves as far towards it as lowers the true objective.

use super::kernel::{ActiveSet, Kernel};
use super::line_search::{Line, Solution};
use super::ridge::{Method, RidgeSystem};
use crate::Result;
use crate::simd::vectorized;
use crate::workers::{Cancellation, memory};

/// The ridge's tolerance bounds the root mean square error, so one example may be off by more:
/// it counts as having crossed the margin only when it is this many tolerances past it.
const TOLERANCES_TO_CROSS: f64 = 3.0;

pub(super) struct BinarySvm<'a> {
    kernel: Kernel<'a>,
    /// +1 or −1 for a training example, and 0 for one that is left out.
    signs: Vec<f64>,
    max_iter: usize,
    method: Method,
    current: Solution,
    /// The ridge regression's solution, which the current one moves towards.
    proposal: Solution,
}

impl<'a> BinarySvm<'a> {
    pub fn new(kernel: Kernel<'a>, signs: Vec<f64>, max_iter: usize) -> Result<Self> {
        let current = zero_solution(signs.len())?;
        let proposal = zero_solution(signs.len())?;
        let method = Method::ConjugateGradients;
        Ok(BinarySvm { kernel, signs, max_iter, method, current, proposal })
    }

    pub fn dual_coefficients(&self) -> &[f64] {
        &self.current.dual_coefficients
    }

    pub fn decisions(&self) -> &[f64] {
        &self.current.decisions
    }

    /// Minimises ½‖w‖² + C Σ max(0, 1 − y f)², starting from the present solution. Returns
    /// whether it converged, rather than stopped at `max_iter`.
    pub fn fit(
        &mut self,
        c: f64,
        active: &mut ActiveSet,
        cancellation: &Cancellation,
    ) -> Result<bool> {
        let alpha = 0.5 / c;
        for _ in 0..self.max_iter {
            active.select(self.kernel, |example| self.is_inside_margin(example))?;
            let system = RidgeSystem { kernel: self.kernel, alpha, signs: &self.signs };
            let start = &self.current.dual_coefficients;
            let ridge = system.solve(start, &mut self.method, active, cancellation)?;
            self.propose(&ridge.coefficients, active);

            if ridge.has_converged && self.proposal_keeps_active_set(ridge.tolerance) {
                self.current.move_towards(&self.proposal, 1.0);
                return Ok(true);
            }
            let line = Line { from: &self.current, to: &self.proposal, signs: &self.signs, alpha };
            let step = line.best_step();
            if step == 0.0 {
                return Ok(ridge.has_converged);
            }
            self.current.move_towards(&self.proposal, step);
        }
        Ok(false)
    }

    fn is_inside_margin(&self, example: usize) -> bool {
        let sign = self.signs[example];
        sign != 0.0 && sign * self.current.decisions[example] < 1.0
    }

    /// Sets the proposal from the extended coefficients of the active examples.
    fn propose(&mut self, coefficients: &[f64], active: &ActiveSet) {
        let decisions = &mut self.proposal.decisions;
        vectorized!(simd => active.decide(simd, self.kernel, coefficients, decisions));
        self.proposal.dual_coefficients.fill(0.0);
        for (&example, &coefficient) in active.indices.iter().zip(coefficients) {
            self.proposal.dual_coefficients[example] = coefficient;
        }
    }

    /// Whether the proposal leaves each example on its side of the margin, and so is the optimum.
    fn proposal_keeps_active_set(&self, tolerance: f64) -> bool {
        let allowance = TOLERANCES_TO_CROSS * tolerance;
        let mut trained = (0..self.signs.len()).filter(|&example| self.signs[example] != 0.0);
        trained.all(|example| {
            let slack = 1.0 - self.signs[example] * self.proposal.decisions[example];
            if self.is_inside_margin(example) { slack >= -allowance } else { slack <= allowance }
        })
    }
}

fn zero_solution(examples: usize) -> Result<Solution> {
    Ok(Solution {
        dual_coefficients: memory::zeros(examples)?,
        decisions: memory::zeros(examples)?,
    })
}
