"""Structured arrays for compiled code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = Any  # one element of a structured array, which compiled code passes by reference
Records = Any


def record(*fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)


def copied_rows(array: NDArray[Any], rows: Sequence[int]) -> NDArray[Any]:
    """NumPy copies records field by field, and plain bytes many times faster."""
    return array.view((np.void, array.itemsize)).take(rows, axis=0).view(array.dtype)


def usable(array: NDArray[Any]) -> NDArray[Any]:
    """An unpickled array may be read-only or misaligned, and no kernel would notice."""
    return array if array.flags.carray else array.copy()
