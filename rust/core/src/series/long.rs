//! A series that is too long to copy, or to read twice from main memory.
//!
//! It is read in pieces that fit in the fastest cache, each converted, filled and checked as it
//! comes. Idle threads share the work, a stretch of many pieces at a time.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::batch::Values;
use super::bins::Binning;
use super::counts::{Counter, Counts};
use super::extent::Extent;
use super::gaps::{self, Anchor, Neighbours};
use super::means::{self, Means, Sum};
use super::pooled::EdgeSearch;
use super::samples::{Samples, Series};
use super::segments::Segments;
use crate::simd::vectorized;
use crate::workers::Cancellation;
use crate::workers::memory::{self, TryGrow};
use crate::{Place, Result};

/// A series with more points than this is long. A copy of a shorter one takes at most 2 MiB.
pub(super) const LONG: usize = 1 << 18;

/// The points in a piece: 16 KiB as `f64`.
const PIECE: usize = 1 << 11;

/// The points in a stretch: enough that merging its result costs little.
const STRETCH: usize = 1 << 18;

/// The points that one thread sums, and that it bins and counts, in a nanosecond, roughly.
const SUMMED_PER_NANOSECOND: usize = 3;
const COUNTED_PER_NANOSECOND: usize = 1;

pub(super) struct LongSeries<'a> {
    values: Values<'a>,
    row: usize,
    /// Where the series lies in its row.
    time: Range<usize>,
    start: Place,
    /// If gaps are filled, the nearest samples on either side of each piece.
    neighbours: Option<Vec<Neighbours>>,
}

/// What one stretch adds to a run of segments.
struct PartialSums {
    segments: Range<usize>,
    sums: Vec<Sum>,
    extent: Extent,
}

impl<'a> LongSeries<'a> {
    pub fn new(values: Values<'a>, row: usize, time: Range<usize>, start: Place) -> Self {
        LongSeries { values, row, time, start, neighbours: None }
    }

    /// Has gaps filled from now on. A gap may span many pieces, so its ends are looked up once.
    pub fn allow_gaps(&mut self, cancellation: &Cancellation) -> Result<()> {
        let pieces = pieces_covering(&(0..self.length()));
        let mut neighbours = memory::filled(Neighbours::default(), pieces.len())?;
        let mut buffer = Vec::new();
        let mut latest = None;
        let mut first_without_after = 0;
        for piece in pieces {
            if piece % (STRETCH / PIECE) == 0 {
                cancellation.check()?;
            }
            neighbours[piece].before = latest;
            let values = self.read_raw(piece, &mut buffer)?;
            if Extent::of(values).is_none() {
                gaps::check_finite(values, self.place_of(piece), true)?;
            }
            let anchors = values
                .iter()
                .enumerate()
                .map(|(offset, &value)| Anchor { time: piece * PIECE + offset, value });
            let mut anchors = anchors.filter(|anchor| !anchor.value.is_nan());
            let Some(first) = anchors.next() else { continue };
            for earlier in &mut neighbours[first_without_after..piece] {
                earlier.after = Some(first);
            }
            first_without_after = piece;
            latest = anchors.next_back().or(Some(first));
        }
        self.neighbours = Some(neighbours);
        Ok(())
    }

    fn time_of(&self, piece: usize) -> Range<usize> {
        piece * PIECE..self.length().min((piece + 1) * PIECE)
    }

    fn place_of(&self, piece: usize) -> Place {
        Place { position: self.start.position + piece * PIECE, ..self.start }
    }

