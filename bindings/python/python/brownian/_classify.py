"""Classifiers of whole crops."""

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _images, _labels, _native
from ._engine import Engine, opened
from ._jobs import Watcher
from ._types import Descriptor, File, Floats, Format, Image, Layers, Progress, SampleRange, Scale

Crops = File | Iterable[Image]


def gathered(
    crops: Crops, format: Format | None, sample_range: SampleRange | None, engine: Engine | None
) -> _native.Crops:
    """Copy `crops` for the extension, as images."""
    gathered_crops = _native.Crops()
    for crop in _iterate_crops(crops):
        _add_image(gathered_crops, crop, format, sample_range, engine)
    return gathered_crops


def _iterate_crops(crops: Crops) -> Iterable[Image]:
    return [crops] if isinstance(crops, str | os.PathLike) else _arrays.many(crops)


def _add_image(
    target: _native.Crops, crop: Image, format: Format | None, sample_range: SampleRange | None, engine: Engine | None
) -> None:
    if isinstance(crop, str | os.PathLike):
        target.add_file(crop, sample_range)
    else:
        target.add_picture(opened(engine), _images.picture(crop, format, sample_range))


@dataclass(frozen=True)
class CropLoader:
    """Copies crops for a classifier. Without `format` and `sample_range`, deep arrays keep their values."""

    has_own_layers: bool
    format: Format | None
    sample_range: SampleRange | None
    engine: Engine | None

    def load_for_training(self, crops: Crops) -> tuple[_native.Crops, dict[str, object]]:
        """Return `crops`, and the settings that make the model store the range that their images were mapped by."""
        loaded = _native.Crops()
        uint16_range = self.sample_range
        # From the first 16-bit image on, crops wait for the range that all such images share.
        deferred: list[Image] = []
        deep_images: list[NDArray[Any]] = []
        for crop in _iterate_crops(crops):
            if self.sample_range is None and self._get_image_type(crop) is np.uint16:
                # The source may refill the same array.
                deferred.append(copy.copy(crop))
                deep_images.append(_images.load_pixels(deferred[-1], self.format, None)[0])
            elif deferred:
                deferred.append(crop)
            else:
                self._add_crop(loaded, crop, (None, None))
        if deep_images:
            uint16_range = _images.infer_sample_range(deep_images)
        for crop in deferred:
            self._add_crop(loaded, crop, (uint16_range, None))
        return loaded, {"uint16_range": uint16_range, "float_range": self.sample_range}

    def load_for_model(self, crops: Crops, model: _native.Classifier | _native.Features) -> _native.Crops:
        """Return `crops`, with deep images mapped by the ranges of `model` unless `sample_range` is set."""
        loaded = _native.Crops()
        model_ranges = model.get_sample_ranges()
        for crop in _iterate_crops(crops):
            self._add_crop(loaded, crop, model_ranges)
        return loaded

    def _add_crop(self, target: _native.Crops, crop: Image, default_ranges: Sequence[SampleRange | None]) -> None:
        if self._is_layers(crop):
            _images.check_no_image_options(None, self.sample_range)
            target.add_layers(_arrays.own_layers(crop)[None])
            return
        sample_range = self.sample_range
        if sample_range is None and (image_type := self._get_image_type(crop)) is not None:
            uint16_range, float_range = default_ranges
            sample_range = uint16_range if image_type is np.uint16 else float_range
        _add_image(target, crop, self.format, sample_range, self.engine)

    def _is_layers(self, crop: Image) -> bool:
        if isinstance(crop, str | os.PathLike):
            return False
        is_deep_array = isinstance(crop, np.ndarray) and crop.dtype != np.uint8
        return self.has_own_layers or (is_deep_array and self.format is None and self.sample_range is None)

    def _get_image_type(self, crop: Any) -> type | None:  # noqa: ANN401
        """Return the sample type of an image in memory, or None for a file or for layers."""
        if isinstance(crop, str | os.PathLike) or self._is_layers(crop):
            return None
        if _arrays.is_pillow_image(crop):
            return np.uint16 if crop.mode.startswith("I") else np.float32 if crop.mode == "F" else np.uint8
        sample_type: type = np.asarray(crop).dtype.type
        return sample_type


