//! The visitor that traces a linear score back to the times of a band.
//!
//! A feature adds `weight × (value − training mean)` to a score. Every feature but the peak is a
//! mean over time, or the root of one, so that amount is a sum with one term for each time.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};

use super::band::FIELDS;
use super::patches::STRIP;
use super::pooling::winning_levels;
use super::responses::{HALVES, LANES, PerFilter, Visitor};
use super::statistics::{
    FIELD_FEATURES, QUARTERS, STATISTICS, Statistic, part_in_quarter, quarter_range,
};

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
    /// That rate if the filter is off at present, else 0.
    next_start: PerFilter,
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
            let feature = features.part(row * HALVES + half, LANES);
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
                    self.next_start.set_half(half, of_square);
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
    /// The sums so far at each time of the present strip, still spread over a vector's lanes.
    terms: [[f32; LANES]; STRIP],
    by_time: &'a mut [f32],
}

impl<'a> Evidence<'a> {
    /// Takes the band's pooled features, and a place for each of its times.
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
        Evidence { biases, rates, terms: [[0.0; LANES]; STRIP], by_time }
    }

    /// Adds to `terms` what one field's filters add at some consecutive times of one quarter.
    #[inline(always)]
    fn add_terms<S: Simd>(
        &mut self,
        simd: S,
        field: usize,
        quarter: usize,
        responses: &[PerFilter],
        part: Range<usize>,
    ) {
        let rates = &mut self.rates[field];
        let zero = f32x16::splat(simd, 0.0);
        let bias = self.biases[field].load(simd);
        let on = rates.on[quarter].load(simd);
        let excess = rates.excess.load(simd);
        let start = rates.start.load(simd);
        let win = rates.win.load(simd);
        let peak_height = rates.peak_height.load(simd);
        let always = rates.always[quarter].half(simd, 0) + rates.always[quarter].half(simd, 1);
        let mut next_start = rates.next_start.load(simd);
        let mut peak = rates.peak.load(simd);
        for time in part {
            let response = responses[time].load(simd);
            let winning = f32x16::block_splat(winning_levels(response));
            let mut sum = f32x16::load_array_ref(simd, &self.terms[time]) + always;
            for half in 0..HALVES {
                let above = response[half] - bias[half];
                let is_on = above.simd_gt(0.0);
                let is_peak = above.simd_ge(peak_height[half]);
                let if_on = excess[half].mul_add(above, on[half] + next_start[half]);
                let for_win = response[half].simd_ge(winning).select(win[half], zero);
                sum += is_on.select(if_on, zero) + is_peak.select(peak[half], zero) + for_win;
                next_start[half] = is_on.select(zero, start[half]);
                peak[half] = is_peak.select(zero, peak[half]);
            }
            sum.store_array(&mut self.terms[time]);
        }
        rates.next_start.store(next_start);
        rates.peak.store(peak);
    }
}

impl Visitor for Evidence<'_> {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, field: usize, index: usize, responses: &[PerFilter]) {
        for quarter in 0..QUARTERS {
            let part = part_in_quarter(quarter, self.by_time.len(), index, responses.len());
            if !part.is_empty() {
                self.add_terms(simd, field, quarter, responses, part);
            }
        }
        if field == FIELDS - 1 {
            for (time, total) in self.by_time[index..][..responses.len()].iter_mut().enumerate() {
                *total = f32x16::load_array_ref(simd, &self.terms[time]).reduce_sum();
                self.terms[time] = [0.0; LANES];
            }
        }
    }
}
