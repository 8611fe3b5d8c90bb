"""Deciding whether 1.234 and 1,234 are a little over one or over a thousand."""

from collections import Counter, defaultdict
from collections.abc import Callable

import pandas as pd

from wayforward.errors import DataError, quoted
from wayforward.files.numbers import as_strings, matching, read_number
from wayforward.files.source import Source

_MARKS = (".", ",")
_EITHER = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"

Plausible = Callable[[str, float], bool]


class DecimalMarks:
    """Gathers evidence from cells that can be read only one way, such as 1.5 and 1.234,50."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._votes: dict[str, Counter[str]] = defaultdict(Counter)
        self._doubtful: dict[str, tuple[int, str]] = {}

    def observe(self, name: str, cells: pd.Series) -> None:
        if self._source.decimal:
            return
        strings = as_strings(cells)
        rest, either = matching(strings, "[.,．，]"), matching(strings, _EITHER)
        if not rest.any():
            return
        for line, text in cells[either].head(1).items():
            self._doubt(name, line, text)
        rest &= ~either
        for mark in _MARKS:
            plain = rest & matching(strings, rf"^-?[0-9]+[{mark}][0-9]+$")
            self._votes[name] += Counter({mark: int(plain.sum())})
            rest &= ~plain
        for line, text in cells[rest].items():
            marks = [mark for mark in _MARKS if read_number(text, mark) is not None]
            if len(marks) == 1:
                self._votes[name].update(marks)
            elif marks:
                self._doubt(name, line, text)

    def _doubt(self, name: str, line: int, text: str) -> None:
        """The earliest line is kept, wherever the chunks fall."""
        self._doubtful[name] = min((line, text), self._doubtful.get(name, (line, text)))

    def mark(self, name: str, plausible: Plausible | None = None) -> str:
        """By the column's own cells; or else the other columns', or what the column held in training."""
        if self._source.decimal:
            return self._source.decimal
        if own := self._votes[name]:
            return max(_MARKS, key=own.__getitem__)
        if name not in self._doubtful:
            return "."
        line, text = self._doubtful[name]
        others = {max(_MARKS, key=votes.__getitem__) for votes in self._votes.values() if votes}
        readings = {mark: read_number(text, mark) or 0 for mark in _MARKS}
        likely = {mark for mark in _MARKS if plausible and plausible(name, readings[mark])}
        if self._source.separator == "," and "," not in text and "," not in others:
            others = {"."}  # What programs write between commas.
        # One clue is enough, unless the other contradicts it.
        if len(agreed := (others or set(_MARKS)) & (likely or set(_MARKS))) == 1:
            return agreed.pop()
        raise DataError(
            f"{self._source.path}, line {line}: {quoted(text)} in {quoted(name)} could be {readings['.']} "
            f"or {readings[',']}. Add --decimal point for the first, or --decimal comma for the second."
        )
