"""Plans as sentences that a rejected applicant could read, and a table's statuses in a few lines."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd

from wayforward.errors import joined
from wayforward.records.record import Record, Wording
from wayforward.render import actions, messages
from wayforward.tables import numbers
from wayforward.tables.cells import level_text

_MEANINGS = {
    "accepted": "already accepted",
    "found": "with a verified plan",
    "impossible": "with no possible plan",
    "not_found": "with no plan found",
    "invalid_input": "that could not be read or scored",
}


@dataclass(frozen=True)
class Item:
    """One step of a plan: what to do, and what follows."""

    number: str
    """As "1. ". The parts of a joint change have no order, and so no number."""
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


def _span(step: Any, wording: Wording, exact: Collection[str] = ()) -> str:
    if pd.isna(step.after):
        return "from {} to {}".format(
            *(f'"{level}"' if " " in level else level for level in (step.before_level, step.after_level))
        )
    # A formula's result is no estimate, though a long one is still rounded.
    estimated = step.kind == "effect" and not (
        step.feature in (*wording.derived, *exact) and numbers.is_short(step.after)
    )
    before, after = numbers.change(
        step.before, step.after, wording.increments[step.feature], estimated=estimated
    )
    unit = wording.units.get(step.feature)
    before, after = numbers.with_unit(before, unit, in_full=False), numbers.with_unit(after, unit)
    return f"from {before} to {'about ' * estimated}{after}"


def _action(step: Any, wording: Wording) -> str:
    if actions.is_named(step):
        request = actions.said(step, wording)
    else:
        verb = {1: "Raise", -1: "Lower", 0: "Change"}[wording.direction(step)]
        request = f"{verb} {wording.name(step.feature)} {_span(step, wording)}"
    because = f"required: {'; '.join(messages.sentences(step.because, wording))}" if step.because else ""
    remarks = "; ".join(filter(None, [because, _safe_range(step, wording)]))
    return f"{actions.timing(step, wording)}{request}{f' ({remarks})' * bool(remarks)}."


def _safe_range(step: Any, wording: Wording) -> str:
    """It claims no more than was checked."""
    asked = step.amount if actions.is_named(step) else step.after
    if pd.isna(step.safe_until) or (step.safe_until == asked and not step.is_narrowed):
        return ""
    if step.safe_until == asked:
        return "no further, or the answer may be no"
    if actions.is_named(step):
        end = actions.amount(step.safe_until, step.action, wording)
    else:
        _, end = numbers.change(asked, step.safe_until, wording.increments[step.feature], estimated=False)
        end = numbers.with_unit(end, wording.units.get(step.feature))
    reach = f"{'up' if step.safe_until > asked else 'down'} to {end}"
    if wording.joint:
        claim = f"or {'the values tried ' * step.is_sampled}{reach}, in step with the rest"
    elif step.is_sampled:
        claim = f"the values tried {reach} work too"
    else:
        claim = f"anything {reach} works too{_grid(step, wording)}"
    return f"{claim}, but go no further" if step.is_narrowed else claim


def _grid(step: Any, wording: Wording) -> str:
    """Nothing was checked between the values that a plan may set."""
    if actions.is_named(step):
        size = wording.actions[step.action].step
        return f", in steps of {actions.amount(size, step.action, wording)}" if size != 1 else ""
    if step.feature not in wording.grids:
        return ""
    if (increment := wording.grids[step.feature]) is None:
        return ", of the values on offer"
    unit = wording.units.get(step.feature)
    return f", in steps of {numbers.amount(increment, increment, unit, in_full=False)}"


def assurances(steps: Sequence[Any], wording: Wording, subject: str = "this plan") -> list[str]:
    return [] if pd.isna(steps[-1].chance) else [messages.chance(steps[-1].chance, wording, subject)]


def _effect(step: Any, wording: Wording, exact: Collection[str]) -> str:
    verb = {1: "rises", -1: "falls", 0: "changes"}[wording.direction(step)]
    return f"As a result, {wording.name(step.feature)} {verb} {_span(step, wording, exact)}."


def plan_items(steps: Iterable[Any], wording: Wording, first: int = 1) -> list[Item]:
    """One plan's rows of `Result.steps`. A joint change has all of its effects under its last action."""
    groups: list[list[Any]] = []
    for step in steps:
        groups += [[]] * (step.kind == "action")
        groups[-1].append(step)
    return [
        Item(
            "" if wording.joint else f"{number}. ",
            _action(action, wording),
            _effects(action, effects, wording),
        )
        for number, (action, *effects) in enumerate(groups, first)
    ]


