//! Recurrence plots: distances between the states of a delay embedding.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::canvas::{self, Canvas, Drawable};
use super::options::{Options, Threshold};
use super::percentile;
use super::pixel::Pixel;
use crate::Result;
use crate::series::means::Means;
use crate::series::{Extent, power_of_two_below};
use crate::simd::{RUN, Run, load_run};
use crate::workers::Cancellation;
use crate::workers::memory::{self, TryGrow};

/// Looking for an interruption reads the clock, which takes as long as drawing a short row.
const ROWS_BETWEEN_CHECKS: usize = 4;

/// The plot of one channel.
#[derive(Default)]
pub(super) struct Recurrence {
    /// The reduced series, and a run of padding. It is divided by a power of two near its range,
    /// so that the squares of its differences cannot overflow.
    values: Vec<f64>,
    /// The greatest difference between `values`.
    spread: f64,
    dimension: usize,
    delay: usize,
    side: usize,
    /// With a threshold, the distance between states below which a pixel is 1.
    radius: Option<f64>,
    /// Without one, what a distance is multiplied by when it is drawn: at first, what brings it
    /// back to the input's units. It is kept as two factors, because their product may overflow.
    gain: [f64; 2],
}

impl Recurrence {
    /// `extent` is that of the means.
    #[inline(always)]
    pub fn set(
        &mut self,
        means: &Means,
        extent: Extent,
        options: &Options,
        channel: usize,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let power = power_of_two_below(extent.width());
        let divisor = if power > 0.0 { power } else { 1.0 };
        let shrink = divisor.recip();
        self.values.try_resize(means.values.len() + RUN, 0.0)?;
        for (value, mean) in self.values.iter_mut().zip(means.values.iter()) {
            *value = mean * shrink;
        }
        self.spread = extent.width() * shrink;
        self.dimension = options.dimension;
        self.delay = options.delay;
        self.side = means.values.len() - (options.dimension - 1) * options.delay;

        // A radius that depends on the distances is found by drawing them as they are.
        self.radius = None;
        self.gain = [1.0; 2];
        self.radius = match *options.threshold.get(channel) {
            Threshold::None => None,
            // However small the radius, equal states are within it.
            Threshold::Radius(radius) => {
                Some((radius * means.factor * shrink).max(f64::MIN_POSITIVE))
            }
            Threshold::OfDiameter(percent) => Some(percent / 100.0 * self.diameter(cancellation)?),
            Threshold::OfPoints(percent) => Some(self.percentile(percent, cancellation)?),
        };
        self.gain = [divisor, means.factor.recip()];
        Ok(())
    }

    /// The number of states.
    #[inline]
    pub fn side(&self) -> usize {
        self.side
    }

    fn diameter(&self, cancellation: &Cancellation) -> Result<f64> {
        if self.dimension == 1 {
            Ok(self.spread)
        } else {
            greatest_pixel(self, self.side, cancellation)
        }
    }

    fn percentile(&self, percent: f64, cancellation: &Cancellation) -> Result<f64> {
        if self.dimension == 1 {
            percentile::radius_on_line(&self.values[..self.side], percent)
        } else {
            // The extra axis leaves room for rounding.
            let bound = self.spread * (self.dimension as f64 + 1.0).sqrt();
            percentile::radius_in_plot(self, self.side, bound, percent, cancellation)
        }
    }

    /// A bound on the pixels, in the input's units.
    #[inline]
    fn bound(&self) -> f64 {
        if self.radius.is_some() {
            return 1.0;
        }
        let distance = self.spread * (self.dimension as f64).sqrt();
        distance * self.gain[0] * self.gain[1]
    }

    #[inline(always)]
    fn states(&self) -> States<'_> {
        let Recurrence { dimension, delay, radius, gain, .. } = *self;
        States { values: &self.values, dimension, delay, radius, gain }
    }
}

/// What drawing needs of a [`Recurrence`].
#[derive(Clone, Copy)]
struct States<'a> {
    values: &'a [f64],
    dimension: usize,
    delay: usize,
    radius: Option<f64>,
    gain: [f64; 2],
}

