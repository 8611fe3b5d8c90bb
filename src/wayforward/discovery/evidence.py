"""How strongly a sample ties features together.

Each feature is a block of columns, and blocks are taken as jointly Gaussian. So a category counts through all
its levels at once, and graphs that imply the same independences score the same.
"""

from collections.abc import Iterable
from functools import lru_cache, partial

import numpy as np
from scipy.linalg.lapack import dtrtrs
from scipy.special import chdtrc

from wayforward.arrays import Floats
from wayforward.discovery.knowledge import Knowledge
from wayforward.discovery.sample import Sample

MOST_REMEMBERED = 2**15
"""Entries in each of a search's caches."""

_DERIVED_PENALTY = 2.0
"""Where a derived feature explains a child no better than its inputs do, they are the parents."""

Features = tuple[int, ...]
"""In rising order."""


class Evidence:
    def __init__(self, sample: Sample, knowledge: Knowledge) -> None:
        self._sample = sample
        # A cache of a bound method would be a reference cycle, and outlive its search.
        self._log_determinant = lru_cache(MOST_REMEMBERED)(partial(_log_determinant, sample))
        self._parameters = np.outer(sample.widths, sample.widths)
        seen = sample.observed.astype(float)
        together = np.maximum(seen.T @ seen, 1) / len(sample)
        # Filled cells bring no information, and their noise makes chance ties look this much stronger.
        self._inflation = (2 - together) / together
        self._penalty = np.log(len(sample)) * self._parameters * self._inflation
        self._penalty += _DERIVED_PENALTY * knowledge.derived
        alike = [np.flatnonzero(sample.widths == width) for width in np.unique(sample.widths) if width]
        self._by_width = [(some, np.array([sample.blocks[one] for one in some])) for some in alike]

    def score(self, child: int, parents: Iterable[int]) -> float:
        """The child's log-likelihood, up to a constant, less twice the penalty of BIC."""
        given = sorted(parents)
        return self._log_likelihood(child, given) - float(self._penalty[child, given].sum())

    def gains(self, child: int, parents: Iterable[int]) -> Floats:
        """For every feature, what taking it as one more parent would add to the child's score."""
        family, covariance = [*parents, child], self._sample.covariance
        gains = -self._penalty[child]
        if width := self._sample.widths[child]:
            columns = self._sample.positions(family)
            rows = covariance[columns]
            # The family made uncorrelated, column by column: the last rows are what the child adds.
            loadings = dtrtrs(np.linalg.cholesky(rows[:, columns]), rows, lower=True)[0]
            for features, blocks in self._by_width:
                shared = loadings[:, blocks].transpose(1, 0, 2)
                left = covariance[blocks[:, :, None], blocks[:, None]] - _squared(shared[:, :-width])
                explained = _log_determinants(left) - _log_determinants(left - _squared(shared[:, -width:]))
                gains[features] += 0.5 * len(self._sample) * explained
        gains[family] = -np.inf
        return np.asarray(gains)

    def p_value(self, first: int, second: int, given: Iterable[int]) -> float:
        """Of the likelihood-ratio test that two features are independent given some others."""
        if not self._parameters[first, second]:
            return 1.0
        others = list(given)
        gain = self._log_likelihood(first, [*others, second]) - self._log_likelihood(first, others)
        statistic = 2 * max(gain, 0.0) / self._inflation[first, second]
        return float(chdtrc(self._parameters[first, second], statistic))

    def _log_likelihood(self, child: int, given: list[int]) -> float:
        family, parents = tuple(sorted([*given, child])), tuple(sorted(given))
        return -0.5 * len(self._sample) * (self._log_determinant(family) - self._log_determinant(parents))


def _log_determinant(sample: Sample, features: Features) -> float:
    if not features:
        return 0.0
    columns = sample.positions(features)
    return float(np.linalg.slogdet(sample.covariance[columns[:, None], columns])[1])


def _squared(stack: Floats) -> Floats:
    return stack.transpose(0, 2, 1) @ stack


def _log_determinants(stack: Floats) -> Floats:
    """Finite also for the family's own members, of which nothing is left to explain."""
    sizes = stack[:, 0, 0] if stack.shape[1] == 1 else np.linalg.det(stack)
    return np.log(np.maximum(np.abs(sizes), np.finfo(float).tiny))
