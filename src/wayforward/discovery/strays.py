"""Which cells to set aside: those far from the rest of their column, unless another feature says why."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.strays import strays
from wayforward.tables.schema import Feature, Kind

_SIGNIFICANCE = 1e-3
"""For the whole table, since one stray cell that is kept by chance can hide an edge."""
_LARGEST_GROUP = 0.25


def stray_cells(features: list[Feature], values: Floats) -> Bools:
    """A rare cause with a large effect also puts cells far out, and those are the evidence for its edge."""
    far = np.zeros(values.shape, dtype=bool)
    for at, feature in enumerate(features):
        if feature.kind is Kind.NUMBER:
            far[:, at] = strays(values[:, at])
    suspects, stray = np.flatnonzero(far.any(axis=0)), far.copy()
    if not len(suspects):
        return stray
    level = _SIGNIFICANCE / (len(suspects) * sum(max(len(feature.levels), 2) for feature in features))
    for witness, feature in enumerate(features):
        # Far cells vouch for nothing, or a row of codes would vouch for itself.
        for rarity in _rarities(feature, np.where(far[:, witness], np.nan, values[:, witness])):
            for at in suspects[suspects != witness]:
                if len(group := _crowded_rows(rarity, far[:, at], level)):
                    ordinary = group[far[group, at] & ~strays(values[group, at])]
                    # One value over and over is a code for those rows, not a measurement.
                    if len(np.unique(values[ordinary, at])) > 1:
                        stray[ordinary, at] = False
    return stray


def _rarities(feature: Feature, cells: Floats) -> Iterator[Floats]:
    """For each level, or each end of a scale: the share of rows at least as near to it as this row."""
    if feature.kind is Kind.CATEGORY:
        for level in np.unique(cells[~np.isnan(cells)]):
            yield np.where(cells == level, np.mean(cells == level), 1.0)
    else:
        for rising in (True, False):
            yield pd.Series(cells).rank(method="max", ascending=rising, pct=True).fillna(1.0).to_numpy()


def _crowded_rows(rarity: Floats, far: Bools, level: float) -> Ints:
    """The rarest rows, up to where they hold most surely more of the far cells than chance gives. Or none."""
    shares = np.sort(rarity[far])
    shares = shares[shares <= _LARGEST_GROUP]
    p_values = bdtrc(np.arange(len(shares)), np.count_nonzero(far), shares)
    if p_values.min(initial=1.0) > level:
        return np.array([], dtype=np.int64)
    return np.flatnonzero(rarity <= shares[p_values.argmin()])
