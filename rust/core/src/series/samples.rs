//! What the fields need from one channel of one series, however it is held.

use std::ops::Range;

use super::bins::Binning;
use super::counts::{Counter, Counts};
use super::extent::Extent;
use super::means::Means;
use super::segments::Segments;
use crate::workers::Cancellation;
use crate::{Error, Place, Result};

/// One channel of one series. A [`Series`] is all in memory, a long one is read in pieces, and a
/// stream's window keeps its sums and counts up to date.
pub(crate) trait Samples: Sync {
    fn length(&self) -> usize;

    /// The place of the first value.
    fn start(&self) -> Place;

    /// Visits, in order, pieces that cover `time` and may reach beyond it.
    fn for_each_piece(
        &self,
        time: Range<usize>,
        cancellation: &Cancellation,
        visit: &mut dyn FnMut(&Series) -> Result<()>,
    ) -> Result<()>;

    /// Sets `means` to those of the segments, with the values clipped to any `limits`.
    fn reduce(
        &self,
        limits: Option<Extent>,
        segments: &Segments,
        means: &mut Means,
        cancellation: &Cancellation,
    ) -> Result<()>;

    /// Bins the values and counts them. The result may be left in `counter`.
    fn count<'a>(
        &'a self,
        binning: &Binning,
        segments: &Segments,
        counter: &'a mut Counter,
        cancellation: &Cancellation,
    ) -> Result<&'a Counts>;

    fn find_extent(&self, cancellation: &Cancellation) -> Result<Extent> {
        let mut extent = Extent::EMPTY;
        self.for_each_piece(0..self.length(), cancellation, &mut |piece| {
            extent = extent.union(piece.extent);
            Ok(())
        })?;
        Ok(extent)
    }

    /// Refuses the first value within `time` whose magnitude is over `limit`, if there is one.
    fn refuse_over(
        &self,
        limit: f64,
        time: Range<usize>,
        advice: &'static str,
        cancellation: &Cancellation,
    ) -> Result<()> {
        self.for_each_piece(time.clone(), cancellation, &mut |piece| {
            let offset = piece.start.position - self.start().position;
            let end = piece.values.len().min(time.end - offset);
            let mut positions = time.start.saturating_sub(offset)..end;
            match positions.find(|&position| piece.values[position].abs() > limit) {
                Some(position) => Err(piece.refuse(position, advice)),
                None => Ok(()),
            }
        })
    }
}

/// One channel of one series, or a piece of it: contiguous, finite and not empty.
#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    pub values: &'a [f64],
    pub extent: Extent,
    /// The place of the first value.
    pub start: Place,
}

impl Series<'_> {
    /// The error for the value at a position.
    pub fn refuse(&self, position: usize, advice: &'static str) -> Error {
        let place = Place { position: self.start.position + position, ..self.start };
        Error::BadValue { value: self.values[position], place, advice }
    }
}

impl Samples for Series<'_> {
    #[inline]
    fn length(&self) -> usize {
        self.values.len()
    }

    #[inline]
    fn start(&self) -> Place {
        self.start
    }

    fn for_each_piece(
        &self,
        _: Range<usize>,
        _: &Cancellation,
        visit: &mut dyn FnMut(&Series) -> Result<()>,
    ) -> Result<()> {
        visit(self)
    }

    #[inline(always)]
    fn reduce(
        &self,
        limits: Option<Extent>,
        segments: &Segments,
        means: &mut Means,
        _: &Cancellation,
    ) -> Result<()> {
        means.reduce(self.values, self.extent, limits, segments)
    }

    fn count<'a>(
        &'a self,
        binning: &Binning,
        segments: &Segments,
        counter: &'a mut Counter,
        _: &Cancellation,
    ) -> Result<&'a Counts> {
        counter.binner.find_edges(binning, self.values, self.extent, self.start.channel)?;
        counter.counts.reset(binning.count(), segments)?;
        counter.add(self.values, 0, segments)?;
        Ok(&counter.counts)
    }
}
