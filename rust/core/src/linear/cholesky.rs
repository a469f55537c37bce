//! Solving a symmetric positive definite system A, through the factorisation A = UᵀU.
//!
//! Matrices are held in *strips* of eight columns. Nearly all the work is then one kernel, the
//! product of two strips, which reads both straight through.

use fearless_simd::{f64x8, prelude::*};
use ndarray::{Array2, ArrayViewMut2, Axis};

use crate::Result;
use crate::simd::{has_wide_registers, vectorized};
use crate::workers::Cancellation;
use crate::workers::memory::{self, TryGrow};

/// The columns of a strip, and the side of a square *tile* in it.
const SIDE: usize = 8;

/// This many strips are finished at a time. They stay in the cache while the later ones pass.
const STRIPS_AT_ONCE: usize = 8;

/// About this many products are summed in a nanosecond.
const PRODUCTS_A_NANOSECOND: usize = 20;

/// One row of a strip.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Row([f64; SIDE]);

type Tile = [Row; SIDE];

impl Row {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }
}

/// The factor U. Past the system's size, it is that of the identity.
pub(crate) struct Cholesky {
    /// Each ends with its tile on the diagonal, whose own diagonal holds reciprocals.
    strips: Vec<Vec<Tile>>,
}

impl Cholesky {
    /// Factorises the matrix with these entries, or gives `None` if it is singular within rounding.
    pub fn of(
        size: usize,
        entry: impl Fn(usize, usize) -> f64 + Sync,
        cancellation: &Cancellation,
    ) -> Result<Option<Cholesky>> {
        let padded = |row: usize, column: usize| {
            if row.max(column) < size { entry(row, column) } else { f64::from(row == column) }
        };
        let mut strips = Vec::new();
        for number in 0..size.div_ceil(SIDE) {
            strips.try_push(memory::with_capacity(number + 1)?)?;
        }
        cancellation.share(size * size / 2, strips.iter_mut().enumerate(), |(number, strip)| {
            fill(strip, number + 1, |row, column| padded(row, SIDE * number + column));
        })?;

        for first in (0..strips.len()).step_by(STRIPS_AT_ONCE) {
            cancellation.check()?;
            let end = strips.len().min(first + STRIPS_AT_ONCE);
            for number in first..end {
                let (finished, rest) = strips.split_at_mut(number);
                if !vectorized!(simd => finish(simd, finished, &mut rest[0], first)) {
                    return Ok(None);
                }
            }
            let (finished, later) = strips.split_at_mut(end);
            let cost = cost_of_tiles(later.len() * (end - first) * end);
            cancellation.share(cost, later.iter_mut(), |strip| {
                vectorized!(simd => substitute(simd, finished, strip, 0, first));
            })?;
        }
        Ok(Some(Cholesky { strips }))
    }

    /// Replaces each column of `values` by the solution x of A x = that column.
    pub fn solve(&self, mut values: ArrayViewMut2<f64>, cancellation: &Cancellation) -> Result<()> {
        let count = self.strips.len();
        // Many columns go a few strips at a time, between which an interrupt is looked for.
        for mut values in values.axis_chunks_iter_mut(Axis(1), SIDE * STRIPS_AT_ONCE) {
            cancellation.check()?;
            let mut tasks = Vec::new();
            for columns in values.axis_chunks_iter_mut(Axis(1), SIDE) {
                tasks.push((columns, memory::with_capacity(count)?));
            }
            let cost = cost_of_tiles(tasks.len() * count * count);
            cancellation.share(cost, tasks.into_iter(), |(mut columns, mut strip)| {
                fill(&mut strip, count, |row, column| *columns.get((row, column)).unwrap_or(&0.0));
                vectorized!(simd => substitute(simd, &self.strips, &mut strip, 0, 0));
                vectorized!(simd => substitute_back(simd, &self.strips, &mut strip));
                for ((row, column), value) in columns.indexed_iter_mut() {
                    *value = strip.as_flattened()[row].0[column];
                }
            })?;
        }
        Ok(())
    }

