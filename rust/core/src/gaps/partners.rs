//! What the other channels say of one channel.
//!
//! Two sensors may share their slow drift and not their noise, or their spikes and not their
//! drift. So every channel is split into bands of frequency, and each band has a ridge regression
//! of its own, whose penalty is chosen on stretches of time that were held out.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::channel::Channel;
use crate::linear::{dot, dot_single};
use crate::series::quantiles::quantile;
use crate::simd::vectorized;
use crate::workers::memory::{collect, copied, zeros};
use crate::{Result, Workers};

/// The most channels that predict one channel. A set of them is the bits of a [`PartnerSet`].
const MOST_PARTNERS: usize = 32;

/// Partners are looked for among this many channels on either side.
const REACH: usize = 512;

/// The most times at which the bands are compared.
const MOST_ROWS: usize = 1 << 14;

/// Each band is this many times slower than the one before.
const BAND_RATIO: usize = 4;

/// A band is used if the recording is this many times as long as the band's radius.
const LENGTH_PER_RADIUS: usize = 32;

/// The stretches of time that are held out in turn.
const FOLDS: usize = 4;

/// The ridge penalties, as shares of each partner's variance. The first leaves the band out.
const PENALTIES: [f64; 8] = [1e6, 10.0, 1.0, 0.3, 0.1, 1e-2, 1e-3, 1e-6];

/// The strongest penalty is taken whose error is within this share of the least.
const SLACK: f64 = 0.01;

/// The line across a gap bends the bands around it. So a regression takes only this share of the
/// rows, those with the fewest missing samples nearby, and any others that are as clean.
const CLEAN_SHARE: f64 = 0.75;

/// A partner may vary this many times more over the whole recording than where the target is known.
/// Any more is added to its penalty, as its weight would rest on too little to be carried that far.
const UNSEEN_VARIANCE: f64 = 2.0;

/// A band whose size is under this, in its channel's units, holds only rounding.
const ROUNDING: f64 = 1e-9;

/// A partner is out if one of its gaps covers over this share of the gap to fill. Short of that, a
/// line across its gap loses less than doing without it.
const OUT_SHARE: f64 = 0.75;

/// Lines may stand in for partners that are out, if that adds less than this share to the variance
/// of the error.
const TOLERATED_LOSS: f64 = 0.1;

/// Keeps a division finite where a channel is constant.
const TINY: f64 = 1e-20;

/// Some of a channel's partners, with a bit for each.
pub(super) type PartnerSet = u64;

/// Every channel's bands, at some evenly spread times.
pub(super) struct Bands<'a> {
    channels: &'a [Channel],
    /// How far each band's moving average reaches on either side.
    radii: Vec<usize>,
    times: Vec<usize>,
    /// For each channel, its bands one after another. Each has a variance of 1.
    samples: Vec<Vec<f32>>,
    /// For each channel, what each band was divided by.
    sizes: Vec<Vec<f64>>,
}

