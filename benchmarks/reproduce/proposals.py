"""What a fitted method offers each row: raw, before the verifier, or as verified plans."""

import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

import wayforward as wf
from wayforward.pipeline.explain import begin
from wayforward.search.search import Search
from wayforward.tables.table import Table
from wayforward.world.state import Plans, State
from wayforward.world.world import World

_STEP_COLUMNS = ["row", "plan", "step", "feature", "kind", "before", "after", "after_level"]


@dataclass(frozen=True, eq=False)
class Proposals:
    ends: pd.DataFrame
    """One for each row, under its index. A row with no proposal is as it was."""
    steps: pd.DataFrame
    """The actions, shaped like `Result.steps`. Those of a method that gives no order share step 0."""
    seconds: float
    """Process CPU time, for all the rows."""
    queries: float
    """Rows scored by the model, for each row explained."""

    def head(self, n_rows: int) -> Self:
        share = min(1.0, n_rows / len(self.ends))
        steps = self.steps[self.steps["row"] < n_rows]
        return type(self)(self.ends.head(n_rows), steps, self.seconds * share, self.queries)

    def to_json(self) -> dict[str, Any]:
        tables = {"ends": self.ends.to_dict("list"), "steps": self.steps.to_dict("list")}
        return {"index": self.ends.index.tolist(), **tables, "seconds": self.seconds, "queries": self.queries}

    @classmethod
    def from_json(cls, saved: dict[str, Any], dtypes: pd.Series) -> Self:
        ends = pd.DataFrame(saved["ends"], index=saved["index"]).astype(dtypes)
        steps = pd.DataFrame(saved["steps"]).astype({"row": int, "before": float, "after": float})
        return cls(ends, steps, saved["seconds"], saved["queries"])


def verified(explainer: "wf.Explainer", rows: pd.DataFrame, **options: Any) -> Proposals:
    started = time.process_time()
    result = explainer.explain(rows, **options)
    seconds = time.process_time() - started
    ends = pd.concat([result.counterfactuals, rows[~result.found]]).loc[rows.index]
    steps = result.steps.loc[result.steps["kind"] == "action", _STEP_COLUMNS].astype(object)
    return Proposals(ends, steps.where(steps.notna(), None), seconds, result.summary["queries"].mean())


def raw(explainer: "wf.Explainer", rows: pd.DataFrame) -> Proposals:
    """Nothing is mended, refined or verified. The method protocol is private, hence `_fitted`."""
    fitted, started = explainer._fitted, time.process_time()
    table, method = Table(fitted.world.schema, rows), fitted.method
    search, _ = begin(fitted.world, fitted.target_model, table, seed=fitted.seed)
    at = np.arange(len(rows))
    # OrdCE's model sees its changes alone, whatever the graph says.
    has_effects = not method.is_baseline and getattr(method, "effects", True)
    is_ordered = method.name in ("ciar", "ordce")
    if method.is_baseline and not is_ordered:
        plans = search.world.actions_towards(search.row_bounds, at, method.raw_ends(search, at))
    else:
        plans = method.propose(search, at, np.zeros_like(at))
    state = _as_they_stand(search, plans, has_effects=has_effects)
    ends = table.for_model(at, state.values).set_axis(rows.index)
    seconds = time.process_time() - started
    steps = _steps(search.world, state.plans, is_ordered=is_ordered)
    return Proposals(ends, steps, seconds, float(search.cache.queries.mean()))


def _as_they_stand(search: Search, plans: Plans, *, has_effects: bool) -> State:
    """Take every action that changes something, whether or not a rule or a band allows it."""
    world = World(search.world.limits, search.world.mechanisms, effects=has_effects)
    state = world.start(search.row_bounds, np.arange(len(plans)))
    for features, values, taken in zip(plans.levers.T, plans.values.T, plans.taken.T, strict=True):
        at = np.flatnonzero(taken & ~np.isnan(values))
        at = at[values[at] != state.values[at, features[at]]]
        world.step(state, at, features[at], values[at])
    return state


def _steps(world: World, plans: Plans, *, is_ordered: bool) -> pd.DataFrame:
    records = []
    for row, step in np.argwhere(plans.taken).tolist():
        feature = world.schema.features[plans.levers[row, step]]
        before, after = plans.before[row, step], plans.values[row, step]
        cells = (None, None, str(feature.levels[int(after)])) if feature.has_levels else (before, after, None)
        records.append((row, 0, step * is_ordered, feature.name, "action", *cells))
    return pd.DataFrame(records, columns=_STEP_COLUMNS, dtype=object)
