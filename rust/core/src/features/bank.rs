//! Bands with their filters, applied to a batch.

use super::band::{Band, FIELDS, FILTERS, PerFilter, Strip, TAPS, Times};
use super::pooling::{Pool, STATISTICS};
use super::views::Polar;
use crate::error::ensure;
use crate::series::Batch;
use crate::simd::vectorized;
use crate::{Result, Workers};

/// Responses that are closer than this differ by rounding alone, as on a flat stretch.
pub(super) const ROUNDING: f32 = 2e-6;

/// A band visits at least this many times where the series has them, and at most the second.
const FEWEST_TIMES: usize = 128;
const MOST_TIMES: usize = 1 << 20;
const TIMES_PER_DILATION: usize = 8;

/// The series that biases are learnt from, and the times in each.
const SAMPLED_SERIES: usize = 12;
const SAMPLED_TIMES: usize = 24;

const BAND_FEATURES: usize = FIELDS * STATISTICS * FILTERS;

/// Filters on bands of the fields, which turn a series of any length into one row of features.
///
/// ```
/// use gramfield_core::features::{Band, FIELDS, FILTERS, FilterBank, TAPS, View};
/// use gramfield_core::{Workers, series::Batch};
///
/// let series = ndarray::Array3::from_shape_fn((4, 1, 50), |(i, _, t)| ((i * t) as f64).sin());
/// let (batch, workers) = (Batch::new(series.view())?, Workers::default());
/// let band = Band { channels: [0, 0], view: View::Change, dilation: 2, lag: 4 };
/// let weights: Vec<f32> = (0..FIELDS * TAPS * FILTERS).map(|k| (k as f32).cos()).collect();
/// let mut bank = FilterBank::new(vec![band], &weights)?;
/// bank.learn(&batch, &[0.5; FIELDS * FILTERS], &workers)?;
/// let mut features = vec![0.0; 4 * bank.features()];
/// bank.transform(&batch, &mut features, &workers)?;
/// assert!(features[..FILTERS].iter().all(|share| (0.0..=1.0).contains(share)));
/// # Ok::<(), gramfield_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct FilterBank {
    bands: Vec<Band>,
    weights: Vec<[[PerFilter; TAPS]; FIELDS]>,
    limits: Vec<Limits>,
    biases: Vec<[PerFilter; FIELDS]>,
}

/// For a band's rows and then its columns, the least and greatest value that are not clipped.
pub type Limits = [[f64; 2]; 2];

/// One thread's working memory.
#[derive(Default)]
struct Scratch {
    sides: [Polar; 2],
    strip: Strip,
}

/// Takes the angles of a band's rows and columns from a series' channels.
fn polar_forms<'a>(
    band: &Band,
    limits: &Limits,
    channels: &[Vec<f64>],
    sides: &'a mut [Polar; 2],
) -> [&'a Polar; 2] {
    let last = usize::from(band.channels[0] != band.channels[1]);
    for side in 0..=last {
        sides[side].set(band.view, band.dilation, &channels[band.channels[side]], limits[side]);
    }
    [&sides[0], &sides[last]]
}

fn read_channels(batch: &Batch, index: usize, channels: &mut Vec<Vec<f64>>) -> Result<()> {
    let mut buffer = Vec::new();
    channels.resize_with(batch.channels(), Vec::new);
    channels.iter_mut().enumerate().try_for_each(|(channel, values)| {
        batch.read(index, channel, &mut buffer).map(|series| series.values.clone_into(values))
    })
}

impl FilterBank {
    /// Takes weights of shape (bands, fields, taps, filters). The limits and the biases are then
    /// to be learnt or restored.
    pub fn new(bands: Vec<Band>, weights: &[f32]) -> Result<FilterBank> {
        for band in &bands {
            ensure!(
                (1..1 << 31).contains(&band.dilation) && band.lag < 1 << 10,
                "{band:?} is out of range"
            );
        }
        let count = bands.len();
        ensure!(
            count > 0 && weights.len() == count * FIELDS * TAPS * FILTERS,
            "the weights do not match the {count} bands"
        );
        let (limits, biases) = (vec![Default::default(); count], vec![Default::default(); count]);
        Ok(FilterBank { bands, weights: bytemuck::pod_collect_to_vec(weights), limits, biases })
    }

    /// The number of features of a series.
    pub fn features(&self) -> usize {
        self.bands.len() * BAND_FEATURES
    }

    /// Each band's limits, and the level above which each filter is on, of shape (bands, fields,
    /// filters).
    pub fn learnt(&self) -> (&[Limits], &[f32]) {
        (&self.limits, bytemuck::cast_slice(&self.biases))
    }

