//! The weights of one tiled layer.

use nalgebra::DMatrix;
use ndarray::{Array6, ArrayView6, ArrayViewMut4, s};

use crate::error::ensure;
use crate::workers::memory;
use crate::{Error, Result};

/// Eigenvalues of AAᵀ below this share of the greatest mean that filters have collapsed.
const EIGENVALUE_FLOOR: f64 = 1e-10;

/// The eigendecomposition runs to double precision, which takes a few iterations an eigenvalue.
const EIGEN_TOLERANCE: f64 = 1e-15;
const MAX_ITERATIONS_PER_EIGENVALUE: usize = 100;

/// The most square matrices that nalgebra holds at once while it decomposes and recomposes one.
const EIGEN_WORKSPACE_MATRICES: usize = 4;

/// A layer's filters, of shape (maps, tile, tile, channels, receptive field, receptive field).
///
/// Only the distinct filters are stored, so Algorithm 1's localising and tying hold by
/// construction.
#[derive(Debug, PartialEq)]
pub struct Layer {
    pub(super) weights: Array6<f32>,
}

impl Layer {
    /// Takes a copy of the weights as they are.
    pub fn new(weights: ArrayView6<f32>) -> Result<Layer> {
        let shape = weights.shape();
        ensure!(
            !weights.is_empty() && shape[1] == shape[2] && shape[4] == shape[5],
            "weights must have the shape (maps, tile, tile, channels, field, field), got {shape:?}"
        );
        ensure!(weights.iter().all(|weight| weight.is_finite()), "weights must be finite");
        Ok(Layer { weights: copy_of(weights)? })
    }

    /// Makes the filters that share a patch orthonormal, as training keeps them.
    pub fn orthonormal(weights: ArrayView6<f32>) -> Result<Layer> {
        let layer = Layer::new(weights)?;
        let maps = layer.maps();
        let taps = layer.taps();
        ensure!(maps <= taps, option = "n_maps", "is {maps}, but a patch has only {taps} values");
        let projected = Layer::project(layer.weights)?;
        projected.ok_or_else(|| Error::Invalid("the filters are linearly dependent".into()))
    }

    /// The nearest layer whose filters are orthonormal at each place in the tile, or `None` if
    /// some are linearly dependent.
    pub(super) fn project(mut weights: Array6<f32>) -> Result<Option<Layer>> {
        let (_, tile, ..) = weights.dim();
        for (row, column) in ndarray::indices((tile, tile)) {
            if !orthonormalise(weights.slice_mut(s![.., row, column, .., .., ..]))? {
                return Ok(None);
            }
        }
        Ok(Some(Layer { weights }))
    }

    /// The filters.
    pub fn weights(&self) -> ArrayView6<'_, f32> {
        self.weights.view()
    }

    /// A copy of the filters.
    pub fn to_weights(&self) -> Result<Array6<f32>> {
        copy_of(self.weights())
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

    /// The side of a filter.
    pub(super) fn receptive_field(&self) -> usize {
        self.weights.dim().4
    }

    /// The number of values in a patch.
    pub(super) fn taps(&self) -> usize {
        self.channels() * self.receptive_field().pow(2)
    }
}

fn copy_of(weights: ArrayView6<f32>) -> Result<Array6<f32>> {
    let mut copy = memory::zeros_array(weights.raw_dim())?;
    copy.assign(&weights);
    Ok(copy)
}

/// A ← (AAᵀ)^(−1/2) A, where each row of A is a filter. Returns false if A lacks full rank.
fn orthonormalise(mut filters: ArrayViewMut4<f32>) -> Result<bool> {
    let (maps, ..) = filters.dim();
    let taps = filters.len() / maps;
    // nalgebra stores columns, so these matrices are Aᵀ, before and after.
    let values = memory::collect(filters.iter().map(|&weight| f64::from(weight)))?;
    let before = DMatrix::from_vec(taps, maps, values);
    let mut after = DMatrix::from_vec(taps, maps, memory::zeros(taps * maps)?);
    // nalgebra's own allocations cannot fail gently, so room for them is tried first.
    drop(std::hint::black_box(memory::zeros::<f64>(EIGEN_WORKSPACE_MATRICES * maps * maps)?));

    let Some(inverse_root) = inverse_square_root(before.tr_mul(&before)) else { return Ok(false) };
    before.mul_to(&inverse_root, &mut after);
    for (weight, &value) in filters.iter_mut().zip(&after) {
        *weight = value as f32;
    }
    Ok(true)
}

fn inverse_square_root(symmetric: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let max_iterations = MAX_ITERATIONS_PER_EIGENVALUE * symmetric.nrows();
    let mut eigen = symmetric.try_symmetric_eigen(EIGEN_TOLERANCE, max_iterations)?;
    let floor = EIGENVALUE_FLOOR * eigen.eigenvalues.max();
    if !eigen.eigenvalues.iter().all(|&value| value > floor) {
        return None;
    }
    eigen.eigenvalues.apply(|value| *value = value.sqrt().recip());
    Some(eigen.recompose())
}
