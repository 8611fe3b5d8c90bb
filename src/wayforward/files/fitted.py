"""Rows to explain, with each column read as the fitted schema has it."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import DataError, listing, quoted
from wayforward.files.decimals import DecimalMarks
from wayforward.files.missing import is_missing, may_be_missing
from wayforward.files.numbers import narrowed, read_scalars, scalar, unread
from wayforward.files.source import Chunk, Source, Vocabulary
from wayforward.tables.cells import level_text, numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.schema import Column, Feature, Kind, Level, Schema
from wayforward.tables.spelling import Spellings, trimmed

_ROWS_A_SURVEY = 4_000
_EXACT_AS_FLOAT = 2**53


def vocabulary_of(schema: Schema) -> Vocabulary:
    levels = {feature.name: list(map(level_text, feature.levels)) for feature in schema.features}
    return Vocabulary([str(name) for name in schema.column_names], levels)


class Rows:
    """Reads the whole file once at the start, so that a fault in it shows before any work is done."""

    def __init__(self, source: Source, schema: Schema, advance: Callable[[int], None] | None = None) -> None:
        """`advance` is told how many more rows have been checked."""
        self._fitted = {
            str(schema.columns[index].name): (feature, schema.columns[index])
            for feature in schema.features
            for index in feature.columns
        }
        self._source = source = source.only(self._fitted)
        self._check_columns()
        numeric = [name for name, about in self._fitted.items() if _is_numeric(*about)]
        marks, self.count = DecimalMarks(source), 0
        for chunk in source.small_chunks(_ROWS_A_SURVEY):
            self.count += len(chunk.cells)
            sound = chunk.cells.drop(index=list(chunk.problems))
            for name in filter(source.holds_text, numeric):
                marks.observe(name, _column(sound, name))
            if advance:
                advance(len(chunk.cells))
        self._marks = {name: marks.mark(name, self._plausible) for name in numeric}

    def chunks(self, size: int) -> Iterator[tuple[pd.DataFrame, Chunk]]:
        """The cells as the file has them, and the same with the fitted columns read."""
        for chunk in self._source.small_chunks(size):
            yield chunk.cells, self.read(chunk)

    def read(self, chunk: Chunk) -> Chunk:
        frame, problems = chunk.cells.copy(), dict(chunk.problems)
        for position, name in enumerate(self._source.names):
            if name in self._fitted and self._source.holds_text(name):
                values, faults = self._read(name, frame.iloc[:, position])
                frame.isetitem(position, values)
                problems = faults | problems
        return Chunk(frame, problems)

    def readable(self, chunk: Chunk) -> pd.DataFrame:
        """The rows with no problem, typed as if the others had never been there."""
        frame = chunk.cells.drop(index=list(chunk.problems))
        for position, name in enumerate(self._source.names):
            if name in self._fitted and (cells := frame.iloc[:, position]).dtype == np.dtype(object):
                opaque = self._fitted[name][0].kind is Kind.OPAQUE
                frame.isetitem(position, _for_the_model(cells) if opaque else narrowed(cells))
        return frame

    def _check_columns(self) -> None:
        path, names = self._source.path, self._source.names
        if missing := [name for name in self._fitted if name not in names]:
            unexpected = [name for name in names if name not in self._fitted]
            others = f" They have these instead: {listing(unexpected)}." if unexpected else ""
            hint = " See --names and --separator." if len(missing) == len(self._fitted) else ""
            raise DataError(
                f"The rows in {path} lack columns that the explainer was fitted on: "
                f"{listing(missing)}.{others}{hint}"
            )
        for name in self._fitted:
            self._source.name(name)

    def _plausible(self, name: str, number: float) -> bool:
        """The two readings are a thousand times apart, so the training range usually leaves one."""
        feature, _ = self._fitted[name]
        if feature.kind is not Kind.NUMBER or (feature.whole and number != round(number)):
            return False
        span = feature.high - feature.low
        return feature.low - span <= number <= feature.high + span

    def _read(self, name: str, cells: pd.Series) -> tuple[pd.Series, dict[int, str]]:
        feature, column = self._fitted[name]
        mark = self._marks.get(name, ".")
        if levels_of(feature, column):
            return _read_levels(name, cells, LevelReader(feature, column, mark))
        if name in self._marks:
            return _read_numbers(name, cells, feature, mark)
        if (dtype := training_dtype(column)).kind == "M":
            values = mapped(cells, moment_reader(dtype))
            return values, _faults(name, unread(values), "not a date such as 2024-01-31")
        read = _padded_text if column.labels == "padded" else free_text
        return mapped(cells, read) if self._source.is_text else cells, {}


def rows_to_explain(source: Source, schema: Schema) -> pd.DataFrame:
    """All the rows at once, for a file that has no faults."""
    rows = Rows(source, schema)
    chunk = rows.read(next(source.only(vocabulary_of(schema).names).chunks(sys.maxsize)))
    for line, problem in chunk.problems.items():
        raise DataError(f"{source.path}, line {line}: {problem}")
    return rows.readable(chunk).reset_index(drop=True)


def mapped(cells: pd.Series, read: Callable[[Any], Any]) -> pd.Series:
    """Reads each distinct cell once."""
    codes, distinct = pd.factorize(cells)
    gap = [math.nan] if (codes < 0).any() else []
    values = pd.Series(np.fromiter([*map(read, distinct), *gap], dtype=object), dtype=object)
    return narrowed(values).take(codes).set_axis(cells.index)


def _for_the_model(cells: pd.Series) -> pd.Series:
    """A column that no plan changes reaches the model as it is: as numbers, unless that would lose digits."""
    long = any(isinstance(cell, int) and abs(cell) > _EXACT_AS_FLOAT for cell in cells.tolist())
    return narrowed(cells) if long else cells.infer_objects()


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    return frame.iloc[:, list(map(str, frame.columns)).index(name)]


def _is_numeric(feature: Feature, column: Column) -> bool:
    if feature.kind is Kind.NUMBER or feature.one_hot:
        return True
    if levels := (*feature.levels, *column.public_categories):
        return not any(isinstance(level, str) for level in levels)
    return column.labels == "numbers" or numpy_dtype(training_dtype(column)).kind in "biuf"


def _faults(name: str, cells: pd.Series, reason: str) -> dict[int, str]:
    return {line: f"{quoted(name)} is {quoted(text)}, {reason}." for line, text in cells.items()}


def _read_numbers(
    name: str, cells: pd.Series, feature: Feature, mark: str
) -> tuple[pd.Series, dict[int, str]]:
    values = read_scalars(cells, mark, truths=not feature.refuses_truths)
    if not (words := [code for code in feature.special if isinstance(code, str)]):
        return values, _faults(name, unread(values), "not a number")
    codes = mapped(cells.map(str), Spellings(words).find)
    values = values.astype(object).mask(codes.notna(), codes.astype(object))
    return values, _faults(name, unread(values[codes.isna()]), "not a number")


def levels_of(feature: Feature, column: Column) -> tuple[Level, ...]:
    """Every value that the column is known to take. A column of numbers or free text has none."""
    levels = () if feature.one_hot else (*feature.levels, *column.public_categories)
    return (*levels, *feature.special) if levels else ()


class LevelReader:
    """Reads a cell, from a file or a request, as the fitted level that it spells."""

    def __init__(self, feature: Feature, column: Column, mark: str = ".") -> None:
        levels, self._mark, self._pool = levels_of(feature, column), mark, feature.pool
        rare = [feature.levels[code] for code in feature.rare]
        self._examples = [level for level in dict.fromkeys(levels) if level not in rare]
        self._by_text = {level_text(level): level for level in levels}
        self._known = Spellings(self._by_text)
        words = [level for level in levels if isinstance(level, str)]
        self.is_text = bool(words)
        self._padded = any(word != trimmed(word) for word in words)

    def __call__(self, cell: Any) -> Any:
        text = level_text(cell)
        if text not in self._by_text and (own := self._pooled(text)) is not None:
            return own
        if (found := self._known.find(text)) is not None:
            return self._by_text[found]
        if not self.is_text:
            return scalar(cell, self._mark, truths=True)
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
        if not self.is_text:
            return f"not a value such as {listing(self._examples)}"
        rivals = self._known.candidates(text) or _with_zeros(text, self._by_text)
        return f"which could stand for {listing(rivals)}" if rivals else None


def _read_levels(name: str, cells: pd.Series, read: LevelReader) -> tuple[pd.Series, dict[int, str]]:
    values = mapped(cells, read)
    texts = unread(values)
    faults: dict[int, str] = {}
    for text in texts.unique():
        if reason := read.fault(text):
            faults |= _faults(name, texts[texts == text], reason)
    return values, faults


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
