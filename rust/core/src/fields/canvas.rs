//! Getting an image's rows into memory.

use std::ops::Range;

use fearless_simd::Simd;

use super::pixel::Pixel;
use crate::simd::{RUN, Run, vectorized};

/// An image that can compute any of its rows.
pub(crate) trait Drawable {
    /// The values that the least and the greatest `u8` stand for.
    const RANGE: (f64, f64);

    /// Whether floats must be brought back into the range, which rounding can carry them out of.
    const CLAMP: bool;

    /// Passes the runs of one row to the writer.
    fn draw_row<S: Simd, P: Pixel>(&self, simd: S, row: usize, writer: RowWriter<P>);
}

/// Writes one row. Its last run may spill into the next row, which is drawn afterwards, and so
/// it needs no loop for the remainder.
pub(crate) struct RowWriter<'a, P> {
    /// The row, and the rest of the image.
    pixels: &'a mut [P],
    runs: usize,
    range: (f64, f64),
    clamp: bool,
}

impl<P: Pixel> RowWriter<'_, P> {
    /// The number of runs in the row.
    #[inline(always)]
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Writes `run(0)`, `run(1)` and so on to the end of the row.
    #[inline(always)]
    pub fn write<S: Simd>(self, mut run: impl FnMut(usize) -> Run<S>) {
        let (low, high) = self.range;
        let (whole, rest) = self.pixels.as_chunks_mut::<RUN>();
        let fitting = self.runs.min(whole.len());
        for (index, pixels) in whole[..fitting].iter_mut().enumerate() {
            *pixels = P::convert(run(index), low, high, self.clamp);
        }
        if fitting < self.runs {
            let last = P::convert(run(fitting), low, high, self.clamp);
            rest.copy_from_slice(&last[..rest.len()]);
        }
    }
}

/// Draws `rows` of an image of the given width into `out`, one after another.
pub(crate) fn draw<P: Pixel>(
    image: &impl Drawable,
    width: usize,
    rows: Range<usize>,
    out: &mut [P],
) {
    vectorized!(simd => draw_rows(simd, image, width, rows, out));
}

#[inline(always)]
fn draw_rows<S: Simd, D: Drawable, P: Pixel>(
    simd: S,
    image: &D,
    width: usize,
    rows: Range<usize>,
    out: &mut [P],
) {
    let runs = width.div_ceil(RUN);
    for (offset, row) in rows.enumerate() {
        let pixels = &mut out[offset * width..];
        image.draw_row(simd, row, RowWriter { pixels, runs, range: D::RANGE, clamp: D::CLAMP });
    }
}
