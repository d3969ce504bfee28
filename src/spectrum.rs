//! Symmetric matrices as eigenvalues and eigenvectors.
//!
//! Every backend finds them by one-sided Jacobi, which rotates the rows of a matrix `G`
//! until they are orthogonal. Their squared lengths are then the eigenvalues of `GᵀG`, with high
//! relative accuracy, and their directions its eigenvectors.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView1, ArrayViewMut1, Axis};

use crate::descriptor::{triangle, triangle_len};

/// For a logarithm in 32 bits, rows are taken as orthogonal once their cosine is under this.
pub(crate) const LOGARITHM_COSINE: f32 = 1e-6;
/// The same for a geodesic distance, whose error is of second order in the cosine.
pub(crate) const GEODESIC_COSINE: f32 = 2e-5;

/// Makes the rows of each of some square matrices of one size orthogonal.
pub(crate) trait Orthogonalise: Sync {
    fn orthogonalise(&self, matrices: &mut [Array2<f64>]);

    /// The spectrum of `GᵀG` for each `G`.
    fn gram_spectra(&self, mut roots: Vec<Array2<f64>>) -> Vec<Spectrum> {
        self.orthogonalise(&mut roots);
        let spectrum = |mut vectors: Array2<f64>| {
            let values = vectors.map_axis(Axis(1), |row| row.dot(&row));
            vectors
                .rows_mut()
                .into_iter()
                .zip(&values)
                .for_each(|(mut row, value)| row *= value.sqrt().recip());
            Spectrum { values, vectors }
        };
        roots.into_iter().map(spectrum).collect()
    }

    /// The spectrum of each symmetric matrix, which may be singular or indefinite.
    fn spectra(&self, matrices: Vec<Array2<f64>>) -> Vec<Spectrum> {
        // Shifted, a matrix is positive definite and well conditioned, with the same eigenvectors.
        let (shifted, shifts): (Vec<_>, Vec<_>) = matrices.into_iter().map(shifted).unzip();
        self.gram_spectra(shifted)
            .into_iter()
            .zip(shifts)
            .map(|(spectrum, shift)| spectrum.unshifted(shift))
            .collect()
    }
}

/// `matrix / shift + I`, and the shift: twice the matrix's norm.
fn shifted(mut matrix: Array2<f64>) -> (Array2<f64>, f64) {
    let shift = 2.0 * matrix.fold(0.0, |sum, entry| sum + entry * entry).sqrt();
    if shift > 0.0 {
        matrix *= shift.recip();
    }
    matrix.diag_mut().mapv_inplace(|entry| entry + 1.0);
    (matrix, shift)
}

#[derive(Clone, Debug)]
pub(crate) struct Spectrum {
    pub values: Array1<f64>,
    /// A row for each value.
    pub vectors: Array2<f64>,
}

impl Spectrum {
    fn unshifted(mut self, shift: f64) -> Self {
        self.values.mapv_inplace(|square| (square.sqrt() - 1.0) * shift);
        self
    }

    /// The least and the greatest eigenvalue.
    pub fn extremes(&self) -> (f64, f64) {
        self.values.fold((f64::INFINITY, f64::NEG_INFINITY), |(least, greatest), &value| {
            (least.min(value), greatest.max(value))
        })
    }

    /// Each eigenvector times a function of its eigenvalue.
    pub fn scaled_vectors(&self, function: impl Fn(f64) -> f64) -> Array2<f64> {
        &self.vectors * &self.values.mapv(function).insert_axis(Axis(1))
    }

    /// The matrix with a function applied to its eigenvalues.
    pub fn map(&self, function: impl Fn(f64) -> f64) -> Array2<f64> {
        self.vectors.t().dot(&self.scaled_vectors(function))
    }
}

/// The rows of the matrices whose triangles have this many entries, if any have.
pub(crate) fn side_of(entries: usize) -> Option<usize> {
    Some((2 * entries).isqrt()).filter(|&side| side > 0 && triangle_len(side) == entries)
}

pub(crate) fn square(entries: &ArrayRef1<f32>) -> Array2<f64> {
    let side = side_of(entries.len()).expect("the length was checked");
    let mut matrix = Array2::zeros((side, side));
    for ((k, l), &entry) in triangle(side).zip(entries) {
        (matrix[[k, l]], matrix[[l, k]]) = (entry.into(), entry.into());
    }
    matrix
}

pub(crate) fn write_triangle(matrix: &ArrayRef2<f64>, mut out: ArrayViewMut1<'_, f32>) {
    out.iter_mut().zip(triangle(matrix.nrows())).for_each(|(out, at)| *out = matrix[at] as f32);
}

/// The Euclidean distance between two matrices, by way of 64 bits.
pub(crate) fn frobenius(a: ArrayView1<'_, f32>, b: ArrayView1<'_, f32>) -> f32 {
    (square(&a) - square(&b)).pow2().sum().sqrt() as f32
}

/// How often each entry of a triangle stands in its matrix.
pub(crate) fn multiplicities(entries: usize) -> Vec<f32> {
    triangle(side_of(entries).expect("the length was checked"))
        .map(|(k, l)| if k == l { 1.0 } else { 2.0 })
        .collect()
}
