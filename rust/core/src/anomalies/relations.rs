//! The channels that other channels predict. The error of such a relation is a signal of its own.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array2, ArrayView1, linalg::general_mat_mul};

use super::statistics::{GLITCH_DEVIATIONS, Spread, Standard, mean};
use crate::workers::memory::{collect, filled, with_capacity, zeros_array};
use crate::{Result, Workers};

/// The delays, in samples, at which one channel may follow another.
pub(super) const LAGS: [usize; 7] = [0, 1, 2, 4, 8, 16, LONGEST_LAG];
pub(super) const LONGEST_LAG: usize = 32;

/// The most channels that predict one other. More would overfit 200 samples.
pub(super) const PARTNERS: usize = 4;

/// The most moments that a relation is learnt from. They are spread over the whole recording.
const MOST_MOMENTS: usize = 2048;

/// The fewest moments: each half then has twice as many as there are weights.
const FEWEST_MOMENTS: usize = 4 * PARTNERS * LAGS.len();

/// A relation that is learnt on either half must leave at most this share of the other half's
/// variance. Channels that merely drift together fail that test.
const MOST_UNEXPLAINED: f64 = 0.4;

/// The ridge penalty for each moment. It settles the weights of lags that are nearly alike.
const PENALTY: f64 = 1e-4;

/// Nor may it leave more than this many times the variance that it left in its own half, after
/// allowing for overfitting. Two rhythms that are slowly slipping apart fail that test.
const MOST_DECAY: f64 = 1.5;

/// The least unit of a residual, in deviations of its channel, so that exact copies may differ by
/// rounding.
const LEAST_UNIT: f64 = 0.01;

/// A channel that helps to predict another, with a weight for each of [`LAGS`].
#[derive(Debug, Clone)]
pub(super) struct Partner {
    pub channel: usize,
    pub weights: [f64; LAGS.len()],
}

/// A linear prediction of one standardised channel from others.
#[derive(Debug, Clone)]
pub(super) struct Relation {
    pub target: usize,
    pub partners: Vec<Partner>,
    /// Of the prediction's error.
    pub standard: Standard,
}

impl Relation {
    /// The prediction's standardised error at `time`. It is NaN if a sample is missing.
    pub fn residual(&self, channels: &[Vec<f64>], time: usize) -> f64 {
        if time < LONGEST_LAG {
            return f64::NAN;
        }
        let mut error = channels[self.target][time];
        for partner in &self.partners {
            let samples = &channels[partner.channel];
            for (weight, lag) in partner.weights.iter().zip(LAGS) {
                error -= weight * samples[time - lag];
            }
        }
        self.standard.apply(error)
    }

    /// Every channel that it reads.
    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.partners.iter().map(|partner| partner.channel).chain([self.target])
    }
}

/// The relations that hold among standardised channels, at most one for each.
pub(super) fn find_relations(channels: &[Vec<f64>], workers: &Workers) -> Result<Vec<Relation>> {
    let length = channels[0].len();
    let step = length.div_ceil(MOST_MOMENTS).max(1) | 1;
    let moments: Vec<usize> = (LONGEST_LAG..length).step_by(step).collect();
    if channels.len() < 2 || moments.len() < FEWEST_MOMENTS {
        return Ok(Vec::new());
    }
    let likeness = likeness(channels, &moments, workers)?;
    let mut relations = filled(None, channels.len())?;
    let cost = channels.len() * moments.len() * 500;
    workers.run(cost, relations.iter_mut().enumerate(), |(), (target, relation), _| {
        let partners = most_alike(likeness.row(target), target);
        *relation = relate(channels, target, &partners, &moments)?;
        Ok(())
    })?;
    collect(relations.into_iter().flatten())
}

/// Whether a sample is known, and no glitch, which would decide every weight.
fn is_usable(sample: f64) -> bool {
    sample.abs() <= GLITCH_DEVIATIONS
}

/// For each pair, the greatest size of the correlation of the first with a lag of the second.
fn likeness(channels: &[Vec<f64>], moments: &[usize], workers: &Workers) -> Result<Array2<f32>> {
    let count = channels.len();
    let present = unit_rows(channels, moments, 0)?;
    let mut greatest: Array2<f32> = zeros_array((count, count))?;
    let mut correlations: Array2<f32> = zeros_array((count, count))?;
    for lag in LAGS {
        workers.alone(|cancellation| cancellation.check())?;
        let past = unit_rows(channels, moments, lag)?;
        general_mat_mul(1.0, &present, &past.t(), 0.0, &mut correlations);
        greatest.zip_mut_with(&correlations, |most, value| *most = most.max(value.abs()));
    }
    Ok(greatest)
}

