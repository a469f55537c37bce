//! Learning what is normal for one signal.

use super::calibration::{Calibration, LEAST_TOLERANCE, Purity};
use super::coverage::choose;
use super::memory::{Memory, Nearest, PATCH, Patch};
use super::scale::{MEASURES, Scale, ViewMemory, WIDTHS};
use super::statistics::{Spread, mean};
use super::views::{Block, Softening, View, swing};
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

/// Many normal signals drift, so the level may move by this share of the blocks' deviation.
const LEVEL_MARGIN: f64 = 0.5;

/// The weight of the swing's score. More would rank every tall heartbeat over a misshapen one.
const SWING_WEIGHT: f32 = 0.6;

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
        for (column, view) in super::views::VIEWS.into_iter().enumerate() {
            check_cancellation()?;
            let (aligned, starts) = blocks.patches(view, width)?;
            if aligned.len() < FEWEST_PATCHES {
                continue;
            }
            let mut normal = self.remember(&blocks, view)?;
            let neighbours = neighbours(&normal, &aligned, &starts, PATCH * width)?;
            let mut margin = 0.0;
            if view == View::Level {
                margin = LEVEL_MARGIN * blocks.deviation()?;
                scale.calibrations[MEASURES - 1] = self.calibrate_swing(&aligned)?;
            } else {
                normal.gains = gains(&normal, &neighbours, PATCH * width)?;
            }
            let judged = |nearest: &Nearest| nearest.distance * normal.gains[nearest.index];
            let distances = collect(neighbours.iter().map(judged))?;
            scale.calibrations[column] = Calibration::learn(&distances, margin, self.purity)?;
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

    fn calibrate_swing(&self, levels: &[Patch]) -> Result<Calibration> {
        let swings = collect(levels.iter().map(|patch| swing(patch)))?;
        let mut calibration = Calibration::learn(&swings, 0.0, self.purity)?;
        calibration.sensitivity *= SWING_WEIGHT;
        Ok(calibration)
    }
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

    fn deviation(&self) -> Result<f64> {
        Ok(Spread::of(self.blocks.iter().map(|block| block.mean.into()))?.deviation)
    }

    /// The patches without a gap that start at multiples of `hop`, and their first samples.
    fn patches(&self, view: View, hop: usize) -> Result<(Vec<Patch>, Vec<usize>)> {
        let phases = self.width / self.stride;
        let windows = self.blocks.windows((PATCH - 1) * phases + 1).step_by(hop / self.stride);
        let mut patches = Vec::new();
        let mut starts = Vec::new();
        patches.make_room(windows.len())?;
        starts.make_room(windows.len())?;
        for (number, window) in windows.enumerate() {
            let blocks: [Block; PATCH] = std::array::from_fn(|place| window[place * phases]);
            if let Some(patch) = view.patch(&blocks, &self.softening) {
                patches.push(patch);
                starts.push(number * hop);
            }
        }
        Ok((patches, starts))
    }
}
