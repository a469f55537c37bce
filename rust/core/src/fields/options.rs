//! What to draw, and how.

use crate::Result;
use crate::error::ensure;
use crate::series::{Binning, Extent, PerChannel};

/// A kind of image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// The Gramian angular summation field, in [−1, 1].
    Gasf,
    /// The Gramian angular difference field, in [−1, 1].
    Gadf,
    /// The Markov transition field, in [0, 1].
    Mtf,
    /// The recurrence plot: distances, or 0 and 1 under a threshold.
    Recurrence,
}

/// Which values a Gramian field maps to the ends of its sample range.
#[derive(Debug, Clone, PartialEq)]
pub enum Scaling {
    /// The extremes of each series after PAA, as in pyts.
    Reduced,
    /// The extremes of each series before PAA, as in the paper.
    Series,
    /// The given limits; values beyond them are clipped before PAA.
    Fixed(PerChannel<(f64, f64)>),
    /// None: the values are already cosines.
    None,
}

/// When two states count as a recurrence: their distance is strictly less than a radius.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Threshold {
    /// Never: the plot shows the distances.
    None,
    /// This radius, in the input's units.
    Radius(f64),
    /// This percentage of the greatest distance.
    OfDiameter(f64),
    /// This percentile of all the distances.
    OfPoints(f64),
}

impl Threshold {
    fn check(self) -> Result<()> {
        match self {
            Threshold::None => {}
            Threshold::Radius(radius) => {
                ensure!(radius > 0.0, option = "threshold", "must be greater than 0, got {radius}");
            }
            Threshold::OfDiameter(percent) | Threshold::OfPoints(percent) => {
                let is_valid = (0.0..=100.0).contains(&percent);
                ensure!(is_valid, option = "percentage", "must be from 0 to 100, got {percent}");
            }
        }
        Ok(())
    }
}

/// The options of an [`Encoder`](super::Encoder).
#[derive(Debug, Clone, PartialEq)]
pub struct Options {
    /// The images drawn for each channel, in order.
    pub fields: Vec<Field>,
    /// The number of points that a series is reduced or stretched to.
    pub size: usize,
    /// Whether segments have equal lengths and overlap, where `size` does not divide the length.
    pub overlapping: bool,
    /// The part of [−1, 1] that a Gramian field's cosines cover.
    pub sample_range: (f64, f64),
    /// What is mapped onto `sample_range`.
    pub scaling: Scaling,
    /// The bins of the Markov transition field.
    pub binning: Binning,
    /// The number of points in a state of the recurrence plot.
    pub dimension: usize,
    /// The time between those points.
    pub delay: usize,
    /// What counts as a recurrence.
    pub threshold: PerChannel<Threshold>,
    /// Whether the channels' recurrence plots are multiplied into one.
    pub joint: bool,
}

impl Options {
    /// The defaults for images of the given side.
    pub fn new(size: usize) -> Options {
        Options {
            fields: vec![Field::Gasf, Field::Gadf, Field::Mtf],
            size,
            overlapping: false,
            sample_range: (-1.0, 1.0),
            scaling: Scaling::Reduced,
            binning: Binning::Quantile(8),
            dimension: 1,
            delay: 1,
            threshold: PerChannel::all(Threshold::None),
            joint: false,
        }
    }

    #[inline]
    pub(crate) fn has(&self, field: Field) -> bool {
        self.fields.contains(&field)
    }

    #[inline]
    pub(crate) fn has_gaf(&self) -> bool {
        self.has(Field::Gasf) || self.has(Field::Gadf)
    }

    /// The limits that a channel is clipped to, if any.
    #[inline]
    pub(crate) fn limits(&self, channel: usize) -> Option<Extent> {
        let Scaling::Fixed(limits) = &self.scaling else { return None };
        let &(min, max) = limits.get(channel);
        Some(Extent { min, max })
    }

    pub(crate) fn check(&self, channels: usize) -> Result<()> {
        ensure!(!self.fields.is_empty(), option = "fields", "is empty: name at least one");
        self.check_scale(channels)?;
        self.binning.check(channels)?;
        self.check_embedding()?;
        self.threshold.check("threshold", channels)?;
        self.threshold.0.iter().try_for_each(|threshold| threshold.check())
    }

    fn check_scale(&self, channels: usize) -> Result<()> {
        let (low, high) = self.sample_range;
        ensure!(
            -1.0 <= low && low < high && high <= 1.0,
            option = "sample_range",
            "must have -1 <= low < high <= 1, got ({low}, {high})"
        );
        let Scaling::Fixed(limits) = &self.scaling else { return Ok(()) };
        for &(low, high) in &limits.0 {
            ensure!(
                low.is_finite() && high.is_finite() && low < high,
                option = "scaling",
                "must be finite limits with low < high, got ({low}, {high})"
            );
        }
        limits.check("scaling", channels)
    }

    fn check_embedding(&self) -> Result<()> {
        let Options { dimension, delay, size, .. } = *self;
        ensure!(dimension > 0 && delay > 0, "dimension and time_delay must be at least 1");
        ensure!(
            (dimension - 1).saturating_mul(delay) < size,
            "(dimension - 1) * time_delay must be less than the {size} points of the series, got \
             dimension {dimension} and time_delay {delay}"
        );
        ensure!(
            self.fields == [Field::Recurrence] || (dimension == 1 && !self.joint),
            "an embedded or joint recurrence plot cannot be combined with other fields"
        );
        Ok(())
    }
}
