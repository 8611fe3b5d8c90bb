"""Finding the columns that are one column over another, as utilisation is a balance over a limit."""

import keyword
from collections.abc import Mapping
from itertools import permutations

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.tables.schema import Feature

_MOST_COLUMNS = 120
_GLANCE, _MOST_ROWS = 24, 20_000
_FEWEST_VALUES = 20
_FACTORS = {1.0: "", 100.0: "100 * ", 12.0: "12 * ", 1200.0: "1200 * "}
_STORAGE_ERROR = 1e-6
_RATIO_WORDS = ("ratio", "rate", "util", "share", "pct", "percent", "per_", "_to_", "dti", "ltv")


def in_backticks(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def in_expression(name: str) -> str:
    is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain else in_backticks(name)


def exact_ratios(columns: Mapping[str, Floats], features: Mapping[str, Feature]) -> dict[str, str]:
    """A formula for each that holds in every row, to the column's last decimal.

    If a = b / c, then c = b / a too. The ratio is the one that is named so, or else has the finest digits.
    """
    varied = [name for name, cells in columns.items() if len(np.unique(cells[np.isfinite(cells)])) >= 2][
        :_MOST_COLUMNS
    ]
    if len(varied) < 3:
        return {}
    table = np.array([columns[name] for name in varied])[:, :: 1 + len(columns[varied[0]]) // _MOST_ROWS]
    order = sorted(
        range(len(varied)),
        key=lambda at: (
            not any(word in varied[at].lower() for word in _RATIO_WORDS),
            features[varied[at]].precision,
        ),
    )
    pairs = np.array(list(permutations(range(len(varied)), 2)))
    formulas, taken = dict[str, str](), set[int]()
    for at in order:
        cells, slack = table[at], features[varied[at]].precision / 2
        telling = np.flatnonzero(np.abs(cells) > 4 * slack)
        if at in taken or len(np.unique(cells[telling])) < _FEWEST_VALUES:
            continue
        free = pairs[~np.isin(pairs, [at, *(varied.index(name) for name in formulas)]).any(axis=1)]
        for factor, words in _FACTORS.items():
            glance = table[:, telling[:: 1 + len(telling) // _GLANCE]]
            likely = free[_holds(glance[at], factor * glance[free[:, 0]], glance[free[:, 1]], slack)]
            sure = (
                pair
                for pair in likely.tolist()
                if _holds(cells, factor * table[pair[0]], table[pair[1]], slack)
            )
            if (found := next(sure, None)) is not None:
                formulas[varied[at]] = words + " / ".join(in_expression(varied[part]) for part in found)
                taken.update(found)
                break
    return formulas


def _holds(cells: Floats, above: Floats, below: Floats, slack: float) -> Bools:
    """Along the last axis, where the ratio is known in most rows."""
    with np.errstate(all="ignore"):
        gaps = np.abs(above / below - cells) - _STORAGE_ERROR * np.abs(cells)
    is_known = np.isfinite(gaps)
    return np.asarray(
        ((gaps <= slack * (1 + _STORAGE_ERROR)) | ~is_known).all(axis=-1) & (is_known.mean(axis=-1) > 0.5)
    )
