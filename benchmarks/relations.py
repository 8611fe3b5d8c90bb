"""Learned relations against a control that learns nothing: `python -m benchmarks.relations`.

Every test row is sent to the class that the model does not give it. A row with no plan stays where it is,
so it is neither valid nor keeps a relation; distances are means over the valid rows. A seed sets the
split, the classifier and the method. "fit s" is for one explainer.
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import nn

import wayforward as wf
from benchmarks import checker, control, reference
from benchmarks.relation_metrics import mahalanobis, off_curve, relations_kept
from benchmarks.relation_tasks import TASKS, Task, predict, splits, train_mlp
from benchmarks.tables import markdown

Record = dict[str, Any]

TREES = ("trees-toy", "trees-sangiovese", "trees-reference")


@dataclass(frozen=True, eq=False)
class Attempt:
    """The counterfactuals that a method found, with their rows' index."""

    found: pd.DataFrame
    fit_seconds: float
    explain_seconds: float


def by_relations(
    model: Any, train: pd.DataFrame, rows: pd.DataFrame, target: Any, rules: "wf.Rules", seed: int
) -> Attempt:
    explainer = wf.Explainer(
        model,
        target=target,
        rules=reference.bare(rules),
        method="relations",
        random_state=seed,
        verbose=False,
    )
    started = time.perf_counter()
    explainer.fit(train)
    fitted = time.perf_counter()
    found = explainer.explain(rows).counterfactuals
    return Attempt(found, fitted - started, time.perf_counter() - fitted)


def by_control(
    model: nn.Module, train: pd.DataFrame, rows: pd.DataFrame, target: int, rules: "wf.Rules", seed: int
) -> Attempt:
    started = time.perf_counter()
    ends = control.flip(model, rows, target, train, list(rules.increase_only))
    return Attempt(ends[predict(model, ends) == target], 0.0, time.perf_counter() - started)


METHODS: dict[str, Callable[..., Attempt]] = {"relations": by_relations, "control": by_control}


def flip_both_classes(task: Task, method: Callable[..., Attempt], seed: int) -> Record:
    """The paper's protocol, with the test rows of all folds pooled."""
    rules = wf.Rules(immutable=[], increase_only=list(task.rising))
    attempts, ends, valid, correct = [], [], [], []
    for train, test in splits(task, seed):
        X_train, X_test = task.X.iloc[train], task.X.iloc[test]
        model = train_mlp(X_train, task.y.iloc[train], task.hidden, seed)
        answers = predict(model, X_test)
        correct.append(answers == task.y.iloc[test].to_numpy())
        for target in (0, 1):
            rows = X_test[answers != target]
            attempts.append(method(model, X_train, rows, target, rules, seed))
            ends.append(_ends(rows, attempts[-1].found))
            valid.append(predict(model, ends[-1]) == target)
    after = pd.concat(ends)
    return {
        "accuracy %": 100 * np.concatenate(correct).mean(),
        **quality(task, after, np.concatenate(valid)),
        **_speed(attempts, len(after)),
    }


def _ends(rows: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    return found.astype(float).reindex(rows.index).fillna(rows.astype(float))


def quality(task: Task, after: pd.DataFrame, valid: np.ndarray) -> Record:
    """`after` has the index of the task's rows that it came from."""
    before, rising = task.X.loc[after.index], list(task.rising)
    record = {"valid %": 100 * valid.mean(), "Mahalanobis": mahalanobis(before, after, task.X)[valid].mean()}
    if not task.relations:
        return record | {
            "off curve": off_curve(after)[valid].mean(),
            "off curve before": off_curve(before)[valid].mean(),
        }
    return record | {
        "relations kept %": 100 * relations_kept(before, after, task.relations),
        "broken": int((after[rising] < before[rising]).any(axis=1).sum()),
    }


def _speed(attempts: Sequence[Attempt], n_rows: int) -> Record:
    return {
        "fit s": np.mean([attempt.fit_seconds for attempt in attempts]),
        "rows / s": n_rows / sum(attempt.explain_seconds for attempt in attempts),
    }


def with_trees(task: Task, method: Callable[..., Attempt], seed: int) -> Record:
    ((train, test),) = splits(task, seed)
    X_train, X_test = task.X.iloc[train], task.X.iloc[test]
    model = HistGradientBoostingClassifier(random_state=seed).fit(X_train, task.y.iloc[train])
    rows = X_test[model.predict(X_test) != 1]
    attempt = method(model, X_train, rows, 1, wf.Rules(immutable=[]), seed)
    broken = int((model.predict(attempt.found) != 1).sum()) if len(attempt.found) else 0
    return _coverage(attempt, len(rows), broken)


def reference_with_trees(method: Callable[..., Attempt], seed: int) -> Record:
    task = reference.load_task()
    model = reference.train_model("trees", task)
    rows = reference.rejected_rows(model, task)
    attempt = method(model, task.X_train, rows, reference.TARGET, reference.rules(), seed)
    return _coverage(attempt, len(rows), checker.check(rows, attempt.found, model, task.X_train).n_broken)


def _coverage(attempt: Attempt, n_rows: int, broken: int) -> Record:
    return {"found %": 100 * len(attempt.found) / n_rows, "broken": broken, **_speed([attempt], n_rows)}


def measure(name: str, method: str, seed: int) -> Record:
    if name == "trees-reference":
        figures = reference_with_trees(METHODS[method], seed)
    elif name in TREES:
        figures = with_trees(TASKS[name.removeprefix("trees-")](), METHODS[method], seed)
    else:
        figures = flip_both_classes(TASKS[name](), METHODS[method], seed)
    return {"data": name, "method": method, **figures}


def report(records: Sequence[Record]) -> str:
    """One table for each set of measures."""
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(tuple(record), []).append(record)
    return "\n\n".join(markdown(pd.DataFrame(group), ["data", "method"]) for group in groups.values())


def _arguments() -> argparse.Namespace:
    names = [*TASKS, *TREES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1, help="Runs at a time. Give each a core of its own.")
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    runs = [
        (name, method, seed)
        for name in arguments.only
        for method in arguments.methods
        for seed in range(arguments.seeds)
        if not (name in TREES and method == "control")  # Trees have no gradient to follow.
    ]
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        seeds = {pool.submit(measure, *run): run[-1] for run in runs}
        for done in as_completed(seeds):
            if done.exception() is not None:
                pool.shutdown(wait=False, cancel_futures=True)  # Or the error would wait for every other run.
            figures = (
                f"{key} {value:.6g}" if isinstance(value, float) else f"{key} {value}"
                for key, value in done.result().items()
            )
            print(f"seed {seeds[done]}", *figures, sep=", ", file=sys.stderr, flush=True)
    print(report([done.result() for done in seeds]))


if __name__ == "__main__":
    main()
