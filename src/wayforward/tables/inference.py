"""Working out the schema from the training table and what the user declared."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import takewhile
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.arrays import Floats
from wayforward.errors import DataError, RuleError, listing, quoted, suggestion, warn
from wayforward.tables.cells import LevelFinder, level_text, numpy_dtype, plain, read_levels, read_numbers
from wayforward.tables.noise import as_meant
from wayforward.tables.packing import packing_of, unpacked
from wayforward.tables.schema import Column, Container, Feature, Kind, Level, Schema
from wayforward.tables.sizes import MOST_LEVELS, MOST_LISTED_LEVELS, check_width

_GLANCE = 5_000
_MOST_DECIMALS = 12
_FEW_LEVELS = 20
_IDENTIFIER = re.compile(r"(?i:(^|[_\s.-])(id|number|no|nr|ssn|phone))$|[a-z](Id|ID|Number|No|Nr)$")
_DISTINCT_SHARE = 0.95
_YEAR, _MONTH, _DAY = r"(1[89]|2[01])\d\d", r"(0?[1-9]|1[0-2])", r"[0-3]?\d"
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""( {_YEAR} ([-/.]{_MONTH} ([-/.]{_DAY})? | [- ]?Q[1-4])
    | {_DAY}[-/.]{_DAY}[-/.](\d\d|{_YEAR}) | {_MONTH}[-/]{_YEAR}
    | ({_DAY}[- /]?)? {_MONTH_NAME} [- /]? ({_DAY},?[ ])? (\d\d|{_YEAR})
    ) ([ T,]+\d\d?:\d\d.*)?""",
    re.IGNORECASE | re.VERBOSE,
)
SLIPS = 0.01
"""The share of training rows that may have two dummies of a group on. Fitting takes those for unknown."""
NO_DUMMY = "none of these"
_FAR_OUT = 30
_STRAY_SHARE = 0.005
_FEW_STRAYS = 4
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_LABELS = {"string", "boolean", "mixed-integer", "mixed", "interval"}


class Declarations(Protocol):
    """The rules that say what a column is."""

    categorical: tuple[str, ...]
    ordinal: dict[str, tuple[Level, ...]]
    one_hot: tuple[tuple[str, ...], ...]
    thermometer: tuple[tuple[str, ...], ...]
    special: dict[str, tuple[Level, ...]]
    increments: dict[str, float]
    context: tuple[str, ...]


def infer_schema(frame: pd.DataFrame, declared: Declarations, container: Container = "pandas") -> Schema:
    """Describe every column. Those that cannot be acted on become opaque, with one warning."""
    names = [str(name) for name in frame.columns]
    _check_shape(frame, names)
    _check_declared(declared, names)
    groups = {name: group for group in (*declared.one_hot, *declared.thermometer) for name in group}
    features = []
    for position, name in enumerate(names):
        if name not in groups:
            features.append(_feature(_readable(frame.iloc[:, position], declared), name, position, declared))
        elif name == groups[name][0]:
            taken = {*names, *(feature.name for feature in features)}
            build = _dummies if groups[name] in declared.one_hot else _thermometer
            features.append(build(frame, [names.index(member) for member in groups[name]], taken))
    if opaque := [feature.name for feature in features if feature.kind is Kind.OPAQUE]:
        warn(
            f"These columns look like free text, dates or identifiers, or are empty: {listing(opaque)}. "
            "The model gets them as they are, and no plan changes them."
        )
    context = {member for name in declared.context for member in groups.get(name, [name])}
    if len(context) == len(names):
        raise RuleError("The rule context lists every column, which leaves none for the model.")
    columns = tuple(
        _column(frame.iloc[:, position]).model_copy(update={"is_context": name in context})
        for position, name in enumerate(names)
    )
    return Schema(columns=columns, features=tuple(features), container=container)


def _readable(cells: pd.Series, declared: Declarations) -> pd.Series:
    packing = packing_of(cells.dtype)
    labelled = str(cells.name) in (*declared.categorical, *declared.ordinal, *declared.special)
    if packing is None or packing.form != "decimal" or labelled:
        return unpacked(cells)
    # A range needs no `Decimal` object for each of a million cells.
    numbers = pa.array(cells.array).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(numbers.round(packing.scale))


def _check_shape(frame: pd.DataFrame, names: list[str]) -> None:
    check_width(len(names))
    if isinstance(frame.columns, pd.MultiIndex):
        raise DataError("The training table has several levels of column names. Give each column one name.")
    if frame.empty:
        raise DataError(f"The training table has {len(frame)} rows and {len(names)} columns; it needs both.")
    if repeated := sorted(set(pd.Index(names)[pd.Index(names).duplicated()])):
        raise DataError(f"The training table has more than one column called {listing(repeated)}.")


