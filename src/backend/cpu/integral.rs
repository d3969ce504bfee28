//! Rows of integral images, with the channels of a corner side by side, and box sums from them.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::rows::Rows;
use super::simd::{MAX_LANES, load, store, store_clipped, transpose};

/// Sums a [`CellSummer`](super::pair_sums::CellSummer)'s columns along the row, into corners that
/// are `pitch` apart in `out`. `totals` is scratch for one corner.
#[simd]
pub fn integral_row<S: Simd>(
    simd: S,
    columns: &Rows<u32>,
    channels: usize,
    totals: &mut [u32],
    out: &mut [u32],
    pitch: usize,
) {
    let lanes = S::u32s::LEN;
    let (first_corner, out) = out.split_at_mut(pitch);
    first_corner.fill(0);
    totals.fill(0);
    let cells = out.len() / pitch;
    for first_cell in (0..cells).step_by(lanes) {
        let sums = columns.row(first_cell / lanes);
        // Last channels first: what a short vector spills into the next corner is then overwritten.
        for channel in (0..channels).step_by(lanes).rev() {
            let mut total: S::u32s = load(simd, totals, channel);
            let square = transpose(load_square::<S, S::u32s>(simd, sums, channel));
            for (lane, &cell) in square[..lanes].iter().enumerate() {
                total += cell;
                if first_cell + lane < cells {
                    store_clipped(total, out, (first_cell + lane) * pitch + channel);
                }
            }
            store(total, totals, channel);
        }
    }
}

/// As many vectors as one has lanes, from vector `first` on.
#[inline(always)]
pub fn load_square<S: Simd, V: SimdBase<S>>(
    simd: S,
    vectors: &[V::Element],
    first: usize,
) -> [V; MAX_LANES] {
    let vectors = &vectors[first * V::LEN..][..V::LEN * V::LEN];
    let mut square = [load(simd, vectors, 0); MAX_LANES];
    for (index, vector) in square[..V::LEN].iter_mut().enumerate() {
        *vector = load(simd, vectors, index * V::LEN);
    }
    square
}

/// Boxes between the same two rows of the integral images, one in each lane.
pub struct Boxes<'a> {
    pub top: &'a [u32],
    pub bottom: &'a [u32],
    /// Where each box's left and right corners start in those rows.
    pub sides: [[usize; 2]; MAX_LANES],
}

impl<'a> Boxes<'a> {
    /// Writes a vector for each of the first `channels` channels, and fills up the last square.
    #[inline(always)]
    pub fn sums<S: Simd>(&self, simd: S, channels: usize, out: &mut [u32]) {
        let lanes = S::u32s::LEN;
        let len = channels.next_multiple_of(lanes);
        for (lane, [left, right]) in self.sides.into_iter().take(lanes).enumerate() {
            let corner = |row: &'a [u32], at: usize| row[at..][..len].chunks_exact(lanes);
            let corners = corner(self.top, left)
                .zip(corner(self.top, right))
                .zip(corner(self.bottom, left).zip(corner(self.bottom, right)));
            for (((a, b), (c, d)), square) in corners.zip(out.chunks_exact_mut(lanes * lanes)) {
                let sum = S::u32s::from_slice(simd, d) - S::u32s::from_slice(simd, b)
                    + S::u32s::from_slice(simd, a)
                    - S::u32s::from_slice(simd, c);
                store(sum, square, lane * lanes);
            }
        }
        for channel in (0..len).step_by(lanes) {
            let square = load_square::<S, S::u32s>(simd, out, channel);
            let out = &mut out[channel * lanes..][..lanes * lanes];
            for (index, &sums) in transpose(square)[..lanes].iter().enumerate() {
                store(sums, out, index * lanes);
            }
        }
    }
}
