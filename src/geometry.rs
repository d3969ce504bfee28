//! Sizes and boxes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A width and a height.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Size {
    /// The extent along x.
    pub width: usize,
    /// The extent along y.
    pub height: usize,
}

impl Size {
    /// A size of `width` by `height`.
    pub const fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    pub(crate) const fn square(side: usize) -> Self {
        Self::new(side, side)
    }

    pub(crate) const fn area(self) -> usize {
        self.width * self.height
    }

    pub(crate) fn map(self, side: impl Fn(usize) -> usize) -> Self {
        Self::new(side(self.width), side(self.height))
    }

    pub(crate) fn zip(self, other: Self, side: impl Fn(usize, usize) -> usize) -> Self {
        Self::new(side(self.width, other.width), side(self.height, other.height))
    }

    /// Covers this size with tiles of at most `largest`, row by row.
    pub(crate) fn tiles(self, largest: Size) -> impl Iterator<Item = Region> {
        (0..self.height).step_by(largest.height).flat_map(move |y| {
            (0..self.width).step_by(largest.width).map(move |x| {
                let rest = Size::new(self.width - x, self.height - y);
                Region { x, y, size: rest.zip(largest, usize::min) }
            })
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}", self.width, self.height)
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.split_once(['x', 'X', '×'])
            .and_then(|(width, height)| Some(Self::new(width.parse().ok()?, height.parse().ok()?)))
            .ok_or_else(|| Error::Invalid(format!("`{text}` is not a size such as 64x128")))
    }
}

/// A rectangle of whole pixels, counted from 0 at the top left of the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The first column.
    pub x: usize,
    /// The first row.
    pub y: usize,
    /// The columns and rows.
    pub size: Size,
}

impl From<Size> for Region {
    fn from(size: Size) -> Self {
        Self { x: 0, y: 0, size }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at ({}, {})", self.size, self.x, self.y)
    }
}

impl Region {
    /// A rectangle with its top left pixel at (`x`, `y`).
    pub const fn new(x: usize, y: usize, width: usize, height: usize) -> Self {
        Self { x, y, size: Size::new(width, height) }
    }

    /// Whether it has pixels, and an image of this size has them all.
    pub fn fits(self, image: Size) -> bool {
        self.size.width > 0
            && self.size.height > 0
            && self.right() <= image.width
            && self.bottom() <= image.height
    }

    pub(crate) fn right(self) -> usize {
        self.x.saturating_add(self.size.width)
    }

    pub(crate) fn bottom(self) -> usize {
        self.y.saturating_add(self.size.height)
    }

    /// Covers it with tiles of at most `largest`, row by row.
    pub(crate) fn tiles(self, largest: Size) -> impl Iterator<Item = Self> {
        self.size.tiles(largest).map(move |tile| Self {
            x: self.x + tile.x,
            y: self.y + tile.y,
            ..tile
        })
    }

    /// Its part within another that it meets.
    pub(crate) fn within(self, other: Self) -> Self {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        Self::new(x, y, self.right().min(other.right()) - x, self.bottom().min(other.bottom()) - y)
    }

    /// The smallest rectangle that holds both.
    pub(crate) fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        Self::new(x, y, self.right().max(other.right()) - x, self.bottom().max(other.bottom()) - y)
    }

    /// As a slice of a `(rows, columns, channels)` array.
    pub(crate) fn slice(self) -> impl ndarray::SliceArg<ndarray::Ix3, OutDim = ndarray::Ix3> {
        ndarray::s![self.y..self.y + self.size.height, self.x..self.x + self.size.width, ..]
    }
}

/// A box in pixels, counted from 0 at the top left of the image. In JSON it is `[x, y, width, height]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 4]", into = "[f64; 4]")]
pub struct Rect {
    /// The left edge.
    pub x: f64,
    /// The top edge.
    pub y: f64,
    /// The extent to the right.
    pub width: f64,
    /// The extent downwards.
    pub height: f64,
}

impl Rect {
    /// A box with its top left corner at (`x`, `y`).
    pub const fn new(x: f64, y: f64, width: f64, height: f64) -> Self {
        Self { x, y, width, height }
    }

    pub(crate) fn around([x, y]: [f64; 2], width: f64, height: f64) -> Self {
        Self::new(x - width / 2.0, y - height / 2.0, width, height)
    }

    pub(crate) fn centre(self) -> [f64; 2] {
        [self.x + self.width / 2.0, self.y + self.height / 2.0]
    }

    /// Width times height.
    pub fn area(self) -> f64 {
        self.width * self.height
    }

    /// The part that both boxes cover. It has no area if they do not meet.
    pub fn intersection(self, other: Self) -> Self {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let right = (self.x + self.width).min(other.x + other.width);
        let bottom = (self.y + self.height).min(other.y + other.height);
        Self::new(x, y, (right - x).max(0.0), (bottom - y).max(0.0))
    }

    /// Intersection over union, from 0 to 1.
    pub fn iou(self, other: Self) -> f64 {
        let shared = self.intersection(other).area();
        if shared > 0.0 { shared / (self.area() + other.area() - shared) } else { 0.0 }
    }

    /// The share of this box that lies in `other`.
    pub(crate) fn share_inside(self, other: Self) -> f64 {
        let shared = self.intersection(other).area();
        if shared > 0.0 { shared / self.area() } else { 0.0 }
    }

    /// The box of the same centre and height whose width is `aspect` times that height.
    pub(crate) fn with_aspect(self, aspect: f64) -> Self {
        let width = aspect * self.height;
        Self::new(self.x + (self.width - width) / 2.0, self.y, width, self.height)
    }
}

impl From<Size> for Rect {
    fn from(size: Size) -> Self {
        Self::new(0.0, 0.0, size.width as f64, size.height as f64)
    }
}

impl From<[f64; 4]> for Rect {
    fn from([x, y, width, height]: [f64; 4]) -> Self {
        Self::new(x, y, width, height)
    }
}

impl From<Rect> for [f64; 4] {
    fn from(rect: Rect) -> Self {
        [rect.x, rect.y, rect.width, rect.height]
    }
}
