//! A file that can be described: a picture, an array of layers, or a batch of either.

use std::path::Path;

use image::RgbImage;
use ndarray::{ArrayD, ArrayView3, Axis, Ix4};

use super::npy::{self, Array, MAGIC};
use super::{Cause, EncodedImage, Opened, SampleRange, to_file_error};
use crate::layers::STANDARD;
use crate::{Error, ImageView, Input, LayerSet, Result, Size, limits};

/// What [`open_contents`] found.
#[derive(Clone, Debug)]
pub enum Contents {
    /// A picture.
    Image(RgbImage),
    /// `(height, width)`, `(height, width, n)`, or a batch of `(crops, height, width, n)`.
    Array(Array),
}

impl Contents {
    /// Whether it is an array with an axis of crops.
    pub fn is_batch(&self) -> bool {
        matches!(self, Self::Array(array) if array.shape().len() == 4)
    }

    /// One input, or one for each crop of a batch.
    ///
    /// With no `layers`, a picture gives the default ones and an array its own. With them, an array
    /// must have three 8-bit channels, and is taken as a picture.
    pub fn inputs<'a>(&'a self, layers: Option<&'a LayerSet>) -> Result<Vec<Input<'a>>> {
        match (self, layers) {
            (Self::Image(image), _) => {
                Ok(vec![Input::image(image.into(), layers.map_or(STANDARD, |layers| layers))])
            }
            (Self::Array(Array::U8(array)), Some(layers)) => {
                crops(array)?.map(|crop| Ok(layers.of(ImageView::new(crop)?))).collect()
            }
            (Self::Array(_), Some(_)) => Err(Error::Invalid(
                "layers are made from three 8-bit channels; any other array is taken as it is"
                    .into(),
            )),
            (Self::Array(Array::U8(array)), None) => Ok(crops(array)?.map(Input::from).collect()),
            (Self::Array(Array::U16(array)), None) => Ok(crops(array)?.map(Input::from).collect()),
            (Self::Array(Array::F32(array)), None) => Ok(crops(array)?.map(Input::from).collect()),
        }
    }
}

fn crops<T>(array: &ArrayD<T>) -> Result<impl Iterator<Item = ArrayView3<'_, T>>> {
    let view = match array.ndim() {
        2 => array.view().insert_axis(Axis(2)).insert_axis(Axis(0)),
        3 => array.view().insert_axis(Axis(0)),
        _ => array.view(),
    };
    Ok(view
        .into_dimensionality::<Ix4>()
        .map_err(|_| Error::Invalid(wrong_shape(array.shape())))?
        .into_outer_iter())
}

fn wrong_shape(shape: &[usize]) -> String {
    format!(
        "the array's shape is {shape:?}; layers are (height, width, n), and a batch is (crops, height, width, n)"
    )
}

/// Reads an image as [`open`](super::open) does, or a `.npy` array of layers. The content tells which.
pub fn open_contents(path: impl AsRef<Path>) -> Result<Contents> {
    open_contents_with(path, None)
}

/// Reads an image as [`open_with`](super::open_with) does, or a `.npy` array of layers.
///
/// `sample_range` applies to 16-bit and float images. An array keeps its values.
///
/// # Errors
///
/// Returns the errors of [`open_with`](super::open_with), or an error if the array is malformed or
/// exceeds a limit.
pub fn open_contents_with(
    path: impl AsRef<Path>,
    sample_range: Option<SampleRange>,
) -> Result<Contents> {
    let path = path.as_ref();
    let file = Opened::file(path)?;
    if !file.head().starts_with(MAGIC) {
        let or_array = ", nor one array as `numpy.save` writes it";
        let image = EncodedImage::read(file, or_array)?;
        return image.decode_with(path, sample_range).map(Contents::Image);
    }
    let check = |shape: &[usize]| -> Result<(), Cause> {
        match *shape {
            [height, width] => Ok(limits::check_layers(Size::new(width, height), 1)?),
            [height, width, count] | [(1..), height, width, count] => {
                Ok(limits::check_layers(Size::new(width, height), count)?)
            }
            _ => Err(wrong_shape(shape).into()),
        }
    };
    npy::read(file, check).map(Contents::Array).map_err(|error| to_file_error(path, error))
}