impl<'a> Bands<'a> {
    pub fn new(channels: &'a [Channel], length: usize, workers: &Workers) -> Result<Bands<'a>> {
        let radii: Vec<usize> = std::iter::successors(Some(1), |radius| Some(radius * BAND_RATIO))
            .take_while(|radius| radius * LENGTH_PER_RADIUS <= length)
            .collect();
        let rows = length.min(MOST_ROWS);
        // The fractional parts of the golden ratio's multiples keep the times from falling in step
        // with a cycle.
        let jitter = |row: usize| (row as f64 * 0.618_033_988_749_895).fract();
        let spacing = length as f64 / rows as f64;
        let times = collect((0..rows).map(|row| ((row as f64 + jitter(row)) * spacing) as usize))?;
        let mut samples = collect(channels.iter().map(|_| Vec::new()))?;
        let mut sizes = collect(channels.iter().map(|_| Vec::new()))?;
        let tasks = channels.iter().zip(&mut samples).zip(&mut sizes);
        let cost = channels.len() * length * radii.len() * 5;
        workers.run(cost, tasks, |(), ((channel, samples), sizes), _| {
            *samples = zeros(radii.len() * rows)?;
            if channel.is_empty() {
                return Ok(());
            }
            let mut slower = copied(&channel.values)?;
            let mut sums = zeros(length + 1)?;
            for (band, &radius) in samples.chunks_mut(rows).zip(&radii) {
                let mut values = copied(&slower)?;
                smooth(&mut slower, radius, &mut sums);
                vectorized!(_ => add_multiple(&mut values, -1.0, &slower));
                let variance = vectorized!(simd => dot(simd, &values, &values)) / length as f64;
                let size = variance.sqrt().max(ROUNDING);
                for (sample, &time) in band.iter_mut().zip(&times) {
                    *sample = (values[time] / size) as f32;
                }
                sizes.push(size);
            }
            Ok(())
        })?;
        Ok(Bands { channels, radii, times, samples, sizes })
    }

    fn band(&self, channel: usize, band: usize) -> &[f32] {
        &self.samples[channel][band * self.times.len()..][..self.times.len()]
    }

    /// The channels that move most like `target`.
    fn choose_partners(&self, target: usize) -> Vec<usize> {
        let nearby = target.saturating_sub(REACH)..self.channels.len().min(target + REACH + 1);
        let mut others: Vec<usize> =
            nearby.filter(|&other| other != target && !self.channels[other].is_empty()).collect();
        if others.len() > MOST_PARTNERS {
            others.sort_by_cached_key(|&other| {
                std::cmp::Reverse(self.likeness(target, other).to_bits())
            });
            others.truncate(MOST_PARTNERS);
        }
        others
    }

    /// The sum of the bands' squared correlations. A slow band counts for less, as it holds fewer
    /// independent samples and is more often correlated by chance.
    fn likeness(&self, first: usize, second: usize) -> f64 {
        let bands = self.radii.iter().enumerate().map(|(band, &radius)| {
            let (a, b) = (self.band(first, band), self.band(second, band));
            let squares = product(a, a) * product(b, b);
            product(a, b).powi(2) / (squares + TINY) / (radius as f64).sqrt()
        });
        bands.sum()
    }

    /// For each fold, the products of one band of `members` with each other, over `rows`.
    fn fold_grams(&self, members: &[usize], band: usize, rows: &[usize]) -> Vec<DMatrix<f64>> {
        let grams = rows.chunks(rows.len().div_ceil(FOLDS)).map(|rows| {
            let columns: Vec<Vec<f32>> = members
                .iter()
                .map(|&member| self.band(member, band))
                .map(|samples| rows.iter().map(|&row| samples[row]).collect())
                .collect();
            let mut gram = DMatrix::zeros(members.len(), members.len());
            for (row, first) in columns.iter().enumerate() {
                for (column, second) in columns[..=row].iter().enumerate() {
                    gram[(row, column)] = product(first, second);
                }
            }
            gram.fill_upper_triangle_with_lower_triangle();
            gram
        });
        grams.collect()
    }
}

/// The channels that predict one channel, and how.
#[derive(Default)]
pub(super) struct Partners {
    channels: Vec<usize>,
    bands: Vec<BandRegression>,
}

impl Partners {
    pub fn fit(bands: &Bands, target: usize) -> Result<Partners> {
        let missing_before = bands.channels[target].count_missing()?;
        let missing_near = |row: usize, reach: usize| {
            let time = bands.times[row];
            let end = (time + reach + 1).min(missing_before.len() - 1);
            (missing_before[end] - missing_before[time.saturating_sub(reach)]) as f64
        };
        let known = collect((0..bands.times.len()).filter(|&row| missing_near(row, 0) == 0.0))?;
        let channels = bands.choose_partners(target);
        if known.len() < FOLDS * FOLDS || channels.is_empty() || bands.radii.is_empty() {
            return Ok(Partners::default());
        }
        let members = [&channels[..], &[target]].concat();
        let regressions = bands.radii.iter().enumerate().map(|(band, &radius)| {
            let missing = |row: &usize| missing_near(*row, 2 * radius);
            let most = quantile(&mut known.iter().map(missing).collect::<Vec<_>>(), CLEAN_SHARE);
            let rows: Vec<usize> =
                known.iter().copied().filter(|row| missing(row) <= most).collect();
            let folds = bands.fold_grams(&members, band, &rows);
            let size = |channel: usize| bands.sizes[channel][band];
            let scales = channels.iter().map(|&partner| size(target) / size(partner)).collect();
            BandRegression::fit(&folds, rows.len(), radius, scales)
        });
        Ok(Partners { bands: regressions.collect(), channels })
    }

