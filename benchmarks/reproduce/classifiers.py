"""The classifiers to explain: each has one hidden ReLU layer, and is trained with Adam."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn


def train_pipeline(X: pd.DataFrame, y: pd.Series, hidden: int, seed: int) -> Pipeline:
    """For a table with categories."""
    numbers = list(X.select_dtypes("number"))
    encoder = make_column_transformer(
        (StandardScaler(), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(X.columns.drop(numbers))),
    )
    classifier = MLPClassifier((hidden,), learning_rate_init=0.003, max_iter=30, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The number of epochs is fixed.
        return make_pipeline(encoder, classifier).fit(X, y)


def as_scikit_learn(module: nn.Sequential, X: pd.DataFrame) -> MLPClassifier:
    """The same function as a module from `train_mlp`, in the form that OrdCE reads."""
    state = {name: array.double().numpy() for name, array in module.state_dict().items()}
    first = state["1.weight"] / state["0.sd"]
    twin = MLPClassifier((len(first),), random_state=0).partial_fit(X.head(2), [0, 1], classes=[0, 1])
    twin.coefs_ = [first.T, np.diff(state["3.weight"], axis=0).T]
    twin.intercepts_ = [state["1.bias"] - first @ state["0.mean"], np.diff(state["3.bias"])]
    return twin
