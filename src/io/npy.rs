//! Reading NumPy's `.npy` files.

use std::io::{ErrorKind, Read};
use std::path::Path;

use bytemuck::Pod;
use half::f16;
use ndarray::{Array2, ArrayD, ArrayRefD, ArrayViewD, Axis, IxDyn, ShapeBuilder};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use num_traits::AsPrimitive;

use super::{Cause, Opened, to_file_error};
use crate::limits::{self, MAX_RESULT_BYTES};
use crate::{Error, Result, spd};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MOST_HEADER_BYTES: u32 = 10_000;

/// An array in one of the types that the engine takes.
#[derive(Clone, Debug)]
pub enum Array {
    /// From `uint8` or `bool`.
    U8(ArrayD<u8>),
    /// From `uint16`.
    U16(ArrayD<u16>),
    /// From any other float or integer type.
    F32(ArrayD<f32>),
}

impl Array {
    /// Its sides.
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::U8(array) => array.shape(),
            Self::U16(array) => array.shape(),
            Self::F32(array) => array.shape(),
        }
    }

    /// Layers of a wider type as 32-bit floats. One that they would blur is refused.
    pub fn narrow<T: AsPrimitive<f64>>(layers: ArrayViewD<'_, T>) -> Result<ArrayD<f32>> {
        check_resolution(&layers).map_err(|cause| Error::Invalid(cause.to_string()))?;
        convert_values(&layers, |value| value.as_() as f32)
    }

    pub(crate) fn into_floats(self) -> ArrayD<f32> {
        match self {
            Self::U8(array) => array.mapv(f32::from),
            Self::U16(array) => array.mapv(f32::from),
            Self::F32(array) => array,
        }
    }

    /// A copy of one place along the first axis.
    pub(super) fn part(&self, place: usize) -> Self {
        match self {
            Self::U8(array) => Self::U8(array.index_axis(Axis(0), place).to_owned()),
            Self::U16(array) => Self::U16(array.index_axis(Axis(0), place).to_owned()),
            Self::F32(array) => Self::F32(array.index_axis(Axis(0), place).to_owned()),
        }
    }
}

/// Reads an array, once `check` has accepted its shape.
pub(super) fn read(
    mut file: impl Read,
    check: impl FnOnce(&[usize]) -> Result<(), Cause>,
) -> Result<Array, Cause> {
    let (header, sides) = read_header(&mut file)?;
    check(&sides)?;
    read_values(&header, file, &sides, true)
}

pub(super) fn read_header(mut file: impl Read) -> Result<(NpyHeader, Vec<usize>), Cause> {
    const DAMAGED: &str = "not a NumPy array, or its header is damaged";
    let mut bytes = vec![0; MAGIC.len() + 2];
    file.read_exact(&mut bytes).ok().filter(|()| bytes.starts_with(MAGIC)).ok_or(DAMAGED)?;
    let mut length = [0; 4];
    let field = &mut length[..if bytes[MAGIC.len()] == 1 { 2 } else { 4 }];
    file.read_exact(field).map_err(|_| DAMAGED)?;
    bytes.extend(&*field);
    let start = bytes.len();
    file.take(MOST_HEADER_BYTES.min(u32::from_le_bytes(length)).into()).read_to_end(&mut bytes)?;
    // The parser takes exponential time over nested brackets, and only records have any.
    let count = |wanted: &[u8]| bytes[start..].iter().filter(|byte| wanted.contains(byte)).count();
    if count(b"[") > 0 {
        return Err(
            "the array holds records; save a plain array of uint8, uint16 or float32".into()
        );
    }
    if count(b"({") > 2 || bytes.len() - start < u32::from_le_bytes(length) as usize {
        return Err(DAMAGED.into());
    }
    let header = NpyHeader::from_reader(&bytes[..]).map_err(|_| DAMAGED)?;
    let sides =
        header.shape().iter().map(|&side| usize::try_from(side).unwrap_or(usize::MAX)).collect();
    Ok((header, sides))
}

/// The bytes that an array of this type and these sides takes, if one can be held.
pub(super) fn byte_len(header: &NpyHeader, sides: &[usize]) -> Result<u64, Cause> {
    let element = header.dtype().num_bytes().ok_or_else(|| unusable(header))?;
    let len = sides.iter().fold(element as u64, |len, &side| len.saturating_mul(side as u64));
    if len > MAX_RESULT_BYTES {
        return Err(format!(
            "an array of {sides:?} is past the limit of {} GiB",
            MAX_RESULT_BYTES >> 30
        )
        .into());
    }
    Ok(len)
}

fn unusable(header: &NpyHeader) -> Cause {
    format!("the array holds {}; convert it to uint8, uint16 or float32", header.dtype().descr())
        .into()
}

