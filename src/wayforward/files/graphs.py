"""A graph as a table with a line for each edge: its cause, its effect, and what is stated about it."""

import csv
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd

from wayforward.causal.model import CausalModel
from wayforward.causal.statements import ATTRIBUTES, Statement, merged, read_statement
from wayforward.errors import DataError, GraphError, joined, listing, quoted
from wayforward.files.atomic import replacing
from wayforward.files.decimals import DecimalMarks
from wayforward.files.decoder import CellDecoder
from wayforward.files.numbers import is_missing, looks_like_number, may_be_missing, read_number, scalar
from wayforward.files.opening import read_source
from wayforward.files.source import Source, Vocabulary
from wayforward.files.writing import guarded, unguarded
from wayforward.tables.cells import level_text
from wayforward.tables.schema import Column, Feature, Kind
from wayforward.tables.sizes import MOST_GRAPH_BYTES, check_size
from wayforward.tables.spelling import Spellings, folded, folded_name, trimmed

_HEADER = ("cause", "effect")
_READ = (*_HEADER, *ATTRIBUTES)
_IGNORED = ("stability", "note", "notes")
_SYNONYMS = {
    **dict.fromkeys(("coef", "beta", "estimate", "slope", "weight", "effectsize"), "coefficient"),
    **dict.fromkeys(("s.e.", "stderr", "standarderror"), "se"),
    **dict.fromkeys(("comment", "remark", "description"), "note"),
    "direction": "sign",
}
_FIGURES = ("coefficient", "se")
_ANSWERS = {"yes": True, "y": True, "t": True, "no": False, "n": False, "f": False}
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)([.,][0-9]+)?")
_CELL_COUNT = re.compile(r"has (\d+) cells?, not")


def read_graph(path: Path, *, columns: Sequence[str] = ()) -> CausalModel:
    """Names are spelled as in `columns`. A file may have a column for each thing that `add_edge` takes."""
    check_size(path, MOST_GRAPH_BYTES, "a graph file", error=GraphError)
    with _advising("Save it as CSV in UTF-8, with the header cause,effect."):
        source = read_source(path, expected=Vocabulary(_HEADER, dict.fromkeys(_HEADER, columns)))
        cells = _read_cells(source)
    with _advising("Write it with no thousands separator, or with one more decimal."):
        decoders = _figure_decoders(source, cells)
    known, gaps = Spellings(columns, names=True), _words_for_blank(cells)
    edges: dict[tuple[str, str], Statement] = {}
    for number, (line, row) in enumerate(cells.to_dict("index").items(), start=1):
        typed = [unguarded(level_text(row[end])) for end in _HEADER]
        cause, effect = (known.find(name) or trimmed(name) for name in typed)
        try:
            if not cause or not effect:
                raise GraphError(f"edge {number} lacks its cause or its effect.")
            stated = read_statement(cause, effect, _attributes(row, decoders, gaps))
            edges[cause, effect] = merged((cause, effect), edges.get((cause, effect), Statement()), stated)
        except (DataError, GraphError) as error:
            raise GraphError(f"{path}, line {line}: {error}") from None
    try:
        return CausalModel([(*ends, stated.attributes()) for ends, stated in edges.items()])
    except GraphError as error:
        raise GraphError(f"{path}: {error}") from None


def write_graph(path: Path, edges: Iterable[Sequence[object]], *, notes: Sequence[str] = ()) -> None:
    """Each edge is its cause, its effect, and a value for each column in `notes`."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            map(guarded, row) for row in [(*_HEADER, *notes), *edges]
        )


@contextmanager
def _advising(advice: str) -> Iterator[None]:
    """The flags that a reader's message offers are for the data file, so `advice` takes their place."""
    try:
        yield
    except DataError as error:
        raise GraphError(re.sub(r"(?<=[.?] )[^.?]*--.*", advice, str(error))) from None


def _read_cells(source: Source) -> pd.DataFrame:
    """Text or floats, by line, under every name in `_READ`."""
    if any(source.names.count(name) != 1 for name in _HEADER):
        raise GraphError(
            f"{source.path} must start with the line cause,effect. It has {listing(source.names)}."
        )
    names = list(map(Spellings((*_READ, *_IGNORED), names=True).respelled, source.names))
    chunk = next(replace(source, names=names, left_out=_IGNORED).chunks(sys.maxsize))
    cells = chunk.cells.set_axis(names, axis=1).astype(object).map(_text_or_float)
    for position in range(len(names)):
        _check_column(source.path, cells, position)
    for _, problem in sorted(chunk.problems.items()):
        if not _only_stops_early(problem, names):
            raise GraphError(f"{source.path}: {problem}")
    return cells[[name for name in _READ if name in names]].reindex(columns=_READ, fill_value="")


