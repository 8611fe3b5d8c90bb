"""The names and levels that a model remembers from its training, which settle how a file spells them."""

from collections.abc import Iterator
from typing import Any

from wayforward.tables.reading import Vocabulary

# As scikit-learn, XGBoost, CatBoost and LightGBM call them.
_NAMES = ("feature_names_in_", "feature_names", "feature_names_", "feature_name")
_WRAPPED = ("best_estimator_", "estimator_", "estimator")
_DEEPEST = 8


def model_vocabulary(model: Any) -> Vocabulary:
    names = _names(model)
    levels: dict[str, list[str]] = {}
    for name, categories in _categories(model, names, _DEEPEST):
        if name in names:
            levels.setdefault(name, [str(level) for level in categories if isinstance(level, str)])
    return Vocabulary(_as_in_training(model, names), levels)


def _as_in_training(model: Any, names: list[str]) -> list[str]:
    """LightGBM puts underscores for spaces, so its names may not be the table's."""
    is_lightgbm = type(model).__module__.startswith("lightgbm")
    return [name for name in names if not (is_lightgbm and "_" in name)]


def _names(model: Any) -> list[str]:
    for attribute in _NAMES:
        names = getattr(model, attribute, None)
        if names is not None:
            return [str(name) for name in (names() if callable(names) else names)]
    return []


def _categories(step: Any, columns: list[str], depth: int) -> Iterator[tuple[str, Any]]:
    """What the encoders inside a scikit-learn model learned. An imputer before one hides the names."""
    if not depth:
        return
    columns = _names(step) or columns
    if len(categories := getattr(step, "categories_", ())) == len(columns):
        yield from zip(columns, categories, strict=True)
    for _, inner, chosen in getattr(step, "transformers_", ()):
        yield from _categories(inner, list(map(str, chosen)) if isinstance(chosen, list) else [], depth - 1)
    parts = [inner for _, inner in getattr(step, "steps", ())] if hasattr(step, "named_steps") else []
    for inner in [*parts, *(getattr(step, name) for name in _WRAPPED if hasattr(step, name))]:
        yield from _categories(inner, columns, depth - 1)
