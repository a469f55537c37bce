//! A signal's next sample, from an autoregression that gaps, spikes and steps do not upset.

use bytemuck::{Pod, Zeroable};
use nalgebra::{DMatrix, DVector};

use super::calibration::{Calibration, Incidents, Measure};
use super::statistics::{known_quantile, mean};
use crate::Result;
use crate::workers::memory::{collect, copied, filled, with_capacity};

/// The samples that a forecast reads. After as many missing ones, it starts afresh.
pub(super) const LAGS: usize = 32;

/// The samples whose mean is the signal's level.
pub(super) const LEVEL_SAMPLES: usize = 16;

/// The most examples in a fit, which are spread over the history, and the fewest for each weight.
const MOST_EXAMPLES: usize = 4096;
const EXAMPLES_PER_WEIGHT: usize = 8;

/// Each round of the fit leaves out what the round before found surprising.
const ROUNDS: usize = 3;

/// The ridge penalty, in mean squared errors.
const PENALTY: f64 = 10.0;

/// About how many deviations of Gaussian errors lie under their limit.
const DEVIATIONS_IN_LIMIT: f64 = 6.0;

/// After this many surprises in a row, the samples are taken as they come. A forecast that fed on
/// itself for longer could run away.
const MOST_CORRECTIONS: u64 = 4;

/// For this many samples after a step, a step back is the end of that incident and not a new one.
const LONGEST_EXCURSION: u64 = 512;

/// A step back may miss the old level by this share of the step.
const RETURN_TOLERANCE: f64 = 0.25;

/// The weights of a standardised signal's forecast, and what is known of it before any sample.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Autoregression {
    /// The oldest lag comes first. They sum to 1, so the forecast works at any level.
    weights: [f64; LAGS],
    slope: f64,
    /// The error past which a sample is surprising.
    pub limit: f64,
    autocovariances: [f64; LAGS],
    /// How far the level moved from the first third of the history to the last.
    drift: f64,
}

impl Autoregression {
    /// `error` describes the size of the forecast's error, from which the limit is found.
    pub fn learn(samples: &[f64], usual: [f64; 2], error: Measure) -> Result<Autoregression> {
        let third = samples.len() / 3;
        let early = known_quantile(samples[..third].iter().copied(), 0.5)?;
        let late = known_quantile(samples[samples.len() - third..].iter().copied(), 0.5)?;
        let mut model = Autoregression {
            autocovariances: autocovariances(samples, usual)?,
            drift: (late - early).abs().max(0.0),
            ..Zeroable::zeroed()
        };
        model.weights[LAGS - 1] = 1.0;
        let past = Past::of(samples)?;
        let mut errors = past.errors(&model)?;
        let mut surprises = Incidents(Vec::new());
        for round in 0..=ROUNDS {
            // A forecaster takes a surprise out of its lags, so the errors that follow one here are
            // too large. After a nightly step they would raise the limit until it was no surprise.
            let mut clear = copied(&errors)?;
            surprises.blank(&mut clear, |time| time.saturating_sub(1), past.order);
            let calibration = Calibration::learn(clear, error)?;
            model.limit = if calibration.is_used() { calibration.limit() } else { 1.0 };
            let is_surprising = |&time: &usize| errors[time] > model.limit;
            surprises = Incidents(collect((0..errors.len()).filter(is_surprising))?);
            if round < ROUNDS && past.fit(&errors, &mut model)? {
                errors = past.errors(&model)?;
            }
        }
        Ok(model)
    }

    /// Whether the signal has no level to come back to, like a counter or a price.
    pub fn wanders(&self) -> bool {
        self.drift > 1.0
    }

    fn error_variance(&self) -> f64 {
        (self.limit / DEVIATIONS_IN_LIMIT).powi(2)
    }

    /// The variance of the level that comes from drift. It is negligible for a steady signal, and
    /// lets a counter start at many times the range of its history.
    fn level_variance(&self) -> f64 {
        (10.0 * self.drift.powi(2)).powi(2)
    }
}

