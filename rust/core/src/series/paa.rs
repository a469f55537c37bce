//! A batch reduced to its segments' means, as a result of its own.

use super::batch::Batch;
use super::means::Means;
use super::samples::Samples;
use super::segments::Segments;
use crate::error::ensure;
use crate::workers::{Cancellation, memory};
use crate::{Result, Workers};

/// A series with more segments than this is reduced a run of segments at a time, so that working
/// memory stays in the cache. Threads share the runs.
const MANY_SEGMENTS: usize = 1 << 16;
const SEGMENTS_PER_RUN: usize = 1 << 11;

/// Roughly the nanoseconds that a series takes, beyond one for each point read or written.
const COST_PER_SERIES: usize = 40;

const MEANS_OVERFLOW: &str = "the means overflow the dtype; rescale the input or use float64";

/// A type that means can be stored in: `f64` or `f32`.
pub trait Float: Send {
    /// The greatest finite value of this type.
    const CEILING: f64;

    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;
}

impl Float for f64 {
    const CEILING: f64 = f64::MAX;

    fn nearest(value: f64) -> f64 {
        value
    }
}

impl Float for f32 {
    const CEILING: f64 = f32::MAX as f64;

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
    /// Fills `out` with the means from number `first`, of `size` in all.
    fn reduce<T: Float>(
        &mut self,
        samples: &dyn Samples,
        size: usize,
        first: usize,
        out: &mut [T],
        cancellation: &Cancellation,
    ) -> Result<()> {
        self.segments.cut_run(samples.length(), size, first..first + out.len())?;
        samples.reduce(None, &self.segments, &mut self.means, cancellation)?;
        self.means.restore_units();
        let mut overflows = false;
        for (to, &mean) in out.iter_mut().zip(self.means.values.iter()) {
            *to = T::nearest(mean);
            overflows |= mean.abs() > T::CEILING;
        }
        if overflows {
            samples.refuse_over(T::CEILING, 0..samples.length(), MEANS_OVERFLOW, cancellation)?;
        }
        Ok(())
    }
}

fn reduce_in_runs<T: Float>(
    samples: &dyn Samples,
    out: &mut [T],
    cancellation: &Cancellation,
) -> Result<()> {
    let size = out.len();
    let mut outcomes = memory::filled(Ok(()), size.div_ceil(SEGMENTS_PER_RUN))?;
    let runs = out.chunks_mut(SEGMENTS_PER_RUN).zip(&mut outcomes).enumerate();
    cancellation.share(samples.length() + size, runs, |(run, (out, outcome))| {
        let first = run * SEGMENTS_PER_RUN;
        *outcome = Reducer::default().reduce(samples, size, first, out, &Cancellation::unchecked());
    })?;
    outcomes.into_iter().collect()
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
    let cost = COST_PER_SERIES + batch.longest() + size;
    workers.fill_rows(out, size, cost, |state: &mut (_, Reducer), row, out, cancellation| {
        let (buffer, reducer) = state;
        batch.with_samples(row / channels, row % channels, buffer, cancellation, |samples| {
            if size > MANY_SEGMENTS {
                reduce_in_runs(samples, out, cancellation)
            } else {
                reducer.reduce(samples, size, 0, out, cancellation)
            }
        })
    })
}
