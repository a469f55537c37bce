//! How far each stretch of a channel is from the nearest normal one.
//!
//! At each *scale*, the channel is cut into *blocks*, and sixteen blocks in a row make a *patch* in
//! each of three *views*. A patch's distance from the nearest in a memory of normal patches is the
//! least value in its row of a cross-recurrence plot.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::calibration::{Calibration, Incidents, Measure, RECURRENCE};
use super::detector::History;
use super::nearest::{Memory, Nearest, PATCH, Patch};
use super::statistics::{GLITCH_DEVIATIONS, RunningRms, known_quantile, mean};
use super::surprise::{ERROR, Norms, Reading};
use crate::Result;
use crate::workers::Cancellation;
use crate::workers::memory::{TryGrow, collect, filled};

/// The samples in a block, at each scale.
pub(super) const WIDTHS: [usize; 6] = [1, 2, 4, 8, 16, 32];

/// The views: the shape of the blocks' means, and the logarithms of the mean sizes of the first and
/// of the second differences. None of them depends on the level.
pub(super) const VIEWS: usize = 3;
const SHAPE: usize = 0;

/// The blocks from one patch that is measured to the next.
const HOP: usize = 2;

/// The patches over which distances are smoothed.
const SMOOTHING: usize = 6;

/// The blocks that one smoothed distance stands for.
pub(super) const REACH: usize = PATCH + HOP * SMOOTHING;

/// A scale is used if the history has as many patches as four of them side by side have.
const FEWEST_PATCHES: usize = 3 * PATCH / HOP;

/// The longest run of missing samples that their forecasts stand in for.
const LONGEST_BRIDGE: u64 = 3;

/// An error of this many typical ones, right after a gap, shows that the signal jumped in it.
const JUMP: f64 = 10.0;

/// The least tolerance of a distance. Even a signal without noise looks a little different as its
/// samples slip along its cycle.
const LEAST_TOLERANCE: f64 = 0.03;

/// The shares of the mean first and second difference that are added before their logarithms are
/// taken. Smaller shares notice a stuck sensor sooner, and larger ones forgive a coarse converter.
const ROUGHNESS_SOFTENING: [f64; 2] = [0.03, 0.05];

/// The least softening of the shape, and the least mean difference, in deviations of the channel.
const LEAST_SWING: f64 = 0.01;
const LEAST_ROUGHNESS: f64 = 1e-3;

/// How far a distance is judged by the spacing of the normal patches around its nearest, rather
/// than by their mean spacing.
const LOCALITY: f64 = 0.35;

/// A memory is chosen from at least this many times as many patches, if the history has them.
const CANDIDATES_PER_PATCH: usize = 4;

/// A sample and the sizes of its two differences, or the sums of those over a block.
pub(super) type Sums = [f64; VIEWS];

/// Takes the differences of a channel, across short gaps.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Differences {
    previous: [f64; 2],
    /// About the last sizes that owed nothing to a forecast.
    real_sizes: [f64; 2],
    known_in_a_row: u64,
    missing_in_a_row: u64,
}

impl Differences {
    pub fn new() -> Differences {
        Differences { previous: [f64::NAN; 2], ..Zeroable::zeroed() }
    }

    pub fn take(&mut self, sample: f64, reading: &Reading, norms: &Norms) -> Sums {
        let forecast = reading.expected;
        let limit = JUMP * norms.calibrations[ERROR].typical * reading.inflation;
        // If the signal jumped during a gap, nothing tells where, so the bridge does not hold.
        // A jump that is unusual in itself must stay in the patches, though.
        let is_usual = reading.measures[ERROR] < norms.autoregression.limit / 2.0;
        let has_jumped = self.missing_in_a_row > 0 && is_usual && (sample - forecast).abs() > limit;
        let mut value = if has_jumped { f64::NAN } else { sample };
        if sample.is_nan() {
            self.known_in_a_row = 0;
            self.missing_in_a_row += 1;
            if self.missing_in_a_row <= LONGEST_BRIDGE {
                value = forecast;
            }
        } else {
            self.known_in_a_row += 1;
            self.missing_in_a_row = 0;
        }
        let [before, last] = std::mem::replace(&mut self.previous, [0.0; 2]);
        self.previous = [last, value];
        let mut sizes = [(value - last).abs(), ((value - last) - (last - before)).abs()];
        for (order, (size, real)) in (1..).zip(sizes.iter_mut().zip(&mut self.real_sizes)) {
            if self.known_in_a_row > order {
                // It may only double, so that one edge does not pass for the noise.
                *real = if *real > 0.0 { size.min(2.0 * *real) } else { *size };
            } else if !size.is_nan() {
                // A forecast has no noise, and would make the stretch seem smooth.
                *size = size.max(*real);
            }
        }
        [value, sizes[0], sizes[1]]
    }
}

