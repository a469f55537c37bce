//! Recurrence plots: distances between the states of a delay embedding.

use fearless_simd::{f64x8, prelude::*};

use super::canvas::{self, Brush, Picture};
use super::{Pixel, Threshold, percentile};
use crate::Result;
use crate::series::means::Means;
use crate::series::{Extent, power_of_two_below};
use crate::simd::{RUN, Run, load_run};
use crate::workers::Cancellation;

/// The plot of one channel.
#[derive(Default)]
pub(crate) struct Recurrence {
    /// The reduced series in a unit near its range, so that squares cannot overflow, with a
    /// run of padding.
    values: Vec<f64>,
    /// The input's units in one of those, as two factors, since the product may overflow.
    unit: [f64; 2],
    /// The greatest difference between `values`.
    spread: f64,
    dimension: usize,
    delay: usize,
    side: usize,
    /// With a threshold, the distance between states below which a pixel is 1.
    radius: Option<f64>,
    /// What the distances between `values` are multiplied by when drawn.
    gain: [f64; 2],
}

impl Recurrence {
    pub fn set(
        &mut self,
        means: &Means,
        (dimension, delay): (usize, usize),
        threshold: Threshold,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let extent = Extent::of(&means.values).unwrap_or_default();
        let size = power_of_two_below(extent.max - extent.min);
        let size = if size > 0.0 { size } else { 1.0 };
        let shrink = size.recip();
        self.values.resize(means.values.len() + RUN, 0.0);
        self.values.iter_mut().zip(means.values.iter()).for_each(|(to, mean)| *to = mean * shrink);
        self.side = means.values.len() - (dimension - 1) * delay;
        self.spread = (extent.max - extent.min) * shrink;
        (self.dimension, self.delay, self.unit) = (dimension, delay, [size, means.unit.recip()]);
        (self.radius, self.gain) = (None, [1.0; 2]);
        self.radius = match threshold {
            Threshold::None => None,
            // However small the radius, equal states are within it.
            Threshold::Radius(r) => Some((r * means.unit * shrink).max(f64::MIN_POSITIVE)),
            Threshold::OfDiameter(percent) => Some(percent / 100.0 * self.diameter(cancellation)?),
            Threshold::OfPoints(percent) => Some(match dimension {
                1 => percentile::radius_on_line(&self.values[..self.side], percent),
                _ => percentile::radius(self, self.side, percent, cancellation)?,
            }),
        };
        Ok(())
    }

    fn diameter(&self, cancellation: &Cancellation) -> Result<f64> {
        if self.dimension == 1 { Ok(self.spread) } else { brightest(self, self.side, cancellation) }
    }

    /// A bound on the distances in the input's units, or 1 with a threshold.
    fn bound(&self) -> f64 {
        let distance = self.spread * (self.dimension as f64).sqrt();
        if self.radius.is_some() { 1.0 } else { distance * self.unit[0] * self.unit[1] }
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, row: usize, run: usize) -> Run<S> {
        let [a, b] = load_run(simd, &self.values[run * RUN..]);
        let (mut a, mut b) = ((a - self.values[row]).abs(), (b - self.values[row]).abs());
        if self.dimension > 1 {
            (a, b) = (a * a, b * b);
            for axis in 1..self.dimension {
                let later = &self.values[axis * self.delay..];
                let [c, d] = load_run(simd, &later[run * RUN..]);
                let (c, d) = (c - later[row], d - later[row]);
                // Not fused, so that distances that tie in plain arithmetic tie here.
                (a, b) = (a + c * c, b + d * d);
            }
            (a, b) = (a.sqrt(), b.sqrt());
        }
        let (one, zero) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
        match self.radius {
            Some(r) => [a.simd_lt(r).select(one, zero), b.simd_lt(r).select(one, zero)],
            None => [a * self.gain[0] * self.gain[1], b * self.gain[0] * self.gain[1]],
        }
    }
}

impl Picture for Recurrence {
    const OVERSHOOTS: bool = false;

    fn range(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    #[inline(always)]
    fn paint<S: Simd, P: Pixel>(&self, simd: S, row: usize, brush: Brush<P>) {
        brush.stroke(
            simd,
            #[inline(always)]
            |run| self.run(simd, row, run),
        );
    }
}

/// The product of several channels' plots.
pub(crate) struct Joint<'a>(pub &'a [Recurrence]);

impl Picture for Joint<'_> {
    const OVERSHOOTS: bool = false;

    fn range(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    #[inline(always)]
    fn paint<S: Simd, P: Pixel>(&self, simd: S, row: usize, brush: Brush<P>) {
        brush.stroke(
            simd,
            #[inline(always)]
            |run| {
                let mut product = [f64x8::splat(simd, 1.0); 2];
                for plot in self.0 {
                    let [a, b] = plot.run(simd, row, run);
                    product = [product[0] * a, product[1] * b];
                }
                product
            },
        );
    }
}

/// Readies the product of `plots` to be drawn as `P`: in the input's units, or for `u8` stretched
/// to its greatest value. Returns whether the values fit in `P`.
pub(crate) fn calibrate<P: Pixel>(
    plots: &mut [Recurrence],
    cancellation: &Cancellation,
) -> Result<bool> {
    let Some(first) = plots.iter().position(|plot| plot.radius.is_none()) else { return Ok(true) };
    if P::CEILING.is_finite() {
        plots.iter_mut().for_each(|plot| plot.gain = plot.unit);
        let bound: f64 = plots.iter().map(Recurrence::bound).product();
        return Ok(bound <= P::CEILING
            || brightest(&Joint(plots), plots[0].side, cancellation)? <= P::CEILING);
    }
    let greatest = match &*plots {
        [plot] => plot.diameter(cancellation)?,
        _ => brightest(&Joint(plots), plots[0].side, cancellation)?,
    };
    plots[first].gain[0] = if greatest.is_normal() { greatest.recip() } else { 0.0 };
    Ok(true)
}

/// The greatest pixel, or infinity if any is not finite.
fn brightest(picture: &impl Picture, side: usize, cancellation: &Cancellation) -> Result<f64> {
    let mut pixels = vec![0.0; side + RUN];
    (0..side).try_fold(0.0_f64, |greatest, row| {
        if row % 4 == 3 {
            cancellation.check()?;
        }
        canvas::draw(picture, side, row..row + 1, &mut pixels);
        Ok(greatest.max(Extent::of(&pixels[..side]).map_or(f64::INFINITY, |extent| extent.max)))
    })
}
