"""The results of statsmodels' `fit`. Those of a formula read columns by name, and the others by position."""

import re
from typing import Any

import pandas as pd

from wayforward.models.adapters.base import Head, Meaning, not_fitted
from wayforward.models.adapters.estimators import EstimatorAdapter
from wayforward.models.adapters.wrappers import names_of
from wayforward.tables.cells import plain
from wayforward.tables.schema import Schema


class StatsmodelsAdapter(EstimatorAdapter):
    def __init__(self, model: Any, schema: Schema) -> None:
        if not hasattr(model, "params"):
            raise not_fitted(model)
        super().__init__(model, schema)

    def _names(self) -> list[str] | None:
        fitted = getattr(self.model, "model", None)
        if fitted is None or getattr(fitted, "formula", None) is not None:
            return None
        if (table := fitted.data.orig_exog) is not None:
            return [str(name) for name in table.columns] if isinstance(table, pd.DataFrame) else None
        # After `remove_data`, the parameters may still have names. An array's are made up.
        names = names_of(self.model)
        return None if all(re.fullmatch(r"const|x\d+", name) for name in names) else names

    def inspect(self, frame: pd.DataFrame, target: Any) -> Head:
        """`predict` numbers its columns from 0, even for the labels 1, 2 and 3."""
        head, labels = super().inspect(frame, target), _labels(getattr(self.model, "model", None))
        if head.meaning is Meaning.PROBABILITIES and len(labels) == head.width:
            return head.model_copy(update={"classes": labels})
        return head

    def answer(self, frame: pd.DataFrame) -> Any:
        answer = self.model.predict(self.contained(frame))
        return answer.to_numpy() if isinstance(answer, pd.DataFrame) else answer


def _labels(fitted: Any) -> list[Any]:
    """Those of an ordered model, or of a multinomial one, where a formula writes `low` as `band[low]`."""
    if (labels := getattr(fitted, "labels", None)) is not None:
        return [plain(label) for label in labels]
    names = getattr(fitted, "_ynames_map", {}).values()
    if getattr(fitted, "formula", None) is not None:
        return [re.sub(r"^[^\[]+\[(.*)\]$", r"\1", str(name)) for name in names]
    return [plain(name) for name in names]
