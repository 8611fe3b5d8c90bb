"""Parquet, which keeps its own types."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wayforward.errors import DataError
from wayforward.files.source import Chunk, Source, Vocabulary, respelled_header

_BUFFER_BYTES = 1 << 16


def open_parquet(stored: Path, path: Path, expected: Vocabulary, *, keep_ids: bool) -> Source:
    def frames(size: int) -> Iterator[pd.DataFrame]:
        with _opened(stored, path) as parquet:
            start, whole = 0, size >= parquet.metadata.num_rows
            for batch in [parquet.read()] if whole else parquet.iter_batches(size, use_threads=False):
                yield _frame(batch, start, keep_ids)
                start += len(batch)

    header = [str(name) for name in next(frames(1)).columns]
    names = respelled_header(header, expected.names)
    with _opened(stored, path) as parquet:
        fields = {field.name: _value_type(field.type) for field in parquet.schema_arrow}
    # Only an index that is a range has no field.
    types = {name: fields.get(written, pa.int64()) for name, written in zip(names, header, strict=True)}

    def chunks(size: int) -> Iterator[Chunk]:
        for frame in frames(size):
            yield Chunk(frame if names == header else frame.set_axis(names, axis=1), {})

    return Source(path, names, chunks, is_text=False, separator=",", types=types)


@contextmanager
def _opened(stored: Path, path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with stored.open("rb") as file:
            # By default Arrow holds a whole row group, which may be the whole file.
            # It also reads INT96 times as nanoseconds, which wrap around after the year 2262.
            yield pq.ParquetFile(
                file, buffer_size=_BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
    except (pa.ArrowException, OSError, ValueError):
        raise DataError(f"{path} is not a Parquet file, or it is damaged.") from None


def _value_type(stored: pa.DataType) -> pa.DataType:
    """The same for all of Arrow's ways to store text, and for its views of bytes."""
    kind = stored.value_type if pa.types.is_dictionary(stored) else stored
    if str(kind) == "binary_view":
        return pa.binary()
    return pa.string() if str(kind) in ("large_string", "string_view", "null") else kind


def _to_pandas(table: pa.Table, keep_ids: bool) -> pd.DataFrame:
    """pandas notes each column's dtype in the file, but cannot apply every note that it writes."""
    notes, arrow = table.schema.pandas_metadata or {}, []
    for note in notes.get("columns", ()):
        if (at := table.schema.get_field_index(note.get("field_name") or "")) < 0:
            continue
        if not _is_dtype(note["numpy_type"]):
            arrow += [at] if str(note["numpy_type"]).endswith("[pyarrow]") else []
            note["numpy_type"] = "object"
        table = _in_its_zone(table, at, (note["metadata"] or {}).get("timezone"))
    if notes:
        table = table.replace_schema_metadata({"pandas": json.dumps(notes)})
    frame = table.to_pandas(integer_object_nulls=keep_ids)
    for at in arrow:
        if at < frame.shape[1]:  # The index is stored after the columns.
            frame.isetitem(at, pd.arrays.ArrowExtensionArray(table.column(at)))
    return frame


def _is_dtype(name: Any) -> bool:
    try:
        pd.api.types.pandas_dtype(name)
    except (TypeError, ValueError, NotImplementedError):
        return False
    return True


def _in_its_zone(table: pa.Table, at: int, zone: str | None) -> pa.Table:
    """INT96 has no time zone, and Arrow would go back to nanoseconds to restore one."""
    field = table.field(at)
    if not zone or not pa.types.is_timestamp(field.type) or field.type.tz == zone:
        return table
    return table.set_column(at, field.name, table.column(at).cast(pa.timestamp(field.type.unit, zone)))


def _frame(batch: pa.Table | pa.RecordBatch, start: int, keep_ids: bool) -> pd.DataFrame:
    frame = _to_pandas(pa.table(batch), keep_ids)
    for index in (batch.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict):  # A range is stored once for the file, not with each batch.
            numbers = range(index["start"], index["stop"], index["step"])[start : start + len(frame)]
            if len(numbers) == len(frame):
                frame.index = pd.Index(numbers, name=index["name"])
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if keep_ids and named else frame
    return frame.set_axis(pd.RangeIndex(start + 1, start + 1 + len(frame)))
