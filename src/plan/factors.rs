//! One side of a table of geodesic distances.

use ndarray::{ArrayView3, Axis};

/// Matrices, each factored once in 64 bits. A pair then needs only the singular values of one product.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Factors<'a> {
    /// For each matrix `A`, a square matrix `G`: `GᵀG` is `A⁻¹` on the left side of the distance matrix,
    /// and `A` on the right side.
    pub rows: ArrayView3<'a, f32>,
    /// The power of two that was first taken out of each matrix.
    pub exponents: &'a [f32],
}

impl Factors<'_> {
    pub fn side(&self) -> usize {
        self.rows.dim().1
    }

    pub fn part(self, first: usize, count: usize) -> Self {
        Self {
            rows: self.rows.slice_axis_move(Axis(0), (first..first + count).into()),
            exponents: &self.exponents[first..first + count],
        }
    }
}
