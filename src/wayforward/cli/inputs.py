"""Reading the files that a command names, with their columns spelled alike."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from wayforward.arrays import Floats
from wayforward.cli.options import split_names
from wayforward.errors import DataError, WayforwardError, quoted
from wayforward.files.decoder import CellDecoder
from wayforward.files.opening import read_source
from wayforward.files.source import Format, Source, Vocabulary
from wayforward.files.training import training_table
from wayforward.rules.files import with_column_names
from wayforward.rules.limits import Limits
from wayforward.rules.spec import Rules
from wayforward.tables.schema import Column, Feature, Kind
from wayforward.tables.spelling import Spellings
from wayforward.world.changes import encode_changes

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def file_format(
    names: str | None, separator: str | None, decimal: str | None, encoding: str | None, sheet: str | None
) -> Format:
    if separator is not None:
        separator = _SEPARATORS.get(separator.lower(), separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise WayforwardError(f"--separator takes one character, tab or space, not {quoted(separator)}.")
    if decimal is not None and decimal.lower() not in _DECIMALS:
        raise WayforwardError(f"--decimal takes point or comma, not {quoted(decimal)}.")
    return Format(
        separator=separator,
        decimal=None if decimal is None else _DECIMALS[decimal.lower()],
        encoding=encoding,
        sheet=sheet,
        names=None if names is None else split_names(names, "--names"),
    )


def read_rules(path: Path, columns: Iterable[str]) -> Rules:
    return Rules(**with_column_names(Rules.from_toml(path).model_dump(exclude_unset=True), columns))


def read_changes(typed: Iterable[str], limits: Limits, mark: str | None) -> dict[str, Any]:
    """Each COL=VALUE, with the value read as a cell of a file would be. A name may have = in it too."""
    decoders = {
        str(column.name): CellDecoder(one, column, mark=mark) for one, column in limits.schema.by_column
    }
    for action in limits.actions:
        kind, dtype = (Kind.NUMBER, "float64") if action.has_amount else (Kind.CATEGORY, "bool")
        as_cell = Feature(
            name=action.name,
            kind=kind,
            columns=(),
            levels=(False, True) * (not action.has_amount),
            whole=False,
        )
        decoders[action.name] = CellDecoder(as_cell, Column(name=action.name, dtype=dtype), mark=mark)
    known, changes = (
        Spellings([*limits.schema.positions, *(one.name for one in limits.actions)], names=True),
        {},
    )
    for text in typed:
        splits = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == "="]
        if not splits:
            raise WayforwardError(f"--set takes COL=VALUE, such as income=52000, not {quoted(text)}.")
        name, value = next((split for split in reversed(splits) if known.find(split[0])), splits[0])
        if (name := known.respelled(name)) in changes:
            raise WayforwardError(f"--set names {quoted(name)} twice. Give it one value.")
        changes[name] = (
            _as_change(decoders[name], value, mark) if name in decoders else known.respelled(value)
        )
    encode_changes(limits, changes)
    return changes


def _as_change(decode: CellDecoder, text: str, mark: str | None) -> Any:
    """A signed percentage says by how much, and what is no cell and has a name in it is an expression."""
    try:
        is_level = isinstance(cell := decode(text), str)
    except DataError:
        if not re.search(r"[^\W\d]|%", text):
            raise
        cell, is_level = text, False
    if not is_level and re.fullmatch(r"\s*[-+].*%\s*", text):
        return text.replace(",", ".") if mark in ("comma", ",") else text
    return cell


def read_training(
    data: Path,
    given: Format,
    *,
    labels: Iterable[str] | None,
    id_column: str | None,
    rules: Path | None = None,
    expected: Vocabulary | None = None,
    score: Callable[[Rules, pd.DataFrame], Floats] | None = None,
) -> tuple[pd.DataFrame, Rules | None]:
    source = read_source(data, given, expected=expected)
    for name in labels or ():
        source = source.without(name)
    if id_column is not None and not _is_index(id_column, source):
        source = source.without(id_column)
    declared = None if rules is None else read_rules(rules, source.names)
    stated = declared or Rules()
    return training_table(source, stated, None if score is None else partial(score, stated)), declared


def _is_index(name: str, source: Source) -> bool:
    """`explain` takes a Parquet file's index as an id. In a training table it is no column to begin with."""
    if source.is_text or not source.path.is_file():
        return False
    return read_source(source.path, expected=source.vocabulary, keep_ids=True).name(name) not in source.names
