"""The exact engine: `python -m benchmarks.exact`.

`speed` uses only public names. For an earlier release, put that on the path and add `--method ciar`.
"""

import argparse
import pickle
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from functools import partial
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

import wayforward as wf
from benchmarks import reference
from benchmarks.bench import tasks
from benchmarks.searching import hard_case
from benchmarks.tables import markdown
from benchmarks.timing import timed

Record = dict[str, Any]
_FIRST_PLAN = """
import pickle, sys, wayforward as wf
model, target, rules, train, rows = pickle.load(open(sys.argv[1], "rb"))
assert wf.Explainer(model, target=target, rules=rules, verbose=False).fit(train).explain(rows[:1]).found.all()
"""


class Case(NamedTuple):
    model: Any
    target: Any
    rules: wf.Rules
    train: pd.DataFrame
    rows: pd.DataFrame

    def fit(self, method: str) -> wf.Explainer:
        rules = reference.bare(self.rules)
        return wf.Explainer(self.model, target=self.target, rules=rules, method=method, verbose=False).fit(
            self.train
        )


def load(name: str) -> Case:
    if name == "hard":
        return Case(*hard_case())
    task = tasks.load(name)
    return Case(
        task.problem.model, task.problem.terms.target, task.rules, task.problem.train, task.problem.queries
    )


def speed(options: argparse.Namespace) -> Iterator[Record]:
    for name in options.tasks:
        case = load(name)
        explainer, fitting = timed(partial(case.fit, options.method))
        rows = case.rows[: options.rows]
        explainer.explain(rows[:5])  # Compiling is no part of explaining.
        requests = {"bare": None} | (
            {"default": reference.holding()} if hasattr(wf.Rules(), "overshoot") else {}
        )
        for plans, rules in requests.items():
            run = partial(explainer.explain, rules=rules)
            runs = [timed(partial(run, rows)) for _ in range(3 if rules is None else 1)]
            summary, lone = runs[0][0].summary, [rows[at : at + 1] for at in range(30)]
            calls = [timed(partial(run, row))[1] / timed(partial(case.model.predict, row))[1] for row in lone]
            is_proved = (summary["status"] == "impossible") | summary.get("optimal", False)
            yield {
                "task": name,
                "plans": plans,
                "rows": len(rows),
                "proved %": 100 * is_proved.sum() / len(rows),
                "cost": summary["cost"].mean(),
                "ms a row": 1000 * statistics.median(seconds for _, seconds in runs) / len(rows),
                "one row, in calls": statistics.median(calls),
                "fit s": fitting,
            }


def hardest(_: argparse.Namespace) -> Iterator[Record]:
    """500 trees of depth 8, twelve columns that move both ways, and a cutoff of 0.9."""
    data = wf.datasets.load_taiwan()
    table = data.X.astype(dict.fromkeys(("sex", "education", "marital_status"), "category"))
    train, test, labels, _labels = train_test_split(table, data.y, test_size=0.2, random_state=0)
    options = {"n_estimators": 500, "max_depth": 8, "num_leaves": 255, "learning_rate": 0.05}
    model = LGBMClassifier(**options, random_state=0, verbose=-1, n_jobs=1).fit(train, labels)
    moving = [name for name in table if name.startswith(("payment_", "bill_"))]
    rules = wf.Rules(actionable=moving, increments=dict.fromkeys(moving, 1))
    case = Case(
        model, wf.AtLeast(0.9, of=data.target), rules, train, test[model.predict(test) != data.target][:20]
    )
    explainer = case.fit("exact")
    (got, seconds), best = (
        timed(lambda: explainer.explain(case.rows).summary),
        explainer.explain(case.rows, effort="thorough").summary,
    )
    judged = (got["status"] == "found") & ~got["optimal"].fillna(False) & best["optimal"].fillna(False)
    yield {
        "task": "hardest",
        "plans": "bare",
        "found %": 100 * (got["status"] == "found").mean(),
        "proved %": 100 * got["optimal"].sum() / len(got),
        "proved by thorough %": 100 * best["optimal"].sum() / len(got),
        "unproved / optimum": np.mean(got["cost"][judged] / best["cost"][judged]),
        "bound / optimum": np.mean(got["lower_bound"][judged] / best["cost"][judged]),
        "ms a row": 1000 * seconds / len(got),
    }


def rivals(options: argparse.Namespace) -> Iterator[Record]:
    """Forty retrained models at the default confidence. The time includes checking and reading them."""
    labels = reference.load_task().y_train
    for name in set(options.tasks) & set(reference.MODELS):
        case = load(name)
        with warnings.catch_warnings(action="ignore"):
            others = wf.retrained(case.model, case.train, labels, n=40)
        run = partial(case.fit(options.method).explain, rules=wf.Rules(confidence=0.95))
        run(case.rows[:5], rivals=others[:2])
        result, seconds = timed(partial(run, case.rows[: options.rows], rivals=others))
        yield {
            "task": name,
            "plans": "40 rivals",
            "rows": len(result),
            "found %": 100 * result.found.mean(),
            "cost": result.summary["cost"].mean(),
            "ms a row": 1000 * seconds / len(result),
        }


def start(_: argparse.Namespace) -> Iterator[Record]:
    """From starting Python to the first plan, with compiled code in the cache."""
    with NamedTemporaryFile() as file:
        pickle.dump(tuple(load("trees")), file)
        file.flush()
        for _turn in range(2):
            started = time.perf_counter()
            subprocess.run([sys.executable, "-c", _FIRST_PLAN, file.name], check=True)
    yield {"task": "trees", "plans": "default", "first plan s": time.perf_counter() - started}


def main() -> None:
    parts = {part.__name__: part for part in (speed, hardest, rivals, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="speed")
    parser.add_argument("--tasks", nargs="+", default=[*tasks.WITHOUT_GRAPH, "hard"])
    parser.add_argument("--method", default="exact")
    parser.add_argument("--rows", type=int)
    options = parser.parse_args()
    print(markdown(pd.DataFrame(parts[options.part](options)), ["task", "plans"]))


if __name__ == "__main__":
    main()
