//! The visitor that reduces a band's responses to its features.

use fearless_simd::{f32x4, f32x16, prelude::*};

use super::band::FIELDS;
use super::patches::STRIP;
use super::responses::{HALVES, LANES, PerFilter, ROUNDING, Vectors, Visitor};
use super::statistics::{
    FIELD_FEATURES, QUARTERS, STATISTICS, Statistic, part_in_quarter, quarter_range,
};

/// The running totals of one band.
pub(super) struct Pooling<'a> {
    biases: &'a [PerFilter; FIELDS],
    /// The number of times that the band visits.
    total: usize,
    fields: [Totals; FIELDS],
    /// The [`winning_levels`] at each time of a strip.
    winning: [[f32; 4]; STRIP],
}

/// The running totals of one field's filters.
#[derive(Clone, Copy, Default)]
struct Totals {
    /// The times on in each quarter.
    on: [PerFilter; QUARTERS],
    /// 1 if the filter was on at the latest time, else 0.
    was_on: PerFilter,
    /// The times on that follow a time on. Every other time on starts a stretch.
    continued: PerFilter,
    /// The length of the present stretch.
    stretch: PerFilter,
    longest: PerFilter,
    peak: PerFilter,
    excess: PerFilter,
    wins: PerFilter,
}

impl<'a> Pooling<'a> {
    #[inline(always)]
    pub fn new(biases: &'a [PerFilter; FIELDS], total: usize) -> Self {
        let empty = Totals { peak: PerFilter([f32::MIN; _]), ..Totals::default() };
        Pooling { biases, total, fields: [empty; FIELDS], winning: [[0.0; 4]; STRIP] }
    }

    /// Writes the features, of shape (fields, statistics, filters), once all responses are in.
    #[inline(always)]
    pub fn write<S: Simd>(&self, simd: S, out: &mut [f32]) {
        for (field, totals) in self.fields.iter().enumerate() {
            let out = out.as_chunks_mut::<FIELD_FEATURES>().0[field].as_chunks_mut::<LANES>().0;
            for (row, &(statistic, ..)) in STATISTICS.iter().enumerate() {
                for half in 0..HALVES {
                    let values = totals.value(simd, statistic, half, self.total);
                    values.store_array(&mut out[row * HALVES + half]);
                }
            }
        }
    }
}

impl Visitor for Pooling<'_> {
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, field: usize, index: usize, responses: &[PerFilter]) {
        self.fields[field].count_wins(simd, responses, &mut self.winning);
        for quarter in 0..QUARTERS {
            let part = part_in_quarter(quarter, self.total, index, responses.len());
            if !part.is_empty() {
                self.fields[field].add(simd, quarter, &responses[part], &self.biases[field]);
            }
        }
    }
}

impl Totals {
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, quarter: usize, responses: &[PerFilter], bias: &PerFilter) {
        let bias = bias.load(simd);
        let mut on = self.on[quarter].load(simd);
        let mut was_on = self.was_on.load(simd);
        let mut continued = self.continued.load(simd);
        let mut stretch = self.stretch.load(simd);
        let mut longest = self.longest.load(simd);
        let mut peak = self.peak.load(simd);
        let mut excess = self.excess.load(simd);
        for response in responses {
            let response = response.load(simd);
            for half in 0..HALVES {
                let above = response[half] - bias[half];
                let is_on = indicator(simd, above.simd_gt(0.0));
                on[half] += is_on;
                continued[half] = was_on[half].mul_add(is_on, continued[half]);
                was_on[half] = is_on;
                stretch[half] = stretch[half].mul_add(is_on, is_on);
                longest[half] = longest[half].max(stretch[half]);
                peak[half] = peak[half].max(above);
                excess[half] = above.mul_add(is_on, excess[half]);
            }
        }
        self.on[quarter].store(on);
        self.was_on.store(was_on);
        self.continued.store(continued);
        self.stretch.store(stretch);
        self.longest.store(longest);
        self.peak.store(peak);
        self.excess.store(excess);
    }

    /// Loops of its own leave narrow vectors enough registers, which saves AVX2 about 7%.
    #[inline(always)]
    fn count_wins<S: Simd>(&mut self, simd: S, responses: &[PerFilter], winning: &mut [[f32; 4]]) {
        let winning = &mut winning[..responses.len()];
        for (time, response) in responses.iter().enumerate() {
            winning_levels(response.load(simd)).store_array(&mut winning[time]);
        }
        let mut wins = self.wins.load(simd);
        for (time, response) in responses.iter().enumerate() {
            let levels = f32x16::block_splat(f32x4::load_array_ref(simd, &winning[time]));
            for (half, wins) in wins.iter_mut().enumerate() {
                *wins = response.half(simd, half).simd_ge(levels).select(*wins + 1.0, *wins);
            }
        }
        self.wins.store(wins);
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
            Statistic::Peak => self.peak.half(simd, half),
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
pub(super) fn indicator<S: Simd>(simd: S, mask: fearless_simd::mask32x16<S>) -> f32x16<S> {
    mask.select(f32x16::splat(simd, 1.0), f32x16::splat(simd, 0.0))
}

/// For each of the four sets of rivals, the response that wins. Responses that differ by rounding
/// alone share the win.
#[inline(always)]
pub(super) fn winning_levels<S: Simd>([front, back]: Vectors<S>) -> f32x4<S> {
    let (low, high) = front.max(back).split();
    let (low, high) = low.max(high).split();
    low.max(high) - ROUNDING
}
