"""A result's JSON is strict and in ASCII, with no `NaN` or `Infinity`.

`wayforward_result` is the format, 2, and a release reads every format up to its own. `sha256` is a digest of
`contents` that ignores spacing, the order of keys, and `1` written for `1.0`; it is no signature. The keys of
`contents` are:

- `provenance`: the version, seed, model fingerprint, target, request, rules as sentences, and graph.
- `summary`: `Result.summary` without `reason`. `shortfalls`: `Result.reasons` without `text`.
- `plans` and `closest`: each has the tables `steps` and the changed `rows`; `end_states`, or `null` without
    alternatives; and `because`, the messages of required actions by position in `steps`. A step also has its
    plan's `chance`, its `money` and `months`, `is_narrowed` if its safe range is short of its window, and
    `is_sampled` if only some end states in it were checked.
- `reasons` and `notes`: by row position, the messages that say why a row has no plan, and those that go with
    a plan or an attempt.
- `wording`: what the sentences need, such as names, units, increments, the cutoff and each action's `say`.

A table lists its `columns`, each with a `name`, a `dtype` and `values`. A missing number or text is `null`,
and what JSON lacks is tagged, as in `{"float": "inf"}` or `{"decimal": "1.10"}`. Dates, Arrow-backed columns,
and the `rows` of a Polars or Arrow table are Arrow IPC streams in base64.

With a graph, the provenance has `n_checks`, `n_failed_checks`, the five worst `failed_checks`, and up to
three `effects` for each edge: its worst dispute, then the largest that plans count on. They have the keys of
`CausalModel.checks` and `CausalModel.effects`. In place of `level`, the cause goes from `base_level` to
`cause_level`, and the probability of `effect_level` changes. `strength` is the absolute size for one standard
deviation, `applied` whether plans count on it, `settled` whether its direction is known, `sign` 1 or -1 where
only that was stated, and `disputed` the data's own estimate and interval where they disagree.

Format 1 has sentences in place of messages: the columns `reason` and `because`, `notes` and `wording.caveat`.
It has no effects or checks, and lacks the later columns. It opens whole, with its alternatives' end states
worked out from their steps, and `to_json` then writes its sentences as `verbatim` messages.
"""

import hashlib
import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter

from wayforward.errors import SavedFileError, quoted
from wayforward.records.messages import Message, verbatim
from wayforward.records.record import FOR_WORDING, TEXT, Changes, Provenance, Record, Wording, no_shortfalls
from wayforward.tables.cells import level_text
from wayforward.tables.frames import as_pandas
from wayforward.tables.json_tables import table_from_json, table_to_json
from wayforward.tables.own_labels import with_own_labels

FORMAT_VERSION = 2
_KEY = "wayforward_result"
_BY_POSITION = TypeAdapter(list[tuple[int, list[Message]]])
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    pa.ArrowException,
)


def dumps(record: Record) -> str:
    def own(table: Any) -> Any:
        public = record.provenance.public
        return table_to_json(table if public is None else with_own_labels(table, public))

    def changes(part: Changes) -> dict[str, Any]:
        because = [(at, messages) for at, messages in enumerate(part.steps["because"].tolist()) if messages]
        steps = table_to_json(part.steps.drop(columns="because"))
        every = None if part.every_end is None else own(part.every_end)
        return {"steps": steps, "because": because, "rows": own(part.ends), "end_states": every}

    contents = {
        "provenance": record.provenance.model_dump(),
        "wording": record.wording.model_dump(),
        "summary": own(record.summary),
        "plans": changes(record.found),
        "closest": changes(record.closest),
        "reasons": sorted(record.reasons.items()),
        "notes": sorted(record.notes.items()),
        "shortfalls": table_to_json(record.shortfalls),
    }
    whole = {_KEY: FORMAT_VERSION, "sha256": _digest(contents), "contents": contents}
    return json.dumps(whole, allow_nan=False, separators=(",", ":"))


def loads(text: object) -> Record:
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
        return _restored(_from_format_1(whole["contents"]) if version == 1 else whole["contents"])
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


def _restored(contents: dict[str, Any]) -> Record:
    summary = table_from_json(contents["summary"])
    found, closest = _changes(contents["plans"]), _changes(contents["closest"])
    reasons, notes = (dict(_BY_POSITION.validate_python(contents[key])) for key in ("reasons", "notes"))
    if not np.array_equal(np.flatnonzero(summary["status"] == "found"), found.rows):
        raise ValueError("The plans are not those of the rows that have one.")
    if sorted(reasons) != _without_plan(summary):
        raise ValueError("The reasons are not those of the rows that have no plan.")
    wording, provenance = Wording(**contents["wording"]), Provenance(**contents["provenance"])
    return Record(
        summary, found, closest, reasons, notes, wording, provenance, table_from_json(contents["shortfalls"])
    )


