"""Whether some groups of people are rejected more, helped less or asked for more."""

from collections import Counter
from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wayforward.arrays import Ints
from wayforward.errors import WayforwardError, quoted
from wayforward.evaluation.groups import Group, GroupCounts, group_labels
from wayforward.evaluation.intervals import FEWEST_ROWS, Estimates, mean_costs, shares
from wayforward.evaluation.shuffles import SINGLE_WIDTH, joint_width, shuffled_costs, shuffled_shares
from wayforward.render.rule_text import joined
from wayforward.render.text import Wording

if TYPE_CHECKING:
    from wayforward.result import Result

MEASURES = {
    "rejected": "share rejected",
    "with_plan": "share of the rejected with a plan",
    "impossible": "share of the rejected with no possible plan",
    "not_found": "share of the rejected with no plan found",
    "cost": "mean cost of a plan",
    "unscored": "share that could not be read or scored",
}
_TOO_FEW = {
    "unscored": "rows to compare",
    "rejected": "scored rows to compare outcomes",
    "with_plan": "rejected rows to compare plans or costs",
    "cost": "plans to compare costs",
}
_NONE_ACCEPTED = "No row was accepted, so the share rejected is not compared: explain the accepted rows too."
_COUNTS = ("rows", "n_invalid", "n_rejected", "n_with_plan", "n_impossible", "n_not_found")
_GAP_COLUMNS = {
    "group": object,
    "reference": object,
    "measure": object,
    "gap": float,
    "low": float,
    "high": float,
}


class Audit:
    """Groups compared. It prints the gaps that chance does not explain. Its tables are pandas frames."""

    def __init__(self, counts: GroupCounts, wording: Wording, seed: int, no_way_out: Any = None) -> None:
        groups = counts.largest_first
        table = pd.DataFrame(map(_counts, groups.values()), pd.Index(list(groups), name="group"), _COUNTS)
        stages = _stages(table)
        estimates = _estimates(stages, list(groups.values()))
        width = joint_width(_shuffled(stages, list(groups.values()), np.random.default_rng(seed)))
        self._none_accepted = not stages["rejected"].any() and table["n_rejected"].any()
        self._wording = wording
        self.groups = _groups_table(table, estimates)
        """One row a group, largest first: counts, and each measure with the ends of its 95% interval."""
        self.gaps = _gaps_table(list(groups), estimates, width)
        """Each measure less that of the largest group. A gap is `clear` if its interval leaves out zero."""
        self.actions = _actions_table(groups)
        """What each group's best plans ask for, commonest first."""
        self.no_way_out: pd.DataFrame = no_way_out
        """The rejected rows with no plan: `row`, `group`, `status` and `reason`."""

    def _findings(self) -> list[str]:
        if self.gaps["low"].isna().all():
            return [f"There are no two groups with {FEWEST_ROWS} rows or more to compare."]
        clear = [self._finding(gap) for gap in self.gaps[self.gaps["clear"]].itertuples()]
        nothing = ["No gap from the largest group is larger than chance would explain."]
        return [*(clear or nothing), *self._untested()]

    def _untested(self) -> Iterator[str]:
        """Without this, too few rows would read as no gap."""
        left = self.groups
        if self._none_accepted:
            yield _NONE_ACCEPTED
        for measure, lacking in _TOO_FEW.items():
            if measure == "rejected" and self._none_accepted:
                continue
            few = left[f"{measure}_low"].isna()
            if names := [f"“{name}”" for name in left.index[few]]:
                yield f"There are too few {lacking} for {joined(names)}: that takes {FEWEST_ROWS}."
            left = left[~few]

    def _finding(self, gap: Any) -> str:
        own, other = (
            shown(gap.measure, self.groups.at[name, gap.measure]) for name in (gap.group, gap.reference)
        )
        scale, unit = (1, "") if gap.measure == "cost" else (100, " points")
        low, high = sorted(abs(scale * end) for end in (gap.low, gap.high))
        return (
            f"The {MEASURES[gap.measure]} is {own} for {gap.group} and {other} for {gap.reference}: "
            f"a gap of {low:.3g} to {high:.3g}{unit}."
        )

    def __repr__(self) -> str:
        cells = {measure: [shown(measure, value) for value in self.groups[measure]] for measure in MEASURES}
        return "\n".join([self.groups[["rows"]].assign(**cells).to_string(), *self._findings()])

    def _repr_html_(self) -> str:
        from wayforward.render.notebook import audit_html

        return audit_html(self)


def shown(measure: str, value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:.2f}" if measure == "cost" else f"{value:.1%}"


def audit(result: "Result", *, by: Any, random_state: int = 0) -> Audit:
    """Compare groups by who cannot be scored, who is rejected, who gets a plan, and what it costs.

    Args:
        result: What `explain` gave, for accepted rows too, since the share rejected counts them.
        by: The group of each row, such as `X["sex"]`. It need not be a feature. With several columns,
            each combination is a group.
        random_state: The seed of the permutation test.
    """
    if not hasattr(result, "_tables"):
        raise WayforwardError(f"audit takes a result of explain, not a {type(result).__name__}.")
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise WayforwardError(f"random_state is a whole number from 0 up, not {quoted(random_state)}.")
    summary, labels, counts = result._tables.summary, labels_for(result, by), GroupCounts()
    counts.add(summary, result._tables.steps, labels, result._wording)
    people = summary[["status", "reason"]].copy()
    people.insert(0, "group", counts.names_of(labels))
    people.insert(0, "row", np.arange(len(people)))
    stuck = people[people["status"].isin(["impossible", "not_found"])]
    return Audit(counts, result._wording, int(random_state), stuck)


def labels_for(result: "Result", by: Any) -> list[str]:
    has_index = isinstance(result._ends, pd.DataFrame)
    return group_labels(by, len(result), result._tables.summary.index if has_index else None)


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
