//! A summary of one channel of one series, which a few wild samples cannot sway.

use super::samples::Samples;
use crate::error::ensure;
use crate::series::{Batch, Extent};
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
        let median = ranked(polled, count / 2);
        for value in polled.iter_mut() {
            *value = (*value - median).abs();
        }
        let outlying = count.div_ceil(OUTLYING_ONE_IN).min(count - 1);
        let mut spread = ranked(polled, count - 1 - outlying);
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

fn ranked(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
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
    ranked(&mut room[..count], (count - 1) / 2)
}

/// What [`profile`] gives for one channel of one series, in order. The reach is the greatest
/// distance of a sample from the median, the step is the mean distance from one sample to the next,
/// and [`Source`](super::Source) defines the spread.
pub const PROFILE: [&str; 6] = ["median", "spread", "reach", "mean", "deviation", "step"];

/// Fills `out`, of shape (series, channels, [`PROFILE`]), with what sources are chosen by.
pub fn profile(batch: &Batch, out: &mut [f64], workers: &Workers) -> Result<()> {
    let width = batch.channels() * PROFILE.len();
    ensure!(out.len() == batch.count() * width, "out has the wrong size");
    let cost = batch.channels() * (SELECTION_COST + batch.longest());
    workers.fill_rows(out, width, cost, |buffer, index, row, _| {
        profile_series(batch, index, buffer, row.as_chunks_mut().0)
    })
}

fn profile_series(
    batch: &Batch,
    index: usize,
    buffer: &mut Vec<f64>,
    out: &mut [[f64; PROFILE.len()]],
) -> Result<()> {
    for (channel, out) in out.iter_mut().enumerate() {
        let (samples, extent) = Samples::read(batch, index, channel, buffer)?;
        let bulk = Bulk::of(samples, extent);
        let moments = samples.moments(extent);
        let step = mean_step(samples);
        *out = [bulk.median, bulk.spread, bulk.reach, moments.mean, moments.deviation, step];
    }
    Ok(())
}

fn mean_step(samples: Samples) -> f64 {
    let steps = samples.len() - 1;
    let count = steps.min(POLLED);
    let times = (0..count).map(|index| polled_time(index, steps));
    times.map(|time| (samples.get(time + 1) - samples.get(time)).abs() / count as f64).sum()
}
