"""A model's answers on a few made-up rows, to notice when a saved explainer meets another model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wayforward.models.failures import Frames
from wayforward.models.target_model import TargetModel
from wayforward.tables.columns import cells_of, training_dtype
from wayforward.tables.schema import Column, Feature, Kind, Schema
from wayforward.tables.table import Table

Fingerprint = list[float | None]

_ROWS = 16
_TOLERANCE = 1e-5


def take_fingerprint(target_model: TargetModel, schema: Schema) -> Fingerprint:
    """The rows come from the schema alone, so no training row is kept or revealed.

    Those that the model scores become its witnesses.
    """
    frames = _fixed_rows(schema)
    scores, _ = target_model.score(frames, _ROWS)
    answered = np.flatnonzero(~np.isnan(scores.score))
    target_model.witnesses = frames(answered) if len(answered) else None
    return [None if np.isnan(score) else score for score in scores.score.tolist()]


def fingerprint_rows(schema: Schema) -> pd.DataFrame:
    return _fixed_rows(schema)(np.arange(_ROWS))


def _fixed_rows(schema: Schema) -> Frames:
    return _made_up_rows(schema, [_shares(position) for position in range(len(schema.features))])


def spread_rows(schema: Schema, n_rows: int) -> Frames:
    """Rows to learn about a model from, where the training table is not at hand."""
    return _made_up_rows(schema, np.random.default_rng(0).random((len(schema.features), n_rows)).tolist())


def _made_up_rows(schema: Schema, shares: Sequence[Sequence[float]]) -> Frames:
    cells = {
        schema.columns[index].name: _made_up(feature, schema.columns[index], level, shares[position])
        for position, feature in enumerate(schema.features)
        for level, index in enumerate(feature.columns)
    }
    return Table(schema, pd.DataFrame(cells)).unchanged


def same_fingerprint(first: Fingerprint, second: Fingerprint) -> bool:
    one, other = np.array(first, dtype=float), np.array(second, dtype=float)
    return bool(np.allclose(one, other, rtol=_TOLERANCE, atol=_TOLERANCE / 10, equal_nan=True))


def _shares(position: int) -> list[float]:
    """Well spread between 0 and 1, by whole-number arithmetic that no library version can change."""
    return [
        (row * (389 + 202 * position) + 577 * position * position + 31 * row * row) % 1009 / 1009
        for row in range(_ROWS)
    ]


def _made_up(feature: Feature, column: Column, level: int, shares: Sequence[float]) -> pd.Series:
    if feature.kind is Kind.OPAQUE:
        return _placeholder(column, len(shares))
    if feature.kind is Kind.NUMBER:
        values = np.clip(feature.mean + (4 * np.array(shares) - 2) * feature.sd, feature.low, feature.high)
        return pd.Series(np.rint(values) if feature.whole else values)
    n_named = len(feature.levels) - (feature.pool is not None)
    if not (seen := [code for code in range(n_named) if code not in feature.unseen]):
        return _placeholder(column, len(shares))
    codes = [seen[int(share * len(seen))] for share in shares]
    if feature.has_dummies:
        return pd.Series([int(feature.is_on(level, code)) for code in codes])
    return pd.Series(cells_of(column, [feature.levels[code] for code in codes]), dtype=object)


def _placeholder(column: Column, n_rows: int) -> pd.Series:
    if column.public is not None:
        return pd.Series([np.nan] * n_rows, dtype=object)
    dtype = training_dtype(column)
    for filler in (column.categories or ())[:1] or (0 if dtype.kind in "iufmM" else "0", None):
        try:
            return pd.Series([filler] * n_rows, dtype=dtype)
        except (TypeError, ValueError, NotImplementedError):
            continue
    return pd.Series([None] * n_rows, dtype=object)
