//! The feature maps of a pack of images.

use fearless_simd::{f32x8, prelude::*};
use ndarray::ArrayViewMut2;

use crate::Result;
use crate::simd::{Lanes, vectorized};
use crate::workers::memory::{self, TryGrow};

/// The number of images that go through the network together, one in each lane.
pub(super) const PACK: usize = 8;

/// Room after the last value, so that a kernel may read a whole filter group's maps anywhere.
const PADDING: usize = 8;

/// This many values are summed in single precision, and those sums in double precision.
const SINGLE_PRECISION_TERMS: usize = 32;

/// Square maps, indexed by row, column, map and then image.
#[derive(Default)]
pub(super) struct Maps {
    pub side: usize,
    /// The number of maps.
    pub depth: usize,
    pub values: Vec<Lanes>,
}

impl Maps {
    /// Sets the shape, leaving the values unspecified.
    pub fn reshape(&mut self, side: usize, depth: usize) -> Result<()> {
        self.values.try_resize(side * side * depth + PADDING, Lanes::default())?;
        self.side = side;
        self.depth = depth;
        Ok(())
    }

    pub fn try_clone(&self) -> Result<Maps> {
        Ok(Maps { values: memory::copied(&self.values)?, ..*self })
    }

    /// The number of values that each image has.
    pub fn units(&self) -> usize {
        self.side * self.side * self.depth
    }

    /// The number of values in one row of all the maps.
    pub fn row_width(&self) -> usize {
        self.side * self.depth
    }

    /// The values as a matrix of shape (units, images).
    pub fn as_matrix_mut(&mut self) -> ArrayViewMut2<'_, f32> {
        let units = self.units();
        ArrayViewMut2::from(bytemuck::cast_slice_mut::<_, [f32; PACK]>(&mut self.values[..units]))
    }

    /// Fills `out`, of shape (images, maps, side, side), from the first lanes.
    pub fn unpack(&self, out: &mut [f32]) {
        let Maps { side, depth, .. } = *self;
        // A row at a time, so that the lanes being read stay in the first-level cache.
        for (row, values) in self.values.chunks_exact(side * depth).take(side).enumerate() {
            for (lane, image) in (0..PACK).zip(out.chunks_exact_mut(self.units())) {
                for (map, out) in image.chunks_exact_mut(side * side).enumerate() {
                    let values = &values[map..];
                    for (column, feature) in out[row * side..][..side].iter_mut().enumerate() {
                        *feature = values[column * depth].0[lane];
                    }
                }
            }
        }
    }

    /// The sum of each image's values.
    pub fn totals(&self) -> [f64; PACK] {
        vectorized!(simd => sum_lanes(simd, &self.values[..self.units()]))
    }
}

#[inline(always)]
fn sum_lanes<S: Simd>(simd: S, values: &[Lanes]) -> [f64; PACK] {
    let mut totals = [0.0; PACK];
    for terms in values.chunks(SINGLE_PRECISION_TERMS) {
        let mut sum = f32x8::splat(simd, 0.0);
        for term in terms {
            sum += term.load(simd);
        }
        for (total, part) in totals.iter_mut().zip(sum.to_array()) {
            *total += f64::from(part);
        }
    }
    totals
}
