"""What the user gets back."""

import copy
import operator
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import groupby
from typing import Any, Self, SupportsIndex

import numpy as np
import pandas as pd

from wayforward.arrays import Bools
from wayforward.render import text
from wayforward.render.provenance import Provenance
from wayforward.render.tables import Tables
from wayforward.tables.frames import container_of, to_container
from wayforward.tables.schema import Container


class Result:
    """A status for every row, and the plans. `result[i]` is one row's advice, by position."""

    def __init__(
        self,
        tables: Tables,
        wording: text.Wording,
        ends: Any,
        closest: Any,
        container: Container,
        provenance: Callable[[], Provenance],
    ) -> None:
        self._describe = provenance
        self._tables = tables
        self._wording = wording
        self._ends, self._closest = ends, closest
        # A table of mixed, named columns would be of little use as an array.
        self._container: Container = container if container in ("polars", "arrow") else "pandas"

    @cached_property
    def summary(self) -> Any:
        """One row per input row: status, reason, cost, n_actions, score_before, score_after and queries."""
        return self._in_kind(self._tables.summary.copy())

    @property
    def found(self) -> Bools:
        """Which rows have a plan, by position."""
        return np.array(self._tables.summary["status"] == "found", dtype=bool)

    @cached_property
    def counterfactuals(self) -> Any:
        """The found rows after their best plan, in the input's kind of table, index, columns and dtypes."""
        ends = copy.copy(self._ends)  # Sorting or editing it must not reach `recheck` or `to_json`.
        if isinstance(ends, pd.DataFrame) and isinstance(ends.index, pd.RangeIndex) and len(ends) < len(self):
            # These are labels, and `evaluate` could not tell a short range from a fresh numbering.
            ends.index = pd.Index(ends.index.to_numpy(), name=ends.index.name)
        return ends

    @cached_property
    def steps(self) -> Any:
        """One row per action or effect. An effect shares its action's `step` and the `score` after both."""
        return self._in_kind(self._tables.steps.drop(columns="because"))

    def to_html(self, path: str | os.PathLike[str] | None = None, *, by: Any = None) -> str:
        """A report on one self-contained page, which is also written to `path` if there is one.

        With `by`, one group for each row as for `audit`, the page compares the groups.
        """
        from wayforward.render.page import report_on

        return report_on(self, by, path)

    def to_json(self) -> str:
        """The whole result as strict, versioned JSON, which `from_json` reads."""
        from wayforward.render.archive import Archive, dumps

        return dumps(Archive(self._tables, self._wording, self._ends, self._closest, self._provenance))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The result that `to_json` wrote. It needs neither the explainer nor the model."""
        from wayforward.render.archive import loads

        kept = loads(text)
        container = container_of(kept.ends)
        return cls(kept.tables, kept.wording, kept.ends, kept.closest, container, lambda: kept.provenance)

    @cached_property
    def _provenance(self) -> Provenance:
        return self._describe()

    def _in_kind(self, frame: pd.DataFrame) -> Any:
        if self._container != "pandas":  # Before pandas 3, text with no cells has no type to convert.
            frame = frame.astype(dict.fromkeys(frame.columns[frame.dtypes == np.dtype(object)], "string"))
        return to_container(frame, self._container)

    @cached_property
    def _row_records(self) -> list[Any]:
        return list(self._tables.summary.itertuples(index=False))

    @cached_property
    def _step_records(self) -> dict[int, list[Any]]:
        steps = self._tables.steps.itertuples(index=False)
        return {row: list(own) for row, own in groupby(steps, key=lambda step: step.row)}

    def __getstate__(self) -> dict[str, Any]:
        # The cached records cannot be pickled, and `_describe` would bring the model along.
        kept = ("_tables", "_wording", "_ends", "_closest", "_container", "_provenance")
        return {name: getattr(self, name) for name in kept}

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

    def _repr_html_(self) -> str:
        from wayforward.render.notebook import result_html

        return result_html(self._tables, self._wording)


class Advice:
    """One row of a result. It prints as plain sentences."""

    def __init__(self, result: Result, position: int) -> None:
        self._result, self._position = result, position

    @property
    def status(self) -> str:
        return str(self._result._row_records[self._position].status)

    @property
    def closest(self) -> "Attempt | None":
        """For a row without a plan, the best attempt that keeps every rule. None if nothing helps at all."""
        rows = self._result._tables.closest.rows
        index = int(rows.searchsorted(self._position))
        return Attempt(self._result, index) if self._position in rows[index : index + 1] else None

    def __repr__(self) -> str:
        result, position = self._result, self._position
        steps, notes = result._step_records.get(position, ()), result._tables.notes.get(position, ())
        return text.advice(result._row_records[position], steps, notes, result._wording)

    def _repr_html_(self) -> str:
        from wayforward.render.notebook import advice_html

        return advice_html(self._result._tables, self._position, self._result._wording)

    def plot(self, ax: Any = None, *, plan: int = 0) -> Any:
        """Draw the score step by step, and return the Matplotlib axes. With no plan, the closest attempt."""
        from wayforward.render.plots import plot_row

        return plot_row(self._result._tables, self._position, plan, self._result._wording, ax)


class Attempt:
    """Changes that keep every rule but are not enough: the model still says no. This is not a plan."""

    def __init__(self, result: Result, index: int) -> None:
        closest, self._wording = result._tables.closest, result._wording
        position = closest.rows[index]
        start, stop = closest.steps["row"].searchsorted([position, position + 1])
        self._steps = closest.steps.iloc[start:stop]
        self._score_before = float(result._tables.summary["score_before"].iloc[position])
        self._notes = result._tables.notes.get(int(position), ())
        rows = result._closest
        self.row: Any = copy.copy((rows.iloc if isinstance(rows, pd.DataFrame) else rows)[index : index + 1])
        """The row after the attempt, as a table of one row."""
        self.score = float(self._steps["score"].iloc[-1])
        self.cost = float(self._steps["cost"].sum())

    def __repr__(self) -> str:
        return text.attempt(list(self._steps.itertuples()), self._score_before, self._notes, self._wording)
