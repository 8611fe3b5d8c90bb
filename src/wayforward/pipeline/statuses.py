"""Each row's status, and the reason where it has no plan."""

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.pipeline.explain import Outcome
from wayforward.pipeline.notes import held_back, what_a_yes_needs
from wayforward.records.messages import Message, message, verbatim
from wayforward.records.record import TEXT
from wayforward.search.search import TIE, Search
from wayforward.tables.frames import frame_of
from wayforward.tables.noise import denoised, noise


def summarise(
    outcome: Outcome, chance: Floats, closest_chance: Floats
) -> tuple[pd.DataFrame, dict[int, list[Message]]]:
    """The summary, and the reasons by row. There is a chance for each plan, and for each closest attempt."""
    search, found = outcome.search, outcome.found.only(outcome.found.ranks == 0)
    before, verified = search.before, found.replay
    status = np.full(len(before.score), "not_found", dtype=object)
    status[search.exhausted & ~np.isfinite(search.best.cost)] = "impossible"
    status[before.accepted], status[verified.rows] = "accepted", "found"
    status[outcome.stuck], status[list(outcome.problems)] = "impossible", "invalid_input"
    reasons = {row: verbatim(problem) for row, problem in outcome.problems.items()}
    accepted = outcome.closest.accepted
    unsafe = dict(
        zip(outcome.closest.replay.rows[accepted].tolist(), closest_chance[accepted].tolist(), strict=True)
    )
    without = np.flatnonzero((status == "impossible") | (status == "not_found"))
    needs = what_a_yes_needs(search, without)
    for row in without.tolist():
        held = [*needs.get(row, ()), *held_back(search.world, search.cache.table, search.row_bounds, row)]
        why = _why_not(search, row, status[row], is_held=any(one.code != "cutoff" for one in held))
        if row in unsafe and why.code != "unscored":
            safest = None if np.isnan(unsafe[row]) else unsafe[row]
            level, proved = search.world.limits.confidence, status[row] == "impossible"
            why = message("unsafe", confidence=level, chance=safest, proved=proved)
        reasons[row] = [why, *held]
    cost, after = np.where(before.accepted, 0.0, np.nan), np.where(before.accepted, before.score, np.nan)
    n_actions = np.zeros(len(status), dtype=np.int64)
    cost[verified.rows] = verified.costs.sum(axis=1)
    n_actions[verified.rows] = verified.plans.taken.sum(axis=1)
    after[verified.rows] = found.step_scores[:, -1] if len(verified.rows) else []
    chances = np.full(len(status), np.nan)
    chances[verified.rows] = chance[outcome.found.ranks == 0]
    spent = np.full((len(status), 2), np.nan)
    if search.world.has_actions:
        parts = verified.quotes[..., 1:]
        spent[before.accepted], spent[verified.rows] = (
            0.0,
            denoised(parts.sum(axis=1), noise(parts).sum(axis=1)),
        )
    is_found = status == "found"
    optimal = before.accepted | (
        is_found & search.exhausted & (np.nan_to_num(cost) <= search.best.cost + TIE)
    )
    floor = np.where(is_found | (status == "not_found"), np.fmin(search.lower_bound, cost), np.nan)
    columns = {
        "status": pd.array(status, dtype=TEXT),
        "cost": cost,
        "n_actions": n_actions,
        "score_before": before.score,
        "score_after": after,
        "queries": search.cache.queries,
        "money": spent[:, 0],
        "months": spent[:, 1],
        "chance": chances,
        "optimal": pd.arrays.BooleanArray(optimal, ~(is_found | before.accepted)),
        "lower_bound": np.where(optimal, cost, floor),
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
