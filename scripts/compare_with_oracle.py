"""Compare the command line with the float64 implementation in `oracle.py`, on every backend.

Usage: python scripts/compare_with_oracle.py [IMAGE...] [--backends reference cpu gpu]

The default image is the sample scene. A matrix's error is relative to its largest entry, and a distance's
error is relative to the distance.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import oracle
from common import Command, agrees, random_covariances
from oracle import DESCRIPTORS, pack_triangles

SAMPLE_IMAGE = Path(__file__).resolve().parent.parent / "samples/street.png"


class Errors(dict[str, float]):
    """The largest error of each backend."""

    def add(self, backend: str, found: np.ndarray, expected: np.ndarray, scale: np.ndarray) -> None:
        assert found.shape == expected.shape, (found.shape, expected.shape)
        error = np.max(np.abs(found - expected) / np.maximum(scale, 1e-30))
        self[backend] = float(np.maximum(self.get(backend, 0), error))

    def add_matrices(self, backend: str, found: np.ndarray, expected: np.ndarray) -> None:
        self.add(backend, found, expected, np.abs(expected).max(-1, keepdims=True))


def grid_cases(command: Command, photos: list[Path]) -> Iterator[tuple[Path, np.ndarray, int, int]]:
    for photo, (patch, stride) in zip(itertools.cycle(photos), [(16, 8), (13, 11), (200, 77)]):
        yield photo, command.array("layers", photo), patch, stride
    random = np.random.default_rng(0)
    for shape, patch, stride in [((37, 53, 1), 3, 2), ((41, 29, 7), 9, 4), ((23, 67, 64), 11, 13)]:
        noise = random.integers(0, 256, shape, dtype=np.uint8)
        yield command.saved(noise), noise, patch, stride
    white = np.full((4320, 7680, 3), 255, np.uint8)
    white[..., 1], white[-1, -1, 2] = 0, 0
    yield command.saved(white), white, 4320, 3360


def compare_grids(command: Command, photos: list[Path], backends: list[str]) -> bool:
    errors = Errors()
    for source, layers, patch, stride in grid_cases(command, photos):
        for descriptor in DESCRIPTORS:
            expected = oracle.describe_grid(layers, DESCRIPTORS[descriptor], patch, stride)
            options = [f"--descriptor={descriptor}", f"--patch={patch}", f"--stride={stride}"]
            for backend in backends:
                errors.add_matrices(
                    backend, command.array("describe", source, *options, f"--backend={backend}"), expected
                )
    return agrees("grids", errors, 1e-5)


def region_cases(command: Command, photo: Path) -> Iterator[tuple[str, list[object], np.ndarray]]:
    """A name, the command's input, and its layers without x and y."""
    yield "a photo with x and y", [photo, "--layers=inria"], command.array("layers", photo, "--layers=inria")
    colours = command.array("layers", photo, "--layers=r,g,magnitude")
    large = np.pad(colours, [(0, 2160 - colours.shape[0]), (0, 3840 - colours.shape[1]), (0, 0)], "symmetric")
    noise = np.random.default_rng(0).random(large.shape, np.float32)
    for layers in [
        large,
        (256 * (large + noise)).clip(0, 65535).astype(np.uint16),
        10_000 + large / np.float32(255) + noise,
    ]:
        yield f"4K of {layers.dtype}", [command.saved(layers)], layers
    bands = np.random.default_rng(0).integers(0, 4096, (40, 50, 256), np.uint16)
    yield "256 bands", [command.saved(bands)], bands


def compare_regions(command: Command, photo: Path, backends: list[str]) -> Iterator[bool]:
    random, table = np.random.default_rng(0), command.folder / "regions.csv"
    for name, source, layers in region_cases(command, photo):
        image, errors = np.array(layers.shape[1::-1]), Errors()
        sizes = np.vstack([[1, 1], image, (image ** random.random((20, 2))).astype(int)])
        boxes = np.hstack([random.integers(0, image - sizes + 1), sizes])
        np.savetxt(table, boxes, "%d", ",", header="x,y,width,height")
        crops = [layers[y : y + height, x : x + width] for x, y, width, height in boxes]
        if "--layers=inria" in source:
            crops = [oracle.prepend_coordinates(crop) for crop in crops]
        for descriptor in DESCRIPTORS:
            expected = np.array([pack_triangles(DESCRIPTORS[descriptor](crop)) for crop in crops])
            options = [f"--regions={table}", f"--descriptor={descriptor}"]
            for backend in backends:
                errors.add_matrices(
                    backend, command.array("describe", *source, *options, f"--backend={backend}"), expected
                )
        yield agrees(f"regions of {name}", errors, 1e-4)


def compare_metrics(command: Command, photo: Path, backends: list[str]) -> Iterator[bool]:
    def of_photo(descriptor: str, layers: str) -> np.ndarray:
        # Neighbours in a row of a dense grid are near each other, and the rest are not.
        grid = command.array("describe", photo, f"--descriptor={descriptor}", f"--layers={layers}", "--stride=2")
        return np.vstack([grid[0, :15], grid[:: len(grid) // 5, :: grid.shape[1] // 5].reshape(-1, grid.shape[2])])

    well = [pack_triangles(random_covariances(40, side, 0)) for side in [3, 12]]
    singular = [of_photo(descriptor, layers) for descriptor in DESCRIPTORS for layers in ["standard", "reid"]]
    for name, lists, tolerance in [("well-conditioned matrices", well, 1e-4), ("a photo's matrices", singular, 1e-3)]:
        for metric, compute_distance in oracle.METRICS.items():
            errors = Errors()
            for rows in lists:
                matrices, file = [oracle.unpack_triangle(row) for row in rows], command.saved(rows)
                expected = np.array([[compute_distance(a, b) for b in matrices] for a in matrices])
                # The oracle's own distance between equal matrices is rounding noise.
                expected[(rows[:, None] == rows).all(-1)] = 0
                for backend in backends:
                    found = command.array("distance", file, file, f"--metric={metric}", f"--backend={backend}")
                    errors.add(backend, found, expected, expected)
            yield agrees(f"{metric} distances of {name}", errors, tolerance)


def compare_integrals(command: Command, photo: Path, backends: list[str]) -> bool:
    layers, same = command.array("layers", photo)[:333, :401].astype(np.int64), True
    source = command.saved(layers.astype(np.uint8))
    for term in ["abs-diff", "product"]:
        first, second = (layers[..., index] for index in np.triu_indices(layers.shape[2], int(term == "abs-diff")))
        terms = np.dstack([layers, np.abs(first - second) if term == "abs-diff" else first * second])
        expected = np.pad(terms.cumsum(0).cumsum(1), [(1, 0), (1, 0), (0, 0)]).astype(np.uint32)
        for backend in backends:
            found = command.array("integrals", source, f"--term={term}", f"--backend={backend}")
            same &= np.array_equal(found, expected)
    print("integral images:", "exact" if same else "DIFFERENT")
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="*", type=Path, default=[SAMPLE_IMAGE])
    parser.add_argument("--brownian", default="target/release/brownian")
    parser.add_argument("--backends", nargs="+", default=["reference", "cpu", "gpu"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        command = Command(options.brownian, Path(folder))
        agreements = [
            compare_grids(command, options.images, options.backends),
            *compare_regions(command, options.images[-1], options.backends),
            *compare_metrics(command, options.images[-1], options.backends),
            compare_integrals(command, options.images[0], options.backends),
        ]
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
