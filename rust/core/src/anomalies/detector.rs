//! All that is normal for a recording's channels, and how it is learnt.

use std::ops::Range;

use super::calibration::{Calibration, Measure, SURPRISE};
use super::recurrence::{Differences, Scale, Source, WIDTHS};
use super::relations::{Relation, find_relations};
use super::statistics::{RunningRms, Standard};
use super::surprise::{BURST_SAMPLES, ERROR, Surprise};
use crate::error::ensure;
use crate::workers::memory::{TryGrow, collect, filled, zeros};
use crate::{Result, Workers};

/// The patches that one view and scale remembers of all channels together, and the bounds for one
/// channel. They keep the size and the time of many channels in check.
const SHARED_CAPACITY: usize = 4096;
pub(super) const CAPACITIES: (usize, usize) = (128, 1024);

/// In the pooled error, no channel counts as more than this many limits.
const MOST_POOLED: f64 = 3.0;

/// The least tolerance of the pooled error: what half a limit in one channel would add.
const LEAST_POOLED: f64 = 0.5;

/// About the nanoseconds that learning a signal's surprise and a scale take for each sample.
const SURPRISE_COST: usize = 400;
const SCALE_COST: usize = 300;

/// The signals that are learnt side by side, between which the working memory is given back.
const BATCH: usize = 8;

/// What a detector learns from.
pub struct History<'a> {
    /// Of equal length. NaN is a gap, and 32 in a row part two recordings.
    pub channels: &'a [&'a [f64]],
    /// Each sample's time, in steps of the clock. Where it falls by a cycle, that is forgotten.
    pub ticks: &'a [i64],
    /// The ticks in a day if they count from a fixed date, and otherwise 0.
    pub day: f64,
    /// Whether anomalies will be sought in these very samples. Then only what recurs is normal.
    pub is_suspect: bool,
    /// The first sample of each recording.
    pub starts: &'a [usize],
    /// Exponential random numbers, best one for each sample.
    pub draws: &'a [f32],
}

impl History<'_> {
    /// The samples that cannot vouch for the `span` from `start`, since a fault may cover them too:
    /// its recording if there are several others, and else an eighth of the history on either side.
    pub(super) fn surroundings(&self, start: usize, span: usize) -> Range<usize> {
        let length = self.ticks.len();
        if self.starts.len() > 2 {
            let next = self.starts.partition_point(|&first| first <= start).max(1);
            return self.starts[next - 1]..self.starts.get(next).copied().unwrap_or(length);
        }
        let reach = span.max(length / 8);
        start.saturating_sub(reach)..start + reach
    }
}

/// What is normal for a recording's channels, and for the relations between them.
pub struct Detector {
    pub(super) standards: Vec<Standard>,
    pub(super) relations: Vec<Relation>,
    /// For each signal: first the channels, and then the relations' residuals.
    pub(super) surprises: Vec<Surprise>,
    /// For each channel.
    pub(super) scales: Vec<[Scale; WIDTHS.len()]>,
    /// Of the errors of all channels together. It is not used for one channel.
    pub(super) pool: Calibration,
}

impl Detector {
    /// Returns the detector, and for each sample the number of remembered patches that start there.
    pub fn learn(history: &History, workers: &Workers) -> Result<(Detector, Vec<u32>)> {
        let length = history.ticks.len();
        ensure!(!history.channels.is_empty(), "there is nothing to learn from");
        ensure!(!history.draws.is_empty(), "there are no random numbers");
        let is_even = history.channels.iter().all(|values| values.len() == length);
        ensure!(is_even, "the channels differ in length");
        let mut standards = Vec::new();
        let mut channels = Vec::new();
        for values in history.channels {
            let standard = Standard::of_channel(values)?;
            channels.try_push(collect(values.iter().map(|&value| standard.apply(value)))?)?;
            standards.try_push(standard)?;
        }
        let mut detector = Detector {
            standards,
            relations: find_relations(&channels, workers)?,
            surprises: Vec::new(),
            scales: Vec::new(),
            pool: Calibration::default(),
        };
        let mut pooled = filled(Pooled::default(), length)?;
        let mut patch_counts = zeros(length)?;
        for batch in channels.chunks(BATCH) {
            let sources = detector.learn_surprises(batch, history, &mut pooled, workers)?;
            detector.learn_scales(&sources, &mut patch_counts, workers)?;
        }
        detector.learn_residuals(&channels, history, workers)?;
        if channels.len() > 1 {
            detector.pool = calibrate_pool(&pooled, channels.len())?;
        }
        Ok((detector, patch_counts))
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.standards.len()
    }

    /// The channel that a signal speaks of.
    pub fn channel_of(&self, signal: usize) -> usize {
        self.relation_of(signal).map_or(signal, |relation| relation.target)
    }

