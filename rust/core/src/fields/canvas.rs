//! Getting a picture's rows into memory.

use std::ops::Range;

use fearless_simd::Simd;

use super::Pixel;
use crate::simd::{RUN, Run, finish_streaming, stream_copy, vectorized};

/// Rows bound for main memory are gathered in the first-level cache, about this many bytes.
const STAGE_BYTES: usize = 8 << 10;

/// Outputs of this many bytes will not stay in the cache, so they are written past it.
const STREAM_BYTES: usize = 32 << 20;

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

/// Draws into an output of any size by the quickest way for that size.
#[derive(Default)]
pub(crate) struct Canvas<P> {
    stage: Vec<P>,
}

impl<P: Pixel> Canvas<P> {
    /// Whether an output of this many pixels should be written past the cache.
    pub fn is_large(pixels: usize) -> bool {
        pixels * size_of::<P>() >= STREAM_BYTES
    }

    pub fn draw(
        &mut self,
        picture: &impl Picture,
        side: usize,
        rows: Range<usize>,
        out: &mut [P],
        large: bool,
    ) {
        if !large || size_of_val(out) < STAGE_BYTES {
            return draw(picture, side, rows, out);
        }
        let band = STAGE_BYTES.div_ceil(side * size_of::<P>());
        self.stage.resize(band * side + RUN, P::default());
        for (start, pixels) in rows.clone().step_by(band).zip(out.chunks_mut(band * side)) {
            draw(picture, side, start..rows.end.min(start + band), &mut self.stage);
            stream_copy(&self.stage[..pixels.len()], pixels);
        }
        finish_streaming();
    }
}
