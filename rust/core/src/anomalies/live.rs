//! The causal scores, one sample at a time.

use std::sync::Arc;

use super::calibration::{REACH, SMOOTHING};
use super::detector::{Alignment, Detector};
use super::evidence::{Evidence, write_scores};
use super::memory::PATCH;
use super::scale::{MEASURES, Measures, Queries, Scale, WIDTHS};
use super::signal::LAGS;
use super::views::{Block, LONGEST_BRIDGE};
use crate::error::ensure;
use crate::workers::memory::{TryGrow, collect};
use crate::{Error, Place, Result, Workers};

/// Samples are forgotten in multiples of the widest block, so that the blocks stay where they are.
const WIDEST: usize = WIDTHS[WIDTHS.len() - 1];

/// The samples that are enough to give the latest score.
const HISTORY: usize =
    ((REACH + 1) * WIDEST + LAGS[LAGS.len() - 1] + LONGEST_BRIDGE + 4).next_multiple_of(WIDEST);

/// From this many samples on, scoring them and their history at once beats pushing each.
const LONG_RUN: usize = 512;

/// The latest blocks and patches of one signal at one scale.
struct ScaleState {
    blocks: [Block; PATCH],
    patches: [Measures; SMOOTHING],
    score: f32,
}

impl ScaleState {
    const EMPTY: ScaleState = ScaleState {
        blocks: [Block::MISSING; PATCH],
        patches: [[f32::NAN; MEASURES]; SMOOTHING],
        score: 0.0,
    };

    /// Takes the block with which `samples` end.
    fn advance(&mut self, scale: &Scale, samples: &[f32], queries: &mut Queries) {
        self.blocks.copy_within(1.., 0);
        self.blocks[PATCH - 1] = Block::ending(samples, scale.width, &scale.softening);
        self.patches.copy_within(1.., 0);
        scale.measure(&self.blocks, None, queries, &mut self.patches[SMOOTHING - 1..]);
        self.score = scale.score(&self.patches);
    }
}

/// Scores samples as they arrive, exactly as [`Alignment::Causal`] would, in constant memory.
pub struct DetectorStream {
    detector: Arc<Detector>,
    /// Each channel's latest samples as they came. All else follows from these.
    recent: Vec<Vec<f64>>,
    /// Each signal's standardised samples. They lag behind `recent` after a long run.
    signals: Vec<Vec<f32>>,
    states: Vec<[ScaleState; WIDTHS.len()]>,
    queries: Queries,
    latest: Evidence,
}

impl DetectorStream {
    /// A stream that goes on from `recent`, as [`DetectorStream::recent`] gave it, or from nothing.
    pub fn new(detector: Arc<Detector>, recent: &[&[f64]], workers: &Workers) -> Result<Self> {
        let signals = detector.signals.len();
        let mut stream = DetectorStream {
            recent: vec![Vec::new(); detector.channels()],
            signals: vec![Vec::new(); signals],
            states: collect((0..signals).map(|_| [ScaleState::EMPTY; WIDTHS.len()]))?,
            queries: Queries::default(),
            latest: Evidence::default(),
            detector,
        };
        stream.check(recent)?;
        stream.extend_at_once(recent, workers)?;
        Ok(stream)
    }

    /// The samples of each channel that a stream needs to go on from here.
    pub fn recent(&self) -> impl Iterator<Item = &[f64]> {
        self.recent.iter().map(|values| &values[spare(values.len())..])
    }

    /// The evidence at the latest sample.
    pub fn latest(&self) -> Evidence {
        self.latest
    }

    /// Takes one value for each channel, and returns the score.
    pub fn push(&mut self, sample: &[f64]) -> Result<f64> {
        self.detector.check_channels(sample.len())?;
        for (channel, value) in sample.iter().enumerate() {
            refuse_infinity(std::slice::from_ref(value), channel)?;
        }
        Ok(self.accept(sample.iter().copied()))
    }

    /// Takes a run of samples of each channel, and writes their scores.
    pub fn extend(&mut self, run: &[&[f64]], out: &mut [f64], workers: &Workers) -> Result<()> {
        self.check(run)?;
        ensure!(out.len() == run[0].len(), "out has the wrong size");
        if out.len() >= LONG_RUN {
            let evidence = self.extend_at_once(run, workers)?;
            write_scores(&evidence[evidence.len() - out.len()..], out);
        } else {
            for (time, score) in out.iter_mut().enumerate() {
                *score = self.accept(run.iter().map(|values| values[time]));
            }
        }
        Ok(())
    }

    fn check(&self, run: &[&[f64]]) -> Result<()> {
        self.detector.check_channels(run.len())?;
        for (channel, values) in run.iter().enumerate() {
            ensure!(values.len() == run[0].len(), "the channels differ in length");
            refuse_infinity(values, channel)?;
        }
        Ok(())
    }

    fn accept(&mut self, sample: impl Iterator<Item = f64>) -> f64 {
        if self.recent[0].len() >= 2 * HISTORY {
            self.forget();
        }
        for (values, value) in self.recent.iter_mut().zip(sample) {
            values.push(value);
        }
        while self.signals[0].len() < self.recent[0].len() {
            self.advance();
        }
        self.latest.score().into()
    }

    fn forget(&mut self) {
        let count = spare(self.recent[0].len());
        for values in &mut self.recent {
            values.drain(..count);
        }
        for samples in &mut self.signals {
            samples.drain(..count.min(samples.len()));
        }
    }

    /// Scores the first of the recent samples that the signals do not have yet.
    fn advance(&mut self) {
        let detector = &*self.detector;
        let time = self.signals[0].len();
        self.latest = Evidence::default();
        for (signal, scales) in detector.signals.iter().enumerate() {
            let sample = match detector.relation_of(signal) {
                Some(relation) => relation.residual(&self.signals, time),
                None => detector.standards[signal].apply(self.recent[signal][time]),
            };
            self.signals[signal].push(sample);
            for (scale, state) in scales.iter().zip(&mut self.states[signal]) {
                if (time + 1).is_multiple_of(scale.width) && scale.is_used() {
                    state.advance(scale, &self.signals[signal], &mut self.queries);
                }
                self.latest.add(detector.witness(signal), scale.width, state.score);
            }
        }
    }

    /// Returns the evidence of the history and of the run. A failure leaves the stream as it was.
    fn extend_at_once(&mut self, run: &[&[f64]], workers: &Workers) -> Result<Vec<Evidence>> {
        let mut joined = vec![Vec::new(); run.len()];
        for ((all, history), values) in joined.iter_mut().zip(self.recent()).zip(run) {
            all.try_extend(history.iter().chain(*values).copied())?;
        }
        let channels: Vec<&[f64]> = joined.iter().map(Vec::as_slice).collect();
        let evidence = self.detector.assess(&channels, Alignment::Causal, None, workers)?;
        self.recent = channels.iter().map(|all| all[spare(all.len())..].to_vec()).collect();
        self.latest = evidence.last().copied().unwrap_or_default();
        // The next push works through the history again, if there ever is one.
        self.signals.iter_mut().for_each(Vec::clear);
        self.states.fill_with(|| [ScaleState::EMPTY; WIDTHS.len()]);
        Ok(evidence)
    }
}

/// How many of `count` samples can be forgotten.
fn spare(count: usize) -> usize {
    count.saturating_sub(HISTORY) / WIDEST * WIDEST
}

fn refuse_infinity(values: &[f64], channel: usize) -> Result<()> {
    match values.iter().position(|value| value.is_infinite()) {
        Some(position) => {
            Err(Error::non_finite(values[position], Place { series: None, channel, position }))
        }
        None => Ok(()),
    }
}
