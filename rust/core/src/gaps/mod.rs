//! Filling each gap from the stretches of the same signal whose surroundings are most like its own.
//!
//! What is borrowed is a stretch's *departure* from the straight line between its ends, so a gap
//! whose surroundings tell nothing is left with its own line.

mod blend;
mod outline;
mod series;

use std::ops::Range;

use self::blend::{PROBES, blend};
use self::outline::Outline;
use self::series::{Series, find_gaps, line};
use crate::anomalies::memory::{Memory, Patch};
use crate::anomalies::signal::Standard;
use crate::error::ensure;
use crate::workers::memory::{TryGrow, collect, zeros};
use crate::{Result, Workers};

/// The stretches that one gap is filled from. From 32 to 128, the error is the same.
const NEIGHBOURS: usize = 48;

/// With fewer stretches than this, their worth cannot be judged, and the line stays.
const FEWEST_NEIGHBOURS: usize = 6;

/// Two of them are at least a gap's length over this apart. Near copies would vouch for each other.
const GAP_PER_SEPARATION: usize = 8;

/// A long gap is looked for at steps of its length over this.
const GAP_PER_STRIDE: usize = 64;

/// The places that are searched for all gaps together, and the bounds on those for one gap.
const SEARCH_BUDGET: usize = 1 << 25;
const SEARCHED_PLACES: (usize, usize) = (1 << 12, 1 << 16);

/// From this many gaps that share a memory, the threads share those gaps. Smaller groups each go to
/// one thread.
const LARGE_GROUP: usize = 32;

/// About what one gap takes, in nanoseconds.
const GAP_COST: usize = 200_000;

/// Replaces each NaN of `values`, which must hold no infinity and at least one number.
pub fn impute(values: &mut [f64], workers: &Workers) -> Result<()> {
    let gaps = find_gaps(values)?;
    ensure!(gaps.first() != Some(&(0..values.len())), "every sample is missing");
    if gaps.is_empty() {
        return Ok(());
    }
    let standard = Standard::of_channel(values)?;
    for gap in &gaps {
        for time in gap.clone() {
            values[time] = line(values, gap, time);
        }
    }
    let series = Series::new(values, standard)?;
    let places = (SEARCH_BUDGET / gaps.len()).clamp(SEARCHED_PLACES.0, SEARCHED_PLACES.1);
    let mut jobs = plan_jobs(values, &gaps, places)?;
    jobs.sort_unstable_by_key(|job| job.search);
    let gather = |group: &[Job]| Candidates::gather(&series, &gaps, group[0].search);
    let mut small_groups = Vec::new();
    for group in jobs.chunk_by_mut(|a, b| a.search == b.search) {
        if group.len() < LARGE_GROUP {
            small_groups.try_push(group)?;
            continue;
        }
        let candidates = gather(group)?;
        workers.run(GAP_COST.saturating_mul(group.len()), group.iter_mut(), |(), job, _| {
            fill_gap(&series, &candidates, job, standard.unit)
        })?;
    }
    let cost = GAP_COST.saturating_mul(small_groups.len());
    workers.run(cost, small_groups.into_iter(), |(), group, _| {
        let candidates = gather(group)?;
        group.iter_mut().try_for_each(|job| fill_gap(&series, &candidates, job, standard.unit))
    })
}

/// Gaps with the same outline, in the same region, share one memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Search {
    outline: Outline,
    /// The first start to try, and the one after the last.
    region: (usize, usize),
}

struct Job<'a> {
    search: Search,
    start: usize,
    /// The gap's samples, which hold its line so far.
    samples: &'a mut [f64],
}

fn stride(outline: Outline) -> usize {
    outline.length.div_ceil(GAP_PER_STRIDE)
}

fn plan_jobs<'a>(
    values: &'a mut [f64],
    gaps: &[Range<usize>],
    places: usize,
) -> Result<Vec<Job<'a>>> {
    let total = values.len();
    let mut jobs = Vec::new();
    let mut rest = values;
    for (number, gap) in gaps.iter().enumerate() {
        let done = total - rest.len();
        let (samples, after) = rest[gap.start - done..].split_at_mut(gap.len());
        rest = after;
        let outline = Outline::of(gaps, number, total);
        // Regions overlap by half, so that a gap has a quarter of its region on either side.
        let width = places * stride(outline);
        let first = (gap.start / (width / 2) * (width / 2)).saturating_sub(width / 4);
        let first = first.min(total.saturating_sub(width));
        let search = Search { outline, region: (first, total.min(first + width)) };
        jobs.try_push(Job { search, start: gap.start, samples })?;
    }
    Ok(jobs)
}

