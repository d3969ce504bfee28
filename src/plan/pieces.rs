//! The work of the direct path, which sums a region pixel by pixel.

use ndarray::ArrayView3;

use crate::Region;
use crate::moments::Moments;

/// The longest side of a piece. It keeps sums of 32-bit floats accurate, and a shader's loops short.
pub(crate) const LONGEST_PIECE: usize = 32;

/// A part of a region, within a tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub area: Region,
    /// Added to the tile's `x` and `y` layers, to count them from the region's corner.
    pub shift: [f32; 2],
}

/// Pieces of one tile, whose moments are wanted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pieces<'a> {
    /// `(height, width, layers)` in standard layout, with zeros up to a multiple of four layers.
    pub values: ArrayView3<'a, f32>,
    pub moments: Moments,
    /// Which layers are `x` and `y`.
    pub positions: [Option<usize>; 2],
    pub list: &'a [Piece],
}

impl Pieces<'_> {
    /// What a piece adds to a layer.
    pub fn shift(&self, piece: &Piece, layer: usize) -> f32 {
        self.positions
            .iter()
            .position(|&position| position == Some(layer))
            .map_or(0.0, |axis| piece.shift[axis])
    }
}
