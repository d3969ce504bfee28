//! Other ways that the same scene might have been seen.

use fastrand::Rng;
use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use ndarray::ArrayView3;

use crate::layers::formulas::luma;
use crate::{Rect, Size};

/// Which changes leave an object what it is.
#[derive(Clone, Copy, Debug)]
pub struct Changes {
    pub mirror: bool,
    /// People must be found in any colour. For other objects, colour may be the whole point.
    pub recolour: bool,
}

/// A number from `-reach` to `reach`.
pub fn within(reach: f64, random: &mut Rng) -> f64 {
    reach * (2.0 * random.f64() - 1.0)
}

impl Changes {
    /// At random: other light, a camera's noise, and heavy compression.
    pub fn degrade(self, image: &mut RgbImage, random: &mut Rng) {
        if random.f64() < 0.5 {
            self.relight(image, random);
        }
        if random.f64() < 0.15 {
            let reach = random.i16(2..10);
            for pixel in image.pixels_mut() {
                let [first, second, ..] = random.u32(..).to_le_bytes();
                let noise = (((i16::from(first) - i16::from(second)) * reach + 128) >> 8) as i8;
                pixel.0.iter_mut().for_each(|value| *value = value.saturating_add_signed(noise));
            }
        }
        if random.f64() < 0.2 {
            let mut bytes = Vec::new();
            let encoded =
                JpegEncoder::new_with_quality(&mut bytes, random.u8(15..70)).encode_image(image);
            // An image too long for the decoder stays as it is.
            if let Ok(decoded) = encoded.and_then(|()| image::load_from_memory(&bytes)) {
                *image = decoded.into_rgb8();
            }
        }
    }

    /// Changes the exposure and the haze; and, if allowed, the white balance and the saturation, down to grey.
    fn relight(self, image: &mut RgbImage, random: &mut Rng) {
        // Factors are in 256ths.
        let (exposure, haze) = (random.i32(70..300), random.i32(-10..30).max(0));
        let saturation = match random.u8(..3) {
            _ if !self.recolour => 256,
            0 => 0,
            _ => random.i32(64..320),
        };
        let tints = self.recolour && saturation > 0;
        let gains =
            [(); 3].map(|()| if tints { exposure * random.i32(220..292) / 256 } else { exposure });
        for pixel in image.pixels_mut() {
            let grey = luma([pixel[0].into(), pixel[1].into(), pixel[2].into()]);
            for (value, gain) in pixel.0.iter_mut().zip(gains) {
                let colour = grey + (((i32::from(*value) - grey) * saturation) >> 8);
                *value = (haze + ((colour * gain) >> 8)).clamp(0, 255) as u8;
            }
        }
    }
}

/// A turned and stretched rectangle of an image.
#[derive(Clone, Copy)]
pub struct Warp {
    /// In the image's pixels, like all the rest.
    pub centre: [f64; 2],
    /// The move for one pixel of the result to the right, and for one down.
    pub steps: [[f64; 2]; 2],
    /// Beyond this the edge pixels repeat, as they do around an image in a scan.
    pub frame: Rect,
}

impl Warp {
    /// Interpolates the image's `octave`.
    pub fn apply(&self, pixels: ArrayView3<'_, u8>, octave: usize, size: Size) -> RgbImage {
        let (shrink, (height, width, _)) = (0.5f64.powi(octave as i32), pixels.dim());
        let Rect { x, y, width: across, height: down } = self.frame;
        let bounds = [(x, across, width), (y, down, height)].map(|(start, length, side)| {
            let [first, last] = [start * shrink, (start + length) * shrink - 1.0]
                .map(|edge| edge.clamp(0.0, side as f64 - 1.0));
            (first, last.max(first), side - 1)
        });
        let tap = |axis: usize, right: f64, below: f64| {
            let at = self.centre[axis] + right * self.steps[0][axis] + below * self.steps[1][axis];
            let (first, last, edge) = bounds[axis];
            let sixteenths = ((at * shrink - 0.5).clamp(first, last) * 16.0 + 0.5) as u32 as usize;
            (sixteenths / 16, edge.min(sixteenths / 16 + 1), sixteenths % 16)
        };
        let mut result = RgbImage::new(size.width as u32, size.height as u32);
        for (column, row, out) in result.enumerate_pixels_mut() {
            let right = f64::from(column) + 0.5 - size.width as f64 / 2.0;
            let below = f64::from(row) + 0.5 - size.height as f64 / 2.0;
            let ((x0, x1, across), (y0, y1, down)) = (tap(0, right, below), tap(1, right, below));
            for (channel, out) in out.0.iter_mut().enumerate() {
                let line = |y: usize| {
                    usize::from(pixels[[y, x0, channel]]) * (16 - across)
                        + usize::from(pixels[[y, x1, channel]]) * across
                };
                *out = ((line(y0) * (16 - down) + line(y1) * down + 128) >> 8) as u8;
            }
        }
        result
    }
}
