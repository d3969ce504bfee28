"""What callers have, as the arrays that the extension takes. Only a wrong type or alignment makes a copy."""

import functools
import operator
import os
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _advice, _native
from ._types import Image, Layers

Count = TypeVar("Count", bound=int | None)

OWN = "own"
REAL_KINDS = "buif"
_PLAIN_TYPES = {bool, int, float, str, np.ndarray}
_UNCONVERTED = {"b1": np.uint8, "u1": np.uint8, "u2": np.uint16, "f2": np.float32, "f4": np.float32}


def is_pillow_image(image: object) -> bool:
    return hasattr(image, "getbands") and hasattr(image, "convert")


def check_unmasked(values: object, name: str) -> None:
    """Raise TypeError if `values`, or anything in its nested lists, has a masked entry."""
    if isinstance(values, list | tuple):
        if not set(map(type, values)) <= _PLAIN_TYPES:
            for item in values:
                check_unmasked(item, name)
    elif isinstance(values, np.ndarray) and type(values) is not np.ndarray and np.ma.is_masked(values):
        raise TypeError(
            f"masked entries in {name} are not supported, and their hidden values would be used; "
            "replace them with array.filled(value), or select a part that has none"
        )


def to_unmasked_array(values: object, name: str) -> NDArray[Any]:
    """Convert the argument `name` as `np.asarray` does, but raise TypeError where that would drop a mask."""
    # An object such as a netCDF variable shows its mask only once it is converted.
    converted = values if isinstance(values, list | tuple) else np.asanyarray(values)
    check_unmasked(converted, name)
    return np.asarray(converted)


def real(values: object, what: str) -> NDArray[Any]:
    if isinstance(values, str | os.PathLike):
        raise TypeError(
            f"{what} must be an array, not the path {os.fspath(values)!r}; "
            "read a .npy file with np.load, or an image with brownian.open"
        )
    array = to_unmasked_array(values, what)
    if array.dtype.kind not in REAL_KINDS:
        raise TypeError(f"{what} must hold real numbers, not {array.dtype}")
    return array


def typed(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    array = array.astype(dtype, copy=False)
    return array if array.flags.aligned else array.copy()


def count(value: Count, name: str) -> Count:
    """The extension's own refusal would be an OverflowError with no name."""
    if value is not None and not 0 <= operator.index(value) < 2**64:
        raise ValueError(f"{name} cannot be {value}")
    return value


def sides(size: tuple[int, int] | None, name: str) -> tuple[int, ...] | None:
    if size is None:
        return None
    if np.shape(size) != (2,):
        raise ValueError(f"{name} is a width and a height, not {size!r}")
    return tuple(count(side, f"a side of {name}") for side in size)


def own_layers(values: Image) -> NDArray[Any]:
    array = real(values, "layers")
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3:
        raise ValueError(f"layers have the shape (height, width, n), not {array.shape}")
    dtype = _UNCONVERTED.get(array.dtype.str[1:])
    return typed(array, dtype) if dtype else _native.narrow(typed(array, np.float64))


def joined(layers: Layers) -> str:
    if isinstance(layers, str):
        return layers
    if not isinstance(layers, Iterable) or (isinstance(layers, np.ndarray) and layers.dtype.kind in REAL_KINDS):
        raise TypeError(f"layers takes names; give an array of your own in place of the picture, with layers='{OWN}'")
    return ",".join(layers)


parsed = functools.lru_cache(_native.Layers)


def many(images: Iterable[Image], own: bool = False) -> Iterable[Image]:
    """Refuses one image in place of several, whose rows or letters would pass for them."""
    if isinstance(images, str | os.PathLike):
        raise TypeError("several images are needed; put the path in a list")
    if is_pillow_image(images):
        raise TypeError("several images are needed; put the Pillow image in a list")
    if isinstance(images, bytes | bytearray):
        raise TypeError(_advice.format_bytes_error(images))
    if isinstance(images, np.ndarray) and images.dtype.kind in REAL_KINDS:
        if images.ndim < 3 or (images.ndim == 3 and (own or images.shape[2] in (3, 4))):
            raise ValueError(
                f"several images have the shape (images, height, width, channels), not {images.shape}; "
                "put a single one in a list"
            )
    return images


def boxes(rows: ArrayLike) -> NDArray[Any]:
    array = real(rows, "boxes")
    if array.size and (array.ndim > 2 or array.shape[-1:] != (4,)):
        raise ValueError(f"boxes have the shape (boxes, 4), as x, y, width and height, not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError("boxes must be finite")
    return array.reshape(-1, 4)


def whole_pixels(regions: ArrayLike) -> NDArray[np.uintp]:
    """Boxes with each edge at the nearest pixel."""
    given = boxes(regions).astype(np.float64)
    start, end = np.floor(given[:, :2] + 0.5), np.floor(given[:, :2] + given[:, 2:] + 0.5)
    whole = np.hstack([start, end - start])
    for index in np.flatnonzero(((whole < 0) | (whole >= 2**32)).any(axis=1)):
        raise ValueError(f"region {index}, {given[index].tolist()}, is empty or reaches outside the image")
    return whole.astype(np.uintp)
