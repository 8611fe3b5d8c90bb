"""Which adapter a gradient-boosted model needs. Each library is imported only for a model of its own."""

from collections.abc import Callable
from typing import Any

from wayforward.models.adapters.base import Adapter
from wayforward.models.adapters.wrappers import libraries_of
from wayforward.tables.schema import Schema


def booster_adapter(model: Any) -> Callable[[Any, Schema], Adapter] | None:
    libraries = libraries_of(model) if hasattr(model, "predict") else set()
    if "xgboost" in libraries:
        from wayforward.models.adapters.xgboost_models import XGBoostAdapter

        return XGBoostAdapter
    if "lightgbm" in libraries:
        from wayforward.models.adapters.lightgbm_models import LightGBMAdapter

        return LightGBMAdapter
    if "catboost" in libraries:
        from wayforward.models.adapters.catboost_models import CatBoostAdapter

        return CatBoostAdapter
    return None
