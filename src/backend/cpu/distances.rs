//! Blocks of distances between matrices, with one of the right side's matrices in each lane.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};

use super::jacobi::Jacobi;
use super::lanes::{self, ln, to_lanes};
use super::simd::store_clipped;
use super::tridiagonal::{Eigenvalues, WAYS, Wide, dot};
use crate::plan::Factors;
use crate::spectrum::GEODESIC_COSINE;

/// The left side's matrices whose Euclidean sums share each load.
const ROWS: usize = 8;
/// The largest ratio of two eigenvalues at which the tridiagonal QL iteration resolves the smaller one.
const MAX_CONDITION_NUMBER: f32 = 1e13;

/// `weights` says how often each entry counts.
#[simd]
pub fn euclidean<S: Simd>(
    simd: S,
    [left, right]: [ArrayView2<'_, f32>; 2],
    weights: &[f32],
    mut out: ArrayViewMut2<'_, f32>,
) {
    let (lanes, entries, zero) = (S::f32s::LEN, weights.len(), S::f32s::splat(simd, 0.0));
    let mut blocks = vec![[0.0; ROWS]; left.nrows().div_ceil(ROWS) * entries];
    for (index, row) in left.rows().into_iter().enumerate() {
        let block = &mut blocks[index / ROWS * entries..];
        let row = row.to_slice().expect("the layout is standard");
        block.iter_mut().zip(row).for_each(|(out, &entry)| out[index % ROWS] = entry);
    }
    let mut others = vec![zero; entries];
    for (first_column, group) in (0..).step_by(lanes).zip(right.axis_chunks_iter(Axis(0), lanes)) {
        to_lanes::<S>(group, &mut others);
        for (first_row, block) in (0..).step_by(ROWS).zip(blocks.chunks_exact(entries)) {
            let mut sums = [zero; ROWS];
            for ((own, &other), &weight) in block.iter().zip(&others).zip(weights) {
                for (sum, &own) in sums.iter_mut().zip(own) {
                    let difference = other - own;
                    *sum = (difference * weight).mul_add(difference, *sum);
                }
            }
            for (row, sum) in (first_row..out.nrows()).zip(sums) {
                let row = out.row_mut(row).into_slice().expect("a row is contiguous");
                store_clipped(sum.sqrt(), row, first_column);
            }
        }
    }
}

/// Multiplies the factors in 32 bits. The product's square has the eigenvalues that are wanted, and needs 64.
#[simd]
pub fn geodesics<S: Simd>(
    simd: S,
    left: Factors<'_>,
    right: Factors<'_>,
    mut out: ArrayViewMut2<'_, f32>,
) {
    let (lanes, side, zero) = (S::f32s::LEN, left.side(), S::f32s::splat(simd, 0.0));
    let (zeros, count) = ([S::f64s::splat(simd, 0.0); WAYS], right.exponents.len());
    let mut roots = [vec![zero; side * side], vec![zero; side * side]];
    let (mut product, mut eigenvalues) = (vec![zeros; side * side], Eigenvalues::new(simd, side));
    let mut jacobi = Jacobi::new(side, zero);
    let mut narrowed = vec![zero; side];
    let all =
        right.rows.into_shape_with_order((count, side * side)).expect("the layout is standard");
    for first in (0..count).step_by(2 * lanes) {
        // A second vector that has no matrices of its own repeats the first.
        let starts = [first, if first + lanes < count { first + lanes } else { first }];
        let mut exponents = [zero; 2];
        for half in 0..2 {
            to_lanes::<S>(all.slice(s![starts[half].., ..]), &mut roots[half]);
            exponents[half] = S::f32s::from_fn(simd, |lane| {
                right.exponents[(starts[half] + lane).min(count - 1)]
            });
        }
        for ((whitener, &exponent), out) in
            left.rows.outer_iter().zip(left.exponents).zip(out.rows_mut())
        {
            multiply::<S>(
                &roots,
                whitener.to_slice().expect("the layout is standard"),
                side,
                &mut product,
            );
            for (k, (row, out)) in product
                .chunks_exact(side)
                .zip(eigenvalues.matrix.chunks_exact_mut(side))
                .enumerate()
            {
                for (out, other) in out[..k + 1].iter_mut().zip(product.chunks_exact(side)) {
                    *out = dot::<S>(row, other, zeros);
                }
            }
            let (values, out) =
                (eigenvalues.find(), out.into_slice().expect("a row is contiguous"));
            for half in 0..2 {
                let exponent = exponents[half] - exponent;
                for (narrowed, value) in narrowed.iter_mut().zip(values) {
                    *narrowed = value[2 * half].narrow(value[2 * half + 1]);
                }
                let is_resolved = is_well_conditioned::<S>(&narrowed);
                let mut distances = compute_log_norm::<S>(&narrowed, exponent);
                if !is_resolved.all_true() {
                    find_squared_singular_values::<S>(&product, half, &mut jacobi, &mut narrowed);
                    let refined = compute_log_norm::<S>(&narrowed, exponent);
                    distances = is_resolved.select(distances, refined);
                }
                store_clipped(distances, out, starts[half]);
            }
        }
    }
}

/// Returns the lanes in which the ratio of the `eigenvalues` is under [`MAX_CONDITION_NUMBER`].
#[inline(always)]
fn is_well_conditioned<S: Simd>(eigenvalues: &[S::f32s]) -> S::mask32s {
    let mut min_eigenvalue = eigenvalues[0];
    let mut max_eigenvalue = eigenvalues[0];
    for &eigenvalue in eigenvalues {
        min_eigenvalue = min_eigenvalue.min(eigenvalue);
        max_eigenvalue = max_eigenvalue.max(eigenvalue);
    }
    (min_eigenvalue * MAX_CONDITION_NUMBER).simd_gt(max_eigenvalue)
}

/// Computes the Euclidean norm of the logarithms of `eigenvalues · 2^exponent`.
#[inline(always)]
fn compute_log_norm<S: Simd>(eigenvalues: &[S::f32s], exponent: S::f32s) -> S::f32s {
    let mut sum = S::f32s::splat(exponent.token(), 0.0);
    for eigenvalue in eigenvalues {
        let logarithm = ln::<S>(eigenvalue.max(f32::MIN_POSITIVE), exponent);
        sum = logarithm.mul_add(logarithm, sum);
    }
    sum.sqrt()
}

/// Writes to `out` the squared singular values of the first or the second `half` of the lanes of `product`.
/// Jacobi is slower than the QL iteration, but does not square the condition number.
#[inline(always)]
fn find_squared_singular_values<S: Simd>(
    product: &[Wide<S>],
    half: usize,
    jacobi: &mut Jacobi<S::f32s>,
    out: &mut [S::f32s],
) {
    let zero = S::f32s::splat(out[0].token(), 0.0);
    for (entry, wide) in jacobi.entries.iter_mut().zip(product) {
        *entry = wide[2 * half].narrow(wide[2 * half + 1]);
    }
    jacobi.orthogonalise(zero + GEODESIC_COSINE);
    let rows = jacobi.entries.chunks_exact(out.len());
    for (out, row) in out.iter_mut().zip(rows) {
        *out = lanes::dot(row, row, zero);
    }
}

/// Each root times the whitener's transpose.
#[inline(always)]
fn multiply<S: Simd>(
    roots: &[Vec<S::f32s>; 2],
    whitener: &[f32],
    side: usize,
    out: &mut [Wide<S>],
) {
    let zero = S::f32s::splat(roots[0][0].token(), 0.0);
    let rows = roots[0].chunks_exact(side).zip(roots[1].chunks_exact(side));
    for ((first, second), out) in rows.zip(out.chunks_exact_mut(side)) {
        // Two columns share each load. With an odd side, the last is done twice.
        for column in (0..side).step_by(2) {
            let columns = [column, (column + 1).min(side - 1)];
            let weights = whitener[columns[0] * side..][..side]
                .iter()
                .zip(&whitener[columns[1] * side..][..side]);
            let mut sums = [[zero; 2]; 2];
            for ((&a, &b), (&own, &next)) in first.iter().zip(second).zip(weights) {
                sums[0] = [a.mul_add(own, sums[0][0]), b.mul_add(own, sums[0][1])];
                sums[1] = [a.mul_add(next, sums[1][0]), b.mul_add(next, sums[1][1])];
            }
            for (column, [a, b]) in columns.into_iter().zip(sums) {
                let (a, b) = (a.widen(), b.widen());
                out[column] = [a.0, a.1, b.0, b.1];
            }
        }
    }
}
