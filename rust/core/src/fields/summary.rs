//! Everything that the kernels need in order to draw one channel of one series.

use std::ops::Range;

use super::canvas::draw;
use super::gaf::{Angles, Difference, Summation};
use super::mtf::{Counts, Transitions};
use super::recurrence::{self, Joint, Recurrence};
use super::{Field, Options, Pixel, Scaling};
use crate::Result;
use crate::series::bins::Binner;
use crate::series::means::{Means, Sum};
use crate::series::segments::Segments;
use crate::series::{Extent, Series};
use crate::workers::Cancellation;

/// Means that differ by less than this share of the series' range differ by rounding alone.
const FLAT: f64 = 1e-12;

pub(crate) const NOT_A_COSINE: &str = "with sample_range=None, values must lie in [-1, 1]";

/// The sum of any segment of a series.
pub(crate) trait SegmentSums {
    fn sum(&self, segment: Range<usize>) -> Sum;
}

/// What a stream already knows of its window. Whatever is `None` is computed afresh.
pub(crate) struct Known<'a, T> {
    pub sums: Option<&'a T>,
    /// Sums of the values clipped to the fixed scale.
    pub clipped_sums: Option<&'a T>,
    pub counts: Option<&'a Counts>,
}

pub(crate) enum NoSums {}

impl SegmentSums for NoSums {
    fn sum(&self, _: Range<usize>) -> Sum {
        match *self {}
    }
}

impl Known<'_, NoSums> {
    pub const NOTHING: Self = Known { sums: None, clipped_sums: None, counts: None };
}

#[derive(Default)]
pub(crate) struct Summary {
    pub angles: Angles,
    transitions: Transitions,
    /// One plot, or for a joint plot one for each channel so far.
    plots: Vec<Recurrence>,
    segments: Segments,
    means: Means,
    binner: Binner,
    counts: Counts,
}

impl Summary {
    /// Summarises a series for drawing as `P`. A joint plot takes each of `channels` in turn.
    pub fn set<P: Pixel>(
        &mut self,
        options: &Options,
        series: &Series,
        channels: usize,
        known: Known<impl SegmentSums>,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let channel = series.start.channel;
        self.segments.cut(series.values.len(), options.size, options.overlapping);
        let limits = options.limits(channel);
        if options.has_gaf() {
            self.reduce(
                series,
                limits,
                if limits.is_some() { known.clipped_sums } else { known.sums },
                cancellation,
            )?;
            self.set_angles(options, series)?;
        }
        if options.has(Field::Recurrence) {
            if limits.is_some() || !options.has_gaf() {
                self.reduce(series, None, known.sums, cancellation)?;
            }
            let (slot, slots) = if options.joint { (channel, channels) } else { (0, 1) };
            self.plots.resize_with(slots, Recurrence::default);
            let embedding = (options.dimension, options.delay);
            self.plots[slot].set(
                &self.means,
                embedding,
                *options.threshold.get(channel),
                cancellation,
            )?;
            if slot + 1 == slots && !recurrence::calibrate::<P>(&mut self.plots, cancellation)? {
                let is_extreme = |x: &f64| x.abs() == series.extent.magnitude();
                return Err(series.refuse(
                    series.values.iter().position(is_extreme).unwrap_or(0),
                    "recurrence distances overflow the dtype; rescale the input or set a threshold",
                ));
            }
        }
        if options.has(Field::Mtf) {
            let bins = options.binning.count();
            if known.counts.is_none() {
                self.count_steps(options, series);
                self.counts.count_points(&self.binner.bins, bins, &self.segments);
            }
            self.transitions.set(known.counts.unwrap_or(&self.counts), bins, &self.segments);
        }
        Ok(())
    }

    fn reduce(
        &mut self,
        series: &Series,
        limits: Option<Extent>,
        sums: Option<&impl SegmentSums>,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let extent = limits.unwrap_or(series.extent);
        match sums.filter(|_| extent.unit() == 1.0) {
            Some(sums) => {
                let sums = self.segments.ranges().iter().map(|range| sums.sum(range.clone()));
                self.means.adopt(sums, extent, &self.segments);
            }
            None => self.means.reduce(
                series.values,
                extent,
                limits.is_some(),
                &self.segments,
                cancellation,
            )?,
        }
        Ok(())
    }

    fn set_angles(&mut self, options: &Options, series: &Series) -> Result<()> {
        let means = &mut self.means;
        let (from, to) = match options.scaling {
            Scaling::Reduced if !self.segments.are_points() => {
                let reduced = Extent::of(&means.values).unwrap_or_default();
                let is_flat =
                    reduced.max - reduced.min <= FLAT * (means.extent.max - means.extent.min);
                (if is_flat { Extent::default() } else { reduced }, options.sample_range)
            }
            Scaling::None => {
                for (segment, range) in self.segments.ranges().iter().enumerate() {
                    let mean = means.restore(means.values[segment]);
                    means.values[segment] = mean;
                    let mut outside = range.clone().filter(|&t| series.values[t].abs() > 1.0);
                    if let Some(position) = (mean.abs() > 1.0).then(|| outside.next()).flatten() {
                        return Err(series.refuse(position, NOT_A_COSINE));
                    }
                }
                (Extent { min: -1.0, max: 1.0 }, (-1.0, 1.0))
            }
            _ => (means.extent, options.sample_range),
        };
        self.angles.set(&means.values, from, to);
        Ok(())
    }

    pub fn count_steps(&mut self, options: &Options, series: &Series) -> &Counts {
        let Series { values, extent, start } = *series;
        self.binner.find_edges(&options.binning, values, extent, start.channel);
        self.binner.assign(values);
        self.counts.count_steps(&self.binner.bins, options.binning.count());
        &self.counts
    }

    /// Draws some rows of one field.
    pub fn draw<P: Pixel>(&self, field: Field, rows: Range<usize>, out: &mut [P]) {
        let (angles, side) = (&self.angles, out.len() / rows.len());
        match (field, self.plots.as_slice()) {
            (Field::Gasf, _) => draw(&Summation(angles), side, rows, out),
            (Field::Gadf, _) => draw(&Difference { angles, sign: 1.0 }, side, rows, out),
            (Field::Mtf, _) => draw(&self.transitions.field(), side, rows, out),
            (Field::Recurrence, [plot]) => draw(plot, side, rows, out),
            (Field::Recurrence, plots) => draw(&Joint(plots), side, rows, out),
        }
    }
}
