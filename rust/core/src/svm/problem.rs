//! A training set of several classes: the SVMs that it needs, shared between threads.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

use super::binary::BinarySvm;
use super::kernel::{ActiveSet, Examples, Kernel};
use crate::error::ensure;
use crate::workers::Cancellation;
use crate::workers::memory::{self, TryGrow};
use crate::{Result, Workers};

/// Beyond these, one of the two terms of the objective is lost in the rounding of the other.
const C_RANGE: RangeInclusive<f64> = 1e-12..=1e12;

/// Roughly the nanoseconds that one value of C takes for each entry of the Gram matrix.
const NANOSECONDS_PER_ENTRY: usize = 20;

/// A labelled training set.
#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// The examples.
    pub examples: Examples<'a>,
    /// Each example's class, counted from 0.
    pub labels: &'a [usize],
    /// The classes that each get an SVM against the rest.
    pub positive_classes: &'a [usize],
    /// The value of the constant feature whose weight is the intercept.
    pub intercept_scaling: f64,
    /// The values of C, in rising order.
    pub c_values: &'a [f64],
    /// The most Newton steps for one value of C.
    pub max_iter: usize,
}

/// How the examples are split for cross-validation.
#[derive(Debug, Clone, Copy)]
pub struct Folds<'a> {
    /// For each example, the fold that tests it, counted from 0.
    pub tested_in: &'a [usize],
    /// Of shape (folds, examples): whether a fold trains on an example. Besides those that it
    /// tests, it may leave out others that are too much like them.
    pub trains_on: &'a [bool],
}

/// One SVM of a cross-validation.
struct FoldTask<'a> {
    positive_class: usize,
    trains_on: &'a [bool],
    held_out: Vec<HeldOut<'a>>,
}

/// An example that is left out of training, and the room for its decision value at each C.
type HeldOut<'a> = (usize, &'a mut [f64]);

/// For each value of C, whether every SVM has converged.
struct Convergence(Vec<AtomicBool>);

impl Convergence {
    fn new(c_values: &[f64]) -> Result<Self> {
        memory::collect(c_values.iter().map(|_| AtomicBool::new(true))).map(Self)
    }

    fn record(&self, c_index: usize, has_converged: bool) {
        self.0[c_index].fetch_and(has_converged, Ordering::Relaxed);
    }

    fn into_flags(self) -> Result<Vec<bool>> {
        memory::collect(self.0.into_iter().map(AtomicBool::into_inner))
    }
}

impl Problem<'_> {
    /// Fills `out`, of shape (positive classes, examples), with the dual coefficients at the last
    /// value of C: an SVM's weights are the sum of the examples times these. Returns whether the
    /// solver converged, for each value of C.
    pub fn fit(&self, out: &mut [f64], workers: &Workers) -> Result<Vec<bool>> {
        let kernel = self.kernel()?;
        ensure!(out.len() == self.positive_classes.len() * kernel.count, "out has the wrong size");
        let convergence = Convergence::new(self.c_values)?;
        let fit_one = |active: &mut ActiveSet, index, out: &mut [f64], stop: &Cancellation| {
            let signs = self.signs(self.positive_classes[index])?;
            let mut svm = BinarySvm::new(kernel, signs, self.max_iter)?;
            for (c_index, &c) in self.c_values.iter().enumerate() {
                convergence.record(c_index, svm.fit(c, active, stop)?);
            }
            out.copy_from_slice(svm.dual_coefficients());
            Ok(())
        };
        workers.fill_rows(out, kernel.count, self.nanoseconds_per_svm(), fit_one)?;
        convergence.into_flags()
    }

    /// Fills `out`, of shape (positive classes, examples, values of C), with each example's
    /// decision values from the SVMs that were trained without its fold. Returns whether the
    /// solver converged, for each value of C.
    pub fn cross_validate(
        &self,
        folds: Folds,
        out: &mut [f64],
        workers: &Workers,
    ) -> Result<Vec<bool>> {
        let kernel = self.kernel()?;
        let tasks = self.split_by_class_and_fold(folds, out)?;
        let cost = tasks.len().saturating_mul(self.nanoseconds_per_svm());
        let convergence = Convergence::new(self.c_values)?;
        workers.run(cost, tasks.into_iter(), |active, mut task, cancellation| {
            let mut signs = self.signs(task.positive_class)?;
            for (sign, &is_trained_on) in signs.iter_mut().zip(task.trains_on) {
                if !is_trained_on {
                    *sign = 0.0;
                }
            }
            let mut svm = BinarySvm::new(kernel, signs, self.max_iter)?;
            for (c_index, &c) in self.c_values.iter().enumerate() {
                convergence.record(c_index, svm.fit(c, active, cancellation)?);
                for (example, decisions) in &mut task.held_out {
                    decisions[c_index] = svm.decisions()[*example];
                }
            }
            Ok(())
        })?;
        convergence.into_flags()
    }

    /// One task for each positive class and fold, with its part of `out`.
    fn split_by_class_and_fold<'a>(
        &self,
        folds: Folds<'a>,
        out: &'a mut [f64],
    ) -> Result<Vec<FoldTask<'a>>> {
        let count = self.labels.len();
        let fold_count = folds.trains_on.len() / count;
        let are_in_range = folds.tested_in.iter().all(|&fold| fold < fold_count);
        ensure!(folds.tested_in.len() == count && are_in_range, "each example needs a fold");
        let values_per_class = count * self.c_values.len();
        let expected = self.positive_classes.len() * values_per_class;
        ensure!(out.len() == expected, "out has the wrong size");

        let mut tasks = Vec::new();
        let parts = out.chunks_mut(values_per_class);
        for (&positive_class, out) in self.positive_classes.iter().zip(parts) {
            let first_task = tasks.len();
            for trains_on in folds.trains_on.chunks_exact(count) {
                tasks.try_push(FoldTask { positive_class, trains_on, held_out: Vec::new() })?;
            }
            for (example, decisions) in out.chunks_mut(self.c_values.len()).enumerate() {
                let task = &mut tasks[first_task + folds.tested_in[example]];
                task.held_out.try_push((example, decisions))?;
            }
        }
        Ok(tasks)
    }

    fn kernel(&self) -> Result<Kernel<'_>> {
        let count = self.labels.len();
        let sizes_agree = match self.examples {
            Examples::Gram(gram) => gram.len() == count * count,
            Examples::Features(features) => features.len().is_multiple_of(count),
        };
        ensure!(count > 0 && sizes_agree, "the examples do not match the {count} labels");
        let c_values = self.c_values;
        let are_usable = !c_values.is_empty() && c_values.iter().all(|c| C_RANGE.contains(c));
        ensure!(are_usable, option = "C", "must be from 1e-12 to 1e12, got {c_values:?}");
        Ok(Kernel { examples: self.examples, count, constant: self.intercept_scaling.powi(2) })
    }

    /// +1 for the examples of one class, and −1 for the rest.
    fn signs(&self, class: usize) -> Result<Vec<f64>> {
        memory::collect(self.labels.iter().map(|&label| if label == class { 1.0 } else { -1.0 }))
    }

    fn nanoseconds_per_svm(&self) -> usize {
        self.labels.len().pow(2).saturating_mul(NANOSECONDS_PER_ENTRY * self.c_values.len())
    }
}
