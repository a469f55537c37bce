//! Everything that the kernels need in order to draw one channel of one series.

use std::ops::Range;

use super::canvas::draw;
use super::gaf::{Angles, Difference, Summation};
use super::mtf::Transitions;
use super::options::{Field, Options, Scaling};
use super::pixel::Pixel;
use super::recurrence::{self, Joint, Recurrence};
use crate::Result;
use crate::series::counts::Counter;
use crate::series::means::Means;
use crate::series::segments::Segments;
use crate::series::{Extent, Samples};
use crate::workers::Cancellation;
use crate::workers::memory::TryGrow;

/// Means that differ by less than this share of the series' range differ by rounding alone.
const FLAT: f64 = 1e-12;

pub(crate) const NOT_A_COSINE: &str = "with sample_range=None, values must lie in [-1, 1]";

const DISTANCES_OVERFLOW: &str =
    "recurrence distances overflow the dtype; rescale the input or set a threshold";

#[derive(Default)]
pub(crate) struct Summary {
    pub angles: Angles,
    transitions: Transitions,
    /// One plot, or for a joint plot one for each channel.
    plots: Vec<Recurrence>,
    segments: Segments,
    means: Means,
    counter: Counter,
}

impl Summary {
    /// Summarises one channel for drawing as `P`.
    #[inline(always)]
    pub fn compute<P: Pixel>(
        &mut self,
        options: &Options,
        samples: &dyn Samples,
        cancellation: &Cancellation,
    ) -> Result<()> {
        self.segments.cut(samples.length(), options.size, options.overlapping)?;
        if options.has(Field::Recurrence) {
            self.resize_plots(1)?;
            self.set_plot(0, options, samples, cancellation)?;
            self.scale_plots::<P>(samples, cancellation)?;
        }
        if options.has_gaf() {
            let limits = options.limits(samples.start().channel);
            let has_means = options.has(Field::Recurrence) && limits.is_none();
            if !has_means {
                samples.reduce(limits, &self.segments, &mut self.means, cancellation)?;
            }
            self.set_angles(options, samples, cancellation)?;
        }
        if options.has(Field::Mtf) {
            let binning = &options.binning;
            let counts = samples.count(binning, &self.segments, &mut self.counter, cancellation)?;
            self.transitions.set(counts, binning.count(), &self.segments)?;
        }
        Ok(())
    }

    /// Takes the next of the `channels` of a joint recurrence plot, for drawing as `P`.
    pub fn add_to_joint<P: Pixel>(
        &mut self,
        options: &Options,
        samples: &dyn Samples,
        channels: usize,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let channel = samples.start().channel;
        self.segments.cut(samples.length(), options.size, options.overlapping)?;
        self.resize_plots(channels)?;
        self.set_plot(channel, options, samples, cancellation)?;
        if channel + 1 == channels {
            self.scale_plots::<P>(samples, cancellation)?;
        }
        Ok(())
    }

    #[inline]
    fn resize_plots(&mut self, count: usize) -> Result<()> {
        if self.plots.len() != count {
            self.plots.make_room(count)?;
            self.plots.resize_with(count, Recurrence::default);
        }
        Ok(())
    }

    #[inline(always)]
    fn set_plot(
        &mut self,
        index: usize,
        options: &Options,
        samples: &dyn Samples,
        cancellation: &Cancellation,
    ) -> Result<()> {
        samples.reduce(None, &self.segments, &mut self.means, cancellation)?;
        let extent = self.means.reduced_extent(&self.segments);
        self.plots[index].set(&self.means, extent, options, samples.start().channel, cancellation)
    }

    #[inline(always)]
    fn scale_plots<P: Pixel>(
        &mut self,
        samples: &dyn Samples,
        cancellation: &Cancellation,
    ) -> Result<()> {
        if P::CEILING.is_infinite() {
            return recurrence::scale_to_one(&mut self.plots, cancellation);
        }
        if recurrence::fits_under(&self.plots, P::CEILING, cancellation)? {
            return Ok(());
        }
        // The error points to the value of the greatest magnitude.
        let limit = samples.find_extent(cancellation)?.magnitude().next_down();
        samples.refuse_over(limit, 0..samples.length(), DISTANCES_OVERFLOW, cancellation)
    }

    fn set_angles(
        &mut self,
        options: &Options,
        samples: &dyn Samples,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let scale = match options.scaling {
            Scaling::Reduced => self.reduced_scale(),
            Scaling::Series | Scaling::Fixed(_) => self.means.extent,
            Scaling::None => return self.set_unscaled_angles(samples, cancellation),
        };
        self.angles.set(&self.means.values, scale, options.sample_range)
    }

    /// The extent of the means, or a single point if they are flat.
    fn reduced_scale(&self) -> Extent {
        let reduced = self.means.reduced_extent(&self.segments);
        if reduced.width() <= FLAT * self.means.extent.width() {
            Extent::default()
        } else {
            reduced
        }
    }

    fn set_unscaled_angles(
        &mut self,
        samples: &dyn Samples,
        cancellation: &Cancellation,
    ) -> Result<()> {
        self.means.restore_units();
        for (mean, segment) in self.means.values.iter().zip(self.segments.ranges()) {
            if mean.abs() > 1.0 {
                samples.refuse_over(1.0, segment.clone(), NOT_A_COSINE, cancellation)?;
            }
        }
        self.angles.set(&self.means.values, Extent { min: -1.0, max: 1.0 }, (-1.0, 1.0))
    }

    /// Draws some rows of one field.
    pub fn draw<P: Pixel>(&self, field: Field, rows: Range<usize>, out: &mut [P]) {
        let angles = &self.angles;
        match (field, self.plots.as_slice()) {
            (Field::Gasf, _) => draw(&Summation(angles), angles.cos.len(), rows, out),
            (Field::Gadf, _) => {
                draw(&Difference { angles, sign: 1.0 }, angles.cos.len(), rows, out)
            }
            (Field::Mtf, _) => self.transitions.draw(rows, out),
            (Field::Recurrence, [plot]) => draw(plot, plot.side(), rows, out),
            (Field::Recurrence, plots) => draw(&Joint(plots), plots[0].side(), rows, out),
        }
    }
}
