//! Scoring samples as they arrive. A whole recording takes the same path, to the same scores.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable, cast_slice_mut};

use super::alarms::{Status, Watch, compressed, flattened, muted, tempered};
use super::cycles::Cycle;
use super::detector::{Detector, Pool, Pooled};
use super::events::EVENT_GAP;
use super::recurrence::{Differences, Queries, REACH, ScaleState, Sums, WIDTHS};
use super::relations::LONGEST_LAG;
use super::report::{Band, Report, ScoreSheet, Timing};
use super::surprise::{
    BURST, BURST_SAMPLES, ERROR, Follower, LEVEL, MEASURES, Norms, REACHES, Reading, SEASON,
};
use crate::error::ensure;
use crate::workers::memory::{TryGrow, collect, filled, zeros};
use crate::{Error, Place, Result, Workers};

const SCALES: usize = WIDTHS.len();

/// Long runs are scored in chunks of about this many values of all signals, within these bounds
/// in samples. The patches of a chunk are sought together, which is several times faster.
const CHUNK_VALUES: usize = 1 << 16;
const CHUNK_SAMPLES: (usize, usize) = (512, 8192);

/// About the nanoseconds that a signal's surprise and a scale take for each sample.
const SURPRISE_COST: usize = 80;
const SCALE_COST: usize = 150;

/// The samples for which an alarm lasts. The error judges each sample by itself, so its alarm may
/// follow an incident for longer. The wider measures would only repeat themselves.
const ERROR_ALARM: u64 = 32;
const WIDE_ALARM: u64 = 2;

/// The widest blocks that place an incident well enough to mark it, and to say when it ends.
const WIDEST_FINE: usize = 4;
const WIDEST_PROLONGING: usize = 2;

/// In hindsight, what a wide scale counts for away from its peak.
const WIDE_DILUTION: f64 = 0.8;

/// One over the root of each of [`WIDTHS`].
const DILUTIONS: [f64; SCALES] = [1.0, 0.71, 0.5, 0.35, 0.25, 0.18];

/// The part of a signal's state that has a fixed size, apart from its follower's.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SignalState {
    differences: Differences,
    scales: [ScaleState; SCALES],
    surprise_watches: [Watch; MEASURES],
    scale_watches: [Watch; SCALES],
    /// The time from which this channel's last alarm can no longer reach a relation.
    disturbs_until: u64,
    /// It is 1 from an alarm of the error until every step has been undone or forgotten.
    has_reported_step: u64,
}

/// The part of the state that is not any signal's.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SharedState {
    time: u64,
    pool: Pool,
    /// The pooled error and the channel to blame at each of the samples in the pool.
    pooled: [f64; BURST_SAMPLES],
    blamed: [u64; BURST_SAMPLES],
    pool_watch: Watch,
    latest_signal: u64,
    /// The signal that raised the last alarm, and the time from which that alarm is over.
    alarmed_signal: u64,
    quiet_from: u64,
}

/// One signal's measures over a chunk.
#[derive(Clone, Default)]
struct Trace {
    /// The ratio of each measure of surprise, or NaN in a gap.
    surprises: Vec<[f32; MEASURES]>,
    /// The error in limits.
    errors: Vec<f32>,
    /// Whether the sample undoes a step that has been reported.
    returns: Vec<bool>,
    /// Whether the level is out of bounds only by steps that have been reported.
    reported_levels: Vec<bool>,
    samples: Vec<Sums>,
    scales: [Vec<f32>; SCALES],
}

#[derive(Clone)]
struct Signal {
    follower: Follower,
    state: SignalState,
    trace: Trace,
}

/// Scores samples as they arrive, in constant memory.
#[derive(Clone)]
pub struct Monitor {
    detector: Arc<Detector>,
    signals: Vec<Signal>,
    shared: SharedState,
    /// Each channel's standardised samples: those that a relation's lags reach, and then a chunk.
    channels: Vec<Vec<f64>>,
}

impl Monitor {
    /// One that has seen no samples.
    pub fn new(detector: Arc<Detector>) -> Result<Monitor> {
        let mut signals = Vec::new();
        for (number, surprise) in detector.surprises.iter().enumerate() {
            let mut state = SignalState { differences: Differences::new(), ..Zeroable::zeroed() };
            if let Some(scales) = detector.scales.get(number) {
                state.scales = scales.each_ref().map(|scale| scale.start());
            }
            let follower = Follower::new(surprise)?;
            signals.try_push(Signal { follower, state, trace: Trace::default() })?;
        }
        let channels = filled(vec![f64::NAN; LONGEST_LAG], detector.channels())?;
        Ok(Monitor { detector, signals, shared: Zeroable::zeroed(), channels })
    }

