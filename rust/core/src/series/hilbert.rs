//! Tracks in the plane as series of positions along a Hilbert curve.

use super::batch::Batch;
use super::extent::Extent;
use crate::error::ensure;
use crate::workers::memory;
use crate::{Result, Workers};

/// The highest order whose indices are all exact in an `f64`.
pub const MAX_ORDER: u8 = 26;

/// Roughly the nanoseconds that it takes to find one point's index.
const COST_A_POINT: usize = 15;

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

    /// The indices along each track; `tracks` has x and y as its channels.
    pub fn trace(&self, tracks: &Batch, workers: &Workers) -> Result<Vec<Vec<i64>>> {
        ensure!(tracks.channels() == 2, "a track has the shape (2, n): x and y over time");
        let mut traces = memory::filled(Vec::new(), tracks.count())?;
        let cost = COST_A_POINT * tracks.longest();
        workers.fill_rows(&mut traces, 1, cost, |(x_buffer, y_buffer), index, out, _| {
            let xs = tracks.read(index, 0, x_buffer)?.values;
            let ys = tracks.read(index, 1, y_buffer)?.values;
            out[0] =
                memory::collect(xs.iter().zip(ys).map(|(&x, &y)| self.index(x, y).cast_signed()))?;
            Ok(())
        })?;
        Ok(traces)
    }
}
