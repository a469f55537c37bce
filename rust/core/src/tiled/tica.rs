//! Pretraining by topographic ICA (Eq. 9 and Algorithm 1).

use std::ops::Range;

use ndarray::Array6;

use super::activations::{Activations, LayerOutput};
use super::convolution::{Convolution, total_cost};
use super::images::Images;
use super::layer::Layer;
use super::maps::Maps;
use super::network::Network;
use crate::error::ensure;
use crate::simd::Lanes;
use crate::workers::memory::{self, TryGrow};
use crate::{Result, Workers};

/// A layer's inputs are kept between passes up to this size, about that of a last-level cache.
/// The rest are computed again for each pass.
const CACHE_BYTES: usize = 24 << 20;

/// Roughly how fast images are loaded into lanes.
const BYTES_PER_NANOSECOND: usize = 4;

/// Packs are summed in this many parts, in order, so that threads cannot change the rounding.
const PARTS: usize = 32;

/// The line search gives up when its step has shrunk a billion times.
const MAX_HALVINGS: usize = 30;

/// Filters have unit length, so a step that moves a weight by more than this gains nothing.
const MAX_WEIGHT_CHANGE: f64 = 16.0;

/// When TICA stops.
#[derive(Debug, Clone, Copy)]
pub struct Pretraining {
    /// After this many steps a layer.
    pub max_iter: usize,
    /// When a step lowers the objective by less than this share of it.
    pub tol: f64,
}

/// The sum of a layer's pooled values over some images.
struct Objective {
    value: f64,
    /// With respect to the layer's weights; zeros where it was not asked for.
    gradient: Array6<f64>,
}

impl Objective {
    fn zero(convolution: &Convolution) -> Result<Self> {
        Ok(Objective { value: 0.0, gradient: convolution.zero_gradient()? })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Value,
    ValueAndGradient,
}

/// A step of gradient descent that lowered the objective.
struct Step {
    layer: Layer,
    value: f64,
    length: f64,
}

/// One thread's maps: those of the earlier layers, and those of the layer being trained.
#[derive(Default)]
struct Scratch {
    earlier: Activations,
    output: LayerOutput,
}

/// What one layer is trained on: the images, through the layers before it.
struct LayerInputs<'a, 'b> {
    images: Images<'a>,
    earlier: &'b [Convolution],
    side: usize,
    /// The first packs, ready for the layer.
    cached: Vec<Maps>,
}

impl<'a, 'b> LayerInputs<'a, 'b> {
    fn new(images: Images<'a>, earlier: &'b [Convolution]) -> Result<Self> {
        let side = earlier.last().map_or(images.side()?, |convolution| convolution.output_side);
        Ok(LayerInputs { images, earlier, side, cached: Vec::new() })
    }

    fn fill_cache(&mut self, channels: usize, workers: &Workers) -> Result<()> {
        let LayerInputs { images, earlier, side, .. } = *self;
        let pack_bytes = side * side * channels * size_of::<Lanes>();
        let packs = images.pack_count().min(CACHE_BYTES / pack_bytes);
        self.cached = memory::collect((0..packs).map(|_| Maps::default()))?;
        let cost = pack_bytes / BYTES_PER_NANOSECOND + total_cost(earlier);
        workers.fill_rows(&mut self.cached, 1, cost, |state: &mut Activations, pack, out, _| {
            out[0] = state.forward(images, images.pack(pack), earlier)?.try_clone()?;
            Ok(())
        })
    }

    fn objective(&self, layer: &Layer, wanted: Wanted, workers: &Workers) -> Result<Objective> {
        let convolution = Convolution::new(layer, self.side)?;
        let pack_count = self.images.pack_count();
        let packs_per_part = pack_count.div_ceil(PARTS);
        let mut parts: Vec<(Range<usize>, Objective)> = Vec::new();
        for first in (0..pack_count).step_by(packs_per_part) {
            let packs = first..pack_count.min(first + packs_per_part);
            parts.push((packs, Objective::zero(&convolution)?));
        }
        let cost = pack_count * convolution.cost();
        workers.run(cost, parts.iter_mut(), |scratch, (packs, sum), cancellation| {
            for pack in packs {
                cancellation.check()?;
                self.add_pack(pack, &convolution, wanted, scratch, sum)?;
            }
            Ok(())
        })?;

        let mut total = Objective::zero(&convolution)?;
        for (_, part) in &parts {
            total.value += part.value;
            total.gradient += &part.gradient;
        }
        Ok(total)
    }

