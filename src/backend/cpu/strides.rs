//! Grids whose stride is short: a patch is some whole strides and the head of the next, along each axis.
//!
//! Lanes run across strides throughout, so nothing is transposed, as it is for integral images.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::rows::Rows;
use super::simd::{load, store};

/// The most whole strides along a patch that are added one by one.
pub const MOST_STRIDES: usize = 16;

/// The sums of columns of strides over a patch's height.
#[derive(Default)]
pub struct StrideSums {
    channels: usize,
    vectors: usize,
    /// The whole strides along a patch.
    strides: usize,
    /// A ring of the columns as they were at the tops of patches, with a row for each vector of strides.
    tops: Rows<u32>,
    /// For each channel, a row of heads and a row of whole strides.
    sums: Rows<u32>,
}

impl StrideSums {
    pub fn start<S: Simd>(&mut self, channels: usize, patches: usize, strides: usize) {
        let lanes = S::u32s::LEN;
        (self.channels, self.strides) = (channels, strides);
        self.vectors = (patches + strides).div_ceil(lanes);
        self.tops.reshape((strides + 1) * self.vectors, 2 * channels * lanes);
        self.sums.reshape(2 * channels, patches + strides);
    }

    /// Notes the columns of heads, and of the rests of strides, at the top of a row of patches.
    pub fn open<S: Simd>(&mut self, row: usize, columns: [&Rows<u32>; 2]) {
        let (first, len) = (row % (self.strides + 1) * self.vectors, self.channels * S::u32s::LEN);
        for vector in 0..self.vectors {
            for (top, columns) in
                self.tops.row_mut(first + vector).chunks_exact_mut(len).zip(columns)
            {
                top.copy_from_slice(&columns.row(vector)[..len]);
            }
        }
    }

    /// Takes the same at its bottom.
    #[simd]
    pub fn close<S: Simd>(&mut self, simd: S, row: usize, [heads, rests]: [&Rows<u32>; 2]) {
        let (lanes, pitch) = (S::u32s::LEN, self.sums.pitch());
        let (first, len) = (row % (self.strides + 1) * self.vectors, self.channels * lanes);
        for vector in 0..self.vectors {
            let (top_heads, top_rests) = self.tops.row(first + vector).split_at(len);
            let heads = heads.row(vector).chunks_exact(lanes).zip(top_heads.chunks_exact(lanes));
            let rests = rests.row(vector).chunks_exact(lanes).zip(top_rests.chunks_exact(lanes));
            for ((head, rest), sums) in
                heads.zip(rests).zip(self.sums.all_mut().chunks_exact_mut(2 * pitch))
            {
                let head = S::u32s::from_slice(simd, head.0) - S::u32s::from_slice(simd, head.1);
                let rest = S::u32s::from_slice(simd, rest.0) - S::u32s::from_slice(simd, rest.1);
                store(head, sums, vector * lanes);
                store(head + rest, sums, pitch + vector * lanes);
            }
        }
    }

    /// Writes a vector for each channel of the patches from `first` on, as far as `out` goes.
    #[inline(always)]
    pub fn patches<S: Simd>(&self, simd: S, first: usize, out: &mut [u32]) {
        let (lanes, pitch, strides) = (S::u32s::LEN, self.sums.pitch(), self.strides);
        for (out, sums) in out.chunks_exact_mut(lanes).zip(self.sums.all().chunks_exact(2 * pitch))
        {
            let mut sum: S::u32s = load(simd, sums, first + strides);
            for whole in sums[pitch + first..][..strides + lanes - 1].windows(lanes) {
                sum += S::u32s::from_slice(simd, whole);
            }
            sum.store_slice(out);
        }
    }
}
