//! Learning what is normal for one signal.

use super::calibration::{Allowance, Calibration, LEAST_TOLERANCE, Purity};
use super::coverage::choose;
use super::memory::{Memory, Nearest, PATCH, Patch};
use super::scale::{MEASURES, Scale, ViewMemory, WIDTHS};
use super::statistics::{GLITCH_DEVIATIONS, Spread, mean};
use super::views::{Block, Softening, VIEWS, View, swing};
use crate::workers::memory::{TryGrow, collect, filled};
use crate::{Result, Workers};

/// A view needs this many patches without a gap: those of four spans.
pub(super) const FEWEST_PATCHES: usize = 3 * PATCH - 1;

/// The memory draws on patches at up to this many offsets within a block, so that it can match a
/// waveform wherever the blocks happen to fall.
const PHASES: usize = 4;

/// How far a distance is judged by the spacing of the normal patches around its nearest, rather
/// than by their mean spacing. From 0.3 to 0.5, the accuracy is the same.
const LOCALITY: f64 = 0.35;

/// The greatest distance within a few spans of normal data understates the greatest to come. This
/// many typical distances, over the root of the number of spans, are added to the tolerance. It is
/// the least that keeps false alarms well under 1% on the UCR anomaly archive.
const SAMPLING_MARGIN: f64 = 1.5;

/// The leeway of the shape and the roughness, in which even a huge glitch is only a few units.
const BOUNDED_LEEWAY: f64 = 0.5;

/// The leeway of the level and the swing, in deviations: counts and loads have rare, tall bursts.
const UNBOUNDED_LEEWAY: f64 = 3.0;

/// Many normal signals wander, so the level may move by this share of the blocks' deviation, and
/// by the deviation among the means of [`DRIFT_PARTS`] parts of the normal data.
const LEVEL_MARGIN: f64 = 0.3;
const DRIFT_PARTS: usize = 4;

/// The swing may grow by a tenth. A greater weight would rank a tall heartbeat over a misshapen one.
const SWING: Allowance =
    Allowance { fixed: 0.0, relative: 0.1, leeway: UNBOUNDED_LEEWAY, weight: 0.55 };

/// About what learning takes, in nanoseconds for each sample.
const COST: usize = 3000;

/// What a detector learns with.
#[derive(Clone, Copy)]
pub(super) struct Lesson<'a> {
    pub purity: Purity,
    /// Exponential random numbers.
    pub draws: &'a [f32],
}

impl Lesson<'_> {
    /// Every scale of one standardised signal.
    pub fn learn(&self, samples: &[f32], workers: &Workers) -> Result<Vec<Scale>> {
        let mut scales: Vec<Scale> = WIDTHS.iter().map(|_| Scale::default()).collect();
        let tasks = scales.iter_mut().zip(WIDTHS);
        workers.run(COST * samples.len(), tasks, |(), (scale, width), cancellation| {
            *scale = self.learn_scale(samples, width, || cancellation.check())?;
            Ok(())
        })?;
        Ok(scales)
    }

    fn learn_scale(
        &self,
        samples: &[f32],
        width: usize,
        check_cancellation: impl Fn() -> Result<()>,
    ) -> Result<Scale> {
        let softening = Softening::learn(samples, width)?;
        let blocks = Blocks::new(samples, width, softening)?;
        let mut scale = Scale { width, softening, ..Scale::default() };
        for (column, view) in VIEWS.into_iter().enumerate() {
            check_cancellation()?;
            let (aligned, starts) = blocks.patches(view, width)?;
            if aligned.len() < FEWEST_PATCHES {
                continue;
            }
            let mut normal = self.remember(&blocks, view)?;
            let neighbours = neighbours(&normal, &aligned, &starts, PATCH * width)?;
            let allowance;
            if view == View::Level {
                allowance = level_allowance(&blocks)?;
                let swings = collect(aligned.iter().map(swing))?;
                scale.calibrations[MEASURES - 1] = Calibration::learn(&swings, SWING, self.purity)?;
            } else {
                allowance = sampling_allowance(aligned.len());
                normal.gains = gains(&normal, &neighbours, PATCH * width)?;
            }
            let judged = |nearest: &Nearest| nearest.distance * normal.gains[nearest.index];
            let distances = collect(neighbours.iter().map(judged))?;
            scale.calibrations[column] = Calibration::learn(&distances, allowance, self.purity)?;
            scale.views[column] = normal;
        }
        Ok(scale)
    }

    fn remember(&self, blocks: &Blocks, view: View) -> Result<ViewMemory> {
        let (candidates, starts) = blocks.patches(view, blocks.stride)?;
        let chosen = choose(&candidates, self.draws)?;
        Ok(ViewMemory {
            memory: Memory::of(&candidates, &chosen)?,
            gains: vec![1.0; chosen.len()],
            starts: chosen.iter().map(|&index| starts[index]).collect(),
        })
    }
}

