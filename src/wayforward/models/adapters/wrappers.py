"""Looking through pipelines, searches, calibrators and users' own classes to the models that they hold."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from types import FunctionType, MethodType, ModuleType
from typing import Any

import pandas as pd

from wayforward.tables.schema import Schema

# As scikit-learn, XGBoost, CatBoost and LightGBM call them.
_NAMES = ("feature_names_in_", "feature_names", "feature_names_", "feature_name")
_LABELLED = pd.Series | pd.DataFrame
BOOSTERS = {
    "xgboost": "xgboost_models:XGBoostAdapter",
    "lightgbm": "lightgbm_models:LightGBMAdapter",
    "catboost": "catboost_models:CatBoostAdapter",
}
_MOST_PARTS = 2_000
_MOST_OF_A_PART = 64
_DATA = {"builtins", "numpy", "pandas", "polars", "pyarrow", "scipy"}


def adapter_for(model: Any, adapters: Mapping[str, str]) -> Callable[[Any, Schema], Any] | None:
    """The adapter of the model's library, or None. Each is imported only for a model of its own."""
    libraries = libraries_of(model) if hasattr(model, "predict") or hasattr(model, "run") else set()
    names = (name for library, name in adapters.items() if library in libraries)
    return next((resolve_name(f"wayforward.models.adapters.{name}") for name in names), None)


def libraries_of(model: Any) -> set[str]:
    """The packages that the model's class and its bases come from, found without importing any."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def unwrapped(model: Any) -> Any:
    """The innermost model that is known to get the very table that this one is given."""
    kind = type(model).__name__ if type(model).__module__.startswith("sklearn.") else ""
    inner = None
    if kind.endswith("SearchCV"):
        inner = getattr(model, "best_estimator_", None)
    elif kind == "Pipeline" and all(step in (None, "passthrough") for _, step in model.steps[:-1]):
        inner = model.steps[-1][1]
    elif kind == "CalibratedClassifierCV" and hasattr(model, "calibrated_classifiers_"):
        inner = model.calibrated_classifiers_[0].estimator
    elif kind in ("FixedThresholdClassifier", "TunedThresholdClassifierCV", "FrozenEstimator"):
        inner = vars(model).get("estimator_", model.estimator)
    return model if inner is None else unwrapped(inner)


def parts_of(model: Any) -> Iterator[Any]:
    """The model and all that it holds, outermost first. A function's variables are its own business."""
    waiting, seen = deque([model]), {id(model): model}
    while waiting:
        yield (part := waiting.popleft())
        for held in held_by(part)[:_MOST_OF_A_PART]:
            if id(held) not in seen and len(seen) < _MOST_PARTS and _may_hold_a_model(held):
                seen[id(held)] = held
                waiting.append(held)


def _may_hold_a_model(part: Any) -> bool:
    if isinstance(part, list | tuple | dict | MethodType):
        return True
    is_code = isinstance(part, type | FunctionType | ModuleType)
    return not is_code and type(part).__module__.partition(".")[0] not in _DATA


def held_by(part: Any) -> list[Any]:
    if isinstance(part, MethodType):
        return [part.__self__]
    if isinstance(part, partial):
        return [part.func, *part.args, *part.keywords.values()]
    if isinstance(part, list | tuple | dict):
        return list(part.values() if isinstance(part, dict) else part)
    return list(getattr(part, "__dict__", {}).values())


def names_of(part: Any) -> list[str]:
    """The column names that it remembers from training."""
    if "statsmodels" in libraries_of(part) and isinstance(fitted := getattr(part, "params", None), _LABELLED):
        return [str(name) for name in fitted.index]
    for attribute in _NAMES:
        with suppress(Exception):  # A part that is not fitted may raise anything.
            stored = getattr(part, attribute)
            return [str(name) for name in (stored() if callable(stored) else stored)]
    return []
