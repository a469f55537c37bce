//! Gram matrices: the inner product of every row with every other.
//!
//! A task owns a band of the result's columns, from the diagonal down. The upper triangle is then
//! copied from the lower one.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::fixed_point::{DEPTH, PANEL, Panels};
use crate::error::ensure;
use crate::simd::vectorized;
use crate::workers::Cancellation;
use crate::workers::memory;
use crate::{Result, Workers};

/// The most rows in a band. Packed, they take half a megabyte, and so stay in the L2 cache.
const WIDEST_BAND: usize = 256;

/// [`add_precise_gram`] widens this many features at a time.
const PRECISE_DEPTH: usize = 1024;

/// About this many products are summed in a nanosecond.
const PRODUCTS_A_NANOSECOND: usize = 50;

/// Adds `rows`, each of `width` features, times their transpose to `out`.
///
/// The result is that of rows whose features are rounded to about a four-thousandth of their usual
/// size, so it is never indefinite. Over many features, the errors in a product mostly cancel.
pub fn add_gram(
    rows: &[f32],
    width: usize,
    out: ArrayViewMut2<f64>,
    workers: &Workers,
) -> Result<()> {
    ensure!(rows.len() == out.nrows() * width, "out has the wrong size");
    by_bands(width, out, workers, |panels: &mut Panels, first, mut band, cancellation| {
        panels.make_room(band.ncols())?;
        for start in (0..width).step_by(DEPTH) {
            cancellation.check()?;
            let row = |number: usize| &rows[(first + number) * width..][start..width];
            vectorized!(simd => panels.add_products(simd, row, &mut band));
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
    let nanoseconds = out.len().saturating_mul(width) / PRODUCTS_A_NANOSECOND;
    // Each band reads all the rows below it, so there are only enough to share the triangle evenly:
    // a long one and a short one for each thread.
    let least_bands = 2 * workers.threads_for(nanoseconds);
    let band_width = count.div_ceil(least_bands).next_multiple_of(PANEL).clamp(PANEL, WIDEST_BAND);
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
