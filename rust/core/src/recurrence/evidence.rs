//! What the signals say about each sample, and the scores and events that follow.

use std::ops::Range;

use crate::Result;
use crate::workers::memory::{TryGrow, filled, zeros};

/// A score over this is an alarm.
const ALARM: f32 = 1.0;

/// High scores that are at most this many samples apart belong to one event: two of the widest
/// blocks.
const EVENT_GAP: usize = 64;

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
}

impl Evidence {
    pub(super) fn add(&mut self, witness: Witness, score: f32) {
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
    /// Its samples.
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
        Event { samples, peak, score: whole.score(), channel: whole.channel() }
    }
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
