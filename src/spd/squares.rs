//! Triangles as whole matrices, which other libraries take.

use ndarray::{Array2, Array3, ArrayView2, ArrayViewD, AsArray, Axis, Ix2, Ix3};

use super::{CHUNK, Geometry, check_symmetric, chunks};
use crate::descriptor::triangle_len;
use crate::error::require;
use crate::regularization::regularize;
use crate::spectrum::{side_of, square, write_triangle};
use crate::{Result, Size, limits};

/// Each row as its symmetric matrix, in `(matrices, n, n)`.
pub fn to_squares<'a>(triangles: impl AsArray<'a, f32, Ix2>) -> Result<Array3<f64>> {
    let triangles = triangles.into();
    let side = check_symmetric(&triangles)?;
    let mut squares = limits::zeros(Size::new(side, triangles.nrows()), side)?;
    for (row, mut out) in triangles.outer_iter().zip(squares.outer_iter_mut()) {
        out.assign(&square(&row));
    }
    Ok(squares)
}

/// Undoes [`to_squares`]. A matrix that is not symmetric is refused.
pub fn from_squares<'a>(squares: impl AsArray<'a, f64, Ix3>) -> Result<Array2<f32>> {
    let squares = squares.into();
    let (count, side, columns) = squares.dim();
    require!(
        side == columns && (1..=limits::MAX_LAYERS).contains(&side),
        "matrices are square, with 1 to {} rows, and these are {side}×{columns}",
        limits::MAX_LAYERS
    );
    let mut triangles = limits::table(count, triangle_len(side))?;
    for (index, (matrix, out)) in squares.outer_iter().zip(triangles.outer_iter_mut()).enumerate() {
        let slack = 1e-4 * matrix.fold(0.0, |peak, entry| entry.abs().max(peak));
        let differ = matrix.iter().zip(matrix.t()).any(|(a, b)| (a - b).abs() > slack);
        require!(!differ, "matrix {index} is not symmetric");
        write_triangle(&matrix, out);
    }
    check_symmetric(&triangles.view()).and(Ok(triangles))
}

/// Returns whether the last two axes of `values` hold whole matrices, and not rows of upper triangles.
///
/// Where the shape allows both, such as `(N, 6, 6)`, the square blocks vote by their symmetry, so that
/// one damaged matrix does not change the layout and [`from_squares`] reports it. A constant block
/// abstains, because the triangles of flat patches form one too. If all do, they are triangles.
pub fn holds_squares<T: Copy + Into<f64>>(values: ArrayViewD<'_, T>) -> bool {
    let [.., row_count, column_count] = *values.shape() else { return false };
    if row_count != column_count || row_count == 0 {
        return false;
    }
    if column_count == 1 || side_of(column_count).is_none() || values.is_empty() {
        return true;
    }
    let mut votes = SymmetryVotes::default();
    votes.count_blocks(values);
    votes.symmetric_count >= votes.asymmetric_count.max(1)
}

#[derive(Default)]
struct SymmetryVotes {
    symmetric_count: usize,
    asymmetric_count: usize,
}

impl SymmetryVotes {
    fn count_blocks<T: Copy + Into<f64>>(&mut self, values: ArrayViewD<'_, T>) {
        let Ok(block) = values.view().into_dimensionality::<Ix2>() else {
            for part in values.outer_iter() {
                self.count_blocks(part);
            }
            return;
        };
        let first_entry: f64 = block[[0, 0]].into();
        if is_asymmetric(block) {
            self.asymmetric_count += 1;
        } else if block.iter().any(|&entry| entry.into() != first_entry) {
            self.symmetric_count += 1;
        }
    }
}

/// Returns whether `block` differs from its transpose by more than rounding. NaN is no difference.
fn is_asymmetric<T: Copy + Into<f64>>(block: ArrayView2<'_, T>) -> bool {
    let get_entry = |row: usize, column: usize| -> f64 { block[[row, column]].into() };
    let max_magnitude = block.fold(0.0, |max: f64, &entry| max.max(entry.into().abs()));
    block.indexed_iter().any(|((row, column), &entry)| {
        let entry: f64 = entry.into();
        // Rounding errors scale with an entry's own row and column, whose units may differ from the others'.
        let scale = get_entry(row, row).abs().sqrt() * get_entry(column, column).abs().sqrt();
        let tolerance = 1e-4 * (scale + entry.abs()) + 1e-7 * max_magnitude;
        (entry - get_entry(column, row)).abs() > tolerance
    })
}

impl Geometry {
    /// Unpacks each row to its [regularized](super) symmetric matrix, for libraries that reject singular ones.
    pub fn to_positive_squares<'a>(
        &self,
        matrices: impl AsArray<'a, f32, Ix2>,
    ) -> Result<Array3<f64>> {
        let matrices = matrices.into();
        let side = self.check_positive(&matrices)?;
        let mut squares = limits::zeros(Size::new(side, matrices.nrows()), side)?;
        let parts = chunks(matrices).zip(squares.axis_chunks_iter_mut(Axis(0), CHUNK));
        self.engine.map(parts, |(chunk, mut out)| {
            let matrices = regularize(self.engine.host(), &chunk);
            for (matrix, mut out) in matrices.iter().zip(out.outer_iter_mut()) {
                out.assign(&matrix.to_matrix());
            }
            Ok(())
        })?;
        Ok(squares)
    }
}
