"""Who a refused row is compared with."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.models.decoder import Scores
from wayforward.models.fingerprint import spread_rows
from wayforward.tables.cells import read_levels
from wayforward.tables.columns import cells_of
from wayforward.tables.rarity import FEWEST_ROWS
from wayforward.tables.schema import Feature, Kind, Schema
from wayforward.tables.table import Table

_SIZE = 32
_NEAREST_SHARE, _FEWEST_NEAR = 0.1, 50
_MISSING = -1


@dataclass(frozen=True)
class Summaries:
    """Of the training rows at or just past the cutoff. Each column is sorted alone, so no row is kept."""

    values: Floats
    """`_SIZE` by features: a level or a blank for each equal share of the rows, or a number's mean in it."""
    codes: Ints
    """Where a value is NaN, its place among the feature's special codes, or `_MISSING`."""

    @classmethod
    def of(cls, table: Table, scores: Scores) -> Self:
        """The tenth of the accepted rows that are nearest the cutoff. With none accepted, the best."""
        among = np.flatnonzero(scores.accepted) if scores.accepted.any() else np.arange(len(table))
        distances = np.abs(scores.margin[among])
        count = min(max(round(_NEAREST_SHARE * len(among)), _FEWEST_NEAR), len(among))
        rows = among[distances <= np.sort(distances)[count - 1]]
        parts = [_summary(table, at, rows) for at in range(len(table.schema.features))]
        return cls(*(np.column_stack(own) for own in zip(*parts, strict=True)))

    def frame(self, schema: Schema) -> pd.DataFrame:
        """Made-up people with those summaries. Text and dates have none, and get placeholders."""
        cells, other = {}, spread_rows(schema, 1)(np.zeros(_SIZE, dtype=np.int64))
        for at, feature in enumerate(schema.features):
            order = np.random.default_rng(at).permutation(_SIZE)
            values, codes = self.values[order, at], self.codes[order, at].tolist()
            for place, index in enumerate(feature.columns):
                column = schema.columns[index]
                if feature.kind is Kind.OPAQUE:
                    cells[column.name] = other.iloc[:, index]
                    continue
                own: list[Any] = values.tolist()
                if feature.has_dummies:
                    own = feature.is_on(place, values).astype(int).tolist()
                elif feature.has_levels:
                    own = cells_of(column, [feature.levels[int(code)] for code in np.nan_to_num(values)])
                for row in np.flatnonzero(np.isnan(values)).tolist():
                    own[row] = np.nan if codes[row] == _MISSING else feature.special[codes[row]]
                cells[column.name] = pd.Series(own, dtype=object)
        return pd.DataFrame(cells)


def _summary(table: Table, at: int, rows: Ints) -> tuple[Floats, Ints]:
    feature, values = table.schema.features[at], table.values[rows, at]
    codes = np.full(len(rows), _MISSING)
    if feature.special:
        codes = read_levels(table.source(feature.columns[0]).iloc[rows], feature.special).clip(min=_MISSING)
    if len(common := np.flatnonzero(~np.isin(values, feature.rare))):
        values, codes = values[common], codes[common]
    elif feature.has_levels:
        values = np.nan * values
    order = np.lexsort([codes, values])
    picked = order[((np.arange(_SIZE) + 0.5) * len(order) / _SIZE).astype(np.int64)]
    summary, is_known = values[picked], ~np.isnan(values[picked])
    if feature.kind is Kind.NUMBER and is_known.any():
        summary[is_known] = _means(feature, np.sort(values[~np.isnan(values)]), int(is_known.sum()))
    return summary, codes[picked]


def _means(feature: Feature, ranked: Floats, count: int) -> Floats:
    """Each is over several rows, and is as coarse as the column's cells are."""
    sums, edges = np.append(0, ranked.cumsum()), np.linspace(0, len(ranked), count + 1)
    width = min(max(edges[1], FEWEST_ROWS), len(ranked))
    starts = ((edges[:-1] + edges[1:] - width) / 2).clip(0, len(ranked) - width)
    low, high = (np.interp(ends, np.arange(len(sums)), sums) for ends in (starts, starts + width))
    means = ((high - low) / width).clip(ranked[0], ranked[-1])
    if feature.whole:
        return np.asarray(np.rint(means))
    return np.asarray(means.round(int(np.ceil(-np.log10(feature.precision))))) if feature.precision else means
