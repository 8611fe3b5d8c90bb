"""A mixed-integer linear program that is written a few variables at a time, and solved by HiGHS."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_matrix

from wayforward.arrays import Floats

Terms = tuple[ArrayLike, ArrayLike]
"""Variables and their coefficients. One coefficient stands for all."""


class Program:
    def __init__(self) -> None:
        self._variables: list[tuple[float, float, float, bool]] = []
        self._limits: list[tuple[float, float]] = []
        self._columns: list[Any] = []
        self._coefficients: list[Any] = []

    def variable(self, low: float = 0.0, high: float = 1.0, *, cost: float = 0.0) -> int:
        self._variables.append((low, high, cost, False))
        return len(self._variables) - 1

    def binary(self, *, cost: float = 0.0) -> int:
        self._variables.append((0.0, 1.0, cost, True))
        return len(self._variables) - 1

    def require(self, *sums: Terms, low: float = -np.inf, high: float = np.inf) -> None:
        """Keep the total of the terms between two numbers."""
        columns = [np.asarray(variables, dtype=np.int64).ravel() for variables, _ in sums]
        weights = [np.full(len(own), terms[1]) for own, terms in zip(columns, sums, strict=True)]
        self._columns.append(np.concatenate(columns))
        self._coefficients.append(np.concatenate(weights))
        self._limits.append((low, high))

    def equate(self, variable: int, *sums: Terms) -> None:
        self.require((variable, -1), *sums, low=0, high=0)

    def cap_cost(self, ceiling: float) -> None:
        costs = np.array([cost for _, _, cost, _ in self._variables])
        self.require((np.flatnonzero(costs), costs[costs != 0]), high=ceiling)

    def minimise(self, seconds: float) -> Floats | None:
        """The best solution found in time, if any."""
        low, high, costs, whole = np.array(self._variables).T
        starts = np.cumsum([0, *map(len, self._columns)])
        matrix = csr_matrix(
            (np.concatenate(self._coefficients).astype(np.float64), np.concatenate(self._columns), starts),
            shape=(len(self._limits), len(costs)),
        )
        matrix.sum_duplicates()  # HiGHS reports a row that names a variable twice as infeasible.
        solution: Floats | None = milp(
            costs,
            integrality=whole,
            bounds=Bounds(low, high),
            constraints=LinearConstraint(matrix, *np.array(self._limits, dtype=np.float64).T),
            options={"time_limit": seconds},
        ).x
        return solution
