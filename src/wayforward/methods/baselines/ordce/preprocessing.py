"""What a pipeline's last step is given, and how each change of one feature alters that."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline

from wayforward.arrays import Floats, Ints
from wayforward.errors import ModelError, listing
from wayforward.models.adapters.estimators import EstimatorAdapter
from wayforward.tables.schema import Container, Schema
from wayforward.tables.table import Table

_PROBED_ROWS = 200


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """The transformers, and the estimator at the end."""
    if not isinstance(model, Pipeline):
        return [], model
    *first, last = (step for _, step in model.steps)
    more, estimator = split_pipeline(last)
    return [step for step in first if hasattr(step, "transform")] + more, estimator


class Preprocessing(EstimatorAdapter):
    """An adapter, so that transformers get their columns in just the form that the whole model does."""

    def __init__(self, model: Any, schema: Schema, containers: tuple[Container, ...]) -> None:
        super().__init__(model, schema)
        self.containers = containers
        self._steps, _ = split_pipeline(model)

    def inputs(self, table: Table, rows: Ints, values: Floats) -> Floats:
        data = self.contained(table.for_model(rows, values))
        for step in self._steps:
            data = step.transform(data)
        if issparse(data):
            return np.asarray(data.toarray(), dtype=np.float64)
        if hasattr(data, "iloc"):
            return np.asarray(data.to_numpy(dtype=np.float64, na_value=np.nan))
        return np.asarray(data, dtype=np.float64)

    def shifts(self, table: Table, rows: Ints, features: Ints, values: Floats, base: Floats) -> Floats:
        """How far each change, made alone, moves the inputs from `base`. NaN where a transformer refuses."""
        changed = table.values[rows]
        changed[np.arange(len(rows)), features] = values
        after = self._inputs_or_nan(table, rows, changed, base.shape[-1])
        shifts = np.where(np.isnan(after) & np.isnan(base), 0.0, after - base)
        _check_separate(table.schema, features, shifts)
        return shifts

    def _inputs_or_nan(self, table: Table, rows: Ints, values: Floats, width: int) -> Floats:
        """A one-hot encoder raises on a number that lies on the grid but was never seen."""
        try:
            return self.inputs(table, rows, values)
        except ValueError:
            if len(rows) <= 1:
                return np.full((len(rows), width), np.nan)
            halves = np.array_split(np.arange(len(rows)), 2)
            return np.vstack([self._inputs_or_nan(table, rows[at], values[at], width) for at in halves])

    def check(self, table: Table, features: Ints, seed: int) -> None:
        """Refuse transformers that mix the features, as seen by swapping cells between training rows."""
        rng = np.random.default_rng(seed)
        features = np.repeat(features, _PROBED_ROWS)
        rows, donors = rng.integers(len(table), size=(2, len(features)))
        values = table.values[donors, features]
        if self._steps and (known := ~np.isnan(values)).any():
            base = self.inputs(table, rows[known], table.values[rows[known]])
            self.shifts(table, rows[known], features[known], values[known], base)


def _check_separate(schema: Schema, features: Ints, shifts: Floats) -> None:
    distinct = np.unique(features)
    moves = np.array([(np.abs(shifts[features == own]) > 0).any(axis=0) for own in distinct])
    if len(shared := np.flatnonzero(moves.sum(axis=0) > 1)):
        names = listing(schema.features[at].name for at in distinct[moves[:, shared[0]]])
        raise ModelError(
            f"OrdCE needs preprocessing that acts column by column, but this pipeline mixes {names}."
        )
