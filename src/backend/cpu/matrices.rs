//! Float matrices from integral images, with one patch in each lane.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::integral::load_square;
use super::patches::{Patches, Sums};
use super::rows::Rows;
use super::simd::{
    ANY_COUNT, USUAL_COUNT, known, load, prefetch, store, to_float, transpose, unrolled,
};
use crate::descriptor::{diagonal_place, triangle, triangle_len};
use crate::{Descriptor, Grid};

/// Scratch for the matrices of one vector of patches. Each row is a list of vectors.
#[derive(Default)]
pub struct Finisher {
    layers: usize,
    /// One piece's sum for each channel.
    sums: Rows<u32>,
    totals: Totals,
    /// The nearest integer to each layer's mean.
    means: Rows<u32>,
    /// A value for each layer.
    per_layer: Rows<f32>,
    entries: Rows<f32>,
    /// The same, patch by patch. The output is written from here, in order, as memory likes it.
    matrices: Rows<f32>,
}

impl Finisher {
    pub fn start<S: Simd>(&mut self, layers: usize, grid: &Grid) {
        let lanes = S::u32s::LEN;
        let len = grid.wanted.descriptor.term().channels(layers).next_multiple_of(lanes) * lanes;
        self.layers = layers;
        self.sums.reshape(1, len);
        self.totals.0.reshape(1, 2 * len);
        self.means.reshape(1, layers * lanes);
        self.per_layer.reshape(1, layers * lanes);
        self.entries.reshape(1, len);
        self.matrices.reshape(1, len);
    }

    /// Writes the matrices of one row of patches to `out`.
    pub fn row<S: Simd>(&mut self, simd: S, sums: Sums<'_>, grid: &Grid, out: &mut [f32]) {
        match self.layers {
            USUAL_COUNT => self.row_of::<S, USUAL_COUNT>(simd, sums, grid, out),
            _ => self.row_of::<S, ANY_COUNT>(simd, sums, grid, out),
        }
    }

