"""Reading the files that a command names, with their columns spelled alike."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from wayforward.cli.options import split_names
from wayforward.errors import WayforwardError, quoted
from wayforward.rules.files import with_column_names
from wayforward.rules.spec import Rules
from wayforward.tables.reading import Format, Scorer, Vocabulary, read_source, training_table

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


def read_training(
    data: Path,
    given: Format,
    *,
    label: str | None,
    rules: Path | None = None,
    expected: Vocabulary | None = None,
    score: Scorer | None = None,
) -> tuple[pd.DataFrame, Rules | None]:
    source = read_source(data, given, expected=expected).without(label)
    declared = None if rules is None else read_rules(rules, source.names)
    return training_table(source, declared or Rules(), score), declared
