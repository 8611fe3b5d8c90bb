"""Each data set with its split, classifier, rules and graph."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

import wayforward as wf
from benchmarks import relation_tasks
from benchmarks.relation_tasks import Task
from benchmarks.reproduce import adult
from benchmarks.reproduce.classifiers import as_scikit_learn, train_pipeline
from wayforward.datasets.hidden_causes import draw_with_hidden_causes

Edges = list[tuple[str, str]]

NAMES = ("synthetic", "toy", "nonlinear", "sangiovese", "adult", "pima")
PIMA_FOLDS = 3
_DRAW = 1  # Settings were chosen on the generators' default draw, so none of its rows is used here.
_HIDDEN_UNITS = 16


@dataclass(frozen=True, eq=False)
class Source:
    task: Task
    edges: Edges | None = None
    equations: dict[str, Any] | None = None
    hidden_causes: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """The favourable label is 1. `module` is the classifier in PyTorch, where the table is all numbers."""

    name: str
    source: Source
    train: pd.DataFrame
    test: pd.DataFrame
    rules: "wf.Rules"
    estimator: Any
    module: nn.Module | None

    def rows(self, target: int) -> pd.DataFrame:
        """The test rows that the classifier does not give `target`."""
        return self.test[self.estimator.predict(self.test) != target]


@cache
def source(name: str, n_rows: int | None = None) -> Source:
    """`n_rows` shrinks a generated table."""
    draw = {"random_state": _DRAW} | ({"n_samples": n_rows} if n_rows else {})
    if name == "synthetic":
        data, hidden = draw_with_hidden_causes(n_rows or 10_000, random_state=_DRAW)
        return Source(Task(data.X, data.y, _HIDDEN_UNITS), data.edges, hidden_causes=hidden)
    if name == "toy":
        return Source(relation_tasks.toy(**draw), wf.datasets.make_toy(1).edges)
    if name == "nonlinear":
        return Source(relation_tasks.nonlinear(**draw), wf.datasets.make_nonlinear(1).edges)
    if name == "sangiovese":
        data = wf.datasets.load_sangiovese()
        return Source(relation_tasks.sangiovese(), data.edges, data.equations)
    if name == "pima":
        return Source(replace(relation_tasks.pima(), folds=PIMA_FOLDS))
    if name == "adult":
        return Source(Task(*adult.load(), _HIDDEN_UNITS))
    raise ValueError(f"There is no data set {name!r}.")


def split(name: str, task: Task, seed: int, *, validation: bool) -> tuple[np.ndarray, np.ndarray]:
    """Training and scored positions. All seeds share one split, so no validation row is ever a test row.

    On Pima each seed takes the next fold, and there are no validation rows.
    """
    folds = relation_tasks.splits(task, 0)
    train, scored = folds[seed % len(folds)]
    if validation:
        scored = np.setdiff1d(np.arange(len(task.X)), np.concatenate([train, scored]))
    return train, scored[~np.isin(scored, adult.TUNED_ON)] if name == "adult" else scored


@cache
def load(name: str, seed: int, n_rows: int | None = None, *, validation: bool = False) -> Problem:
    task = (origin := source(name, n_rows)).task
    train, scored = split(name, task, seed, validation=validation)
    X, y = task.X.iloc[train], task.y.iloc[train]
    rules = adult.rules() if name == "adult" else wf.Rules(immutable=[], increase_only=list(task.rising))
    if len(X.select_dtypes("number").columns) < len(X.columns):
        estimator, module = train_pipeline(X, y, task.hidden, seed), None
    else:
        module = relation_tasks.train_mlp(X, y, task.hidden, seed)
        estimator = as_scikit_learn(module, X)
    return Problem(name, origin, X, task.X.iloc[scored], rules, estimator, module)
