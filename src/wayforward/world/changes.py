"""The changes that a user asks about, as the value that each gives each row."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.errors import DataError, RuleError, listing, quoted, suggestion
from wayforward.rules.actions import BoundAction
from wayforward.rules.expressions.compiling import compile_number, compile_value
from wayforward.rules.expressions.evaluation import Term
from wayforward.rules.expressions.syntax import explaining
from wayforward.rules.limits import Limits
from wayforward.tables.cells import LevelFinder, is_truth, numpy_dtype, plain, read_number
from wayforward.tables.columns import training_dtype
from wayforward.tables.noise import as_meant, denoised, noise
from wayforward.tables.rarity import level_hint
from wayforward.tables.schema import Feature, Kind, Schema

Change = Callable[[Floats, Floats], Floats]
"""From the rows as they began and as they are now, to a value for each. NaN leaves a row as it is."""

_SHARE = re.compile(r"\s*([-+−]?)\s*(\d+(?:\.\d+)?)\s*%\s*")
_RANKS = re.compile(r"\s*([-+]\d{1,6}) levels?\s*")


def encode_changes(limits: Limits, changes: object, index: pd.Index | None = None) -> dict[int, Change]:
    """By lever. `index` is that of the rows, for a change that has a value for each."""
    if isinstance(changes, str):
        changes = {changes: True}
    if isinstance(changes, pd.Series):
        changes = changes.to_dict()
    if not isinstance(changes, Mapping):
        raise DataError(f"Changes are a dict from column to new value, not a {type(changes).__name__}.")
    schema, cells = limits.schema, dict[int, list[tuple[str, Any]]]()
    count = len(schema.features)
    levers = schema.positions | {action.name: at for at, action in enumerate(limits.actions, count)}
    for key, value in changes.items():
        if (name := str(key)) not in levers:
            subject = "column or action" if limits.actions else "column"
            raise DataError(f"There is no {subject} {quoted(key)} to change. {suggestion(key, levers)}")
        cells.setdefault(levers[name], []).append((name, value))
    encoded = {at: _change(limits, at, own, index) for at, own in cells.items()}
    return {at: change for at, change in encoded.items() if change is not None}


def _change(
    limits: Limits, lever: int, cells: list[tuple[str, Any]], index: pd.Index | None
) -> Change | None:
    """None for a named action that is left out with False."""
    schema, (name, value) = limits.schema, cells[0]
    feature = schema.features[lever] if lever < len(schema.features) else None

    def encode(given: Any) -> float | None:
        if feature is None:
            return _amount(limits.actions[lever - len(schema.features)], given)
        return _value(schema, feature, [(name, given), *cells[1:]])

    if index is not None and (
        isinstance(value, list) or getattr(value, "ndim", 0) == 1 or hasattr(value, "to_list")
    ):
        cells_by_row = _aligned(name, value, index)
        for cell in cells_by_row[~cells_by_row.map(pd.api.types.is_scalar).astype(bool)]:
            encode(cell)  # It names the mistake.
        codes, distinct = pd.factorize(cells_by_row)
        by_row = np.array([*map(encode, distinct.tolist()), None], dtype=np.float64)[codes]
        return lambda origin, values: by_row
    try:
        fixed = encode(value)
    except DataError as error:
        if not isinstance(value, str) or len(cells) > 1 or not np.isnan(read_number(value)):
            raise
        return _formula(limits, lever, value, error)
    return None if fixed is None else lambda origin, values: np.full(len(origin), fixed)


def _aligned(name: str, given: Any, index: pd.Index) -> pd.Series:
    """A Series goes by its labels, as it would in pandas, and anything else by position."""
    if isinstance(given, pd.Series) and not given.index.equals(index):
        if given.index.has_duplicates or not index.isin(given.index).all():
            raise DataError(
                f"The values for {quoted(name)} must have each of the rows' labels once. To go by position, "
                "pass them with to_numpy()."
            )
        given = given.reindex(index)
    if len(given) != len(index):
        raise DataError(f"There are {len(given):,} values for {quoted(name)}, and {len(index):,} rows.")
    return pd.Series(list(given), dtype=object)


def _formula(limits: Limits, lever: int, text: str, as_a_value: DataError) -> Change:
    """For text that is no value of the lever's."""
    schema = limits.schema
    feature = schema.features[lever] if lever < len(schema.features) else None
    if feature is not None and feature.kind is Kind.ORDINAL and (ranks := _RANKS.fullmatch(text)):
        return lambda origin, values: (values[:, lever] + int(ranks[1])).clip(0, len(feature.levels) - 1)
    if feature is not None and feature.kind is Kind.NUMBER and (share := _SHARE.fullmatch(text)):
        if not share[1]:
            raise DataError(
                f"{quoted(text)} for {quoted(feature.name)} needs a sign: +{text.strip()} or -{text.strip()}."
            )
        size = float(share[2]) / (100 if share[1] == "+" else -100)
        return partial(
            _tidy, schema, feature, lambda origin, values: values[:, lever] + size * np.abs(values[:, lever])
        )
    action = None if feature else limits.actions[lever - len(schema.features)]
    is_number = feature.kind is Kind.NUMBER if feature else action is not None and action.has_amount
    if feature is not None and (feature.kind is Kind.OPAQUE or LevelFinder(feature.special)(text) >= 0):
        raise as_a_value
    subject = "The amount of the action" if action else "The change for"
    try:
        with explaining(f"{subject} {quoted(action.name if action else schema.features[lever].name)}"):
            term: Term = compile_value(text, schema, feature) if feature else compile_number(text, schema)
    except RuleError as error:
        raise (DataError(str(error)) if is_number else as_a_value) from None
    if not is_number and (feature is None or term.form == "number"):
        raise as_a_value
    return partial(_tidy, schema, feature, term)


