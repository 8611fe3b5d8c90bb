"""Anything with scikit-learn's methods: its own estimators and pipelines, and look-alikes."""

import copy
import sys
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import ModelError
from wayforward.models.adapters import Adapter, Output
from wayforward.models.columns import by_position, model_order
from wayforward.tables.schema import Schema


class EstimatorAdapter(Adapter):
    def __init__(self, model: Any, schema: Schema) -> None:
        check_fitted(model)
        self.model = model
        self.classes = classes_of(model)
        self.output, self._method = _scoring(model, self.classes)
        self._score = getattr(model, self._method)
        self.decides = self.output is not Output.PLAIN and hasattr(model, "predict")
        self.answers_both = _is_plain_pipeline(model)
        self._order: list[int] | None = None
        self._names: list[str] | None = None
        if (names := getattr(model, "feature_names_in_", None)) is not None:
            self._match_names(list(names), schema)
        elif isinstance(width := getattr(model, "n_features_in_", None), int | np.integer) and width > 0:
            by_position(int(width), schema)
            # It was fitted on an array or on integer names, and would warn about any other names.
            numbered = all(isinstance(name, int) for name in schema.column_names)
            self.offer(schema.container if numbered else "numpy")
        else:
            self.offer(schema.container)

    def _match_names(self, names: list[str], schema: Schema) -> None:
        order = model_order(names, schema)
        self._order = None if order == sorted(order) else order
        if not all(isinstance(name, str) for name in schema.column_names):
            self._names = names
        self.offer("pandas" if schema.container == "numpy" else schema.container)

    def _input(self, frame: pd.DataFrame) -> Any:
        frame = frame if self._order is None else frame.iloc[:, self._order]
        return self.contained(frame if self._names is None else frame.set_axis(self._names, axis=1))

    def scores(self, frame: pd.DataFrame) -> Any:
        return self._score(self._input(frame))

    def labels(self, frame: pd.DataFrame) -> Any:
        return self.model.predict(self._input(frame))

    def scores_and_labels(self, frame: pd.DataFrame) -> tuple[Any, Any]:
        """Preprocessing is most of a pipeline's time, so it is done once for both."""
        prepared, last = self._input(frame), self.model[-1]
        for _, step in self.model.steps[:-1]:
            prepared = prepared if step in (None, "passthrough") else step.transform(prepared)
        # A copy, since the last step may change its input in place.
        return getattr(last, self._method)(copy.deepcopy(prepared)), last.predict(prepared)


def _is_plain_pipeline(model: Any) -> bool:
    """scikit-learn's own class, with none of its methods replaced."""
    module = sys.modules.get("sklearn.pipeline")
    return (
        module is not None and type(model) is module.Pipeline and not any(map(callable, vars(model).values()))
    )


def _scoring(model: Any, classes: list[Any] | None) -> tuple[Output, str]:
    if hasattr(model, "predict_proba"):
        return Output.PROBABILITIES, "predict_proba"
    by_class = classes is not None and not (len(classes) > 2 and _scores_pairs(model))
    if hasattr(model, "decision_function") and (by_class or not hasattr(model, "predict")):
        return Output.DECISIONS, "decision_function"
    return Output.PLAIN, "predict"


def _scores_pairs(model: Any) -> bool:
    """An SVC can score each pair of classes, which for three classes has the shape of a score for each."""
    if hasattr(model, "best_estimator_"):
        return _scores_pairs(model.best_estimator_)
    if isinstance(steps := getattr(model, "steps", None), list):
        return _scores_pairs(steps[-1][1])
    return getattr(model, "decision_function_shape", None) == "ovo"


def classes_of(model: Any) -> list[Any] | None:
    classes = getattr(model, "classes_", None)
    if classes is None or not len(classes):
        return None
    if np.ndim(classes[0]):
        raise ModelError(
            "The model predicts several labels at once. Wrap it in a function that returns the one that "
            "matters; on the command line, name that function with --model module:function."
        )
    labels: list[Any] = np.asarray(classes).tolist()
    return labels


def not_fitted(model: Any) -> ModelError:
    return ModelError(f"The model ({type(model).__name__}) is not fitted. Call its fit method first.")


def check_fitted(model: Any) -> None:
    if not hasattr(model, "__sklearn_tags__") and not hasattr(model, "get_params"):
        return
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise not_fitted(model) from None
    except (TypeError, AttributeError):
        pass  # Not scikit-learn's own kind of estimator: the first call will tell.