    #[simd]
    fn row_of<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        sums: Sums<'_>,
        grid: &Grid,
        out: &mut [f32],
    ) {
        let (lanes, entries) = (S::f32s::LEN, triangle_len(known::<N>(self.layers)));
        let mut rest = out;
        for first_column in (0..rest.len() / entries).step_by(lanes) {
            let out =
                rest.split_off_mut(..rest.len().min(lanes * entries)).expect("within the row");
            let patches = Patches { sums, first_column };
            let upcoming: &[u8] =
                bytemuck::cast_slice(&rest[..rest.len().min(out.len()).min(2048)]);
            let mut scale = S::f32s::splat(simd, 1.0);
            match grid.wanted.descriptor {
                Descriptor::Brownian => scale = self.brownian::<S, N>(simd, &patches, upcoming),
                _ => {
                    prefetch(simd, upcoming);
                    self.covariance(simd, &patches, grid.patch.pow(2));
                }
            }
            if grid.wanted.descriptor == Descriptor::Correlation {
                self.correlate(simd);
            }
            // Last entries first: what a short vector spills into the next patch is then overwritten.
            let matrices = self.matrices.row_mut(0);
            for entry in (0..entries.div_ceil(lanes)).rev().map(|square| square * lanes) {
                let mut square = load_square::<S, S::f32s>(simd, self.entries.row(0), entry);
                for vector in &mut square[..lanes] {
                    *vector *= scale;
                }
                for (lane, &values) in transpose(square)[..lanes].iter().enumerate() {
                    store(values, matrices, lane * entries + entry);
                }
            }
            out.copy_from_slice(&matrices[..out.len()]);
        }
    }

    /// Leaves the totals of the first `channels` channels.
    #[inline(always)]
    fn total<S: Simd>(&mut self, simd: S, patches: &Patches<'_>, channels: usize) {
        let (lanes, sums) = (S::u32s::LEN, self.sums.row_mut(0));
        for piece in 0..patches.pieces() {
            patches.piece(simd, piece, channels, sums);
            let mut totals = self.totals.adder(piece);
            for channel in 0..channels {
                totals.add(simd, channel, load(simd, sums, channel * lanes));
            }
        }
    }

    /// Returns what the entries still have to be multiplied by. `upcoming` comes from memory meanwhile, a little at a time.
    #[inline(always)]
    fn brownian<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        patches: &Patches<'_>,
        upcoming: &[u8],
    ) -> S::f32s {
        let (lanes, n, zero) = (S::f32s::LEN, known::<N>(self.layers), S::f32s::splat(simd, 0.0));
        let len = triangle_len(n) * lanes;
        self.float_totals(simd, patches, triangle_len(n));
        let sums: &[f32] = bytemuck::must_cast_slice(&self.sums.row(0)[..len]);
        let (rows, entries) =
            (&mut self.per_layer.row_mut(0)[..n * lanes], &mut self.entries.row_mut(0)[..len]);

        let (mut grand, mut upcoming) =
            (zero, upcoming.chunks(((n + 1) * lanes).next_multiple_of(64)));
        rows.fill(0.0);
        unrolled::<N>(
            n,
            #[inline(always)]
            |k| {
                prefetch(simd, upcoming.next().unwrap_or_default());
                let mut row: S::f32s = load(simd, rows, k * lanes);
                for l in k + 1..n {
                    let distance: S::f32s =
                        load(simd, sums, (diagonal_place(k + 1, n) + l - k - 1) * lanes);
                    store(load::<S, S::f32s>(simd, rows, l * lanes) + distance, rows, l * lanes);
                    row += distance;
                }
                store(row / n as f32, rows, k * lanes);
                grand += row;
            },
        );

        let (grand, mut energy) = (grand / (n * n) as f32, zero);
        unrolled::<N>(
            n,
            #[inline(always)]
            |k| {
                prefetch(simd, upcoming.next().unwrap_or_default());
                let own: S::f32s = load(simd, rows, k * lanes);
                let (shift, mut row_energy) = (grand - own, zero);
                for l in k + 1..n {
                    let distance: S::f32s =
                        load(simd, sums, (diagonal_place(k + 1, n) + l - k - 1) * lanes);
                    let centred = distance - load::<S, S::f32s>(simd, rows, l * lanes) + shift;
                    store(centred * centred, entries, (diagonal_place(k, n) + l - k) * lanes);
                    row_energy += centred * centred;
                }
                let square = (shift - own) * (shift - own);
                store(square, entries, diagonal_place(k, n) * lanes);
                energy += row_energy + row_energy + square;
            },
        );
        energy.simd_gt(0.0).select(S::f32s::splat(simd, (n * n) as f32) / energy, zero)
    }

    /// Leaves the same totals in `sums`, as the bits of floats.
    #[inline(always)]
    fn float_totals<S: Simd>(&mut self, simd: S, patches: &Patches<'_>, channels: usize) {
        let lanes = S::u32s::LEN;
        if patches.pieces() == 1 {
            patches.piece(simd, 0, channels, self.sums.row_mut(0));
            for sum in self.sums.row_mut(0)[..channels * lanes].chunks_exact_mut(lanes) {
                to_float::<S>(S::u32s::from_slice(simd, sum)).to_bits().store_slice(sum);
            }
            return;
        }
        self.total(simd, patches, channels);
        for (channel, sum) in
            self.sums.row_mut(0).chunks_exact_mut(lanes).take(channels).enumerate()
        {
            self.totals.reader().get(simd, channel).to_bits().store_slice(sum);
        }
    }

    /// Products are centred on whole means in integers, so the floats that follow have little to cancel.
    #[simd]
    fn covariance<S: Simd>(&mut self, simd: S, patches: &Patches<'_>, pixels: usize) {
        let (lanes, n) = (S::u32s::LEN, self.layers);
        self.total(simd, patches, n);
        let (sums, means) = (self.sums.row_mut(0), self.means.row_mut(0));
        for k in 0..n {
            let mean: S::i32s = (self.totals.reader().get(simd, k) / pixels as f32 + 0.5).to_int();
            store(mean.cast_unsigned(), means, k * lanes);
        }

        for piece in 0..patches.pieces() {
            let area = patches.piece(simd, piece, n + triangle_len(n), sums);
            let (mut totals, mut channel) = (self.totals.adder(piece), n);
            for k in 0..n {
                let mean: S::u32s = load(simd, means, k * lanes);
                let rest = load::<S, S::u32s>(simd, sums, k * lanes) - mean * area;
                totals.add(simd, k, rest);
                for l in k..n {
                    let product = load::<S, S::u32s>(simd, sums, channel * lanes);
                    let (other_sum, other_mean): (S::u32s, S::u32s) =
                        (load(simd, sums, l * lanes), load(simd, means, l * lanes));
                    totals.add(simd, channel, product - mean * other_sum - other_mean * rest);
                    channel += 1;
                }
            }
        }

        let (entries, rests, totals) =
            (self.entries.row_mut(0), self.per_layer.row_mut(0), self.totals.reader());
        for k in 0..n {
            store(totals.get(simd, k), rests, k * lanes);
        }
        let (per_pixel, scale) = (1.0 / pixels as f32, 1.0 / (pixels - 1).max(1) as f32);
        for (entry, (k, l)) in triangle(n).enumerate() {
            let rests = load::<S, S::f32s>(simd, rests, k * lanes)
                * load::<S, S::f32s>(simd, rests, l * lanes);
            store(
                (totals.get(simd, n + entry) - rests * per_pixel) * scale,
                entries,
                entry * lanes,
            );
        }
    }

    #[inline(always)]
    fn correlate<S: Simd>(&mut self, simd: S) {
        let (lanes, n) = (S::f32s::LEN, self.layers);
        let (entries, scales) = (self.entries.row_mut(0), self.per_layer.row_mut(0));
        for k in 0..n {
            let variance: S::f32s =
                load(simd, entries, (triangle_len(n) - triangle_len(n - k)) * lanes);
            store(
                variance.simd_gt(0.0).select(variance.sqrt().recip(), S::f32s::splat(simd, 0.0)),
                scales,
                k * lanes,
            );
        }
        for (entry, (k, l)) in triangle(n).enumerate() {
            let scale = load::<S, S::f32s>(simd, scales, k * lanes)
                * load::<S, S::f32s>(simd, scales, l * lanes);
            store(
                (load::<S, S::f32s>(simd, entries, entry * lanes) * scale).max(-1.0).min(1.0),
                entries,
                entry * lanes,
            );
        }
    }
}