/// Of the samples clamped to their usual range. Gaps count as 0, so the result is a covariance.
fn autocovariances(samples: &[f64], [low, high]: [f64; 2]) -> Result<[f64; LAGS]> {
    let count = samples.iter().filter(|sample| !sample.is_nan()).count().max(1);
    let clamped = |sample: &f64| if sample.is_nan() { 0.0 } else { sample.clamp(low, high) };
    let samples = collect(samples.iter().map(clamped))?;
    let product = |lag: usize| dot(&samples[lag.min(samples.len())..], &samples);
    Ok(std::array::from_fn(|lag| product(lag) / count as f64))
}

/// Sums in lanes, which the compiler does a vector at a time.
#[inline]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (runs, rest) = a.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (a, b) in runs.iter().zip(b.as_chunks::<8>().0) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let last: f64 = rest.iter().zip(&b[8 * runs.len()..]).map(|(a, b)| a * b).sum();
    sums.iter().sum::<f64>() + last
}

/// A history, prepared for the regression.
struct Past {
    /// The samples, with the last value held over each gap.
    held: Vec<f64>,
    /// The number of lags that the history can support.
    order: usize,
    /// The samples that are known, and have that many lags since the last long gap.
    targets: Vec<usize>,
}

impl Past {
    fn of(samples: &[f64]) -> Result<Past> {
        let mut held = with_capacity(samples.len())?;
        let mut lag_counts = with_capacity(samples.len())?;
        let (mut last, mut missing, mut available) = (0.0, LAGS, 0);
        for &sample in samples {
            if missing >= LAGS {
                available = 0;
            }
            if sample.is_nan() {
                missing += 1;
            } else {
                (last, missing) = (sample, 0);
            }
            held.push(last);
            lag_counts.push(if sample.is_nan() { 0 } else { available.min(LAGS) as u8 });
            available += 1;
        }
        let targets = |order: usize| {
            let lag_counts = &lag_counts;
            (0..samples.len()).filter(move |&time| usize::from(lag_counts[time]) >= order)
        };
        let mut order = LAGS;
        while order > 1 && targets(order).count() < EXAMPLES_PER_WEIGHT * order {
            order /= 2;
        }
        Ok(Past { held, order, targets: collect(targets(order))? })
    }

    /// The size of the error at each target, and NaN elsewhere.
    fn errors(&self, model: &Autoregression) -> Result<Vec<f64>> {
        let weights = &model.weights[LAGS - self.order..];
        let mut errors = filled(f64::NAN, self.held.len())?;
        for &time in &self.targets {
            let forecast = model.slope + dot(weights, &self.held[time - self.order..time]);
            errors[time] = (self.held[time] - forecast).abs();
        }
        Ok(errors)
    }

    /// Fits the weights without the samples that `errors` show as surprising, if it can.
    fn fit(&self, errors: &[f64], model: &mut Autoregression) -> Result<bool> {
        let is_surprising = |error: &f64| *error > model.limit;
        let stride = self.targets.len().div_ceil(MOST_EXAMPLES) | 1;
        let spread = self.targets.iter().copied().step_by(stride);
        let is_clear = |&time: &usize| !errors[time - self.order..=time].iter().any(is_surprising);
        let mut times = collect(spread.clone().filter(is_clear))?;
        if 3 * times.len() < spread.len() {
            times = collect(spread.filter(|&time| !is_surprising(&errors[time])))?;
        }
        if times.is_empty() {
            return Ok(false);
        }
        // Every lag is taken relative to the last one, whose own place goes to the intercept.
        let last = self.order - 1;
        let mut inputs = with_capacity(self.order * times.len())?;
        for &time in &times {
            let lags = &self.held[time - self.order..time];
            inputs.extend(lags[..last].iter().map(|lag| lag - lags[last]).chain([1.0]));
        }
        let inputs = DMatrix::from_vec(self.order, times.len(), inputs);
        let changes = times.iter().map(|&time| self.held[time] - self.held[time - 1]);
        let changes = DVector::from_iterator(times.len(), changes);
        let penalty = PENALTY * mean(times.iter().map(|&time| errors[time].powi(2)));
        let mut gram = &inputs * inputs.transpose();
        for index in 0..last {
            gram[(index, index)] += penalty + 1e-10 * gram[(index, index)] + 1e-20;
        }
        let Some(factor) = gram.cholesky() else { return Ok(false) };
        let solution = factor.solve(&(inputs * changes));
        let older = &solution.as_slice()[..last];
        model.weights[LAGS - self.order..LAGS - 1].copy_from_slice(older);
        model.weights[LAGS - 1] = 1.0 - older.iter().sum::<f64>();
        model.slope = solution[last];
        Ok(true)
    }
}

