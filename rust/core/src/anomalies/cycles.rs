//! A signal's cycle, such as its day or its week, and what it did at the same time in earlier ones.

use realfft::RealFftPlanner;

use super::statistics::{known_quantile, mean};
use crate::Result;
use crate::workers::memory::{collect, filled, zeros};

/// The bounds of a period in samples. A shorter one is within the forecast's lags, and the longest
/// is a week of minutes.
const SHORTEST: usize = 8;
pub(super) const LONGEST: usize = 7 * 1440;

/// The most ticks in which a period is sought, and the fewest cycles that they must hold.
const MOST_TICKS: usize = 1 << 16;
const FEWEST_CYCLES: usize = 3;

/// At its period, a signal's autocorrelation must be this high, and have risen by as much.
const LEAST_CORRELATION: f64 = 0.2;

/// A longer period is chosen only if the shorter one does less than this share as well.
const NEARLY: f64 = 0.8;

/// A period within this share of an hour, a day or a week is exactly that.
const ROUNDING: f64 = 0.03;

/// The lag at which the signal first repeats nearly as well as it ever does, or 0 if it does not.
pub(super) fn find_period(samples: &[f64], ticks: &[i64]) -> Result<usize> {
    let grid = on_grid(samples, ticks)?;
    if grid.len() < FEWEST_CYCLES * SHORTEST {
        return Ok(0);
    }
    let mut correlations = autocorrelations(&grid)?;
    correlations.truncate((grid.len() / FEWEST_CYCLES).min(LONGEST + LONGEST / 16));
    let mut lowest = f64::INFINITY;
    for (lag, correlation) in correlations.iter_mut().enumerate() {
        lowest = lowest.min(*correlation);
        let is_a_cycle = lag >= SHORTEST && *correlation - lowest > LEAST_CORRELATION;
        *correlation = if is_a_cycle { *correlation } else { 0.0 };
    }
    let highest = correlations.iter().copied().fold(LEAST_CORRELATION, f64::max);
    let Some(flank) = correlations.iter().position(|&value| value > NEARLY * highest) else {
        return Ok(0);
    };
    let hill = flank..correlations.len().min(flank + flank / 3 + 1);
    Ok(hill.max_by(|&a, &b| correlations[a].total_cmp(&correlations[b])).unwrap_or(0))
}

/// The period of the calendar that `period` is close to, if a day has `day` samples.
pub(super) fn on_calendar(period: usize, day: f64) -> Option<usize> {
    let is_whole = |length: &f64| (length - length.round()).abs() < 1e-6;
    let is_close = |length: &f64| (period as f64 - length).abs() < ROUNDING * length;
    let lengths = [day / 24.0, day / 2.0, day, 7.0 * day];
    lengths.into_iter().filter(is_whole).find(is_close).map(|length| length.round() as usize)
}

/// Seven times `period` if the levels repeat clearly better by the week, and otherwise `period`.
pub(super) fn day_or_week(period: usize, levels: &[f64], ticks: &[i64]) -> Result<usize> {
    let grid = on_grid(levels, ticks)?;
    let week = 7 * period;
    if period == 0 || week > LONGEST || grid.len() < 2 * week {
        return Ok(period);
    }
    let high_change = |lag: usize| {
        known_quantile(grid.iter().zip(&grid[lag..]).map(|(then, now)| (now - then).abs()), 0.9)
    };
    Ok(if high_change(week)? < NEARLY * high_change(period)? { week } else { period })
}

/// The median rise of the levels over one `period`, or 0 if it is not known.
pub(super) fn usual_rise(period: usize, levels: &[f64], ticks: &[i64]) -> Result<f64> {
    let grid = on_grid(levels, ticks)?;
    let rises = grid.iter().zip(grid.iter().skip(period)).map(|(then, now)| now - then);
    let rise = known_quantile(rises, 0.5)?;
    Ok(if rise.is_nan() { 0.0 } else { rise })
}

