//! Copies of the caller's data that raise `MemoryError` where an infallible allocation would abort.

use brownian::ndarray::{Array, ArrayRef, Dimension};
use brownian::{Error, Result, limits};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// Allocates an empty vector with room for `capacity` items.
///
/// # Errors
///
/// Returns [`Error::TooLarge`] past [`limits::MAX_RESULT_BYTES`], and [`Error::OutOfMemory`] if the
/// allocator fails.
pub fn allocate_vec<T>(capacity: usize) -> Result<Vec<T>> {
    let bytes = capacity as u128 * size_of::<T>() as u128;
    if bytes > limits::MAX_RESULT_BYTES.into() {
        let limit = format!("the limit of {} GiB", limits::MAX_RESULT_BYTES >> 30);
        return Err(Error::TooLarge { bytes, limit });
    }
    let mut items = Vec::new();
    items
        .try_reserve_exact(capacity)
        .map_err(|_| Error::OutOfMemory { path: None, bytes: bytes as usize })?;
    Ok(items)
}

/// Applies `convert` to each value of `array`, into a new array in standard layout.
///
/// # Errors
///
/// Returns the errors of [`allocate_vec`].
pub fn map_array<T: Copy, U, D: Dimension>(
    array: &ArrayRef<T, D>,
    convert: impl Fn(T) -> U,
) -> Result<Array<U, D>> {
    let mut values = allocate_vec(array.len())?;
    match array.as_slice() {
        Some(slice) => values.extend(slice.iter().map(|&value| convert(value))),
        None => {
            for row in array.rows() {
                values.extend(row.iter().map(|&value| convert(value)));
            }
        }
    }
    Ok(Array::from_shape_vec(array.raw_dim(), values).expect("each value was converted"))
}

/// Copies `array` into standard layout.
///
/// # Errors
///
/// Returns the errors of [`allocate_vec`].
pub fn copy_array<T: Copy, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Array<T, D>> {
    let Some(slice) = array.as_slice() else { return map_array(array, |value| value) };
    let mut values = allocate_vec(slice.len())?;
    values.extend_from_slice(slice);
    Ok(Array::from_shape_vec(array.raw_dim(), values).expect("each value was copied"))
}

/// The result of `__getnewargs__` for an object that is built from its file's content.
pub type NewArguments<'py> = PyResult<(Bound<'py, PyBytes>,)>;

/// Wraps `bytes` as the arguments of `__new__`. `PyBytes::new` would panic without memory.
///
/// # Errors
///
/// Returns `MemoryError` if Python cannot allocate the copy.
pub fn to_new_arguments<'py>(py: Python<'py>, bytes: &[u8]) -> NewArguments<'py> {
    let copy = PyBytes::new_with(py, bytes.len(), |buffer| {
        buffer.copy_from_slice(bytes);
        Ok(())
    })?;
    Ok((copy,))
}
