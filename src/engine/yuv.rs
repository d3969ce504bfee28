//! Frames to RGB.

use image::RgbImage;
use ndarray::{CowArray, Ix3};

use super::Engine;
use crate::frame::Pixels;
use crate::input::Values;
use crate::yuv::display;
use crate::{Error, FrameView, ImageView, Input, Result, limits};

impl Engine {
    /// Converts a frame on the calling thread. Each chroma sample is repeated over its pixels.
    pub fn to_rgb<'a>(&self, frame: impl Into<FrameView<'a>>) -> Result<RgbImage> {
        let frame = frame.into();
        let pixels = match self.rgb(frame)? {
            converted if converted.is_owned() => converted.into_owned(),
            borrowed => {
                let mut pixels = limits::zeros(frame.size(), 3)?;
                pixels.assign(&borrowed);
                pixels
            }
        };
        let (size, bytes) = (frame.size(), pixels.into_raw_vec_and_offset().0);
        Ok(RgbImage::from_raw(size.width as u32, size.height as u32, bytes)
            .expect("the lengths agree"))
    }

    /// Converts a video frame to RGB as a player shows it: deinterlaced, and at its
    /// [display size](crate::YuvImage::display_size). [`Engine::to_rgb`] keeps the stored pixels.
    ///
    /// # Errors
    ///
    /// Returns an error if the display size exceeds the [limits](limits::check_size), or if the
    /// image cannot be allocated.
    pub fn to_display_rgb<'a>(&self, frame: impl Into<FrameView<'a>>) -> Result<RgbImage> {
        let frame = frame.into();
        let properties = frame.display_properties();
        let mut image = self.to_rgb(frame)?;
        if properties.is_interlaced {
            display::deinterlace(&mut image);
        }
        display::enlarge(image, properties.compute_display_size(frame.size()))
    }

    /// A frame as `(height, width, 3)` red, green and blue: a view of it, unless it is YUV.
    pub fn rgb<'a>(&self, frame: impl Into<FrameView<'a>>) -> Result<CowArray<'a, u8, Ix3>> {
        let frame = frame.into();
        limits::check_size(frame.size())?;
        match frame.0 {
            Pixels::Rgb(image) => Ok(image.0.into()),
            Pixels::Yuv(yuv) => {
                let mut pixels = limits::zeros(yuv.format.size, 3)?;
                self.0.cpu.to_rgb(&yuv, pixels.as_slice_mut().expect("the layout is standard"));
                Ok(pixels.into())
            }
        }
    }

    /// Runs a job on an input that holds no YUV.
    pub(crate) fn without_yuv<T, E: From<Error>>(
        &self,
        input: Input<'_>,
        job: impl FnOnce(Input<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let Values::Yuv(yuv, layers) = input.values else { return job(input) };
        let pixels = self.rgb(FrameView(Pixels::Yuv(yuv)))?;
        job(Input::image(ImageView(pixels.view()), layers).scaled(input.scaling))
    }
}
