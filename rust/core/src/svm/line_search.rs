//! The least objective on the line from one solution of an SVM to another.

/// Bisection alone would reach the tolerance in 30 steps.
const MAX_STEPS: usize = 40;
const RELATIVE_TOLERANCE: f64 = 1e-9;

/// A solution of a two-class SVM. Both vectors have one value an example.
pub(super) struct Solution {
    /// The weight vector is the sum of the examples times these.
    pub dual_coefficients: Vec<f64>,
    /// The decision values, also of the examples that are left out of training.
    pub decisions: Vec<f64>,
}

/// The objective along a line, as a function of the step: 0 at `from` and 1 at `to`.
pub(super) struct Line<'a> {
    pub from: &'a Solution,
    pub to: &'a Solution,
    pub signs: &'a [f64],
    /// The objective is α‖w‖² + Σ slack².
    pub alpha: f64,
}

/// The first and second derivatives of half the objective with respect to the step.
#[derive(Clone, Copy, Default)]
struct Derivatives {
    slope: f64,
    curvature: f64,
}

impl Line<'_> {
    /// The step, from 0 to 1, with the least objective. The slope is piecewise linear, so Newton's
    /// method finds its zero in a few steps, and bisection keeps it in bounds.
    pub fn best_step(&self) -> f64 {
        let regulariser = self.regulariser_at_start();
        let mut bracket = 0.0..=1.0;
        let mut step = 0.0;
        for _ in 0..MAX_STEPS {
            let Derivatives { slope, curvature } = self.derivatives(step, regulariser);
            bracket = if slope < 0.0 { step..=*bracket.end() } else { *bracket.start()..=step };
            let mut next = (step - slope / curvature).min(1.0);
            if !bracket.contains(&next) {
                next = f64::midpoint(*bracket.start(), *bracket.end());
            }
            if (next - step).abs() <= RELATIVE_TOLERANCE * step {
                break;
            }
            step = next;
        }
        step
    }

    /// The part of α‖w‖², where ‖w‖² is the sum of the coefficients times the decision values.
    fn regulariser_at_start(&self) -> Derivatives {
        let mut sum = Derivatives::default();
        for (example, &coefficient) in self.from.dual_coefficients.iter().enumerate() {
            let decision_change = self.to.decisions[example] - self.from.decisions[example];
            let coefficient_change = self.to.dual_coefficients[example] - coefficient;
            sum.slope += self.alpha * coefficient * decision_change;
            sum.curvature += self.alpha * coefficient_change * decision_change;
        }
        sum
    }

    fn derivatives(&self, step: f64, regulariser: Derivatives) -> Derivatives {
        let mut sum = regulariser;
        sum.slope += step * regulariser.curvature;
        let ends = self.from.decisions.iter().zip(&self.to.decisions);
        for (sign, (from, to)) in self.signs.iter().zip(ends) {
            let margin_change = sign * (to - from);
            let slack = 1.0 - sign * from - step * margin_change;
            // An example outside the margin has no loss. Adding zero is quicker than a branch.
            let rate = if slack > 0.0 { margin_change } else { 0.0 };
            sum.slope -= slack * rate;
            sum.curvature += rate * rate;
        }
        sum
    }
}

impl Solution {
    /// Moves by a share of the way to another solution.
    pub fn move_towards(&mut self, other: &Solution, step: f64) {
        let coefficients = self.dual_coefficients.iter_mut().zip(&other.dual_coefficients);
        let decisions = self.decisions.iter_mut().zip(&other.decisions);
        for (value, goal) in coefficients.chain(decisions) {
            *value += step * (goal - *value);
        }
    }
}
