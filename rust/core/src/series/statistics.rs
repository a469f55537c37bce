//! Whole-batch results that are not images.

use super::bins::Binner;
use super::means::Means;
use super::segments::Segments;
use super::{Batch, Binning, Extent};
use crate::error::ensure;
use crate::{Result, Workers};

/// Reduces or stretches every channel of every series to `size` points.
///
/// ```
/// use gramfield_core::{Workers, series::{Batch, paa}};
///
/// let values = ndarray::array![[[1.0, 3.0, 2.0, 6.0]]];
/// let mut means = [0.0; 2];
/// paa(&Batch::new(values.view())?, 2, &mut means, &Workers::default())?;
/// assert_eq!(means, [2.0, 4.0]);
/// # Ok::<(), gramfield_core::Error>(())
/// ```
pub fn paa(batch: &Batch, size: usize, out: &mut [f64], workers: &Workers) -> Result<()> {
    let channels = batch.channels();
    ensure!((1..=i32::MAX as usize).contains(&size), "size must be from 1 to {}", i32::MAX);
    ensure!(out.len() == batch.count() * channels * size, "out has the wrong size");
    let cost = 40 + batch.longest() + size;
    workers.fill_rows(
        out,
        size,
        cost,
        |state: &mut (_, Segments, Means), index, row, cancellation| {
            let (buffer, segments, means) = state;
            let series =
                batch.read_shared(index / channels, index % channels, buffer, cancellation)?;
            segments.cut(series.values.len(), size, false);
            means.reduce(series.values, series.extent, false, segments, cancellation)?;
            row.iter_mut()
                .zip(means.values.iter())
                .for_each(|(to, &mean)| *to = means.restore(mean));
            Ok(())
        },
    )
}

/// Each channel's least and greatest value over the whole batch. A channel that never varies
/// gets a little room beside its value, so that the pair can serve as a fixed scale.
pub fn pooled_limits(batch: &Batch, workers: &Workers) -> Result<Vec<(f64, f64)>> {
    let mut limits = vec![(0.0, 0.0); batch.channels()];
    let cost = batch.count() * batch.longest();
    workers.fill_rows(&mut limits, 1, cost, |buffer, channel, out, cancellation| {
        let mut extent = Extent::EMPTY;
        for index in 0..batch.count() {
            cancellation.check()?;
            extent = extent.union(batch.read(index, channel, buffer)?.extent);
        }
        let Extent { min, max } = extent;
        out[0] = match min < max {
            true => (min, max),
            false => (min.min(f64::MAX / 2.0), (min + min.abs().max(1.0)).min(f64::MAX)),
        };
        Ok(())
    })?;
    Ok(limits)
}

/// Each channel's inner bin edges, with all series taken as one.
pub fn pooled_edges(batch: &Batch, binning: &Binning, workers: &Workers) -> Result<Vec<Vec<f64>>> {
    binning.check()?;
    binning.check_channels(batch.channels())?;
    let total = batch.count() * batch.longest();
    ensure!(batch.count() > 0, "bin edges cannot be learnt from no series");
    let mut edges = vec![Vec::new(); batch.channels()];
    workers.fill_rows(&mut edges, 1, 5 * total, |buffer, channel, out, cancellation| {
        let (mut pooled, mut extent) = (Vec::new(), Extent::EMPTY);
        for index in 0..batch.count() {
            cancellation.check()?;
            let series = batch.read(index, channel, buffer)?;
            ensure!(
                pooled.len() + series.values.len() <= u32::MAX as usize
                    && pooled.try_reserve(series.values.len()).is_ok(),
                "there are too many points to learn bin edges from; fit on a sample of the series"
            );
            pooled.extend_from_slice(series.values);
            extent = extent.union(series.extent);
        }
        let mut binner = Binner::default();
        binner.find_edges(binning, &pooled, extent, channel);
        out[0] = binner.edges;
        Ok(())
    })?;
    Ok(edges)
}