def _without_plan(summary: pd.DataFrame) -> list[int]:
    return list(np.flatnonzero(~summary["status"].isin(["accepted", "found"])).tolist())


def _changes(kept: dict[str, Any]) -> Changes:
    steps, ends = table_from_json(kept["steps"]), table_from_json(kept["rows"])
    rows, because = np.unique(steps["row"].to_numpy()), np.full(len(steps), None)
    if len(rows) != len(ends):
        raise ValueError("The steps and the changed rows do not match.")
    for at, messages in _BY_POSITION.validate_python(kept["because"]):
        because[at] = messages
    steps.insert(steps.shape[1] + 1 - len(FOR_WORDING), "because", because)
    every = None if kept["end_states"] is None else table_from_json(kept["end_states"])
    if len(ends if every is None else every) != len(steps[["row", "plan"]].drop_duplicates()):
        raise ValueError("The steps and the end states do not match.")
    return Changes(rows, steps, ends, every)


def _from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """It has sentences where format 2 has codes, and they are kept as they were written."""

    def changes(kept: dict[str, Any]) -> dict[str, Any]:
        steps = table_from_json(kept["steps"])
        because = [(at, verbatim(text)) for at, text in enumerate(steps.pop("because")) if text]
        steps = steps.assign(
            action=pd.array([None] * len(steps), dtype=TEXT), amount=np.nan, month=np.nan, safe_until=np.nan
        )
        steps = steps.assign(chance=np.nan, is_narrowed=False, is_sampled=False, money=np.nan, months=np.nan)
        every = None
        if steps["plan"].any():
            every = table_to_json(_end_states(steps, as_pandas(table_from_json(kept["rows"]))))
        return kept | {"steps": table_to_json(steps), "because": because, "end_states": every}

    summary, wording = table_from_json(contents["summary"]), contents["wording"]
    reasons, phrasing = summary.pop("reason").tolist(), {key: wording[key] for key in ("names", "units")}
    return contents | {
        "wording": wording | {"has_graph": not wording["caveat"], "phrasing": phrasing},
        "shortfalls": table_to_json(no_shortfalls()),
        "summary": table_to_json(
            summary.assign(
                money=np.nan,
                months=np.nan,
                chance=np.nan,
                optimal=pd.array([None] * len(summary), dtype="boolean"),
                lower_bound=np.nan,
            )
        ),
        "plans": changes(contents["plans"]),
        "closest": changes(contents["closest"]),
        "reasons": [(row, verbatim(reasons[row])) for row in _without_plan(summary)],
        "notes": [(row, [one for text in own for one in verbatim(text)]) for row, own in contents["notes"]],
    }


def _end_states(steps: pd.DataFrame, best: pd.DataFrame) -> pd.DataFrame:
    """Format 1 kept only each best plan's row. Another's is that with the best undone and its own done."""
    columns, rows = {str(name): at for at, name in enumerate(best.columns)}, np.unique(steps["row"])
    plans = steps.groupby(["row", "plan"])
    owners = rows.searchsorted([row for row, _ in plans.groups])
    cells = best.astype(object).to_numpy()[owners]

    def put(at: int, step: Any, side: str) -> None:
        level = getattr(step, f"{side}_level")
        if step.feature not in columns:  # A group of dummies, whose levels are its columns' names.
            for name in {step.before_level, step.after_level} & columns.keys():
                cells[at, columns[name]] = int(name == level)
        elif pd.isna(level):
            cells[at, columns[step.feature]] = getattr(step, side)
        else:
            own = best.iloc[:, columns[step.feature]]
            known = own.cat.categories if isinstance(own.dtype, pd.CategoricalDtype) else own.unique()
            typed = (
                {"true": True, "false": False}.get(level.lower(), level)
                if pd.api.types.is_bool_dtype(own)
                else level
            )
            cells[at, columns[step.feature]] = {level_text(one): one for one in known}.get(level, typed)

    for at, ((row, plan), own) in enumerate(plans):
        for step in plans.get_group((row, 0)).iloc[::-1].itertuples() if plan else ():
            put(at, step, "before")
        for step in own.itertuples() if plan else ():
            put(at, step, "after")
    every = pd.DataFrame(cells, best.index[owners], best.columns)
    for at, dtype in enumerate(best.dtypes):
        own = every.iloc[:, at]
        if isinstance(dtype, pd.CategoricalDtype):
            added = [cell for cell in own.dropna().unique() if cell not in dtype.categories]
            dtype = pd.CategoricalDtype([*dtype.categories, *added], dtype.ordered) if added else dtype
        every.isetitem(at, own.astype(dtype).array)
    return every
