"""Working through a file's rows a chunk at a time, so that results leave as they are found."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.cli.terminal import counting_rows, one_line, show
from wayforward.errors import ModelError
from wayforward.evaluation.groups import group_labels
from wayforward.explainer import Explainer
from wayforward.files.fitted import Rows
from wayforward.files.source import Source
from wayforward.files.writing import write_records
from wayforward.models.target_model import TargetModel
from wayforward.render.records import records
from wayforward.render.tables import with_unread
from wayforward.render.tally import Tally
from wayforward.render.text import advice
from wayforward.result import Result
from wayforward.tables.cells import level_text

if TYPE_CHECKING:
    from wayforward.render.page import Page

_ROWS_A_CHUNK = 4000
_INVALID = "invalid_input"
_ONLY_IN_PANDAS = ("pandas.period", "pandas.interval")
"""Other programs would see the bare numbers that these are stored as."""


@dataclass(frozen=True)
class _Explained:
    ids: pa.Array
    problems: list[str | None]
    """For each row, why it could not be read."""
    result: Result
    """Of the rows that could."""
    groups: list[str] | None

    def advice(self) -> Iterator[str]:
        plans = iter(self.result)
        for problem in self.problems:
            if problem is None:
                yield str(next(plans))
            else:
                yield advice(SimpleNamespace(status=_INVALID, reason=problem), (), (), self.result._wording)

    def records(self, id_name: str) -> pa.Table:
        read = np.array([problem is None for problem in self.problems], dtype=bool)
        found = records(self.result._tables, self.result._wording, id_name=id_name, ids=self.ids.filter(read))
        blank = {"status": _INVALID, "n_actions": 0, "queries": 0, "steps": []}
        unread = pa.Table.from_pylist(
            [blank | {"reason": problem} for problem in self.problems if problem is not None], found.schema
        ).set_column(0, found.schema.field(0), self.ids.filter(~read))
        positions = np.concatenate([np.flatnonzero(read), np.flatnonzero(~read)])
        return pa.concat_tables([found, unread]).take(np.argsort(positions))


@dataclass
class _Watch:
    """Stops a run in which the model is at fault, before its output replaces a good one."""

    target_model: TargetModel
    n_asked: int = 0
    n_failed: int = 0
    first_reason: str = ""

    def see(self, summary: pd.DataFrame) -> None:
        if (summary["status"] == "not_found").any():
            self.target_model.check_is_up()
        asked = summary[summary["queries"] > 0]
        reasons = asked["reason"][asked["status"] == _INVALID]
        self.n_asked, self.n_failed = self.n_asked + len(asked), self.n_failed + len(reasons)
        self.first_reason = self.first_reason or next(iter(reasons), "")

    def finish(self) -> None:
        if self.n_failed == self.n_asked > 1:
            raise ModelError(f"The model failed on all {self.n_asked:,} rows. The first: {self.first_reason}")


class Batch:
    def __init__(
        self,
        explainer: Explainer,
        source: Source,
        id_column: str | None,
        asked: Mapping[str, Any],
        by: str | None = None,
    ) -> None:
        """`asked` is passed on to `Explainer.explain`."""
        self._explainer, self._asked = explainer, asked
        self._id_name = "row" if id_column is None else id_column
        self._id_position = None if id_column is None else source.names.index(source.name(id_column))
        self._id_type = source.types.get(source.name(id_column)) if id_column else None
        self._by = None if by is None else source.name(by)
        self._by_position = None if self._by is None else source.names.index(self._by)
        self._page: Page | None = None
        with counting_rows("Checking", None) as advance:
            self._rows = Rows(source, explainer._fitted.world.schema, advance)

    def show_advice(self) -> None:
        # On a terminal the advice itself shows the progress, and a bar would draw over it.
        with counting_rows("Explaining", self._rows.count, shown=not sys.stdout.isatty()) as advance:
            for chunk in self._chunks(advance):
                for row_id, text in zip(chunk.ids.to_pylist(), chunk.advice(), strict=True):
                    show(f"{one_line(f'{self._id_name} {row_id}')}\n{text}\n")

    def write(self, out: Path | None, report: Path | None) -> None:
        tally = Tally()

        def chunks_of_records(advance: Callable[[int], None]) -> Iterator[pa.Table]:
            for chunk in self._chunks(advance):
                table = chunk.records(self._id_name)
                tally.add(table.select(["status", "n_actions", "cost"]).to_pandas())
                if report is not None:
                    self._add_to_page(chunk)
                yield table

        with counting_rows("Explaining", self._rows.count) as advance:
            if out is None:
                deque(chunks_of_records(advance), maxlen=0)
            else:
                write_records(out, chunks_of_records(advance))
        if report is not None and self._page is not None:
            self._page.write(report)
        show(tally.overview(self._explainer._wording().caveat))

    def _add_to_page(self, chunk: _Explained) -> None:
        from wayforward.render.page import Page

        result = chunk.result
        if self._page is None:
            by_name = None if self._by is None else result._wording.name(self._by)
            self._page = Page(result._wording, result._provenance, id_name=self._id_name, by_name=by_name)
        self._page.add(with_unread(result._tables, chunk.problems), chunk.ids.to_pylist(), chunk.groups)

    def _chunks(self, advance: Callable[[int], None]) -> Iterator[_Explained]:
        """With no rows there is still one chunk, so that the options are checked and a header is written."""
        done, watch = 0, _Watch(self._explainer._fitted.target_model)
        for cells, chunk in self._rows.chunks(_ROWS_A_CHUNK):
            result = self._explainer.explain(self._rows.readable(chunk), **self._asked)
            watch.see(result._tables.summary)
            problems, at = list(map(chunk.problems.get, cells.index)), self._by_position
            groups = None if at is None else group_labels(cells.iloc[:, at], len(cells))
            yield _Explained(self._ids(cells, done), problems, result, groups)
            done += len(cells)
            advance(len(cells))
        watch.finish()

    def _ids(self, cells: pd.DataFrame, start: int) -> pa.Array:
        """As the file holds them, even where the model reads the same column as a number."""
        if self._id_position is None:
            return pa.array(range(start, start + len(cells)), pa.int64())
        return _as_ids(cells.iloc[:, self._id_position].tolist(), self._id_type)


def _as_ids(cells: list[Any], stored: pa.DataType | None) -> pa.Array:
    """`stored` is their type, in a file that has types."""
    if stored is None:
        return pa.array([level_text(cell).strip() for cell in cells], pa.string())
    if getattr(stored, "extension_name", "") in _ONLY_IN_PANDAS:
        return pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string())
    return pa.array(cells, stored, from_pandas=True)
