"""The exact optimum over whole numbers for LightGBM, when each open column is a number that moves one way.

The model's answer changes only at a split, so the cheapest plan stops just past one wherever it moves.
"""

import numpy as np
import pandas as pd

from benchmarks.bench.peers.problem import Problem
from benchmarks.optimum import cheapest_accepted


class Thresholds:
    """The pipeline's first step must pass the numbers through unchanged, ahead of any other column."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._sd = problem.train[problem.terms.numbers].std(ddof=0)
        booster = problem.model[-1].booster_
        splits = booster.trees_to_dataframe()
        self._last_below = {
            name: np.unique(np.floor(splits["threshold"][splits["split_feature"] == feature])).astype(int)
            for name, feature in zip(problem.terms.numbers, booster.feature_name(), strict=False)
            if name not in problem.terms.immutable
        }

    def least_cost(self, row: pd.Series) -> float:
        """Infinity if there is no plan."""
        axes = {name: self._stops(row, name) for name in self._last_below}
        grid = sum(np.ix_(*(np.abs(stops - row[name]) / self._sd[name] for name, stops in axes.items())))
        return cheapest_accepted(self._problem.model, row, axes, grid, self._problem.terms.target)

    def _stops(self, row: pd.Series, name: str) -> np.ndarray:
        low, high = self._problem.span(row, name)
        stops = self._last_below[name] + (name in self._problem.terms.rising)
        return np.union1d(stops[(stops >= low) & (stops <= high)], [row[name]])
