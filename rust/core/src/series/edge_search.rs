//! The bin edges of values that are read a piece at a time.

use super::bins::{Binner, Binning, quantile_rank, set_maximum_apart, uniform_edge};
use super::extent::Extent;
use super::rank_search::RankSearch;
use crate::Result;
use crate::error::ensure;
use crate::workers::memory::TryGrow;

enum Stage {
    /// The first pass finds the extent and the number of the values.
    Surveying,
    Ranking(RankSearch),
    Done(Vec<f64>),
}

/// The search. Until [`EdgeSearch::edges`] gives the result, pass every piece to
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
