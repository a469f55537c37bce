//! NumPy arrays as the core's views.

use gramfield_core::series::{Batch, Missing, Values};
use ndarray::{ArrayView, ArrayView3, Dimension, Ix3};
use numpy::prelude::*;
use numpy::{
    Element, PyArray, PyArrayDyn, PyReadonlyArray, PyReadonlyArrayDyn, PyReadwriteArrayDyn,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::checked;

fn require(holds: bool, message: &'static str) -> PyResult<()> {
    if holds { Ok(()) } else { Err(PyValueError::new_err(message)) }
}

/// Borrows an array for reading. rust-numpy does not check alignment.
pub fn read<'py, T: Element, D: Dimension>(
    array: &Bound<'py, PyArray<T, D>>,
) -> PyResult<PyReadonlyArray<'py, T, D>> {
    require(array.is_aligned(), "the array must be aligned")?;
    Ok(array.try_readonly()?)
}

/// Borrows an array that will be used as a slice. rust-numpy would accept Fortran order too.
pub fn read_flat<'py, T: Element>(
    array: &Bound<'py, PyAny>,
) -> PyResult<PyReadonlyArrayDyn<'py, T>> {
    let array = array.cast::<PyArrayDyn<T>>()?;
    require(array.is_c_contiguous(), "the array must be C-contiguous")?;
    read(array)
}

/// Borrows an array that will be filled as a slice.
pub fn write<'py, T: Element>(array: &Bound<'py, PyAny>) -> PyResult<PyReadwriteArrayDyn<'py, T>> {
    let array = array.cast::<PyArrayDyn<T>>()?;
    require(array.is_c_contiguous() && array.is_aligned(), "out must be aligned and C-contiguous")?;
    array
        .try_readwrite()
        .map_err(|error| PyValueError::new_err(format!("out cannot be written: {error}")))
}

pub fn with_dimensions<T, D: Dimension>(view: ndarray::ArrayViewD<T>) -> PyResult<ArrayView<T, D>> {
    view.into_dimensionality().map_err(|_| PyValueError::new_err("the array has the wrong shape"))
}

/// Evaluates `$body` with `$pixels` bound to `$out` as a slice of its own pixel type.
macro_rules! with_pixels {
    ($out:expr, $pixels:ident => $body:expr) => {
        with_pixels!(@try $out, $pixels => $body; f64, f32, u8)
    };
    (@try $out:expr, $pixels:ident => $body:expr; $($type:ty),+) => {
        $(if $out.is_instance_of::<numpy::PyArrayDyn<$type>>() {
            let mut borrowed = $crate::arrays::write::<$type>($out)?;
            let $pixels = borrowed.as_slice_mut()?;
            $body
        } else)+ {
            Err(pyo3::exceptions::PyTypeError::new_err("out must be float64, float32 or uint8"))
        }
    };
}
pub(crate) use with_pixels;

/// Floats of shape (time,), (series, time) or (series, channels, time).
pub enum Floats<'py> {
    F32(PyReadonlyArrayDyn<'py, f32>),
    F64(PyReadonlyArrayDyn<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for Floats<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match object.cast::<PyArrayDyn<f64>>() {
            Ok(array) => Floats::F64(read(&array)?),
            Err(_) => Floats::F32(read(&*object.cast::<PyArrayDyn<f32>>()?)?),
        })
    }
}

impl Floats<'_> {
    pub fn values(&self) -> PyResult<Values<'_>> {
        fn view<'a, T: Element>(array: &'a PyReadonlyArrayDyn<T>) -> PyResult<ArrayView3<'a, T>> {
            let (view, axis) = (array.as_array(), ndarray::Axis);
            Ok(match view.ndim() {
                1 => with_dimensions::<T, ndarray::Ix1>(view)?
                    .insert_axis(axis(0))
                    .insert_axis(axis(0)),
                2 => with_dimensions::<T, ndarray::Ix2>(view)?.insert_axis(axis(1)),
                _ => with_dimensions::<T, Ix3>(view)?,
            })
        }
        Ok(match self {
            Floats::F32(array) => view(array)?.into(),
            Floats::F64(array) => view(array)?.into(),
        })
    }
}

/// Python's `Block`: the values, the bounds of ragged series, the number of the first series,
/// and whether to fill gaps.
#[derive(FromPyObject)]
pub struct Block<'py>(Floats<'py>, Option<Vec<usize>>, usize, bool);

impl Block<'_> {
    pub fn batch(&self) -> PyResult<Batch<'_>> {
        let Block(floats, bounds, first, interpolate) = self;
        let batch = checked(match bounds {
            Some(bounds) => Batch::ragged(floats.values()?, bounds),
            None => Batch::new(floats.values()?),
        })?;
        let missing = if *interpolate { Missing::Interpolate } else { Missing::Raise };
        Ok(batch.missing(missing).starting_at(*first))
    }
}
