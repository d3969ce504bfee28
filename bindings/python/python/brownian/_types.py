"""Names for what the package takes and gives."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray


class PillowImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float32]
Reals: TypeAlias = NDArray[np.floating[Any]]
File: TypeAlias = str | os.PathLike[str]
Image: TypeAlias = ArrayLike | File | PillowImage
Layers: TypeAlias = str | Sequence[str]
Progress: TypeAlias = Callable[[str, int, int], object]
SampleRange: TypeAlias = tuple[float, float]

Backend: TypeAlias = Literal["auto", "gpu", "cpu", "reference"]
Descriptor: TypeAlias = Literal["brownian", "covariance", "correlation"]
Format: TypeAlias = Literal["rgb", "bgr", "rgba", "bgra", "grey", "gray", "nv12", "i420"]
Metric: TypeAlias = Literal["euclidean", "log-euclidean", "geodesic"]
Scale: TypeAlias = Literal["range", "standard"]
