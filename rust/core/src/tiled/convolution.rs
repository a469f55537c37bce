//! A tiled layer's linear part, and the gradients with respect to its weights and its input.

use ndarray::{Array6, Ix6, s};

use super::filter_group::{FilterGroup, GROUP, Position, Tap, TapPairSums};
use super::layer::Layer;
use super::maps::Maps;
use crate::Result;
use crate::simd::{Lanes, vectorized};
use crate::workers::memory::{self, TryGrow};

/// On a pack of images a tap takes about a nanosecond, and storing and pooling its responses
/// about as long as this many taps.
const OVERHEAD_IN_TAPS: usize = 20;

/// A filter is stored by channel, row and column, but its taps go by row, column and channel.
const TAP_ORDER: [usize; 3] = [1, 2, 0];

/// A layer laid out for inputs of one size.
pub(super) struct Convolution {
    pub output_side: usize,
    input_side: usize,
    maps: usize,
    tile: usize,
    channels: usize,
    receptive_field: usize,
    groups: Vec<FilterGroup>,
    /// For each place in the tile, row by row, the positions where its filters are applied.
    positions: Vec<Vec<Position>>,
}

impl Convolution {
    pub fn new(layer: &Layer, input_side: usize) -> Result<Convolution> {
        let mut convolution = Convolution {
            output_side: input_side + 1 - layer.receptive_field(),
            input_side,
            maps: layer.maps(),
            tile: layer.tile(),
            channels: layer.channels(),
            receptive_field: layer.receptive_field(),
            groups: Vec::new(),
            positions: Vec::new(),
        };
        for place in ndarray::indices((layer.tile(), layer.tile())) {
            convolution.positions.try_push(convolution.positions_of(place)?)?;
            for first_map in (0..layer.maps()).step_by(GROUP) {
                convolution.groups.try_push(convolution.group_of(layer, place, first_map)?)?;
            }
        }
        Ok(convolution)
    }

    fn positions_of(&self, (tile_row, tile_column): (usize, usize)) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        for row in (tile_row..self.output_side).step_by(self.tile) {
            let columns = (tile_column..self.output_side).step_by(self.tile);
            positions.try_extend(columns.map(|column| Position {
                patch: ((row * self.input_side + column) * self.channels) as u32,
                responses: ((row * self.output_side + column) * self.maps) as u32,
            }))?;
        }
        Ok(positions)
    }

    fn group_of(
        &self,
        layer: &Layer,
        (tile_row, tile_column): (usize, usize),
        first_map: usize,
    ) -> Result<FilterGroup> {
        let maps = GROUP.min(self.maps - first_map);
        let mut taps = memory::with_capacity(layer.taps())?;
        for row in 0..self.receptive_field {
            // The taps of one row of a patch lie side by side in the input.
            let start = row * self.input_side * self.channels;
            let offsets = start..start + self.receptive_field * self.channels;
            taps.extend(offsets.map(|offset| Tap { offset: offset as u32, weights: [0.0; GROUP] }));
        }
        for (member, map) in (first_map..first_map + maps).enumerate() {
            let filter = layer.weights.slice(s![map, tile_row, tile_column, .., .., ..]);
            for (tap, &weight) in taps.iter_mut().zip(filter.permuted_axes(TAP_ORDER)) {
                tap.weights[member] = weight;
            }
        }
        Ok(FilterGroup { first_map, maps, tile_row, tile_column, taps })
    }

    /// Each group of filters, with the positions where it is applied.
    fn groups(&self) -> impl Iterator<Item = (&FilterGroup, &[Position])> {
        self.groups.iter().map(|group| (group, self.positions(group.tile_row, group.tile_column)))
    }

    /// The positions where the filters of one place in the tile are applied.
    pub fn positions(&self, tile_row: usize, tile_column: usize) -> &[Position] {
        &self.positions[tile_row * self.tile + tile_column]
    }

    /// Roughly the nanoseconds that one pass takes on a pack of images.
    pub fn cost(&self) -> usize {
        let costs = self
            .groups()
            .map(|(group, positions)| (group.taps.len() + OVERHEAD_IN_TAPS) * positions.len());
        costs.sum()
    }

    /// Zeros in the shape of the layer's weights.
    pub fn zero_gradient(&self) -> Result<Array6<f64>> {
        let Convolution { maps, tile, channels, receptive_field, .. } = *self;
        memory::zeros_array(Ix6(maps, tile, tile, channels, receptive_field, receptive_field))
    }

    pub fn forward(&self, input: &Maps, output: &mut Maps) -> Result<()> {
        output.reshape(self.output_side, self.maps)?;
        for (group, positions) in self.groups() {
            vectorized!(simd => group.respond(simd, positions, &input.values, &mut output.values));
        }
        Ok(())
    }

    /// Adds the gradient with respect to the weights to `total`.
    pub fn add_weight_gradient(
        &self,
        input: &Maps,
        output_gradient: &Maps,
        total: &mut Array6<f64>,
    ) -> Result<()> {
        let input = &input.values;
        let upstream = &output_gradient.values;
        let mut sums = Vec::new();
        for (group, positions) in self.groups() {
            sums.clear();
            sums.try_resize(group.taps.len().div_ceil(2), TapPairSums::default())?;
            let sums = sums.as_mut_slice();
            vectorized!(simd => group.add_weight_gradient(simd, positions, input, upstream, sums));
            let FilterGroup { first_map, maps, tile_row, tile_column, .. } = *group;
            for (member, map) in (first_map..first_map + maps).enumerate() {
                let filter = total.slice_mut(s![map, tile_row, tile_column, .., .., ..]);
                for (sums, gradient) in
                    sums.as_flattened().iter().zip(filter.permuted_axes(TAP_ORDER))
                {
                    *gradient += f64::from(sums[member].0.iter().sum::<f32>());
                }
            }
        }
        Ok(())
    }

    /// Writes the gradient with respect to the input.
    pub fn backward(&self, output_gradient: &Maps, input_gradient: &mut Maps) -> Result<()> {
        input_gradient.reshape(self.input_side, self.channels)?;
        let upstream = &output_gradient.values;
        let out = &mut input_gradient.values;
        out.fill(Lanes::default());
        for (group, positions) in self.groups() {
            vectorized!(simd => group.add_input_gradient(simd, positions, upstream, out));
        }
        Ok(())
    }
}

/// Roughly the nanoseconds that a pack of images takes through all these layers.
pub(super) fn total_cost(convolutions: &[Convolution]) -> usize {
    convolutions.iter().map(Convolution::cost).sum()
}