    /// Takes over the cycles with which the history ended. The ticks must count from the same date.
    pub fn recall_cycles(&mut self) {
        for (signal, surprise) in self.signals.iter_mut().zip(&self.detector.surprises) {
            signal.follower.cycles.clone_from(&surprise.cycles);
        }
    }

    /// The detector that gives the scores.
    pub fn detector(&self) -> &Arc<Detector> {
        &self.detector
    }

    /// The channel to blame for the latest score.
    pub fn channel(&self) -> usize {
        let signal = (self.shared.latest_signal as usize).min(self.signals.len() - 1);
        self.detector.channel_of(signal)
    }

    /// Takes a run of samples of each channel, with their ticks. A failure changes nothing.
    pub fn take(
        &mut self,
        run: &[&[f64]],
        ticks: &[i64],
        timing: Timing,
        wants_bands: bool,
        workers: &Workers,
    ) -> Result<Report> {
        self.check(run, ticks.len())?;
        let mut report = Report::default();
        if wants_bands {
            for _ in &self.signals {
                report.bands.try_push(zeros(ticks.len())?)?;
            }
        }
        // Only the work on a long run can be interrupted, so only there is a copy needed.
        if ticks.len() * self.signals.len() < CHUNK_SAMPLES.0 || ticks.len() == 1 {
            self.take_chunks(run, ticks, timing, &mut report, &Workers::new(Some(1)))?;
        } else {
            let mut copy = self.clone();
            copy.take_chunks(run, ticks, timing, &mut report, workers)?;
            copy.signals.iter_mut().for_each(|signal| signal.trace = Trace::default());
            *self = copy;
        }
        Ok(report)
    }

    fn check(&self, run: &[&[f64]], length: usize) -> Result<()> {
        let (fitted, count) = (self.detector.channels(), run.len());
        ensure!(count == fitted, "the detector was fitted on {fitted} channels, but got {count}");
        for (channel, values) in run.iter().enumerate() {
            ensure!(values.len() == length, "the channels differ in length");
            if let Some(position) = values.iter().position(|value| value.is_infinite()) {
                let place = Place { series: None, channel, position };
                return Err(Error::non_finite(values[position], place));
            }
        }
        Ok(())
    }

    fn take_chunks(
        &mut self,
        run: &[&[f64]],
        ticks: &[i64],
        timing: Timing,
        report: &mut Report,
        workers: &Workers,
    ) -> Result<()> {
        let size = (CHUNK_VALUES / self.signals.len()).clamp(CHUNK_SAMPLES.0, CHUNK_SAMPLES.1);
        let mut sheet = ScoreSheet::new(run, self.shared.time, timing)?;
        for (number, ticks) in ticks.chunks(size).enumerate() {
            let chunk = number * size..number * size + ticks.len();
            let standards = &self.detector.standards;
            for ((samples, values), standard) in self.channels.iter_mut().zip(run).zip(standards) {
                samples.extend(values[chunk.clone()].iter().map(|&value| standard.apply(value)));
            }
            let bands = report.bands.iter_mut().map(|bands| &mut bands[chunk.clone()]);
            self.measure_surprises(ticks, bands, workers)?;
            self.measure_scales(ticks.len(), workers)?;
            for index in 0..ticks.len() {
                self.judge(index, &mut sheet);
            }
            for samples in &mut self.channels {
                samples.drain(..ticks.len());
            }
        }
        report.findings = sheet.finish();
        if let Some(finding) = report.findings.last() {
            self.shared.latest_signal = finding.signal.into();
        }
        Ok(())
    }