/// What keeps the views from magnifying the noise of a quiet stretch, for each view.
type Softenings = [f64; VIEWS];

/// A block's mean, and the logarithms of its mean differences.
fn block_of(sums: Sums, width: usize, softenings: &Softenings) -> Sums {
    let [mean, step, bend] = sums.map(|sum| sum / width as f64);
    let logarithm = |value: f64| f64::from((value as f32).ln());
    [mean, logarithm(step + softenings[1]), logarithm(bend + softenings[2])]
}

/// The values less their mean, and their variance.
fn centred(values: [f64; PATCH]) -> ([f64; PATCH], f64) {
    // Adding halves together is done a vector at a time.
    let mean = |mut values: [f64; PATCH]| {
        for half in [8, 4, 2, 1] {
            for place in 0..half {
                values[place] += values[place + half];
            }
        }
        values[0] / PATCH as f64
    };
    let centre = mean(values);
    let offsets = values.map(|value| value - centre);
    (offsets, mean(offsets.map(|offset| offset * offset)))
}

/// The patch of one view's values of sixteen blocks, unless one of them is missing.
fn patch_of(view: usize, values: [f64; PATCH], softenings: &Softenings) -> Option<Patch> {
    let (offsets, variance) = centred(values);
    if variance.is_nan() {
        return None;
    }
    if view != SHAPE {
        return Some(values.map(|value| value as f32));
    }
    let gain = (variance + softenings[SHAPE].powi(2)).sqrt().recip();
    Some(offsets.map(|offset| (offset * gain) as f32))
}

/// The normal patches of one view.
#[derive(Default)]
pub(super) struct ViewMemory {
    pub memory: Memory,
    /// What a distance from each patch is multiplied by: less where normal patches are sparse.
    pub gains: Vec<f32>,
}

/// The numbers of a [`Scale`] that do not grow with its memories.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ScaleNorms {
    pub softenings: Softenings,
    calibrations: [Calibration; VIEWS],
}

/// What is normal for one channel at one scale.
#[derive(Default)]
pub(super) struct Scale {
    pub norms: ScaleNorms,
    pub views: [ViewMemory; VIEWS],
}

/// The latest blocks and distances of one channel at one scale.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ScaleState {
    seen: u64,
    unfinished: Sums,
    blocks: [[f64; PATCH]; VIEWS],
    distances: [RunningRms<SMOOTHING>; VIEWS],
    ratio: f64,
}

/// Room for the patches of a run of samples.
#[derive(Default)]
pub(super) struct Queries {
    patches: [Vec<Patch>; VIEWS],
    /// For each patch, the number of the hop at which it ended.
    hops: [Vec<usize>; VIEWS],
    /// For each hop, its last sample and each view's distance.
    ends: Vec<usize>,
    distances: Vec<[f64; VIEWS]>,
}

impl Scale {
    pub fn is_used(&self) -> bool {
        self.norms.calibrations.iter().any(Calibration::is_used)
    }

    pub fn start(&self) -> ScaleState {
        let distances = self.norms.calibrations.map(|view| RunningRms::full_of(view.typical));
        ScaleState { blocks: [[f64::NAN; PATCH]; VIEWS], distances, ..Zeroable::zeroed() }
    }

    /// Takes a run of samples, and writes at each the ratio of the view that finds it oddest.
    pub fn measure(
        &self,
        width: usize,
        state: &mut ScaleState,
        samples: &[Sums],
        queries: &mut Queries,
        ratios: &mut [f32],
    ) {
        self.gather(width, state, samples, queries);
        let Queries { patches, hops, ends, distances } = queries;
        // A patch with a gap counts as typical.
        distances.clear();
        distances.resize(ends.len(), self.norms.calibrations.map(|view| view.typical));
        for (view, normal) in self.views.iter().enumerate() {
            let write = |number: usize, nearest: Nearest| {
                let distance = nearest.distance * normal.gains[nearest.index];
                distances[hops[view][number]][view] = distance.into();
            };
            normal.memory.search(&patches[view], |_| 0..0, write);
        }
        let mut written = 0;
        for (&end, distances) in ends.iter().zip(&*distances) {
            ratios[written..end].fill(state.ratio as f32);
            written = end;
            state.ratio = 0.0;
            for (view, calibration) in self.norms.calibrations.iter().enumerate() {
                let smoothed = state.distances[view].take(distances[view]);
                state.ratio = state.ratio.max(calibration.ratio(smoothed));
            }
        }
        ratios[written..].fill(state.ratio as f32);
    }

