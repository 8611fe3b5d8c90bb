"""The interaction matrix: how far a change in one feature moves each of the others, if all is linear."""

import warnings
from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.causal.order import topological_order
from wayforward.world.world import World

_LINGAM_MOST_ROWS = 5000
_LINGAM_ROWS_A_FEATURE = 3
_JITTER = 1e-3
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Interactions:
    matrix: Floats
    """M = B + B² + …: the total effect of the row's feature on the column's, in standard deviations."""
    order: list[int]
    """Causes before their effects."""


def fit_interactions(world: World, values: Floats, seed: int) -> Interactions:
    """From a linear fit along the world's graph, or from DirectLiNGAM if it has none."""
    scaled = values / world.sd
    direct = _along_graph(world, scaled) if world.mechanisms else _discovered(world, scaled, seed)
    direct[np.abs(direct) < _NEGLIGIBLE] = 0.0
    direct[:, ~world.limits.mutable] = 0.0
    edges = {(int(cause), int(effect)) for cause, effect in np.argwhere(direct)}
    edges |= {(parent, child) for child, own in world.mechanisms.items() for parent in own.parents}
    order = topological_order(len(direct), sorted(edges), [feature.name for feature in world.schema.features])
    total = direct.copy()
    for effect in order:
        total[:, effect] += total @ direct[:, effect]
    return Interactions(total, list(order))


def is_quantity(world: World) -> Bools:
    """Where a difference of two values means something: all but categories of three levels or more."""
    two_levels: Bools = np.array([len(feature.levels) == 2 for feature in world.schema.features])
    return ~world.is_category | two_levels


def _along_graph(world: World, scaled: Floats) -> Floats:
    direct, quantity = np.zeros((scaled.shape[1],) * 2), is_quantity(world)
    for child, mechanism in world.mechanisms.items():
        rows = scaled[~np.isnan(scaled[:, [child, *mechanism.parents]]).any(axis=1)]
        causes = [parent for parent in mechanism.parents if quantity[parent]]
        if not (quantity[child] and causes and len(rows)):
            continue
        # Categories get no entry, but left out of the fit they would bias the other slopes.
        dummies = [rows[:, [at]] == np.unique(rows[:, at]) for at in mechanism.parents if not quantity[at]]
        design = np.hstack([rows[:, causes], *dummies])
        slopes = np.linalg.lstsq(design - design.mean(axis=0), rows[:, child], rcond=None)[0]
        direct[causes, child] = slopes[: len(causes)]
    return direct


def _discovered(world: World, scaled: Floats, seed: int) -> Floats:
    direct = np.zeros((scaled.shape[1],) * 2)
    varies = np.fmax.reduce(scaled) > np.fmin.reduce(scaled)
    used = np.flatnonzero(is_quantity(world) & varies)
    if len(used) < 2 or len(scaled) < _LINGAM_ROWS_A_FEATURE * len(used):
        return direct
    rng = np.random.default_rng(seed)
    rows = rng.permutation(scaled[:, used] - np.nanmean(scaled[:, used], axis=0))[:_LINGAM_MOST_ROWS]
    # It takes no gaps, and divides by the spread of residuals, which a repeated column would make zero.
    rows = np.nan_to_num(rows) + rng.normal(scale=_JITTER, size=rows.shape)
    direct[np.ix_(used, used)] = _lingam(rows).T
    return direct


def _lingam(rows: Floats) -> Floats:
    from causallearn.search.FCMBased.lingam import DirectLiNGAM
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Its lasso drops collinear columns, rightly.
        return np.asarray(DirectLiNGAM().fit(rows).adjacency_matrix_)
