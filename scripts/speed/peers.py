"""The same jobs in other libraries."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
from common import METRICS
from cv2.typing import MatLike
from oracle import pack_triangles
from pyriemann.geometry.distance import pairwise_distance

Mapper = Callable[..., Iterable[np.ndarray]]


def hog(frames: Sequence[MatLike]) -> None:
    detector = cv2.HOGDescriptor()
    detector.setSVMDetector(np.asarray(cv2.HOGDescriptor.getDefaultPeopleDetector()))
    for frame in frames:
        detector.detectMultiScale(frame, winStride=(8, 8), scale=1.05)


def pair_sums(planes: Sequence[MatLike], read: Callable[[MatLike], np.ndarray], each: Mapper) -> list[np.ndarray]:
    return list(each(lambda pair: read(cv2.integral(cv2.absdiff(*pair))), itertools.combinations(planes, 2)))


def grid_sums(planes: Sequence[MatLike], patch: int, stride: int, each: Mapper = map) -> list[np.ndarray]:
    """Each pair's sums over the patches. It stops short of the matrices."""

    def read(corners: MatLike) -> np.ndarray:
        def down(columns: MatLike) -> np.ndarray:
            return np.asarray(columns[patch::stride] - columns[:-patch:stride])

        return np.asarray(down(corners[:, patch::stride]) - down(corners[:, :-patch:stride]))

    return pair_sums(planes, read, each)


def region_sums(planes: Sequence[MatLike], boxes: np.ndarray) -> list[np.ndarray]:
    (left, top), (right, bottom) = boxes[:, :2].T, (boxes[:, :2] + boxes[:, 2:]).T
    return pair_sums(planes, lambda at: at[bottom, right] - at[bottom, left] - at[top, right] + at[top, left], map)


def matrices(sums: list[np.ndarray], layers: int) -> np.ndarray:
    """Brownian matrices from those sums, to show that both sides do the same job."""
    a = np.zeros((*sums[0].shape, layers, layers))
    a[(..., *np.triu_indices(layers, 1))] = np.stack(sums, axis=-1)
    a += a.swapaxes(-1, -2)
    both = (-1, -2)
    squares = (a - a.mean(-1, keepdims=True) - a.mean(-2, keepdims=True) + a.mean(both, keepdims=True)) ** 2
    return pack_triangles(squares / squares.mean(both, keepdims=True))


def distances(left: np.ndarray, right: np.ndarray, metric: str) -> np.ndarray:
    return np.asarray(pairwise_distance(left, right, metric=METRICS[metric]))


def nearest(query: np.ndarray, gallery: np.ndarray, squares: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(squares - 2 * (gallery @ query), count)[:count]
