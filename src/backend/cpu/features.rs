//! A detector's integer features, with one patch in each lane.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::cell_sums::CellSums;
use super::rows::Rows;
use super::simd::{
    ANY_COUNT, USUAL_COUNT, known, load, mul_high, sliding_sum, store, store_bytes, unrolled,
};
use crate::Layer;
use crate::descriptor::{diagonal_place, triangle_len};
use crate::plan::{CELL, FEATURE_TOTAL, Features, Finish, mean_bits};

/// Turns the sums of cells into rows of features.
#[derive(Default)]
pub struct FeatureStream {
    /// A vector for each entry of the matrix: for the patches at even places, and for those at odd ones.
    entries: Rows<i32>,
    /// The same for each row of the matrix.
    row_sums: Rows<i32>,
}

impl FeatureStream {
    pub fn start<S: Simd>(&mut self, features: &Features) {
        let lanes = S::u32s::LEN;
        self.entries.reshape(2, features.entries().next_multiple_of(2) * lanes).zero();
        self.row_sums.reshape(2, features.paired() * lanes);
    }

    /// Writes the lines of the patches that start at row `top` of cells, and end at the last one.
    pub fn row<S: Simd>(
        &mut self,
        simd: S,
        (features, cells): (&Features, &CellSums),
        top: usize,
        patches: usize,
        out: &mut [u8],
        pitch: usize,
    ) {
        let mut out = out;
        if features.finish != Finish::Shares {
            let lines = out.split_off_mut(..features.first_entry() * pitch).expect("the means fit");
            means(simd, (features, cells), top, patches, lines, pitch);
        }
        match (features.paired(), features.patch / CELL) {
            (0, _) => {}
            (USUAL_COUNT, 4) => {
                self.matrices::<S, USUAL_COUNT>(simd, features, cells, patches, out, pitch)
            }
            _ => self.matrices::<S, ANY_COUNT>(simd, features, cells, patches, out, pitch),
        }
    }

    #[simd]
    fn matrices<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        features: &Features,
        cells: &CellSums,
        patches: usize,
        out: &mut [u8],
        pitch: usize,
    ) {
        let (n, lanes) = (known::<N>(features.paired()), S::i32s::LEN);
        let span = if N == ANY_COUNT { features.patch / CELL } else { 4 };
        let (entry_pitch, row_pitch) = (self.entries.pitch(), self.row_sums.pitch());
        let (even, odd) = self.entries.all_mut().split_at_mut(entry_pitch);
        let (even_rows, odd_rows) = self.row_sums.all_mut().split_at_mut(row_pitch);
        let len = triangle_len(n).next_multiple_of(2) * lanes;
        let (even, odd) = (&mut even[..len], &mut odd[..len]);
        let (even_rows, odd_rows) = (&mut even_rows[..n * lanes], &mut odd_rows[..n * lanes]);
        for x in (0..patches).step_by(2 * lanes) {
            gather::<S, N>(simd, cells, [x, n, span], [even, odd], [even_rows, odd_rows]);
            let mut energies = [S::i32s::splat(simd, 0); 2];
            for (energy, (entries, rows)) in energies
                .iter_mut()
                .zip([(&mut *even, &mut *even_rows), (&mut *odd, &mut *odd_rows)])
            {
                *energy = centre::<S, N>(simd, n, features.entry_bits(), entries, rows);
            }
            if features.finish == Finish::Shares {
                shares(simd, [even, odd], energies, &mut out[4 * x..], pitch);
            } else {
                signed(simd, [even, odd], energies, features.entry_scale(), &mut out[x..], pitch);
            }
        }
    }
}

#[simd]
fn means<S: Simd>(
    simd: S,
    (features, cells): (&Features, &CellSums),
    top: usize,
    patches: usize,
    out: &mut [u8],
    pitch: usize,
) {
    let (span, mut lines) = (features.patch / CELL, out.chunks_exact_mut(pitch));
    lines.next().expect("a line of zeros")[..patches].fill(0);
    let rows = |side: usize, row: usize| cells.own(top + (span - side) / 2 + row);
    for side in features.spans() {
        let (lines, inset) = (features.layers.iter().zip(&mut lines), (span - side) / 2);
        match side {
            1 => mean_rows(simd, [rows(1, 0)], inset, patches, lines),
            2 => mean_rows(simd, [rows(2, 0), rows(2, 1)], inset, patches, lines),
            _ => mean_rows(
                simd,
                [rows(4, 0), rows(4, 1), rows(4, 2), rows(4, 3)],
                inset,
                patches,
                lines,
            ),
        }
    }
}

