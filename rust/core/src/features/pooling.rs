//! The visitor that reduces a band's responses to its features.

use fearless_simd::{f32x4, f32x16, i32x16, mask32x16, prelude::*};

use super::band::FIELDS;
use super::responses::{HALVES, LANES, PerFilter, ROUNDING, Vectors, Visitor};
use super::statistics::{
    FIELD_FEATURES, QUARTERS, STATISTICS, Statistic, part_in_quarter, quarter_range,
};
use crate::simd::has_wide_registers;

/// The running totals of one band.
pub(super) struct Pooling<'a> {
    biases: &'a [PerFilter; FIELDS],
    /// The number of times that the band visits.
    total: usize,
    fields: [Totals; FIELDS],
}

/// The running totals of one field's filters.
#[derive(Clone, Copy, Default)]
struct Totals {
    /// The times on in each quarter.
    on: [PerFilter; QUARTERS],
    /// The times on that follow a time on. Every other time on starts a stretch.
    continued: PerFilter,
    /// The length of the present stretch.
    stretch: PerFilter,
    longest: PerFilter,
    /// The greatest response.
    greatest: PerFilter,
    excess: PerFilter,
    wins: PerFilter,
}

impl<'a> Pooling<'a> {
    #[inline(always)]
    pub fn new(biases: &'a [PerFilter; FIELDS], total: usize) -> Self {
        let empty = Totals { greatest: PerFilter([f32::MIN; _]), ..Totals::default() };
        Pooling { biases, total, fields: [empty; FIELDS] }
    }

    /// Writes the features, of shape (fields, statistics, filters), once all responses are in.
    #[inline(always)]
    pub fn write<S: Simd>(&self, simd: S, out: &mut [f32]) {
        for (field, totals) in self.fields.iter().enumerate() {
            let out = out.as_chunks_mut::<FIELD_FEATURES>().0[field].as_chunks_mut::<LANES>().0;
            for (row, &(statistic, ..)) in STATISTICS.iter().enumerate() {
                for half in 0..HALVES {
                    let values =
                        totals.value(simd, statistic, &self.biases[field], half, self.total);
                    values.store_array(&mut out[row * HALVES + half]);
                }
            }
        }
    }
}

impl Visitor for Pooling<'_> {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, field: usize, index: usize, responses: &[PerFilter]) {
        self.fields[field].compare(simd, responses);
        for quarter in 0..QUARTERS {
            let part = part_in_quarter(quarter, self.total, index, responses.len());
            if part.is_empty() {
                continue;
            }
            let (totals, bias) = (&mut self.fields[field], &self.biases[field]);
            // Only registers of sixteen lanes can hold the totals of all the filters at once.
            if has_wide_registers::<S>() {
                totals.add::<S, HALVES>(simd, quarter, &responses[part], bias, 0);
            } else {
                totals.add::<S, 1>(simd, quarter, &responses[part.clone()], bias, 0);
                totals.add::<S, 1>(simd, quarter, &responses[part], bias, 1);
            }
        }
    }
}

impl Totals {
    /// Adds some responses within one quarter to `WIDTH` halves of the totals, from `first`.
    #[inline(always)]
    fn add<S: Simd, const WIDTH: usize>(
        &mut self,
        simd: S,
        quarter: usize,
        responses: &[PerFilter],
        bias: &PerFilter,
        first: usize,
    ) {
        let bias = bias.halves::<S, WIDTH>(simd, first);
        let mut on = self.on[quarter].halves::<S, WIDTH>(simd, first);
        let mut continued = self.continued.halves::<S, WIDTH>(simd, first);
        let mut stretch = self.stretch.halves::<S, WIDTH>(simd, first);
        let mut longest = self.longest.halves::<S, WIDTH>(simd, first);
        let mut excess = self.excess.halves::<S, WIDTH>(simd, first);
        for response in responses {
            for half in 0..WIDTH {
                let above = response.half(simd, first + half) - bias[half];
                let is_on = indicator(simd, above.simd_gt(0.0));
                excess[half] = above.mul_add(is_on, excess[half]);
                on[half] += is_on;
                continued[half] += stretch[half].min(is_on);
                stretch[half] = stretch[half].mul_add(is_on, is_on);
                longest[half] = longest[half].max(stretch[half]);
            }
        }
        for half in 0..WIDTH {
            self.on[quarter].set_half(first + half, on[half]);
            self.continued.set_half(first + half, continued[half]);
            self.stretch.set_half(first + half, stretch[half]);
            self.longest.set_half(first + half, longest[half]);
            self.excess.set_half(first + half, excess[half]);
        }
    }

