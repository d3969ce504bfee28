//! Where the pixels of a resized image come from.

use ndarray::ArrayView3;

use super::size_of_array;
use crate::Size;
use crate::layers::HALO;
use crate::{Rect, Region};

/// Positions have 16 fractional bits.
const ONE: i64 = 1 << 16;

/// A resized rectangle of an image: a pyramid level, a tile of one, or a crop.
///
/// Octave 0 is the image, and each further octave halves the one before. A level interpolates the
/// octave that is less than twice its own resolution. It may reach outside the image, where the
/// edge pixels repeat, so no later stage has a border case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    pub octave: usize,
    /// The distance between neighbouring pixels, in the octave.
    pub step: i64,
    /// The x and y of the first pixel's centre, in the octave.
    pub origin: [i64; 2],
    pub size: Size,
}

/// The two pixels that a position lies between.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tap {
    pub near: usize,
    pub far: usize,
    /// The share of `far`, in sixteenths. Both axes together then fit a 16-bit sum.
    pub weight: u16,
}

impl Level {
    /// The image itself.
    pub fn whole(size: Size) -> Self {
        Self { octave: 0, step: ONE, origin: [0, 0], size }
    }

    /// The next octave of an image of `size`: the mean of each 2×2 block.
    pub fn half(size: Size) -> Self {
        Self {
            octave: 0,
            step: 2 * ONE,
            origin: [ONE / 2; 2],
            size: size.map(|side| side.div_ceil(2)),
        }
    }

    /// The level whose top left lies at `corner` of the image, with `scale` image pixels to each of its own.
    pub fn scaled(corner: [f64; 2], scale: f64, size: Size) -> Self {
        let fixed = ((scale * ONE as f64).round() as i64).max(1);
        let octave = (fixed / ONE).max(1).ilog2() as usize;
        let step = fixed >> octave;
        let origin =
            corner.map(|at| ((at * ONE as f64).round() as i64 >> octave) + (step - ONE) / 2);
        Self { octave, step, origin, size }
    }

    pub fn part(self, area: Region) -> Self {
        self.moved([area.x as i64, area.y as i64], area.size)
    }

    /// With the margin that layers look into.
    pub fn with_halo(self) -> Self {
        self.moved([-(HALO as i64); 2], self.size.map(|side| side + 2 * HALO))
    }

    fn moved(self, by: [i64; 2], size: Size) -> Self {
        Self { origin: [0, 1].map(|axis| self.origin[axis] + by[axis] * self.step), size, ..self }
    }

    /// Where pixel `index` along `axis` (0 for x) reads an octave that is `len` pixels long.
    #[inline(always)]
    pub fn tap(&self, axis: usize, index: usize, len: usize) -> Tap {
        let sixteenths = (self.origin[axis] + index as i64 * self.step + ONE / 32) >> 12;
        let clamp = |pixel: i64| pixel.clamp(0, len as i64 - 1) as usize;
        Tap {
            near: clamp(sixteenths >> 4),
            far: clamp((sixteenths >> 4) + 1),
            weight: (sixteenths & 15) as u16,
        }
    }

    /// The part of an image that this level and its halo read, and the same level within that part.
    pub fn crop(self, pixels: ArrayView3<'_, u8>) -> (ArrayView3<'_, u8>, Self) {
        debug_assert_eq!(self.octave, 0, "only the first octave is the image's own pixels");
        let (read, image) = (self.with_halo(), size_of_array(&pixels));
        let (x, y) = (read.tap(0, 0, image.width).near, read.tap(1, 0, image.height).near);
        let right = read.tap(0, read.size.width - 1, image.width).far;
        let bottom = read.tap(1, read.size.height - 1, image.height).far;
        let area = Region { x, y, size: Size::new(right + 1 - x, bottom + 1 - y) };
        let origin = [self.origin[0] - x as i64 * ONE, self.origin[1] - y as i64 * ONE];
        (pixels.slice_move(area.slice()), Self { origin, ..self })
    }

    /// Maps a box from this level's pixels to the image's.
    pub fn to_image(self, rect: Rect) -> Rect {
        let in_image = |fixed: i64| (fixed << self.octave) as f64 / ONE as f64;
        let scale = in_image(self.step);
        let [x, y] = self.origin.map(|centre| in_image(centre - (self.step - ONE) / 2));
        Rect::new(x + rect.x * scale, y + rect.y * scale, rect.width * scale, rect.height * scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_maps_back_to_the_box_that_it_was_cut_from() {
        for scale in [0.3, 1.0, 1.7, 2.0, 9.25] {
            let level = Level::scaled([-12.5, 40.0], scale, Size::new(64, 128));
            let found = level.to_image(level.size.into());
            assert!(
                found.iou(Rect::new(-12.5, 40.0, 64.0 * scale, 128.0 * scale)) > 0.9999,
                "{found:?}"
            );
            assert!(level.step < 2 * ONE);
        }
    }
}
