"""Matrices and their geometry, beside NumPy and pyRiemann."""

import numpy as np
import pytest

import brownian


def test_grids_regions_and_batches_are_numpys_covariances(street: np.ndarray) -> None:
    names = ["luma", "r", "magnitude"]
    layers = brownian.layers(street, names)
    assert brownian.layer_names(names) == names and np.array_equal(layers[..., 1], street[..., 0])
    wanted = np.cov(layers[240:256, 160:176].reshape(-1, 3).T)
    crop = layers[240:256, 160:176]
    for found in (
        brownian.describe(street, descriptor="covariance", layers=names)[30, 20],
        brownian.describe_regions(street, [(159.75, 240.25, 16.5, 16)], descriptor="covariance", layers=names)[0],
        brownian.describe_batch(np.stack([crop // 2, crop]), descriptor="covariance", layers="own")[1, 0, 0],
        brownian.describe_whole([layers, crop], descriptor="covariance", layers="own")[1],
    ):
        assert np.allclose(brownian.to_matrices(found), wanted)
    assert brownian.integrals(layers, layers="own")[-1, -1, 0] == layers[..., 0].sum()
    assert brownian.describe_regions(street, []).shape == (0, 78)


def test_a_standard_scaling_turns_covariance_into_correlation() -> None:
    bands = np.random.default_rng(0).normal(size=(32, 32, 3)).cumsum(axis=2) * [1, 1000, 0.01]
    scaled = brownian.describe_whole(
        [bands], descriptor="covariance", layers="own", scaling=brownian.fit_scaling([bands])
    )
    assert np.allclose(brownian.to_matrices(scaled[0]), np.corrcoef(bands.reshape(-1, 3).T), atol=2e-3)


def test_pyriemann_takes_the_matrices_and_agrees(street: np.ndarray) -> None:
    peer = pytest.importorskip("pyriemann.geometry.distance")
    grid = brownian.describe(street, 64, 128)
    matrices = brownian.to_pyriemann(grid)
    assert matrices.shape == (20, 12, 12) and np.linalg.eigvalsh(matrices).min() > 0
    assert np.array_equal(brownian.from_matrices(brownian.to_matrices(grid)), grid)
    for ours, theirs in (("euclidean", "euclid"), ("log-euclidean", "logeuclid"), ("geodesic", "riemann")):
        table = brownian.distances(grid, metric=ours)  # type: ignore[arg-type]
        assert np.allclose(table, peer.pairwise_distance(matrices, metric=theirs), rtol=1e-3, atol=1e-2)
    indices, nearest = brownian.nearest(grid, grid, 3, "geodesic")
    assert np.array_equal(indices, table.argsort(kind="stable")[:, :3])
    assert np.array_equal(nearest, np.sort(table)[:, :3])


def test_tangent_vectors_at_the_mean_add_up_to_nothing() -> None:
    samples = np.random.default_rng(2).normal(size=(2, 5, 4, 30))
    matrices = brownian.from_matrices(samples @ samples.swapaxes(2, 3))
    mean = brownian.karcher_mean(matrices)
    vectors = brownian.to_tangent(matrices, mean)
    assert np.abs(vectors.sum(axis=(0, 1))).max() < 1e-4 < np.abs(vectors).max()
    assert np.allclose(brownian.from_tangent(vectors, mean), matrices, atol=1e-3)
    assert brownian.sectional_curvature([1, 0, -1], [0, 1, 0]) == pytest.approx(-2)


def test_distance_correlation_follows_its_definition_for_integers_too() -> None:
    x = np.random.default_rng(3).integers(0, 256, (50, 2), np.uint8)
    y = (x[:, 0].astype(int) - 128) ** 2

    def centred(sample: np.ndarray) -> np.ndarray:
        points = sample.reshape(50, -1).astype(float)
        table = np.linalg.norm(points[:, None] - points, axis=2)
        return np.asarray(table - table.mean(0) - table.mean(1)[:, None] + table.mean())

    a, b = centred(x), centred(y)
    assert brownian.distance_covariance(x, y) == pytest.approx((a * b).mean() ** 0.5)
    wanted = ((a * b).mean() / ((a * a).mean() * (b * b).mean()) ** 0.5) ** 0.5
    assert brownian.distance_correlation(x, y) == pytest.approx(wanted)
    assert brownian.distance_correlation(x, y) == brownian.distance_correlation(x.astype(float), y.tolist())
