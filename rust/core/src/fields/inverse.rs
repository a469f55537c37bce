//! The way back from a summation field to its series.

use super::gaf::sine_from;
use crate::error::ensure;
use crate::series::{Extent, Values};
use crate::simd::vectorized;
use crate::{Result, Workers};

/// A network's output, or a resized image, overshoots [−1, 1] a little, and is clipped. A pixel
/// beyond this is taken as a sign that the image is on another scale altogether.
const GREATEST_PIXEL: f64 = 1.5;

/// Roughly the nanoseconds that a point takes, most of them waiting for the diagonal.
const COST_PER_POINT: usize = 5;

/// One of a stack of images.
struct Image<'a> {
    stack: Values<'a>,
    index: usize,
    /// The number by which errors call it.
    number: usize,
}

impl Image<'_> {
    fn pixel(&self, row: usize, column: usize) -> Result<f64> {
        let value = self.stack.get([self.index, row, column]);
        ensure!(
            value.abs() <= GREATEST_PIXEL,
            "image {}, row {row}, column {column} is {value}, but a GASF lies in [-1, 1]: rescale \
             the images to that range, or clip them with numpy.clip",
            self.number
        );
        Ok(value.clamp(-1.0, 1.0))
    }

    fn read_magnitudes(&self, series: &mut [f64]) -> Result<()> {
        // Reading the whole diagonal first lets its cache misses overlap.
        self.stack.copy_diagonal(self.index, series);
        if Extent::of(series).is_none_or(|extent| extent.magnitude() > GREATEST_PIXEL) {
            for time in 0..series.len() {
                self.pixel(time, time)?;
            }
        }
        vectorized!(_ => halve_angles(series));
        Ok(())
    }

    /// Gives each magnitude its sign relative to the largest.
    fn read_signs(&self, series: &mut [f64]) -> Result<()> {
        let mut peak = 0;
        for time in 1..series.len() {
            if series[time] > series[peak] {
                peak = time;
            }
        }
        let peak_sine = sine_from(series[peak]);
        for (time, value) in series.iter_mut().enumerate() {
            // Eq. 5, with the sines moved across.
            let product_of_cosines = self.pixel(peak, time)? + peak_sine * sine_from(*value);
            *value = value.copysign(product_of_cosines);
        }
        Ok(())
    }
}

/// Turns each cos 2φ into |cos φ| (Eq. 10).
#[inline(always)]
fn halve_angles(values: &mut [f64]) {
    for value in values {
        *value = (0.5 * value.clamp(-1.0, 1.0) + 0.5).sqrt();
    }
}

/// Recovers the rescaled series of GASF `images`, of shape (count, side, side), into `out`.
///
/// The diagonal gives each magnitude. With `signed`, the other pixels give the signs relative to
/// the largest magnitude, which is taken as positive: x and −x share one image. Errors count the
/// images from `first`.
pub fn invert_gasf(
    images: Values,
    signed: bool,
    first: usize,
    out: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    let (count, side, width) = images.dim();
    ensure!(side == width && side > 0, "images must be square and not empty, got {side} x {width}");
    ensure!(out.len() == count * side, "out has the wrong size");
    workers.fill_rows(out, side, COST_PER_POINT * side, |(), index, series, _| {
        let image = Image { stack: images, index, number: first + index };
        image.read_magnitudes(series)?;
        if signed {
            image.read_signs(series)?;
        }
        Ok(())
    })
}
