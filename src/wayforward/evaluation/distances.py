"""How far counterfactuals lie from their rows, and how much of each row they leave alone."""

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.evaluation.actions import Changes
from wayforward.evaluation.pairs import Pairs, of_kind, spreads
from wayforward.tables.schema import Kind, Schema

_BLOCK = 128


def average(values: Floats | Bools) -> float:
    """The mean, or NaN if there is nothing to take it over."""
    return float(values.mean()) if values.size else np.nan


def proximity_and_sparsity(changes: Changes, schema: Schema) -> dict[str, float]:
    """CIAR eqs. 22 and 23. The latter divides by the number of features of its type."""
    numbers, levelled = of_kind(schema, Kind.NUMBER), of_kind(schema, Kind.ORDINAL, Kind.CATEGORY)
    distances = (changes.sizes / spreads(schema))[:, numbers].sum(axis=1)
    return {
        "proximity": average(distances) if numbers.any() else np.nan,
        "sparsity_numeric": average(~changes.made[:, numbers]),
        "sparsity_categorical": average(~changes.made[:, levelled]),
    }


def euclidean_and_mahalanobis(pairs: Pairs, train: Floats) -> dict[str, float]:
    """The mean distances of Xiang and Lenskiy's section 4.1, over the standardised numbers."""
    numbers, sd = of_kind(pairs.schema, Kind.NUMBER), spreads(pairs.schema)
    shifts, points = (pairs.shifts / sd)[:, numbers], (train / sd)[:, numbers]
    points = points[~np.isnan(points).any(axis=1)]
    if not points.size or not (widest := diameter(points)):
        return {"euclidean": np.nan, "mahalanobis": np.nan}
    precision = np.linalg.pinv(np.atleast_2d(np.cov(points.T)), 1e-10, hermitian=True)
    squared = np.maximum((shifts @ precision * shifts).sum(axis=1), 0.0)
    return {
        "euclidean": average(np.linalg.norm(shifts, axis=1)) / widest,
        "mahalanobis": average(np.sqrt(squared)),
    }


def diameter(points: Floats) -> float:
    """The largest distance between two points, exactly.

    Two points are no further apart than the sum of their radii, which rules out nearly every pair.
    """
    points = np.unique(points, axis=0)
    points = points - points.mean(axis=0)
    radii = np.linalg.norm(points, axis=1)
    order = np.argsort(-radii)
    points, radii, widest = points[order], radii[order], 0.0
    for start in range(0, len(points), _BLOCK):
        stop = int((radii + radii[start] > widest).sum())
        if stop <= start:
            break
        block, rest = slice(start, start + _BLOCK), slice(start, stop)
        squared = radii[block, None] ** 2 + radii[rest] ** 2 - 2 * points[block] @ points[rest].T
        widest = max(widest, float(np.sqrt(max(squared.max(), 0.0))))
    return widest
