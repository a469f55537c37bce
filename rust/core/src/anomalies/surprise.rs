//! How far a signal is from what its own past leads one to expect, by four measures.

use bytemuck::{Pod, Zeroable};

use super::calibration::{Calibration, Incidents, LEVELS, Measure, SURPRISE};
use super::cycles::{self, Cycle, Echoes};
use super::detector::History;
use super::forecast::{Autoregression, Forecast, Forecaster, LEVEL_SAMPLES};
use super::statistics::{RunningMedian, RunningRms, known_quantile, mean, resolution};
use crate::Result;
use crate::workers::memory::{collect, with_capacity};

/// The measures, from fine to coarse. The *error* is that of the forecast, and the *burst* is its
/// root mean square over a few samples. The *level* is compared with its running median, and the
/// *season* with the level at the same time in earlier cycles.
pub(super) const ERROR: usize = 0;
pub(super) const BURST: usize = 1;
pub(super) const LEVEL: usize = 2;
pub(super) const SEASON: usize = 3;
pub(super) const MEASURES: usize = 4;

pub(super) const BURST_SAMPLES: usize = 8;

/// The samples that each measure reads.
pub(super) const REACHES: [usize; MEASURES] = [1, BURST_SAMPLES, LEVEL_SAMPLES, LEVEL_SAMPLES];

/// The least tolerance of the error, in steps of a signal that takes only certain values. Two
/// counts at once are chance.
const LEAST_COUNTS: f64 = 2.5;

/// The least tolerance of the error of any signal, as a share of its mean step or its deviation.
const LEAST_STEP_SHARE: f64 = 0.1;
const LEAST_DEVIATION_SHARE: f64 = 0.01;

/// The least tolerance of the season, in deviations. A period need not be a whole number of
/// samples, so even an exact cycle does not repeat exactly.
const LEAST_SEASON_TOLERANCE: f64 = 0.1;

/// All but this share of the history, at either end, is the signal's usual range.
const RARE: f64 = 0.02;

/// The most jumps that are remembered, and how many must be like a new one to make it familiar.
const MOST_JUMPS: usize = 256;
const FAMILIAR: usize = 4;

/// A signal keeps its schedule if under this share of the jumps that were due failed to come.
const MOST_MISSED: f64 = 0.15;

/// In the place of a jump that is not there.
const NO_JUMP: [f64; 2] = [1e30; 2];

/// What is normal for one standardised signal, apart from its cycles.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Norms {
    pub autoregression: Autoregression,
    pub calibrations: [Calibration; MEASURES],
    usual_level: f64,
    /// The trend of the level, for each of its cycles.
    usual_rise: f64,
    /// It is 1 if a jump that the last cycles all had often fails to come, as on a Saturday.
    skips_jumps: u64,
    /// The value and the size of the history's jumps that landed in its usual range. They are the
    /// edges of a signal that switches, which no linear forecast can foresee.
    jumps: [[f64; 2]; MOST_JUMPS],
}

/// What is normal for one standardised signal.
#[derive(Clone)]
pub(super) struct Surprise {
    pub norms: Norms,
    /// The errors and the levels with which the history ended. They are kept only for a cycle of
    /// the calendar, whose phase a later recording's dates can tell.
    pub cycles: [Cycle; 2],
}

/// What learning a signal found out about its history.
pub(super) struct Replay {
    pub readings: Vec<Reading>,
    pub incidents: Incidents,
    pub resolution: f64,
}

