//! Rough matrix logarithms by repeated squaring, with one matrix in each lane.
//!
//! Scaled to a trace of 1, a matrix has eigenvalues x from 0 to 1. The step X ← 2X − X² doubles the small
//! ones until they settle at 1, so each is near 1 after all but about −log₂ x of the steps. The sum of the
//! steps is thus the logarithm. That takes only products, and under half the time of Jacobi's rotations.

use std::f32::consts::LN_2;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::lanes::{from_lanes, to_lanes};
use crate::descriptor::diagonal_place;
use crate::spectrum::side_of;

/// Eigenvalues under 2⁻¹⁷ of the trace all count as about that.
const STEPS: usize = 17;
/// The weights of the first terms, fitted for the largest eigenvalues. Later ones are ln 2.
const FIRST_WEIGHTS: [f32; 2] = [0.9638, 0.6505];
/// The rows whose products with each other are summed in registers.
const BLOCK: usize = 3;

/// Replaces each positive definite matrix by its logarithm less the trace, to about 0.01 in each eigenvalue.
#[simd]
pub fn traceless_logarithms<S: Simd>(simd: S, mut triangles: ArrayViewMut2<'_, f32>) {
    let (side, zero) =
        (side_of(triangles.ncols()).expect("the rows are triangles"), S::f32s::splat(simd, 0.0));
    let (pitch, mut triangle) = (side.next_multiple_of(BLOCK), vec![zero; triangles.ncols()]);
    let [mut matrix, mut next, mut sum] = [(); 3].map(|()| vec![zero; pitch * pitch]);
    for group in triangles.axis_chunks_iter_mut(Axis(0), S::f32s::LEN) {
        to_lanes::<S>(ArrayView2::from(&group), &mut triangle);
        let mut trace = zero;
        for k in 0..side {
            trace += triangle[diagonal_place(k, side)];
        }
        let gain = S::f32s::splat(simd, 1.0) / trace;
        for k in 0..side {
            for (l, &entry) in (k..side).zip(&triangle[diagonal_place(k, side)..]) {
                (matrix[k * pitch + l], matrix[l * pitch + k]) = (entry * gain, entry * gain);
                sum[k * pitch + l] = entry * gain * FIRST_WEIGHTS[0];
            }
        }
        for step in 1..=STEPS {
            let weight = S::f32s::splat(simd, *FIRST_WEIGHTS.get(step).unwrap_or(&LN_2));
            advance::<S>(&matrix, pitch, &mut next, (&mut sum, weight));
            std::mem::swap(&mut matrix, &mut next);
        }
        let mut mean = zero;
        for k in 0..side {
            mean += sum[k * pitch + k] / side as f32;
        }
        for k in 0..side {
            let row = &mut triangle[diagonal_place(k, side)..][..side - k];
            row.copy_from_slice(&sum[k * pitch + k..][..side - k]);
            row[0] -= mean;
        }
        from_lanes::<S>(&triangle, group);
    }
}

/// Writes `2X − X²`, and adds it to the upper blocks of `sum`.
#[inline(always)]
fn advance<S: Simd>(
    matrix: &[S::f32s],
    pitch: usize,
    next: &mut [S::f32s],
    (sum, weight): (&mut [S::f32s], S::f32s),
) {
    for (top, rows) in (0..).step_by(BLOCK).zip(matrix.chunks_exact(BLOCK * pitch)) {
        for (left, others) in
            (top..).step_by(BLOCK).zip(matrix[top * pitch..].chunks_exact(BLOCK * pitch))
        {
            let [first, second, third] = products::<S>(rows, others, pitch);
            let place = top * pitch + left;
            let a = finish::<S>(first, place, matrix, next, (sum, weight));
            let b = finish::<S>(second, place + pitch, matrix, next, (sum, weight));
            let c = finish::<S>(third, place + 2 * pitch, matrix, next, (sum, weight));
            next[left * pitch + top..][..BLOCK].copy_from_slice(&[a[0], b[0], c[0]]);
            next[(left + 1) * pitch + top..][..BLOCK].copy_from_slice(&[a[1], b[1], c[1]]);
            next[(left + 2) * pitch + top..][..BLOCK].copy_from_slice(&[a[2], b[2], c[2]]);
        }
    }
}

/// The step for three entries of a row, from those of the square.
#[inline(always)]
fn finish<S: Simd>(
    [a, b, c]: [S::f32s; BLOCK],
    place: usize,
    matrix: &[S::f32s],
    next: &mut [S::f32s],
    (sum, weight): (&mut [S::f32s], S::f32s),
) -> [S::f32s; BLOCK] {
    let (own, sum) = (&matrix[place..][..BLOCK], &mut sum[place..][..BLOCK]);
    let row = [own[0] + own[0] - a, own[1] + own[1] - b, own[2] + own[2] - c];
    for (sum, entry) in sum.iter_mut().zip(row) {
        *sum = entry.mul_add(weight, *sum);
    }
    next[place..][..BLOCK].copy_from_slice(&row);
    row
}

/// Of three rows with three others. It is written out, as loops would keep the sums in memory.
#[inline(always)]
fn products<S: Simd>(
    rows: &[S::f32s],
    others: &[S::f32s],
    len: usize,
) -> [[S::f32s; BLOCK]; BLOCK] {
    #[inline(always)]
    fn add<S: Simd>(
        [a, b, c]: [S::f32s; BLOCK],
        own: S::f32s,
        [x, y, z]: [S::f32s; BLOCK],
    ) -> [S::f32s; BLOCK] {
        [own.mul_add(x, a), own.mul_add(y, b), own.mul_add(z, c)]
    }
    let [mut first, mut second, mut third] = [[S::f32s::splat(rows[0].token(), 0.0); BLOCK]; BLOCK];
    let (a, b, c) = (&rows[..len], &rows[len..][..len], &rows[2 * len..][..len]);
    let (x, y, z) = (&others[..len], &others[len..][..len], &others[2 * len..][..len]);
    for k in 0..len {
        let others = [x[k], y[k], z[k]];
        (first, second, third) = (
            add::<S>(first, a[k], others),
            add::<S>(second, b[k], others),
            add::<S>(third, c[k], others),
        );
    }
    [first, second, third]
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use ndarray::Array2;

    use super::*;
    use crate::spectrum::{square, write_triangle};

    #[test]
    fn they_are_near_the_exact_ones() {
        let (engine, mut random) =
            (crate::Engine::new(crate::Backend::Cpu).unwrap(), fastrand::Rng::with_seed(1));
        for side in [1, 2, 9, 13] {
            let mut triangles = Array2::zeros((19, crate::descriptor::triangle_len(side)));
            for out in triangles.rows_mut() {
                let root = Array2::from_shape_fn((side, 4 * side), |(k, _)| {
                    (random.f64() - 0.5) * 0.8f64.powi(k as i32)
                });
                write_triangle(&root.dot(&root.t()), out);
            }
            let exact = crate::spd::Geometry::new(&engine).to_tangent(&triangles, None).unwrap();
            for (_, level) in super::super::isa::available() {
                let mut rough = triangles.clone();
                dispatch!(level, simd => traceless_logarithms(simd, rough.view_mut()));
                for (rough, exact) in rough.rows().into_iter().zip(exact.rows()) {
                    let exact = square(&exact);
                    let error = square(&rough) - &exact
                        + Array2::<f64>::eye(side) * exact.diag().mean().unwrap();
                    assert!(error.iter().all(|error| error.abs() < 0.02), "{error}");
                }
            }
        }
    }
}
