"""NumPy arrays, to and from pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wayforward.errors import DataError, listing
from wayforward.tables.sizes import check_width


def from_array(array: NDArray[Any], names: Sequence[int | str] | None) -> pd.DataFrame:
    """One dimension is one row. With `names`, the columns are those, by position."""
    array = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if array.dtype.names is not None:
        return _from_structured(np.atleast_1d(array))
    if array.ndim not in (1, 2):
        raise DataError(
            f"An array has rows and columns, or is one row; this one has the shape {array.shape}."
        )
    matrix = np.atleast_2d(array)
    check_width(matrix.shape[1])
    if names is not None and len(names) != matrix.shape[1]:
        raise DataError(
            f"The rows have {matrix.shape[1]} columns with no names, and the explainer was fitted on "
            f"{len(names)}: {listing(names)}."
        )
    return pd.DataFrame(matrix, columns=names, dtype=_pandas_dtype(matrix), copy=False)


def _pandas_dtype(array: NDArray[Any]) -> Any:
    return object if array.dtype.kind in "OSUT" else None


def _from_structured(array: NDArray[Any]) -> pd.DataFrame:
    fields = {name: array[name] for name in array.dtype.names or ()}
    if nested := [name for name, cells in fields.items() if cells.ndim != 1 or cells.dtype.names]:
        raise DataError(f"These fields of the array hold more than one value a row: {listing(nested)}.")
    return pd.DataFrame(
        {name: pd.Series(cells, dtype=_pandas_dtype(cells)) for name, cells in fields.items()}
    )


def to_structured(frame: pd.DataFrame, like: np.dtype[Any] | None = None) -> NDArray[Any]:
    fields = {str(name): cells.to_numpy() for name, cells in frame.items()}
    if like is not None:
        fields = {name: _as_before(cells, like[name]) for name, cells in fields.items()}
    array = np.empty(len(frame), dtype=[(name, cells.dtype) for name, cells in fields.items()])
    for name, cells in fields.items():
        array[name] = cells
    return array


def array_like(original: NDArray[Any], frame: pd.DataFrame) -> NDArray[Any]:
    """The frame as the kind of array that it was made from."""
    if original.dtype.names is not None:
        return to_structured(frame, original.dtype).view(type(original))
    return _as_before(frame.to_numpy(copy=True), original.dtype)


def _as_before(cells: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "SU":  # A longer level must not be cut to the old width.
        return cells.astype(np.promote_types(dtype, cells.astype(dtype.kind).dtype))
    return cells.astype(dtype) if dtype.kind in "MmT" or np.can_cast(cells.dtype, dtype, "equiv") else cells