def _effects(action: Any, effects: Sequence[Any], wording: Wording) -> list[str]:
    """Months of history that only move along are one sentence, since none of them is news."""
    if not actions.is_named(action):
        return [_effect(step, wording, ()) for step in effects]
    saying = wording.actions[action.action]
    shifted = [wording.name(step.feature) for step in effects if step.feature in saying.history]
    told = [_effect(step, wording, saying.sets) for step in effects if step.feature not in saying.history]
    names = [*shifted[:2], f"{len(shifted) - 2} more"] if len(shifted) > 3 else shifted
    return [*told, f"The history moves along, which changes {joined(names)}."] if shifted else told


def lines_of(items: Iterable[Item]) -> list[str]:
    lines = []
    for item in items:
        marker, indent = (item.number, "   ") if item.number else ("- ", "- ")
        lines += [marker + item.sentence, *(indent + effect for effect in item.effects)]
    return lines


def plans_among(steps: Iterable[Any]) -> list[list[Any]]:
    """One row's steps, plan by plan."""
    return [list(plan) for _, plan in groupby(steps, key=lambda step: step.plan)]


def verdict(record: Record, position: int, row: Any) -> str:
    """For a row of the summary that has no plan."""
    if row.status == "invalid_input":
        return f"This row could not be assessed. {messages.reason(record, position)}"
    wording = record.wording
    score = f"{wording.score_name} is {numbers.score(row.score_before, wording.line_near(row.score_before))}"
    if row.status == "accepted":
        return f"The answer is already {_answer('yes', wording)}: {score}. Nothing has to change."
    return f"The answer is {_answer('no', wording)}: {score}. {messages.reason(record, position)}"


def _answer(answer: str, wording: Wording) -> str:
    return answer if (own := wording.outcome(answer)) is None else f'"{own}"'


def caveat(wording: Wording) -> str:
    if wording.joint:
        return "Features were moved together as they do in the data, which is not a claim about causes."
    if wording.actions and not wording.has_graph:
        return "No causal graph was given, so a step changes only what the rules say that it does."
    return "" if wording.has_graph else "No causal graph was given, so features were treated as independent."


def caveat_for(status: str, wording: Wording) -> str:
    return "" if status in ("accepted", "invalid_input") else caveat(wording)


def _climb(before: float, steps: Sequence[Any], wording: Wording) -> str:
    start, end = numbers.score(before, wording.line_near(before)), messages.reached(steps[-1].score, wording)
    return f"That takes {wording.score_name} from {start} to {end}"


def proof(row: Any) -> list[str]:
    """What is known of how cheap a row's best plan is. `row` is one of the summary."""
    if pd.notna(row.optimal) and row.optimal:
        return ["No cheaper plan meets the rules."]
    if not row.lower_bound > 0:
        return []
    saving = math.ceil(100 * (1 - row.lower_bound / row.cost))
    return [f"A cheaper plan may exist, but none saves more than {saving}%."]


def plan_passages(steps: Iterable[Any], row: Any, wording: Wording) -> list[Passage]:
    passages, before = [], row.score_before
    for rank, plan in enumerate(plans_among(steps)):
        items = plan_items(plan, wording)
        several = "take these {} steps in order" if items[0].number else "make these {} changes together"
        aim = _answer("yes", wording) if wording.outcome("yes") else "a yes"
        opening = "Or instead" if rank else f"To turn the answer into {aim}"
        request = "take this step" if len(items) == 1 else several.format(len(items))
        closing = " ".join(
            [
                f"{_climb(before, plan, wording)}, which the model accepts.",
                *(() if rank else proof(row)),
                *actions.totals(plan, wording),
                *assurances(plan, wording),
            ]
        )
        passages.append(Passage(f"{opening}, {request}:", items, closing))
    return passages


def is_unsafe(record: Record, position: int) -> bool:
    """Whether the row's closest attempt is a yes that cannot be counted on."""
    steps, reasons = record.closest.steps_of(position), record.reasons.get(position, ())
    return any(one.code == "unsafe" for one in reasons) or any(pd.notna(step.chance) for step in steps)