    fn gather(&self, width: usize, state: &mut ScaleState, samples: &[Sums], out: &mut Queries) {
        out.patches.iter_mut().for_each(Vec::clear);
        out.hops.iter_mut().for_each(Vec::clear);
        out.ends.clear();
        let softenings = &self.norms.softenings;
        // The widths are powers of two, so a mask finds the ends of blocks and hops.
        let (block_mask, hop_mask) = (width as u64 - 1, (HOP * width) as u64 - 1);
        for (time, sample) in samples.iter().enumerate() {
            state.unfinished.iter_mut().zip(sample).for_each(|(sum, value)| *sum += value);
            state.seen += 1;
            if state.seen & block_mask != 0 {
                continue;
            }
            let block = block_of(std::mem::take(&mut state.unfinished), width, softenings);
            for (values, value) in state.blocks.iter_mut().zip(block) {
                values.copy_within(1.., 0);
                values[PATCH - 1] = value;
            }
            if state.seen & hop_mask != 0 {
                continue;
            }
            for view in 0..VIEWS {
                if let Some(patch) = patch_of(view, state.blocks[view], softenings) {
                    out.patches[view].push(patch);
                    out.hops[view].push(out.ends.len());
                }
            }
            out.ends.push(time);
        }
    }
}

/// One channel's history, from which each of its scales is learnt.
pub(super) struct Source<'a> {
    pub history: &'a History<'a>,
    pub samples: Vec<Sums>,
    pub incidents: Incidents,
    pub resolution: f64,
    /// The most patches in one memory.
    pub capacity: usize,
}

/// The patches of one view of a history that have no gap, in order of time.
#[derive(Default)]
struct Candidates {
    patches: Vec<Patch>,
    starts: Vec<usize>,
}

