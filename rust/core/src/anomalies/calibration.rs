//! The one rule that turns any measure into a ratio: 0 where it is typical, and 1 at its limit.
//!
//! The history is cut into spans, and the limit follows the *usual peak* of a span. Incidents spoil
//! only the spans that they are in, so a few of them leave the limit where it was.

use bytemuck::{Pod, Zeroable};

use super::statistics::known;
use crate::Result;
use crate::series::quantiles::{quantile, value_at_rank};
use crate::workers::memory::{collect, copied};

/// The history is also cut into this many parts, and no span is longer than one of those.
const PARTS: usize = 8;

/// The usual peak is this quantile of the spans' peaks.
const USUAL_PEAK: f64 = 0.75;

/// It is at least what most parts of the history exceed for this share of their time. That is a
/// habit, such as a machine that runs now and then, and no incident.
const HABITUAL_SHARE: f64 = 0.015;

/// Any measure may grow by this share of its median, however steady it was.
const MEDIAN_MARGIN: f64 = 0.5;

/// With ever more channels, the tolerance grows by up to this share.
const CHANNEL_MARGIN: f64 = 0.6;

/// What depends on the kind of evidence.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    /// The independent values in a span.
    span: f64,
    /// The tolerance, as a multiple of the usual peak's excess over the median.
    headroom: f64,
    /// A measure that crossed its median only this many times has shown half of its range.
    crossings: f64,
}

/// Short spans leave many incidents out. The headroom puts the limit of Gaussian errors at about
/// six deviations.
pub(super) const SURPRISE: Kind = Kind { span: 16.0, headroom: 2.6, crossings: 10.0 };

/// A level wanders further than its short spans show.
pub(super) const LEVELS: Kind = Kind { headroom: 3.25, ..SURPRISE };

/// Rare shapes are normal too, and only long spans show how far out they lie. Distances are
/// bounded, and do not drift.
pub(super) const RECURRENCE: Kind = Kind { span: f64::INFINITY, headroom: 1.3, crossings: 0.0 };

/// What the calibration needs to know about a measure.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    pub kind: Kind,
    /// The number of values in a row that depend on the same samples.
    pub overlap: usize,
    /// The least tolerance, for a history that is too regular to show any.
    pub floor: f64,
    /// The number of channels that are watched. The more there are, the rarer a false alarm must
    /// be in each.
    pub channels: usize,
}

/// The scale of one measure. The default is that of a measure which is not used.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Calibration {
    /// The median in the history.
    pub typical: f64,
    /// One over the excess that reaches the limit.
    sensitivity: f64,
    /// The highest ratio that two parts of the history both reached.
    pub record: f64,
}

impl Calibration {
    /// From a measure's values in order of time, in which NaN is a gap.
    pub fn learn(values: impl IntoIterator<Item = f64>, measure: Measure) -> Result<Calibration> {
        let values = known(values)?;
        let part = values.len() / PARTS;
        if part == 0 {
            return Ok(Calibration::default());
        }
        let Measure { kind, overlap, floor, channels } = measure;
        let typical = quantile(&mut copied(&values)?, 0.5);
        let peaks = |span: usize| {
            let peak = |values: &[f64]| values.iter().copied().fold(typical, f64::max) - typical;
            collect(values.chunks_exact(span).map(peak))
        };

        // Longer spans look further into the tail, which costs a spiky channel the most.
        let crowding = (channels as f64).sqrt();
        let span = (kind.span * overlap as f64 * crowding) as usize;
        let usual_peak = quantile(&mut peaks(span.min(part))?, USUAL_PEAK);
        let usual_peak = usual_peak.max(habitual_high(&values, part)? - typical);

        // A short history, or a slow measure, understates what is to come.
        let sampling_margin = (overlap as f64 / values.len() as f64).sqrt();
        let shown = kind.headroom * usual_peak + (MEDIAN_MARGIN + sampling_margin) * typical;
        let crosses = |pair: &&[f64]| (pair[0] > typical) != (pair[1] > typical);
        let crossings = 1 + values.windows(2).filter(crosses).count();
        let tolerance = (shown * (1.0 + kind.crossings / crossings as f64)).max(floor);
        let sensitivity = 1.0 / (tolerance * (1.0 + CHANNEL_MARGIN * (1.0 - 1.0 / crowding)));

        let record = value_at_rank(&mut peaks(part)?[..PARTS], PARTS - 2) * sensitivity;
        Ok(Calibration { typical, sensitivity, record })
    }

    pub fn is_used(&self) -> bool {
        self.sensitivity > 0.0
    }

    /// The value whose ratio is 1.
    pub fn limit(&self) -> f64 {
        self.typical + 1.0 / self.sensitivity
    }

    /// It is never negative, and 0 for NaN.
    pub fn ratio(&self, value: f64) -> f64 {
        ((value - self.typical) * self.sensitivity).max(0.0)
    }
}

/// What more than half of the parts exceed for [`HABITUAL_SHARE`] of their time.
fn habitual_high(values: &[f64], part: usize) -> Result<f64> {
    let mut values = copied(values)?;
    let parts = values.chunks_exact_mut(part).take(PARTS);
    let mut highs = collect(parts.map(|part| quantile(part, 1.0 - HABITUAL_SHARE)))?;
    Ok(value_at_rank(&mut highs, PARTS / 2 - 1))
}

/// The samples of a history at which the forecast's error raised an alarm. Wider measures are not
/// reported there, so they are calibrated elsewhere.
pub(super) struct Incidents(pub Vec<usize>);

impl Incidents {
    /// Makes a gap of each value whose last `reach` samples hold an incident. If that is most of
    /// them, such samples are this signal's habit, and all values stay.
    pub fn blank(&self, values: &mut [f64], time_of: impl Fn(usize) -> usize, reach: usize) {
        let is_spoilt = |index: usize| {
            let time = time_of(index);
            let earlier = &self.0[..self.0.partition_point(|&incident| incident <= time)];
            earlier.last().is_some_and(|incident| time - incident < reach)
        };
        let spoilt = (0..values.len()).filter(|&index| is_spoilt(index)).count();
        if 2 * spoilt < values.len() {
            for index in (0..values.len()).filter(|&index| is_spoilt(index)) {
                values[index] = f64::NAN;
            }
        }
    }
}