def attempt_passage(record: Record, position: int) -> Passage:
    """The closest attempt, worded so that nobody takes it for a plan."""
    steps, wording = record.closest.steps_of(position), record.wording
    before = float(record.summary["score_before"].iloc[position])
    if is_unsafe(record, position):
        accepted = f"{_climb(before, steps, wording)}, which the model accepts today."
        closing = " ".join([accepted, *assurances(steps, wording, "these changes")])
        return Passage(
            "This is the safest way found, but it is not safe enough:", plan_items(steps, wording), closing
        )
    outcome = (
        f"and the answer is still {_answer('no', wording)}"
        if wording.aim is None
        else f"short of the {numbers.stated(wording.aim, grouped=True)} that was asked for"
    )
    closing = f"{_climb(before, steps, wording)}, {outcome}."
    return Passage("This is not enough, but it comes closest:", plan_items(steps, wording), closing)


def _written(passages: Iterable[Passage], record: Record, position: int) -> str:
    lines, wording = [], record.wording
    for passage in passages:
        lines += [passage.opening, *(f"  {line}" for line in lines_of(passage.items)), passage.closing]
    return "\n".join([*lines, *messages.notes(record, position), *filter(None, [caveat(wording)])])


def advice(record: Record, position: int, row: Any, steps: Sequence[Any]) -> str:
    """Everything that there is to tell one person, from their rows of the summary and the steps."""
    if row.status == "found":
        told = _written(plan_passages(steps, row, record.wording), record, position)
    else:
        told = f"{verdict(record, position, row)}\n{caveat_for(row.status, record.wording)}".rstrip()
    return "\n".join([*messages.main_reasons(record, position), told])


def attempt(record: Record, position: int) -> str:
    return _written([attempt_passage(record, position)], record, position)


def overview(record: Record) -> str:
    """The statuses of a whole table in a few lines."""
    tally = Tally()
    tally.add(record.summary)
    return tally.overview(caveat(record.wording))


def portfolio_lines(
    blockers: pd.DataFrame | None, levers: pd.DataFrame | None, wording: Wording
) -> list[str]:
    lines = []
    if blockers is not None:
        found = messages.blocking(
            blockers.astype(object).where(blockers.notna(), None).to_dict("records"), wording
        )
        lines += [
            "Rows that would get a plan if one limit were lifted:"
            if found
            else "Lifting any one limit would free nobody."
        ]
        lines += [f"  {text}: {freed:,}" for text, freed in found]
    if levers is not None:
        lines += [
            "Shared changes, and the rows that each frees:"
            if len(levers)
            else "No single change frees anybody."
        ]
        lines += [
            f"  {one.text}: {one.covered:,}, at a mean cost of {one.cost:.2f}" for one in levers.itertuples()
        ]
    return lines


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._actions, self._proved, self._cost = 0, 0, 0.0

    def add(self, summary: pd.DataFrame) -> None:
        """Count more rows of `Result.summary`."""
        self.counts.update(summary["status"].value_counts().to_dict())
        found = summary[summary["status"] == "found"]
        self._actions += int(found["n_actions"].sum())
        self._proved += int(found["optimal"].sum())
        self._cost = sum(found["cost"].tolist(), self._cost)

    def overview(self, caveat: str) -> str:
        counts, rows = self.counts, self.counts.total()
        parts = [f"{counts[status]:,} {meaning}" for status, meaning in _MEANINGS.items() if counts[status]]
        lines = [f"{rows:,} {'row' if rows == 1 else 'rows'}{': ' * bool(parts)}{', '.join(parts)}."]
        if found := counts["found"]:
            actions, cost = self._actions / found, self._cost / found
            lines.append(f"A plan has {actions:.1f} actions and costs {cost:.2f} on average.")
            if proved := self._proved:
                some = f"Of them, {proved:,} {'is' if proved == 1 else 'are'}"
                lines[-1] += (
                    f" {'Each is' if proved == found else some} proved to be the cheapest under the rules."
                )
        if caveat and (found or counts["impossible"] or counts["not_found"]):
            lines.append(caveat)
        return "\n".join(lines)