def settings(
    layers: Layers, size: tuple[int, int] | None, patch: int | None, stride: int | None, seed: int, **others: object
) -> dict[str, object]:
    names = _arrays.joined(layers)
    return {
        "layers": None if names == _arrays.OWN else names,
        "size": _arrays.sides(size, "size"),
        "patch": _arrays.count(patch, "patch"),
        "stride": _arrays.count(stride, "stride"),
        "seed": _arrays.count(seed, "seed"),
        **others,
    }


@dataclass(frozen=True)
class Classifier:
    """Sorts whole crops into classes, by a linear SVM over a grid of matrices. `train` and `load` make one.

    Crops are a list or an array of pictures, or the path of a folder or a `.npy` file. Classes have the type of
    the training labels: bool, integer, float, bytes or str. Any other label becomes a str.
    """

    _model: _native.Classifier = field(repr=False)
    engine: Engine | None = None

    @classmethod
    def train(
        cls,
        crops: Crops,
        labels: Iterable[object],
        *,
        format: Format | None = None,
        sample_range: SampleRange | None = None,
        layers: Layers = "standard",
        size: tuple[int, int] | None = None,
        descriptor: Descriptor | None = None,
        patch: int | None = None,
        stride: int | None = None,
        tangent: bool = False,
        means: bool = False,
        scale: Scale | Literal["none"] | None = None,
        cost: float = 10.0,
        seed: int = 0,
        progress: Progress | None = None,
        engine: Engine | None = None,
    ) -> "Classifier":
        """Train on crops and a label for each. Settings that are None are worked out from the crops.

        `size` is the width and height that pictures are resized to. With `layers="own"`, crops are your own
        (height, width, n) layers. Otherwise crops that are not uint8 have their common range spread over 8 bits,
        unless `format` or `sample_range` says that they are images. Later crops in other units raise ValueError.
        16-bit images share `sample_range`, or one inferred range, which the model stores for later calls.
        `tangent` takes each matrix's logarithm, and `cost` is the SVM's C.
        """
        chosen = settings(
            layers, size, patch, stride, seed, descriptor=descriptor, tangent=tangent, means=means, scale=scale
        )
        inputs, ranges = CropLoader(chosen["layers"] is None, format, sample_range, engine).load_for_training(crops)
        chosen |= ranges
        encoded = _labels.encode_labels(labels)
        return cls(_native.Classifier.train(opened(engine), inputs, encoded, chosen, cost, Watcher(progress)), engine)

    @classmethod
    def load(cls, path: File, *, engine: Engine | None = None) -> "Classifier":
        """Read a model's file."""
        return cls(_native.Classifier.load(path), engine)

    def save(self, path: File, *, overwrite: bool = False) -> None:
        """Write the model's file, which the command line takes too.

        Without `overwrite`, it replaces only an empty file or a classifier whose classes it has, and otherwise
        raises FileExistsError.
        """
        self._model.save(path, overwrite)

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the columns of `scores`. Numbers are in numeric order."""
        return list(_labels.decode_classes(*self._model.classes()).tolist())

    def scores(self, crops: Crops, format: Format | None = None, *, sample_range: SampleRange | None = None) -> Floats:
        """Each class's margin for each crop, as (crops, classes): above 0 for its own, and past 1 where it is sure."""
        inputs = self._gathered(crops, format, sample_range)
        return self._model.scores(opened(self.engine), inputs, Watcher(strict=True))

    def predict(
        self, crops: Crops, format: Format | None = None, *, sample_range: SampleRange | None = None
    ) -> NDArray[Any]:
        """Return each crop's class, in the type of the training labels."""
        class_indices = self.scores(crops, format, sample_range=sample_range).argmax(axis=1)
        return np.asarray(_labels.decode_classes(*self._model.classes())[class_indices])

    def evaluate(
        self,
        crops: Crops,
        labels: Iterable[object],
        format: Format | None = None,
        *,
        sample_range: SampleRange | None = None,
    ) -> dict[str, Any]:
        """The `accuracy`, and for each of the `classes` its confusions and its curve."""
        names = _labels.match_labels(labels, *self._model.classes())
        return self._model.evaluate(opened(self.engine), self._gathered(crops, format, sample_range), names, Watcher())

    def _gathered(self, crops: Crops, format: Format | None, sample_range: SampleRange | None) -> _native.Crops:
        loader = CropLoader(not self._model.takes_pictures(), format, sample_range, self.engine)
        return loader.load_for_model(crops, self._model)
