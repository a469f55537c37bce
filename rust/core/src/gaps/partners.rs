//! What the other channels say of one channel.
//!
//! Two sensors may share their slow drift and not their noise, or their spikes and not their
//! drift. So every channel is split into bands of frequency, and each band has a ridge regression
//! of its own, whose penalty is chosen on stretches of time that were held out.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::bands::{Band, Bands, add_multiple, product, smooth};
use super::channel::Channel;
use crate::Result;
use crate::series::quantiles::quantile;
use crate::simd::vectorized;
use crate::workers::memory::{collect, zeros};

/// The most channels that predict one channel. A set of them is the bits of a [`PartnerSet`].
const MOST_PARTNERS: usize = 32;

/// Partners are looked for among this many channels on either side.
const REACH: usize = 512;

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

/// That addition shrinks once the rows span more than this many times the band's radius.
const SURE_WINDOWS: f64 = 100.0;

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

/// The channels that move most like `target`.
fn choose_partners(bands: &Bands, target: usize) -> Vec<usize> {
    let nearby = target.saturating_sub(REACH)..bands.channels.len().min(target + REACH + 1);
    let mut others: Vec<usize> =
        nearby.filter(|&other| other != target && !bands.channels[other].is_empty()).collect();
    if others.len() > MOST_PARTNERS {
        others.sort_by_cached_key(|&other| {
            std::cmp::Reverse(bands.likeness(target, other).to_bits())
        });
        others.truncate(MOST_PARTNERS);
    }
    others
}

/// Those of the `known` rows that are least bent by gaps of `members` that are like `target`.
fn clean_rows(members: &[&Band], target: &Band, known: &[usize]) -> Vec<usize> {
    let mut bending = vec![0.0; known.len()];
    for member in members {
        let weight = member.squared_correlation(target);
        for (bending, &row) in bending.iter_mut().zip(known) {
            *bending += weight * f64::from(member.missing[row]);
        }
    }
    let most = quantile(&mut bending.clone(), CLEAN_SHARE);
    known.iter().zip(bending).filter(|(_, bending)| *bending <= most).map(|(&row, _)| row).collect()
}

/// The products of `members` with each other, over `rows`.
fn gram(members: &[&Band], rows: &[usize]) -> DMatrix<f64> {
    let column = |member: &&Band| rows.iter().map(|&row| member.values[row]).collect();
    let columns: Vec<Vec<f32>> = members.iter().map(column).collect();
    let mut gram = DMatrix::zeros(members.len(), members.len());
    for (row, first) in columns.iter().enumerate() {
        for (column, second) in columns[..=row].iter().enumerate() {
            gram[(row, column)] = product(first, second);
        }
    }
    gram.fill_upper_triangle_with_lower_triangle();
    gram
}

/// A part of a channel, as its partners predict it.
pub(super) struct Prediction<'a> {
    pub values: Vec<f64>,
    /// The partners without which it is poor.
    pub sources: Vec<&'a Channel>,
}

/// The channels that predict one channel, and how.
#[derive(Default)]
pub(super) struct Partners {
    channels: Vec<usize>,
    bands: Vec<BandRegression>,
}

impl Partners {
    pub fn fit(bands: &Bands, target: usize) -> Result<Partners> {
        let is_known = |&row: &usize| {
            let time = bands.times[row];
            bands.channels[target].gaps_within(time..time + 1).is_empty()
        };
        let known = collect((0..bands.times.len()).filter(is_known))?;
        let channels = choose_partners(bands, target);
        if known.len() < FOLDS * FOLDS || channels.is_empty() || bands.radii.is_empty() {
            return Ok(Partners::default());
        }
        let regressions = bands.radii.iter().enumerate().map(|(band, &radius)| {
            let of = |&channel: &usize| &bands.of_channel[channel][band];
            let partners: Vec<&Band> = channels.iter().map(of).collect();
            BandRegression::fit(&partners, of(&target), &known, radius)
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

    /// The `present` partners that each contribute more to some band than its error.
    fn vital<'a>(&self, all: &'a [Channel], present: &[usize]) -> Vec<&'a Channel> {
        let is_vital =
            |&&partner: &&usize| self.bands.iter().any(|band| band.loss_without(&[partner]) > 1.0);
        present.iter().filter(is_vital).map(|&partner| &all[self.channels[partner]]).collect()
    }

    /// The channel's samples in `span` as the `present` partners predict them, but for a constant.
    pub fn predict<'a>(
        &self,
        all: &'a [Channel],
        present: PartnerSet,
        span: Range<usize>,
    ) -> Result<Prediction<'a>> {
        let partners: Vec<usize> =
            (0..self.channels.len()).filter(|partner| present >> partner & 1 == 1).collect();
        let mut prediction = zeros(span.len())?;
        let mut sums = zeros(span.len() + 1)?;
        // Filters and sums commute, so the partners are mixed first and only the mixture is
        // filtered. From the slowest band on, each adds how its weights differ from the faster one's.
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
        Ok(Prediction { values: prediction, sources: self.vital(all, &partners) })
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
    fn fit(partners: &[&Band], target: &Band, known: &[usize], radius: usize) -> BandRegression {
        let members = [partners, &[target]].concat();
        let rows = clean_rows(&members, target, known);
        let folds = rows.chunks(rows.len().div_ceil(FOLDS));
        let folds: Vec<DMatrix<f64>> = folds.map(|rows| gram(&members, rows)).collect();
        let gram: DMatrix<f64> = folds.iter().sum();
        let everyone: Vec<usize> = (0..partners.len()).collect();
        // A band's variance over the whole recording is 1, so its squares would sum to this.
        let squares = rows.len() as f64;
        let caution = (SURE_WINDOWS * radius as f64 / squares).min(1.0);
        let penalties = |gram: &DMatrix<f64>, share: f64| {
            let unseen = |seen: f64| (squares - UNSEEN_VARIANCE * seen).max(0.0);
            gram.diagonal().map(|seen| share * squares + caution * unseen(seen))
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
        let scales = partners.iter().map(|partner| target.size / partner.size).collect();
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
