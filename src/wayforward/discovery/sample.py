"""A table as standardised columns with its gaps filled, and how strongly it ties features together.

Each feature is a block, and blocks are taken as jointly Gaussian. So a category counts through all its
levels at once, and graphs that imply the same independences score the same.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from wayforward.arrays import Bools, Floats, Ints
from wayforward.tables.schema import Feature, Kind

FEWEST_ROWS = 30
RIDGE = 1e-6
"""Added to every variance, so that a column that repeats another still has a finite likelihood."""

_MOST_LEVELS = 20
_FEWEST_ROWS_A_LEVEL = 10
_FILLING_SWEEPS = 10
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
    return Sample(_filled(np.hstack(parts), blocks, observed, rng), blocks, observed)


def _block(feature: Feature, cells: Floats) -> Floats:
    present = ~np.isnan(cells)
    seen = cells[present]
    if len(seen) < FEWEST_ROWS or seen.min() == seen.max():
        return np.zeros((len(cells), 0))
    scaled = _contrasts(seen) if feature.kind is Kind.CATEGORY else (seen - seen.mean())[:, None] / seen.std()
    block = np.zeros((len(cells), scaled.shape[1]))
    block[present] = scaled
    return block


def _contrasts(levels: Floats) -> Floats:
    """Uncorrelated columns of unit variance that span the levels' dummies. Rare levels count as one."""
    codes = pd.factorize(levels)[0]  # In order of appearance, so that names and their order play no part.
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    dummies = codes[:, None] == commonest[counts[commonest] >= _FEWEST_ROWS_A_LEVEL]
    if dummies.any(axis=1).all():
        dummies = dummies[:, :-1]
    return np.asarray(np.linalg.qr(dummies - dummies.mean(axis=0))[0] * np.sqrt(len(codes)))


def _filled(columns: Floats, blocks: tuple[Ints, ...], observed: Bools, rng: np.random.Generator) -> Floats:
    """Chained regressions with noise. Filling with a mean would invent edges that bypass the feature."""
    gappy = [
        (block, seen) for block, seen in zip(blocks, observed.T, strict=True) if len(block) and not seen.all()
    ]
    for _ in range(_FILLING_SWEEPS):
        for block, seen in gappy:
            columns[np.ix_(~seen, block)] = _draw_missing(columns, block, seen, rng)
    return columns


def _draw_missing(columns: Floats, block: Ints, seen: Bools, rng: np.random.Generator) -> Floats:
    inputs = np.column_stack([np.delete(columns, block, axis=1), np.ones(len(columns))])
    known, targets = inputs[seen], columns[np.ix_(seen, block)]
    weights = np.linalg.solve(known.T @ known + np.eye(inputs.shape[1]), known.T @ targets)
    donors = rng.integers(len(known), size=np.count_nonzero(~seen))
    return np.asarray((inputs[~seen] - known[donors]) @ weights + targets[donors])


class Evidence:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._log_determinants: dict[frozenset[int], float] = {frozenset(): 0.0}
        self._parameters = np.outer(sample.widths, sample.widths)
        seen = sample.observed.astype(float)
        together = np.maximum(seen.T @ seen, 1) / len(sample)
        # Filled cells bring no information, and their noise makes chance ties look this much stronger.
        self._inflation = (2 - together) / together
        self._penalty = np.log(len(sample)) * self._parameters * self._inflation

    def score(self, child: int, parents: Iterable[int]) -> float:
        """The child's log-likelihood, up to a constant, less twice the penalty of BIC."""
        given = frozenset(parents)
        return self._log_likelihood(child, given) - float(self._penalty[child, sorted(given)].sum())

    def p_value(self, first: int, second: int, given: Iterable[int]) -> float:
        """Of the likelihood-ratio test that two features are independent given some others."""
        if not self._parameters[first, second]:
            return 1.0
        others = frozenset(given)
        gain = self._log_likelihood(first, others | {second}) - self._log_likelihood(first, others)
        statistic = 2 * max(gain, 0.0) / self._inflation[first, second]
        return float(chdtrc(self._parameters[first, second], statistic))

    def _log_likelihood(self, child: int, given: frozenset[int]) -> float:
        return (
            -0.5 * len(self._sample) * (self._log_determinant(given | {child}) - self._log_determinant(given))
        )

    def _log_determinant(self, features: frozenset[int]) -> float:
        if features not in self._log_determinants:
            columns = np.concatenate([self._sample.blocks[feature] for feature in sorted(features)])
            covariance = self._sample.covariance[columns[:, None], columns]
            self._log_determinants[features] = float(np.linalg.slogdet(covariance)[1])
        return self._log_determinants[features]
