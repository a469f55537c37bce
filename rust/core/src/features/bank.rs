//! Bands with their filters, applied to a batch.

use super::band::{Band, FIELDS, FILTERS, PerFilter, Strip, TAPS, Times};
use super::pooling::{Pool, STATISTICS};
use super::views::{VIEWS, Views};
use crate::error::ensure;
use crate::series::Batch;
use crate::simd::vectorized;
use crate::{Result, Workers};

/// Responses that are closer than this differ by rounding alone, as on a flat stretch.
pub(super) const ROUNDING: f32 = 2e-6;

/// A band visits at least this many times where the series has them, and at most the second.
const FEWEST_TIMES: usize = 64;
const MOST_TIMES: usize = 1 << 20;

/// The times of each series that biases are learnt from.
const SAMPLED_TIMES: usize = 24;

const BAND_FEATURES: usize = FIELDS * STATISTICS * FILTERS;

/// Filters on bands of the fields, which turn a series of any length into one row of features.
///
/// ```
/// use gramfield_core::features::{Band, FIELDS, FILTERS, FilterBank, TAPS, view_limits};
/// use gramfield_core::{Workers, series::Batch};
///
/// let series = ndarray::Array3::from_shape_fn((4, 1, 50), |(i, _, t)| ((i * t) as f64).sin());
/// let (batch, workers) = (Batch::new(series.view())?, Workers::default());
/// let band = Band { rows: 0, columns: 0, dilation: 2, lag: 4 };
/// let weights: Vec<f32> = (0..FIELDS * TAPS * FILTERS).map(|k| (k as f32).cos()).collect();
/// let mut bank = FilterBank::new(view_limits(&batch, &workers)?, vec![band], &weights)?;
/// bank.learn_biases(&batch, &[0.5; FIELDS * FILTERS], &workers)?;
/// let mut features = vec![0.0; 4 * bank.features()];
/// bank.transform(&batch, &mut features, &workers)?;
/// assert!(features[..FILTERS].iter().all(|share| (0.0..=1.0).contains(share)));
/// # Ok::<(), gramfield_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct FilterBank {
    limits: Vec<(f64, f64)>,
    bands: Vec<Band>,
    weights: Vec<[[PerFilter; TAPS]; FIELDS]>,
    biases: Vec<[PerFilter; FIELDS]>,
}

impl FilterBank {
    /// Takes each view's limits, and weights of shape (bands, fields, taps, filters).
    pub fn new(limits: Vec<(f64, f64)>, bands: Vec<Band>, weights: &[f32]) -> Result<FilterBank> {
        ensure!(
            limits.len().is_multiple_of(VIEWS) && limits.iter().all(|(min, max)| (max - min).is_finite()),
            "each channel needs {VIEWS} pairs of finite limits"
        );
        for band in &bands {
            ensure!(
                band.rows.max(band.columns) < limits.len()
                    && (1..1 << 31).contains(&band.dilation)
                    && band.lag < 1 << 10,
                "{band:?} is out of range"
            );
        }
        ensure!(
            !bands.is_empty() && weights.len() == bands.len() * FIELDS * TAPS * FILTERS,
            "the weights do not match the {} bands",
            bands.len()
        );
        let biases = vec![Default::default(); bands.len()];
        Ok(FilterBank { limits, bands, weights: bytemuck::pod_collect_to_vec(weights), biases })
    }

    /// The number of features of a series.
    pub fn features(&self) -> usize {
        self.bands.len() * BAND_FEATURES
    }

    /// The level above which each filter is on, of shape (bands, fields, filters).
    pub fn biases(&self) -> &[f32] {
        bytemuck::cast_slice(&self.biases)
    }

    /// Replaces the biases.
    pub fn set_biases(&mut self, biases: &[f32]) -> Result<()> {
        ensure!(biases.len() == self.biases().len(), "each filter needs a bias");
        self.biases = bytemuck::pod_collect_to_vec(biases);
        Ok(())
    }

    fn check(&self, batch: &Batch) -> Result<()> {
        let (given, wanted) = (batch.channels(), self.limits.len() / VIEWS);
        ensure!(given == wanted, "the input has {given} channels, but {wanted} are expected");
        Ok(())
    }

