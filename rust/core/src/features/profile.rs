//! Summaries of one channel of one series, as it came.

use super::samples::Samples;
use crate::error::ensure;
use crate::series::quantiles::value_at_rank;
use crate::series::{Batch, Extent};
use crate::simd::vectorized;
use crate::{Result, Workers};

/// A series' median and spread are taken from at most this many of its samples.
const POLLED: usize = 64;

/// Multiples of this, modulo 1, cover a series evenly and fall into step with no period.
const GOLDEN_SECTION: f64 = 0.618_033_988_749_894_9;

/// The spread leaves out the furthest sample in this many, so that spikes cannot widen it.
const OUTLYING_ONE_IN: usize = 10;

/// The nanoseconds that a channel's two selections take. Each of its samples takes about one more.
const SELECTION_COST: usize = 500;

/// Where most of a series lies.
pub(super) struct Bulk {
    pub median: f64,
    /// The distance from the median within which nine samples in ten lie.
    pub spread: f64,
    /// The greatest distance of a sample from the median.
    pub reach: f64,
}

impl Bulk {
    pub fn of(samples: Samples, extent: Extent) -> Bulk {
        let length = samples.len();
        let mut polled = [0.0; POLLED];
        let polled = &mut polled[..length.min(POLLED)];
        for (index, value) in polled.iter_mut().enumerate() {
            *value = samples.get(polled_time(index, length));
        }
        let count = polled.len();
        let median = value_at_rank(polled, count / 2);
        for value in polled.iter_mut() {
            *value = (*value - median).abs();
        }
        let outlying = count.div_ceil(OUTLYING_ONE_IN).min(count - 1);
        let mut spread = value_at_rank(polled, count - 1 - outlying);
        let reach = (extent.max - median).max(median - extent.min);
        if spread == 0.0 && reach > 0.0 {
            spread = usual_departure(samples, median, polled);
        }
        Bulk { median, spread, reach }
    }
}

fn polled_time(index: usize, length: usize) -> usize {
    if length <= POLLED {
        return index;
    }
    let turns = index as f64 * GOLDEN_SECTION;
    let share = turns - f64::from(turns as u32);
    (share * length as f64) as usize
}

/// The median height of the first departures from a flat line. They are all that such a series
/// holds, so they are its spread and not its spikes.
fn usual_departure(samples: Samples, level: f64, room: &mut [f64]) -> f64 {
    let distances = (0..samples.len()).map(|time| (samples.get(time) - level).abs());
    let mut count = 0;
    for (place, height) in room.iter_mut().zip(distances.filter(|&distance| distance > 0.0)) {
        *place = height;
        count += 1;
    }
    value_at_rank(&mut room[..count], (count - 1) / 2)
}

/// What [`profile`] gives for one channel of one series, in order. The reach is the greatest
/// distance of a sample from the median, and [`Source`](super::Source) defines the spread.
pub const PROFILE: [&str; 5] = ["median", "spread", "reach", "mean", "deviation"];

/// Fills `out`, of shape (series, channels, [`PROFILE`]), with what sources are chosen by.
pub fn profile(batch: &Batch, out: &mut [f64], workers: &Workers) -> Result<()> {
    summarise(batch, out, workers, |samples, extent| {
        let bulk = Bulk::of(samples, extent);
        let moments = samples.moments(extent);
        [bulk.median, bulk.spread, bulk.reach, moments.mean, moments.deviation]
    })
}

/// The number of values that [`traits`] gives for one channel of one series.
pub const TRAITS: usize = 4;

/// Fills `out`, of shape (series, channels, [`TRAITS`]), with what novelty is judged by.
///
/// The traits are the mean, and the logarithms of three sizes: the deviation, and as multiples of
/// that, half the range and half the mean step.
pub fn traits(batch: &Batch, out: &mut [f64], workers: &Workers) -> Result<()> {
    summarise(batch, out, workers, |samples, extent| {
        let logarithm = |size: f64| size.max(f64::MIN_POSITIVE).ln();
        let moments = samples.moments(extent);
        let deviation = logarithm(moments.deviation);
        let range = logarithm(extent.max / 2.0 - extent.min / 2.0);
        let step = logarithm(half_step(samples));
        [moments.mean, deviation, range - deviation, step - deviation]
    })
}

/// Fills `out` with the `summary` of each channel of each series.
fn summarise<const N: usize>(
    batch: &Batch,
    out: &mut [f64],
    workers: &Workers,
    summary: impl Fn(Samples, Extent) -> [f64; N] + Sync,
) -> Result<()> {
    let width = batch.channels() * N;
    ensure!(out.len() == batch.count() * width, "out has the wrong size");
    let cost = batch.channels() * (SELECTION_COST + batch.longest());
    workers.fill_rows(out, width, cost, |buffer: &mut Vec<f64>, index, row, _| {
        for (channel, out) in row.as_chunks_mut().0.iter_mut().enumerate() {
            let (samples, extent) = Samples::read(batch, index, channel, buffer)?;
            *out = summary(samples, extent);
        }
        Ok(())
    })
}

/// Half the mean distance from one sample to the next, which cannot overflow.
fn half_step(samples: Samples) -> f64 {
    let share = 0.5 / samples.len() as f64;
    let mut previous = samples.get(0);
    let mut total = 0.0;
    samples.for_each_piece(|piece| {
        total += (piece[0] * share - previous * share).abs();
        total += vectorized!(_ => sum_of_steps(piece, share));
        previous = piece[piece.len() - 1];
    });
    total
}

/// Sums in eight lanes, which the compiler turns into vectors.
#[inline(always)]
fn sum_of_steps(values: &[f64], factor: f64) -> f64 {
    let mut sums = [0.0; 8];
    for (before, after) in values.chunks(8).zip(values[1..].chunks(8)) {
        for ((sum, before), after) in sums.iter_mut().zip(before).zip(after) {
            *sum += (after * factor - before * factor).abs();
        }
    }
    sums.iter().sum()
}
