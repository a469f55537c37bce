//! A linear SVM with the squared hinge loss, one class against the rest.
//!
//! It follows a rising path of penalties from warm starts, and shares one Gram matrix between
//! every fold, class and penalty, which is what makes the paper's search cheap.

mod kernel;
mod newton;

pub use kernel::Examples;
use kernel::Kernel;
use newton::Machine;

use crate::error::ensure;
use crate::{Result, Workers};

/// A labelled training set.
#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// The examples.
    pub examples: Examples<'a>,
    /// Each example's class, counted from 0.
    pub labels: &'a [usize],
    /// The classes that each get a machine against the rest.
    pub targets: &'a [usize],
    /// The value of the constant feature whose weight is the intercept.
    pub intercept_scaling: f64,
    /// The path of values of C, in rising order.
    pub penalties: &'a [f64],
}

impl Problem<'_> {
    fn kernel(&self) -> Result<Kernel<'_>> {
        let count = self.labels.len();
        let fits = match self.examples {
            Examples::Gram(gram) => gram.len() == count * count,
            Examples::Features(features) => features.len().is_multiple_of(count),
        };
        ensure!(count > 0 && fits, "the examples do not match the {count} labels");
        ensure!(
            !self.penalties.is_empty() && self.penalties.iter().all(|c| (1e-12..=1e12).contains(c)),
            "values of C must be from 1e-12 to 1e12, got {:?}",
            self.penalties
        );
        Ok(Kernel { examples: self.examples, count, constant: self.intercept_scaling.powi(2) })
    }

    fn signs(&self, target: usize) -> impl Iterator<Item = f64> {
        self.labels.iter().map(move |&label| if label == target { 1.0 } else { -1.0 })
    }

    /// Fills `out`, of shape (targets, examples), with the coefficients under which the
    /// examples sum to each machine's weights, at the last penalty.
    pub fn fit(&self, out: &mut [f64], workers: &Workers) -> Result<()> {
        let kernel = self.kernel()?;
        ensure!(out.len() == self.targets.len() * kernel.count, "out has the wrong size");
        let cost = 20 * self.penalties.len() * kernel.count.pow(2);
        workers.fill_rows(out, kernel.count, cost, |columns, index, coefficients, cancellation| {
            let mut machine = Machine::new(kernel, self.signs(self.targets[index]).collect());
            self.penalties
                .iter()
                .try_for_each(|&penalty| machine.fit(penalty, columns, cancellation))?;
            coefficients.copy_from_slice(&machine.coefficients);
            Ok(())
        })
    }

    /// Fills `out`, of shape (targets, examples, penalties), with each example's decision
    /// values from the machines that were trained without its fold.
    pub fn cross_validate(
        &self,
        folds: &[usize],
        out: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        let (kernel, steps) = (self.kernel()?, self.penalties.len());
        let (count, fold_count) = (kernel.count, folds.iter().max().map_or(0, |last| last + 1));
        ensure!(folds.len() == count && fold_count <= count, "each example needs a fold");
        ensure!(out.len() == self.targets.len() * count * steps, "out has the wrong size");

        let mut tasks = Vec::new();
        tasks.resize_with(self.targets.len() * fold_count, Vec::new);
        for (index, path) in out.chunks_exact_mut(steps).enumerate() {
            let (target, example) = (index / count, index % count);
            tasks[target * fold_count + folds[example]].push((example, path));
        }
        let cost = tasks.len().saturating_mul(20 * steps * count.pow(2));
        workers.run(
            cost,
            tasks.into_iter().enumerate(),
            |columns, (task, mut held_out), cancellation| {
                let mut signs: Vec<f64> = self.signs(self.targets[task / fold_count]).collect();
                held_out.iter().for_each(|&(example, _)| signs[example] = 0.0);
                let mut machine = Machine::new(kernel, signs);
                for (step, &penalty) in self.penalties.iter().enumerate() {
                    machine.fit(penalty, columns, cancellation)?;
                    for (example, path) in &mut held_out {
                        path[step] = machine.decisions[*example];
                    }
                }
                Ok(())
            },
        )
    }
}
