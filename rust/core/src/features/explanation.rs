//! Explaining a linear score: the evidence at each time of each band, shared among the samples.

use fearless_simd::prelude::*;

use super::band::{Band, SIDE};
use super::bank::{FilterBank, FittedBand, LONG_SERIES, check_values, unread_channels};
use super::evidence::{Evidence, Weighted};
use super::input::{Input, InputBuffers};
use super::responses::Responder;
use super::source::Signal;
use super::statistics::BAND_FEATURES;
use crate::error::ensure;
use crate::series::Batch;
use crate::simd::vectorized;
use crate::workers::Cancellation;
use crate::workers::memory::TryGrow;
use crate::{Result, Workers};

/// An explanation walks each band twice.
const WALKS: usize = 2;

/// The bands of a lone series are traced this many at a time, which bounds their memory.
const BANDS_AT_ONCE: usize = 24;

/// The scores to explain, one for each series: `weights[rows[series]] · (features − means)`.
#[derive(Debug, Clone, Copy)]
pub struct LinearScores<'a> {
    /// Of shape (outputs, features).
    pub weights: &'a [f32],
    /// The output to explain for each series.
    pub rows: &'a [usize],
    /// The features' means in training.
    pub means: &'a [f32],
}

/// One thread's working memory.
#[derive(Default)]
struct Scratch {
    buffers: InputBuffers,
    responder: Responder,
    /// The evidence at each time of a band.
    by_time: Vec<f32>,
}

impl FilterBank {
    /// Fills `out`, of shape (series, channels, longest series), with each sample's part of its
    /// series' score. A series' parts add up to that score, and its padding gets zeros.
    pub fn explain(
        &self,
        batch: &Batch,
        scores: LinearScores,
        out: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        let width = batch.channels() * batch.longest();
        ensure!(out.len() == batch.count() * width, "out has the wrong size");
        let outputs = scores.weights.len() / self.features();
        let is_matched = scores.means.len() == self.features()
            && scores.rows.len() == batch.count()
            && scores.rows.iter().all(|&row| row < outputs);
        ensure!(is_matched, "the scores do not match the features");
        let unread = unread_channels(self.input.sources(), batch);
        let job = Job { bank: self, batch, scores, unread };
        let cost = WALKS * self.cost(batch.longest());
        if batch.count() == 1 {
            return job.explain_lone_series(cost, out, workers);
        }
        workers.fill_rows(out, width, cost, |scratch, index, out, cancellation| {
            job.explain_series(index, scratch, out, cancellation)
        })
    }
}

/// What the series of one call share.
struct Job<'a, 'values> {
    bank: &'a FilterBank,
    batch: &'a Batch<'values>,
    scores: LinearScores<'a>,
    unread: Vec<usize>,
}

impl Job<'_, '_> {
    fn explain_series(
        &self,
        index: usize,
        Scratch { buffers, responder, by_time }: &mut Scratch,
        out: &mut [f64],
        cancellation: &Cancellation,
    ) -> Result<()> {
        check_values(self.batch, index, &self.unread)?;
        let signals = self.bank.input.read(self.batch, index, buffers)?;
        let mut steps = Steps::new(out, self.batch, index);
        for (number, fitted) in self.bank.bands.iter().enumerate() {
            if steps.length > LONG_SERIES {
                cancellation.check()?;
            }
            self.trace(index, number, &signals, responder, by_time)?;
            steps.add(&self.bank.input, &fitted.band, by_time);
        }
        steps.accumulate();
        Ok(())
    }

