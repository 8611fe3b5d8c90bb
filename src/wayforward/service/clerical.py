"""The answers that need no model: a file's cases, a row's faulty cells, and groups compared."""

import re
from collections.abc import Mapping
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import DataError, WayforwardError
from wayforward.evaluation.audits import compare
from wayforward.evaluation.groups import GroupCounts, group_labels
from wayforward.files.fitted import Rows, vocabulary_of
from wayforward.files.opening import read_source
from wayforward.files.source import Format
from wayforward.render.audits import findings
from wayforward.rules.expressions.evaluation import Cells
from wayforward.rules.limits import Limits
from wayforward.service.bodies import AuditBody, RowsBody
from wayforward.service.capacity import Capacity
from wayforward.service.refusals import RefusalError, blaming
from wayforward.service.rows import RowReader, as_json, lines_of
from wayforward.tables.noise import denoised
from wayforward.tables.schema import Schema
from wayforward.tables.table import Table

_OPTIONS = ("decimal", "separator", "encoding", "sheet")


def read_upload(
    schema: Schema, capacity: Capacity, asked: Mapping[str, str], contents: bytes
) -> dict[str, Any]:
    """The readers need a file, which only this user can open, and which is gone before the answer is sent."""
    kind, given = asked.get("kind", "csv"), {name: asked[name] for name in _OPTIONS if name in asked}
    if not re.fullmatch(r"[a-z]{2,8}", kind):
        raise RefusalError(422, "kind is the end of a file's name, such as csv or xlsx.", "kind")
    if given.get("decimal", ".") not in (".", ",") or len(given.get("separator", ",")) != 1:
        raise RefusalError(422, "decimal is a point or a comma, and separator is one character.", "decimal")
    with TemporaryDirectory(prefix="wayforward-") as folder:
        (path := Path(folder) / f"cases.{kind}").write_bytes(contents)
        try:
            return cases_in(path, schema, capacity, Format(**given))
        except WayforwardError as error:
            detail = (
                str(error).replace(str(path), "the file").replace("the explainer was fitted on", "are needed")
            )
            raise RefusalError(422, detail[0].upper() + detail[1:], "body") from None


def cases_in(path: Path, schema: Schema, capacity: Capacity, given: Format | None = None) -> dict[str, Any]:
    """A cell that cannot be read comes back as it was typed, to be corrected."""
    source = read_source(path, given, expected=vocabulary_of(schema), keep_ids=True)
    seen: list[int] = []

    def advance(count: int) -> None:
        seen.append(count)
        if sum(seen) > capacity.max_file_rows:
            raise DataError(f"The file has over {capacity.max_file_rows:,} rows, which is the limit.")

    rows, problems = list[list[Any]](), dict[int, str]()
    for typed, chunk in Rows(source, schema, advance).chunks(capacity.max_file_rows):
        is_faulty = chunk.cells.index.isin(list(chunk.problems))
        cells = np.where(
            is_faulty[:, None] & chunk.cells.isna(), typed.astype(object), chunk.cells.astype(object)
        )
        problems |= {
            len(rows) + at: chunk.problems[typed.index[at]] for at in np.flatnonzero(is_faulty).tolist()
        }
        rows += [[_for_a_page(cell) for cell in row] for row in cells.tolist()]
    return {"columns": source.names, "rows": rows, "problems": problems}


def _for_a_page(cell: Any) -> Any:
    """JavaScript would round a long whole number."""
    value = as_json(cell) if pd.api.types.is_scalar(cell) else str(cell)
    is_plain = (
        value is None or isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 2**53)
    )
    return value if is_plain else str(value)


def check(reader: RowReader, limits: Limits, capacity: Capacity, raw: bytes) -> dict[str, Any]:
    if len(rows := RowsBody.parse(raw).rows) > capacity.max_rows:
        raise RefusalError(422, f"There are {len(rows):,} rows; the limit is {capacity.max_rows:,}.", "rows")
    results = []
    for position, row in enumerate(rows):
        cells, problems = reader.cell_by_cell(row)
        if not problems:
            _work_out(cells, cells.keys() - row.keys(), reader, limits)
        read = None if problems else {name: _for_a_page(cell) for name, cell in cells.items()}
        results.append({"row": position, "cells": read, "problems": problems})
    return {"results": results}


def _work_out(cells: dict[str, Any], absent: set[str], reader: RowReader, limits: Limits) -> None:
    """Fill in each absent cell that a formula gives."""
    for at in TopologicalSorter(limits.inputs).static_order():
        feature = limits.schema.features[at]
        name = str(limits.schema.columns[feature.columns[0]].name)
        if at in limits.formulas and name in absent:
            formula = limits.formulas[at]
            values = Table(limits.schema, reader.frame([list(cells.values())])).values
            if np.isfinite(value := float(denoised(*formula.term.with_error(Cells.of(values, values)))[0])):
                number = round(value) if formula.holder.kind in "iu" else value
                cells[name] = feature.levels[int(value)] if feature.has_levels else number


def audit(raw: bytes) -> dict[str, Any]:
    body, counts = AuditBody.parse(raw), GroupCounts()
    if not len(body.groups) == len(body.statuses) == len(body.costs) > 0:
        raise RefusalError(422, "groups, statuses and costs must be equally long, and not empty.", "groups")
    summary = pd.DataFrame({"status": body.statuses, "cost": np.array(body.costs, dtype=np.float64)})
    if summary["cost"][summary["status"] == "found"].isna().any():
        raise RefusalError(422, "A row with the status found needs a cost.", "costs")
    with blaming("groups"):
        counts.add_outcomes(summary, group_labels(body.groups, len(summary)))
    comparison = compare(counts, 0)
    return {
        "results": [{"findings": findings(comparison), "groups": lines_of(comparison.groups.reset_index())}]
    }
