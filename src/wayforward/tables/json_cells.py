"""Single cells as strict JSON. What JSON has no form for becomes `{"kind": value}`."""

import base64
import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wayforward.errors import DataError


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
