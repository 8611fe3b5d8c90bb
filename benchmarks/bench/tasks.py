"""The tasks: a model, its rejected rows, and the rules, said once for wayforward and once for the checker."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import wayforward as wf
from benchmarks import checker, optimum, reference
from benchmarks.bench.peers.problem import Problem

TASKS = ("mlp", "trees", "mlp-graph", "trees-graph", "taiwan", "sangiovese")
WITHOUT_GRAPH = ("mlp", "trees", "taiwan")
WITH_TREES = ("trees", "taiwan")

_TAIWAN_RISING = ["payment_sep", "payment_aug"]
_TAIWAN_FALLING = ["repayment_status_sep", "bill_sep"]


@dataclass(frozen=True, eq=False)
class Task:
    """`equations` are the graph's true ones, where those are known."""

    name: str
    problem: Problem
    rules: wf.Rules
    edges: list[tuple[str, str]] | None = None
    equations: dict[str, dict[str, Any]] | None = None


def base(name: str) -> str:
    """The task with the same model and rows, and no assumed graph."""
    return name.removesuffix("-graph")


def problem_folder(name: str) -> Path:
    return optimum.CACHE / "problems" / f"{base(name)}-sklearn-{sklearn.__version__}"


@cache
def load(name: str) -> Task:
    """The model is trained once and kept on disk, so that every tool gets the same one."""
    folder = problem_folder(name)
    if not (folder / "terms.json").exists():
        makers = {"taiwan": _taiwan, "sangiovese": _sangiovese}
        (makers[name]() if name in makers else _reference(base(name))).write(folder)
    problem = Problem.read(folder)
    if name == "taiwan":
        return Task(name, problem, _taiwan_rules(problem.train))
    if name == "sangiovese":
        data = wf.datasets.load_sangiovese()
        if data.equations is None:
            raise wf.WayforwardError(data.note)
        return Task(name, problem, wf.Rules(immutable=[]), data.edges, data.equations)
    return Task(name, problem, reference.rules(), None if name == base(name) else reference.GRAPH)


def _reference(name: str) -> Problem:
    split = reference.load_task()
    model = reference.train_model(name, split)
    queries = reference.rejected_rows(model, split)
    return Problem(model, checker.REFERENCE, split.X_train, split.y_train, queries)


def _taiwan() -> Problem:
    from lightgbm import LGBMClassifier

    data = wf.datasets.load_taiwan()
    categories = ["sex", "education", "marital_status"]
    numbers = list(data.X.columns.drop(categories))
    terms = checker.Terms(
        data.target,
        numbers,
        categories,
        immutable=list(data.X.columns.drop(_TAIWAN_RISING + _TAIWAN_FALLING)),
        rising=_TAIWAN_RISING,
        falling=_TAIWAN_FALLING,
        floors=dict.fromkeys(_TAIWAN_FALLING, 0),
    )
    encoder = make_column_transformer(
        ("passthrough", numbers), (OneHotEncoder(handle_unknown="ignore", sparse_output=False), categories)
    )
    model = make_pipeline(encoder, LGBMClassifier(random_state=0, verbose=-1, n_jobs=1))
    # Not every tool can let a row stay outside a range, so rows that start below a floor are left out.
    return _problem(model, data, terms, asked=(data.X[_TAIWAN_FALLING] >= 0).all(axis=1))


def _taiwan_rules(train: pd.DataFrame) -> wf.Rules:
    changing = _TAIWAN_RISING + _TAIWAN_FALLING
    return wf.Rules(
        immutable=list(train.columns.drop(changing)),
        increase_only=_TAIWAN_RISING,
        decrease_only=_TAIWAN_FALLING,
        ranges={name: (0, int(train[name].max())) for name in _TAIWAN_FALLING},
        increments=dict.fromkeys(changing, 1),
    )


def _sangiovese() -> Problem:
    data = wf.datasets.load_sangiovese()
    terms = checker.Terms(data.target, list(data.X.columns), [])
    return _problem(LogisticRegression(max_iter=1000), data, terms, asked=pd.Series(True, data.X.index))


def _problem(model: Any, data: wf.datasets.Dataset, terms: checker.Terms, asked: pd.Series) -> Problem:
    train, test, labels, _ = train_test_split(data.X, data.y, test_size=0.2, random_state=0)
    rejected = model.fit(train, labels).predict(test) != terms.target
    return Problem(model, terms, train, labels, test[rejected & asked[test.index]])
