//! The softmax layer that fine-tuning puts on top of the network, and the gradients of its loss.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, Array6, ArrayViewMut1, Axis};

use super::activations::Activations;
use super::convolution::{Convolution, total_cost};
use super::images::{Images, Labelled};
use super::maps::{Maps, PACK};
use crate::workers::memory;
use crate::{Result, Workers};

/// The features' mean and spread are estimated from at most this many images.
const MAX_IMAGES_TO_STANDARDISE: usize = 256;

/// A variance below this share of the mean square is rounding, which must not be scaled up.
const LEAST_RELATIVE_VARIANCE: f64 = 1e-10;

/// A linear map from centred and scaled features to the logits of the classes.
pub(super) struct Softmax {
    /// Of shape (classes, units).
    pub weights: Array2<f32>,
    pub bias: Array1<f32>,
    pub means: Array1<f32>,
    /// One factor for all the centred features, which gives them a mean squared length of 1.
    pub scale: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    Forward,
    ForwardAndBackward,
}

/// The cross-entropy of one pack of images, and what its gradients are made of.
#[derive(Default)]
pub(super) struct PackLoss {
    pub loss: f64,
    /// The gradient with respect to each layer's weights, after a backward pass.
    layer_gradients: Vec<Array6<f64>>,
    /// The softmax's input, of shape (units, images).
    features: Array2<f32>,
    /// The gradient with respect to the logits, of shape (classes, images).
    logit_gradient: Array2<f32>,
}

/// One thread's maps, and their gradient.
#[derive(Default)]
struct Scratch {
    activations: Activations,
    upstream: Maps,
}

/// Sums over one pack of images.
#[derive(Default)]
struct FeatureSums {
    by_unit: Array1<f64>,
    of_squares: f64,
}

impl FeatureSums {
    fn of(maps: &Maps, images: usize) -> Result<Self> {
        let mut sums = FeatureSums { by_unit: memory::zeros_array(maps.units())?, of_squares: 0.0 };
        for (sum, lanes) in sums.by_unit.iter_mut().zip(&maps.values) {
            for &feature in &lanes.0[..images] {
                *sum += f64::from(feature);
                sums.of_squares += f64::from(feature).powi(2);
            }
        }
        Ok(sums)
    }
}

impl Softmax {
    pub fn new(classes: usize, units: usize) -> Result<Self> {
        Ok(Softmax {
            weights: memory::zeros_array((classes, units))?,
            bias: memory::zeros_array(classes)?,
            means: memory::zeros_array(units)?,
            scale: 1.0,
        })
    }

    /// Sets the means and the scale from the network's present features.
    pub fn standardise(
        &mut self,
        images: Images,
        indices: &[usize],
        convolutions: &[Convolution],
        workers: &Workers,
    ) -> Result<()> {
        let indices = &indices[..indices.len().min(MAX_IMAGES_TO_STANDARDISE)];
        let mut parts: Vec<_> = indices.chunks(PACK).map(|_| FeatureSums::default()).collect();
        let cost = parts.len() * total_cost(convolutions);
        let tasks = parts.iter_mut().zip(indices.chunks(PACK));
        workers.run(cost, tasks, |activations: &mut Activations, (part, pack), _| {
            let maps = activations.forward(images, pack.iter().copied(), convolutions)?;
            *part = FeatureSums::of(maps, pack.len())?;
            Ok(())
        })?;

        let count = indices.len() as f64;
        let mut means: Array1<f64> = memory::zeros_array(self.means.len())?;
        let mut mean_square = 0.0;
        for part in &parts {
            means.zip_mut_with(&part.by_unit, |mean, sum| *mean += sum / count);
            mean_square += part.of_squares / count;
        }
        let variance = (mean_square - means.dot(&means)).max(LEAST_RELATIVE_VARIANCE * mean_square);
        self.scale = variance.sqrt().recip() as f32;
        self.means.zip_mut_with(&means, |single, &double| *single = double as f32);
        Ok(())
    }

