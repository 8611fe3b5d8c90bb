"""What a column's name and values suggest about its rules."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product, takewhile

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.rules.dummies import levels_of
from wayforward.tables.cells import level_text, numpy_dtype, read_numbers
from wayforward.tables.packing import unpacked
from wayforward.tables.schema import Feature, Kind

_TRAITS = {
    "a personal trait": "sex gender male female race racial ethnicity ethnicities ethnic hispanic religion "
    "caste disability disabilities disabled orientation veteran pedigree height personalstatus",
    "origin": "nationality nationalities native nativecountry country countries citizenship citizen foreign "
    "foreigner foreignworker immigrant ancestry birth birthplace birthdate birthday birthyear born dob yob",
    "family life": "marital maritalstatus familystatus civilstatus marriage married divorced widowed "
    "relationship spouse children kids dependents dependants pregnancy pregnancies pregnant",
    "a survey weight": "fnlwgt",
}
# The words that give a column away by its levels, and how many of them it takes.
_TELLING_LEVELS = (
    ("a personal trait", 2, "male female"),
    ("a personal trait", 2, "man woman men women"),
    ("a personal trait", 2, "mr mrs ms miss"),
    ("a personal trait", 3, "white black asian hispanic latino caucasian african"),
    ("family life", 2, "married divorced widowed husband wife"),
    ("origin", 3, "mexico canada india china germany france england italy poland japan brazil nigeria"),
)
_EDUCATION = frozenset({"education", "educational", "educationnum", "educ", "edu", "schooling"})
_ELAPSED = ("at", "in", "with", "since", "employed")
_ONE_WAY = {
    "age": "nobody gets younger",
    **dict.fromkeys(_EDUCATION, "education is not undone"),
    **dict.fromkeys(["experience", "seniority", "tenure"], "it only grows"),
    **dict.fromkeys(map("".join, product(["years", "months"], _ELAPSED)), "time only passes"),
}
_CODES = frozenset(
    {"code", "type", "zip", "zipcode", "postcode", "region", "branch", "category", "status", "purpose"}
)
_AMOUNTS = frozenset(
    {"amount", "balance", "debt", "loan", "income", "saving", "payment", "gain", "loss", "rent", "fee"}
)
_DOINGS = frozenset(
    {"arrear", "premium", "spend", "cost", "expense", "hour", "login", "complaint", "product", "transaction"}
)
TRAITS_FOR_LIFE = ("a personal trait", "origin")
_LINKS = frozenset({"of", "per", "in", "by", "at", "with", "since", "to", "for"})
_NUMBERINGS = frozenset({"id", "no", "nr", "num", "number"})
_UNKNOWN = re.compile(r"\?*|unknown\b.*|missing|nan|null|<na>|n/a|unspecified|not (known|stated|specified)")
_MISSING_CODE = re.compile(r"9{2,}[6-9]?")
_NEGATIVE_CODE = re.compile(r"-9*[6-9]")
_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
_FEW_ROWS = 5
_FEW_VALUES = 7
_MANY_VALUES = 20
_TELLING_REPEATS = 20


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _terms(name: str) -> set[str]:
    """Its words, their singulars, and each two neighbours as one word."""
    words = _words(name)
    return {*words, *(word.removesuffix("s") for word in words), *map(str.__add__, words, words[1:])}


def _subject(feature: Feature) -> str:
    """A group of dummies whose prefix is taken is named after all of its levels, which must not count."""
    if not feature.one_hot or len(feature.columns) == 1:
        return feature.name
    names = [str(level) for level in feature.levels[: len(feature.columns)]]
    return names[0].removesuffix(levels_of(names)[0])


def _own_terms(feature: Feature) -> set[str]:
    """None for a quantity of something else: `foreign_debt` is a debt, and `loan_tenure` is a loan's."""
    terms, is_flag = _terms(_subject(feature)), (feature.low, feature.high) == (0, 1) and feature.whole
    is_quantity = feature.kind is Kind.NUMBER and not is_flag and terms & (_AMOUNTS | _DOINGS)
    # What comes before "at" or "since" is what the name turns on, as in `age_at_loan`.
    words = _words(_subject(feature))
    head = list(takewhile(lambda word: word not in _LINKS, words))
    if is_quantity and not (_AMOUNTS | _DOINGS) & _terms("_".join(head)):
        return _terms("_".join(words[: len(head) + 1]))
    return set() if is_quantity else terms


