//! Tracks in the plane as series of positions along a Hilbert curve.

use super::batch::Batch;
use super::extent::Extent;
use crate::error::ensure;
use crate::workers::memory;
use crate::{Result, Workers};

/// The highest order whose indices are all exact in an `f64`.
pub const MAX_ORDER: u8 = 26;

/// Roughly the nanoseconds that it takes to find one point's index.
const COST_PER_POINT: usize = 15;

/// A Hilbert curve over a box, from its lower left to its lower right.
#[derive(Debug, Clone, Copy)]
pub struct HilbertCurve {
    order: u8,
    sides: [Extent; 2],
}

impl HilbertCurve {
    /// A curve of `4^order` cells over the given ranges of x and y.
    pub fn new(order: usize, limits: [(f64, f64); 2]) -> Result<Self> {
        ensure!(
            (1..=MAX_ORDER.into()).contains(&order),
            option = "order",
            "must be from 1 to {MAX_ORDER}, got {order}"
        );
        ensure!(
            limits.iter().all(|&(min, max)| min.is_finite() && max.is_finite() && min < max),
            "the box must be finite and not empty, got {limits:?}"
        );
        Ok(Self { order: order as u8, sides: limits.map(|(min, max)| Extent { min, max }) })
    }

    /// The index of the cell that holds a point, or of the nearest cell.
    ///
    /// ```
    /// let curve = gramfield_core::series::HilbertCurve::new(2, [(0.0, 4.0); 2])?;
    /// assert_eq!([0.5, 1.5, 2.5, 9.0].map(|x| curve.index(x, 0.5)), [0, 1, 14, 15]);
    /// # Ok::<(), gramfield_core::Error>(())
    /// ```
    pub fn index(&self, x: f64, y: f64) -> u64 {
        let column = self.cell(x, self.sides[0]);
        let row = self.cell(y, self.sides[1]);
        fast_hilbert::xy2h(column, row, self.order)
    }

    /// The cell along one side of the box that holds a coordinate, or the nearest.
    fn cell(&self, coordinate: f64, side: Extent) -> u32 {
        let cells = 1_u32 << self.order;
        let factor = side.safe_factor();
        let side = side.scaled(factor);
        let share = (coordinate * factor - side.min) / side.width();
        ((share * f64::from(cells)) as u32).min(cells - 1)
    }

    /// The indices along all the tracks, end to end, and the position at which each track's end.
    /// `tracks` has x and y as its channels.
    pub fn trace(&self, tracks: &Batch, workers: &Workers) -> Result<(Vec<i64>, Vec<usize>)> {
        ensure!(tracks.channels() == 2, "a track has the shape (2, n): x and y over time");
        let mut ends = memory::with_capacity(tracks.count())?;
        let mut total = 0;
        for track in 0..tracks.count() {
            total += tracks.length(track);
            ends.push(total);
        }
        let mut indices = memory::zeros(total)?;
        let mut rest = indices.as_mut_slice();
        let mut traces = memory::with_capacity(tracks.count())?;
        let mut start = 0;
        for &end in &ends {
            let (trace, later) = rest.split_at_mut(end - start);
            traces.push(trace);
            rest = later;
            start = end;
        }

        let cost = COST_PER_POINT * tracks.longest();
        workers.fill_rows(&mut traces, 1, cost, |(x_buffer, y_buffer), track, trace, _| {
            let xs = tracks.read(track, 0, x_buffer)?.values;
            let ys = tracks.read(track, 1, y_buffer)?.values;
            for (index, (&x, &y)) in trace[0].iter_mut().zip(xs.iter().zip(ys)) {
                *index = self.index(x, y).cast_signed();
            }
            Ok(())
        })?;
        Ok((indices, ends))
    }
}
