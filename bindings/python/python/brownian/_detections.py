"""What a detector finds."""

import os
from collections.abc import Sequence
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _images
from ._describe import to_rgb
from ._scanned_frame import ScannedFrame
from ._types import Floats, Format, Image, SampleRange


class Detection(NamedTuple):
    """An object: its box as x, y, width and height in pixels from the top left, and its score."""

    bbox: tuple[float, float, float, float]
    score: float


class Detections(Sequence[Detection]):
    """A picture's objects, by falling score. A slice, a mask or an array of indices picks some."""

    _frame = ScannedFrame()

    def __init__(self, rows: Floats, format: Format | None = None, *, frame: ScannedFrame | None = None) -> None:
        self._rows = rows
        self._frame = frame or ScannedFrame(format)

    @property
    def boxes(self) -> Floats:
        """(objects, 4): x, y, width and height."""
        return self._rows[:, :4].copy()

    @property
    def scores(self) -> Floats:
        """(objects,). Higher is surer, and above 0 there are few false boxes."""
        return self._rows[:, 4].copy()

    def crops(
        self, image: Image, format: Format | None = None, *, sample_range: SampleRange | None = None
    ) -> list[NDArray[np.uint8]]:
        """Return the part of `image` in each box, for `reid` or a classifier.

        `sample_range` defaults to the scanned frame's. So does `format` for that frame or a copy of it, even with
        boxes drawn on it, while its RGB conversion is read as RGB. Any other array that could have the frame's
        format needs `format`, and raises ValueError without it. From any format but RGB, and from uint16, the
        crops are 8-bit RGB copies, to which the `format` of later calls does not apply. Otherwise they are views.
        """
        if sample_range is None:
            sample_range = self._frame.sample_range
        if isinstance(image, np.ndarray):
            _arrays.check_unmasked(image, "the image")
            pixels = image
        else:
            pixels, format = _images.load_pixels(image, format, sample_range)
        if format is None and not (isinstance(image, str | os.PathLike) or _arrays.is_pillow_image(image)):
            format = self._frame.select_format(pixels)
        is_deep = pixels.dtype != np.uint8 and (_images.is_uint16(pixels) or sample_range is not None)
        is_converted = format is not None or is_deep
        if is_converted:
            pixels = to_rgb(pixels, format, sample_range=sample_range)
        regions = _arrays.whole_pixels(self.boxes).tolist()
        views = [pixels[y : y + height, x : x + width] for x, y, width, height in regions]
        return [_images.mark_as_rgb(view.copy()) for view in views] if is_converted else views

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Detection: ...

    @overload
    def __getitem__(self, index: slice | NDArray[np.bool_ | np.intp]) -> "Detections": ...

    def __getitem__(self, index: int | slice | NDArray[np.bool_ | np.intp]) -> "Detection | Detections":
        _arrays.check_unmasked(index, "the index")
        rows = self._rows[index]
        if rows.ndim == 2:
            return Detections(rows, frame=self._frame)
        x, y, width, height, score = rows.tolist()
        return Detection((x, y, width, height), score)

    def __eq__(self, other: object) -> bool:
        return np.array_equal(self._rows, other._rows) if isinstance(other, Detections) else NotImplemented

    def __repr__(self) -> str:
        return f"Detections({list(self)})"
