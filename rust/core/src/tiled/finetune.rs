//! Supervised fine-tuning: a softmax head trains every layer by back-propagation.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array, Array1, Array2, Array6, ArrayView2, ArrayViewMut2, Axis, Dimension, Zip};

use super::convolution::Convolution;
use super::images::BLOCK;
use super::maps::Maps;
use super::network::Activations;
use super::{Images, Layer, Network};
use crate::error::ensure;
use crate::{Result, Workers};

const BATCH: usize = 4 * BLOCK;
const FILTER_RATE: f32 = 0.001;
/// Features are scaled to unit length, so the head's rate is this over the root of their number.
const HEAD_RATE: f32 = 3.0;
/// Epochs without a better held-out loss before training stops.
const PATIENCE: usize = 4;
/// The features' mean and spread are estimated from at most this many images.
const MOST_FOR_SCALE: usize = 256;

/// Images with their classes, counted from 0.
#[derive(Debug, Clone, Copy)]
pub struct Labelled<'a> {
    /// The images.
    pub images: Images<'a>,
    /// The class of each.
    pub labels: &'a [usize],
}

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

/// A linear map from centred and scaled features to the logits of the classes.
struct Head {
    weights: Array2<f32>,
    bias: Array1<f32>,
    centre: Array1<f32>,
    gain: f32,
}

/// A cross-entropy, and its gradient with respect to each parameter.
#[derive(Clone, Default)]
struct Slopes {
    loss: f64,
    layers: Vec<Array6<f64>>,
    /// The head's input (features, images), and the gradient of its output (classes, images).
    features: Array2<f32>,
    errors: Array2<f32>,
}

fn as_matrix(maps: &Maps) -> ArrayView2<'_, f32> {
    ArrayView2::from(bytemuck::cast_slice::<_, [f32; BLOCK]>(&maps.values[..maps.len()]))
}

impl Head {
    /// Sets the centre and gain from the network's present features.
    fn standardise(
        &mut self,
        images: Images,
        indices: &[usize],
        convolutions: &[Convolution],
        workers: &Workers,
    ) -> Result<()> {
        let indices = &indices[..indices.len().min(MOST_FOR_SCALE)];
        let mut parts = vec![Default::default(); indices.len().div_ceil(BLOCK)];
        let cost = parts.len() * convolutions.iter().map(Convolution::cost).sum::<usize>();
        let tasks = parts.iter_mut().zip(indices.chunks(BLOCK));
        workers.run(cost, tasks, |activations: &mut Activations, (part, block), _| {
            let maps = activations.forward(images, block.iter().copied(), convolutions)?;
            let features = as_matrix(maps).split_at(Axis(1), block.len()).0.mapv(f64::from);
            *part = (features.sum_axis(Axis(1)), features.fold(0.0, |sum, x| sum + x * x));
            Ok(())
        })?;
        let count = indices.len() as f64;
        let zero = (Array1::zeros(self.centre.len()), 0.0);
        let (mean, power) = parts.iter().fold(
            zero,
            |(mean, power): (Array1<f64>, f64), part: &(Array1<f64>, f64)| {
                (mean + &part.0 / count, power + part.1 / count)
            },
        );
        self.gain = (power - mean.dot(&mean)).max(1e-10 * power).sqrt().recip() as f32;
        self.centre = mean.mapv(|x| x as f32);
        Ok(())
    }

