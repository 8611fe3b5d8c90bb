"""CIAR on the reference task: `python -m benchmarks.ciar`. Prints the table in docs/benchmarks.md.

Each run has a process of its own, so that its peak memory is its own.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd

import wayforward as wf
from benchmarks import checker, optimum, reference
from benchmarks.tables import markdown


def measure(name: str, with_graph: bool, seed: int) -> list[dict[str, Any]]:
    task = reference.load_task()
    model = reference.train_model(name, task)
    rows = reference.rejected_rows(model, task)
    graph = reference.GRAPH if with_graph else None
    explainer = wf.Explainer(
        model, target=reference.TARGET, rules=reference.rules(), graph=graph, random_state=seed, verbose=False
    )
    started = time.perf_counter()
    explainer.fit(task.X_train)
    fitting = {
        "fit s": time.perf_counter() - started,
        # Fitting also scores every training row once, and asks `predict` about it.
        "fit queries, millions": (
            explainer.method_.learning_curve_["queries"].iloc[-1] + 3 * len(task.X_train)
        )
        / 1e6,
        "fit MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }
    records = []
    for effort in ("fast", "balanced"):
        started = time.perf_counter()
        result = explainer.explain(rows, effort=effort)
        seconds = time.perf_counter() - started
        verdict = checker.check(rows, result.counterfactuals, model, task.X_train)
        best = None if with_graph else optimum.optimum(name, model, rows, task.X_train)
        records.append(
            {
                "model": name,
                "graph": "yes" if with_graph else "no",
                "effort": effort,
                "broken": verdict.n_broken,
                "found %": 100 * result.found.mean(),
                "cost": result.summary["cost"].mean(),
                "cost / optimum": np.nan if best is None else cost_ratio(verdict.cost, best),
                "queries": result.summary["queries"].mean(),
                "most queries": result.summary["queries"].max(),
                "rows / s": len(rows) / seconds,
                **fitting,
            }
        )
    return records


def cost_ratio(costs: pd.Series, best: pd.Series) -> float:
    """Total cost over total optimum, on the rows that have both."""
    shared = best.index.intersection(costs.index)
    return float(costs[shared].sum() / best[shared].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1, help="Runs at a time. Give each a core of its own.")
    arguments = parser.parse_args()
    runs = list(product(reference.MODELS, (False, True), range(arguments.seeds)))
    with ProcessPoolExecutor(arguments.workers, get_context("spawn"), max_tasks_per_child=1) as pool:
        table = pd.DataFrame(
            [record for records in pool.map(measure, *zip(*runs, strict=True)) for record in records]
        )
    fitting = [column for column in table.columns if column.startswith("fit ")]
    print(markdown(table.drop(columns=fitting), ["model", "graph", "effort"]), end="\n\n")
    print(markdown(table[["model", "graph", *fitting]], ["model", "graph"]))


if __name__ == "__main__":
    main()
