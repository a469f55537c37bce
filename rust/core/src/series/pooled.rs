//! What a training set fixes for later series: each channel's limits and bin edges.

use super::batch::Batch;
use super::bins::Binning;
use super::edge_search::EdgeSearch;
use super::extent::Extent;
use super::samples::Series;
use crate::error::ensure;
use crate::workers::Cancellation;
use crate::workers::memory;
use crate::{Result, Workers};

/// Roughly the nanoseconds that a point takes in one pass of the search for edges.
const COST_A_POINT: usize = 2;

/// Up to this many values over all the channels, 8 MiB, are held, and so need only one pass.
const MOST_HELD: usize = 1 << 20;

/// Looking for an interruption reads the clock, which takes as long as reading a short series.
const SERIES_BETWEEN_CHECKS: usize = 32;

/// Visits one channel of every series, a piece at a time.
fn for_each_piece(
    batch: &Batch,
    channel: usize,
    buffer: &mut Vec<f64>,
    cancellation: &Cancellation,
    mut visit: impl FnMut(&Series) -> Result<()>,
) -> Result<()> {
    for index in 0..batch.count() {
        if index % SERIES_BETWEEN_CHECKS == 0 {
            cancellation.check()?;
        }
        batch.with_samples(index, channel, buffer, cancellation, |samples| {
            samples.for_each_piece(0..samples.length(), cancellation, &mut visit)
        })?;
    }
    Ok(())
}

/// Each channel's least and greatest value over the whole batch.
pub fn channel_extents(batch: &Batch, workers: &Workers) -> Result<Vec<[f64; 2]>> {
    let mut extents = memory::filled([0.0; 2], batch.channels())?;
    let cost = batch.count() * batch.longest();
    workers.fill_rows(&mut extents, 1, cost, |buffer, channel, out, cancellation| {
        let mut extent = Extent::EMPTY;
        for_each_piece(batch, channel, buffer, cancellation, |piece| {
            extent = extent.union(piece.extent);
            Ok(())
        })?;
        out[0] = [extent.min, extent.max];
        Ok(())
    })?;
    Ok(extents)
}

/// Finds each channel's inner bin edges, with all the series of some batches taken as one.
///
/// The batches need not be in memory together. Until [`PooledEdges::edges`] gives the result,
/// pass each of them to [`PooledEdges::take`], and then call [`PooledEdges::finish_pass`].
pub struct PooledEdges {
    binning: Binning,
    searches: Vec<EdgeSearch>,
}

impl PooledEdges {
    /// Starts the first pass.
    pub fn new(binning: Binning, channels: usize) -> Result<Self> {
        binning.check(channels)?;
        let searches =
            memory::collect((0..channels).map(|_| EdgeSearch::new(MOST_HELD / channels)))?;
        Ok(PooledEdges { binning, searches })
    }

    /// Takes one of the batches.
    pub fn take(&mut self, batch: &Batch, workers: &Workers) -> Result<()> {
        ensure!(batch.channels() == self.searches.len(), "the batches have different channels");
        let cost = COST_A_POINT * batch.count() * batch.longest();
        workers.fill_rows(&mut self.searches, 1, cost, |buffer, channel, search, cancellation| {
            for_each_piece(batch, channel, buffer, cancellation, |piece| {
                search[0].take(piece.values, piece.extent)
            })
        })
    }

    /// Ends a pass over all the batches.
    pub fn finish_pass(&mut self, workers: &Workers) -> Result<()> {
        let cost = COST_A_POINT * self.searches.first().map_or(0, EdgeSearch::count);
        workers.fill_rows(&mut self.searches, 1, cost, |(), channel, search, _| {
            search[0].finish_pass(&self.binning, channel)
        })
    }

    /// One channel's edges after another, or `None` if another pass is needed.
    pub fn edges(&self) -> Result<Option<Vec<f64>>> {
        let mut all = memory::with_capacity(self.searches.len() * (self.binning.count() - 1))?;
        for search in &self.searches {
            let Some(edges) = search.edges() else { return Ok(None) };
            all.extend_from_slice(edges);
        }
        Ok(Some(all))
    }
}
