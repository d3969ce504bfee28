//! Geodesic distances. Each matrix is factored once in `f64`, a backend computes the pairs in `f32`, and the
//! host recomputes in `f64` the pairs that `f32` cannot resolve.

use std::collections::HashMap;
use std::f32::consts::{LN_2, SQRT_2};

use bytemuck::Zeroable;
use ndarray::{Array2, Array3, ArrayView1, ArrayView2, ArrayViewMut2, Axis};

use super::base_point::BasePoint;
use super::{CHUNK, Geometry, chunks};
use crate::descriptor::diagonal_place;
use crate::plan::Factors;
use crate::regularization::{Regularized, regularize};
use crate::{Result, Size, limits};

/// The limit on the range, over the layers that vary in both matrices, of the log ratio of their standard
/// deviations. It is a factor of 3,000, at which the relative error of a backend's distance is about 10⁻⁴.
const MAX_SCALE_SPREAD: f32 = 8.0;
/// The limit on that log ratio for any layer. A constant layer only scales one row or column of the factors'
/// product, which costs no accuracy until Jacobi's rotations overflow `f32`.
const MAX_LOG_RATIO: f32 = 12.2;
/// Two matrices are at least √2 times their scale spread apart, so shorter distances are within both limits.
const MAX_UNCHECKED_DISTANCE: f32 = SQRT_2 * MAX_SCALE_SPREAD;

/// A list of matrices with their [`Factors`].
pub(super) struct Factored<'a> {
    matrices: ArrayView2<'a, f32>,
    rows: Array3<f32>,
    exponents: Vec<f32>,
    /// `(matrices, layers)`.
    layer_scales: Array2<LayerScale>,
    /// For each matrix, the shortest distance from it that `f32` resolves.
    resolutions: Vec<f32>,
}

#[derive(Clone, Copy, Zeroable)]
struct LayerScale {
    /// The natural logarithm of the layer's standard deviation in the factor, so without the exponent.
    log_scale: f32,
    is_constant: bool,
}

impl Factored<'_> {
    fn factors(&self) -> Factors<'_> {
        Factors { rows: self.rows.view(), exponents: &self.exponents }
    }
}