def _tidy(schema: Schema, feature: Feature | None, change: Change, origin: Floats, values: Floats) -> Floats:
    """Whole, where the column can hold nothing else."""
    given = np.array(change(origin, values), dtype=np.float64)
    given[~np.isfinite(given)] = np.nan
    is_integer = (
        feature is not None and numpy_dtype(training_dtype(schema.columns[feature.columns[0]])).kind in "iu"
    )
    return np.asarray(np.rint(given)) if is_integer else denoised(given, 2 * noise(given))


def _amount(action: BoundAction, value: Any) -> float | None:
    if not action.has_amount:
        if not np.isscalar(value) or plain(value) not in (0, 1):
            raise DataError(
                f"The action {quoted(action.name)} has no amount: give true, not {quoted(value)}."
            )
        return 1.0 if value else None
    if is_truth(value) or not isinstance(value, Real | Decimal) or not math.isfinite(read_number(value)):
        raise DataError(f"The action {quoted(action.name)} takes an amount, which {quoted(value)} is not.")
    return as_meant(read_number(value))


def _value(schema: Schema, feature: Feature, cells: list[tuple[str, Any]]) -> float:
    """`cells` are the changes that name this feature, or its dummy columns."""
    (name, value), *others = cells
    if all(key in feature.dummies and plain(flag) in (0, 1) for key, flag in cells):
        return _level_of_dummies(feature, {key: bool(flag) for key, flag in cells})
    if others:
        raise DataError(
            f"The changes set {quoted(feature.name)} twice: {quoted(others[0][0])} is part of it."
        )
    if feature.kind is Kind.OPAQUE:
        raise DataError(f"{quoted(name)} is free text, a date or an identifier, which cannot be changed.")
    if not feature.has_levels:
        return _number(schema, feature, value)
    if (code := LevelFinder(feature.levels)(value)) < 0 or (is_truth(value) and feature.refuses_truths):
        raise DataError(f"{quoted(name)} has no level {quoted(value)}. {level_hint(feature, value)}")
    return float(code)


def _level_of_dummies(feature: Feature, flags: dict[str, bool]) -> float:
    """Of a thermometer's, the one next to the dummy that was named."""
    codes = np.arange(len(feature.levels))
    fitting = codes[
        np.all([feature.is_on(feature.dummies.index(key), codes) == on for key, on in flags.items()], axis=0)
    ]
    if feature.thermometer and len(fitting):
        return float(fitting[0 if any(flags.values()) else -1])
    if len(fitting) != 1:
        dummies = listing(feature.dummies)
        raise DataError(f"The changes leave {quoted(feature.name)} unclear: set just one of {dummies} to 1.")
    return float(fitting[0])


def _number(schema: Schema, feature: Feature, value: Any) -> float:
    subject, number = f"{quoted(feature.name)} cannot be {quoted(value)}", read_number(value)
    if LevelFinder(feature.special)(value) >= 0:
        raise DataError(f"{subject}: that is a special code, not a quantity.")
    if isinstance(value, bool) or not isinstance(value, Real | Decimal) or not math.isfinite(number):
        raise DataError(f"{subject}: it takes one finite number.")
    dtype, number = training_dtype(schema.columns[feature.columns[0]]), as_meant(number)
    if numpy_dtype(dtype).kind in "iu" and not number.is_integer():
        raise DataError(f"{subject}: the model takes it as {dtype}, which cannot hold that.")
    return number
