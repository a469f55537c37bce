//! Supervised fine-tuning: a softmax layer on top trains every layer by back-propagation.

use ndarray::{Array1, Array2, Ix1, Ix2, Ix6};

use super::adam::Adam;
use super::images::Labelled;
use super::layer::Layer;
use super::maps::PACK;
use super::network::Network;
use super::softmax::{PackLoss, Pass, Softmax, layer_gradient, softmax_gradient};
use crate::error::ensure;
use crate::workers::memory::{self, TryGrow};
use crate::{Result, Workers};

/// The images in one step of the optimiser.
const MINIBATCH: usize = 4 * PACK;

/// Adam's default.
const FILTER_LEARNING_RATE: f32 = 0.001;

/// The features are scaled to unit length, so the softmax's weights learn at this rate over the
/// root of their number. A step then moves a logit by about as much at any image size.
const SOFTMAX_LEARNING_RATE: f32 = 3.0;
const BIAS_LEARNING_RATE: f32 = 0.1;

/// Epochs without a better held-out loss before training stops.
const PATIENCE: usize = 4;

/// What fine-tuning learns from, and when it stops.
#[derive(Debug, Clone, Copy)]
pub struct FineTuning<'a> {
    /// The images that take part in training, in the order of visiting.
    pub train: &'a [usize],
    /// The images whose loss decides which epoch's filters are kept.
    pub held_out: &'a [usize],
    /// The most passes over the training images.
    pub max_epochs: usize,
}

impl FineTuning<'_> {
    fn check(&self, data: Labelled) -> Result<()> {
        let count = data.images.count();
        let labels = data.labels.len();
        ensure!(labels == count, "there are {count} images but {labels} labels");
        let has_both = !self.train.is_empty() && !self.held_out.is_empty();
        ensure!(has_both, "fine-tuning needs some images to train on and some to hold out");
        let mut numbers = self.train.iter().chain(self.held_out).chain(data.labels);
        ensure!(numbers.all(|&number| number < count), "an index or a label is out of range");
        Ok(())
    }
}

/// A network and its softmax layer in training.
struct Trainer<'a> {
    data: Labelled<'a>,
    network: Network,
    softmax: Softmax,
    filter_optimisers: Vec<Adam<Ix6>>,
    weight_optimiser: Adam<Ix2>,
    bias_optimiser: Adam<Ix1>,
    weight_gradient: Array2<f32>,
    bias_gradient: Array1<f32>,
}

impl<'a> Trainer<'a> {
    fn new(network: Network, data: Labelled<'a>) -> Result<Self> {
        let (depth, side) = network.output_shape(data.images)?;
        let units = depth * side * side;
        let classes = data.labels.iter().max().map_or(0, |last| last + 1);
        let softmax = Softmax::new(classes, units)?;
        let mut filter_optimisers = Vec::new();
        for layer in &network.layers {
            filter_optimisers.try_push(Adam::new(&layer.weights, FILTER_LEARNING_RATE)?)?;
        }
        let weight_learning_rate = SOFTMAX_LEARNING_RATE / (units as f32).sqrt();
        Ok(Trainer {
            data,
            network,
            filter_optimisers,
            weight_optimiser: Adam::new(&softmax.weights, weight_learning_rate)?,
            bias_optimiser: Adam::new(&softmax.bias, BIAS_LEARNING_RATE)?,
            weight_gradient: memory::zeros_array((classes, units))?,
            bias_gradient: memory::zeros_array(classes)?,
            softmax,
        })
    }

    fn losses(&self, indices: &[usize], pass: Pass, workers: &Workers) -> Result<Vec<PackLoss>> {
        let convolutions = self.network.convolutions(self.data.images)?;
        self.softmax.losses(self.data, indices, &convolutions, pass, workers)
    }

    fn mean_loss(&self, indices: &[usize], workers: &Workers) -> Result<f64> {
        let packs = self.losses(indices, Pass::Forward, workers)?;
        Ok(packs.iter().map(|pack| pack.loss).sum::<f64>() / indices.len() as f64)
    }

    fn standardise(&mut self, indices: &[usize], workers: &Workers) -> Result<()> {
        let convolutions = self.network.convolutions(self.data.images)?;
        self.softmax.standardise(self.data.images, indices, &convolutions, workers)
    }

