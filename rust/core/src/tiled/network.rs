//! A stack of layers, and the features that it gives.

use super::convolution::Convolution;
use super::images::BLOCK;
use super::maps::Maps;
use super::{Images, Layer};
use crate::error::ensure;
use crate::{Result, Workers};

/// The most values in one image's input or maps; a thread holds a few blocks of them.
const MOST_UNITS: usize = 1 << 23;

/// Tiled layers, each followed by square-root pooling.
///
/// ```
/// use gramfield_core::tiled::{Images, Layer, Network, Pretraining};
/// use gramfield_core::Workers;
/// use ndarray::{Array4, Array6};
///
/// let pixels = Array4::from_shape_fn((5, 1, 6, 6), |(n, _, i, j)| ((n + i * j) as f32).sin());
/// let start = Array6::from_shape_fn((2, 1, 1, 1, 3, 3), |(m, .., u, v)| (m * u + v) as f32);
/// let mut network = Network::new(vec![Layer::orthonormal(start)?])?;
/// let (images, workers) = (Images::F32(pixels.view()), Workers::default());
/// let history = network.pretrain(images, Pretraining { max_iter: 3, tol: 0.0 }, &workers)?;
/// assert!(history[0].is_sorted_by(|earlier, later| earlier > later));
/// assert_eq!(network.output_shape(images)?, (2, 4));
/// # Ok::<(), gramfield_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Network {
    pub(super) layers: Vec<Layer>,
}

/// What one layer computes for a block.
#[derive(Default)]
pub(super) struct Stage {
    pub responses: Maps,
    pub pooled: Maps,
}

/// One thread's maps.
#[derive(Default)]
pub(super) struct Activations {
    pub input: Maps,
    pub stages: Vec<Stage>,
}

impl Activations {
    /// Runs the images at `indices` through the layers, and returns the last maps.
    pub fn forward(
        &mut self,
        images: Images,
        indices: impl Iterator<Item = usize>,
        convolutions: &[Convolution],
    ) -> Result<&Maps> {
        images.load(indices, &mut self.input)?;
        self.stages.resize_with(convolutions.len(), Stage::default);
        let mut maps = &self.input;
        for (convolution, stage) in convolutions.iter().zip(&mut self.stages) {
            convolution.forward(maps, &mut stage.responses);
            stage.responses.pool(&mut stage.pooled);
            maps = &stage.pooled;
        }
        Ok(maps)
    }
}

impl Network {
    /// Checks that each layer takes the maps of the one before.
    pub fn new(layers: Vec<Layer>) -> Result<Network> {
        ensure!(!layers.is_empty(), "receptive_fields is empty: a network needs a layer");
        ensure!(
            layers.windows(2).all(|pair| pair[0].maps() == pair[1].channels()),
            "each layer must have as many channels as the one before has maps"
        );
        Ok(Network { layers })
    }

    /// The layers, from the input onward.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The number and the side of the last maps for such images.
    pub fn output_shape(&self, images: Images) -> Result<(usize, usize)> {
        let (channels, side) = images.shape()?;
        let wanted = self.layers[0].channels();
        ensure!(
            channels == wanted,
            "the images have {channels} channels, but the network takes {wanted}"
        );
        let least = 1 + self.layers.iter().map(|layer| layer.field() - 1).sum::<usize>();
        ensure!(
            side >= least,
            "images of side {side} are too small for the network, whose receptive fields need {least}"
        );
        let depth = self.layers.iter().map(Layer::maps).fold(channels, usize::max);
        ensure!(
            side.saturating_mul(side).saturating_mul(depth) <= MOST_UNITS,
            "{depth} maps of side {side} are too large: the limit is {MOST_UNITS} values an image"
        );
        Ok((self.layers[self.layers.len() - 1].maps(), side + 1 - least))
    }

    pub(super) fn convolutions(&self, images: Images) -> Result<Vec<Convolution>> {
        self.output_shape(images)?;
        let lay_out = |side: &mut usize, layer| {
            let convolution = Convolution::new(layer, *side);
            *side = convolution.side;
            Some(convolution)
        };
        Ok(self.layers.iter().scan(images.shape()?.1, lay_out).collect())
    }

    /// Fills `out`, of shape (images, maps, side, side), with the last pooled maps.
    pub fn transform(&self, images: Images, out: &mut [f32], workers: &Workers) -> Result<()> {
        let (depth, side) = self.output_shape(images)?;
        let (area, convolutions) = (side * side, self.convolutions(images)?);
        ensure!(out.len() == images.count() * depth * area, "out has the wrong size");
        let blocks = out.chunks_mut(BLOCK * depth * area).enumerate();
        let cost = blocks.len() * convolutions.iter().map(Convolution::cost).sum::<usize>();
        workers.run(cost, blocks, |activations: &mut Activations, (block, out), _| {
            let maps = activations.forward(images, images.block(block), &convolutions)?;
            for (row, values) in maps.values.chunks_exact(side * depth).take(side).enumerate() {
                for (index, map) in out.chunks_exact_mut(area).enumerate() {
                    let (lane, values) = (index / depth % BLOCK, &values[index % depth..]);
                    for (column, feature) in map[row * side..][..side].iter_mut().enumerate() {
                        *feature = values[column * depth].0[lane];
                    }
                }
            }
            Ok(())
        })
    }
}
