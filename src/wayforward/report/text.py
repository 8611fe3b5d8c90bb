"""Plans as sentences that a rejected applicant could read."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import pandas as pd
from pydantic import BaseModel

from wayforward.report import numbers


class Wording(BaseModel):
    """What the sentences need to know about the explainer."""

    score_name: str
    boundary: float | None
    """The score at which the answer changes, where there is one."""
    increments: dict[str, float]
    ordinals: dict[str, list[str]]
    derived: list[str] = []
    caveat: str = ""
    joint: bool = False
    """Whether a plan is one change of several features, and not steps in order."""

    def score(self, value: float) -> str:
        return numbers.score(value, self.boundary)


def _direction(step: Any, wording: Wording) -> int:
    if step.feature in wording.ordinals:
        levels = wording.ordinals[step.feature]
        return 1 if levels.index(step.after_level) > levels.index(step.before_level) else -1
    return 0 if pd.isna(step.after) else 1 if step.after > step.before else -1


def _span(step: Any, wording: Wording) -> str:
    if pd.isna(step.after):
        return "from {} to {}".format(
            *(f'"{level}"' if " " in level else level for level in (step.before_level, step.after_level))
        )
    # A formula's result is no estimate, though a long one is still rounded.
    estimated = step.kind == "effect" and not (
        step.feature in wording.derived and numbers.is_short(step.after)
    )
    before, after = numbers.change(
        step.before, step.after, wording.increments[step.feature], estimated=estimated
    )
    return f"from {before} to {'about ' * estimated}{after}"


def _action(step: Any, wording: Wording) -> str:
    verb = {1: "Raise", -1: "Lower", 0: "Change"}[_direction(step, wording)]
    because = f" (required: {step.because})" if step.because else ""
    return f"{verb} {step.feature} {_span(step, wording)}{because}."


def _effect(step: Any, wording: Wording) -> str:
    verb = {1: "rises", -1: "falls", 0: "changes"}[_direction(step, wording)]
    return f"As a result, {step.feature} {verb} {_span(step, wording)}."


def plan_lines(steps: Iterable[Any], wording: Wording) -> list[str]:
    """One plan's rows of `Result.steps`, as a list."""
    if wording.joint:
        return [f"- {(_action if step.kind == 'action' else _effect)(step, wording)}" for step in steps]
    lines = []
    for number, changes in groupby(steps, key=lambda step: step.step):
        for position, step in enumerate(changes):
            sentence = _action(step, wording) if step.kind == "action" else _effect(step, wording)
            lines.append(f"{number + 1}. {sentence}" if position == 0 else f"   {sentence}")
    return lines


def advice(row: Any, steps: Sequence[Any], notes: Sequence[str], wording: Wording) -> str:
    """Everything that there is to tell one person, from their rows of the summary and the steps."""
    if row.status == "invalid_input":
        return f"This row could not be assessed. {row.reason}"
    name, before = wording.score_name, wording.score(row.score_before)
    if row.status == "accepted":
        return f"The answer is already yes: {name} is {before}. Nothing has to change."
    if row.status != "found":
        return f"The answer is no: {name} is {before}. {row.reason}\n{wording.caveat}".rstrip()
    after = wording.score(row.score_after)
    count = row.n_actions
    several = (
        f"make these {count} changes together" if wording.joint else f"take these {count} steps in order"
    )
    what = "take this step" if count == 1 else several
    lines = [f"To turn the answer into a yes, {what}:"]
    lines += [f"  {line}" for line in plan_lines(steps, wording)]
    lines.append(f"That takes {name} from {before} to {after}, which the model accepts.")
    return "\n".join([*lines, *notes, *filter(None, [wording.caveat])])


def attempt(steps: Sequence[Any], before: float, after: float, wording: Wording) -> str:
    """The closest attempt, worded so that nobody takes it for a plan."""
    scores = f"{wording.score_name} from {wording.score(before)} to {wording.score(after)}"
    lines = [f"  {line}" for line in plan_lines(steps, wording)]
    return "\n".join(
        [
            "This is not enough, but it comes closest:",
            *lines,
            f"That takes {scores}, and the answer is still no.",
        ]
    )


def overview(summary: pd.DataFrame, wording: Wording) -> str:
    """The statuses of a whole table in a few lines."""
    counts = summary["status"].value_counts()
    meanings = {
        "accepted": "already accepted",
        "found": "with a verified plan",
        "impossible": "with no possible plan",
        "not_found": "with no plan found",
        "invalid_input": "that could not be read or scored",
    }
    parts = [f"{counts[status]:,} {meaning}" for status, meaning in meanings.items() if status in counts]
    lines = [
        f"{len(summary):,} {'row' if len(summary) == 1 else 'rows'}{': ' * bool(parts)}{', '.join(parts)}."
    ]
    if len(found := summary[summary["status"] == "found"]):
        actions, cost = found["n_actions"].mean(), found["cost"].mean()
        lines.append(f"A plan has {actions:.1f} actions and costs {cost:.2f} on average.")
    if summary["status"].isin(["found", "impossible", "not_found"]).any():
        lines += filter(None, [wording.caveat])
    return "\n".join(lines)