    fn measure_surprises<'a>(
        &mut self,
        ticks: &[i64],
        bands: impl Iterator<Item = &'a mut [Band]> + Send,
        workers: &Workers,
    ) -> Result<()> {
        let (detector, channels) = (&*self.detector, &self.channels);
        let cost = SURPRISE_COST * self.signals.len() * ticks.len();
        let bands = bands.map(Some).chain(std::iter::repeat_with(|| None));
        let tasks = self.signals.iter_mut().enumerate().zip(bands);
        workers.run(cost, tasks, |(), ((number, signal), mut bands), _| {
            let norms = &detector.surprises[number].norms;
            let relation = detector.relation_of(number);
            let channel = detector.channel_of(number);
            signal.trace.surprises.clear();
            signal.trace.errors.clear();
            signal.trace.returns.clear();
            signal.trace.reported_levels.clear();
            signal.trace.samples.clear();
            for (index, &tick) in ticks.iter().enumerate() {
                let value = channels[channel][LONGEST_LAG + index];
                let residual = relation.map(|it| it.residual(channels, LONGEST_LAG + index));
                let sample = residual.unwrap_or(value);
                let reading = signal.take(norms, sample, tick);
                if let Some(bands) = &mut bands {
                    let Band { mut expected, mut margin } = signal.band(norms, &reading);
                    if let Some(relation) = relation {
                        expected = value - relation.standard.unit * (sample - expected);
                        margin *= relation.standard.unit;
                    }
                    let standard = detector.standards[channel];
                    bands[index] =
                        Band { expected: standard.undo(expected), margin: standard.unit * margin };
                }
            }
            Ok(())
        })
    }

    fn measure_scales(&mut self, length: usize, workers: &Workers) -> Result<()> {
        let mut tasks = Vec::with_capacity(SCALES * self.channels.len());
        for (signal, scales) in self.signals.iter_mut().zip(&self.detector.scales) {
            let Trace { samples, scales: ratios, .. } = &mut signal.trace;
            let parts = signal.state.scales.iter_mut().zip(ratios);
            for ((scale, width), (state, ratios)) in scales.iter().zip(WIDTHS).zip(parts) {
                if scale.is_used() {
                    ratios.resize(length, 0.0);
                    tasks.push((scale, width, state, &*samples, ratios));
                }
            }
        }
        let cost = SCALE_COST * tasks.len() * length;
        workers.run(cost, tasks.into_iter(), |queries: &mut Queries, task, _| {
            let (scale, width, state, samples, ratios) = task;
            scale.measure(width, state, samples, queries, ratios);
            Ok(())
        })
    }

    /// Goes through the measures at one sample of the chunk: each channel's from fine to coarse,
    /// then those of the relations, and then the pool.
    fn judge(&mut self, index: usize, sheet: &mut ScoreSheet) {
        let time = self.shared.time;
        for number in 0..self.signals.len() {
            if self.signals[number].trace.errors[index].is_nan() {
                continue;
            }
            sheet.turn_to(number, self.detector.channel_of(number));
            // A fault in one channel breaks the relations of others, which have nothing to add.
            let is_disturbed = self.detector.relation_of(number).is_some_and(|relation| {
                relation.members().any(|member| time < self.signals[member].state.disturbs_until)
            });
            let norms = &self.detector.surprises[number].norms;
            let signal = &mut self.signals[number];
            let SharedState { alarmed_signal, quiet_from, .. } = &mut self.shared;
            if time < *quiet_from && *alarmed_signal != number as u64 {
                signal.cover_wide_measures(time);
            }
            let is_alarm = signal.judge_surprises(norms, index, time, is_disturbed, sheet);
            if is_alarm {
                signal.state.disturbs_until = time + 2 * LONGEST_LAG as u64;
            }
            if signal.judge_scales(index, time, is_alarm, sheet) || is_alarm {
                (*alarmed_signal, *quiet_from) = (number as u64, time + EVENT_GAP as u64);
            }
        }
        if self.detector.pool.is_used() {
            self.judge_pool(index, sheet);
        }
        self.shared.time += 1;
    }

    fn judge_pool(&mut self, index: usize, sheet: &mut ScoreSheet) {
        let channels = &self.signals[..self.channels.len()];
        let mut errors = Pooled::default();
        let mut worst = None;
        for (channel, signal) in channels.iter().enumerate() {
            let error = signal.trace.errors[index];
            errors.add(error.into());
            if worst.map_or(!error.is_nan(), |(_, most)| error > most) {
                worst = Some((channel, error));
            }
        }
        let Some((channel, _)) = worst else { return };
        let SharedState { time, pool, pooled, blamed, pool_watch, .. } = &mut self.shared;
        let slot = *time as usize % BURST_SAMPLES;
        (pooled[slot], blamed[slot]) = (errors.size(channels.len()), channel as u64);
        let ratio = pool_watch.habit.take(self.detector.pool.ratio(pool.take(pooled[slot])));
        let reach = BURST_SAMPLES as u64;
        let is_fresh = pool_watch.status(ratio, *time, reach, ERROR_ALARM) == Status::Fresh;
        let score = if is_fresh { compressed(ratio) } else { muted(ratio) };
        sheet.turn_to(channel, channel);
        if !sheet.has_hindsight() {
            return sheet.raise(*time, score);
        }
        sheet.raise(sheet.place(*time, reach), score.min(score.midpoint(1.0)));
        // The full score goes to the worst of the samples, so that the event's peak is that one.
        let slot_at = |age: usize| (slot + BURST_SAMPLES - age) % BURST_SAMPLES;
        let size_at = |age: &usize| pooled[slot_at(*age)].to_bits();
        let age = (0..BURST_SAMPLES).max_by_key(size_at).unwrap_or(0);
        let channel = blamed[slot_at(age)] as usize;
        sheet.turn_to(channel, channel);
        sheet.raise(time.wrapping_sub(age as u64), score);
    }

    /// All that the stream has to remember, as words for [`Monitor::restore`].
    pub fn state(&self) -> Result<Vec<u32>> {
        let mut copy = self.clone();
        collect(copy.parts().into_iter().flat_map(|part| part.iter().copied()))
    }

    /// Goes on from where a monitor of the same detector stood.
    pub fn restore(&mut self, mut state: &[u32]) -> Result<()> {
        let parts = self.parts();
        let size: usize = parts.iter().map(|part| part.len()).sum();
        ensure!(state.len() == size, "the stream's state does not match its detector");
        for part in parts {
            let (words, rest) = state.split_at(part.len());
            part.copy_from_slice(words);
            state = rest;
        }
        Ok(())
    }

    fn parts(&mut self) -> Vec<&mut [u32]> {
        let mut parts = vec![cast_slice_mut(std::slice::from_mut(&mut self.shared))];
        parts.extend(self.channels.iter_mut().map(|samples| cast_slice_mut(samples)));
        for Signal { follower, state, .. } in &mut self.signals {
            parts.push(cast_slice_mut(std::slice::from_mut(state)));
            parts.push(cast_slice_mut(std::slice::from_mut(&mut follower.recent)));
            parts.extend(follower.cycles.iter_mut().map(|Cycle(echoes)| cast_slice_mut(echoes)));
        }
        parts
    }
}

