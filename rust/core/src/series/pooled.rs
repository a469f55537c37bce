//! The limits and bin edges of values that are read a piece at a time: one long series, or all the
//! series of a training set pooled together.

use super::batch::Batch;
use super::bins::{Binner, Binning, quantile_rank, set_maximum_apart, uniform_edge};
use super::extent::Extent;
use super::quantiles::RankSearch;
use super::samples::Series;
use crate::error::ensure;
use crate::workers::Cancellation;
use crate::workers::memory::{self, TryGrow};
use crate::{Result, Workers};

/// Roughly the nanoseconds that a point takes in one pass of the search for edges.
const COST_PER_POINT: usize = 2;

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
        let cost = COST_PER_POINT * batch.count() * batch.longest();
        workers.fill_rows(&mut self.searches, 1, cost, |buffer, channel, search, cancellation| {
            for_each_piece(batch, channel, buffer, cancellation, |piece| {
                search[0].take(piece.values, piece.extent)
            })
        })
    }

    /// Ends a pass over all the batches.
    pub fn finish_pass(&mut self, workers: &Workers) -> Result<()> {
        let cost = COST_PER_POINT * self.searches.first().map_or(0, EdgeSearch::count);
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

enum Stage {
    /// The first pass finds the extent and the number of the values.
    Surveying,
    Ranking(RankSearch),
    Done(Vec<f64>),
}

/// Finds one channel's bin edges. Until [`EdgeSearch::edges`] gives the result, pass every piece to
/// [`EdgeSearch::take`], and then call [`EdgeSearch::finish_pass`].
pub(super) struct EdgeSearch {
    extent: Extent,
    count: usize,
    /// The values of the first pass, while there are at most `most_held`. If all of them fit, no
    /// other pass is needed.
    held: Vec<f64>,
    most_held: usize,
    stage: Stage,
}

impl EdgeSearch {
    pub fn new(most_held: usize) -> Self {
        EdgeSearch {
            extent: Extent::EMPTY,
            count: 0,
            held: Vec::new(),
            most_held,
            stage: Stage::Surveying,
        }
    }

    /// The number of values in the first pass.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn edges(&self) -> Option<&[f64]> {
        match &self.stage {
            Stage::Done(edges) => Some(edges),
            Stage::Surveying | Stage::Ranking(_) => None,
        }
    }

    pub fn take(&mut self, values: &[f64], extent: Extent) -> Result<()> {
        match &mut self.stage {
            Stage::Surveying => {
                self.extent = self.extent.union(extent);
                self.count += values.len();
                if self.count <= self.most_held {
                    self.held.make_room(values.len())?;
                    self.held.extend_from_slice(values);
                } else {
                    self.held = Vec::new();
                }
            }
            Stage::Ranking(search) => search.take(values),
            Stage::Done(_) => {}
        }
        Ok(())
    }

    pub fn finish_pass(&mut self, binning: &Binning, channel: usize) -> Result<()> {
        match &mut self.stage {
            Stage::Surveying => self.stage = self.after_survey(binning, channel)?,
            Stage::Ranking(search) => search.finish_pass()?,
            Stage::Done(_) => {}
        }
        if let Stage::Ranking(search) = &self.stage
            && let Some(quantiles) = search.found()
        {
            let mut edges = quantiles.to_vec();
            set_maximum_apart(&mut edges, self.extent);
            self.stage = Stage::Done(edges);
        }
        Ok(())
    }

    fn after_survey(&self, binning: &Binning, channel: usize) -> Result<Stage> {
        ensure!(self.count > 0, "bin edges cannot be learnt from no series");
        if self.held.len() == self.count {
            let mut binner = Binner::default();
            binner.find_edges(binning, &self.held, self.extent, channel)?;
            return Ok(Stage::Done(binner.edges));
        }
        Ok(match *binning {
            Binning::Quantile(bins) => {
                let ranks = (0..bins - 1).map(|edge| quantile_rank(edge, bins, self.count));
                Stage::Ranking(RankSearch::new(self.extent, self.count, ranks.collect())?)
            }
            Binning::Uniform(bins) => Stage::Done(
                (0..bins - 1).map(|edge| uniform_edge(edge, bins, self.extent)).collect(),
            ),
            Binning::Fixed(ref edges) => Stage::Done(edges.get(channel).clone()),
        })
    }
}
