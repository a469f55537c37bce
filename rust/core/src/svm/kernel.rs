//! Products with the kernel matrix: the examples' inner products, stored or computed as needed.

use fearless_simd::Simd;

use crate::Result;
use crate::linear::dot_single;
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
    /// The accuracy to which decision values can be known, in double or in single precision.
    pub fn precision(&self) -> f64 {
        match self.examples {
            Examples::Gram(_) => 1e-9,
            Examples::Features(_) => 1e-3,
        }
    }
}

/// The examples inside the margin, which alone have dual coefficients. A thread keeps one of
/// these from fit to fit, for its buffers.
#[derive(Default)]
pub(super) struct ActiveSet {
    pub indices: Vec<usize>,
    /// For [`Examples::Gram`], the rows and columns of the active examples.
    gram: Vec<f64>,
    /// For [`Examples::Features`], room for the weight of each feature.
    weights: Vec<f32>,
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

    /// Writes the decision values that dual `coefficients` on the active examples give: those of
    /// all the examples if `out` has room for all, and otherwise those of the active ones.
    pub fn decide(&mut self, kernel: Kernel, coefficients: &[f64], out: &mut [f64]) {
        vectorized!(simd => self.decide_with(simd, kernel, coefficients, out));
    }

    #[inline(always)]
    fn decide_with<S: Simd>(
        &mut self,
        simd: S,
        kernel: Kernel,
        coefficients: &[f64],
        out: &mut [f64],
    ) {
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
                self.set_weights(features, coefficients);
                for (k, decision) in out.iter_mut().enumerate() {
                    let example = if is_for_all { k } else { self.indices[k] };
                    let row = row_of(features, self.weights.len(), example);
                    *decision = intercept + f64::from(dot_single(simd, row, &self.weights));
                }
            }
        }
    }

    /// Sets the weights to the sum of the active examples times their coefficients.
    #[inline(always)]
    fn set_weights(&mut self, features: &[f32], coefficients: &[f64]) {
        self.weights.fill(0.0);
        for (&example, &coefficient) in self.indices.iter().zip(coefficients) {
            let row = row_of(features, self.weights.len(), example);
            for (weight, feature) in self.weights.iter_mut().zip(row) {
                *weight += feature * coefficient as f32;
            }
        }
    }
}

#[inline(always)]
fn row_of<T>(matrix: &[T], width: usize, index: usize) -> &[T] {
    &matrix[index * width..][..width]
}

/// Adds each `row(k)` times `factors[k]` to `out`. Four rows go at a time, so that `out` is read
/// and written a quarter as often.
#[inline(always)]
fn add_rows<'a>(row: impl Fn(usize) -> &'a [f64], factors: &[f64], out: &mut [f64]) {
    let (fours, rest) = factors.as_chunks::<4>();
    for (index, four) in fours.iter().enumerate() {
        let first = 4 * index;
        let columns = row(first).iter().zip(row(first + 1)).zip(row(first + 2)).zip(row(first + 3));
        for (sum, (((a, b), c), d)) in out.iter_mut().zip(columns) {
            *sum += (a * four[0] + b * four[1]) + (c * four[2] + d * four[3]);
        }
    }
    for (k, factor) in (4 * fours.len()..).zip(rest) {
        for (sum, value) in out.iter_mut().zip(row(k)) {
            *sum += value * factor;
        }
    }
}
