"""What the user gets back."""

import operator
from collections.abc import Iterator
from functools import cached_property
from typing import SupportsIndex

import numpy as np
import pandas as pd

from wayforward.arrays import Bools
from wayforward.report import text
from wayforward.report.tables import Tables


class Result:
    """A status for every row, and the plans. `result[i]` is one row's advice, by position."""

    def __init__(self, tables: Tables, wording: text.Wording) -> None:
        self._tables = tables
        self._wording = wording

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per input row: status, reason, cost, n_actions, score_before, score_after and queries."""
        return self._tables.summary.copy()

    @property
    def found(self) -> Bools:
        """Which rows have a plan, by position."""
        return np.array(self._tables.summary["status"] == "found", dtype=bool)

    @property
    def counterfactuals(self) -> pd.DataFrame:
        """The found rows after their best plan, with the input's index, columns and dtypes."""
        return self._tables.counterfactuals

    @cached_property
    def steps(self) -> pd.DataFrame:
        """One row per action or effect. An effect shares its action's `step` and the `score` after both."""
        return self._tables.steps.drop(columns="because")

    def __len__(self) -> int:
        return len(self._tables.summary)

    def __getitem__(self, position: SupportsIndex) -> "Advice":
        index = operator.index(position)
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no row at position {index}: the result has {len(self)} rows.")
        return Advice(self, index % len(self))

    def __iter__(self) -> Iterator["Advice"]:
        return (Advice(self, position) for position in range(len(self)))

    def __repr__(self) -> str:
        return text.overview(self._tables.summary, self._wording)


class Advice:
    """One row of a result. It prints as plain sentences."""

    def __init__(self, result: Result, position: int) -> None:
        self._tables, self._wording, self._position = result._tables, result._wording, position

    @property
    def status(self) -> str:
        return str(self._tables.summary["status"].iloc[self._position])

    def __repr__(self) -> str:
        tables, position = self._tables, self._position
        start, stop = tables.steps["row"].searchsorted([position, position + 1])
        row = tables.summary.iloc[position].to_dict()
        return text.advice(row, tables.steps.iloc[start:stop], tables.notes.get(position, ()), self._wording)