    pub fn everyone(&self) -> PartnerSet {
        (1 << self.channels.len()) - 1
    }

    /// The partners to predict `gap` from: all of them, unless some that matter are out as well.
    pub fn present(&self, all: &[Channel], gap: &Range<usize>) -> PartnerSet {
        let is_out = |&partner: &usize| {
            let others = all[self.channels[partner]].gaps_within(gap.clone());
            let shared = |other: &Range<usize>| other.end.min(gap.end) - other.start.max(gap.start);
            others.iter().any(|other| shared(other) as f64 > OUT_SHARE * gap.len() as f64)
        };
        let out: Vec<usize> = (0..self.channels.len()).filter(is_out).collect();
        // A line across a gap follows the bands that are slower than the gap is long.
        let mut lost_bands = self.bands.iter().filter(|band| band.radius <= gap.len());
        let matters = lost_bands.any(|band| band.loss_without(&out) > TOLERATED_LOSS);
        if matters || out.len() == self.channels.len() {
            out.iter().fold(self.everyone(), |set, partner| set & !(1 << partner))
        } else {
            self.everyone()
        }
    }

    /// The channel's samples in `span` as the `present` partners predict them, but for a constant.
    pub fn predict(
        &self,
        all: &[Channel],
        present: PartnerSet,
        span: Range<usize>,
    ) -> Result<Vec<f64>> {
        let partners: Vec<usize> =
            (0..self.channels.len()).filter(|partner| present >> partner & 1 == 1).collect();
        let mut prediction = zeros(span.len())?;
        let mut sums = zeros(span.len() + 1)?;
        // Filters and sums commute, so the partners are mixed first and only the mixture is
        // filtered. From the slowest band on, each adds how its weights differ from the next one's.
        let weights: Vec<_> = self.bands.iter().map(|band| band.weights_of(&partners)).collect();
        for (band, own) in weights.iter().enumerate().rev() {
            let faster = band.checked_sub(1);
            let changes = faster.map_or(own.clone(), |faster| own - &weights[faster]);
            for (&partner, &change) in partners.iter().zip(&changes) {
                let values = &all[self.channels[partner]].values[span.clone()];
                vectorized!(_ => add_multiple(&mut prediction, change, values));
            }
            if let Some(faster) = faster {
                smooth(&mut prediction, self.bands[faster].radius, &mut sums);
            }
        }
        Ok(prediction)
    }
}

/// The regression within one band.
struct BandRegression {
    radius: usize,
    /// The products of the partners and, last, the target.
    gram: DMatrix<f64>,
    penalties: DVector<f64>,
    /// What turns each partner's weight into one for the channels' own units.
    scales: Vec<f64>,
    /// The weights when every partner is present.
    weights: DVector<f64>,
    /// Their squared error on the rows that were held out.
    error: f64,
}

impl BandRegression {
    fn fit(folds: &[DMatrix<f64>], rows: usize, radius: usize, scales: Vec<f64>) -> BandRegression {
        let gram: DMatrix<f64> = folds.iter().sum();
        let everyone: Vec<usize> = (0..scales.len()).collect();
        // A band's variance over the whole recording is 1, so its squares would sum to this.
        let squares = rows as f64;
        let penalties = |gram: &DMatrix<f64>, share: f64| {
            let unseen = |seen: f64| (squares - UNSEEN_VARIANCE * seen).max(0.0);
            gram.diagonal().map(|seen| share * squares + unseen(seen))
        };
        let held_out_errors = PENALTIES.map(|share| {
            let errors = folds.iter().map(|fold| {
                let rest = &gram - fold;
                squared_error(fold, &ridge(&rest, &everyone, &penalties(&rest, share)))
            });
            errors.sum::<f64>().max(TINY)
        });
        let error = held_out_errors.into_iter().fold(f64::INFINITY, f64::min);
        let is_as_good = |other: &f64| *other <= (1.0 + SLACK) * error;
        let share = PENALTIES[held_out_errors.iter().position(is_as_good).unwrap_or(0)];
        let penalties = penalties(&gram, share);
        let weights = ridge(&gram, &everyone, &penalties);
        BandRegression { radius, gram, penalties, scales, weights, error }
    }

