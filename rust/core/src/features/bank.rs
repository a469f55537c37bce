//! Bands with their filters, applied to a batch.

use fearless_simd::prelude::*;

use super::band::{Band, FIELDS, FILTERS, Limits};
use super::input::{Input, InputBuffers};
use super::patches::Path;
use super::pooling::Pooling;
use super::responses::{Filters, PerFilter, Responder};
use super::samples::Samples;
use super::source::{Signal, Source};
use super::statistics::BAND_FEATURES;
use crate::error::ensure;
use crate::series::Batch;
use crate::simd::vectorized;
use crate::workers::Cancellation;
use crate::{Result, Workers};

/// The nanoseconds that a band takes whatever the series, and for each time that it visits.
const BAND_COST: usize = 300;
const TIME_COST: usize = 30;

/// Within a series longer than this, an interrupt is looked for after each band.
pub(super) const LONG_SERIES: usize = 1 << 14;

/// Filters on bands of the fields, which turn a series of any length into one row of features.
///
/// ```
/// use gramfield_core::features::{self, Aspect, Band, FilterBank, Input, Source};
/// use gramfield_core::features::{FIELDS, FILTERS, TAPS};
/// use gramfield_core::{Workers, series::Batch};
///
/// let series = ndarray::Array3::from_shape_fn((4, 1, 50), |(i, _, t)| ((i * t) as f64).sin());
/// let batch = Batch::new(series.view())?;
/// let workers = Workers::default();
/// let input = Input::samples(vec![Source::raw(0)]);
/// let aspect = Aspect::Change;
/// let bands = [Band { signals: [0, 0], aspect, dilation: 2, lag: 4, stride: 1, fewest_times: 1 }];
/// let weights: Vec<f32> = (0..FIELDS * TAPS * FILTERS).map(|k| (k as f32).cos()).collect();
/// let draws = features::Draws { margins: &[0.0], quantiles: &[0.5; FIELDS * FILTERS] };
/// let (limits, biases) = features::learn(&input, &bands, &weights, draws, &batch, &workers)?;
///
/// let bank = FilterBank::new(&input, &bands, &weights, &limits, &biases)?;
/// let mut features = vec![0.0; 4 * bank.features()];
/// bank.transform(&batch, &mut features, &workers)?;
/// assert!(features[..FILTERS].iter().all(|share| (0.0..=1.0).contains(share)));
/// # Ok::<(), gramfield_core::Error>(())
/// ```
#[derive(Clone)]
pub struct FilterBank {
    pub(super) input: Input,
    pub(super) bands: Vec<FittedBand>,
}

#[derive(Debug, Clone)]
pub(super) struct FittedBand {
    pub(super) band: Band,
    limits: Limits,
    pub(super) filters: [Filters; FIELDS],
    pub(super) biases: [PerFilter; FIELDS],
}

/// One thread's working memory.
#[derive(Default)]
struct Scratch {
    buffers: InputBuffers,
    responder: Responder,
}

/// Checks what both a bank and its learning start from.
pub(super) fn check_layout(input: &Input, bands: &[Band], weights: &[f32]) -> Result<()> {
    input.sources().iter().try_for_each(Source::check)?;
    bands.iter().try_for_each(|band| band.check(input.signal_count()))?;
    let count = bands.len();
    let is_matched = count > 0 && weights.len() == count * Filters::PER_BAND;
    ensure!(is_matched, "the weights do not match the {count} bands");
    Ok(())
}

impl FilterBank {
    /// Takes weights of shape (bands, fields, taps, filters), and what [`learn`](super::learn)
    /// gave for them.
    pub fn new(
        input: &Input,
        bands: &[Band],
        weights: &[f32],
        limits: &[Limits],
        biases: &[f32],
    ) -> Result<FilterBank> {
        check_layout(input, bands, weights)?;
        let is_matched =
            limits.len() == bands.len() && biases.len() == bands.len() * FIELDS * FILTERS;
        ensure!(is_matched, "each band needs its limits and its biases");
        let biases = biases.as_chunks::<FILTERS>().0.as_chunks::<FIELDS>().0;
        let fitted = |number: usize| FittedBand {
            band: bands[number],
            limits: limits[number],
            filters: Filters::of_band(&weights[number * Filters::PER_BAND..]),
            biases: biases[number].map(PerFilter),
        };
        Ok(FilterBank { input: input.clone(), bands: (0..bands.len()).map(fitted).collect() })
    }

