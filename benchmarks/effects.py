"""`python -m benchmarks.effects intervals|strays|totals|time`: fitted effects against known ones."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import wayforward as wf
from benchmarks import reference
from benchmarks.tables import markdown
from benchmarks.worlds import WORLDS

SIZES = (500, 5000)
Spoil = Callable[[pd.DataFrame], Any]
STRAYS: dict[str, Spoil] = {
    "999999": lambda X: 999_999.0,
    "-999": lambda X: -999.0,
    "20 sd out": lambda X: X + 20 * X.std(),
    "times 1,000": lambda X: 1000 * X,
}


def fitted(X: pd.DataFrame, edges: list[tuple[str, str]], seed: int) -> wf.Explainer:
    """The model takes no part in an effect, so any will do."""
    first = X.columns[0]
    explainer = wf.Explainer(
        lambda rows: rows[first],
        target=wf.AtLeast(X[first].quantile(0.7)),
        rules=wf.Rules(immutable=[]),
        graph=edges,
        method="search",
        random_state=seed,
        verbose=False,
    )
    with warnings.catch_warnings(action="ignore"):
        return explainer.fit(X)


def effects(X: pd.DataFrame, edges: list[tuple[str, str]], seed: int) -> pd.DataFrame:
    return fitted(X, edges, seed).causal_model_.effects.set_index(["cause", "effect"])


def intervals(draws: int) -> Iterator[dict[str, Any]]:
    for (name, make), n in product(WORLDS.items(), SIZES):
        world, covered = make(), []
        everyone = world.draw(1_000_000, 10**6)
        truth = pd.Series({edge: slope(everyone) for edge, slope in world.slopes.items()})
        for seed in range(draws):
            found = effects(world.draw(n, seed), world.edges, seed).loc[truth.index]
            covered.append((found["low"] <= truth) & (truth <= found["high"]))
        shares = 100 * pd.concat(covered, axis=1).mean(axis=1)
        yield {"world": name, "rows": n, "covered %": shares.mean(), "worst edge %": shares.min()}


def strays(draws: int) -> Iterator[dict[str, Any]]:
    """An effect counts as sure if its interval is narrower than itself. A tenth of any other is noise."""
    for (name, make), n in product(WORLDS.items(), SIZES):
        world, moves = make(), []
        for seed, spoil in zip(range(draws), [*STRAYS.values()] * draws, strict=False):
            X = world.draw(n, seed)
            spoiled = X.mask(np.random.default_rng([seed, 1]).random(X.shape) < 0.01, spoil(X))
            clean, other = (effects(rows, world.edges, seed) for rows in (X, spoiled))
            move, size = (other["estimate"] - clean["estimate"]).abs(), clean["estimate"].abs()
            width = clean["high"] - clean["low"]
            moves.append(pd.DataFrame({"size": move / size, "width": move / width, "sure": width < size}))
        table = pd.concat(moves)
        sure = table[table["sure"]]
        yield {
            "world": name,
            "rows": n,
            "effects": len(table),
            "moved by over a tenth": (table["size"] > 0.1).sum(),
            "of them, sure": (sure["size"] > 0.1).sum(),
            "largest move of a sure one %": 100 * sure["size"].max(),
            "largest move of any, % of its interval": 100 * table["width"].max(),
        }


def trial(n: int, seed: int) -> pd.DataFrame:
    """Smoking is given by lot. It adds 6 to pressure, and takes the chance of a cough from 18% to 30%."""
    rng = np.random.default_rng(seed)
    smokes, age = rng.integers(0, 2, n), rng.normal(50, 9, n)
    pressure = (100 + 0.5 * age + 6 * smokes + rng.normal(0, 12, n)).round()
    cough = rng.random(n) < np.where(smokes, 0.30, 0.18)
    columns = {"pressure": pressure, "cough": np.where(cough, "yes", "no"), "cough_flag": cough.astype(int)}
    return pd.DataFrame({"age": age, "smokes": smokes, **columns})


def totals(draws: int) -> Iterator[dict[str, Any]]:
    edges = [("age", "pressure"), *(("smokes", child) for child in ("pressure", "cough", "cough_flag"))]
    for n, seed in product(SIZES, range(draws)):
        X = trial(n, seed)
        smokers = X[X["smokes"] == 1]
        lines = fitted(X, edges, seed).simulate(smokers, {"smokes": 0}).totals
        lines = lines[lines["level"] != "no"].set_index("feature")
        for child, truth in {
            "pressure": smokers["pressure"].mean() - 6,
            "cough": 0.18,
            "cough_flag": 0.18,
        }.items():
            line = lines.loc[child]
            covered, width = line["low"] <= truth <= line["high"], line["high"] - line["low"]
            yield {
                "child": child,
                "rows": n,
                "covered %": 100.0 * covered,
                "error": line["after"] - truth,
                "width": width,
            }


def times(draws: int) -> Iterator[dict[str, Any]]:
    """The reference task's fit with its graph. The first, which pays for the imports, does not count."""
    task = reference.load_task()
    model = reference.train_model("mlp", task)
    given = {"target": reference.TARGET, "rules": reference.rules(), "graph": reference.GRAPH}
    for method, seed in [("search", -1), *product(("search", "ciar"), range(draws))]:
        start = time.process_time()
        wf.Explainer(model, **given, method=method, random_state=abs(seed), verbose=False).fit(task.X_train)
        if seed >= 0:
            yield {"model": "mlp", "method": method, "seconds": time.process_time() - start}


def main() -> None:
    tables = {"intervals": intervals, "strays": strays, "totals": totals, "time": times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--draws", type=int, default=30)
    arguments = parser.parse_args()
    table = pd.DataFrame(tables[arguments.table](arguments.draws))
    keys = [*table.columns[:2]]
    print(markdown(table.groupby(keys, sort=False).mean().reset_index(), keys))


if __name__ == "__main__":
    main()
