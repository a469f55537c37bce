//! Order statistics of more values than may be held at once, found in a few passes over them.
//!
//! One pass counts the values in each bucket of a grid, and the next collects those of the
//! buckets that hold a rank. Buckets that are too full to collect get a finer grid in turn.

use std::ops::Range;

use super::extent::Extent;
use super::grid::Grid;
use super::keys::{pick_ranks, to_key};
use crate::simd::vectorized;
use crate::workers::memory::{self, TryGrow};
use crate::{Error, Result};

/// The most buckets that 16 bits can number.
const MOST_BUCKETS: usize = 1 << 16;

/// A grid has one bucket for this many values, so that it is small beside them.
const VALUES_A_BUCKET: usize = 16;

/// At most one value in this many is held: an eighth of the memory of a float32 input.
const HELD_SHARE: usize = 16;

/// However few the values, this many may be held.
const ALWAYS_HELD: usize = 1 << 10;

/// Buckets are found for this many values at a time, on the stack.
const STRIP: usize = 512;

/// All the values within an extent, which hold some of the ranks.
#[derive(Debug, Clone)]
struct Interval {
    extent: Extent,
    /// The ranks of its values among all values.
    covers: Range<usize>,
    /// Which of the wanted ranks those include.
    wanted: Range<usize>,
}

impl Interval {
    fn bucket_count(&self) -> usize {
        (self.covers.len() / VALUES_A_BUCKET).next_power_of_two().clamp(2, MOST_BUCKETS)
    }

    /// Calls `visit` with each of `values` that lies in the interval, and its bucket.
    #[inline]
    fn for_each_member(&self, values: &[f64], mut visit: impl FnMut(f64, usize)) {
        let Extent { min, max } = self.extent;
        let grid = Grid::new(self.extent, self.bucket_count());
        let mut buckets = [0; STRIP];
        for strip in values.chunks(STRIP) {
            vectorized!(simd => grid.locate(simd, strip, &mut buckets));
            for (&value, &bucket) in strip.iter().zip(&buckets) {
                if (min <= value) & (value <= max) {
                    visit(value, bucket.into());
                }
            }
        }
    }
}

/// A bucket that holds a rank. Its extent is learnt as its values go by.
struct Target {
    interval: Interval,
    /// Its values so far. It has no capacity if there is no room for them.
    keys: Vec<i64>,
}

impl Target {
    #[inline]
    fn take(&mut self, value: f64) {
        self.interval.extent = self.interval.extent.with(value);
        if self.keys.len() < self.keys.capacity() {
            self.keys.push(to_key(value));
        }
    }
}

enum Pass {
    Count { interval: Interval, histogram: Vec<usize> },
    Collect { interval: Interval, target_of_bucket: Vec<u16>, targets: Vec<Target> },
    Done,
}

/// The search. Until [`RankSearch::found`] gives the result, pass every value to
/// [`RankSearch::take`], in any order, and then call [`RankSearch::finish_pass`].
pub(super) struct RankSearch {
    ranks: Vec<usize>,
    found: Vec<f64>,
    most_held: usize,
    pass: Pass,
    waiting: Vec<Interval>,
}

impl RankSearch {
    /// A search among `count` values within `extent`, for ranks that do not fall.
    pub fn new(extent: Extent, count: usize, ranks: Vec<usize>) -> Result<Self> {
        let mut search = RankSearch {
            found: vec![extent.min; ranks.len()],
            most_held: (count / HELD_SHARE).max(ALWAYS_HELD),
            pass: Pass::Done,
            waiting: Vec::new(),
            ranks,
        };
        if extent.min < extent.max {
            search.waiting.push(Interval {
                extent,
                covers: 0..count,
                wanted: 0..search.ranks.len(),
            });
        }
        search.pass = search.count_next()?;
        Ok(search)
    }

    pub fn found(&self) -> Option<&[f64]> {
        matches!(self.pass, Pass::Done).then_some(&self.found)
    }

    pub fn take(&mut self, values: &[f64]) {
        match &mut self.pass {
            Pass::Count { interval, histogram } => {
                let histogram = histogram.as_mut_slice();
                interval.for_each_member(values, |_, bucket| histogram[bucket] += 1);
            }
            Pass::Collect { interval, target_of_bucket, targets } => {
                let target_of_bucket = target_of_bucket.as_slice();
                let targets = targets.as_mut_slice();
                interval.for_each_member(values, |value, bucket| {
                    if let Some(target) = targets.get_mut(usize::from(target_of_bucket[bucket])) {
                        target.take(value);
                    }
                });
            }
            Pass::Done => {}
        }
    }

