"""A model that was trained on ` Private` or `?` must be asked about just that, so `fit` asks it for
spellings.

It takes the levels that encoders and boosters remember, and otherwise scores up to 1,000 rows with each
reading of a cell. A model knows a spelling if it scores it otherwise than text that it cannot have seen. A
cell is tidied unless the model knows it as typed, or refuses the tidy one. Two spellings that it scores
differently are two levels. `init` and `discover` have no model, and always tidy.

A level that scores like an unknown word, as the dropped level of hand-made dummies does, cannot be told from
a slip: list its column under `categorical`, or `?` under `special`. Rules name levels as they were fitted. If
the model needs spaces or `?` kept in free text, fit from Parquet.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.tables.sizes import MOST_LEVELS
from wayforward.tables.spelling import Spellings, trimmed

Scorer = Callable[[pd.DataFrame], Floats]
"""The model's score for each row, or NaN where it has none."""
Readings = dict[str, str | None]
"""For each text in a column, commonest first, its level. None is a missing value."""

MISSING_TO_PANDAS = frozenset({"NA", "None"})
_NEVER_SEEN = "qzxjv"
_FEW_VALUES = 50
_TEXT = pd.Series([""]).dtype


class Probe:
    def __init__(self, score: Scorer, tidied: pd.DataFrame, typed: Mapping[str, pd.Series]) -> None:
        """`typed` has the columns that tidying changed. A strict model takes only one form of the rows."""
        self._score = score
        self._forms = [tidied, _with_columns(tidied, typed)]
        self._answered: list[pd.DataFrame] | None = None
        self._scores: dict[tuple[str, Any], Floats] = {}

    def readings(self, name: str, tidied: Readings, *, keep_case: bool) -> Readings:
        """As tidied, unless the model shows that it was trained otherwise."""
        changed = [text for text, level in tidied.items() if level != text]
        kept = [text for text in self._worth_asking(name, changed) if self._prefers(name, text, tidied[text])]
        readings = self._as_typed(name, tidied, kept, keep_case) if kept else dict(tidied)
        for text, level in readings.items():
            if level in MISSING_TO_PANDAS and self._prefers(name, None, level):
                readings[text] = None
        return readings

    def prefers_numbers(self, name: str, numbers: list[Any], texts: list[str]) -> bool:
        """Whether it was trained on the number 7, where the file has 007."""
        pairs = self._worth_asking(name, list(zip(numbers, texts, strict=True)))
        return not any(self._prefers(name, text, number) for number, text in pairs) and any(
            self._prefers(name, number, text) for number, text in pairs
        )

    def _worth_asking(self, name: str, values: list[Any]) -> list[Any]:
        """Each costs calls of its own, so a column with many, such as an id, is first tried as a whole."""

        def is_alike(rows: pd.DataFrame) -> bool:
            forms = (_with_columns(rows, {name: form.loc[rows.index, name]}) for form in self._forms)
            return _close(*map(self._score, forms))

        if len(values) > _FEW_VALUES and all(map(is_alike, self._sample())):
            return []
        return values[:MOST_LEVELS]

    def _as_typed(self, name: str, tidied: Readings, kept: list[str], keep_case: bool) -> Readings:
        """A spelling that the model does not know joins one that it does, or else stays as it is."""
        known = Spellings(kept)
        padded = any(text != trimmed(text) for text in kept)
        readings = dict(tidied)
        for position, (text, level) in enumerate(tidied.items()):
            if text in kept:
                readings[text] = text
            elif level is not None and (position >= MOST_LEVELS or not self._knows(name, level)):
                found = known.find(text)
                if found is None or (keep_case and trimmed(found) != trimmed(text)):
                    found = text if padded else level
                readings[text] = found
        return readings

    def _prefers(self, name: str, first: Any, second: Any) -> bool:
        if self._refuses(name, first) or self._same(name, first, second):
            return False
        if first is None:  # Missing is a reading of last resort.
            return not self._knows(name, second)
        return self._knows(name, first) or self._refuses(name, second)

    def _knows(self, name: str, value: Any) -> bool:
        return not self._refuses(name, value) and not self._same(name, value, _NEVER_SEEN)

    def _refuses(self, name: str, value: Any) -> bool:
        return bool(np.isnan(self._with(name, value)).all())

    def _same(self, name: str, first: Any, second: Any) -> bool:
        return _close(self._with(name, first), self._with(name, second))

    def _with(self, name: str, value: Any) -> Floats:
        """The scores of the sample, with that value in every row."""
        if (name, value) not in self._scores:
            scores = [self._score(_filled(rows, name, value)) for rows in self._sample()]
            self._scores[name, value] = np.concatenate([[], *scores])
        return self._scores[name, value]

    def _sample(self) -> list[pd.DataFrame]:
        if self._answered is None:
            answered = (rows[~np.isnan(self._score(rows))] for rows in self._forms)
            self._answered = [rows for rows in answered if len(rows)]
        return self._answered


def _close(first: Floats, second: Floats) -> bool:
    return np.allclose(first, second, rtol=1e-9, atol=1e-12, equal_nan=True)


def _filled(rows: pd.DataFrame, name: str, value: Any) -> pd.DataFrame:
    cells = pd.Series(math.nan if value is None else value, rows.index)
    return _with_columns(rows, {name: cells.astype(_TEXT) if value is None else cells})


def _with_columns(rows: pd.DataFrame, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    return pd.DataFrame({name: columns.get(name, cells) for name, cells in rows.items()})
