//! Gaussians as vectors, after Matsukawa, Okabe, Suzuki and Sato (CVPR 2016).
//!
//! One with the mean m and the covariance S is the matrix [[S + mmᵀ, m], [mᵀ, 1]], which is the second
//! moment of its samples with a 1 put after each. Its vector is that matrix's logarithm, less the trace.

use fearless_simd::dispatch;
use ndarray::{Array1, Array2};

use crate::Engine;
use crate::backend::cpu::squarings::traceless_logarithms;
use crate::descriptor::diagonal_place;
use crate::spectrum::multiplicities;

/// The share of a covariance's trace that is added to its diagonal.
const RIDGE: f32 = 1e-3;
/// The trace counts as at least this, so that noise on a flat patch stays small.
const LEAST_TRACE: f32 = 1e-2;

/// Raises the diagonal of a second moment's triangle.
pub fn regularise(moment: &mut [f32], side: usize) {
    let (diagonal, mean) = (|k| diagonal_place(k, side), |k| diagonal_place(k + 1, side) - 1);
    let trace: f32 = (0..side - 1).map(|k| moment[diagonal(k)] - moment[mean(k)].powi(2)).sum();
    (0..side - 1).for_each(|k| moment[diagonal(k)] += RIDGE * trace.max(LEAST_TRACE));
}

/// Replaces each row's moment by its vector. Euclidean distances between them are those of the whole matrices.
pub fn to_vectors(engine: &Engine, moments: &mut Array2<f32>) {
    dispatch!(engine.simd(), simd => traceless_logarithms(simd, moments.view_mut()));
    let gains = Array1::from(multiplicities(moments.ncols())).sqrt();
    moments.rows_mut().into_iter().for_each(|mut vector| vector *= &gains);
}