    fn borrow(&self, piece: usize) -> Option<&'a [f64]> {
        let whole = self.values.borrow(self.row, self.start.channel, self.time.clone())?;
        Some(&whole[self.time_of(piece)])
    }

    fn copy(&self, piece: usize, buffer: &mut Vec<f64>) -> Result<()> {
        let time = self.time_of(piece);
        buffer.try_resize(time.len(), 0.0)?;
        self.values.copy(self.row, self.start.channel, self.time.start + time.start, buffer);
        Ok(())
    }

    /// A piece as it stands, with any values that are not finite.
    fn read_raw<'b>(&'b self, piece: usize, buffer: &'b mut Vec<f64>) -> Result<&'b [f64]> {
        if let Some(values) = self.borrow(piece) {
            return Ok(values);
        }
        self.copy(piece, buffer)?;
        Ok(buffer)
    }

    fn read<'b>(&'b self, piece: usize, buffer: &'b mut Vec<f64>) -> Result<Series<'b>> {
        let start = self.place_of(piece);
        if let Some(values) = self.borrow(piece)
            && let Some(extent) = Extent::of(values)
        {
            return Ok(Series { values, extent, start });
        }
        self.copy(piece, buffer)?;
        if let Some(extent) = Extent::of(buffer) {
            return Ok(Series { values: buffer, extent, start });
        }
        gaps::check_finite(buffer, start, self.neighbours.is_some())?;
        if let Some(neighbours) = &self.neighbours {
            gaps::interpolate_piece(buffer, piece * PIECE, neighbours[piece]);
        }
        let extent = Extent::of(buffer).ok_or(gaps::all_missing(self.start))?;
        Ok(Series { values: buffer, extent, start })
    }

    /// Runs `work` on the pieces of each stretch of `time`, and returns the results in order.
    fn map_stretches<T: Send>(
        &self,
        time: &Range<usize>,
        nanoseconds: usize,
        cancellation: &Cancellation,
        work: impl Fn(Range<usize>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let pieces = pieces_covering(time);
        let firsts = pieces.clone().step_by(STRETCH / PIECE);
        let mut results: Vec<_> = firsts.clone().map(|_| None).collect();
        cancellation.share(nanoseconds, firsts.zip(&mut results), |(first, result)| {
            *result = Some(work(first..pieces.end.min(first + STRETCH / PIECE)));
        })?;
        results.into_iter().flatten().collect()
    }

    /// The segments' sums, and the extent of what was summed. With `limits`, the values are
    /// clipped and multiplied by the limits' safe factor.
    fn sum(
        &self,
        limits: Option<Extent>,
        segments: &Segments,
        cancellation: &Cancellation,
    ) -> Result<(Vec<Sum>, Extent)> {
        let time = segments.span();
        let cost = time.len() / SUMMED_PER_NANOSECOND;
        let stretches = self.map_stretches(&time, cost, cancellation, |pieces| {
            self.sum_stretch(pieces, limits, segments)
        })?;
        let mut sums = memory::filled(Sum::default(), segments.count())?;
        let mut extent = Extent::EMPTY;
        for stretch in stretches {
            for (total, sum) in sums[stretch.segments].iter_mut().zip(stretch.sums) {
                *total = *total + sum;
            }
            extent = extent.union(stretch.extent);
        }
        Ok((sums, extent))
    }

    fn sum_stretch(
        &self,
        pieces: Range<usize>,
        limits: Option<Extent>,
        segments: &Segments,
    ) -> Result<PartialSums> {
        let run = segments.touching(&(pieces.start * PIECE..pieces.end * PIECE));
        let mut sums = memory::filled(Sum::default(), run.len())?;
        let mut extent = Extent::EMPTY;
        let mut buffer = Vec::new();
        let mut conditioned = Vec::new();
        for piece in pieces {
            let time = self.time_of(piece);
            let touched = segments.touching(&time);
            let sums = &mut sums[touched.start - run.start..];
            let ranges = &segments.ranges()[touched];
            let series = self.read(piece, &mut buffer)?;
            extent = extent.union(series.extent);
            let mut values = series.values;
            let mut magnitude = series.extent.magnitude();
            if let Some(limits) = limits {
                means::condition(values, limits, &mut conditioned)?;
                values = &conditioned;
                magnitude = limits.magnitude() * limits.safe_factor();
            }
            vectorized!(simd => means::add_piece(simd, values, &time, magnitude, ranges, sums));
        }
        Ok(PartialSums { segments: run, sums, extent })
    }

    fn find_edges(&self, binning: &Binning, cancellation: &Cancellation) -> Result<Vec<f64>> {
        let mut search = EdgeSearch::new(0);
        loop {
            if let Some(edges) = search.edges() {
                return Ok(edges.to_vec());
            }
            self.for_each_piece(0..self.length(), cancellation, &mut |piece| {
                search.take(piece.values, piece.extent)
            })?;
            search.finish_pass(binning, self.start.channel)?;
        }
    }

    /// Adds a stretch to `total`, and returns the bins of its first and last point.
    fn count_stretch(
        &self,
        pieces: Range<usize>,
        edges: &[f64],
        segments: &Segments,
        total: &Mutex<&mut Counts>,
    ) -> Result<[u16; 2]> {
        let bins = edges.len() + 1;
        let mut counter = Counter::default();
        counter.binner.edges = edges.to_vec();
        counter.counts.reset(bins, segments)?;
        let mut buffer = Vec::new();
        let mut ends = Vec::new();
        for piece in pieces {
            counter.add(self.read(piece, &mut buffer)?.values, piece * PIECE, segments)?;
            let binned = &counter.binner.bins;
            ends.push([binned[0], binned[binned.len() - 1]]);
        }
        add_steps_between(&ends, bins, &mut counter.counts);
        total.lock().unwrap_or_else(PoisonError::into_inner).add(&counter.counts);
        Ok([ends[0][0], ends[ends.len() - 1][1]])
    }
}

