//! The dense algebra of the linear models.
//!
//! It is here, and not left to a BLAS, so that its rounding depends neither on the number of
//! threads nor on the rest of the batch, and so that it can be interrupted.

mod cholesky;
mod columns;
mod fixed_point;
mod gram;
mod products;
mod ridge;

use fearless_simd::{f32x16, f64x8, prelude::*};

pub(crate) use cholesky::Cholesky;
pub use columns::{add_by_class, moments, standardise};
pub use gram::{add_gram, add_precise_gram};
pub use products::{combine_rows, project};
pub use ridge::DualSystem;

#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    let mut sum = f64x8::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = f64x8::load_array_ref(simd, a).mul_add(f64x8::load_array_ref(simd, b), sum);
    }
    sum.reduce_sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

#[inline(always)]
pub(crate) fn dot_single<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    dots(simd, [a], [b])[0][0]
}

/// Returns the inner product of each of `left` with each of `right`, which all have one length.
/// A product is rounded in the same way whatever is computed beside it.
#[inline(always)]
fn dots<S: Simd, const L: usize, const R: usize>(
    simd: S,
    left: [&[f32]; L],
    right: [&[f32]; R],
) -> [[f32; R]; L] {
    let steps = left[0].len() / 16;
    let left_chunks = first_chunks::<L, 16>(left, steps);
    let right_chunks = first_chunks::<R, 16>(right, steps);
    let mut sums = [[f32x16::splat(simd, 0.0); R]; L];
    for step in 0..steps {
        for i in 0..L {
            let a = f32x16::load_array_ref(simd, &left_chunks[i][step]);
            for j in 0..R {
                let b = f32x16::load_array_ref(simd, &right_chunks[j][step]);
                sums[i][j] = a.mul_add(b, sums[i][j]);
            }
        }
    }
    let mut products = [[0.0; R]; L];
    for i in 0..L {
        for j in 0..R {
            let rest = left[i][16 * steps..].iter().zip(&right[j][16 * steps..]);
            products[i][j] = sums[i][j].reduce_sum() + rest.map(|(a, b)| a * b).sum::<f32>();
        }
    }
    products
}

/// Cuts each row to `count` chunks, so that a loop over them needs no check of its bounds.
/// `array::map` is not inlined, and would hide their length from the compiler.
#[inline(always)]
fn first_chunks<const N: usize, const CHUNK: usize>(
    rows: [&[f32]; N],
    count: usize,
) -> [&[[f32; CHUNK]]; N] {
    let mut chunks: [&[[f32; CHUNK]]; N] = [&[]; N];
    for row in 0..N {
        chunks[row] = &rows[row].as_chunks().0[..count];
    }
    chunks
}
