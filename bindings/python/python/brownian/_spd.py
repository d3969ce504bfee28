"""The geometry of matrices, and distance correlation.

A matrix is symmetric (n, n) on the last two axes, or its upper triangle on the last one. Where a shape can be both,
such as (..., 6, 6), symmetry decides. A result that is a matrix has the layout of the first argument: float64 in full,
or float32 triangles. Results whose scale float32 cannot hold are float64 too.

Singular matrices are regularized on their correlation matrix, so results do not depend on the layers' units.
docs/descriptors.md has the definition.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import count, real, typed
from ._engine import Engine, opened
from ._matrices import Matrices, choose_exponent, choose_logarithm_exponent, get_diagonal_indices, restore_scale
from ._types import Floats, Metric, Reals


def distances(
    left: ArrayLike, right: ArrayLike | None = None, metric: Metric = "euclidean", *, engine: Engine | None = None
) -> Reals:
    """Return the distance between every pair, as (left, right). With no `right`, the pairs are those of `left`.

    Matrices are symmetric (..., n, n) or triangles (..., n(n + 1)/2), and their leading axes are flattened.
    """
    left_matrices = Matrices.from_array(left, "left")
    right_matrices = left_matrices if right is None else Matrices.from_array(right, "right")
    exponent = choose_exponent(left_matrices, right_matrices)
    left_rows = left_matrices.to_rows(exponent)
    right_rows = left_rows if right is None else right_matrices.to_rows(exponent)
    return _restore_distances(_native.distances(opened(engine), left_rows, right_rows, metric), metric, exponent)


def nearest(
    queries: ArrayLike, matrices: ArrayLike, k: int = 1, metric: Metric = "euclidean", *, engine: Engine | None = None
) -> tuple[NDArray[np.intp], Reals]:
    """Return the indices of each query's `k` nearest matrices and their distances, without holding all distances.

    Matrices are symmetric (..., n, n) or triangles (..., n(n + 1)/2). Both results are (queries, k), nearest first,
    or narrower if there are fewer than `k` matrices.
    """
    query_matrices = Matrices.from_array(queries, "queries")
    candidates = Matrices.from_array(matrices, "matrices")
    exponent = choose_exponent(query_matrices, candidates)
    indices, scaled_distances = _native.nearest(
        opened(engine), query_matrices.to_rows(exponent), candidates.to_rows(exponent), count(k, "k"), metric
    )
    return indices, _restore_distances(scaled_distances, metric, exponent)


def _restore_distances(scaled_distances: Floats, metric: Metric, exponent: int) -> Reals:
    # The other metrics do not depend on a common factor.
    return restore_scale(scaled_distances, exponent if metric == "euclidean" else 0)


def to_tangent(matrices: ArrayLike, at: ArrayLike | None = None, *, engine: Engine | None = None) -> Reals:
    """Project each matrix A on the tangent plane at P, or at the identity: log(P^-½ A P^-½).

    Full (..., n, n) matrices give full matrices, and triangles give triangles. `at` may be either.
    """
    inputs = Matrices.from_array(matrices, "matrices")
    if at is None:
        exponent = choose_exponent(inputs)
        rows = _native.tangent(opened(engine), inputs.to_rows(exponent), None, False)
        _add_to_logarithms(rows, exponent)
    else:
        point = Matrices.from_single(at, "at")
        exponent = choose_exponent(inputs, point)
        rows = _native.tangent(opened(engine), inputs.to_rows(exponent), point.to_rows(exponent)[0], False)
    return inputs.to_layout(rows, inputs.batch_shape)


def from_tangent(vectors: ArrayLike, at: ArrayLike | None = None, *, engine: Engine | None = None) -> Reals:
    """Map tangent vectors at `at`, or at the identity, back to matrices in the same layout. It undoes `to_tangent`."""
    inputs = Matrices.from_array(vectors, "vectors")
    rows = inputs.to_rows()
    if at is None:
        point_row = None
        exponent = choose_logarithm_exponent(inputs)
        if exponent:
            rows = rows.copy()
            _add_to_logarithms(rows, -exponent)
    else:
        point = Matrices.from_single(at, "at")
        exponent = choose_exponent(point)
        point_row = point.to_rows(exponent)[0]
    matrices = _native.tangent(opened(engine), rows, point_row, True)
    return restore_scale(inputs.to_layout(matrices, inputs.batch_shape), exponent)


def _add_to_logarithms(rows: Floats, exponent: int) -> None:
    """Turn each triangle log(A) into log(2^`exponent` · A), in place."""
    if exponent:
        rows[:, get_diagonal_indices(rows.shape[1])] += exponent * math.log(2)


def karcher_mean(matrices: ArrayLike, *, engine: Engine | None = None) -> Reals:
    """Return the matrix that minimizes the sum of squared geodesic distances: (n, n), or a triangle for triangles."""
    inputs = Matrices.from_array(matrices, "matrices")
    exponent = choose_exponent(inputs)
    mean = _native.karcher_mean(opened(engine), inputs.to_rows(exponent))
    return restore_scale(inputs.to_layout(mean[None], ()), exponent)


def sectional_curvature(x: ArrayLike, y: ArrayLike) -> float:
    """Return the curvature in the plane of two tangent vectors, from -2 to 0. Each is (n, n) or a triangle."""
    vectors = [Matrices.from_single(x, "x"), Matrices.from_single(y, "y")]
    first, second = (vector.to_rows(choose_exponent(vector))[0] for vector in vectors)
    return _native.curvature(first, second)


def to_matrices(matrices: ArrayLike) -> NDArray[np.float64]:
    """Return triangles (..., n(n + 1)/2) as symmetric matrices (..., n, n). Full matrices keep their shape."""
    inputs = Matrices.from_array(matrices, "matrices")
    exponent = choose_exponent(inputs)
    squares = np.ldexp(_native.to_squares(None, inputs.to_rows(exponent)), exponent)
    return np.reshape(squares, (*inputs.batch_shape, *squares.shape[1:]))


def to_pyriemann(matrices: ArrayLike, *, engine: Engine | None = None) -> NDArray[np.float64]:
    """Return triangles or full matrices as the positive definite (matrices, n, n) that pyRiemann takes.

    A flat patch has a singular matrix, which is regularized as `distances` does it: see docs/descriptors.md.
    """
    inputs = Matrices.from_array(matrices, "matrices")
    exponent = choose_exponent(inputs)
    return np.asarray(np.ldexp(_native.to_squares(opened(engine), inputs.to_rows(exponent)), exponent))


def from_matrices(matrices: ArrayLike) -> Reals:
    """Return symmetric matrices (..., n, n) as triangles: float32, or float64 if their scale needs it."""
    array = real(matrices, "matrices")
    if array.ndim < 2:
        raise ValueError(f"matrices have the shape (..., n, n), not {array.shape}")
    inputs = Matrices(array, is_full=True)
    exponent = choose_exponent(inputs)
    rows = inputs.to_rows(exponent)
    return restore_scale(rows.reshape(*inputs.batch_shape, rows.shape[1]), exponent)


def distance_covariance(x: ArrayLike, y: ArrayLike, *, engine: Engine | None = None) -> float:
    """The sample distance covariance. Observations lie along the first axes, and may have any dimensions."""
    return _native.dependence(opened(engine), _sample(x), _sample(y))[0]


def distance_correlation(x: ArrayLike, y: ArrayLike, *, engine: Engine | None = None) -> float:
    """The same from 0 to 1: how much two samples depend on each other, linearly or not."""
    return _native.dependence(opened(engine), _sample(x), _sample(y))[1]


def _sample(values: ArrayLike) -> NDArray[np.float64]:
    array = np.atleast_1d(real(values, "a sample"))
    return typed(array, np.float64).reshape(len(array), math.prod(array.shape[1:]))
