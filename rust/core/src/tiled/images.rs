//! The network's input.

use ndarray::{ArrayView4, Axis};

use super::maps::Maps;
use crate::error::ensure;
use crate::simd::Lanes;
use crate::{Error, Result};

/// The number of images that go through the network together.
pub(super) const BLOCK: usize = 8;

/// Beyond this, the squares that are pooled could overflow.
const LARGEST: f32 = 1e15;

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

    /// The number of channels and the side.
    pub(super) fn shape(&self) -> Result<(usize, usize)> {
        let (_, channels, height, width) = self.dim();
        ensure!(height == width, "images must be square, got {height} x {width}");
        Ok((channels, width))
    }

    /// The indices of the images in a block.
    pub(super) fn block(&self, block: usize) -> std::ops::Range<usize> {
        block * BLOCK..self.count().min((block + 1) * BLOCK)
    }

    /// Puts up to a block of images into the lanes of `maps`, and zeros into the rest.
    pub(super) fn load(&self, indices: impl Iterator<Item = usize>, maps: &mut Maps) -> Result<()> {
        match *self {
            Images::U8(view) => load(view, indices, maps, f32::from),
            Images::F32(view) => load(view, indices, maps, |x| x),
            Images::F64(view) => load(view, indices, maps, |x| x as f32),
        }
    }
}

fn load<T: Copy + std::fmt::Debug>(
    view: ArrayView4<T>,
    indices: impl Iterator<Item = usize>,
    maps: &mut Maps,
    narrow: impl Fn(T) -> f32,
) -> Result<()> {
    let (_, channels, side, _) = view.dim();
    maps.reshape(side, channels);
    let indices: Vec<usize> = indices.collect();
    let images: Vec<_> = indices.iter().map(|&i| view.index_axis_move(Axis(0), i)).collect();
    let copies: Vec<_> = images.iter().map(|image| image.as_standard_layout()).collect();
    let pixels: Vec<&[T]> = copies.iter().filter_map(|copy| copy.as_slice()).collect();
    if indices.len() < BLOCK {
        maps.values.fill(Lanes::default());
    }
    // A row at a time, so that the lanes being filled stay in the first-level cache.
    for (row, out) in maps.values.chunks_exact_mut(side * channels).take(side).enumerate() {
        for (lane, image) in pixels.iter().enumerate().take(BLOCK) {
            for channel in 0..channels {
                let values = &image[(channel * side + row) * side..][..side];
                for (column, &value) in values.iter().enumerate() {
                    out[column * channels + channel].0[lane] = narrow(value);
                }
            }
        }
    }
    let is_usable = |value: f32| value.abs() <= LARGEST;
    if bytemuck::cast_slice(&maps.values).iter().fold(true, |all, &x| all & is_usable(x)) {
        return Ok(());
    }
    let places = indices
        .iter()
        .zip(&images)
        .flat_map(|(i, image)| image.indexed_iter().map(move |p| (i, p)));
    places.into_iter().try_for_each(|(image, ((channel, row, column), &value))| {
        is_usable(narrow(value)).then_some(()).ok_or_else(|| {
            Error::Invalid(format!(
                "{value:?} at image {image}, channel {channel}, row {row}, column {column}: \
                 pixels must be finite and at most {LARGEST:e} in size"
            ))
        })
    })
}
