"""The kinds of table that users pass: converted once on entry, and given back in kind."""

import sys
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.arrays import Ints
from wayforward.errors import DataError
from wayforward.tables import arrow_frames, numpy_frames, python_rows
from wayforward.tables.schema import Container

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # Before pandas 3.
    create_dataframe_from_blocks = None


def _is_polars(table: Any, kind: str) -> bool:
    polars = sys.modules.get("polars")  # Nobody has a Polars frame without having imported it.
    return polars is not None and isinstance(table, getattr(polars, kind))


def collected(table: Any) -> Any:
    """A lazy Polars frame, run once; anything else as it is."""
    return table.collect() if _is_polars(table, "LazyFrame") else table


def container_of(table: Any) -> Container:
    if isinstance(table, np.ndarray):
        return "numpy" if table.dtype.names is None else "structured"
    if isinstance(table, pa.Table | pa.RecordBatch):
        return "arrow"
    return "polars" if _is_polars(table, "DataFrame") or _is_polars(table, "LazyFrame") else "pandas"


def as_pandas(table: Any, names: Sequence[int | str] | None = None) -> pd.DataFrame:
    """`names` are given, by position, to columns that have none."""
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, np.ndarray):
        return numpy_frames.from_array(table, names)
    if container_of(table) == "polars":
        return arrow_frames.from_polars(collected(table))
    if container_of(table) == "arrow":
        return arrow_frames.from_arrow(table)
    if isinstance(table, pd.Series):
        return python_rows.from_series(table)
    if isinstance(table, Mapping):
        return python_rows.from_mapping(table)
    if isinstance(table, list | tuple):
        return python_rows.from_list(table, names)
    raise DataError(
        "Expected a pandas or Polars DataFrame, an Arrow table, a NumPy array, a list of dicts, or one row "
        f"as a dict or a pandas Series, not a {type(table).__name__}."
    )


def frame_of(columns: Mapping[Any, Any], index: pd.Index) -> pd.DataFrame:
    """A frame that holds those very arrays, in their own dtypes. Each must be as long as the index."""
    header = _header(*columns)
    if create_dataframe_from_blocks is None:
        numbered = {at: as_it_is(cells, index) for at, cells in enumerate(columns.values())}
        frame = pd.DataFrame(numbered, index=index, copy=False)
        frame.columns = header.copy(deep=True)  # This pandas lets the names be written over in place.
        return frame
    places = np.arange(len(columns))[:, None]
    blocks = list(zip(map(_block, columns.values()), places, strict=True))
    return create_dataframe_from_blocks(blocks, index, header.view())


def _block(cells: Any) -> Any:
    return np.asarray(cells)[None] if type(cells) in (np.ndarray, pd.arrays.NumpyExtensionArray) else cells


def as_it_is(cells: Any, index: pd.Index) -> Any:
    """pandas would turn a bare object array of strings or dates into a dtype of its own."""
    return (
        pd.Series(cells, index=index, dtype=object, copy=False) if cells.dtype == np.dtype(object) else cells
    )


@lru_cache(maxsize=64, typed=True)
def _header(*names: int | str) -> pd.Index:
    """Cached, since inferring its dtype costs as much as the rest of a short frame."""
    return pd.Index(list(names))


def to_container(frame: pd.DataFrame, container: Container) -> Any:
    """A pandas frame as that kind of table. Its index is dropped."""
    if container == "pandas":
        return frame
    if container == "numpy":
        return frame.to_numpy()
    if container == "structured":
        return numpy_frames.to_structured(frame)
    return arrow_frames.to_arrow(frame) if container == "arrow" else arrow_frames.to_polars(frame)


def in_kind(original: Any, rows: Ints, ends: pd.DataFrame, changed: Collection[str]) -> Any:
    """`ends`, which is those `rows` of `original` with the `changed` columns edited, as its kind of table."""
    container = container_of(original)
    if container == "pandas":
        return ends
    if container in ("numpy", "structured"):
        return numpy_frames.array_like(original, ends)
    positions = [position for position, name in enumerate(ends.columns) if name in changed]
    take = arrow_frames.arrow_rows if container == "arrow" else arrow_frames.polars_rows
    return take(original, rows, ends, positions)


def like(given: Any, frame: pd.DataFrame) -> Any:
    """A table of answers, in Polars or Arrow if the rows were. As an array it would be of little use."""
    if (container := container_of(given)) not in ("polars", "arrow"):
        return frame
    # Before pandas 3, text with no cells has no type to convert.
    text_columns = frame.columns[frame.dtypes == np.dtype(object)]
    return to_container(frame.astype(dict.fromkeys(text_columns, "string")), container)
