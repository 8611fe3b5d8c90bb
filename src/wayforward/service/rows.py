"""Rows of JSON as a table. Each cell is read on its own, so that none decides how another is read."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import DataError, listing, quoted
from wayforward.files.fitted import LevelReader, levels_of, moment_reader
from wayforward.tables.cells import LevelFinder
from wayforward.tables.columns import training_dtype
from wayforward.tables.packing import unpacked
from wayforward.tables.schema import Column, Feature, Kind, Schema
from wayforward.tables.spelling import Spellings
from wayforward.tables.table import Table

Cells = list[Any]
"""One row, in the order of the fitted columns."""


class RowReader:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        features = {index: feature for feature in schema.features for index in feature.columns}
        self._readers = {
            str(column.name): _CellReader(features[index], column)
            for index, column in enumerate(schema.columns)
        }

    def read(self, row: Mapping[str, Any]) -> Cells | str:
        """The row's cells, or why it cannot be read."""
        if absent := [name for name in self._readers if name not in row]:
            return f"The row lacks {listing(absent)}. Send null for a value that is missing."
        try:
            return [read(row[name]) for name, read in self._readers.items()]
        except DataError as error:
            return str(error)

    def frame(self, rows: Sequence[Cells]) -> pd.DataFrame:
        """Nothing is inferred: the fitted schema gives the model its dtypes."""
        return pd.DataFrame(rows, columns=list(self._readers), dtype=object)

    def keep_their_dtypes(self, rows: Sequence[Cells]) -> bool:
        """False if a cell, such as a gap among integers, would widen its column for every row of a call."""
        table = Table(self._schema, self.frame(rows))
        readable = np.delete(np.arange(len(table)), list(table.problems))
        shown = table.for_model(readable, table.values[readable])
        return all(
            pd.api.types.is_dtype_equal(unpacked(cells).dtype, training_dtype(column))
            for (_, cells), column in zip(shown.items(), self._schema.columns, strict=True)
        )


def holds_dates(feature: Feature, column: Column) -> bool:
    return feature.kind is Kind.OPAQUE and training_dtype(column).kind == "M"


def respelled_changes(schema: Schema, changes: Mapping[str, Any]) -> dict[str, Any]:
    """With each level as it was fitted."""
    levels = {
        feature.name: Spellings(level for level in feature.levels if isinstance(level, str))
        for feature in schema.features
        if feature.name in changes
    }
    return {
        name: levels[name].respelled(value) if name in levels and isinstance(value, str) else value
        for name, value in changes.items()
    }


class _CellReader:
    def __init__(self, feature: Feature, column: Column) -> None:
        self._name = quoted(column.name)
        self._levels = levels_of(feature, column)
        self._find, self._level = LevelFinder(self._levels), LevelReader(feature, column)
        self._codes = Spellings(code for code in feature.special if isinstance(code, str))
        self._refuses_truths = feature.refuses_truths
        self._moment = moment_reader(training_dtype(column)) if holds_dates(feature, column) else None

    def __call__(self, cell: Any) -> Any:
        if cell is None:
            return math.nan
        self._check(cell)
        if self._moment is not None:
            if isinstance(moment := self._moment(cell), str):
                raise DataError(f"{self._name} is {quoted(cell)}, not a date such as 2024-01-31.")
            return moment
        if self._levels and (code := self._find(cell)) >= 0:
            return self._levels[code]  # In one column, pandas would take true and 1 for the same cell.
        if self._levels and (isinstance(cell, str) or self._level.is_text):
            return self._as_level(cell)
        if isinstance(cell, str):
            return self._codes.respelled(cell)
        return float(cell) if isinstance(cell, int) and not -(2**63) <= cell < 2**64 else cell

    def _as_level(self, cell: Any) -> Any:
        level = self._level(cell)
        if isinstance(level, str) and (reason := self._level.fault(level)):
            raise DataError(f"{self._name} is {quoted(cell)}, {reason}.")
        self._check(level)
        return level

    def _check(self, cell: Any) -> None:
        if isinstance(cell, list | dict):
            raise DataError(f"{self._name} is a list or an object, not a single value.")
        if isinstance(cell, bool) and self._refuses_truths:
            raise DataError(f"{self._name} is {quoted(cell)}, not a number.")
        if isinstance(cell, str):
            if "\0" in cell:  # pandas compares text only up to there.
                raise DataError(f"{self._name} holds a NUL character.")
        elif abs(cell) > sys.float_info.max:
            raise DataError(f"{self._name} is too large a number.")
