//! Inner products of rows that are rounded to 16-bit integers.
//!
//! An x86 processor multiplies twice as many of those at once as it does floats, and their sums are
//! exact. Each run of [`DEPTH`] features of a row has a unit of its own.

use fearless_simd::{f32x16, i16x32, i32x16, prelude::*};
use ndarray::ArrayViewMut2;

use super::dot_single;
use crate::Result;
use crate::simd::{has_wide_registers, prefetch};
use crate::workers::memory::TryGrow;

/// The features that are rounded and summed together. The models have a multiple of this many.
pub(super) const DEPTH: usize = 960;

/// One instruction multiplies two neighbouring features, and adds their products.
const PAIRS: usize = DEPTH / 2;

/// The rows that are packed side by side, in the lanes of a vector.
pub(super) const PANEL: usize = 16;

/// A run is scaled to this Euclidean length. Then each value fits in 16 bits and, by the
/// Cauchy–Schwarz inequality, any sum of products of two runs fits in 32.
const LENGTH: f32 = 32_000.0;

/// One run of one row.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Rounded {
    pairs: [i32; PAIRS],
    /// What the integer 1 stands for.
    unit: f64,
}

impl Rounded {
    /// Takes the first [`DEPTH`] of `features`, with zeros for any that it lacks.
    #[inline(always)]
    fn set<S: Simd>(&mut self, simd: S, features: &[f32]) {
        let mut padded;
        let features = match features.first_chunk::<DEPTH>() {
            Some(features) => features,
            None => {
                padded = [0.0; DEPTH];
                padded[..features.len()].copy_from_slice(features);
                &padded
            }
        };
        let length = dot_single(simd, features, features).sqrt();
        let factor = if length > 0.0 { LENGTH / length } else { 1.0 };
        self.unit = f64::from(factor).recip();
        let vectors = features.as_chunks::<16>().0.as_chunks::<2>().0;
        for ([low, high], out) in vectors.iter().zip(self.pairs.as_chunks_mut::<16>().0) {
            let narrowed = round(simd, low, factor).saturating_narrow(round(simd, high, factor));
            narrowed.bitcast::<i32x16<S>>().store_array(out);
        }
    }
}

#[inline(always)]
fn round<S: Simd>(simd: S, values: &[f32; 16], factor: f32) -> i32x16<S> {
    (f32x16::load_array_ref(simd, values) * factor).round_ties_even().to_int()
}

/// One run of each of [`PANEL`] rows, transposed so that a vector holds a pair from each.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Panel {
    pairs: [[i32; PANEL]; PAIRS],
    units: [f64; PANEL],
}

impl Panel {
    #[inline(always)]
    fn set<S: Simd>(&mut self, simd: S, rows: &[Rounded; PANEL]) {
        for (unit, row) in self.units.iter_mut().zip(rows) {
            *unit = row.unit;
        }
        for square in 0..PAIRS / 16 {
            let mut vectors = [i32x16::splat(simd, 0); 16];
            for row in 0..16 {
                vectors[row] = i32x16::load_array_ref(simd, &rows[row].pairs.as_chunks().0[square]);
            }
            // Four perfect shuffles transpose a square of sixteen.
            let transposed = shuffle(shuffle(shuffle(shuffle(vectors))));
            for (pair, vector) in transposed.iter().enumerate() {
                vector.store_array(&mut self.pairs[16 * square + pair]);
            }
        }
    }

