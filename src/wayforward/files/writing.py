"""Writing records a chunk at a time, to a file that appears only once it is whole."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wayforward.errors import WayforwardError
from wayforward.files.atomic import check_writable, replacing

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_ROWS_A_GROUP = 20_000
_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False, default=str)

Writer = Callable[[Path, pa.Schema, Iterable[pa.Table]], None]


def check_output(path: Path) -> None:
    """Fail now, not after the work is done."""
    check_writable(path)
    if path.suffix.lower() not in _WRITERS:
        raise WayforwardError(
            f"Cannot tell which format {path} is: end its name in .csv, .parquet or .jsonl."
        )


def write_records(path: Path, chunks: Iterable[pa.Table]) -> None:
    """The extension chooses the format. There must be at least one chunk, which may be empty."""
    check_output(path)
    remaining = iter(chunks)
    first = next(remaining)
    with replacing(path) as temporary:
        _WRITERS[path.suffix.lower()](temporary, first.schema, chain([first], remaining))


def _write_csv(path: Path, schema: pa.Schema, chunks: Iterable[pa.Table]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_csv_cell, schema.names))
        for chunk in chunks:
            writer.writerows(zip(*map(_csv_cells, chunk.columns), strict=True))


def _csv_cells(column: pa.ChunkedArray) -> Iterable[Any]:
    cells: list[Any] = column.to_pylist()
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return cells if numeric else map(_csv_cell, cells)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return _json(value)
    return guarded(value)


def guarded(value: Any) -> Any:
    """Spreadsheets show what follows an apostrophe, and never run it."""
    if isinstance(value, str) and _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def unguarded(text: str) -> str:
    return text[1:] if guarded(text[1:]) == text != text[1:] else text


def _write_json_lines(path: Path, schema: pa.Schema, chunks: Iterable[pa.Table]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for chunk in chunks:
            file.writelines(_json(record) + "\n" for record in chunk.to_pylist())


def _json(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except ValueError:
        return _ENCODER.encode(_finite(value))


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_parquet(path: Path, schema: pa.Schema, chunks: Iterable[pa.Table]) -> None:
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for group in _row_groups(schema, chunks):
            writer.write_table(group.combine_chunks())


def _row_groups(schema: pa.Schema, chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Of a fixed length, so that the file's bytes do not depend on how the chunks fell."""
    waiting = schema.empty_table()
    for chunk in chunks:
        waiting = pa.concat_tables([waiting, chunk])
        while len(waiting) > _ROWS_A_GROUP:
            yield waiting[:_ROWS_A_GROUP]
            waiting = waiting[_ROWS_A_GROUP:]
    yield waiting


_WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
}
