"""A table or a figure: the runs that it needs, and what it makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from benchmarks.reproduce.study import Entry, Study


@dataclass(frozen=True)
class Section:
    """`entries` is empty if the study lacks the data. Then the section is left out."""

    entries: Callable[[Study], list[Entry]]
    table: Callable[[Study, Sequence[Entry]], str] | None = None
    figure: Callable[[Study, Sequence[Entry]], Figure] | None = None


def by_data(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.data, []).append(entry)
    return groups
