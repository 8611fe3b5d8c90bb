"""A table as standardised columns, a block of them for each feature, with its gaps filled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.tables.schema import Feature, Kind

FEWEST_ROWS = 30
RIDGE = 1e-6
"""Added to every variance, so that a column that repeats another still has a finite likelihood."""

_MOST_LEVELS = 20
_FEWEST_ROWS_A_LEVEL = 10
_FEWEST_WITNESSES = 5
"""Fewer rows than this may be slips, however much they stand out."""
_FILLING_SWEEPS = 10
_WEIGHING_SWEEPS = 3
_DECIMALS = 9
_NOTHING_LEFT = 1e-4


@dataclass(frozen=True)
class Sample:
    columns: Floats
    blocks: tuple[Ints, ...]
    """Each feature's positions in `columns`. A feature that carries no information has none."""
    observed: Bools
    """For each row and feature, whether the table had the value."""

    def __len__(self) -> int:
        return len(self.columns)

    def take(self, rows: Ints) -> Self:
        return replace(self, columns=self.columns[rows], observed=self.observed[rows])

    def positions(self, features: Iterable[int]) -> Ints:
        return np.concatenate([self.blocks[feature] for feature in features])

    @cached_property
    def widths(self) -> Ints:
        return np.array([len(block) for block in self.blocks])

    @cached_property
    def covariance(self) -> Floats:
        centred = self.columns - self.columns.mean(axis=0)
        # Rounded, so that the last bits left by a change of units cannot break a tie.
        rounded: Floats = np.round(centred.T @ centred / len(self), _DECIMALS)
        return rounded + RIDGE * np.eye(len(rounded))

    def repeats(self, first: int, second: int) -> bool:
        """Whether one of two features is a linear function of the other's columns."""
        narrow, wide = sorted((self.blocks[first], self.blocks[second]), key=len)
        shared = self.covariance[np.ix_(wide, narrow)]
        explained = shared.T @ np.linalg.solve(self.covariance[np.ix_(wide, wide)], shared)
        return bool(np.trace(self.covariance[np.ix_(narrow, narrow)] - explained) < _NOTHING_LEFT)

    def one_column_each(self) -> Floats:
        """For algorithms that cannot take blocks. A feature with no information is all zeros."""
        return np.column_stack([self._most_predictable(block) for block in self.blocks])

    def _most_predictable(self, block: Ints) -> Floats:
        """The scoring of a category's levels that the other features predict best (canonical variate)."""
        if len(block) <= 1:
            return np.asarray(self.columns[:, block].sum(axis=1))
        precision = np.linalg.inv(self.covariance)[np.ix_(block, block)]
        scores: Floats = self.columns[:, block] @ np.linalg.eigh(precision)[1][:, -1]
        return scores if scores[0] >= 0 else -scores


def encode(features: list[Feature], values: Floats, rng: np.random.Generator) -> Sample:
    """From an encoded table, in which a missing or special cell is NaN."""
    observed = ~np.isnan(values)
    parts = [_block(feature, cells) for feature, cells in zip(features, values.T, strict=True)]
    ends = np.cumsum([part.shape[1] for part in parts])
    blocks = tuple(np.split(np.arange(ends[-1]), ends[:-1]))
    return Sample(_weighed_down(_filled(np.hstack(parts), blocks, observed, rng)), blocks, observed)


def widths(features: list[Feature], values: Floats) -> Ints:
    """How many columns `encode` would make of each feature."""
    return np.array([_unscaled(one, cells).shape[1] for one, cells in zip(features, values.T, strict=True)])


def _unscaled(feature: Feature, cells: Floats) -> Floats:
    """The cells that are present: as they are, or as a category's dummies. Rare levels count as one."""
    seen = cells[~np.isnan(cells)]
    if len(seen) < FEWEST_ROWS or np.count_nonzero(seen != np.median(seen)) < _FEWEST_WITNESSES:
        return np.zeros((len(seen), 0))
    if feature.kind is not Kind.CATEGORY:
        return seen[:, None]
    codes = pd.factorize(seen)[0]  # In order of appearance, so that names and their order play no part.
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    dummies = codes[:, None] == commonest[counts[commonest] >= _FEWEST_ROWS_A_LEVEL]
    pooled = np.count_nonzero(~dummies.any(axis=1))
    return np.asarray(dummies[:, :-1] if pooled < _FEWEST_WITNESSES else dummies, dtype=float)


def _block(feature: Feature, cells: Floats) -> Floats:
    """Uncorrelated columns of unit variance."""
    seen = _unscaled(feature, cells)
    block = np.zeros((len(cells), seen.shape[1]))
    if seen.size:
        centred = seen - seen.mean(axis=0)
        block[~np.isnan(cells)] = (
            np.linalg.qr(centred)[0] * np.sqrt(len(seen))
            if feature.kind is Kind.CATEGORY
            else centred / seen.std()
        )
    return block


def _filled(columns: Floats, blocks: tuple[Ints, ...], observed: Bools, rng: np.random.Generator) -> Floats:
    """Chained regressions with noise. Filling with a mean would invent edges that bypass the feature."""
    gappy = [
        (block, seen) for block, seen in zip(blocks, observed.T, strict=True) if len(block) and not seen.all()
    ]
    columns = np.column_stack([columns, np.ones(len(columns))])
    # Kept up to date, so that a regression reads only the rows that it fills.
    products = columns.T @ columns
    for _ in range(_FILLING_SWEEPS):
        for block, seen in gappy:
            rows, inputs = columns[~seen], np.delete(np.arange(len(products)), block)
            products -= rows.T @ rows
            weights = np.linalg.solve(
                products[np.ix_(inputs, inputs)] + np.eye(len(inputs)), products[np.ix_(inputs, block)]
            )
            donors = columns[rng.choice(np.flatnonzero(seen), len(rows))]
            rows[:, block] = (rows - donors)[:, inputs] @ weights + donors[:, block]
            columns[~seen] = rows
            products += rows.T @ rows
    return columns[:, :-1]


def _weighed_down(columns: Floats) -> Floats:
    """A row that could decide an edge alone is drawn towards the mean, which keeps linear relations.

    Such a row holds much of a column's variance, or of what the other columns leave unexplained. It need not
    be stray in any one column: it may lie in a long tail, or contradict a close relation.
    """
    n_rows, width = columns.shape
    # Half the correlation that earns an edge, which a row with this share of two columns would give them.
    largest_share = 0.5 * np.sqrt(2 * np.log(n_rows) / n_rows)
    for _ in range(_WEIGHING_SWEEPS):
        centred = columns - columns.mean(axis=0)
        precision = np.linalg.inv(centred.T @ centred / n_rows + RIDGE * np.eye(width))
        excess = np.ones(n_rows)
        for column, to_residual in zip(centred.T, precision, strict=True):
            for squares in (column**2, (centred @ to_residual) ** 2):
                others = np.partition(squares, -_FEWEST_WITNESSES)[: 1 - _FEWEST_WITNESSES]
                excess = np.maximum(excess, squares / max(largest_share * others.sum(), others[-1], RIDGE))
        if excess.max() == 1:
            break
        columns = (columns - np.average(columns, axis=0, weights=1 / excess)) / np.sqrt(excess)[:, None]
    return columns
