"""What a model says of how a file should spell its cells: the words that it remembers, and its scores."""

import logging
import sys
import warnings
from collections import deque
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.errors import ModelError
from wayforward.files.source import Vocabulary
from wayforward.models.adapters.choice import adapt
from wayforward.models.adapters.wrappers import held_by, names_of
from wayforward.models.target_model import TargetModel
from wayforward.rules.spec import Rules
from wayforward.service.logs import handled_by, model_log
from wayforward.tables.inference import infer_schema

_MOST_PARTS = 100_000
_TRIAL_ROWS = 8


def model_vocabulary(model: Any) -> Vocabulary:
    names = names_of(model)
    levels: dict[str, list[str]] = {}
    unplaced = []
    for part, columns in _parts(model, names):
        for name, categories in _categories(part, columns):
            words = [str(level) for level in categories if isinstance(level, str)]
            if name is not None and (name in names or not names):
                levels[name] = list(dict.fromkeys([*levels.get(name, ()), *words]))
            elif words:
                unplaced.append(words)
    return Vocabulary(_as_in_training(model, names), levels, unplaced)


def model_scores(model: Any, target: Any, rules: Rules, rows: pd.DataFrame) -> Floats:
    """With NaN where the model has no answer. If that is its own fault, fitting says so afterwards."""

    def scores(frame: pd.DataFrame) -> Floats:
        found, _ = target_model.score(lambda at: frame.take(at).reset_index(drop=True), len(frame), ask=True)
        return found.score

    try:
        with warnings.catch_warnings(action="ignore"), handled_by(logging.NullHandler(), model_log):
            schema = infer_schema(rows, Rules(context=tuple(name for name in rules.context if name in rows)))
            target_model = TargetModel(adapt(model, schema), target)
            target_model.check_cutoffs(schema)
            # A model that refuses a spelling would be asked about every row on its own.
            if not np.isnan(scores(rows.iloc[:: max(1, len(rows) // _TRIAL_ROWS)])).all():
                return scores(rows)
    except ModelError:
        pass
    return np.full(len(rows), np.nan)


def _as_in_training(model: Any, names: list[str]) -> list[str]:
    """LightGBM puts underscores for spaces, so its names may not be the table's."""
    is_lightgbm = type(model).__module__.startswith("lightgbm")
    return [name for name in names if not (is_lightgbm and "_" in name)]


def _parts(model: Any, names: list[str]) -> Iterator[tuple[Any, list[str]]]:
    """The model and all that it holds, each with the columns that it is given. An imputer hides the names."""
    waiting, seen = deque([(model, names)]), set[int]()
    while waiting and len(seen) < _MOST_PARTS:
        part, columns = waiting.popleft()
        if id(part) in seen or isinstance(part, str | int | float | type | ModuleType | pd.DataFrame):
            continue
        seen.add(id(part))
        own = getattr(part, "__dict__", {})
        columns = list(map(str, own.get("feature_names_in_", columns)))
        yield part, columns
        if "transformers_" in own:
            for _, inner, chosen in own["transformers_"]:
                waiting.append((inner, list(map(str, chosen)) if isinstance(chosen, list) else []))
        else:
            waiting.extend((inner, columns) for inner in held_by(part))


def _categories(part: Any, columns: list[str]) -> Iterator[tuple[str | None, Any]]:
    """The levels of each column, with its name where that is known."""
    if _is_booster(part, "lightgbm"):
        yield from ((None, levels) for levels in part.pandas_categorical or ())
    elif _is_booster(part, "xgboost"):
        yield from _xgboost_categories(part)
    elif isinstance(lists := getattr(part, "__dict__", {}).get("categories_"), list):
        names = columns if len(columns) == len(lists) else [None] * len(lists)
        yield from ((name, levels) for name, levels in zip(names, lists, strict=True) if np.iterable(levels))


def _is_booster(part: Any, library: str) -> bool:
    return library in sys.modules and isinstance(part, sys.modules[library].Booster)


def _xgboost_categories(booster: Any) -> list[tuple[str | None, Any]]:
    from wayforward.models.adapters.xgboost_models import stored_categories

    names = booster.feature_names
    return [(names[at] if names else None, levels) for at, levels in stored_categories(booster).items()]
