"""Any function from a table to scores, labels, or one column for each class."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from wayforward.models.adapters import Adapter, Head, Meaning, Output, are_probabilities
from wayforward.tables.cells import plain as plain_cell
from wayforward.tables.schema import Schema

_PLAIN = Head(width=1, meaning=Meaning.PLAIN)


class FunctionAdapter(Adapter):
    def __init__(self, model: Callable[[Any], Any], schema: Schema) -> None:
        self.model = model
        self.output = Output.PLAIN
        self.needs_head = True
        self.offer(schema.container)

    def inspect(self, frame: pd.DataFrame, *, plain: bool) -> Head:
        answer = self.model(self.contained(frame))
        try:
            table = np.asarray(answer, dtype=np.float64)
        except (TypeError, ValueError):
            return _PLAIN  # Labels, or something that the reader will refuse by name.
        if len(frame) == 1 and table.ndim == 1:
            table = table[None]
        if table.ndim != 2 or table.shape[1] < 2:
            return _PLAIN
        probabilities = are_probabilities(table)
        if plain and not probabilities:
            return _PLAIN
        meaning = Meaning.PROBABILITIES if probabilities else Meaning.DECISIONS
        return Head(width=table.shape[1], meaning=meaning, classes=_column_names(answer))

    def use(self, head: Head) -> None:
        self.needs_head = False
        if head.width > 1:
            self.output = Output.PROBABILITIES if head.meaning is Meaning.PROBABILITIES else Output.DECISIONS
            self.classes = head.classes or list(range(head.width))

    def scores(self, frame: pd.DataFrame) -> Any:
        answer = self.model(self.contained(frame))
        if self.classes is None or (names := _column_names(answer)) is None or names == self.classes:
            return answer
        if set(names) != set(self.classes):
            raise ValueError(f"the function's columns changed from {self.classes} to {names}")
        return np.asarray(answer)[:, [names.index(name) for name in self.classes]]


def _column_names(answer: Any) -> list[Any] | None:
    if not hasattr(type(answer), "columns"):
        return None
    names = answer.column_names if hasattr(type(answer), "column_names") else answer.columns
    return [plain_cell(name) for name in names]
