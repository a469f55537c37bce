//! The visitor that traces a linear score back to the samples.
//!
//! A feature adds `weight × (value − training mean)` to a score. Every feature but the peak is a
//! mean over time, or the root of one, so that amount is a sum with one term for each time. The
//! terms of all the filters at one time are then shared among the samples under the patch.

use fearless_simd::{f32x16, prelude::*};

use super::band::{Band, FIELDS, FILTERS, SIDE};
use super::pooling::{indicator, winning_levels};
use super::responses::{HALVES, PerFilter, Visitor};
use super::statistics::{
    FIELD_FEATURES, QUARTERS, STATISTICS, Statistic, part_in_quarter, quarter_range,
};
use super::times::Times;

/// The scores to explain, one for each series: `weights[rows[series]] · (features − means)`.
#[derive(Debug, Clone, Copy)]
pub struct LinearScores<'a> {
    /// Of shape (outputs, features).
    pub weights: &'a [f32],
    /// The output to explain for each series.
    pub rows: &'a [usize],
    /// The features' means in training.
    pub means: &'a [f32],
}

/// Some features of one series, with their weights and their means in training.
#[derive(Clone, Copy)]
pub(super) struct Weighted<'a> {
    pub values: &'a [f32],
    pub weights: &'a [f32],
    pub means: &'a [f32],
}

impl Weighted<'_> {
    /// The part at `index`, among parts of `size` features.
    #[inline(always)]
    pub fn part(self, index: usize, size: usize) -> Self {
        let range = index * size..(index + 1) * size;
        Weighted {
            values: &self.values[range.clone()],
            weights: &self.weights[range.clone()],
            means: &self.means[range],
        }
    }
}

/// What each event at one time adds to the score, for one field's filters.
#[derive(Clone, Copy, Default)]
struct Rates {
    /// Being on, in each quarter.
    on: [PerFilter; QUARTERS],
    /// Each unit of the excess over the bias.
    excess: PerFilter,
    /// Turning on.
    start: PerFilter,
    win: PerFilter,
    /// Reaching `peak_height`, for the first time.
    peak: PerFilter,
    peak_height: PerFilter,
    /// What every time of a quarter adds whatever happens: mostly the training means, negated.
    always: [PerFilter; QUARTERS],
}

impl Rates {
    #[inline(always)]
    fn new<S: Simd>(simd: S, features: Weighted, total: usize) -> Rates {
        let mut rates = Rates::default();
        for half in 0..HALVES {
            rates.set_half(simd, features, total, half);
        }
        rates
    }

    #[inline(always)]
    fn set_half<S: Simd>(&mut self, simd: S, features: Weighted, total: usize, half: usize) {
        let zero = f32x16::splat(simd, 0.0);
        let share = 1.0 / total as f32;
        // These three are for all the quarters, and are added to each at the end.
        let mut on = zero;
        let mut always = zero;
        let mut share_on = zero;
        for (row, (statistic, ..)) in STATISTICS.into_iter().enumerate() {
            let feature = features.part(row * HALVES + half, FILTERS / HALVES);
            let value = f32x16::from_slice(simd, feature.values);
            let weight = f32x16::from_slice(simd, feature.weights);
            let mean = f32x16::from_slice(simd, feature.means);
            // For a root, value − mean = (value² − mean²) / (value + mean).
            let of_square = ratio(simd, weight * share, value + mean);
            match statistic {
                Statistic::On => {
                    share_on = value;
                    on += weight * share;
                    always -= weight * share * mean;
                }
                Statistic::OnInQuarter(quarter) => match quarter_range(quarter, total).len() {
                    0 => always -= weight * share * mean,
                    times => {
                        let rate = weight * (1.0 / times as f32);
                        self.on[quarter].set_half(half, rate);
                        self.always[quarter].set_half(half, zero - rate * mean);
                    }
                },
                Statistic::Peak => {
                    // A peak that is lower than usual is low at every time.
                    self.peak.set_half(half, weight * (value - mean).max(zero));
                    self.peak_height.set_half(half, value);
                    always += weight * share * (value - mean).min(zero);
                }
                Statistic::Excess => {
                    self.excess.set_half(half, of_square);
                    always -= of_square * mean * mean;
                }
                Statistic::LongestStretch => {
                    on += of_square * ratio(simd, value * value, share_on);
                    always -= of_square * mean * mean;
                }
                Statistic::Stretches => {
                    self.start.set_half(half, of_square);
                    always -= of_square * mean * mean;
                }
                Statistic::Wins => {
                    self.win.set_half(half, weight * share);
                    always -= weight * share * mean;
                }
            }
        }
        for (quarter_on, quarter_always) in self.on.iter_mut().zip(&mut self.always) {
            quarter_on.set_half(half, quarter_on.half(simd, half) + on);
            quarter_always.set_half(half, quarter_always.half(simd, half) + always);
        }
    }
}

