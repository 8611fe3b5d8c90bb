"""Rows given as plain Python values: a dict, a Series, or a list of dicts or of lists."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import DataError
from wayforward.tables.numpy_frames import from_array

_MANY = (list, tuple, range, np.ndarray, pd.Series)


def from_series(row: pd.Series) -> pd.DataFrame:
    """The row keeps its name as the index."""
    frame = row.to_frame().T
    return _typed(frame) if row.dtype == np.dtype(object) else frame


def from_mapping(cells: Mapping[Any, Any]) -> pd.DataFrame:
    """One row or, if every value is a list, whole columns."""
    if not cells or not all(isinstance(value, _MANY) for value in cells.values()):
        return from_list([cells], None)
    if len(lengths := {len(value) for value in cells.values()}) > 1:
        raise DataError(f"The columns differ in length, from {min(lengths)} to {max(lengths)} cells.")
    return pd.DataFrame({name: _column(list(values)) for name, values in cells.items()})


def from_list(rows: Sequence[Any], names: Sequence[int | str] | None) -> pd.DataFrame:
    if not rows:
        return pd.DataFrame(columns=names)
    if all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        columns = {key: _column([row.get(key) for row in rows]) for key in keys}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)))
    shapes = {len(row) if isinstance(row, _MANY) else None for row in rows}
    if len(shapes) > 1 or any(isinstance(row, Mapping | pd.Series) for row in rows):
        raise DataError("The rows of a list must all be dicts, or all be lists of the same length.")
    return _typed(from_array(np.array(rows, dtype=object), names))


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {position: _column(cells.tolist()) for position, (_, cells) in enumerate(frame.items())}
    typed = pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))
    return typed.set_axis(frame.index).set_axis(frame.columns, axis=1)


def _column(values: list[Any]) -> pd.Series:
    cells = pd.Series(values, dtype=object)
    if not cells.hasnans or pd.api.types.infer_dtype(cells) != "integer":
        return cells.infer_objects()
    # As floats, which pandas would make them, long integers lose their last digits.
    try:
        return cells.astype("Int64")
    except (OverflowError, TypeError):
        return cells
