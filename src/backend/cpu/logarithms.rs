//! Matrix logarithms, with one matrix in each lane.
//!
//! Jacobi works on a matrix's Cholesky factor, whose condition number is only the square root of the
//! matrix's. So only the factorization needs `f64`.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::cholesky::{RootScaling, Roots};
use super::lanes::{dot, from_lanes, ln};
use crate::regularization::Regularization;
use crate::spectrum::LOGARITHM_COSINE;

#[simd]
pub fn logarithms<S: Simd>(
    simd: S,
    triangles: ArrayView2<'_, f32>,
    regularization: Regularization,
    mut out: ArrayViewMut2<'_, f32>,
) {
    let zero = S::f32s::splat(simd, 0.0);
    let mut roots = Roots::new(simd, triangles.ncols());
    let side = roots.side;
    let mut weights = vec![zero; side];
    let mut columns = vec![zero; side * side];
    let mut weighted = vec![zero; side];
    let mut triangle = vec![zero; triangles.ncols()];
    let groups = triangles.axis_chunks_iter(Axis(0), S::f32s::LEN);
    for (group, out) in groups.zip(out.axis_chunks_iter_mut(Axis(0), S::f32s::LEN)) {
        let RootScaling { scale, shift, absolute_floor, relative_floor } =
            roots.factor(simd, group, regularization);
        roots.rows.orthogonalise(S::f32s::splat(simd, LOGARITHM_COSINE));

        let mut shortest = S::f32s::splat(simd, f32::MAX);
        let mut longest = zero;
        for (index, row) in roots.rows.entries.chunks_exact(side).enumerate() {
            weights[index] = dot(row, row, zero);
            shortest = shortest.min(weights[index]);
            longest = longest.max(weights[index]);
            for (column, &entry) in columns.chunks_exact_mut(side).zip(row) {
                column[index] = entry;
            }
        }
        let floor = ((longest - shift) * relative_floor).max(absolute_floor);
        // Logarithms relative to the middle of their range amplify the rows' errors least.
        let middle = ((shortest - shift).max(floor) * (longest - shift).max(floor)).sqrt();
        for weight in &mut weights {
            *weight = ln::<S>((*weight - shift).max(floor) / middle, zero) / *weight;
        }

        let diagonal = ln::<S>(middle, zero) + ln::<S>(scale, zero);
        let mut row_start = 0;
        for (k, column) in columns.chunks_exact(side).enumerate() {
            for index in 0..side {
                weighted[index] = weights[index] * column[index];
            }
            let later_columns = columns[k * side..].chunks_exact(side);
            for (entry, other) in triangle[row_start..].iter_mut().zip(later_columns) {
                *entry = dot(&weighted, other, zero);
            }
            triangle[row_start] += diagonal;
            row_start += side - k;
        }
        from_lanes::<S>(&triangle, out);
    }
}
