"""Whether some groups of people are rejected more, helped less or asked for more."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.errors import WayforwardError, quoted
from wayforward.evaluation.groups import Group, GroupCounts, group_labels
from wayforward.report.rule_text import joined
from wayforward.report.text import Wording

if TYPE_CHECKING:
    from wayforward.result import Result

MEASURES = {
    "rejected": "share rejected",
    "with_plan": "share of the rejected with a plan",
    "impossible": "share of the rejected with no possible plan",
    "not_found": "share of the rejected with no plan found",
    "cost": "mean cost of a plan",
}
FEWEST_ROWS = 20
_TOO_FEW = {
    "rejected": "rows to compare",
    "with_plan": "rejected rows to compare plans or costs",
    "cost": "plans to compare costs",
}
_RESAMPLES = 2000
_CONFIDENCE = 0.95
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
class _Estimate:
    value: float
    resampled: Floats | None
    """None where there are too few rows to resample."""

    @property
    def interval(self) -> list[float]:
        if self.resampled is None:
            return [np.nan, np.nan]
        tail = (1 - _CONFIDENCE) / 2
        return list(np.quantile(self.resampled, [tail, 1 - tail]))


class Audit:
    """Groups compared. It prints the gaps that chance does not explain. Its tables are pandas frames."""

    def __init__(self, counts: GroupCounts, wording: Wording, seed: int, no_way_out: Any = None) -> None:
        groups, rng = counts.largest_first, np.random.default_rng(seed)
        estimates = {name: _estimates(group, rng) for name, group in groups.items()}
        self._wording = wording
        self.groups = _groups_table(groups, estimates)
        """One row a group, largest first: counts, and each measure with the ends of its 95% interval."""
        self.gaps = _gaps_table(estimates)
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
        for measure, lacking in _TOO_FEW.items():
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
        from wayforward.report.notebook import audit_html

        return audit_html(self)


def shown(measure: str, value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:.2f}" if measure == "cost" else f"{value:.1%}"


def audit(result: "Result", *, by: Any, random_state: int = 0) -> Audit:
    """Compare groups by who is rejected, who gets a plan, and what it costs.

    Args:
        result: What `explain` gave, for accepted rows too, since the share rejected counts them.
        by: The group of each row, such as `X["sex"]`. It need not be a feature. With several columns,
            each combination is a group.
        random_state: The seed of the bootstrap.
    """
    if not hasattr(result, "_tables"):
        raise WayforwardError(f"audit takes a result of explain, not a {type(result).__name__}.")
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise WayforwardError(f"random_state is a whole number from 0 up, not {quoted(random_state)}.")
    summary, labels, counts = result._tables.summary, labels_for(result, by), GroupCounts()
    counts.add(summary, result._tables.steps, labels, result._wording)
    people = summary[["status", "reason"]].copy()
    people.insert(0, "group", labels)
    people.insert(0, "row", np.arange(len(people)))
    stuck = people[people["status"].isin(["impossible", "not_found"])]
    return Audit(counts, result._wording, int(random_state), stuck)


def labels_for(result: "Result", by: Any) -> list[str]:
    has_index = isinstance(result._ends, pd.DataFrame)
    return group_labels(by, len(result), result._tables.summary.index if has_index else None)


def _counts(group: Group) -> tuple[int, ...]:
    outcomes = [group.statuses[status] for status in ("found", "impossible", "not_found")]
    return group.statuses.total(), group.statuses["invalid_input"], sum(outcomes), *outcomes


def _estimates(group: Group, rng: np.random.Generator) -> dict[str, _Estimate]:
    rows, invalid, rejected, *outcomes = _counts(group)
    shares = [_share(rejected, rows - invalid, rng), *(_share(count, rejected, rng) for count in outcomes)]
    return dict(zip(MEASURES, [*shares, _mean_cost(group, rng)], strict=True))


def _share(count: int, total: int, rng: np.random.Generator) -> _Estimate:
    if total < FEWEST_ROWS:
        return _Estimate(count / total if total else np.nan, None)
    # Resampling none in thirty would give none every time, which claims a certainty that there is not.
    chance = np.clip(count, 1, total - 1) / total
    return _Estimate(count / total, rng.binomial(total, chance, _RESAMPLES) / total)


def _mean_cost(group: Group, rng: np.random.Generator) -> _Estimate:
    total = group.costs.total()
    mean = group.total_cost / total if total else np.nan
    if total < FEWEST_ROWS:
        return _Estimate(mean, None)
    costs, counts = np.array(sorted(group.costs.items())).T
    drawn = rng.multinomial(total, counts / total, _RESAMPLES)
    return _Estimate(mean, mean + (drawn - counts) @ costs / total)


def _groups_table(groups: dict[str, Group], estimates: dict[str, dict[str, _Estimate]]) -> pd.DataFrame:
    rows = [
        [*_counts(group), *(part for one in estimates[name].values() for part in (one.value, *one.interval))]
        for name, group in groups.items()
    ]
    columns = [*_COUNTS, *(measure + end for measure in MEASURES for end in ("", "_low", "_high"))]
    return pd.DataFrame(rows, index=pd.Index(list(groups), name="group"), columns=columns)


def _gaps_table(estimates: dict[str, dict[str, _Estimate]]) -> pd.DataFrame:
    """The intervals hold all at once (max-t), so that many comparisons do not make a gap by chance."""
    names = list(estimates)
    pairs = [(name, measure) for name in names[1:] for measure in MEASURES]
    gaps, spreads, largest = np.zeros(len(pairs)), np.full(len(pairs), np.nan), np.zeros(_RESAMPLES)
    for at, (name, measure) in enumerate(pairs):
        own, reference = estimates[name][measure], estimates[names[0]][measure]
        gaps[at] = own.value - reference.value
        if own.resampled is not None and reference.resampled is not None:
            drawn = own.resampled - reference.resampled
            # Equal costs still differ in their last bits.
            spreads[at] = max(drawn.std(), 1e-9)
            largest = np.maximum(largest, np.abs(drawn - drawn.mean()) / spreads[at])
    reaches = max(float(np.quantile(largest, _CONFIDENCE)), 1.0) * spreads
    rows = [
        (name, names[0], measure, gap, gap - reach, gap + reach)
        for (name, measure), gap, reach in zip(pairs, gaps, reaches, strict=True)
    ]
    table = pd.DataFrame(rows, columns=list(_GAP_COLUMNS)).astype(_GAP_COLUMNS)
    return table.assign(clear=np.abs(gaps) > reaches)


def _actions_table(groups: dict[str, Group]) -> pd.DataFrame:
    rows = [
        (name, feature, change, count, count / group.statuses["found"])
        for name, group in groups.items()
        for (feature, change), count in sorted(group.actions.items(), key=lambda entry: (-entry[1], entry[0]))
    ]
    return pd.DataFrame(rows, columns=["group", "feature", "change", "plans", "share"])
