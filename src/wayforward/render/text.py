"""Plans as sentences that a rejected applicant could read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd
from pydantic import BaseModel

from wayforward.render import numbers
from wayforward.render.tally import Tally
from wayforward.tables.cells import level_text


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
    names: dict[str, str] = {}
    units: dict[str, str] = {}
    caveat: str = ""
    joint: bool = False
    """Whether a plan is one change of several features, and not steps in order."""

    def score(self, value: float) -> str:
        return numbers.score(value, self.boundary)

    def reached(self, value: float) -> str:
        """A score after a change, which must not seem to meet a margin that it misses, or the reverse."""
        lines = [line for line in (self.boundary, self.aim) if line is not None]
        return numbers.score(value, min(lines, key=lambda line: abs(line - value), default=None))

    def name(self, feature: str) -> str:
        return self.names.get(feature, feature)


@dataclass(frozen=True)
class Item:
    """One step of a plan: what to do, and what follows."""

    sentence: str
    effects: list[str]


@dataclass(frozen=True)
class Passage:
    """One plan, or one attempt, in words."""

    opening: str
    items: list[Item]
    closing: str


def row_label(label: object) -> str:
    """An entry of a table's index, which may have several levels."""
    if isinstance(label, tuple):
        return ", ".join(map(row_label, label))
    written = level_text(label)  # An id column with a gap is read as floats.
    return written.removesuffix(" 00:00:00") if isinstance(label, pd.Timestamp) else written


def direction(step: Any, wording: Wording) -> int:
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
    unit = wording.units.get(step.feature)
    before, after = numbers.with_unit(before, unit, in_full=False), numbers.with_unit(after, unit)
    return f"from {before} to {'about ' * estimated}{after}"


def _action(step: Any, wording: Wording) -> str:
    verb = {1: "Raise", -1: "Lower", 0: "Change"}[direction(step, wording)]
    because = f" (required: {step.because})" if step.because else ""
    return f"{verb} {wording.name(step.feature)} {_span(step, wording)}{because}."


def _effect(step: Any, wording: Wording) -> str:
    verb = {1: "rises", -1: "falls", 0: "changes"}[direction(step, wording)]
    return f"As a result, {wording.name(step.feature)} {verb} {_span(step, wording)}."


def plan_items(steps: Iterable[Any], wording: Wording) -> list[Item]:
    """One plan's rows of `Result.steps`. A joint change has all of its effects under its last action."""
    items: list[Item] = []
    for step in steps:
        if step.kind == "action":
            items.append(Item(_action(step, wording), []))
        else:
            items[-1].effects.append(_effect(step, wording))
    return items


def _lines(items: Iterable[Item], wording: Wording) -> list[str]:
    lines = []
    for number, item in enumerate(items, start=1):
        marker, indent = ("- ", "- ") if wording.joint else (f"{number}. ", "   ")
        lines += [marker + item.sentence, *(indent + effect for effect in item.effects)]
    return lines


def plan_lines(steps: Iterable[Any], wording: Wording) -> list[str]:
    """One plan's rows of `Result.steps`, as a list."""
    return _lines(plan_items(steps, wording), wording)


def plans_among(steps: Iterable[Any]) -> list[list[Any]]:
    """One row's steps, plan by plan."""
    return [list(plan) for _, plan in groupby(steps, key=lambda step: step.plan)]


def verdict(row: Any, wording: Wording) -> str:
    """For a row of the summary that has no plan."""
    if row.status == "invalid_input":
        return f"This row could not be assessed. {row.reason}"
    score = f"{wording.score_name} is {wording.score(row.score_before)}"
    if row.status == "accepted":
        return f"The answer is already yes: {score}. Nothing has to change."
    return f"The answer is no: {score}. {row.reason}"


def _climb(before: float, steps: Sequence[Any], wording: Wording) -> str:
    after = wording.reached(steps[-1].score)
    return f"That takes {wording.score_name} from {wording.score(before)} to {after}"


def plan_passages(steps: Iterable[Any], before: float, wording: Wording) -> list[Passage]:
    passages = []
    for rank, plan in enumerate(plans_among(steps)):
        items = plan_items(plan, wording)
        several = "make these {} changes together" if wording.joint else "take these {} steps in order"
        opening = "Or instead" if rank else "To turn the answer into a yes"
        request = "take this step" if len(items) == 1 else several.format(len(items))
        closing = f"{_climb(before, plan, wording)}, which the model accepts."
        passages.append(Passage(f"{opening}, {request}:", items, closing))
    return passages


def attempt_passage(steps: Sequence[Any], before: float, wording: Wording) -> Passage:
    """The closest attempt, worded so that nobody takes it for a plan."""
    outcome = (
        "and the answer is still no"
        if wording.aim is None
        else f"short of the {numbers.stated(wording.aim, grouped=True)} that was asked for"
    )
    closing = f"{_climb(before, steps, wording)}, {outcome}."
    return Passage("This is not enough, but it comes closest:", plan_items(steps, wording), closing)


def _written(passages: Iterable[Passage], notes: Sequence[str], wording: Wording) -> str:
    lines = []
    for passage in passages:
        lines += [passage.opening, *(f"  {line}" for line in _lines(passage.items, wording)), passage.closing]
    return "\n".join([*lines, *notes, *filter(None, [wording.caveat])])


def advice(row: Any, steps: Sequence[Any], notes: Sequence[str], wording: Wording) -> str:
    """Everything that there is to tell one person, from their rows of the summary and the steps."""
    if row.status == "found":
        return _written(plan_passages(steps, row.score_before, wording), notes, wording)
    caveat = "" if row.status in ("accepted", "invalid_input") else wording.caveat
    return f"{verdict(row, wording)}\n{caveat}".rstrip()


def attempt(steps: Sequence[Any], before: float, notes: Sequence[str], wording: Wording) -> str:
    return _written([attempt_passage(steps, before, wording)], notes, wording)


def overview(summary: pd.DataFrame, wording: Wording) -> str:
    """The statuses of a whole table in a few lines."""
    tally = Tally()
    tally.add(summary)
    return tally.overview(wording.caveat)