    /// The loss of each pack of the images at `indices`, in order.
    pub fn losses(
        &self,
        data: Labelled,
        indices: &[usize],
        convolutions: &[Convolution],
        pass: Pass,
        workers: &Workers,
    ) -> Result<Vec<PackLoss>> {
        let mut losses = memory::collect(indices.chunks(PACK).map(|_| PackLoss::default()))?;
        let cost = 2 * losses.len() * total_cost(convolutions);
        let tasks = losses.iter_mut().zip(indices.chunks(PACK));
        workers.run(cost, tasks, |scratch, (loss, pack), _| {
            *loss = self.pack_loss(data, pack, convolutions, pass, scratch)?;
            Ok(())
        })?;
        Ok(losses)
    }

    fn pack_loss(
        &self,
        data: Labelled,
        pack: &[usize],
        convolutions: &[Convolution],
        pass: Pass,
        Scratch { activations, upstream }: &mut Scratch,
    ) -> Result<PackLoss> {
        let maps = activations.forward(data.images, pack.iter().copied(), convolutions)?;
        let features = self.standardised(maps)?;
        let mut logits = memory::zeros_array((self.bias.len(), PACK))?;
        general_mat_mul(1.0, &self.weights, &features, 0.0, &mut logits);
        logits += &self.bias.view().insert_axis(Axis(1));

        let mut loss = 0.0;
        for (lane, mut column) in logits.columns_mut().into_iter().enumerate() {
            match pack.get(lane) {
                Some(&index) => loss += f64::from(cross_entropy(column, data.labels[index])),
                None => column.fill(0.0),
            }
        }
        if pass == Pass::Forward {
            return Ok(PackLoss { loss, ..PackLoss::default() });
        }

        let logit_gradient = logits;
        upstream.reshape(maps.side, maps.depth)?;
        let mut map_gradient = upstream.as_matrix_mut();
        general_mat_mul(self.scale, &self.weights.t(), &logit_gradient, 0.0, &mut map_gradient);
        let layer_gradients = activations.backward(upstream, convolutions)?;
        Ok(PackLoss { loss, layer_gradients, features, logit_gradient })
    }

    /// The centred and scaled features, of shape (units, images).
    fn standardised(&self, maps: &Maps) -> Result<Array2<f32>> {
        let mut features = memory::with_capacity(maps.units())?;
        let units = maps.values.iter().zip(&self.means);
        features
            .extend(units.map(|(lanes, mean)| lanes.0.map(|value| (value - mean) * self.scale)));
        Ok(Array2::from(features))
    }
}

/// Returns the loss of one image, and replaces its logits by the gradient with respect to them.
fn cross_entropy(mut logits: ArrayViewMut1<f32>, label: usize) -> f32 {
    // The greatest logit is taken out first, so that no exponential overflows.
    let greatest = logits.fold(f32::MIN, |most, &logit| most.max(logit));
    let log_sum = greatest + logits.fold(0.0, |sum, logit| sum + (logit - greatest).exp()).ln();
    let loss = log_sum - logits[label];
    logits.mapv_inplace(|logit| (logit - log_sum).exp());
    logits[label] -= 1.0;
    loss
}

/// Writes the gradient of the packs' loss with respect to the softmax's weights and bias.
pub(super) fn softmax_gradient(
    packs: &[PackLoss],
    weights: &mut Array2<f32>,
    bias: &mut Array1<f32>,
) {
    bias.fill(0.0);
    for (index, PackLoss { features, logit_gradient, .. }) in packs.iter().enumerate() {
        let share_kept = if index == 0 { 0.0 } else { 1.0 };
        general_mat_mul(1.0, logit_gradient, &features.t(), share_kept, weights);
        for (sum, by_image) in bias.iter_mut().zip(logit_gradient.rows()) {
            *sum += by_image.sum();
        }
    }
}

/// The gradient of the packs' loss with respect to one layer's weights.
pub(super) fn layer_gradient(packs: &[PackLoss], layer: usize) -> Result<Array6<f32>> {
    let shape = packs[0].layer_gradients[layer].raw_dim();
    let mut sum: Array6<f64> = memory::zeros_array(shape)?;
    for pack in packs {
        sum += &pack.layer_gradients[layer];
    }
    let mut gradient = memory::zeros_array(shape)?;
    gradient.zip_mut_with(&sum, |single, &double| *single = double as f32);
    Ok(gradient)
}