    /// The products of each of `rows` with each of the panel's, in integers. A run of features at
    /// `next_row` is prefetched meanwhile.
    #[inline(always)]
    fn multiply<S: Simd, const HEIGHT: usize>(
        &self,
        simd: S,
        rows: &[Rounded],
        next_row: *const f32,
    ) -> [[i32; PANEL]; HEIGHT] {
        let rows = &rows[..HEIGHT];
        let mut sums = [i32x16::splat(simd, 0); HEIGHT];
        for (pair, columns) in self.pairs.iter().enumerate() {
            prefetch(next_row.wrapping_add(2 * pair));
            let columns: i16x32<S> = i32x16::load_array_ref(simd, columns).bitcast();
            for row in 0..HEIGHT {
                let values: i16x32<S> = i32x16::splat(simd, rows[row].pairs[pair]).bitcast();
                sums[row] += values.pairwise_dot_product(columns);
            }
        }
        let mut tile = [[0; PANEL]; HEIGHT];
        for row in 0..HEIGHT {
            sums[row].store_array(&mut tile[row]);
        }
        tile
    }
}

#[inline(always)]
fn shuffle<S: Simd>(vectors: [i32x16<S>; 16]) -> [i32x16<S>; 16] {
    let mut shuffled = vectors;
    for pair in 0..8 {
        (shuffled[2 * pair], shuffled[2 * pair + 1]) = vectors[pair].interleave(vectors[pair + 8]);
    }
    shuffled
}

/// One thread's working memory, for the rows that make the columns of a band of a Gram matrix.
#[derive(Default)]
pub(super) struct Panels {
    panels: Vec<Panel>,
    /// Past the last row, these hold earlier values, whose products are never used.
    rounded: Vec<Rounded>,
}

impl Panels {
    pub fn make_room(&mut self, columns: usize) -> Result<()> {
        self.panels.try_resize(columns.div_ceil(PANEL), bytemuck::Zeroable::zeroed())?;
        self.rounded.try_resize(PANEL, bytemuck::Zeroable::zeroed())
    }

    /// Adds to `band`, on and below its diagonal, the products of the first run of each `row`.
    #[inline(always)]
    pub fn add_products<'a, S: Simd>(
        &mut self,
        simd: S,
        row: impl Fn(usize) -> &'a [f32],
        band: &mut ArrayViewMut2<f64>,
    ) {
        for top in (0..band.nrows()).step_by(PANEL) {
            let count = PANEL.min(band.nrows() - top);
            for (offset, rounded) in self.rounded[..count].iter_mut().enumerate() {
                rounded.set(simd, row(top + offset));
            }
            // The panels that these rows need are made of themselves and of the rows above.
            if let Some(panel) = self.panels.get_mut(top / PANEL) {
                panel.set(simd, &self.rounded.as_chunks().0[0]);
            }
            let next_rows = (top + count..band.nrows()).take(PANEL).map(&row);
            // A tile's sums take half of the registers.
            if has_wide_registers::<S>() {
                self.add_tiles::<S, 16>(simd, top, count, band, next_rows);
            } else {
                self.add_tiles::<S, 4>(simd, top, count, band, next_rows);
            }
        }
    }

    /// Adds the products of the `count` rounded rows, which start at `top`, `HEIGHT` at a time.
    /// Meanwhile the `next_rows` are fetched, which lie too far apart for the processor to foresee.
    #[inline(always)]
    fn add_tiles<'a, S: Simd, const HEIGHT: usize>(
        &self,
        simd: S,
        top: usize,
        count: usize,
        band: &mut ArrayViewMut2<f64>,
        mut next_rows: impl Iterator<Item = &'a [f32]>,
    ) {
        for (number, panel) in self.panels.iter().enumerate().take(top / PANEL + 1) {
            for first in (0..count).step_by(HEIGHT) {
                let next_row =
                    next_rows.next().map_or(self.panels.as_ptr().cast(), <[f32]>::as_ptr);
                let tile = panel.multiply::<S, HEIGHT>(simd, &self.rounded[first..], next_row);
                for (row, sums) in (first..count).zip(&tile) {
                    let unit = self.rounded[row].unit;
                    let out = band.row_mut(top + row).into_slice().unwrap_or_default();
                    let columns = out[number * PANEL..].iter_mut().zip(sums).zip(&panel.units);
                    for ((to, &sum), column_unit) in columns {
                        *to += f64::from(sum) * unit * column_unit;
                    }
                }
            }
        }
    }
}
