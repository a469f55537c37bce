//! What is remembered of one signal at one scale, and the scores that it gives.

use std::ops::Range;

use super::calibration::{Calibration, REACH, SMOOTHING};
use super::memory::{Memory, PATCH, Patch};
use super::views::{Block, Softening, VIEWS, View, swing};

/// The samples in a block, at each scale. Wider blocks were no more accurate, and blur events.
pub(super) const WIDTHS: [usize; 6] = [1, 2, 4, 8, 16, 32];

/// A patch is measured by its distance in each view, and then by its swing, which the shape hides.
pub(super) const MEASURES: usize = VIEWS.len() + 1;

/// The measures of one patch. They are NaN where it has a gap.
pub(super) type Measures = [f32; MEASURES];

/// The normal patches of one view.
#[derive(Default)]
pub(super) struct ViewMemory {
    pub memory: Memory,
    /// What a distance from each patch is multiplied by: less where normal patches are sparse.
    pub gains: Vec<f32>,
    /// Each patch's first sample, in ascending order.
    pub starts: Vec<usize>,
}

impl ViewMemory {
    /// The patches that overlap the `span` samples from `start`.
    pub fn overlapping(&self, start: usize, span: usize) -> Range<usize> {
        let first = self.starts.partition_point(|other| other + span <= start);
        let end = self.starts.partition_point(|&other| other < start + span);
        first..end
    }
}

/// The patches of one view that have no gap, and the number of each one's first block.
#[derive(Default)]
pub(super) struct Queries {
    pub patches: Vec<Patch>,
    pub places: Vec<usize>,
}

impl Queries {
    pub fn gather(&mut self, view: View, blocks: &[Block], softening: &Softening) {
        self.patches.clear();
        self.places.clear();
        for (place, window) in blocks.windows(PATCH).enumerate() {
            if let Some(patch) = view.patch(window, softening) {
                self.patches.push(patch);
                self.places.push(place);
            }
        }
    }
}

/// One signal at one scale.
#[derive(Default)]
pub(super) struct Scale {
    pub width: usize,
    pub softening: Softening,
    pub views: [ViewMemory; VIEWS.len()],
    pub calibrations: [Calibration; MEASURES],
}

impl Scale {
    /// Whether there was enough normal data for any view.
    pub fn is_used(&self) -> bool {
        self.views.iter().any(|view| !view.starts.is_empty())
    }

    /// Measures every patch of `blocks`. If they come from the recording that was learnt,
    /// `own_start` is their first sample in it, and no patch is compared with one it overlaps.
    pub fn measure(
        &self,
        blocks: &[Block],
        own_start: Option<usize>,
        queries: &mut Queries,
        out: &mut [Measures],
    ) {
        out.fill([f32::NAN; MEASURES]);
        for (column, (view, normal)) in VIEWS.into_iter().zip(&self.views).enumerate() {
            queries.gather(view, blocks, &self.softening);
            let places = &queries.places;
            let excluded = |number: usize| match own_start {
                Some(start) => {
                    normal.overlapping(start + places[number] * self.width, PATCH * self.width)
                }
                None => 0..0,
            };
            normal.memory.search(&queries.patches, excluded, |number, nearest| {
                let place = places[number];
                let distance = view.beyond_doubt(nearest.distance, &blocks[place..]);
                out[place][column] = distance * normal.gains[nearest.index];
            });
            if view == View::Level {
                for (&place, patch) in places.iter().zip(&queries.patches) {
                    out[place][MEASURES - 1] = swing(patch);
                }
            }
        }
    }

    /// The score of [`SMOOTHING`] patches in a row: that of the measure which finds them oddest.
    pub fn score(&self, patches: &[Measures]) -> f32 {
        let mut score = 0.0;
        for (column, calibration) in self.calibrations.iter().enumerate() {
            score = calibration.score(patches.iter().map(|measures| measures[column])).max(score);
        }
        score
    }

    /// Fills `out` with the scores that are known as each block ends, from block number `first` on.
    /// Blocks past the end of `samples` count as missing. `own_start` is as for `measure`.
    pub fn score_blocks(
        &self,
        samples: &[f32],
        first: usize,
        own_start: Option<usize>,
        out: &mut [f32],
    ) {
        let earliest = first.saturating_sub(REACH - 1);
        let block = |number: usize| match samples.get(..(number + 1) * self.width) {
            Some(so_far) => Block::ending(so_far, self.width, &self.softening),
            None => Block::MISSING,
        };
        let blocks: Vec<Block> = (earliest..first + out.len()).map(block).collect();
        // The first scores of a recording reach back to patches before its start, which stay NaN.
        let mut patches = vec![[f32::NAN; MEASURES]; out.len() + SMOOTHING - 1];
        let absent = patches.len() - blocks.len().saturating_sub(PATCH - 1);
        let own_start = own_start.map(|start| start + earliest * self.width);
        self.measure(&blocks, own_start, &mut Queries::default(), &mut patches[absent..]);
        for (score, window) in out.iter_mut().zip(patches.windows(SMOOTHING)) {
            *score = self.score(window);
        }
    }
}
