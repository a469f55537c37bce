//! Products with the kernel matrix: the examples' inner products, stored or computed as needed.

use super::products::{add_rows, row_of, weighted_sum};
use crate::Result;
use crate::simd::vectorized;
use crate::workers::memory::TryGrow;

/// The examples of an SVM. The intercept is the weight of a constant feature, added here.
#[derive(Debug, Clone, Copy)]
pub enum Examples<'a> {
    /// Their matrix of inner products, which suits up to a few thousand.
    Gram(&'a [f64]),
    /// Their features, one row each, which need memory only linear in their number.
    Features(&'a [f32]),
}

/// The kernel matrix of all the examples.
#[derive(Clone, Copy)]
pub(super) struct Kernel<'a> {
    pub examples: Examples<'a>,
    /// The number of examples.
    pub count: usize,
    /// What the constant feature adds to every inner product.
    pub constant: f64,
}

/// The examples inside the margin, which alone have dual coefficients. A thread keeps one of
/// these from fit to fit, for its buffers.
#[derive(Default)]
pub(super) struct ActiveSet {
    pub indices: Vec<usize>,
    /// For [`Examples::Gram`], the rows and columns of the active examples.
    gram: Vec<f64>,
    /// For [`Examples::Features`], room for the weight of each feature. At a large C they are small
    /// sums of large terms, which single precision would lose.
    weights: Vec<f64>,
}

impl ActiveSet {
    /// Makes the examples that pass a test the active ones.
    pub fn select(&mut self, kernel: Kernel, is_active: impl Fn(usize) -> bool) -> Result<()> {
        self.indices.clear();
        self.indices.make_room(kernel.count)?;
        self.indices.extend((0..kernel.count).filter(|&example| is_active(example)));
        match kernel.examples {
            Examples::Gram(gram) => {
                self.gram.clear();
                self.gram.make_room(self.indices.len().pow(2))?;
                for &example in &self.indices {
                    let row = row_of(gram, kernel.count, example);
                    self.gram.extend(self.indices.iter().map(|&other| row[other]));
                }
                Ok(())
            }
            Examples::Features(features) => {
                self.weights.try_resize(features.len() / kernel.count, 0.0)
            }
        }
    }

    /// The inner products of the active examples, if the examples are given as a Gram matrix.
    pub fn gram(&self, kernel: Kernel) -> Option<&[f64]> {
        matches!(kernel.examples, Examples::Gram(_)).then_some(&self.gram)
    }

    /// Writes the decision values that dual `coefficients` on the active examples give: those of
    /// all the examples if `out` has room for all, and otherwise those of the active ones.
    pub fn decide(&mut self, kernel: Kernel, coefficients: &[f64], out: &mut [f64]) {
        vectorized!(_ => self.decide_inline(kernel, coefficients, out));
    }

    #[inline(always)]
    fn decide_inline(&mut self, kernel: Kernel, coefficients: &[f64], out: &mut [f64]) {
        let is_for_all = out.len() == kernel.count;
        let intercept = kernel.constant * coefficients.iter().sum::<f64>();
        match kernel.examples {
            Examples::Gram(gram) if is_for_all => {
                out.fill(intercept);
                add_rows(|k| row_of(gram, kernel.count, self.indices[k]), coefficients, out);
            }
            Examples::Gram(_) => {
                out.fill(intercept);
                add_rows(|k| row_of(&self.gram, self.indices.len(), k), coefficients, out);
            }
            Examples::Features(features) => {
                let width = self.weights.len();
                self.weights.fill(0.0);
                let active_row = |k: usize| row_of(features, width, self.indices[k]);
                add_rows(active_row, coefficients, &mut self.weights);
                for (k, decision) in out.iter_mut().enumerate() {
                    let row = if is_for_all { row_of(features, width, k) } else { active_row(k) };
                    *decision = intercept + weighted_sum(row, &self.weights);
                }
            }
        }
    }
}
