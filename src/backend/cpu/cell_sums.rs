//! A scan's pair sums, in 16 bits, with one cell in each lane.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::rows::Rows;
use super::simd::{
    ANY_COUNT, USUAL_COUNT, distances_of_eights, known, load, load_blocks, narrow_in_blocks, store,
    unrolled, vectors, zip_words_in_blocks,
};
use crate::descriptor::{diagonal_place, triangle_len};
use crate::plan::{CELL, Features};

/// The vectors that hold a layer's pixels under a vector of cells. Eight bytes are half a cell.
const DEPTH: usize = 2 * CELL;

/// The sums of a patch's height of rows of cells.
#[derive(Default)]
pub struct CellSums {
    layers: usize,
    paired: usize,
    span: usize,
    pixels: Rows<u8>,
    /// A ring of the rows of cells, with a row for each layer's own sums.
    own: Rows<u16>,
    /// The same ring for pairs, with a row for each vector of cells, which has every pair.
    pairs: Rows<u16>,
    /// The sum of that ring.
    pub columns: Rows<u16>,
}

impl CellSums {
    pub fn start<S: Simd>(&mut self, features: &Features, width: usize) {
        (self.layers, self.paired) = (features.layers.len(), features.paired());
        self.span = features.patch / CELL;
        let (lanes, pairs) = (S::u16s::LEN, features.entries() - self.paired);
        let vectors = (width / CELL).div_ceil(lanes);
        self.pixels.reshape(1, self.layers * DEPTH * S::u8s::LEN);
        self.own.reshape(self.span * self.layers, width / CELL);
        self.pairs.reshape(self.span * vectors, pairs * lanes).zero();
        self.columns.reshape(vectors + 1, pairs * lanes).zero();
    }

    /// Takes in row `y` of cells from a band, which has a row for each layer of each of its rows.
    pub fn add<S: Simd>(&mut self, simd: S, band: &Rows<u8>, y: usize, width: usize) {
        match self.paired {
            USUAL_COUNT => self.add_paired::<S, USUAL_COUNT>(simd, band, y % self.span, width),
            _ => self.add_paired::<S, ANY_COUNT>(simd, band, y % self.span, width),
        }
    }

    /// The layers' own sums in one of the last rows of cells.
    #[inline(always)]
    pub fn own(&self, y: usize) -> std::slice::ChunksExact<'_, u16> {
        self.own.rows(y % self.span * self.layers, self.layers).chunks_exact(self.own.pitch())
    }

    #[simd]
    fn add_paired<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        band: &Rows<u8>,
        slot: usize,
        width: usize,
    ) {
        let (layers, n, bytes, lanes) =
            (self.layers, known::<N>(self.paired), S::u8s::LEN, S::u16s::LEN);
        let (count, len) = ((width / CELL).div_ceil(lanes), (triangle_len(n) - n) * lanes);
        let (pitch, own_pitch) = (band.pitch(), self.own.pitch());
        let rows = [0, 1, 2, 3].map(|row| band.rows(row * layers, layers));
        let (pixels, own) = (self.pixels.row_mut(0), self.own.rows_mut(slot * layers, layers));
        for vector in 0..count {
            for (layer, pixels) in pixels.chunks_exact_mut(DEPTH * bytes).take(layers).enumerate() {
                let halves = half_cells(simd, rows, layer * pitch + vector * 2 * bytes);
                for (index, &half) in halves.iter().enumerate() {
                    store(half, pixels, index * bytes);
                }
                let sums = distances::<S>(halves, [S::u8s::splat(simd, 0); DEPTH]);
                store(sums, own, layer * own_pitch + vector * lanes);
            }
            let pixels = &pixels[..n * DEPTH * bytes];
            let oldest = &mut self.pairs.row_mut(slot * count + vector)[..len];
            let columns = &mut self.columns.row_mut(vector)[..len];
            unrolled::<N>(
                n,
                #[inline(always)]
                |k| {
                    let first = vectors(simd, &pixels[k * DEPTH * bytes..]);
                    for l in k + 1..n {
                        let newest =
                            distances::<S>(first, vectors(simd, &pixels[l * DEPTH * bytes..]));
                        let at = (diagonal_place(k, n) + l - 2 * k - 1) * lanes;
                        let kept = load::<S, S::u16s>(simd, columns, at)
                            - load::<S, S::u16s>(simd, oldest, at);
                        store(kept + newest, columns, at);
                        store(newest, oldest, at);
                    }
                },
            );
        }
    }
}

/// The upper halves of a vector of cells and then the lower, in the order that [`distances`] puts right.
#[inline(always)]
fn half_cells<S: Simd>(simd: S, rows: [&[u8]; CELL], at: usize) -> [S::u8s; DEPTH] {
    let mut halves = [S::u8s::splat(simd, 0); DEPTH];
    for (index, two) in halves.as_chunks_mut().0.iter_mut().enumerate() {
        let (first, under) = (index / 2 * 2, at..at + 2 * S::u8s::LEN);
        let (upper, lower) = (&rows[first][under.clone()], &rows[first + 1][under]);
        let upper = load_blocks(
            simd,
            #[inline(always)]
            |block| &upper[32 * block + 16 * (index % 2)..],
        );
        let lower = load_blocks(
            simd,
            #[inline(always)]
            |block| &lower[32 * block + 16 * (index % 2)..],
        );
        *two = zip_words_in_blocks::<S>(upper, lower);
    }
    halves
}

#[inline(always)]
fn distances<S: Simd>(a: [S::u8s; DEPTH], b: [S::u8s; DEPTH]) -> S::u16s {
    let mut sums = [a[0].bitcast::<S::u32s>(); 4];
    for (upper, sum) in sums.iter_mut().enumerate() {
        let lower = upper + 4;
        *sum = (distances_of_eights::<S>(a[upper], b[upper])
            + distances_of_eights::<S>(a[lower], b[lower]))
        .bitcast();
    }
    let (left, right) =
        (narrow_in_blocks::<S>(sums[0], sums[1]), narrow_in_blocks::<S>(sums[2], sums[3]));
    narrow_in_blocks::<S>(left.bitcast(), right.bitcast())
}