    /// The loss of one block and, with `backward`, its gradient.
    fn evaluate(
        &self,
        data: Labelled,
        block: &[usize],
        convolutions: &[Convolution],
        backward: bool,
        (activations, upstream): &mut (Activations, Maps),
    ) -> Result<Slopes> {
        let maps = activations.forward(data.images, block.iter().copied(), convolutions)?;
        upstream.reshape(maps.side, maps.depth);
        let mut features = as_matrix(maps).to_owned();
        let rows = features.as_slice_mut().unwrap_or_default().as_chunks_mut::<BLOCK>().0;
        for (row, centre) in rows.iter_mut().zip(&self.centre) {
            *row = row.map(|x| (x - centre) * self.gain);
        }
        let mut errors = self.weights.dot(&features) + self.bias.view().insert_axis(Axis(1));
        let mut loss = 0.0;
        for (lane, mut column) in errors.columns_mut().into_iter().enumerate() {
            let Some(label) = block.get(lane).map(|&index| data.labels[index]) else {
                column.fill(0.0);
                continue;
            };
            let greatest = column.fold(f32::MIN, |most, &logit| most.max(logit));
            let normaliser =
                greatest + column.fold(0.0, |sum, logit| sum + (logit - greatest).exp()).ln();
            loss += f64::from(normaliser - column[label]);
            column.mapv_inplace(|logit| (logit - normaliser).exp());
            column[label] -= 1.0;
        }
        if !backward {
            return Ok(Slopes { loss, ..Slopes::default() });
        }

        let units: &mut [[f32; BLOCK]] =
            bytemuck::cast_slice_mut(&mut upstream.values[..features.nrows()]);
        general_mat_mul(
            self.gain,
            &self.weights.t(),
            &errors,
            0.0,
            &mut ArrayViewMut2::from(units),
        );
        let mut layers: Vec<_> = convolutions.iter().map(Convolution::zero_gradient).collect();
        for (depth, convolution) in convolutions.iter().enumerate().rev() {
            let (below, stage) = activations.stages.split_at_mut(depth);
            let (stage, input) =
                (&mut stage[0], below.last().map_or(&activations.input, |s| &s.pooled));
            stage.responses.unpool(&mut stage.pooled, upstream.values.iter());
            convolution.add_weight_gradient(input, &stage.responses, &mut layers[depth]);
            if depth > 0 {
                convolution.backward(&stage.responses, upstream);
            }
        }
        Ok(Slopes { loss, layers, features, errors })
    }

    /// [`Head::evaluate`] for each block of `indices`, in order.
    fn evaluate_all(
        &self,
        data: Labelled,
        indices: &[usize],
        convolutions: &[Convolution],
        backward: bool,
        workers: &Workers,
    ) -> Result<Vec<Slopes>> {
        let mut parts = vec![Slopes::default(); indices.len().div_ceil(BLOCK)];
        let cost = 2 * parts.len() * convolutions.iter().map(Convolution::cost).sum::<usize>();
        workers.run(
            cost,
            parts.iter_mut().zip(indices.chunks(BLOCK)),
            |state, (part, block), _| {
                *part = self.evaluate(data, block, convolutions, backward, state)?;
                Ok(())
            },
        )?;
        Ok(parts)
    }
}

/// Kingma and Ba's optimiser, for one array of parameters.
struct Adam<D: Dimension> {
    mean: Array<f32, D>,
    power: Array<f32, D>,
    steps: i32,
}

impl<D: Dimension> Adam<D> {
    fn new(like: &Array<f32, D>) -> Self {
        Adam { mean: Array::zeros(like.raw_dim()), power: Array::zeros(like.raw_dim()), steps: 0 }
    }

    fn step(&mut self, parameters: &mut Array<f32, D>, gradient: &Array<f32, D>, rate: f32) {
        self.steps += 1;
        let rate =
            rate * (1.0 - 0.999_f32.powi(self.steps)).sqrt() / (1.0 - 0.9_f32.powi(self.steps));
        let state = Zip::from(parameters).and(gradient).and(&mut self.mean).and(&mut self.power);
        state.for_each(|parameter, &slope, mean, power| {
            *mean += 0.1 * (slope - *mean);
            *power += 0.001 * (slope * slope - *power);
            *parameter -= rate * *mean / (power.sqrt() + 1e-8);
        });
    }
}

fn layer_gradient(parts: &[Slopes], depth: usize) -> Array6<f32> {
    let first = parts[0].layers[depth].clone();
    parts[1..].iter().fold(first, |sum, part| sum + &part.layers[depth]).mapv(|slope| slope as f32)
}

