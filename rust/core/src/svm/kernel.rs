//! Products with the kernel matrix: the examples' inner products, stored or computed as needed.
//!
//! From the features X, a product XXᵀβ would read them twice, and reading is what takes the time.
//! So a vector β over the active examples is *extended* by its weights Xᵀβ. Sums of extended
//! vectors are extended vectors, and one reading gives both a product and its own weights. With a
//! Gram matrix the extension is empty.

use fearless_simd::Simd;

use super::products::{ROWS_AT_ONCE, add_rows, add_weighted_sums, row_of};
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

impl Kernel<'_> {
    /// The number of weights that extend a vector.
    pub fn width(&self) -> usize {
        match self.examples {
            Examples::Gram(_) => 0,
            Examples::Features(features) => features.len() / self.count,
        }
    }

    /// What the constant feature adds to every decision value.
    #[inline(always)]
    fn intercept(&self, coefficients: &[f64]) -> f64 {
        self.constant * coefficients.iter().sum::<f64>()
    }
}

/// The examples inside the margin, which alone have dual coefficients. A thread keeps one of
/// these from fit to fit, for its buffers.
#[derive(Default)]
pub(super) struct ActiveSet {
    pub indices: Vec<usize>,
    /// For [`Examples::Gram`], the rows and columns of the active examples.
    gram: Vec<f64>,
}

impl ActiveSet {
    /// Makes the examples that pass a test the active ones.
    pub fn select(&mut self, kernel: Kernel, is_active: impl Fn(usize) -> bool) -> Result<()> {
        self.indices.clear();
        self.indices.make_room(kernel.count)?;
        self.indices.extend((0..kernel.count).filter(|&example| is_active(example)));
        self.gram.clear();
        if let Examples::Gram(gram) = kernel.examples {
            self.gram.make_room(self.indices.len().pow(2))?;
            for &example in &self.indices {
                let row = row_of(gram, kernel.count, example);
                self.gram.extend(self.indices.iter().map(|&other| row[other]));
            }
        }
        Ok(())
    }

    /// Extends a vector that has one value for each active example.
    ///
    /// At a large C the weights are small sums of large terms, so they need double precision.
    pub fn extend(&self, kernel: Kernel, mut vector: Vec<f64>) -> Result<Vec<f64>> {
        if let Examples::Features(features) = kernel.examples {
            vector.try_resize(self.indices.len() + kernel.width(), 0.0)?;
            let width = kernel.width();
            let row = |k: usize| row_of(features, width, self.indices[k]);
            let (values, weights) = vector.split_at_mut(self.indices.len());
            vectorized!(_ => add_rows(row, values, weights));
        }
        Ok(vector)
    }

    /// Multiplies by the kernel matrix of the active examples. Both vectors are extended.
    #[inline(always)]
    pub fn multiply<S: Simd>(&self, simd: S, kernel: Kernel, vector: &[f64], product: &mut [f64]) {
        let size = self.indices.len();
        let (coefficients, weights) = vector.split_at(size);
        let (values, product_weights) = product.split_at_mut(size);
        values.fill(kernel.intercept(coefficients));
        let Examples::Features(features) = kernel.examples else {
            return add_rows(|k| row_of(&self.gram, size, k), coefficients, values);
        };
        product_weights.fill(0.0);
        let chunks = self.indices.chunks(ROWS_AT_ONCE).zip(values.chunks_mut(ROWS_AT_ONCE));
        for (examples, values) in chunks {
            let row = |k: usize| row_of(features, weights.len(), examples[k]);
            add_weighted_sums(simd, row, weights, values);
            add_rows(row, values, product_weights);
        }
    }

    /// Writes the decision values of all the examples, given extended dual coefficients.
    #[inline(always)]
    pub fn decide<S: Simd>(
        &self,
        simd: S,
        kernel: Kernel,
        extended: &[f64],
        decisions: &mut [f64],
    ) {
        let (coefficients, weights) = extended.split_at(self.indices.len());
        decisions.fill(kernel.intercept(coefficients));
        match kernel.examples {
            Examples::Gram(gram) => {
                add_rows(|k| row_of(gram, kernel.count, self.indices[k]), coefficients, decisions);
            }
            Examples::Features(features) => {
                add_weighted_sums(simd, |k| row_of(features, weights.len(), k), weights, decisions);
            }
        }
    }
}
