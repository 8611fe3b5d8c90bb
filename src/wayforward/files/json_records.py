"""JSON Lines, or one JSON list of records."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wayforward.errors import DataError
from wayforward.files.grid import Checked, chunked
from wayforward.files.source import Format, Lines, Source, Vocabulary, lines_of
from wayforward.tables.sizes import MOST_COLUMNS
from wayforward.tables.spelling import Spellings, trimmed


def open_json(stored: Path, path: Path, given: Format, expected: Vocabulary) -> Source:
    lines = lines_of(stored, path, given.encoding)
    known = Spellings(expected.names, names=True)
    name_of: dict[str, str] = {}
    for _, record in _records(lines, path):
        for key in record or ():
            if key not in name_of:
                name_of[key] = known.find(key) or trimmed(key)
        if len(name_of) > MOST_COLUMNS:
            raise DataError(f"{path} has more than {MOST_COLUMNS:,} different keys, which is the limit.")
    if not name_of:
        raise DataError(f'{path} has no records. Each line should be one, such as {{"age": 30}}.')
    names = list(dict.fromkeys(name_of.values()))

    def rows() -> Iterator[Checked]:
        for number, record in _records(lines, path):
            cells = {name_of[key]: _cell(value) for key, value in (record or {}).items()}
            problem = None
            if record is None:
                problem = f"Line {number} is not a JSON object."
            elif len(cells) < len(record):
                problem = f"Line {number} has two keys for one column."
            yield number, [cells.get(name, "") for name in names], problem

    return Source(path, names, lambda size: chunked(rows(), names, size), separator=",")


def _records(lines: Lines, path: Path) -> Iterator[tuple[int, dict[str, Any] | None]]:
    values: Iterator[tuple[int, Any]]
    if next((line.lstrip() for line in lines() if line.strip()), "").startswith("["):
        if not isinstance(listed := _parsed("".join(lines())), list):
            raise DataError(f"{path} is neither a JSON list of records nor a record a line.")
        values = enumerate(listed, start=1)
    else:
        numbered = enumerate(lines(), start=1)
        values = (
            (number, _parsed(line.strip().removesuffix(","))) for number, line in numbered if line.strip()
        )
    return ((number, value if isinstance(value, dict) else None) for number, value in values)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _cell(value: Any) -> str | float:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # Lone surrogates.
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    return "" if value is None else json.dumps(value)