    /// Puts each filter's bias at its own quantile of its responses to a few series.
    pub fn learn_biases(&mut self, batch: &Batch, quantiles: &[f32], workers: &Workers) -> Result<()> {
        self.check(batch)?;
        ensure!(quantiles.len() == self.biases().len() && batch.count() > 0, "each filter needs a quantile and a series");
        let mut sample = Vec::new();
        sample.resize_with(batch.count(), Views::default);
        workers.fill_rows(&mut sample, 1, 10 * batch.channels() * batch.longest(), |(), index, views, _| {
            views[0].set(batch, index, &self.limits)
        })?;
        let FilterBank { bands, weights, biases, .. } = self;
        let cost = 20 * SAMPLED_TIMES * FILTERS * sample.len();
        workers.fill_rows(biases.as_flattened_mut(), 1, cost, |strip: &mut Strip, index, biases, _| {
            let (band, field) = (index / FIELDS, index % FIELDS);
            let mut responses = Vec::new();
            for (series, Views { views, .. }) in sample.iter().enumerate() {
                let length = views[bands[band].rows].cos.len();
                let mut times = Times::every(length.div_ceil(SAMPLED_TIMES), length);
                times.first = series * times.step / sample.len();
                vectorized!(simd => {
                    strip.gather(&bands[band], views, times);
                    responses.extend_from_slice(strip.respond(simd, field, &weights[band][field], times.count));
                });
            }
            let mut keys = Vec::new();
            for (filter, bias) in biases[0].0.as_flattened_mut().iter_mut().enumerate() {
                keys.clear();
                keys.extend(responses.iter().map(|values| values.0.as_flattened()[filter]));
                let rank = ((quantiles[index * FILTERS + filter] * keys.len() as f32) as usize).min(keys.len() - 1);
                *bias = *keys.select_nth_unstable_by(rank, f32::total_cmp).1 + ROUNDING;
            }
            Ok(())
        })
    }

    /// Fills `out`, of shape (series, bands, fields, statistics, filters).
    pub fn transform(&self, batch: &Batch, out: &mut [f32], workers: &Workers) -> Result<()> {
        self.check(batch)?;
        ensure!(out.len() == batch.count() * self.features(), "out has the wrong size");
        let cost = self.bands.iter().map(|band| 30 * times_of(band, batch.longest()).count).sum();
        workers.fill_rows(out, self.features(), cost, |state: &mut (Views, Strip), index, out, pulse| {
            let (views, strip) = state;
            views.set(batch, index, &self.limits)?;
            for (number, out) in out.chunks_exact_mut(BAND_FEATURES).enumerate() {
                let (band, weights, biases) = (&self.bands[number], &self.weights[number], &self.biases[number]);
                let times = times_of(band, views.views[band.rows].cos.len());
                if times.count > 1 << 14 {
                    pulse.check()?;
                }
                vectorized!(simd => {
                    let mut pools = [Pool::new(); FIELDS];
                    for part in times.strips() {
                        strip.gather(band, &views.views, part);
                        for (field, pool) in pools.iter_mut().enumerate() {
                            let responses = strip.respond(simd, field, &weights[field], part.count);
                            pool.absorb(simd, responses, &biases[field], times.count);
                        }
                    }
                    for (pool, out) in pools.iter().zip(out.chunks_exact_mut(STATISTICS * FILTERS)) {
                        pool.write(simd, out);
                    }
                });
            }
            Ok(())
        })
    }
}

/// A wide patch changes slowly, so it need not be read at every time.
fn times_of(band: &Band, length: usize) -> Times {
    static KNOBS: std::sync::LazyLock<(usize, usize)> = std::sync::LazyLock::new(|| {
        let get = |name, default| std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default);
        (get("GF_T", FEWEST_TIMES), get("GF_K", 2))
    });
    let step = band.dilation.div_ceil(KNOBS.1).min(length / KNOBS.0);
    Times::every(step.max(length.div_ceil(MOST_TIMES)), length)
}
