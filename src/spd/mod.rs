//! The geometry of symmetric positive definite matrices: tangent planes, distances, means and curvature.
//!
//! A matrix is a row of `n(n + 1)/2` values, as the engine writes it: its upper triangle, unweighted.
//!
//! Results are accurate for layers in any units. A matrix that is positive definite at the precision of
//! `f32` is used as it is. A singular one is regularized before a logarithm or an inverse: a constant layer
//! gets a variance of 10⁻⁶, and the eigenvalues of the correlation matrix are raised to 10⁻⁶ of the largest.

mod base_point;
mod curvature;
mod distances;
mod geodesic;
mod mean;
mod squares;
mod tangent;

use ndarray::{ArrayView2, Axis};

pub use self::curvature::sectional_curvature;
pub(crate) use self::distances::smallest;
pub use self::distances::{Metric, Neighbours};
pub use self::squares::{from_squares, holds_squares, to_squares};
use crate::descriptor::diagonal_place;
use crate::error::{drop_repeats, first_not_finite, require};
use crate::limits::MAX_LAYERS;
use crate::spectrum::side_of;
use crate::{Engine, Error, Result};

/// Works on many matrices at once, on an engine's backend and threads.
#[derive(Clone, Debug)]
pub struct Geometry {
    engine: Engine,
}

impl Geometry {
    /// The geometry on an engine.
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone() }
    }
}

/// The matrices that a thread takes at a time.
const CHUNK: usize = 64;

fn chunks<'a>(matrices: ArrayView2<'a, f32>) -> impl Iterator<Item = ArrayView2<'a, f32>> {
    matrices.into_axis_chunks_iter(Axis(0), CHUNK)
}

/// The side of the matrices whose triangles the rows are.
fn check_side(matrices: &ArrayView2<'_, f32>) -> Result<usize> {
    let entries = matrices.ncols();
    let side = side_of(entries).ok_or_else(|| {
        Error::Invalid(format!(
            "{entries} values are not a matrix's upper triangle, which has n(n + 1)/2; are means attached?"
        ))
    })?;
    require!(side <= MAX_LAYERS, "matrices of {side} layers are past the limit of {MAX_LAYERS}");
    Ok(side)
}

/// The same, and checks that they are finite.
fn check_symmetric(matrices: &ArrayView2<'_, f32>) -> Result<usize> {
    let side = check_side(matrices)?;
    match first_not_finite(matrices) {
        Some(((matrix, entry), value)) => {
            Err(Error::Invalid(format!("matrix {matrix} holds {value} at entry {entry}")))
        }
        None => Ok(side),
    }
}

impl Geometry {
    /// [`check_symmetric`], and refuses matrices that are plainly not positive semidefinite, such as tangent vectors.
    fn check_positive(&self, matrices: &ArrayView2<'_, f32>) -> Result<usize> {
        const CHUNK: usize = 4096;
        let (side, mut matrices) = (check_side(matrices)?, matrices.view());
        drop_repeats(&mut matrices, Axis(0));
        let first_fault = |chunk: ArrayView2<'_, f32>| {
            let (chunk, mut bounds) = (chunk.as_standard_layout(), vec![0.0; side]);
            let mut rows =
                chunk.as_slice().expect("the layout is standard").chunks_exact(chunk.ncols());
            Ok(rows.position(|matrix| !is_bounded(matrix, &mut bounds)))
        };
        let faults = self.engine.map(matrices.axis_chunks_iter(Axis(0), CHUNK), first_fault)?;
        match (0..).step_by(CHUNK).zip(faults).find_map(|(first, fault)| Some(first + fault?)) {
            None => Ok(side),
            Some(index) => check_symmetric(&matrices).and(Err(Error::Invalid(format!(
                "matrix {index} is not positive semidefinite; tangent vectors take the Euclidean metric"
            )))),
        }
    }
}

/// Whether the entries are finite, and each is within `√(A_kk·A_ll)`, give or take rounding.
fn is_bounded(matrix: &[f32], bounds: &mut [f32]) -> bool {
    let peak = crate::quantile::peak(matrix);
    let side = bounds.len();
    let row = |k: usize| &matrix[diagonal_place(k, side)..][..side - k];
    for (k, bound) in bounds.iter_mut().enumerate() {
        *bound = (row(k)[0] + 1e-3 * peak).sqrt();
    }
    let mut bounded = peak.is_finite();
    for k in 0..side {
        for (entry, other) in row(k).iter().zip(&bounds[k..]) {
            bounded &= entry.abs() <= bounds[k] * other;
        }
    }
    bounded
}

fn check_same_side(first: usize, second: usize) -> Result<()> {
    require!(first == second, "matrices of {first} layers do not go with matrices of {second}");
    Ok(())
}
