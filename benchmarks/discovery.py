"""`python -m benchmarks.discovery accuracy|width|plans` measures drafts of causal graphs."""

import argparse
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from typing import Any
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import wayforward as wf
from benchmarks.reference import bare
from benchmarks.tables import markdown
from wayforward.discovery.algorithms import ALGORITHMS

DATA = ("toy", "sangiovese", "sachs")
GRAPHS = ("true equations", "true", "discovered", "settled edges", "none")
Edges = set[tuple[str, str]]


def load(name: str, seed: int) -> tuple[pd.DataFrame, Edges]:
    if name == "toy":
        data = wf.datasets.make_toy(20_000, random_state=seed)
    else:
        data = getattr(wf.datasets, f"load_{name}")()
    return np.log(data.X) if name == "sachs" else data.X, set(data.edges)


def share(part: int, whole: int) -> float:
    return part / whole if whole else np.nan


def compare(graph: nx.DiGraph, truth: Edges) -> dict[str, float]:
    """Every edge is scored with the direction that it was given, guessed or not."""
    found = set(graph.edges)
    settled = {edge for edge in found if graph.edges[edge]["settled"]}
    joined = len(set(map(frozenset, found)) & set(map(frozenset, truth)))
    return {
        "skeleton precision": share(joined, len(found)),
        "skeleton recall": joined / len(truth),
        "skeleton F1": 2 * joined / (len(found) + len(truth)),
        "direction precision": share(len(found & truth), len(found)),
        "direction recall": len(found & truth) / len(truth),
        "settled": share(len(settled), len(found)),
        "settled precision": share(len(settled & truth), len(settled)),
    }


def accuracy(name: str, algorithm: str, seed: int) -> dict[str, Any]:
    table, truth = load(name, seed)
    # The bootstrap never changes the edges, and settles none of DAG-GNN's, so one round loses nothing here.
    with patch.dict(ALGORITHMS, {"dag-gnn": replace(ALGORITHMS["dag-gnn"], rounds=1)}):
        started = time.process_time()
        graph = wf.discover_graph(table, algorithm=algorithm, random_state=seed)
    seconds = time.process_time() - started
    return {"data": name, "algorithm": algorithm, **compare(graph, truth), "CPU s": seconds}


def random_world(n_features: int, n_rows: int) -> tuple[pd.DataFrame, Edges]:
    """Linear, with two earlier features as the parents of each."""
    rng = np.random.default_rng(0)
    cells, truth = rng.normal(size=(n_rows, n_features)), set()
    for child in range(2, n_features):
        parents = rng.choice(child, 2, replace=False)
        cells[:, child] += cells[:, parents] @ (rng.choice([-1, 1], 2) * rng.uniform(0.4, 0.8, 2))
        cells[:, child] /= cells[:, child].std()
        truth |= {(f"x{parent}", f"x{child}") for parent in parents}
    return pd.DataFrame(cells).add_prefix("x"), truth


def width(algorithm: str, n_features: int) -> dict[str, Any]:
    """Needs a process of its own, since it reads the peak of memory (in KiB, as Linux gives it)."""
    table, truth = random_world(n_features, 2000)
    with patch.dict(ALGORITHMS, {algorithm: replace(ALGORITHMS[algorithm], rounds=1)}):
        wf.discover_graph(table.iloc[:100, :3], algorithm=algorithm, verbose=False)  # Loads the libraries.
    peak, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    graph = wf.discover_graph(table, algorithm=algorithm)
    return {
        "algorithm": algorithm,
        "features": str(n_features),
        "skeleton F1": compare(graph, truth)["skeleton F1"],
        "CPU s": time.process_time() - started,
        "more MiB": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024,
    }


def widths(algorithms: list[str]) -> Iterator[dict[str, Any]]:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for algorithm in algorithms:
            yield pool.submit(width, algorithm, ALGORITHMS[algorithm].most_features).result()


def play_out(rows: pd.DataFrame, steps: pd.DataFrame, equations: dict[str, Any]) -> tuple[pd.DataFrame, Any]:
    """The rows after their actions under the true equations, and how far each feature had to be moved."""
    state = rows.reset_index(drop=True)
    moved = state * 0.0
    for _, actions in steps[steps["kind"] == "action"].groupby("step"):
        wanted = actions.pivot(index="row", columns="feature", values="after").reindex_like(state)
        change = (wanted - state).fillna(0.0)
        moved += change.abs()
        # Linear equations, in topological order: with its noise kept, a child moves by its parents' changes.
        for child, equation in equations.items():
            for parent, coefficient in equation["coefficients"].items():
                change[child] += coefficient * change[parent]
        state = state + change
    return state, moved


def graphs(data: wf.datasets.Dataset, train: pd.DataFrame, seed: int) -> dict[str, Any]:
    """With the true equations nothing is fitted, which checks `play_out` against CIAR's own effects."""
    discovered = wf.discover_graph(train, random_state=seed)
    settled = [edge for edge in discovered.edges if discovered.edges[edge]["settled"]]
    known = wf.CausalModel(data.edges, equations=data.equations)
    return dict(zip(GRAPHS, (known, data.edges, discovered, settled, None), strict=True))


def plans(seed: int, names: list[str], max_updates: int) -> Iterator[dict[str, Any]]:
    data = wf.datasets.load_sangiovese()
    train, test, labels, _ = train_test_split(data.X, data.y, test_size=0.2, random_state=seed)
    model = LogisticRegression(max_iter=1000).fit(train, labels)
    rows = test[model.predict(test) != data.target]
    choices = graphs(data, train, seed)
    for name in names:
        method = wf.CIAR(max_updates=max_updates)
        explainer = wf.Explainer(
            model,
            target=data.target,
            rules=bare(wf.Rules()),
            graph=choices[name],
            method=method,
            random_state=seed,
            verbose=False,
        )
        result = explainer.fit(train).explain(rows)
        ends, moved = play_out(rows, result.steps, data.equations)
        scores = model.predict_proba(ends)[result.found, list(model.classes_).index(data.target)]
        yield {
            "graph": name,
            "found %": 100 * result.found.mean(),
            "yes %": 100 * np.sum(scores > 0.5) / len(rows),
            "P ≥ 0.48 %": 100 * np.sum(scores >= 0.48) / len(rows),
            "mean P": scores.mean(),
            "planned cost": result.summary["cost"].mean(),
            "true cost": (moved / train.std(ddof=0)).sum(axis=1)[result.found].mean(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["accuracy", "width", "plans"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--algorithms", nargs="+", choices=list(ALGORITHMS), default=list(ALGORITHMS))
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--max-updates", type=int, default=40, help="CIAR's training budget.")
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)
    if arguments.table == "accuracy":
        runs = [accuracy(*run) for run in product(DATA, arguments.algorithms, seeds)]
        print(markdown(pd.DataFrame(runs), ["data", "algorithm"]))
    elif arguments.table == "width":
        print(markdown(pd.DataFrame(widths(arguments.algorithms)), ["algorithm", "features"]))
    else:
        runs = [record for seed in seeds for record in plans(seed, arguments.graphs, arguments.max_updates)]
        print(markdown(pd.DataFrame(runs), ["graph"]))


if __name__ == "__main__":
    main()
