//! Which parts of a window's summary to update sample by sample, and which to compute afresh for
//! each frame. Both ways give the same frame, so the estimates here decide speed alone.
//!
//! Costs are rough nanoseconds for one channel. Only their ratios matter, and
//! `benches/streams.py` shows whether they lead to the quicker way.

use super::sliding::Cut;
use crate::fields::{Encoder, Field};

/// What is maintained, and the costs that follow from it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Maintenance {
    pub sums: bool,
    pub bins: bool,
    /// To start from a full window.
    pub start_cost: usize,
    /// To take one sample.
    pub sample_cost: usize,
    /// To draw one frame.
    pub frame_cost: usize,
}

/// What one part of the summary costs, maintained or not.
struct PartCosts {
    start: usize,
    sample: usize,
    afresh: usize,
}

/// The cost of a sample when nothing is maintained: checking and storing it.
const BARE_SAMPLE_COST: usize = 5;

/// The cost of a frame, beyond its pixels and the parts that could be maintained.
const BARE_FRAME_COST: usize = 200;

impl PartCosts {
    /// Segment sums. Afresh, vector instructions add about four values a nanosecond.
    fn of_sums(window: usize, side: usize) -> PartCosts {
        PartCosts { start: 25 * window, sample: 40, afresh: window / 4 + side }
    }

    /// Bin edges and their counts. Starting sorts the window. A sample moves one point across
    /// each segment's border, visits each edge, and descends a tree of the distinct values.
    fn of_bins(window: usize, side: usize, bins: usize) -> PartCosts {
        let depth = window.ilog2() as usize;
        let sample = 100 + 2 * side + 6 * bins + 15 * depth;
        PartCosts { start: 120 * window, sample, afresh: 300 + 2 * window }
    }
}

impl Maintenance {
    /// The cheapest way to draw `frames` frames in a row.
    pub fn cheapest(encoder: &Encoder, Cut { window, hop }: Cut, frames: usize) -> Maintenance {
        let options = encoder.options();
        let side = options.size;
        let can_slide = side <= window && window > 1 && hop < window && !options.overlapping;
        let pays = |part: &PartCosts| {
            can_slide && part.start / frames.max(1) + hop * part.sample < part.afresh
        };
        let mut maintenance = Maintenance {
            sample_cost: BARE_SAMPLE_COST,
            frame_cost: BARE_FRAME_COST + encoder.drawing_cost(),
            ..Maintenance::default()
        };
        if side < window && (options.has_gaf() || options.has(Field::Recurrence)) {
            let sums = PartCosts::of_sums(window, side);
            maintenance.sums = pays(&sums);
            maintenance.add(sums, maintenance.sums);
        }
        if options.has(Field::Mtf) {
            let bins = PartCosts::of_bins(window, side, options.binning.count());
            maintenance.bins = pays(&bins);
            maintenance.add(bins, maintenance.bins);
        }
        maintenance
    }

    fn add(&mut self, part: PartCosts, is_maintained: bool) {
        if is_maintained {
            self.start_cost += part.start;
            self.sample_cost += part.sample;
        } else {
            self.frame_cost += part.afresh;
        }
    }

    pub fn is_incremental(&self) -> bool {
        self.sums || self.bins
    }

    /// The cost of taking some samples and drawing some frames, once started.
    pub fn cost(&self, samples: usize, frames: usize) -> usize {
        let sliding = samples.saturating_mul(self.sample_cost);
        sliding.saturating_add(frames.saturating_mul(self.frame_cost))
    }
}