    fn update_softmax(&mut self, packs: &[PackLoss]) {
        softmax_gradient(packs, &mut self.weight_gradient, &mut self.bias_gradient);
        self.weight_optimiser.step(&mut self.softmax.weights, &self.weight_gradient);
        self.bias_optimiser.step(&mut self.softmax.bias, &self.bias_gradient);
    }

    fn update_filters(&mut self, packs: &[PackLoss]) -> Result<()> {
        for (index, layer) in self.network.layers.iter_mut().enumerate() {
            let mut weights = layer.to_weights()?;
            self.filter_optimisers[index].step(&mut weights, &layer_gradient(packs, index)?);
            if let Some(projected) = Layer::project(weights)? {
                *layer = projected;
            }
        }
        Ok(())
    }
}

impl Network {
    /// Trains the filters to separate the classes, keeping them orthonormal, and leaves those
    /// of the epoch with the least held-out loss. Returns that loss, as a mean, for each epoch.
    pub fn fine_tune(
        &mut self,
        data: Labelled,
        tuning: FineTuning,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        tuning.check(data)?;
        let mut trainer = Trainer::new(self.try_clone()?, data)?;
        trainer.standardise(tuning.train, workers)?;
        let mut losses = Vec::new();
        let mut best_epoch = 0;
        for epoch in 0..tuning.max_epochs {
            for minibatch in tuning.train.chunks(MINIBATCH) {
                let packs = trainer.losses(minibatch, Pass::ForwardAndBackward, workers)?;
                trainer.update_softmax(&packs);
                // An untrained softmax would mislead the filters, so they wait for an epoch.
                if epoch > 0 {
                    trainer.update_filters(&packs)?;
                }
            }
            trainer.standardise(tuning.train, workers)?;
            losses.try_push(trainer.mean_loss(tuning.held_out, workers)?)?;
            if losses[epoch] < losses[best_epoch] {
                best_epoch = epoch;
                *self = trainer.network.try_clone()?;
            } else if epoch >= best_epoch + PATIENCE {
                break;
            }
        }
        Ok(losses)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array4, Array6};

    use super::*;
    use crate::tiled::Images;

    /// Numbers from −1 to 1, from a linear congruential generator.
    fn noise() -> impl FnMut() -> f32 {
        let mut state = 1_u32;
        move || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) as f32 / (1 << 23) as f32 - 1.0
        }
    }

    #[test]
    fn the_gradient_matches_finite_differences() -> Result<()> {
        let mut noise = noise();
        let pixels = Array4::from_shape_simple_fn((11, 2, 9, 9), &mut noise);
        let shapes = [(7, 2, 2, 2, 4, 4), (3, 2, 2, 7, 3, 3)];
        let starts = shapes.map(|shape| Array6::from_shape_simple_fn(shape, &mut noise));
        let layers = starts.iter().map(|weights| Layer::orthonormal(weights.view()));
        let network = Network::new(layers.collect::<Result<_>>()?)?;
        let softmax = Softmax {
            weights: Array2::from_shape_simple_fn((3, 48), &mut noise),
            bias: Array1::from_shape_simple_fn(3, &mut noise),
            means: Array1::from_elem(48, 4.0),
            scale: 0.2,
        };
        let indices: Vec<usize> = (0..11).collect();
        let labels: Vec<usize> = indices.iter().map(|index| index % 3).collect();
        let data = Labelled { images: Images::F32(pixels.view()), labels: &labels };
        let losses = |network: &Network| {
            let convolutions = network.convolutions(data.images)?;
            let workers = Workers::default();
            softmax.losses(data, &indices, &convolutions, Pass::ForwardAndBackward, &workers)
        };

        for (layer, &shape) in shapes.iter().enumerate().cycle().take(8) {
            let direction = Array6::from_shape_simple_fn(shape, &mut noise);
            let loss_at = |distance: f32| -> Result<f64> {
                let mut moved = network.try_clone()?;
                moved.layers[layer].weights.scaled_add(distance, &direction);
                Ok(losses(&moved)?.iter().map(|pack| pack.loss).sum())
            };
            let measured = (loss_at(1e-3)? - loss_at(-1e-3)?) / 2e-3;
            let gradient = layer_gradient(&losses(&network)?, layer)?;
            let claimed = f64::from((gradient * &direction).sum());
            let tolerance = 0.01 * claimed.abs().max(1.0);
            assert!((measured - claimed).abs() < tolerance, "{measured} {claimed}");
        }
        Ok(())
    }
}
