"""The metrics of Xiang and Lenskiy's section 4.1. Rows and their counterfactuals match by position."""

from collections.abc import Sequence
from statistics import harmonic_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

_STILL = 1e-9  # A smaller change is rounding error, not a move.


class Relation(NamedTuple):
    """Two features that should move the same way, or with sign -1, opposite ways."""

    first: str
    second: str
    sign: int = 1
    by_magnitude: bool = False
    """Whether it is the first feature's absolute value that counts."""


def share_kept(before: pd.DataFrame, after: pd.DataFrame, relation: Relation) -> float:
    """A pair in which either feature did not move counts as not kept."""
    old, new = (table[[relation.first, relation.second]].to_numpy(float).T for table in (before, after))
    first = abs(new[0]) - abs(old[0]) if relation.by_magnitude else new[0] - old[0]
    second = new[1] - old[1]
    moved = (abs(first) > _STILL) & (abs(second) > _STILL)
    return float(np.mean(moved & (relation.sign * first * second > 0)))


def relations_kept(before: pd.DataFrame, after: pd.DataFrame, relations: Sequence[Relation]) -> float:
    """The paper's constraint feasibility score, from 0 to 1."""
    return float(harmonic_mean([share_kept(before, after, relation) for relation in relations]))


def mahalanobis(before: pd.DataFrame, after: pd.DataFrame, data: pd.DataFrame) -> pd.Series:
    """Each row's distance from its counterfactual, under the covariance of `data`."""
    change = after[data.columns].to_numpy(float) - before[data.columns].to_numpy(float)
    squared = (change * np.linalg.solve(data.cov().to_numpy(), change.T).T).sum(axis=1)
    return pd.Series(np.sqrt(squared), index=before.index)


def off_curve(rows: pd.DataFrame) -> pd.Series:
    """Each row's vertical distance from y = x²."""
    return (rows["y"] - rows["x"] ** 2).abs()
