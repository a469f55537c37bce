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

    /// Writes the given rows to the canvas, in order.
    ///
    /// Copy what the rows need into local variables first. The compiler cannot tell that writing
    /// a pixel leaves `self` unchanged, and would read it again for every row.
    fn draw_rows<S: Simd, P: Pixel>(&self, simd: S, rows: Range<usize>, canvas: Canvas<P>);
}

/// The memory that rows are written to, one after another.
pub(crate) struct Canvas<'a, P> {
    /// From the start of the next row to the end of the last.
    pixels: &'a mut [P],
    width: usize,
    range: (f64, f64),
    clamp: bool,
}

impl<P: Pixel> Canvas<'_, P> {
    /// The number of runs that cover a row.
    #[inline(always)]
    pub fn runs(&self) -> usize {
        self.width.div_ceil(RUN)
    }

    /// Writes `run(0)`, `run(1)` and so on as the next row. The last run may spill into the row
    /// after it, which is written later, and so there is no loop for the remainder.
    #[inline(always)]
    pub fn write_row<S: Simd>(&mut self, mut run: impl FnMut(usize) -> Run<S>) {
        let (low, high) = self.range;
        let runs = self.runs();
        let pixels = std::mem::take(&mut self.pixels);
        let (whole, rest) = pixels.as_chunks_mut::<RUN>();
        if let Some(row) = whole.get_mut(..runs) {
            for (index, pixels) in row.iter_mut().enumerate() {
                *pixels = P::convert(run(index), low, high, self.clamp);
            }
        } else {
            // The canvas ends within the row's last run.
            for (index, pixels) in whole.iter_mut().enumerate() {
                *pixels = P::convert(run(index), low, high, self.clamp);
            }
            let last = P::convert(run(runs - 1), low, high, self.clamp);
            rest.copy_from_slice(&last[..rest.len()]);
        }
        self.pixels = &mut pixels[self.width..];
    }
}

/// Draws `rows` of an image of the given width into `out`.
#[inline]
pub(crate) fn draw<D: Drawable, P: Pixel>(
    image: &D,
    width: usize,
    rows: Range<usize>,
    out: &mut [P],
) {
    vectorized!(simd => image.draw_rows(simd, rows, canvas_for::<D, P>(out, width)));
}

#[inline(always)]
fn canvas_for<D: Drawable, P>(pixels: &mut [P], width: usize) -> Canvas<'_, P> {
    Canvas { pixels, width, range: D::RANGE, clamp: D::CLAMP }
}
