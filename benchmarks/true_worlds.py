"""Worlds in which advice can be followed: each has its equations, and a model to get a yes from."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.neural_network import MLPClassifier

import wayforward as wf
from benchmarks import worlds
from benchmarks.reproduce.true_world import MEANS, Means, linear_means

Draw = Callable[[int, int], pd.DataFrame]
_MODEL_SEED = 10**6


@dataclass(frozen=True)
class TrueWorld:
    draw: Draw
    """From a number of rows and a seed. Columns that begin with an underscore are hidden."""
    means: Means
    edges: list[tuple[str, str]]
    labelled: Callable[[], tuple[pd.DataFrame, pd.Series]]
    """What the model is trained on."""

    @cached_property
    def model(self) -> Callable[[pd.DataFrame], np.ndarray]:
        """The chance of the favourable label by an MLP, which stays the same for every training draw."""
        X, y = self.labelled()
        columns, centre, scale = list(X.columns), X.mean().to_numpy(), X.std().to_numpy()
        with warnings.catch_warnings(action="ignore"):
            mlp = MLPClassifier((16,), max_iter=150, random_state=0).fit((X.to_numpy() - centre) / scale, y)
        (first, second), (inner, outer) = mlp.coefs_, mlp.intercepts_

        def chance(rows: pd.DataFrame) -> np.ndarray:
            hidden = np.maximum((rows[columns].to_numpy() - centre) / scale @ first + inner, 0)
            return expit(hidden @ second + outer)[:, 0]

        return chance


def seen(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.loc[:, ~rows.columns.str.startswith("_")]


def _published(world: worlds.World, means: Means, data: "wf.datasets.Dataset") -> TrueWorld:
    return TrueWorld(world.draw, means, world.edges, lambda: (data.X, data.y))


def _made_up(means: Means, edges: str, odds: Callable[[pd.DataFrame], pd.Series]) -> TrueWorld:
    """a, b and the hidden _u, _v, _w and _h are standard normal."""

    def draw(n: int, seed: int) -> pd.DataFrame:
        names = ["a", "b", "_u", "_v", "_w", "_h"]
        rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(n, len(names))), columns=names)
        return rows.assign(**means)

    def labelled() -> tuple[pd.DataFrame, pd.Series]:
        rows = draw(10_000, _MODEL_SEED)
        return seen(rows), odds(rows) > np.random.default_rng(_MODEL_SEED + 1).logistic(size=len(rows))

    return TrueWorld(draw, means, [(edge[0], edge[1]) for edge in edges.split()], labelled)


def _two_steps(
    c: Callable[[pd.DataFrame], pd.Series], **more: Callable[[pd.DataFrame], pd.Series]
) -> TrueWorld:
    means = {**more, "c": c, "d": lambda rows: 0.8 * rows.c + 0.6 * rows.b + 0.5 * rows._v}
    return _made_up(means, "ac cd bd", lambda rows: 1.2 * rows.c + 1.2 * rows.d - 1)


def _saturating() -> TrueWorld:
    """Effects that level off, with skewed and heavy-tailed noise."""
    means = {
        "c": lambda rows: 2 * np.tanh(0.8 * rows.a) + 0.5 * np.exp(0.6 * rows._u),
        "d": lambda rows: np.logaddexp(0, rows.c + rows.b) + 0.3 * np.sinh(rows._v),
    }
    return _made_up(means, "ac cd bd", lambda rows: rows.c + 1.5 * rows.d - 3.5)


def _opposed_paths() -> TrueWorld:
    """Two causes multiply, and one of them also does harm by another path."""
    means = {
        "c": lambda rows: rows.a + 0.7 * rows.b + 0.3 * rows.a * rows.b + 0.7 * rows._u,
        "e": lambda rows: -0.6 * rows.a + 0.8 * rows._w,
        "d": lambda rows: 0.9 * rows.c + 0.7 * rows.e + 0.6 * rows._v,
    }
    return _made_up(means, "ac bc ae cd ed", lambda rows: 1.6 * rows.d + 0.5 * rows.c + 0.4 * rows.e - 1)


def sangiovese() -> TrueWorld:
    data = wf.datasets.load_sangiovese()
    return _published(worlds.sangiovese(), linear_means(data.equations), data)


TRUE_WORLDS: dict[str, Callable[[], TrueWorld]] = {
    "toy": lambda: _published(worlds.toy(), MEANS["toy"], wf.datasets.make_toy(random_state=_MODEL_SEED)),
    "non-linear": lambda: _published(
        worlds.nonlinear(), MEANS["nonlinear"], wf.datasets.make_nonlinear(random_state=_MODEL_SEED)
    ),
    "Sangiovese": sangiovese,
    "growing noise": lambda: _two_steps(lambda rows: rows.a + 0.6 * np.exp(0.4 * rows.a) * rows._u),
    "saturating": _saturating,
    "opposed paths": _opposed_paths,
    "personal slopes": lambda: _two_steps(lambda rows: (1 + 0.3 * rows._w) * rows.a + 0.6 * rows._u),
    "hidden cause": lambda: _two_steps(
        lambda rows: rows.a + 0.5 * rows._h + 0.4 * rows._u, a=lambda rows: rows._w + 0.5 * rows._h
    ),
}