impl Source<'_> {
    /// Returns the scale, and where in the history its patches start.
    pub fn learn(&self, width: usize, cancellation: &Cancellation) -> Result<(Scale, Vec<usize>)> {
        let mut scale = Scale::default();
        let mut remembered = Vec::new();
        if self.samples.len() < 4 * PATCH * width {
            return Ok((scale, remembered));
        }
        let mut softenings = self.roughness_softenings();
        let blocks = self.blocks(width, &softenings)?;
        let starts = self.candidate_starts(width)?;
        let values = |view: usize, start: usize| -> [f64; PATCH] {
            std::array::from_fn(|place| blocks[start + place * width][view])
        };
        let swings = starts.iter().map(|&start| centred(values(SHAPE, start)).1.sqrt());
        softenings[SHAPE] = known_quantile(swings, 0.5)?.max(0.0) + LEAST_SWING + self.grain();
        scale.norms.softenings = softenings;
        for view in 0..VIEWS {
            let mut candidates = Candidates::default();
            for &start in &starts {
                if let Some(patch) = patch_of(view, values(view, start), &softenings) {
                    candidates.patches.try_push(patch)?;
                    candidates.starts.try_push(start)?;
                }
            }
            if candidates.one_for_each_hop(width).count() >= FEWEST_PATCHES {
                let (memory, calibration) =
                    self.learn_view(&candidates, width, &mut remembered, cancellation)?;
                scale.views[view] = memory;
                scale.norms.calibrations[view] = calibration;
            }
        }
        Ok((scale, remembered))
    }

    /// The size of one count in a signal that has only a few states. It is negligible in any other.
    fn grain(&self) -> f64 {
        self.resolution * self.resolution.min(1.0).powi(2)
    }

    fn roughness_softenings(&self) -> Softenings {
        let softening = |view: usize| {
            let sizes = self.samples.iter().map(|sample| sample[view]);
            let sizes = sizes.filter(|size| !size.is_nan()).map(|size| size.min(GLITCH_DEVIATIONS));
            // `max` also replaces the NaN of no sizes at all.
            ROUGHNESS_SOFTENING[view - 1] * (mean(sizes).max(0.0) + LEAST_ROUGHNESS) + self.grain()
        };
        [0.0, softening(1), softening(2)]
    }

    /// The block that starts at each sample.
    fn blocks(&self, width: usize, softenings: &Softenings) -> Result<Vec<Sums>> {
        let mut blocks = collect(self.samples.iter().copied())?;
        for half in (0..width.ilog2()).map(|power| 1 << power) {
            for start in 0..blocks.len() - half {
                let later = blocks[start + half];
                blocks[start].iter_mut().zip(later).for_each(|(sum, value)| *sum += value);
            }
        }
        blocks.iter_mut().for_each(|sums| *sums = block_of(*sums, width, softenings));
        Ok(blocks)
    }

    /// One start at random from each stride. A new recording's blocks may fall anywhere in a cycle,
    /// so the patches must not all lie on one grid.
    fn candidate_starts(&self, width: usize) -> Result<Vec<usize>> {
        let count = self.samples.len() - PATCH * width + 1;
        let stride = (count / (CANDIDATES_PER_PATCH * self.capacity)).clamp(1, HOP * width);
        // The low bits of a random number's mantissa are evenly spread.
        let offsets = self.history.draws.iter().rev().cycle().map(|draw| draw.to_bits() as usize);
        let strides = (0..count / stride).zip(offsets);
        collect(strides.map(|(number, offset)| number * stride + offset % stride))
    }

    fn learn_view(
        &self,
        candidates: &Candidates,
        width: usize,
        remembered: &mut Vec<usize>,
        cancellation: &Cancellation,
    ) -> Result<(ViewMemory, Calibration)> {
        let span = PATCH * width;
        let (mut chosen, mut nearest) =
            cover(&candidates.patches, self.capacity, self.history.draws, cancellation)?;
        let memory = Memory::of(&candidates.patches, &chosen)?;
        let overlapping = |start: usize| (start + 1).saturating_sub(span)..start + span;

        // The history is measured like a new recording, but never against an overlapping patch.
        let measured = collect(candidates.one_for_each_hop(width))?;
        let mut again = collect(measured.iter().chain(&chosen).copied().filter(|&number| {
            let other = candidates.starts[chosen[nearest[number].index]];
            overlapping(candidates.starts[number]).contains(&other)
        }))?;
        again.sort_unstable();
        again.dedup();
        let write = |number: usize, found: Nearest| nearest[number] = found;
        candidates.search_outside(&memory, &chosen, &again, overlapping, write)?;

        let distance = |&number: &usize| f64::from(nearest[number].distance);
        let spacing = mean(measured.iter().map(distance)) + LEAST_SWING;
        let gain = |number| spacing / (LOCALITY * distance(number) + (1.0 - LOCALITY) * spacing);
        let mut gains = collect(chosen.iter().map(|number| gain(number) as f32))?;
        let judged = |found: Nearest| f64::from(found.distance * gains[found.index]);

        let mut smoother = RunningRms::<SMOOTHING>::full_of(f64::NAN);
        let mut smoothed = collect(measured.iter().map(|&at| smoother.take(judged(nearest[at]))))?;
        let end_of = |index: usize| candidates.starts[measured[index]] + span - 1;
        self.incidents.blank(&mut smoothed, end_of, REACH * width);
        let measure = Measure {
            overlap: REACH / HOP,
            kind: RECURRENCE,
            // Where a signal has only a few states, one more count changes a patch by this much.
            floor: LEAST_TOLERANCE + self.grain().min(1.0) / 2.0,
            channels: self.history.channels.len(),
        };
        let calibration = Calibration::learn(smoothed, measure)?;

        if self.history.is_suspect {
            let mut distances = filled(0.0, candidates.starts.len())?;
            let write = |number: usize, found: Nearest| distances[number] = judged(found);
            let zone = |start: usize| self.history.surroundings(start, span);
            candidates.search_outside(&memory, &chosen, &chosen, zone, write)?;
            let median = known_quantile(chosen.iter().map(|&number| distances[number]), 0.5)?;
            let furthest = f64::midpoint(calibration.typical, calibration.limit()).max(median);
            let recurs = |&place: &usize| distances[chosen[place]] <= furthest;
            let kept = collect((0..chosen.len()).filter(recurs))?;
            gains = collect(kept.iter().map(|&place| gains[place]))?;
            chosen = collect(kept.iter().map(|&place| chosen[place]))?;
        }
        remembered.try_extend(chosen.iter().map(|&number| candidates.starts[number]))?;
        Ok((ViewMemory { memory: Memory::of(&candidates.patches, &chosen)?, gains }, calibration))
    }
}

