"""Rows to explain, with each column read as the fitted schema has it."""

import sys
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from wayforward.errors import DataError, listing
from wayforward.files.decimals import DecimalMarks
from wayforward.files.decoder import CellDecoder, holds_numbers
from wayforward.files.numbers import narrowed
from wayforward.files.source import Chunk, Source, Vocabulary
from wayforward.tables.cells import level_text
from wayforward.tables.schema import Kind, Schema

_ROWS_A_SURVEY = 4_000
_EXACT_AS_FLOAT = 2**53


def vocabulary_of(schema: Schema) -> Vocabulary:
    levels = {feature.name: list(map(level_text, feature.levels)) for feature in schema.features}
    return Vocabulary([str(name) for name in schema.column_names], levels)


class Rows:
    """Reads the whole file once at the start, so that a fault in it shows before any work is done."""

    def __init__(self, source: Source, schema: Schema, advance: Callable[[int], None] | None = None) -> None:
        """`advance` is told how many more rows have been checked."""
        self._fitted = {str(column.name): (feature, column) for feature, column in schema.by_column}
        self._source = source = source.only(self._fitted)
        self._check_columns()
        numeric = [name for name, about in self._fitted.items() if holds_numbers(*about)]
        marks, self.count = DecimalMarks(source), 0
        for chunk in source.small_chunks(_ROWS_A_SURVEY):
            self.count += len(chunk.cells)
            sound = chunk.cells.drop(index=list(chunk.problems))
            for name in filter(source.holds_text, numeric):
                marks.observe(name, _column(sound, name))
            if advance:
                advance(len(chunk.cells))
        self._decoders = {
            name: CellDecoder(*about, mark=marks.mark(name, self._plausible), tidy=source.is_text)
            for name, about in self._fitted.items()
        }

    def chunks(self, size: int) -> Iterator[tuple[pd.DataFrame, Chunk]]:
        """The cells as the file has them, and the same with the fitted columns read."""
        for chunk in self._source.small_chunks(size):
            yield chunk.cells, self.read(chunk)

    def read(self, chunk: Chunk) -> Chunk:
        frame, problems = chunk.cells.copy(), dict(chunk.problems)
        for position, name in enumerate(self._source.names):
            if name in self._fitted and self._source.holds_text(name):
                values, faults = self._decoders[name].column(frame.iloc[:, position])
                frame.isetitem(position, values)
                problems = faults | problems
        return Chunk(frame, problems)

    def whole(self) -> tuple[pd.DataFrame, dict[int, str]]:
        """All the rows that can be read, and by line, the problem with each of the others."""
        chunk = self.read(next(self._source.chunks(sys.maxsize)))
        return self.readable(chunk).reset_index(drop=True), dict(sorted(chunk.problems.items()))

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


def rows_to_explain(source: Source, schema: Schema) -> pd.DataFrame:
    """All the rows at once, for a file that has no faults."""
    rows, problems = Rows(source, schema).whole()
    for line, problem in problems.items():
        raise DataError(f"{source.path}, line {line}: {problem}")
    return rows


def _for_the_model(cells: pd.Series) -> pd.Series:
    """A column that no plan changes reaches the model as it is: as numbers, unless that would lose digits."""
    long = any(isinstance(cell, int) and abs(cell) > _EXACT_AS_FLOAT for cell in cells.tolist())
    return narrowed(cells) if long else cells.infer_objects()


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    return frame.iloc[:, list(map(str, frame.columns)).index(name)]
