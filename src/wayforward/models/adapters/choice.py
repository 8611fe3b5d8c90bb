"""Which adapter a model needs."""

import sys
from typing import Any, cast

from wayforward.errors import ModelError
from wayforward.models.adapters.base import Adapter
from wayforward.models.adapters.estimators import EstimatorAdapter
from wayforward.models.adapters.undeclared import FunctionAdapter
from wayforward.models.adapters.wrappers import BOOSTERS, adapter_for, libraries_of
from wayforward.tables.schema import Schema

_BY_LIBRARY = {
    "statsmodels": "statsmodels_results:StatsmodelsAdapter",
    "onnxruntime": "onnx_models:OnnxAdapter",
} | BOOSTERS


def _is_torch_module(model: Any) -> bool:
    torch = sys.modules.get("torch")  # Nobody has a module without having imported torch.
    if torch is None or not isinstance(model, torch.nn.Module):
        return False
    # One with no forward of its own can only be meant to be called through predict.
    return getattr(getattr(model, "forward", None), "__func__", None) is not torch.nn.Module.forward


def adapt(model: Any, schema: Schema) -> Adapter:
    adapter = _adapter(model, schema.without_context())
    adapter.context = tuple(column.name for column in schema.columns if column.is_context)
    return adapter


def _adapter(model: Any, schema: Schema) -> Adapter:
    if isinstance(model, type):
        raise ModelError(f"The model is the class {model.__name__}, not a fitted instance of it.")
    if _is_torch_module(model):
        from wayforward.models.adapters.torch_modules import ModuleAdapter

        return ModuleAdapter(model, schema)
    if adapter := adapter_for(model, _BY_LIBRARY):
        return cast(Adapter, adapter(model, schema))
    if any(hasattr(model, method) for method in ("predict", "predict_proba", "decision_function")):
        return EstimatorAdapter(model, schema)
    if callable(model):
        return FunctionAdapter(model, schema)
    advice = "Pass a fitted model with a predict method, or a function from a DataFrame to one score a row."
    if libraries_of(model) & {"onnx"}:
        advice = "Pass an onnxruntime.InferenceSession of it; on the command line, name the .onnx file."
    raise ModelError(f"The model is a {type(model).__name__}. {advice}")
