//! What every view starts from: one channel, rid of spikes and perhaps standardised.

use std::ops::Range;

use super::profile::Bulk;
use super::samples::{HEADROOM, Samples};
use super::spikes::{Bounds, Spikes};
use crate::Result;
use crate::error::ensure;
use crate::series::Batch;
use crate::simd::vectorized;

/// A channel, and how each series of it is cleaned.
///
/// A sample is a *spike* if its distance from the series' median exceeds both `spike_ratio` times
/// the series' spread and `least_spike`. Spikes are filled in from their neighbours, as gaps are.
/// The *spread* is the distance from the median within which nine samples in ten lie.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Source {
    /// The channel of the input.
    pub channel: usize,
    /// Whether each series is brought to a mean of 0 and a standard deviation of 1.
    pub standardize: bool,
    /// Whether each series' level is measured from its last sample.
    pub from_last: bool,
    /// The height of a spike, in spreads.
    pub spike_ratio: f64,
    /// The height of a spike, in the series' own units.
    pub least_spike: f64,
    /// What remains is clipped to this distance from the median. A running sum would keep the
    /// rounding of a greater value long after that value had left it.
    pub ceiling: f64,
}

/// What a band reads: one series of a source, or one frequency of its spectrogram.
pub(super) struct Signal<'a> {
    pub samples: Samples<'a>,
    /// Its level is measured from `origin`, and both aspects are divided by `unit`.
    pub origin: f64,
    pub unit: f64,
}

impl Signal<'_> {
    /// Fills `piece` with the levels from `start`, which are divided by [`HEADROOM`].
    pub fn copy_levels(&self, start: usize, piece: &mut [f64]) {
        self.samples.copy_to(start, piece);
        vectorized!(_ => for value in piece.iter_mut() {
            *value = (*value / HEADROOM - self.origin) / self.unit;
        });
    }
}

/// Reusable memory for a series that cannot be read where it lies, and for its spikes' places.
#[derive(Clone, Default)]
pub(super) struct SourceBuffers {
    read: Vec<f64>,
    spikes: Vec<Range<usize>>,
}

impl Source {
    /// The channel as it is.
    pub fn raw(channel: usize) -> Source {
        Source {
            channel,
            standardize: false,
            from_last: false,
            spike_ratio: f64::INFINITY,
            least_spike: f64::INFINITY,
            ceiling: f64::INFINITY,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_sound = self.spike_ratio >= 1.0 && self.least_spike >= 0.0 && self.ceiling >= 0.0;
        ensure!(is_sound, "{self:?} is out of range");
        Ok(())
    }

    pub(super) fn read<'a>(
        &self,
        batch: &'a Batch,
        index: usize,
        buffers: &'a mut SourceBuffers,
    ) -> Result<Signal<'a>> {
        let channels = batch.channels();
        ensure!(self.channel < channels, "the model needs more than the {channels} channels given");
        let (mut samples, mut extent) =
            Samples::read(batch, index, self.channel, &mut buffers.read)?;
        if extent.width() > self.least_spike.min(self.ceiling) {
            let bulk = Bulk::of(samples, extent);
            let tolerance = self.least_spike.max(self.spike_ratio * bulk.spread);
            if bulk.reach > tolerance.min(self.ceiling) {
                let bounds = Bounds { median: bulk.median, tolerance, ceiling: self.ceiling };
                let values = (0..samples.len()).map(|time| samples.get(time));
                samples.spikes = Some(Spikes::find(values, bounds, &mut buffers.spikes)?);
            }
        }
        let mut signal = Signal { samples, origin: 0.0, unit: 1.0 };
        if self.standardize {
            if samples.spikes.is_some() {
                extent = samples.extent().unwrap_or(extent);
            }
            let moments = samples.moments(extent);
            signal.origin = moments.mean / HEADROOM;
            signal.unit = if moments.deviation > 0.0 { moments.deviation } else { 1.0 };
        }
        if self.from_last {
            signal.origin = samples.get(samples.len() - 1) / HEADROOM;
        }
        Ok(signal)
    }
}

/// Reads one series of every source.
pub(super) fn read_all<'a>(
    sources: &[Source],
    batch: &'a Batch,
    index: usize,
    buffers: &'a mut Vec<SourceBuffers>,
) -> Result<Vec<Signal<'a>>> {
    buffers.resize_with(sources.len(), SourceBuffers::default);
    sources
        .iter()
        .zip(buffers)
        .map(|(source, buffers)| source.read(batch, index, buffers))
        .collect()
}
