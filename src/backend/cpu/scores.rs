//! Window scores, with one window in each lane.
//!
//! A row of features is used once, as it arrives: it adds to every row of windows that has a patch on it.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::rows::Rows;
use super::simd::{load, store};
use crate::plan::{CELL, Features, Hit, Tile, Weights};

#[derive(Default)]
pub struct Correlator {
    /// The running scores of the rows of windows that are under way: row `y` lies at `y % depth`.
    ring: Rows<i32>,
    depth: usize,
}

/// One row of features against some consecutive patch rows of the weights.
struct Block<'a> {
    /// A row of `pitch` for each pair of features.
    features: &'a [u32],
    pitch: usize,
    /// `(patch column, pair, patch row)`.
    weights: &'a [u32],
    patch_rows: usize,
    first_patch_row: usize,
    /// Cells from one patch to the next.
    step: usize,
    /// The row of the features.
    y: usize,
}

impl Correlator {
    pub fn start(&mut self, features: &Features, tile: &Tile) {
        self.depth = ((features.window.height - features.patch) / CELL + 1).next_power_of_two();
        self.ring.reshape(self.depth, tile.windows.size.width).zero();
    }

    /// Takes in row `y` of a tile's features, and reports the row of windows that it completes.
    pub fn add_row<S: Simd>(
        &mut self,
        simd: S,
        (tile, features, weights): (&Tile, &Features, &Weights),
        y: usize,
        row: &[u32],
        hits: &mut Vec<Hit>,
    ) {
        let (windows, step, patch_rows) =
            (tile.windows.size, features.stride / CELL, features.patches().height);
        let weights_flat = weights.pairs.as_slice().expect("weights are in standard layout");
        let mut block = Block {
            features: row,
            pitch: row.len() / features.pairs(),
            weights: bytemuck::cast_slice(weights_flat),
            patch_rows,
            first_patch_row: (y + 1).saturating_sub(windows.height).div_ceil(step),
            step,
            y,
        };
        let end = patch_rows.min(y / step + 1);
        while block.first_patch_row < end {
            let left = end - block.first_patch_row;
            let rows = left.div_ceil(left.div_ceil(5));
            match rows {
                1 => self.add_block::<S, 1>(simd, &block, windows.width),
                2 => self.add_block::<S, 2>(simd, &block, windows.width),
                3 => self.add_block::<S, 3>(simd, &block, windows.width),
                4 => self.add_block::<S, 4>(simd, &block, windows.width),
                _ => self.add_block::<S, 5>(simd, &block, windows.width),
            }
            block.first_patch_row += rows;
        }

        if let Some(complete) = y.checked_sub((patch_rows - 1) * step) {
            let scores = self.ring.row_mut(complete & (self.depth - 1));
            let kept = scores[..windows.width]
                .iter()
                .enumerate()
                .filter(|&(_, &score)| score >= weights.floor);
            hits.extend(kept.map(|(x, &score)| tile.hit(x, complete, score)));
            scores.fill(0);
        }
    }

    #[simd]
    fn add_block<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        block: &Block<'_>,
        windows: usize,
    ) {
        let lanes = S::i32s::LEN;
        // AVX2 has 16 registers; AVX-512 and NEON have 32.
        let widest = if lanes == 8 { 2 } else { 4 };
        let mut x = 0;
        while x < windows {
            let left = (windows - x).div_ceil(lanes);
            let vectors = left.div_ceil(left.div_ceil(widest));
            match vectors {
                1 => self.add_registers::<S, ROWS, 1>(simd, block, x),
                3 if widest > 2 => self.add_registers::<S, ROWS, 3>(simd, block, x),
                4 if widest > 2 => self.add_registers::<S, ROWS, 4>(simd, block, x),
                _ => self.add_registers::<S, ROWS, 2>(simd, block, x),
            }
            x += vectors * lanes;
        }
    }

    /// Adds to `ROWS` rows of `VECTORS` vectors of windows, whose sums stay in registers.
    #[inline(always)]
    fn add_registers<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        block: &Block<'_>,
        x: usize,
    ) {
        let lanes = S::i32s::LEN;
        let pairs = block.features.len() / block.pitch;
        let mut sums = [[S::i32s::splat(simd, 0); VECTORS]; ROWS];
        for (column, weights) in block.weights.chunks_exact(pairs * block.patch_rows).enumerate() {
            let start = x + column * block.step;
            for (features, weights) in
                block.features.chunks_exact(block.pitch).zip(weights.chunks_exact(block.patch_rows))
            {
                let (features, weights) = (
                    &features[start..][..VECTORS * lanes],
                    &weights[block.first_patch_row..][..ROWS],
                );
                for (sums, &weight) in sums.iter_mut().zip(weights) {
                    let weight = S::u32s::splat(simd, weight).bitcast::<S::i16s>();
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum += load::<S, S::u32s>(simd, features, vector * lanes)
                            .bitcast::<S::i16s>()
                            .pairwise_dot_product(weight);
                    }
                }
            }
        }
        for (row, sums) in sums.into_iter().enumerate() {
            let scores = self
                .ring
                .row_mut((block.y - (block.first_patch_row + row) * block.step) & (self.depth - 1));
            for (vector, sum) in sums.into_iter().enumerate() {
                store(
                    load::<S, S::i32s>(simd, scores, x + vector * lanes) + sum,
                    scores,
                    x + vector * lanes,
                );
            }
        }
    }
}
