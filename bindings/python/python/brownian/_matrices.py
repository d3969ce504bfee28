"""Symmetric matrices, given as triangles or in full, as the float32 triangles that the extension takes."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _native
from ._types import Floats, Reals

# Binary exponents within which float32 holds entries and results with room to spare.
_MAX_PLAIN_EXPONENT = 100
_MAX_SCALED_EXPONENT = 120


@dataclass(frozen=True)
class Matrices:
    """A caller's matrices along the leading axes of `values`."""

    values: NDArray[Any]
    is_full: bool
    """Whether a matrix takes the last two axes, and not the last one as an upper triangle."""

    @classmethod
    def from_array(cls, matrices: ArrayLike, name: str) -> "Matrices":
        """Determine the layout of the argument `name`. Where its shape allows both, symmetry decides."""
        values = _arrays.real(matrices, name)
        if values.ndim == 0 or values.shape[-1] == 0:
            raise ValueError(f"{name} must have the shape (..., n, n) or (..., n(n + 1)/2), not {values.shape}")
        is_square = values.ndim >= 2 and values.shape[-2] == values.shape[-1]
        dtype = np.float32 if values.dtype.type is np.float32 else np.float64
        return cls(values, is_square and _native.holds_squares(_arrays.typed(values, dtype)))

    @classmethod
    def from_single(cls, matrix: ArrayLike, name: str) -> "Matrices":
        """Determine the layout of the argument `name`, which must hold exactly one matrix."""
        matrices = cls.from_array(matrix, name)
        if math.prod(matrices.batch_shape) != 1:
            raise ValueError(f"{name} must be one symmetric (n, n) matrix or its triangle, not {matrices.values.shape}")
        return matrices

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes."""
        return self.values.shape[: -2 if self.is_full else -1]

    @property
    def diagonals(self) -> NDArray[Any]:
        """The diagonal of each matrix, along the last axis."""
        if self.is_full:
            return self.values.diagonal(axis1=-2, axis2=-1)
        return self.values[..., get_diagonal_indices(self.values.shape[-1])]

    def to_rows(self, exponent: int = 0) -> Floats:
        """Return a triangle in each row, divided by 2 to the power `exponent`."""
        values = np.ldexp(self.values, -exponent, dtype=np.float64) if exponent else self.values
        matrix_count = math.prod(self.batch_shape)
        if self.is_full:
            return _native.from_squares(_arrays.typed(values, np.float64).reshape(matrix_count, *values.shape[-2:]))
        return _arrays.typed(values, np.float32).reshape(matrix_count, values.shape[-1])

    def to_layout(self, rows: Floats, batch_shape: tuple[int, ...]) -> Reals:
        """Return the triangles `rows` with the leading axes `batch_shape`, and in full if these matrices are."""
        result = _native.to_squares(None, rows) if self.is_full else rows
        return result.reshape(*batch_shape, *result.shape[1:])


def choose_exponent(*operands: Matrices) -> int:
    """Return the power of two to divide all `operands` by so that they fit float32. It is 0 if they already do."""
    exponents = []
    for operand in operands:
        if operand.values.dtype.kind != "f" or operand.values.itemsize <= 4:
            continue
        # Nothing is lost if an entry that is tiny beside the diagonal underflows.
        diagonals = operand.diagonals
        magnitudes = np.abs(diagonals if diagonals.any() else operand.values)
        magnitudes = magnitudes[(magnitudes > 0) & np.isfinite(magnitudes)]
        if magnitudes.size:
            exponents += [math.frexp(magnitudes.min())[1], math.frexp(magnitudes.max())[1]]
    return _center_exponents(exponents)


def choose_logarithm_exponent(logarithms: Matrices) -> int:
    """Return the power of two to divide the exponentials of `logarithms` by so that they fit float32, or 0."""
    diagonals = logarithms.diagonals
    if diagonals.size == 0 or not np.abs(diagonals).max() < math.log(sys.float_info.max):
        return 0
    return _center_exponents([round(float(bound) / math.log(2)) for bound in (diagonals.min(), diagonals.max())])


def _center_exponents(exponents: list[int]) -> int:
    if all(abs(exponent) <= _MAX_PLAIN_EXPONENT for exponent in exponents):
        return 0
    # Where the range is too wide for float32, the largest entries are kept.
    return max((min(exponents) + max(exponents)) // 2, max(exponents) - _MAX_SCALED_EXPONENT)


def restore_scale(result: Reals, exponent: int) -> Reals:
    """Multiply `result` by 2 to the power `exponent`, in float64 unless that is 0."""
    return np.ldexp(result, exponent, dtype=np.float64) if exponent else result


def get_diagonal_indices(entry_count: int) -> NDArray[np.intp]:
    """Return the diagonal's indices in a triangle of `entry_count` values, or none if there is no such triangle."""
    rows, columns = np.triu_indices(_find_order(entry_count) or 0)
    return np.flatnonzero(rows == columns)


def _find_order(entry_count: int) -> int | None:
    order = math.isqrt(2 * entry_count)
    return order if order * (order + 1) == 2 * entry_count else None
