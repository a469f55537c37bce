//! The detector: every signal of a recording, at every scale.

use super::calibration::{Purity, REACH, SMOOTHING};
use super::evidence::{Evidence, Witness};
use super::learning::Lesson;
use super::memory::PATCH;
use super::relations::find_relations;
use super::scale::Scale;
use super::signal::{Relation, Standard};
use crate::error::ensure;
use crate::workers::memory::{TryGrow, collect, zeros};
use crate::{Result, Workers};

/// The blocks in one task. Each task first repeats [`REACH`] blocks of the one before.
const TASK_BLOCKS: usize = 1024;

/// About what scoring a block takes, in nanoseconds.
const BLOCK_COST: usize = 700;

/// Which samples a score is given to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Alignment {
    /// Those from the last that it depends on, as in a live stream.
    Causal,
    /// Those in the middle of all that it depends on.
    Centred,
}

/// What is normal for a recording's channels, and for the relations between them.
pub struct Detector {
    pub(super) standards: Vec<Standard>,
    pub(super) relations: Vec<Relation>,
    /// The scales of each signal: first the channels, and then the relations.
    pub(super) signals: Vec<Vec<Scale>>,
}

impl Detector {
    /// Learns from `channels` of equal length, in which NaN marks a gap. `draws` are exponential
    /// random numbers, best one for each sample.
    pub fn learn(
        channels: &[&[f64]],
        purity: Purity,
        draws: &[f32],
        workers: &Workers,
    ) -> Result<Detector> {
        ensure!(!channels.is_empty() && !draws.is_empty(), "there is nothing to learn from");
        let standards = channels.iter().map(|values| Standard::of_channel(values));
        let standards = standards.collect::<Result<Vec<_>>>()?;
        let mut detector = Detector { standards, relations: Vec::new(), signals: Vec::new() };
        let channels = detector.standardise(channels)?;
        detector.relations = find_relations(&channels, workers)?;
        let lesson = Lesson { purity, draws };
        for samples in &channels {
            detector.signals.try_push(lesson.learn(samples, workers)?)?;
        }
        for relation in &detector.relations {
            detector.signals.try_push(lesson.learn(&relation.residuals(&channels)?, workers)?)?;
        }
        Ok(detector)
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.standards.len()
    }

    /// The first channel that had too few samples in a row to learn anything from.
    pub fn unlearnt_channel(&self) -> Option<usize> {
        let channels = &self.signals[..self.channels()];
        channels.iter().position(|scales| !scales.iter().any(Scale::is_used))
    }

    /// The evidence at each sample. If these samples were among those learnt, `own_start` is
    /// the place of the first, and no stretch is compared with itself.
    pub fn assess(
        &self,
        channels: &[&[f64]],
        alignment: Alignment,
        own_start: Option<usize>,
        workers: &Workers,
    ) -> Result<Vec<Evidence>> {
        let channels = self.standardise(channels)?;
        let mut evidence: Vec<Evidence> = zeros(channels[0].len())?;
        for (signal, scales) in self.signals.iter().enumerate() {
            let residuals;
            let samples = match self.relation_of(signal) {
                Some(relation) => {
                    residuals = relation.residuals(&channels)?;
                    &residuals
                }
                None => &channels[signal],
            };
            for (width, scores) in score_scales(scales, samples, own_start, workers)? {
                spread(&scores, width, alignment, self.witness(signal), &mut evidence);
            }
        }
        Ok(evidence)
    }

    pub(super) fn relation_of(&self, signal: usize) -> Option<&Relation> {
        self.relations.get(signal.checked_sub(self.channels())?)
    }

    pub(super) fn witness(&self, signal: usize) -> Witness {
        match self.relation_of(signal) {
            Some(relation) => Witness::Relation(relation.target),
            None => Witness::Channel(signal),
        }
    }

    pub(super) fn check_channels(&self, count: usize) -> Result<()> {
        let fitted = self.channels();
        ensure!(count == fitted, "the detector was fitted on {fitted} channels, but got {count}");
        Ok(())
    }

    fn standardise(&self, channels: &[&[f64]]) -> Result<Vec<Vec<f32>>> {
        self.check_channels(channels.len())?;
        let is_even = channels.iter().all(|values| values.len() == channels[0].len());
        ensure!(is_even, "the channels differ in length");
        let pairs = self.standards.iter().zip(channels);
        pairs.map(|(standard, values)| standard.apply_to_all(values)).collect()
    }
}

/// The width of each scale in use, and its scores as each block ends. Half a smoothing window of
/// missing blocks follows the samples, so that the last patch is in the middle of one.
fn score_scales(
    scales: &[Scale],
    samples: &[f32],
    own_start: Option<usize>,
    workers: &Workers,
) -> Result<Vec<(usize, Vec<f32>)>> {
    let used = || scales.iter().filter(|scale| scale.is_used());
    let mut results = Vec::new();
    for scale in used() {
        results.push((scale.width, zeros(samples.len() / scale.width + SMOOTHING / 2)?));
    }
    let tasks = collect(used().zip(&mut results).flat_map(|(scale, (_, scores))| {
        scores.chunks_mut(TASK_BLOCKS).enumerate().map(move |(task, out)| (scale, task, out))
    }))?;
    let cost = BLOCK_COST.saturating_mul(2 * samples.len());
    workers.run(cost, tasks.into_iter(), |(), (scale, task, out), _| {
        scale.score_blocks(samples, task * TASK_BLOCKS, own_start, out);
        Ok(())
    })?;
    Ok(results)
}

/// Adds the scores of one scale's blocks to the evidence of their samples.
fn spread(
    scores: &[f32],
    width: usize,
    alignment: Alignment,
    witness: Witness,
    evidence: &mut [Evidence],
) {
    let first_sample = match alignment {
        Alignment::Causal => evidence.len().min(width - 1),
        Alignment::Centred => 0,
    };
    for (block, samples) in evidence[first_sample..].chunks_mut(width).enumerate() {
        let source = match alignment {
            Alignment::Causal => block,
            // The ends of a recording take the scores around its first and last patch.
            Alignment::Centred => {
                (block + REACH / 2).max(PATCH - 1 + SMOOTHING / 2).min(scores.len() - 1)
            }
        };
        for sample in samples {
            sample.add(witness, width, scores[source]);
        }
    }
}
