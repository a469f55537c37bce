//! Filling in a series' spikes as it is read, so that a long series need not be copied.

use std::ops::Range;

use crate::Result;
use crate::series::gaps::on_line;
use crate::workers::memory::TryGrow;

/// What counts as a spike in one series, and how far the other samples may go.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub median: f64,
    /// A sample further than this from the median is a spike.
    pub tolerance: f64,
    /// Other samples are clipped to this distance from it.
    pub ceiling: f64,
}

impl Bounds {
    #[inline(always)]
    fn is_spike(&self, sample: f64) -> bool {
        (sample - self.median).abs() > self.tolerance
    }

    #[inline(always)]
    fn clip(&self, sample: f64) -> f64 {
        sample.max(self.median - self.ceiling).min(self.median + self.ceiling)
    }
}

/// The spikes of one series.
#[derive(Clone, Copy)]
pub(super) struct Spikes<'a> {
    bounds: Bounds,
    /// The stretches of consecutive spikes, in order.
    runs: &'a [Range<usize>],
}

impl<'a> Spikes<'a> {
    /// Finds the spikes among `samples`, and notes them in `runs`.
    pub fn find(
        samples: impl Iterator<Item = f64>,
        bounds: Bounds,
        runs: &'a mut Vec<Range<usize>>,
    ) -> Result<Self> {
        runs.clear();
        for (time, _) in samples.enumerate().filter(|&(_, sample)| bounds.is_spike(sample)) {
            match runs.last_mut() {
                Some(run) if run.end == time => run.end += 1,
                _ => runs.try_push(time..time + 1)?,
            }
        }
        Ok(Spikes { bounds, runs })
    }

    /// The value to use at one time, of the `length` whose samples `stored` gives.
    #[inline(always)]
    pub fn repaired(&self, stored: impl Fn(usize) -> f64, length: usize, time: usize) -> f64 {
        let sample = stored(time);
        if self.bounds.is_spike(sample) {
            self.filled(stored, length, time)
        } else {
            self.bounds.clip(sample)
        }
    }

    /// A point on the line between the samples beside a run. At an end of the series there is only
    /// one, and there is always one, since the median is a sample.
    #[cold]
    fn filled(&self, stored: impl Fn(usize) -> f64, length: usize, time: usize) -> f64 {
        let run = &self.runs[self.runs.partition_point(|run| run.end <= time)];
        let before = run.start.checked_sub(1).unwrap_or(run.end);
        let after = if run.end < length { run.end } else { before };
        let left = self.bounds.clip(stored(before));
        let right = self.bounds.clip(stored(after));
        on_line(left, right, time + 1 - run.start, run.len() + 1)
    }
}
