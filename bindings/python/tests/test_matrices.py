"""Full matrices, triangles and extreme scales in the geometry functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import brownian

ORDERS = [1, 2, 3, 4, 6, 10, 15]
METRICS = ["euclidean", "log-euclidean", "geodesic"]


def generate_matrices(count: int, order: int, seed: int = 0) -> np.ndarray:
    samples = np.random.default_rng(seed).normal(size=(count, order, 4 * order + 4))
    return np.asarray(samples @ samples.swapaxes(1, 2) / samples.shape[2])


def apply_to_eigenvalues(function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
    eigenvalues, vectors = np.linalg.eigh(matrices)
    return np.asarray((vectors * function(eigenvalues)[..., None, :]) @ vectors.swapaxes(-1, -2))


def compute_tangents(matrices: np.ndarray, point: np.ndarray) -> np.ndarray:
    whitener = apply_to_eigenvalues(lambda values: values**-0.5, point)
    return apply_to_eigenvalues(np.log, whitener @ matrices @ whitener)


def compute_distances(matrices: np.ndarray, metric: str) -> np.ndarray:
    if metric == "geodesic":
        differences = np.stack([compute_tangents(matrices, point) for point in matrices])
    else:
        points = matrices if metric == "euclidean" else apply_to_eigenvalues(np.log, matrices)
        differences = points[:, None] - points
    return np.asarray(np.linalg.norm(differences, axis=(2, 3)))


def assert_close(actual: np.ndarray, expected: np.ndarray) -> None:
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= 1e-3 * np.abs(expected).max()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("metric", METRICS)
def test_distances_full_matrices_match_reference(order: int, metric: Any) -> None:  # noqa: ANN401
    matrices = generate_matrices(5, order)
    assert_close(brownian.distances(matrices, metric=metric), compute_distances(matrices, metric))


@pytest.mark.parametrize("order", ORDERS)
def test_nearest_lone_matrix_among_triangles_finds_itself(order: int) -> None:
    matrices = generate_matrices(5, order)
    assert brownian.nearest(matrices[3], brownian.from_matrices(matrices))[0].tolist() == [[3]]


@pytest.mark.parametrize("order", ORDERS)
def test_tangent_full_matrices_keep_layout(order: int) -> None:
    matrices = generate_matrices(6, order).reshape(2, 3, order, order)
    point = generate_matrices(1, order, seed=1)[0]
    vectors = brownian.to_tangent(matrices, at=point)
    assert_close(vectors, compute_tangents(matrices, point))
    assert_close(brownian.from_tangent(vectors, at=point), matrices)


@pytest.mark.parametrize("order", ORDERS)
def test_karcher_mean_matrix_and_inverse_is_identity(order: int) -> None:
    matrix = generate_matrices(1, order)[0]
    assert_close(brownian.karcher_mean([matrix, np.linalg.inv(matrix)]), np.eye(order))


@pytest.mark.parametrize("convert", [brownian.to_matrices, brownian.to_pyriemann])
def test_conversion_full_matrices_are_unchanged(convert: Callable[[np.ndarray], np.ndarray]) -> None:
    matrices = generate_matrices(4, 6)
    assert_close(convert(matrices), matrices)


def test_sectional_curvature_full_matrices_matches_definition() -> None:
    swap = [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    assert brownian.sectional_curvature(np.diag([1, -1, 0]), swap) == pytest.approx(-2)


def test_distances_square_array_of_triangles_stays_triangles() -> None:
    matrices = generate_matrices(6, 3)
    assert_close(brownian.distances(brownian.from_matrices(matrices)), compute_distances(matrices, "euclidean"))


def test_to_matrices_square_grid_with_flat_rows_stays_triangles() -> None:
    grid = np.zeros((5, 6, 6), np.float32)
    grid[0] = brownian.from_matrices(generate_matrices(6, 3))
    assert brownian.to_matrices(grid).shape == (5, 6, 3, 3)


@pytest.mark.parametrize("order", [3, 4])
def test_distances_one_asymmetric_matrix_is_named(order: int) -> None:
    matrices = generate_matrices(5, order)
    matrices[2, 0, 1] += 1
    with pytest.raises(ValueError, match="matrix 2 is not symmetric"):
        brownian.distances(matrices)


@pytest.mark.parametrize("scale", [1e-13, 1e-26, 1e-60, 1e26, 1e60])
@pytest.mark.parametrize("metric", METRICS)
def test_distances_extreme_scale_match_reference(scale: float, metric: Any) -> None:  # noqa: ANN401
    matrices = scale * generate_matrices(5, 4)
    expected = compute_distances(matrices, metric)
    assert_close(brownian.distances(brownian.from_matrices(matrices), metric=metric), expected)
    assert_close(brownian.nearest(matrices, matrices, 5, metric)[1], np.sort(expected))


@pytest.mark.parametrize("scale", [1e-13, 1e-26, 1e-60, 1e26, 1e60])
def test_tangent_and_mean_extreme_scale_match_reference(scale: float) -> None:
    unscaled = generate_matrices(5, 4)
    matrices = scale * unscaled
    logarithms = apply_to_eigenvalues(np.log, matrices)
    assert np.allclose(brownian.to_tangent(matrices), logarithms, rtol=0, atol=1e-3)
    assert_close(brownian.from_tangent(logarithms), matrices)
    mean = brownian.karcher_mean(matrices)
    assert_close(mean, scale * brownian.karcher_mean(unscaled))
    assert_close(brownian.from_tangent(brownian.to_tangent(matrices, mean), mean), matrices)
    assert_close(brownian.to_pyriemann(matrices), matrices)
