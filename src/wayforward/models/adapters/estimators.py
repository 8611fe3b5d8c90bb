"""Anything with scikit-learn's methods: its own estimators and pipelines, and look-alikes."""

import copy
import sys
from typing import Any

import numpy as np
import pandas as pd

from wayforward.models.adapters.base import Head, Meaning, are_probabilities, classes_of
from wayforward.models.adapters.columns import absent_from, arranging, by_position, inner_order, model_order
from wayforward.models.adapters.undeclared import Undeclared, by_class
from wayforward.models.adapters.wrappers import BOOSTERS, adapter_for, unwrapped
from wayforward.models.decoder import Output, several_labels
from wayforward.models.target import Cutoff
from wayforward.tables.schema import Schema


class EstimatorAdapter(Undeclared):
    """One that has scores and lists its classes needs no head."""

    def __init__(self, model: Any, schema: Schema) -> None:
        self.model = model
        self.classes = classes_of(model)
        self.output, self._method = _scoring(model, self.classes)
        self._score = getattr(model, self._method)
        self.decides = self.has_labels = self._method != "predict" and hasattr(model, "predict")
        self.needs_head = self.classes is None or self._method == "predict"
        self.answers_both = _is_plain_pipeline(model)
        self._match_columns(schema)

    def _names(self) -> list[str] | None:
        """The columns that the model is sure to take."""
        names = getattr(self.model, "feature_names_in_", None)
        return None if names is None else [str(name) for name in names]

    def _match_columns(self, schema: Schema) -> None:
        by_name = "pandas" if schema.container == "numpy" else schema.container
        width = getattr(self.model, "n_features_in_", None)
        if (inner := unwrapped(self.model)) is not self.model and (booster := adapter_for(inner, BOOSTERS)):
            self.to_inputs = booster(inner, schema).to_inputs
        elif (names := self._names()) is not None:
            self.absent = absent_from(schema, names)
            names = [name for name in names if name not in self.absent]
            named = all(isinstance(name, str) for name in schema.column_names)
            self.to_inputs = arranging(model_order(names, schema), None if named else names)
            self.offer(by_name)
        elif (named_part := inner_order(self.model, schema)) is not None:
            self.suggest(named_part)
            self.offer(by_name)
        elif isinstance(width, int | np.integer) and width > 0:
            by_position(int(width), schema)
            # If it was fitted on an array or on integer names, it would warn about any other names.
            self.may_read_names = not all(isinstance(name, int) for name in schema.column_names)
            self.offer("numpy" if self.may_read_names else schema.container)
        else:
            self.offer(schema.container)

    def inspect(self, frame: pd.DataFrame, target: Any) -> Head:
        head = super().inspect(frame, target)
        listed = classes_of(self.model)
        if listed is not None and head.meaning is Meaning.PROBABILITIES and len(listed) == head.width:
            return head.model_copy(update={"classes": listed})
        return head

    def _meaning(self, table: Any, wanted: Any) -> Meaning:
        if self._method == "predict_proba":
            return Meaning.PROBABILITIES
        if self._method == "decision_function":
            return Meaning.PLAIN if not wanted and table.shape[1] == 1 else Meaning.DECISIONS
        if table.shape[1] > 1 and not are_probabilities(table):
            raise several_labels()
        return super()._meaning(table, wanted)

    def _without_a_column(self, target: Any, head: Head) -> Head:
        """With no classes listed, a cutoff may name a column by its number."""
        if isinstance(target, Cutoff):
            return head.model_copy(update={"classes": None})
        return super()._without_a_column(target, head)

    def answer(self, frame: pd.DataFrame) -> Any:
        answer = self._score(self.contained(frame))
        return by_class(answer, self.classes) if _is_named_after(answer, self.classes) else answer

    def labels(self, frame: pd.DataFrame) -> Any:
        return self.model.predict(self.contained(frame))

    def scores_and_labels(self, frame: pd.DataFrame) -> tuple[Any, Any]:
        """Preprocessing is most of a pipeline's time, so it is done once for both."""
        prepared, last = self.contained(frame), self.model[-1]
        for _, step in self.model.steps[:-1]:
            prepared = prepared if step in (None, "passthrough") else step.transform(prepared)
        # A copy, since the last step may change its input in place.
        return getattr(last, self._method)(copy.deepcopy(prepared)), last.predict(prepared)


def _is_named_after(answer: Any, classes: list[Any] | None) -> bool:
    """Numbered columns may be no more than a DataFrame's default."""
    if classes is None or not isinstance(answer, pd.DataFrame) or isinstance(answer.columns, pd.RangeIndex):
        return False
    return set(answer.columns) == set(classes)


def _is_plain_pipeline(model: Any) -> bool:
    """scikit-learn's own class, with none of its methods replaced."""
    module = sys.modules.get("sklearn.pipeline")
    return (
        module is not None and type(model) is module.Pipeline and not any(map(callable, vars(model).values()))
    )


def _scoring(model: Any, classes: list[Any] | None) -> tuple[Output, str]:
    if hasattr(model, "predict_proba"):
        return Output.PROBABILITIES, "predict_proba"
    by_pairs = classes is not None and len(classes) > 2 and _scores_pairs(model)
    if hasattr(model, "decision_function") and not (by_pairs and hasattr(model, "predict")):
        return Output.DECISIONS, "decision_function"
    return Output.PLAIN, "predict"


def _scores_pairs(model: Any) -> bool:
    """An SVC can score each pair of classes, which for three classes has the shape of a score for each."""
    model = unwrapped(model)
    if isinstance(steps := getattr(model, "steps", None), list):
        return _scores_pairs(steps[-1][1])
    return getattr(model, "decision_function_shape", None) == "ovo"
