"""Choosing a reader for a file."""

import atexit
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from wayforward.errors import DataError
from wayforward.files.delimited import open_delimited
from wayforward.files.json_records import open_json
from wayforward.files.parquet import open_parquet
from wayforward.files.source import Format, Source, Vocabulary
from wayforward.files.workbook import open_workbook

_BY_CONTENT = {b"PAR1": "Parquet", b"PK\x03\x04": "Excel", b"\xd0\xcf\x11\xe0": "Excel"}
_BY_SUFFIX = {
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), "Excel"),
}
_FLAGS = {
    "CSV": ("separator", "decimal", "encoding", "names"),
    "Excel": ("decimal", "sheet", "names"),
    "JSON": ("decimal", "encoding"),
    "Parquet": ("decimal",),
}


def read_source(
    path: Path, given: Format | None = None, *, expected: Vocabulary | None = None, keep_ids: bool = False
) -> Source:
    """With `keep_ids`, a Parquet file's named index becomes a column, and long whole numbers stay exact."""
    given, expected = given or Format(), expected or Vocabulary()
    try:
        stored = _rereadable(path)
        kind = _kind(stored, path.suffix.lower())
        for flag, value in vars(given).items():
            if value is not None and flag not in _FLAGS[kind]:
                raise DataError(f"--{flag} does not apply to {path}, which is read as {kind}.")
        if kind == "Parquet":
            source = open_parquet(stored, path, expected, keep_ids=keep_ids)
        else:
            opener = {"CSV": open_delimited, "Excel": open_workbook, "JSON": open_json}[kind]
            source = opener(stored, path, given, expected)
    except FileNotFoundError:
        raise DataError(f"There is no file {path}.") from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None
    return replace(source, decimal=given.decimal, vocabulary=expected)


def _rereadable(path: Path) -> Path:
    """A file is read more than once, which a pipe does not allow."""
    if not path.is_fifo():
        return path
    with path.open("rb") as pipe, tempfile.NamedTemporaryFile(prefix="wayforward-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(pipe, copy)
    return Path(copy.name)


def _kind(path: Path, suffix: str) -> str:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1" and suffix in (".csv", ".tsv"):  # A column may be called PAR1.
        return "CSV"
    return _BY_CONTENT.get(start) or _BY_SUFFIX.get(suffix) or ("JSON" if start[:2] == b'{"' else "CSV")
