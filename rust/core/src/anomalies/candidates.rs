//! The patches of normal data that a scale learns from.
//!
//! A new recording may start anywhere in a signal's cycle, so its blocks may fall at any *phase*,
//! which is their first sample modulo their width. A strictly periodic signal looks different at
//! each, so all of them must be learnt from.

use super::memory::{PATCH, Patch};
use super::views::{Block, Softening, View};
use crate::Result;
use crate::workers::memory::{TryGrow, collect};

/// Every stretch of the normal data is seen at this many phases at least, if its blocks have them.
const FEWEST_PHASES: usize = 4;

/// To save time, long data is cut into parts that take turns at the phases. A part has at least
/// this many samples, which are eight of the widest patches.
const SHORTEST_PART: usize = 4096;

/// The blocks of one width that start at every sample.
pub(super) struct Blocks {
    blocks: Vec<Block>,
    width: usize,
    softening: Softening,
}

impl Blocks {
    pub fn new(samples: &[f32], width: usize, softening: Softening) -> Result<Blocks> {
        let ends = width..samples.len() + 1;
        let blocks = collect(ends.map(|end| Block::ending(&samples[..end], width, &softening)))?;
        Ok(Blocks { blocks, width, softening })
    }

    pub fn means(&self) -> impl Iterator<Item = f32> {
        self.blocks.iter().map(|block| block.mean)
    }

    /// Patches that start a stride apart, and one sample later in each part than in the last.
    /// There are as many parts as a stride has samples, so that no phase is missed.
    pub fn candidates(&self, view: View) -> Result<Candidates> {
        let count = self.blocks.len().saturating_sub((PATCH - 1) * self.width);
        let most_parts = (count / SHORTEST_PART).clamp(1, self.width.div_ceil(FEWEST_PHASES));
        let stride = 1 << most_parts.ilog2();
        let mut patches = Vec::new();
        let mut starts = Vec::new();
        patches.make_room(count / stride)?;
        starts.make_room(count / stride)?;
        for step in 0..count / stride {
            let part = step * stride * stride / count;
            let start = step * stride + part;
            let blocks: [Block; PATCH] =
                std::array::from_fn(|place| self.blocks[start + place * self.width]);
            if let Some(patch) = view.patch(&blocks, &self.softening) {
                patches.push(patch);
                starts.push(start);
            }
        }
        Ok(Candidates { patches, starts, width: self.width, stride })
    }
}

/// The patches of one view that have no gap, in order of time.
pub(super) struct Candidates {
    pub patches: Vec<Patch>,
    /// Each one's first sample.
    pub starts: Vec<usize>,
    width: usize,
    stride: usize,
}

impl Candidates {
    /// The most patches that one pass over the data, a block at a time, meets.
    pub fn most_in_a_phase(&self) -> usize {
        let mut counts = vec![0; self.width / self.stride];
        for &start in &self.starts {
            counts[self.phase(start)] += 1;
        }
        counts.into_iter().max().unwrap_or(0)
    }

    /// Deals a value for each patch into sequences whose patches are one block apart.
    pub fn by_phase(&self, values: impl Iterator<Item = f32>) -> Result<Vec<Vec<f32>>> {
        let mut sequences = vec![Vec::new(); self.width / self.stride];
        for (&start, value) in self.starts.iter().zip(values) {
            sequences[self.phase(start)].try_push(value)?;
        }
        Ok(sequences)
    }

    /// Phases within one stride count as one, since each part has only one of them.
    fn phase(&self, start: usize) -> usize {
        start % self.width / self.stride
    }
}
