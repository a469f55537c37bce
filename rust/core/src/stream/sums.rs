//! The sum of every segment of a sliding window, at a constant cost a sample.

use std::ops::Range;

use super::wrap;
use crate::Result;
use crate::series::means::Sum;
use crate::workers::memory;

/// For each position in the window, the sum of the `span` samples that end there. A segment's sum
/// is one of these, with at most one more sample.
///
/// Nothing is ever subtracted, so a sample that has left leaves no rounding behind. Time is cut
/// into blocks of one span, and a moving sum is the tail of one block plus the head of the next.
pub(super) struct MovingSums {
    /// The current block's samples up to `phase`, then the sums of the last block's tails.
    block: Vec<Sum>,
    /// The sum of the current block's samples.
    head: Sum,
    phase: usize,
    ring: Vec<Slot>,
    oldest: usize,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    value: f64,
    /// The sum of the span that ends with the value.
    sum: Sum,
}

impl MovingSums {
    /// `start` is the position in the signal of the first value. Blocks are counted from the
    /// signal's start, so that the sums round alike wherever they were begun.
    pub fn new(
        values: impl ExactSizeIterator<Item = f64>,
        span: usize,
        start: usize,
    ) -> Result<Self> {
        let mut sums = MovingSums {
            block: memory::filled(Sum::default(), span)?,
            head: Sum::default(),
            phase: start % span,
            ring: memory::filled(Slot::default(), values.len())?,
            oldest: 0,
        };
        values.for_each(|value| sums.slide(value));
        Ok(sums)
    }

    pub fn slide(&mut self, value: f64) {
        self.head = self.head + value;
        self.block[self.phase] = Sum::default() + value;
        self.phase += 1;
        let tail = self.block.get(self.phase).copied().unwrap_or_default();
        self.ring[self.oldest] = Slot { value, sum: tail + self.head };
        self.oldest = wrap(self.oldest + 1, self.ring.len());
        if self.phase == self.block.len() {
            self.end_block();
        }
    }

    /// Replaces each sample of the block by the sum from it to the block's end.
    fn end_block(&mut self) {
        let mut tail = Sum::default();
        for sample in self.block.iter_mut().rev() {
            tail = tail + *sample;
            *sample = tail;
        }
        self.head = Sum::default();
        self.phase = 0;
    }

    #[inline]
    fn at(&self, position: usize) -> &Slot {
        &self.ring[wrap(self.oldest + position, self.ring.len())]
    }

    #[inline]
    pub fn sum(&self, segment: Range<usize>) -> Sum {
        let span_end = segment.start + self.block.len();
        let mut sum = self.at(span_end - 1).sum;
        for position in span_end..segment.end {
            sum = sum + self.at(position).value;
        }
        sum
    }
}