impl Surprise {
    /// `seeks_cycles` is false for the residual of a relation, whose channels have their own.
    pub fn learn(
        samples: &[f64],
        history: &History,
        seeks_cycles: bool,
    ) -> Result<(Surprise, Replay)> {
        let resolution = resolution(samples)?;
        let measures = describe_measures(samples, resolution, history.channels.len());
        let range = [RARE, 1.0 - RARE].map(|share| known_quantile(samples.iter().copied(), share));
        let [low, high] = range.map(|end| end.map(|end| if end.is_nan() { 0.0 } else { end }));
        let usual = [low?, high?];
        let norms = Norms {
            autoregression: Autoregression::learn(samples, usual, measures[ERROR])?,
            jumps: [NO_JUMP; MOST_JUMPS],
            ..Zeroable::zeroed()
        };
        let mut surprise = Surprise { norms, cycles: Default::default() };

        // A first pass shows the errors as they are with gaps, the jumps and the levels.
        let (readings, _) = surprise.replay(samples, history.ticks)?;
        let errors = readings.iter().map(|reading| reading.measures[ERROR]);
        let error = Calibration::learn(errors, measures[ERROR])?;
        let levels = collect(readings.iter().map(|reading| reading.level))?;
        let norms = &mut surprise.norms;
        norms.calibrations[ERROR] = error;
        if error.is_used() {
            norms.autoregression.limit = error.limit();
        }
        let usual_level = known_quantile(levels.iter().copied(), 0.5)?;
        norms.usual_level = if usual_level.is_nan() { 0.0 } else { usual_level };
        norms.remember_jumps(samples, &readings, usual)?;
        let period = if seeks_cycles { cycles::find_period(samples, history.ticks)? } else { 0 };
        let calendar_period = cycles::on_calendar(period, history.day);
        let period = calendar_period.unwrap_or(period).min(cycles::LONGEST);
        let season = cycles::day_or_week(period, &levels, history.ticks)?;
        surprise.cycles = [Cycle::unknown(period)?, Cycle::unknown(season)?];
        surprise.norms.usual_rise = cycles::usual_rise(season, &levels, history.ticks)?;
        drop(readings);

        let (readings, follower) = surprise.replay(samples, history.ticks)?;
        if calendar_period.is_some() && !surprise.norms.autoregression.wanders() {
            surprise.cycles = follower.cycles;
        }
        let kept = readings.iter().filter_map(|reading| reading.keeps_schedule);
        let missed_share = mean(kept.map(|is_kept| f64::from(!is_kept)));
        surprise.norms.skips_jumps = (missed_share > MOST_MISSED).into();
        let is_incident = |&time: &usize| error.ratio(readings[time].measures[ERROR]) > 1.0;
        let incidents = Incidents(collect((0..samples.len()).filter(is_incident))?);
        for measure in [BURST, LEVEL, SEASON] {
            let mut values = collect(readings.iter().map(|reading| reading.measures[measure]))?;
            incidents.blank(&mut values, |time| time, REACHES[measure]);
            surprise.norms.calibrations[measure] = Calibration::learn(values, measures[measure])?;
        }
        Ok((surprise, Replay { readings, incidents, resolution }))
    }

    fn replay(&self, samples: &[f64], ticks: &[i64]) -> Result<(Vec<Reading>, Follower)> {
        let mut follower = Follower::new(self)?;
        let mut readings = with_capacity(samples.len())?;
        for (&sample, &tick) in samples.iter().zip(ticks) {
            readings.push(follower.take(&self.norms, sample, tick, 1.0));
        }
        Ok((readings, follower))
    }
}

fn describe_measures(samples: &[f64], resolution: f64, channels: usize) -> [Measure; MEASURES] {
    let steps = samples.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    let mean_step = mean(steps.filter(|step| !step.is_nan()).map(|step| step.min(1.0)));
    let mut least_error = LEAST_DEVIATION_SHARE;
    if mean_step > 0.0 {
        least_error = least_error.min(LEAST_STEP_SHARE * mean_step);
    }
    let least_error = least_error.max(LEAST_COUNTS * resolution);
    // A mean over some samples is steadier than one sample, by the root of their number.
    let mut measures = REACHES.map(|reach| Measure {
        overlap: reach,
        kind: if reach == LEVEL_SAMPLES { LEVELS } else { SURPRISE },
        floor: least_error / (reach as f64).sqrt(),
        channels,
    });
    measures[LEVEL].floor = measures[LEVEL].floor.max(LEAST_DEVIATION_SHARE);
    measures[SEASON].floor = measures[SEASON].floor.max(LEAST_SEASON_TOLERANCE);
    measures
}

