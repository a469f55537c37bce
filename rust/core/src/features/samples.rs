//! One channel of one series, in the precision that the caller holds it in.

use super::spikes::Spikes;
use crate::Result;
use crate::series::{Batch, Extent};
use crate::simd::vectorized;

/// Samples are summarised this many at a time, so that no long series is copied.
pub(super) const PIECE: usize = 256;

/// Values are divided by this before they are subtracted. Without it, the difference of two
/// samples near the greatest float would overflow, and so would the range of such differences.
pub(super) const HEADROOM: f64 = 8.0;

/// Finite values, at least one.
#[derive(Clone, Copy)]
pub(super) enum Stored<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

/// Stored values, and the spikes among them that are filled in as they are read.
#[derive(Clone, Copy)]
pub(super) struct Samples<'a> {
    pub stored: Stored<'a>,
    pub spikes: Option<Spikes<'a>>,
}

/// The mean and the standard deviation of some samples.
pub(super) struct Moments {
    pub mean: f64,
    pub deviation: f64,
}

impl<'a> Samples<'a> {
    /// Reads a channel where it lies, or into `buffer` if it has gaps or is not contiguous.
    pub fn read(
        batch: &'a Batch,
        index: usize,
        channel: usize,
        buffer: &'a mut Vec<f64>,
    ) -> Result<(Samples<'a>, Extent)> {
        if let Some(values) = batch.borrow_single(index, channel) {
            let samples = Samples { stored: Stored::Single(values), spikes: None };
            if let Some(extent) = samples.extent() {
                return Ok((samples, extent));
            }
        }
        let series = batch.read(index, channel, buffer)?;
        Ok((Samples { stored: Stored::Double(series.values), spikes: None }, series.extent))
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.stored {
            Stored::Single(values) => values.len(),
            Stored::Double(values) => values.len(),
        }
    }

    #[inline]
    pub fn get(&self, time: usize) -> f64 {
        let stored = |time: usize| match self.stored {
            Stored::Single(values) => values[time].into(),
            Stored::Double(values) => values[time],
        };
        match &self.spikes {
            Some(spikes) => spikes.repaired(stored, self.len(), time),
            None => stored(time),
        }
    }

    /// Fills `piece` with the samples from `start`.
    pub fn copy_to(&self, start: usize, piece: &mut [f64]) {
        let end = start + piece.len();
        match (self.stored, self.spikes) {
            (Stored::Double(values), None) => piece.copy_from_slice(&values[start..end]),
            (Stored::Single(values), None) => vectorized!(_ => widen(&values[start..end], piece)),
            (_, Some(_)) => {
                for (offset, value) in piece.iter_mut().enumerate() {
                    *value = self.get(start + offset);
                }
            }
        }
    }

    /// Calls `visit` with the samples, a piece at a time and in order.
    pub fn for_each_piece(&self, mut visit: impl FnMut(&[f64])) {
        let mut room = [0.0; PIECE];
        for start in (0..self.len()).step_by(PIECE) {
            let piece = &mut room[..PIECE.min(self.len() - start)];
            self.copy_to(start, piece);
            visit(piece);
        }
    }

    /// `None` if a value is NaN or infinite.
    pub fn extent(&self) -> Option<Extent> {
        let mut whole = Some(Extent::EMPTY);
        self.for_each_piece(|piece| {
            whole = whole.zip(Extent::of(piece)).map(|(whole, part)| whole.union(part));
        });
        whole
    }

    pub fn moments(&self, extent: Extent) -> Moments {
        // Mapped onto [-1, 1], the samples' squares neither overflow nor drown in an offset.
        let middle = extent.min / 2.0 + extent.max / 2.0;
        let radius = extent.max / 2.0 - extent.min / 2.0;
        if radius == 0.0 {
            return Moments { mean: extent.min, deviation: 0.0 };
        }
        let mut sums = PowerSums::default();
        self.for_each_piece(|piece| vectorized!(_ => sums.add(piece, middle, radius)));
        let mean = sums.values.iter().sum::<f64>() / self.len() as f64;
        let mean_square = sums.squares.iter().sum::<f64>() / self.len() as f64;
        let variance = (mean_square - mean * mean).max(0.0);
        Moments { mean: middle + radius * mean, deviation: radius * variance.sqrt() }
    }
}

#[inline(always)]
fn widen(narrow: &[f32], wide: &mut [f64]) {
    for (wide, &narrow) in wide.iter_mut().zip(narrow) {
        *wide = narrow.into();
    }
}

/// Sums in eight lanes, which the compiler turns into vectors.
#[derive(Default)]
struct PowerSums {
    values: [f64; 8],
    squares: [f64; 8],
}

impl PowerSums {
    #[inline(always)]
    fn add(&mut self, samples: &[f64], origin: f64, unit: f64) {
        let (whole, rest) = samples.as_chunks::<8>();
        let mut last = [origin; 8];
        last[..rest.len()].copy_from_slice(rest);
        for lanes in whole.iter().chain([&last]) {
            for (lane, sample) in lanes.iter().enumerate() {
                let value = (sample - origin) / unit;
                self.values[lane] += value;
                self.squares[lane] += value * value;
            }
        }
    }
}
