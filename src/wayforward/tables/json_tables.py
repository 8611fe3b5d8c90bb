"""Any kind of table as strict JSON, and back with its index and dtypes.

Numbers, text and categories are plain lists. Types that Arrow knows and JSON does not travel as Arrow data.
A single cell that JSON has no form for becomes `{"kind": value}`.
"""

import base64
import datetime as dt
import io
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.errors import DataError, SavedFileError, quoted
from wayforward.tables.frames import container_of
from wayforward.tables.numpy_frames import array_like, from_array

Json = dict[str, Any]

_TEXT = pd.Series([""]).dtype
_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def bytes_to_json(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def bytes_from_json(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _each(cells: Any) -> list[Any]:
    return [cell_to_json(cell) for cell in cells]


def _back(cells: Any) -> list[Any]:
    return [cell_from_json(cell) for cell in cells]


def _moment(cell: dt.datetime) -> list[Any]:
    return [cell.isoformat(), getattr(cell.tzinfo, "key", None)]


def _zoned(moment: Any, zone: str | None) -> Any:
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


# A subclass comes before its base.
_KINDS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "na": (type(pd.NA), lambda _: None, lambda _: pd.NA),
    "nat": (type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "decimal": (Decimal, str, Decimal),
    "complex": (complex, repr, complex),
    "bytes": (bytes, bytes_to_json, bytes_from_json),
    "uuid": (UUID, str, UUID),
    "timestamp": (pd.Timestamp, _moment, lambda kept: _zoned(pd.Timestamp(kept[0]), kept[1])),
    "datetime": (dt.datetime, _moment, lambda kept: _zoned(dt.datetime.fromisoformat(kept[0]), kept[1])),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": (pd.Timedelta, pd.Timedelta.isoformat, pd.Timedelta),
    "timedelta": (
        dt.timedelta,
        lambda cell: [cell.days, cell.seconds, cell.microseconds],
        lambda kept: dt.timedelta(*kept),
    ),
    "period": (pd.Period, lambda cell: [str(cell), cell.freqstr], lambda kept: pd.Period(*kept)),
    "interval": (
        pd.Interval,
        lambda cell: _each([cell.left, cell.right, cell.closed]),
        lambda kept: pd.Interval(*_back(kept)),
    ),
    "list": (list, _each, _back),
    "tuple": (tuple, _each, lambda kept: tuple(_back(kept))),
    "set": (set, lambda cell: sorted(_each(cell), key=str), lambda kept: set(_back(kept))),
    "dict": (dict, lambda cell: _each(cell.items()), lambda kept: dict(_back(kept))),
    "array": (
        np.ndarray,
        lambda cell: _each([cell.tolist(), cell.dtype.str]),
        lambda kept: np.array(*_back(kept)),
    ),
}


def cell_to_json(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = pd.Series([cell]).iloc[0] if cell.dtype.kind in "mM" else cell.item()
    if cell is None or isinstance(cell, int | str) or (isinstance(cell, float) and math.isfinite(cell)):
        return cell
    for name, (kind, write, _) in _KINDS.items():
        if isinstance(cell, kind):
            return {name: write(cell)}
    raise DataError(f"a cell is a {type(cell).__name__}")


def cell_from_json(cell: Any) -> Any:
    if not isinstance(cell, dict):
        return cell
    ((name, kept),) = cell.items()
    return _KINDS[name][2](kept)


def table_to_json(table: Any) -> Json:
    container = container_of(table)
    if container == "pandas":
        return {"kind": "pandas", **_frame_to_json(table)}
    if container == "arrow":
        return {"kind": "batch" if isinstance(table, pa.RecordBatch) else "arrow", "ipc": _to_ipc(table)}
    if container == "polars":
        if objects := [name for name, dtype in table.schema.items() if type(dtype).__name__ == "Object"]:
            raise _unwritable(objects[0], "it holds Python objects")
        # The newer layout of text can bring along that of the table which these rows were taken from.
        stream = table.write_ipc_stream(None, compat_level=_polars().CompatLevel.oldest())
        return {"kind": "polars", "ipc": bytes_to_json(stream.getvalue())}
    dtype = [[name, table.dtype[name].str] for name in table.dtype.names or ()] or table.dtype.str
    return {"kind": "numpy", "dtype": dtype, **_frame_to_json(from_array(table, None))}


def table_from_json(kept: Json) -> Any:
    kind = kept["kind"]
    if kind == "pandas":
        return _frame_from_json(kept)
    if kind == "numpy":
        dtype = kept["dtype"] if isinstance(kept["dtype"], str) else list(map(tuple, kept["dtype"]))
        return array_like(np.empty(0, dtype), _frame_from_json(kept))
    if kind == "polars":
        return _polars().read_ipc_stream(io.BytesIO(bytes_from_json(kept["ipc"])))
    table = _from_ipc(kept["ipc"])
    if kind == "arrow":
        return table
    return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)


def _polars() -> Any:
    try:
        import polars
    except ImportError:
        raise SavedFileError("This result holds Polars tables. Install polars to read it.") from None
    return polars


def _unwritable(name: object, cause: object) -> DataError:
    return DataError(f"{quoted(name)} cannot be written as JSON: {cause}. Explain the rows without it.")


def _to_ipc(table: Any) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return bytes_to_json(sink.getvalue().to_pybytes())


def _from_ipc(text: str) -> Any:
    table = pa.ipc.open_stream(bytes_from_json(text)).read_all()
    table.validate(full=True)
    return table


def _frame_to_json(frame: pd.DataFrame) -> Json:
    return {
        "index": _index_to_json(frame.index),
        "names": _index_to_json(frame.columns),
        "columns": [_named_to_json(cells) for _, cells in frame.items()],
    }


def _frame_from_json(kept: Json) -> pd.DataFrame:
    index = _index_from_json(kept["index"])
    frame = pd.DataFrame(dict(enumerate(map(_column_from_json, kept["columns"]))), pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(_index_from_json(kept["names"]), axis=1)


def _index_to_json(index: pd.Index) -> Json:
    if isinstance(index, pd.RangeIndex):
        return {"range": [index.start, index.stop, index.step], "name": cell_to_json(index.name)}
    if isinstance(index, pd.MultiIndex):
        return {"levels": [_index_to_json(index.get_level_values(at)) for at in range(index.nlevels)]}
    spaced = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None
    return _named_to_json(pd.Series(index, dtype=index.dtype)) | ({"freq": index.freqstr} if spaced else {})


def _index_from_json(kept: Json) -> pd.Index:
    if "levels" in kept:
        return pd.MultiIndex.from_arrays([_index_from_json(level) for level in kept["levels"]])
    name = cell_from_json(kept["name"])
    if "range" in kept:
        return pd.RangeIndex(*kept["range"], name=name)
    cells = _column_from_json(kept)
    index = pd.Index(cells, dtype=cells.dtype, tupleize_cols=False).rename(name)
    return _spaced(index, kept["freq"]) if "freq" in kept else index


def _spaced(index: pd.Index, freq: str) -> pd.Index:
    try:
        return type(index)(index, freq=freq)
    except ValueError:  # Its name does not describe a custom calendar, and the dates are all there.
        return index


def _named_to_json(cells: pd.Series) -> Json:
    try:
        return {"name": cell_to_json(cells.name), **_column_to_json(cells)}
    except (DataError, pa.ArrowException) as error:
        raise _unwritable("The index" if cells.name is None else cells.name, error) from None


def _column_to_json(cells: pd.Series) -> Json:
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories, codes = _index_to_json(dtype.categories), cells.array.codes.tolist()
        return {"dtype": "category", "categories": categories, "ordered": bool(dtype.ordered), "codes": codes}
    if isinstance(dtype, pd.SparseDtype):
        dense = _column_to_json(pd.Series(cells.array.to_dense(), dtype=dtype.subtype))
        return {"dtype": "sparse", "fill": cell_to_json(dtype.fill_value), "dense": dense}
    if isinstance(dtype, pd.ArrowDtype):
        return {"dtype": "arrow", "ipc": _to_ipc(pa.table({"cells": pa.array(cells.array)}))}
    if dtype == np.dtype(object):
        return {"dtype": "object", "values": [cell_to_json(cell) for cell in cells.tolist()]}
    if isinstance(dtype, pd.StringDtype):
        name = f"string[{dtype.storage}]" if dtype.na_value is pd.NA else "str"
    elif isinstance(cells.array, _MASKED) or (isinstance(dtype, np.dtype) and dtype.kind in "biufc"):
        name = dtype.name
    else:
        table = pa.Table.from_pandas(cells.to_frame("cells"), preserve_index=False)
        return {"dtype": "pandas", "ipc": _to_ipc(table)}
    pairs = zip(cells.tolist(), cells.isna().tolist(), strict=True)
    return {"dtype": name, "values": [None if missing else cell_to_json(cell) for cell, missing in pairs]}


def _column_from_json(kept: Json) -> pd.Series:
    dtype = kept["dtype"]
    if dtype == "category":
        categories = _index_from_json(kept["categories"])
        return pd.Series(pd.Categorical.from_codes(kept["codes"], categories, ordered=kept["ordered"]))
    if dtype == "sparse":
        dense = _column_from_json(kept["dense"])
        return dense.astype(pd.SparseDtype(dense.dtype, cell_from_json(kept["fill"])))
    if dtype == "arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(_from_ipc(kept["ipc"])["cells"]))
    if dtype == "pandas":
        return _from_ipc(kept["ipc"]).to_pandas()["cells"]
    cells = np.fromiter(map(cell_from_json, kept["values"]), dtype=object, count=len(kept["values"]))
    return pd.Series(cells, dtype=object).astype(_TEXT if dtype == "str" else dtype)
