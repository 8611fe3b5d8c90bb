"""Whether some groups of people are rejected more, helped less or asked for more."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wayforward.arrays import Ints
from wayforward.evaluation.groups import Group, GroupCounts
from wayforward.evaluation.intervals import (
    SINGLE_WIDTH,
    Estimates,
    joint_width,
    mean_costs,
    shares,
    shuffled_costs,
    shuffled_shares,
)

MEASURES = ("rejected", "with_plan", "impossible", "not_found", "cost", "unscored")
_COUNTS = ("rows", "n_invalid", "n_rejected", "n_with_plan", "n_impossible", "n_not_found")
_GAP_COLUMNS = {
    "group": object,
    "reference": object,
    "measure": object,
    "gap": float,
    "low": float,
    "high": float,
}


@dataclass(frozen=True)
class Comparison:
    """The tables of an `Audit`."""

    groups: pd.DataFrame
    gaps: pd.DataFrame
    actions: pd.DataFrame
    none_accepted: bool


def compare(counts: GroupCounts, seed: int) -> Comparison:
    groups = counts.largest_first
    table = pd.DataFrame(map(_counts, groups.values()), pd.Index(list(groups), name="group"), _COUNTS)
    stages = _stages(table)
    estimates = _estimates(stages, list(groups.values()))
    width = joint_width(_shuffled(stages, list(groups.values()), np.random.default_rng(seed)))
    return Comparison(
        _groups_table(table, estimates),
        _gaps_table(list(groups), estimates, width),
        _actions_table(groups),
        none_accepted=not stages["rejected"].any() and table["n_rejected"].any(),
    )


def _counts(group: Group) -> tuple[int, ...]:
    outcomes = [group.statuses[status] for status in ("found", "impossible", "not_found")]
    return group.statuses.total(), group.statuses["invalid_input"], sum(outcomes), *outcomes


def _stages(table: pd.DataFrame) -> dict[str, Ints]:
    """How all rows split, then the scored, then the rejected: outcomes by groups."""
    rows, invalid, rejected, *outcomes = table.to_numpy(np.int64).T
    accepted = rows - invalid - rejected
    return {
        "unscored": np.array([invalid, rows - invalid]),
        # Rows that are all rejected were most likely chosen for it, and say nothing of who is.
        "rejected": np.array([rejected, accepted]) * accepted.any(),
        "outcome": np.array(outcomes),
    }


def _estimates(stages: dict[str, Ints], groups: list[Group]) -> dict[str, Estimates]:
    unscored, rejected, outcomes = (
        [shares(own, split.sum(axis=0)) for own in split] for split in stages.values()
    )
    totals, variances = np.array([g.total_cost for g in groups]), np.array([g.cost_variance for g in groups])
    costs = mean_costs(totals, variances, stages["outcome"][0])
    return dict(zip(MEASURES, [rejected[0], *outcomes, costs, unscored[0]], strict=True))


def _shuffled(stages: dict[str, Ints], groups: list[Group], rng: np.random.Generator) -> list[Estimates]:
    """Each stage is shuffled by itself, so that a true gap in one does not bend the test of the next."""
    unscored, rejected, outcomes = (shuffled_shares(split, rng) for split in stages.values())
    costs = sum((group.costs for group in groups), Counter[float]())
    means = [shuffled_costs(costs, stages["outcome"][0], rng)] if costs else []
    return [unscored[0], rejected[0], *outcomes, *means]


def _groups_table(counts: pd.DataFrame, estimates: dict[str, Estimates]) -> pd.DataFrame:
    columns = {
        measure + end: values
        for measure, own in estimates.items()
        for end, values in zip(("", "_low", "_high"), (own.values, *own.interval(SINGLE_WIDTH)), strict=True)
    }
    return counts.assign(**columns)


def _gaps_table(names: list[str], estimates: dict[str, Estimates], width: float) -> pd.DataFrame:
    gaps = {measure: np.column_stack(own.gaps(width)) for measure, own in estimates.items()}
    rows = [
        (name, names[0], measure, *gaps[measure][at])
        for at, name in enumerate(names[1:])
        for measure in MEASURES
    ]
    table = pd.DataFrame(rows, columns=list(_GAP_COLUMNS)).astype(_GAP_COLUMNS)
    return table.assign(clear=(table["low"] > 0) | (table["high"] < 0))


def _actions_table(groups: dict[str, Group]) -> pd.DataFrame:
    rows = [
        (name, feature, change, count, count / group.statuses["found"])
        for name, group in groups.items()
        for (feature, change), count in sorted(group.actions.items(), key=lambda entry: (-entry[1], entry[0]))
    ]
    return pd.DataFrame(rows, columns=["group", "feature", "change", "plans", "share"])
