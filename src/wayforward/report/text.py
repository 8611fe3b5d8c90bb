"""Plans as sentences that a rejected applicant could read."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import pandas as pd
from pydantic import BaseModel

from wayforward.report import numbers
from wayforward.report.tally import Tally


class Wording(BaseModel):
    """What the sentences need to know about the explainer."""

    score_name: str
    boundary: float | None
    """The score at which the answer changes, where there is one."""
    aim: float | None = None
    """The score that plans had to reach, where a margin was asked for."""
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
    lines = []
    for rank, plan in enumerate(plans_among(steps)):
        count = sum(step.kind == "action" for step in plan)
        several = (
            f"make these {count} changes together" if wording.joint else f"take these {count} steps in order"
        )
        opening = "Or instead" if rank else "To turn the answer into a yes"
        lines.append(f"{opening}, {'take this step' if count == 1 else several}:")
        lines += [f"  {line}" for line in plan_lines(plan, wording)]
        lines.append(
            f"That takes {name} from {before} to {wording.score(plan[-1].score)}, which the model accepts."
        )
    return "\n".join([*lines, *notes, *filter(None, [wording.caveat])])


def plans_among(steps: Iterable[Any]) -> list[list[Any]]:
    """One row's steps, plan by plan."""
    return [list(plan) for _, plan in groupby(steps, key=lambda step: step.plan)]


def attempt(steps: Sequence[Any], before: float, after: float, wording: Wording) -> str:
    """The closest attempt, worded so that nobody takes it for a plan."""
    scores = f"{wording.score_name} from {wording.score(before)} to {wording.score(after)}"
    lines = [f"  {line}" for line in plan_lines(steps, wording)]
    verdict = (
        "and the answer is still no"
        if wording.aim is None
        else f"short of the {wording.aim:,.12g} that was asked for"
    )
    return "\n".join(
        ["This is not enough, but it comes closest:", *lines, f"That takes {scores}, {verdict}."]
    )


def overview(summary: pd.DataFrame, wording: Wording) -> str:
    """The statuses of a whole table in a few lines."""
    tally = Tally()
    tally.add(summary)
    return tally.overview(wording.caveat)
