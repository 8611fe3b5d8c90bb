"""LightGBM's scikit-learn wrappers and its native booster. Imported only when the user's model is one."""

import re
from pathlib import Path
from typing import Any

import lightgbm
import pandas as pd

from wayforward.models import boosting
from wayforward.models.adapters import Adapter, Output
from wayforward.models.columns import model_order
from wayforward.models.estimators import check_fitted, classes_of
from wayforward.tables.schema import Schema

_PROBABILITIES = ("binary", "cross_entropy", "multiclass", "multiclassova")


class LightGBMAdapter(Adapter):
    def __init__(self, model: Any, schema: Schema) -> None:
        check_fitted(model)
        self.model = model
        native = isinstance(model, lightgbm.Booster)
        booster = model if native else model.booster_
        text = booster.model_to_string(num_iteration=1)
        self._inputs = _inputs(booster, text, schema)
        width = booster.num_model_per_iteration()
        objective = _entry(r"objective=(\w+)", text)
        if not native:
            self.classes = classes_of(model)
        elif objective in _PROBABILITIES or width > 1:
            self.classes = list(range(max(width, 2)))
        if self.classes is None:
            self.output = Output.PLAIN
        elif objective in ("", "custom"):
            self.output = Output.LOGITS  # With the user's own objective, every method returns margins.
        else:
            self.output, self.decides = Output.PROBABILITIES, not native

    def scores(self, frame: pd.DataFrame) -> Any:
        rows = self._inputs(frame)
        if self.output is Output.LOGITS:
            return boosting.as_logits(self.model.predict(rows, raw_score=True))
        return self.model.predict_proba(rows) if self.decides else self.model.predict(rows)

    def labels(self, frame: pd.DataFrame) -> Any:
        return self.model.predict(self._inputs(frame))


def _entry(pattern: str, text: str) -> str:
    match = re.search(f"^{pattern}", text, re.MULTILINE)
    return match[1] if match else ""


def _inputs(booster: Any, text: str, schema: Schema) -> boosting.Inputs:
    names, lists = booster.feature_name(), booster.pandas_categorical or []
    order = model_order(names, schema)
    declared = {int(at) for at in re.findall(r"\d+", _entry(r"\[categorical_feature: ([\d,]*)\]", text))}
    owners = _owners(len(lists), declared, order, schema)
    converters = {
        at: boosting.as_category(levels, strict=False) for at, levels in zip(owners, lists, strict=True)
    }
    return boosting.Inputs(order, names, converters)


def _owners(n_lists: int, declared: set[int], order: list[int], schema: Schema) -> list[int]:
    """Which columns the model's category lists belong to: it keeps them in order, but without names.

    `declared` alone will not do, as it lacks ordered categoricals and may include plain integer columns.
    """
    text = {at for at, position in enumerate(order) if boosting.holds_text(schema, position)}
    typed = {at for at, position in enumerate(order) if boosting.is_categorical(schema.columns[position])}
    for columns in (text | typed, text | typed | declared, text | declared, text):
        if len(columns) == n_lists:
            return sorted(columns)
    raise boosting.unknown_categories(
        f"The LightGBM model was trained with {n_lists} categorical columns, but the training table has "
        f"{len(text | typed)} of text or categories."
    )


def load(path: Path) -> Any:
    # Read as text, since LightGBM finds its trees by byte offsets, which Windows line ends would shift.
    text = path.read_text(encoding="utf-8")
    if "\nend of trees" not in text:  # LightGBM would end the process.
        raise ValueError("the file is cut short")
    return lightgbm.Booster(model_str=text)