    pub fn finish_pass(&mut self) -> Result<()> {
        self.pass = match std::mem::replace(&mut self.pass, Pass::Done) {
            Pass::Count { interval, histogram } => self.choose_targets(interval, &histogram)?,
            Pass::Collect { interval, targets, .. } => {
                self.settle(&interval, targets)?;
                self.count_next()?
            }
            Pass::Done => Pass::Done,
        };
        Ok(())
    }

    fn count_next(&mut self) -> Result<Pass> {
        let Some(interval) = self.waiting.pop() else { return Ok(Pass::Done) };
        Ok(Pass::Count { histogram: memory::zeros(interval.bucket_count())?, interval })
    }

    fn choose_targets(&self, interval: Interval, histogram: &[usize]) -> Result<Pass> {
        if histogram.iter().sum::<usize>() != interval.covers.len() {
            return Err(input_changed());
        }
        let mut target_of_bucket = memory::filled(u16::MAX, histogram.len())?;
        let mut targets = Vec::new();
        let mut room = self.most_held;
        let mut covers = interval.covers.start..interval.covers.start;
        let mut wanted = interval.wanted.start..interval.wanted.start;
        for (bucket, &count) in histogram.iter().enumerate() {
            covers = covers.end..covers.end + count;
            let inside = self.ranks[wanted.end..].iter().take_while(|&&rank| rank < covers.end);
            wanted = wanted.end..wanted.end + inside.count();
            if wanted.is_empty() {
                continue;
            }
            let held = if count <= room { count } else { 0 };
            room -= held;
            target_of_bucket[bucket] = targets.len() as u16;
            let interval =
                Interval { extent: Extent::EMPTY, covers: covers.clone(), wanted: wanted.clone() };
            targets.try_push(Target { interval, keys: memory::with_capacity(held)? })?;
        }
        Ok(Pass::Collect { interval, target_of_bucket, targets })
    }

    /// Finds the ranks of the targets that were held or are all one value; the rest must wait.
    fn settle(&mut self, searched: &Interval, targets: Vec<Target>) -> Result<()> {
        let mut unsettled: Vec<Interval> = Vec::new();
        for Target { interval, mut keys } in targets {
            let found = &mut self.found[interval.wanted.clone()];
            if interval.extent.min == interval.extent.max {
                found.fill(interval.extent.min);
            } else if keys.len() == interval.covers.len() {
                pick_ranks(&mut keys, interval.covers.start, &self.ranks[interval.wanted], found);
            } else if interval.extent == Extent::EMPTY || interval.extent == searched.extent {
                return Err(input_changed());
            } else {
                self.defer(interval, &mut unsettled);
            }
        }
        self.waiting.append(&mut unsettled);
        Ok(())
    }

    /// Neighbours that can be held together are searched together, which bounds the passes.
    fn defer(&self, next: Interval, unsettled: &mut Vec<Interval>) {
        match unsettled.last_mut() {
            Some(last) if next.covers.end - last.covers.start <= self.most_held => {
                last.extent = last.extent.union(next.extent);
                last.covers.end = next.covers.end;
                last.wanted.end = next.wanted.end;
            }
            _ => unsettled.push(next),
        }
    }
}

fn input_changed() -> Error {
    Error::Invalid("the input changed while it was being read".into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{awkward_series, seeded, sorted_at};

    fn check_against_sorting(values: &[f64], bins: usize, most_held: usize) {
        let ranks: Vec<_> = (1..bins).map(|edge| edge * (values.len() - 1) / bins).collect();
        let extent = Extent::of(values).unwrap();
        let mut search = RankSearch::new(extent, values.len(), ranks.clone()).unwrap();
        search.most_held = most_held;
        while search.found().is_none() {
            values.chunks(77).for_each(|piece| search.take(piece));
            search.finish_pass().unwrap();
        }
        assert_eq!(search.found().unwrap(), sorted_at(values, &ranks));
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn agrees_with_sorting(
            values in awkward_series(1..600),
            bins in 2..40_usize,
            held in 0..99_usize,
        ) {
            check_against_sorting(&values, bins, held);
        }
    }

    #[test]
    fn values_that_change_between_passes_are_an_error() {
        let mut search = RankSearch::new(Extent { min: 0.0, max: 2.0 }, 3, vec![1]).unwrap();
        search.take(&[0.0, 9.0, 2.0]);
        assert_eq!(search.finish_pass(), Err(input_changed()));
    }
}
