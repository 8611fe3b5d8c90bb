"""Reading one pandas column as numbers or as levels, whatever its dtype."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.tables.schema import Level

_DIGITS_BY_BYTES = {2: (5, 4, 3), 4: (7,)}
_FEW_CELLS = 32
_PLAIN_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}


def plain(value: Any) -> Level:
    """A cell as a JSON scalar."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, bool | int | float | str) else str(value)


def level_text(level: object) -> str:
    """A level as people write it, so that 3, 3.0 and "3" agree."""
    level = plain(level)
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


class LevelFinder:
    """Finds a value among levels: by equality, or else by its text."""

    def __init__(self, levels: Sequence[object]) -> None:
        self._exact = {plain(level): position for position, level in enumerate(levels)}
        self._by_text = {level_text(level): position for position, level in enumerate(levels)}

    def __call__(self, value: object) -> int:
        """The level's position, or -1."""
        position = self._exact.get(plain(value))
        return self._by_text.get(level_text(value), -1) if position is None else position


@lru_cache(maxsize=1024, typed=True)
def _finder(*levels: Level) -> LevelFinder:
    return LevelFinder(levels)


def read_levels(column: pd.Series, levels: Sequence[Level]) -> Ints:
    """Each cell's position in `levels`; -1 where it is missing or not among them."""
    find = _finder(*levels)
    if len(column) <= _FEW_CELLS and column.dtype.kind in "OU":
        cells = column.array.tolist()  # For so few, finding the distinct ones costs more than it saves.
        if all(isinstance(cell, str) for cell in cells):
            return np.array([*map(find, cells)], dtype=np.int64)
    if column.dtype == np.float16:  # pandas has no index of these.
        column = column.astype(np.float32)
    try:
        codes, distinct = column.array.factorize()
    except (TypeError, NotImplementedError):  # A list or a dict cannot be hashed, and is no level either.
        codes, distinct = pd.factorize(column.astype(object).map(str, na_action="ignore"))
    positions: Ints = np.array([*map(find, distinct.tolist()), -1], dtype=np.int64)[codes]
    return positions


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """The NumPy dtype that holds a pandas dtype's values."""
    inner = dtype.subtype if isinstance(dtype, pd.SparseDtype) else getattr(dtype, "numpy_dtype", dtype)
    return inner if isinstance(inner, np.dtype) else np.dtype(object)


def is_narrow_float(holder: np.dtype[Any]) -> bool:
    return holder.kind == "f" and holder.itemsize < 8


def read_numbers(column: pd.Series) -> tuple[Floats, Bools]:
    """The cells as float64, and which of them hold something that is no number."""
    holder = numpy_dtype(column.dtype)
    if holder.kind in "biuf":
        cells = column.to_numpy() if column.dtype is holder else column.to_numpy(np.float64, na_value=np.nan)
        numbers = cells.astype(np.float64)
        numbers = _as_written(numbers, holder) if is_narrow_float(holder) else numbers
        return numbers, np.zeros(len(column), dtype=bool)
    cells = column.to_numpy(dtype=object)
    present = ~pd.isna(cells)
    numbers = np.full(len(cells), np.nan)
    numbers[present] = _read_objects(cells[present])
    return numbers, present & np.isnan(numbers)


def is_truth(cell: object) -> bool:
    return isinstance(cell, bool | np.bool_)


def truths_among(column: pd.Series) -> Bools:
    """Which cells are true or false."""
    if numpy_dtype(column.dtype).kind in "iuf":
        return np.zeros(len(column), dtype=bool)
    return np.fromiter(map(is_truth, column.to_numpy(dtype=object)), dtype=bool, count=len(column))


def _read_objects(cells: Any) -> Any:
    if pd.api.types.infer_dtype(cells) in _PLAIN_NUMBERS:
        with suppress(OverflowError):
            return cells.astype(np.float64)
    return [read_number(cell) for cell in cells]


def read_number(cell: Any) -> float:
    """The cell as a number, or NaN."""
    try:
        # Python reads "1_000" as a number, which no table means.
        return np.nan if isinstance(cell, str) and "_" in cell else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def as_read_back(numbers: Floats, holder: np.dtype[Any]) -> Floats:
    """What `read_numbers` gives once they have been stored: narrow floats round them."""
    if not is_narrow_float(holder):
        return numbers
    with np.errstate(over="ignore"):
        stored = _as_written(numbers.astype(holder).astype(np.float64), holder)
    return np.where(np.isfinite(stored), stored, numbers)


def _as_written(numbers: Floats, holder: np.dtype[Any]) -> Floats:
    """The short decimals that narrow floats stand for: 0.51, not 0.50999999."""
    stored, written = numbers.astype(holder), numbers
    for digits in _DIGITS_BY_BYTES[holder.itemsize]:
        short = round_significant(numbers, digits)
        written = np.where(short.astype(holder) == stored, short, written)
    return written


def round_significant(numbers: Floats, digits: int) -> Floats:
    """Round to significant digits, but never past the decimal point."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(np.abs(numbers))), 0, 22)
        return np.where(np.isfinite(numbers), np.rint(numbers * scale) / scale, numbers)
