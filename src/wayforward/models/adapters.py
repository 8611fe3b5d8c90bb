"""One interface over the kinds of model that users bring."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from wayforward.errors import ModelError, listing
from wayforward.tables.schema import Schema

if TYPE_CHECKING:
    from torch import Tensor

    from wayforward.models.reading import Reader


class Output(StrEnum):
    """What `Adapter.scores` returns."""

    PROBABILITIES = "probabilities"
    """One column a class."""
    LOGITS = "logits"
    """One column a class, which a softmax turns into probabilities."""
    DECISIONS = "decisions"
    """One column a class, on any scale; or for two classes, one value that favours the second."""
    PLAIN = "plain"
    """One value a row: a score if the target is a cutoff, and a label otherwise."""


class Meaning(StrEnum):
    """What a network's own output is."""

    LOGITS = "logits"
    PROBABILITIES = "probabilities"
    LOG_PROBABILITY = "log_probability"
    PLAIN = "plain"


class Head(BaseModel):
    """What the training rows showed about a network's output. It is saved, since other rows could mislead."""

    width: int
    meaning: Meaning
    differentiable: bool


class Adapter(ABC):
    """Takes frames in the training table's columns and dtypes."""

    model: Any
    output: Output
    classes: list[Any] | None = None
    decides: bool = False
    """Whether `labels` is a call of its own, which may disagree with the highest score."""
    needs_head: bool = False
    """Whether `output` and `classes` are unknown until `use` is given what `inspect` found."""

    @abstractmethod
    def scores(self, frame: pd.DataFrame) -> Any: ...

    def labels(self, frame: pd.DataFrame) -> Any:
        raise NotImplementedError

    def inspect(self, frame: pd.DataFrame, *, plain: bool) -> Head:
        """With `plain`, a single output is a score to be taken as it is."""
        raise NotImplementedError

    def use(self, head: Head) -> None:
        raise NotImplementedError

    def differentiable(self, reader: "Reader") -> "Callable[[Tensor], Tensor] | None":
        """The reader's margin as a function of a tensor, if the model passes gradients."""
        return None


class FunctionAdapter(Adapter):
    def __init__(self, model: Callable[[pd.DataFrame], Any]) -> None:
        self.model = model
        self.output = Output.PLAIN

    def scores(self, frame: pd.DataFrame) -> Any:
        return self.model(frame)


class EstimatorAdapter(Adapter):
    """Anything with scikit-learn's methods."""

    def __init__(self, model: Any, schema: Schema) -> None:
        _check_fitted(model)
        self.model = model
        self._columns = _fitted_columns(model, schema)
        classes = getattr(model, "classes_", None)
        self.classes = None if classes is None else np.asarray(classes).tolist()
        if hasattr(model, "predict_proba"):
            self.output, self._score = Output.PROBABILITIES, model.predict_proba
        elif hasattr(model, "decision_function") and self.classes is not None:
            self.output, self._score = Output.DECISIONS, model.decision_function
        else:
            self.output, self._score = Output.PLAIN, model.predict
        self.decides = self.output is not Output.PLAIN and hasattr(model, "predict")

    def _input(self, frame: pd.DataFrame) -> Any:
        return frame if self._columns is None else frame[self._columns]

    def scores(self, frame: pd.DataFrame) -> Any:
        return self._score(self._input(frame))

    def labels(self, frame: pd.DataFrame) -> Any:
        return self.model.predict(self._input(frame))


def _check_fitted(model: Any) -> None:
    if not hasattr(model, "__sklearn_tags__") and not hasattr(model, "get_params"):
        return
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise ModelError(
            f"The model ({type(model).__name__}) is not fitted. Call its fit method first."
        ) from None
    except (TypeError, AttributeError):
        pass  # Not scikit-learn's own kind of estimator: the first call will tell.


def _fitted_columns(model: Any, schema: Schema) -> list[int | str] | None:
    """The model's own column order, where it differs from the table's."""
    names = getattr(model, "feature_names_in_", None)
    if names is None or list(names) == schema.column_names:
        return None
    present = {str(name): name for name in schema.column_names}
    if missing := [name for name in names if name not in present]:
        raise ModelError(
            f"The training table lacks columns that the model was fitted on: {listing(missing)}."
        )
    if extra := [name for name in present if name not in set(names)]:
        raise ModelError(
            f"The training table has columns that the model was not fitted on: {listing(extra)}. "
            "Drop them; on the command line, name the label column with --label."
        )
    return [present[name] for name in names]


def _is_torch_module(model: Any) -> bool:
    torch = sys.modules.get("torch")  # Nobody has a module without having imported torch.
    if torch is None or not isinstance(model, torch.nn.Module):
        return False
    # One with no forward of its own can only be meant to be called through predict.
    return getattr(getattr(model, "forward", None), "__func__", None) is not torch.nn.Module.forward


def adapt(model: Any, schema: Schema) -> Adapter:
    if isinstance(model, type):
        raise ModelError(f"The model is the class {model.__name__}, not a fitted instance of it.")
    if _is_torch_module(model):
        from wayforward.models.torch_modules import ModuleAdapter

        return ModuleAdapter(model, schema)
    if hasattr(model, "predict") or hasattr(model, "predict_proba"):
        return EstimatorAdapter(model, schema)
    if callable(model):
        return FunctionAdapter(model)
    raise ModelError(
        f"The model is a {type(model).__name__}. Pass a fitted model with a predict method, "
        "or a function from a DataFrame to one score a row."
    )
