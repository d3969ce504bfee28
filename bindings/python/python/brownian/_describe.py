"""Pictures, their layers, and the matrices of grids, regions and crops."""

import os
from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _images, _native
from ._engine import Engine, opened
from ._types import Bytes, Descriptor, File, Floats, Format, Image, Layers, SampleRange, Scale

_Bands: TypeAlias = list[tuple[float, ...]] | None


def open(path: File, *, sample_range: SampleRange | None = None) -> Bytes:
    """Read an image file as it is displayed: upright, in (height, width, 3) sRGB.

    `sample_range` is the pair of values of a 16-bit or float image that become 0 and 255. By default it is the
    range that the file declares, or else the one that its samples use.
    """
    return _native.open(path, sample_range)


def to_rgb(
    image: Image,
    format: Format | None = None,
    *,
    sample_range: SampleRange | None = None,
    full_range: bool = False,
    bt709: bool = False,
    engine: Engine | None = None,
) -> Bytes:
    """A picture in (height, width, 3) RGB.

    NV12 and I420 are (height * 3 / 2, width), as in OpenCV. Other calls take them as BT.601 from 16 to 235,
    so this one is for video that is `full_range` or `bt709`.
    """
    return _native.to_rgb(opened(engine), _images.picture(image, format, sample_range), full_range, bt709)


def layer_names(layers: Layers = "standard") -> list[str]:
    """The layers of a preset or a list, in the order of a matrix's rows."""
    return _arrays.parsed(_arrays.joined(layers)).names()


def layers(
    image: Image,
    layers: Layers = "standard",
    *,
    format: Format | None = None,
    sample_range: SampleRange | None = None,
    engine: Engine | None = None,
) -> Bytes:
    """A picture's layers, as (height, width, n). x and y belong to a region, and are left out."""
    return _native.layers(opened(engine), _images.source(image, layers, format, sample_range))


def integrals(
    image: Image,
    term: Literal["abs-diff", "product"] = "abs-diff",
    *,
    layers: Layers = "standard",
    format: Format | None = None,
    sample_range: SampleRange | None = None,
    engine: Engine | None = None,
) -> NDArray[np.uint32]:
    """The integral image of each layer and then of each pair, modulo 2³², as (height + 1, width + 1, channels)."""
    return _native.integrals(opened(engine), _images.source(image, layers, format, sample_range), term)


def describe(
    image: Image,
    patch: int = 16,
    stride: int = 8,
    *,
    descriptor: Descriptor = "brownian",
    layers: Layers | None = None,
    format: Format | None = None,
    sample_range: SampleRange | None = None,
    means: bool = False,
    scaling: ArrayLike | None = None,
    out: Floats | None = None,
    engine: Engine | None = None,
) -> Floats:
    """The matrix of every patch of a grid, as (rows, columns, n(n + 1)/2): its upper triangle, row by row.

    `layers` is a preset or a list, such as "x,y,r,g,b". With "own", `image` is your own (height, width, n)
    layers: uint8, uint16 and float32 are read where they lie, and other numbers become float32.
    The default is "standard", or "own" if `scaling` was fitted to such layers and `image` is no uint8 image.
    `means` adds each layer's mean after the matrix. `scaling` is from `fit_scaling`. `out` takes the result
    in place of a new array.
    """
    if out is not None:
        if not isinstance(out, np.ndarray) or out.dtype != np.float32:
            raise TypeError(f"out must be an array of float32, not {getattr(out, 'dtype', type(out))}")
        if out.ndim != 3 or not out.flags.carray:
            raise ValueError("out must be (rows, columns, entries), writeable, aligned and in C order")
        _arrays.check_unmasked(out, "out")
    bands = _bands(scaling)
    source = _to_source(image, layers, format, sample_range, bands)
    return _native.describe(opened(engine), source, _grid(patch, stride), (descriptor, means, bands), out)


def describe_regions(
    image: Image,
    regions: ArrayLike,
    *,
    descriptor: Descriptor = "brownian",
    layers: Layers | None = None,
    format: Format | None = None,
    sample_range: SampleRange | None = None,
    means: bool = False,
    scaling: ArrayLike | None = None,
    engine: Engine | None = None,
) -> Floats:
    """The matrix of each of the rows of x, y, width and height, as (regions, n(n + 1)/2).

    Edges between pixels, such as those of `Detections.boxes`, go to the nearest. The rest is as for `describe`.
    """
    bands = _bands(scaling)
    source = _to_source(image, layers, format, sample_range, bands)
    return _native.describe_regions(opened(engine), source, _arrays.whole_pixels(regions), (descriptor, means, bands))


