//! Sorting values into bins. A value equal to an edge goes to the lower bin.

use statrs::distribution::{ContinuousCDF, Normal};

use super::{Extent, PerChannel, RankScratch, select_ranks};
use crate::Result;
use crate::error::ensure;
use crate::simd::vectorized;

/// The most bins: the transition matrix grows with their square.
pub const MAX_BINS: usize = 1024;

/// Where the edges between bins come from.
#[derive(Debug, Clone, PartialEq)]
pub enum Binning {
    /// This many bins with equal shares of each series.
    Quantile(usize),
    /// This many bins of equal width over each series.
    Uniform(usize),
    /// The given inner edges.
    Fixed(PerChannel<Vec<f64>>),
}

impl Binning {
    /// Bins with equal shares of the standard normal distribution.
    pub fn normal(bins: usize) -> Result<Self> {
        Binning::Quantile(bins).check()?;
        let edges = (1..bins).map(|k| Normal::standard().inverse_cdf(k as f64 / bins as f64));
        Ok(Binning::Fixed(PerChannel::all(edges.collect())))
    }

    /// The number of bins.
    pub fn count(&self) -> usize {
        match self {
            Binning::Quantile(bins) | Binning::Uniform(bins) => *bins,
            Binning::Fixed(edges) => edges.0.first().map_or(0, |edges| edges.len() + 1),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let bins = self.count();
        ensure!((2..=MAX_BINS).contains(&bins), "n_bins must be from 2 to {MAX_BINS}, got {bins}");
        if let Binning::Fixed(rows) = self {
            for edges in &rows.0 {
                ensure!(
                    edges.len() + 1 == bins && Extent::of(edges).is_some() && edges.is_sorted(),
                    "bin_edges must be finite, in rising order and equally many for every \
                     channel, got {edges:?}"
                );
            }
        }
        Ok(())
    }

    pub(crate) fn check_channels(&self, channels: usize) -> Result<()> {
        match self {
            Binning::Fixed(edges) => edges.check("bin_edges", channels),
            _ => Ok(()),
        }
    }
}

/// The rank, from 0, of the value that is quantile edge `edge`, from 0.
pub(crate) fn quantile_rank(edge: usize, bins: usize, length: usize) -> usize {
    (edge + 1) * (length - 1) / bins
}

/// Uniform edge `edge`, from 0.
pub(crate) fn uniform_edge(edge: usize, bins: usize, extent: Extent) -> f64 {
    // A value that misses an edge by rounding alone counts as on it, in any unit.
    const FORGIVEN: f64 = 1e-12;
    let unit = extent.unit();
    let Extent { min, max } = extent.scaled(unit);
    let height = (max - min) * ((edge + 1) as f64 / bins as f64 + FORGIVEN);
    let nearest = (min + height) / unit;
    // Under a large offset, rounding up could carry the edge onto the next value.
    if nearest * unit - min > height { nearest.next_down() } else { nearest }
}

/// Finds a series' edges and bins, in reusable memory.
#[derive(Default)]
pub(crate) struct Binner {
    pub edges: Vec<f64>,
    pub bins: Vec<u16>,
    ranks: RankScratch,
}

impl Binner {
    pub fn find_edges(
        &mut self,
        binning: &Binning,
        values: &[f64],
        extent: Extent,
        channel: usize,
    ) {
        self.edges.clear();
        match *binning {
            Binning::Quantile(bins) => {
                let ranks = (0..bins - 1).map(|edge| quantile_rank(edge, bins, values.len()));
                select_ranks(values, extent, ranks, &mut self.ranks, &mut self.edges);
                // One bin would hide that the series varies, so its maximum gets its own.
                if self.edges[0] == extent.max && extent.min < extent.max {
                    self.edges.fill(extent.max.next_down());
                }
            }
            Binning::Uniform(bins) => {
                self.edges.extend((0..bins - 1).map(|edge| uniform_edge(edge, bins, extent)));
            }
            Binning::Fixed(ref edges) => self.edges.extend(edges.get(channel)),
        }
    }

    /// Sets `bins` to the number of edges below each value.
    pub fn assign(&mut self, values: &[f64]) {
        const WIDTH: usize = 16;
        let Binner { edges, bins, .. } = self;
        bins.resize(values.len(), 0);
        if edges.len() >= 32 || values.len() < WIDTH {
            for (bin, &x) in bins.iter_mut().zip(values) {
                *bin = edges.partition_point(|&edge| edge < x) as u16;
            }
            return;
        }
        vectorized!(_ => for start in (0..values.len()).step_by(WIDTH) {
            // The last strip steps back to be whole.
            let start = start.min(values.len() - WIDTH);
            let strip = &values[start..start + WIDTH];
            let mut below = [0_u64; WIDTH];
            for &edge in edges.iter() {
                for lane in 0..WIDTH {
                    below[lane] += u64::from(edge < strip[lane]);
                }
            }
            for (bin, count) in bins[start..start + WIDTH].iter_mut().zip(below) {
                *bin = count as u16;
            }
        });
    }
}
