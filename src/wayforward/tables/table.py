"""A user's table, encoded once, and decoded again with any cells changed."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints, rows_of
from wayforward.errors import DataError, listing, quoted
from wayforward.tables.cells import (
    LevelFinder,
    is_narrow_float,
    level_text,
    numpy_dtype,
    read_levels,
    read_numbers,
    truths_among,
)
from wayforward.tables.columns import Cells, LevelCells, NumberCells, OpaqueCells, PooledCells, written_into
from wayforward.tables.frames import as_it_is, frame_of
from wayforward.tables.packing import packed, packing_of, unpacked
from wayforward.tables.rarity import read_codes, unmasked
from wayforward.tables.schema import Feature, Kind, Level, Schema
from wayforward.tables.sizes import check_width
from wayforward.tables.spelling import Spellings


class Table:
    """Columns are matched by name. Extra ones are hidden from the model and come back untouched."""

    def __init__(self, schema: Schema, frame: pd.DataFrame) -> None:
        self.schema = schema
        self.frame = frame
        self.problems: dict[int, str] = {}
        """Why a row cannot be read, by position."""
        self.clashes: set[int] = set()
        """Those of them whose dummies make no one level."""
        self.new_levels: dict[int, dict[str, str]] = {}
        """By row and then by feature, the levels that no training row has."""
        self._sources = _match_columns(schema, frame)
        columns = [column for _, column in frame.items()]
        self._dtypes = [column.dtype for column in columns]
        self._unpacked = [unpacked(columns[position]) for position in self._sources]
        self._features = {index: feature for feature in schema.features for index in feature.columns}
        self._cells: dict[int, Cells] = {}
        self.values: Floats = np.empty((len(frame), len(schema.features)))
        for position, feature in enumerate(schema.features):
            self.values[:, position] = self._encode(feature)

    def __len__(self) -> int:
        return len(self.values)

    def source(self, column: int) -> pd.Series:
        return self._unpacked[column]

    def is_narrowed(self, position: int) -> bool:
        """Whether a number is held in narrower floats than in training, and so may be rounded otherwise."""
        feature = self.schema.features[position]
        held, trained = (
            numpy_dtype(self.source(feature.columns[0]).dtype),
            self.schema.columns[feature.columns[0]].dtype,
        )
        return not feature.has_levels and is_narrow_float(held) and trained.lower() != str(held)

    @property
    def resolution(self) -> Floats:
        """By feature, how far storing may round an effect: only decimals and half floats do so noticeably."""
        return np.array([self._resolution(feature) for feature in self.schema.features])

    def _resolution(self, feature: Feature) -> float:
        if feature.kind is not Kind.NUMBER:
            return 0.0
        (index,) = feature.columns
        column = self.schema.columns[index]
        if column.packing is not None and column.packing.form == "decimal":
            return 10.0**-column.packing.scale
        half = column.dtype == "float16" or self.source(index).dtype == np.float16
        within = float(np.finfo(np.float16).eps) * max(-feature.low, feature.high)
        return max(within, feature.increment / 2) if half else 0.0

    def _encode(self, feature: Feature) -> Floats:
        if feature.has_dummies:
            return self._encode_dummies(feature)
        (index,) = feature.columns
        if feature.refuses_truths:
            self._blame(index, truths_among(self.source(index)))
        if feature.kind is Kind.NUMBER:
            return self._encode_number(index, feature)
        source, column = self.source(index), self.schema.columns[index]
        if column.salt:
            column = unmasked(column, source)
        if feature.kind is Kind.OPAQUE:
            self._cells[index] = OpaqueCells(source, column)
            return np.full(len(source), np.nan)
        codes, holder = read_codes(source, feature), LevelCells if feature.pool is None else PooledCells
        self._cells[index] = holder(source, column, feature.levels, codes)
        if (unknown := codes < 0).any():
            self._sort_unknown(index, feature, np.flatnonzero(unknown & source.notna().to_numpy()))
        return np.where(unknown, np.nan, codes)

    def _sort_unknown(self, index: int, feature: Feature, rows: Ints) -> None:
        """A slip in typing a known level would be scored as a new one, so its row is refused."""
        column, cells = self.schema.columns[index], self.source(index).iloc[rows]
        known = _spellings(*feature.levels, *feature.special, *column.public_categories)
        find_special, matches = LevelFinder(feature.special), cache(known.candidates)
        for row, cell in zip(rows.tolist(), cells.tolist(), strict=True):
            if find_special(cell) >= 0 or (isinstance(cell, float) and np.isnan(cell)):  # Arrow's NaN.
                continue
            if hint := _slip(feature, text := level_text(cell), matches(text)):
                self.problems.setdefault(
                    row, f"{quoted(column.name)} is {quoted(cell)}, no known level. {hint}"
                )
            else:
                self.new_levels.setdefault(row, {})[feature.name] = text

    def _encode_number(self, index: int, feature: Feature) -> Floats:
        source, column = self.source(index), self.schema.columns[index]
        numbers, unreadable = read_numbers(source)
        special = read_levels(source, feature.special) >= 0 if feature.special else np.zeros_like(unreadable)
        self._blame(index, unreadable & ~special)
        self._cells[index] = NumberCells(source, column, numbers, feature)
        return np.where(special | ~np.isfinite(numbers), np.nan, numbers)

    def _blame(self, index: int, no_number: Bools) -> None:
        name, source = self.schema.columns[index].name, self.source(index)
        for row in np.flatnonzero(no_number).tolist():
            self.problems.setdefault(row, f"{quoted(name)} is {quoted(source.iloc[row])}, not a number.")

    def _encode_dummies(self, feature: Feature) -> Floats:
        flags = np.column_stack([self._encode_number(index, feature) for index in feature.columns])
        complete = ~np.isnan(flags).any(axis=1)
        n_on = flags.sum(axis=1)
        if feature.thermometer:
            codes, sound = n_on, (flags[:, 1:] <= flags[:, :-1]).all(axis=1)
            problem = "Each of {} is 0 or 1, and can be 1 only if those before it are."
        else:
            codes, sound = np.where(n_on == 0, len(feature.columns), flags.argmax(axis=1)), n_on <= 1
            problem = "At most one of {} can be 1, and the others must be 0."
        sound &= np.isin(flags, (0, 1)).all(axis=1)
        for row in np.flatnonzero(complete & ~sound).tolist():
            self.clashes.add(row)
            self.problems.setdefault(row, problem.format(listing(feature.dummies)))
        return np.where(sound & (codes < len(feature.levels)), codes, np.nan)

    def _decoded(
        self, rows: Ints, values: Floats, *, changed_only: bool = False
    ) -> dict[int, tuple[Any, Bools]]:
        """For each column, its cells in the training dtype and which of them changed."""
        origin = rows_of(self.values, rows)
        changes = np.asfortranarray((values != origin) & ~np.isnan(origin))
        decoded = {}
        for position, feature in enumerate(self.schema.features):
            changed, new = changes[:, position], values[:, position]
            if changed_only and not changed.any():
                continue
            for level, index in enumerate(feature.columns):
                cells = feature.is_on(level, new).astype(float) if feature.has_dummies else new
                decoded[index] = self._cells[index].take(rows, changed, cells), changed
        return decoded

    def for_model(self, rows: Ints, values: Floats) -> pd.DataFrame:
        """Those rows with the encoded `values`, in the training table's columns, order and dtypes.

        Context is among them, for a target to read. The adapter keeps it from the model.
        """
        decoded = self._decoded(rows, values)
        columns = {
            column.name: packed(decoded[at][0], column.packing)
            for at, column in enumerate(self.schema.columns)
        }
        return frame_of(columns, pd.RangeIndex(len(rows)))

    def unchanged(self, rows: Ints) -> pd.DataFrame:
        """Those rows as they stand, for the model."""
        return self.for_model(rows, self.values[rows])

    def for_user(self, rows: Ints, values: Floats) -> pd.DataFrame:
        """Those rows with the encoded `values`, in the index, columns and dtypes that they came in."""
        frame = self.frame.take(rows)
        if not len(rows):
            return frame
        for index, (cells, changed) in self._decoded(rows, values, changed_only=True).items():
            position = self._sources[index]
            feature, column = self._features[index], self.schema.columns[index]
            written = written_into(self.source(index), rows, changed, cells, feature, column)
            frame.isetitem(
                position, as_it_is(packed(written, packing_of(self._dtypes[position])), frame.index)
            )
        return frame

    def labels(self, position: int, rows: Ints) -> list[str]:
        """Those rows' own cells of a feature, as text. A pooled level has no other name."""
        (index,) = self.schema.features[position].columns
        return list(map(level_text, self.source(index).iloc[rows].tolist()))

    def with_labels(self, position: int, rows: Ints, labels: list[str]) -> "Table":
        """Another table, in which those rows have those cells."""
        (index,) = self.schema.features[position].columns
        frame, cells = self.frame.copy(), self.source(index).to_numpy(dtype=object, copy=True)
        cells[rows] = labels
        frame.isetitem(self._sources[index], as_it_is(cells, frame.index))
        return Table(self.schema, frame)

    def odd_cells(self, row: int) -> list[str]:
        """The row's missing, special and unseen cells, which are what a model most often refuses."""
        return [
            f"{quoted(self.schema.columns[index].name)} is {quoted(self.source(index).iloc[row])}"
            for position, feature in enumerate(self.schema.features)
            if feature.kind is not Kind.OPAQUE and np.isnan(self.values[row, position])
            for index in feature.columns
        ]