impl Signal {
    /// Measures the surprise of one sample, and adds it to the trace.
    fn take(&mut self, norms: &Norms, sample: f64, tick: i64) -> Reading {
        let watches = &mut self.state.surprise_watches;
        let leniency = watches[ERROR].habit.leniency();
        let reading = self.follower.take(norms, sample, tick, leniency);
        let mut ratios = [f32::NAN; MEASURES];
        if !sample.is_nan() {
            for (measure, watch) in watches.iter_mut().enumerate() {
                let ratio = norms.calibrations[measure].ratio(reading.measures[measure]);
                ratios[measure] = watch.habit.take(ratio) as f32;
            }
        }
        let error = reading.measures[ERROR] / (norms.autoregression.limit * leniency);
        self.trace.surprises.push(ratios);
        self.trace.errors.push(error as f32);
        self.trace.returns.push(reading.is_return() && self.state.has_reported_step == 1);
        self.trace.samples.push(self.state.differences.take(sample, &reading, norms));
        self.follow_steps(norms, &reading, ratios);
        reading
    }

    /// After a lasting step, a daily cycle takes the level in and out of bounds. That is no news.
    fn follow_steps(&mut self, norms: &Norms, reading: &Reading, ratios: [f32; MEASURES]) {
        if ratios[ERROR] > 1.0 {
            self.state.has_reported_step = 1;
        } else if reading.shift == 0.0 {
            self.state.has_reported_step = 0;
        }
        let without_steps = (reading.offsets[0] - reading.shift).abs();
        let is_reported = self.state.has_reported_step == 1
            && ratios[LEVEL] > 1.0
            && norms.calibrations[LEVEL].ratio(without_steps) <= 1.0;
        self.trace.reported_levels.push(is_reported);
    }

