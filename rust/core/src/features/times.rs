//! The times at which something is read.

/// Evenly spaced times, which may lie beyond either end of a series.
#[derive(Debug, Clone, Copy)]
pub(super) struct Times {
    pub first: i64,
    pub step: usize,
    pub count: usize,
}

impl Times {
    /// Times `step` apart that cover a series, with equal margins at its ends.
    pub fn centred(step: usize, length: usize) -> Times {
        Times { first: ((length - 1) % step / 2) as i64, step, count: length.div_ceil(step) }
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> i64 {
        self.first + (index * self.step) as i64
    }

    /// At most `most` of these times, from the one at `index`.
    pub fn part(self, index: usize, most: usize) -> Times {
        Times { first: self.at(index), step: self.step, count: most.min(self.count - index) }
    }
}