fn sampling_allowance(patches: usize) -> Allowance {
    let spans = patches as f64 / PATCH as f64;
    let relative = SAMPLING_MARGIN / spans.sqrt();
    Allowance { fixed: 0.0, relative, leeway: BOUNDED_LEEWAY, weight: 1.0 }
}

fn level_allowance(blocks: &Blocks) -> Result<Allowance> {
    let means = blocks.blocks.iter().map(|block| f64::from(block.mean));
    let means = collect(means.filter(|mean| !mean.is_nan()))?;
    let spread = Spread::of(means.iter().copied())?;
    // Clipped, so that a glitch does not pass for a drift.
    let bound = GLITCH_DEVIATIONS * spread.deviation;
    let clipped = |mean: &f64| (mean - spread.median).clamp(-bound, bound);
    let parts = means.chunks(means.len().div_ceil(DRIFT_PARTS));
    let drift = Spread::of(parts.map(|part| mean(part.iter().map(clipped))))?.deviation;
    let fixed = LEVEL_MARGIN * spread.deviation + drift;
    Ok(Allowance { fixed, relative: 0.0, leeway: UNBOUNDED_LEEWAY, weight: 1.0 })
}

/// Each patch's nearest in the memory, of those that it does not overlap.
fn neighbours(
    normal: &ViewMemory,
    patches: &[Patch],
    starts: &[usize],
    span: usize,
) -> Result<Vec<Nearest>> {
    // Every patch has one, since the memory covers more than two spans.
    let mut found = filled(Nearest { index: 0, distance: 0.0 }, patches.len())?;
    normal.memory.search(
        patches,
        |number| normal.overlapping(starts[number], span),
        |number, nearest| found[number] = nearest,
    );
    Ok(found)
}

/// For each remembered patch, the mean spacing of normal patches over the spacing around it.
fn gains(normal: &ViewMemory, training: &[Nearest], span: usize) -> Result<Vec<f32>> {
    let spacing = mean(training.iter().map(|nearest| nearest.distance.into())) + LEAST_TOLERANCE;
    let gain = |nearest: &Nearest| {
        let local = LOCALITY * f64::from(nearest.distance) + (1.0 - LOCALITY) * spacing;
        (spacing / local) as f32
    };
    let own = neighbours(normal, normal.memory.patches(), &normal.starts, span)?;
    Ok(own.iter().map(gain).collect())
}

/// The blocks of one width that start at every multiple of `stride`.
struct Blocks {
    blocks: Vec<Block>,
    width: usize,
    stride: usize,
    softening: Softening,
}

impl Blocks {
    fn new(samples: &[f32], width: usize, softening: Softening) -> Result<Blocks> {
        let stride = width.div_ceil(PHASES);
        let ends = (width..=samples.len()).step_by(stride);
        let blocks = collect(ends.map(|end| Block::ending(&samples[..end], width, &softening)))?;
        Ok(Blocks { blocks, width, stride, softening })
    }

    /// The patches without a gap that start at multiples of `hop`, and their first samples.
    fn patches(&self, view: View, hop: usize) -> Result<(Vec<Patch>, Vec<usize>)> {
        let phases = self.width / self.stride;
        let windows = self.blocks.windows((PATCH - 1) * phases + 1).step_by(hop / self.stride);
        let mut patches = Vec::new();
        let mut starts = Vec::new();
        patches.make_room(windows.len())?;
        starts.make_room(windows.len())?;
        let mut blocks = [Block::MISSING; PATCH];
        for (number, window) in windows.enumerate() {
            for (place, block) in blocks.iter_mut().enumerate() {
                *block = window[place * phases];
            }
            if let Some(patch) = view.patch(&blocks, &self.softening) {
                patches.push(patch);
                starts.push(number * hop);
            }
        }
        Ok((patches, starts))
    }
}