    /// The variance that `partners` contribute to the prediction, over that of its error.
    fn loss_without(&self, partners: &[usize]) -> f64 {
        let mut variance = 0.0;
        for &first in partners {
            for &second in partners {
                variance += self.weights[first] * self.weights[second] * self.gram[(first, second)];
            }
        }
        variance / self.error
    }

    /// The weights of the regression on `partners` alone, in the channels' own units.
    fn weights_of(&self, partners: &[usize]) -> DVector<f64> {
        let mut weights = if partners.len() == self.weights.len() {
            self.weights.clone()
        } else {
            ridge(&self.gram, partners, &self.penalties)
        };
        for (weight, &partner) in weights.iter_mut().zip(partners) {
            *weight *= self.scales[partner];
        }
        weights
    }
}

/// The weights of `partners` for the last member of `gram`. They are zeros if it is singular.
fn ridge(gram: &DMatrix<f64>, partners: &[usize], penalties: &DVector<f64>) -> DVector<f64> {
    let rows = gram.select_rows(partners);
    let mut normal = rows.select_columns(partners);
    for (place, &partner) in partners.iter().enumerate() {
        normal[(place, place)] += penalties[partner];
    }
    match normal.cholesky() {
        Some(factors) => factors.solve(&rows.column(gram.ncols() - 1)),
        None => DVector::zeros(partners.len()),
    }
}

/// The squared error of `weights` in predicting the last member of `gram` from the others.
fn squared_error(gram: &DMatrix<f64>, weights: &DVector<f64>) -> f64 {
    let contrast = weights.push(-1.0);
    (gram * &contrast).dot(&contrast)
}

/// Takes a moving average twice, which gives a triangular window. `sums` is room for one value
/// more than `values`.
fn smooth(values: &mut [f64], radius: usize, sums: &mut [f64]) {
    let length = values.len();
    for _ in 0..2 {
        let mut sum = 0.0;
        for (value, after) in values.iter().zip(&mut sums[1..]) {
            sum += value;
            *after = sum;
        }
        let width = 2 * radius + 1;
        let whole_windows = sums.iter().skip(width).zip(&*sums);
        let share = 1.0 / width as f64;
        for (value, (after, before)) in values.iter_mut().skip(radius).zip(whole_windows) {
            *value = share * (after - before);
        }
        // The windows are cut short at both ends.
        for time in (0..radius.min(length)).chain(length.saturating_sub(radius)..length) {
            let first = time.saturating_sub(radius);
            let end = length.min(time + radius + 1);
            values[time] = (sums[end] - sums[first]) / (end - first) as f64;
        }
    }
}

#[inline(always)]
fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

fn product(first: &[f32], second: &[f32]) -> f64 {
    vectorized!(simd => dot_single(simd, first, second)).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn slow_average(values: &[f64], radius: usize) -> Vec<f64> {
        let window =
            |time: usize| &values[time.saturating_sub(radius)..values.len().min(time + radius + 1)];
        let means = (0..values.len()).map(window);
        means.map(|window| window.iter().sum::<f64>() / window.len() as f64).collect()
    }

    proptest! {
        #[test]
        fn smoothing_is_two_moving_averages(
            mut values in prop::collection::vec(-1.0..1.0_f64, 0..60),
            radius in 1..40_usize,
        ) {
            let expected = slow_average(&slow_average(&values, radius), radius);
            let mut sums = vec![0.0; values.len() + 1];
            smooth(&mut values, radius, &mut sums);
            for (value, expected) in values.iter().zip(expected) {
                prop_assert!((value - expected).abs() < 1e-12);
            }
        }
    }
}
