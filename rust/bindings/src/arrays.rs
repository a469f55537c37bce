//! NumPy arrays as the core's views.

use gramfield_core::series::{Batch, Missing, Values};
use gramfield_core::workers::memory;
use ndarray::{ArrayView, ArrayView2, ArrayView3, Axis, Dimension, Ix1, Ix2, Ix3};
use numpy::prelude::*;
use numpy::{
    Element, PyArray, PyArray1, PyArray2, PyArrayDescr, PyArrayDyn, PyReadonlyArray,
    PyReadonlyArrayDyn, PyReadwriteArrayDyn,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::call::checked;

/// rust-numpy looks up NumPy's C functions at their first use, and panics if that is interrupted,
/// as it is when Ctrl-C was pressed during the work before. So they are all looked up at import.
pub fn load_numpy(py: Python) -> PyResult<()> {
    // This step runs Python code, where Ctrl-C can strike, and it reports failure properly.
    numpy::get_array_module(py)?;
    read(&PyArray1::from_vec(py, vec![0.0_f64])).map(drop)
}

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

/// A new NumPy array with the same values.
pub fn copy_to_numpy<'py>(
    py: Python<'py>,
    values: ArrayView2<f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let mut copy = checked(memory::zeros_array(values.raw_dim()))?;
    copy.assign(&values);
    Ok(copy.into_pyarray(py))
}

pub fn with_dimensions<T, D: Dimension>(view: ndarray::ArrayViewD<T>) -> PyResult<ArrayView<T, D>> {
    view.into_dimensionality().map_err(|_| PyValueError::new_err("the array has the wrong shape"))
}

/// The types that images can be stored in.
#[derive(Clone, Copy)]
pub enum PixelType {
    F64,
    F32,
    U8,
}

impl PixelType {
    pub fn of(dtype: &Bound<PyArrayDescr>) -> PyResult<PixelType> {
        match (dtype.kind(), dtype.itemsize()) {
            (b'f', 8) => Ok(PixelType::F64),
            (b'f', 4) => Ok(PixelType::F32),
            (b'u', 1) => Ok(PixelType::U8),
            _ => Err(PyTypeError::new_err("pixels must be float64, float32 or uint8")),
        }
    }
}

/// Evaluates `$body` with `$pixels` bound to `$out` as a slice of its own pixel type.
macro_rules! with_pixels {
    ($out:expr, $pixels:ident => $body:expr) => {{
        use numpy::PyUntypedArrayMethods;
        use $crate::arrays::PixelType;
        match PixelType::of(&$out.cast::<numpy::PyUntypedArray>()?.dtype())? {
            PixelType::F64 => with_pixels!($out, $pixels: f64 => $body),
            PixelType::F32 => with_pixels!($out, $pixels: f32 => $body),
            PixelType::U8 => with_pixels!($out, $pixels: u8 => $body),
        }
    }};
    ($out:expr, $pixels:ident: $type:ty => $body:expr) => {{
        let mut borrowed = $crate::arrays::write::<$type>($out)?;
        let $pixels = borrowed.as_slice_mut()?;
        $body
    }};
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
    pub fn shape(&self) -> &[usize] {
        match self {
            Floats::F32(array) => array.shape(),
            Floats::F64(array) => array.shape(),
        }
    }

    pub fn values(&self) -> PyResult<Values<'_>> {
        Ok(match self {
            Floats::F32(array) => with_three_axes(array)?.into(),
            Floats::F64(array) => with_three_axes(array)?.into(),
        })
    }
}

fn with_three_axes<'a, T: Element>(
    array: &'a PyReadonlyArrayDyn<T>,
) -> PyResult<ArrayView3<'a, T>> {
    let view = array.as_array();
    Ok(match view.ndim() {
        1 => with_dimensions::<T, Ix1>(view)?.insert_axis(Axis(0)).insert_axis(Axis(0)),
        2 => with_dimensions::<T, Ix2>(view)?.insert_axis(Axis(1)),
        _ => with_dimensions::<T, Ix3>(view)?,
    })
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
