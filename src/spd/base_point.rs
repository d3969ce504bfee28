//! The point of the manifold at which a tangent plane is attached.

use ndarray::{Array1, Array2, Axis};

use crate::regularization::Regularized;
use crate::spectrum::{Orthogonalise, Spectrum};

/// A positive definite matrix `P = GᵀG`, with `G = root · diag(scales)`.
///
/// `G` also fixes the basis of the tangent plane: a matrix `A` is whitened to `G⁻ᵀ A G⁻¹`. The scales are
/// kept apart so that `root` is well conditioned in any units.
pub(super) struct BasePoint {
    scales: Array1<f64>,
    root: Array2<f64>,
    inverse_root: Array2<f64>,
}

impl BasePoint {
    /// Creates the diagonal matrix with the standard deviations `scales`.
    pub fn from_scales(scales: Array1<f64>) -> Self {
        let identity = Array2::eye(scales.len());
        Self { scales, root: identity.clone(), inverse_root: identity }
    }

    /// Creates the point `matrix` with an arbitrary basis, which is enough for distances.
    pub fn new(matrix: &Regularized) -> Self {
        let whitener = matrix.spectrum.scaled_vectors(|value| value.sqrt().recip());
        Self {
            scales: matrix.scales.clone(),
            root: matrix.spectrum.scaled_vectors(f64::sqrt),
            inverse_root: whitener.reversed_axes(),
        }
    }

    /// Creates the point `matrix` with the standard basis, in which `G` is the symmetric root `P^½`.
    pub fn with_symmetric_root(solver: &dyn Orthogonalise, matrix: &Regularized) -> Self {
        let spectrum = solver.gram_spectra(vec![matrix.compute_root()]).remove(0);
        let root = spectrum.map(f64::sqrt) / &matrix.scales;
        // `rootᵀ · root` is the correlation matrix. The inverse is taken from that, as the small
        // components of the eigenvectors of `P` are not accurate enough to be divided by its eigenvalues.
        let inverse_root = matrix.spectrum.map(f64::recip).dot(&root.t());
        Self { scales: matrix.scales.clone(), root, inverse_root }
    }

    /// Computes a root of the whitened `matrix`, for [`Orthogonalise::gram_spectra`].
    pub fn whiten(&self, matrix: &Regularized) -> Array2<f64> {
        matrix.compute_scaled_root(&(&matrix.scales / &self.scales)).dot(&self.inverse_root)
    }

    /// Computes `Gᵀ · whitened · G`, the inverse of the whitening.
    pub fn unwhiten(&self, whitened: &Array2<f64>) -> Array2<f64> {
        let root = &self.root * &self.scales;
        root.t().dot(whitened).dot(&root)
    }

    /// Moves to the end of the geodesic along the tangent vector `step`, with parallel transport of the basis.
    pub fn advance(&mut self, step: &Spectrum) {
        let root = step.map(|value| (value / 2.0).exp()).dot(&self.root);
        let inverse_root = self.inverse_root.dot(&step.map(|value| (-value / 2.0).exp()));
        let column_norms = root.pow2().sum_axis(Axis(0)).sqrt();
        self.root = root / &column_norms;
        self.inverse_root = inverse_root * column_norms.view().insert_axis(Axis(1));
        self.scales *= &column_norms;
    }
}
