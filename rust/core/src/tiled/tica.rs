//! Pretraining by topographic ICA (Eq. 9 and Algorithm 1).

use ndarray::{Array6, Zip};

use super::convolution::Convolution;
use super::images::BLOCK;
use super::maps::Maps;
use super::network::{Activations, Stage};
use super::{Images, Layer, Network};
use crate::error::ensure;
use crate::simd::Lanes;
use crate::{Result, Workers};

/// A layer's inputs are kept between passes up to this size, and computed again beyond it.
const CACHE_BYTES: usize = 24 << 20;

/// Blocks are summed in this many parts, in order, so that threads cannot change the rounding.
const PARTS: usize = 32;

const MOST_HALVINGS: usize = 30;

/// When TICA stops.
#[derive(Debug, Clone, Copy)]
pub struct Pretraining {
    /// After this many steps a layer.
    pub max_iter: usize,
    /// When a step lowers the objective by less than this share of it.
    pub tol: f64,
}

/// The inputs of one layer: the images, through the layers below it.
struct Inputs<'a, 'b> {
    images: Images<'a>,
    below: &'b [Convolution],
    side: usize,
    cached: Vec<Maps>,
}

impl<'a, 'b> Inputs<'a, 'b> {
    fn new(images: Images<'a>, below: &'b [Convolution]) -> Result<Self> {
        let side = below.last().map_or(images.shape()?.1, |convolution| convolution.side);
        Ok(Inputs { images, below, side, cached: Vec::new() })
    }

    fn blocks(&self) -> usize {
        self.images.count().div_ceil(BLOCK)
    }

    fn cache(&mut self, channels: usize, workers: &Workers) -> Result<()> {
        let Inputs { images, below, side, .. } = *self;
        let bytes = side * side * channels * size_of::<Lanes>();
        self.cached = vec![Maps::default(); self.blocks().min(CACHE_BYTES / bytes)];
        let cost = bytes / 4 + below.iter().map(Convolution::cost).sum::<usize>();
        workers.fill_rows(
            &mut self.cached,
            1,
            cost,
            |activations: &mut Activations, block, out, _| {
                out[0].clone_from(activations.forward(images, images.block(block), below)?);
                Ok(())
            },
        )
    }

    /// The sum of the layer's pooled values and, if asked for, its gradient.
    fn objective(
        &self,
        layer: &Layer,
        with_gradient: bool,
        workers: &Workers,
    ) -> Result<(f64, Array6<f64>)> {
        let convolution = Convolution::new(layer, self.side);
        let zero = (0.0, convolution.zero_gradient());
        let blocks_each = self.blocks().div_ceil(PARTS);
        let mut parts = vec![zero.clone(); self.blocks().div_ceil(blocks_each)];
        let cost = self.blocks() * convolution.cost();
        let tasks = parts.iter_mut().zip((0..self.blocks()).step_by(blocks_each));
        workers.run(
            cost,
            tasks,
            |state: &mut (Activations, Stage), (part, first), cancellation| {
                let (activations, Stage { responses, pooled }) = state;
                for block in first..self.blocks().min(first + blocks_each) {
                    cancellation.check()?;
                    let indices = self.images.block(block);
                    let in_use = Lanes(std::array::from_fn(|lane| f32::from(lane < indices.len())));
                    let input = match self.cached.get(block) {
                        Some(maps) => maps,
                        None => activations.forward(self.images, indices.clone(), self.below)?,
                    };
                    convolution.forward(input, responses);
                    responses.pool(pooled);
                    part.0 += pooled.totals()[..indices.len()].iter().sum::<f64>();
                    if with_gradient {
                        responses.unpool(pooled, std::iter::repeat(&in_use));
                        convolution.add_weight_gradient(input, responses, &mut part.1);
                    }
                }
                Ok(())
            },
        )?;
        Ok(parts.iter().fold(zero, |(value, gradient), part| (value + part.0, gradient + &part.1)))
    }

    /// Projected gradient descent. Returns the objective before the first step and after each.
    fn descend(&self, layer: &mut Layer, stop: Pretraining, workers: &Workers) -> Result<Vec<f64>> {
        let convolution = Convolution::new(layer, self.side);
        let mut history = Vec::new();
        let mut step = 0.5;
        for _ in 0..stop.max_iter {
            let (value, mut gradient) = self.objective(layer, true, workers)?;
            if history.is_empty() {
                history.push(value);
            }
            // Tying by averaging divides a filter's gradient by the number of its copies.
            for ((_, row, column, ..), slope) in gradient.indexed_iter_mut() {
                *slope /= (convolution.uses(row, column).max(1) * self.images.count()) as f64;
            }
            // Starting from twice the last step, not from 1, saves most of the passes. A step
            // far longer than the unit filters gains nothing, whatever the images' scale.
            let steepest = gradient.fold(0.0, |most: f64, slope| most.max(slope.abs()));
            step = f64::min(2.0 * step, 16.0 / steepest);
            let mut found = None;
            for _ in 0..MOST_HALVINGS {
                let moved = Zip::from(&layer.weights).and(&gradient);
                let moved = moved.map_collect(|&w, &slope| w - (step * slope) as f32);
                if let Some(candidate) = Layer::project(moved) {
                    let (lowered, _) = self.objective(&candidate, false, workers)?;
                    if lowered < value {
                        found = Some((candidate, lowered));
                        break;
                    }
                }
                step /= 2.0;
            }
            let Some((candidate, lowered)) = found else { break };
            *layer = candidate;
            history.push(lowered);
            if value - lowered < stop.tol * value {
                break;
            }
        }
        if history.is_empty() {
            history.push(self.objective(layer, false, workers)?.0);
        }
        Ok(history)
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
        ensure!(stop.tol >= 0.0, "tol must be at least 0, got {}", stop.tol);
        let depths = 0..self.layers.len();
        let train = |depth: usize| {
            let convolutions = self.convolutions(images)?;
            let mut inputs = Inputs::new(images, &convolutions[..depth])?;
            inputs.cache(self.layers[depth].channels(), workers)?;
            inputs.descend(&mut self.layers[depth], stop, workers)
        };
        depths.map(train).collect()
    }

    /// The TICA objective of the last layer, and its gradient with respect to that layer.
    pub fn objective(&self, images: Images, workers: &Workers) -> Result<(f64, Array6<f64>)> {
        ensure!(images.count() > 0, "the input is empty: it has no images");
        let (convolutions, last) = (self.convolutions(images)?, self.layers.len() - 1);
        Inputs::new(images, &convolutions[..last])?.objective(&self.layers[last], true, workers)
    }
}
