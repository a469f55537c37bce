//! Allocations that fail with [`Error::OutOfMemory`], where the standard library's would end the
//! process. Everything whose size grows with the input or with an option is allocated here.

use bytemuck::Zeroable;
use ndarray::{Array, Dimension, IntoDimension};

use crate::{Error, Result};

fn out_of_memory<T>(count: usize) -> Error {
    Error::OutOfMemory { bytes: count.saturating_mul(size_of::<T>()) }
}

/// `Vec::with_capacity(count)`.
pub fn with_capacity<T>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| out_of_memory::<T>(count))?;
    Ok(values)
}

/// `vec![0; count]`. The system hands over zeroed pages, so they cost nothing until used.
pub fn zeros<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(count).map_err(|()| out_of_memory::<T>(count))
}

/// `Array::zeros(shape)`.
pub fn zeros_array<T: Zeroable, D: Dimension>(
    shape: impl IntoDimension<Dim = D>,
) -> Result<Array<T, D>> {
    let shape = shape.into_dimension();
    let count = shape.size_checked().unwrap_or(usize::MAX);
    Array::from_shape_vec(shape, zeros(count)?).map_err(|_| out_of_memory::<T>(count))
}

/// `vec![value; count]`.
pub fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut values = with_capacity(count)?;
    values.resize(count, value);
    Ok(values)
}

/// `values.to_vec()`.
pub fn copied<T: Clone>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = with_capacity(values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// `items.collect::<Vec<_>>()`.
pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_extend(items)?;
    Ok(values)
}

/// The methods of `Vec` that may allocate.
pub trait TryGrow<T> {
    /// `reserve(more)`, after which that many values can be added by any method.
    fn make_room(&mut self, more: usize) -> Result<()>;

    /// `resize(len, value)`.
    fn try_resize(&mut self, len: usize, value: T) -> Result<()>
    where
        T: Clone;

    /// `push(value)`.
    fn try_push(&mut self, value: T) -> Result<()>;

    /// `extend(items)`.
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()>;
}

impl<T> TryGrow<T> for Vec<T> {
    #[inline]
    fn make_room(&mut self, more: usize) -> Result<()> {
        self.try_reserve(more).map_err(|_| out_of_memory::<T>(self.len().saturating_add(more)))
    }

    #[inline]
    fn try_resize(&mut self, len: usize, value: T) -> Result<()>
    where
        T: Clone,
    {
        self.make_room(len.saturating_sub(self.len()))?;
        self.resize(len, value);
        Ok(())
    }

    #[inline]
    fn try_push(&mut self, value: T) -> Result<()> {
        self.make_room(1)?;
        self.push(value);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        let mut items = items.into_iter();
        let (fewest, most) = items.size_hint();
        self.make_room(fewest)?;
        if most == Some(fewest) {
            self.extend(items);
            Ok(())
        } else {
            items.try_for_each(|item| self.try_push(item))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// More values than any address space holds.
    const TOO_MANY: usize = usize::MAX / 32;

    #[test]
    fn a_refused_allocation_is_an_error() {
        let refused = Err(Error::OutOfMemory { bytes: 8 * TOO_MANY });
        assert_eq!(zeros::<f64>(TOO_MANY), refused);
        assert_eq!(filled(1.0, TOO_MANY), refused);
        assert_eq!(collect((0..TOO_MANY).map(|_| 1.0)), refused);
        assert!(zeros_array::<f64, _>((TOO_MANY, TOO_MANY)).is_err());
    }

    #[test]
    fn a_vector_that_cannot_grow_keeps_its_values() {
        let mut values = collect((0..6_u64).filter(|value| value % 2 == 1)).unwrap();
        assert!(values.try_resize(TOO_MANY, 0).is_err());
        assert_eq!(values, [1, 3, 5]);
    }
}