/// Reads the next values as an array of these sides. If `strict`, a layer that 32-bit floats would blur is an error.
pub(super) fn read_values(
    header: &NpyHeader,
    mut file: impl Read,
    sides: &[usize],
    strict: bool,
) -> Result<Array, Cause> {
    let DType::Plain(kind) = header.dtype() else { return Err(unusable(header)) };
    let len = byte_len(header, sides)?;
    let shape = IxDyn(sides).set_f(header.order() == Order::Fortran);
    macro_rules! typed {
        ($type:ty) => {{
            let values = read_elements::<$type>(&mut file, len, kind.endianness())?;
            ArrayD::from_shape_vec(shape, values)?
        }};
    }
    Ok(match (kind.type_char(), kind.size_field()) {
        (TypeChar::Uint | TypeChar::Bool, 1) => Array::U8(typed!(u8)),
        (TypeChar::Float, 2) => {
            Array::F32(convert_values(&typed!(u16), |bits| f16::from_bits(bits).to_f32())?)
        }
        (TypeChar::Uint, 2) => Array::U16(typed!(u16)),
        (TypeChar::Float, 4) => Array::F32(typed!(f32)),
        (TypeChar::Float, 8) => narrowed(typed!(f64), strict)?,
        (TypeChar::Int, 1) => narrowed(typed!(i8), false)?,
        (TypeChar::Int, 2) => narrowed(typed!(i16), false)?,
        (TypeChar::Int, 4) => narrowed(typed!(i32), strict)?,
        (TypeChar::Int, 8) => narrowed(typed!(i64), strict)?,
        (TypeChar::Uint, 4) => narrowed(typed!(u32), strict)?,
        (TypeChar::Uint, 8) => narrowed(typed!(u64), strict)?,
        _ => return Err(unusable(header)),
    })
}

fn read_elements<T: Pod>(
    file: &mut dyn Read,
    len: u64,
    order: Endianness,
) -> Result<Vec<T>, Cause> {
    // Zeroed pages take no memory until they are written, so a header that lies costs nothing.
    let mut values: Vec<T> = limits::try_zeroed_vec(len as usize / size_of::<T>())?;
    let bytes = bytemuck::cast_slice_mut(&mut values);
    file.read_exact(bytes).map_err(|cause| match cause.kind() {
        ErrorKind::UnexpectedEof => format!("the array is cut short of its {len} bytes"),
        _ => cause.to_string(),
    })?;
    if order == Endianness::Big {
        bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
    Ok(values)
}

fn narrowed<T: AsPrimitive<f64>>(array: ArrayD<T>, strict: bool) -> Result<Array, Cause> {
    if strict {
        check_resolution(&array)?;
    }
    Ok(Array::F32(convert_values(&array, |value| value.as_() as f32)?))
}

/// Maps `array` like `mapv`, but returns an error where that would abort for lack of memory.
fn convert_values<T: Copy, U: Pod>(
    array: &ArrayRefD<T>,
    convert: impl Fn(T) -> U,
) -> Result<ArrayD<U>> {
    let mut converted = limits::table(array.len(), 1)?
        .into_shape_with_order(array.raw_dim())
        .expect("the lengths agree");
    converted.zip_mut_with(array, |out, &value| *out = convert(value));
    Ok(converted)
}

/// Refuses a layer that 32-bit floats would blur by more than a thousandth of its range.
fn check_resolution<T: AsPrimitive<f64>>(array: &ArrayRefD<T>) -> Result<(), Cause> {
    let layers = if array.ndim() > 2 { array.shape()[array.ndim() - 1] } else { 1 };
    let mut bands = vec![(f64::INFINITY, f64::NEG_INFINITY, 0.0f64); layers];
    for (value, layer) in array
        .iter()
        .map(|value| value.as_())
        .zip((0..layers).cycle())
        .filter(|(value, _)| value.is_finite())
    {
        let (least, greatest, error) = &mut bands[layer];
        (*least, *greatest, *error) = (
            least.min(value),
            greatest.max(value),
            error.max((f64::from(value as f32) - value).abs()),
        );
    }
    // Values a few units of the last place apart are one constant, computed in two ways.
    let is_blurred = |&(least, greatest, error): &(f64, f64, f64)| {
        greatest - least > 1e-14 * greatest.abs() && error > 1e-3 * (greatest - least)
    };
    let Some(layer) = bands.iter().position(is_blurred) else { return Ok(()) };
    let (least, greatest, _) = bands[layer];
    let advice = "which 32-bit floats cannot resolve; shift or scale it first";
    Err(format!("layer {layer} runs from {least} to {greatest}, {advice}").into())
}

/// Reads an array of matrices as `(matrices, n(n + 1)/2)`, with its leading axes flattened.
///
/// The file holds upper triangles on its last axis, or symmetric matrices on its last two. Where its shape
/// can be both, such as `(N, 6, 6)`, [`spd::holds_squares`] decides.
///
/// # Errors
///
/// Returns an error if the file cannot be read, is not a `.npy` array of numbers, has no last axis, or
/// holds a whole matrix that is not symmetric and finite.
pub fn open_matrices(path: impl AsRef<Path>) -> Result<Array2<f32>> {
    let path = path.as_ref();
    let file = Opened::file(path)?;
    let has_axis = |shape: &[usize]| {
        if shape.last().is_some_and(|&entries| entries > 0) {
            Ok(())
        } else {
            Err("the array has no last axis to hold a matrix".into())
        }
    };
    let array = read(file, has_axis).map_err(|error| to_file_error(path, error))?.into_floats();
    if spd::holds_squares(array.view()) {
        return pack_squares(&array).map_err(|error| error.blame(path));
    }
    let entries = array.len_of(Axis(array.ndim() - 1));
    let shape = (array.len() / entries, entries);
    Ok(array.into_shape_clone(shape).expect("the lengths agree"))
}

/// Returns the upper triangles of the square matrices on the last two axes of `array`.
fn pack_squares(array: &ArrayD<f32>) -> Result<Array2<f32>> {
    let side = array.len_of(Axis(array.ndim() - 1));
    let shape = (array.len() / (side * side), side, side);
    let squares = convert_values(array, f64::from)?;
    spd::from_squares(&squares.into_shape_with_order(shape).expect("the lengths agree"))
}
