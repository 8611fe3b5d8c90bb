"""Which part of each change was an action, and not an effect of one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import DataError, listing, quoted, suggestion
from wayforward.evaluation.pairs import Pairs, apart, of_kind
from wayforward.tables.frames import as_pandas
from wayforward.tables.schema import Kind, Schema
from wayforward.world.world import World

_COLUMNS = ("row", "feature", "kind", "before", "after")
_KINDS = ("action", "effect")


@dataclass(frozen=True)
class Changes:
    """One row for each pair and one column for each feature."""

    made: Bools
    sizes: Floats
    """Absolute, in the feature's own units. Only those of numbers are read."""


@dataclass(frozen=True)
class Steps:
    """The actions of each row's best plan, one entry an action."""

    rows: Ints
    features: Ints
    sizes: Floats
    has_named: bool = False
    """Whether any is a named action. Only `rows` is then filled in, and the changes are worked out."""


def read_steps(steps: Any, schema: Schema, n_rows: int) -> Steps:
    """Check a table that is shaped like `Result.steps`."""
    table = as_pandas(steps)
    if missing := [name for name in _COLUMNS if name not in table.columns]:
        raise DataError(f"`steps` lacks the columns {listing(missing)}. It is shaped like `result.steps`.")
    if len(odd := table["kind"][~table["kind"].isin(_KINDS)]):
        raise DataError(f"`steps` has the kind {quoted(odd.iloc[0])}. {suggestion(odd.iloc[0], _KINDS)}")
    if "plan" in table.columns:
        table = table[_numbers(table["plan"]) == 0]
    table = table[table["kind"] == "action"]
    rows = _numbers(table["row"])
    if len(odd := table["row"][~np.isin(rows, np.arange(n_rows))]):
        raise DataError(f"`steps` has the row {quoted(odd.iloc[0])}, not a position from 0 to {n_rows - 1}.")
    if "action" in table.columns and table["action"].notna().any():
        return Steps(rows.astype(np.int64), np.zeros(0, dtype=np.int64), np.zeros(0), has_named=True)
    unknown = "`steps` names {}, which is no column."
    features = np.array(
        [schema.position(name, DataError, unknown) for name in table["feature"]], dtype=np.int64
    )
    sizes = np.abs(_numbers(table["after"]) - _numbers(table["before"]))
    if len(odd := table["feature"][of_kind(schema, Kind.NUMBER)[features] & ~np.isfinite(sizes)]):
        raise DataError(f"`steps` has an action on {quoted(odd.iloc[0])} without a number before and after.")
    return Steps(rows.astype(np.int64), features, np.nan_to_num(sizes))


def _numbers(cells: pd.Series) -> Floats:
    return np.asarray(pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan))


def stated_actions(pairs: Pairs, steps: Steps) -> Changes:
    at = pd.Index(pairs.rows).get_indexer(steps.rows)
    cells = at[at >= 0], steps.features[at >= 0]
    made, sizes = np.zeros_like(pairs.changed), np.zeros_like(pairs.before)
    made[cells] = True
    np.add.at(sizes, cells, steps.sizes[at >= 0])
    if len(unexplained := pairs.rows[pairs.changed.any(axis=1) & ~made.any(axis=1)]):
        raise DataError(
            f"The row at position {unexplained[0]} changes, but `steps` has no action for it. "
            "Its column `row` must hold positions in `rows`."
        )
    return Changes(made, sizes)


def inferred_actions(pairs: Pairs, world: World) -> Changes:
    """Walk from causes to effects, and act wherever the effects so far (CIAR eq. 11) miss the end state."""
    state = world.start(world.row_bounds(pairs.before), np.arange(len(pairs)))
    made, sizes = pairs.changed & np.isnan(pairs.before + pairs.after), np.zeros_like(pairs.before)
    for node in world.effects.order:
        if node not in world.limits.formulas:
            present, wanted = state.values[:, node], pairs.after[:, node]
            at = np.flatnonzero(apart(world.schema.features[node], present, wanted))
            made[at, node], sizes[at, node] = True, np.abs(wanted - present)[at]
            world.step(state, at, np.full(len(at), node), wanted[at])
    return Changes(made, sizes)
