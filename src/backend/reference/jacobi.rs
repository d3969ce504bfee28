//! One-sided Jacobi.

use ndarray::{Array2, Zip, s};

const MOST_SWEEPS: usize = 60;
const COSINE: f64 = 1e-14;

/// Rotates pairs of rows until all are orthogonal.
pub fn orthogonalise(matrix: &mut Array2<f64>) {
    let side = matrix.nrows();
    for _ in 0..MOST_SWEEPS {
        let mut rotated = false;
        for (p, q) in (0..side).flat_map(|p| (p + 1..side).map(move |q| (p, q))) {
            let (first, second) = matrix.multi_slice_mut((s![p, ..], s![q, ..]));
            let (alpha, beta, gamma) = (first.dot(&first), second.dot(&second), first.dot(&second));
            if gamma.abs() > COSINE * (alpha * beta).sqrt() {
                let (sine, cosine) = (0.5 * (2.0 * gamma / (beta - alpha)).atan()).sin_cos();
                Zip::from(first)
                    .and(second)
                    .for_each(|a, b| (*a, *b) = (cosine * *a - sine * *b, sine * *a + cosine * *b));
                rotated = true;
            }
        }
        if !rotated {
            return;
        }
    }
}
