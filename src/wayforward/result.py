"""What the user gets back."""

import copy
import datetime
import operator
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import Any, Self, SupportsIndex

import numpy as np
import pandas as pd

from wayforward.arrays import Bools
from wayforward.records.record import FOR_WORDING, Record
from wayforward.render import text
from wayforward.render.messages import reasons_in_english, worded_summary
from wayforward.tables.frames import as_pandas, like


class Result:
    """A status for every row, and the plans. `result[i]` is one row's advice, by position."""

    def __init__(self, record: Record) -> None:
        self._record = record

    @cached_property
    def summary(self) -> Any:
        """One row per input row: its status and reason, its scores, and its plan's cost and chance."""
        return self._in_kind(worded_summary(self._record))

    @property
    def found(self) -> Bools:
        """Which rows have a plan, by position."""
        return np.array(self._record.summary["status"] == "found", dtype=bool)

    @cached_property
    def counterfactuals(self) -> Any:
        """The found rows after their best plan, in the input's kind of table, index, columns and dtypes."""
        ends = copy.copy(self._record.found.ends)  # Editing it must not reach `recheck` or `to_json`.
        if isinstance(ends, pd.DataFrame) and isinstance(ends.index, pd.RangeIndex) and len(ends) < len(self):
            # These are labels, and `evaluate` could not tell a short range from a fresh numbering.
            ends.index = pd.Index(ends.index.to_numpy(), name=ends.index.name)
        return ends

    @property
    def end_states(self) -> pd.DataFrame:
        """The row after each plan, alternatives included, as a pandas frame indexed by (row, plan)."""
        found = self._record.found
        ends = as_pandas(found.ends) if found.every_end is None else found.every_end
        return ends.set_axis(pd.MultiIndex.from_frame(found.steps[["row", "plan"]].drop_duplicates())).copy()

    @cached_property
    def steps(self) -> Any:
        """One row per action or effect. An effect shares its action's `step` and the `score` after both."""
        return self._in_kind(self._record.found.steps.drop(columns=FOR_WORDING))

    @cached_property
    def reasons(self) -> Any:
        """If `explain` was asked for them: row, rank, code, text, shortfall and changeable."""
        return self._in_kind(reasons_in_english(self._record))

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        by: Any = None,
        blockers: Any = None,
        levers: Any = None,
    ) -> str:
        """A report on one self-contained page, which is also written to `path` if there is one.

        With `by`, one group for each row as for `audit`, the page compares the groups. It also shows the
        tables that the explainer's `blockers` and `levers` gave, if you pass them.
        """
        from wayforward.render.page import report_on

        return report_on(self._record, by, path, blockers, levers)

    def to_json(self) -> str:
        """The whole result as strict, versioned JSON, which `from_json` reads."""
        from wayforward.records.archive import dumps

        return dumps(self._record)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The result that `to_json` wrote. It needs neither the explainer nor the model."""
        from wayforward.records.archive import loads

        return cls(loads(text))

    def _in_kind(self, frame: pd.DataFrame) -> Any:
        return like(self._record.found.ends, frame)

    @cached_property
    def _row_records(self) -> list[Any]:
        return list(self._record.summary.itertuples(index=False))

    @cached_property
    def _step_records(self) -> dict[int, list[Any]]:
        steps = self._record.found.steps.itertuples(index=False)
        return {row: list(own) for row, own in groupby(steps, key=lambda step: step.row)}

    def __getstate__(self) -> dict[str, Any]:
        return {"_record": self._record}  # The cached rows cannot be pickled.

    def __len__(self) -> int:
        return len(self._record.summary)

    def __getitem__(self, position: SupportsIndex) -> "Advice":
        index = operator.index(position)
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no row at position {index}: the result has {len(self)} rows.")
        return Advice(self, index % len(self))

    def __iter__(self) -> Iterator["Advice"]:
        return (Advice(self, position) for position in range(len(self)))

    def __repr__(self) -> str:
        return text.overview(self._record)

    def _repr_html_(self) -> str:
        from wayforward.render.markup import result_html

        return result_html(self._record)


class Advice:
    """One row of a result. It prints as plain sentences."""

    def __init__(self, result: Result, position: int) -> None:
        self._result, self._position = result, position

    @property
    def status(self) -> str:
        return str(self._result._row_records[self._position].status)

    @property
    def closest(self) -> "Attempt | None":
        """For a row without a plan, the safest or else the best attempt. None if nothing helps at all."""
        rows = self._result._record.closest.rows
        index = int(rows.searchsorted(self._position))
        return Attempt(self._result, index) if self._position in rows[index : index + 1] else None

    def __repr__(self) -> str:
        result, position = self._result, self._position
        steps = result._step_records.get(position, ())
        return text.advice(result._record, position, result._row_records[position], steps)

    def _repr_html_(self) -> str:
        from wayforward.render.markup import advice_html

        return advice_html(self._result._record, self._position)

    def letter(
        self,
        locale: str = "en",
        template: str | os.PathLike[str] | None = None,
        html: bool = False,
        *,
        plan: int = 0,
        date: datetime.date | None = None,
        catalogue: str | os.PathLike[str] | None = None,
    ) -> str:
        """A letter for the applicant: the outcome, the reasons, what to do, and what is not promised.

        Args:
            locale: "en", "de", "es" or "fr", or one with a region, such as "de_CH".
            template: Your own, as Jinja text or a file of it. It runs in a sandbox.
            html: Whether the letter is a page to print. Every value is then escaped.
            plan: The plan to put first.
            date: The letter's date, from which a plan's months are counted. By default, today.
            catalogue: A TOML file of the letter's sentences, for another language or your own words.
        """
        from wayforward.render.letters.letter import Stationery

        stationery = Stationery(locale, template, html=html, date=date, catalogue=catalogue)
        return stationery.written(stationery.parts(self._result._record, self._position, plan))

    def plot(self, ax: Any = None, *, plan: int = 0) -> Any:
        """Draw the score step by step, and return the Matplotlib axes. With no plan, the closest attempt."""
        from wayforward.render.plots import plot_row

        return plot_row(self._result._record, self._position, plan, ax)


class Attempt:
    """Changes that keep every rule but are not a plan: the model says no, or its yes is too unsure."""

    def __init__(self, result: Result, index: int) -> None:
        self._record, closest = result._record, result._record.closest
        self._position, rows = int(closest.rows[index]), closest.ends
        start, stop = closest.steps["row"].searchsorted([self._position, self._position + 1])
        steps = closest.steps.iloc[start:stop]
        self.row: Any = copy.copy((rows.iloc if isinstance(rows, pd.DataFrame) else rows)[index : index + 1])
        """The row after the attempt, as a table of one row."""
        self.score = float(steps["score"].iloc[-1])
        self.cost = float(steps["cost"].sum())
        self.chance = float(steps["chance"].iloc[-1])
        """Of a yes, where the model accepts the attempt. Otherwise NaN."""

    def __repr__(self) -> str:
        return text.attempt(self._record, self._position)


def record_of(result: Result) -> Record:
    """How the rest of the package reads a result. It is not public."""
    return result._record