/// What was expected of a sample.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    pub value: f64,
    /// How many times larger than usual its error is, since some of its lags are not known.
    pub inflation: f64,
    /// The step by which the sample came back to the level from before the recent steps, or 0.
    /// `value` includes it.
    pub step_back: f64,
}

/// Follows one signal. It is a Kalman filter over the lags, so that a missing one is estimated, and
/// the first sample is judged by its level alone.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Forecaster {
    /// The latest samples, with spikes and steps taken out.
    lags: [f64; LAGS],
    covariance: [[f64; LAGS]; LAGS],
    /// The samples until every lag is exact again. While it is 0, `covariance` is too.
    uncertain_for: u64,
    /// The known samples since the last start, and the missing ones since the last known one.
    pub known: u64,
    pub missing: u64,
    /// The last sample's error if it was surprising, and otherwise 0.
    jump: f64,
    surprises_in_a_row: u64,
    /// The sum of the recent steps, and the samples since the last of them.
    pub shift: f64,
    shift_age: u64,
    /// How many of the level's samples have been moved by a step.
    moved_lags: u64,
}

impl Forecaster {
    /// One that knows only the level to expect.
    pub fn new(level: f64) -> Forecaster {
        Forecaster { lags: [level; LAGS], missing: LAGS as u64, ..Zeroable::zeroed() }
    }

    /// Whether the next known sample starts afresh.
    pub fn is_lost(&self) -> bool {
        self.missing >= LAGS as u64
    }

    /// Forgets the past, and expects about `level`.
    pub fn restart(&mut self, model: &Autoregression, level: f64) {
        *self = Forecaster { missing: 0, uncertain_for: LAGS as u64, ..Forecaster::new(level) };
        for (row, covariances) in self.covariance.iter_mut().enumerate() {
            for (column, covariance) in covariances.iter_mut().enumerate() {
                *covariance = model.autocovariances[row.abs_diff(column)] + model.level_variance();
            }
            covariances[row] += model.error_variance();
        }
    }

    /// The mean of the latest samples. A surprise counts only once it has proved to be a step.
    pub fn level(&self) -> f64 {
        let sum: f64 = self.lags[LAGS - LEVEL_SAMPLES..].iter().sum();
        (sum - self.jump) / LEVEL_SAMPLES as f64
    }

    /// How far the level may be off, because a step's size is known only from one noisy sample.
    pub fn level_leeway(&self, model: &Autoregression) -> f64 {
        model.limit / 2.0 * self.moved_lags as f64 / LEVEL_SAMPLES as f64
    }

