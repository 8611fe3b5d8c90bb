"""The rows from which one child's mechanism is fitted."""

from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats
from wayforward.causal.curves import Encoder
from wayforward.causal.equations import Equation, FunctionCurve, LinearEquation
from wayforward.errors import GraphError, listing, quoted
from wayforward.tables.schema import Feature, Schema

MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete rows in random order, so that any slice of them is a fair split."""

    schema: Schema
    child: int
    parents: tuple[int, ...]
    equation: Equation | None
    child_values: Floats
    parent_values: Floats
    rng: np.random.Generator

    def __len__(self) -> int:
        return len(self.child_values)

    @property
    def feature(self) -> Feature:
        return self.schema.features[self.child]

    def encoder(self, *, compress: bool) -> Encoder:
        features = [self.schema.features[parent] for parent in self.parents]
        return Encoder.fit(features, self.parent_values, compress=compress)


def draw_sample(
    schema: Schema,
    values: Floats,
    child: int,
    parents: tuple[int, ...],
    equation: Equation | None,
    rng: np.random.Generator,
) -> Sample:
    """Draw the rows, and raise now whatever would otherwise go wrong after other children were trained."""
    family = values[:, [child, *parents]]
    complete = np.flatnonzero(np.isfinite(family).all(axis=1))
    if complete.size == 0 and _needs_rows(equation, schema.features[child]):
        raise GraphError(
            f"No training row has a value for both {quoted(schema.features[child].name)} and its parents "
            f"({listing(schema.features[parent].name for parent in parents)}), "
            "so its mechanism cannot be fitted."
        )
    rows = family[rng.choice(complete, size=min(complete.size, MOST_ROWS), replace=False)]
    if callable(equation):
        FunctionCurve(equation, schema, child, parents)(rows[:, 1:])
    return Sample(schema, child, parents, equation, rows[:, 0], rows[:, 1:], rng)


def _needs_rows(equation: Equation | None, child: Feature) -> bool:
    if isinstance(equation, LinearEquation):
        return equation.intercept is None or equation.sd is None
    return equation is None or not child.has_levels
