"""The descriptors and the geometry of their matrices in float64 NumPy, written from the manual's definitions.

It shares no algorithm with the engine: there are no integral images, and LAPACK does the decompositions.
Layers are `(height, width, n)`, and matrices are `(n, n)`.
"""

from collections.abc import Callable

import numpy as np

RELATIVE_FLOOR = 1e-6
CONSTANT_LAYER_VARIANCE = 1e-6

Descriptor = Callable[[np.ndarray], np.ndarray]
Metric = Callable[[np.ndarray, np.ndarray], float]


def to_layer_rows(layers: np.ndarray) -> np.ndarray:
    """Return one contiguous row for each layer, so that NumPy sums it pairwise."""
    return np.ascontiguousarray(np.moveaxis(layers, -1, 0), np.float64).reshape(layers.shape[-1], -1)


def compute_brownian(layers: np.ndarray) -> np.ndarray:
    rows = to_layer_rows(layers)
    distances = np.array([np.abs(rows - row).sum(axis=1) for row in rows])
    row_means = distances.mean(axis=1)
    squares = np.square(distances - np.add.outer(row_means, row_means) + row_means.mean())
    return np.asarray(squares / (squares.mean() or 1))


def compute_covariance(layers: np.ndarray) -> np.ndarray:
    rows = to_layer_rows(layers)
    return np.atleast_2d(np.cov(rows, ddof=int(rows.shape[1] > 1)))


def normalize_diagonal(matrix: np.ndarray) -> np.ndarray:
    """Divide by the layers' standard deviations. A constant layer's row and column become 0."""
    variances = np.diag(matrix)
    gains = np.where(variances > 0, variances, np.inf) ** -0.5
    return np.asarray(matrix * np.outer(gains, gains))


def compute_correlation(layers: np.ndarray) -> np.ndarray:
    return normalize_diagonal(compute_covariance(layers))


DESCRIPTORS: dict[str, Descriptor] = {
    "brownian": compute_brownian,
    "covariance": compute_covariance,
    "correlation": compute_correlation,
}


def pack_triangles(matrices: np.ndarray) -> np.ndarray:
    return matrices[(..., *np.triu_indices(matrices.shape[-1]))]


def unpack_triangle(triangle: np.ndarray) -> np.ndarray:
    layer_count = int(np.sqrt(2 * len(triangle)))
    rows, columns = np.triu_indices(layer_count)
    matrix = np.empty((layer_count, layer_count))
    matrix[rows, columns] = triangle
    matrix[columns, rows] = triangle
    return matrix


def prepend_coordinates(layers: np.ndarray) -> np.ndarray:
    """Insert the layers `x` and `y`, which start at 0 in the corner of `layers`."""
    height, width, _ = layers.shape
    return np.dstack([*np.meshgrid(np.arange(width), np.arange(height)), layers])


def describe_grid(layers: np.ndarray, descriptor: Descriptor, patch: int, stride: int) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(layers, (patch, patch, layers.shape[2]))
    return pack_triangles(np.array([[descriptor(window) for window in row] for row in windows[::stride, ::stride, 0]]))


def factor_regularized(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `root` and `scales` such that `G = root * scales` makes `G.T @ G` the regularized matrix."""
    variances = np.diag(matrix)
    correlation = normalize_diagonal(matrix).clip(-1, 1)
    np.fill_diagonal(correlation, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    raised = eigenvalues.clip(RELATIVE_FLOOR * eigenvalues[-1])
    return (eigenvectors * np.sqrt(raised)).T, np.sqrt(np.where(variances > 0, variances, CONSTANT_LAYER_VARIANCE))


def compute_logarithm(matrix: np.ndarray) -> np.ndarray:
    """Decompose the root, so that variances up to about 1e16 apart are resolved."""
    root, scales = factor_regularized(matrix)
    _, singular_values, vectors = np.linalg.svd(root * scales)
    return np.asarray((vectors.T * 2 * np.log(singular_values)) @ vectors)


def compute_euclidean_distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.sqrt(np.square(first - second).sum()))


def compute_log_euclidean_distance(first: np.ndarray, second: np.ndarray) -> float:
    return compute_euclidean_distance(compute_logarithm(first), compute_logarithm(second))


def compute_geodesic_distance(first: np.ndarray, second: np.ndarray) -> float:
    first_root, first_scales = factor_regularized(first)
    second_root, second_scales = factor_regularized(second)
    whitened_root = np.linalg.solve(first_root.T, (second_root * (second_scales / first_scales)).T)
    return float(2 * np.linalg.norm(np.log(np.linalg.svd(whitened_root, compute_uv=False))))


METRICS: dict[str, Metric] = {
    "euclidean": compute_euclidean_distance,
    "log-euclidean": compute_log_euclidean_distance,
    "geodesic": compute_geodesic_distance,
}
