"""What the adapters for XGBoost, LightGBM and CatBoost share: frames in the model's own terms."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import ModelError, quoted
from wayforward.models.failures import UnusableCellError
from wayforward.tables.cells import read_levels
from wayforward.tables.schema import Column, Feature, Kind, Schema

Converter = Callable[[pd.Series], pd.Series]


class Inputs:
    """Puts columns in the model's order and under its names. Those without a converter become numbers."""

    def __init__(
        self, order: Sequence[int], names: Sequence[str], converters: Mapping[int, Converter]
    ) -> None:
        self._order, self._names, self._converters = list(order), list(names), converters

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.iloc[:, self._order]
        for at, dtype in enumerate(frame.dtypes):
            if at in self._converters:
                frame.isetitem(at, self._converters[at](frame.iloc[:, at]))
            elif not isinstance(dtype, np.dtype) or dtype.kind not in "biuf":
                frame.isetitem(at, _numbers(frame.iloc[:, at]))
        return frame.set_axis(self._names, axis=1)


def _numbers(cells: pd.Series) -> Any:
    try:
        return cells.to_numpy(dtype=object, na_value=np.nan).astype(np.float64)
    except (TypeError, ValueError):
        raise UnusableCellError(
            f"it takes {quoted(cells.name)} as numbers, but the column is not numbers"
        ) from None


class AsCategory:
    """Recodes a column to the model's own list. Unseen levels raise if `strict`, or are missing."""

    def __init__(self, levels: Any, *, strict: bool) -> None:
        self._dtype, self._strict = pd.CategoricalDtype(levels), strict
        self._listed = self._dtype.categories.tolist()

    def __call__(self, cells: pd.Series) -> pd.Series:
        if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.categories.tolist() == self._listed:
            codes = cells.cat.codes.to_numpy()
        else:
            codes = read_levels(cells, self._listed)
        if self._strict and (unseen := (codes < 0) & cells.notna().to_numpy()).any():
            raise UnusableCellError(
                f"{quoted(cells.name)} had no level {quoted(cells[unseen].iloc[0])} in training"
            )
        return pd.Series(pd.Categorical.from_codes(codes, dtype=self._dtype), index=cells.index)


def feature_at(schema: Schema, position: int) -> Feature:
    return schema.features[schema.positions[str(schema.columns[position].name)]]


def holds_text(schema: Schema, position: int) -> bool:
    feature = feature_at(schema, position)
    if feature.has_dummies or feature.kind is Kind.NUMBER:
        return False
    if feature.kind is Kind.OPAQUE:
        return not schema.columns[position].dtype.lower().startswith(("int", "uint", "float"))
    return any(isinstance(level, str) for level in feature.levels)


def unknown_categories(problem: str) -> ModelError:
    return ModelError(
        f"{problem} Pass the table with the pandas categoricals that the model was trained on; on the "
        "command line, fit from a Parquet file of it."
    )


def is_categorical(column: Column) -> bool:
    return column.categories is not None


def as_logits(margins: Any) -> Any:
    """One column a class. A lone margin is the log-odds of the second."""
    margins = np.asarray(margins, dtype=np.float64)
    return margins if margins.ndim == 2 else np.column_stack([np.zeros_like(margins), margins])
