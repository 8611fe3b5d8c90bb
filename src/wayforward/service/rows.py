"""Rows of JSON as a table. Each cell is read on its own, so that none decides how another is read."""

import datetime
import math
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import DataError, listing, quoted
from wayforward.files.decoder import CellDecoder
from wayforward.tables.cells import plain
from wayforward.tables.columns import training_dtype
from wayforward.tables.packing import unpacked
from wayforward.tables.schema import Column, Feature, Schema
from wayforward.tables.spelling import Spellings
from wayforward.tables.table import Table

Cells = list[Any]
"""One row, in the order of the fitted columns."""


class RowReader:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._readers = {str(column.name): _JsonCell(feature, column) for feature, column in schema.by_column}

    def read(self, row: Mapping[str, Any]) -> Cells | str:
        """The row's cells, or why it cannot be read."""
        if absent := [name for name in self._readers if name not in row]:
            return f"The row lacks {listing(absent)}. Send null for a value that is missing."
        try:
            return [read(row[name]) for name, read in self._readers.items()]
        except DataError as error:
            return str(error)

    def cell_by_cell(self, row: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
        """The cells that can be read, and by column, why each other cannot."""
        cells, problems = {}, {}
        for name, read in self._readers.items():
            try:
                cells[name] = read(row.get(name))
            except DataError as error:
                problems[name] = str(error)
        return cells, problems

    def frame(self, rows: Sequence[Cells]) -> pd.DataFrame:
        """Nothing is inferred: the fitted schema gives the model its dtypes."""
        return pd.DataFrame(rows, columns=list(self._readers), dtype=object)

    def keep_their_dtypes(self, rows: Sequence[Cells]) -> bool:
        """False if a cell, such as a gap among integers, would widen its column for every row of a call."""
        table = Table(self._schema, self.frame(rows))
        readable = np.delete(np.arange(len(table)), list(table.problems))
        shown = table.unchanged(readable)
        return all(
            pd.api.types.is_dtype_equal(unpacked(cells).dtype, training_dtype(column))
            for (_, cells), column in zip(shown.items(), self._schema.columns, strict=True)
        )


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


def as_json(cell: Any) -> Any:
    if pd.isna(cell):
        return None
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return float(cell) if isinstance(cell, Decimal) else plain(cell)


def lines_of(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{str(name): as_json(cell) for name, cell in line.items()} for line in table.to_dict("records")]


class _JsonCell:
    """The decoder, behind checks for what JSON can hold and a table cannot."""

    def __init__(self, feature: Feature, column: Column) -> None:
        self._name, self._refuses_truths = quoted(column.name), feature.refuses_truths
        self._decode = CellDecoder(feature, column)

    def __call__(self, cell: Any) -> Any:
        if cell is None:
            return math.nan
        value = self._checked(self._decode(self._checked(cell)))
        return float(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value

    def _checked(self, cell: Any) -> Any:
        if isinstance(cell, list | dict):
            raise DataError(f"{self._name} is a list or an object, not a single value.")
        if isinstance(cell, bool) and self._refuses_truths:
            raise DataError(f"{self._name} is {quoted(cell)}, not a number.")
        if isinstance(cell, str) and "\0" in cell:  # pandas compares text only up to there.
            raise DataError(f"{self._name} holds a NUL character.")
        if isinstance(cell, int | float) and abs(cell) > sys.float_info.max:
            raise DataError(f"{self._name} is too large a number.")
        return cell
