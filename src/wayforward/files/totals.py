"""A last row that starts with `Total`, `Totals`, `Grand total` or `Sum` may be totals or data.

It is totals if most of its numbers are their columns' sums, or the first column otherwise holds numbers. It
is an error if it has only some sums, a number over twice its column's largest, or a gap where no other row
has one. Otherwise, or if that word is a level of its column, it is data.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from wayforward.files.numbers import looks_like_number, may_be_missing, read_number
from wayforward.tables.spelling import folded

_WORDS = frozenset({"total", "totals", "grand total", "sum"})
_MARKS = ".,"
_ROUNDING = 0.002


def says_total(cell: Any) -> bool:
    return folded(str(cell)).rstrip(":") in _WORDS


def kind_of_row(
    last: Sequence[Any], above: Iterable[Sequence[Any]], used: Iterable[int]
) -> Literal["data", "totals", "unclear"]:
    """Of a row whose first cell says total. `used` are the positions of the columns that will be read."""
    columns = [_Column(at, str(last[at])) for at in used if at]
    word, n_rows, n_numbered = folded(str(last[0])), 0, 0
    for row in above:
        if folded(str(row[0])) == word:
            return "data"
        n_rows, n_numbered = n_rows + 1, n_numbered + looks_like_number(str(row[0]))
        for column in columns:
            column.add(str(row[column.at]))
    numeric = [column for column in columns if column.n_numbers > 1 and looks_like_number(column.last)]
    if n_numbered == n_rows > 0 or 2 * sum(column.adds_up() for column in numeric) > len(numeric):
        return "totals"
    odd = any(column.adds_up() or column.is_far_out() for column in numeric)
    lacking = any(may_be_missing(column.last) and not column.has_gaps for column in columns)
    return "unclear" if odd or (lacking and n_rows) else "data"


@dataclass
class _Column:
    """The cells above `last`, under each decimal mark, since the file's own is not yet settled."""

    at: int
    last: str
    n_numbers: int = 0
    has_gaps: bool = False
    sums: dict[str, float] = field(default_factory=lambda: dict.fromkeys(_MARKS, 0.0))
    largest: dict[str, float] = field(default_factory=lambda: dict.fromkeys(_MARKS, 0.0))

    def add(self, cell: str) -> None:
        self.has_gaps = self.has_gaps or may_be_missing(cell)
        numbers = _readings(cell)
        self.n_numbers += bool(numbers)
        for mark, number in numbers.items():
            self.sums[mark] += number
            self.largest[mark] = max(self.largest[mark], abs(number))

    def adds_up(self) -> bool:
        """A sum of zeros, or of one number and zeros, shows nothing."""
        return any(
            math.isclose(number, self.sums[mark], rel_tol=_ROUNDING) and abs(number) != self.largest[mark]
            for mark, number in _readings(self.last).items()
        )

    def is_far_out(self) -> bool:
        return all(abs(number) > 2 * self.largest[mark] > 0 for mark, number in _readings(self.last).items())


def _readings(cell: str) -> dict[str, float]:
    numbers = {mark: read_number(cell, mark) for mark in _MARKS}
    return {mark: number for mark, number in numbers.items() if number is not None and abs(number) < 1e300}
