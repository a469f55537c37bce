//! Getting a picture's rows into memory.

use std::ops::Range;

use fearless_simd::Simd;

use super::Pixel;
use crate::simd::{RUN, Run, vectorized};

/// A square image that can compute any of its rows.
pub(crate) trait Picture {
    /// Whether rounding can carry a value outside [`Picture::range`].
    const OVERSHOOTS: bool = true;

    /// The values that the least and the greatest `u8` stand for.
    fn range(&self) -> (f64, f64);

    /// Passes the runs of one row to the brush.
    fn paint<S: Simd, P: Pixel>(&self, simd: S, row: usize, brush: Brush<P>);
}

/// Writes one row. It may spill into the next, which is painted afterwards, and so needs no
/// loop for the remainder.
pub(crate) struct Brush<'a, P> {
    pixels: &'a mut [P],
    runs: usize,
    range: (f64, f64),
    clamp: bool,
}

impl<P: Pixel> Brush<'_, P> {
    /// The number of runs in the row.
    #[inline(always)]
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Writes `run(0)`, `run(1)` and so on to the end of the row.
    #[inline(always)]
    pub fn stroke<S: Simd>(self, simd: S, mut run: impl FnMut(usize) -> Run<S>) {
        let (low, high) = self.range;
        let (whole, rest) = self.pixels.as_chunks_mut::<RUN>();
        let fitting = self.runs.min(whole.len());
        for (index, pixels) in whole[..fitting].iter_mut().enumerate() {
            *pixels = P::convert(simd, run(index), low, high, self.clamp);
        }
        if fitting < self.runs {
            rest.copy_from_slice(
                &P::convert(simd, run(fitting), low, high, self.clamp)[..rest.len()],
            );
        }
    }
}

/// Draws `rows` of a picture of the given side into `out`, one after another.
pub(crate) fn draw<T: Picture, P: Pixel>(
    picture: &T,
    side: usize,
    rows: Range<usize>,
    out: &mut [P],
) {
    vectorized!(simd => {
        let (runs, range) = (side.div_ceil(RUN), picture.range());
        for (offset, row) in rows.enumerate() {
            let pixels = &mut out[offset * side..];
            picture.paint(simd, row, Brush { pixels, runs, range, clamp: T::OVERSHOOTS });
        }
    });
}
