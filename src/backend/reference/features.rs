//! A detector's features: each patch's Brownian matrix and its layers' means, in integers.

use ndarray::{Array1, Array2, Array3, ArrayRef1, ArrayRef3, Axis, s};

use crate::Term;
use crate::descriptor::triangle;
use crate::plan::{CELL, FEATURE_TOTAL, Features, Finish, mean_bits};

pub fn features(cells: &ArrayRef3<u64>, features: &Features) -> Array3<u8> {
    let (span, layers, paired) = (features.patch / CELL, features.layers.len(), features.paired());
    let (rows, columns) = (cells.dim().0 + 1 - span, cells.dim().1 + 1 - span);
    let mut map = Array3::zeros((rows, features.lines(), 4 * features.line_words(columns)));
    for (y, x) in ndarray::indices((rows, columns)) {
        let middle = |side: usize| -> Array1<u64> {
            let [y, x] = [y, x].map(|start| start + (span - side) / 2);
            cells.slice(s![y..y + side, x..x + side, ..]).sum_axis(Axis(0)).sum_axis(Axis(0))
        };
        let matrix = shifted(&double_centred(&middle(span), layers, paired), features.entry_bits());
        if features.finish == Finish::Shares {
            let shares = shares(&matrix);
            for (entry, at) in triangle(paired).enumerate() {
                let start = 4 * x + entry % 2 * 2;
                let bytes = ndarray::arr1(&(shares[at] as i16).to_ne_bytes());
                map.slice_mut(s![y, entry / 2, start..start + 2]).assign(&bytes);
            }
        } else {
            let means = features.spans().flat_map(|side| {
                let mean =
                    move |(&layer, sum)| (sum << mean_bits(layer)) / (side * CELL).pow(2) as u64;
                features.layers.iter().zip(middle(side)).map(mean).map(|mean| mean as i64)
            });
            let entries = signed(&matrix, features.entry_scale());
            for (plane, value) in (1..).zip(means.chain(triangle(paired).map(|at| entries[at]))) {
                map[[y, plane, x]] = value.clamp(0, 255) as u8;
            }
        }
    }
    map
}

/// The distances between the first `paired` layers, with their row and column means taken off, times n² to stay whole.
fn double_centred(sums: &ArrayRef1<u64>, layers: usize, paired: usize) -> Array2<i64> {
    let mut upper = Array2::zeros((layers, layers));
    for (pair, &sum) in Term::AbsDiff.pairs(layers).zip(sums.iter().skip(layers)) {
        upper[pair] = sum as i64;
    }
    let distances = (&upper + &upper.t()).slice_move(s![..paired, ..paired]);
    let (n, rows, total) = (paired as i64, distances.sum_axis(Axis(1)), distances.sum());
    Array2::from_shape_fn(distances.dim(), |(k, l)| {
        n * n * distances[[k, l]] - n * (rows[k] + rows[l]) + total
    })
}

/// Shifted so that the largest entry has `bits` bits.
fn shifted(matrix: &Array2<i64>, bits: u32) -> Array2<i64> {
    let peak = matrix.fold(1, |peak, entry| entry.abs().max(peak));
    matrix.mapv(|entry| (entry << bits) >> (peak.ilog2() + 1))
}

/// Each entry's share of the sum of squares.
fn shares(matrix: &Array2<i64>) -> Array2<i64> {
    let squares = matrix * matrix;
    // The sum is cut to 16 bits, so that its reciprocal and the products fit 32.
    let energy = squares.sum().max(1 << 15);
    let excess = energy.ilog2() - 15;
    let gain = (i64::from(FEATURE_TOTAL) << 16) / (energy >> excess);
    squares.mapv(|square| ((square >> excess) * gain) >> 16)
}

/// Each entry over the matrix's norm, times `scale`, around 128.
fn signed(matrix: &Array2<i64>, scale: u32) -> Array2<i64> {
    // An eighth of the norm, whose square a float holds exactly.
    let norm = ((matrix * matrix).sum() >> 6).isqrt().max(1);
    let gain = (i64::from(scale) << 13) / norm;
    matrix.mapv(|entry| 128 + ((entry * gain) >> 16))
}
