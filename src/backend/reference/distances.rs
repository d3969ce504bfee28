//! Distances between matrices, a pair at a time.

use std::f64::consts::LN_2;

use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::jacobi::orthogonalise;
use crate::plan::Factors;
use crate::spectrum::frobenius;

pub fn euclidean(
    left: ArrayView2<'_, f32>,
    right: ArrayView2<'_, f32>,
    mut out: ArrayViewMut2<'_, f32>,
) {
    for ((a, b), out) in out.indexed_iter_mut() {
        *out = frobenius(left.row(a), right.row(b));
    }
}

pub fn geodesics(left: Factors<'_>, right: Factors<'_>, mut out: ArrayViewMut2<'_, f32>) {
    for ((a, b), out) in out.indexed_iter_mut() {
        let [whitener, root] =
            [left.rows.index_axis(Axis(0), a), right.rows.index_axis(Axis(0), b)]
                .map(|rows| rows.mapv(f64::from));
        let mut product = root.dot(&whitener.t());
        orthogonalise(&mut product);
        let offset = f64::from(right.exponents[b] - left.exponents[a]) * LN_2;
        *out =
            product.map_axis(Axis(1), |row| row.dot(&row).ln() + offset).pow2().sum().sqrt() as f32;
    }
}