/// Writes each layer's mean over squares of cells, which start `inset` cells into the patches.
#[inline(always)]
fn mean_rows<'a, S: Simd, const SIDE: usize>(
    simd: S,
    mut rows: [std::slice::ChunksExact<'_, u16>; SIDE],
    inset: usize,
    patches: usize,
    lines: impl Iterator<Item = (&'a Layer, &'a mut [u8])>,
) {
    let (lanes, zero) = (S::u16s::LEN, S::u16s::splat(simd, 0));
    let len = patches.next_multiple_of(lanes);
    for (&layer, out) in lines {
        let mut own = [&[][..]; SIDE];
        for (own, row) in own.iter_mut().zip(&mut rows) {
            *own = &row.next().expect("a row for each layer")[inset..][..len + lanes];
        }
        let (shift, mut left) = ((SIDE * CELL).pow(2).ilog2() - mean_bits(layer), zero);
        for x in (0..=len).step_by(lanes) {
            let mut right = zero;
            for row in own {
                right += load::<S, S::u16s>(simd, row, x);
            }
            if x > 0 {
                store_bytes::<S>(
                    (sliding_sum(left, right, SIDE) >> shift).min(255),
                    out,
                    x - lanes,
                );
            }
            left = right;
        }
    }
}

/// Leaves the distances between `n` layers, and their row sums, for the patches from `x` on.
#[inline(always)]
fn gather<S: Simd, const N: usize>(
    simd: S,
    cells: &CellSums,
    [x, n, span]: [usize; 3],
    [even, odd]: [&mut [i32]; 2],
    [even_rows, odd_rows]: [&mut [i32]; 2],
) {
    let (lanes, zero) = (S::i32s::LEN, S::i32s::splat(simd, 0));
    let (vector, len) = (x / (2 * lanes), (triangle_len(n) - n) * 2 * lanes);
    let (left, right) = (&cells.columns.row(vector)[..len], &cells.columns.row(vector + 1)[..len]);
    even_rows.fill(0);
    odd_rows.fill(0);
    unrolled::<N>(
        n,
        #[inline(always)]
        |k| {
            let (first, mut sums) = (diagonal_place(k, n) - k, [zero; 2]);
            for l in k + 1..n {
                // A patch's sums still fit 16 bits.
                let at = (first + l - k - 1) * 2 * lanes;
                let both =
                    sliding_sum::<S, S::u16s>(load(simd, left, at), load(simd, right, at), span)
                        .bitcast::<S::u32s>();
                let distances = [(both & 0xffff).cast_signed(), (both >> 16).cast_signed()];
                store(distances[0], even, (first + l) * lanes);
                store(distances[1], odd, (first + l) * lanes);
                store(
                    load::<S, S::i32s>(simd, even_rows, l * lanes) + distances[0],
                    even_rows,
                    l * lanes,
                );
                store(
                    load::<S, S::i32s>(simd, odd_rows, l * lanes) + distances[1],
                    odd_rows,
                    l * lanes,
                );
                sums = [sums[0] + distances[0], sums[1] + distances[1]];
            }
            store(load::<S, S::i32s>(simd, even_rows, k * lanes) + sums[0], even_rows, k * lanes);
            store(load::<S, S::i32s>(simd, odd_rows, k * lanes) + sums[1], odd_rows, k * lanes);
        },
    );
}

/// Double-centres the distances, and cuts them to so many bits. Returns the sum of the full matrix's squares.
#[inline(always)]
fn centre<S: Simd, const N: usize>(
    simd: S,
    n: usize,
    bits: u32,
    entries: &mut [i32],
    row_sums: &mut [i32],
) -> S::i32s {
    let (lanes, zero) = (S::i32s::LEN, S::i32s::splat(simd, 0));
    let (mut total, mut largest) = (zero, zero);
    for row_sum in row_sums.chunks_exact(lanes) {
        let sum = S::i32s::from_slice(simd, row_sum);
        (total, largest) = (total + sum, largest.max(sum));
    }
    // Centred L1 distances are negative semidefinite, so the peak lies on the diagonal.
    let lift = -highest_bit::<S>((largest * (2 * n as i32) - total).max(1)) + 30;
    let cut = S::i32s::splat(simd, 31 - bits as i32);
    // Every term is lifted once, here. They may wrap, as their sum fits.
    let (total, scale) = (total << lift, S::i32s::splat(simd, (n * n) as i32) << lift);
    for row_sum in row_sums.chunks_exact_mut(lanes) {
        ((S::i32s::from_slice(simd, row_sum) * n as i32) << lift).store_slice(row_sum);
    }

    let (mut diagonal, mut others) = (zero, zero);
    unrolled::<N>(
        n,
        #[inline(always)]
        |k| {
            let (first, own): (_, S::i32s) =
                (diagonal_place(k, n) - k, load(simd, row_sums, k * lanes));
            let (offset, entry) = (total - own, (total - own - own) >> cut);
            store(entry, entries, (first + k) * lanes);
            diagonal += entry * entry;
            for l in k + 1..n {
                let distance: S::i32s = load(simd, entries, (first + l) * lanes);
                let entry = (distance * scale - load::<S, S::i32s>(simd, row_sums, l * lanes)
                    + offset)
                    >> cut;
                store(entry, entries, (first + l) * lanes);
                others += entry * entry;
            }
        },
    );
    diagonal + others + others
}

