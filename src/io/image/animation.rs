//! Compositing of the partial frames of an animated GIF or PNG.

use bytemuck::Pod;
use num_traits::{AsPrimitive, Bounded};

use crate::limits::try_zeroed_vec;
use crate::{Result, Size};

/// What becomes of a frame's region before the next frame is drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposal {
    Keep,
    Clear,
    RestorePrevious,
}

/// Where and how a frame is drawn.
pub struct Placement {
    pub left: usize,
    pub top: usize,
    pub size: Size,
    /// Whether the frame is alpha-blended over the canvas, instead of replacing its pixels.
    pub is_blended: bool,
    pub disposal: Disposal,
}

/// The RGBA pixels that the next frame is drawn on. They start transparent.
pub struct Canvas<T> {
    size: Size,
    pixels: Vec<[T; 4]>,
}

impl<T: Pod + Bounded + PartialEq + Into<f32>> Canvas<T>
where
    f32: AsPrimitive<T>,
{
    pub fn new(size: Size) -> Result<Self> {
        Ok(Self { size, pixels: try_zeroed_vec(size.area())? })
    }

    /// Draws a frame, and returns the RGBA samples that are then displayed.
    ///
    /// `samples` has `channel_count` channels, from 1 to 4. Pixels outside the canvas are clipped.
    pub fn draw_frame(
        &mut self,
        samples: &[T],
        channel_count: usize,
        placement: &Placement,
    ) -> Result<Vec<T>> {
        let mut displayed = try_zeroed_vec(self.pixels.len())?;
        displayed.copy_from_slice(&self.pixels);
        let left = placement.left.min(self.size.width);
        let right = (left + placement.size.width).min(self.size.width);
        let bottom = (placement.top + placement.size.height).min(self.size.height);
        let rows = samples.chunks_exact((channel_count * placement.size.width).max(1));
        for (y, row) in (placement.top..bottom).zip(rows) {
            let span = y * self.size.width + left..y * self.size.width + right;
            let targets = &mut displayed[span.clone()];
            for (target, pixel) in targets.iter_mut().zip(row.chunks_exact(channel_count)) {
                let source = Self::expand_to_rgba(pixel);
                *target =
                    if placement.is_blended { Self::blend_over(source, *target) } else { source };
            }
            match placement.disposal {
                Disposal::Keep => self.pixels[span].copy_from_slice(targets),
                Disposal::Clear => self.pixels[span].fill([T::zeroed(); 4]),
                Disposal::RestorePrevious => {}
            }
        }
        Ok(displayed.into_flattened())
    }

    fn expand_to_rgba(pixel: &[T]) -> [T; 4] {
        match *pixel {
            [gray] => [gray, gray, gray, T::max_value()],
            [gray, alpha] => [gray, gray, gray, alpha],
            [red, green, blue] => [red, green, blue, T::max_value()],
            _ => [pixel[0], pixel[1], pixel[2], pixel[3]],
        }
    }

    /// Computes the Porter-Duff "over" of two pixels with straight alpha.
    fn blend_over(source: [T; 4], backdrop: [T; 4]) -> [T; 4] {
        if source[3] == T::max_value() {
            return source;
        }
        if source[3] == T::zeroed() {
            return backdrop;
        }
        let source: [f32; 4] = source.map(Into::into);
        let backdrop: [f32; 4] = backdrop.map(Into::into);
        let opaque: f32 = T::max_value().into();
        let backdrop_weight = backdrop[3] * (1.0 - source[3] / opaque);
        let alpha = source[3] + backdrop_weight;
        let [red, green, blue] = std::array::from_fn(|channel| {
            (source[channel] * source[3] + backdrop[channel] * backdrop_weight) / alpha
        });
        [red, green, blue, alpha].map(|value| (value + 0.5).as_())
    }
}