/// `above / below`, or 0 where `below` is not positive.
#[inline(always)]
fn ratio<S: Simd>(simd: S, above: f32x16<S>, below: f32x16<S>) -> f32x16<S> {
    below.simd_gt(0.0).select(above / below, f32x16::splat(simd, 0.0))
}

/// Sums what one band adds to a score at each of its times.
pub(super) struct Evidence<'a> {
    biases: &'a [PerFilter; FIELDS],
    rates: [Rates; FIELDS],
    was_on: [PerFilter; FIELDS],
    by_time: &'a mut [f32],
}

impl<'a> Evidence<'a> {
    /// Takes the band's pooled features, and zeros for each of its times.
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        biases: &'a [PerFilter; FIELDS],
        features: Weighted,
        by_time: &'a mut [f32],
    ) -> Self {
        let mut rates = [Rates::default(); FIELDS];
        for (field, rates) in rates.iter_mut().enumerate() {
            *rates = Rates::new(simd, features.part(field, FIELD_FEATURES), by_time.len());
        }
        Evidence { biases, rates, was_on: Default::default(), by_time }
    }

    /// What one field's filters add at one time.
    #[inline(always)]
    fn term<S: Simd>(
        &mut self,
        simd: S,
        field: usize,
        quarter: usize,
        response: &PerFilter,
    ) -> f32 {
        let rates = &mut self.rates[field];
        let response = response.load(simd);
        let winning = f32x16::block_splat(winning_levels(response));
        let mut sum = f32x16::splat(simd, 0.0);
        for (half, response) in response.into_iter().enumerate() {
            let above = response - self.biases[field].half(simd, half);
            let is_on = indicator(simd, above.simd_gt(0.0));
            let was_off = f32x16::splat(simd, 1.0) - self.was_on[field].half(simd, half);
            self.was_on[field].set_half(half, is_on);
            let if_on = rates.on[quarter].half(simd, half)
                + rates.excess.half(simd, half) * above
                + rates.start.half(simd, half) * was_off;

            let is_peak = indicator(simd, above.simd_ge(rates.peak_height.half(simd, half)));
            let for_peak = rates.peak.half(simd, half) * is_peak;
            rates.peak.set_half(half, rates.peak.half(simd, half) - for_peak);

            let for_win = rates.win.half(simd, half) * indicator(simd, response.simd_ge(winning));
            sum += rates.always[quarter].half(simd, half) + if_on * is_on + for_peak + for_win;
        }
        sum.reduce_sum()
    }
}

impl Visitor for Evidence<'_> {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, field: usize, index: usize, responses: &[PerFilter]) {
        for quarter in 0..QUARTERS {
            for offset in part_in_quarter(quarter, self.by_time.len(), index, responses.len()) {
                self.by_time[index + offset] += self.term(simd, field, quarter, &responses[offset]);
            }
        }
    }
}

/// Shares half of the evidence at each time evenly among the samples under one side of the patch:
/// its rows (0) or its columns (1). A side that overhangs the series is moved back within it, or
/// the end samples would collect all that lies beyond them. `steps` holds each sample's evidence
/// less that of the one before.
pub(super) fn spread(band: &Band, side: usize, times: Times, by_time: &[f32], steps: &mut [f64]) {
    let offset = band.corner()[side] - (band.dilation / 2) as i64;
    let span = (SIDE * band.dilation + band.view.overhang()).min(steps.len());
    let latest = (steps.len() - span) as i64;
    let share = 0.5 / span as f64;
    for (index, &evidence) in by_time.iter().enumerate() {
        let start = (times.at(index) + offset).clamp(0, latest) as usize;
        let each = f64::from(evidence) * share;
        steps[start] += each;
        if let Some(after) = steps.get_mut(start + span) {
            *after -= each;
        }
    }
}
