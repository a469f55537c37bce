//! Temporary, until a stream's channel implements `Samples` itself.

use std::ops::Range;

use super::options::Options;
use super::pixel::Pixel;
use super::summary::Summary;
use crate::series::counts::{Counter, Counts};
use crate::series::means::{Means, Sum};
use crate::series::segments::Segments;
use crate::series::{Binning, Extent, Samples, Series};
use crate::workers::Cancellation;
use crate::{Place, Result};

/// The sum of any segment of a series.
pub(crate) trait SegmentSums {
    fn sum(&self, segment: Range<usize>) -> Sum;
}

/// What a stream already knows of its window. Whatever is `None` is computed afresh.
pub(crate) struct Known<'a, T> {
    pub sums: Option<&'a T>,
    /// Sums of the values clipped to the fixed scale.
    pub clipped_sums: Option<&'a T>,
    pub counts: Option<&'a Counts>,
}

struct Maintained<'a, T> {
    series: Series<'a>,
    known: Known<'a, T>,
}

impl<T: SegmentSums> Samples for Maintained<'_, T> {
    fn length(&self) -> usize {
        self.series.length()
    }

    fn start(&self) -> Place {
        self.series.start
    }

    fn for_each_piece(
        &self,
        _: Range<usize>,
        _: &Cancellation,
        visit: &mut dyn FnMut(&Series) -> Result<()>,
    ) -> Result<()> {
        visit(&self.series)
    }

    fn reduce(
        &self,
        limits: Option<Extent>,
        segments: &Segments,
        means: &mut Means,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let extent = limits.unwrap_or(self.series.extent);
        let sums = if limits.is_some() { self.known.clipped_sums } else { self.known.sums };
        match sums {
            // The running sums are of the values as they came, which will not do for extreme ones.
            Some(sums) if extent.safe_factor() == 1.0 => {
                let sums = segments.ranges().iter().map(|segment| sums.sum(segment.clone()));
                means.adopt(sums, extent, segments)
            }
            _ => self.series.reduce(limits, segments, means, cancellation),
        }
    }

    fn count<'a>(
        &'a self,
        binning: &Binning,
        segments: &Segments,
        counter: &'a mut Counter,
        cancellation: &Cancellation,
    ) -> Result<&'a Counts> {
        match self.known.counts {
            Some(counts) => Ok(counts),
            None => self.series.count(binning, segments, counter, cancellation),
        }
    }
}

impl Summary {
    pub fn set<P: Pixel>(
        &mut self,
        options: &Options,
        series: &Series,
        _: usize,
        known: Known<impl SegmentSums>,
        cancellation: &Cancellation,
    ) -> Result<()> {
        self.compute::<P>(options, &Maintained { series: *series, known }, cancellation)
    }
}
