//! The built-in layers of an image that comes with its halo.

use ndarray::{Array2, Array3, ArrayRef3, s};

use crate::Layer;
use crate::layers::formulas::{LAB_TABLE, filtered, hsv, lab, luma};
use crate::layers::{
    CONTRAST_FLOOR, CONTRAST_GAIN, CONTRAST_RADIUS, Channel, GRADIENT_CEILING, HALO,
};

pub fn layers(pixels: &ArrayRef3<u8>, layers: &[Layer]) -> Array3<u8> {
    let (height, width, _) = pixels.dim();
    let colour = |y: usize, x: usize, channel: usize| i32::from(pixels[[y, x, channel]]);
    let rgb = |y, x| [0, 1, 2].map(|channel| colour(y, x, channel));
    let luma = |y, x| luma(rgb(y, x));
    let gradients = normalised(&gradients(pixels));

    Array3::from_shape_fn(
        (height - 2 * HALO, width - 2 * HALO, layers.len()),
        |(row, column, k)| {
            let (y, x) = (row + HALO, column + HALO);
            let gradient = gradients[[row, column]];
            let value = match layers[k] {
                Layer::Red => colour(y, x, 0),
                Layer::Green => colour(y, x, 1),
                Layer::Blue => colour(y, x, 2),
                Layer::Luma => luma(y, x),
                Layer::U => 128 + colour(y, x, 2) - luma(y, x),
                Layer::V => 128 + colour(y, x, 0) - luma(y, x),
                Layer::Magnitude => gradient.magnitude(),
                Layer::Orientation0 => gradient.shares()[0],
                Layer::Orientation30 => gradient.shares()[1],
                Layer::Orientation60 => gradient.shares()[2],
                Layer::Orientation90 => gradient.shares()[3],
                Layer::Orientation120 => gradient.shares()[4],
                Layer::Orientation150 => gradient.shares()[5],
                Layer::Hue => hsv(rgb(y, x))[0],
                Layer::Saturation => hsv(rgb(y, x))[1],
                Layer::Value => hsv(rgb(y, x))[2],
                Layer::LabL => lab(&LAB_TABLE, rgb(y, x))[0],
                Layer::LabA => lab(&LAB_TABLE, rgb(y, x))[1],
                Layer::LabB => lab(&LAB_TABLE, rgb(y, x))[2],
                Layer::Filtered(Channel::Luma, filter) => {
                    filtered(filter, |dx, dy| luma(y + dy - 1, x + dx - 1))
                }
                Layer::Filtered(channel, filter) => {
                    filtered(filter, |dx, dy| colour(y + dy - 1, x + dx - 1, channel as usize))
                }
                Layer::X | Layer::Y | Layer::Zero => 0,
            };
            value.clamp(0, 255) as u8
        },
    )
}

/// A gradient without its sign: the sizes of its components, and whether their signs differ.
#[derive(Clone, Copy)]
struct Gradient {
    x: i32,
    y: i32,
    opposed: bool,
}

impl Gradient {
    /// The length on a twelve-sided figure in place of a circle, which needs no root.
    fn magnitude(self) -> i32 {
        (4 * self.x + self.y).max(3 * (self.x + self.y)).max(self.x + 4 * self.y) / 4
    }

    /// The gradient as a sum of the nearest two of six directions, with 7/4 for √3.
    fn shares(self) -> [i32; 6] {
        let past_30 = 7 * self.y - 4 * self.x;
        let short_of_60 = 7 * self.x - 4 * self.y;
        let [flat, shallow, steep, upright] =
            [-past_30, short_of_60.min(8 * self.y), past_30.min(8 * self.x), -short_of_60]
                .map(|share| share.max(0) / 4);
        if self.opposed {
            [flat, 0, 0, upright, steep, shallow]
        } else {
            [flat, shallow, steep, upright, 0, 0]
        }
    }
}

/// Central differences of the channel that changes most, or of the first of them.
fn gradients(pixels: &ArrayRef3<u8>) -> Array2<Gradient> {
    let (height, width, _) = pixels.dim();
    Array2::from_shape_fn((height - 2, width - 2), |(y, x)| {
        let of_channel = |channel| {
            let at = |y, x| i32::from(pixels[[y, x, channel]]);
            let (dx, dy) = (at(y + 1, x + 2) - at(y + 1, x), at(y + 2, x + 1) - at(y, x + 1));
            Gradient { x: dx.abs(), y: dy.abs(), opposed: (dx < 0) != (dy < 0) }
        };
        let stronger = |best: Gradient, next: Gradient| {
            if next.x + next.y > best.x + best.y { next } else { best }
        };
        stronger(stronger(of_channel(0), of_channel(1)), of_channel(2))
    })
}

/// Each gradient relative to the mean magnitude around it.
fn normalised(gradients: &Array2<Gradient>) -> Array2<Gradient> {
    let side = 2 * CONTRAST_RADIUS + 1;
    let magnitudes = gradients.mapv(|gradient| gradient.magnitude() as u32);
    let (height, width) = gradients.dim();
    Array2::from_shape_fn((height + 1 - side, width + 1 - side), |(y, x)| {
        let surroundings = magnitudes.slice(s![y..y + side, x..x + side]).sum();
        let gain = CONTRAST_GAIN / (surroundings + CONTRAST_FLOOR);
        let scaled = |size: i32| (size as u32 * gain / 256).min(GRADIENT_CEILING) as i32;
        let gradient = gradients[[y + CONTRAST_RADIUS, x + CONTRAST_RADIUS]];
        Gradient { x: scaled(gradient.x), y: scaled(gradient.y), ..gradient }
    })
}
