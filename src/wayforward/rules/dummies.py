"""Finding the columns of 0 and 1 that are the levels of one category, or the ranks of one ordinal."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Ints
from wayforward.tables.cells import numpy_dtype, read_numbers
from wayforward.tables.inference import SLIPS, shared_words
from wayforward.tables.packing import unpacked

Group = tuple[str, ...]

_SEPARATOR = re.compile(r"[\W_]+")
_CUT = re.compile(
    r"(?P<stem>.+?(?:[\W_](?:geq|gte?|ge|over|above|at_?least)|>=?|≥|(?P<below>[\W_](?:leq|lte?|le|under|below|at_?most)|<=?|≤)))"
    r"[_ ]*(?P<cut>-?[0-9]+(?:\.[0-9]+)?)(?P<unit>[^0-9]*)",
    re.IGNORECASE,
)
_FLAG_PREFIXES = frozenset({"is", "has", "had", "was", "can", "no", "not", "flag"})
_GLANCE = 2_000
_MOST_STRANGERS = 20
_TINY_TABLE = 50
_TELLING_OVERLAP = 2
_FEW_FLAGS = 8


def levels_of(group: Sequence[str]) -> list[str]:
    """The names without the whole words that they all start with."""
    prefix = shared_words(group)
    return [name.removeprefix(prefix) for name in group]


def find_groups(table: pd.DataFrame) -> list[Group]:
    """In the table's order. No row has two columns of a group on, but for a few slips."""
    flags = _Flags(table)
    free, groups = dict.fromkeys(flags.on), []
    for search in (flags.by_prefix, flags.by_position):
        for group in search(free):
            groups.append(group)
            for name in group:
                del free[name]
    return sorted(groups, key=lambda group: flags.places[group[0]])


def find_thermometers(table: pd.DataFrame) -> list[Group]:
    """Flags that are named as cuts of one number, and are nested. The one that most rows have comes first."""
    cuts = {str(name): match for name in table.columns if (match := _CUT.fullmatch(str(name)))}
    flags, by_stem = _Flags(table.loc[:, [str(name) in cuts for name in table]]), defaultdict(list)
    for name in flags.on:
        match = cuts[name]
        by_stem[match["stem"], match["unit"]].append(
            (float(match["cut"]) * (-1 if match["below"] else 1), name)
        )
    groups = [tuple(name for _, name in sorted(own)) for own in by_stem.values() if len(own) > 1]
    return [group for group in groups if flags.are_nested(group)]


def may_be_chance(table: pd.DataFrame, group: Group) -> bool:
    """Whether these could be a few rare flags, such as diagnoses, that just have not come together yet."""
    sizes = [on.sum() for on in _Flags(table.loc[:, [str(name) in group for name in table]]).on.values()]
    is_rare = 2 * sum(sizes) < len(table) and _overlap_by_chance(sizes, len(table)) < _TELLING_OVERLAP
    return is_rare and len(group) <= _FEW_FLAGS


def _overlap_by_chance(sizes: Sequence[int], n_rows: int) -> float:
    return (float(sum(sizes)) ** 2 - sum(float(size) ** 2 for size in sizes)) / 2 / n_rows


def _is_plain(cells: pd.Series) -> bool:
    holder = numpy_dtype(cells.dtype)
    return holder.kind in "biuf" or (cells.dtype == object and pd.api.types.infer_dtype(cells) == "boolean")


