//! Bilinear interpolation of an octave.

use ndarray::{Array3, ArrayView3};

use crate::plan::{Level, Tap, size_of_array};

pub fn resize(pixels: ArrayView3<'_, u8>, level: Level) -> Array3<u8> {
    let image = size_of_array(&pixels);
    if level.octave > 0 {
        let half = resize(pixels, Level::half(image));
        return resize(half.view(), Level { octave: level.octave - 1, ..level });
    }
    Array3::from_shape_fn((level.size.height, level.size.width, 3), |(y, x, channel)| {
        let (across, down) = (level.tap(0, x, image.width), level.tap(1, y, image.height));
        let sum = blend(down, |y| blend(across, |x| pixels[[y, x, channel]].into()));
        ((sum + 128) / 256) as u8
    })
}

fn blend(tap: Tap, value: impl Fn(usize) -> u16) -> u16 {
    (16 - tap.weight) * value(tap.near) + tap.weight * value(tap.far)
}
