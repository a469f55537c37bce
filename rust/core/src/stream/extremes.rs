//! The least and greatest value of a sliding window, by monotonic queues.

use std::collections::VecDeque;

use crate::series::Extent;
use crate::{Error, Result};

pub(super) struct Extremes {
    highest: MovingMaximum,
    /// The greatest of the negated samples.
    lowest: MovingMaximum,
    window: usize,
    /// The time of the next sample.
    now: usize,
}

impl Extremes {
    pub fn new(values: &[f64]) -> Result<Self> {
        let mut extremes = Extremes {
            highest: MovingMaximum::default(),
            lowest: MovingMaximum::default(),
            window: values.len(),
            now: 0,
        };
        values.iter().try_for_each(|&value| extremes.slide(value))?;
        Ok(extremes)
    }

    #[inline]
    pub fn slide(&mut self, value: f64) -> Result<()> {
        self.highest.slide(Sample { time: self.now, value }, self.window)?;
        self.lowest.slide(Sample { time: self.now, value: -value }, self.window)?;
        self.now += 1;
        Ok(())
    }

    pub fn extent(&self) -> Extent {
        Extent { min: -self.lowest.candidates[0].value, max: self.highest.candidates[0].value }
    }
}

struct Sample {
    time: usize,
    value: f64,
}

#[derive(Default)]
struct MovingMaximum {
    /// The samples that exceed all later ones, and so may yet be the maximum: greatest first.
    candidates: VecDeque<Sample>,
}

impl MovingMaximum {
    #[inline(always)]
    fn slide(&mut self, newest: Sample, window: usize) -> Result<()> {
        let candidates = &mut self.candidates;
        if candidates.front().is_some_and(|oldest| oldest.time + window == newest.time) {
            candidates.pop_front();
        }
        while candidates.back().is_some_and(|earlier| earlier.value <= newest.value) {
            candidates.pop_back();
        }
        if candidates.len() == candidates.capacity() && candidates.try_reserve(1).is_err() {
            return Err(Error::OutOfMemory { bytes: 2 * candidates.len() * size_of::<Sample>() });
        }
        candidates.push_back(newest);
        Ok(())
    }
}
