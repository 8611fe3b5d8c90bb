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
    """A status for every row, and the plans. `result[i]` is one row's `Advice`, by position.

    It comes from `Explainer.explain`. Its tables are Polars or Arrow tables if the rows were, and otherwise
    pandas.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> result = explainer.explain(X)
        >>> result.counterfactuals
             age  income  debt  credit_score
        ben   31   40000  5000           660
        >>> result.steps[["feature", "kind", "before", "after"]]
                feature    kind  before   after
        0          debt  action  9000.0  5000.0
        1  credit_score  effect   620.0   660.0
    """

    def __init__(self, record: Record) -> None:
        self._record = record

    @cached_property
    def summary(self) -> Any:
        """One row per input row, with its index.

        - `status` is `accepted`, `found`, `impossible`, `not_found` or `invalid_input`, and `reason` says
            why.
        - `cost`, `n_actions`, `money` and `months` are the best plan's. The last two need named actions.
        - `score_before` and `score_after` are the model's, and `queries` counts the rows that it scored.
        - `chance` is that of a yes in life. It is missing with neither effects nor rivals, and with
            `confidence=0` unless there are rivals.
        - `optimal` is true if it is proved that no plan is cheaper, and missing for a refused row with no
            plan.
        - `lower_bound` is a cost that no plan is under, or 0 if nothing is known. `not_found` has one too.
        """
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
        """One row per action or effect.

        - `row` is a position, and `plan` and `step` count from 0. An effect shares its action's step.
        - `kind` is `action` or `effect`. A `feature` has `before` and `after` if it is a number, and
            otherwise `before_level` and `after_level`.
        - `cost` is the action's, and `score` is the model's after the whole step.
        - A named action has `action` and `amount` and no `feature`, and then an effect for each column that
            it changed. `month` is when the step starts, from 0.
        - `safe_until` is the furthest value or amount that was checked and still works.
        """
        return self._in_kind(self._record.found.steps.drop(columns=FOR_WORDING))

    @cached_property
    def reasons(self) -> Any:
        """If `explain` was asked for them: `row`, `rank` from 0, `code`, `text`, `shortfall` and
        `changeable`.

        `changeable` is false where no plan can move the factor towards the reference. A policy has no
        shortfall, and a row that only a policy refuses has no other reason. Where a row has its own cutoff
        and nothing counts against it, that column is its reason.
        """
        return self._in_kind(reasons_in_english(self._record))

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        by: Any = None,
        blockers: Any = None,
        levers: Any = None,
    ) -> str:
        """A report on one page that loads nothing from the network, and is laid out for a phone and for print
        too.

        It has the summary, the rules as sentences, the version, the seed, a fingerprint of the model's
        scores, and searchable plans. The figures count every row; the list stops at 5,000 refused rows or 7
        MB. A rule names its first 20 levels or values.

        With a graph, it words the three effects that most plans lean on, disputed corrections and the five
        worst failed checks, and lists up to 500 edges. Over 150 are not drawn. A plan leans on an edge if, in
        one step, the cause changes and the effect follows, which does not say that it would fail without it.

        Args:
            path: Where to write it too.
            by: One group for each row, as for `audit`. The page then compares them.
            blockers: The table that `Explainer.blockers` gave.
            levers: The table that `Explainer.levers` gave.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> "ben" in explainer.explain(X).to_html("report.html")
            True
        """
        from wayforward.render.page import report_on

        return report_on(self._record, by, path, blockers, levers)

    def to_json(self) -> str:
        """The whole result as strict, versioned JSON, which `from_json` reads.

        It holds every column of each row that has a plan or an attempt, even those that the model never saw.
        Of a list of categories, it keeps those of its own rows and the fitted levels that are not rare. An
        Enum inside a list or a struct comes back as text.

        Raises:
            DataError: A cell is an arbitrary Python object.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> import json
            >>> json.loads(explainer.explain(X).to_json())["wayforward_result"]
            2
        """
        from wayforward.records.archive import dumps

        return dumps(self._record)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The result that `to_json` wrote. It needs neither the explainer nor the model, and runs no code
        from the text.

        Args:
            text: The JSON, from this release or an earlier one.

        Raises:
            SavedFileError: The text is foreign, cut short, changed, or from a later release.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> wf.Result.from_json(explainer.explain(X).to_json()).found.tolist()
            [False, True, False]
        """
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
    """One row of a result, from `result[i]`. It prints as plain sentences, and displays as HTML in a
    notebook.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> print(explainer.explain(X)[1])  # doctest: +ELLIPSIS
        To turn the answer into a yes, take this step:
          1. Lower debt from $9,000 to $5,000 (anything down to $3,500 works too, in steps of $500).
             As a result, credit_score rises from 620 to about 660.
        That takes the score from 660 to 700, which the model accepts. No cheaper plan meets the rules. ...
    """

    def __init__(self, result: Result, position: int) -> None:
        self._result, self._position = result, position

    @property
    def status(self) -> str:
        """As in `Result.summary`."""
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

        It has no score, cost or chance. A value to reach, an amount and a safe range keep every digit; where
        the person stands, and what follows, may be rounded. A template is given:

        - `locale` and `status`, as codes.
        - `date`, `title`, `greeting`, `outcome`, `introduction`, `contact` and `closing`, as text. `date` is
            empty unless you gave one or a plan takes months.
        - `headings`, with those of `reasons`, `plans` and `limits`.
        - `reasons`, each with `code`, `text`, `changeable` and `note`.
        - `plans`, each with `heading`, `order`, `totals`, `money` and `steps`, and the numbers `spent`,
            `months` and `chance`. A step has `when`, `text`, `notes`, `effects`, `lever`, `month` and
            `months`.
        - `limits`, the sentences on what is not promised.

        Args:
            locale: "en", "de", "es" or "fr", or one with a region, such as "de_CH".
            template: Your own, as Jinja text or a file of it. Its sandbox does not limit time or memory.
            html: Whether the letter is a page to print. Every value is then escaped.
            plan: The plan to put first.
            date: The letter's date, from which a plan's months are counted. By default, today.
            catalogue: A TOML file of all the letter's sentences, for another language or your own words.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.explain(X)[1].letter(template="{{ plans[0].steps[0].text }}")
            'Lower debt from $9,000 to $5,000.'
        """
        from wayforward.render.letters.letter import Stationery

        stationery = Stationery(locale, template, html=html, date=date, catalogue=catalogue)
        return stationery.written(stationery.parts(self._result._record, self._position, plan))

    def plot(self, ax: Any = None, *, plan: int = 0) -> Any:
        """Draw the score step by step, and return the Matplotlib axes. With no plan, the closest attempt.

        Args:
            ax: The axes to draw on. By default, new ones.
            plan: Which of the row's plans.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.explain(X)[1].plot().figure.savefig("plan.png")
        """
        from wayforward.render.plots import plot_row

        return plot_row(self._result._record, self._position, plan, ax)


class Attempt:
    """Changes that keep every rule but are not a plan: the model says no, or its yes is too unsure.

    It comes from `Advice.closest`, prints that it is not enough, and is never among the counterfactuals.

    Attributes:
        row: The row after the attempt, as a table of one row.
        score: The model's score for it.
        cost: What it costs.
        chance: Of a yes, where the model accepts the attempt. Otherwise NaN.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> explainer.explain(X)[2].closest.score
        554.0
    """

    def __init__(self, result: Result, index: int) -> None:
        self._record, closest = result._record, result._record.closest
        self._position, rows = int(closest.rows[index]), closest.ends
        start, stop = closest.steps["row"].searchsorted([self._position, self._position + 1])
        steps = closest.steps.iloc[start:stop]
        self.row: Any = copy.copy((rows.iloc if isinstance(rows, pd.DataFrame) else rows)[index : index + 1])
        self.score = float(steps["score"].iloc[-1])
        self.cost = float(steps["cost"].sum())
        self.chance = float(steps["chance"].iloc[-1])

    def __repr__(self) -> str:
        return text.attempt(self._record, self._position)


def record_of(result: Result) -> Record:
    """How the rest of the package reads a result. It is not public."""
    return result._record
