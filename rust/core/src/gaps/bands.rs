//! Channels split into bands of frequency, as the differences of ever wider moving averages.

use super::channel::Channel;
use crate::linear::{dot, dot_single};
use crate::simd::vectorized;
use crate::workers::memory::{collect, copied, zeros};
use crate::{Result, Workers};

/// The most times at which the bands are compared.
const MOST_ROWS: usize = 1 << 14;

/// Each band is this many times slower than the one before.
const BAND_RATIO: usize = 4;

/// A band is used if the recording is this many times as long as the band's radius.
const LENGTH_PER_RADIUS: usize = 32;

/// About the nanoseconds that one sample takes for one band.
const BAND_COST: usize = 5;

/// A band whose size is under this, in its channel's units, holds only rounding.
const ROUNDING: f64 = 1e-9;

/// One band of one channel, at the rows of [`Bands`].
pub(super) struct Band {
    /// The band's deviation over the whole recording.
    pub size: f64,
    /// Its values, over that size.
    pub values: Vec<f32>,
    /// How many samples are missing within its reach.
    pub missing: Vec<f32>,
}

impl Band {
    /// A channel's bands, from the fastest on. One without samples has none.
    fn split(channel: &Channel, radii: &[usize], times: &[usize]) -> Result<Vec<Band>> {
        let mut bands = Vec::new();
        if channel.is_empty() {
            return Ok(bands);
        }
        let length = channel.values.len();
        let missing_before = channel.count_missing()?;
        let mut slower = copied(&channel.values)?;
        let mut sums = zeros(length + 1)?;
        for &radius in radii {
            let mut values = copied(&slower)?;
            smooth(&mut slower, radius, &mut sums);
            vectorized!(_ => add_multiple(&mut values, -1.0, &slower));
            let variance = vectorized!(simd => dot(simd, &values, &values)) / length as f64;
            let size = variance.sqrt().max(ROUNDING);
            let missing = times.iter().map(|&time| {
                let first = time.saturating_sub(2 * radius);
                let end = length.min(time + 2 * radius + 1);
                (missing_before[end] - missing_before[first]) as f32
            });
            let values = collect(times.iter().map(|&time| (values[time] / size) as f32))?;
            bands.push(Band { size, values, missing: collect(missing)? });
        }
        Ok(bands)
    }

    pub fn squared_correlation(&self, other: &Band) -> f64 {
        (product(&self.values, &other.values) / self.values.len() as f64).powi(2)
    }
}

/// Every channel's bands, at some evenly spread times: the rows of the regressions.
pub(super) struct Bands<'a> {
    pub channels: &'a [Channel],
    /// How far each band's moving average reaches on either side.
    pub radii: Vec<usize>,
    pub times: Vec<usize>,
    pub of_channel: Vec<Vec<Band>>,
}

impl<'a> Bands<'a> {
    pub fn new(channels: &'a [Channel], length: usize, workers: &Workers) -> Result<Bands<'a>> {
        let radii: Vec<usize> = std::iter::successors(Some(1), |radius| Some(radius * BAND_RATIO))
            .take_while(|radius| radius * LENGTH_PER_RADIUS <= length)
            .collect();
        let rows = length.min(MOST_ROWS);
        // The fractional parts of the golden ratio's multiples keep the times from falling in step
        // with a cycle.
        let jitter = |row: usize| (row as f64 * 0.618_033_988_749_895).fract();
        let spacing = length as f64 / rows as f64;
        let times = collect((0..rows).map(|row| ((row as f64 + jitter(row)) * spacing) as usize))?;
        let mut of_channel = collect(channels.iter().map(|_| Vec::new()))?;
        let cost = channels.len() * length * radii.len() * BAND_COST;
        workers.run(cost, channels.iter().zip(&mut of_channel), |(), (channel, bands), _| {
            *bands = Band::split(channel, &radii, &times)?;
            Ok(())
        })?;
        Ok(Bands { channels, radii, times, of_channel })
    }

    /// The sum of the bands' squared correlations. A slow band counts for less, as it holds fewer
    /// independent samples and is more often correlated by chance.
    pub fn likeness(&self, first: usize, second: usize) -> f64 {
        let pairs = self.of_channel[first].iter().zip(&self.of_channel[second]).zip(&self.radii);
        pairs.map(|((a, b), &radius)| a.squared_correlation(b) / (radius as f64).sqrt()).sum()
    }
}

/// Takes a moving average twice, which gives a triangular window. `sums` is room for one value
/// more than `values`.
pub(super) fn smooth(values: &mut [f64], radius: usize, sums: &mut [f64]) {
    let length = values.len();
    for _ in 0..2 {
        let mut sum = 0.0;
        for (value, after) in values.iter().zip(&mut sums[1..]) {
            sum += value;
            *after = sum;
        }
        let width = 2 * radius + 1;
        let whole_windows = sums.iter().skip(width).zip(&*sums);
        let share = 1.0 / width as f64;
        for (value, (after, before)) in values.iter_mut().skip(radius).zip(whole_windows) {
            *value = share * (after - before);
        }
        // The windows are cut short at both ends.
        for time in (0..radius.min(length)).chain(length.saturating_sub(radius)..length) {
            let first = time.saturating_sub(radius);
            let end = length.min(time + radius + 1);
            values[time] = (sums[end] - sums[first]) / (end - first) as f64;
        }
    }
}

#[inline(always)]
pub(super) fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

pub(super) fn product(first: &[f32], second: &[f32]) -> f64 {
    vectorized!(simd => dot_single(simd, first, second)).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn slow_average(values: &[f64], radius: usize) -> Vec<f64> {
        let window =
            |time: usize| &values[time.saturating_sub(radius)..values.len().min(time + radius + 1)];
        let means = (0..values.len()).map(window);
        means.map(|window| window.iter().sum::<f64>() / window.len() as f64).collect()
    }

    proptest! {
        #[test]
        fn smoothing_is_two_moving_averages(
            mut values in prop::collection::vec(-1.0..1.0_f64, 0..60),
            radius in 1..40_usize,
        ) {
            let expected = slow_average(&slow_average(&values, radius), radius);
            let mut sums = vec![0.0; values.len() + 1];
            smooth(&mut values, radius, &mut sums);
            for (value, expected) in values.iter().zip(expected) {
                prop_assert!((value - expected).abs() < 1e-12);
            }
        }
    }
}
