"""Typed text as the cells of a fitted column, whether it comes from a file or a request."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import DataError, listing, quoted
from wayforward.files.numbers import (
    is_missing,
    may_be_missing,
    narrowed,
    read_number,
    read_scalars,
    scalar,
    unread,
)
from wayforward.tables.cells import LevelFinder, level_text, numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.schema import Column, Feature, Kind, Level
from wayforward.tables.spelling import Spellings, trimmed


class CellDecoder:
    """Reads one cell, or a column of them, as what the fitted column holds."""

    def __init__(
        self, feature: Feature, column: Column, *, mark: str | None = None, tidy: bool = False
    ) -> None:
        """`mark` is the decimal mark, where it is known. `tidy` trims free text and finds the gaps in it."""
        self._name, self._mark, self._truths = quoted(column.name), mark, not feature.refuses_truths
        self._codes = [code for code in feature.special if isinstance(code, str)]
        self._find_code = Spellings(self._codes).find
        # A reader leaves what it cannot read as text, and `_fault` says whether and why that is unusable.
        self._read: Callable[[Any], Any] | None = None
        self._fault: Callable[[str], str | None] = lambda text: None
        if _levels_of(feature, column):
            levels = _LevelReader(feature, column, mark)
            self._read, self._fault = levels, levels.fault
        elif holds_numbers(feature, column):
            self._read, self._fault = self._number, self._number_fault
        elif holds_dates(feature, column):
            self._read = moment_reader(training_dtype(column))
            self._fault = lambda text: "not a date such as 2024-01-31"
        elif tidy:
            self._read = _padded_text if column.labels == "padded" else free_text

    def __call__(self, cell: Any) -> Any:
        """Raises a `DataError` that says why the cell cannot be read."""
        value = cell if self._read is None else self._read(cell)
        if isinstance(value, str) and (reason := self._fault(value)):
            raise DataError(f"{self._name} is {quoted(cell)}, {reason}.")
        return value

    def column(self, cells: pd.Series) -> tuple[pd.Series, dict[int, str]]:
        """The values, and the problem with each cell that cannot be read, by its index."""
        if self._read is None:
            return cells, {}
        if self._read == self._number and self._mark:
            values = numbers_and_codes(cells, self._mark, self._codes, truths=self._truths)
        else:
            values = mapped(cells, self._read)
        texts = unread(values)
        reasons = {text: reason for text in texts.unique() if (reason := self._fault(text))}
        faulty = texts[texts.isin(list(reasons))].items()
        return values, {line: f"{self._name} is {quoted(text)}, {reasons[text]}." for line, text in faulty}

    def _number(self, cell: Any) -> Any:
        if isinstance(cell, str) and (code := self._find_code(cell)) is not None:
            return code
        return _scalar(cell, self._mark, truths=self._truths)

    def _number_fault(self, text: str) -> str | None:
        if text in self._codes:
            return None
        if self._mark is None and _in_doubt(text):
            return f"which could be {read_number(text, '.')} or {read_number(text, ',')}"
        return "not a number"


def _scalar(cell: Any, mark: str | None, *, truths: bool) -> Any:
    doubtful = mark is None and isinstance(cell, str) and _in_doubt(cell)
    return cell if doubtful else scalar(cell, mark or ".", truths=truths)


def _in_doubt(text: str) -> bool:
    """With no word on the decimal mark it is a point, but the comma of 1,234 could be one too."""
    return "," in text and None not in (read_number(text, "."), read_number(text, ","))


def numbers_and_codes(cells: pd.Series, mark: str, codes: Sequence[str], *, truths: bool) -> pd.Series:
    """A column of numbers, with those words for its special codes. Other text stays as it is."""
    values = read_scalars(cells, mark, truths=truths)
    if not codes:
        return values
    found = mapped(cells.map(str), Spellings(codes).find)
    return values.astype(object).mask(found.notna(), found.astype(object))


def mapped(cells: pd.Series, read: Callable[[Any], Any]) -> pd.Series:
    """Reads each distinct cell once."""
    codes, distinct = pd.factorize(cells)
    gap = [math.nan] if (codes < 0).any() else []
    values = pd.Series(np.fromiter([*map(read, distinct), *gap], dtype=object), dtype=object)
    return narrowed(values).take(codes).set_axis(cells.index)


def holds_numbers(feature: Feature, column: Column) -> bool:
    if feature.kind is Kind.NUMBER or feature.has_dummies:
        return True
    if levels := (*feature.levels, *column.public_categories):
        return not any(isinstance(level, str) for level in levels)
    return column.labels == "numbers" or numpy_dtype(training_dtype(column)).kind in "biuf"


def holds_dates(feature: Feature, column: Column) -> bool:
    return feature.kind is Kind.OPAQUE and training_dtype(column).kind == "M"


def _levels_of(feature: Feature, column: Column) -> tuple[Level, ...]:
    """Every value that the column is known to take. A column of numbers or free text has none."""
    levels = () if feature.has_dummies else (*feature.levels, *column.public_categories)
    return (*levels, *feature.special) if levels else ()


class _LevelReader:
    """Reads a cell as the fitted level that it spells."""

    def __init__(self, feature: Feature, column: Column, mark: str | None) -> None:
        levels, self._mark, self._pool = _levels_of(feature, column), mark, feature.pool
        rare = [feature.levels[code] for code in feature.rare]
        self._examples = [level for level in dict.fromkeys(levels) if level not in rare]
        self._by_text = {level_text(level): level for level in levels}
        self._levels, self._find, self._known = levels, LevelFinder(levels), Spellings(self._by_text)
        words = [level for level in levels if isinstance(level, str)]
        self._is_text = bool(words)
        self._padded = any(word != trimmed(word) for word in words)

    def __call__(self, cell: Any) -> Any:
        if (position := self._find(cell)) >= 0:
            return self._levels[position]  # In one column, pandas would take true and 1 for the same cell.
        if (own := self._pooled(text := level_text(cell))) is not None:
            return own
        if (found := self._known.find(text)) is not None:
            return self._by_text[found]
        if not self._is_text:
            return _scalar(cell, self._mark, truths=True)
        if may_be_missing(trimmed(text)):
            return math.nan
        # A model that knows " Private" may also know a " State" that no training row had.
        return text if self._padded else trimmed(text)

    def _pooled(self, text: str) -> str | None:
        spellings = (text,) if trimmed(text) in self._by_text else (text, trimmed(text))
        return None if self._pool is None else next(filter(self._pool.has, spellings), None)

    def fault(self, text: str) -> str | None:
        """Why text that was read cannot be used. A level that is really new can."""
        if text in self._by_text or self._pooled(text) is not None:
            return None
        if not self._is_text:
            return f"not a value such as {listing(self._examples)}"
        rivals = self._known.candidates(text) or _with_zeros(text, self._by_text)
        return f"which could stand for {listing(rivals)}" if rivals else None


def _with_zeros(text: str, levels: dict[str, Level]) -> list[str]:
    """A spreadsheet turns the code 007 into 7, which the model would take for a new code."""
    return [level for level in levels if level.lstrip("0") == text.lstrip("0")] if text.isdigit() else []


def free_text(cell: Any) -> str | float:
    text = trimmed(level_text(cell))
    return math.nan if is_missing(text) else text


def _padded_text(cell: Any) -> str | float:
    return math.nan if is_missing(trimmed(text := level_text(cell))) else text


def moment_reader(dtype: Any) -> Callable[[Any], Any]:
    """Reads an ISO 8601 cell for a column of that dtype. A cell that is no date comes back as text."""
    return partial(_moment, zone=zone_of(dtype))


def zone_of(dtype: Any) -> Any:
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)


def _moment(cell: Any, zone: Any) -> Any:
    """In the fitted time zone, or in none: a column that mixes zones is no column of dates to pandas."""
    if may_be_missing(text := str(cell).strip()):
        return pd.NaT
    try:
        moment = pd.to_datetime(text, format="ISO8601")
    except ValueError:
        return text
    if zone is not None and moment.tz is not None:
        return moment.tz_convert(zone)
    return moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
