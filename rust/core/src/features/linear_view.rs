//! The linear view: a series' latest values, and the moments of its channels.
//!
//! Unlike the fields, these do not saturate, so a model of them can follow a trend.

use super::bank::{check_values, unread_channels};
use super::samples::{HEADROOM, PIECE};
use super::source::{Signal, Source, SourceBuffers, read_all};
use crate::error::ensure;
use crate::linear::dot;
use crate::series::Batch;
use crate::simd::vectorized;
use crate::workers::memory::TryGrow;
use crate::{Result, Workers};

/// No value counts as more units than this, so that its square is finite in single precision.
const MOST_UNITS: f64 = 1e9;

/// A deviation is raised by this many units, so that a flat series has a logarithm.
const LEAST_DEVIATION: f64 = 1e-3;

/// The nanoseconds that a source takes whatever its length.
const SOURCE_COST: usize = 100;

/// Sources whose values are measured from a centre and in a unit, so that they keep their digits
/// in single precision.
#[derive(Debug, Clone, Copy)]
pub struct LinearView<'a> {
    /// The channels to read.
    pub sources: &'a [Source],
    /// The usual level of each source.
    pub centres: &'a [f64],
    /// The usual spread of each source.
    pub units: &'a [f64],
}

/// One thread's working memory.
#[derive(Default)]
struct Scratch {
    buffers: Vec<SourceBuffers>,
    values: Vec<f64>,
}

impl LinearView<'_> {
    /// Fills `out`, of shape (series, sources, lags), with each source's last value, and then the
    /// ones before it less that value. Times before the series repeat its first sample.
    pub fn latest_values(&self, batch: &Batch, out: &mut [f32], workers: &Workers) -> Result<()> {
        let lags = out.len() / (batch.count() * self.sources.len()).max(1);
        let width = self.sources.len() * lags;
        self.fill(batch, out, width, workers, |signals, values, row| {
            for (source, out) in row.chunks_exact_mut(lags).enumerate() {
                let length = signals[source].samples.len();
                values.try_resize(lags.min(length), 0.0)?;
                self.copy_units(signals, source, length - values.len(), values);
                let last = values[values.len() - 1];
                out[0] = last as f32;
                for (lag, out) in out.iter_mut().enumerate().skip(1) {
                    *out = (values[values.len().saturating_sub(lag + 1)] - last) as f32;
                }
            }
            Ok(())
        })
    }

    /// Fills each row of `out` with the sources' means, the logarithms of their deviations, and
    /// `with_pairs` the correlations of (1, 0), (2, 0), (2, 1) and so on.
    pub fn moments(
        &self,
        batch: &Batch,
        with_pairs: bool,
        out: &mut [f32],
        workers: &Workers,
    ) -> Result<()> {
        let count = self.sources.len();
        let pairs = if with_pairs { count * count.saturating_sub(1) / 2 } else { 0 };
        self.fill(batch, out, 2 * count + pairs, workers, |signals, values, row| {
            values.try_resize(count * PIECE, 0.0)?;
            let means = self.means(signals, values);
            let covariances = self.covariances(signals, &means, pairs, values);
            let (variances, between) = covariances.split_at(count);
            let deviations: Vec<f64> =
                variances.iter().map(|v| v.sqrt() + LEAST_DEVIATION).collect();

            let logarithms = deviations.iter().map(|deviation| deviation.ln());
            let correlations = between
                .iter()
                .zip(each_pair(count))
                .map(|(covariance, (a, b))| covariance / (deviations[a] * deviations[b]));
            let features = means.iter().copied().chain(logarithms).chain(correlations);
            for (out, feature) in row.iter_mut().zip(features) {
                *out = feature as f32;
            }
            Ok(())
        })
    }

    /// Calls `write` with the signals of each series, some working memory, and its row of `out`.
    fn fill(
        &self,
        batch: &Batch,
        out: &mut [f32],
        width: usize,
        workers: &Workers,
        write: impl Fn(&[Signal], &mut Vec<f64>, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = self.sources.len();
        self.sources.iter().try_for_each(Source::check)?;
        ensure!(self.centres.len() == count, "each source needs a centre");
        ensure!(self.units.len() == count, "each source needs a unit");
        ensure!(width > 0 && out.len() == batch.count() * width, "out has the wrong size");
        let unread = unread_channels(self.sources, batch);
        let cost = batch.channels() * (SOURCE_COST + batch.longest()) + width;
        workers.fill_rows(out, width, cost, |scratch: &mut Scratch, index, row, _| {
            check_values(batch, index, &unread)?;
            let signals = read_all(self.sources, batch, index, &mut scratch.buffers)?;
            write(&signals, &mut scratch.values, row)
        })
    }

    /// Fills `piece` with one source's values from `start`, in units from its centre.
    fn copy_units(&self, signals: &[Signal], source: usize, start: usize, piece: &mut [f64]) {
        signals[source].copy_levels(start, piece);
        let centre = self.centres[source] / HEADROOM;
        let unit = (self.units[source] / HEADROOM).max(f64::MIN_POSITIVE);
        vectorized!(_ => for value in piece.iter_mut() {
            *value = ((*value - centre) / unit).clamp(-MOST_UNITS, MOST_UNITS);
        });
    }

    fn means(&self, signals: &[Signal], room: &mut [f64]) -> Vec<f64> {
        let length = signals[0].samples.len();
        let mut means = vec![0.0; signals.len()];
        for (source, mean) in means.iter_mut().enumerate() {
            for start in (0..length).step_by(PIECE) {
                let piece = &mut room[..PIECE.min(length - start)];
                self.copy_units(signals, source, start, piece);
                *mean += piece.iter().sum::<f64>() / length as f64;
            }
        }
        means
    }

    /// The variance of each source, and then the covariances of the first `pairs` pairs.
    fn covariances(
        &self,
        signals: &[Signal],
        means: &[f64],
        pairs: usize,
        room: &mut [f64],
    ) -> Vec<f64> {
        let count = signals.len();
        let length = signals[0].samples.len();
        let mut covariances = vec![0.0; count + pairs];
        for start in (0..length).step_by(PIECE) {
            let size = PIECE.min(length - start);
            for (source, piece) in room.chunks_exact_mut(size).take(count).enumerate() {
                self.copy_units(signals, source, start, piece);
                piece.iter_mut().for_each(|value| *value -= means[source]);
            }
            let piece = |source: usize| &room[source * size..][..size];
            let factors = (0..count).map(|source| (source, source)).chain(each_pair(count));
            let share = 1.0 / length as f64;
            vectorized!(simd => for (covariance, (a, b)) in covariances.iter_mut().zip(factors) {
                *covariance += share * dot(simd, piece(a), piece(b));
            });
        }
        covariances
    }
}

fn each_pair(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|later| (0..later).map(move |earlier| (later, earlier)))
}
