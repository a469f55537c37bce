//! The weights of one tiled layer.

use nalgebra::DMatrix;
use ndarray::{Array6, ArrayView6, s};

use crate::Result;
use crate::error::ensure;

/// Eigenvalues of AAᵀ below this share of the greatest mean that filters have collapsed.
const EIGENVALUE_FLOOR: f64 = 1e-10;

/// A layer's filters, of shape (maps, tile, tile, channels, field, field).
///
/// Only the distinct filters are stored, so Algorithm 1's localising and tying hold by
/// construction.
#[derive(Debug, Clone, PartialEq)]
pub struct Layer {
    pub(super) weights: Array6<f32>,
}

impl Layer {
    /// Takes the weights as they are.
    pub fn new(weights: Array6<f32>) -> Result<Layer> {
        let shape = weights.shape();
        ensure!(
            !weights.is_empty() && shape[1] == shape[2] && shape[4] == shape[5],
            "weights must have the shape (maps, tile, tile, channels, field, field), got {shape:?}"
        );
        ensure!(weights.iter().all(|w| w.is_finite()), "weights must be finite");
        Ok(Layer { weights })
    }

    /// Makes the filters that share a patch orthonormal, as training keeps them.
    pub fn orthonormal(weights: Array6<f32>) -> Result<Layer> {
        let layer = Layer::new(weights)?;
        let (maps, taps) = (layer.maps(), layer.taps());
        ensure!(maps <= taps, "n_maps is {maps}, but a patch has only {taps} values");
        let projected = Layer::project(layer.weights);
        projected.ok_or_else(|| crate::Error::Invalid("the filters are linearly dependent".into()))
    }

    /// A ← (AAᵀ)^(−1/2) A for each tile position, or `None` if A has lost rank.
    pub(super) fn project(mut weights: Array6<f32>) -> Option<Layer> {
        let (maps, tile, ..) = weights.dim();
        for (row, column) in (0..tile * tile).map(|phase| (phase / tile, phase % tile)) {
            let mut filters = weights.slice_mut(s![.., row, column, .., .., ..]);
            let values = filters.iter().map(|&w| f64::from(w));
            let transposed = DMatrix::from_iterator(filters.len() / maps, maps, values);
            let mut eigen =
                transposed.tr_mul(&transposed).try_symmetric_eigen(1e-15, 100 * maps)?;
            let floor = EIGENVALUE_FLOOR * eigen.eigenvalues.max();
            eigen.eigenvalues.iter().all(|&value| value > floor).then_some(())?;
            eigen.eigenvalues.apply(|value| *value = value.sqrt().recip());
            let projected = transposed * eigen.recompose();
            filters.iter_mut().zip(&projected).for_each(|(w, &value)| *w = value as f32);
        }
        Some(Layer { weights })
    }

    /// The filters.
    pub fn weights(&self) -> ArrayView6<'_, f32> {
        self.weights.view()
    }

    pub(super) fn maps(&self) -> usize {
        self.weights.dim().0
    }

    pub(super) fn tile(&self) -> usize {
        self.weights.dim().1
    }

    pub(super) fn channels(&self) -> usize {
        self.weights.dim().3
    }

    pub(super) fn field(&self) -> usize {
        self.weights.dim().4
    }

    /// The number of values in a patch.
    pub(super) fn taps(&self) -> usize {
        self.channels() * self.field() * self.field()
    }
}