    /// The number of features of a series.
    pub fn features(&self) -> usize {
        self.bands.len() * BAND_FEATURES
    }

    /// Fills `out`, of shape (series, bands, fields, statistics, filters).
    pub fn transform(&self, batch: &Batch, out: &mut [f32], workers: &Workers) -> Result<()> {
        ensure!(out.len() == batch.count() * self.features(), "out has the wrong size");
        if batch.count() == 1 {
            self.transform_one(batch, out, workers)
        } else {
            self.transform_many(batch, out, workers)
        }
    }

    /// Shares the series of a batch among the threads.
    fn transform_many(&self, batch: &Batch, out: &mut [f32], workers: &Workers) -> Result<()> {
        let unread = unread_channels(self.input.sources(), batch);
        let cost = self.cost(batch.longest());
        workers.fill_rows(out, self.features(), cost, |scratch, index, out, cancellation| {
            check_values(batch, index, &unread)?;
            self.transform_series(batch, index, scratch, out, cancellation)
        })
    }

    /// Shares the bands of a lone series among the threads.
    fn transform_one(&self, batch: &Batch, out: &mut [f32], workers: &Workers) -> Result<()> {
        check_values(batch, 0, &unread_channels(self.input.sources(), batch))?;
        let mut buffers = InputBuffers::default();
        let signals = self.input.read(batch, 0, &mut buffers)?;
        let tasks = self.bands.iter().zip(out.chunks_exact_mut(BAND_FEATURES));
        let cost = self.cost(batch.longest());
        workers.run(cost, tasks, |responder, (band, out), _| band.pool(&signals, responder, out))
    }

    fn transform_series(
        &self,
        batch: &Batch,
        index: usize,
        Scratch { buffers, responder }: &mut Scratch,
        out: &mut [f32],
        cancellation: &Cancellation,
    ) -> Result<()> {
        let signals = self.input.read(batch, index, buffers)?;
        for (band, out) in self.bands.iter().zip(out.chunks_exact_mut(BAND_FEATURES)) {
            if signals[0].samples.len() > LONG_SERIES {
                cancellation.check()?;
            }
            band.pool(&signals, responder, out)?;
        }
        Ok(())
    }

    /// The nanoseconds for one series.
    pub(super) fn cost(&self, length: usize) -> usize {
        let reading = self.input.sources().len() * length;
        let length = self.input.signal_length(length);
        let times: usize = self.bands.iter().map(|fitted| fitted.band.times(length).count).sum();
        reading + self.bands.len() * (BAND_COST + length) + TIME_COST * times
    }
}

impl FittedBand {
    pub(super) fn path<'a>(&'a self, signals: &'a [Signal]) -> Path<'a> {
        Path { band: &self.band, limits: &self.limits, signals }
    }

    pub(super) fn pool(
        &self,
        signals: &[Signal],
        responder: &mut Responder,
        out: &mut [f32],
    ) -> Result<()> {
        vectorized!(simd => self.pool_with(simd, signals, responder, out))
    }

    #[inline(always)]
    fn pool_with<S: Simd>(
        &self,
        simd: S,
        signals: &[Signal],
        responder: &mut Responder,
        out: &mut [f32],
    ) -> Result<()> {
        let path = self.path(signals);
        let times = self.band.times(path.length());
        let mut pooling = Pooling::new(&self.biases, times.count);
        responder.walk(simd, &path, &self.filters, times, &mut pooling)?;
        pooling.write(simd, out);
        Ok(())
    }
}

pub(super) fn unread_channels(sources: &[Source], batch: &Batch) -> Vec<usize> {
    let mut is_read = vec![false; batch.channels()];
    for source in sources.iter().filter(|source| source.channel < batch.channels()) {
        is_read[source.channel] = true;
    }
    (0..batch.channels()).filter(|&channel| !is_read[channel]).collect()
}

/// Refuses a bad value in channels that no band reads, so that what is accepted does not depend
/// on where the bands fell.
pub(super) fn check_values(batch: &Batch, index: usize, channels: &[usize]) -> Result<()> {
    let mut buffer = Vec::new();
    for &channel in channels {
        Samples::read(batch, index, channel, &mut buffer)?;
    }
    Ok(())
}