    /// The standardised band of the latest sample. The forecast follows a level that is out of
    /// bounds, so there the band is moved back to where the level should be.
    fn band(&self, norms: &Norms, reading: &Reading) -> Band {
        let leniency = self.state.surprise_watches[ERROR].habit.leniency();
        let margin = norms.autoregression.limit * leniency * reading.inflation;
        let ratios = self.trace.surprises[self.trace.surprises.len() - 1];
        let measure = if ratios[SEASON] > ratios[LEVEL].min(1.0) { SEASON } else { LEVEL };
        let is_out = ratios[measure] > 1.0 && !reading.is_return();
        let offset = if is_out { reading.offsets[measure - LEVEL] } else { 0.0 };
        Band { expected: reading.expected - offset, margin }
    }

    /// An incident often reaches many channels, whose wide measures would each report it in turn.
    fn cover_wide_measures(&mut self, time: u64) {
        let wide = self.state.surprise_watches[BURST..].iter_mut();
        wide.chain(&mut self.state.scale_watches).for_each(|watch| watch.cover(time, 1));
    }

    /// Returns whether any measure raises an alarm.
    fn judge_surprises(
        &mut self,
        norms: &Norms,
        index: usize,
        time: u64,
        is_disturbed: bool,
        sheet: &mut ScoreSheet,
    ) -> bool {
        let mut is_alarm = false;
        // A burst that goes on, or the step with which an incident ends, would show in wider
        // measures too.
        let is_return = self.trace.returns[index];
        let mut is_known = is_return;
        for (measure, watch) in self.state.surprise_watches.iter_mut().enumerate() {
            let ratio = f64::from(self.trace.surprises[index][measure]);
            let reach = REACHES[measure] as u64 + 1;
            if is_disturbed || (measure == LEVEL && self.trace.reported_levels[index]) {
                watch.cover(time, 1);
            } else if measure != ERROR && (is_alarm || is_known) {
                watch.cover(time, reach);
            }
            let alarm_length = if measure == ERROR { ERROR_ALARM } else { WIDE_ALARM };
            let score = match watch.status(ratio, time, reach, alarm_length) {
                Status::Fresh => tempered(ratio, norms.calibrations[measure].record),
                _ if is_disturbed => continue,
                _ => muted(ratio),
            };
            // A step moves the level at once, so only a burst lies before its last sample.
            let place = if measure == BURST { sheet.place(time, reach) } else { time };
            sheet.raise(place, score);
            if ratio > 1.0 {
                let is_restless = measure < LEVEL;
                let goes_on = if is_restless { watch.age() > reach } else { !is_return };
                if goes_on {
                    sheet.prolong(place, watch.age(), is_restless);
                }
                is_known |= is_restless;
                is_alarm |= score > 1.0;
            }
        }
        if is_known {
            sheet.explain(time);
            for (watch, width) in self.state.scale_watches.iter_mut().zip(WIDTHS) {
                watch.cover(time, (REACH * width) as u64);
            }
        }
        is_alarm
    }

    /// Returns whether any scale raises an alarm. `is_reported` says whether a surprise does.
    fn judge_scales(
        &mut self,
        index: usize,
        time: u64,
        mut is_reported: bool,
        sheet: &mut ScoreSheet,
    ) -> bool {
        let mut is_alarm = false;
        let scales = self.trace.scales.iter().zip(&mut self.state.scale_watches);
        for (scale, (ratios, watch)) in scales.enumerate() {
            let Some(&ratio) = ratios.get(index) else { continue };
            let ratio = watch.habit.take(ratio.into());
            let reach = (REACH * WIDTHS[scale]) as u64;
            if is_reported {
                watch.cover(time, reach);
            }
            let status = watch.status(ratio, time, reach, WIDE_ALARM);
            let score = match status {
                // The wider the patch, the less it says of any one of its samples.
                Status::Covered => muted(ratio) * DILUTIONS[scale],
                // In hindsight, a fine scale marks the whole of an odd shape. A wide one would mark
                // far more, so the sheet later raises only its peak.
                _ if sheet.has_hindsight() && WIDTHS[scale] <= WIDEST_FINE => flattened(ratio),
                _ if sheet.has_hindsight() => muted(ratio) * WIDE_DILUTION,
                Status::Ongoing => muted(ratio),
                Status::Fresh => compressed(ratio),
            };
            let place = sheet.place(time, reach);
            sheet.raise(place, score);
            sheet.add_shape(place, ratio);
            if ratio > 1.0 {
                if WIDTHS[scale] <= WIDEST_PROLONGING && watch.age() > reach {
                    sheet.prolong(place, watch.age(), true);
                }
                is_reported |= status != Status::Covered;
                is_alarm |= status == Status::Fresh;
            }
        }
        is_alarm
    }
}
