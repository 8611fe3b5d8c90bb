"""One interface over the kinds of model that users bring."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from wayforward.errors import ModelError
from wayforward.tables.frames import to_container
from wayforward.tables.schema import Container, Level, Schema

if TYPE_CHECKING:
    from torch import Tensor

    from wayforward.models.reading import Reader

_SUM_TOLERANCE = 0.01  # Wide enough for a softmax in bfloat16.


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
    """What the output is, for a model that does not declare it."""

    LOGITS = "logits"
    PROBABILITIES = "probabilities"
    LOG_PROBABILITY = "log_probability"
    DECISIONS = "decisions"
    PLAIN = "plain"


class Head(BaseModel):
    """What the training rows showed about a model's output. It is saved, since other rows could mislead."""

    width: int
    meaning: Meaning
    differentiable: bool = False
    classes: list[Level] | None = None
    """The label of each column, where they are not simply numbered."""


def are_probabilities(table: Any) -> bool:
    table = table[~np.isnan(table).any(axis=1)]
    bounded = ((table >= -_SUM_TOLERANCE) & (table <= 1 + _SUM_TOLERANCE)).all()
    return bool(bounded and (np.abs(table.sum(axis=1) - 1) <= _SUM_TOLERANCE).all())


class Adapter(ABC):
    """Takes frames in the training table's columns and dtypes."""

    model: Any
    output: Output
    classes: list[Any] | None = None
    decides: bool = False
    """Whether `labels` is a call of its own, which may disagree with the highest score."""
    answers_both: bool = False
    """Whether there is a `scores_and_labels`, quicker than the two calls."""
    needs_head: bool = False
    """Whether `output` and `classes` are unknown until `use` is given what `inspect` found."""
    containers: tuple[Container, ...] = ("pandas",)
    """The kinds of table that the model may want, likeliest first. It is given the first."""

    def offer(self, container: Container) -> None:
        self.containers = ("pandas",) if container == "pandas" else (container, "pandas")

    def contained(self, frame: pd.DataFrame) -> Any:
        table = to_container(frame, self.containers[0])
        if isinstance(table, np.ndarray) and table.dtype.kind == "O":
            return np.where(pd.isna(table), np.nan, table)  # pd.NA does not convert to a float.
        return table

    @abstractmethod
    def scores(self, frame: pd.DataFrame) -> Any: ...

    def labels(self, frame: pd.DataFrame) -> Any:
        raise NotImplementedError

    def scores_and_labels(self, frame: pd.DataFrame) -> tuple[Any, Any]:
        raise NotImplementedError

    def inspect(self, frame: pd.DataFrame, *, plain: bool) -> Head:
        """With `plain`, a single output is a score to be taken as it is."""
        raise NotImplementedError

    def use(self, head: Head) -> None:
        raise NotImplementedError

    def differentiable(self, reader: "Reader") -> "Callable[[Tensor], Tensor] | None":
        """The reader's margin as a function of a tensor, if the model passes gradients."""
        return None


def _is_torch_module(model: Any) -> bool:
    torch = sys.modules.get("torch")  # Nobody has a module without having imported torch.
    if torch is None or not isinstance(model, torch.nn.Module):
        return False
    # One with no forward of its own can only be meant to be called through predict.
    return getattr(getattr(model, "forward", None), "__func__", None) is not torch.nn.Module.forward


def adapt(model: Any, schema: Schema) -> Adapter:
    from wayforward.models.estimators import EstimatorAdapter
    from wayforward.models.functions import FunctionAdapter

    if isinstance(model, type):
        raise ModelError(f"The model is the class {model.__name__}, not a fitted instance of it.")
    if adapter := _library_adapter(model):
        return adapter(model, schema)
    if any(hasattr(model, method) for method in ("predict", "predict_proba", "decision_function")):
        return EstimatorAdapter(model, schema)
    if callable(model):
        return FunctionAdapter(model, schema)
    advice = "Pass a fitted model with a predict method, or a function from a DataFrame to one score a row."
    if _libraries(model) & {"onnx"}:
        advice = "Pass an onnxruntime.InferenceSession of it; on the command line, name the .onnx file."
    raise ModelError(f"The model is a {type(model).__name__}. {advice}")


def _libraries(model: Any) -> set[str]:
    """The packages that the model's class and its bases come from, found without importing any."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def _library_adapter(model: Any) -> Callable[[Any, Schema], Adapter] | None:
    libraries = _libraries(model) if hasattr(model, "predict") or hasattr(model, "run") else set()
    if _is_torch_module(model):
        from wayforward.models.torch_modules import ModuleAdapter

        return ModuleAdapter
    if "xgboost" in libraries:
        from wayforward.models.xgboost_models import XGBoostAdapter

        return XGBoostAdapter
    if "lightgbm" in libraries:
        from wayforward.models.lightgbm_models import LightGBMAdapter

        return LightGBMAdapter
    if "catboost" in libraries:
        from wayforward.models.catboost_models import CatBoostAdapter

        return CatBoostAdapter
    if "onnxruntime" in libraries:
        from wayforward.models.onnx_models import OnnxAdapter

        return OnnxAdapter
    return None
