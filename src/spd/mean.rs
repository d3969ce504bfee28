//! The Karcher mean, by Riemannian gradient descent.

use ndarray::{Array1, Array2, AsArray, Ix2};

use super::base_point::BasePoint;
use super::{Geometry, chunks};
use crate::error::require;
use crate::regularization::{Regularized, regularize};
use crate::spectrum::{Spectrum, write_triangle};
use crate::{Error, Result, limits};

/// The search ends when the norm of the mean tangent vector is at most this.
const TOLERANCE: f64 = 1e-7;
const MAX_ITERATIONS: usize = 2000;

impl Geometry {
    /// Computes the matrix that minimizes the sum of the squared geodesic distances to `matrices`.
    ///
    /// # Errors
    ///
    /// Returns an error if `matrices` is empty, or if a row is not a finite, positive semidefinite matrix.
    pub fn karcher_mean<'a>(&self, matrices: impl AsArray<'a, f32, Ix2>) -> Result<Array1<f32>> {
        let matrices = matrices.into();
        let layer_count = self.check_positive(&matrices)?;
        require!(matrices.nrows() > 0, "a mean needs at least one matrix");
        limits::check_array::<f64>([matrices.nrows(), 2 * layer_count, layer_count])?;
        let solver = self.engine.host();
        let batches = self.engine.map(chunks(matrices), |chunk| Ok(regularize(solver, &chunk)))?;

        let mut log_scales = Array1::zeros(layer_count);
        for matrix in batches.iter().flatten() {
            log_scales += &matrix.scales.ln();
        }
        let mut mean = BasePoint::from_scales((log_scales / matrices.nrows() as f64).exp());
        let mut step_rule = StepRule { max_length: 1.0, previous: None };
        for _ in 0..MAX_ITERATIONS {
            let descent = self.compute_descent(&mean, &batches, layer_count)?;
            if compute_norm(&descent.direction) <= TOLERANCE {
                let mut triangle = Array1::zeros(matrices.ncols());
                write_triangle(&mean.unwhiten(&Array2::eye(layer_count)), triangle.view_mut());
                return Ok(triangle);
            }
            let step = step_rule.choose_step(descent);
            mean.advance(&solver.spectra(vec![step])[0]);
        }
        Err(Error::Invalid(format!("the mean has not converged in {MAX_ITERATIONS} iterations")))
    }

    fn compute_descent(
        &self,
        mean: &BasePoint,
        batches: &[Vec<Regularized>],
        layer_count: usize,
    ) -> Result<Descent> {
        let weight = (batches.iter().map(Vec::len).sum::<usize>() as f64).recip();
        let partial_sums = self.engine.map(batches, |batch| {
            let mut sum = Descent::zero(layer_count);
            for whitened in self.decompose_whitened(mean, batch) {
                sum.add_scaled(1.0, &Descent::toward(&whitened));
            }
            Ok(sum)
        })?;
        let mut descent = Descent::zero(layer_count);
        for sum in &partial_sums {
            descent.add_scaled(weight, sum);
        }
        Ok(descent)
    }
}

/// The derivatives of half a squared distance, or of a mean of such terms, at the current estimate.
struct Descent {
    /// The negative gradient, as a tangent vector.
    direction: Array2<f64>,
    /// An upper bound on the Hessian's eigenvalues. The lower bound is 1.
    max_curvature: f64,
}

impl Descent {
    fn zero(layer_count: usize) -> Self {
        Self { direction: Array2::zeros((layer_count, layer_count)), max_curvature: 0.0 }
    }

    /// Computes the term of one matrix from its whitened form.
    fn toward(whitened: &Spectrum) -> Self {
        let (min_eigenvalue, max_eigenvalue) = whitened.extremes();
        let half_spread = ((max_eigenvalue / min_eigenvalue).ln() / 2.0).max(1e-6);
        Self { direction: whitened.map(f64::ln), max_curvature: half_spread / half_spread.tanh() }
    }

    fn add_scaled(&mut self, weight: f64, other: &Self) {
        self.direction.scaled_add(weight, &other.direction);
        self.max_curvature += weight * other.max_curvature;
    }
}

/// Chooses Barzilai–Borwein step lengths, and falls back on the length that the curvature bounds guarantee.
struct StepRule {
    /// Halved whenever a step increases the gradient, so that the search always converges.
    max_length: f64,
    /// The direction and the length of the previous step.
    previous: Option<(Array2<f64>, f64)>,
}

impl StepRule {
    fn choose_step(&mut self, descent: Descent) -> Array2<f64> {
        let mut length = 2.0 / (1.0 + descent.max_curvature);
        if let Some((previous_direction, previous_length)) = &self.previous {
            if compute_norm(&descent.direction) > compute_norm(previous_direction) {
                self.max_length /= 2.0;
            }
            let change = previous_direction - &descent.direction;
            let secant_length =
                previous_length * (previous_direction * &change).sum() / change.pow2().sum();
            length = secant_length.min(self.max_length).max(length / 2.0);
        }
        let step = &descent.direction * length;
        self.previous = Some((descent.direction, length));
        step
    }
}

fn compute_norm(vector: &Array2<f64>) -> f64 {
    vector.pow2().sum().sqrt()
}
