"""A graph as a CSV file with the columns cause and effect."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from wayforward.causal.model import CausalModel
from wayforward.errors import DataError, GraphError, listing
from wayforward.files.atomic import replacing
from wayforward.files.opening import read_source
from wayforward.files.source import Vocabulary
from wayforward.files.writing import guarded, unguarded
from wayforward.tables.cells import level_text
from wayforward.tables.sizes import MOST_GRAPH_BYTES, check_size
from wayforward.tables.spelling import Spellings, trimmed

_HEADER = ("cause", "effect")


def read_graph(path: Path, *, columns: Sequence[str] = ()) -> CausalModel:
    """Names are spelled as in `columns`. Notes on each edge, in further columns, are ignored."""
    check_size(path, MOST_GRAPH_BYTES, "a graph file", error=GraphError)
    try:
        source = read_source(path, expected=Vocabulary(_HEADER, dict.fromkeys(_HEADER, columns)))
        chunk = next(source.chunks(sys.maxsize))
    except DataError as error:
        # The flags that such a message offers are for the data file.
        cause = re.sub(
            r"(?<=[.?] )[^.?]*--.*", "Save it as CSV in UTF-8, with the header cause,effect.", str(error)
        )
        raise GraphError(cause) from None
    if any(source.names.count(name) != 1 for name in _HEADER):
        raise GraphError(f"{path} must start with the line cause,effect. It has {listing(source.names)}.")
    if chunk.problems:
        raise GraphError(f"{path}: {chunk.problems[min(chunk.problems)]}")
    known = Spellings(columns, names=True)
    edges = []
    for number, ends in enumerate(chunk.cells[list(_HEADER)].fillna("").to_numpy(), start=1):
        typed = [unguarded(level_text(end)) for end in ends]
        edges.append([known.find(name) or trimmed(name) for name in typed])
        if not all(edges[-1]):
            raise GraphError(f"{path}: edge {number} lacks its cause or its effect.")
    try:
        return CausalModel(edges)
    except GraphError as error:
        raise GraphError(f"{path}: {error}") from None


def write_graph(path: Path, edges: Iterable[Sequence[object]], *, notes: Sequence[str] = ()) -> None:
    """Each edge is its cause, its effect, and a value for each column in `notes`."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            map(guarded, row) for row in [(*_HEADER, *notes), *edges]
        )