/// The end of the longest run of samples whose ticks do not fall, with one value for each tick.
fn on_grid(samples: &[f64], ticks: &[i64]) -> Result<Vec<f64>> {
    let (mut start, mut longest) = (0, 0..0);
    for run in ticks.chunk_by(|a, b| a <= b) {
        if run.len() > longest.len() {
            longest = start..start + run.len();
        }
        start += run.len();
    }
    let (samples, ticks) = (&samples[longest.clone()], &ticks[longest]);
    let Some(&last) = ticks.last() else { return Ok(Vec::new()) };
    let length = last.abs_diff(ticks[0]).min(MOST_TICKS as u64 - 1) as usize + 1;
    let mut grid = filled(f64::NAN, length)?;
    for (&sample, &tick) in samples.iter().zip(ticks) {
        let age = last.abs_diff(tick);
        if !sample.is_nan() && age < length as u64 {
            grid[length - 1 - age as usize] = sample;
        }
    }
    Ok(grid)
}

/// Of the known values, without their trend and their wildest thousandth.
fn autocorrelations(grid: &[f64]) -> Result<Vec<f64>> {
    let low = known_quantile(grid.iter().copied(), 0.001)?;
    let high = known_quantile(grid.iter().copied(), 0.999)?;
    let tamed = |value: f64| value.max(low).min(high);
    let points = || {
        let known = grid.iter().enumerate().filter(|(_, value)| !value.is_nan());
        known.map(|(time, &value)| (time as f64, tamed(value)))
    };
    let middle = mean(points().map(|(time, _)| time));
    let centre = mean(points().map(|(_, value)| value));
    let slope = mean(points().map(|(time, value)| (time - middle) * value))
        / mean(points().map(|(time, _)| (time - middle).powi(2)));

    // The padding keeps the lags that are read from wrapping around.
    let size = (grid.len() + grid.len() / FEWEST_CYCLES).next_power_of_two();
    let (mut products, mut pairs): (Vec<f64>, Vec<f64>) = (zeros(size)?, zeros(size)?);
    for (time, value) in points() {
        products[time as usize] = value - centre - slope * (time - middle);
        pairs[time as usize] = 1.0;
    }
    let mut planner = RealFftPlanner::new();
    let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
    let mut spectrum = forward.make_output_vec();
    for values in [&mut products, &mut pairs] {
        // They fail only on buffers of the wrong size, or on a first bin that is not real.
        let _ = forward.process(values, &mut spectrum);
        spectrum.iter_mut().for_each(|bin| *bin = bin.norm_sqr().into());
        let _ = inverse.process(&mut spectrum, values);
    }
    // A lag with few pairs is divided as if it had more, so that chance cannot make it the best.
    let covariance = |lag: usize| products[lag] / pairs[lag].max(pairs[0] / 2.0);
    collect((0..grid.len()).map(|lag| covariance(lag) / covariance(0)))
}

/// What a signal did at one phase of its last three cycles, the latest first. NaN is not known.
pub(super) type Echoes = [f32; 3];

/// The echoes at each phase of a cycle. It is empty for a signal that has none.
#[derive(Clone, Default)]
pub(super) struct Cycle(pub Vec<Echoes>);

impl Cycle {
    pub fn unknown(period: usize) -> Result<Cycle> {
        Ok(Cycle(filled([f32::NAN; 3], period)?))
    }

    pub fn period(&self) -> usize {
        self.0.len()
    }

    pub fn forget(&mut self) {
        self.0.fill([f32::NAN; 3]);
    }

    /// What was remembered at the phase of `tick`.
    pub fn recall(&self, tick: i64) -> Echoes {
        self.phase(tick).map_or([f32::NAN; 3], |phase| self.0[phase])
    }

    pub fn remember(&mut self, tick: i64, value: f64) {
        if let Some(phase) = self.phase(tick) {
            let [latest, earlier, _] = self.0[phase];
            self.0[phase] = [value as f32, latest, earlier];
        }
    }

    fn phase(&self, tick: i64) -> Option<usize> {
        tick.checked_rem_euclid(self.period() as i64).map(|phase| phase as usize)
    }
}
