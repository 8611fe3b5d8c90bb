"""Rows of cells, from text or from a sheet, as a table."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import pandas as pd

from wayforward.errors import DataError, listing
from wayforward.files.header import (
    HEAD_ROWS,
    could_be_data,
    find_first_row,
    find_header,
    usual_width,
)
from wayforward.files.source import Chunk, Format, Source, Vocabulary, respelled_header
from wayforward.files.totals import kind_of_row, says_total
from wayforward.tables.sizes import MOST_COLUMNS
from wayforward.tables.spelling import folded, trimmed

_BLANKS = " \t\xa0\x1a"
_LINE = re.compile(r"[\s+:|]*[-=_–—─][-=_–—─\s+:|]*")
_LONG_LINE = re.compile(r"[-=_–—─]{3}")

Record = tuple[int, list[Any]]
"""A line's number and its cells."""
Checked = tuple[int, list[Any], str | None]
"""The same, with a cell for each column, and why the line cannot be read."""


def open_grid(
    records: Callable[[], Iterable[Record]], path: Path, given: Format, expected: Vocabulary
) -> Source:
    head = list(islice(_not_empty(records()), HEAD_ROWS))
    if not head:
        raise DataError(f"{path} is empty.")
    rows = [[str(cell) for cell in row] for _, row in head]
    if usual_width(rows) > MOST_COLUMNS:
        raise DataError(f"{path} has {usual_width(rows):,} columns; the limit is {MOST_COLUMNS:,}.")
    if given.names:
        first, header = find_first_row(rows, given.names, path), list(given.names)
        _check_count(header, rows[first:], path)
    else:
        first = find_header(rows, expected.names, path) + 1
        header = rows[first - 1]
    titles = head[: max(first - 1, 0)]
    first += _is_underline(rows[first:])
    names = _names(header, rows[first:], expected)
    used = [at for at, name in enumerate(names) if name in expected.names] or range(len(names))
    _check_titles(titles, rows[first:], used, path)
    padded_width = max(len(header), usual_width(rows[first:] or [header]))
    above = head[first - 1][0] if first else 0

    def checked() -> Iterator[Checked]:
        body = _not_empty(dropwhile(lambda record: record[0] <= above, records()))
        rest = (record for record in body if record[1] != header)  # Joined files repeat their header.
        return _checked(rest, len(names), padded_width)

    def chunks(size: int) -> Iterator[Chunk]:
        return chunked(_marking_total(checked, expected.levels.get(names[0], ()), used, path), names, size)

    return Source(path, names, chunks)


def chunked(rows: Iterator[Checked], names: Sequence[str], size: int) -> Iterator[Chunk]:
    batch = list(islice(rows, size))
    while True:
        lines = [number for number, _, _ in batch]
        cells = pd.DataFrame([row for _, row, _ in batch], index=lines, columns=names, dtype=object)
        yield Chunk(cells, {number: problem for number, _, problem in batch if problem})
        if not (batch := list(islice(rows, size))):
            return


def _is_blank(cells: list[Any]) -> bool:
    if cells and str(cells[0]).strip(_BLANKS):  # This runs for each row, and the first cell settles most.
        return False
    return not any(str(cell).strip(_BLANKS) for cell in cells)


def _is_dashes(cells: list[Any]) -> bool:
    if str(cells[0])[:1].isalnum():
        return False
    return all(_LINE.fullmatch(text) or not text.strip(_BLANKS) for text in map(str, cells))


def _is_ruled_line(cells: list[Any]) -> bool:
    """As database clients and Markdown draw them. One or two dashes may be a level."""
    return _is_dashes(cells) and any(_LONG_LINE.search(cell) for cell in cells)


def _is_underline(rows: list[list[str]]) -> bool:
    """Whether the first row is dashes, however short, that are not values of their columns."""
    if not rows or not _is_dashes(rows[0]):
        return False
    return not all(any(row[at : at + 1] == [cell] for row in rows[1:]) for at, cell in enumerate(rows[0]))


def _not_empty(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if not _is_blank(record[1]) and not _is_ruled_line(record[1]))


def _check_titles(titles: list[Record], body: list[list[str]], used: Sequence[int], path: Path) -> None:
    """Sorting a file can put rows of data above its header."""
    for number, cells in titles:
        if could_be_data(row := list(map(str, cells)), body, used):
            raise DataError(
                f"{path}: line {number} is above the header, but could be data: {listing(row)}. "
                "Move the header above it, or delete it if it is a title."
            )


def _check_count(names: list[str], rows: list[list[str]], path: Path) -> None:
    if rows and 2 * sum(len(row) >= len(names) and _is_blank(row[len(names) :]) for row in rows) < len(rows):
        raise DataError(
            f"--names lists {len(names)} columns, but {path} has {usual_width(rows)}. "
            "Name them all, or say what separates them with --separator."
        )


def _names(header: list[str], rows: list[list[str]], expected: Vocabulary) -> list[str]:
    """A separator at the end of each line adds no column. Others without a name get the one pandas gives."""
    names = [cell if cell in expected.names else trimmed(cell) for cell in header]
    while not names[-1] and 2 * sum(_is_blank(row[len(names) - 1 :]) for row in rows) >= len(rows):
        if len(names) == 1:
            break
        names.pop()
    return respelled_header([name or f"Unnamed: {at}" for at, name in enumerate(names)], expected.names)


def _checked(records: Iterable[Record], width: int, padded_width: int) -> Iterator[Checked]:
    for number, row in records:
        if len(row) == width:
            yield number, row, None
        elif width < len(row) <= padded_width and _is_blank(row[width:]):
            yield number, row[:width], None
        else:
            cells = f"{len(row)} cell{'' if len(row) == 1 else 's'}"
            yield number, (row + [""] * width)[:width], f"Line {number} has {cells}, not {width}."


def _marking_total(
    rows: Callable[[], Iterator[Checked]], levels: Sequence[str], used: Sequence[int], path: Path
) -> Iterator[Checked]:
    """A last row of totals is no person. `levels` are those that the first column is known to have."""
    remaining = rows()
    if (last := next(remaining, None)) is None:
        return
    for row in remaining:
        yield last
        last = row
    number, cells, problem = last
    if says_total(cells[0]) and folded(str(cells[0])) not in map(folded, levels):
        kind = kind_of_row(cells, (row for line, row, fault in rows() if line < number and not fault), used)
        if kind == "unclear" and not problem:
            raise DataError(
                f"{path}: line {number} could be data or a row of totals. "
                "Delete it if it is totals, and otherwise move it up."
            )
        if kind == "totals":
            problem = f"Line {number} is a row of totals."
    yield number, cells, problem
