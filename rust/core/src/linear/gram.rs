//! Gram matrices: the inner product of every row with every other.
//!
//! A task owns a band of the result's columns, from the diagonal down. The upper triangle is then
//! copied from the lower one.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::{first_chunks, has_wide_registers};
use crate::error::ensure;
use crate::simd::vectorized;
use crate::workers::Cancellation;
use crate::workers::memory::{self, TryGrow};
use crate::{Result, Workers};

/// Products are summed over this many features at a time, and those sums in double precision.
/// With [`WIDEST_BAND`], it keeps a packed band within half a megabyte, and so in the L2 cache.
const DEPTH: usize = 512;
const WIDEST_BAND: usize = 256;

/// The same, for [`add_precise_gram`].
const PRECISE_DEPTH: usize = 1024;

/// The rows that are packed side by side: two vectors of sixteen.
const PANEL: usize = 32;

/// There are at least about this many bands, so that threads can share the triangle evenly.
const LEAST_BANDS: usize = 6;

/// About this many products are summed in a nanosecond.
const PRODUCTS_A_NANOSECOND: usize = 50;

/// One feature of each of a panel's rows.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Packed([[f32; 16]; 2]);

/// Adds `rows`, each of `width` features, times their transpose to `out`.
pub fn add_gram(
    rows: &[f32],
    width: usize,
    out: ArrayViewMut2<f64>,
    workers: &Workers,
) -> Result<()> {
    ensure!(rows.len() == out.nrows() * width, "out has the wrong size");
    by_bands(width, out, workers, |packed: &mut Vec<Packed>, first, mut band, cancellation| {
        let rows = &rows[first * width..];
        for start in (0..width).step_by(DEPTH) {
            cancellation.check()?;
            let features = start..width.min(start + DEPTH);
            packed.try_resize(band.ncols().div_ceil(PANEL) * features.len(), Packed::default())?;
            vectorized!(simd => add_band(simd, rows, width, features, packed, &mut band));
        }
        Ok(())
    })
}

/// [`add_gram`] with every product in double precision, which is several times slower.
pub fn add_precise_gram(
    rows: ArrayView2<f32>,
    out: ArrayViewMut2<f64>,
    workers: &Workers,
) -> Result<()> {
    ensure!(rows.nrows() == out.nrows(), "out has the wrong size");
    by_bands(rows.ncols(), out, workers, |(), first, mut band, cancellation| {
        let rows = rows.slice(s![first.., ..]);
        let depth = PRECISE_DEPTH.min(rows.ncols());
        let mut widened: Array2<f64> = memory::zeros_array((rows.nrows(), depth))?;
        for part in rows.axis_chunks_iter(Axis(1), PRECISE_DEPTH) {
            cancellation.check()?;
            let mut widened = widened.slice_mut(s![.., ..part.ncols()]);
            widened.zip_mut_with(&part, |to, &value| *to = value.into());
            let own_rows = widened.slice(s![..band.ncols(), ..]);
            general_mat_mul(1.0, &widened, &own_rows.t(), 1.0, &mut band);
        }
        Ok(())
    })
}

/// Calls `add` with each band's first row, and its part of `out`. Then makes `out` symmetric.
fn by_bands<State: Default>(
    width: usize,
    mut out: ArrayViewMut2<f64>,
    workers: &Workers,
    add: impl Fn(&mut State, usize, ArrayViewMut2<f64>, &Cancellation) -> Result<()> + Sync,
) -> Result<()> {
    let count = out.nrows();
    ensure!(out.is_square() && out.is_standard_layout(), "out must be square and row-major");
    let band_width = count.div_ceil(LEAST_BANDS).next_multiple_of(PANEL).clamp(PANEL, WIDEST_BAND);
    let nanoseconds = out.len().saturating_mul(width) / PRODUCTS_A_NANOSECOND;
    let bands = out.axis_chunks_iter_mut(Axis(1), band_width).enumerate();
    workers.run(nanoseconds, bands, |state, (number, band), cancellation| {
        let first = number * band_width;
        add(state, first, band.slice_move(s![first.., ..]), cancellation)
    })?;
    mirror(out);
    Ok(())
}

/// Copies the lower triangle to the upper one, a few rows at a time so that both stay cached.
fn mirror(mut matrix: ArrayViewMut2<f64>) {
    let count = matrix.nrows();
    for top in (0..count).step_by(8) {
        for column in top..count {
            for row in top..column.min(top + 8) {
                matrix[[row, column]] = matrix[[column, row]];
            }
        }
    }
}