/// Each channel's exact total over the pieces of a patch: a vector of its high bits, and one of its low 16.
#[derive(Default)]
struct Totals(Rows<u32>);

struct Adder<'a> {
    words: &'a mut [u32],
    first_piece: bool,
}

struct Reader<'a>(&'a [u32]);

impl Totals {
    #[inline(always)]
    fn adder(&mut self, piece: usize) -> Adder<'_> {
        Adder { words: self.0.row_mut(0), first_piece: piece == 0 }
    }

    #[inline(always)]
    fn reader(&self) -> Reader<'_> {
        Reader(self.0.row(0))
    }
}

impl Adder<'_> {
    /// Adds a signed value.
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, channel: usize, value: S::u32s) {
        let lanes = S::u32s::LEN;
        let words = &mut self.words[2 * channel * lanes..][..2 * lanes];
        let (mut high, mut low) = ((value.cast_signed() >> 16).cast_unsigned(), value & 0xffff);
        if !self.first_piece {
            low += load::<S, S::u32s>(simd, words, lanes);
            high += load::<S, S::u32s>(simd, words, 0) + (low >> 16);
            low &= 0xffff;
        }
        store(high, words, 0);
        store(low, words, lanes);
    }
}

impl Reader<'_> {
    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, channel: usize) -> S::f32s {
        let lanes = S::u32s::LEN;
        let words = &self.0[2 * channel * lanes..][..2 * lanes];
        to_float::<S>(load(simd, words, 0)) * 65536.0 + to_float::<S>(load(simd, words, lanes))
    }
}
