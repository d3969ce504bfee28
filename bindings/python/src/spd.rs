//! The geometry of matrices, and distance correlation.

use brownian::spd::{self, Geometry, Metric, Neighbours};
use brownian::{Dependence, Result};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::call::{Named, Object, array, raise, run};
use crate::deep_samples::DeepSamples;
use crate::engine::Engine;
use crate::memory::map_array;

type Matrices<'py> = PyReadonlyArray2<'py, f32>;

fn geometry(engine: &Engine) -> Result<Geometry> {
    engine.live().map(Geometry::new)
}

#[pyfunction]
pub fn distances<'py>(
    engine: &Engine,
    left: Matrices<'py>,
    right: Matrices<'py>,
    metric: Named<Metric>,
) -> Object<'py> {
    let (py, left, right) = (left.py(), left.as_array(), right.as_array());
    array(py, || geometry(engine)?.distances(left, right, metric.0))
}

#[pyfunction]
pub fn nearest<'py>(
    engine: &Engine,
    queries: Matrices<'py>,
    list: Matrices<'py>,
    k: usize,
    metric: Named<Metric>,
) -> Object<'py> {
    let (py, queries, list) = (list.py(), queries.as_array(), list.as_array());
    let Neighbours { indices, distances } =
        run(py, || geometry(engine)?.nearest(queries, list, k, metric.0))?;
    let indices = map_array(&indices, usize::cast_signed).map_err(raise)?;
    (indices.into_pyarray(py), distances.into_pyarray(py)).into_bound_py_any(py)
}

#[pyfunction]
pub fn tangent<'py>(
    engine: &Engine,
    rows: Matrices<'py>,
    at: Option<PyReadonlyArray1<'py, f32>>,
    back: bool,
) -> Object<'py> {
    let (py, rows, at) = (rows.py(), rows.as_array(), at.as_ref().map(|point| point.as_array()));
    array(py, || match geometry(engine)? {
        geometry if back => geometry.from_tangent(rows, at),
        geometry => geometry.to_tangent(rows, at),
    })
}

#[pyfunction]
pub fn karcher_mean<'py>(engine: &Engine, matrices: Matrices<'py>) -> Object<'py> {
    let (py, matrices) = (matrices.py(), matrices.as_array());
    array(py, || geometry(engine)?.karcher_mean(matrices))
}

#[pyfunction]
pub fn curvature(x: PyReadonlyArray1<'_, f32>, y: PyReadonlyArray1<'_, f32>) -> PyResult<f64> {
    let (py, x, y) = (x.py(), x.as_array(), y.as_array());
    run(py, || spd::sectional_curvature(x, y))
}

/// With an engine, they are made positive definite.
#[pyfunction]
pub fn to_squares<'py>(engine: Option<&Engine>, matrices: Matrices<'py>) -> Object<'py> {
    let (py, matrices) = (matrices.py(), matrices.as_array());
    array(py, || match engine {
        Some(engine) => geometry(engine)?.to_positive_squares(matrices),
        None => spd::to_squares(matrices),
    })
}

#[pyfunction]
pub fn from_squares(squares: PyReadonlyArray3<'_, f64>) -> Object<'_> {
    let (py, squares) = (squares.py(), squares.as_array());
    array(py, || spd::from_squares(squares))
}

#[pyfunction]
pub fn holds_squares(values: DeepSamples<'_>) -> bool {
    match values {
        DeepSamples::U16(values) => spd::holds_squares(values.as_array()),
        DeepSamples::F32(values) => spd::holds_squares(values.as_array()),
        DeepSamples::F64(values) => spd::holds_squares(values.as_array()),
    }
}

#[pyfunction]
pub fn dependence(
    engine: &Engine,
    x: PyReadonlyArray2<'_, f64>,
    y: PyReadonlyArray2<'_, f64>,
) -> PyResult<(f64, f64)> {
    let (py, x, y) = (x.py(), x.as_array(), y.as_array());
    let Dependence { covariance, correlation } = run(py, || engine.live()?.dependence(x, y))?;
    Ok((covariance, correlation))
}
