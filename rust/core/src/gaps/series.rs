//! A signal's gaps, and the signal with straight lines across them.

use std::ops::Range;

use crate::Result;
use crate::anomalies::signal::Standard;
use crate::anomalies::statistics::WILD_DEVIATIONS;
use crate::workers::memory::{TryGrow, collect, with_capacity};

/// The runs of NaN.
pub(super) fn find_gaps(values: &[f64]) -> Result<Vec<Range<usize>>> {
    let mut gaps: Vec<Range<usize>> = Vec::new();
    for time in (0..values.len()).filter(|&time| values[time].is_nan()) {
        match gaps.last_mut() {
            Some(gap) if gap.end == time => gap.end += 1,
            _ => gaps.try_push(time..time + 1)?,
        }
    }
    Ok(gaps)
}

/// The line across `gap` at `time`. At either end of the signal, it is level.
pub(super) fn line(values: &[f64], gap: &Range<usize>, time: usize) -> f64 {
    let before = values[gap.start.checked_sub(1).unwrap_or(gap.end)];
    let after = values.get(gap.end).copied().unwrap_or(before);
    between(before, after, time - gap.start, gap.len())
}

/// Sample number `offset` of the `length` on the line between two others.
pub(super) fn between(before: f64, after: f64, offset: usize, length: usize) -> f64 {
    let share = (offset + 1) as f64 / (length + 1) as f64;
    // In two halves, because the difference of two huge values of opposite signs would overflow.
    let half_rise = share * (after / 2.0 - before / 2.0);
    before + half_rise + half_rise
}

/// A standardised signal without gaps, whose mean over any stretch is quick to take.
pub(super) struct Series {
    pub values: Vec<f64>,
    /// The sum of the values before each.
    sums: Vec<f64>,
}

impl Series {
    pub fn new(values: &[f64], standard: Standard) -> Result<Series> {
        let values = collect(values.iter().map(|&value| standard.apply_precisely(value)))?;
        let mut sums = with_capacity(values.len() + 1)?;
        let mut sum = 0.0;
        sums.push(sum);
        for value in &values {
            sum += value;
            sums.push(sum);
        }
        Ok(Series { values, sums })
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn has_glitch(&self, samples: Range<usize>) -> bool {
        self.values[samples].iter().any(|value| value.abs() > WILD_DEVIATIONS)
    }

    pub fn sum(&self, start: usize, end: usize) -> f64 {
        self.sums[end] - self.sums[start]
    }
}