impl Candidates {
    /// The numbers of the candidates that stand for the patches of a pass over the history.
    fn one_for_each_hop(&self, width: usize) -> impl Iterator<Item = usize> {
        let hop = move |number: usize| self.starts[number] / (HOP * width);
        (0..self.starts.len()).filter(move |&number| number == 0 || hop(number) != hop(number - 1))
    }

    /// Finds the nearest of the `chosen` for each of `numbers`, leaving out those that start in the
    /// `zone` of its own start.
    fn search_outside(
        &self,
        memory: &Memory,
        chosen: &[usize],
        numbers: &[usize],
        zone: impl Fn(usize) -> Range<usize>,
        mut found: impl FnMut(usize, Nearest),
    ) -> Result<()> {
        let queries = collect(numbers.iter().map(|&number| self.patches[number]))?;
        let place = |time: usize| chosen.partition_point(|&number| self.starts[number] < time);
        let excluded = |query: usize| {
            let zone = zone(self.starts[numbers[query]]);
            place(zone.start)..place(zone.end)
        };
        memory.search(&queries, excluded, |query, nearest| found(numbers[query], nearest));
        Ok(())
    }
}

/// The rounds in which a memory is chosen.
const ROUNDS: usize = 4;

/// Chooses at most `capacity` candidates, and finds the nearest of those for every candidate.
///
/// As in k-means++, each round draws candidates in proportion to their squared distance from those
/// already chosen, so that what is normal but rare is remembered too. `draws` are exponential
/// random numbers.
fn cover(
    candidates: &[Patch],
    capacity: usize,
    draws: &[f32],
    cancellation: &Cancellation,
) -> Result<(Vec<usize>, Vec<Nearest>)> {
    if candidates.len() <= capacity {
        let itself = |index| Nearest { index, distance: 0.0 };
        return Ok((collect(0..candidates.len())?, collect((0..candidates.len()).map(itself))?));
    }
    let mut chosen = Vec::new();
    // Until the end, these name their patches by their indices among the candidates.
    let mut nearest = filled(Nearest { index: 0, distance: f32::INFINITY }, candidates.len())?;
    for _ in 0..ROUNDS {
        cancellation.check()?;
        let drawn = draw(&nearest, draws, capacity / ROUNDS)?;
        let keep_nearer = |number: usize, found: Nearest| {
            if found.distance < nearest[number].distance {
                nearest[number] = Nearest { index: drawn[found.index], ..found };
            }
        };
        Memory::of(candidates, &drawn)?.search(candidates, |_| 0..0, keep_nearer);
        for &index in &drawn {
            nearest[index] = Nearest { index, distance: TAKEN };
        }
        chosen.extend(drawn);
    }
    chosen.sort_unstable();
    for found in &mut nearest {
        found.index = chosen.partition_point(|&index| index < found.index);
        found.distance = found.distance.max(0.0);
    }
    Ok((chosen, nearest))
}

/// In place of the distance of a candidate that has been chosen.
const TAKEN: f32 = -1.0;

/// Distances are clamped to these, so that chance still orders the candidates where all are
/// infinitely far, or all are covered exactly.
const DISTANCE_BOUNDS: (f32, f32) = (1e-9, 1e12);

/// Weighted sampling without replacement: the least of `draw / weight` win.
fn draw(nearest: &[Nearest], draws: &[f32], count: usize) -> Result<Vec<usize>> {
    let (least, greatest) = DISTANCE_BOUNDS;
    let numbered = nearest.iter().zip(draws.iter().cycle()).enumerate();
    let mut keys = collect(numbered.map(|(index, (&Nearest { distance, .. }, draw))| {
        let weight = distance.clamp(least, greatest).powi(2);
        let key = if distance == TAKEN { f32::INFINITY } else { draw / weight };
        // The bits of numbers that are not negative sort as the numbers do.
        (u64::from(key.to_bits()) << 32) | index as u64
    }))?;
    let winners = keys.select_nth_unstable(count).0;
    Ok(winners.iter().map(|&key| key as u32 as usize).collect())
}
