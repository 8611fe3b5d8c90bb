"""Arrow tables and Polars frames, to and from pandas.

Columns stay Arrow-backed, so that nothing is copied, integers keep their nulls, and a null is not a NaN.
Only a Polars Enum becomes a pandas categorical, which is how it is told from a Categorical on the way out.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.arrays import Ints
from wayforward.tables.packing import categorical_of


def from_arrow(table: Any) -> pd.DataFrame:
    return _frame([_backed(cells) for cells in table.columns], table.schema.names, table.num_rows)


def from_polars(frame: Any) -> pd.DataFrame:
    return _frame([_from_polars(cells) for cells in frame.get_columns()], frame.columns, frame.height)


def _frame(arrays: list[Any], names: list[str], n_rows: int) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(arrays)), index=pd.RangeIndex(n_rows), copy=False)
    frame.columns = names  # Set afterwards, since Arrow lets a name repeat.
    return frame


def _without_views(cells: Any) -> Any:
    """Few of Arrow's own functions take string views."""
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def _backed(cells: Any) -> Any:
    return pd.arrays.ArrowExtensionArray(_without_views(cells))


def _from_polars(cells: Any) -> Any:
    kind = type(cells.dtype).__name__
    if kind in ("Object", "Int128", "UInt128"):  # Arrow has no such types.
        return pd.Series(cells.to_list(), dtype=object)
    if kind == "Enum":
        codes = cells.to_physical().to_arrow().cast(pa.int64())
        labels = cells.dtype.categories.to_arrow()
        return categorical_of(pa.DictionaryArray.from_arrays(codes, labels))
    return _backed(cells.to_arrow())


def _arrow_column(cells: pd.Series) -> Any:
    return pa.array(cells.array if isinstance(cells.dtype, pd.ArrowDtype) else cells)


def to_arrow(frame: pd.DataFrame) -> Any:
    return pa.table([_arrow_column(cells) for _, cells in frame.items()], names=list(map(str, frame.columns)))


def to_polars(frame: pd.DataFrame) -> Any:
    import polars as pl

    return pl.DataFrame([_polars_column(cells) for _, cells in frame.items()])


def _polars_column(cells: pd.Series) -> Any:
    import polars as pl

    name = str(cells.name)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        labels = pl.Enum(list(map(str, cells.dtype.categories)))
        codes = np.asarray(cells.array.codes)
        return pl.Series(name, labels.categories, dtype=labels).gather(
            pl.Series(pa.array(codes, mask=codes < 0))
        )
    try:
        return pl.Series(name, _arrow_column(cells))
    except (pa.ArrowException, OverflowError):
        return pl.Series(name, cells.tolist(), strict=False)


def arrow_rows(table: Any, rows: Ints, changed: pd.DataFrame, positions: Collection[int]) -> Any:
    """Those rows of the user's table or batch, with the columns at `positions` taken from `changed`."""
    columns, schema = [], table.schema
    for position, own in enumerate(table.columns):
        if position in positions:
            cells = _arrow_column(changed.iloc[:, position])
        else:
            cells = _without_views(own).take(rows)
        columns.append(cells.cast(own.type) if pa.types.is_string_view(own.type) else cells)
        schema = schema.set(position, schema.field(position).with_type(columns[-1].type))
    if isinstance(table, pa.RecordBatch):
        whole = [one.combine_chunks() if isinstance(one, pa.ChunkedArray) else one for one in columns]
        return pa.record_batch(whole, schema=schema)
    return pa.table(columns, schema=schema)


def polars_rows(frame: Any, rows: Ints, changed: pd.DataFrame, positions: Collection[int]) -> Any:
    """Those rows of the user's frame, with the columns at `positions` taken from `changed`."""
    columns = [_polars_column(changed.iloc[:, position]) for position in positions]
    return frame[rows].with_columns([_as_before(cells, frame.schema[cells.name]) for cells in columns])


def _as_before(cells: Any, dtype: Any) -> Any:
    """Arrow carries neither 128-bit integers nor which set of categories a Categorical belongs to."""
    kind = type(dtype).__name__
    lost = kind == "Categorical" or (kind in ("Int128", "UInt128") and cells.dtype.is_integer())
    return cells.cast(dtype) if lost else cells
