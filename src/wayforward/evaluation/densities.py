"""How likely each child's value is given its parents, and the causal edge score that follows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.causal.levels import PROBABILITY_FLOOR
from wayforward.causal.mechanisms import LevelMechanism, Mechanism, NumberMechanism
from wayforward.causal.modes import NORMAL, fitted_modes, log_density
from wayforward.causal.training import SD_FLOOR
from wayforward.errors import GraphError, quoted
from wayforward.tables.schema import Schema
from wayforward.tables.table import Table

Density = Callable[[Floats], Floats]
"""From encoded rows, or from residuals, to one log-density each."""


def conditional_density(mechanism: Mechanism, train: Table, *, normal: bool) -> Density:
    """log p(child | parents), or NaN where one is unknown. `normal` says that the noise is known to be."""
    if isinstance(mechanism, LevelMechanism):
        return _where_known(mechanism, lambda values: _level_density(mechanism, values))
    if not isinstance(mechanism, NumberMechanism):
        raise TypeError(f"There is no density for a {type(mechanism).__name__}.")
    least_sd = SD_FLOOR * train.schema.features[mechanism.child].sd

    def standardised(values: Floats) -> tuple[Floats, Floats]:
        parents = values[:, mechanism.parents]
        sd = np.maximum(mechanism.sd(parents), least_sd)
        return (values[:, mechanism.child] - mechanism.mean(parents)) / sd, sd

    residuals = _where_known(mechanism, lambda values: standardised(values)[0])
    noise = NORMAL if normal else fitted_modes(residuals(train.values))

    def density(values: Floats) -> Floats:
        residual, sd = standardised(values)
        return np.asarray(log_density(noise, residual) - np.log(sd))

    return _where_known(mechanism, density)


def _where_known(mechanism: Mechanism, function: Density) -> Density:
    def guarded(values: Floats) -> Floats:
        known = ~np.isnan(values[:, [mechanism.child, *mechanism.parents]]).any(axis=1)
        answers = np.full(len(values), np.nan)
        if known.any():
            answers[known] = function(values[known])
        return answers

    return guarded


def _level_density(mechanism: LevelMechanism, values: Floats) -> Floats:
    levels = values[:, mechanism.child].astype(np.int64)
    own = mechanism.probabilities(values[:, mechanism.parents])[np.arange(len(values)), levels]
    return np.asarray(np.log(np.maximum(own, PROBABILITY_FLOOR)))


def given_densities(function: Callable[..., Any], rows: pd.DataFrame, schema: Schema) -> dict[int, Floats]:
    """The answer of the user's `log_density`, checked, by each child's position."""
    try:
        answer = function(rows)
    except Exception as error:
        raise GraphError(f"`log_density` raised {type(error).__name__}: {error}") from error
    if not isinstance(answer, pd.DataFrame) or len(answer) != len(rows) or not answer.columns.is_unique:
        raise GraphError(
            "`log_density` must return a DataFrame with one row for each row given and one column a child."
        )
    for name in answer.columns:
        schema.position(name, GraphError, "`log_density` returned {}, which is no column.")
        if not pd.api.types.is_numeric_dtype(answer[name]):
            raise GraphError(f"`log_density` must return numbers, and those for {quoted(name)} are not.")
    return {schema.positions[str(name)]: answer[name].to_numpy(float, na_value=np.nan) for name in answer}


def edge_scores(before: dict[int, Floats], after: dict[int, Floats]) -> Floats:
    """CIAR eq. 21 for each row: the mean log-likelihood ratio of its children, where they are known."""
    with np.errstate(invalid="ignore"):
        ratios = pd.DataFrame({child: after.get(child, np.nan) - before[child] for child in before})
        return np.asarray(ratios.mean(axis=1).dropna(), dtype=np.float64)