def _level_names(feature: Feature) -> list[str]:
    names = list(map(level_text, feature.levels))
    return levels_of(names[: len(feature.columns)]) if feature.one_hot else names


def why_immutable(feature: Feature, values: Floats) -> str | None:
    """`values` are the feature's encoded cells."""
    in_levels = {word for level in _level_names(feature) for word in _words(level)}
    terms = _own_terms(feature)
    reasons = [reason for reason, listed in _TRAITS.items() if terms & set(listed.split())]
    reasons += [why for why, least, listed in _TELLING_LEVELS if len(in_levels & {*listed.split()}) >= least]
    if in_levels == {"m", "f"}:
        reasons.append("a personal trait")
    if feature.kind is Kind.CATEGORY and (rising := sorted(terms & {"age", *_EDUCATION})):
        reasons.append(f"{rising[0]}, in groups with no order")
    if feature.kind is Kind.NUMBER and feature.whole:
        if _are_dates(values) or ("year" in terms and 1900 <= feature.low < feature.high <= 2100):
            reasons.append("a date")
        elif _words(feature.name)[-1:] == ["id"] or (_is_code(feature.name) and _seldom_repeat(values)):
            reasons.append("an identifier")
    return reasons[0] if reasons else None


def _are_dates(values: Floats) -> bool:
    """As 20240131 or 202401."""
    distinct = np.unique(values[np.isfinite(values)])
    return 2 * sum(bool(_DATE.fullmatch(f"{value:.0f}")) for value in distinct) > len(distinct) > 1


def why_one_way(feature: Feature) -> str | None:
    if feature.kind not in (Kind.NUMBER, Kind.ORDINAL):
        return None
    return next((_ONE_WAY[word] for word in sorted(_own_terms(feature)) if word in _ONE_WAY), None)


def is_better_lower(name: str) -> bool:
    return bool(
        _terms(name) & {"balance", "debt", "loan", "amount", "bill", "rent", "arrear", "expense", "spend"}
    )


def twins(columns: dict[int, Floats]) -> Iterator[list[int]]:
    """Sets of encoded features that repeat each other one to one, so that none can change alone."""
    by_size: dict[int, list[int]] = defaultdict(list)
    for position, values in columns.items():
        counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
        # Any two columns of distinct values match one to one, and so may two that hardly vary.
        if (np.sort(counts)[:-1] - 1).sum() >= _TELLING_REPEATS:
            by_size[len(counts)].append(position)
    for positions in by_size.values():
        known = ~np.any([np.isnan(columns[position]) for position in positions], axis=0)
        by_pattern: dict[bytes, list[int]] = defaultdict(list)
        for position in positions if known.sum() > 2 * _TELLING_REPEATS else ():
            by_pattern[pd.factorize(columns[position][known])[0].tobytes()].append(position)
        yield from (alike for alike in by_pattern.values() if len(alike) > 1)


def unknown_levels(feature: Feature) -> list[int]:
    """The positions of levels that say only that the value is not known."""
    names = (name.strip().lower().replace("_", " ") for name in _level_names(feature))
    return [position for position, name in enumerate(names) if _UNKNOWN.fullmatch(name)]


def has_order(feature: Feature) -> bool:
    ranked = {"grade", "rating", "level", "tier", "band", "savings", *_EDUCATION}
    return feature.kind is Kind.CATEGORY and not feature.one_hot and bool(ranked & set(_words(feature.name)))


