//! The way back from a summation field to its series.

use crate::error::ensure;
use crate::series::{Extent, Values};
use crate::simd::vectorized;
use crate::{Result, Workers};

/// Recovers the rescaled series of GASF `images`, of shape (count, side, side), into `out`.
///
/// The diagonal gives each magnitude (Eq. 10). With `signed`, the other pixels give the signs
/// relative to the largest magnitude, which is taken as positive: x and −x share one image.
/// Errors count the images from `first`.
pub fn invert_gasf(
    images: Values,
    signed: bool,
    first: usize,
    out: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    // Room for an image that was stored in half precision.
    const LIMIT: f64 = 1.001;
    let (count, side, width) = images.dim();
    ensure!(side == width && side > 0, "images must be square and not empty, got {side} x {width}");
    ensure!(out.len() == count * side, "out has the wrong size");
    workers.fill_rows(out, side, 5 * side, |(), image, series, _| {
        let pixel = |row: usize, column: usize| {
            let value = images.get([image, row, column]);
            ensure!(
                value.abs() <= LIMIT,
                "image {}, row {row}, column {column} is {value}, but a GASF lies in [-1, 1]",
                first + image
            );
            Ok(value.clamp(-1.0, 1.0))
        };
        // Reading the whole diagonal first lets its cache misses overlap.
        images.copy_diagonal(image, series);
        if !Extent::of(series).is_some_and(|extent| extent.magnitude() <= LIMIT) {
            (0..side).try_for_each(|t| pixel(t, t).map(drop))?;
        }
        vectorized!(_ => for value in series.iter_mut() {
            *value = (0.5 * value.clamp(-1.0, 1.0) + 0.5).sqrt();
        });
        if signed {
            let peak = (0..side).fold(0, |best, t| if series[t] > series[best] { t } else { best });
            let sine = |cosine: f64| ((1.0 - cosine) * (1.0 + cosine)).sqrt();
            let peak_sine = sine(series[peak]);
            for (t, value) in series.iter_mut().enumerate() {
                // Eq. 5 with the sines moved across leaves the product of the cosines.
                *value = value.copysign(pixel(peak, t)? + peak_sine * sine(*value));
            }
        }
        Ok(())
    })
}
