"""One column of a table, in the dtype that the model was trained on, ready to take changed cells."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.tables.cells import level_text, numpy_dtype, read_numbers
from wayforward.tables.schema import Column, Level

_INTERVAL = re.compile(r"([(\[])(.+), (.+)([)\]])")
_CLOSED = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}


def training_dtype(column: Column) -> Any:
    if column.categories is not None:
        return pd.CategoricalDtype(cells_of(column, column.categories), ordered=column.ordered)
    try:
        dtype = pd.api.types.pandas_dtype(column.dtype)
    except (TypeError, NotImplementedError):
        return np.dtype(object)
    # Before pandas 3, "str" names a NumPy type that would turn a missing value into "nan".
    return np.dtype(object) if dtype.kind == "U" and isinstance(dtype, np.dtype) else dtype


def cells_of(column: Column, levels: Sequence[Level]) -> list[Any]:
    """Levels as the objects that the column holds."""
    return [_interval(str(level)) for level in levels] if column.intervals else list(levels)


def _interval(text: str) -> Any:
    match = _INTERVAL.fullmatch(text)
    if match is None:
        return text
    opening, left, right, closing = match.groups()
    ends = [int(end) if end.lstrip("-").isdigit() else float(end) for end in (left, right)]
    return pd.Interval(*ends, closed=_CLOSED[opening + closing])


def _array(series: pd.Series) -> Any:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _same_dtype(first: Any, second: Any) -> bool:
    # pandas calls two unordered categoricals equal whatever their order, but some models read the codes.
    if isinstance(first, pd.CategoricalDtype) and isinstance(second, pd.CategoricalDtype):
        return first.ordered == second.ordered and list(first.categories) == list(second.categories)
    return str(first) == str(second)


class Cells(ABC):
    """Hands out any rows of one column, with some cells changed.

    A cell that the training dtype cannot hold, such as a missing value among integers, needs a wider dtype.
    Only the calls that include its row get that dtype, so a strict model still serves the other rows.
    """

    @abstractmethod
    def take(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        """A new array of those rows, with the encoded `values` wherever `changed`."""


class OpaqueCells(Cells):
    def __init__(self, source: pd.Series, column: Column) -> None:
        if column.categories is not None and not _same_dtype(source.dtype, dtype := training_dtype(column)):
            added = [cell for cell in source.dropna().unique() if cell not in dtype.categories]
            source = source.astype(object).astype(
                pd.CategoricalDtype([*dtype.categories, *added], dtype.ordered)
            )
        self._cells = _array(source)

    def take(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        return self._cells.take(rows)


class NumberCells(Cells):
    def __init__(self, source: pd.Series, column: Column, numbers: Floats, *, whole: bool) -> None:
        self._dtype = training_dtype(column)
        self._whole = whole
        self._fits = None
        holder, same = numpy_dtype(source.dtype), _same_dtype(source.dtype, self._dtype)
        self._narrow = holder if holder.kind == "f" and holder.itemsize < 8 and not same else None
        self._numbers = self._as_stored(numbers)
        if same:
            self._cells = _array(source)
        elif numpy_dtype(self._dtype).kind in "biuf":
            self._fits = holds(self._dtype, numbers)
            self._cells = self._cast(np.where(self._fits, numbers, 0.0))
        else:
            self._cells = np.where(np.isnan(numbers), source.to_numpy(dtype=object), self._cast(numbers))

    def _as_stored(self, numbers: Floats) -> Floats:
        """The model must see what the user's own column holds: in float32, 0.51 is just under 0.51."""
        return numbers if self._narrow is None else numbers.astype(self._narrow).astype(np.float64)

    def _cast(self, numbers: Floats) -> Any:
        numbers = self._as_stored(numbers)
        if self._dtype == np.dtype(object):
            return np.array(
                [int(n) if self._whole and n.is_integer() else n for n in numbers.tolist()], object
            )
        if isinstance(self._dtype, np.dtype):
            return numbers.astype(self._dtype)
        return pd.Series(numbers).astype(self._dtype).array

    def take(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        if self._fits is not None and not self._fits[rows].all():
            return np.where(changed, self._as_stored(values), self._numbers[rows])
        cells = self._cells.take(rows)
        if changed.any():
            cells[changed] = self._cast(values[changed])
        return cells


def holds(dtype: Any, numbers: Floats) -> Bools:
    """Which numbers a numeric dtype can take. A narrow float takes any, rounded."""
    holder = numpy_dtype(dtype)
    if holder.kind == "f":
        return np.ones(len(numbers), dtype=bool)
    low, high = (0, 1) if holder.kind == "b" else (np.iinfo(holder).min, np.iinfo(holder).max)
    exact = (numbers == np.rint(numbers)) & (numbers >= low) & (numbers <= high)
    fits: Bools = exact if isinstance(dtype, np.dtype) else exact | np.isnan(numbers)
    return fits


class LevelCells(Cells):
    """Keeps the levels and then the rows' own cells in one array, so that a frame is one `take`."""

    def __init__(self, source: pd.Series, column: Column, levels: Sequence[Level], codes: Ints) -> None:
        dtype = training_dtype(column)
        known = codes >= 0
        others = [] if known.all() else source[~known].tolist()
        others = [cell if isinstance(cell, Hashable) else str(cell) for cell in others]
        cells = np.fromiter([*cells_of(column, levels), *others], dtype=object)
        self._slots = np.where(known, codes, len(levels) + np.cumsum(~known) - 1)
        self._fits = _fitting(dtype, cells)
        self._wide = _widened(dtype, cells, self._fits)
        filled = cells.copy()
        filled[~self._fits] = next(iter(cells[self._fits]), None)
        self._pool = _array(pd.Series(filled, dtype=object).astype(dtype))

    def take(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        slots = self._slots[rows]
        slots[changed] = values[changed]
        if self._wide is not None and not self._fits[slots].all():
            return self._wide.take(slots)
        return self._pool.take(slots)


def _fitting(dtype: Any, cells: Any) -> Bools:
    missing = pd.isna(cells)
    if isinstance(dtype, pd.CategoricalDtype):
        return np.array(missing | pd.Series(cells, dtype=object).isin(list(dtype.categories)))
    if numpy_dtype(dtype).kind not in "biuf":
        return np.array(missing | [dtype == np.dtype(object) or isinstance(cell, str) for cell in cells])
    numeric = np.array([isinstance(cell, int | float | np.number | np.bool_) for cell in cells], dtype=bool)
    return np.array((numeric | missing) & holds(dtype, np.where(numeric, cells, np.nan).astype(float)))


def _widened(dtype: Any, cells: Any, fits: Bools) -> Any:
    if fits.all():
        return None
    if isinstance(dtype, pd.CategoricalDtype):
        added = dict.fromkeys(cells[~fits])
        return pd.Categorical(cells, categories=[*dtype.categories, *added], ordered=dtype.ordered)
    if numpy_dtype(dtype).kind in "iu" and not any(isinstance(cell, str) for cell in cells):
        return pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce").to_numpy(float, na_value=np.nan)
    return cells


def written_into(source: pd.Series, changed: Bools, new: Any) -> Any:
    """The user's own column with the `changed` cells taken from `new`, in its dtype if that can hold them."""
    if _same_dtype(source.dtype, new.dtype) and source.dtype != np.dtype(object):
        cells = _array(source).copy()
        cells[changed] = new[changed]
        return cells
    fresh = pd.Series(new[changed], dtype=new.dtype)
    dtype = source.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = _with_categories(dtype, fresh)
    elif numpy_dtype(dtype).kind in "biuf":
        numbers, unreadable = read_numbers(fresh)
        if unreadable.any():
            dtype = np.dtype(object)
        else:
            fresh = pd.Series(numbers)
            dtype = dtype if holds(dtype, numbers).all() else _wider_numbers(dtype, numbers)
    elif dtype != np.dtype(object):
        fresh = fresh.astype(object).map(level_text)
    cells = _array(source.astype(dtype)).copy()
    cells[changed] = _array(fresh.astype(object).astype(dtype))
    return cells


def _with_categories(dtype: Any, fresh: pd.Series) -> Any:
    added = [cell for cell in fresh.unique() if cell not in dtype.categories]
    if not added:
        return dtype
    # The training list, where it will do, since a level added at the end would spoil an order.
    if isinstance(fresh.dtype, pd.CategoricalDtype) and dtype.categories.isin(fresh.dtype.categories).all():
        return pd.CategoricalDtype(fresh.dtype.categories, dtype.ordered)
    return pd.CategoricalDtype([*dtype.categories, *added], dtype.ordered)


def _wider_numbers(dtype: Any, numbers: Floats) -> Any:
    name = "int64" if holds(np.dtype("int64"), numbers).all() else "float64"
    return pd.api.types.pandas_dtype(name if isinstance(dtype, np.dtype) else name.capitalize())
