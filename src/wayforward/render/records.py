"""A result as one record a row, for files and for other programs."""

from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.records.record import Record
from wayforward.render.actions import totals
from wayforward.render.messages import notes, reasons_in_english, worded_summary
from wayforward.render.text import assurances, caveat, lines_of, plan_items, plans_among

# Stated, not inferred, so that a chunk with no plan has the same types as any other.
_SUMMARY = {
    "status": pa.string(),
    "reason": pa.string(),
    "cost": pa.float64(),
    "n_actions": pa.int64(),
    "score_before": pa.float64(),
    "score_after": pa.float64(),
    "queries": pa.int64(),
}
_STEP = {
    "plan": pa.int64(),
    "step": pa.int64(),
    "feature": pa.string(),
    "kind": pa.string(),
    "before": pa.float64(),
    "after": pa.float64(),
    "before_level": pa.string(),
    "after_level": pa.string(),
    "cost": pa.float64(),
    "score": pa.float64(),
    "action": pa.string(),
    "amount": pa.float64(),
    "month": pa.float64(),
    "safe_until": pa.float64(),
}
_LATER = {
    "money": pa.float64(),
    "months": pa.float64(),
    "chance": pa.float64(),
    "optimal": pa.bool_(),
    "lower_bound": pa.float64(),
}
"""Columns of the summary that come last, so that a program may go by the position of the others."""
_REASON = {
    "rank": pa.int64(),
    "code": pa.string(),
    "text": pa.string(),
    "shortfall": pa.float64(),
    "changeable": pa.bool_(),
}
_PLANS = {"plan": pa.string(), "steps": pa.list_(pa.struct(_STEP))}
RECORD = pa.schema({**_SUMMARY, **_PLANS, **_LATER, "reasons": pa.list_(pa.struct(_REASON))})
"""A record's columns after its id."""


def id_name_in_records(name: str) -> str:
    """Spark, SQL and spreadsheets take two names that differ only in case for one."""
    return "id" if name.lower() in RECORD.names else name


def records(record: Record, *, id_name: str, ids: pa.Array) -> pa.Table:
    """The id, the summary's columns, the plans in sentences, and its steps and reasons."""
    columns = {
        **_arrays(worded_summary(record), _SUMMARY),
        "plan": pa.array(_sentences(record), pa.string()),
        "steps": _nested(record.found.steps, _STEP, len(record.summary)),
        **_arrays(record.summary, _LATER),
        "reasons": _nested(reasons_in_english(record), _REASON, len(record.summary)),
    }
    return pa.table({id_name_in_records(id_name): ids, **columns})


def _arrays(frame: pd.DataFrame, types: dict[str, pa.DataType]) -> dict[str, pa.Array]:
    return {name: pa.array(frame[name].tolist(), kind, from_pandas=True) for name, kind in types.items()}


def _sentences(record: Record) -> list[str | None]:
    sentences: list[str | None] = [None] * len(record.summary)
    for row, steps in groupby(record.found.steps.itertuples(), key=lambda step: step.row):
        told = (
            [
                *lines_of(plan_items(plan, record.wording)),
                *totals(plan, record.wording),
                *assurances(plan, record.wording),
            ]
            for plan in plans_among(steps)
        )
        plans = [" ".join(map(str.strip, lines)) for lines in told]
        parts = [" Or instead: ".join(plans), *notes(record, row), caveat(record.wording)]
        sentences[row] = " ".join(filter(None, parts))
    return sentences


def _nested(lines: pd.DataFrame, types: dict[str, pa.DataType], n_rows: int) -> pa.Array:
    cells = pa.StructArray.from_arrays(list(_arrays(lines, types).values()), names=list(types))
    return pa.ListArray.from_arrays(
        pa.array(lines["row"].searchsorted(np.arange(n_rows + 1)), pa.int32()), cells
    )
