//! The network's input.

use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;

use ndarray::{ArrayView3, ArrayView4, Axis};

use super::maps::{Maps, PACK};
use crate::Result;
use crate::error::ensure;
use crate::simd::Lanes;
use crate::workers::memory;

/// Pooling sums the squares of responses, which could overflow single precision beyond this.
const LARGEST_PIXEL: f32 = 1e15;

/// Square images of shape (count, channels, side, side), with any strides.
#[derive(Debug, Clone, Copy)]
pub enum Images<'a> {
    /// Bytes, taken as the numbers 0 to 255.
    U8(ArrayView4<'a, u8>),
    /// Single precision.
    F32(ArrayView4<'a, f32>),
    /// Double precision, which is rounded to single.
    F64(ArrayView4<'a, f64>),
}

/// Images with their classes.
#[derive(Debug, Clone, Copy)]
pub struct Labelled<'a> {
    /// The images.
    pub images: Images<'a>,
    /// The class of each, counted from 0.
    pub labels: &'a [usize],
}

impl Images<'_> {
    fn dim(&self) -> (usize, usize, usize, usize) {
        match self {
            Images::U8(view) => view.dim(),
            Images::F32(view) => view.dim(),
            Images::F64(view) => view.dim(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.dim().0
    }

    pub(super) fn channels(&self) -> usize {
        self.dim().1
    }

    pub(super) fn side(&self) -> Result<usize> {
        let (_, _, height, width) = self.dim();
        ensure!(height == width, "images must be square, got {height} x {width}");
        Ok(width)
    }

    pub(super) fn pack_count(&self) -> usize {
        self.count().div_ceil(PACK)
    }

    /// The indices of the images in one pack.
    pub(super) fn pack(&self, pack: usize) -> Range<usize> {
        pack * PACK..self.count().min((pack + 1) * PACK)
    }

    /// Puts up to a pack of images into the lanes of `maps`, and zeros into the other lanes.
    pub(super) fn load(&self, indices: impl Iterator<Item = usize>, maps: &mut Maps) -> Result<()> {
        let indices: Vec<usize> = indices.take(PACK).collect();
        maps.reshape(self.side()?, self.channels())?;
        if indices.len() < PACK {
            maps.values.fill(Lanes::default());
        }
        match *self {
            Images::U8(view) => load(view, &indices, maps, f32::from),
            Images::F32(view) => load(view, &indices, maps, |pixel| pixel),
            Images::F64(view) => load(view, &indices, maps, |pixel| pixel as f32),
        }
    }
}

fn load<T: Copy + Debug>(
    view: ArrayView4<T>,
    indices: &[usize],
    maps: &mut Maps,
    to_single: impl Fn(T) -> f32,
) -> Result<()> {
    let (_, channels, side, _) = view.dim();
    let images = indices.iter().map(|&index| contiguous(view.index_axis_move(Axis(0), index)));
    let images: Vec<Cow<[T]>> = images.collect::<Result<_>>()?;
    // A row at a time, so that the lanes being filled stay in the first-level cache.
    for (row, out) in maps.values.chunks_exact_mut(side * channels).take(side).enumerate() {
        for (lane, image) in (0..PACK).zip(&images) {
            for channel in 0..channels {
                let pixels = &image[(channel * side + row) * side..][..side];
                for (column, &pixel) in pixels.iter().enumerate() {
                    out[column * channels + channel].0[lane] = to_single(pixel);
                }
            }
        }
    }
    // Unlike `all`, a fold does not stop early, so it is compiled to vector instructions.
    let pixels: &[f32] = bytemuck::cast_slice(&maps.values[..maps.units()]);
    if !pixels.iter().fold(true, |all, &pixel| all & is_usable(pixel)) {
        for &index in indices {
            check_pixels(view.index_axis(Axis(0), index), index, &to_single)?;
        }
    }
    Ok(())
}

/// An image's pixels in order, copied only if they do not already lie so.
fn contiguous<T: Copy>(image: ArrayView3<'_, T>) -> Result<Cow<'_, [T]>> {
    match image.to_slice() {
        Some(pixels) => Ok(Cow::Borrowed(pixels)),
        None => memory::collect(image.iter().copied()).map(Cow::Owned),
    }
}

#[inline(always)]
fn is_usable(pixel: f32) -> bool {
    pixel.abs() <= LARGEST_PIXEL
}

/// Names the first pixel of an image that cannot be used.
fn check_pixels<T: Copy + Debug>(
    image: ArrayView3<T>,
    index: usize,
    to_single: impl Fn(T) -> f32,
) -> Result<()> {
    for ((channel, row, column), &pixel) in image.indexed_iter() {
        ensure!(
            is_usable(to_single(pixel)),
            "{pixel:?} at image {index}, channel {channel}, row {row}, column {column}: \
             pixels must be finite and at most {LARGEST_PIXEL:e} in size"
        );
    }
    Ok(())
}