    /// The lower triangle of the block of A⁻¹ at some `rows`, which rise, and the same columns.
    ///
    /// A⁻¹ = U⁻¹U⁻ᵀ, so its entries are the products of the columns of U⁻ᵀ. Each of those is zero
    /// above the diagonal.
    pub fn inverse_block(&self, rows: &[usize]) -> Result<Array2<f64>> {
        let side = rows.len().next_multiple_of(SIDE);
        let mut block = memory::zeros_array((side, side))?;
        let mut strips: Vec<Vec<Tile>> = Vec::new();
        for (number, own) in rows.chunks(SIDE).enumerate() {
            let mut strip: Vec<Tile> = memory::zeros(self.strips.len())?;
            for (column, &row) in own.iter().enumerate() {
                strip.as_flattened_mut()[row].0[column] = 1.0;
            }
            let top = own[0] / SIDE;
            vectorized!(simd => substitute(simd, &self.strips, &mut strip, top, top));
            strips.try_push(strip)?;
            for (other, earlier) in strips.iter().enumerate() {
                let mut tile: Tile = bytemuck::Zeroable::zeroed();
                let own = &strips[number][top..];
                vectorized!(simd => subtract_product(simd, &mut tile, own, &earlier[top..]));
                for (row, Row(negated)) in tile.iter().enumerate() {
                    for (column, value) in negated.iter().enumerate() {
                        block[[SIDE * number + row, SIDE * other + column]] = -value;
                    }
                }
            }
        }
        Ok(block)
    }

    /// About the nanoseconds that [`Self::inverse_block`] takes for so many rows.
    pub fn cost_of_inverse(&self, rows: usize) -> usize {
        cost_of_tiles(rows.div_ceil(SIDE) * self.strips.len().pow(2) / 4)
    }
}

/// The nanoseconds for so many products of two tiles.
fn cost_of_tiles(count: usize) -> usize {
    count * SIDE.pow(3) / PRODUCTS_A_NANOSECOND
}

/// Fills an empty strip that has room for `count` tiles.
fn fill(strip: &mut Vec<Tile>, count: usize, entry: impl Fn(usize, usize) -> f64) {
    strip.resize(count, bytemuck::Zeroable::zeroed());
    for column in 0..SIDE {
        for (row, Row(values)) in strip.as_flattened_mut().iter_mut().enumerate() {
            values[column] = entry(row, column);
        }
    }
}

/// Turns the next strip of A into that of U, if its tiles above `first` are done already. Returns
/// whether its diagonal is positive.
#[inline(always)]
fn finish<S: Simd>(simd: S, finished: &[Vec<Tile>], strip: &mut [Tile], first: usize) -> bool {
    substitute(simd, finished, strip, 0, first);
    let (above, rest) = strip.split_at_mut(finished.len());
    let tile = &mut rest[0];
    subtract_product(simd, tile, above, above);
    for row in 0..SIDE {
        let mut values = tile[row].load(simd);
        for earlier in &tile[..row] {
            values = earlier.load(simd).mul_add(-earlier.0[row], values);
        }
        let reciprocal = values[row].sqrt().recip();
        if !reciprocal.is_finite() {
            return false;
        }
        (values * reciprocal).store_array(&mut tile[row].0);
        // What lies left of the diagonal is never used, but must not grow without bound.
        tile[row].0[..row].fill(0.0);
        tile[row].0[row] = reciprocal;
    }
    true
}

/// Solves Uᵀz = `strip` in place, from the tile `first` down to the last that `factor` reaches.
/// The tiles above `first` are solved already, and those above `top` are zero.
#[inline(always)]
fn substitute<S: Simd>(
    simd: S,
    factor: &[Vec<Tile>],
    strip: &mut [Tile],
    top: usize,
    first: usize,
) {
    for (number, known) in factor.iter().enumerate().skip(first) {
        let (above, rest) = strip.split_at_mut(number);
        let tile = &mut rest[0];
        subtract_product(simd, tile, &known[top..number], &above[top..]);
        let diagonal = &known[number];
        for row in 0..SIDE {
            let mut values = tile[row].load(simd);
            for earlier in 0..row {
                values = tile[earlier].load(simd).mul_add(-diagonal[earlier].0[row], values);
            }
            (values * diagonal[row].0[row]).store_array(&mut tile[row].0);
        }
    }
}