def _slip(feature: Feature, text: str, near: list[str]) -> str:
    """What a cell that is no level was meant to be, or nothing if it is really new."""
    if near:
        return "" if near == [text] else f"Did you mean {' or '.join(map(quoted, near))}?"
    if feature.pool is not None and feature.pool.resembles(text):
        return "A few training rows have it in another spelling: check its case, spaces and leading zeros."
    return ""


@lru_cache(maxsize=256, typed=True)
def _spellings(*levels: Level) -> Spellings:
    return Spellings(map(level_text, levels))


def _match_columns(schema: Schema, frame: pd.DataFrame) -> list[int]:
    check_width(frame.shape[1])
    present = [str(name) for name in frame.columns.tolist()]
    wanted = [str(name) for name in schema.column_names]
    positions = {name: position for position, name in enumerate(present)}
    if missing := [name for name in wanted if name not in positions]:
        unexpected = [name for name in present if name not in wanted]
        others = f" They have these instead: {listing(unexpected)}." if unexpected else ""
        raise DataError(
            f"The rows lack columns that the explainer was fitted on: {listing(missing)}.{others}"
        )
    if len(positions) < len(present) and (repeated := [name for name in wanted if present.count(name) > 1]):
        raise DataError(f"The rows have more than one column called {listing(repeated)}.")
    return [positions[name] for name in wanted]
