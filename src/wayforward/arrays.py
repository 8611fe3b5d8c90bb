"""Names for the array types that pass between modules, and a few small helpers for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def rows_of(array: Any, at: Any) -> Any:
    """`array[at]`. For the short rows of a table, `take` is several times quicker than indexing."""
    is_positions = isinstance(at, np.ndarray) and at.dtype.kind == "i"
    return array.take(at, axis=0) if is_positions else array[at]


def batches(at: Ints, size: int) -> list[Ints]:
    """`at` in runs of `size`, or of one if that is less."""
    size = max(size, 1)
    return [at[start : start + size] for start in range(0, len(at), size)]


def clipped(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """`np.clip`, without the checks that take most of its time on a small array."""
    return np.minimum(np.maximum(values, low), high)
