"""A linear model behind linear equations: the optimum as a linear program, and a replay of plans.

Nothing here comes from wayforward. Let a be each action's amount: the value set less the value just before.
While no effect is clipped, the row moves by (I − B)⁻¹ a in whatever order the actions come, B being the
equations' coefficients. An effect leaves a feature's residual as it was and an action adds its amount to it,
so each band is a bound on one amount. The cost is Σ |a| / sd.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog

from benchmarks.bench.peers.problem import Problem

_BAND = 2.5
_TOLERANCE = 1e-9
_INFEASIBLE = 2


class LinearWorld:
    """`equations` are in topological order. Every column is an open number."""

    def __init__(self, problem: Problem, equations: dict[str, dict[str, Any]]) -> None:
        train, model, size = problem.train, problem.model, problem.train.shape[1]
        self._position = {name: at for at, name in enumerate(train)}
        self._children = [self._position[name] for name in equations]
        self._slopes, self._intercepts = np.zeros((size, size)), np.zeros(size)
        self._reach = np.full(size, np.inf)
        for child, equation in zip(self._children, equations.values(), strict=True):
            self._intercepts[child], self._reach[child] = equation["intercept"], _BAND * equation["sd"]
            for parent, slope in equation["coefficients"].items():
                self._slopes[child, self._position[parent]] = slope
        self._low, self._high, self._sd = (
            part.to_numpy() for part in (train.min(), train.max(), train.std(ddof=0))
        )
        self._increments = 10.0 ** np.floor(np.log10(self._sd / 100))
        sign = 1 if problem.wanted else -1
        self._weights, self._bias = sign * model.coef_[0], sign * model.intercept_[0]

    def least_cost(self, row: pd.Series) -> float:
        """Over amounts of any size, not only the grid's, and plans that clip no effect. Infinity if none."""
        start = row.to_numpy(dtype=float)
        (low, high), (least, most) = self._range(start), self._band(start)
        effect = np.linalg.inv(np.eye(len(start)) - self._slopes)
        sides = np.vstack([effect, -effect, -self._weights @ effect])
        room = [*(high - start), *(start - low), self._weights @ start + self._bias]
        # Each amount is a rise less a fall, neither of them negative.
        bounds = [(0, limit) for limit in (*most, *-least)]
        solved = linprog(np.tile(1 / self._sd, 2), np.hstack([sides, -sides]), room, bounds=bounds)
        if not solved.success and solved.status != _INFEASIBLE:
            raise RuntimeError(f"The linear program for row {row.name} failed: {solved.message}")
        return solved.fun if solved.success else np.inf

    def replay(self, row: pd.Series, actions: Iterable[tuple[str, float]]) -> tuple[np.ndarray, float]:
        """The end state and the cost, with effects clipped. The cost is NaN if an action breaks a rule."""
        values = row.to_numpy(dtype=float, copy=True)
        low, high = self._range(values)
        residuals, used, cost = values - self._slopes @ values, set(), 0.0
        for name, value in actions:
            at = self._position[name]
            amount, (least, most) = value - values[at], self._band(values)
            steps = value / self._increments[at]
            legal = (
                name not in used
                and low[at] <= value <= high[at]
                and least[at] - _TOLERANCE <= amount <= most[at] + _TOLERANCE
                and abs(steps - round(steps)) < 1e-6
            )
            cost += abs(amount) / self._sd[at] if legal else np.nan
            used.add(name)
            values[at], residuals[at] = value, value - self._slopes[at] @ values
            for child in self._children:
                values[child] = np.clip(
                    residuals[child] + self._slopes[child] @ values, low[child], high[child]
                )
        return values, cost

    def _range(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.minimum(self._low, start), np.maximum(self._high, start)

    def _band(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest amount of each action. Staying put is always allowed."""
        residuals = values - self._slopes @ values - self._intercepts
        return np.minimum(-self._reach - residuals, 0), np.maximum(self._reach - residuals, 0)