def _text_or_float(cell: Any) -> str | float:
    if pd.isna(cell) is True:
        return ""
    return float(cell) if isinstance(cell, float | Decimal) else level_text(cell)


def _check_column(path: Path, cells: pd.DataFrame, position: int) -> None:
    name = cells.columns[position]
    if name in _READ and list(cells.columns).count(name) > 1:
        raise GraphError(f"{path} has more than one column called {quoted(name)}.")
    if name in (*_READ, *_IGNORED):
        return
    allowed = f"Beside cause and effect, a graph may have {joined([*ATTRIBUTES, 'note'])}."
    if not re.fullmatch(r"Unnamed: \d+", name):
        meanings = {known: known for known in (*_READ, *_IGNORED)} | _SYNONYMS
        near = get_close_matches(folded_name(name), meanings, n=1, cutoff=0.7)
        offer = f"Did you mean {quoted(meanings[near[0]])}? " if near else ""
        raise GraphError(f"{path} has an unknown column {quoted(name)}. {offer}{allowed}")
    for line, cell in cells.iloc[:, position].items():
        # pandas and R number the rows in a first column that has no name.
        if (text := trimmed(level_text(cell))) and not (position == 0 and text.isdigit()):
            raise GraphError(f"{path}, line {line}: {quoted(text)} is in a column with no name. {allowed}")


def _only_stops_early(problem: str, names: Sequence[str]) -> bool:
    """A line may leave off its last cells, unless a figure could have slipped into a column not read."""
    count = _CELL_COUNT.search(problem)
    return count is not None and int(count[1]) < len(names) and names[int(count[1]) - 1] in _READ


def _figure_decoders(source: Source, cells: pd.DataFrame) -> dict[str, CellDecoder]:
    """`stability` is no clue to the decimal mark, since the user did not type it."""
    marks = DecimalMarks(source)
    for name in _FIGURES:
        marks.observe(name, cells[name])
    return {
        name: CellDecoder(
            Feature(name=name, kind=Kind.NUMBER, columns=(0,), whole=False),
            Column(name=name, dtype="float64"),
            mark=marks.mark(name),
        )
        for name in _FIGURES
    }


def _words_for_blank(cells: pd.DataFrame) -> set[str]:
    """NA or None may be a level, unless the file also has it where it cannot be one."""
    others = cells[[*_FIGURES, "sign", "settled"]].map(lambda cell: trimmed(level_text(cell)))
    unstated = others[["sign", "coefficient"]].map(_is_blank).all(axis=1)
    levels = [trimmed(level_text(cell)) for cell in cells["level"][unstated]]
    return set(filter(_is_blank, [*others.to_numpy().ravel(), *levels]))


def _is_blank(text: str) -> bool:
    return may_be_missing(text) and folded(text) != "-"


def _attributes(
    row: Mapping[str, str | float], decoders: Mapping[str, CellDecoder], gaps: Collection[str]
) -> dict[str, Any]:
    """As `read_statement` takes them. What cannot be read is left for it to name."""
    texts = {name: trimmed(unguarded(level_text(row[name]))) for name in ATTRIBUTES}
    for name in (*_FIGURES, "settled"):
        if folded(texts[name]) == "-":
            raise GraphError(
                f"{quoted(name)} is {quoted(texts[name])}, which could be a sign or a blank. "
                "Leave the cell empty. A sign goes in the column sign."
            )
    sign, settled, level = folded(texts["sign"]), folded(texts["settled"]), texts["level"]
    return {name: _figure(name, row[name], decoder) for name, decoder in decoders.items()} | {
        "sign": None if _is_blank(texts["sign"]) else _plain(sign),
        "settled": None if _is_blank(texts["settled"]) else _ANSWERS.get(settled, _plain(texts["settled"])),
        "level": None if is_missing(level) or level in gaps else _plain(level),
    }


def _figure(name: str, cell: str | float, decoder: CellDecoder) -> Any:
    try:
        return decoder(trimmed(unguarded(cell)) if isinstance(cell, str) else cell)
    except DataError:
        if not looks_like_number(str(cell)):
            raise
        raise GraphError(
            f"{quoted(name)} is {quoted(cell)}, but other lines have the other decimal mark. Use one for all."
        ) from None


def _plain(text: str) -> Any:
    """Spreadsheets write True as TRUE, and pandas writes 1 as 1.0. A code such as 007 stays text."""
    numbers = {read_number(text, mark) for mark in ".,"} - {None}
    if len(numbers) == 1 and _PLAIN_NUMBER.fullmatch(text):
        return numbers.pop()
    return truth if isinstance(truth := scalar(text, ".", truths=True), bool) else text