/// Each channel's samples, `lag` before the moments, with a mean of 0 and a length of 1.
fn unit_rows(channels: &[Vec<f64>], moments: &[usize], lag: usize) -> Result<Array2<f32>> {
    let mut rows: Array2<f32> = zeros_array((channels.len(), moments.len()))?;
    for (mut row, samples) in rows.rows_mut().into_iter().zip(channels) {
        for (value, moment) in row.iter_mut().zip(moments) {
            if is_usable(samples[moment - lag]) {
                *value = samples[moment - lag] as f32;
            }
        }
        row -= row.sum() / moments.len() as f32;
        let length = row.dot(&row).sqrt();
        row /= length.max(f32::MIN_POSITIVE);
    }
    Ok(rows)
}

fn most_alike(likeness: ArrayView1<f32>, target: usize) -> Vec<usize> {
    let mut others: Vec<usize> = (0..likeness.len()).filter(|&other| other != target).collect();
    others.sort_by(|&a, &b| likeness[b].total_cmp(&likeness[a]));
    others.truncate(PARTNERS);
    others
}

fn relate(
    channels: &[Vec<f64>],
    target: usize,
    partners: &[usize],
    moments: &[usize],
) -> Result<Option<Relation>> {
    let examples = Examples::gather(channels, target, partners, moments)?;
    let Some(weights) = examples.validated_weights() else { return Ok(None) };
    let weights = weights.as_slice().as_chunks().0;
    let partners = partners.iter().zip(weights);
    let mut relation = Relation {
        target,
        partners: partners.map(|(&channel, &weights)| Partner { channel, weights }).collect(),
        standard: Standard { centre: 0.0, unit: 1.0 },
    };
    let errors = Spread::of(moments.iter().map(|&time| relation.residual(channels, time)))?;
    relation.standard = Standard { centre: errors.median, unit: errors.deviation.max(LEAST_UNIT) };
    Ok(Some(relation))
}

/// A regression's data, with a column for each moment.
struct Examples {
    /// The partners at each lag, and then a 1 for the intercept.
    inputs: DMatrix<f64>,
    outputs: DVector<f64>,
}

impl Examples {
    /// Leaves out the moments at which a sample is missing or wild.
    fn gather(
        channels: &[Vec<f64>],
        target: usize,
        partners: &[usize],
        moments: &[usize],
    ) -> Result<Examples> {
        let height = partners.len() * LAGS.len() + 1;
        let mut inputs = with_capacity(height * moments.len())?;
        let mut outputs = Vec::new();
        for &time in moments {
            let lagged = |&partner: &usize| LAGS.map(|lag| channels[partner][time - lag]);
            let column = partners.iter().flat_map(lagged);
            if is_usable(channels[target][time]) && column.clone().all(is_usable) {
                inputs.extend(column);
                inputs.push(1.0);
                outputs.push(channels[target][time]);
            }
        }
        let inputs = DMatrix::from_vec(height, outputs.len(), inputs);
        Ok(Examples { inputs, outputs: DVector::from_vec(outputs) })
    }

    /// The weights for all the examples, if those for each half predict the other half.
    fn validated_weights(&self) -> Option<DVector<f64>> {
        let count = self.outputs.len();
        if count < FEWEST_MOMENTS {
            return None;
        }
        let early = self.part(0, count / 2);
        let late = self.part(count / 2, count - count / 2);
        if early.carries_over_to(&late) && late.carries_over_to(&early) {
            self.ridge()
        } else {
            None
        }
    }

    fn part(&self, first: usize, count: usize) -> Examples {
        Examples {
            inputs: self.inputs.columns(first, count).into_owned(),
            outputs: self.outputs.rows(first, count).into_owned(),
        }
    }

    fn ridge(&self) -> Option<DVector<f64>> {
        let mut gram = &self.inputs * self.inputs.transpose();
        for index in 0..gram.nrows() {
            gram[(index, index)] += PENALTY * self.outputs.len() as f64;
        }
        Some(gram.cholesky()?.solve(&(&self.inputs * &self.outputs)))
    }

    fn carries_over_to(&self, other: &Examples) -> bool {
        let Some(weights) = self.ridge() else { return false };
        let count = self.outputs.len() as f64;
        let overfitting = (count + weights.len() as f64) / (count - weights.len() as f64);
        let expected = overfitting * self.squared_error(&weights) + LEAST_UNIT.powi(2);
        let error = other.squared_error(&weights);
        error < MOST_UNEXPLAINED * other.outputs.variance() && error < MOST_DECAY * expected
    }

    fn squared_error(&self, weights: &DVector<f64>) -> f64 {
        let errors = self.inputs.tr_mul(weights) - &self.outputs;
        mean(errors.iter().map(|error| error * error))
    }
}