    fn add_pack(
        &self,
        pack: usize,
        convolution: &Convolution,
        wanted: Wanted,
        scratch: &mut Scratch,
        sum: &mut Objective,
    ) -> Result<()> {
        let indices = self.images.pack(pack);
        let lanes_in_use = indices.len();
        let input = match self.cached.get(pack) {
            Some(maps) => maps,
            None => scratch.earlier.forward(self.images, indices, self.earlier)?,
        };
        let pooled = scratch.output.forward(convolution, input)?;
        sum.value += pooled.totals()[..lanes_in_use].iter().sum::<f64>();
        if wanted == Wanted::ValueAndGradient {
            // The objective is a plain sum, so its derivative is 1 in each lane that has an image.
            let ones = Lanes(std::array::from_fn(|lane| f32::from(lane < lanes_in_use)));
            let response_gradient = scratch.output.unpool(std::iter::repeat(&ones))?;
            convolution.add_weight_gradient(input, response_gradient, &mut sum.gradient)?;
        }
        Ok(())
    }

    /// Projected gradient descent. Returns the objective before the first step and after each.
    fn descend(&self, layer: &mut Layer, stop: Pretraining, workers: &Workers) -> Result<Vec<f64>> {
        if stop.max_iter == 0 {
            return Ok(vec![self.objective(layer, Wanted::Value, workers)?.value]);
        }
        let mut history = Vec::new();
        let mut length = 1.0;
        for _ in 0..stop.max_iter {
            let mut here = self.objective(layer, Wanted::ValueAndGradient, workers)?;
            if history.is_empty() {
                history.push(here.value);
            }
            self.average_over_copies(layer, &mut here.gradient)?;
            let Some(step) = self.line_search(layer, &here, length, workers)? else { break };
            *layer = step.layer;
            history.try_push(step.value)?;
            if here.value - step.value < stop.tol * here.value {
                break;
            }
            // Starting from twice the last step, and not from 1, saves most of the passes.
            length = 2.0 * step.length;
        }
        Ok(history)
    }

    /// Algorithm 1 ties a filter's copies by averaging them, which divides its gradient by their
    /// number. The gradient is also made a mean over the images.
    fn average_over_copies(&self, layer: &Layer, gradient: &mut Array6<f64>) -> Result<()> {
        let convolution = Convolution::new(layer, self.side)?;
        for ((_, tile_row, tile_column, ..), value) in gradient.indexed_iter_mut() {
            let copies = convolution.positions(tile_row, tile_column).len().max(1);
            *value /= (copies * self.images.count()) as f64;
        }
        Ok(())
    }

    /// Halves the length of a step against the gradient until it lowers the objective.
    fn line_search(
        &self,
        layer: &Layer,
        here: &Objective,
        first_length: f64,
        workers: &Workers,
    ) -> Result<Option<Step>> {
        let steepest = here.gradient.fold(0.0, |most: f64, value| most.max(value.abs()));
        let mut length = first_length.min(MAX_WEIGHT_CHANGE / steepest);
        for _ in 0..MAX_HALVINGS {
            let mut moved = layer.to_weights()?;
            moved.zip_mut_with(&here.gradient, |weight, value| *weight -= (length * value) as f32);
            if let Some(layer) = Layer::project(moved)? {
                let value = self.objective(&layer, Wanted::Value, workers)?.value;
                if value < here.value {
                    return Ok(Some(Step { layer, value, length }));
                }
            }
            length /= 2.0;
        }
        Ok(None)
    }
}

impl Network {
    /// Trains the layers one after another. Returns each one's objective before its first step
    /// and after every step.
    pub fn pretrain(
        &mut self,
        images: Images,
        stop: Pretraining,
        workers: &Workers,
    ) -> Result<Vec<Vec<f64>>> {
        ensure!(images.count() > 0, "the input is empty: it has no images");
        ensure!(stop.tol >= 0.0, option = "tol", "must be at least 0, got {}", stop.tol);
        let mut histories = memory::with_capacity(self.layers.len())?;
        for index in 0..self.layers.len() {
            let convolutions = self.convolutions(images)?;
            let layer = &mut self.layers[index];
            let mut inputs = LayerInputs::new(images, &convolutions[..index])?;
            inputs.fill_cache(layer.channels(), workers)?;
            histories.push(inputs.descend(layer, stop, workers)?);
        }
        Ok(histories)
    }

    /// The TICA objective of the last layer, and its gradient with respect to that layer.
    pub fn objective(&self, images: Images, workers: &Workers) -> Result<(f64, Array6<f64>)> {
        ensure!(images.count() > 0, "the input is empty: it has no images");
        let convolutions = self.convolutions(images)?;
        let last = self.layers.len() - 1;
        let inputs = LayerInputs::new(images, &convolutions[..last])?;
        let objective = inputs.objective(&self.layers[last], Wanted::ValueAndGradient, workers)?;
        Ok((objective.value, objective.gradient))
    }
}
