//! The sums of a grid's patches, one in each lane: from integral images, or straight from a few cells or strides.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::integral::Boxes;
use super::rows::Rows;
use super::simd::{MAX_LANES, sliding_sum};
use super::strides::StrideSums;
use crate::plan::Axis;

/// The most cells along a patch that are added directly.
pub const MOST_CELLS: usize = 4;

/// What one row of patches is read from.
#[derive(Clone, Copy)]
pub enum Sums<'a> {
    Integrals {
        /// The newest rows: row `y` lies at `y % depth`, with its corners `pitch` apart.
        ring: &'a Rows<u32>,
        depth: usize,
        pitch: usize,
        axes: [&'a Axis; 2],
        row: usize,
    },
    /// The rows of cells under it, as a [`CellSummer`](super::pair_sums::CellSummer) leaves them.
    /// A patch starts at every cell.
    Cells {
        rows: &'a [Rows<u32>],
        area: u32,
    },
    Strides {
        sums: &'a StrideSums,
        area: u32,
    },
}

/// Up to a vector of patches from one row of a grid.
pub struct Patches<'a> {
    pub sums: Sums<'a>,
    pub first_column: usize,
}

impl Patches<'_> {
    pub fn pieces(&self) -> usize {
        match self.sums {
            Sums::Integrals { axes: [x, y], .. } => x.pieces * y.pieces,
            _ => 1,
        }
    }

    /// Writes a vector for each of the first channels of one piece of every patch, and returns its area.
    #[simd]
    pub fn piece<S: Simd>(&self, simd: S, piece: usize, channels: usize, out: &mut [u32]) -> u32 {
        let lanes = S::u32s::LEN;
        match self.sums {
            Sums::Cells { rows, area } => {
                let (vector, out) = (self.first_column / lanes, &mut out[..channels * lanes]);
                match rows.len() {
                    1 => add_cells::<S, 1>(simd, rows, vector, out),
                    2 => add_cells::<S, 2>(simd, rows, vector, out),
                    3 => add_cells::<S, 3>(simd, rows, vector, out),
                    _ => add_cells::<S, MOST_CELLS>(simd, rows, vector, out),
                }
                area
            }
            Sums::Strides { sums, area } => {
                sums.patches(simd, self.first_column, &mut out[..channels * lanes]);
                area
            }
            Sums::Integrals { ring, depth, pitch, axes: [x, y], row } => {
                // Spare lanes repeat the last patch.
                let last = x.stops.len() - (x.pieces + 1);
                let across = |lane: usize| {
                    let first = ((self.first_column + lane) * (x.pieces + 1)).min(last);
                    &x.stops[first + piece % x.pieces..][..2]
                };
                let down = &y.stops[row * (y.pieces + 1) + piece / x.pieces..][..2];
                let mut sides = [[0; 2]; MAX_LANES];
                for (lane, sides) in sides[..lanes].iter_mut().enumerate() {
                    *sides = [0, 1].map(|side| across(lane)[side] as usize * pitch);
                }
                let [top, bottom] = [0, 1].map(|side| ring.row(down[side] as usize % depth));
                Boxes { top, bottom, sides }.sums(simd, channels, out);
                let length = |axis: &Axis, stops: &[u32]| {
                    axis.cuts[stops[1] as usize] - axis.cuts[stops[0] as usize]
                };
                length(x, across(0)) * length(y, down)
            }
        }
    }
}

#[inline(always)]
fn add_cells<S: Simd, const SPAN: usize>(
    simd: S,
    rows: &[Rows<u32>],
    vector: usize,
    out: &mut [u32],
) {
    let (lanes, len, zero) = (S::u32s::LEN, out.len(), S::u32s::splat(simd, 0));
    let rows: [[&[u32]; 2]; SPAN] = std::array::from_fn(|row| {
        [&rows[row].row(vector)[..len], &rows[row].row(vector + 1)[..len]]
    });
    for (at, out) in (0..).step_by(lanes).zip(out.chunks_exact_mut(lanes)) {
        let (mut left, mut right) = (zero, zero);
        for row in rows {
            left += S::u32s::from_slice(simd, &row[0][at..at + lanes]);
            right += S::u32s::from_slice(simd, &row[1][at..at + lanes]);
        }
        sliding_sum(left, right, SPAN).store_slice(out);
    }
}
