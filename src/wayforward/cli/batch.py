"""Working through a file's rows a chunk at a time, so that results leave as they are found."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.cli.terminal import counting_rows, one_line, show
from wayforward.errors import ModelError
from wayforward.evaluation.groups import group_labels
from wayforward.explainer import Explainer, fitted_of
from wayforward.files.fitted import Rows
from wayforward.files.source import Source
from wayforward.files.writing import write_records
from wayforward.models.target_model import TargetModel
from wayforward.pipeline.recording import wording_for
from wayforward.records.record import Record, with_unread
from wayforward.render.messages import reason
from wayforward.render.records import records
from wayforward.render.text import Tally, caveat, portfolio_lines
from wayforward.result import Result, record_of
from wayforward.tables.cells import level_text

if TYPE_CHECKING:
    from wayforward.cli.letters import Letters
    from wayforward.render.page import Page

_ROWS_A_CHUNK = 4000
_ONLY_IN_PANDAS = ("pandas.period", "pandas.interval")
"""Other programs would see the bare numbers that these are stored as."""


@dataclass(frozen=True)
class _Explained:
    ids: pa.Array
    record: Record
    """Of every row, those that could not be read too."""
    groups: list[str] | None


@dataclass
class _Watch:
    """Stops a run in which the model is at fault, before its output replaces a good one."""

    target_model: TargetModel
    n_asked: int = 0
    n_failed: int = 0
    first_reason: str = ""

    def see(self, record: Record) -> None:
        summary = record.summary
        if (summary["status"] == "not_found").any():
            self.target_model.check_is_up()
        asked = summary["queries"] > 0
        failed = np.flatnonzero(asked & (summary["status"] == "invalid_input")).tolist()
        self.n_asked, self.n_failed = self.n_asked + int(asked.sum()), self.n_failed + len(failed)
        if failed and not self.first_reason:
            self.first_reason = reason(record, failed[0])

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
            self._rows = Rows(source, fitted_of(explainer).world.schema, advance)

    def show_advice(self) -> None:
        # On a terminal the advice itself shows the progress, and a bar would draw over it.
        with counting_rows("Explaining", self._rows.count, shown=not sys.stdout.isatty()) as advance:
            for chunk in self._chunks(advance):
                for row_id, text in zip(chunk.ids.to_pylist(), Result(chunk.record), strict=True):
                    show(f"{one_line(f'{self._id_name} {row_id}')}\n{text}\n")

    def portfolio(self, blockers: bool, k: int | None) -> tuple[Any, Any]:
        """The tables of blockers and of levers, or None. These hold all the rows in memory."""
        if not blockers and k is None:
            return None, None
        rows, explainer = self._rows.whole()[0], self._explainer
        asked = {name: self._asked[name] for name in ("rules", "margin", "rivals")}
        levers = None if k is None else explainer.levers(rows, k, **asked)
        return explainer.blockers(rows, **asked) if blockers else None, levers

    def write(
        self, out: Path | None, report: Path | None, letters: "Letters | None", portfolio: tuple[Any, Any]
    ) -> None:
        tally, fitted = Tally(), fitted_of(self._explainer)

        def chunks_of_records(advance: Callable[[int], None]) -> Iterator[pa.Table]:
            for chunk in self._chunks(advance):
                tally.add(chunk.record.summary)
                if report is not None:
                    self._add_to_page(chunk)
                if letters is not None:
                    letters.add(chunk.record, None if self._id_position is None else chunk.ids.to_pylist())
                yield records(chunk.record, id_name=self._id_name, ids=chunk.ids)

        with (
            letters.writing() if letters else nullcontext(),
            counting_rows("Explaining", self._rows.count) as advance,
        ):
            if out is None:
                deque(chunks_of_records(advance), maxlen=0)
            else:
                write_records(out, chunks_of_records(advance))
        if report is not None and self._page is not None:
            self._page.add_portfolio(*portfolio)
            self._page.write(report)
        wording = wording_for(fitted, fitted.world)
        show("\n".join([tally.overview(caveat(wording)), *portfolio_lines(*portfolio, wording)]))
        if letters is not None:
            show(f"Wrote {letters.count:,} letter{'s' * (letters.count != 1)} to {letters.folder}.")

    def _add_to_page(self, chunk: _Explained) -> None:
        from wayforward.render.page import Page

        if self._page is None:
            by_name = None if self._by is None else chunk.record.wording.name(self._by)
            self._page = Page(chunk.record, id_name=self._id_name, by_name=by_name)
        self._page.add(chunk.record, chunk.ids.to_pylist(), chunk.groups)

    def _chunks(self, advance: Callable[[int], None]) -> Iterator[_Explained]:
        """With no rows there is still one chunk, so that the options are checked and a header is written."""
        done, watch = 0, _Watch(fitted_of(self._explainer).target_model)
        for cells, chunk in self._rows.chunks(_ROWS_A_CHUNK):
            result = self._explainer.explain(self._rows.readable(chunk), **self._asked)
            record = with_unread(record_of(result), list(map(chunk.problems.get, cells.index)))
            watch.see(record)
            at = self._by_position
            groups = None if at is None else group_labels(cells.iloc[:, at], len(cells))
            yield _Explained(self._ids(cells, done), record, groups)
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
