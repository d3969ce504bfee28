//! Cases for logarithms of matrices and distances between them.

use ndarray::{Array2, Array3, Axis, s};

use super::Pattern::{Black, Extremes, Noise, Street};
use super::{Case, Outcome, Sample, Stage};
use crate::backend::Executor;
use crate::backend::reference::Reference;
use crate::plan::{Factors, Source};
use crate::regularization::{Regularization, regularize};
use crate::spectrum::side_of;
use crate::{Descriptor, Grid, Result};

pub fn cases() -> Vec<Case> {
    type Run = fn(&dyn Executor, Array2<f32>) -> Result<Outcome>;
    let mut cases = Vec::new();
    for (stage, run) in [
        (Stage::Logarithms, logarithms as Run),
        (Stage::Euclidean, euclidean),
        (Stage::Geodesics, geodesics),
    ] {
        // Flat patches, and those with fewer pixels than layers, are singular.
        for (sample, descriptor, patch) in [
            (Sample(Noise, 20, 4, 1), Descriptor::Covariance, 4),
            (Sample(Noise, 72, 40, 11), Descriptor::Covariance, 8),
            (Sample(Extremes, 30, 12, 12), Descriptor::Covariance, 3),
            (Sample(Street, 120, 90, 3), Descriptor::Brownian, 10),
            (Sample(Black, 8, 4, 2), Descriptor::Correlation, 4),
            (Sample(Noise, 60, 12, 60), Descriptor::Brownian, 12),
        ] {
            let name = format!("{descriptor:?} of {sample:?}, patch {patch}");
            cases.push(Case::new(stage, name, move |executor| {
                run(executor, matrices(sample, descriptor, patch)?)
            }));
        }
    }
    cases
}

fn matrices(sample: Sample, descriptor: Descriptor, patch: usize) -> Result<Array2<f32>> {
    let (layers, grid) = (sample.make(), Grid::new(patch, patch).descriptor(descriptor));
    let (rows, columns, entries) = grid.shape(&(&layers).into())?;
    let mut out = Array3::zeros((rows, columns, entries));
    Reference::default().matrices(Source::Layers(layers.view()), &grid, out.view_mut())?;
    Ok(out.into_shape_with_order((rows * columns, entries)).expect("the lengths agree"))
}

/// Computes the logarithms under each regularization.
fn logarithms(executor: &dyn Executor, matrices: Array2<f32>) -> Result<Outcome> {
    let regularizations = [Regularization::ScaleInvariant, Regularization::Spectral];
    let shape = (regularizations.len(), matrices.nrows(), matrices.ncols());
    let mut out = Array3::from_elem(shape, f32::NAN);
    for (regularization, out) in regularizations.into_iter().zip(out.outer_iter_mut()) {
        executor.logarithms(matrices.view(), regularization, out)?;
    }
    Ok(Outcome::Matrices(out))
}

/// All but the first matrix against all of them.
fn euclidean(executor: &dyn Executor, matrices: Array2<f32>) -> Result<Outcome> {
    let mut out = Array2::from_elem((matrices.nrows() - 1, matrices.nrows()), f32::NAN);
    executor.euclidean(matrices.slice(s![1.., ..]), matrices.view(), out.view_mut())?;
    Ok(Outcome::Matrices(out.insert_axis(Axis(0))))
}

/// The same, with the right side ten times as large, so that no distance is too short for 32 bits.
fn geodesics(executor: &dyn Executor, matrices: Array2<f32>) -> Result<Outcome> {
    let (count, side) = (matrices.nrows(), side_of(matrices.ncols()).expect("they are triangles"));
    let regularized = regularize(&Reference::default(), &matrices);
    let [left, right] = [(-0.5, 1.0), (0.5, 10.0)].map(|(power, gain)| {
        let (mut rows, mut exponents) = (Array3::zeros((count, side, side)), Vec::new());
        for (matrix, rows) in regularized.iter().zip(rows.outer_iter_mut()) {
            exponents.push(matrix.write_factor(power, rows) + f32::log2(gain));
        }
        (rows, exponents)
    });
    let [left, right] =
        [&left, &right].map(|(rows, exponents)| Factors { rows: rows.view(), exponents });
    let mut out = Array2::from_elem((count - 1, count), f32::NAN);
    executor.geodesics(left.part(1, count - 1), right, out.view_mut())?;
    Ok(Outcome::Matrices(out.insert_axis(Axis(0))))
}