class _Flags:
    """The table's columns of 0 and 1. A search takes from `free`, which its caller keeps up to date."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.on: dict[str, Bools] = {}
        self.places = {str(name): place for place, name in enumerate(table.columns)}
        self._gaps: dict[str, Bools] = {}
        self._n_rows = len(table)
        for name, column in table.items():
            if _is_plain(cells := unpacked(column)):
                self._read(str(name), cells)

    def _read(self, name: str, cells: pd.Series) -> None:
        for part in (cells.iloc[:_GLANCE], cells):
            numbers = read_numbers(part)[0]
            on, gaps = numbers == 1, np.isnan(numbers)
            if not (on | gaps | (numbers == 0)).all():
                return
        if not gaps.all():
            self.on[name] = on
        if gaps.any():
            self._gaps[name] = gaps

    def _counts(self, names: Sequence[str]) -> Ints:
        """How many are on, in each row that has them all."""
        counts, gaps = np.zeros(self._n_rows, np.int64), np.zeros(self._n_rows, bool)
        for name in names:
            counts += self.on[name]
            gaps |= self._gaps.get(name, False)
        return counts[~gaps]

    def are_nested(self, names: Sequence[str]) -> bool:
        slips, gaps = np.zeros(self._n_rows, bool), np.zeros(self._n_rows, bool)
        for low, high in pairwise(names):
            slips |= self.on[high] & ~self.on[low]
            gaps |= self._gaps.get(low, False) | self._gaps.get(high, False)
        return bool(not gaps.all() and slips[~gaps].mean() <= SLIPS)

    def by_prefix(self, free: dict[str, None]) -> Iterator[Group]:
        """Shortest prefix first, since a level's name may hold separators too."""
        members: dict[str, list[str]] = defaultdict(list)
        for name in free:
            for mark in _SEPARATOR.finditer(name, 1):
                members[name[: mark.start()]].append(name)
        for prefix in sorted(members, key=len):
            if len(names := [name for name in members[prefix] if name in free]) > 1:
                group = self._without_strangers(prefix, names)
                if len(group) > 1 and self._convinces(prefix, group):
                    yield tuple(group)

    def _without_strangers(self, prefix: str, names: list[str]) -> list[str]:
        """`job_type_*` and `job_changed` start as `job_*` does, but are on beside it."""
        words = {name: _SEPARATOR.split(name.removeprefix(prefix), 2)[1] for name in names}
        for _ in range(_MOST_STRANGERS):
            counts = sum((self.on[name] for name in words), np.zeros(self._n_rows, np.int64))
            if not len(crowded := np.flatnonzero(counts > 1)[:_GLANCE]):
                return list(words)
            clashes: dict[str, int] = defaultdict(int)
            for name, word in words.items():
                clashes[word] += int(self.on[name][crowded].sum())
            sizes = Counter[str]()
            for name, word in words.items():
                sizes[word] += int(self.on[name].sum())
            stranger = max(reversed(clashes), key=clashes.__getitem__)
            # A slip in a few rows leaves every column mostly on its own, which no stranger is.
            if len(crowded) <= SLIPS * self._n_rows and all(
                4 * clashes[word] <= sizes[word] for word in sizes
            ):
                return list(words)
            words = {name: word for name, word in words.items() if word != stranger}
        return []

    def _convinces(self, prefix: str, group: list[str]) -> bool:
        """A few rare flags may never be on together by chance."""
        if not (counts := self._counts(group)).any():
            return False
        if counts.all():
            return True
        if prefix.lower() in _FLAG_PREFIXES:
            return False
        overlap_by_chance = _overlap_by_chance([self.on[name].sum() for name in group], self._n_rows)
        side_by_side = self.places[group[-1]] - self.places[group[0]] == len(group) - 1
        return overlap_by_chance >= _TELLING_OVERLAP or (side_by_side and self._n_rows >= _TINY_TABLE)

    def by_position(self, free: dict[str, None]) -> Iterator[Group]:
        """Where names say nothing, as in an array: neighbours of which every row has exactly one on."""
        names = [name for name in free if name not in self._gaps and not self.on[name].all()]
        for start, first in enumerate(names if self._n_rows >= _TINY_TABLE else ()):
            covered = np.zeros(self._n_rows, bool)
            for offset, name in enumerate(names[start:] if first in free else ()):
                if self.places[name] != self.places[first] + offset or (covered & self.on[name]).any():
                    break
                covered |= self.on[name]
                if covered.all():
                    yield tuple(names[start : start + offset + 1])
                    break