/// Solves U x = `strip` in place.
#[inline(always)]
fn substitute_back<S: Simd>(simd: S, factor: &[Vec<Tile>], strip: &mut [Tile]) {
    for (number, known) in factor.iter().enumerate().rev() {
        let (above, rest) = strip.split_at_mut(number);
        let tile = &mut rest[0];
        for (row, Row(weights)) in known[number].iter().enumerate().rev() {
            let mut values = tile[row].load(simd);
            for later in row + 1..SIDE {
                values = tile[later].load(simd).mul_add(-weights[later], values);
            }
            (values * weights[row]).store_array(&mut tile[row].0);
        }
        for (row, Row(weights)) in above.as_flattened_mut().iter_mut().zip(known.as_flattened()) {
            let mut sum = f64x8::splat(simd, 0.0);
            for (solved, &weight) in tile.iter().zip(weights) {
                sum = solved.load(simd).mul_add(weight, sum);
            }
            (row.load(simd) - sum).store_array(&mut row.0);
        }
    }
}

/// Subtracts `left`ᵀ`right` from `tile`, in as many rows at once as half of the registers hold.
#[inline(always)]
fn subtract_product<S: Simd>(simd: S, tile: &mut Tile, left: &[Tile], right: &[Tile]) {
    let left = left.as_flattened();
    let right = right.as_flattened();
    if has_wide_registers::<S>() {
        subtract_rows::<S, SIDE, 0>(simd, tile, left, right);
    } else {
        subtract_rows::<S, 4, 0>(simd, tile, left, right);
        subtract_rows::<S, 4, 4>(simd, tile, left, right);
    }
}

#[inline(always)]
fn subtract_rows<S: Simd, const HEIGHT: usize, const FIRST: usize>(
    simd: S,
    tile: &mut Tile,
    left: &[Row],
    right: &[Row],
) {
    let mut sums = [f64x8::splat(simd, 0.0); HEIGHT];
    for (left, right) in left.iter().zip(right) {
        let right = right.load(simd);
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum = right.mul_add(left.0[FIRST + row], *sum);
        }
    }
    for (row, sum) in tile[FIRST..].iter_mut().zip(sums) {
        (row.load(simd) - sum).store_array(&mut row.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sizes around a strip, and around the strips that are finished together.
    const SIZES: [usize; 8] = [0, 1, 2, SIDE - 1, SIDE, SIDE + 1, 65, 150];

    fn system(size: usize) -> Array2<f64> {
        let rows = Array2::from_shape_fn((size, 7), |(i, j)| ((1 + i * i + j * i) as f64).sin());
        rows.dot(&rows.t()) + Array2::from_diag_elem(size, 0.01)
    }

    fn factor(matrix: &Array2<f64>) -> Option<Cholesky> {
        Cholesky::of(matrix.nrows(), |i, j| matrix[[i, j]], &Cancellation::unchecked()).unwrap()
    }

    fn solved(matrix: &Array2<f64>, mut values: Array2<f64>) -> Array2<f64> {
        factor(matrix).unwrap().solve(values.view_mut(), &Cancellation::unchecked()).unwrap();
        values
    }

    #[test]
    fn the_solutions_are_recovered() {
        for (size, columns) in SIZES.into_iter().zip([1, 9, 70].into_iter().cycle()) {
            let matrix = system(size);
            let expected = Array2::from_shape_fn((size, columns), |(i, j)| ((i + j) as f64).cos());
            let errors = solved(&matrix, matrix.dot(&expected)) - expected;
            assert!(errors.iter().all(|error| error.abs() < 1e-9), "{size}");
        }
    }

    #[test]
    fn a_block_of_the_inverse_equals_the_solutions_for_the_identity() {
        for size in SIZES {
            let matrix = system(size);
            let inverse = solved(&matrix, Array2::eye(size));
            let rows: Vec<usize> = (size / 3..size).filter(|row| row % 5 != 1).collect();
            let block = factor(&matrix).unwrap().inverse_block(&rows).unwrap();
            for (i, &row) in rows.iter().enumerate() {
                for (j, &column) in rows[..=i].iter().enumerate() {
                    assert!((block[[i, j]] - inverse[[row, column]]).abs() < 1e-8, "{size}");
                }
            }
        }
    }

    #[test]
    fn a_singular_matrix_is_reported() {
        assert!(factor(&Array2::ones((2, 2))).is_none());
    }
}