def describe_batch(
    crops: Iterable[Image],
    patch: int = 16,
    stride: int = 8,
    *,
    descriptor: Descriptor = "brownian",
    layers: Layers | None = None,
    format: Format | None = None,
    sample_range: SampleRange | None = None,
    means: bool = False,
    scaling: ArrayLike | None = None,
    engine: Engine | None = None,
) -> Floats:
    """`describe` on each of many crops of one size, as (crops, rows, columns, n(n + 1)/2)."""
    bands = _bands(scaling)
    sources = _sources(crops, layers, format, sample_range, bands)
    return _native.describe_batch(opened(engine), sources, _grid(patch, stride), (descriptor, means, bands))


def describe_whole(
    crops: Iterable[Image],
    *,
    descriptor: Descriptor = "brownian",
    layers: Layers | None = None,
    format: Format | None = None,
    sample_range: SampleRange | None = None,
    scaling: ArrayLike | None = None,
    engine: Engine | None = None,
) -> Floats:
    """One matrix for each of many crops of any sizes, as (crops, n(n + 1)/2). The rest is as for `describe`."""
    bands = _bands(scaling)
    sources = _sources(crops, layers, format, sample_range, bands)
    return _native.describe_whole(opened(engine), sources, (descriptor, False, bands))


def fit_scaling(
    images: Iterable[Image],
    scale: Scale = "standard",
    *,
    layers: Layers | None = None,
    format: Format | None = None,
    sample_range: SampleRange | None = None,
    engine: Engine | None = None,
) -> NDArray[np.float64]:
    """An offset and a gain for each layer, as (n, 2), that bring bands of different units to one scale.

    "standard" gives each a mean of 0 and a deviation of 1 over all the images, and "range" gives it 0 to 1.
    By default files, Pillow images and uint8 images get the standard layers, and any other array is its own layers.
    `describe` makes the same choice when it is given the result.
    """
    names = None if layers is None else _arrays.joined(layers)
    sources = []
    # An array of three axes is ambiguous wherever its items may be layers.
    for image in _arrays.many(images, names in (None, _arrays.OWN)):
        is_own = names is None and _count_own_layers(image, format, sample_range) is not None
        sources.append(_to_source(image, _arrays.OWN if is_own else names, format, sample_range, None))
    return _native.fit_scaling(opened(engine), sources, scale)


def _grid(patch: int, stride: int) -> tuple[int, int]:
    return _arrays.count(patch, "patch"), _arrays.count(stride, "stride")


def _count_own_layers(image: Image, format: Format | None, sample_range: SampleRange | None) -> int | None:
    """Return the number of layers that `image` has as an array, or None if it is an image by default."""
    is_image = isinstance(image, str | bytes | os.PathLike) or _arrays.is_pillow_image(image)
    if is_image or format is not None or sample_range is not None:
        return None
    array = _arrays.to_unmasked_array(image, "the image")
    layer_count = array.shape[2] if array.ndim == 3 else 1
    return None if array.dtype == np.uint8 and layer_count in (1, 3, 4) else layer_count


def _to_source(
    image: Image, layers: Layers | None, format: Format | None, sample_range: SampleRange | None, bands: _Bands
) -> _images.Source:
    """Convert `image`, with the default for `layers` that suits the scaling `bands`."""
    if layers is None:
        is_own = bands is not None and _count_own_layers(image, format, sample_range) == len(bands)
        layers = _arrays.OWN if is_own else "standard"
    source = _images.source(image, layers, format, sample_range)
    if bands is not None and isinstance(source, np.ndarray) and source.shape[2] != len(bands):
        raise ValueError(
            f"the scaling is for {len(bands)} layers, and the array has {source.shape[2]}; "
            f"fit it to such arrays with fit_scaling(arrays, layers='{_arrays.OWN}')"
        )
    return source


def _sources(
    images: Iterable[Image],
    layers: Layers | None,
    format: Format | None,
    sample_range: SampleRange | None,
    bands: _Bands,
) -> list[_images.Source]:
    names = None if layers is None else _arrays.joined(layers)
    return [
        _to_source(image, names, format, sample_range, bands) for image in _arrays.many(images, names == _arrays.OWN)
    ]


def _bands(scaling: ArrayLike | None) -> _Bands:
    if scaling is None:
        return None
    bands = _arrays.real(scaling, "a scaling")
    if bands.shape[1:] != (2,):
        raise ValueError(f"a scaling has the shape (n, 2), as fit_scaling gives it, not {bands.shape}")
    return [tuple(band) for band in bands.tolist()]