impl States<'_> {
    #[inline(always)]
    fn draw<S: Simd, P: Pixel>(self, simd: S, rows: Range<usize>, mut canvas: Canvas<P>) {
        for row in rows {
            canvas.write_row(
                #[inline(always)]
                |run| self.pixels(simd, row, run),
            );
        }
    }

    /// The differences along one axis between the state of a row and a run of others.
    #[inline(always)]
    fn differences<S: Simd>(&self, simd: S, axis: usize, row: usize, run: usize) -> Run<S> {
        let values = &self.values[axis * self.delay..];
        let [front, back] = load_run(simd, &values[run * RUN..]);
        [front - values[row], back - values[row]]
    }

    #[inline(always)]
    fn distances<S: Simd>(&self, simd: S, row: usize, run: usize) -> Run<S> {
        let [front, back] = self.differences(simd, 0, row, run);
        if self.dimension == 1 {
            return [front.abs(), back.abs()];
        }
        let mut squares = [front * front, back * back];
        for axis in 1..self.dimension {
            let [front, back] = self.differences(simd, axis, row, run);
            // Not fused, so that distances that tie in plain arithmetic tie here.
            squares = [squares[0] + front * front, squares[1] + back * back];
        }
        [squares[0].sqrt(), squares[1].sqrt()]
    }

    #[inline(always)]
    fn pixels<S: Simd>(&self, simd: S, row: usize, run: usize) -> Run<S> {
        let [front, back] = self.distances(simd, row, run);
        let Some(radius) = self.radius else {
            return [front * self.gain[0] * self.gain[1], back * self.gain[0] * self.gain[1]];
        };
        let one = f64x8::splat(simd, 1.0);
        let zero = f64x8::splat(simd, 0.0);
        [front.simd_lt(radius).select(one, zero), back.simd_lt(radius).select(one, zero)]
    }
}

impl Drawable for Recurrence {
    const RANGE: (f64, f64) = (0.0, 1.0);
    const CLAMP: bool = false;

    #[inline(always)]
    fn draw_rows<S: Simd, P: Pixel>(&self, simd: S, rows: Range<usize>, canvas: Canvas<P>) {
        let states = self.states();
        // Spelling out the usual options lets the compiler drop their tests from the loop.
        match (states.dimension, states.radius) {
            (1, None) => States { dimension: 1, radius: None, ..states }.draw(simd, rows, canvas),
            _ => states.draw(simd, rows, canvas),
        }
    }
}

/// The product of several channels' plots.
pub(super) struct Joint<'a>(pub &'a [Recurrence]);

impl Joint<'_> {
    #[inline(always)]
    fn pixels<S: Simd>(&self, simd: S, row: usize, run: usize) -> Run<S> {
        let mut product = [f64x8::splat(simd, 1.0); 2];
        for plot in self.0 {
            let [front, back] = plot.states().pixels(simd, row, run);
            product = [product[0] * front, product[1] * back];
        }
        product
    }

    fn greatest_pixel(&self, cancellation: &Cancellation) -> Result<f64> {
        greatest_pixel(self, self.0[0].side, cancellation)
    }
}

impl Drawable for Joint<'_> {
    const RANGE: (f64, f64) = (0.0, 1.0);
    const CLAMP: bool = false;

    #[inline(always)]
    fn draw_rows<S: Simd, P: Pixel>(&self, simd: S, rows: Range<usize>, mut canvas: Canvas<P>) {
        for row in rows {
            canvas.write_row(
                #[inline(always)]
                |run| self.pixels(simd, row, run),
            );
        }
    }
}

/// Whether every pixel of the product of `plots` is at most `ceiling`.
#[inline(always)]
pub(super) fn fits_under(
    plots: &[Recurrence],
    ceiling: f64,
    cancellation: &Cancellation,
) -> Result<bool> {
    let bound: f64 = plots.iter().map(Recurrence::bound).product();
    Ok(bound <= ceiling || Joint(plots).greatest_pixel(cancellation)? <= ceiling)
}

/// Readies the product of `plots` to be drawn with its greatest pixel at 1.
pub(super) fn scale_to_one(plots: &mut [Recurrence], cancellation: &Cancellation) -> Result<()> {
    for plot in plots.iter_mut() {
        plot.gain = [1.0; 2];
    }
    let Some(graded) = plots.iter().position(|plot| plot.radius.is_none()) else { return Ok(()) };
    let greatest = match &*plots {
        [plot] => plot.diameter(cancellation)?,
        several => Joint(several).greatest_pixel(cancellation)?,
    };
    plots[graded].gain[0] = if greatest.is_normal() { greatest.recip() } else { 0.0 };
    Ok(())
}

/// The greatest pixel, or infinity if any is not finite.
fn greatest_pixel(plot: &impl Drawable, side: usize, cancellation: &Cancellation) -> Result<f64> {
    let mut pixels = memory::zeros(side + RUN)?;
    let mut greatest = 0.0_f64;
    for row in 0..side {
        if row % ROWS_BETWEEN_CHECKS == 0 {
            cancellation.check()?;
        }
        canvas::draw(plot, side, row..row + 1, &mut pixels);
        let Some(extent) = Extent::of(&pixels[..side]) else { return Ok(f64::INFINITY) };
        greatest = greatest.max(extent.max);
    }
    Ok(greatest)
}
