"""One interface over the kinds of model that users bring."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from wayforward.errors import ModelError
from wayforward.models.adapters.columns import InnerOrder, arranging
from wayforward.models.decoder import Output, OutputDecoder, several_labels
from wayforward.tables.frames import to_container
from wayforward.tables.schema import Container, Level

if TYPE_CHECKING:
    from torch import Tensor

_SUM_TOLERANCE = 0.01  # Wide enough for a softmax in bfloat16.


class Meaning(StrEnum):
    """What the output is, for a model that does not declare it."""

    LOGITS = "logits"
    PROBABILITIES = "probabilities"
    LOG_PROBABILITY = "log_probability"
    DECISIONS = "decisions"
    PLAIN = "plain"
    LABELS = "labels"
    """No column can be told to be the target's, so only the model's labels are read."""


class Head(BaseModel):
    """What the training rows showed about a model's output. It is saved, since other rows could mislead."""

    width: int
    meaning: Meaning
    differentiable: bool = False
    classes: list[Level] | None = None
    """The label of each column, where they are not simply numbered. A lone column favours the second."""


def are_chances(table: Any) -> bool:
    return not ((table < -_SUM_TOLERANCE) | (table > 1 + _SUM_TOLERANCE)).any()


def are_probabilities(table: Any) -> bool:
    """Chances of classes that rule each other out."""
    return are_chances(table) and not (np.abs(table.sum(axis=1) - 1) > _SUM_TOLERANCE).any()


class Adapter(ABC):
    """Takes frames in the training table's columns and dtypes."""

    model: Any
    output: Output
    classes: list[Any] | None = None
    decides: bool = False
    """Whether `labels` is a call of its own, which may disagree with the highest score."""
    highest_wins: bool = False
    """Whether the model is known to choose one class, even if its chances do not sum to 1."""
    answers_both: bool = False
    """Whether there is a `scores_and_labels`, quicker than the two calls."""
    needs_head: bool = False
    """Whether `output` and `classes` are unknown until `use` is given what `inspect` found."""
    containers: tuple[Container, ...] = ("pandas",)
    """The kinds of table that the model may want, likeliest first. It is given the first."""
    may_read_names: bool = False
    """Whether an array comes first only because the model shows no names, which it may know all the same."""
    absent: Sequence[str] = ()
    """Columns that the model was fitted with and the table lacks. Only a call tells whether it needs them."""
    rounding: float = 1e-3
    """How far, as a share of their usual range, arithmetic alone may move scores between batches."""
    to_inputs: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    """Puts a frame in the model's own terms, where those are not the table's."""
    inner: InnerOrder | None = None
    """An order that the model may want its columns in, until its answers have settled that."""
    context: tuple[int | str, ...] = ()
    """The columns that the model never sees."""

    def shown(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(columns=list(self.context)) if self.context else frame

    def suggest(self, inner: InnerOrder | None) -> None:
        if inner is not None and inner.order != sorted(inner.order):
            self.to_inputs = arranging(inner.order)
            self.inner = None if inner.parts[0] is self.model else inner

    def offer(self, container: Container) -> None:
        self.containers = ("pandas",) if container == "pandas" else (container, "pandas")

    def contained(self, frame: pd.DataFrame) -> Any:
        """What the model is given."""
        frame = self.shown(frame)
        table = to_container(frame if self.to_inputs is None else self.to_inputs(frame), self.containers[0])
        if isinstance(table, np.ndarray) and table.dtype.kind == "O":
            return np.where(pd.isna(table), np.nan, table)  # pd.NA does not convert to a float.
        return table

    @abstractmethod
    def scores(self, frame: pd.DataFrame) -> Any: ...

    def labels(self, frame: pd.DataFrame) -> Any:
        raise NotImplementedError

    def scores_and_labels(self, frame: pd.DataFrame) -> tuple[Any, Any]:
        raise NotImplementedError

    def inspect(self, frame: pd.DataFrame, target: Any) -> Head:
        raise NotImplementedError

    def use(self, head: Head) -> None:
        raise NotImplementedError

    def differentiable(self, decoder: OutputDecoder) -> "Callable[[Tensor], Tensor] | None":
        """The decoder's margin as a function of a tensor, if the model passes gradients."""
        return None


def classes_of(model: Any) -> list[Any] | None:
    classes = getattr(model, "classes_", None)
    if classes is None or not len(classes):
        return None
    if np.ndim(classes[0]):
        raise several_labels()
    labels: list[Any] = np.asarray(classes).tolist()
    return labels


def not_fitted(model: Any) -> ModelError:
    return ModelError(f"The model ({type(model).__name__}) is not fitted. Call its fit method first.")


def check_fitted(model: Any) -> None:
    """For a booster's wrapper. Any other estimator says so itself when it is called."""
    if hasattr(model, "__sklearn_is_fitted__") and not model.__sklearn_is_fitted__():
        raise not_fitted(model)
