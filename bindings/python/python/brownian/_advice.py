"""Error messages for inputs that are not images, each with a conversion that fits the input."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_IMAGE_KINDS = "an image is a uint8 or uint16 array, a path or a Pillow image"
_ENCODED_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"RIFF", b"II*\0", b"MM\0*", b"BM", b"P5", b"P6")
_DECODE_ADVICE = "decode an image file's content with PIL.Image.open(io.BytesIO(data)), or pass the file's path"


def format_bytes_error(data: bytes | bytearray | memoryview) -> str:
    """Return the message for a flat buffer, which may hold an encoded file, raw pixels or a path."""
    head = bytes(data[:256])
    if head.startswith(_ENCODED_SIGNATURES):
        advice = _DECODE_ADVICE
    elif 0 < len(data) < 256 and b"." in head and head.decode(errors="replace").isprintable():
        advice = "convert a path with os.fsdecode(path)"
    else:
        advice = f"view raw pixels with np.frombuffer(data, np.uint8).reshape(height, width, -1); {_DECODE_ADVICE}"
    return f"{_IMAGE_KINDS}, not {type(data).__name__}; {advice}"


def format_object_error(image: object) -> str:
    """Return the message for an object that does not convert to an array of real numbers."""
    if image is None:
        return "the image is None; did reading it fail?"
    if hasattr(image, "read") and hasattr(image, "seek"):
        return f"{_IMAGE_KINDS}, not an open file; pass PIL.Image.open(file), or the file's path"
    if isinstance(image, np.ndarray):
        return f"{_IMAGE_KINDS}, not an array of {image.dtype}"
    if isinstance(image, list | tuple):
        return f"{_IMAGE_KINDS}, not a {type(image).__name__}; this argument takes one image"
    return f"{_IMAGE_KINDS}, not {type(image).__name__}"


def format_shape_error(shape: tuple[int, ...]) -> str:
    """Return the message for an array that has neither two nor three axes."""
    message = f"an image has the shape (height, width, channels) or (height, width), not {shape}"
    return f"{message}; reshape raw pixels, or {_DECODE_ADVICE}" if len(shape) == 1 else message


def format_dtype_error(image: object, pixels: NDArray[Any]) -> str:
    """Return the message for `image`, whose array `pixels` holds real numbers of an unsupported type."""
    name = "image" if isinstance(image, np.ndarray) else "np.asarray(image)"
    return (
        f"an image holds uint16 or uint8, not {pixels.dtype}; {_suggest_conversion(name, pixels)}. "
        "To describe an array's values as they are, pass layers='own'"
    )


def _suggest_conversion(name: str, pixels: NDArray[Any]) -> str:
    if pixels.dtype.kind == "b":
        return f"for black and white use {name}.astype('uint8') * 255"
    if pixels.size == 0:
        return "this one is also empty"
    min_value = pixels.min().item()
    max_value = pixels.max().item()
    if not np.isfinite([min_value, max_value]).all():
        return "it holds NaN or infinity, so pass sample_range=(black, white), which reads NaN as black"
    is_float = pixels.dtype.kind == "f"
    rounded = f"{name}.round()" if is_float else name
    if is_float and min_value >= 0 and max_value <= 1:
        advice = f"pass sample_range=(0, 1) or use (255 * {name}).round().astype('uint8')"
    elif is_float and min_value >= -0.25 and max_value <= 2:
        advice = "if white is 1, pass sample_range=(0, 1)"
    elif min_value >= 0 and max_value <= 255:
        advice = f"use {rounded}.astype('uint8')"
    elif is_float and min_value >= -32 and 64 <= max_value <= 288:
        advice = "if white is 255, pass sample_range=(0, 255)"
    elif min_value >= 0 and max_value <= 65535:
        advice = f"use {rounded}.astype('uint16')"
    else:
        advice = f"pass the values of black and white, such as sample_range=({min_value:g}, {max_value:g})"
    return f"its values are from {min_value:g} to {max_value:g}, so {advice}"
