//! Crops as pictures of one size.

use image::RgbImage;
use image::imageops::{self, FilterType};
use ndarray::ArrayD;

use crate::io::{Array, Contents};
use crate::yuv::display::allocate_rgb_image;
use crate::{Error, Result, Size};

pub fn resized(picture: RgbImage, size: Size) -> RgbImage {
    let (width, height) = (size.width as u32, size.height as u32);
    if picture.dimensions() == (width, height) {
        return picture;
    }
    imageops::resize(&picture, width, height, FilterType::Triangle)
}

pub fn as_picture(crop: Contents) -> Result<RgbImage> {
    match crop {
        Contents::Image(image) => Ok(image),
        Contents::Array(Array::U8(channels)) => picture(&channels, |value, _| value),
        Contents::Array(_) => {
            Err(Error::Invalid("8-bit pictures are needed; convert the array to uint8".into()))
        }
    }
}

/// One channel is taken as grey.
pub fn picture<T: Copy>(channels: &ArrayD<T>, byte: impl Fn(T, usize) -> u8) -> Result<RgbImage> {
    let &[height, width, count @ (1 | 3)] = channels.shape() else {
        return Err(Error::Invalid(format!(
            "layers are made from one channel or three, and its shape is {:?}",
            channels.shape()
        )));
    };
    let channels = channels.as_standard_layout();
    let pixels = channels.as_slice().expect("the layout is standard").chunks_exact(count);
    let mut image = allocate_rgb_image(Size::new(width, height))?;
    for (output, pixel) in image.pixels_mut().zip(pixels) {
        output.0 = [0, 1 % count, 2 % count].map(|channel| byte(pixel[channel], channel));
    }
    Ok(image)
}

/// Clones `image`, or returns [`Error::OutOfMemory`] where `clone` would abort.
pub fn copy_image(image: &RgbImage) -> Result<RgbImage> {
    let mut copy = allocate_rgb_image(Size::new(image.width() as usize, image.height() as usize))?;
    // The buffer of an image may be longer than its pixels.
    let len = copy.len();
    copy.copy_from_slice(&image.as_raw()[..len]);
    Ok(copy)
}
