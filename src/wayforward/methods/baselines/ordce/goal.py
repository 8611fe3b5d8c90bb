"""The user's classifier and target, as a score that the program has to reach."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from wayforward.arrays import Bools, Floats
from wayforward.errors import ModelError, quoted
from wayforward.methods.baselines.ordce.scorers import Forest, Linear, Network, Scorer
from wayforward.models.decoder import Output, OutputDecoder

_CERTAIN = 40.0  # Log-odds beyond which a probability rounds to 1.
_TIE = 1e-9
_AGREEMENT = 1e-4  # Wide enough for a model in float32.
_SUPPORTED = (
    "OrdCE writes the model out as constraints, so it takes only scikit-learn's linear classifiers, "
    "decision trees, random forests and MLPClassifiers with one hidden ReLU layer, for two classes"
)


@dataclass(frozen=True)
class Goal:
    scorer: Scorer
    least: float
    ties: bool
    """Whether a score of exactly `least` is a yes."""

    def met(self, scores: Floats) -> Bools:
        return scores >= self.least + (0.0 if self.ties else _TIE)


def read_goal(estimator: Any, decoder: OutputDecoder) -> Goal:
    _check_supported(estimator)
    cutoff = decoder.cutoff
    sign = 1 if cutoff is None else cutoff.sign
    if isinstance(estimator, DecisionTreeClassifier | RandomForestClassifier | ExtraTreesClassifier):
        forest = Forest(getattr(estimator, "estimators_", [estimator]), decoder.column, sign)
        return Goal(forest, sign * (0.5 if cutoff is None else cutoff.value), ties=cutoff is not None)
    least = 0.0 if cutoff is None else cutoff.value
    if cutoff is not None and decoder.output is Output.PROBABILITIES:
        least = float(np.clip(logit(least), -_CERTAIN, _CERTAIN))
    scorer = _decision_function(estimator, sign if decoder.column == 1 else -sign)
    return Goal(scorer, sign * least, ties=cutoff is not None)


def check_cutoff(goal: Goal, decoder: OutputDecoder, inputs: Floats, scores: Floats) -> None:
    """A cutoff on a probability was read as one on log-odds, which holds only for a logistic link."""
    if (
        decoder.cutoff is None
        or decoder.output is not Output.PROBABILITIES
        or isinstance(goal.scorer, Forest)
    ):
        return
    if not np.allclose(expit(decoder.cutoff.sign * goal.scorer(inputs)), scores, rtol=0, atol=_AGREEMENT):
        raise ModelError(
            "OrdCE cannot use a cutoff with this model, whose probabilities are not the logistic function "
            "of its decision values. Make a class the target."
        )


def _check_supported(estimator: Any) -> None:
    name = type(estimator).__name__
    others = DecisionTreeClassifier | RandomForestClassifier | ExtraTreesClassifier | MLPClassifier
    if not (isinstance(estimator, others) or _is_linear(estimator)):
        raise ModelError(f"{_SUPPORTED}. This model is a {name}.")
    if len(estimator.classes_) != 2:
        raise ModelError(f"{_SUPPORTED}. This {name} has {len(estimator.classes_)} classes.")
    if isinstance(estimator, MLPClassifier):
        if (n_hidden := len(estimator.coefs_) - 1) != 1:
            raise ModelError(f"{_SUPPORTED}. This {name} has {n_hidden} hidden layers.")
        if estimator.activation != "relu":
            raise ModelError(f"{_SUPPORTED}. This {name} uses {quoted(estimator.activation)}.")


def _is_linear(estimator: Any) -> bool:
    # The base class of the linear classifiers is private, so they are known by their package.
    in_package = any(kind.__module__.startswith("sklearn.linear_model") for kind in type(estimator).__mro__)
    return (in_package or isinstance(estimator, LinearSVC | LinearDiscriminantAnalysis)) and bool(
        is_classifier(estimator)
    )


def _decision_function(estimator: Any, sign: int) -> Scorer:
    if isinstance(estimator, MLPClassifier):
        output = _linear(estimator.coefs_[1], estimator.intercepts_[1], sign)
        return Network(_dense(estimator.coefs_[0]), _dense(estimator.intercepts_[0]), output)
    return _linear(estimator.coef_, estimator.intercept_, sign)


def _linear(weights: Any, bias: Any, sign: int) -> Linear:
    return Linear(sign * _dense(weights).ravel(), sign * _dense(bias).item())


def _dense(array: Any) -> Floats:
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array, dtype=np.float64)
