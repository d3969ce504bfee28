//! The logarithmic map to a tangent plane, and the exponential map back.

use ndarray::{Array2, ArrayView1, ArrayView2, AsArray, Axis, Ix2};

use super::base_point::BasePoint;
use super::{CHUNK, Geometry, check_same_side, check_symmetric, chunks};
use crate::descriptor::diagonal_place;
use crate::error::first_not_finite;
use crate::regularization::{CONSTANT_LAYER_VARIANCE, Regularization, Regularized, regularize};
use crate::spectrum::{Spectrum, square, write_triangle};
use crate::{Error, Result, limits};

/// The largest ratio of two variances at which a logarithm computed in `f32` still determines the
/// correlation of the two layers.
const MAX_VARIANCE_RATIO: f64 = 1e7;
/// The same limit between a constant layer and any other. They do not correlate, so only the range of the
/// products in Jacobi's rotations counts.
const MAX_CONSTANT_LAYER_RATIO: f64 = 5e13;

impl Geometry {
    /// Projects each matrix `A` on the tangent plane at the matrix `P` given by `at`, or else at the
    /// identity: `log(P^-½ A P^-½)`.
    ///
    /// The Frobenius norm of the result is the geodesic distance from `P` to `A`.
    ///
    /// # Errors
    ///
    /// Returns an error if `at` or a row of `matrices` is not a finite, positive semidefinite matrix, or if
    /// their sizes differ.
    pub fn to_tangent<'a>(
        &self,
        matrices: impl AsArray<'a, f32, Ix2>,
        at: Option<ArrayView1<'_, f32>>,
    ) -> Result<Array2<f32>> {
        let matrices = matrices.into();
        let layer_count = self.check_positive(&matrices)?;
        let Some(point) = at else { return self.compute_logarithms(matrices, layer_count) };
        let point = self.prepare_base_point(point, layer_count)?;
        self.map_chunks(matrices, |chunk| {
            let spectra = self.decompose_whitened(&point, &regularize(self.engine.host(), &chunk));
            spectra.iter().map(|spectrum| spectrum.map(f64::ln)).collect()
        })
    }

    /// Maps each tangent vector `S` at the matrix `P` given by `at`, or else at the identity, back to its
    /// matrix: `P^½ exp(S) P^½`. This is the inverse of [`Geometry::to_tangent`].
    ///
    /// # Errors
    ///
    /// Returns an error if a vector is not finite, if `at` is not a positive semidefinite matrix of the
    /// same size, or if a result exceeds the range of `f32`.
    pub fn from_tangent<'a>(
        &self,
        vectors: impl AsArray<'a, f32, Ix2>,
        at: Option<ArrayView1<'_, f32>>,
    ) -> Result<Array2<f32>> {
        let vectors = vectors.into();
        let layer_count = check_symmetric(&vectors)?;
        let point = at.map(|point| self.prepare_base_point(point, layer_count)).transpose()?;
        let matrices = self.map_chunks(vectors, |chunk| {
            let vectors = chunk.rows().into_iter().map(|row| square(&row));
            let spectra = self.engine.host().spectra(vectors.collect());
            let exponentials = spectra.iter().map(|spectrum| spectrum.map(f64::exp));
            match &point {
                Some(point) => exponentials.map(|matrix| point.unwhiten(&matrix)).collect(),
                None => exponentials.collect(),
            }
        })?;
        match first_not_finite(&matrices) {
            Some(((vector, _), _)) => Err(Error::Invalid(format!(
                "vector {vector} is too long: its matrix exceeds the range of 32-bit floats"
            ))),
            None => Ok(matrices),
        }
    }

    /// Computes the logarithms that are the features of classifiers and signatures.
    /// See [`Regularization::Spectral`].
    pub(crate) fn compute_tangent_features<'a>(
        &self,
        matrices: impl AsArray<'a, f32, Ix2>,
    ) -> Result<Array2<f32>> {
        let matrices = matrices.into();
        let executor = self.engine.executor_for(self.check_positive(&matrices)?);
        let mut features = limits::table(matrices.nrows(), matrices.ncols())?;
        executor.logarithms(matrices, Regularization::Spectral, features.view_mut())?;
        Ok(features)
    }

    /// Computes the logarithms on the backend, and recomputes in `f64` those that exceed its range.
    fn compute_logarithms(
        &self,
        matrices: ArrayView2<'_, f32>,
        layer_count: usize,
    ) -> Result<Array2<f32>> {
        let regularization = Regularization::ScaleInvariant;
        let mut out = limits::table(matrices.nrows(), matrices.ncols())?;
        let executor = self.engine.executor_for(layer_count);
        executor.logarithms(matrices, regularization, out.view_mut())?;

        let rows = matrices.rows().into_iter().zip(out.rows_mut());
        let mut remaining =
            Vec::from_iter(rows.filter(|(matrix, _)| !fits_backend_range(matrix, layer_count)));
        self.engine.map(remaining.chunks_mut(CHUNK), |batch| {
            let shape = (batch.len(), matrices.ncols());
            let triangles = Array2::from_shape_fn(shape, |(index, entry)| batch[index].0[entry]);
            let logarithms = regularization.compute_logarithms(self.engine.host(), &triangles);
            for (logarithm, (_, row)) in logarithms.iter().zip(batch) {
                write_triangle(logarithm, row.view_mut());
            }
            Ok(())
        })?;
        Ok(out)
    }

    fn prepare_base_point(
        &self,
        point: ArrayView1<'_, f32>,
        layer_count: usize,
    ) -> Result<BasePoint> {
        let point = point.insert_axis(Axis(0));
        check_same_side(layer_count, self.check_positive(&point)?)?;
        let solver = self.engine.host();
        Ok(BasePoint::with_symmetric_root(solver, &regularize(solver, &point)[0]))
    }

    /// Computes the eigendecomposition of each of `matrices` after whitening by `point`.
    pub(super) fn decompose_whitened(
        &self,
        point: &BasePoint,
        matrices: &[Regularized],
    ) -> Vec<Spectrum> {
        self.engine
            .host()
            .gram_spectra(matrices.iter().map(|matrix| point.whiten(matrix)).collect())
    }

    fn map_chunks(
        &self,
        rows: ArrayView2<'_, f32>,
        map: impl Fn(ArrayView2<'_, f32>) -> Vec<Array2<f64>> + Sync,
    ) -> Result<Array2<f32>> {
        let mut out = limits::table(rows.nrows(), rows.ncols())?;
        let tasks = chunks(rows).zip(out.axis_chunks_iter_mut(Axis(0), CHUNK));
        self.engine.map(tasks, |(chunk, mut out)| {
            for (matrix, row) in map(chunk).iter().zip(out.rows_mut()) {
                write_triangle(matrix, row);
            }
            Ok(())
        })?;
        Ok(out)
    }
}

/// Returns whether the variances of `triangle` are close enough to each other for a logarithm in `f32`.
fn fits_backend_range(triangle: &ArrayView1<'_, f32>, layer_count: usize) -> bool {
    let mut min_variance = f64::INFINITY;
    let mut max_variance = 0f64;
    let mut has_constant_layer = false;
    for layer in 0..layer_count {
        let variance = f64::from(triangle[diagonal_place(layer, layer_count)]);
        if variance > 0.0 {
            min_variance = min_variance.min(variance);
            max_variance = max_variance.max(variance);
        } else {
            has_constant_layer = true;
        }
    }
    let constant_layer_ratio =
        (max_variance / CONSTANT_LAYER_VARIANCE).max(CONSTANT_LAYER_VARIANCE / min_variance);
    min_variance >= f64::from(f32::MIN_POSITIVE)
        && max_variance <= MAX_VARIANCE_RATIO * min_variance
        && !(has_constant_layer && constant_layer_ratio > MAX_CONSTANT_LAYER_RATIO)
}