def _check_declared(declared: Declarations, names: list[str]) -> None:
    groups = {"one_hot": declared.one_hot, "thermometer": declared.thermometer}
    dummies = {key: [name for group in own for name in group] for key, own in groups.items()}
    mentions = {
        "categorical": declared.categorical,
        "ordinal": declared.ordinal,
        **dummies,
        "context": declared.context,
        "special": declared.special,
        "increments": declared.increments,
    }
    for key, mentioned in mentions.items():
        for name in mentioned:
            if name not in names:
                raise RuleError(
                    f"The rule {key} names {quoted(name)}, which is no column. {suggestion(name, names)}"
                )
            if key not in (*dummies, "context") and any(name in own for own in dummies.values()):
                raise RuleError(f"The rule {key} does not apply to {quoted(name)}, which is a dummy column.")
    listed = [(f"ordinal for {quoted(name)}", levels) for name, levels in declared.ordinal.items()]
    listed += [(f"{key} for {listing(group)}", group) for key, own in groups.items() for group in own]
    for rule, levels in listed:
        if len(levels) > MOST_LISTED_LEVELS:
            raise RuleError(
                f"The rule {rule} lists {len(levels):,} levels, and the limit is {MOST_LISTED_LEVELS:,}."
            )


def _content(cells: pd.Series | pd.Index) -> str:
    """What `infer_dtype` says, put right for Arrow, for mixed objects and for intervals of time."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        kind = cells.dtype.pyarrow_dtype
        if pa.types.is_string(kind) or pa.types.is_large_string(kind):
            return "string"
        return {"b": "boolean", "i": "integer", "u": "integer", "f": "floating"}.get(
            cells.dtype.kind, "other"
        )
    content: str = pd.api.types.infer_dtype(cells)
    if content == "interval":
        ends = [interval.left for interval in cells[:_GLANCE].dropna()]
        return content if all(isinstance(end, int | float | np.number) for end in ends) else "other"
    if content not in ("mixed", "mixed-integer"):
        return content
    kinds = set(map(type, cells.dropna()))
    if Decimal in kinds and all(issubclass(kind, Decimal | int | float | np.number) for kind in kinds):
        return "decimal"
    return content if all(issubclass(kind, str | int | float | np.number) for kind in kinds) else "other"


def _column(cells: pd.Series) -> Column:
    name = plain(cells.name)
    name = name if isinstance(name, int) else str(name)
    packing = packing_of(cells.dtype)
    if packing is not None and packing.form == "decimal":
        return Column(name=name, dtype="object", decimals=True, packing=packing)
    cells = unpacked(cells)
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        content = _content(cells)
        return Column(
            name=name,
            dtype=str(cells.dtype),
            intervals=content == "interval",
            decimals=content == "decimal",
            packing=packing,
        )
    categories = cells.dtype.categories
    if (content := _content(categories)) not in _NUMBERS | _LABELS | {"empty"}:
        # Dates would be saved as text and come back as other categories, so the column is passed as it comes.
        return Column(name=name, dtype="category")
    return Column(
        name=name,
        dtype="category",
        categories=tuple(map(plain, categories)),
        labels="numbers" if content in _NUMBERS else "padded" if _are_padded(categories) else "text",
        ordered=bool(cells.dtype.ordered),
        intervals=content == "interval",
        decimals=content == "decimal",
        packing=packing,
    )


def _are_padded(labels: pd.Index) -> bool:
    return any(isinstance(label, str) and label != label.strip() for label in labels[:_GLANCE])


def _feature(cells: pd.Series, name: str, position: int, declared: Declarations) -> Feature:
    special = tuple(declared.special.get(name, ()))
    present = cells.dropna()
    if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.kind == "f":
        present = present[~np.isnan(present.to_numpy(float))]  # To Arrow, a NaN is not missing.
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
    content = _content(present.dtype.categories if is_category else present)
    if content not in _NUMBERS | _LABELS:
        return Kind.OPAQUE
    if content in _NUMBERS and not is_category and name not in declared.categorical:
        return Kind.OPAQUE if _is_identifier(present, name) else Kind.NUMBER
    if present.iloc[:_GLANCE].nunique() > MOST_LEVELS or (n_levels := present.nunique()) > MOST_LEVELS:
        return Kind.OPAQUE
    if name in declared.categorical:
        return Kind.CATEGORY
    if _are_dates(present):
        return Kind.OPAQUE
    names_each_row = content == "string" and n_levels == len(present) > _FEW_LEVELS
    if is_category and present.dtype.ordered and not names_each_row:
        return Kind.ORDINAL
    return Kind.OPAQUE if n_levels > max(_FEW_LEVELS, len(present) / 2) else Kind.CATEGORY


def _are_dates(present: pd.Series) -> bool:
    """Text in any usual form, with room for a word such as "never". Nothing has to read them."""
    levels = present.unique()
    return 2 * sum(
        bool(_DATE.fullmatch(str(level).strip())) for level in levels if isinstance(level, str)
    ) > len(levels)


def _is_identifier(present: pd.Series, name: str) -> bool:
    if numpy_dtype(present.dtype).kind not in "iu":
        return False
    too_long = max(int(present.max()), -int(present.min())) > 2**53
    is_named = bool(_IDENTIFIER.search(name)) and len(present) > _FEW_LEVELS
    return too_long or (is_named and present.nunique() >= _DISTINCT_SHARE * len(present))


def _spread(values: Floats) -> dict[str, float]:
    low, high = as_meant(values.min()), as_meant(values.max())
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
    decimals, distinct = _decimals(numbers), np.unique(numbers[:: 1 + len(numbers) // _GLANCE])
    precision = _precision(numbers, distinct)
    if increment is None:
        increment = max(_default_increment(numbers, distinct, spread["sd"]), precision)
    elif numpy_dtype(present.dtype).kind in "iu" and increment != round(increment):
        raise RuleError(
            f"{quoted(blank.name)} holds whole numbers, so its increment cannot be {increment:g}."
        )
    increment = as_meant(increment)
    whole = decimals == 0 and increment == round(increment)
    steps = {"increment": increment, "precision": min(precision, increment), "whole": whole}
    return blank.model_copy(update=spread | steps)


def _default_increment(numbers: Floats, distinct: Floats, sd: float) -> float:
    """The power of ten at or below a hundredth of the spread, strays aside."""
    first, third = np.quantile(distinct, [0.25, 0.75], method="lower")
    usual = numbers[np.abs(numbers - first) <= _FAR_OUT * (third - first)]
    exponent = math.floor(math.log10((float(usual.std()) if first < third else sd) / 100))
    return float(f"1e{exponent}")


def _precision(numbers: Floats, distinct: Floats) -> float:
    """The last decimal place that the data are written to, strays aside, or 0 if there is none."""
    # Zeros and the like say nothing of precision, so strays are counted against the distinct values too.
    n_strays = min(math.ceil(_STRAY_SHARE * len(numbers)), len(distinct) // _FEW_STRAYS)
    decimals = _decimals(numbers, n_strays if len(numbers) > _FEW_LEVELS else 0)
    return 0.0 if decimals is None else float(f"1e{-decimals}")


def _decimals(numbers: Floats, spared: int = 0) -> int | None:
    """The data's precision: the fewest decimals that every value is written with, but for `spared` ones."""
    # The first rows nearly always settle it, so the whole column is gone through only once.
    fewest = _decimals(numbers[:_GLANCE], spared) if len(numbers) > _GLANCE else 0
    if fewest is None:
        return None
    for decimals in range(fewest, _MOST_DECIMALS + 1):
        numbers = numbers[np.abs(np.round(numbers, decimals) - numbers) > 1e-15 * np.abs(numbers) * decimals]
        if len(numbers) <= spared:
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