/// The known stretches that could stand in for a gap, with their surroundings as patches.
struct Candidates {
    outline: Outline,
    starts: Vec<usize>,
    memory: Memory,
}

impl Candidates {
    fn gather(series: &Series, gaps: &[Range<usize>], search: Search) -> Result<Candidates> {
        let Search { outline, region } = search;
        let first = region.0.max(outline.before);
        let end = region.1.min((series.len() + 1).saturating_sub(outline.length + outline.after));
        let passed = gaps.partition_point(|gap| gap.end < first);
        let mut obstacles =
            gaps[passed..].iter().filter(|gap| outline.is_spoilt_by(gap)).peekable();
        let mut starts = Vec::new();
        for start in (first..end).step_by(stride(outline)) {
            while obstacles.next_if(|gap| gap.end < start).is_some() {}
            if obstacles.peek().is_none_or(|gap| gap.start > start + outline.length) {
                starts.try_push(start)?;
            }
        }
        let cells = outline.cells();
        let memory = Memory::new(collect(starts.iter().map(|&start| cells.patch(series, start)))?)?;
        Ok(Candidates { outline, starts, memory })
    }

    /// The starts of the stretches that are most like `query`, and well apart.
    fn nearest(&self, query: &Patch) -> Result<Vec<usize>> {
        let separation = (self.outline.length / GAP_PER_SEPARATION).max(2);
        let mut ranks: Vec<f32> = zeros(self.starts.len())?;
        self.memory.rank_all(query, &mut ranks);
        let run = separation.div_ceil(stride(self.outline));
        let runs = ranks.chunks(run).zip(self.starts.chunks(run));
        let mut leaders = collect(runs.map(|(ranks, starts)| {
            let best = (0..ranks.len()).min_by(|&a, &b| ranks[a].total_cmp(&ranks[b])).unwrap_or(0);
            (ranks[best], starts[best])
        }))?;
        // A chosen leader rules out at most the two beside it.
        let order = |a: &(f32, usize), b: &(f32, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        if leaders.len() > 3 * NEIGHBOURS {
            leaders.select_nth_unstable_by(3 * NEIGHBOURS, order);
            leaders.truncate(3 * NEIGHBOURS);
        }
        leaders.sort_unstable_by(order);
        let mut chosen: Vec<usize> = Vec::new();
        for (_, start) in leaders {
            if chosen.iter().all(|other| other.abs_diff(start) >= separation) {
                chosen.push(start);
            }
        }
        chosen.truncate(NEIGHBOURS);
        Ok(chosen)
    }
}

fn fill_gap(series: &Series, candidates: &Candidates, job: &mut Job, unit: f64) -> Result<()> {
    let outline = candidates.outline;
    let cells = outline.cells();
    let probes: Vec<usize> = (0..outline.length).step_by(outline.length.div_ceil(PROBES)).collect();
    let mut neighbours = candidates.nearest(&cells.patch(series, job.start))?;
    neighbours.retain(|&start| !series.has_glitch(start..start + outline.length));
    if neighbours.len() < FEWEST_NEIGHBOURS {
        return Ok(());
    }
    let surroundings: Vec<_> = neighbours.iter().map(|&at| cells.detail(series, at)).collect();
    let shares =
        blend(&cells.detail(series, job.start), &surroundings, probes.len(), |k, probe| {
            outline.departure(series, neighbours[k], probes[probe])
        });
    for (offset, sample) in job.samples.iter_mut().enumerate() {
        let parts = neighbours.iter().zip(&shares);
        let departure: f64 =
            parts.map(|(&start, share)| share * outline.departure(series, start, offset)).sum();
        let filled = *sample + unit * departure;
        if filled.is_finite() {
            *sample = filled;
        }
    }
    Ok(())
}
