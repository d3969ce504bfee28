"""What detections remember of their frame, to read the array that their crops are taken from."""

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _images
from ._types import Format, SampleRange

# The approximate number of rows and of columns in a thumbnail.
_THUMBNAIL_SIDE = 24
# The fraction of a thumbnail's pixels that must match, which leaves the rest for drawn boxes and labels.
_MIN_MATCH_FRACTION = 0.5
_BGR_FORMATS = ("bgr", "bgra")
_AMBIGUOUS_FORMATS = (*_BGR_FORMATS, "rgba", *_images.YUV_FORMATS)


@dataclass(frozen=True)
class ScannedFrame:
    """The format and range of a scanned frame, and enough of it to recognize it without keeping it alive."""

    format: Format | None = None
    sample_range: SampleRange | None = None
    shape: tuple[int, ...] = ()
    thumbnail: NDArray[Any] | None = None
    reference: "weakref.ref[NDArray[Any]] | None" = None

    @classmethod
    def from_pixels(
        cls, pixels: NDArray[Any], format: Format | None, sample_range: SampleRange | None
    ) -> "ScannedFrame":
        """Record the frame `pixels`."""
        if format not in _AMBIGUOUS_FORMATS:
            return cls(format, sample_range)
        return cls(format, sample_range, pixels.shape, _take_thumbnail(pixels).copy(), weakref.ref(pixels))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "reference": None}

    def select_format(self, pixels: NDArray[Any]) -> Format | None:
        """Return the format to read `pixels` by, or None for the default.

        Raises ValueError if `pixels` could have this frame's format, but is neither the frame nor its RGB conversion.
        """
        format = self._adapt_format(pixels.shape)
        if format is None or self.thumbnail is None:
            return format
        is_same_array = self.reference is not None and self.reference() is pixels
        if pixels.shape[:2] == self.shape[:2]:
            same_fraction, swapped_fraction = self._compare_thumbnails(self.thumbnail, _take_thumbnail(pixels))
            if swapped_fraction >= _MIN_MATCH_FRACTION and swapped_fraction > same_fraction:
                if format in _BGR_FORMATS:
                    return None if format == "bgr" else "rgba"
            elif same_fraction >= _MIN_MATCH_FRACTION and (
                # A gray thumbnail matches both orders, which is harmless only if they are the same image.
                same_fraction > swapped_fraction or is_same_array or np.array_equal(pixels[..., 0], pixels[..., 2])
            ):
                return format
        if is_same_array:
            return format
        raise ValueError(
            f"the frame was scanned with format={self.format!r}, but this array is neither that frame nor its RGB "
            f"conversion; pass its format, as in crops(image, {format!r}) or crops(image, 'rgb')"
        )

    def _adapt_format(self, shape: tuple[int, ...]) -> Format | None:
        """Return this frame's format for an array of `shape`, or None if that array cannot have it."""
        if self.format in _images.YUV_FORMATS:
            return self.format if len(shape) == 2 and self.shape in ((), shape) else None
        channel_count = shape[2] if len(shape) == 3 else 1
        if self.format in _BGR_FORMATS and channel_count in (3, 4):
            return "bgr" if channel_count == 3 else "bgra"
        if (self.format, channel_count) in (("rgba", 4), ("grey", 1), ("gray", 1)):
            return self.format
        return None

    def _compare_thumbnails(self, expected: NDArray[Any], actual: NDArray[Any]) -> tuple[float, float]:
        """Return the fractions of pixels that are equal, and that are equal with red and blue swapped."""
        if actual.dtype == np.uint8 and expected.dtype != np.uint8:
            expected = _images.picture(expected, None, self.sample_range)[0]
        if actual.ndim == 2:
            return float(np.mean(actual == expected)), 0.0
        same_fraction = (actual == expected).all(axis=2).mean()
        swapped_fraction = (actual == expected[..., ::-1]).all(axis=2).mean()
        return float(same_fraction), float(swapped_fraction)


def _take_thumbnail(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return a view of a sparse grid of `pixels`, without alpha."""
    row_step, column_step = (max(1, length // _THUMBNAIL_SIDE) for length in pixels.shape[:2])
    grid = pixels[row_step // 2 :: row_step, column_step // 2 :: column_step]
    return grid[..., :3] if grid.ndim == 3 else grid