fn pieces_covering(time: &Range<usize>) -> Range<usize> {
    time.start / PIECE..time.end.div_ceil(PIECE)
}

/// Adds the step from each part of a series to the next, given each one's first and last bin.
fn add_steps_between(ends: &[[u16; 2]], bins: usize, counts: &mut Counts) {
    for pair in ends.windows(2) {
        counts.add_steps(&[pair[0][1], pair[1][0]], bins);
    }
}

impl Samples for LongSeries<'_> {
    fn length(&self) -> usize {
        self.time.len()
    }

    fn start(&self) -> Place {
        self.start
    }

    fn for_each_piece(
        &self,
        time: Range<usize>,
        cancellation: &Cancellation,
        visit: &mut dyn FnMut(&Series) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        for piece in pieces_covering(&time) {
            if piece % (STRETCH / PIECE) == 0 {
                cancellation.check()?;
            }
            visit(&self.read(piece, &mut buffer)?)?;
        }
        Ok(())
    }

    fn reduce(
        &self,
        limits: Option<Extent>,
        segments: &Segments,
        means: &mut Means,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let (mut sums, extent) = self.sum(limits, segments, cancellation)?;
        if limits.is_none() && extent.safe_factor() != 1.0 {
            // Only now is it known that the values are so extreme that they had to be rescaled.
            (sums, _) = self.sum(Some(extent), segments, cancellation)?;
        }
        means.adopt(sums.into_iter(), limits.unwrap_or(extent), segments)
    }

    fn count<'a>(
        &'a self,
        binning: &Binning,
        segments: &Segments,
        counter: &'a mut Counter,
        cancellation: &Cancellation,
    ) -> Result<&'a Counts> {
        let edges = self.find_edges(binning, cancellation)?;
        counter.counts.reset(binning.count(), segments)?;
        let total = Mutex::new(&mut counter.counts);
        let cost = self.length() / COUNTED_PER_NANOSECOND;
        let ends = self.map_stretches(&(0..self.length()), cost, cancellation, |pieces| {
            self.count_stretch(pieces, &edges, segments, &total)
        })?;
        add_steps_between(&ends, binning.count(), &mut counter.counts);
        Ok(&counter.counts)
    }
}
