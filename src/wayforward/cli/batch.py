"""Working through a file's rows a chunk at a time, so that results leave as they are found."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from wayforward.cli.terminal import one_line, show
from wayforward.explainer import Explainer
from wayforward.progress import progress_bar
from wayforward.report.records import records
from wayforward.report.text import overview
from wayforward.result import Result
from wayforward.rules.spec import Rules
from wayforward.tables.reading import Source, rows_to_explain
from wayforward.tables.writing import write_records

_ROWS_A_CHUNK = 4000


class Batch:
    def __init__(
        self, explainer: Explainer, source: Source, id_column: str | None, *, effort: str, rules: Rules | None
    ) -> None:
        self._explainer, self._effort, self._rules = explainer, effort, rules
        self._id_name = "row" if id_column is None else id_column
        self._ids = _ids(source, id_column)
        self._rows = rows_to_explain(source, explainer._fitted.world.schema)

    def show_advice(self) -> None:
        # On a terminal the advice itself shows the progress, and a bar would draw over it.
        with progress_bar("Explaining", shown=not sys.stdout.isatty()) as progress:
            for ids, result in self._chunks(progress):
                for row_id, advice in zip(ids.to_pylist(), result, strict=True):
                    show(f"{one_line(f'{self._id_name} {row_id}')}\n{advice}\n")

    def write(self, out: Path) -> None:
        summaries: list[pd.DataFrame] = []

        def chunks_of_records(progress: Callable[[float], None]) -> Iterator[pa.Table]:
            for ids, result in self._chunks(progress):
                summaries.append(result.summary)
                yield records(result._tables, result._wording, id_name=self._id_name, ids=ids)

        with progress_bar("Explaining") as progress:
            write_records(out, chunks_of_records(progress))
        show(overview(pd.concat(summaries), self._explainer._wording()))

    def _chunks(self, progress: Callable[[float], None]) -> Iterator[tuple[pa.Array, Result]]:
        """With no rows there is still one chunk, so that the columns are checked and a header is written."""
        total = max(len(self._rows), 1)
        for start in range(0, total, _ROWS_A_CHUNK):
            stop = min(start + _ROWS_A_CHUNK, total)
            result = self._explainer.explain(
                self._rows.iloc[start:stop], effort=self._effort, rules=self._rules
            )
            yield self._ids[start:stop], result
            progress(stop / total)


def _ids(source: Source, column: str | None) -> pa.Array:
    """As the file holds them, even where the model reads the same column as a number."""
    if column is None:
        return pa.array(range(len(source.cells)), pa.int64())
    return pa.array(source.column(column), pa.string() if source.is_text else None)
