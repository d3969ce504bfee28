//! The layers that a job reads.

use ndarray::{ArrayRef3, ArrayView3};

use super::Level;
use crate::Region;
use crate::{Layer, Size};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    /// Layers still to be made, from a level in the first octave of an RGB image.
    Image { pixels: ArrayView3<'a, u8>, level: Level, layers: &'a [Layer] },
    /// The caller's own `(height, width, n)` layers.
    Layers(ArrayView3<'a, u8>),
}

impl<'a> Source<'a> {
    /// The same source for a shorter time, which array views do not convert to by themselves.
    pub fn reborrow<'b>(self) -> Source<'b>
    where
        'a: 'b,
    {
        match self {
            Self::Image { pixels, level, layers } => {
                Source::Image { pixels: pixels.reborrow(), level, layers }
            }
            Self::Layers(layers) => Source::Layers(layers.reborrow()),
        }
    }

    /// The pixels, or the layers.
    pub fn array(&self) -> ArrayView3<'a, u8> {
        let (Self::Image { pixels: array, .. } | Self::Layers(array)) = *self;
        array
    }

    pub fn size(&self) -> Size {
        match self {
            Self::Image { level, .. } => level.size,
            Self::Layers(layers) => size_of_array(layers),
        }
    }

    pub fn layer_count(&self) -> usize {
        match self {
            Self::Image { layers, .. } => layers.len(),
            Self::Layers(layers) => layers.dim().2,
        }
    }

    /// A rectangle of the same layers, holding only the pixels that it needs.
    pub fn part(self, area: Region) -> Self {
        match self {
            Self::Image { pixels, level, layers } => {
                let (pixels, level) = level.part(area).crop(pixels);
                Self::Image { pixels, level, layers }
            }
            Self::Layers(layers) => Self::Layers(layers.slice_move(area.slice())),
        }
    }
}

/// The size of a `(height, width, channels)` array.
pub(crate) fn size_of_array<T>(array: &ArrayRef3<T>) -> Size {
    Size::new(array.dim().1, array.dim().0)
}
