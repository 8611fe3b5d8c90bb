"""XGBoost's scikit-learn wrappers and its native booster. Imported only when the user's model is one."""

import json
import math
import re
from pathlib import Path
from typing import Any

import pandas as pd
import xgboost

from wayforward.errors import ModelError, quoted
from wayforward.models.adapters import boosting
from wayforward.models.adapters.base import Adapter, check_fitted, classes_of
from wayforward.models.adapters.columns import by_position, model_order
from wayforward.models.decoder import Output, several_labels
from wayforward.tables.cells import level_text
from wayforward.tables.schema import Schema

_OUTPUTS = {
    "binary:logistic": Output.PROBABILITIES,
    "multi:softprob": Output.PROBABILITIES,
    "binary:logitraw": Output.LOGITS,
    "multi:softmax": Output.LOGITS,
    "binary:hinge": Output.DECISIONS,
}
_WRAPPERS = {
    "classifier": xgboost.XGBClassifier,
    "regressor": xgboost.XGBRegressor,
    "ranker": xgboost.XGBRanker,
    None: xgboost.XGBModel,
}
_MISSING = "missing"
"""The booster's attribute by which its owner says which value it takes for missing."""
_UNKNOWN = "unknown"
_USUAL_CODE = re.compile(r"-99+")


class XGBoostAdapter(Adapter):
    def __init__(self, model: Any, schema: Schema) -> None:
        check_fitted(model)
        self.model = model
        self._native = isinstance(model, xgboost.Booster)
        booster = model if self._native else model.get_booster()
        self.to_inputs = _inputs(booster, schema)
        if self._native or booster.attr(_MISSING) == _UNKNOWN:
            self._missing = _missing_value(booster, schema)
        learner = json.loads(booster.save_config())["learner"]
        objective, n_classes = learner["objective"]["name"], int(learner["learner_model_param"]["num_class"])
        if int(learner["learner_model_param"]["num_target"]) > 1:
            raise several_labels()
        if self._native:
            self.output = _OUTPUTS.get(objective, Output.LOGITS if n_classes > 1 else Output.PLAIN)
            self.classes = None if self.output is Output.PLAIN else list(range(max(n_classes, 2)))
        elif hasattr(model, "predict_proba"):
            # Under a raw-margin objective, predict_proba returns margins as if they were probabilities.
            self.output = _OUTPUTS.get(objective, Output.PROBABILITIES)
            self.classes, self.decides = classes_of(model), True
        else:
            self.output = Output.PLAIN

    def scores(self, frame: pd.DataFrame) -> Any:
        rows = self.contained(frame)
        if self._native:
            rows = xgboost.DMatrix(rows, missing=self._missing, enable_categorical=True)
        elif self.output is Output.PROBABILITIES:
            return self.model.predict_proba(rows)
        answer = self.model.predict(rows, output_margin=self.output in (Output.LOGITS, Output.DECISIONS))
        return boosting.as_logits(answer) if self.output is Output.LOGITS else answer

    def labels(self, frame: pd.DataFrame) -> Any:
        labels = self.model.predict(self.contained(frame))
        # With two classes under multi:softprob, predict gives a flag for each.
        return labels.argmax(axis=1) if labels.ndim == 2 else labels


def _missing_value(booster: Any, schema: Schema) -> float:
    """A booster and its file forget the `missing=` of training, which matters if the table has a code."""
    if (told := booster.attr(_MISSING)) not in (None, _UNKNOWN):
        return _number(told)
    for feature in schema.features:
        codes = [code for code in feature.special if not isinstance(code, str)]
        codes += [feature.low] if _USUAL_CODE.fullmatch(level_text(feature.low)) else []
        if codes:
            code = level_text(codes[0])
            raise ModelError(
                f"{quoted(feature.name)} has the code {code}, and an XGBoost booster or file does not record "
                f"whether it was trained with missing={code}. Say so with "
                f'booster.set_attr(missing="{code}"), or missing="nan" if codes are numbers to it; '
                "for a file, before saving."
            )
    return math.nan


def _number(told: str) -> float:
    try:
        return float(told)
    except ValueError:
        raise ModelError(f"The booster's attribute missing is {quoted(told)}, not a number.") from None


def _inputs(booster: Any, schema: Schema) -> boosting.Inputs:
    names = booster.feature_names
    order = model_order(names, schema) if names else by_position(booster.num_features(), schema)
    stored = stored_categories(booster)
    converters: dict[int, boosting.Converter] = {}
    for at, kind in enumerate(booster.feature_types or ()):
        column = schema.columns[order[at]]
        if kind != "c":
            continue
        if at in stored:
            converters[at] = boosting.AsCategory(stored[at], strict=True)
        elif boosting.is_categorical(column):
            converters[at] = pd.Series  # It reads codes, and frames come with the training table's own list.
        elif names or boosting.holds_text(schema, order[at]):
            raise boosting.unknown_categories(
                f"The XGBoost model reads {quoted(column.name)} by category codes, and does not say which "
                "level has which."
            )
    return boosting.Inputs(order, names or [f"f{at}" for at in order], converters)


def stored_categories(booster: Any) -> dict[int, pd.Index]:
    """Models trained before 3.1 store none, and lists with letters outside ASCII cannot be read back."""
    try:
        lists = booster.get_categories(export_to_arrow=True).to_arrow() or ()
        return {
            at: pd.Index(levels.to_pylist() if "string" in str(levels.type) else levels.to_numpy())
            for at, (_, levels) in enumerate(lists)
            if levels is not None and len(levels)
        }
    except (AttributeError, ValueError):
        return {}


def load(path: Path) -> Any:
    contents = bytearray(path.read_bytes())  # Given a path, XGBoost would go by its extension.
    booster = xgboost.Booster(model_file=contents)
    if (written_by := booster.attr("scikit_learn")) is None:
        return booster
    # A wrapper stops at its best iteration and a booster does not, so the file comes back as what it was.
    told = booster.attr(_MISSING)
    wrapper = _WRAPPERS[json.loads(written_by).get("_estimator_type")]
    model = wrapper(enable_categorical=True, missing=math.nan if told is None else _number(told))
    model.load_model(contents)
    model.get_booster().set_attr(**{_MISSING: told or _UNKNOWN})
    return model
