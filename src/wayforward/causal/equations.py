"""Known equations: as the user writes them, and as curves over encoded parents."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.causal.statements import multiplicands
from wayforward.errors import GraphError, listing, quoted, suggestion
from wayforward.networks.callers import callers_modes
from wayforward.tables.schema import Feature, Schema

_LINEAR_KEYS = ("intercept", "coefficients", "sd")
_SUM_TOLERANCE = 1e-3
_ASKED_ALONE = 8
# Room for float32 products, which round differently in batches of different sizes.
_NOISE_OF_SIZE, _NOISE_OF_SPREAD = 2e-6, 1e-4

Function = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class LinearEquation:
    """An intercept or a spread of None is left to be fitted."""

    coefficients: dict[str, float]
    intercept: float | None = None
    sd: float | None = None


Equation = LinearEquation | Function


def parse_equation(child: str, written: object) -> Equation:
    if isinstance(written, LinearEquation) or callable(written):
        return written
    if not isinstance(written, Mapping):
        raise GraphError(
            f"The equation for {quoted(child)} must be a dict of coefficients or a function, "
            f"not {quoted(written)}."
        )
    parts = written if isinstance(written.get("coefficients"), Mapping) else {"coefficients": written}
    for key in parts:
        if key not in _LINEAR_KEYS:
            raise GraphError(
                f"The equation for {quoted(child)} has an unknown key {quoted(key)}. "
                + suggestion(key, _LINEAR_KEYS)
            )
    intercept, sd = (
        None if parts.get(k) is None else _finite(child, k, parts[k]) for k in ("intercept", "sd")
    )
    if sd is not None and sd < 0:
        raise GraphError(f"The equation for {quoted(child)} has a negative sd, {sd}.")
    coefficients = {str(name): _finite(child, name, value) for name, value in parts["coefficients"].items()}
    return LinearEquation(coefficients, intercept, sd)


def _finite(child: str, key: object, value: object) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise GraphError(
            f"In the equation for {quoted(child)}, {quoted(key)} must be a finite number, "
            f"not {quoted(value)}."
        )
    return float(value)


@dataclass(frozen=True, eq=False)
class LinearMean:
    intercept: float
    terms: list[Floats]
    """For each parent, one slope; or, where `by_level` says so, what each of its levels adds."""
    by_level: list[bool]

    def __call__(self, parents: Floats) -> Floats:
        mean = np.full(len(parents), self.intercept)
        for column, term, by_level in zip(parents.T, self.terms, self.by_level, strict=True):
            mean += term[column.astype(np.int64)] if by_level else term * column
        return mean


@dataclass(frozen=True, eq=False)
class PartlyStatedMean:
    """The coefficients that the user gave, plus a curve that was fitted to what they leave."""

    stated: LinearMean
    fitted: Callable[[Floats], Floats]
    others: tuple[int, ...]
    """The parents that the fitted curve takes."""

    def __call__(self, parents: Floats) -> Floats:
        return self.stated(parents) + self.fitted(parents[:, list(self.others)])


def linear_mean(equation: LinearEquation, schema: Schema, child: int, parents: Sequence[int]) -> LinearMean:
    """Check a linear equation against the table, and restate it over encoded parents."""
    name, features = schema.features[child].name, [schema.features[parent] for parent in parents]
    if schema.features[child].has_levels:
        raise GraphError(
            f"{quoted(name)} has levels, so it cannot have a linear equation. "
            "Give a function that returns the probability of each level."
        )
    terms = [np.zeros(len(feature.levels) if feature.has_levels else 1) for feature in features]
    for cause, coefficient in equation.coefficients.items():
        if schema.positions.get(cause) not in parents:
            raise GraphError(_not_a_parent(name, cause, features))
        index = parents.index(schema.positions[cause])
        if (units := multiplicands(cause, features[index])) is None:
            raise GraphError(
                f"The equation for {quoted(name)} multiplies {quoted(cause)}, which is a category. "
                "Give a function instead."
            )
        terms[index] += coefficient * units
    return LinearMean(equation.intercept or 0.0, terms, [feature.has_levels for feature in features])


def _not_a_parent(child: str, cause: str, parents: Sequence[Feature]) -> str:
    if cause in _LINEAR_KEYS:
        advice = 'Write it as {"intercept": ..., "coefficients": {...}, "sd": ...}.'
    else:
        advice = suggestion(cause, [parent.name for parent in parents])
    return (
        f"The equation for {quoted(child)} names {quoted(cause)}, which is not one of its parents. {advice}"
    )


@dataclass(eq=False)
class FunctionCurve:
    """The user's own function, called with their names and levels, and checked on every call."""

    function: Function
    schema: Schema
    child: int
    parents: tuple[int, ...]
    _answers_row_by_row: bool = field(default=False, init=False)

    def __call__(self, parents: Floats) -> Floats:
        values = self._ask(parents)
        if not self._answers_row_by_row and (parents != parents[:1]).any():
            self._refuse_batch_effects(parents, values)
            self._answers_row_by_row = True
        return values

    def _refuse_batch_effects(self, parents: Floats, values: Floats) -> None:
        noise = _NOISE_OF_SIZE * np.abs(values) + _NOISE_OF_SPREAD * values.std()
        for rows in _other_batches(parents):
            again = self._ask(parents[rows])
            if len(differing := np.argwhere(np.abs(again - values[rows]) > noise[rows])):
                at = differing[0, 0]
                raise self._error(
                    f"gave {quoted(values[rows[at]].tolist())} and then {quoted(again[at].tolist())} for "
                    f"{self._example(parents[rows[at]])}. A row's answer must not depend on the other rows, "
                    "on their order or on chance."
                )

    def _ask(self, parents: Floats) -> Floats:
        feature = self.schema.features[self.child]
        shape = (len(parents), len(feature.levels)) if feature.has_levels else (len(parents),)
        if len(parents) == 0:
            return np.zeros(shape)
        frame = self._frame(parents)
        try:
            with callers_modes():
                answer = self.function(frame)
        except Exception as error:
            raise self._error(
                f"failed on the columns {listing(frame.columns)}: {type(error).__name__}: {error}"
            ) from error
        if isinstance(answer, pd.Series | pd.DataFrame) and len(answer) == len(parents):
            answer = self._in_row_order(answer)
        if feature.has_levels and isinstance(answer, pd.DataFrame):
            answer = self._in_level_order(answer)
        values = self._numbers(answer, shape, parents)
        return self._probabilities(values) if feature.has_levels else values

    def _example(self, row: Floats) -> str:
        return quoted(self._frame(row[None]).to_dict("records")[0])

    def _frame(self, parents: Floats) -> pd.DataFrame:
        columns: dict[int | str, Any] = {}
        for position, values in zip(self.parents, parents.T, strict=True):
            feature = self.schema.features[position]
            names = [self.schema.columns[column].name for column in feature.columns]
            if feature.has_dummies:
                columns |= {
                    name: feature.is_on(level, values).astype(np.int64) for level, name in enumerate(names)
                }
            elif feature.has_levels:
                columns[names[0]] = pd.Index(feature.levels).take(values.astype(np.int64))
            else:
                columns[names[0]] = values
        return pd.DataFrame(columns, copy=True)

    def _in_row_order(self, answer: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
        asked = pd.RangeIndex(len(answer))
        if answer.index.equals(asked):
            return answer
        if answer.index.nlevels > 1 or not asked.isin(answer.index).all():
            raise self._error(
                f"returned a {type(answer).__name__} whose index is not that of the rows it was given. "
                "Keep their index, or return `.to_numpy()` in their order."
            )
        return answer.reindex(asked)

    def _in_level_order(self, answer: pd.DataFrame) -> pd.DataFrame:
        levels = self.schema.features[self.child].levels
        # Labels are compared as values first, so that a column 1 stands for the level 1.0.
        places = {str(label): i for i, label in enumerate(answer)} | {
            label: i for i, label in enumerate(answer)
        }
        order = [places.get(level, places.get(str(level))) for level in levels]
        if None in order or answer.shape[1] != len(levels):
            raise self._error(
                f"returned the columns {listing(answer.columns)}, not one for each of {listing(levels)}."
            )
        return answer.iloc[:, order]

    def _numbers(self, answer: Any, shape: tuple[int, ...], parents: Floats) -> Floats:
        try:
            values = np.array(answer, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise self._error(f"must return numbers: {error}") from error
        if values.shape not in (shape, (*shape, 1)):
            raise self._error(f"returned shape {values.shape} for {shape[0]} rows, instead of {shape}.")
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise self._error(f"returned NaN or infinity for {self._example(parents[row])}.")
        return values.reshape(shape)

    def _probabilities(self, values: Floats) -> Floats:
        totals: Floats = values.sum(axis=1, keepdims=True)
        wrong = (values.min(axis=1) < -1e-12) | (np.abs(totals[:, 0] - 1.0) > _SUM_TOLERANCE)
        if wrong.any():
            example = quoted(values[wrong][0].tolist())
            raise self._error(f"must return probabilities that sum to 1 in each row, not {example}.")
        return np.maximum(values, 0.0) / totals

    def _error(self, problem: str) -> GraphError:
        return GraphError(f"The function for {quoted(self.schema.features[self.child].name)} {problem}")


def _other_batches(parents: Floats) -> Iterator[Ints]:
    """The rows reversed, shuffled and halved, then some alone, with each parent's extremes among them."""
    shuffled = np.random.default_rng(0).permutation(len(parents))
    yield np.arange(len(parents))[::-1]
    yield shuffled
    yield from np.array_split(np.lexsort(parents.T), 2)
    alone = np.unique([*shuffled[:_ASKED_ALONE], *parents.argmin(axis=0), *parents.argmax(axis=0)])
    yield from alone[:, None]