impl Network {
    /// Trains the filters to separate the classes, keeping them orthonormal, and leaves those
    /// of the epoch with the least held-out loss. Returns that loss, as a mean, for each epoch.
    pub fn fine_tune(
        &mut self,
        data: Labelled,
        plan: FineTuning,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let count = data.images.count();
        ensure!(
            data.labels.len() == count,
            "there are {count} images but {} labels",
            data.labels.len()
        );
        ensure!(
            [plan.train, plan.held_out]
                .iter()
                .all(|part| !part.is_empty() && part.iter().all(|&i| i < count))
                && data.labels.iter().all(|&label| label < count),
            "fine-tuning needs some images to train on and some to hold out"
        );
        let (depth, side) = self.output_shape(data.images)?;
        let (classes, units) = (1 + data.labels.iter().max().unwrap_or(&0), depth * side * side);
        let mut head = Head {
            weights: Array2::zeros((classes, units)),
            bias: Array1::zeros(classes),
            centre: Array1::zeros(units),
            gain: 1.0,
        };
        let mut head_optimisers = (Adam::new(&head.weights), Adam::new(&head.bias));
        let mut optimisers: Vec<_> =
            self.layers.iter().map(|layer| Adam::new(&layer.weights)).collect();
        let mut head_gradient = head.weights.clone();
        let mut current = self.clone();
        let (mut losses, mut best) = (Vec::new(), 0);

        head.standardise(data.images, plan.train, &current.convolutions(data.images)?, workers)?;
        for epoch in 0..plan.max_epochs {
            for batch in plan.train.chunks(BATCH) {
                let parts = head.evaluate_all(
                    data,
                    batch,
                    &current.convolutions(data.images)?,
                    true,
                    workers,
                )?;
                let mut bias_gradient = Array1::zeros(classes);
                for (index, Slopes { features, errors, .. }) in parts.iter().enumerate() {
                    general_mat_mul(
                        1.0,
                        errors,
                        &features.t(),
                        f32::from(index > 0),
                        &mut head_gradient,
                    );
                    bias_gradient += &errors.sum_axis(Axis(1));
                }
                let rate = HEAD_RATE / (units as f32).sqrt();
                head_optimisers.0.step(&mut head.weights, &head_gradient, rate);
                head_optimisers.1.step(&mut head.bias, &bias_gradient, 0.1);
                // The first epoch trains the head alone: an untrained one would mislead the filters.
                for (depth, layer) in current.layers.iter_mut().enumerate().filter(|_| epoch > 0) {
                    let mut weights = layer.weights.clone();
                    optimisers[depth].step(
                        &mut weights,
                        &layer_gradient(&parts, depth),
                        FILTER_RATE,
                    );
                    if let Some(projected) = Layer::project(weights) {
                        *layer = projected;
                    }
                }
            }
            let convolutions = current.convolutions(data.images)?;
            head.standardise(data.images, plan.train, &convolutions, workers)?;
            let parts = head.evaluate_all(data, plan.held_out, &convolutions, false, workers)?;
            losses
                .push(parts.iter().map(|part| part.loss).sum::<f64>() / plan.held_out.len() as f64);
            if losses[epoch] < losses[best] {
                (best, *self) = (epoch, current.clone());
            } else if epoch >= best + PATIENCE {
                break;
            }
        }
        Ok(losses)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array4;

    use super::*;

    #[test]
    fn the_gradient_matches_finite_differences() -> Result<()> {
        let mut state = 1_u32;
        let mut noise = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) as f32 / (1 << 23) as f32 - 1.0
        };
        let pixels = Array4::from_shape_simple_fn((11, 2, 9, 9), &mut noise);
        let shapes = [(7, 2, 2, 2, 4, 4), (3, 2, 2, 7, 3, 3)];
        let layers =
            shapes.map(|shape| Layer::orthonormal(Array6::from_shape_simple_fn(shape, &mut noise)));
        let network = Network::new(layers.into_iter().collect::<Result<_>>()?)?;
        let head = Head {
            weights: Array2::from_shape_simple_fn((3, 48), &mut noise),
            bias: Array1::from_shape_simple_fn(3, &mut noise),
            centre: Array1::from_elem(48, 4.0),
            gain: 0.2,
        };
        let (indices, labels): (Vec<_>, Vec<_>) = (0..11).map(|i| (i, i % 3)).unzip();
        let data = Labelled { images: Images::F32(pixels.view()), labels: &labels };
        let evaluate = |network: &Network| {
            head.evaluate_all(
                data,
                &indices,
                &network.convolutions(data.images)?,
                true,
                &Workers::default(),
            )
        };

        for (depth, &shape) in shapes.iter().enumerate().cycle().take(8) {
            let direction = Array6::from_shape_simple_fn(shape, &mut noise);
            let loss_at = |distance: f32| -> Result<f64> {
                let mut moved = network.clone();
                moved.layers[depth].weights.scaled_add(distance, &direction);
                Ok(evaluate(&moved)?.iter().map(|part| part.loss).sum())
            };
            let measured = (loss_at(1e-3)? - loss_at(-1e-3)?) / 2e-3;
            let claimed =
                f64::from((layer_gradient(&evaluate(&network)?, depth) * &direction).sum());
            assert!(
                (measured - claimed).abs() < 0.01 * claimed.abs().max(1.0),
                "{measured} {claimed}"
            );
        }
        Ok(())
    }
}
