//! The least and greatest value of a sliding window.

use std::collections::VecDeque;

use crate::series::Extent;

pub(super) struct Extremes {
    /// The samples that may yet become the maximum, with their times, in falling order.
    highs: VecDeque<(u64, f64)>,
    /// The same for the negated samples.
    lows: VecDeque<(u64, f64)>,
    window: u64,
    now: u64,
}

impl Extremes {
    pub fn new(values: &[f64]) -> Self {
        let (highs, lows) = Default::default();
        let mut extremes = Extremes { highs, lows, window: values.len() as u64, now: 0 };
        values.iter().for_each(|&value| extremes.slide(value));
        extremes
    }

    pub fn slide(&mut self, value: f64) {
        for (candidates, value) in [(&mut self.highs, value), (&mut self.lows, -value)] {
            if candidates.front().is_some_and(|&(time, _)| time + self.window == self.now) {
                candidates.pop_front();
            }
            while candidates.back().is_some_and(|&(_, earlier)| earlier <= value) {
                candidates.pop_back();
            }
            candidates.push_back((self.now, value));
        }
        self.now += 1;
    }

    pub fn extent(&self) -> Extent {
        Extent { min: -self.lows[0].1, max: self.highs[0].1 }
    }
}
