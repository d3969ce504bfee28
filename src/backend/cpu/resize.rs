//! Bilinear interpolation, a row at a time.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::rows::Rows;
use super::simd::{load_blocks, prefetch, store, store_bytes, weighted_pairs};
use crate::plan::Level;
use crate::{Result, Size};

/// An RGB image with a row for each channel of each row.
#[derive(Default)]
pub struct Planes {
    pub rows: Rows<u8>,
    pub size: Size,
}

impl Planes {
    /// Allocates the memory for [`Planes::reshape`], which would abort if that fails.
    pub fn try_reserve(&mut self, size: Size) -> Result<()> {
        self.rows.try_reserve(3 * size.height, size.width)
    }

    pub fn reshape(&mut self, size: Size) {
        self.rows.reshape(3 * size.height, size.width);
        self.size = size;
    }
}

/// The horizontal taps of a level. A step of at most 2 keeps the taps of eight results within one block of 16 bytes.
#[derive(Default)]
pub struct Resizer {
    /// The first source pixel of each block.
    starts: Vec<usize>,
    /// Row 0 picks each result's two pixels, from its block's start. Row 1 weighs them.
    taps: Rows<u8>,
}

impl Resizer {
    pub fn prepare<S: Simd>(&mut self, level: &Level, source: &Planes) {
        let (len, width) = (8, level.size.width.next_multiple_of(S::u16s::LEN));
        self.starts.clear();
        self.starts
            .extend((0..width).step_by(len).map(|x| level.tap(0, x, source.size.width).near));
        let pitch = self.taps.reshape(2, 2 * width).pitch();
        let (picks, weights) = self.taps.all_mut().split_at_mut(pitch);
        for x in 0..width {
            let (tap, start) = (level.tap(0, x, source.size.width), self.starts[x / len]);
            picks[2 * x..][..2]
                .copy_from_slice(&[(tap.near - start) as u8, (tap.far - start) as u8]);
            weights[2 * x..][..2].copy_from_slice(&[16 - tap.weight as u8, tap.weight as u8]);
        }
    }

    /// Writes row `y` as three rows of 16-bit lanes, `pitch` apart.
    #[simd]
    pub fn row<S: Simd>(
        &self,
        simd: S,
        level: &Level,
        source: &Planes,
        y: usize,
        out: &mut [u16],
        pitch: usize,
    ) {
        self.each_vector(
            simd,
            level,
            source,
            y,
            #[inline(always)]
            |channel, x, values| {
                store(values, out, channel * pitch + x);
            },
        );
    }

    /// Writes row `y` as three rows of bytes, `pitch` apart.
    #[simd]
    pub fn byte_row<S: Simd>(
        &self,
        simd: S,
        level: &Level,
        source: &Planes,
        y: usize,
        out: &mut [u8],
        pitch: usize,
    ) {
        self.each_vector(
            simd,
            level,
            source,
            y,
            #[inline(always)]
            |channel, x, values| {
                store_bytes::<S>(values, out, channel * pitch + x);
            },
        );
    }

    #[inline(always)]
    fn each_vector<S: Simd>(
        &self,
        simd: S,
        level: &Level,
        source: &Planes,
        y: usize,
        mut emit: impl FnMut(usize, usize, S::u16s),
    ) {
        let (down, pitch) = (level.tap(1, y, source.size.height), source.rows.pitch());
        let (near, far) = (source.rows.rows(3 * down.near, 3), source.rows.rows(3 * down.far, 3));
        // Later stages have pushed the source out of the cache.
        let (next, last) =
            (level.tap(1, y + 1, source.size.height), self.starts[self.starts.len() - 1]);
        for row in
            (3 * next.near.max(down.far + 1)..3 * next.far + 3).map(|row| source.rows.row(row))
        {
            prefetch(simd, &row[self.starts[0]..last + 64]);
        }
        let (len, (picks, weights)) = (S::u8s::LEN, self.taps.all().split_at(self.taps.pitch()));
        let (upper_weight, lower_weight) = (16 - down.weight, down.weight);
        for (channel, (near, far)) in
            near.chunks_exact(pitch).zip(far.chunks_exact(pitch)).enumerate()
        {
            let taps = picks.chunks_exact(len).zip(weights.chunks_exact(len));
            for (index, (starts, (picks, weights))) in
                self.starts.chunks_exact(len / 16).zip(taps).enumerate()
            {
                let (picks, weights) =
                    (S::u8s::from_slice(simd, picks), S::u8s::from_slice(simd, weights));
                let upper = load_blocks(
                    simd,
                    #[inline(always)]
                    |block| &near[starts[block]..],
                );
                let lower = load_blocks(
                    simd,
                    #[inline(always)]
                    |block| &far[starts[block]..],
                );
                let upper = weighted_pairs::<S>(upper.swizzle_dyn_within_blocks(picks), weights);
                let lower = weighted_pairs::<S>(lower.swizzle_dyn_within_blocks(picks), weights);
                emit(
                    channel,
                    index * len / 2,
                    (upper * upper_weight + lower * lower_weight + 128) >> 8,
                );
            }
        }
    }
}