def shared_words(names: Sequence[str]) -> str:
    """What the names start with, in whole words: "job_" for "job_sales" and "job_service"."""
    letters = takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    return re.sub(r"[^_\s=.:-]*$", "", "".join(column[0] for column in letters))


def _group(
    frame: pd.DataFrame, positions: list[int], taken: set[str], key: str
) -> tuple[str, list[str], Floats]:
    """Its name, those of its columns, and the rows that have them all."""
    names = [str(frame.columns[position]) for position in positions]
    flags = np.column_stack([read_numbers(unpacked(frame.iloc[:, position]))[0] for position in positions])
    flags = flags[~np.isnan(flags).any(axis=1)]
    if not len(flags) or not np.isin(flags, (0, 1)).all():
        raise RuleError(f"The {key} group {listing(names)} must hold only 0 and 1, or true and false.")
    name = shared_words(names).rstrip("_ =.:-<>")
    return name if name and name not in taken else "/".join(map(level_text, names)), names, flags


def _thermometer(frame: pd.DataFrame, positions: list[int], taken: set[str]) -> Feature:
    name, names, flags = _group(frame, positions, taken, "thermometer")
    gaps = flags[:, 1:] > flags[:, :-1]
    if (count := int(gaps.any(axis=1).sum())) > SLIPS * len(flags):
        worst = int(gaps.sum(axis=0).argmax())
        raise RuleError(
            f"The thermometer group {listing(names)} has a column on without the one before it in {count:,} "
            f"rows, such as {quoted(names[worst + 1])} without {quoted(names[worst])}. List the lowest first."
        )
    ranks = flags[~gaps.any(axis=1)].sum(axis=1)
    return Feature(
        name=name,
        kind=Kind.ORDINAL,
        columns=tuple(positions),
        levels=(NO_DUMMY, *names),
        thermometer=True,
        unseen=tuple(rank for rank in range(len(names) + 1) if rank not in ranks),
    ).model_copy(update=_spread(ranks))


def _dummies(frame: pd.DataFrame, positions: list[int], taken: set[str]) -> Feature:
    name, names, flags = _group(frame, positions, taken, "one_hot")
    if (crowded := int((flags.sum(axis=1) > 1).sum())) > SLIPS * len(flags):
        raise RuleError(f"The one_hot group {listing(names)} has more than one column on in {crowded} rows.")
    levels = [*names, NO_DUMMY] if (flags.sum(axis=1) == 0).any() else names
    return Feature(
        name=name,
        kind=Kind.CATEGORY,
        columns=tuple(positions),
        levels=tuple(levels),
        one_hot=True,
        high=len(levels) - 1.0,
        unseen=tuple(np.flatnonzero(flags.sum(axis=0) == 0).tolist()),
    )
