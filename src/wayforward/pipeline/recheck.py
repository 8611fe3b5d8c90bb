"""Putting finished plans to another model."""

from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.errors import DataError, ModelError, listing, quoted, warn
from wayforward.models.adapters.columns import ColumnError
from wayforward.models.calibration import target_model_for
from wayforward.models.decoder import Scores
from wayforward.models.failures import CannotScoreError
from wayforward.models.target_model import TargetModel
from wayforward.search.search import places
from wayforward.tables.rarity import read_codes
from wayforward.tables.schema import Schema
from wayforward.tables.table import Table
from wayforward.world.questions import under_policy, unless_it_fails
from wayforward.world.state import State
from wayforward.world.world import World

_CELLS_A_CALL = 2_000_000
_NO_SCORES = "The new model cannot score any of these plans."


def recheck(steps: pd.DataFrame, best: Table, world: World, model: Any, target: Any) -> pd.DataFrame:
    """`steps` is `Result.steps`, and `best` holds each of its rows after plan 0."""
    target_model = _target_model(model, best.schema, target)
    plans = steps[["row", "plan"]].drop_duplicates(ignore_index=True)
    owners = np.unique(plans["row"], return_inverse=True)[1]
    cells = steps[steps["feature"].notna()]
    origin, ends = _rebuilt(cells, _plan_numbers(steps)[steps["feature"].notna()], best, owners)
    best = _with_pooled_cells(steps, best)
    scores, failures = _scores(target_model, best, owners, ends)
    _report_silence(scores, failures)
    scores = under_policy(world.limits, scores, origin[owners], ends)
    if world.mechanisms:
        state = _followed(steps, world, origin, owners)
        at = np.flatnonzero(state.stopped & scores.accepted)
        without, _ = _scores(target_model, best, owners[at], world.unstopped(state)[at])
        scores.put(at, unless_it_fails(scores.take(at), without))
    return plans.assign(holds=scores.accepted, score=scores.score)


def _scores(
    target_model: TargetModel, best: Table, owners: Ints, ends: Floats
) -> tuple[Scores, dict[int, str]]:
    scores, failures = Scores.unanswered(len(ends)), dict[int, str]()
    size = max(1, _CELLS_A_CALL // len(best.schema.columns))
    for start in range(0, len(ends), size):
        part = slice(start, start + size)
        answers, raised = _ask(target_model, Table(best.schema, best.for_user(owners[part], ends[part])))
        scores.put(part, answers)
        failures |= {start + at: error for at, error in raised.items()}
    return scores, failures


def score_afresh(target_model: TargetModel, table: Table) -> tuple[Scores, dict[int, str]]:
    """The model's own verdict on each row as it stands, and why any row raised."""
    return target_model.score(table.unchanged, len(table), ask=True)


def _ask(target_model: TargetModel, table: Table) -> tuple[Scores, dict[int, str]]:
    try:
        return score_afresh(target_model, table)
    except CannotScoreError as error:
        # Its message would blame the training table, which is not what it was given.
        raise ModelError(f"{_NO_SCORES} It {error.cause}") from error


def _target_model(model: Any, schema: Schema, target: Any) -> TargetModel:
    """The old model's calibration says nothing of the new one."""
    try:
        return target_model_for(model, schema, target)
    except ColumnError as error:
        columns = schema.without_context().column_names
        # The advice at fitting is to change the table, which is too late now.
        raise ModelError(
            f"The new model must take the explainer's columns: {listing(columns)}. "
            "If it uses fewer, put it in a pipeline that selects them."
        ) from error


def _plan_numbers(steps: pd.DataFrame) -> Ints:
    return np.asarray(steps.groupby(["row", "plan"]).ngroup().to_numpy())


def _rebuilt(steps: pd.DataFrame, plan: Ints, best: Table, owners: Ints) -> tuple[Floats, Floats]:
    """From the steps that change a cell: each row with its best plan undone, and each plan's end state."""
    features, before, after = _encoded(steps, best.schema)
    cells = pd.DataFrame({"plan": plan, "feature": features})
    first = ~cells.duplicated(keep="first").to_numpy() & (steps["plan"] == 0).to_numpy()
    last = ~cells.duplicated(keep="last").to_numpy()
    origin = best.values.copy()
    origin[owners[plan[first]], features[first]] = before[first]
    ends: Floats = origin[owners]
    ends[plan[last], features[last]] = after[last]
    return origin, ends


def _followed(steps: pd.DataFrame, world: World, origin: Floats, owners: Ints) -> State:
    plan, steps = _plan_numbers(steps)[steps["kind"] == "action"], steps[steps["kind"] == "action"]
    levers, values = pd.Index(world.names).get_indexer(steps["action"]), steps["amount"].to_numpy(copy=True)
    is_column = steps["feature"].notna().to_numpy()
    if len(unknown := steps["action"][~is_column & (levers < world.n_features)]):
        raise DataError(
            f"These plans take the action {quoted(unknown.iloc[0])}, which this explainer does not know."
        )
    levers[is_column], _, values[is_column] = _encoded(steps[is_column], world.schema)
    state, place = world.start(world.row_bounds(origin), owners), places(plan)
    for own in (place == step for step in range(place.max(initial=0) + 1)):
        world.step(state, plan[own], levers[own], world.as_pulled(state, plan[own], levers[own], values[own]))
    return state


def _with_pooled_cells(steps: pd.DataFrame, best: Table) -> Table:
    """A code cannot say which pooled level a plan left, and another of the row's plans may keep it."""
    owners = np.unique(steps["row"], return_inverse=True)[1]
    for position, feature in enumerate(best.schema.features):
        if feature.pool is not None:
            left = steps["before_level"]
            at = np.flatnonzero(steps["feature"] == feature.name)
            at = at[[feature.pool.has(label) for label in left.iloc[at]]]
            best = best.with_labels(position, owners[at], left.iloc[at].tolist())
    return best


def _encoded(steps: pd.DataFrame, schema: Schema) -> tuple[Ints, Floats, Floats]:
    features, values = np.zeros(len(steps), dtype=np.int64), np.zeros((2, len(steps)))
    for name, at in steps.groupby("feature").indices.items():
        if name not in schema.positions:
            raise DataError(f"These plans change {quoted(name)}, which this explainer was not fitted on.")
        features[at] = position = schema.positions[name]
        feature = schema.features[position]
        for side, column in enumerate(("before", "after")):
            cells = steps[f"{column}_level" if feature.has_levels else column].iloc[at]
            codes = read_codes(cells, feature) if feature.has_levels else None
            values[side, at] = cells if codes is None else np.where(codes < 0, np.nan, codes)
    if np.isnan(values).any():
        side, at = np.argwhere(np.isnan(values))[0]
        step, column = steps.iloc[at], ("before", "after")[side]
        value = step[column] if pd.notna(step[column]) else step[f"{column}_level"]
        raise DataError(
            f"These plans have {quoted(value)} for {quoted(step['feature'])}, which this explainer does not "
            "know. Use the explainer that made them."
        )
    return features, values[0], values[1]


def _report_silence(scores: Scores, failures: dict[int, str]) -> None:
    if not (silent := int(np.isnan(scores.score).sum())):
        return
    cause = scores.reason(scores.first_silent(failures), failures)
    if silent == len(scores.score):
        raise ModelError(f"{_NO_SCORES} It {cause}")
    warn(f"{silent:,} plans have no score and do not hold. On them the new model {cause}")
