"""`python -m benchmarks.graph_checks errors|time`: how often the checks of a graph err, and their cost."""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import wayforward as wf
from benchmarks.reference import GRAPH, load_task
from benchmarks.tables import markdown
from benchmarks.worlds import WORLDS
from wayforward.causal.checks import check_graph
from wayforward.tables.inference import infer_schema
from wayforward.tables.table import Table

Edges = list[tuple[str, str]]
Draw = Callable[[int, int], pd.DataFrame]
SIZES = (500, 5000)
COUNTS = ("true graph rejected", "rejected without its strongest edge", "that edge named first")


def checker(X: pd.DataFrame, seed: int) -> Callable[[Edges], pd.DataFrame]:
    """From a graph to its checks on these rows, shaped like `CausalModel.checks`."""
    schema = infer_schema(X, wf.Rules())
    values = Table(schema, X).values

    def checks(edges: Edges) -> pd.DataFrame:
        positions = [(schema.positions[cause], schema.positions[effect]) for cause, effect in edges]
        found = check_graph(schema, values, positions, derived={}, seed=seed)
        return pd.DataFrame([check.model_dump() for check in found])

    return checks


def worlds() -> Iterator[tuple[str, Draw, Edges, tuple[str, str]]]:
    """With each, its strongest edge: the most standard deviations of the effect for one of the cause."""
    for name, make in WORLDS.items():
        world = make()
        rows = world.draw(100_000, 0)
        strength = {
            (a, b): slope(rows) * rows[a].std() / rows[b].std() for (a, b), slope in world.slopes.items()
        }
        yield name, world.draw, world.edges, max(strength, key=lambda edge: abs(strength[edge]))
    for name, make, strongest in (
        ("loans", wf.datasets.make_loans, ("debt", "credit_score")),
        ("hidden causes", wf.datasets.make_hidden_causes, ("X2", "X3")),
    ):
        yield name, lambda n, seed, make=make: make(n, random_state=seed).X, make(1).edges, strongest


def damaged(X: pd.DataFrame, seed: int) -> pd.DataFrame:
    """With 5% of the cells missing, and 1% of the numbers 50 standard deviations out."""
    luck = pd.DataFrame(np.random.default_rng([seed, 1]).random(X.shape), columns=X.columns)
    numbers = X.select_dtypes("number").astype(float)
    spoiled = numbers.mask(luck[numbers.columns] > 0.99, numbers.mean() + 50 * numbers.std(), axis=1)
    return X.assign(**spoiled).mask(luck < 0.05)


def errors(draws: int) -> Iterator[dict[str, Any]]:
    for (name, draw, edges, strongest), n, cells in product(worlds(), SIZES, ("clean", "damaged")):
        counts = np.zeros(3, dtype=int)
        for seed in range(draws):
            X = draw(n, seed)
            checks = checker(X if cells == "clean" else damaged(X, seed), seed)
            worst = checks([edge for edge in edges if edge != strongest]).iloc[0]
            named = worst["rejected"] and {worst["first"], worst["second"]} == set(strongest)
            counts += [checks(edges)["rejected"].any(), worst["rejected"], named]
        yield {"world": name, "rows": n, "cells": cells} | dict(zip(COUNTS, counts, strict=True))


def wide(n_columns: int, n_rows: int) -> tuple[pd.DataFrame, Edges]:
    """Each column but the first few has three causes."""
    rng, edges = np.random.default_rng(0), []
    values = rng.normal(size=(n_columns, n_rows))
    for child in range(5, n_columns):
        parents = rng.choice(child, 3, replace=False)
        values[child] += np.tanh(values[parents]).sum(axis=0)
        edges += [(f"x{parent}", f"x{child}") for parent in parents]
    return pd.DataFrame(values.T).add_prefix("x"), edges


def times() -> Iterator[dict[str, Any]]:
    X, edges = wide(200, 40_000)
    for name, table, graph in (
        ("Adult", load_task().X_train, GRAPH),
        ("200 columns", X, edges),
        ("200 columns, damaged", damaged(X, 0), edges),
        ("1,000 columns", *wide(1000, 5000)),
    ):
        checks = checker(table, 0)
        tracemalloc.start()
        checks(graph)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        for _ in range(3):
            start = time.process_time()
            checks(graph)
            yield {"table": name, "seconds": time.process_time() - start, "peak MB": peak / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["errors", "time"])
    parser.add_argument("--draws", type=int, default=30)
    arguments = parser.parse_args()
    if arguments.table == "errors":
        print(f"Of {arguments.draws} draws:\n")
        print(markdown(pd.DataFrame(errors(arguments.draws)), ["world", "rows", "cells", *COUNTS]))
    else:
        print(markdown(pd.DataFrame(times()), ["table"]))


if __name__ == "__main__":
    main()