/// Transposes some `features` of `rows` into panels. Lanes past the last row hold values whose
/// products are never used.
#[inline(always)]
fn pack<S: Simd>(simd: S, rows: &[f32], width: usize, features: Range<usize>, out: &mut [Packed]) {
    for (rows, panel) in rows.chunks(PANEL * width).zip(out.chunks_exact_mut(features.len())) {
        for (half, rows) in rows.chunks(16 * width).enumerate() {
            let last = rows.len() / width - 1;
            let rows = std::array::from_fn(|row| &rows[last.min(row) * width..][features.clone()]);
            pack_half(simd, rows, half, panel);
        }
    }
}

#[inline(always)]
fn pack_half<S: Simd>(simd: S, rows: [&[f32]; 16], half: usize, panel: &mut [Packed]) {
    let squares = panel.len() / 16;
    let chunks = first_chunks::<16, 16>(rows, squares);
    for square in 0..squares {
        let mut vectors = [f32x16::splat(simd, 0.0); 16];
        for row in 0..16 {
            vectors[row] = f32x16::load_array_ref(simd, &chunks[row][square]);
        }
        // Four perfect shuffles transpose a square of sixteen.
        let transposed = shuffle(shuffle(shuffle(shuffle(vectors))));
        for feature in 0..16 {
            transposed[feature].store_array(&mut panel[16 * square + feature].0[half]);
        }
    }
    for feature in 16 * squares..panel.len() {
        for (lane, row) in panel[feature].0[half].iter_mut().zip(rows) {
            *lane = row[feature];
        }
    }
}

#[inline(always)]
fn shuffle<S: Simd>(vectors: [f32x16<S>; 16]) -> [f32x16<S>; 16] {
    let mut shuffled = vectors;
    for pair in 0..8 {
        (shuffled[2 * pair], shuffled[2 * pair + 1]) = vectors[pair].interleave(vectors[pair + 8]);
    }
    shuffled
}

#[inline(always)]
fn add_band<S: Simd>(
    simd: S,
    rows: &[f32],
    width: usize,
    features: Range<usize>,
    packed: &mut [Packed],
    band: &mut ArrayViewMut2<f64>,
) {
    pack(simd, &rows[..band.ncols() * width], width, features.clone(), packed);
    // A tile's sums take half of the registers.
    if has_wide_registers::<S>() {
        add_tiles::<S, 8>(simd, rows, width, features, packed, band);
    } else {
        add_tiles::<S, 2>(simd, rows, width, features, packed, band);
    }
}

/// Adds the products of `HEIGHT` rows at a time with each panel on or left of the diagonal.
#[inline(always)]
fn add_tiles<S: Simd, const HEIGHT: usize>(
    simd: S,
    rows: &[f32],
    width: usize,
    features: Range<usize>,
    packed: &[Packed],
    band: &mut ArrayViewMut2<f64>,
) {
    let last = band.nrows() - 1;
    for top in (0..=last).step_by(HEIGHT) {
        let tile_rows: [&[f32]; HEIGHT] =
            std::array::from_fn(|row| &rows[last.min(top + row) * width..][features.clone()]);
        let panels = packed.chunks_exact(features.len()).take(top / PANEL + 1);
        for (number, panel) in panels.enumerate() {
            let tile = multiply(simd, tile_rows, panel);
            for (row, sums) in (top..=last).zip(&tile) {
                let out = band.row_mut(row).into_slice().unwrap_or_default();
                for (to, &sum) in out[number * PANEL..].iter_mut().zip(sums) {
                    *to += f64::from(sum);
                }
            }
        }
    }
}

#[inline(always)]
fn multiply<S: Simd, const HEIGHT: usize>(
    simd: S,
    rows: [&[f32]; HEIGHT],
    panel: &[Packed],
) -> [[f32; PANEL]; HEIGHT] {
    let rows = first_chunks::<HEIGHT, 1>(rows, panel.len());
    let mut sums = [[f32x16::splat(simd, 0.0); 2]; HEIGHT];
    for feature in 0..panel.len() {
        let Packed([low, high]) = &panel[feature];
        let low = f32x16::load_array_ref(simd, low);
        let high = f32x16::load_array_ref(simd, high);
        for row in 0..HEIGHT {
            let value = f32x16::splat(simd, rows[row][feature][0]);
            sums[row][0] = value.mul_add(low, sums[row][0]);
            sums[row][1] = value.mul_add(high, sums[row][1]);
        }
    }
    let mut tile = [[0.0; PANEL]; HEIGHT];
    for row in 0..HEIGHT {
        let halves = tile[row].as_chunks_mut().0;
        sums[row][0].store_array(&mut halves[0]);
        sums[row][1].store_array(&mut halves[1]);
    }
    tile
}
