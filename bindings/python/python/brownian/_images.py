"""Images as the 8-bit arrays that the extension takes."""

import io
import os
import weakref
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _advice, _arrays, _native
from ._types import Bytes, Format, Image, Layers, SampleRange

Picture: TypeAlias = tuple[Bytes, Format | None]
Source: TypeAlias = tuple[Picture, _native.Layers] | NDArray[Any]

YUV_FORMATS = ("nv12", "i420")

# By `id`, because arrays are not hashable. A copy or a view of a marked array is not marked.
_known_rgb_arrays: "weakref.WeakValueDictionary[int, Bytes]" = weakref.WeakValueDictionary()


def mark_as_rgb(pixels: Bytes) -> Bytes:
    """Record that `pixels` is RGB, so that `format` does not apply to it, as it does not to a file."""
    _known_rgb_arrays[id(pixels)] = pixels
    return pixels


def is_uint16(pixels: NDArray[Any]) -> bool:
    """Return whether `pixels` holds uint16 in either byte order."""
    return pixels.dtype.type is np.uint16


def load_pixels(
    image: Image, format: Format | None, sample_range: SampleRange | None
) -> tuple[NDArray[Any], Format | None]:
    """Return `image` as a checked array, and the format that applies to it. Only a file is reduced to 8 bits."""
    if isinstance(image, str | os.PathLike):
        return _native.open(image, sample_range), None
    if isinstance(image, bytes | bytearray) or (isinstance(image, memoryview) and image.ndim == 1):
        raise TypeError(_advice.format_bytes_error(image))
    if _arrays.is_pillow_image(image):
        pixels = _render_pillow_image(image)
        format = None
    else:
        pixels = _arrays.to_unmasked_array(image, "the image")
        if format is not None and id(image) in _known_rgb_arrays:
            format = None
    if pixels.dtype.kind not in _arrays.REAL_KINDS:
        raise TypeError(_advice.format_object_error(image))
    if not 2 <= pixels.ndim <= 3:
        raise ValueError(_advice.format_shape_error(pixels.shape))
    if pixels.dtype != np.uint8 and not is_uint16(pixels) and sample_range is None:
        raise TypeError(_advice.format_dtype_error(image, pixels))
    return pixels, format


def picture(image: Image, format: Format | None, sample_range: SampleRange | None) -> Picture:
    """Return `image` in 8 bits, with the format that applies to it."""
    pixels, format = load_pixels(image, format, sample_range)
    if pixels.dtype != np.uint8:
        dtype = pixels.dtype.type if pixels.dtype.type in (np.uint16, np.float32) else np.float64
        if sample_range is None:
            sample_range = infer_sample_range([pixels])
        pixels = _native.to_8_bits(_arrays.typed(pixels, dtype), sample_range)
    return (np.ascontiguousarray(pixels) if format in YUV_FORMATS else pixels), format


def infer_sample_range(images: Iterable[NDArray[Any]]) -> SampleRange:
    """Return one range for the uint16 `images`, by the rule for files."""
    return _native.infer_sample_range([get_color_samples(pixels) for pixels in images])


def get_color_samples(pixels: NDArray[Any]) -> NDArray[np.uint16]:
    """Return the uint16 `pixels` without alpha, in native byte order."""
    return _arrays.typed(pixels[..., :3] if pixels.ndim == 3 else pixels, np.uint16)


def source(image: Image, layers: Layers, format: Format | None, sample_range: SampleRange | None) -> Source:
    """Return an image with the layers to compute from it, or with `layers="own"` an array of layers."""
    if (names := _arrays.joined(layers)) != _arrays.OWN:
        return picture(image, format, sample_range), _arrays.parsed(names)
    check_no_image_options(format, sample_range)
    return _arrays.own_layers(image)


def check_no_image_options(format: Format | None, sample_range: SampleRange | None) -> None:
    """Raise ValueError for an option that an array of layers would ignore."""
    for name, value in (("format", format), ("sample_range", sample_range)):
        if value is not None:
            raise ValueError(f"{name} is for pictures, and with layers='{_arrays.OWN}' an array is taken as it is")


def _render_pillow_image(image: Any) -> NDArray[Any]:  # noqa: ANN401
    """Return a Pillow image as it is displayed: upright, in sRGB, and on white. Deep samples are kept."""
    from PIL.Image import alpha_composite, new
    from PIL.ImageOps import exif_transpose

    image = exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        samples = np.asarray(image)
        # Pillow opens some 16-bit files in its 32-bit mode.
        is_16_bit = image.mode == "I" and samples.size > 0 and samples.min() >= 0 and samples.max() <= 65535
        return samples.astype(np.uint16) if is_16_bit else samples
    if image.mode in ("RGBA", "RGBa", "LA", "P", "PA") or "transparency" in image.info:
        foreground = _convert_to_srgb(image.convert("RGBA"), "RGBA")
        image = alpha_composite(new("RGBA", image.size, "white"), foreground)
    else:
        image = _convert_to_srgb(image, "RGB")
    return np.asarray(image.convert("RGB"))


def _convert_to_srgb(image: Any, output_mode: str) -> Any:  # noqa: ANN401
    """Apply a Pillow image's ICC profile. As in a viewer, one that is damaged or does not fit is ignored."""
    profile = image.info.get("icc_profile")
    if not profile or image.mode not in ("RGB", "RGBA", "CMYK"):
        return image
    from PIL.ImageCms import PyCMSError, createProfile, profileToProfile

    try:
        return profileToProfile(image, io.BytesIO(profile), createProfile("sRGB"), outputMode=output_mode)
    except PyCMSError:
        return image
