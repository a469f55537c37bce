//! From a measure's ratios to scores, so that each incident is reported once.
//!
//! A measure that passes its limit raises an alarm for a few samples. After that, or if a finer
//! measure has reported the same samples, its score stays just under 1. If it remains high, its
//! limit rises to meet it.

use bytemuck::{Pod, Zeroable};

use super::events::EVENT_GAP;

/// The limit follows the peaks of this many spans of this many samples.
const SPANS: usize = 8;
const SPAN: u64 = 64;

/// The limit rises to this many times a peak that all of the spans but one have reached.
const HABIT_MARGIN: f64 = 3.0;

/// An episode is over once the ratio has been under this for long enough.
const CALM: f64 = 0.6;

/// That takes half as long as the episode has lasted, within these bounds in samples.
const CALM_SAMPLES: (u64, u64) = (8, 64);

/// Within an episode, a leap to this many times its recent peak is a new incident.
const ESCALATION: f64 = 2.0;

/// A slow measure starts its alarm at a ratio near 1. So that it can reach a higher threshold too,
/// the alarm goes on at each sample that is this many times higher.
const GROWTH: f64 = 1.2;

/// The recent peak fades by this factor with each sample.
const FADING: f64 = 1.0 - 1.0 / 256.0;

/// Raises the limit of a measure that has changed for good.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Habit {
    peaks: [f64; SPANS],
    current_peak: f64,
    seen: u64,
    raised_limit: f64,
}

impl Habit {
    /// What the limit is multiplied by.
    pub fn leniency(&self) -> f64 {
        self.raised_limit.max(1.0)
    }

    /// Takes a ratio, and returns it relative to the raised limit.
    #[inline]
    pub fn take(&mut self, ratio: f64) -> f64 {
        let relative = if self.raised_limit > 1.0 { ratio / self.raised_limit } else { ratio };
        if ratio > self.current_peak {
            self.current_peak = ratio;
        }
        self.seen += 1;
        if self.seen.is_multiple_of(SPAN) {
            self.peaks.copy_within(1.., 0);
            self.peaks[SPANS - 1] = std::mem::take(&mut self.current_peak);
            let mut peaks = self.peaks;
            self.raised_limit = HABIT_MARGIN * *peaks.select_nth_unstable_by(1, f64::total_cmp).1;
        }
        relative
    }
}

/// Whether a measure's ratio is news.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    /// Nothing has been reported, or only just now by this measure.
    Fresh,
    /// This measure has reported it.
    Ongoing,
    /// A finer measure has.
    Covered,
}

/// What one measure has reported, and what the finer ones have.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Watch {
    pub habit: Habit,
    episode: Episode,
    /// The time from which the last finer alarm is out of reach.
    covered_until: u64,
}

impl Watch {
    /// Takes it that a finer measure has accounted for the sample at `time`.
    #[inline]
    pub fn cover(&mut self, time: u64, reach: u64) {
        self.covered_until = self.covered_until.max(time + reach);
    }

    /// Takes the ratio of a measure that reads `reach` samples, and whose alarm has `alarm_length`.
    #[inline]
    pub fn status(&mut self, ratio: f64, time: u64, reach: u64, alarm_length: u64) -> Status {
        self.episode.take(ratio, time < self.covered_until, reach, alarm_length)
    }

    /// The samples for which the measure has been high.
    pub fn age(&self) -> u64 {
        self.episode.age
    }
}

/// A stretch in which one measure is high.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Episode {
    /// The samples since it began, or 0 if there is none.
    age: u64,
    calm_samples: u64,
    recent_peak: f64,
    /// The highest ratio that has been news, and the age at which it was.
    reported: f64,
    reported_age: u64,
    is_covered: u64,
}

impl Episode {
    #[inline]
    fn take(&mut self, ratio: f64, is_covered: bool, reach: u64, alarm_length: u64) -> Status {
        if self.age == 0 && ratio <= CALM {
            return if is_covered { Status::Covered } else { Status::Fresh };
        }
        let escalates = ratio > ESCALATION * self.recent_peak;
        self.recent_peak = ratio.max(FADING * self.recent_peak);
        if self.age > 0 {
            self.grow_older(ratio, reach);
        }
        if is_covered {
            self.age = self.age.max(1);
            self.is_covered = 1;
        } else if ratio > 1.0 && (self.age == 0 || escalates) {
            *self = Episode { age: 1, recent_peak: ratio, ..Zeroable::zeroed() };
        }
        if self.is_covered != 0 {
            return Status::Covered;
        }
        let is_same_alarm = self.age <= self.reported_age + EVENT_GAP as u64;
        if self.age > alarm_length && !(is_same_alarm && ratio > GROWTH * self.reported) {
            return Status::Ongoing;
        }
        if ratio > self.reported {
            (self.reported, self.reported_age) = (ratio, self.age);
        }
        Status::Fresh
    }

    fn grow_older(&mut self, ratio: f64, reach: u64) {
        self.age += 1;
        self.calm_samples = if ratio <= CALM { self.calm_samples + 1 } else { 0 };
        let (fewest, most) = CALM_SAMPLES;
        let needed = (fewest + self.age.saturating_sub(self.calm_samples) / 2).min(most);
        if self.calm_samples >= needed.max(reach / 2) {
            *self = Zeroable::zeroed();
        }
    }
}

/// Up to this ratio, it makes no difference whether it has been reported.
const KNEE: f64 = 0.9;

/// The score of a ratio that has been reported. It keeps their order, but never reaches 1.
#[inline]
pub(super) fn muted(ratio: f64) -> f64 {
    if ratio <= KNEE {
        ratio
    } else {
        1.0 - (1.0 - KNEE).powi(2) / (ratio + 1.0 - 2.0 * KNEE).min(1e4)
    }
}

/// The score of a ratio that is news. Past 1 it grows as a logarithm, so that no channel can swamp
/// the scale.
#[inline]
pub(super) fn compressed(ratio: f64) -> f64 {
    if ratio <= 1.0 { ratio } else { 1.0 + 2.0 * ratio.ln() }
}

/// A score that hardly grows past 1, but keeps the order of the ratios.
#[inline]
pub(super) fn flattened(ratio: f64) -> f64 {
    if ratio <= 1.0 { ratio } else { 1.0 + 0.03 * ratio.ln() }
}

/// A surprise starts to count in full at this many times the history's record.
const RECORD_MARGIN: f64 = 3.0;

/// The score of a surprise that is news. Errors have heavy tails, so it is flat among the sizes
/// that the history has seen too.
#[inline]
pub(super) fn tempered(ratio: f64, record: f64) -> f64 {
    if ratio <= 1.0 {
        return ratio;
    }
    let beyond_record = ratio / (RECORD_MARGIN * record.max(1.0));
    flattened(ratio).max((1.0 + beyond_record).log2())
}
