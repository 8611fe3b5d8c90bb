"""Working out the schema from the training table and what the user declared."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Protocol

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.errors import DataError, RuleError, listing, quoted, suggestion, warn
from wayforward.tables.cells import LevelFinder, level_text, numpy_dtype, plain, read_levels, read_numbers
from wayforward.tables.schema import Column, Feature, Kind, Level, Schema

MOST_LEVELS = 500
_MOST_DECIMALS = 12
_FEW_LEVELS = 20
_IDENTIFIER = re.compile(r"(^|[_\s.-])(id|ID|Id)$|[a-z](Id|ID)$")
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_LABELS = {"string", "boolean", "mixed-integer", "mixed", "interval"}


class Declarations(Protocol):
    """The rules that say what a column is."""

    @property
    def categorical(self) -> Sequence[str]: ...
    @property
    def ordinal(self) -> Mapping[str, Sequence[Level]]: ...
    @property
    def one_hot(self) -> Sequence[Sequence[str]]: ...
    @property
    def special(self) -> Mapping[str, Sequence[Level]]: ...
    @property
    def increments(self) -> Mapping[str, float]: ...


def infer_schema(frame: pd.DataFrame, declared: Declarations) -> Schema:
    """Describe every column. Those that cannot be acted on become opaque, with one warning."""
    names = [str(name) for name in frame.columns]
    _check_shape(frame, names)
    _check_declared(declared, names)
    groups = {name: group for group in declared.one_hot for name in group}
    features = []
    for position, name in enumerate(names):
        if name not in groups:
            features.append(_feature(frame.iloc[:, position], name, position, declared))
        elif name == groups[name][0]:
            taken = {*names, *(feature.name for feature in features)}
            features.append(_dummies(frame, [names.index(member) for member in groups[name]], taken))
    if opaque := [feature.name for feature in features if feature.kind is Kind.OPAQUE]:
        warn(
            f"These columns look like free text, dates or identifiers, or are empty: {listing(opaque)}. "
            "The model gets them as they are, and no plan changes them."
        )
    columns = tuple(_column(frame.iloc[:, position]) for position in range(len(names)))
    return Schema(columns=columns, features=tuple(features))


def _check_shape(frame: pd.DataFrame, names: list[str]) -> None:
    if frame.empty:
        raise DataError(f"The training table has {len(frame)} rows and {len(names)} columns; it needs both.")
    if repeated := sorted(set(pd.Index(names)[pd.Index(names).duplicated()])):
        raise DataError(f"The training table has more than one column called {listing(repeated)}.")


def _check_declared(declared: Declarations, names: list[str]) -> None:
    dummies = [name for group in declared.one_hot for name in group]
    mentions = {
        "categorical": declared.categorical,
        "ordinal": declared.ordinal,
        "one_hot": dummies,
        "special": declared.special,
        "increments": declared.increments,
    }
    for key, mentioned in mentions.items():
        for name in mentioned:
            if name not in names:
                raise RuleError(
                    f"The rule {key} names {quoted(name)}, which is no column. {suggestion(name, names)}"
                )
            if key != "one_hot" and name in dummies:
                raise RuleError(f"The rule {key} does not apply to {quoted(name)}, which is a dummy column.")


def _column(cells: pd.Series) -> Column:
    name = plain(cells.name)
    name = name if isinstance(name, int) else str(name)
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return Column(name=name, dtype=str(cells.dtype))
    categories = cells.dtype.categories
    if pd.api.types.infer_dtype(categories) not in _NUMBERS | _LABELS | {"empty"}:
        # Dates would be saved as text and come back as other categories, so the column is passed as it comes.
        return Column(name=name, dtype="category")
    return Column(
        name=name,
        dtype="category",
        categories=tuple(map(plain, categories)),
        ordered=bool(cells.dtype.ordered),
        intervals=isinstance(categories, pd.IntervalIndex),
    )


def _feature(cells: pd.Series, name: str, position: int, declared: Declarations) -> Feature:
    special = tuple(declared.special.get(name, ()))
    present = cells.dropna()
    if special:
        present = present[read_levels(present, special) < 0]
    kind, has_gaps = _kind(present, name, declared), len(present) < len(cells)
    blank = Feature(name=name, kind=kind, columns=(position,), special=special, has_gaps=has_gaps)
    if name in declared.increments and blank.kind is not Kind.NUMBER:
        raise RuleError(f"The rule increments is for numbers, and {quoted(name)} is {blank.kind}.")
    if blank.kind is Kind.NUMBER:
        return _number(blank, present, declared.increments.get(name))
    if blank.kind is Kind.ORDINAL:
        return _ordinal(blank, present, declared.ordinal.get(name))
    if blank.kind is Kind.CATEGORY:
        levels = sorted(map(plain, present.unique()), key=lambda level: (isinstance(level, str), level))
        return blank.model_copy(update={"levels": tuple(levels), "high": len(levels) - 1.0})
    return blank


def _kind(present: pd.Series, name: str, declared: Declarations) -> Kind:
    if present.empty:
        return Kind.OPAQUE
    if name in declared.ordinal:
        return Kind.ORDINAL
    is_category = isinstance(present.dtype, pd.CategoricalDtype)
    content = pd.api.types.infer_dtype(present.dtype.categories if is_category else present)
    if content.startswith("mixed") and not all(
        isinstance(cell, str | int | float | np.number) for cell in present
    ):
        return Kind.OPAQUE
    if content in _NUMBERS and not is_category and name not in declared.categorical:
        return Kind.OPAQUE if _is_identifier(present, name) else Kind.NUMBER
    n_levels = present.nunique() if content in _NUMBERS | _LABELS else math.inf
    if n_levels > MOST_LEVELS:
        return Kind.OPAQUE
    if name in declared.categorical:
        return Kind.CATEGORY
    if is_category and present.dtype.ordered:
        return Kind.ORDINAL
    return Kind.OPAQUE if n_levels > max(_FEW_LEVELS, len(present) / 2) else Kind.CATEGORY


def _is_identifier(present: pd.Series, name: str) -> bool:
    if numpy_dtype(present.dtype).kind not in "iu":
        return False
    too_long = max(int(present.max()), -int(present.min())) > 2**53
    return too_long or (bool(_IDENTIFIER.search(name)) and len(present) > _FEW_LEVELS and present.is_unique)


def _spread(values: Floats) -> dict[str, float]:
    low, high = float(values.min()), float(values.max())
    return {
        "low": low,
        "high": high,
        "mean": float(values.mean()),
        "sd": float(values.std()) if low < high else 1.0,
    }


def _number(blank: Feature, present: pd.Series, increment: float | None) -> Feature:
    numbers = read_numbers(present)[0]
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return blank.model_copy(update={"kind": Kind.OPAQUE})
    with np.errstate(over="ignore", invalid="ignore"):
        spread = _spread(numbers)
    if not 0 < spread["sd"] < math.inf:
        raise DataError(f"The numbers in {quoted(blank.name)} are too large or too small to work with.")
    decimals = _decimals(numbers)
    if increment is None:
        exponent = math.floor(math.log10(spread["sd"] / 100))
        increment = float(f"1e{exponent if decimals is None else max(exponent, -decimals)}")
    elif numpy_dtype(present.dtype).kind in "iu" and increment != round(increment):
        raise RuleError(
            f"{quoted(blank.name)} holds whole numbers, so its increment cannot be {increment:g}."
        )
    whole = decimals == 0 and increment == round(increment)
    return blank.model_copy(update={**spread, "increment": increment, "whole": whole})


def _decimals(numbers: Floats) -> int | None:
    """The data's precision: the fewest decimals that every value is written with."""
    for decimals in range(_MOST_DECIMALS + 1):
        numbers = numbers[np.abs(np.round(numbers, decimals) - numbers) > 1e-15 * np.abs(numbers) * decimals]
        if not len(numbers):
            return decimals
    return None


