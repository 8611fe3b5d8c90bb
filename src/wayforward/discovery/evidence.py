"""How strongly a sample ties features together.

Blocks of columns are taken as jointly Gaussian, so a category counts through all its levels at once, and
graphs that imply the same independences score the same.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import chdtrc

from wayforward.discovery.sample import Sample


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
