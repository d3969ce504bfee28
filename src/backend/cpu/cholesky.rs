//! Roots of regularized matrices, with one matrix in each lane: the input of the `logarithms` stage.
//!
//! The Cholesky factorization runs in `f64`, which no GPU offers, so the GPU backend uses it too.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use super::jacobi::Jacobi;
use super::lanes::{dot, to_lanes};
use crate::descriptor::{diagonal_place, triangle};
use crate::regularization::{
    ABSOLUTE_FLOOR, CONSTANT_LAYER_VARIANCE, RELATIVE_FLOOR, Regularization,
};
use crate::spectrum::{LOGARITHM_COSINE, side_of};

/// The `f64` values of the low and the high lanes of an `f32` vector.
type Widened<S> = [<S as Simd>::f64s; 2];

/// Relates a root `G` to its matrix `A`: `GᵀG = A / scale + shift·I`.
///
/// The eigenvalues of `A / scale` are still to be raised to `absolute_floor`, and to `relative_floor`
/// times the largest.
pub struct RootScaling<V> {
    pub scale: V,
    pub shift: V,
    pub absolute_floor: V,
    pub relative_floor: f32,
}

/// Calls `consume` with the root of each matrix of `triangles`.
#[cfg(feature = "gpu")]
#[fearless_simd_macros::simd]
pub fn for_each_root<S: Simd>(
    simd: S,
    triangles: ArrayView2<'_, f32>,
    regularization: Regularization,
    consume: &mut dyn FnMut(ArrayView2<'_, f32>, RootScaling<f32>),
) {
    let mut roots = Roots::new(simd, triangles.ncols());
    let mut root = ndarray::Array2::zeros((roots.side, roots.side));
    for group in triangles.axis_chunks_iter(ndarray::Axis(0), S::f32s::LEN) {
        let scaling = roots.factor(simd, group, regularization);
        for lane in 0..group.nrows() {
            for (out, entry) in root.iter_mut().zip(&roots.rows.entries) {
                *out = entry[lane];
            }
            let lane_scaling = RootScaling {
                scale: scaling.scale[lane],
                shift: scaling.shift[lane],
                absolute_floor: scaling.absolute_floor[lane],
                relative_floor: scaling.relative_floor,
            };
            consume(root.view(), lane_scaling);
        }
    }
}

/// The roots of one vector of matrices, with the scratch space to compute them.
pub struct Roots<S: Simd> {
    pub side: usize,
    /// The result of [`Roots::factor`].
    pub rows: Jacobi<S::f32s>,
    triangle: Vec<S::f32s>,
    /// The variance of each layer, with [`CONSTANT_LAYER_VARIANCE`] for a constant one.
    variances: Vec<S::f32s>,
    /// The inverse standard deviation of each layer, with 0 for a constant one.
    gains: Vec<Widened<S>>,
    /// The upper triangle that [`Roots::factor_shifted`] reads.
    normalized: Vec<Widened<S>>,
    /// The Cholesky factor, column by column.
    columns: Vec<Widened<S>>,
}

impl<S: Simd> Roots<S> {
    #[inline(always)]
    pub fn new(simd: S, entry_count: usize) -> Self {
        let side = side_of(entry_count).expect("the length was checked");
        let zero = S::f32s::splat(simd, 0.0);
        let widened_zero = [S::f64s::splat(simd, 0.0); 2];
        Self {
            side,
            rows: Jacobi::new(side, zero),
            triangle: vec![zero; entry_count],
            variances: vec![zero; side],
            gains: vec![widened_zero; side],
            normalized: vec![widened_zero; entry_count],
            columns: vec![widened_zero; side * side],
        }
    }

    /// Writes the roots of the matrices of `group`, one for each lane, to `rows`.
    #[inline(always)]
    pub fn factor(
        &mut self,
        simd: S,
        group: ArrayView2<'_, f32>,
        regularization: Regularization,
    ) -> RootScaling<S::f32s> {
        to_lanes::<S>(group, &mut self.triangle);
        let zero = S::f32s::splat(simd, 0.0);
        let min_shift = S::f32s::splat(simd, RELATIVE_FLOOR as f32);
        match regularization {
            Regularization::Spectral => {
                let scale = self.divide_by_max_variance(simd);
                let shift = self.factor_with_min_shift(simd, min_shift);
                let absolute_floor = S::f32s::splat(simd, ABSOLUTE_FLOOR as f32) / scale;
                RootScaling { scale, shift, absolute_floor, relative_floor: RELATIVE_FLOOR as f32 }
            }
            Regularization::ScaleInvariant => {
                self.compute_correlations(simd);
                // The trace, `side`, bounds the largest eigenvalue. If this factorization succeeds, then
                // no eigenvalue is under the floor.
                let min_pivot = self.factor_shifted(simd, min_shift * -(self.side as f32));
                let is_regular = min_pivot.simd_gt(zero);
                let shift = self.factor_with_min_shift(simd, is_regular.select(zero, min_shift));
                if !is_regular.all_true() {
                    self.raise_eigenvalues(simd, is_regular, shift);
                }
                let scale = self.restore_scales(simd);
                RootScaling { scale, shift: zero, absolute_floor: zero, relative_floor: 0.0 }
            }
        }
    }

    /// Writes `triangle` over its largest variance to `normalized`, and returns that variance.
    #[inline(always)]
    fn divide_by_max_variance(&mut self, simd: S) -> S::f32s {
        let mut scale = S::f32s::splat(simd, ABSOLUTE_FLOOR as f32);
        for layer in 0..self.side {
            scale = scale.max(self.triangle[diagonal_place(layer, self.side)]);
        }
        let one = S::f64s::splat(simd, 1.0);
        let (low_scale, high_scale) = scale.widen();
        let gains = [one / low_scale, one / high_scale];
        for (out, entry) in self.normalized.iter_mut().zip(&self.triangle) {
            let (low, high) = entry.widen();
            *out = [low * gains[0], high * gains[1]];
        }
        scale
    }

    /// Splits `triangle` into `variances` and the correlation matrix, which goes to `normalized`.
    #[inline(always)]
    fn compute_correlations(&mut self, simd: S) {
        let zero = S::f64s::splat(simd, 0.0);
        let one = S::f64s::splat(simd, 1.0);
        let constant_variance = S::f32s::splat(simd, CONSTANT_LAYER_VARIANCE as f32);
        for layer in 0..self.side {
            let variance = self.triangle[diagonal_place(layer, self.side)];
            self.variances[layer] = variance.simd_gt(0.0).select(variance, constant_variance);
            let halves: Widened<S> = variance.widen().into();
            for (gain, variance) in self.gains[layer].iter_mut().zip(halves) {
                *gain = variance.simd_gt(zero).select(one / variance.sqrt(), zero);
            }
        }
        let entries = self.triangle.iter().zip(&mut self.normalized);
        for ((k, l), (entry, out)) in triangle(self.side).zip(entries) {
            let halves: Widened<S> = entry.widen().into();
            for half in 0..2 {
                let correlation = halves[half] * (self.gains[k][half] * self.gains[l][half]);
                out[half] = if k == l { one } else { correlation.max(-one).min(one) };
            }
        }
    }

    /// Turns the root of `correlation + shift·I` into that of the regularized correlation matrix.
    /// Lanes in `is_regular` are unchanged.
    #[inline(always)]
    fn raise_eigenvalues(&mut self, simd: S, is_regular: S::mask32s, shift: S::f32s) {
        let zero = S::f32s::splat(simd, 0.0);
        // No cosine exceeds a tolerance of 2.
        let tolerance = is_regular.select(zero + 2.0, zero + LOGARITHM_COSINE);
        self.rows.orthogonalise(tolerance);
        let mut max_eigenvalue = zero;
        for row in self.rows.entries.chunks_exact(self.side) {
            max_eigenvalue = max_eigenvalue.max(dot(row, row, zero) - shift);
        }
        for row in self.rows.entries.chunks_exact_mut(self.side) {
            let squared_norm = dot(row, row, zero);
            let eigenvalue = (squared_norm - shift).max(max_eigenvalue * RELATIVE_FLOOR as f32);
            let gain = is_regular.select(zero + 1.0, (eigenvalue / squared_norm).sqrt());
            for entry in row {
                *entry *= gain;
            }
        }
    }

    /// Multiplies each column of the root by its layer's standard deviation. Returns the geometric middle
    /// of the variances' range, which is factored out so that the rotations neither overflow nor underflow.
    #[inline(always)]
    fn restore_scales(&mut self, simd: S) -> S::f32s {
        let mut min_variance = S::f32s::splat(simd, f32::MAX);
        let mut max_variance = S::f32s::splat(simd, 0.0);
        for &variance in &self.variances {
            min_variance = min_variance.min(variance);
            max_variance = max_variance.max(variance);
        }
        let scale = min_variance.sqrt() * max_variance.sqrt();
        for (layer, &variance) in self.variances.iter().enumerate() {
            let gain = (variance / scale).sqrt();
            for row in self.rows.entries.chunks_exact_mut(self.side) {
                row[layer] *= gain;
            }
        }
        scale
    }

    /// Factors `normalized + shift·I`, and returns the shift. It starts at `min_shift`, which nearly always
    /// covers the slightly negative eigenvalues of a rounded singular matrix, and grows until it does.
    #[inline(always)]
    fn factor_with_min_shift(&mut self, simd: S, min_shift: S::f32s) -> S::f32s {
        let mut shift = min_shift;
        loop {
            let is_factored = self.factor_shifted(simd, shift).simd_gt(shift * 0.5);
            if is_factored.all_true() {
                return shift;
            }
            shift = is_factored.select(shift, shift * 4.0);
        }
    }

    /// Writes the Cholesky factor of `normalized + shift·I` to `rows`, and returns the smallest pivot.
    #[inline(always)]
    fn factor_shifted(&mut self, simd: S, shift: S::f32s) -> S::f32s {
        let side = self.side;
        let one = S::f64s::splat(simd, 1.0);
        let shifts: Widened<S> = shift.widen().into();
        let mut inverse_pivots = [one; 2];
        // Pivots grow with the shift, which an indefinite matrix can take past 1.
        let mut min_pivots = [S::f64s::splat(simd, f64::INFINITY); 2];
        let mut entries = self.normalized.iter();
        for (k, row) in self.rows.entries.chunks_exact_mut(side).enumerate() {
            row[..k].fill(S::f32s::splat(simd, 0.0));
            for (l, &entry) in (k..side).zip(&mut entries) {
                let mut residual = entry;
                let pivot_column = &self.columns[k * side..][..k];
                for (a, b) in pivot_column.iter().zip(&self.columns[l * side..][..k]) {
                    residual =
                        [(-a[0]).mul_add(b[0], residual[0]), (-a[1]).mul_add(b[1], residual[1])];
                }
                for half in 0..2 {
                    if l == k {
                        residual[half] += shifts[half];
                        // After a negative pivot the later ones are NaN, which this comparison skips.
                        let is_smaller = residual[half].simd_lt(min_pivots[half]);
                        min_pivots[half] = is_smaller.select(residual[half], min_pivots[half]);
                        inverse_pivots[half] = one / residual[half].sqrt();
                    }
                    residual[half] *= inverse_pivots[half];
                }
                self.columns[l * side + k] = residual;
                row[l] = residual[0].narrow(residual[1]);
            }
        }
        min_pivots[0].narrow(min_pivots[1])
    }
}
