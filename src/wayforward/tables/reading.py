"""Data files as pandas tables.

A text file is first read as text alone, and typed afterwards: by its own cells for fitting, and by the
fitted schema for explaining. So no guess made on the way in can lose what was written.
"""

import csv
import math
import re
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wayforward.errors import DataError, listing, quoted, suggestion, warn
from wayforward.tables.cells import level_text, numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.inference import Declarations
from wayforward.tables.schema import Column, Feature, Kind, Level, Schema

_NEVER_A_WORD = frozenset({"", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null"})
_MAYBE_A_WORD = frozenset({"NA", "None"})
_MISSING = _NEVER_A_WORD | _MAYBE_A_WORD
_TRUTHS = {"true": True, "false": False}
_WHOLE = re.compile(r"[+-]?[0-9]{1,20}")
_LEADING_ZERO = re.compile(r"0[0-9]+")
_MANY_NUMBERS = 20

Parser = Callable[[str], Any]


@dataclass(frozen=True)
class Source:
    """A file's cells as it holds them."""

    path: Path
    cells: pd.DataFrame
    is_text: bool
    """Whether every cell is still the text that was typed."""

    def column(self, name: str) -> pd.Series:
        names = list(self.cells.columns)
        if name not in names:
            raise DataError(f"{self.path} has no column {quoted(name)}. {suggestion(name, names)}")
        if names.count(name) > 1:
            raise DataError(f"{self.path} has more than one column called {quoted(name)}.")
        return self.cells[name]

    def without(self, name: str) -> "Source":
        return Source(self.path, self.cells.drop(columns=self.column(name).name), self.is_text)


def read_source(path: Path, *, keep_ids: bool = False) -> Source:
    """With `keep_ids`, a named index becomes a column, and whole numbers with gaps do not become floats."""
    if path.suffix.lower() in (".parquet", ".pq"):
        return Source(path, _read_parquet(path, keep_ids), is_text=False)
    return Source(path, read_csv(path), is_text=True)


def read_csv(path: Path) -> pd.DataFrame:
    """Every cell as text."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = _csv_rows(file, path)
    except OSError as error:
        raise _unreadable(path, error) from None
    except UnicodeDecodeError:
        raise DataError(f"{path} is not text in UTF-8. Save it as CSV in UTF-8, or as Parquet.") from None
    return pd.DataFrame(rows, columns=header, dtype=object)


def _csv_rows(lines: Iterable[str], path: Path) -> list[tuple[str, ...]]:
    # pandas would pad a short row, and so make up missing values for a file that was cut off.
    reader = csv.reader(lines, strict=True)
    rows: list[tuple[str, ...]] = []
    try:
        for row in filter(None, reader):
            if rows and len(row) != len(rows[0]):
                raise csv.Error(f"the header has {len(rows[0])} cells, and this row has {len(row)}")
            rows.append(tuple(map(sys.intern, row)))  # Repeated cells share their memory.
    except csv.Error as error:
        raise DataError(f"{path} is not valid CSV at line {reader.line_num}: {error}.") from None
    if not rows:
        raise DataError(f"{path} is empty.")
    return rows


def _read_parquet(path: Path, keep_ids: bool) -> pd.DataFrame:
    try:
        file = path.open("rb")
    except OSError as error:
        raise _unreadable(path, error) from None
    try:
        with file:
            frame = pq.ParquetFile(file).read().to_pandas(integer_object_nulls=keep_ids)
    except (pa.ArrowException, OSError, ValueError):
        raise DataError(f"{path} is not a Parquet file, or it is damaged.") from None
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if keep_ids and named else frame).reset_index(drop=True)


def _unreadable(path: Path, error: OSError) -> DataError:
    if isinstance(error, FileNotFoundError):
        return DataError(f"There is no file {path}.")
    return DataError(f"Cannot read {path}: {error.strerror or error}.")


def training_table(source: Source, declared: Declarations) -> pd.DataFrame:
    """Each column as numbers, or as true and false, if all its cells allow that, and otherwise as text."""
    if not source.is_text:
        return source.cells
    columns = {name: source.column(name) for name in source.cells.columns}
    return pd.DataFrame(
        {
            name: _parsed(cells, _guess_parser(name, list(cells.unique()), declared))
            for name, cells in columns.items()
        }
    )


def _guess_parser(name: str, texts: list[str], declared: Declarations) -> Parser:
    levels = {level_text(level) for level in declared.ordinal.get(name, ())}
    special = {level_text(code) for code in declared.special.get(name, ())}
    words = (levels & _MISSING) | (_MAYBE_A_WORD if name in declared.categorical else set())
    values = [
        text for text in texts if text in words or (text.strip() not in _MISSING and text not in special)
    ]
    others = [text for text in values if text in words or isinstance(_scalar(text), str)]
    if others:
        _warn_of_doubtful_text(
            name, texts, others, n_numbers=len(values) - len(others), known=levels | special
        )
    elif padded := next(filter(_LEADING_ZERO.fullmatch, values), None):
        warn(f"{quoted(name)} has codes with leading zeros, such as {quoted(padded)}, so it is read as text.")
    else:
        return _scalar
    return partial(_text, missing=_NEVER_A_WORD - levels)


def _warn_of_doubtful_text(
    name: str, texts: list[str], others: list[str], *, n_numbers: int, known: set[str]
) -> None:
    if n_numbers > _MANY_NUMBERS * len(others):
        warn(f"{quoted(name)} is read as text, because among its numbers it has {listing(others)}.")
    elif kept := sorted(_MAYBE_A_WORD.intersection(texts) - known):
        warn(
            f"In {quoted(name)}, {listing(kept)} is read as a category. "
            "If the model was trained with those cells missing, leave them empty."
        )


def rows_to_explain(source: Source, schema: Schema) -> pd.DataFrame:
    """The fitted columns as the schema reads them. Other columns, and unreadable cells, stay text."""
    if not source.is_text:
        return source.cells
    parsers = {
        str(schema.columns[index].name): _fitted_parser(feature, schema.columns[index])
        for feature in schema.features
        for index in feature.columns
    }
    frame = source.cells.copy()
    for position, name in enumerate(frame.columns):
        if name in parsers:
            frame.isetitem(position, _parsed(frame.iloc[:, position], parsers[name]))
    return frame


def _fitted_parser(feature: Feature, column: Column) -> Parser:
    if feature.kind is Kind.NUMBER or feature.one_hot:
        return _scalar if feature.one_hot else _number
    if levels := (*feature.levels, *(column.categories or ())):
        is_text = any(isinstance(level, str) for level in levels)
        by_text = {level_text(level): level for level in levels}
        return partial(_level, levels=by_text, otherwise=_text if is_text else _scalar)
    dtype = training_dtype(column)
    if dtype.kind == "M":
        return _moment
    return _scalar if numpy_dtype(dtype).kind in "biuf" else partial(_text, missing=_NEVER_A_WORD)


def _parsed(cells: pd.Series, parse: Parser) -> pd.Series:
    codes, texts = pd.factorize(cells)
    values = np.fromiter(map(parse, texts), dtype=object, count=len(texts))
    return pd.Series(values[codes], index=cells.index, dtype=object).infer_objects()


def _text(text: str, missing: Collection[str] = _MISSING) -> str | float:
    return math.nan if text in missing else text


def _level(text: str, levels: dict[str, Level], otherwise: Parser) -> Any:
    return levels[text] if text in levels else otherwise(text)


def _number(text: str) -> int | float | str:
    """Python's own `float` rounds correctly, so a number that was written in full comes back exactly."""
    bare = text.strip()
    if bare in _MISSING:
        return math.nan
    if _WHOLE.fullmatch(bare):
        return int(bare)
    with suppress(ValueError):
        # Python also reads "1_000", and "Nan", which may be a name.
        if "_" not in bare and not math.isnan(number := float(bare)):
            return number
    return text


def _scalar(text: str) -> Level:
    truth = _TRUTHS.get(text.strip().lower())
    return _number(text) if truth is None else truth


def _moment(text: str) -> Any:
    try:
        return pd.NaT if text.strip() in _MISSING else pd.to_datetime(text, format="ISO8601")
    except ValueError:
        return text
