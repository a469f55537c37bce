//! What the signals say about each sample, and the scores and events that follow.

use std::ops::Range;

use super::calibration::REACH;
use super::scale::WIDTHS;
use crate::Result;
use crate::workers::memory::{TryGrow, filled, zeros};

/// A score over this is an alarm.
const ALARM: f32 = 1.0;

/// High scores that are at most this many samples apart belong to one event: two of the widest
/// blocks.
const EVENT_GAP: usize = 64;

/// The furthest that the widest scale spreads an oddity to one side, in samples.
const LONGEST_FLANK: usize = (REACH / 2 + 2) * WIDTHS[WIDTHS.len() - 1];

/// The widest blocks of a fine scale. They spread an oddity by at most 60 samples.
const WIDEST_FINE: usize = 4;

/// When more events are wanted than there are alarms, the threshold falls in this many steps to 0.
const THRESHOLD_STEPS: usize = 10;

/// The samples on each side of a high score that its shoulder covers. It was chosen on the NAB and
/// SKAB data, whose labelled stretches are about that wide.
const SHOULDER: usize = 200;

/// Higher scores cast the same shoulder as this, so that a running sum keeps no trace of them.
const HIGHEST_SHOULDER: f32 = 10.0;

#[derive(Debug, Clone, Copy, Default, PartialEq, bytemuck::Zeroable)]
struct Claim {
    score: f32,
    channel: u32,
}

impl Claim {
    fn raise(&mut self, other: Claim) {
        if other.score > self.score {
            *self = other;
        }
    }
}

/// Which channel a signal speaks of, and how.
#[derive(Debug, Clone, Copy)]
pub(super) enum Witness {
    Channel(usize),
    /// A relation, with the channel that it predicts.
    Relation(usize),
}

/// The highest score of any channel by itself, and that of any relation between channels.
#[derive(Debug, Clone, Copy, Default, PartialEq, bytemuck::Zeroable)]
pub struct Evidence {
    alone: Claim,
    related: Claim,
    /// The highest score at a fine scale, which places an oddity best.
    fine_score: f32,
}

impl Evidence {
    pub(super) fn add(&mut self, witness: Witness, width: usize, score: f32) {
        if width <= WIDEST_FINE {
            self.fine_score = self.fine_score.max(score);
        }
        match witness {
            Witness::Channel(channel) => self.alone.raise(Claim { score, channel: channel as u32 }),
            Witness::Relation(channel) => {
                self.related.raise(Claim { score, channel: channel as u32 });
            }
        }
    }

    /// The score.
    pub fn score(&self) -> f32 {
        self.alone.score.max(self.related.score)
    }

    /// The channel to blame. A fault in one channel breaks the relations of others too, so a
    /// channel that raises an alarm by itself comes first.
    pub fn channel(&self) -> usize {
        if self.alone.score > ALARM || self.alone.score >= self.related.score {
            self.alone.channel as usize
        } else {
            self.related.channel as usize
        }
    }
}

/// Writes each sample's score.
pub fn write_scores(evidence: &[Evidence], out: &mut [f64]) {
    for (score, evidence) in out.iter_mut().zip(evidence) {
        *score = evidence.score().into();
    }
}

/// Lifts the scores around a high one towards the alarm level, though never past it, so that they
/// rank over those that are far from any oddity. The lift follows the mean, over all the windows of
/// [`SHOULDER`] samples that hold a sample, of each window's highest score.
pub fn add_shoulders(scores: &mut [f64]) -> Result<()> {
    let mut highest: Vec<f32> = zeros(SHOULDER - 1 + scores.len())?;
    for (value, &score) in highest[SHOULDER - 1..].iter_mut().zip(&*scores) {
        *value = (score as f32).min(HIGHEST_SHOULDER);
    }
    let mut covered = 1;
    while covered < SHOULDER {
        let shift = covered.min(SHOULDER - covered);
        for start in 0..highest.len() - shift {
            highest[start] = highest[start].max(highest[start + shift]);
        }
        covered += shift;
    }
    let mut sum: f64 = highest[..SHOULDER - 1].iter().map(|&value| f64::from(value)).sum();
    for (time, score) in scores.iter_mut().enumerate() {
        sum += f64::from(highest[time + SHOULDER - 1]);
        let mean = sum / SHOULDER as f64;
        *score = score.max(mean / (1.0 + mean * mean).sqrt());
        sum -= f64::from(highest[time]);
    }
    Ok(())
}

/// A stretch of high scores.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// Its samples, without the low flanks.
    pub samples: Range<usize>,
    /// The sample with the highest score.
    pub peak: usize,
    /// That score.
    pub score: f32,
    /// The channel to blame.
    pub channel: usize,
}

impl Event {
    fn new(evidence: &[Evidence], samples: Range<usize>) -> Event {
        let mut whole = Evidence::default();
        let mut peak = samples.start;
        for time in samples.clone() {
            if evidence[time].score() > whole.score() {
                peak = time;
            }
            whole.alone.raise(evidence[time].alone);
            whole.related.raise(evidence[time].related);
        }
        let run = &evidence[samples.clone()];
        let start = (samples.start + flank_length(run.iter())).min(peak);
        let end = (samples.end - flank_length(run.iter().rev())).max(peak + 1);
        Event { samples: start..end, peak, score: whole.score(), channel: whole.channel() }
    }
}

/// The samples at one end of a run over which the wide scales have spread an oddity: those before
/// the score is half way up its first rise, and before a fine scale raises an alarm, if one does.
fn flank_length<'a>(run: impl Iterator<Item = &'a Evidence> + Clone) -> usize {
    let mut flank = run.take(LONGEST_FLANK);
    let top = flank.clone().map(Evidence::score).fold(0.0, f32::max);
    let half_way = flank.clone().position(|evidence| evidence.score() >= top / 2.0);
    let fine_alarm = flank.position(|evidence| evidence.fine_score > ALARM);
    half_way.max(fine_alarm).unwrap_or(0)
}

/// The alarms, and as many lesser events as it takes to have `wanted`, if there are that many.
/// They do not overlap, and come in no particular order.
pub fn find_events(evidence: &[Evidence], wanted: usize) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    let mut is_taken = filled(false, evidence.len())?;
    for step in (0..=THRESHOLD_STEPS).rev() {
        let threshold = ALARM * step as f32 / THRESHOLD_STEPS as f32;
        for run in runs_over(evidence, threshold)? {
            if !is_taken[run.clone()].contains(&true) {
                is_taken[run.clone()].fill(true);
                events.try_push(Event::new(evidence, run))?;
            }
        }
        if events.len() >= wanted {
            break;
        }
    }
    Ok(events)
}

fn runs_over(evidence: &[Evidence], threshold: f32) -> Result<Vec<Range<usize>>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for time in (0..evidence.len()).filter(|&time| evidence[time].score() > threshold) {
        match runs.last_mut() {
            Some(run) if time <= run.end + EVENT_GAP => run.end = time + 1,
            _ => runs.try_push(time..time + 1)?,
        }
    }
    Ok(runs)
}
