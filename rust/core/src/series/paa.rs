//! A batch reduced to its segments' means, as a result of its own.

use super::batch::Batch;
use super::means::Means;
use super::samples::Samples;
use super::segments::Segments;
use crate::error::ensure;
use crate::workers::Cancellation;
use crate::{Result, Workers};

/// The means of this many segments are found at a time, so that working memory stays small.
const SEGMENTS_AT_ONCE: usize = 1 << 16;

/// Roughly the nanoseconds that a series takes, beyond one for each point read or written.
const COST_A_SERIES: usize = 40;

/// A type that means can be stored in: `f64` or `f32`.
pub trait Float: Send {
    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;
}

impl Float for f64 {
    fn nearest(value: f64) -> f64 {
        value
    }
}

impl Float for f32 {
    fn nearest(value: f64) -> f32 {
        value as f32
    }
}

#[derive(Default)]
struct Reducer {
    segments: Segments,
    means: Means,
}

impl Reducer {
    fn reduce<T: Float>(
        &mut self,
        samples: &dyn Samples,
        out: &mut [T],
        cancellation: &Cancellation,
    ) -> Result<()> {
        let size = out.len();
        for (index, out) in out.chunks_mut(SEGMENTS_AT_ONCE).enumerate() {
            let first = index * SEGMENTS_AT_ONCE;
            if first > 0 {
                cancellation.check()?;
            }
            self.segments.cut_run(samples.length(), size, first..first + out.len())?;
            samples.reduce(None, &self.segments, &mut self.means, cancellation)?;
            self.means.restore_units();
            for (to, &mean) in out.iter_mut().zip(self.means.values.iter()) {
                *to = T::nearest(mean);
            }
        }
        Ok(())
    }
}

/// Reduces or stretches every channel of every series to `size` points.
///
/// ```
/// use gramfield_core::{Workers, series::{Batch, paa}};
///
/// let values = ndarray::array![[[1.0, 3.0, 2.0, 6.0]]];
/// let mut means = [0.0_f64; 2];
/// paa(&Batch::new(values.view())?, 2, &mut means, &Workers::default())?;
/// assert_eq!(means, [2.0, 4.0]);
/// # Ok::<(), gramfield_core::Error>(())
/// ```
pub fn paa<T: Float>(batch: &Batch, size: usize, out: &mut [T], workers: &Workers) -> Result<()> {
    let channels = batch.channels();
    ensure!((1..=i32::MAX as usize).contains(&size), "size must be from 1 to {}", i32::MAX);
    ensure!(out.len() == batch.count() * channels * size, "out has the wrong size");
    let cost = COST_A_SERIES + batch.longest() + size;
    workers.fill_rows(out, size, cost, |state: &mut (_, Reducer), row, out, cancellation| {
        let (buffer, reducer) = state;
        batch.with_samples(row / channels, row % channels, buffer, cancellation, |samples| {
            reducer.reduce(samples, out, cancellation)
        })
    })
}
