"""Models that do not say what their output is, such as functions: their answers on many rows have to."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from wayforward.models.adapters.base import Adapter, Head, Meaning, are_chances, are_probabilities
from wayforward.models.adapters.columns import inner_order
from wayforward.models.decoder import Output, labels_in
from wayforward.models.target import Cutoff, classes_in
from wayforward.tables.cells import LevelFinder, plain
from wayforward.tables.schema import Schema

PLAIN = Head(width=1, meaning=Meaning.PLAIN)
_OUTPUTS = {Meaning.PROBABILITIES: Output.PROBABILITIES, Meaning.DECISIONS: Output.DECISIONS}
_OUTLIER_LABELS = [-1, 1]


class Undeclared(Adapter):
    output = Output.PLAIN
    needs_head = True
    has_labels: bool = False
    """Whether there is a `labels` beside `answer`."""
    _reads_labels = False

    @abstractmethod
    def answer(self, frame: pd.DataFrame) -> Any:
        """The model's scores, or its labels if it has nothing else."""

    def inspect(self, frame: pd.DataFrame, target: Any) -> Head:
        answer = self.answer(frame)
        table, wanted = _numbers(answer, len(frame)), classes_in(target)
        if table is None:
            return PLAIN  # Labels, or something that the decoder will refuse by name.
        meaning, width = self._meaning(table, wanted), table.shape[1]
        if meaning is Meaning.PLAIN:
            return PLAIN
        names = _column_names(answer) if width > 1 else None
        if (labels := self._labels_for(frame, target)) is None:
            return Head(width=width, meaning=meaning, classes=names)
        classes = _classes(table if width > 1 else np.hstack([-table, table]), labels, names)
        head = Head(width=width, meaning=meaning, classes=classes)
        has_column = all(LevelFinder(classes)(label) >= 0 for label in wanted)
        return head if has_column else self._without_a_column(target, head)

    def _labels_for(self, frame: pd.DataFrame, target: Any) -> Any:
        """None if there are none. A cutoff can do without them, so the model need not manage them."""
        try:
            return labels_in(self.labels(frame), len(frame)) if self.has_labels else None
        except Exception:
            if isinstance(target, Cutoff):
                return None
            raise

    def _meaning(self, table: Any, wanted: Any) -> Meaning:
        if table.shape[1] > 1:
            if are_probabilities(table):
                return Meaning.PROBABILITIES
            return Meaning.PLAIN if not wanted and not self.has_labels else Meaning.DECISIONS
        if not wanted or not self.has_labels:
            return Meaning.PLAIN
        return Meaning.PROBABILITIES if are_chances(table) else Meaning.DECISIONS

    def _without_a_column(self, target: Any, head: Head) -> Head:
        """The head to use when the labels tie no column to the target's class."""
        return head if isinstance(target, Cutoff) else Head(width=1, meaning=Meaning.LABELS)

    def use(self, head: Head) -> None:
        self.needs_head = False
        self._reads_labels = head.meaning is Meaning.LABELS and self.has_labels
        self.output = _OUTPUTS.get(head.meaning, Output.PLAIN)
        if self.output is not Output.PLAIN:
            self.classes = head.classes or list(range(max(head.width, 2)))
        self.decides = self.has_labels and self.output is not Output.PLAIN

    def scores(self, frame: pd.DataFrame) -> Any:
        return self.labels(frame) if self._reads_labels else self.answer(frame)


class FunctionAdapter(Undeclared):
    """Any function from a table to scores, labels, or one column for each class."""

    highest_wins = True

    def __init__(self, model: Callable[[Any], Any], schema: Schema) -> None:
        self.model = model
        self.suggest(inner_order(model, schema))
        self.offer(schema.container)

    def answer(self, frame: pd.DataFrame) -> Any:
        return by_class(self.model(self.contained(frame)), self.classes)


def by_class(answer: Any, classes: list[Any] | None) -> Any:
    """A table whose columns are named after the classes, in their order."""
    names = None if classes is None else _column_names(answer)
    if names is None or classes is None or len(names) < 2 or names == classes:
        return answer
    if set(names) != set(classes):
        raise ValueError(f"the columns of its answer changed from {classes} to {names}")
    return np.asarray(answer)[:, [names.index(name) for name in classes]]


def _numbers(answer: Any, n_rows: int) -> Any:
    """One row of numbers for each row, or None."""
    try:
        table = np.asarray(answer, dtype=np.float64)
    except (TypeError, ValueError):
        return None
    if table.ndim > 2 or not table.size or (n_rows > 1 and table.shape[:1] != (n_rows,)):
        return None
    return table.reshape(n_rows, -1)


def _column_names(answer: Any) -> list[Any] | None:
    if not hasattr(type(answer), "columns"):
        return None
    names = answer.column_names if hasattr(type(answer), "column_names") else answer.columns
    return [plain(name) for name in names]


def _classes(table: Any, labels: Any, names: list[Any] | None) -> list[Any]:
    """Each label belongs to the column that is highest on the rows given that label, whatever its name.

    ONNX Runtime, for one, files the score of a two-class SVC under the other class.
    """
    from scipy.optimize import linear_sum_assignment

    answered = np.isfinite(table).all(axis=1) & ~pd.isna(labels)
    means = pd.DataFrame(table[answered]).groupby(labels[answered]).mean()
    width, seen = table.shape[1], [plain(label) for label in means.index]
    unknown: list[Any] = [f"column {at}" for at in range(width)]
    if len(seen) > width:
        return names or unknown
    which, columns = linear_sum_assignment(means.to_numpy(), maximize=True)
    known = {column: seen[at] for at, column in zip(which.tolist(), columns.tolist(), strict=True)}
    if names is not None and set(seen) <= set(names):
        unknown = [name for name in names if name not in seen]
        return [known[at] if at in known else unknown.pop(0) for at in range(width)]
    for usual in (list(range(width)), _OUTLIER_LABELS):
        if len(usual) == width and all(usual[at] == label for at, label in known.items()):
            unknown = usual
            break
    return [known.get(at, unknown[at]) for at in range(width)]
