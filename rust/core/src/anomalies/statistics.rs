//! Summaries of values that may hold gaps and wild glitches.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::series::quantiles::quantile;
use crate::workers::memory::collect;

/// A value is a glitch if it lies this many times further from the median than the middle 98% of
/// the values are wide. No bell curve or waveform comes near that.
const GLITCH_DISTANCE: f64 = 100.0;

/// No sample counts as more than this many deviations in a mean or a regression.
pub(super) const GLITCH_DEVIATIONS: f64 = 20.0;

/// Standardised values are clamped to this, so that sums of their squares stay finite in single
/// precision.
const LARGEST: f64 = 1e9;

/// A channel whose deviation is under this share of its size holds only rounding.
const ROUNDING: f64 = 1e-14;

/// The unit of a constant channel, as a share of its value: a change in the sixth digit counts.
const CONSTANT_UNIT: f64 = 1e-6;

/// A value that comes this often is one of a signal's states, and no accident.
const FEWEST_REPEATS: usize = 3;

/// The mean, or NaN if there are no values.
pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The values that are not NaN.
pub(super) fn known(values: impl IntoIterator<Item = f64>) -> Result<Vec<f64>> {
    collect(values.into_iter().filter(|value| !value.is_nan()))
}

/// The quantile of the values that are not NaN, or NaN if there are none.
pub(super) fn known_quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Result<f64> {
    let mut values = known(values)?;
    Ok(if values.is_empty() { f64::NAN } else { quantile(&mut values, share) })
}

/// The least distance between two values that both recur, or 0. It is 1 for counts and flags.
pub(super) fn resolution(values: &[f64]) -> Result<f64> {
    let mut sorted = known(values.iter().copied())?;
    sorted.sort_unstable_by(f64::total_cmp);
    let (mut previous, mut least) = (f64::NAN, f64::NAN);
    // Only neighbours count. Two far values that happen to recur say nothing of those between.
    for equal in sorted.chunk_by(|a, b| a == b) {
        let state = if equal.len() >= FEWEST_REPEATS { equal[0] } else { f64::NAN };
        least = least.min(state - previous);
        previous = state;
    }
    Ok(if least.is_finite() { least } else { 0.0 })
}

/// Where values lie, and how widely.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spread {
    pub median: f64,
    /// The standard deviation, without the glitches. It is 0 if nearly all values are the same.
    pub deviation: f64,
}

impl Spread {
    /// Leaves out NaN, and gives zeros if nothing else is there.
    pub fn of(values: impl Iterator<Item = f64>) -> Result<Spread> {
        // Halves, because the difference of two huge values of opposite signs would overflow.
        let mut halves = known(values.map(|value| value / 2.0))?;
        if halves.is_empty() {
            return Ok(Spread::default());
        }
        let median = quantile(&mut halves, 0.5);
        let width = quantile(&mut halves, 0.99) - quantile(&mut halves, 0.01);
        halves.retain(|half| (half - median).abs() <= GLITCH_DISTANCE * width);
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

/// The zero and the unit in which a signal is measured.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Standard {
    pub centre: f64,
    pub unit: f64,
}

impl Standard {
    pub fn of_channel(values: &[f64]) -> Result<Standard> {
        let Spread { median, mut deviation } = Spread::of(values.iter().copied())?;
        if deviation == 0.0 {
            deviation = resolution(values)?;
        }
        let unit = if deviation > ROUNDING * median.abs() {
            deviation
        } else if median == 0.0 {
            CONSTANT_UNIT
        } else {
            CONSTANT_UNIT * median.abs()
        };
        Ok(Standard { centre: median, unit: unit.clamp(f64::MIN_POSITIVE, f64::MAX) })
    }

    pub fn apply(&self, value: f64) -> f64 {
        // Halves, because the difference of two huge values of opposite signs would overflow.
        let half = (value / 2.0 - self.centre / 2.0) / self.unit;
        (2.0 * half).clamp(-LARGEST, LARGEST)
    }

    pub fn undo(&self, standardised: f64) -> f64 {
        self.centre + self.unit * standardised
    }
}

/// The values that a [`RunningMedian`] keeps, and the samples from one of them to the next.
const KEPT: usize = 32;
const SPACING: u64 = 32;

/// The median of about the last thousand samples, from an even selection of them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RunningMedian {
    kept: [f64; KEPT],
    seen: u64,
    median: f64,
}

impl RunningMedian {
    /// As if `value` had been seen for ever.
    pub fn full_of(value: f64) -> RunningMedian {
        RunningMedian { kept: [value; KEPT], seen: KEPT as u64 * SPACING, median: value }
    }

    /// Takes a sample, and returns the median.
    pub fn take(&mut self, value: f64) -> f64 {
        if self.seen.is_multiple_of(SPACING) {
            let number = (self.seen / SPACING) as usize;
            self.kept[number % KEPT] = value;
            let mut kept = self.kept;
            self.median = quantile(&mut kept[..KEPT.min(number + 1)], 0.5);
        }
        self.seen += 1;
        self.median
    }
}

/// The root of the mean of the last `N` squares.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct RunningRms<const N: usize>([f64; N]);

impl<const N: usize> RunningRms<N> {
    /// As if `value` had been seen for ever.
    pub fn full_of(value: f64) -> Self {
        Self([value * value; N])
    }

    /// Takes a value, and returns the root mean square.
    pub fn take(&mut self, value: f64) -> f64 {
        self.0.copy_within(1.., 0);
        self.0[N - 1] = value * value;
        (self.0.iter().sum::<f64>() / N as f64).sqrt()
    }
}
