//! The vector kernels of a convolution, on a few filters at a time.
//!
//! They hold six maps by two positions (or two taps) in registers: twelve multiply-adds for eight
//! loads, with no copy of the patches.

use fearless_simd::{f32x8, prelude::*};

use crate::simd::Lanes;

/// The most maps in a group. Twice this many sums, and the operands, fill 16 vector registers.
pub(super) const GROUP: usize = 6;

/// Positions taken together for the weight gradient: their patches stay in the first-level cache.
const POSITIONS_AT_ONCE: usize = 48;

/// One place in the image where filters are applied.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// Where its patch starts in the input.
    pub patch: u32,
    /// Where its responses start in the output.
    pub responses: u32,
}

/// One value of a patch.
pub(super) struct Tap {
    /// Its distance in the input from the start of the patch.
    pub offset: u32,
    /// Its weight for each map of the group, and zero for the maps that a last group lacks.
    pub weights: [f32; GROUP],
}

/// For two taps, the gradient of each map's weight, not yet summed over the images.
pub(super) type TapPairSums = [[Lanes; GROUP]; 2];

/// The filters of up to [`GROUP`] consecutive maps, at one place in the tile.
pub(super) struct FilterGroup {
    pub first_map: usize,
    pub maps: usize,
    pub tile_row: usize,
    pub tile_column: usize,
    pub taps: Vec<Tap>,
}

impl FilterGroup {
    /// Writes the responses at the given positions.
    #[inline(always)]
    pub fn respond<S: Simd>(
        &self,
        simd: S,
        positions: &[Position],
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        for pair in positions.chunks(2) {
            // An odd last position is computed twice.
            let pair = [pair[0], pair[pair.len() - 1]];
            let sums = self.respond_to_pair(simd, pair, input);
            for k in 0..2 {
                let out = &mut output[pair[k].responses as usize + self.first_map..][..GROUP];
                // A loop of fixed length keeps the sums in registers.
                for map in 0..GROUP {
                    if map < self.maps {
                        out[map].store(sums[k][map]);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn respond_to_pair<S: Simd>(
        &self,
        simd: S,
        pair: [Position; 2],
        input: &[Lanes],
    ) -> [[f32x8<S>; GROUP]; 2] {
        // With equal lengths, one bounds check serves both patches.
        let second = &input[pair[1].patch as usize..];
        let first = &input[pair[0].patch as usize..][..second.len()];
        let mut sums = [[f32x8::splat(simd, 0.0); GROUP]; 2];
        for Tap { offset, weights } in &self.taps {
            let inputs = [first[*offset as usize].load(simd), second[*offset as usize].load(simd)];
            for map in 0..GROUP {
                sums[0][map] = inputs[0].mul_add(weights[map], sums[0][map]);
                sums[1][map] = inputs[1].mul_add(weights[map], sums[1][map]);
            }
        }
        sums
    }

    /// Adds the products of each tap's input with the output's gradient, over the positions.
    #[inline(always)]
    pub fn add_weight_gradient<S: Simd>(
        &self,
        simd: S,
        positions: &[Position],
        input: &[Lanes],
        output_gradient: &[Lanes],
        totals: &mut [TapPairSums],
    ) {
        let output_gradient = &output_gradient[self.first_map..];
        for positions in positions.chunks(POSITIONS_AT_ONCE) {
            for (taps, totals) in self.taps.chunks(2).zip(&mut *totals) {
                // An odd last tap is computed twice.
                let offsets = [taps[0].offset, taps[taps.len() - 1].offset];
                correlate(simd, input, offsets, output_gradient, positions, totals);
            }
        }
    }

    /// Adds what the responses at the positions contribute to the gradient of the input.
    #[inline(always)]
    pub fn add_input_gradient<S: Simd>(
        &self,
        simd: S,
        positions: &[Position],
        output_gradient: &[Lanes],
        input_gradient: &mut [Lanes],
    ) {
        for position in positions {
            let upstream =
                &output_gradient[position.responses as usize + self.first_map..][..GROUP];
            let patch = &mut input_gradient[position.patch as usize..];
            for Tap { offset, weights } in &self.taps {
                let mut sum = patch[*offset as usize].load(simd);
                for map in 0..GROUP {
                    sum = upstream[map].load(simd).mul_add(weights[map], sum);
                }
                patch[*offset as usize].store(sum);
            }
        }
    }
}

/// [`FilterGroup::add_weight_gradient`] for the two taps at `offsets`.
#[inline(always)]
fn correlate<S: Simd>(
    simd: S,
    input: &[Lanes],
    offsets: [u32; 2],
    output_gradient: &[Lanes],
    positions: &[Position],
    totals: &mut TapPairSums,
) {
    // With equal lengths, one bounds check serves both taps.
    let second = &input[offsets[1] as usize..];
    let first = &input[offsets[0] as usize..][..second.len()];
    let mut sums = [[f32x8::splat(simd, 0.0); GROUP]; 2];
    for &Position { patch, responses } in positions {
        let inputs = [first[patch as usize].load(simd), second[patch as usize].load(simd)];
        let upstream = &output_gradient[responses as usize..responses as usize + GROUP];
        for map in 0..GROUP {
            let gradient = upstream[map].load(simd);
            sums[0][map] = inputs[0].mul_add(gradient, sums[0][map]);
            sums[1][map] = inputs[1].mul_add(gradient, sums[1][map]);
        }
    }
    for k in 0..2 {
        for map in 0..GROUP {
            totals[k][map].store(totals[k][map].load(simd) + sums[k][map]);
        }
    }
}
