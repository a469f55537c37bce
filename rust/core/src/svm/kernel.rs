//! The inner products of the examples, stored or computed as needed.

use crate::linear::dot_single;
use crate::simd::vectorized;

/// The examples of an SVM. The intercept is a constant feature, added here.
#[derive(Debug, Clone, Copy)]
pub enum Examples<'a> {
    /// Their matrix of inner products, which suits up to a few thousand.
    Gram(&'a [f64]),
    /// Their features, one row each, which need memory only linear in their number.
    Features(&'a [f32]),
}

/// Sets `out` to the sum of rows times their weights, four rows at a time.
#[inline(always)]
fn combine<'a>(row: impl Fn(usize) -> &'a [f64], weights: &[f64], start: f64, out: &mut [f64]) {
    out.fill(start);
    let (fours, rest) = weights.as_chunks::<4>();
    for (k, w) in fours.iter().enumerate() {
        let rows = row(4 * k).iter().zip(row(4 * k + 1)).zip(row(4 * k + 2)).zip(row(4 * k + 3));
        for (sum, (((a, b), c), d)) in out.iter_mut().zip(rows) {
            *sum += (a * w[0] + b * w[1]) + (c * w[2] + d * w[3]);
        }
    }
    for (k, weight) in rest.iter().enumerate() {
        out.iter_mut().zip(row(4 * fours.len() + k)).for_each(|(sum, x)| *sum += x * weight);
    }
}

/// Products with the columns of the kernel matrix that belong to the active examples.
#[derive(Default)]
pub(super) struct ActiveKernel {
    pub active: Vec<usize>,
    /// The active examples' part of a Gram matrix.
    block: Vec<f64>,
    direction: Vec<f32>,
}

/// The examples, how many they are, and the square of the constant feature.
#[derive(Clone, Copy)]
pub(super) struct Kernel<'a> {
    pub examples: Examples<'a>,
    pub count: usize,
    pub constant: f64,
}

impl Kernel<'_> {
    /// The accuracy to which margins can be known.
    pub fn precision(&self) -> f64 {
        match self.examples {
            Examples::Gram(_) => 1e-9,
            Examples::Features(_) => 1e-3,
        }
    }
}

impl ActiveKernel {
    pub fn activate(&mut self, kernel: Kernel, active: impl Iterator<Item = usize>) {
        self.active.clear();
        self.active.extend(active);
        self.block.clear();
        if let Examples::Gram(gram) = kernel.examples {
            for &i in &self.active {
                let row = &gram[i * kernel.count..][..kernel.count];
                self.block.extend(self.active.iter().map(|&j| row[j]));
            }
        }
    }

    /// The decision values that `weights` on the active examples give: to all the examples if
    /// `out` has room for all, and otherwise to the active ones.
    pub fn multiply(&mut self, kernel: Kernel, weights: &[f64], out: &mut [f64]) {
        let ActiveKernel { active, block, direction } = self;
        let (size, is_all) = (out.len(), out.len() == kernel.count);
        let intercept = kernel.constant * weights.iter().sum::<f64>();
        match kernel.examples {
            Examples::Gram(gram) if is_all => {
                vectorized!(_ => combine(|k| &gram[active[k] * size..][..size], weights, intercept, out));
            }
            Examples::Gram(_) => {
                vectorized!(_ => combine(|k| &block[k * size..][..size], weights, intercept, out));
            }
            Examples::Features(features) => {
                let width = features.len() / kernel.count;
                let row = |i: usize| &features[i * width..][..width];
                direction.clear();
                direction.resize(width, 0.0);
                vectorized!(simd => {
                    for (&i, &weight) in active.iter().zip(weights) {
                        direction.iter_mut().zip(row(i)).for_each(|(sum, x)| *sum += x * weight as f32);
                    }
                    for (k, value) in out.iter_mut().enumerate() {
                        let example = row(if is_all { k } else { active[k] });
                        *value = intercept + f64::from(dot_single(simd, example, direction));
                    }
                });
            }
        }
    }
}
