//! What is scored: a channel, or the part of it that other channels do not explain.

use super::statistics::Spread;
use crate::Result;
use crate::workers::memory::collect;

/// The delays, in samples, at which one channel may follow another.
pub(crate) const LAGS: [usize; 7] = [0, 1, 2, 4, 8, 16, 32];

/// Standardised values are clamped to this, so that sums of their squares stay finite in single
/// precision.
const LARGEST: f64 = 1e9;

/// A channel whose deviation is under this share of its size holds only rounding.
const ROUNDING: f64 = 1e-14;

/// The unit of a constant channel, as a share of its value: a change in the sixth digit counts.
const CONSTANT_UNIT: f64 = 1e-6;

/// The zero and the unit in which values are measured.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Standard {
    pub centre: f64,
    pub unit: f64,
}

impl Standard {
    pub fn of_channel(values: &[f64]) -> Result<Standard> {
        let Spread { median, deviation } = Spread::of(values.iter().copied())?;
        let unit = if deviation > ROUNDING * median.abs() {
            deviation
        } else if median == 0.0 {
            CONSTANT_UNIT
        } else {
            CONSTANT_UNIT * median.abs()
        };
        Ok(Standard { centre: median, unit: unit.clamp(f64::MIN_POSITIVE, f64::MAX) })
    }

    pub fn apply(&self, value: f64) -> f32 {
        self.apply_precisely(value) as f32
    }

    pub fn apply_precisely(&self, value: f64) -> f64 {
        // Halves, because the difference of two huge values of opposite signs would overflow.
        let half = (value / 2.0 - self.centre / 2.0) / self.unit;
        (2.0 * half).clamp(-LARGEST, LARGEST)
    }

    pub fn apply_to_all(&self, values: &[f64]) -> Result<Vec<f32>> {
        collect(values.iter().map(|&value| self.apply(value)))
    }
}

/// A channel that helps to predict another, with a weight for each of [`LAGS`].
#[derive(Debug, Clone)]
pub(crate) struct Partner {
    pub channel: usize,
    pub weights: [f64; LAGS.len()],
}

/// A linear prediction of one standardised channel from others.
#[derive(Debug, Clone)]
pub(crate) struct Relation {
    pub target: usize,
    pub partners: Vec<Partner>,
    /// Of the prediction's error.
    pub standard: Standard,
}

impl Relation {
    /// The prediction's standardised error at `time`. It is NaN if a sample is missing.
    pub fn residual(&self, channels: &[Vec<f32>], time: usize) -> f32 {
        if time < LAGS[LAGS.len() - 1] {
            return f32::NAN;
        }
        let mut error = f64::from(channels[self.target][time]);
        for partner in &self.partners {
            let samples = &channels[partner.channel];
            for (weight, lag) in partner.weights.iter().zip(LAGS) {
                error -= weight * f64::from(samples[time - lag]);
            }
        }
        self.standard.apply(error)
    }

    pub fn residuals(&self, channels: &[Vec<f32>]) -> Result<Vec<f32>> {
        collect((0..channels[self.target].len()).map(|time| self.residual(channels, time)))
    }
}