def _ordinal(blank: Feature, present: pd.Series, declared: Sequence[Level] | None) -> Feature:
    seen = [plain(value) for value in present.unique()]
    if declared is None:
        is_special = LevelFinder(blank.special)
        declared = [plain(level) for level in present.dtype.categories if is_special(level) < 0]
    levels, find = list(declared), LevelFinder(declared)
    for value in seen:
        if find(value) < 0:
            raise RuleError(
                f"The rule ordinal for {quoted(blank.name)} leaves out {quoted(value)}, which the training "
                f"table has. It lists {listing(declared)}."
            )
        levels[find(value)] = value  # The table's own spelling: 3.0, where the rule said 3.
    ranks = read_levels(present, levels)
    unseen = tuple(sorted(set(range(len(levels))) - set(map(find, seen))))
    return blank.model_copy(
        update={"levels": tuple(levels), "unseen": unseen, **_spread(ranks.astype(float))}
    )


def _shared_words(names: list[str]) -> str:
    """What the names start with, in whole words: "job" for "job_sales" and "job_service"."""
    letters = takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    return re.sub(r"[^_\s=.:-]*$", "", "".join(column[0] for column in letters)).rstrip("_ =.:-")


def _dummies(frame: pd.DataFrame, positions: list[int], taken: set[str]) -> Feature:
    names = [str(frame.columns[position]) for position in positions]
    flags = np.column_stack([read_numbers(frame.iloc[:, position])[0] for position in positions])
    flags = flags[~np.isnan(flags).any(axis=1)]
    if not len(flags) or not np.isin(flags, (0, 1)).all():
        raise RuleError(f"The one_hot group {listing(names)} must hold only 0 and 1, or true and false.")
    if crowded := int((flags.sum(axis=1) > 1).sum()):
        raise RuleError(f"The one_hot group {listing(names)} has more than one column on in {crowded} rows.")
    name = _shared_words(names)
    levels = [*names, "none of these"] if (flags.sum(axis=1) == 0).any() else names
    return Feature(
        name=name if name and name not in taken else "/".join(map(level_text, names)),
        kind=Kind.CATEGORY,
        columns=tuple(positions),
        levels=tuple(levels),
        one_hot=True,
        high=len(levels) - 1.0,
        unseen=tuple(np.flatnonzero(flags.sum(axis=0) == 0).tolist()),
    )