    /// Shares the bands among the threads, but adds their evidence in order.
    fn explain_lone_series(&self, cost: usize, out: &mut [f64], workers: &Workers) -> Result<()> {
        check_values(self.batch, 0, &self.unread)?;
        let mut buffers = InputBuffers::default();
        let signals = self.bank.input.read(self.batch, 0, &mut buffers)?;
        let mut steps = Steps::new(out, self.batch, 0);
        let mut by_band = vec![Vec::new(); BANDS_AT_ONCE];
        for (group, bands) in self.bank.bands.chunks(BANDS_AT_ONCE).enumerate() {
            let tasks = (group * BANDS_AT_ONCE..).zip(&mut by_band[..bands.len()]);
            let cost = cost / self.bank.bands.len() * bands.len();
            workers.run(cost, tasks, |responder, (number, by_time), _| {
                self.trace(0, number, &signals, responder, by_time)
            })?;
            for (fitted, by_time) in bands.iter().zip(&by_band) {
                steps.add(&self.bank.input, &fitted.band, by_time);
            }
        }
        steps.accumulate();
        Ok(())
    }

    /// Sets `by_time` to what the band `number` adds to the score of the series `index`.
    fn trace(
        &self,
        index: usize,
        number: usize,
        signals: &[Signal],
        responder: &mut Responder,
        by_time: &mut Vec<f32>,
    ) -> Result<()> {
        let fitted = &self.bank.bands[number];
        let mut values = [0.0; BAND_FEATURES];
        fitted.pool(signals, responder, &mut values)?;
        let first = number * BAND_FEATURES;
        let weights = &self.scores.weights[self.scores.rows[index] * self.bank.features()..];
        let means = &self.scores.means[first..];
        let features = Weighted { values: &values, weights: &weights[first..], means };
        vectorized!(simd => walk_again(simd, fitted, signals, responder, features, by_time))
    }
}

#[inline(always)]
fn walk_again<S: Simd>(
    simd: S,
    fitted: &FittedBand,
    signals: &[Signal],
    responder: &mut Responder,
    features: Weighted,
    by_time: &mut Vec<f32>,
) -> Result<()> {
    let path = fitted.path(signals);
    let times = fitted.band.times(path.length());
    by_time.try_resize(times.count, 0.0)?;
    let mut evidence = Evidence::new(simd, &fitted.biases, features, by_time);
    responder.walk(simd, &path, &fitted.filters, times, &mut evidence)
}

/// One series' evidence, held as each sample's less that of the one before. A share for a whole
/// stretch then costs two additions.
struct Steps<'a> {
    values: &'a mut [f64],
    /// The places for each channel, and how many of them the series fills.
    room: usize,
    length: usize,
}

impl<'a> Steps<'a> {
    fn new(values: &'a mut [f64], batch: &Batch, index: usize) -> Self {
        values.fill(0.0);
        Steps { room: values.len() / batch.channels(), values, length: batch.length(index) }
    }

    /// Shares the evidence at each time evenly among the samples under the patch: half for its
    /// rows, and half for its columns. A side that overhangs the series is moved back within it, or
    /// the end samples would collect all that lies beyond them.
    fn add(&mut self, input: &Input, band: &Band, by_time: &[f32]) {
        let signal_length = input.signal_length(self.length);
        let times = band.times(signal_length);
        let span = (SIDE * band.dilation + band.aspect.overhang()).min(signal_length);
        let latest = (signal_length - span) as i64;
        for (signal, corner) in band.signals.into_iter().zip(band.corner()) {
            let steps = &mut self.values[input.channel_of(signal) * self.room..][..self.length];
            let offset = corner - (band.dilation / 2) as i64;
            for (index, &evidence) in by_time.iter().enumerate() {
                let start = (times.at(index) + offset).clamp(0, latest) as usize;
                let samples = input.samples_under(start..start + span);
                let each = 0.5 * f64::from(evidence) / samples.len().min(steps.len()) as f64;
                steps[samples.start] += each;
                if let Some(after) = steps.get_mut(samples.end) {
                    *after -= each;
                }
            }
        }
    }

    /// Turns the steps into the evidence itself.
    fn accumulate(self) {
        for channel in self.values.chunks_exact_mut(self.room) {
            let mut sum = 0.0;
            for value in &mut channel[..self.length] {
                sum += *value;
                *value = sum;
            }
        }
    }
}
