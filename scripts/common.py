"""What the scripts share: running the command line on arrays, random matrices, and timing."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

# Ours, in the order of their C constants, with pyRiemann's names for them.
METRICS = {"euclidean": "euclid", "log-euclidean": "logeuclid", "geodesic": "riemann"}
# The seconds that a timed call is repeated for.
PATIENCE = 1.0


class Command:
    def __init__(self, binary: str | Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder

    def text(self, *arguments: object) -> str:
        return subprocess.run([self.binary, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout

    def array(self, *arguments: object) -> np.ndarray:
        self.text(*arguments, "--overwrite", "--out", self.folder / "out.npy")
        return np.asarray(np.load(self.folder / "out.npy"))

    def saved(self, array: np.ndarray, name: str = "layers") -> Path:
        np.save(self.folder / f"{name}.npy", array)
        return self.folder / f"{name}.npy"


def random_covariances(count: int, side: int, seed: int) -> np.ndarray:
    """Positive definite, and exact in float32."""
    samples = np.random.default_rng(seed).normal(size=(count, side, 3 * side)) * np.geomspace(1, 10, side)[:, None]
    return np.asarray((samples @ samples.transpose(0, 2, 1)).astype(np.float32), np.float64)


def best_seconds(run: Callable[[], object], patience: float = PATIENCE, runs: int = 1) -> float:
    """The fastest of at least `runs` runs, and of as many as start within `patience` seconds."""
    first, times = time.perf_counter(), list[float]()
    while len(times) < runs or time.perf_counter() - first < patience:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def agrees(what: str, errors: dict[str, float], tolerance: float) -> bool:
    """Print the largest errors, and say whether they are all allowed. NaN is not."""
    allowed = all(error <= tolerance for error in errors.values())
    figures = ", ".join(f"{name} {error:.1e}" for name, error in errors.items())
    print(f"{what}: {figures}; {'within' if allowed else 'NOT WITHIN'} {tolerance:g}", flush=True)
    return allowed
