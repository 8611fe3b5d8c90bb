"""Worlds whose equations are known, so that any number of training tables can be drawn from each."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import wayforward as wf
from wayforward.datasets.files import fetch


@dataclass(frozen=True)
class World:
    draw: Callable[[int, int], pd.DataFrame]
    """From a number of rows and a seed."""
    slopes: dict[tuple[str, str], Callable[[pd.DataFrame], float]]
    """For each edge, the true effect of one unit of its cause, averaged over some rows."""

    @property
    def edges(self) -> list[tuple[str, str]]:
        return list(self.slopes)


def _constant(slope: float) -> Callable[[pd.DataFrame], float]:
    return lambda rows: slope


def toy() -> World:
    slopes = {("X1", "X3"): _constant(2), ("X2", "X3"): _constant(-1), ("X3", "X4"): _constant(-2)}
    slopes["X3", "X5"] = lambda rows: np.cos(rows["X3"]).mean()
    return World(lambda n, seed: wf.datasets.make_toy(n, random_state=seed).X, slopes)


def nonlinear() -> World:
    slopes = {
        ("X1", "X2"): lambda rows: 2 * rows["X1"].mean(),
        ("X1", "X3"): lambda rows: -2 * np.cos(2 * rows["X1"]).mean(),
        ("X4", "X5"): lambda rows: (0.375 / np.cosh(0.75 * rows["X4"]) ** 2).mean(),
    }
    return World(lambda n, seed: wf.datasets.make_nonlinear(n, random_state=seed).X, slopes)


def sangiovese() -> World:
    network = json.loads(fetch("sangiovese-t2a.json").read_text(encoding="utf-8"))
    nodes = {name: network["nodes"][name] for name in network["order"] if name != "GrapeW"}

    def draw(n: int, seed: int) -> pd.DataFrame:
        rng, columns = np.random.default_rng(seed), {}
        for name, node in nodes.items():
            pulls = sum(slope * columns[parent] for parent, slope in node["coefficients"].items())
            columns[name] = pulls + rng.normal(node["intercept"], node["sd"], n)
        return pd.DataFrame(columns)

    slopes = {
        (parent, name): _constant(slope)
        for name, node in nodes.items()
        for parent, slope in node["coefficients"].items()
    }
    return World(draw, slopes)


WORLDS = {"toy": toy, "non-linear": nonlinear, "Sangiovese": sangiovese}
