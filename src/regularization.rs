//! Makes singular matrices positive definite, so that they have a logarithm and an inverse.
//!
//! A matrix `A` is split into `diag(scales) · C · diag(scales)`, where the correlation matrix `C` has a
//! unit diagonal. Only `C` is regularized and inverted, so no result depends on the layers' units.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView1, ArrayViewMut2, Axis};

use crate::spectrum::{Orthogonalise, Spectrum, square};

/// Eigenvalues are raised to this fraction of the largest eigenvalue.
pub(crate) const RELATIVE_FLOOR: f64 = 1e-6;
/// The variance that [`Regularization::ScaleInvariant`] assigns to a constant layer.
pub(crate) const CONSTANT_LAYER_VARIANCE: f64 = 1e-6;
/// The smallest eigenvalue under [`Regularization::Spectral`].
pub(crate) const ABSOLUTE_FLOOR: f64 = 1e-12;

/// Selects the matrix whose eigenvalues are raised to [`RELATIVE_FLOOR`] before a logarithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Regularization {
    /// The correlation matrix. Positive definite matrices are unchanged, in any units.
    ScaleInvariant,
    /// The matrix itself. This is part of the definition of the tangent features of detectors,
    /// classifiers and signatures, whose stored weights depend on it.
    Spectral,
}

impl Regularization {
    /// Computes the logarithm of each row's matrix in `f64`, for layers of any scale.
    pub fn compute_logarithms(
        self,
        solver: &dyn Orthogonalise,
        triangles: &ArrayRef2<f32>,
    ) -> Vec<Array2<f64>> {
        let spectra = match self {
            Self::ScaleInvariant => {
                let matrices = regularize(solver, triangles);
                solver.gram_spectra(matrices.iter().map(Regularized::compute_root).collect())
            }
            Self::Spectral => {
                let matrices = triangles.rows().into_iter().map(|row| square(&row));
                let spectra = solver.spectra(matrices.collect()).into_iter();
                spectra.map(|spectrum| spectrum.raise_eigenvalues(ABSOLUTE_FLOOR)).collect()
            }
        };
        spectra.iter().map(|spectrum| spectrum.map(f64::ln)).collect()
    }
}

/// A positive definite matrix, stored as `diag(scales) · correlation · diag(scales)`.
#[derive(Clone, Debug)]
pub(crate) struct Regularized {
    /// The standard deviation of each layer.
    pub scales: Array1<f64>,
    /// Has a condition number of at most `1 / RELATIVE_FLOOR`.
    pub correlation: Array2<f64>,
    /// The eigendecomposition of `correlation`.
    pub spectrum: Spectrum,
}

/// Applies [`Regularization::ScaleInvariant`] to each row's matrix.
pub(crate) fn regularize(
    solver: &dyn Orthogonalise,
    triangles: &ArrayRef2<f32>,
) -> Vec<Regularized> {
    let (scales, correlations): (Vec<_>, Vec<_>) =
        triangles.rows().into_iter().map(split_scales).unzip();
    let mut matrices = Vec::new();
    for (scales, spectrum) in scales.into_iter().zip(solver.spectra(correlations)) {
        let spectrum = spectrum.raise_eigenvalues(0.0);
        let correlation = spectrum.map(|eigenvalue| eigenvalue);
        matrices.push(Regularized { scales, correlation, spectrum });
    }
    matrices
}

/// Returns the standard deviations and the correlation matrix of `triangle`. A layer without a positive
/// variance is constant, and correlates with no other layer.
fn split_scales(triangle: ArrayView1<'_, f32>) -> (Array1<f64>, Array2<f64>) {
    let mut matrix = square(&triangle);
    let mut scales = Array1::from_elem(matrix.nrows(), CONSTANT_LAYER_VARIANCE.sqrt());
    let mut gains = Array1::zeros(matrix.nrows());
    for (layer, &variance) in matrix.diag().indexed_iter() {
        if variance > 0.0 {
            scales[layer] = variance.sqrt();
            gains[layer] = scales[layer].recip();
        }
    }
    for ((k, l), entry) in matrix.indexed_iter_mut() {
        *entry = if k == l { 1.0 } else { (*entry * (gains[k] * gains[l])).clamp(-1.0, 1.0) };
    }
    (scales, matrix)
}

impl Regularized {
    /// Multiplies the scales back in.
    pub fn to_matrix(&self) -> Array2<f64> {
        &self.correlation * &self.scales * self.scales.view().insert_axis(Axis(1))
    }

    /// Computes a square matrix `G` for which `GᵀG` is this matrix.
    pub fn compute_root(&self) -> Array2<f64> {
        self.compute_scaled_root(&self.scales)
    }

    /// Computes a square matrix `G` with `GᵀG = diag(scales) · correlation · diag(scales)`.
    ///
    /// `G` is the Cholesky factor with the layers eliminated in order of descending scale, so it is a
    /// well-conditioned matrix with scaled rows. That still holds after a multiplication from the right
    /// by another well-conditioned matrix, and one-sided Jacobi then finds the smallest singular values
    /// to full relative accuracy (Demmel and Veselić, 1992).
    pub fn compute_scaled_root(&self, scales: &ArrayRef1<f64>) -> Array2<f64> {
        let layer_count = scales.len();
        let order = sort_indices_descending(scales);
        let mut root = Array2::<f64>::zeros((layer_count, layer_count));
        for (step, &pivot) in order.iter().enumerate() {
            let mut pivot_root = 0.0;
            for &layer in &order[step..] {
                let mut residual = self.correlation[[pivot, layer]];
                for row in 0..step {
                    residual -= root[[row, pivot]] * root[[row, layer]];
                }
                if layer == pivot {
                    pivot_root = residual.sqrt();
                }
                root[[step, layer]] = residual / pivot_root;
            }
        }
        root * scales
    }

    /// Writes this matrix's rows of [`Factors`](crate::plan::Factors), and returns their exponent.
    ///
    /// `power` is −½ for the left side of a distance matrix, and ½ for the right side.
    pub fn write_factor(&self, power: f64, mut rows: ArrayViewMut2<'_, f32>) -> f32 {
        // The middle of the variances' range is factored out, so that both of its ends fit `f32`.
        let min_scale = self.scales.fold(f64::INFINITY, |min, &scale| min.min(scale));
        let max_scale = self.scales.fold(0.0, |max, &scale| scale.max(max));
        let exponent = (min_scale * max_scale).log2().floor();
        let column_gains = (self.scales.pow2() / exponent.exp2()).powf(power);
        let factor = self.spectrum.scaled_vectors(|value| value.powf(power)) * column_gains;
        // Jacobi needs fewer sweeps for rows that are sorted by length.
        let order = sort_indices_descending(&self.spectrum.values);
        for (mut row, index) in rows.rows_mut().into_iter().zip(order) {
            row.zip_mut_with(&factor.row(index), |out, &entry| *out = entry as f32);
        }
        exponent as f32
    }
}

fn sort_indices_descending(values: &ArrayRef1<f64>) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..values.len());
    indices.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    indices
}

impl Spectrum {
    /// Raises the eigenvalues to [`RELATIVE_FLOOR`] of the largest, and to at least `min_eigenvalue`.
    fn raise_eigenvalues(mut self, min_eigenvalue: f64) -> Self {
        let floor = (RELATIVE_FLOOR * self.extremes().1).max(min_eigenvalue);
        self.values.mapv_inplace(|value| value.max(floor));
        self
    }
}
