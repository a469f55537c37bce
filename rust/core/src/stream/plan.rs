//! Whether to maintain a summary or to compute it afresh for each frame. Both give the same
//! frame, so the estimates here, in nanoseconds, decide speed alone.

use crate::fields::{Encoder, Field};

/// What is maintained, and the cost of one channel that follows from it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Plan {
    pub sums: bool,
    pub bins: bool,
    /// To start from a full window.
    pub start: usize,
    /// To take one sample.
    pub sample: usize,
    /// To draw one frame.
    pub frame: usize,
}

impl Plan {
    /// The cheapest way to draw `frames` frames, one every `hop` samples.
    pub fn cheapest(encoder: &Encoder, window: usize, hop: usize, frames: usize) -> Plan {
        let options = encoder.options();
        let (side, bins) = (options.size, options.binning.count());
        let mut plan = Plan { sample: 5, frame: 200 + encoder.cost(window).1, ..Plan::default() };
        let can_slide = side <= window && window > 1 && hop < window && !options.overlapping;
        let mut consider = |start: usize, sample: usize, afresh: usize| {
            let pays = can_slide && start / frames.max(1) + hop * sample < afresh;
            if pays {
                (plan.start, plan.sample) = (plan.start + start, plan.sample + sample);
            } else {
                plan.frame += afresh;
            }
            pays
        };
        let reduces = side < window && (options.has_gaf() || options.has(Field::Recurrence));
        let sums = reduces && consider(25 * window, 40, window / 4 + side);
        let sample = 100 + 2 * side + 6 * bins + 15 * window.ilog2() as usize;
        let bins = options.has(Field::Mtf) && consider(120 * window, sample, 300 + 4 * window);
        Plan { sums, bins, ..plan }
    }

    pub fn is_incremental(&self) -> bool {
        self.sums || self.bins
    }

    pub fn cost(&self, samples: usize, frames: usize) -> usize {
        samples.saturating_mul(self.sample).saturating_add(frames.saturating_mul(self.frame))
    }
}
