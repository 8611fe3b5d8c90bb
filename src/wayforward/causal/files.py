"""A graph as a CSV file with the columns cause and effect."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from wayforward.causal.model import CausalModel
from wayforward.errors import DataError, GraphError, listing
from wayforward.tables.atomic import replacing
from wayforward.tables.reading import read_csv

_HEADER = ("cause", "effect")


def read_graph(path: Path) -> CausalModel:
    """Other columns, such as notes on each edge, are ignored."""
    try:
        table = read_csv(path)
    except DataError as error:
        raise GraphError(str(error)) from None
    header = [name.strip().lower() for name in table.columns]
    if any(header.count(name) != 1 for name in _HEADER):
        raise GraphError(f"{path} must start with the line cause,effect. It has {listing(table.columns)}.")
    edges = list(zip(*(table.iloc[:, header.index(name)] for name in _HEADER), strict=True))
    for number, edge in enumerate(edges, start=1):
        if not all(edge):
            raise GraphError(f"{path}: edge {number} lacks its cause or its effect.")
    try:
        return CausalModel(edges)
    except GraphError as error:
        raise GraphError(f"{path}: {error}") from None


def write_graph(path: Path, edges: Iterable[Sequence[object]], *, notes: Sequence[str] = ()) -> None:
    """Each edge is its cause, its effect, and a value for each column in `notes`."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([(*_HEADER, *notes), *edges])