#[inline(always)]
fn shares<S: Simd>(
    simd: S,
    [even, odd]: [&[i32]; 2],
    energies: [S::i32s; 2],
    out: &mut [u8],
    pitch: usize,
) {
    let (lanes, mut scales) = (S::i32s::LEN, [(energies[0], energies[0]); 2]);
    for (scale, energy) in scales.iter_mut().zip(energies) {
        let energy = energy.max(1 << 15);
        let excess = highest_bit::<S>(energy) - 15;
        let gain = quotient(simd, (FEATURE_TOTAL << 16) as i32, energy >> excess);
        *scale = (excess, gain | (gain << 16));
    }
    let pairs = even.chunks_exact(2 * lanes).zip(odd.chunks_exact(2 * lanes));
    for ((even, odd), out) in pairs.zip(out.chunks_mut(pitch)) {
        let mut words = energies;
        for (word, (pair, (excess, gains))) in
            words.iter_mut().zip([(even, scales[0]), (odd, scales[1])])
        {
            let (first, second): (S::i32s, S::i32s) =
                (load(simd, pair, 0), load(simd, pair, lanes));
            let both = ((first * first) >> excess) | (((second * second) >> excess) << 16);
            *word = mul_high::<S>(both.bitcast(), gains.bitcast()).bitcast();
        }
        let (low, high) = words[0].interleave(words[1]);
        store(low.to_bytes(), out, 0);
        store(high.to_bytes(), out, S::u8s::LEN);
    }
}

#[inline(always)]
fn signed<S: Simd>(
    simd: S,
    [even, odd]: [&[i32]; 2],
    energies: [S::i32s; 2],
    scale: u32,
    out: &mut [u8],
    pitch: usize,
) {
    let (lanes, mut gains) = (S::i32s::LEN, energies);
    for gain in &mut gains {
        let energy = *gain >> 6;
        let root: S::i32s = energy.to_float::<S::f32s>().sqrt().to_int();
        let norm = (root * root).simd_gt(energy).select(root - 1, root).max(1);
        *gain = quotient(simd, (scale << 13) as i32, norm);
    }
    let pairs = even.chunks_exact(2 * lanes).zip(odd.chunks_exact(2 * lanes));
    for (index, (even, odd)) in pairs.enumerate() {
        let mut two = [S::i16s::splat(simd, 0); 2];
        for (half, entry) in two.iter_mut().enumerate() {
            let even = load::<S, S::i32s>(simd, even, half * lanes) * gains[0];
            let odd = load::<S, S::i32s>(simd, odd, half * lanes) * gains[1];
            // The high halves of the products, back in the order of their patches.
            *entry = ((even.cast_unsigned() >> 16) | (odd.cast_unsigned() & 0xffff_0000)).bitcast();
        }
        let bytes = two[0].saturating_narrow(two[1]).cast_unsigned() ^ 128;
        for (half, run) in bytes.as_slice().chunks_exact(2 * lanes).enumerate() {
            out[(2 * index + half) * pitch..][..2 * lanes].copy_from_slice(run);
        }
    }
}

#[inline(always)]
fn highest_bit<S: Simd>(positive: S::i32s) -> S::i32s {
    // With the bit below the top one cleared, the float cannot round up to the next power of two.
    ((positive & !(positive >> 1)).to_float::<S::f32s>().bitcast::<S::i32s>() >> 23) - 127
}

/// The whole part of a quotient of integers that floats hold exactly, which can only have been rounded up.
#[inline(always)]
fn quotient<S: Simd>(simd: S, dividend: i32, divisor: S::i32s) -> S::i32s {
    let guess: S::i32s =
        (S::f32s::splat(simd, dividend as f32) / divisor.to_float::<S::f32s>()).to_int();
    (guess * divisor).simd_gt(dividend).select(guess - 1, guess)
}
