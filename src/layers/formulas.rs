//! The layers that are a short formula of one pixel, or of its 3×3 square.
//!
//! They have no branches, so the reference calls them as they are, and the SIMD backend in loops that
//! the compiler vectorises. Results may pass 0 or 255, and are clamped when stored.

use std::sync::LazyLock;

use super::Filter;

/// The neighbours of a local binary pattern as (x, y) in the square, from the highest bit to the lowest.
pub const LBP_NEIGHBOURS: [(usize, usize); 8] =
    [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)];

#[inline(always)]
pub fn luma([red, green, blue]: [i32; 3]) -> i32 {
    (77 * red + 150 * green + 29 * blue + 128) >> 8
}

/// `at(x, y)` reads the square.
#[inline(always)]
pub fn filtered(filter: Filter, at: impl Fn(usize, usize) -> i32) -> i32 {
    let (dx, dy) = (at(2, 1) - at(0, 1), at(1, 2) - at(1, 0));
    match filter {
        Filter::Dx => dx.abs(),
        Filter::Dy => dy.abs(),
        Filter::Dxx => (at(0, 1) - 2 * at(1, 1) + at(2, 1)).abs() >> 1,
        Filter::Dyy => (at(1, 0) - 2 * at(1, 1) + at(1, 2)).abs() >> 1,
        Filter::Gradient => floor((((dx * dx + dy * dy) >> 1) as f32).sqrt()),
        Filter::Angle => angle(dx, dy),
        Filter::Lbp => LBP_NEIGHBOURS
            .into_iter()
            .fold(0, |code, (x, y)| 2 * code + i32::from(at(x, y) >= at(1, 1))),
    }
}

#[inline(always)]
fn angle(dx: i32, dy: i32) -> i32 {
    let slope = quotient(dx.abs().min(dy.abs()) << 8, dx.abs().max(dy.abs()));
    // A parabola through the arctangent's ends, right to a quarter of a degree.
    let octant = (slope * (64 * 256 + 22 * (256 - slope)) + (1 << 15)) >> 16;
    let quadrant = if dy.abs() > dx.abs() { 128 - octant } else { octant };
    (if (dx < 0) != (dy < 0) { 256 - quadrant } else { quadrant }) & 255
}

#[inline(always)]
pub fn hsv([red, green, blue]: [i32; 3]) -> [i32; 3] {
    let value = red.max(green).max(blue);
    let spread = value - red.min(green).min(blue);
    let sixths = if value == red {
        6 * spread + green - blue
    } else if value == green {
        2 * spread + blue - red
    } else {
        4 * spread + red - green
    };
    [
        quotient(256 * sixths + 3 * spread, 6 * spread) & 255,
        quotient(255 * spread + (value >> 1), value),
        value,
    ]
}

/// The levels of linear light in [`LAB_TABLE`].
pub const LAB_LEVELS: usize = 8192;

/// sRGB's 256 values as linear light, and then CIELAB's cube root of each level of it, times 2¹⁵.
pub static LAB_TABLE: LazyLock<[u32; 256 + LAB_LEVELS]> = LazyLock::new(|| {
    let white = (LAB_LEVELS - 1) as f64;
    let linear = |value: f64| {
        if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
    };
    let root = |light: f64| {
        if light > 216.0 / 24389.0 { light.cbrt() } else { light * 841.0 / 108.0 + 4.0 / 29.0 }
    };
    std::array::from_fn(|index| match index.checked_sub(256) {
        None => (linear(index as f64 / 255.0) * white).round() as u32,
        Some(level) => (root(level as f64 / white) * 32768.0).round() as u32,
    })
});

#[inline(always)]
pub fn lab(table: &[u32; 256 + LAB_LEVELS], rgb: [i32; 3]) -> [i32; 3] {
    let [red, green, blue] = rgb.map(|value| table[value as usize % 256]);
    // X, Y and Z relative to the white of D65, so each row adds up to 4,096.
    let root = |[r, g, b]: [u32; 3]| {
        table[256 + ((r * red + g * green + b * blue + 2048) >> 12) as usize % LAB_LEVELS] as i32
    };
    let (x, y, z) = (root([1777, 1541, 778]), root([871, 2929, 296]), root([73, 448, 3575]));
    [
        (4733 * y - 653 * 32768 + (1 << 18)) >> 19,
        128 + ((500 * (x - y) + (1 << 14)) >> 15),
        128 + ((200 * (y - z) + (1 << 14)) >> 15),
    ]
}

/// The whole quotient, or the dividend over a divisor of 0. Vectors divide only floats, which is exact below 2²⁴.
#[inline(always)]
fn quotient(dividend: i32, divisor: i32) -> i32 {
    floor(dividend as f32 / divisor.max(1) as f32)
}

/// `value as i32` for small values from 0 up, without the saturation that keeps a cast from being vectorised.
#[inline(always)]
fn floor(value: f32) -> i32 {
    const UNIT_PLACE: f32 = (1 << 23) as f32;
    ((value.floor() + UNIT_PLACE).to_bits() - UNIT_PLACE.to_bits()) as i32
}