    pub(super) fn relation_of(&self, signal: usize) -> Option<&Relation> {
        self.relations.get(signal.checked_sub(self.channels())?)
    }

    fn learn_surprises<'a>(
        &mut self,
        channels: &[Vec<f64>],
        history: &'a History,
        pooled: &mut [Pooled],
        workers: &Workers,
    ) -> Result<Vec<Source<'a>>> {
        let mut results = collect(channels.iter().map(|_| None))?;
        let cost = SURPRISE_COST * channels.len() * history.ticks.len();
        workers.run(cost, channels.iter().zip(&mut results), |(), (samples, result), _| {
            *result = Some(Surprise::learn(samples, history, true)?);
            Ok(())
        })?;
        let (fewest, most) = CAPACITIES;
        let share = (SHARED_CAPACITY / self.channels()).clamp(fewest, most);
        let mut sources = Vec::new();
        for (samples, (surprise, replay)) in channels.iter().zip(results.into_iter().flatten()) {
            let limit = surprise.norms.autoregression.limit;
            for (errors, reading) in pooled.iter_mut().zip(&replay.readings) {
                errors.add(reading.measures[ERROR] / limit);
            }
            let mut differences = Differences::new();
            let with_differences = samples
                .iter()
                .zip(&replay.readings)
                .map(|(&sample, reading)| differences.take(sample, reading, &surprise.norms));
            sources.push(Source {
                history,
                samples: collect(with_differences)?,
                incidents: replay.incidents,
                resolution: replay.resolution,
                // The search works in whole panels of 32 patches.
                capacity: share / 32 * 32,
            });
            self.surprises.try_push(surprise)?;
        }
        Ok(sources)
    }

    fn learn_scales(
        &mut self,
        sources: &[Source],
        patch_counts: &mut [u32],
        workers: &Workers,
    ) -> Result<()> {
        let lessons = collect(sources.iter().flat_map(|source| WIDTHS.map(|at| (source, at))))?;
        let mut results = collect(lessons.iter().map(|_| (Scale::default(), Vec::new())))?;
        let cost = SCALE_COST * lessons.len() * patch_counts.len();
        let tasks = lessons.iter().zip(&mut results);
        workers.run(cost, tasks, |(), (&(source, width), result), cancellation| {
            *result = source.learn(width, cancellation)?;
            Ok(())
        })?;
        for &start in results.iter().flat_map(|(_, starts)| starts) {
            patch_counts[start] += 1;
        }
        for of_channel in results.as_chunks_mut::<{ WIDTHS.len() }>().0 {
            self.scales.try_push(of_channel.each_mut().map(|(scale, _)| std::mem::take(scale)))?;
        }
        Ok(())
    }

    fn learn_residuals(
        &mut self,
        channels: &[Vec<f64>],
        history: &History,
        workers: &Workers,
    ) -> Result<()> {
        let mut results = collect(self.relations.iter().map(|_| None))?;
        let length = history.ticks.len();
        let cost = SURPRISE_COST * results.len() * length;
        let tasks = self.relations.iter().zip(&mut results);
        workers.run(cost, tasks, |(), (relation, result), _| {
            let residuals = collect((0..length).map(|time| relation.residual(channels, time)))?;
            *result = Some(Surprise::learn(&residuals, history, false)?.0);
            Ok(())
        })?;
        self.surprises.try_extend(results.into_iter().flatten())
    }
}

/// The errors of all channels at one sample. Together they show an incident that is slight in each
/// channel, but touches many. The worst channel is left out, since it speaks for itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Pooled {
    sum: f64,
    greatest: f64,
    is_known: bool,
}

impl Pooled {
    /// Takes one channel's error in limits, or NaN.
    pub fn add(&mut self, error: f64) {
        if !error.is_nan() {
            let square = error.min(MOST_POOLED).powi(2);
            self.sum += square;
            self.greatest = self.greatest.max(square);
            self.is_known = true;
        }
    }

    /// The root mean square, in which a channel without a value counts as quiet.
    pub fn size(&self, channels: usize) -> f64 {
        ((self.sum - self.greatest).max(0.0) / channels as f64).sqrt()
    }
}

/// The pooled errors over a few samples.
pub(super) type Pool = RunningRms<BURST_SAMPLES>;

fn calibrate_pool(history: &[Pooled], channels: usize) -> Result<Calibration> {
    let mut pool = Pool::full_of(0.0);
    let known = history.iter().filter(|errors| errors.is_known);
    let floor = LEAST_POOLED / (channels as f64).sqrt();
    let measure = Measure { kind: SURPRISE, overlap: BURST_SAMPLES, floor, channels: 1 };
    Calibration::learn(known.map(|errors| pool.take(errors.size(channels))), measure)
}
