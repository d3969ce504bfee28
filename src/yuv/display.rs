//! From a video frame's stored pixels to the image that a player shows, and back for boxes.

use image::RgbImage;

use crate::{Detection, Rect, Result, Size, limits};

/// A pixel aspect ratio this close to 1, such as a scaler's 1280:1281, is not worth resampling.
const SQUARE_PIXEL_TOLERANCE: f64 = 0.01;
/// The fractional bits of an interpolation weight.
const WEIGHT_BITS: u32 = 12;

/// How a frame's stored pixels differ from its displayed ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DisplayProperties {
    /// The displayed width and height of a pixel, both positive.
    pub pixel_aspect: [u32; 2],
    pub is_interlaced: bool,
}

impl DisplayProperties {
    /// A progressive frame with square pixels.
    pub const DEFAULT: Self = Self { pixel_aspect: [1, 1], is_interlaced: false };

    pub fn pixel_aspect_ratio(self) -> f64 {
        f64::from(self.pixel_aspect[0]) / f64::from(self.pixel_aspect[1])
    }

    /// Returns the size with square pixels. One axis grows and none shrinks, so no detail is lost.
    pub fn compute_display_size(self, stored_size: Size) -> Size {
        let ratio = self.pixel_aspect_ratio();
        let scale = |extent: usize, factor: f64| (extent as f64 * factor).round() as usize;
        if (ratio - 1.0).abs() <= SQUARE_PIXEL_TOLERANCE {
            stored_size
        } else if ratio > 1.0 {
            Size::new(scale(stored_size.width, ratio), stored_size.height)
        } else {
            Size::new(stored_size.width, scale(stored_size.height, ratio.recip()))
        }
    }
}

/// Allocates a black image, or returns [`Error::OutOfMemory`](crate::Error::OutOfMemory).
pub(crate) fn allocate_rgb_image(size: Size) -> Result<RgbImage> {
    let bytes = limits::try_zeroed_vec(3 * size.area())?;
    Ok(RgbImage::from_raw(size.width as u32, size.height as u32, bytes).expect("the lengths agree"))
}

/// Removes combing: keeps the even rows, and replaces each sample of an odd row by the median of
/// itself and its two vertical neighbors. Unlike dropping a field, that keeps most static detail.
pub(crate) fn deinterlace(image: &mut RgbImage) {
    let row_len = 3 * image.width() as usize;
    let mut rows = image.chunks_exact_mut(row_len);
    let Some(mut above) = rows.next() else { return };
    while let Some(odd_row) = rows.next() {
        let Some(below) = rows.next() else {
            odd_row.copy_from_slice(above);
            return;
        };
        for ((sample, &upper), &lower) in odd_row.iter_mut().zip(&*above).zip(&*below) {
            *sample = (*sample).max(upper.min(lower)).min(upper.max(lower));
        }
        above = below;
    }
}

/// Enlarges `image` to `size`, which differs from its own along at most one axis.
///
/// `imageops::resize` is not used: it filters both axes through a 16-byte-per-pixel buffer whose
/// allocation cannot fail gracefully.
pub(crate) fn enlarge(image: RgbImage, size: Size) -> Result<RgbImage> {
    let width = image.width() as usize;
    let height = image.height() as usize;
    if size == Size::new(width, height) {
        return Ok(image);
    }
    limits::check_size(size)?;
    let mut enlarged = allocate_rgb_image(size)?;
    let output_rows = enlarged.chunks_exact_mut(3 * size.width);
    if size.height == height {
        let kernels = compute_kernels(width, size.width);
        for (output_row, input_row) in output_rows.zip(image.chunks_exact(3 * width)) {
            let input_pixels = input_row.as_chunks::<3>().0;
            for (pixel, kernel) in output_row.as_chunks_mut::<3>().0.iter_mut().zip(&kernels) {
                let neighbors = kernel.indices.map(|index| input_pixels[index]);
                for (channel, sample) in pixel.iter_mut().enumerate() {
                    *sample = kernel.apply(neighbors.map(|neighbor| neighbor[channel]));
                }
            }
        }
    } else {
        let input_rows = Vec::from_iter(image.chunks_exact(3 * width));
        for (output_row, kernel) in output_rows.zip(compute_kernels(height, size.height)) {
            let neighbors = kernel.indices.map(|index| &input_rows[index][..output_row.len()]);
            for (offset, sample) in output_row.iter_mut().enumerate() {
                *sample = kernel.apply(neighbors.map(|neighbor| neighbor[offset]));
            }
        }
    }
    Ok(enlarged)
}

/// The four input positions and weights that give one output position.
struct Kernel {
    indices: [usize; 4],
    weights: [i32; 4],
}

impl Kernel {
    #[inline]
    fn apply(&self, samples: [u8; 4]) -> u8 {
        let mut sum = 1 << (WEIGHT_BITS - 1);
        for (weight, sample) in self.weights.into_iter().zip(samples) {
            sum += weight * i32::from(sample);
        }
        (sum >> WEIGHT_BITS).clamp(0, 255) as u8
    }
}

/// Returns the Catmull-Rom kernel of each of `output_len` positions. Edge samples are repeated.
fn compute_kernels(input_len: usize, output_len: usize) -> Vec<Kernel> {
    let step = input_len as f64 / output_len as f64;
    let compute_kernel = |output_index: usize| {
        let position = (output_index as f64 + 0.5) * step - 0.5;
        let taps = [-1.0, 0.0, 1.0, 2.0].map(|offset| position.floor() + offset);
        Kernel {
            indices: taps.map(|tap| (tap.max(0.0) as usize).min(input_len - 1)),
            weights: taps.map(|tap| {
                (evaluate_catmull_rom(tap - position) * f64::from(1 << WEIGHT_BITS)).round() as i32
            }),
        }
    };
    (0..output_len).map(compute_kernel).collect()
}

/// Evaluates the Catmull-Rom spline at an `offset` from -2 to 2.
fn evaluate_catmull_rom(offset: f64) -> f64 {
    let distance = offset.abs();
    if distance < 1.0 {
        (1.5 * distance - 2.5) * distance * distance + 1.0
    } else {
        ((-0.5 * distance + 2.5) * distance - 4.0) * distance + 2.0
    }
}

/// Converts boxes in an image of `display_size` to the same image at `stored_size`.
///
/// Edges are rounded to a quarter of a pixel, as a detector's are, and no box becomes empty.
pub(crate) fn scale_detections(
    detections: &mut [Detection],
    display_size: Size,
    stored_size: Size,
) {
    if display_size == stored_size {
        return;
    }
    let scale_span = |start: f64, len: f64, display_extent: usize, stored_extent: usize| {
        let factor = stored_extent as f64 / display_extent as f64;
        let [start, end] = [start, start + len].map(|edge| (edge * factor * 4.0).round() / 4.0);
        let len = (end - start).max(0.25);
        (start.min(stored_extent as f64 - 0.25), len)
    };
    for Detection { bbox, .. } in detections {
        let (x, width) = scale_span(bbox.x, bbox.width, display_size.width, stored_size.width);
        let (y, height) = scale_span(bbox.y, bbox.height, display_size.height, stored_size.height);
        *bbox = Rect::new(x, y, width, height);
    }
}
