//! A tiled layer's linear part, and its two adjoints.
//!
//! The kernels hold six maps by two positions (or two taps) in registers: twelve multiply-adds
//! for eight loads, with no copy of the patches.

use fearless_simd::{f32x8, prelude::*};
use ndarray::Array6;

use super::Layer;
use super::maps::Maps;
use crate::simd::{Lanes, vectorized};

const GROUP: usize = 6;

/// Positions taken together for the weight gradient: their patches stay in the first-level cache.
const STRETCH: usize = 48;

/// Where a patch starts in the input, and its responses in the output.
type Position = (u32, u32);

/// The filters of up to [`GROUP`] maps at one place in the tile.
struct Bank {
    first_map: usize,
    maps: usize,
    phase: usize,
    /// Each tap's offset in the input, and its weights.
    taps: Vec<(u32, [f32; GROUP])>,
}

/// A layer laid out for inputs of one size.
pub(super) struct Convolution {
    pub side: usize,
    input_side: usize,
    shape: (usize, usize, usize, usize, usize, usize),
    banks: Vec<Bank>,
    /// The positions of each place in the tile.
    positions: Vec<Vec<Position>>,
}

impl Convolution {
    pub fn new(layer: &Layer, input_side: usize) -> Convolution {
        let (maps, tile, channels, field) =
            (layer.maps(), layer.tile(), layer.channels(), layer.field());
        let side = input_side + 1 - field;
        let mut positions = vec![Vec::new(); tile * tile];
        for (i, j) in (0..side).flat_map(|i| (0..side).map(move |j| (i, j))) {
            let (input, output) = ((i * input_side + j) * channels, (i * side + j) * maps);
            positions[i % tile * tile + j % tile].push((input as u32, output as u32));
        }
        let bank = |phase: usize, first_map: usize| {
            let tap = |(u, v, c): (usize, usize, usize)| {
                let weight =
                    |m| layer.weights.get([first_map + m, phase / tile, phase % tile, c, u, v]);
                let offset = (u * input_side + v) * channels + c;
                (offset as u32, std::array::from_fn(|m| weight(m).copied().unwrap_or(0.0)))
            };
            let taps = ndarray::indices((field, field, channels)).into_iter().map(tap).collect();
            Bank { first_map, maps: GROUP.min(maps - first_map), phase, taps }
        };
        let banks = (0..tile * tile)
            .flat_map(|phase| (0..maps).step_by(GROUP).map(move |first| (phase, first)))
            .map(|(phase, first)| bank(phase, first))
            .collect();
        Convolution { side, input_side, shape: layer.weights.dim(), banks, positions }
    }

    /// Roughly the nanoseconds that one kernel takes on a block.
    pub fn cost(&self) -> usize {
        let taps = |bank: &Bank| (bank.taps.len() + 20) * self.positions[bank.phase].len();
        self.banks.iter().map(taps).sum()
    }

    /// How often the filters at a place in the tile are applied to an image.
    pub fn uses(&self, row: usize, column: usize) -> usize {
        self.positions[row * self.shape.1 + column].len()
    }

    pub fn zero_gradient(&self) -> Array6<f64> {
        Array6::zeros(self.shape)
    }

    pub fn forward(&self, input: &Maps, output: &mut Maps) {
        output.reshape(self.side, self.shape.0);
        vectorized!(simd => for bank in &self.banks {
            for pair in self.positions[bank.phase].chunks(2) {
                let pair = [pair[0], pair[pair.len() - 1]];
                let patches = pair.map(|(start, _)| &input.values[start as usize..]);
                let shorter = patches[0].len().min(patches[1].len());
                let (left, right) = (&patches[0][..shorter], &patches[1][..shorter]);
                let mut sums = [[f32x8::splat(simd, 0.0); GROUP]; 2];
                for (offset, weights) in &bank.taps {
                    let inputs = [left[*offset as usize].load(simd), right[*offset as usize].load(simd)];
                    for m in 0..GROUP {
                        sums[0][m] = inputs[0].mul_add(weights[m], sums[0][m]);
                        sums[1][m] = inputs[1].mul_add(weights[m], sums[1][m]);
                    }
                }
                for k in 0..2 {
                    let out = &mut output.values[pair[k].1 as usize + bank.first_map..][..GROUP];
                    for m in 0..GROUP {
                        if m < bank.maps {
                            out[m].store(sums[k][m]);
                        }
                    }
                }
            }
        });
    }

    /// Adds the gradient with respect to the weights, given that with respect to the output.
    pub fn add_weight_gradient(&self, input: &Maps, slopes: &Maps, total: &mut Array6<f64>) {
        let (_, tile, _, channels, field, _) = self.shape;
        let mut sums = Vec::new();
        for bank in &self.banks {
            sums.clear();
            sums.resize(bank.taps.len().div_ceil(2), [[Lanes::default(); GROUP]; 2]);
            let slopes = &slopes.values[bank.first_map..];
            vectorized!(simd => for stretch in self.positions[bank.phase].chunks(STRETCH) {
                for (taps, sums) in bank.taps.chunks(2).zip(&mut sums) {
                    let offsets = [taps[0].0, taps[taps.len() - 1].0];
                    correlate(simd, &input.values, offsets, slopes, stretch, sums);
                }
            });
            let taps = ndarray::indices((field, field, channels));
            for ((u, v, c), sums) in taps.into_iter().zip(sums.as_flattened()) {
                for (m, lanes) in sums.iter().enumerate().take(bank.maps) {
                    let index = [bank.first_map + m, bank.phase / tile, bank.phase % tile, c, u, v];
                    total[index] += f64::from(lanes.0.iter().sum::<f32>());
                }
            }
        }
    }

    /// The gradient with respect to the input, given that with respect to the output.
    pub fn backward(&self, slopes: &Maps, input_slopes: &mut Maps) {
        input_slopes.reshape(self.input_side, self.shape.3);
        input_slopes.values.fill(Lanes::default());
        vectorized!(simd => for bank in &self.banks {
            for &(patch, responses) in &self.positions[bank.phase] {
                let slopes = &slopes.values[responses as usize + bank.first_map..][..GROUP];
                let patch = &mut input_slopes.values[patch as usize..];
                for (offset, weights) in &bank.taps {
                    let mut sum = patch[*offset as usize].load(simd);
                    for m in 0..GROUP {
                        sum = slopes[m].load(simd).mul_add(weights[m], sum);
                    }
                    patch[*offset as usize].store(sum);
                }
            }
        });
    }
}

/// Adds the products of two taps' inputs with a group's slopes over some positions.
#[inline(always)]
fn correlate<S: Simd>(
    simd: S,
    input: &[Lanes],
    offsets: [u32; 2],
    slopes: &[Lanes],
    positions: &[Position],
    totals: &mut [[Lanes; GROUP]; 2],
) {
    let later = &input[offsets[1] as usize..];
    let earlier = &input[offsets[0] as usize..][..later.len()];
    let mut sums = [[f32x8::splat(simd, 0.0); GROUP]; 2];
    for &(patch, responses) in positions {
        let inputs = [earlier[patch as usize].load(simd), later[patch as usize].load(simd)];
        let slopes = &slopes[responses as usize..responses as usize + GROUP];
        for m in 0..GROUP {
            let slope = slopes[m].load(simd);
            sums[0][m] = inputs[0].mul_add(slope, sums[0][m]);
            sums[1][m] = inputs[1].mul_add(slope, sums[1][m]);
        }
    }
    for k in 0..2 {
        for m in 0..GROUP {
            totals[k][m].store(totals[k][m].load(simd) + sums[k][m]);
        }
    }
}
