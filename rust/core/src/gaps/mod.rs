//! Filling gaps from the stretches of a channel that recur, and from the channels that go on.
//!
//! A gap is matched with the known stretches that are most like it. What is borrowed is their
//! *departure* from the straight line between their ends, so a gap whose surroundings tell nothing
//! is left with its own line. That is done twice: for the channel itself, and for what remains of
//! it after a prediction from the other channels. Both fillings are tried on the known stretches,
//! and each counts for as much as it earns there.

mod bands;
mod blend;
mod channel;
mod examples;
mod outline;
mod partners;

use std::ops::Range;

use self::bands::Bands;
use self::channel::Channel;
use self::examples::Examples;
use self::outline::Outline;
use self::partners::{PartnerSet, Partners};
use crate::error::ensure;
use crate::series::gaps::interpolate;
use crate::workers::memory::{TryGrow, collect};
use crate::{Result, Workers};

/// The places that are searched for all gaps together, and the bounds on those for one gap.
const SEARCH_BUDGET: usize = 1 << 25;
const SEARCHED_PLACES: (usize, usize) = (1 << 12, 1 << 16);

/// A gap whose partners are partly out seldom shares its examples, so it gets this many times fewer.
const LONE_GAP_SAVING: usize = 4;

/// The most gaps in one task. They share the work of gathering their examples.
const TASK_GAPS: usize = 128;

/// About the nanoseconds that one gap takes, and that one sample takes to prepare.
const GAP_COST: usize = 200_000;
const SAMPLE_COST: usize = 20;

/// Replaces the NaN in `values`, which holds channels of `length` samples, one after another.
///
/// A gap in which no sample is `wanted` only gets a straight line, and a channel that is all NaN
/// stays so. `times` never fall, and are needed only if the samples are unevenly spaced. There
/// must be no infinity.
pub fn impute(
    values: &mut [f64],
    length: usize,
    wanted: &[bool],
    times: Option<&[f64]>,
    workers: &Workers,
) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    ensure!(values.len().is_multiple_of(length), "the channels must have the same length");
    ensure!(wanted.len() == values.len(), "wanted has the wrong size");
    ensure!(times.is_none_or(|times| times.len() == length), "times has the wrong size");

    let mut channels = collect(values.chunks(length).map(|_| Channel::default()))?;
    let cost = SAMPLE_COST.saturating_mul(values.len());
    workers.run(
        cost,
        values.chunks_mut(length).zip(&mut channels),
        |(), (samples, channel), _| {
            *channel = Channel::new(samples)?;
            interpolate(samples);
            Ok(())
        },
    )?;
    let partners = fit_partners(&channels, length, wanted, workers)?;

    let mut jobs = plan_jobs(values, length, wanted, &channels, &partners)?;
    jobs.sort_unstable_by_key(|job| (job.search, job.start));
    let cost = GAP_COST.saturating_mul(jobs.len());
    let groups = jobs.chunk_by_mut(|a, b| a.search == b.search);
    let tasks = groups.flat_map(|group| group.chunks_mut(TASK_GAPS));
    workers.run(cost, tasks, |(), jobs, cancellation| {
        let search = jobs[0].search;
        let channel = &channels[search.channel];
        let span = search.span(length);
        let prediction = match search.present {
            0 => None,
            present => Some(partners[search.channel].predict(&channels, present, span.clone())?),
        };
        let examples = Examples::gather(channel, span, search.outline, prediction, times)?;
        for job in jobs {
            cancellation.check()?;
            for (sample, correction) in job.samples.iter_mut().zip(examples.corrections(job.start)?)
            {
                *sample = channel.shift(*sample, correction);
            }
        }
        Ok(())
    })
}

/// The partners of each channel. One with nothing to fill has none.
fn fit_partners(
    channels: &[Channel],
    length: usize,
    wanted: &[bool],
    workers: &Workers,
) -> Result<Vec<Partners>> {
    let mut partners = collect(channels.iter().map(|_| Partners::default()))?;
    if channels.len() > 1 {
        let bands = Bands::new(channels, length, workers)?;
        let tasks = partners.iter_mut().zip(wanted.chunks(length)).enumerate();
        let cost = (SAMPLE_COST * channels.len()).saturating_mul(wanted.len());
        workers.run(cost, tasks, |(), (target, (partners, wanted)), _| {
            if wanted.contains(&true) && !channels[target].is_empty() {
                *partners = Partners::fit(&bands, target)?;
            }
            Ok(())
        })?;
    }
    Ok(partners)
}

/// Gaps that agree in all of this share their examples.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Search {
    channel: usize,
    /// The first start to try, and the one after the last.
    region: (usize, usize),
    outline: Outline,
    present: PartnerSet,
}

impl Search {
    /// The samples that the region's stretches and their surroundings cover, of `length` in all.
    fn span(&self, length: usize) -> Range<usize> {
        let end = self.region.1 + self.outline.length + self.outline.after;
        self.region.0.saturating_sub(self.outline.before)..end.min(length)
    }
}

struct Job<'a> {
    search: Search,
    start: usize,
    /// The gap's samples, which hold its line so far.
    samples: &'a mut [f64],
}

/// A job for each gap with a wanted sample.
fn plan_jobs<'a>(
    values: &'a mut [f64],
    length: usize,
    wanted: &[bool],
    channels: &[Channel],
    partners: &[Partners],
) -> Result<Vec<Job<'a>>> {
    let mut jobs = Vec::new();
    let rows = values.chunks_mut(length).zip(wanted.chunks(length));
    for (channel, (mut rest, wanted)) in rows.enumerate() {
        let gaps = &channels[channel].gaps;
        for (number, gap) in gaps.iter().enumerate() {
            if gap.len() == length || !wanted[gap.clone()].contains(&true) {
                continue;
            }
            let passed = length - rest.len();
            let (samples, after) = rest[gap.start - passed..].split_at_mut(gap.len());
            rest = after;
            let outline = Outline::of(gaps, number, length);
            let present = partners[channel].present(channels, gap);
            let search = Search { channel, region: (0, length), outline, present };
            jobs.try_push(Job { search, start: gap.start, samples })?;
        }
    }
    let strides: usize = jobs.iter().map(|job| job.search.outline.stride()).sum();
    let places = (SEARCH_BUDGET / strides.max(1)).clamp(SEARCHED_PLACES.0, SEARCHED_PLACES.1);
    for job in &mut jobs {
        let Search { channel, outline, present, .. } = job.search;
        let is_lone = present != 0 && present != partners[channel].everyone();
        let places = if is_lone { places / LONE_GAP_SAVING } else { places };
        job.search.region = region_around(job.start, places * outline.stride(), length);
    }
    Ok(jobs)
}

/// Regions overlap by half, so that a gap has a quarter of its region on either side.
fn region_around(start: usize, width: usize, length: usize) -> (usize, usize) {
    let first = (start / (width / 2) * (width / 2)).saturating_sub(width / 4);
    let first = first.min(length.saturating_sub(width));
    (first, length.min(first + width))
}
