//! Summaries of values that may hold gaps and wild glitches.

use crate::Result;
use crate::workers::memory::collect;

/// A value is a glitch if it lies this many times further from the median than the middle 98% of
/// the values are wide. No bell curve or waveform comes near that.
const GLITCH_DISTANCE: f64 = 100.0;

/// No sample counts as more than this many deviations in a mean or a regression.
pub(crate) const GLITCH_DEVIATIONS: f64 = 20.0;

/// Nothing this many deviations out is a reading, however spiky the signal.
pub(crate) const WILD_DEVIATIONS: f64 = 1000.0;

/// The value that `share` of `values` do not exceed. Reorders `values`, which must not be empty.
pub(crate) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The mean, or NaN if there are no values.
pub(crate) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Where values lie, and how widely.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spread {
    pub median: f64,
    /// The standard deviation, without the glitches.
    pub deviation: f64,
}

impl Spread {
    /// Leaves out NaN, and gives zeros if nothing else is there.
    pub fn of(values: impl Iterator<Item = f64>) -> Result<Spread> {
        // Halves, because the difference of two huge values of opposite signs would overflow.
        let mut halves = collect(values.filter(|value| !value.is_nan()).map(|value| value / 2.0))?;
        if halves.is_empty() {
            return Ok(Spread::default());
        }
        let median = quantile(&mut halves, 0.5);
        let width = quantile(&mut halves, 0.99) - quantile(&mut halves, 0.01);
        if width > 0.0 {
            halves.retain(|half| (half - median).abs() <= GLITCH_DISTANCE * width);
        }
        let furthest = halves.iter().map(|half| (half - median).abs()).fold(0.0, f64::max);
        if furthest == 0.0 {
            return Ok(Spread { median: 2.0 * median, deviation: 0.0 });
        }
        // In units of the furthest value, so that no square overflows or vanishes.
        let scaled = || halves.iter().map(|half| (half - median) / furthest);
        let centre = mean(scaled());
        let variance = mean(scaled().map(|value| (value - centre).powi(2)));
        Ok(Spread { median: 2.0 * median, deviation: 2.0 * variance.sqrt() * furthest })
    }
}
