//! A pack of images on its way through the layers, forward and back.

use ndarray::Array6;

use super::convolution::Convolution;
use super::images::Images;
use super::maps::Maps;
use super::pooling::{pool, unpool};
use crate::Result;
use crate::simd::Lanes;
use crate::workers::memory::{self, TryGrow};

/// What one layer computes for a pack.
#[derive(Default)]
pub(super) struct LayerOutput {
    responses: Maps,
    pooled: Maps,
}

impl LayerOutput {
    /// Applies the layer, and returns its pooled maps.
    pub fn forward(&mut self, convolution: &Convolution, input: &Maps) -> Result<&Maps> {
        convolution.forward(input, &mut self.responses)?;
        pool(&self.responses, &mut self.pooled)?;
        Ok(&self.pooled)
    }

    /// After `forward`, turns the gradient with respect to the pooled maps into that with respect
    /// to the responses, and returns it.
    pub fn unpool<'a>(&mut self, upstream: impl Iterator<Item = &'a Lanes>) -> Result<&Maps> {
        unpool(&mut self.responses, &mut self.pooled, upstream)?;
        Ok(&self.responses)
    }
}

/// One thread's maps, for every layer.
#[derive(Default)]
pub(super) struct Activations {
    input: Maps,
    outputs: Vec<LayerOutput>,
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
        while self.outputs.len() < convolutions.len() {
            self.outputs.try_push(LayerOutput::default())?;
        }
        let mut maps = &self.input;
        for (convolution, output) in convolutions.iter().zip(&mut self.outputs) {
            maps = output.forward(convolution, maps)?;
        }
        Ok(maps)
    }

    /// After `forward`, back-propagates `upstream`, the gradient with respect to the last maps,
    /// which is overwritten. Returns the gradient with respect to each layer's weights.
    pub fn backward(
        &mut self,
        upstream: &mut Maps,
        convolutions: &[Convolution],
    ) -> Result<Vec<Array6<f64>>> {
        let mut gradients = memory::with_capacity(convolutions.len())?;
        for (index, convolution) in convolutions.iter().enumerate().rev() {
            let (earlier, later) = self.outputs.split_at_mut(index);
            let input = earlier.last().map_or(&self.input, |output| &output.pooled);
            let response_gradient = later[0].unpool(upstream.values.iter())?;
            let mut gradient = convolution.zero_gradient()?;
            convolution.add_weight_gradient(input, response_gradient, &mut gradient)?;
            gradients.push(gradient);
            if index > 0 {
                convolution.backward(response_gradient, upstream)?;
            }
        }
        gradients.reverse();
        Ok(gradients)
    }
}
