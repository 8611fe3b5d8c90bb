"""A result as strict, versioned JSON. See docs/records.md."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wayforward.errors import SavedFileError, quoted
from wayforward.render.provenance import Provenance
from wayforward.render.tables import Changes, Tables
from wayforward.render.text import Wording
from wayforward.tables.frames import as_pandas
from wayforward.tables.json_tables import table_from_json, table_to_json
from wayforward.tables.own_labels import with_own_labels

FORMAT_VERSION = 1
_KEY = "wayforward_result"
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    pa.ArrowException,
)


@dataclass(frozen=True)
class Archive:
    tables: Tables
    wording: Wording
    ends: Any
    closest: Any
    provenance: Provenance


def dumps(archive: Archive) -> str:
    tables, public = archive.tables, archive.provenance.public
    summary, ends, closest = (
        table if public is None else with_own_labels(table, public)
        for table in (tables.summary, archive.ends, archive.closest)
    )
    contents = {
        "provenance": archive.provenance.model_dump(),
        "wording": archive.wording.model_dump(),
        "summary": table_to_json(summary),
        "plans": {"steps": table_to_json(tables.found.steps), "rows": table_to_json(ends)},
        "closest": {"steps": table_to_json(tables.closest.steps), "rows": table_to_json(closest)},
        "notes": sorted(tables.notes.items()),
    }
    whole = {_KEY: FORMAT_VERSION, "sha256": _digest(contents), "contents": contents}
    return json.dumps(whole, allow_nan=False, separators=(",", ":"))


def loads(text: object) -> Archive:
    whole = _parsed(text)
    if not isinstance(whole, dict) or _KEY not in whole:
        raise SavedFileError("This JSON is not a wayforward result: Result.to_json did not write it.")
    if type(version := whole[_KEY]) is not int or version < 1:
        raise SavedFileError(f"This result was changed or damaged: its format is {quoted(version)}.")
    if version > FORMAT_VERSION:
        raise SavedFileError(
            f"This result has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade wayforward."
        )
    try:
        if whole["sha256"] != _digest(whole["contents"]):
            raise SavedFileError("This result was changed or damaged: its checksum does not match.")
        return _restored(whole["contents"])
    except SavedFileError:
        raise
    except _DAMAGE as error:
        raise SavedFileError("This result is damaged: its contents do not describe a result.") from error


def _parsed(text: object) -> Any:
    if not isinstance(text, str | bytes | bytearray):
        raise SavedFileError(f"from_json takes the text that to_json wrote, not a {type(text).__name__}.")
    if not text.strip():
        raise SavedFileError("This is not a wayforward result: the text is empty.")
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        ours = _KEY in text if isinstance(text, str) else _KEY.encode() in text.replace(b"\0", b"")
        if ours:
            raise SavedFileError(f"This result is cut short or damaged: {error}.") from error
        raise SavedFileError(
            "This is not a wayforward result: it is not JSON. from_json takes a file's text, not its name."
        ) from error


def _digest(contents: Any) -> str:
    """Blind to what a JSON store may change: spacing, the order of keys, and 1 for 1.0."""
    alike = json.loads(json.dumps(contents), parse_float=_plainest)
    return hashlib.sha256(json.dumps(alike, sort_keys=True).encode()).hexdigest()


def _plainest(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _restored(contents: dict[str, Any]) -> Archive:
    (found, ends), (attempts, closest) = (_changes(contents[key]) for key in ("plans", "closest"))
    tables = Tables(table_from_json(contents["summary"]), found, attempts, dict(contents["notes"]))
    if not np.array_equal(np.flatnonzero(tables.summary["status"] == "found"), found.rows):
        raise ValueError("The plans are not those of the rows that have one.")
    wording = Wording.model_validate(contents["wording"])
    return Archive(tables, wording, ends, closest, Provenance.model_validate(contents["provenance"]))


def _changes(kept: dict[str, Any]) -> tuple[Changes, Any]:
    steps, ends = table_from_json(kept["steps"]), table_from_json(kept["rows"])
    rows = np.unique(steps["row"].to_numpy())
    if len(rows) != len(ends):
        raise ValueError("The steps and the changed rows do not match.")
    return Changes(rows, steps, as_pandas(ends)), ends
