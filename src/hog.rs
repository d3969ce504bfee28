//! Histograms of oriented gradients (Dalal and Triggs, CVPR 2005), the descriptor that others are measured by.

use std::sync::LazyLock;

use ndarray::{Array2, ArrayView3};

use crate::{Channel, Filter, Layer};

pub const CELL: usize = 8;
pub const BLOCK: usize = 2 * CELL;
pub const BINS: usize = 9;
/// Four cells, row by row.
pub const BLOCK_LEN: usize = 4 * BINS;

pub const LAYERS: [Layer; 6] = {
    use {Channel::*, Filter::*, Layer::Filtered};
    [
        Filtered(Red, Gradient),
        Filtered(Green, Gradient),
        Filtered(Blue, Gradient),
        Filtered(Red, Angle),
        Filtered(Green, Angle),
        Filtered(Blue, Angle),
    ]
};

/// What each pixel along a block gives to its two cells: a linear share, under a Gaussian half a block wide.
static SHARES: LazyLock<[[f32; 2]; BLOCK]> = LazyLock::new(|| {
    std::array::from_fn(|pixel| {
        let from_middle = (pixel as f64 + 0.5) / CELL as f64 - 1.0;
        [-0.5, 0.5].map(|centre| {
            ((1.0 - (from_middle - centre).abs()).max(0.0)
                * (-0.5 * from_middle * from_middle).exp()) as f32
        })
    })
});

/// The block at every cell of some [`LAYERS`], row by row.
pub fn blocks(layers: ArrayView3<'_, u8>) -> Array2<f32> {
    let (height, width, _) = layers.dim();
    let [rows, columns] = [height, width].map(|side| (side - BLOCK) / CELL + 1);
    let (mut blocks, shares) = (vec![[[[0.0; BINS]; 2]; 2]; rows * columns], &*SHARES);
    let mut votes = Vec::with_capacity(width);
    for (y, row) in layers.outer_iter().enumerate() {
        votes.clear();
        votes.extend(row.to_slice().expect("a row is contiguous").as_chunks().0.iter().map(vote));
        for column in 0..columns {
            let mut line = [[0.0; BINS]; 2];
            for (votes, shares) in votes[column * CELL..].iter().zip(shares) {
                for &(bin, weight) in votes {
                    line[0][bin] += weight * shares[0];
                    line[1][bin] += weight * shares[1];
                }
            }
            for top in (y / CELL).saturating_sub(1)..rows.min(y / CELL + 1) {
                for (cells, share) in
                    blocks[top * columns + column].iter_mut().zip(shares[y - top * CELL])
                {
                    let bins = cells.as_flattened_mut().iter_mut().zip(line.as_flattened());
                    bins.for_each(|(bin, vote)| *bin += share * vote);
                }
            }
        }
    }
    let mut values = blocks.into_flattened().into_flattened().into_flattened();
    values.as_chunks_mut().0.iter_mut().for_each(normalise);
    Array2::from_shape_vec((rows * columns, BLOCK_LEN), values).expect("the lengths agree")
}

/// That of the channel with the strongest gradient.
fn vote(pixel: &[u8; LAYERS.len()]) -> [(usize, f32); 2] {
    let channel = (0..3).max_by_key(|&channel| pixel[channel]).expect("there are channels");
    shared(pixel[channel], pixel[3 + channel])
}

/// The two bins nearest to a gradient's direction, with their shares of its length.
pub fn shared(gradient: u8, angle: u8) -> [(usize, f32); 2] {
    let (magnitude, position) = (f32::from(gradient), usize::from(angle) * BINS);
    let (bin, beyond) = (position / 256, (position % 256) as f32 / 256.0);
    [(bin, magnitude * (1.0 - beyond)), ((bin + 1) % BINS, magnitude * beyond)]
}

/// To unit length, clipped at 0.2, and to unit length again.
fn normalise(block: &mut [f32; BLOCK_LEN]) {
    for (floor, ceiling) in [(4.0, 0.2), (1e-3, 1.0)] {
        let gain = (block.iter().map(|bin| bin * bin).sum::<f32>().sqrt() + floor).recip();
        block.iter_mut().for_each(|bin| *bin = (*bin * gain).min(ceiling));
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;

    #[test]
    fn an_edge_votes_for_its_own_direction_and_cell() {
        // One column of green gradient at 40°, which is the third bin, near the left edge.
        let edge = |(_, x, layer)| if x == 2 { [10, 90, 0, 200, 57, 0][layer] } else { 0 };
        let blocks = blocks(Array3::from_shape_fn((16, 24, 6), edge).view());
        let strong = Vec::from_iter(
            blocks.indexed_iter().filter(|(_, value)| **value > 0.1).map(|(at, _)| at),
        );
        assert_eq!((blocks.dim(), strong), ((2, BLOCK_LEN), vec![(0, 2), (0, 2 * BINS + 2)]));
        assert!((blocks.row(0).pow2().sum() - 1.0).abs() < 0.01);
    }
}
