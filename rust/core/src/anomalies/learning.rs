//! Learning what is normal for one signal.

use super::calibration::{Allowance, Calibration, LEAST_TOLERANCE, Purity};
use super::candidates::{Blocks, Candidates};
use super::coverage::{Coverage, choose};
use super::memory::{Memory, Nearest, PATCH};
use super::scale::{MEASURES, Scale, ViewMemory, WIDTHS};
use super::statistics::{GLITCH_DEVIATIONS, Spread, mean};
use super::views::{Softening, VIEWS, View, swing};
use crate::workers::memory::collect;
use crate::{Result, Workers};

/// A view needs this many patches without a gap: those of four spans.
pub(super) const FEWEST_PATCHES: usize = 3 * PATCH - 1;

/// How far a distance is judged by the spacing of the normal patches around its nearest, rather
/// than by their mean spacing. From 0.3 to 0.5, the accuracy is the same.
const LOCALITY: f64 = 0.35;

/// The greatest distance within a few spans of normal data understates the greatest to come. This
/// many typical distances, over the root of the number of spans, are added to the tolerance. It
/// was chosen to keep false alarms well under 1% on the UCR anomaly archive.
const SAMPLING_MARGIN: f64 = 1.5;

/// Even a signal without noise looks a little different as its samples slip along its cycle. So the
/// roughness may always change by about a tenth, and the shape by a hundredth. On the UCR anomaly
/// archive, these cut the false alarms to a third.
const ROUGHNESS_MARGIN: f64 = 0.1;
const SHAPE_MARGIN: f64 = 0.01;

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
            let candidates = blocks.candidates(view)?;
            let per_phase = candidates.most_in_a_phase();
            if per_phase < FEWEST_PATCHES {
                continue;
            }
            let Candidates { patches, starts, .. } = &candidates;
            let Coverage { chosen, nearest } = choose(patches, self.draws)?;
            let mut normal = ViewMemory {
                memory: Memory::of(patches, &chosen)?,
                gains: vec![1.0; chosen.len()],
                starts: chosen.iter().map(|&index| starts[index]).collect(),
            };
            let neighbours = without_overlaps(nearest, &normal, &candidates, PATCH * width)?;
            let allowance;
            if view == View::Level {
                allowance = level_allowance(&blocks)?;
                let swings = candidates.by_phase(patches.iter().map(swing))?;
                scale.calibrations[MEASURES - 1] = Calibration::learn(&swings, SWING, self.purity)?;
            } else {
                allowance = sampling_allowance(view, per_phase);
                normal.gains = gains(&chosen, &neighbours);
            }
            let judged = |nearest: &Nearest| nearest.distance * normal.gains[nearest.index];
            let distances = candidates.by_phase(neighbours.iter().map(judged))?;
            scale.calibrations[column] = Calibration::learn(&distances, allowance, self.purity)?;
            scale.views[column] = normal;
        }
        Ok(scale)
    }
}

fn sampling_allowance(view: View, patches: usize) -> Allowance {
    let spans = patches as f64 / PATCH as f64;
    let relative = SAMPLING_MARGIN / spans.sqrt();
    let fixed = if view == View::Shape { SHAPE_MARGIN } else { ROUGHNESS_MARGIN };
    Allowance { fixed, relative, leeway: BOUNDED_LEEWAY, weight: 1.0 }
}

fn level_allowance(blocks: &Blocks) -> Result<Allowance> {
    let means = blocks.means().map(f64::from);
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

/// Searches again for the candidates whose `nearest` overlaps them, among the patches that do not.
fn without_overlaps(
    mut nearest: Vec<Nearest>,
    normal: &ViewMemory,
    Candidates { patches, starts, .. }: &Candidates,
    span: usize,
) -> Result<Vec<Nearest>> {
    let overlaps = |&number: &usize| {
        let other = normal.starts[nearest[number].index];
        starts[number].abs_diff(other) < span
    };
    let numbers = collect((0..patches.len()).filter(overlaps))?;
    let queries = collect(numbers.iter().map(|&number| patches[number]))?;
    // Every patch has such a neighbour, since the memory covers more than two spans.
    normal.memory.search(
        &queries,
        |query| normal.overlapping(starts[numbers[query]], span),
        |query, found| nearest[numbers[query]] = found,
    );
    Ok(nearest)
}

/// For each remembered patch, the mean spacing of normal patches over the spacing around it.
fn gains(chosen: &[usize], neighbours: &[Nearest]) -> Vec<f32> {
    let spacing = mean(neighbours.iter().map(|nearest| nearest.distance.into())) + LEAST_TOLERANCE;
    let gain = |&index: &usize| {
        let local = LOCALITY * f64::from(neighbours[index].distance) + (1.0 - LOCALITY) * spacing;
        (spacing / local) as f32
    };
    chosen.iter().map(gain).collect()
}
