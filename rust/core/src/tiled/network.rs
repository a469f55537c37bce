//! A stack of layers, and the features that it gives.

use super::activations::Activations;
use super::convolution::{Convolution, total_cost};
use super::images::Images;
use super::layer::Layer;
use super::maps::PACK;
use crate::error::ensure;
use crate::workers::memory;
use crate::{Result, Workers};

/// The most values in one image's input or maps; a thread holds a few packs of them.
const MAX_UNITS: usize = 1 << 23;

/// Tiled layers, each followed by square-root pooling.
///
/// ```
/// use gramfield_core::tiled::{Images, Layer, Network, Pretraining};
/// use gramfield_core::Workers;
/// use ndarray::{Array4, Array6};
///
/// let pixels = Array4::from_shape_fn((5, 1, 6, 6), |(n, _, i, j)| ((n + i * j) as f32).sin());
/// let images = Images::F32(pixels.view());
/// let start = Array6::from_shape_fn((2, 1, 1, 1, 3, 3), |(m, .., u, v)| (m * u + v) as f32);
/// let mut network = Network::new(vec![Layer::orthonormal(start.view())?])?;
/// let stop = Pretraining { max_iter: 3, tol: 0.0 };
/// let history = network.pretrain(images, stop, &Workers::default())?;
/// assert!(history[0].is_sorted_by(|earlier, later| earlier > later));
/// assert_eq!(network.output_shape(images)?, (2, 4));
/// # Ok::<(), gramfield_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Network {
    pub(super) layers: Vec<Layer>,
}

impl Network {
    /// Checks that each layer takes the maps of the one before.
    pub fn new(layers: Vec<Layer>) -> Result<Network> {
        ensure!(!layers.is_empty(), "a network needs at least one layer");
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

    pub(super) fn try_clone(&self) -> Result<Network> {
        let mut layers = memory::with_capacity(self.layers.len())?;
        for layer in &self.layers {
            layers.push(Layer { weights: layer.to_weights()? });
        }
        Ok(Network { layers })
    }

    /// The number and the side of the last maps for such images.
    pub fn output_shape(&self, images: Images) -> Result<(usize, usize)> {
        let side = images.side()?;
        let channels = images.channels();
        let wanted = self.layers[0].channels();
        ensure!(
            channels == wanted,
            "the images have {channels} channels, but the network takes {wanted}"
        );
        let shrinkage: usize = self.layers.iter().map(|layer| layer.receptive_field() - 1).sum();
        ensure!(
            side > shrinkage,
            "images of side {side} are too small for the network, whose receptive fields need {}",
            shrinkage + 1
        );
        let depth = self.layers.iter().map(Layer::maps).fold(channels, usize::max);
        ensure!(
            side.saturating_mul(side).saturating_mul(depth) <= MAX_UNITS,
            "{depth} maps of side {side} are too large: the limit is {MAX_UNITS} values an image"
        );
        Ok((self.layers[self.layers.len() - 1].maps(), side - shrinkage))
    }

    /// The layers, laid out for such images.
    pub(super) fn convolutions(&self, images: Images) -> Result<Vec<Convolution>> {
        self.output_shape(images)?;
        let mut side = images.side()?;
        let mut convolutions = memory::with_capacity(self.layers.len())?;
        for layer in &self.layers {
            let convolution = Convolution::new(layer, side)?;
            side = convolution.output_side;
            convolutions.push(convolution);
        }
        Ok(convolutions)
    }

    /// Fills `out`, of shape (images, maps, side, side), with the last pooled maps.
    pub fn transform(&self, images: Images, out: &mut [f32], workers: &Workers) -> Result<()> {
        let (depth, side) = self.output_shape(images)?;
        let units = depth * side * side;
        ensure!(out.len() == images.count() * units, "out has the wrong size");
        let convolutions = self.convolutions(images)?;
        let packs = out.chunks_mut(PACK * units).enumerate();
        let cost = packs.len() * total_cost(&convolutions);
        workers.run(cost, packs, |activations: &mut Activations, (pack, out), _| {
            activations.forward(images, images.pack(pack), &convolutions)?.unpack(out);
            Ok(())
        })
    }
}
