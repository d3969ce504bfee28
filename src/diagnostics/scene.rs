//! A drawn street with three people in it: the sample image, and what benchmarks scan.

use image::{Rgb, RgbImage};

use crate::Size;

type Colour = [f32; 3];
type Point = [f32; 2];

/// The scene is laid out on this many units, and repeats to the right in a wider frame.
const WIDTH: f32 = 640.0;
const HEIGHT: f32 = 480.0;
const KERB: f32 = 270.0;

struct Person {
    head_top: Point,
    height: f32,
    /// How far apart the feet are, as a share of the height.
    pace: f32,
    skin: Colour,
    coat: Colour,
    trousers: Colour,
}

const PEOPLE: [Person; 3] = [
    Person {
        head_top: [130.0, 175.0],
        height: 255.0,
        pace: 0.2,
        skin: [224.0, 176.0, 146.0],
        coat: [150.0, 42.0, 44.0],
        trousers: [40.0, 48.0, 78.0],
    },
    Person {
        head_top: [335.0, 190.0],
        height: 150.0,
        pace: 0.12,
        skin: [140.0, 96.0, 70.0],
        coat: [44.0, 78.0, 132.0],
        trousers: [52.0, 50.0, 50.0],
    },
    Person {
        head_top: [505.0, 182.0],
        height: 205.0,
        pace: 0.24,
        skin: [205.0, 158.0, 120.0],
        coat: [48.0, 84.0, 60.0],
        trousers: [70.0, 58.0, 48.0],
    },
];

/// Draws the street at any size. At 640×480 it is `samples/street.png`.
pub fn street_scene(size: Size) -> RgbImage {
    let pixel = HEIGHT / size.height as f32;
    RgbImage::from_fn(size.width as u32, size.height as u32, |x, y| {
        let at = [(x as f32 + 0.5) * pixel % WIDTH, (y as f32 + 0.5) * pixel];
        let colour =
            PEOPLE.iter().fold(street(at), |behind, person| person.paint(at, pixel, behind));
        Rgb(colour.map(|channel| channel.round() as u8))
    })
}

fn street([x, y]: Point) -> Colour {
    let house = (x / 215.0) as usize;
    if y < [38.0, 62.0, 24.0][house] {
        mix([160.0, 196.0, 232.0], [214.0, 228.0, 242.0], y / 70.0)
    } else if y < KERB {
        let in_window = (28.0..62.0).contains(&(x % 215.0 % 66.0))
            && x % 215.0 < 198.0
            && (80.0..122.0).contains(&y);
        let wall = [[214.0, 198.0, 172.0], [200.0, 204.0, 206.0], [222.0, 190.0, 164.0]][house];
        if in_window {
            [104.0, 128.0, 150.0]
        } else {
            wall.map(|channel| channel - if y % 15.0 < 1.0 { 9.0 } else { 0.0 })
        }
    } else {
        let depth = y - 150.0;
        let in_joint =
            ((x - 320.0) / depth * 2.5).rem_euclid(1.0) < 0.015 || (2400.0 / depth) % 1.0 < 0.05;
        mix([168.0, 166.0, 160.0], [192.0, 188.0, 180.0], (y - KERB) / 210.0)
            .map(|channel| channel - if in_joint { 14.0 } else { 0.0 })
    }
}

impl Person {
    fn paint(&self, [x, y]: Point, pixel: f32, behind: Colour) -> Colour {
        let at = [(x - self.head_top[0]) / self.height, (y - self.head_top[1]) / self.height];
        if at[0].abs() > 0.3 || !(-0.05..1.1).contains(&at[1]) {
            return behind;
        }
        let (foot, dark) = (self.pace / 2.0, [38.0, 30.0, 28.0]);
        let sleeve = self.coat.map(|channel| channel * 0.85);
        // Each part is a line with round ends: where it runs, its radius at either end, and its colour.
        let parts = [
            ([-0.14, 0.99], [0.16, 0.99], [0.018, 0.018], behind.map(|channel| channel * 0.78)),
            ([-0.045, 0.5], [-foot * 0.6, 0.73], [0.052, 0.038], self.trousers),
            ([-foot * 0.6, 0.73], [-foot, 0.95], [0.038, 0.027], self.trousers),
            ([0.045, 0.5], [foot * 0.8, 0.73], [0.052, 0.038], self.trousers),
            ([foot * 0.8, 0.73], [foot, 0.95], [0.038, 0.027], self.trousers),
            ([-foot, 0.975], [-foot - 0.03, 0.98], [0.022, 0.018], dark),
            ([foot, 0.975], [foot + 0.04, 0.98], [0.022, 0.018], dark),
            ([0.0, 0.11], [0.0, 0.18], [0.026, 0.028], self.skin.map(|channel| channel * 0.85)),
            ([-0.142, 0.48], [-0.14, 0.52], [0.019, 0.017], self.skin),
            ([0.138, 0.48], [0.134, 0.52], [0.019, 0.017], self.skin),
            ([-0.095, 0.21], [-0.135, 0.35], [0.036, 0.03], sleeve),
            ([-0.135, 0.35], [-0.142, 0.46], [0.03, 0.024], sleeve),
            ([0.095, 0.21], [0.135, 0.35], [0.036, 0.03], sleeve),
            ([0.135, 0.35], [0.138, 0.46], [0.03, 0.024], sleeve),
            ([-0.045, 0.21], [-0.048, 0.47], [0.055, 0.05], self.coat),
            ([0.045, 0.21], [0.048, 0.47], [0.055, 0.05], self.coat),
            ([0.0, 0.05], [0.0, 0.065], [0.05, 0.05], dark),
            ([0.0, 0.072], [0.0, 0.098], [0.041, 0.036], self.skin),
        ];
        parts.into_iter().fold(behind, |behind, (from, to, [first, last], colour)| {
            let (along, distance) = nearest_on_line(at, from, to);
            let radius = first + (last - first) * along;
            let shaded =
                colour.map(|channel| channel * (1.0 - 0.15 * (distance / radius).min(1.0).powi(2)));
            mix(behind, shaded, (radius - distance) * self.height / pixel + 0.5)
        })
    }
}

/// How far along a line its nearest point lies, from 0 to 1, and how far away.
fn nearest_on_line(at: Point, from: Point, to: Point) -> (f32, f32) {
    let ([x, y], [dx, dy]) =
        ([at[0] - from[0], at[1] - from[1]], [to[0] - from[0], to[1] - from[1]]);
    let along = ((x * dx + y * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
    (along, ((x - along * dx).powi(2) + (y - along * dy).powi(2)).sqrt())
}

fn mix(from: Colour, to: Colour, share: f32) -> Colour {
    [0, 1, 2].map(|channel| from[channel] + (to[channel] - from[channel]) * share.clamp(0.0, 1.0))
}
