//! Sorting values into bins. A value equal to an edge goes to the lower bin.

use fearless_simd::{f64x8, i64x8, prelude::*};
use statrs::distribution::{ContinuousCDF, Normal};

use super::batch::PerChannel;
use super::extent::Extent;
use super::quantiles::{RankScratch, select_ranks};
use crate::Result;
use crate::error::ensure;
use crate::simd::{map_to_u16, vector_bits, vectorized};
use crate::workers::memory::TryGrow;

/// The most bins: the transition matrix grows with their square.
pub const MAX_BINS: usize = 1024;

/// Comparing a vector of values with every edge beats a binary search for each value, as long as
/// the vector has more than this many bits for each edge. It was found by timing.
const BITS_PER_COMPARED_EDGE: usize = 8;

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
        check_count(bins)?;
        let edges = (1..bins).map(|k| Normal::standard().inverse_cdf(k as f64 / bins as f64));
        Ok(Binning::Fixed(PerChannel::all(edges.collect())))
    }

    /// The number of bins.
    #[inline]
    pub fn count(&self) -> usize {
        match self {
            Binning::Quantile(bins) | Binning::Uniform(bins) => *bins,
            Binning::Fixed(edges) => edges.0.first().map_or(0, |edges| edges.len() + 1),
        }
    }

    pub(crate) fn check(&self, channels: usize) -> Result<()> {
        let bins = self.count();
        let Binning::Fixed(rows) = self else { return check_count(bins) };
        ensure!(
            (2..=MAX_BINS).contains(&bins),
            option = "bin_edges",
            "must make from 2 to {MAX_BINS} bins, got {bins}"
        );
        for edges in &rows.0 {
            ensure!(
                edges.len() + 1 == bins && Extent::of(edges).is_some() && edges.is_sorted(),
                option = "bin_edges",
                "must be finite, in rising order and equally many for every channel, got {edges:?}"
            );
        }
        rows.check("bin_edges", channels)
    }
}

fn check_count(bins: usize) -> Result<()> {
    ensure!(
        (2..=MAX_BINS).contains(&bins),
        option = "n_bins",
        "must be from 2 to {MAX_BINS}, got {bins}"
    );
    Ok(())
}

/// The rank of the value that is quantile edge `edge`. Both count from 0.
#[inline]
pub(crate) fn quantile_rank(edge: usize, bins: usize, length: usize) -> usize {
    (edge + 1) * (length - 1) / bins
}

/// If ties put every quantile at the maximum, one bin would hide that the series varies. The
/// maximum then gets a bin of its own.
pub(super) fn set_maximum_apart(quantiles: &mut [f64], extent: Extent) {
    if quantiles[0] == extent.max && extent.min < extent.max {
        quantiles.fill(extent.max.next_down());
    }
}

/// Uniform edge `edge`, counting from 0.
pub(crate) fn uniform_edge(edge: usize, bins: usize, extent: Extent) -> f64 {
    // A value that misses an edge by this share of the extent missed it by rounding alone.
    const FORGIVEN: f64 = 1e-12;
    let factor = extent.safe_factor();
    let scaled = extent.scaled(factor);
    let height = scaled.width() * ((edge + 1) as f64 / bins as f64 + FORGIVEN);
    let nearest = (scaled.min + height) / factor;
    // Under a large offset, rounding up could carry the edge onto the next value.
    if nearest * factor - scaled.min > height { nearest.next_down() } else { nearest }
}

/// Finds a series' edges and bins, in reusable memory.
#[derive(Default)]
pub(crate) struct Binner {
    pub edges: Vec<f64>,
    /// The bin of each value.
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
    ) -> Result<()> {
        self.edges.clear();
        match *binning {
            Binning::Quantile(bins) => {
                let ranks = (0..bins - 1).map(|edge| quantile_rank(edge, bins, values.len()));
                select_ranks(values, extent, ranks, &mut self.ranks, &mut self.edges)?;
                set_maximum_apart(&mut self.edges, extent);
            }
            Binning::Uniform(bins) => {
                self.edges.extend((0..bins - 1).map(|edge| uniform_edge(edge, bins, extent)));
            }
            Binning::Fixed(ref edges) => self.edges.extend(edges.get(channel)),
        }
        Ok(())
    }

    /// Sets `bins` to the number of edges below each value.
    pub fn assign(&mut self, values: &[f64]) -> Result<()> {
        let Binner { edges, bins, .. } = self;
        bins.try_resize(values.len(), 0)?;
        if values.len() >= 8 && edges.len() * BITS_PER_COMPARED_EDGE < vector_bits() {
            vectorized!(simd => assign_by_comparing(simd, edges, values, bins));
        } else {
            for (bin, &value) in bins.iter_mut().zip(values) {
                *bin = edges.partition_point(|&edge| edge < value) as u16;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn assign_by_comparing<S: Simd>(simd: S, edges: &[f64], values: &[f64], bins: &mut [u16]) {
    map_to_u16(
        simd,
        values,
        bins,
        #[inline(always)]
        |values| count_below(edges, values),
    );
}

#[inline(always)]
fn count_below<S: Simd>(edges: &[f64], values: f64x8<S>) -> i64x8<S> {
    let mut count = i64x8::splat(values.simd, 0);
    for &edge in edges {
        count = values.simd_gt(edge).select(count + 1, count);
    }
    count
}