impl Norms {
    fn remember_jumps(
        &mut self,
        samples: &[f64],
        readings: &[Reading],
        usual: [f64; 2],
    ) -> Result<()> {
        let limit = self.autoregression.limit;
        let landings = usual[0] - limit / 2.0..=usual[1] + limit / 2.0;
        let is_a_jump = |(sample, reading): &(&f64, &Reading)| {
            let is_large = reading.is_return() || reading.measures[ERROR] > 0.7 * limit;
            is_large && landings.contains(*sample)
        };
        let jumps = samples.iter().zip(readings).filter(is_a_jump);
        let jumps = collect(jumps.map(|(&sample, reading)| [sample, reading.jump_to(sample)]))?;
        let spread = jumps.iter().step_by(jumps.len().div_ceil(MOST_JUMPS).max(1));
        self.jumps.iter_mut().zip(spread).for_each(|(place, jump)| *place = *jump);
        Ok(())
    }

    /// How unlike the history's jumps this one is, on the scale of an error.
    fn unfamiliarity(&self, sample: f64, error: f64) -> f64 {
        let distance = |jump: [f64; 2]| (jump[0] - sample).abs().max((jump[1] - error).abs());
        let mut distances = self.jumps.map(distance);
        2.0 * *distances.select_nth_unstable_by(FAMILIAR - 1, f64::total_cmp).1
    }
}

/// What is known of one sample. In a gap, all but the forecast is NaN.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub measures: [f64; MEASURES],
    /// The forecast, and how many times larger than usual its error may be.
    pub expected: f64,
    pub inflation: f64,
    /// The step with which the sample came back to the usual level, or 0.
    step_back: f64,
    /// The sum of the recent steps that have not been undone.
    pub shift: f64,
    /// Where a jump is due, whether it came.
    keeps_schedule: Option<bool>,
    level: f64,
    /// How far the level is over the running median, and over that of earlier cycles.
    pub offsets: [f64; 2],
}

impl Reading {
    const GAP: Reading = Reading {
        measures: [f64::NAN; MEASURES],
        expected: f64::NAN,
        inflation: f64::NAN,
        step_back: 0.0,
        shift: 0.0,
        keeps_schedule: None,
        level: f64::NAN,
        offsets: [f64::NAN; 2],
    };

    /// Whether the sample ends a step away from the usual level.
    pub fn is_return(&self) -> bool {
        self.step_back != 0.0
    }

    /// The forecast's error, with any step back. What counts as a return depends on the steps
    /// before it, so that must not change what is remembered of a jump.
    fn jump_to(&self, sample: f64) -> f64 {
        sample - self.expected + self.step_back
    }
}

/// The part of a [`Follower`] that has a fixed size.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Recent {
    forecaster: Forecaster,
    burst: RunningRms<BURST_SAMPLES>,
    levels: RunningMedian,
    /// The level from which the forecast starts after a long gap.
    last_level: f64,
    /// Of the level less that of earlier cycles. It takes up a trend, or a lasting change.
    season_offsets: RunningMedian,
    last_tick: i64,
    /// It is 1 if the last jump that was due did not come.
    is_off_schedule: u64,
}

/// Measures one signal as its samples arrive.
#[derive(Clone)]
pub(super) struct Follower {
    pub recent: Recent,
    /// The errors and the levels in earlier cycles.
    pub cycles: [Cycle; 2],
}

impl Follower {
    pub fn new(surprise: &Surprise) -> Result<Follower> {
        let level = surprise.norms.usual_level;
        let recent = Recent {
            forecaster: Forecaster::new(level),
            levels: RunningMedian::full_of(level),
            last_level: level,
            last_tick: i64::MIN,
            ..Zeroable::zeroed()
        };
        let [errors, levels] = surprise.cycles.each_ref().map(Cycle::period);
        Ok(Follower { recent, cycles: [Cycle::unknown(errors)?, Cycle::unknown(levels)?] })
    }