    /// Adds to the totals that need no bias. A loop of their own leaves [`Self::add`] enough
    /// registers.
    #[inline(always)]
    fn compare<S: Simd>(&mut self, simd: S, responses: &[PerFilter]) {
        let mut greatest = self.greatest.load(simd);
        let mut wins = [i32x16::splat(simd, 0); HALVES];
        for response in responses {
            let response = response.load(simd);
            let levels = f32x16::block_splat(winning_levels(response));
            for half in 0..HALVES {
                greatest[half] = greatest[half].max(response[half]);
                wins[half] -= minus_one_where(simd, response[half].simd_ge(levels));
            }
        }
        self.greatest.store(greatest);
        for (half, wins) in wins.into_iter().enumerate() {
            let wins: f32x16<S> = wins.to_float();
            self.wins.set_half(half, self.wins.half(simd, half) + wins);
        }
    }

    #[inline(always)]
    fn times_on<S: Simd>(&self, simd: S, half: usize) -> f32x16<S> {
        let [first, second, third, fourth] = &self.on;
        let early = first.half(simd, half) + second.half(simd, half);
        early + third.half(simd, half) + fourth.half(simd, half)
    }

    #[inline(always)]
    fn value<S: Simd>(
        &self,
        simd: S,
        statistic: Statistic,
        bias: &PerFilter,
        half: usize,
        total: usize,
    ) -> f32x16<S> {
        let share = 1.0 / total as f32;
        match statistic {
            Statistic::On => self.times_on(simd, half) * share,
            Statistic::OnInQuarter(quarter) => {
                let times = quarter_range(quarter, total).len().max(1);
                self.on[quarter].half(simd, half) * (1.0 / times as f32)
            }
            Statistic::Peak => self.greatest.half(simd, half) - bias.half(simd, half),
            Statistic::Excess => (self.excess.half(simd, half) * share).sqrt(),
            Statistic::LongestStretch => (self.longest.half(simd, half) * share).sqrt(),
            Statistic::Stretches => {
                let stretches = self.times_on(simd, half) - self.continued.half(simd, half);
                (stretches * share).sqrt()
            }
            Statistic::Wins => self.wins.half(simd, half) * share,
        }
    }
}

/// 1 where `mask` holds, else 0.
#[inline(always)]
pub(super) fn indicator<S: Simd>(simd: S, mask: mask32x16<S>) -> f32x16<S> {
    (minus_one_where(simd, mask) & 1.0_f32.to_bits().cast_signed()).bitcast()
}

/// -1 where `mask` holds, else 0. Those are the mask's own bits, so it costs no instruction.
#[inline(always)]
pub(super) fn minus_one_where<S: Simd>(simd: S, mask: mask32x16<S>) -> i32x16<S> {
    i32x16::simd_from(simd, <[i32; 16]>::from(mask))
}

/// For each of the four sets of rivals, the response that wins. Responses that differ by rounding
/// alone share the win.
#[inline(always)]
pub(super) fn winning_levels<S: Simd>([front, back]: Vectors<S>) -> f32x4<S> {
    let (low, high) = front.max(back).split();
    let (low, high) = low.max(high).split();
    low.max(high) - ROUNDING
}
