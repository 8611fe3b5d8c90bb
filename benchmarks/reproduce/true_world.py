"""Taking actions under a data set's true equations, with each person's own noise.

An action sets its feature and stands for a change of that feature's hidden causes, so the feature still
follows a later change of its parents.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.reproduce.problems import Problem
from wayforward.datasets.hidden_causes import play_actions

Means = dict[str, Callable[[pd.DataFrame], pd.Series]]
"""Each child's mean given its parents, with causes before their effects."""

MEANS: dict[str, Means] = {
    "toy": {
        "X3": lambda rows: 2 * rows["X1"] - rows["X2"],
        "X4": lambda rows: -2 * rows["X3"],
        "X5": lambda rows: np.sin(rows["X3"]),
    },
    "nonlinear": {
        "X2": lambda rows: rows["X1"] ** 2,
        "X3": lambda rows: np.sin(-2 * rows["X1"]),
        "X5": lambda rows: expit(1.5 * rows["X4"]) + 2,
    },
}


def play(problem: Problem, rows: pd.DataFrame, steps: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Where each row truly ends, and the cost of its actions from where each feature truly stood.

    Actions that share a step are taken causes first, which is the kindest order: each value then stays.
    """
    hidden = problem.source.hidden_causes
    means = _means(problem) if hidden is None else {}
    return play_by(means, rows, steps, problem.train.std(numeric_only=True), hidden)


def play_by(
    means: Means, rows: pd.DataFrame, steps: pd.DataFrame, sd: pd.Series, hidden: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """`play`. Where noise is not additive, `rows` has it as further columns, which the `means` read."""
    order = [*rows.columns.drop(list(means)), *means]
    steps = steps.assign(rank=steps["feature"].map(order.index)).sort_values(["row", "step", "rank"])
    steps["step"] = steps.groupby("row").cumcount()
    ends, costs = rows, np.zeros(len(rows))
    for step, turn in steps.groupby("step"):
        before = ends
        if hidden is None:
            ends = _take_turn(before, turn, means)
        else:  # From the start, since a level that an earlier action set must be kept.
            ends = play_actions(rows, steps[steps["step"] <= step], hidden)
        for feature, own in turn.groupby("feature"):
            at = own["row"].to_numpy()
            old, new = (table[feature].to_numpy()[at] for table in (before, ends))
            costs[at] += np.abs(new - old) / sd[feature] if feature in sd else new != old
    return ends, costs


def _means(problem: Problem) -> Means:
    equations = problem.source.equations
    if equations is None:
        return MEANS[problem.name]
    return linear_means(equations)


def linear_means(equations: dict[str, Any]) -> Means:
    return {child: partial(_linear, equation) for child, equation in equations.items()}


def drawn_in(rows: pd.DataFrame, equations: dict[str, Any], reach: float) -> pd.DataFrame:
    """The rows, once every child is set to within `reach` standard deviations of its conditional mean."""
    ends = rows.copy()
    for child, mean in linear_means(equations).items():
        most = reach * equations[child]["sd"]
        ends[child] = mean(ends) + (rows[child] - mean(rows)).clip(-most, most)
    return ends


def _linear(equation: dict[str, Any], rows: pd.DataFrame) -> pd.Series:
    slopes = pd.Series(equation["coefficients"])
    return equation["intercept"] + rows[slopes.index] @ slopes


def _take_turn(rows: pd.DataFrame, turn: pd.DataFrame, means: Means) -> pd.DataFrame:
    """At most one action a row, where each child is its mean plus noise."""
    wanted = np.full(rows.shape, np.nan)
    wanted[turn["row"], rows.columns.get_indexer(turn["feature"])] = turn["after"]
    is_set = pd.DataFrame(~np.isnan(wanted), index=rows.index, columns=rows.columns)
    ends = rows.mask(is_set, wanted)
    for child, mean in means.items():
        ends[child] += (mean(ends) - mean(rows)) * ~is_set[child]
    return ends
