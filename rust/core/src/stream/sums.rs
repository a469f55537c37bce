//! The sum of every segment of a sliding window, at a constant cost a sample.

use std::ops::Range;

use crate::fields::summary::SegmentSums;
use crate::series::means::Sum;

/// A moving sum for each position in the window. A segment's sum is one of these, with at most
/// one more sample.
///
/// Nothing is ever subtracted, so a sample that has left leaves no rounding behind. Time is cut
/// into blocks of one span, and a moving sum is the tail of one block plus the head of the next.
pub(super) struct MovingSums {
    /// The current block's samples up to `phase`, then the sums of the last block's tails.
    block: Vec<Sum>,
    head: Sum,
    phase: usize,
    /// Each sample, and the sum of the span that ends with it.
    ring: Vec<(f64, Sum)>,
    oldest: usize,
}

impl MovingSums {
    /// Blocks are aligned to `start`, the time of the first value, so that a restored stream
    /// rounds as the original does.
    pub fn new(values: impl ExactSizeIterator<Item = f64>, span: usize, start: u64) -> Self {
        let mut sums = MovingSums {
            block: vec![Sum::default(); span],
            head: Sum::default(),
            phase: (start % span as u64) as usize,
            ring: vec![Default::default(); values.len()],
            oldest: 0,
        };
        values.for_each(|value| sums.slide(value));
        sums
    }

    pub fn slide(&mut self, value: f64) {
        self.head = self.head + value;
        self.block[self.phase] = Sum::default() + value;
        self.phase += 1;
        let tail = self.block.get(self.phase).copied().unwrap_or_default();
        self.ring[self.oldest] = (value, tail + self.head);
        self.oldest = super::wrap(self.oldest + 1, self.ring.len());
        if self.phase == self.block.len() {
            let mut tail = Sum::default();
            for sample in self.block.iter_mut().rev() {
                tail = tail + *sample;
                *sample = tail;
            }
            (self.head, self.phase) = (Sum::default(), 0);
        }
    }
}

impl SegmentSums for MovingSums {
    #[inline]
    fn sum(&self, segment: Range<usize>) -> Sum {
        let at = |position| &self.ring[super::wrap(self.oldest + position, self.ring.len())];
        let spanned = segment.start + self.block.len();
        (spanned..segment.end).fold(at(spanned - 1).1, |sum, position| sum + at(position).0)
    }
}