    /// Takes a sample, which may be NaN. It is surprising if it is `leniency` limits off.
    pub fn take(&mut self, model: &Autoregression, sample: f64, leniency: f64) -> Forecast {
        let mut forecast = Forecast { value: self.predict(model), inflation: 1.0, step_back: 0.0 };
        self.moved_lags = self.moved_lags.saturating_sub(1);
        let is_exact = self.uncertain_for == 0 && !sample.is_nan();
        // The covariance of each lag with the forecast's error, and the variance of that error.
        let mut links = [0.0; LAGS];
        let mut variance = model.error_variance();
        if self.uncertain_for > 0 {
            links = std::array::from_fn(|row| dot(&self.covariance[row], &model.weights));
            variance += dot(&links, &model.weights).max(0.0);
            forecast.inflation = (variance / model.error_variance()).sqrt();
        }
        let limit = model.limit * leniency * forecast.inflation;
        if sample.is_nan() {
            // Nothing tells a spike from a step here, and a spike is the likelier.
            self.lags[LAGS - 1] -= std::mem::take(&mut self.jump);
            forecast.value = self.predict(model);
            self.missing += 1;
        } else {
            forecast.value = self.explain_jump(model, sample, forecast.value, limit);
            if self.allow_return(sample - forecast.value, limit) {
                forecast.step_back = sample - forecast.value;
                forecast.value = sample;
            }
            let is_surprising = (sample - forecast.value).abs() > limit;
            self.jump = if is_surprising { sample - forecast.value } else { 0.0 };
            self.surprises_in_a_row = if is_surprising { self.surprises_in_a_row + 1 } else { 0 };
            self.known += 1;
            self.missing = 0;
        }
        if !is_exact {
            let is_trusted = !sample.is_nan() && self.jump == 0.0;
            self.filter(links, variance, is_trusted.then_some(sample - forecast.value));
        }
        self.lags.copy_within(1.., 0);
        self.lags[LAGS - 1] = if sample.is_nan() { forecast.value } else { sample };
        forecast
    }

    fn predict(&self, model: &Autoregression) -> f64 {
        model.slope + dot(&model.weights, &self.lags)
    }

    /// Decides by `sample` whether the surprise before it was a spike, a step or the signal's own
    /// motion. It corrects the lags to suit, and returns the forecast from them.
    fn explain_jump(&mut self, model: &Autoregression, sample: f64, plain: f64, limit: f64) -> f64 {
        if self.jump == 0.0 {
            return plain;
        }
        let after_spike = plain - model.weights[LAGS - 1] * self.jump;
        let after_step = after_spike + self.jump;
        let miss = |forecast: f64| (sample - forecast).abs();
        let is_explained = miss(after_spike).min(miss(after_step)) <= limit;
        if !is_explained && (miss(plain) < limit || self.surprises_in_a_row > MOST_CORRECTIONS) {
            plain
        } else if miss(after_spike) <= miss(after_step) {
            self.lags[LAGS - 1] -= self.jump;
            after_spike
        } else {
            self.lags[..LAGS - 1].iter_mut().for_each(|lag| *lag += self.jump);
            self.shift += self.jump;
            self.shift_age = 0;
            self.moved_lags = LEVEL_SAMPLES as u64;
            after_step
        }
    }

    /// Returns whether `error` undoes the recent steps. If so, the lags are moved back with it.
    fn allow_return(&mut self, error: f64, limit: f64) -> bool {
        if self.shift == 0.0 {
            return false;
        }
        self.shift_age += 1;
        let tolerance = limit.max(RETURN_TOLERANCE * self.shift.abs()).min(error.abs());
        if error.abs() > limit / 2.0 && (error + self.shift).abs() < tolerance {
            self.lags.iter_mut().for_each(|lag| *lag += error);
            self.shift = 0.0;
            self.moved_lags = LEVEL_SAMPLES as u64;
            return true;
        }
        if self.shift_age > LONGEST_EXCURSION {
            self.shift = 0.0;
        }
        false
    }

    /// Moves the covariance on by one sample. A trusted `error` also improves the estimated lags.
    fn filter(&mut self, links: [f64; LAGS], variance: f64, error: Option<f64>) {
        let mut newest = [0.0; LAGS];
        if let Some(error) = error {
            for ((row, lag), link) in self.covariance.iter_mut().zip(&mut self.lags).zip(links) {
                let gain = link / variance;
                *lag += gain * error;
                row.iter_mut().zip(links).for_each(|(entry, other)| *entry -= gain * other);
            }
            self.uncertain_for -= 1;
        } else {
            newest[..LAGS - 1].copy_from_slice(&links[1..]);
            newest[LAGS - 1] = variance;
            self.uncertain_for = LAGS as u64;
        }
        // Moving the flat matrix by a row and a column moves every entry up its diagonal.
        self.covariance.as_flattened_mut().copy_within(LAGS + 1.., 0);
        for (row, entry) in self.covariance.iter_mut().zip(newest) {
            row[LAGS - 1] = entry;
        }
        self.covariance[LAGS - 1] = newest;
    }
}