    /// Takes back what [`FilterBank::learnt`] gave.
    pub fn restore(&mut self, limits: &[Limits], biases: &[f32]) -> Result<()> {
        ensure!(
            limits.len() == self.limits.len() && biases.len() == self.learnt().1.len(),
            "each band needs its limits and its biases"
        );
        (self.limits, self.biases) = (limits.to_vec(), bytemuck::pod_collect_to_vec(biases));
        Ok(())
    }

    fn check(&self, batch: &Batch) -> Result<()> {
        let given = batch.channels();
        ensure!(
            self.bands.iter().flat_map(|band| band.channels).all(|channel| channel < given),
            "the bands need more than the input's {given} channels"
        );
        Ok(())
    }

    /// Learns the limits from a sample of series, and puts each filter's bias at its own quantile
    /// of its responses to the first few.
    pub fn learn(&mut self, batch: &Batch, quantiles: &[f32], workers: &Workers) -> Result<()> {
        self.check(batch)?;
        let points = batch.count() * batch.longest();
        ensure!(
            (1..=u32::MAX as usize).contains(&points),
            "limits cannot be learnt from {points} points"
        );
        ensure!(quantiles.len() == self.learnt().1.len(), "each filter needs a quantile");
        let mut sample = vec![Vec::new(); batch.count()];
        (0..)
            .zip(&mut sample)
            .try_for_each(|(index, channels)| read_channels(batch, index, channels))?;
        let few = &sample[..sample.len().min(SAMPLED_SERIES)];

        let FilterBank { bands, weights, limits, biases } = self;
        let cost = bands.len() * (10 * points + 10 * FIELDS * FILTERS * SAMPLED_TIMES * few.len());
        let tasks = limits.iter_mut().zip(biases).enumerate();
        workers.run(cost, tasks, |Scratch { sides, strip }, (number, (limits, biases)), _| {
            let band = &bands[number];
            let limits_of = |channel: usize| band.view.limits(band.dilation, sample.iter().map(|series| &series[channel][..]));
            *limits = [limits_of(band.channels[0]); 2];
            if band.channels[0] != band.channels[1] {
                limits[1] = limits_of(band.channels[1]);
            }
            let mut responses: [Vec<PerFilter>; FIELDS] = Default::default();
            for (index, channels) in few.iter().enumerate() {
                let (sides, length) = (polar_forms(band, limits, channels, sides), channels[0].len());
                let mut times = Times::every(length.div_ceil(SAMPLED_TIMES), length);
                times.first = index * times.step / few.len();
                vectorized!(simd => {
                    strip.gather(band, sides, times);
                    for (field, responses) in responses.iter_mut().enumerate() {
                        responses.extend(strip.respond(simd, field, &weights[number][field], times.count));
                    }
                });
            }
            let (biases, mut keys) = (bytemuck::cast_slice_mut::<_, f32>(biases), Vec::new());
            for (filter, (bias, quantile)) in biases.iter_mut().zip(&quantiles[number * FIELDS * FILTERS..]).enumerate() {
                keys.clear();
                keys.extend(responses[filter / FILTERS].iter().map(|all| all.0.as_flattened()[filter % FILTERS]));
                let rank = ((quantile * keys.len() as f32) as usize).min(keys.len() - 1);
                *bias = *keys.select_nth_unstable_by(rank, f32::total_cmp).1 + ROUNDING;
            }
            Ok(())
        })
    }

    /// Fills `out`, of shape (series, bands, fields, statistics, filters).
    pub fn transform(&self, batch: &Batch, out: &mut [f32], workers: &Workers) -> Result<()> {
        self.check(batch)?;
        ensure!(out.len() == batch.count() * self.features(), "out has the wrong size");
        let length = batch.longest();
        let cost =
            self.bands.iter().map(|band| 2 * length + 30 * times_of(band, length).count).sum();
        workers.fill_rows(out, self.features(), cost, |state: &mut (_, Scratch), index, out, cancellation| {
            let (channels, Scratch { sides, strip }) = state;
            read_channels(batch, index, channels)?;
            for (number, out) in out.chunks_exact_mut(BAND_FEATURES).enumerate() {
                if length > 1 << 14 {
                    cancellation.check()?;
                }
                let (band, weights, biases) = (&self.bands[number], &self.weights[number], &self.biases[number]);
                let (sides, times) = (polar_forms(band, &self.limits[number], channels, sides), times_of(band, channels[0].len()));
                vectorized!(simd => {
                    let mut pools = [Pool::new(); FIELDS];
                    for part in times.strips() {
                        strip.gather(band, sides, part);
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
    let step = band.dilation.div_ceil(TIMES_PER_DILATION).min(length / FEWEST_TIMES);
    Times::every(step.max(length.div_ceil(MOST_TIMES)), length)
}