def _numbers(cells: pd.Series) -> Floats:
    """The finite cells of a column of numbers, and none of any other."""
    cells = unpacked(cells)
    numbers = read_numbers(cells)[0] if numpy_dtype(cells.dtype).kind in "iuf" else np.empty(0)
    return numbers[np.isfinite(numbers)]


def _is_code(name: str) -> bool:
    """By the noun that the name turns on: `loan_type` and `type_of_loan`, but not `branch_visits`."""
    words = list(takewhile(lambda word: word not in _LINKS, _words(name)))
    nouns = words[:-1] if words and words[-1] in _NUMBERINGS else words
    return bool(nouns) and nouns[-1] in _CODES


def holds_codes(name: str, cells: pd.Series) -> bool:
    """Whole numbers that the name calls labels. One for nearly every row is an identifier instead."""
    if not _is_code(name) or ((numbers := _numbers(cells)) % 1).any():
        return False
    return len(np.unique(numbers)) > 2 and not _seldom_repeat(numbers)


def _seldom_repeat(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return len(np.unique(known)) > max(_MANY_VALUES, len(known) / 2)


def why_perhaps_codes(feature: Feature, cells: pd.Series) -> str | None:
    if feature.kind is not Kind.NUMBER or not feature.whole or (count := len(np.unique(_numbers(cells)))) < 3:
        return None
    if _CODES & set(_words(feature.name)):
        return "its name hints at a code"
    return f"only {count} different values" if count <= _FEW_VALUES else None


def special_codes(name: str, cells: pd.Series) -> dict[int, str]:
    """Values that stand apart from the rest as codes for "unknown" do, each with the reason."""
    values, counts = np.unique(_numbers(cells), return_counts=True)
    if len(values) < 4:
        return {}
    gap = float(np.median(np.diff(values)))
    codes: dict[int, str] = {}
    negative = values[values < 0]
    if len(negative) <= 3 and (values > 0).sum() > 2 * len(negative) and (negative % 1 == 0).all():
        codes |= dict.fromkeys(map(int, negative), "the other values are not negative")
    codes |= _high_codes(values, gap)
    # A zero is real in an amount of money, and where most rows have it.
    apart = values[0] == 0 and len(values) > _MANY_VALUES and values[1] > 5 * gap
    if apart and counts[0] < counts.sum() / 2 and not _AMOUNTS & _terms(name):
        codes[0] = f"{counts[0]:,} rows have 0, and the next value is {values[1]:.10g}"
    return codes


def _high_codes(values: Floats, gap: float) -> dict[int, str]:
    top = [int(value) for value in values[-3:] if _MISSING_CODE.fullmatch(level_text(value))]
    highest = values[-len(top) - 1]
    if not top or top[0] - highest < max(5 * gap, top[0] / 5):
        return {}
    return dict.fromkeys(top, f"the other values end at {highest:.10g}")


def sure_codes(name: str, cells: pd.Series) -> list[int]:
    """The special codes that no ordinary column has: written as -9 or 999 is, and far from the rest."""
    if not len(numbers := _numbers(cells)):
        return []
    low, high = level_text(numbers.min()), level_text(numbers.max())
    if not _NEGATIVE_CODE.fullmatch(low) and not _MISSING_CODE.fullmatch(high):
        return []
    codes = [code for code in special_codes(name, cells) if code]
    rest = np.unique(numbers[~np.isin(numbers, codes)])
    gap = np.median(np.diff(rest)) if len(rest) > 1 else np.inf

    def is_sure(code: int) -> bool:
        apart = code >= 2 * rest[-1] if code > 0 else _NEGATIVE_CODE.fullmatch(str(code)) and -code > 5 * gap
        return bool(apart and (abs(code) > 100 or (numbers == code).sum() >= _FEW_ROWS))

    return sorted(filter(is_sure, codes)) if len(rest) else []
