//! The caller's array, in whatever precision and order it has.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView3, Axis};

use crate::simd::vectorized;

/// Samples of shape (series, channels, time), with any strides.
#[derive(Debug, Clone, Copy)]
pub enum Values<'a> {
    /// Single precision.
    F32(ArrayView3<'a, f32>),
    /// Double precision.
    F64(ArrayView3<'a, f64>),
}

impl<'a> From<ArrayView3<'a, f32>> for Values<'a> {
    fn from(view: ArrayView3<'a, f32>) -> Self {
        Values::F32(view)
    }
}

impl<'a> From<ArrayView3<'a, f64>> for Values<'a> {
    fn from(view: ArrayView3<'a, f64>) -> Self {
        Values::F64(view)
    }
}

impl<'a> Values<'a> {
    #[inline]
    pub(crate) fn dim(&self) -> (usize, usize, usize) {
        match self {
            Values::F32(view) => view.dim(),
            Values::F64(view) => view.dim(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: [usize; 3]) -> f64 {
        match self {
            Values::F32(view) => view[index].into(),
            Values::F64(view) => view[index],
        }
    }

    /// Copies the diagonal of one of a stack of square images.
    pub(crate) fn copy_diagonal(&self, image: usize, to: &mut [f64]) {
        match *self {
            Values::F32(view) => copy(view.index_axis_move(Axis(0), image).into_diag(), to),
            Values::F64(view) => copy(view.index_axis_move(Axis(0), image).into_diag(), to),
        }
    }

    /// A stretch of one channel, if it is contiguous and in double precision.
    #[inline]
    pub(super) fn borrow(
        &self,
        row: usize,
        channel: usize,
        time: Range<usize>,
    ) -> Option<&'a [f64]> {
        match *self {
            Values::F64(view) => Some(&lane(view, row, channel).to_slice()?[time]),
            Values::F32(_) => None,
        }
    }

    /// A stretch of one channel, if it is contiguous and in single precision.
    pub(super) fn borrow_single(
        &self,
        row: usize,
        channel: usize,
        time: Range<usize>,
    ) -> Option<&'a [f32]> {
        match *self {
            Values::F32(view) => Some(&lane(view, row, channel).to_slice()?[time]),
            Values::F64(_) => None,
        }
    }

    /// Copies as many values of one channel as `to` holds, from the time `start`.
    pub(super) fn copy(&self, row: usize, channel: usize, start: usize, to: &mut [f64]) {
        let time = (start..start + to.len()).into();
        match *self {
            Values::F32(view) => copy(lane(view, row, channel).slice_axis_move(Axis(0), time), to),
            Values::F64(view) => copy(lane(view, row, channel).slice_axis_move(Axis(0), time), to),
        }
    }
}

#[inline(always)]
fn lane<T>(view: ArrayView3<'_, T>, row: usize, channel: usize) -> ArrayView1<'_, T> {
    view.index_axis_move(Axis(0), row).index_axis_move(Axis(0), channel)
}

fn copy<T: Copy + Into<f64>>(from: ArrayView1<T>, to: &mut [f64]) {
    match from.as_slice() {
        Some(from) => vectorized!(_ => widen(from, to)),
        None => ndarray::Zip::from(to).and(from).for_each(|to, &value| *to = value.into()),
    }
}

#[inline(always)]
fn widen<T: Copy + Into<f64>>(from: &[T], to: &mut [f64]) {
    for (to, &value) in to.iter_mut().zip(from) {
        *to = value.into();
    }
}
