//! The stretches of a series that the pixels of an image stand for.

use std::ops::Range;

use crate::Result;
use crate::workers::memory::TryGrow;

/// How a series is divided into segments.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Division {
    length: usize,
    count: usize,
    overlapping: bool,
}

impl Division {
    fn segment(self, index: usize) -> Range<usize> {
        let Division { length, count, overlapping } = self;
        if count >= length {
            let point = index * length / count;
            point..point + 1
        } else if overlapping && count > 1 {
            let width = length.div_ceil(count);
            let overlap_so_far = even_bound(index, count - 1, count * width - length);
            let start = index * width - overlap_so_far;
            start..start + width
        } else {
            even_bound(index, count, length)..even_bound(index + 1, count, length)
        }
    }
}

/// Bound `index` of `steps` even steps from 0 to `total`. It is rounded through floating point
/// as pyts rounds it, which is not always `index * total / steps`.
#[inline]
fn even_bound(index: usize, steps: usize, total: usize) -> usize {
    if index == steps {
        return total;
    }
    // Lengths fit in 32 bits, and those convert faster.
    let step = f64::from(total as u32) / f64::from(steps as u32);
    (f64::from(index as u32) * step) as u32 as usize
}

/// The segments of a series, or a run of them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Segments {
    division: Division,
    /// Which of the division's segments are listed.
    run: Range<usize>,
    ranges: Vec<Range<usize>>,
    /// The length of each range.
    sizes: Vec<f64>,
}

impl Segments {
    /// Cuts `length` points into `count` segments, unless they are already cut so.
    #[inline]
    pub fn cut(&mut self, length: usize, count: usize, overlapping: bool) -> Result<()> {
        self.list(Division { length, count, overlapping }, 0..count)
    }

    /// [`Segments::cut`] without overlap, listing only some of the segments.
    pub fn cut_run(&mut self, length: usize, count: usize, run: Range<usize>) -> Result<()> {
        self.list(Division { length, count, overlapping: false }, run)
    }

    #[inline]
    fn list(&mut self, division: Division, run: Range<usize>) -> Result<()> {
        if self.division == division && self.run == run {
            return Ok(());
        }
        self.list_afresh(division, run)
    }

    fn list_afresh(&mut self, division: Division, run: Range<usize>) -> Result<()> {
        // If memory runs out below, the next call must not take these for finished.
        self.division = Division::default();
        self.ranges.clear();
        self.ranges.try_extend(run.clone().map(|index| division.segment(index)))?;
        self.sizes.clear();
        self.sizes.try_extend(self.ranges.iter().map(|range| f64::from(range.len() as u32)))?;
        self.division = division;
        self.run = run;
        Ok(())
    }

    #[inline]
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    #[inline]
    pub fn sizes(&self) -> &[f64] {
        &self.sizes
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.ranges.len()
    }

    /// Whether every segment is a single point.
    #[inline]
    pub fn are_points(&self) -> bool {
        self.division.count >= self.division.length
    }

    /// The time that the listed segments cover.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        match (self.ranges.first(), self.ranges.last()) {
            (Some(first), Some(last)) => first.start..last.end,
            _ => 0..0,
        }
    }

    /// The numbers of the segments that have a point in a stretch of time.
    #[inline]
    pub fn touching(&self, time: &Range<usize>) -> Range<usize> {
        if time.len() == self.division.length {
            return 0..self.count();
        }
        let first = self.ranges.partition_point(|range| range.end <= time.start);
        let end = self.ranges.partition_point(|range| range.start < time.end);
        first..end
    }
}

/// The part of `segment` that lies in `time`, which it must touch, counted from the latter's start.
#[inline(always)]
pub(super) fn part_within(segment: &Range<usize>, time: &Range<usize>) -> Range<usize> {
    segment.start.saturating_sub(time.start)..segment.end.min(time.end) - time.start
}
