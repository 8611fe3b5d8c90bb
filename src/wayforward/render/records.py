"""A result as one record a row, for files and for other programs."""

from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.render.tables import Tables
from wayforward.render.text import Wording, plan_lines, plans_among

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
}
RECORD = pa.schema({**_SUMMARY, "plan": pa.string(), "steps": pa.list_(pa.struct(_STEP))})
"""A record's columns after its id."""


def id_name_in_records(name: str) -> str:
    """Spark, SQL and spreadsheets take two names that differ only in case for one."""
    return "id" if name.lower() in RECORD.names else name


def records(tables: Tables, wording: Wording, *, id_name: str, ids: pa.Array) -> pa.Table:
    """The id, the summary's columns, the plans in sentences, and its rows of `Result.steps`."""
    columns = {
        **_arrays(tables.summary, _SUMMARY),
        "plan": pa.array(_sentences(tables, wording), pa.string()),
        "steps": _nested_steps(tables),
    }
    return pa.table({id_name_in_records(id_name): ids, **columns})


def _arrays(frame: pd.DataFrame, types: dict[str, pa.DataType]) -> dict[str, pa.Array]:
    return {name: pa.array(frame[name].tolist(), kind, from_pandas=True) for name, kind in types.items()}


def _sentences(tables: Tables, wording: Wording) -> list[str | None]:
    sentences: list[str | None] = [None] * len(tables.summary)
    for row, steps in groupby(tables.steps.itertuples(), key=lambda step: step.row):
        plans = [" ".join(map(str.strip, plan_lines(plan, wording))) for plan in plans_among(steps)]
        parts = [" Or instead: ".join(plans), *tables.notes.get(row, ()), wording.caveat]
        sentences[row] = " ".join(filter(None, parts))
    return sentences


def _nested_steps(tables: Tables) -> pa.Array:
    steps = pa.StructArray.from_arrays(list(_arrays(tables.steps, _STEP).values()), names=list(_STEP))
    starts = tables.steps["row"].searchsorted(np.arange(len(tables.summary) + 1))
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), steps)
