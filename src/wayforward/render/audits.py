"""A comparison of groups, in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wayforward.errors import joined
from wayforward.evaluation.audits import MEASURES, Comparison
from wayforward.evaluation.intervals import FEWEST_ROWS

_MEANINGS = {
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


def shown(measure: str, value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:.2f}" if measure == "cost" else f"{value:.1%}"


def audit_text(audit: Comparison) -> str:
    cells = {measure: [shown(measure, value) for value in audit.groups[measure]] for measure in MEASURES}
    return "\n".join([audit.groups[["rows"]].assign(**cells).to_string(), *findings(audit)])


def findings(audit: Comparison) -> list[str]:
    if audit.gaps["low"].isna().all():
        return [f"There are no two groups with {FEWEST_ROWS} rows or more to compare."]
    clear = [_finding(audit, gap) for gap in audit.gaps[audit.gaps["clear"]].itertuples()]
    nothing = ["No gap from the largest group is larger than chance would explain."]
    return [*(clear or nothing), *_untested(audit)]


def _untested(audit: Comparison) -> Iterator[str]:
    """Without this, too few rows would read as no gap."""
    left = audit.groups
    if audit.none_accepted:
        yield _NONE_ACCEPTED
    for measure, lacking in _TOO_FEW.items():
        if measure == "rejected" and audit.none_accepted:
            continue
        few = left[f"{measure}_low"].isna()
        if names := [f"“{name}”" for name in left.index[few]]:
            yield f"There are too few {lacking} for {joined(names)}: that takes {FEWEST_ROWS}."
        left = left[~few]


def _finding(audit: Comparison, gap: Any) -> str:
    own, other = (
        shown(gap.measure, audit.groups.at[name, gap.measure]) for name in (gap.group, gap.reference)
    )
    scale, unit = (1, "") if gap.measure == "cost" else (100, " points")
    low, high = sorted(abs(scale * end) for end in (gap.low, gap.high))
    return (
        f"The {_MEANINGS[gap.measure]} is {own} for {gap.group} and {other} for {gap.reference}: "
        f"a gap of {low:.3g} to {high:.3g}{unit}."
    )
