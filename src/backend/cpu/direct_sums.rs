//! The moments of pieces of float layers, with one layer in each lane.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use ndarray::ArrayViewMut2;

use super::rows::Rows;
use super::simd::{load, store};
use crate::Term;
use crate::plan::{LONGEST_PIECE, Piece, Pieces};

/// The rows of the matrix that are summed at once. Layers are padded to a multiple of it.
const ROWS: usize = 4;
/// Sums start afresh after this many pixels, which keeps their rounding errors from piling up.
const RUN: usize = 64;

#[derive(Default)]
pub struct DirectSummer {
    /// A piece's pixels, `pitch` apart. For products they are centred on the pivots.
    pixels: Rows<f32>,
    /// The layers' shifts; their pivots, which are near their means; and their sums about the pivots.
    per_layer: Rows<f32>,
    /// `ROWS` rows of the matrix.
    sums: Rows<f32>,
}

impl DirectSummer {
    #[simd]
    pub fn run<S: Simd>(&mut self, simd: S, pieces: &Pieces<'_>, mut out: ArrayViewMut2<'_, f64>) {
        let (n, lanes, product) =
            (pieces.moments.layers, S::f32s::LEN, pieces.moments.term == Term::Product);
        let pitch = n.next_multiple_of(lanes);
        self.pixels.reshape(1, LONGEST_PIECE * LONGEST_PIECE * pitch).zero();
        self.per_layer.reshape(3, pitch).zero();
        self.sums.reshape(ROWS, pitch);
        for (piece, out) in pieces.list.iter().zip(out.rows_mut()) {
            let (count, out) =
                (piece.area.size.area(), out.into_slice().expect("a row is contiguous"));
            self.gather(simd, pieces, piece, pitch);
            let (pivots, rests) = (self.per_layer.row(1), self.per_layer.row(2));
            let (means, mut pairs) = out.split_at_mut(n);
            let per_pixel = 1.0 / count as f64;
            for (layer, mean) in means.iter_mut().enumerate() {
                *mean = f64::from(pivots[layer]) + f64::from(rests[layer]) * per_pixel;
            }
            let pixels = &self.pixels.row(0)[..count * pitch];
            for first in (0..n).step_by(ROWS) {
                for column in (first / lanes * lanes..n).step_by(lanes) {
                    let sums = if product {
                        block::<S, true>(simd, pixels, pitch, first, column)
                    } else {
                        block::<S, false>(simd, pixels, pitch, first, column)
                    };
                    for (row, &sums) in sums.iter().enumerate() {
                        store(sums, self.sums.row_mut(row), column);
                    }
                }
                for k in first..n.min(first + ROWS) {
                    let (from, drift) =
                        if product { (k, f64::from(rests[k]) * per_pixel) } else { (k + 1, 0.0) };
                    let row = pairs.split_off_mut(..n - from).expect("a row of pairs");
                    for ((out, &sum), &rest) in
                        row.iter_mut().zip(&self.sums.row(k - first)[from..]).zip(&rests[from..])
                    {
                        *out = f64::from(sum) - drift * f64::from(rest);
                    }
                }
            }
        }
    }

    /// Copies a piece's pixels, and finds their pivots and the sums about those.
    #[inline(always)]
    fn gather<S: Simd>(&mut self, simd: S, pieces: &Pieces<'_>, piece: &Piece, pitch: usize) {
        let ((_, width, depth), area, lanes) = (pieces.values.dim(), piece.area, S::f32s::LEN);
        let (values, count) =
            (pieces.values.to_slice().expect("the layout is standard"), area.size.area());
        let pixels = &mut self.pixels.row_mut(0)[..count * pitch];
        for layer in pieces.positions.into_iter().flatten() {
            self.per_layer.row_mut(0)[layer] = pieces.shift(piece, layer);
        }
        for column in (0..pitch).step_by(lanes) {
            let shift: S::f32s = load(simd, self.per_layer.row(0), column);
            // About the first pixel, so that a constant layer's pivot is exactly its value.
            let first =
                load_clipped(simd, values, (area.y * width + area.x) * depth + column) + shift;
            let (mut sum, mut rest) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
            for (y, row) in (area.y..).zip(pixels.chunks_exact_mut(area.size.width * pitch)) {
                for (x, pixel) in (area.x..).zip(row.chunks_exact_mut(pitch)) {
                    let value =
                        load_clipped(simd, values, (y * width + x) * depth + column) + shift;
                    store(value, pixel, column);
                    sum += value - first;
                }
            }
            let pivot = first + sum / count as f32;
            for pixel in pixels.chunks_exact_mut(pitch) {
                let centred = load::<S, S::f32s>(simd, pixel, column) - pivot;
                rest += centred;
                if pieces.moments.term == Term::Product {
                    store(centred, pixel, column);
                }
            }
            store(pivot, self.per_layer.row_mut(1), column);
            store(rest, self.per_layer.row_mut(2), column);
        }
    }
}

/// Lanes past the last layer take the next pixel's values, and are never read back.
#[inline(always)]
fn load_clipped<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    match values.get(at..at + S::f32s::LEN) {
        Some(whole) => S::f32s::from_slice(simd, whole),
        None => S::f32s::from_fn(simd, |lane| values.get(at + lane).copied().unwrap_or(0.0)),
    }
}

/// `ROWS` layers from `first` against a vector of layers from `column`.
#[inline(always)]
fn block<S: Simd, const PRODUCT: bool>(
    simd: S,
    pixels: &[f32],
    pitch: usize,
    first: usize,
    column: usize,
) -> [S::f32s; ROWS] {
    let mut totals = [S::f32s::splat(simd, 0.0); ROWS];
    for run in pixels.chunks(RUN * pitch) {
        let mut sums = [S::f32s::splat(simd, 0.0); ROWS];
        for pixel in run.chunks_exact(pitch) {
            let others: S::f32s = load(simd, pixel, column);
            for (sum, &own) in sums.iter_mut().zip(&pixel[first..][..ROWS]) {
                *sum += if PRODUCT { others * own } else { (others - own).abs() };
            }
        }
        for (total, &sum) in totals.iter_mut().zip(&sums) {
            *total += sum;
        }
    }
    totals
}
