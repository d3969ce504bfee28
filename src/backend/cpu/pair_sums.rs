//! The sums of layers and pairs of layers, with one cell in each 32-bit lane.
//!
//! Pixels arrive as quads: a lane holds four bytes of its cell, and a cell is `DEPTH` vectors of each
//! layer. Zeros fill what a cell leaves over, and add nothing to any sum.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::rows::Rows;
use super::simd::{
    ANY_COUNT, MAX_LANES, USUAL_COUNT, distances_of_eights, known, load, load_blocks,
    pick_in_blocks, prefetch, store, unrolled, vectors,
};
use super::unpack::channels_of;
use crate::Term;
use crate::descriptor::{diagonal_place, triangle_len};

/// The most pixels on a side of the cells that [`CellSummer`] takes.
pub const LONGEST_CELL: usize = 8;

/// Leaves a vector for each layer's own sum in `own`, and hands on each pair's sum in channel order.
/// `quads` has `DEPTH` vectors for each layer.
#[inline(always)]
fn pair_sums<S: Simd, const DEPTH: usize>(
    simd: S,
    term: Term,
    quads: &[u8],
    own: &mut [u32],
    mut emit: impl FnMut(S::u32s),
) {
    own_sums::<S, DEPTH>(simd, quads, own);
    let mut layers = quads.chunks_exact(DEPTH * S::u8s::LEN).zip(own.chunks_exact(S::u32s::LEN));
    while let (from_first, Some((first, first_total))) = (layers.clone(), layers.next()) {
        let (first, first_total) =
            (vectors::<S, DEPTH>(simd, first), S::u32s::from_slice(simd, first_total));
        if term == Term::AbsDiff {
            for (second, second_total) in layers.clone() {
                // |a − b| = a + b − 2·min(a, b), which takes one instruction a vector in place of three.
                let mut least: [S::u8s; DEPTH] = vectors(simd, second);
                for (least, first) in least.iter_mut().zip(first) {
                    *least = least.min(first);
                }
                emit(
                    first_total + S::u32s::from_slice(simd, second_total)
                        - (byte_sums::<S, DEPTH>(least) << 1),
                );
            }
        } else {
            for (second, _) in from_first {
                let mut products = S::i32s::splat(simd, 0);
                for (first, second) in first.into_iter().zip(vectors::<S, DEPTH>(simd, second)) {
                    let (a, b) = (even_and_odd::<S>(first), even_and_odd::<S>(second));
                    products += a[0].pairwise_dot_product(b[0]) + a[1].pairwise_dot_product(b[1]);
                }
                emit(products.cast_unsigned());
            }
        }
    }
}

#[inline(always)]
fn own_sums<S: Simd, const DEPTH: usize>(simd: S, quads: &[u8], own: &mut [u32]) {
    for (layer, own) in
        quads.chunks_exact(DEPTH * S::u8s::LEN).zip(own.chunks_exact_mut(S::u32s::LEN))
    {
        byte_sums::<S, DEPTH>(vectors(simd, layer)).store_slice(own);
    }
}

#[inline(always)]
fn byte_sums<S: Simd, const DEPTH: usize>(vectors: [S::u8s; DEPTH]) -> S::u32s {
    let mut pairs = vectors[0].pairwise_widening_add();
    for vector in &vectors[1..] {
        pairs += vector.pairwise_widening_add();
    }
    pairs.cast_signed().pairwise_widening_add().cast_unsigned()
}

/// Two vectors of each row.
#[inline(always)]
fn fetch<S: Simd>(simd: S, rows: &[&[u8]], at: usize) {
    for row in rows {
        prefetch(simd, row.get(at..at + 2 * S::u8s::LEN).unwrap_or_default());
    }
}

#[inline(always)]
fn distances<S: Simd>(a: [S::u8s; 8], b: [S::u8s; 8]) -> S::u64s {
    let mut sums = distances_of_eights::<S>(a[0], b[0]);
    for row in 1..8 {
        sums += distances_of_eights::<S>(a[row], b[row]);
    }
    sums
}

