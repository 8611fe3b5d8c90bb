"""Levels that few training rows have. They rest on too few cases to advise, and they point to people."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from wayforward.arrays import Ints
from wayforward.errors import suggestion
from wayforward.tables.cells import LevelFinder, level_text, plain, read_levels, read_numbers
from wayforward.tables.digests import Pool, digest, salt_for
from wayforward.tables.packing import unpacked
from wayforward.tables.schema import Column, Feature, Kind, Level, Schema

FEWEST_ROWS = 5
TINY_TABLE = 100
"""With fewer rows than this, no level is rare."""
_POOL = "a rare level"


def with_rare(feature: Feature, frame: pd.DataFrame, listed: Collection[Level]) -> Feature:
    """With its rare levels marked, but for those `listed` as places for a plan to go."""
    if not feature.has_levels or len(frame) < TINY_TABLE:
        return feature
    spared = {*feature.unseen, *map(LevelFinder(feature.levels), listed)}
    few = np.flatnonzero(_counts(feature, frame) < FEWEST_ROWS).tolist()
    return feature.model_copy(update={"rare": tuple(code for code in few if code not in spared)})


def _counts(feature: Feature, frame: pd.DataFrame) -> Ints:
    columns = [unpacked(frame.iloc[:, index]) for index in feature.columns]
    if not feature.has_dummies:
        return np.bincount(read_levels(columns[0], feature.levels) + 1, minlength=len(feature.levels) + 1)[1:]
    counts, n_on = [], np.zeros(len(frame))
    for column in columns:
        flags = read_numbers(column)[0]
        counts.append((flags == 1).sum())
        n_on += flags
    if feature.thermometer:
        return np.array([(n_on == rank).sum() for rank in range(len(feature.levels))])
    return np.array([*counts, (n_on == 0).sum()][: len(feature.levels)])


def pooled(feature: Feature, column: Column, named: Collection[Level]) -> Feature:
    """With a category's rare text levels as one last level, but for those `named`."""
    if feature.kind is not Kind.CATEGORY or feature.one_hot or column.intervals or column.decimals:
        return feature
    spared, rare = set(map(level_text, named)), [feature.levels[code] for code in feature.rare]
    if not (texts := {level for level in rare if isinstance(level, str)} - spared):
        return feature
    levels, name = [level for level in feature.levels if level not in texts], _POOL
    while name in levels:
        name += "*"
    closed = [code for code, level in enumerate(levels) if level in rare]
    return feature.model_copy(
        update={
            "levels": (*levels, name),
            "high": float(len(levels)),
            "rare": (*closed, len(levels)),
            "pool": Pool.of(texts),
        }
    )


def with_public(column: Column, feature: Feature) -> Column:
    """With the entries of its category list that the feature names anyway set apart from the others."""
    if column.categories is None or feature.has_dummies:
        return column
    find = LevelFinder((*feature.levels, *feature.special))
    public = tuple(label for label in column.categories if find(label) >= 0)
    return column if len(public) == len(column.categories) else column.model_copy(update={"public": public})


def read_codes(cells: pd.Series, feature: Feature) -> Ints:
    """As `read_levels`, with the pool's code for each cell that is in it."""
    codes = read_levels(cells, feature.levels)
    if feature.pool is not None and len(rows := np.flatnonzero(codes < 0)):
        others = cells.iloc[rows]
        inside = [feature.pool.has(level_text(cell)) for cell in others.tolist()] & others.notna().to_numpy()
        codes[rows[inside]] = len(feature.levels) - 1
    return codes


def level_hint(feature: Feature, value: object) -> str:
    """What to say to someone who asks for a level that the feature lacks."""
    if feature.pool is not None and feature.pool.has(level_text(value)):
        return f"Under {FEWEST_ROWS} training rows have it. To use it, list it under allowed and fit again."
    return suggestion(value, feature.common_levels)


def public_labels(schema: Schema) -> dict[str, list[str]]:
    """By column, the labels that say nothing of any one person. An ordinal's are its scale."""
    labels: dict[str, list[str]] = {}
    for feature in schema.features:
        levels = feature.levels if feature.kind is Kind.ORDINAL else feature.common_levels
        texts = list(
            map(level_text, (0, 1, False, True) if feature.has_dummies else (*levels, *feature.special))
        )
        labels |= {str(schema.columns[index].name): texts for index in feature.columns}
    return labels


def dropped(column: Column) -> Column:
    """Without the entries of its category list that are not public."""
    return column.model_copy(update={"categories": column.public})


def masked(column: Column) -> Column:
    """With a placeholder for each such entry, so that every category keeps its code."""
    labels, public = column.categories or (), set(column.public or ())
    salt = salt_for(list(map(level_text, labels)))
    listed = tuple(label if label in public else _placeholder(salt, label) for label in labels)
    return column.model_copy(update={"categories": listed, "salt": salt})


def unmasked(column: Column, cells: pd.Series) -> Column:
    """With the labels among `cells` in the places that were kept for them."""
    own = {_placeholder(column.salt, cell): plain(cell) for cell in cells.dropna().tolist()}
    listed = tuple(own.get(str(label), label) for label in column.categories or ())
    return column.model_copy(update={"categories": listed})


def _placeholder(salt: str, label: Level) -> str:
    """Long enough for no two of a million identifiers to share one."""
    return f"#{digest(salt, level_text(label), 8)}"
