"""All that a result holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from wayforward.arrays import Ints
from wayforward.causal.findings import Check, Effect
from wayforward.records.messages import Message, verbatim
from wayforward.rules.texts import Phrasing, Text, in_english, tidied

TEXT = pd.Series([""]).dtype
"""The default dtype for text, whichever pandas this is."""
FOR_WORDING = ["because", "chance", "is_narrowed", "is_sampled", "money", "months"]
"""Of a step: messages for the rules that required it, or None; its plan's chance; whether its safe range is
short of its window; whether only some of the end states in that range were checked; and what it takes."""
Role = Literal["actionable", "indirect", "immutable"]


class Provenance(BaseModel):
    """What produced a result, in a form that outlives the explainer."""

    version: str
    seed: int
    model: str
    """The name of its class."""
    fingerprint: str
    method: str
    goal: str
    effort: str
    n_plans: int
    margin: float
    n_rivals: int = 0
    rules: list[str]
    edges: list[tuple[str, str]]
    roles: dict[str, Role]
    """Of the features in the graph."""
    effects: list[Effect] = []
    """The few largest of each edge."""
    failed_checks: list[Check] = []
    """The worst few."""
    n_failed_checks: int = 0
    n_checks: int = 0
    public: dict[str, list[str]] | None = Field(default=None, exclude=True)
    """By column, the labels that a record may list though none of its rows has them. None once recorded."""


class Saying(BaseModel):
    """How a named action is worded."""

    say: str | None
    step: float
    has_amount: bool
    unit: str | None
    says: Text | None = None
    """`say`, in every language."""
    like: list[str] = []
    """The keys of `units` whose unit its amount has, if they have one. The first counts."""
    counts_months: bool = False
    sets: list[str]
    """The features that its formulas set, which are no estimates."""
    history: list[str]
    """Those of them that only take over another column's value each month."""


class Wording(BaseModel):
    """What the sentences need to know about the explainer."""

    score_name: str
    boundary: float | None
    """The score at which the answer changes, where there is one."""
    aim: float | None
    """The score that plans had to reach, where a margin was asked for."""
    increments: dict[str, float]
    ordinals: dict[str, list[str]]
    derived: list[str] = []
    names: dict[str, str] = {}
    units: dict[str, str] = {}
    has_graph: bool
    joint: bool = False
    """Whether a plan is one change of several features, and not steps in order."""
    judges_effects: bool = False
    n_judges: int = 0
    """What a chance allows for: the doubt in effects, and so many rivals."""
    has_rivals: bool = False
    grids: dict[str, float | None] = {}
    """For a number with values between those that a plan may set: its increment, or None for a list."""
    ceiling: float | None = None
    """For a range of scores, its upper end. `boundary` is then the lower."""
    actions: dict[str, Saying] = {}
    has_time: bool = False
    """Whether any action takes months."""
    phrasing: Phrasing = Phrasing()
    """With `names` and `units` in every language."""

    def line_near(self, score: float, *others: float | None) -> float | None:
        """Of the scores at which the answer changes, the one that rounding this score must not cross."""
        lines = (line for line in (self.boundary, self.ceiling, *others) if line is not None)
        return min(lines, key=lambda line: abs(line - score), default=None)

    def name(self, feature: str) -> str:
        return self.names.get(feature, feature)

    def outcome(self, answer: str) -> str | None:
        """What the user calls a "yes" or a "no"."""
        return in_english(self.phrasing.outcome[answer]) if answer in self.phrasing.outcome else None

    def reason(self, code: str, *, is_policy: bool) -> Text:
        if (own := self.phrasing.reasons.get(code)) is not None and is_policy == (own.policy is not None):
            return own.text
        return tidied(code) if is_policy else self.phrasing.names.get(code, tidied(code))

    def direction(self, step: Any) -> int:
        if step.feature in self.ordinals:
            levels = self.ordinals[step.feature]
            return 1 if levels.index(step.after_level) > levels.index(step.before_level) else -1
        return 0 if pd.isna(step.after) else 1 if step.after > step.before else -1


@dataclass(frozen=True)
class Changes:
    """Some rows, each changed by a plan."""

    rows: Ints
    """Their positions, rising."""
    steps: pd.DataFrame
    """The public columns, then those of `FOR_WORDING`."""
    ends: Any
    """Each row after its best plan, in the kind of table that was explained."""
    every_end: pd.DataFrame | None = None
    """Where a row may have several plans: the row after each, in the order of `steps`."""

    def steps_of(self, row: int) -> list[Any]:
        start, stop = self.steps["row"].searchsorted([row, row + 1])
        return list(self.steps.iloc[start:stop].itertuples(index=False))


def no_shortfalls() -> pd.DataFrame:
    types = {"row": "int64", "rank": "int64", "code": TEXT, "shortfall": "float64", "changeable": "bool"}
    return _no_rows(*types.items()).copy()


@cache
def _no_rows(*types: tuple[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in types})


@dataclass(frozen=True)
class Record:
    summary: pd.DataFrame
    """The public columns but for `reason`."""
    found: Changes
    closest: Changes
    reasons: dict[int, list[Message]]
    """By position, why a row is neither accepted nor has a plan."""
    notes: dict[int, list[Message]]
    wording: Wording
    origin: Provenance | Callable[[], Provenance]
    """A function puts off the work until `provenance` is read."""
    shortfalls: pd.DataFrame
    """`Result.reasons` but for `text`. A policy's has no `shortfall`."""

    def shortfalls_of(self, row: int) -> list[Any]:
        start, stop = self.shortfalls["row"].searchsorted([row, row + 1])
        return list(self.shortfalls.iloc[start:stop].itertuples(index=False)) if start < stop else []

    @cached_property
    def provenance(self) -> Provenance:
        return self.origin() if callable(self.origin) else self.origin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"origin": self.provenance}  # The function would bring the model along.


def with_unread(record: Record, problems: Sequence[str | None]) -> Record:
    """With a file's unreadable rows back in their places. `problems` is None for each row of `record`."""
    places = np.flatnonzero([problem is None for problem in problems])
    summary = record.summary.set_axis(places).reindex(range(len(problems)))
    summary = summary.fillna({"status": "invalid_input", "n_actions": 0, "queries": 0})
    found, closest = (
        replace(part, rows=places[part.rows], steps=part.steps.assign(row=places[part.steps["row"]]))
        for part in (record.found, record.closest)
    )
    reasons, notes = (
        {int(places[row]): own for row, own in by_row.items()} for by_row in (record.reasons, record.notes)
    )
    reasons |= {row: verbatim(problem) for row, problem in enumerate(problems) if problem is not None}
    summary = summary.astype(record.summary.dtypes)
    record = replace(record, shortfalls=record.shortfalls.assign(row=places[record.shortfalls["row"]]))
    return replace(record, summary=summary, found=found, closest=closest, reasons=reasons, notes=notes)