    /// Takes a sample, which may be NaN. `leniency` multiplies the limit of the error.
    pub fn take(&mut self, norms: &Norms, sample: f64, tick: i64, leniency: f64) -> Reading {
        let model = &norms.autoregression;
        let recent = &mut self.recent;
        if recent.forecaster.is_lost() {
            if sample.is_nan() {
                return Reading::GAP;
            }
            recent.forecaster.restart(model, recent.last_level);
            if model.wanders() {
                recent.levels = Zeroable::zeroed();
            }
        }
        let forecast = recent.forecaster.take(model, sample, leniency);
        let Forecast { value: expected, inflation, step_back } = forecast;
        let shift = recent.forecaster.shift;
        let mut reading = Reading { expected, inflation, step_back, shift, ..Reading::GAP };
        if sample.is_nan() {
            return reading;
        }
        let fall = std::mem::replace(&mut recent.last_tick, tick).saturating_sub(tick);
        if fall >= self.cycles[0].period() as i64 {
            self.cycles.iter_mut().for_each(Cycle::forget);
        }
        self.measure_error(norms, sample, tick, &mut reading);
        self.measure_level(norms, tick, &mut reading);
        reading
    }

    fn measure_error(&mut self, norms: &Norms, sample: f64, tick: i64, reading: &mut Reading) {
        let limit = norms.autoregression.limit;
        let error = sample - reading.expected;
        let mut size = error.abs() / reading.inflation;
        // A surprise that comes at this time in every cycle, like a nightly job, is expected.
        let echoes = self.cycles[0].recall(tick);
        self.cycles[0].remember(tick, reading.jump_to(sample) / reading.inflation);
        let echo = usual_echo(echoes);
        if echo.abs() > limit / 2.0 && !reading.is_return() {
            let seasonal_size = (error - echo).abs() / (1.0 + echo.abs() / (2.0 * limit));
            let has_come = seasonal_size < size;
            let mut is_demanded = false;
            let is_due = echoes.iter().all(|&other| f64::from(other) / echo > 0.5);
            if is_due {
                // Of several missing jumps in a row, only the first is news.
                is_demanded = self.recent.is_off_schedule == 0 && norms.skips_jumps == 0;
                if has_come || seasonal_size > limit {
                    reading.keeps_schedule = Some(has_come);
                    self.recent.is_off_schedule = u64::from(!has_come);
                }
            }
            if has_come || is_demanded {
                size = seasonal_size;
                reading.expected += echo;
            }
        }
        if size > limit {
            size = size.min(norms.unfamiliarity(sample, error));
        }
        reading.measures[ERROR] = size;
        reading.measures[BURST] = self.recent.burst.take(size);
    }

    fn measure_level(&mut self, norms: &Norms, tick: i64, reading: &mut Reading) {
        let model = &norms.autoregression;
        let recent = &mut self.recent;
        let level = recent.forecaster.level();
        let is_settled = recent.forecaster.known >= LEVEL_SAMPLES as u64;
        if model.wanders() {
            recent.last_level = level;
            if !is_settled {
                return;
            }
        }
        let median = recent.levels.take(level);
        if !model.wanders() {
            recent.last_level = median;
        }
        if !is_settled {
            return;
        }
        reading.level = level;
        reading.offsets[0] = level - median;
        reading.measures[LEVEL] = reading.offsets[0].abs();

        // Earlier cycles must agree whether or not a step was a return, so all show one sample late.
        let level = level - reading.step_back;
        let echoes = self.cycles[1].recall(tick);
        self.cycles[1].remember(tick, level);
        if !echoes[0].is_nan() {
            let trended =
                |(age, &echo): (u8, &f32)| f64::from(echo) + f64::from(age) * norms.usual_rise;
            let offsets = (1..).zip(&echoes).map(|echo| level - trended(echo));
            let offset = offsets.fold(f64::NAN, smaller);
            reading.offsets[1] = smaller(offset, offset - recent.season_offsets.take(offset));
            // The calibration saw mostly the nearest of three cycles, which is nearer than one.
            let weight = if echoes[1].is_nan() { 0.5 } else { 1.0 };
            let leeway = recent.forecaster.level_leeway(model);
            reading.measures[SEASON] = weight * (reading.offsets[1].abs() - leeway).max(0.0);
        }
    }
}

/// The one that is nearer to 0, or the one that is not NaN.
fn smaller(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.abs() < a.abs() { b } else { a }
}

/// The median of three echoes, or the smaller of two, so that one incident does not come back.
fn usual_echo(echoes: Echoes) -> f64 {
    let [a, b, c] = echoes.map(f64::from);
    if c.is_nan() { smaller(a, b) } else { a.min(b).max(a.max(b).min(c)) }
}
