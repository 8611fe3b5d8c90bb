"""One column of a table, in the dtype that the model was trained on, ready to take changed cells."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.arrays import Bools, Floats, Ints
from wayforward.tables.cells import is_narrow_float, level_text, numpy_dtype, read_number, read_numbers
from wayforward.tables.schema import Column, Feature, Level

_INTERVAL = re.compile(r"([(\[])(.+), (.+)([)\]])")
_CLOSED = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}
_WIDEST_DECIMAL = Context(prec=400)


def training_dtype(column: Column) -> Any:
    if column.categories is not None:
        return pd.CategoricalDtype(cells_of(column, column.categories), ordered=column.ordered)
    return _named_dtype(column.dtype)


@lru_cache(maxsize=256)
def _named_dtype(name: str) -> Any:
    if name == "string[pyarrow]":  # pandas prints one dtype so, and reads the name as another.
        return pd.ArrowDtype(pa.string())
    try:
        dtype = pd.api.types.pandas_dtype(name)
    except (TypeError, ValueError, NotImplementedError):
        return np.dtype(object)
    # Before pandas 3, "str" names a NumPy type that would turn a missing value into "nan".
    return np.dtype(object) if dtype.kind == "U" and isinstance(dtype, np.dtype) else dtype


@lru_cache(maxsize=64)
def _ends(holder: np.dtype[Any]) -> tuple[float, float]:
    """Of an integer dtype. As a float, the largest int64 would be one too many."""
    return float(np.iinfo(holder).min), float(np.floor(np.nextafter(np.iinfo(holder).max + 1.0, 0)))


def cells_of(column: Column, levels: Sequence[Level]) -> list[Any]:
    """Levels as the objects that the column holds."""
    if column.decimals:
        return [level if np.isnan(read_number(level)) else Decimal(str(level)) for level in levels]
    return [_interval(str(level)) for level in levels] if column.intervals else list(levels)


def _decimal(number: float, scale: int | None = None) -> Decimal:
    exact = Decimal(level_text(number))
    if scale is None or not exact.is_finite():
        return exact
    return exact.quantize(Decimal(1).scaleb(-scale), context=_WIDEST_DECIMAL)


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
    if first is second:
        return True
    # pandas calls two unordered categoricals equal whatever their order, but some models read the codes.
    if isinstance(first, pd.CategoricalDtype) and isinstance(second, pd.CategoricalDtype):
        return first.ordered == second.ordered and list(first.categories) == list(second.categories)
    return str(first) == str(second)


class Cells(ABC):
    """Hands out any rows of one column, with some cells changed.

    A cell that the training dtype cannot hold, such as a missing value among integers or 200 in int8, needs
    a wider dtype. Only the calls that include it get that dtype, so a strict model still serves the others.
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
        elif column.dtype not in ("category", str(source.dtype)):
            source = _converted(source, training_dtype(column))
        self._cells = _array(source)

    def take(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        return self._cells.take(rows)


def _converted(source: pd.Series, dtype: Any) -> pd.Series:
    """In that dtype, unless any cell would become another value."""
    cells, present = _objects(source), source.notna().to_numpy()
    try:
        converted = pd.Series(cells, dtype=object).astype(dtype)
        same = converted[present].tolist() == cells[present].tolist() and converted[~present].isna().all()
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        return source
    return converted if same else source


def _objects(source: pd.Series) -> Any:
    """A model that was trained on objects knows NaN, but not the `pandas.NA` of another dtype."""
    if source.dtype == np.dtype(object):
        return source.to_numpy()
    return np.where(source.isna(), np.nan, np.fromiter(source, dtype=object, count=len(source)))


class NumberCells(Cells):
    def __init__(self, source: pd.Series, column: Column, numbers: Floats, feature: Feature) -> None:
        self._dtype = training_dtype(column)
        self._feature, self._decimals = feature, column.decimals
        self._safe = _safe_range(numpy_dtype(self._dtype), feature)
        self._scale = column.packing.scale if column.packing and column.packing.form == "decimal" else None
        self._fits = None
        holder, same = numpy_dtype(source.dtype), _same_dtype(source.dtype, self._dtype)
        if same and self._dtype == np.dtype(object):
            same = _has_decimals(source) == column.decimals
        self._narrow = holder if is_narrow_float(holder) and not same else None
        self._numbers = source.to_numpy(np.float64, na_value=np.nan) if is_narrow_float(holder) else numbers
        if same:
            self._cells = _array(source)
        elif numpy_dtype(self._dtype).kind in "biuf":
            self._fits = holds(self._dtype, numbers, feature)
            self._cells = self._cast(np.where(self._fits, numbers, 0.0))
            long = self._fits & (np.abs(numbers) >= 2**53)
            if long.any() and holder.kind in "iu" and numpy_dtype(self._dtype).kind in "iu":
                self._cells[long] = source[long].tolist()  # As floats, these lost their last digits.
        else:
            self._cells = np.where(np.isnan(numbers), _objects(source), self._cast(numbers))

    def _as_stored(self, numbers: Floats) -> Floats:
        """The model must see what the user's own column holds: in float32, 0.51 is just under 0.51."""
        if self._narrow is None:
            return numbers
        return np.where(holds(self._narrow, numbers, self._feature), _stored(numbers, self._narrow), numbers)

    def _cast(self, numbers: Floats) -> Any:
        numbers = self._as_stored(numbers)
        if self._decimals:
            return np.array([_decimal(number, self._scale) for number in numbers.tolist()], object)
        if self._dtype == np.dtype(object):
            whole = self._feature.whole
            return np.array([int(n) if whole and n.is_integer() else n for n in numbers.tolist()], object)
        return _typed(numbers, self._dtype)

    def _outgrown(self, numbers: Floats) -> bool:
        if self._safe is None or (self._safe[0] <= numbers.min() and numbers.max() <= self._safe[1]):
            return False
        return not holds(self._dtype, numbers, self._feature).all()

    def _wide(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        numbers = np.where(changed, self._as_stored(values), self._numbers[rows])
        integers = _like(self._dtype, "int64")
        stays_whole = numpy_dtype(self._dtype).kind in "iu" and holds(integers, numbers).all()
        return _typed(numbers, integers) if stays_whole else numbers

    def take(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        if self._fits is not None and not self._fits[rows].all():
            return self._wide(rows, changed, values)
        cells = self._cells.take(rows)
        if len(new := values[changed]):
            if self._outgrown(new):
                return self._wide(rows, changed, values)
            cells[changed] = self._cast(new)
        return cells


def _safe_range(holder: np.dtype[Any], feature: Feature) -> tuple[float, float] | None:
    """Where a plan's numbers fit for sure. None if all do."""
    if is_narrow_float(holder):
        return feature.low, feature.high
    return _ends(holder) if holder.kind in "iu" else None


def _typed(numbers: Floats, dtype: Any) -> Any:
    return numbers.astype(dtype) if isinstance(dtype, np.dtype) else pd.Series(numbers).astype(dtype).array


def _stored(numbers: Floats, holder: np.dtype[Any]) -> Floats:
    with np.errstate(over="ignore"):
        return numbers.astype(holder).astype(np.float64)


def _has_decimals(source: pd.Series) -> bool:
    return source.dtype == np.dtype(object) and any(isinstance(cell, Decimal) for cell in source.to_numpy())


def holds(dtype: Any, numbers: Floats, feature: Feature | None = None) -> Bools:
    """Which numbers a numeric dtype can take. A narrow float takes them rounded.

    Beyond a `feature`'s training range, it takes only those that it can tell from the next increment.
    """
    holder = numpy_dtype(dtype)
    if feature is not None and is_narrow_float(holder):
        beyond = np.isfinite(numbers) & ((numbers < feature.low) | (numbers > feature.high))
        lost = np.abs(_stored(numbers, holder) - np.where(beyond, numbers, 0))
        return ~beyond | (lost < feature.increment / 2)
    if holder.kind == "f":
        return np.ones(len(numbers), dtype=bool)
    low, high = (0, 1) if holder.kind == "b" else _ends(holder)
    exact = (numbers == np.rint(numbers)) & (numbers >= low) & (numbers <= high)
    fits: Bools = exact if isinstance(dtype, np.dtype) else exact | np.isnan(numbers)
    return fits


class LevelCells(Cells):
    """Keeps the levels and then the rows' own cells in one array, so that a frame is one `take`."""

    def __init__(self, source: pd.Series, column: Column, levels: Sequence[Level], codes: Ints) -> None:
        known = codes >= 0
        if known.all():
            self._slots = codes
            self._pool, self._fits, self._wide = _pool_of_levels(column, *levels)
        else:
            self._slots = np.where(known, codes, len(levels) + np.cumsum(~known) - 1)
            others = [
                cell if isinstance(cell, Hashable) else str(cell)
                for cell in _objects(source[~known]).tolist()
            ]
            self._pool, self._fits, self._wide = _pool(column, [*cells_of(column, levels), *others])

    def take(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        slots = self._slots[rows]
        slots[changed] = values[changed]
        if self._wide is not None and not self._fits[slots].all():
            return self._wide.take(slots)
        if len(slots) == 1:  # For text, a slice takes a fifth of the time.
            return self._pool[slots[0] : slots[0] + 1].copy()
        return self._pool.take(slots)


class PooledCells(LevelCells):
    """The last level stands for many, so a row that has it shows its own cell, and no other can take it."""

    def __init__(self, source: pd.Series, column: Column, levels: Sequence[Level], codes: Ints) -> None:
        self._last = len(levels) - 1
        super().__init__(source, column, levels[:-1], np.where(codes == self._last, -1, codes))

    def take(self, rows: Ints, changed: Bools, values: Floats) -> Any:
        return super().take(rows, changed & (values != self._last), values)


def _pool(column: Column, objects: list[Any]) -> tuple[Any, Bools, Any]:
    """The cells in the training dtype, which of them it can hold, and all in a wider one if need be."""
    dtype, cells = training_dtype(column), np.fromiter(objects, dtype=object)
    fits = _fitting(dtype, cells)
    filled = cells.copy()
    filled[~fits] = next(iter(cells[fits]), None)
    return _array(pd.Series(filled, dtype=object).astype(dtype)), fits, _widened(dtype, cells, fits)


@lru_cache(maxsize=1024, typed=True)
def _pool_of_levels(column: Column, *levels: Level) -> tuple[Any, Bools, Any]:
    """Cached, since for a single row this would take longer than the model does."""
    return _pool(column, cells_of(column, levels))


def _fitting(dtype: Any, cells: Any) -> Bools:
    missing = pd.isna(cells)
    if isinstance(dtype, pd.CategoricalDtype):
        return np.array(missing | pd.Series(cells, dtype=object).isin(list(dtype.categories)))
    if isinstance(dtype, pd.IntervalDtype):
        alike = [isinstance(cell, pd.Interval) and cell.closed == dtype.closed for cell in cells]
        return np.array(alike | (missing & (dtype.subtype.kind == "f")))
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


def written_into(
    column: pd.Series, rows: Ints, changed: Bools, new: Any, feature: Feature, fitted: Column
) -> Any:
    """Rows of the user's column with `changed` cells taken from `new`, in its dtype if that holds them."""
    if _same_dtype(column.dtype, new.dtype) and column.dtype != np.dtype(object):
        if changed.all() and column.dtype == new.dtype:
            return new
        cells = _array(column).take(rows)
        cells[changed] = new[changed]
        return cells
    source = column.take(rows)
    fresh = pd.Series(new[changed], dtype=new.dtype)
    dtype = source.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = _with_categories(dtype, fresh, cells_of(fitted, fitted.public_categories))
    elif numpy_dtype(dtype).kind in "biuf":
        numbers, unreadable = read_numbers(fresh)
        if unreadable.any():
            dtype = np.dtype(object)
        else:
            fresh = pd.Series(numbers)
            dtype = dtype if holds(dtype, numbers, feature).all() else _wider_numbers(dtype, numbers)
    elif _has_decimals(source):
        cells = [_decimal(cell) if isinstance(cell, int | float) else cell for cell in fresh.tolist()]
        fresh = pd.Series(cells, dtype=object)
    elif dtype != np.dtype(object) and not isinstance(dtype, pd.IntervalDtype):
        fresh = fresh.astype(object).map(level_text)
    cells = _array(source.astype(dtype)).copy()
    cells[changed] = _array(fresh.astype(object).astype(dtype))
    return cells


def _with_categories(dtype: Any, fresh: pd.Series, public: list[Any]) -> Any:
    added = [cell for cell in fresh.unique() if cell not in dtype.categories]
    if not added:
        return dtype
    # The training list, where it will do, since a level added at the end would spoil an order.
    if set(public) >= {*dtype.categories, *added}:
        return pd.CategoricalDtype(public, dtype.ordered)
    return pd.CategoricalDtype([*dtype.categories, *added], dtype.ordered)


def _wider_numbers(dtype: Any, numbers: Floats) -> Any:
    whole = numpy_dtype(dtype).kind != "f" and holds(np.dtype("int64"), numbers).all()
    return _like(dtype, "int64" if whole else "float64")


def _like(dtype: Any, name: str) -> Any:
    """The dtype of that name in the same family: NumPy, nullable or Arrow."""
    if isinstance(dtype, pd.ArrowDtype):
        return pd.ArrowDtype(pa.type_for_alias(name))
    return pd.api.types.pandas_dtype(name if isinstance(dtype, np.dtype) else name.capitalize())
