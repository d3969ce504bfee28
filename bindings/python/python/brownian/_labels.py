"""Class labels of any type as the names that a model stores, and back."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays

_NUMBER_TYPES = (int, float, np.bool_, np.integer, np.floating)


def to_label_list(labels: Iterable[object], name: str) -> list[Any]:
    """Return the argument `name` as a list. The items of an array, a series or a tensor keep their NumPy type."""
    if hasattr(labels, "__array__"):
        array = _arrays.to_unmasked_array(labels, name)
        return list(array[:, 0] if array.shape[1:] == (1,) else array)
    items = list(labels)
    _arrays.check_unmasked(items, name)
    return items


def encode_labels(labels: Iterable[object]) -> tuple[list[str], str]:
    """Return the class name of each label, and the name of the labels' type."""
    items = to_label_list(labels, "labels")
    if items and all(isinstance(item, bytes) for item in items):
        # Latin-1 maps every byte to a character and back.
        return [item.decode("latin-1") for item in items], "bytes"
    if items and all(isinstance(item, _NUMBER_TYPES) for item in items):
        numbers = np.asarray(items)
        if (missing := np.flatnonzero(numbers != numbers)).size:
            raise ValueError(f"label {missing[0]} is NaN; leave out the crops that have no label")
        # Integers past 64 bits and extended floats have no stored type.
        if numbers.dtype.kind in _arrays.REAL_KINDS and numbers.itemsize <= 8 and numbers.tolist() == items:
            # -0.0 and 0.0 are one class.
            numbers[numbers == 0] = 0
            return [str(number) for number in numbers], numbers.dtype.name
    return [str(item) for item in items], "str"


def decode_classes(names: Sequence[str], label_type: str) -> NDArray[Any]:
    """Return the class `names` as labels of the type that `encode_labels` named."""
    if label_type == "bytes":
        return np.array([name.encode("latin-1") for name in names])
    if label_type == "bool":
        return np.array([name.lower() not in ("false", "0") for name in names])
    return np.array(names).astype(label_type)


def match_labels(labels: Iterable[object], names: Sequence[str], label_type: str) -> list[str]:
    """Return the class name of each label. Equal numbers name one class, such as 1, 1.0 and True."""
    name_by_class = dict(zip(decode_classes(names, label_type).tolist(), names, strict=True))
    return [
        name_by_class.get(label, str(label)) if isinstance(label, (*_NUMBER_TYPES, bytes)) else str(label)
        for label in to_label_list(labels, "labels")
    ]
