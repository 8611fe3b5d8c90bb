"""What a column's name and values suggest about its rules."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.tables.cells import level_text, read_numbers
from wayforward.tables.schema import Feature, Kind

_TRAITS = {
    "a personal trait": "sex gender male female race ethnicity ethnic religion caste disability disabled "
    "orientation veteran pedigree height",
    "origin": "nationality native citizenship citizen foreign birth birthplace born dob",
    "family life": "marital marriage married relationship spouse children dependents dependants "
    "pregnancies pregnant",
    "a survey weight": "fnlwgt",
}
_ONE_WAY = {
    "age": "nobody gets younger",
    "education": "education is not undone",
    "experience": "it only grows",
}
_CODES = frozenset({"code", "type", "zip", "postcode", "region", "branch", "category", "status", "purpose"})
_SEXES = frozenset({"male", "female"})
_MISSING_CODE = re.compile(r"9{2,}[6-9]?")
_FEW_VALUES = 7
_MANY_VALUES = 20


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def why_immutable(feature: Feature) -> str | None:
    if {level_text(level).lower() for level in feature.levels} >= _SEXES:
        return "a personal trait"
    words = set(_words(feature.name))
    if "age" in words and feature.kind is Kind.CATEGORY:
        return "age, in groups with no order"
    return next((reason for reason, listed in _TRAITS.items() if words & set(listed.split())), None)


def why_one_way(feature: Feature) -> str | None:
    if feature.kind not in (Kind.NUMBER, Kind.ORDINAL):
        return None
    return next((_ONE_WAY[word] for word in _words(feature.name) if word in _ONE_WAY), None)


def has_order(feature: Feature) -> bool:
    ranked = {"education", "grade", "rating", "level", "tier", "band", "savings"}
    return feature.kind is Kind.CATEGORY and not feature.one_hot and bool(ranked & set(_words(feature.name)))


def why_categorical(feature: Feature, cells: pd.Series) -> str | None:
    if feature.kind is not Kind.NUMBER or not feature.whole or (count := cells.nunique()) <= 2:
        return None
    if _CODES & set(_words(feature.name)):
        return "its name suggests a code"
    return f"only {count} different values" if count <= _FEW_VALUES else None


def special_codes(feature: Feature, cells: pd.Series) -> dict[int, str]:
    """Values that stand apart from the rest as codes for "unknown" do, each with the reason."""
    if feature.kind is not Kind.NUMBER:
        return {}
    numbers = read_numbers(cells)[0]
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(values) < 4:
        return {}
    gap = float(np.median(np.diff(values)))
    codes: dict[int, str] = {}
    negative = values[values < 0]
    if len(negative) <= 3 and (values > 0).sum() > 2 * len(negative) and (negative % 1 == 0).all():
        codes |= dict.fromkeys(map(int, negative), "the other values are not negative")
    codes |= _high_codes(values, gap)
    # A zero that most rows have is a real amount, such as no capital gain.
    if values[0] == 0 and len(values) > _MANY_VALUES and values[1] > 5 * gap and counts[0] < counts.sum() / 2:
        codes[0] = f"{counts[0]:,} rows have 0, and the next value is {values[1]:.10g}"
    return codes


def _high_codes(values: Floats, gap: float) -> dict[int, str]:
    top = [int(value) for value in values[-3:] if _MISSING_CODE.fullmatch(level_text(value))]
    highest = values[-len(top) - 1]
    if not top or top[0] - highest < max(5 * gap, top[0] / 5):
        return {}
    return dict.fromkeys(top, f"the other values end at {highest:.10g}")


def one_hot_groups(table: pd.DataFrame) -> list[list[str]]:
    """Columns of 0 and 1 whose names start alike, and of which no row has two on."""
    by_prefix: dict[str, list[str]] = defaultdict(list)
    for name, cells in table.items():
        if cells.dtype.kind in "biuf" and cells.isin((0, 1)).all():
            for mark in re.finditer(r"(?<=.)[_=:. ]", str(name)):
                by_prefix[str(name)[: mark.start()]].append(name)
    groups: list[list[str]] = []
    for prefix in sorted(by_prefix, key=len):
        free = [name for name in by_prefix[prefix] if not any(name in group for group in groups)]
        if len(free) > 1 and prefix.lower() not in ("is", "has") and table[free].sum(axis=1).max() == 1:
            groups.append(free)
    return [list(map(str, group)) for group in groups]
