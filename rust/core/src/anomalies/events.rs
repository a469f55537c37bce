//! The events among a recording's scores.

use std::ops::Range;

use super::report::Finding;
use crate::Result;
use crate::workers::memory::{TryGrow, filled};

/// High scores that are at most this many samples apart belong to one event.
pub(super) const EVENT_GAP: usize = 32;

/// When more events are wanted than there are alarms, the threshold falls in this many steps to 0.
const THRESHOLD_STEPS: usize = 10;

/// A stretch of high scores.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// Its samples.
    pub samples: Range<usize>,
    /// The one with the highest score.
    pub peak: usize,
}

/// The events over `threshold`, and as many lesser ones as it takes to have `wanted`, if there are
/// that many. They do not overlap, and come in no particular order.
pub fn find_events(findings: &[Finding], threshold: f64, wanted: usize) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    let mut is_taken = filled(false, findings.len())?;
    for step in (0..=THRESHOLD_STEPS).rev() {
        let lowered = threshold * (step as f64 / THRESHOLD_STEPS as f64);
        let mut time = 0;
        while let Some(event) = next_event(findings, time, lowered) {
            time = event.samples.end;
            if !is_taken[event.samples.clone()].contains(&true) {
                is_taken[event.samples.clone()].fill(true);
                events.try_push(event)?;
            }
        }
        if events.len() >= wanted {
            break;
        }
    }
    Ok(events)
}

/// The first event from the sample `first` on.
///
/// An alarm is brief, but its event goes on while the signal stays out of bounds. High scores
/// belong to it while they follow closely or the signal is restless. On a level that is merely
/// displaced, the next one is a new incident.
fn next_event(findings: &[Finding], first: usize, threshold: f64) -> Option<Event> {
    let is_high = |time: usize| f64::from(findings[time].score) > threshold;
    let start = (first..findings.len()).find(|&time| is_high(time))?;
    let mut event = Event { samples: start..start + 1, peak: start };
    let (mut last_high, mut last_restless) = (start, start);
    for (time, finding) in findings.iter().enumerate().skip(start + 1) {
        if time >= event.samples.end + EVENT_GAP {
            break;
        }
        let signal = findings[event.peak].signal;
        if is_high(time) {
            let is_part = time <= last_restless + EVENT_GAP && finding.signal == signal;
            if time > last_high + EVENT_GAP && !is_part {
                break;
            }
            (last_high, event.samples.end) = (time, time + 1);
            if finding.score > findings[event.peak].score {
                event.peak = time;
            }
        }
        let age = usize::from(finding.aftermath.age);
        let began_here = age > 0 && age <= time - start + 2 * EVENT_GAP;
        if began_here && finding.aftermath.signal == signal {
            event.samples.end = time + 1;
            if finding.aftermath.is_restless != 0 {
                last_restless = time;
            }
        }
    }
    Some(event)
}
