"""Each row's status, and the reason where it has no plan."""

import numpy as np
import pandas as pd

from wayforward.pipeline.explain import Outcome
from wayforward.pipeline.notes import held_back
from wayforward.records.messages import Message, message, verbatim
from wayforward.records.record import TEXT
from wayforward.search.search import Search
from wayforward.tables.frames import frame_of


def summarise(outcome: Outcome) -> tuple[pd.DataFrame, dict[int, list[Message]]]:
    """The summary, and the reasons by row."""
    search, found = outcome.search, outcome.found.only(outcome.found.ranks == 0)
    before, verified = search.before, found.replay
    status = np.full(len(before.score), "not_found", dtype=object)
    status[search.exhausted & ~np.isfinite(search.best.cost)] = "impossible"
    status[before.accepted], status[verified.rows] = "accepted", "found"
    status[outcome.stuck], status[list(outcome.problems)] = "impossible", "invalid_input"
    reasons = {row: verbatim(problem) for row, problem in outcome.problems.items()}
    for row in np.flatnonzero((status == "impossible") | (status == "not_found")).tolist():
        held = held_back(search.world, search.cache.table, search.row_bounds, row)
        reasons[row] = [_why_not(search, row, status[row], is_held=bool(held)), *held]
    cost, after = np.where(before.accepted, 0.0, np.nan), np.where(before.accepted, before.score, np.nan)
    n_actions = np.zeros(len(status), dtype=np.int64)
    cost[verified.rows] = verified.costs.sum(axis=1)
    n_actions[verified.rows] = verified.plans.taken.sum(axis=1)
    after[verified.rows] = found.step_scores[:, -1] if len(verified.rows) else []
    columns = {
        "status": pd.array(status, dtype=TEXT),
        "cost": cost,
        "n_actions": n_actions,
        "score_before": before.score,
        "score_after": after,
        "queries": search.cache.queries,
    }
    return frame_of(columns, search.cache.table.frame.index.copy()), reasons


def _why_not(search: Search, row: int, status: str, *, is_held: bool) -> Message:
    closest = float(search.closest.score[row])
    if status == "impossible" and search.exhausted[row]:
        return message("exhausted", score=closest)
    if status == "impossible":
        return message("stuck", by_rules=not is_held)
    if search.unscored[row] and row in search.cache.causes:
        return message("unscored", cause=search.cache.causes[row])
    if np.isfinite(search.best.cost[row]):
        return message("failed_check", score=float(search.best.score[row]))
    return message("out_of_budget", score=closest)
