//! The dense algebra of the linear classifiers.
//!
//! It is here, and not left to a BLAS, so that its rounding depends neither on the number of
//! threads nor on the rest of the batch, and so that it can be interrupted.

use fearless_simd::{f32x16, f64x8, prelude::*};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use crate::error::ensure;
use crate::simd::vectorized;
use crate::{Result, Workers};

/// Products are summed over this many columns at a time, and those sums in double precision.
const DEPTH: usize = 1024;

#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sum = f64x8::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = f64x8::load_array_ref(simd, a).mul_add(f64x8::load_array_ref(simd, b), sum);
    }
    sum.reduce_sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

#[inline(always)]
pub(crate) fn dot_single<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sum = f32x16::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = f32x16::load_array_ref(simd, a).mul_add(f32x16::load_array_ref(simd, b), sum);
    }
    sum.reduce_sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// Adds `rows` times its transpose to `out`. With `precise`, products are taken in double
/// precision, at half the speed.
pub fn add_gram(
    rows: ArrayView2<f32>,
    precise: bool,
    mut out: ArrayViewMut2<f64>,
    workers: &Workers,
) -> Result<()> {
    let (count, width) = rows.dim();
    ensure!(out.dim() == (count, count), "out has the wrong size");
    let height = count.div_ceil(6).next_multiple_of(16).clamp(32, 256);
    // Only the bands on and below the diagonal are computed, the longest first.
    let bands = out.axis_chunks_iter_mut(Axis(0), height).enumerate().rev();
    workers.run(count * count * width / 50, bands, |(), (band, mut out), cancellation| {
        let (top, end) = (band * height, band * height + out.nrows());
        let mut out = out.slice_mut(s![.., ..end]);
        for part in rows.slice(s![..end, ..]).axis_chunks_iter(Axis(1), DEPTH) {
            cancellation.check()?;
            if precise {
                let part = part.mapv(f64::from);
                out += &part.slice(s![top.., ..]).dot(&part.t());
            } else {
                let product: Array2<f32> = part.slice(s![top.., ..]).dot(&part.t());
                out.zip_mut_with(&product, |sum, &term| *sum += f64::from(term));
            }
        }
        Ok(())
    })?;
    for top in (height..count).step_by(height) {
        let end = count.min(top + height);
        let (mut upper, lower) = out.multi_slice_mut((s![..top, top..end], s![top..end, ..top]));
        upper.assign(&lower.t());
    }
    Ok(())
}

/// Subtracts each column's mean from `rows`, and writes the means and standard deviations.
pub fn centre(rows: &mut [f32], means: &mut [f32], deviations: &mut [f32]) -> Result<()> {
    let width = means.len();
    ensure!(
        !rows.is_empty() && rows.len().is_multiple_of(width) && deviations.len() == width,
        "the rows do not match the {width} columns"
    );
    let count = (rows.len() / width) as f64;
    let mut sums = vec![0.0; width];
    vectorized!(_ => {
        for row in rows.chunks_exact(width) {
            sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
        }
        for (mean, sum) in means.iter_mut().zip(&mut sums) {
            *mean = (std::mem::take(sum) / count) as f32;
        }
        for row in rows.chunks_exact_mut(width) {
            for ((x, mean), sum) in row.iter_mut().zip(&*means).zip(&mut sums) {
                *x -= mean;
                *sum += f64::from(*x).powi(2);
            }
        }
    });
    deviations
        .iter_mut()
        .zip(sums)
        .for_each(|(deviation, sum)| *deviation = (sum / count).sqrt() as f32);
    Ok(())
}

/// Fills `out`, of shape (rows, outputs), with each row less `centre`, times each row of `weights`.
pub fn project(
    rows: &[f32],
    centre: &[f32],
    weights: &[f32],
    out: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    let width = centre.len();
    ensure!(
        !weights.is_empty()
            && weights.len().is_multiple_of(width)
            && rows.len().is_multiple_of(width)
            && out.len() == rows.len() / width * (weights.len() / width),
        "the features do not match the model's {width} weights"
    );
    let (outputs, cost) = (weights.len() / width, (weights.len() + width) / 8);
    workers.fill_rows(out, outputs, cost, |centred: &mut Vec<f32>, index, out, _| {
        centred.resize(width, 0.0);
        vectorized!(simd => {
            for ((to, x), mean) in centred.iter_mut().zip(&rows[index * width..]).zip(centre) {
                *to = x - mean;
            }
            for (value, weights) in out.iter_mut().zip(weights.chunks_exact(width)) {
                *value = dot_single(simd, centred, weights).into();
            }
        });
        Ok(())
    })
}

/// Fills `out`, of shape (outputs, width), with the sums of `rows` under each row of `mixture`.
pub fn mix(
    mixture: ArrayView2<f64>,
    rows: ArrayView2<f32>,
    mut out: ArrayViewMut2<f64>,
    workers: &Workers,
) -> Result<()> {
    ensure!(
        mixture.ncols() == rows.nrows() && out.dim() == (mixture.nrows(), rows.ncols()),
        "the mixture does not match the rows"
    );
    let strips = out.axis_chunks_iter_mut(Axis(1), 128).zip(rows.axis_chunks_iter(Axis(1), 128));
    workers.run(rows.len() * (8 + mixture.nrows()) / 8, strips, |(), (mut out, strip), _| {
        out.assign(&mixture.dot(&strip.mapv(f64::from)));
        Ok(())
    })
}
