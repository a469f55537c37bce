//! What is kept of each filter's responses over time.

use fearless_simd::{f32x16, prelude::*};

use super::band::PerFilter;

/// The features of a filter, which is *on* where its response exceeds its bias. In order: the
/// share of time on; the same within each quarter of time; the greatest excess; the root of the
/// mean excess; the root of the share of the longest stretch on; the root of the number of
/// stretches on, for each time; and the share of time in which it beats its seven rivals, the
/// filters a multiple of four away.
pub const STATISTICS: usize = 10;

#[derive(Clone, Copy, Default)]
pub(super) struct Pool {
    seen: usize,
    on: PerFilter,
    /// `on` at the end of each quarter.
    on_by_quarter: [PerFilter; 4],
    peak: PerFilter,
    excess: PerFilter,
    /// The length of the present stretch, that of the longest, and their number.
    stretch: PerFilter,
    longest: PerFilter,
    stretches: PerFilter,
    wins: PerFilter,
}

fn quarter_end(quarter: usize, total: usize) -> usize {
    (quarter + 1) * total / 4
}

impl Pool {
    pub fn new() -> Pool {
        Pool { peak: PerFilter([[f32::MIN; 16]; 2]), ..Pool::default() }
    }

    /// Takes the next of `total` responses.
    #[inline(always)]
    pub fn absorb<S: Simd>(
        &mut self,
        simd: S,
        mut responses: &[PerFilter],
        bias: &PerFilter,
        total: usize,
    ) {
        self.count_wins(simd, responses);
        for quarter in 0..4 {
            let wanted = quarter_end(quarter, total).saturating_sub(self.seen).min(responses.len());
            if wanted > 0 {
                self.follow(simd, &responses[..wanted], bias);
                (self.seen, responses) = (self.seen + wanted, &responses[wanted..]);
                self.on_by_quarter[quarter] = self.on;
            }
        }
    }

    #[inline(always)]
    fn follow<S: Simd>(&mut self, simd: S, responses: &[PerFilter], bias: &PerFilter) {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        for half in 0..2 {
            let bias = bias.half(simd, half);
            let (mut on, mut peak) = (self.on.half(simd, half), self.peak.half(simd, half));
            let (mut excess, mut stretch) =
                (self.excess.half(simd, half), self.stretch.half(simd, half));
            let (mut longest, mut stretches) =
                (self.longest.half(simd, half), self.stretches.half(simd, half));
            for response in responses {
                let above = response.half(simd, half) - bias;
                let is_on = above.simd_gt(zero).select(one, zero);
                stretches += (is_on - stretch).max(zero);
                stretch = stretch.mul_add(is_on, is_on);
                (on, peak) = (on + is_on, peak.max(above));
                (excess, longest) = (above.mul_add(is_on, excess), longest.max(stretch));
            }
            on.store_array(&mut self.on.0[half]);
            peak.store_array(&mut self.peak.0[half]);
            excess.store_array(&mut self.excess.0[half]);
            stretch.store_array(&mut self.stretch.0[half]);
            longest.store_array(&mut self.longest.0[half]);
            stretches.store_array(&mut self.stretches.0[half]);
        }
    }

    #[inline(always)]
    fn count_wins<S: Simd>(&mut self, simd: S, responses: &[PerFilter]) {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let mut wins = [self.wins.half(simd, 0), self.wins.half(simd, 1)];
        for response in responses {
            let (front, back) = (response.half(simd, 0), response.half(simd, 1));
            let best = front.max(back);
            let best = best.max(best.rotate_elements_left::<8>());
            // Responses that differ by rounding alone share the win.
            let best = best.max(best.rotate_elements_left::<4>()) - super::bank::ROUNDING;
            wins[0] += front.simd_ge(best).select(one, zero);
            wins[1] += back.simd_ge(best).select(one, zero);
        }
        wins[0].store_array(&mut self.wins.0[0]);
        wins[1].store_array(&mut self.wins.0[1]);
    }

    /// Writes the features, of shape (statistics, filters), once all responses are in.
    #[inline(always)]
    pub fn write<S: Simd>(&self, simd: S, out: &mut [f32]) {
        let share = 1.0 / self.seen as f32;
        let out = out.as_chunks_mut::<16>().0;
        for half in 0..2 {
            let (mut before, mut start) = (f32x16::splat(simd, 0.0), 0);
            let mut features = [before; STATISTICS];
            features[0] = self.on.half(simd, half) * share;
            for quarter in 0..4 {
                let end = quarter_end(quarter, self.seen);
                if end > start {
                    let so_far = self.on_by_quarter[quarter].half(simd, half);
                    features[1 + quarter] = (so_far - before) * (1.0 / (end - start) as f32);
                    (before, start) = (so_far, end);
                }
            }
            features[5] = self.peak.half(simd, half);
            features[6] = (self.excess.half(simd, half) * share).sqrt();
            features[7] = (self.longest.half(simd, half) * share).sqrt();
            features[8] = (self.stretches.half(simd, half) * share).sqrt();
            features[9] = self.wins.half(simd, half) * share;
            for (statistic, values) in features.into_iter().enumerate() {
                values.store_array(&mut out[2 * statistic + half]);
            }
        }
    }
}
