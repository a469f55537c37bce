//! One channel: its gaps, its unit, and the bounds that it keeps to.

use std::ops::Range;

use crate::Result;
use crate::series::gaps::interpolate;
use crate::series::quantiles::quantile;
use crate::workers::memory::{TryGrow, collect, zeros};

/// A channel's unit is the width of its values, without this share of them at either end.
const TAIL: f64 = 0.01;

/// Nothing this many units from the median is a reading. For a bell curve, it is 1,000 deviations.
const GLITCH_UNITS: f64 = 200.0;

/// A channel rests on its least or greatest value if this share of its samples, and this many, lie
/// within `RESTING_DISTANCE` units of it. That is five times the share that a ramp has there.
const RESTING_SHARE: f64 = 0.005;
const RESTING_SAMPLES: usize = 3;
const RESTING_DISTANCE: f64 = 0.001;

#[derive(Default)]
pub(super) struct Channel {
    /// The runs of NaN.
    pub gaps: Vec<Range<usize>>,
    /// The samples in units from their median, with lines in place of gaps and glitches.
    pub values: Vec<f64>,
    /// Half of the unit, since the whole of it can overflow.
    half_unit: f64,
    floor: f64,
    ceiling: f64,
}

impl Channel {
    pub fn new(samples: &[f64]) -> Result<Channel> {
        let gaps = find_gaps(samples)?;
        // Halves, because the difference of two huge values of opposite signs would overflow.
        let known = samples.iter().filter(|sample| !sample.is_nan());
        let mut halves = collect(known.map(|sample| sample / 2.0))?;
        if halves.is_empty() {
            return Ok(Channel { gaps, ..Channel::default() });
        }
        let [least, low, median, high, greatest] =
            [0.0, TAIL, 0.5, 1.0 - TAIL, 1.0].map(|share| quantile(&mut halves, share));
        let width = if high > low { high - low } else { greatest - least };
        let half_unit = width.max(f64::MIN_POSITIVE);

        let mut values = collect(samples.iter().map(|sample| {
            let value = (sample / 2.0 - median) / half_unit;
            if value.abs() <= GLITCH_UNITS { value } else { f64::NAN }
        }))?;
        interpolate(&mut values);

        let enough = RESTING_SAMPLES.max((RESTING_SHARE * halves.len() as f64) as usize);
        let rests_on = |extreme: f64| {
            let is_near = |half: &&f64| (*half - extreme).abs() <= RESTING_DISTANCE * half_unit;
            halves.iter().filter(is_near).count() >= enough
        };
        // Amounts, counts and speeds are never negative, however seldom they reach zero.
        let lowest_possible = if least >= 0.0 { 0.0 } else { f64::MIN };
        let floor = if rests_on(least) { 2.0 * least } else { lowest_possible };
        let ceiling = if rests_on(greatest) { 2.0 * greatest } else { f64::MAX };
        Ok(Channel { gaps, values, half_unit, floor, ceiling })
    }

    /// Whether no sample is known.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The gaps that share a sample with `span`.
    pub fn gaps_within(&self, span: Range<usize>) -> &[Range<usize>] {
        let first = self.gaps.partition_point(|gap| gap.end <= span.start);
        let count = self.gaps[first..].partition_point(|gap| gap.start < span.end);
        &self.gaps[first..first + count]
    }

    /// The number of missing samples before each sample, and before the end.
    pub fn count_missing(&self) -> Result<Vec<usize>> {
        let mut counts = zeros(self.values.len() + 1)?;
        for gap in &self.gaps {
            counts[gap.start + 1..=gap.end].fill(1);
        }
        for time in 1..counts.len() {
            counts[time] += counts[time - 1];
        }
        Ok(counts)
    }

    /// `sample` moved by `units`, but not past a bound.
    pub fn shift(&self, sample: f64, units: f64) -> f64 {
        let moved = sample + 2.0 * (units * self.half_unit);
        if moved.is_finite() { moved.clamp(self.floor, self.ceiling) } else { sample }
    }
}

fn find_gaps(values: &[f64]) -> Result<Vec<Range<usize>>> {
    let mut gaps: Vec<Range<usize>> = Vec::new();
    for time in (0..values.len()).filter(|&time| values[time].is_nan()) {
        match gaps.last_mut() {
            Some(gap) if gap.end == time => gap.end += 1,
            _ => gaps.try_push(time..time + 1)?,
        }
    }
    Ok(gaps)
}