impl Geometry {
    /// Factors `matrices`. `power` is −½ for the left side of a distance matrix, and ½ for the right side.
    pub(super) fn factor<'a>(
        &self,
        matrices: ArrayView2<'a, f32>,
        layer_count: usize,
        power: f64,
    ) -> Result<Factored<'a>> {
        let mut rows = limits::zeros(Size::new(layer_count, matrices.nrows()), layer_count)?;
        let mut layer_scales = limits::table(matrices.nrows(), layer_count)?;
        let tasks = chunks(matrices)
            .zip(rows.axis_chunks_iter_mut(Axis(0), CHUNK))
            .zip(layer_scales.axis_chunks_iter_mut(Axis(0), CHUNK));
        let scalars = self.engine.map(tasks, |((chunk, mut rows), mut layer_scales)| {
            let mut scalars = Vec::new();
            for (index, matrix) in regularize(self.engine.host(), &chunk).iter().enumerate() {
                let exponent = matrix.write_factor(power, rows.index_axis_mut(Axis(0), index));
                for (layer, scale) in matrix.scales.indexed_iter() {
                    layer_scales[[index, layer]] = LayerScale {
                        log_scale: scale.ln() as f32 - exponent * LN_2 / 2.0,
                        is_constant: chunk[[index, diagonal_place(layer, layer_count)]] <= 0.0,
                    };
                }
                scalars.push((exponent, estimate_resolution(matrix)));
            }
            Ok(scalars)
        })?;
        let (exponents, resolutions) = scalars.into_iter().flatten().unzip();
        Ok(Factored { matrices, rows, exponents, layer_scales, resolutions })
    }

    /// Writes the distance of every pair to `out`, which is `(left, right)`.
    pub(super) fn geodesics(
        &self,
        left: &Factored<'_>,
        right: &Factored<'_>,
        mut out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        let executor = self.engine.executor_for(left.factors().side());
        executor.geodesics(left.factors(), right.factors(), out.view_mut())?;

        // Square tiles let many pairs share the decomposition of a matrix.
        let mut tiles = Vec::new();
        for (tile_row, rows) in out.axis_chunks_iter_mut(Axis(0), CHUNK).enumerate() {
            for (tile_column, tile) in rows.into_axis_chunks_iter_mut(Axis(1), CHUNK).enumerate() {
                tiles.push(([tile_row * CHUNK, tile_column * CHUNK], tile));
            }
        }
        self.engine.map(tiles, |(origin, tile)| {
            self.refine_tile(left, right, origin, tile);
            Ok(())
        })?;
        Ok(())
    }

    /// Recomputes in `f64` the unresolved distances of `tile`, whose first pair has the indices `origin`.
    fn refine_tile(
        &self,
        left: &Factored<'_>,
        right: &Factored<'_>,
        origin: [usize; 2],
        mut tile: ArrayViewMut2<'_, f32>,
    ) {
        let mut pairs = Vec::new();
        for (row, distances) in (origin[0]..).zip(tile.rows_mut()) {
            for (column, distance) in (origin[1]..).zip(distances) {
                if is_resolved(*distance, left, right, [row, column]) {
                    continue;
                }
                *distance = 0.0;
                if left.matrices.row(row) != right.matrices.row(column) {
                    pairs.push([row, column]);
                }
            }
        }
        if pairs.is_empty() {
            return;
        }
        let left_matrices = self.regularize_selected(left, pairs.iter().map(|pair| pair[0]));
        let right_matrices = self.regularize_selected(right, pairs.iter().map(|pair| pair[1]));
        let points: HashMap<usize, BasePoint> =
            left_matrices.iter().map(|(&row, matrix)| (row, BasePoint::new(matrix))).collect();
        for batch in pairs.chunks(CHUNK) {
            let roots =
                batch.iter().map(|[row, column]| points[row].whiten(&right_matrices[column]));
            let spectra = self.engine.host().gram_spectra(roots.collect());
            for ([row, column], spectrum) in batch.iter().zip(spectra) {
                let distance = spectrum.values.ln().pow2().sum().sqrt();
                tile[[row - origin[0], column - origin[1]]] = distance as f32;
            }
        }
    }

    /// Regularizes the matrices of `list` at `indices`, each only once.
    fn regularize_selected(
        &self,
        list: &Factored<'_>,
        indices: impl Iterator<Item = usize>,
    ) -> HashMap<usize, Regularized> {
        let mut indices = Vec::from_iter(indices);
        indices.sort_unstable();
        indices.dedup();
        let matrices = regularize(self.engine.host(), &list.matrices.select(Axis(0), &indices));
        indices.into_iter().zip(matrices).collect()
    }
}

/// Returns whether `distance`, which a backend computed for the pair `[row, column]`, is accurate.
fn is_resolved(
    distance: f32,
    left: &Factored<'_>,
    right: &Factored<'_>,
    [row, column]: [usize; 2],
) -> bool {
    if !distance.is_finite() || distance < left.resolutions[row] {
        return false;
    }
    distance < MAX_UNCHECKED_DISTANCE
        || have_similar_scales(left.layer_scales.row(row), right.layer_scales.row(column))
}

/// Returns whether two matrices are within [`MAX_SCALE_SPREAD`] and [`MAX_LOG_RATIO`].
fn have_similar_scales(
    left: ArrayView1<'_, LayerScale>,
    right: ArrayView1<'_, LayerScale>,
) -> bool {
    let mut min_log_ratio = f32::INFINITY;
    let mut max_log_ratio = f32::NEG_INFINITY;
    for (left, right) in left.iter().zip(right) {
        let log_ratio = right.log_scale - left.log_scale;
        if log_ratio.abs() > MAX_LOG_RATIO {
            return false;
        }
        if !left.is_constant && !right.is_constant {
            min_log_ratio = min_log_ratio.min(log_ratio);
            max_log_ratio = max_log_ratio.max(log_ratio);
        }
    }
    max_log_ratio - min_log_ratio <= MAX_SCALE_SPREAD
}

/// Rounding moves a distance by about 10⁻⁷ times the root of the condition number, and a little for each layer.
fn estimate_resolution(matrix: &Regularized) -> f32 {
    let (min_eigenvalue, max_eigenvalue) = matrix.spectrum.extremes();
    (4e-4 * (max_eigenvalue / min_eigenvalue).sqrt() + 3e-3 * matrix.scales.len() as f64) as f32
}
