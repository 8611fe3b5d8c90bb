"""The search on black boxes: `python -m benchmarks.searching`.

Every model is wrapped in a function, so that nothing can read it. Only public names are used, so the script
also runs on another release, for a comparison side by side.
"""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import wayforward as wf
from benchmarks import optimum, reference
from benchmarks.tables import markdown

_CUTS = np.linspace(0.1, 1, 19)


@dataclass(frozen=True, eq=False)
class Task:
    model: Callable[[pd.DataFrame], Any]
    target: Any
    rules: wf.Rules
    train: pd.DataFrame
    rows: pd.DataFrame
    graph: Any = None
    least: pd.Series | None = None
    """The optimum of each row."""
    is_yes: Callable[[pd.DataFrame, pd.DataFrame], Any] | None = None
    """For original rows and changed ones: which are legal and accepted."""


def adult(name: str, *, labels_only: bool = False) -> Task:
    split = reference.load_task()
    model = reference.train_model(name, split)
    rows = reference.rejected_rows(model, split)
    rows = pd.concat([rows[:200], rows[-800:]])
    least = optimum.optimum(name, model, rows, split.X_train)

    def is_yes(old: pd.DataFrame, new: pd.DataFrame) -> Any:
        rises = new[["education_num", "age"]].to_numpy() > old[["education_num", "age"]].to_numpy()
        return (model.predict(new) == reference.TARGET) & (rises[:, 0] <= rises[:, 1])

    if labels_only:
        black_box, target = (lambda table: model.predict(table)), reference.TARGET
    else:
        black_box, target = (lambda table: model.predict_proba(table)), 1
    return Task(black_box, target, reference.rules(), split.X_train, rows, least=least, is_yes=is_yes)


def hard_case() -> tuple[Any, Any, wf.Rules, pd.DataFrame, pd.DataFrame]:
    """Taiwan default with deep trees and fourteen columns that move."""
    from lightgbm import LGBMClassifier

    data = wf.datasets.load_taiwan()
    table = data.X.astype(dict.fromkeys(("sex", "education", "marital_status"), "category"))
    train, test, labels, _ = train_test_split(table, data.y, test_size=0.2, random_state=0)
    options = {"n_estimators": 400, "max_depth": 6, "num_leaves": 63, "learning_rate": 0.05}
    model = LGBMClassifier(**options, random_state=0, verbose=-1, n_jobs=1).fit(train, labels)
    rising = [name for name in table if name.startswith("payment_")]
    falling = [name for name in table if name.startswith("bill_")]
    falling += ["repayment_status_sep", "repayment_status_aug"]
    rules = wf.Rules(
        immutable=list(table.columns.drop(rising + falling)),
        increase_only=rising,
        decrease_only=falling,
        ranges={name: (0, int(train[name].max())) for name in falling},
        increments=dict.fromkeys(rising + falling, 1),
        max_actions=4,
    )
    return model, data.target, rules, train, test[model.predict(test) != data.target][:200]


def hard() -> Task:
    model, target, rules, train, rows = hard_case()
    return Task(
        lambda rows: model.predict_proba(rows),
        list(model.classes_).index(target),
        rules,
        train,
        rows,
        is_yes=lambda _, new: model.predict(new) == target,
    )


def order() -> Task:
    """A chain with narrow bands, of which the model reads only the end.

    Each link is cheaper than the one before but can move only a little from what its cause suggests, so
    the cheapest plan takes its steps from the first link to the last.
    """
    rng, names = np.random.default_rng(0), ["course", "grade", "post", "pay"]
    links = np.cumsum(rng.normal(0, [[3], [1], [1], [1]], (4, 4000)), axis=0).round(1)
    table, edges = pd.DataFrame(links.T, columns=names), list(pairwise(names))
    known = {effect: {"intercept": 0, "coefficients": {cause: 1}, "sd": 1} for cause, effect in edges}
    rules = wf.Rules(immutable=[], band=1.0, costs=dict(zip(names, (8, 4, 2, 1), strict=True)))
    rows = table[3000:].query("-3 < pay < 1")[:200]
    graph = wf.CausalModel(edges, equations=known)
    return Task(lambda rows: rows["pay"], wf.AtLeast(5), rules, table[:3000], rows, graph)


def wide(n_columns: int) -> Task:
    """A linear score over many columns, with at most three actions."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, n_columns)).round(2)).add_prefix("x")
    weights = rng.normal(size=n_columns) / n_columns**0.5
    rows = table[table @ weights < 0.5][:400]
    rules = wf.Rules(immutable=[], max_actions=3)
    return Task(lambda rows: (rows.to_numpy() * weights).sum(axis=1), wf.AtLeast(0.5), rules, table, rows)


TASKS: dict[str, Callable[[], Task]] = {
    "mlp": lambda: adult("mlp"),
    "trees": lambda: adult("trees"),
    "labels": lambda: adult("trees", labels_only=True),
    "hard": hard,
    "order": order,
    "wide-20": lambda: wide(20),
    "wide-200": lambda: wide(200),
}


def asks_too_much(task: Task, result: wf.Result) -> float:
    """The share of plans that still work with one amount cut by a tenth or more, all else equal."""
    if task.is_yes is None:
        return np.nan
    old, ends = task.rows[result.found], result.counterfactuals
    works = np.zeros(len(ends), dtype=bool)
    for name in ends.select_dtypes("number"):
        start, move = old[name].to_numpy(), (ends[name] - old[name]).to_numpy()
        if len(at := np.flatnonzero(move).repeat(len(_CUTS))):
            cells = start[at] + np.trunc(move[at] * (1 - np.resize(_CUTS, len(at))))
            works[
                at[task.is_yes(old.iloc[at], ends.iloc[at].assign(**{name: cells.astype(start.dtype)}))]
            ] = True
    return float(works.mean())


def measure(name: str, method: str, seed: int, efforts: list[str]) -> list[dict[str, Any]]:
    task = TASKS[name]()
    options = {
        "rules": reference.bare(task.rules),
        "graph": task.graph,
        "method": method,
        "random_state": seed,
    }
    explainer = wf.Explainer(task.model, target=task.target, verbose=False, **options)
    started = time.process_time()
    explainer.fit(task.train)
    fitting, lines = time.process_time() - started, []
    for effort in efforts:
        started = time.process_time()
        result = explainer.explain(task.rows, effort=effort)
        seconds, found = time.process_time() - started, result.summary[result.found]
        has_plan = len(task.rows) if task.least is None else np.isfinite(task.least).sum()
        least = np.nan if task.least is None else task.least[found.index].sum()
        lines.append(
            {
                "task": name,
                "method": method,
                "effort": effort,
                "found %": 100 * len(found) / has_plan,
                "cost": found["cost"].mean(),
                "cost / optimum": found["cost"].sum() / least,
                "too much %": 100 * asks_too_much(task, result),
                "queries": found["queries"].mean(),
                "ms a row": 1000 * seconds / len(task.rows),
                "fit s": fitting,
                "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            }
        )
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--methods", nargs="+", default=["search", "ciar"])
    parser.add_argument("--efforts", nargs="+", default=["fast", "balanced", "thorough"])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    lines = []
    # A process for each run, so that its peak memory is its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for run in product(options.tasks, options.methods, range(options.seeds)):
            lines += pool.submit(measure, *run, options.efforts).result()
    print(markdown(pd.DataFrame(lines), ["task", "method", "effort"]))


if __name__ == "__main__":
    main()