#[inline(always)]
fn even_and_odd<S: Simd>(bytes: S::u8s) -> [S::i16s; 2] {
    let pairs = bytes.bitcast::<S::u16s>();
    [(pairs & 0xff).cast_signed(), (pairs >> 8).cast_signed()]
}

/// Sums bands of rows into columns of cells, which start at most [`LONGEST_CELL`] pixels apart and are no wider.
#[derive(Default)]
pub struct CellSummer {
    layers: usize,
    vectors: usize,
    /// The first pixel of each block of four cells, up to a whole vector of them.
    starts: Vec<usize>,
    /// For each vector of cells: their first quads among a block's first 16 pixels and among its next 16,
    /// and then their second quads.
    picks: Rows<u8>,
    quads_across: usize,
    /// Whether every cell is eight pixels wide.
    all_eights: bool,
    quads: Rows<u8>,
    own: Rows<u32>,
    /// A row for each vector of cells: every channel's sum over all the bands so far.
    pub columns: Rows<u32>,
    /// Whether they count as zeros, whatever they hold.
    stale: bool,
    /// Whether nothing will read the layers' own sums. `start` clears it.
    pub pairs_only: bool,
}

impl CellSummer {
    pub fn start<S: Simd>(
        &mut self,
        layers: usize,
        term: Term,
        cells: impl Iterator<Item = Range<u32>> + Clone,
    ) {
        let (bytes, lanes, count) = (S::u8s::LEN, S::u32s::LEN, cells.clone().count());
        (self.layers, self.stale, self.vectors) = (layers, false, count.div_ceil(lanes));
        self.pairs_only = false;
        self.starts.clear();
        self.starts.extend(cells.clone().step_by(4).map(|cell| cell.start as usize));
        self.starts.resize(self.vectors * lanes / 4, 0);
        self.quads_across = if cells.clone().any(|cell| cell.len() > 4) { 2 } else { 1 };
        self.all_eights = cells.clone().zip((0..).step_by(8)).all(|(cell, x)| cell == (x..x + 8));
        self.picks.reshape(self.vectors, 4 * bytes).all_mut().fill(u8::MAX);
        for (index, cell) in cells.enumerate() {
            let (start, picks) = (self.starts[index / 4], self.picks.row_mut(index / lanes));
            for (offset, x) in cell.map(|x| x as usize - start).enumerate() {
                picks[(offset / 4 * 2 + x / 16) * bytes + index % lanes * 4 + offset % 4] =
                    x as u8 % 16;
            }
        }
        self.quads.reshape(1, layers * 2 * LONGEST_CELL * bytes);
        self.own.reshape(1, layers * lanes);
        self.columns
            .reshape(self.vectors + 1, term.channels(layers).next_multiple_of(lanes) * lanes)
            .zero();
    }

