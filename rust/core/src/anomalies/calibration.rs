//! The one rule that turns any measure into a ratio: 0 where it is typical, and 1 at its limit.
//!
//! The history is cut into spans, and the limit follows the *usual peak* of a span. Incidents spoil
//! only the spans that they are in, so a few of them leave the limit where it was.

use bytemuck::{Pod, Zeroable};

use super::statistics::known;
use crate::Result;
use crate::series::quantiles::{quantile, value_at_rank};
use crate::workers::memory::{collect, copied};

/// A span holds this many independent values, unless there would be too few spans.
pub(super) const SPAN: f64 = 16.0;
const FEWEST_SPANS: usize = 8;

/// The usual peak is this quantile of the spans' peaks.
const USUAL_PEAK: f64 = 0.75;

/// It is at least what most parts of the history exceed for this share of their time. That is a
/// habit, such as a machine that runs now and then, and no incident.
const HABITUAL_SHARE: f64 = 0.015;

/// A measure that crossed its median only this many times has shown about half of its range.
const CROSSINGS: f64 = 10.0;

/// The tolerance grows by this share for each factor of e in the number of channels.
const CHANNEL_MARGIN: f64 = 0.15;

/// What the calibration needs to know about a measure.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    /// The number of values in a row that depend on the same samples.
    pub overlap: usize,
    /// The independent values in a span.
    pub span: f64,
    /// The tolerance, as a multiple of the usual peak's excess over the median.
    pub headroom: f64,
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
        if values.len() < FEWEST_SPANS {
            return Ok(Calibration::default());
        }
        let typical = quantile(&mut copied(&values)?, 0.5);
        let excesses = |span: usize| {
            let peak = |values: &[f64]| values.iter().copied().fold(typical, f64::max);
            collect(values.chunks_exact(span).map(|values| peak(values) - typical))
        };
        // Longer spans look further into the tail, which costs a spiky channel more than a calm one.
        let channels = measure.channels as f64;
        let longest_span = values.len() / FEWEST_SPANS;
        let span = (measure.span * measure.overlap as f64 * channels.sqrt()) as usize;
        let mut peaks = excesses(span.min(longest_span))?;
        let usual_peak = quantile(&mut peaks, USUAL_PEAK);
        let mut highs = Vec::new();
        for part in copied(&values)?.chunks_exact_mut(longest_span) {
            highs.push(quantile(part, 1.0 - HABITUAL_SHARE) - typical);
        }
        let usual_peak = usual_peak.max(value_at_rank(&mut highs, FEWEST_SPANS / 2 - 1));

        // A short history, or a slow measure, understates what is to come.
        let independent_values = values.len() as f64 / measure.overlap as f64;
        let shown = measure.headroom * usual_peak + typical / independent_values.sqrt();
        let crosses = |pair: &&[f64]| (pair[0] > typical) != (pair[1] > typical);
        let crossings = 1 + values.windows(2).filter(crosses).count();
        let tolerance = (shown * (1.0 + CROSSINGS / crossings as f64)).max(measure.floor);
        let sensitivity = 1.0 / (tolerance * (1.0 + CHANNEL_MARGIN * channels.ln()));

        let mut parts = excesses(longest_span)?;
        let second_highest = parts.len() - 2;
        let record = value_at_rank(&mut parts, second_highest) * sensitivity;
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
        if (spoilt as f64) < 0.5 * values.len() as f64 {
            for index in (0..values.len()).filter(|&index| is_spoilt(index)) {
                values[index] = f64::NAN;
            }
        }
    }
}
