"""Compare distances and means with pyRiemann, distance correlation with dcor, and layers with OpenCV.

Usage: cargo build --release --bins --examples && python scripts/compare_with_peers.py
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import cv2
import dcor
import numpy as np
from common import METRICS, Command, agrees, random_covariances
from oracle import pack_triangles
from pyriemann.geometry.distance import pairwise_distance
from pyriemann.geometry.mean import mean_riemann

SIDES = [2, 11, 23]


def compare_distances(command: Command, backend: str) -> bool:
    errors: dict[str, list[float]] = {name: [] for name in METRICS}
    for side in SIDES:
        left, right = random_covariances(40, side, 0), random_covariances(50, side, 1)
        files = command.saved(pack_triangles(left), "left"), command.saved(pack_triangles(right), "right")
        for ours, theirs in METRICS.items():
            found = command.array("distance", *files, f"--metric={ours}", f"--backend={backend}")
            errors[ours].append(np.abs(found / pairwise_distance(left, right, metric=theirs) - 1).max())
    return agrees(
        f"distances on {backend} beside pyRiemann", {name: np.max(each) for name, each in errors.items()}, 1e-4
    )


def compare_rescaled_geodesics(command: Command, backend: str) -> bool:
    """Scale each layer by 1e-7 to 1e3. pyRiemann gets the unscaled matrices, without the constant layer."""
    errors = {}
    for side in SIDES:
        lists = [random_covariances(40, side, seed) for seed in range(2)]
        expected = pairwise_distance(*lists, metric="riemann")
        scales = np.random.default_rng(side).permutation(np.geomspace(1e-7, 1e3, side))
        for constant_layer_count in [0, 1]:
            padding = [(0, 0), (0, constant_layer_count), (0, constant_layer_count)]
            scaled = [np.pad(matrices * np.outer(scales, scales), padding).astype(np.float32) for matrices in lists]
            files = [command.saved(pack_triangles(matrices), f"list{index}") for index, matrices in enumerate(scaled)]
            actual = command.array("distance", *files, "--metric=geodesic", f"--backend={backend}")
            errors[f"{side}+{constant_layer_count} layers"] = np.abs(actual / expected - 1).max()
    return agrees(f"geodesic distances of rescaled layers on {backend} beside pyRiemann", errors, 1e-4)


def compare_means(rigs: Command) -> bool:
    errors = {}
    for side in SIDES:
        matrices = random_covariances(100, side, 2)
        expected = pack_triangles(mean_riemann(matrices, tol=1e-10, maxiter=500))
        found = json.loads(rigs.text("mean", rigs.saved(pack_triangles(matrices))))
        errors[f"{side} layers"] = np.abs(found - expected).max() / np.abs(expected).max()
    return agrees("Karcher means beside pyRiemann", errors, 1e-6)


def compare_dependence(rigs: Command) -> bool:
    random, errors = np.random.default_rng(0), {}
    for count, first, second in [(3, 1, 1), (1000, 1, 1), (500, 7, 2)]:
        x = random.integers(-100, 100, (count, first))
        y = x[:, :1] ** 2 + random.integers(0, 3000, (count, second))
        found = json.loads(rigs.text("dependence", rigs.saved(x, "x"), rigs.saved(y, "y")))
        measures = dcor.distance_covariance, dcor.distance_correlation
        expected = [measure(x.astype(float), y.astype(float), method="naive") for measure in measures]
        errors[f"{count}×{first} with {count}×{second}"] = np.abs(np.divide(found, expected) - 1).max()
    return agrees("distance covariance and correlation beside dcor", errors, 1e-10)


def compare_layers(command: Command) -> bool:
    """In levels of 255. OpenCV works in floats here, so rounding alone accounts for half a level."""
    rgb = np.random.default_rng(0).integers(0, 256, (300, 400, 3), dtype=np.uint8)
    cv2.imwrite(str(command.folder / "noise.png"), rgb[..., ::-1])
    hsv, lab = (cv2.cvtColor(rgb.astype(np.float32) / 255, code) for code in [cv2.COLOR_RGB2HSV, cv2.COLOR_RGB2Lab])

    def derivative(x: int, y: int) -> np.ndarray:
        return cv2.Sobel(rgb[..., 0], cv2.CV_64F, x, y, ksize=1, borderType=cv2.BORDER_REPLICATE)

    dx, dy = derivative(1, 0), derivative(0, 1)
    expected = {
        "hue": hsv[..., 0] * 256 / 360,
        "saturation": hsv[..., 1] * 255,
        "value": hsv[..., 2] * 255,
        "lab_l": lab[..., 0] * 2.55,
        "lab_a": lab[..., 1] + 128,
        "lab_b": lab[..., 2] + 128,
        "luma": cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY),
        "r_angle": cv2.phase(dx, dy) * 256 / np.pi,
        "r_gradient": cv2.magnitude(dx, dy) / np.sqrt(2),
        "r_dx": np.abs(dx),
        "r_dyy": np.abs(derivative(0, 2)) / 2,
    }
    layers = command.array("layers", command.folder / "noise.png", "--layers", ",".join(expected)).astype(float)
    errors = {}
    for layer, (name, theirs) in zip(layers.transpose(2, 0, 1), expected.items(), strict=True):
        apart = layer - theirs
        errors[name] = np.abs((apart + 128) % 256 - 128 if name in ["hue", "r_angle"] else apart).max()
    return agrees("layers beside OpenCV", errors, 1.25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="target/release")
    parser.add_argument("--backends", nargs="+", default=["reference", "cpu", "gpu"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        command, rigs = (Command(options.build / name, Path(folder)) for name in ["brownian", "examples/rigs"])
        agreements = [compare_distances(command, backend) for backend in options.backends]
        agreements += [compare_rescaled_geodesics(command, backend) for backend in options.backends]
        agreements += [compare_means(rigs), compare_dependence(rigs), compare_layers(command)]
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