    /// Adds the first `height` rows of a band, which has a row for each layer of each row.
    /// `upcoming` are the interleaved rows of the next band. They come from memory meanwhile.
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        term: Term,
        band: &Rows<u8>,
        height: usize,
        upcoming: &[&[u8]],
    ) {
        match height * self.quads_across {
            16 if self.all_eights && term == Term::AbsDiff => self.add_eights(simd, band, upcoming),
            1 => self.add_at_depth::<S, 1>(simd, term, band, height, upcoming),
            2 => self.add_at_depth::<S, 2>(simd, term, band, height, upcoming),
            3..=4 => self.add_at_depth::<S, 4>(simd, term, band, height, upcoming),
            5..=6 => self.add_at_depth::<S, 6>(simd, term, band, height, upcoming),
            7..=10 => self.add_at_depth::<S, 10>(simd, term, band, height, upcoming),
            _ => self.add_at_depth::<S, 16>(simd, term, band, height, upcoming),
        }
        self.stale = false;
    }

    /// Hands the columns over, and starts them again from zero.
    pub fn take(&mut self, columns: &mut Rows<u32>) {
        std::mem::swap(&mut self.columns, columns);
        self.columns.reshape_like(columns);
        self.stale = true;
    }

    /// Whether [`CellSummer::add_interleaved`] takes these rows.
    pub fn takes_interleaved(&self, term: Term, rows: &[&[u8]]) -> bool {
        self.all_eights && term == Term::AbsDiff && self.layers == USUAL_COUNT && rows.len() == 8
    }

    /// The same for eight rows of the caller's own layers, which then go from memory straight to the sums.
    #[simd]
    pub fn add_interleaved<S: Simd>(&mut self, simd: S, rows: &[&[u8]], upcoming: &[&[u8]]) {
        const N: usize = USUAL_COUNT;
        let (bytes, mut tail) = (S::u8s::LEN, [0; N * 64]);
        for index in 0..self.vectors {
            let quads = &mut self.quads.row_mut(0)[..2 * N * 8 * bytes];
            for (half, quads) in quads.chunks_exact_mut(N * 8 * bytes).enumerate() {
                for (y, row) in rows[..8].iter().enumerate() {
                    let mut pixels = row.get((2 * index + half) * bytes * N..).unwrap_or_default();
                    if pixels.len() < N * bytes {
                        tail[..pixels.len()].copy_from_slice(pixels);
                        pixels = &tail;
                    }
                    for (layer, &vector) in channels_of::<S, N>(simd, pixels).iter().enumerate() {
                        store(vector, quads, (8 * layer + y) * bytes);
                    }
                }
            }
            self.add_quads::<S, N>(simd, index, upcoming);
        }
        self.stale = false;
    }

    /// Distances over cells of 8×8, which need no gathering: one instruction sums a cell's row.
    #[simd]
    fn add_eights<S: Simd>(&mut self, simd: S, band: &Rows<u8>, upcoming: &[&[u8]]) {
        let (bytes, pitch, layers) = (S::u8s::LEN, band.pitch(), self.layers);
        for index in 0..self.vectors {
            let (left, right) = self.quads.row_mut(0).split_at_mut(layers * 8 * bytes);
            for (y, row) in band.all().chunks_exact(layers * pitch).enumerate() {
                let halves =
                    left.chunks_exact_mut(8 * bytes).zip(right.chunks_exact_mut(8 * bytes));
                for (pixels, (left, right)) in row.chunks_exact(pitch).zip(halves) {
                    let pixels = &pixels[2 * index * bytes..][..2 * bytes];
                    store(load::<S, S::u8s>(simd, pixels, 0), left, y % 8 * bytes);
                    store(load::<S, S::u8s>(simd, pixels, bytes), right, y % 8 * bytes);
                }
            }
            match layers {
                USUAL_COUNT => self.add_quads::<S, USUAL_COUNT>(simd, index, upcoming),
                _ => self.add_quads::<S, ANY_COUNT>(simd, index, upcoming),
            }
        }
    }

    /// A vector of sums takes two of pixels: each layer's eight rows for its left half, and then for its right.
    #[simd]
    fn add_quads<S: Simd, const N: usize>(&mut self, simd: S, index: usize, upcoming: &[&[u8]]) {
        let (bytes, lanes, n) = (S::u8s::LEN, S::u32s::LEN, known::<N>(self.layers));
        let (left, right) = self.quads.row(0)[..2 * n * 8 * bytes].split_at(n * 8 * bytes);
        let (zeros, start) = ([S::u8s::splat(simd, 0); 8], 2 * index * bytes);
        let left_sums = &mut self.own.row_mut(0)[..n * lanes];
        let columns = &mut self.columns.row_mut(index)[..triangle_len(n) * lanes];
        // Zeros take the first turn, and give the layers' own sums.
        unrolled::<N>(
            n,
            #[inline(always)]
            |turn| {
                fetch(simd, upcoming, start * n + turn * 2 * bytes);
                if turn == 0 && self.pairs_only {
                    return;
                }
                let own =
                    if turn == 0 { zeros } else { vectors(simd, &left[(turn - 1) * 8 * bytes..]) };
                for l in turn..n {
                    let sums = distances::<S>(own, vectors(simd, &left[l * 8 * bytes..]));
                    store(sums.bitcast::<S::u32s>(), left_sums, l * lanes);
                }

                let own =
                    if turn == 0 { zeros } else { vectors(simd, &right[(turn - 1) * 8 * bytes..]) };
                for l in turn..n {
                    let sums = distances::<S>(own, vectors(simd, &right[l * 8 * bytes..]))
                        .bitcast::<S::u32s>();
                    let sums = load::<S, S::u32s>(simd, left_sums, l * lanes).unzip_low(sums);
                    let at = (diagonal_place(turn, n) + l - turn) * lanes;
                    store(
                        if self.stale {
                            sums
                        } else {
                            sums + load::<S, S::u32s>(simd, columns, at)
                        },
                        columns,
                        at,
                    );
                }
            },
        );
    }

    #[simd]
    fn add_at_depth<S: Simd, const DEPTH: usize>(
        &mut self,
        simd: S,
        term: Term,
        band: &Rows<u8>,
        height: usize,
        upcoming: &[&[u8]],
    ) {
        let (bytes, lanes, pitch, layers) = (S::u8s::LEN, S::u32s::LEN, band.pitch(), self.layers);
        let (band, own) = (band.all(), self.own.row_mut(0));
        let quads = &mut self.quads.row_mut(0)[..layers * DEPTH * bytes];
        if height * self.quads_across < DEPTH {
            quads.fill(0);
        }
        for (index, starts) in self.starts.chunks_exact(lanes / 4).enumerate() {
            let picks: [S::u8s; 4] = vectors(simd, self.picks.row(index));
            // They lie within two vectors of the first, which saves a bounds check for each.
            let mut offsets = [0; MAX_LANES / 4];
            for (offset, start) in offsets.iter_mut().zip(starts) {
                *offset = start.saturating_sub(starts[0]).min(2 * bytes - 32);
            }
            for (layer, quads) in quads.chunks_exact_mut(DEPTH * bytes).enumerate() {
                fetch(simd, upcoming, starts[0] * layers + layer * 2 * bytes);
                for y in 0..height.min(DEPTH) {
                    let pixels = &band[(y * layers + layer) * pitch + starts[0]..][..2 * bytes];
                    let near = load_blocks(
                        simd,
                        #[inline(always)]
                        |block| &pixels[offsets[block]..],
                    );
                    let far = load_blocks(
                        simd,
                        #[inline(always)]
                        |block| &pixels[offsets[block] + 16..],
                    );
                    store(
                        pick_in_blocks::<S>(near, picks[0]) | pick_in_blocks::<S>(far, picks[1]),
                        quads,
                        y * bytes,
                    );
                    if self.quads_across == 2 {
                        let second = pick_in_blocks::<S>(near, picks[2])
                            | pick_in_blocks::<S>(far, picks[3]);
                        store(second, quads, (height + y) * bytes);
                    }
                }
            }
            if self.stale {
                self.columns.row_mut(index).fill(0);
            }
            let (own_columns, pair_columns) =
                self.columns.row_mut(index).split_at_mut(layers * lanes);
            let mut pair_columns = pair_columns.chunks_exact_mut(lanes);
            pair_sums::<S, DEPTH>(
                simd,
                term,
                quads,
                own,
                #[inline(always)]
                |sums| {
                    let column = pair_columns.next().expect("a column for each pair");
                    (S::u32s::from_slice(simd, column) + sums).store_slice(column);
                },
            );
            for (column, own) in own_columns.chunks_exact_mut(lanes).zip(own.chunks_exact(lanes)) {
                (S::u32s::from_slice(simd, column) + S::u32s::from_slice(simd, own))
                    .store_slice(column);
            }
        }
    }
}
