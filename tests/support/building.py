"""Short ways to set up a small case."""

import numpy as np
import pandas as pd

import wayforward as wf
from tests.support.methods import Exhaustive, Scripted

BARE = {"overshoot": 0, "confidence": 0}
"""Rules for plans that only just work, whose cheapest is easy to know."""
HOLDING = {"overshoot": 0.5, "confidence": 0.95}
"""The defaults."""


def uniform_table(names="abc", high=10):
    """Whole numbers from 0 to `high`, each equally often, so that every column has one known sd."""
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.permutation(np.tile(np.arange(high + 1), 6)) for name in names})


SD = float(np.arange(11).std())
"""Of every column of the default `uniform_table`."""


def row(**cells):
    return pd.DataFrame([cells])


def linear(**equations):
    """A graph from each child's coefficients. Bands are out of the way unless an `sd` is among them."""
    edges, known = [], {}
    for child, terms in equations.items():
        coefficients = {name: value for name, value in terms.items() if name not in ("intercept", "sd")}
        edges += [(parent, child) for parent in coefficients]
        known[child] = {
            "coefficients": coefficients,
            "intercept": terms.get("intercept", 0),
            "sd": terms.get("sd", 1000),
        }
    return wf.CausalModel(edges, equations=known)


def fit(model, target, table=None, *, graph=None, method=None, **rules):
    """A quiet explainer that tries every plan for the cheapest bare one. A number is a cutoff from below."""
    explainer = wf.Explainer(
        model,
        target=wf.AtLeast(target) if type(target) in (int, float) else target,
        rules=wf.Rules(**BARE | ({} if rules.keys() - BARE else {"immutable": []}) | rules),
        graph=graph,
        method=method or Exhaustive(),
        verbose=False,
    )
    return explainer.fit(uniform_table() if table is None else table)


def anything_but(start, table):
    """A model that rejects only `start` and the first training row, so that rules alone decide a plan."""

    def is_row(frame, other):
        cells = other[frame.columns].iloc[0]
        return ((frame.astype(object) == cells) | (frame.isna() & cells.isna())).all(axis=1)

    return lambda frame: 1.0 - (is_row(frame, start) | is_row(frame, table))


def follow(start, actions, table=None, *, graph=None, request=None, **rules):
    """The result of proposing exactly these actions for one row. `request` is the rules given to explain."""
    table = uniform_table(start.columns) if table is None else table
    explainer = fit(anything_but(start, table), 1, table, graph=graph, method=Scripted(actions), **rules)
    return explainer.explain(start, rules=request)


def actions_of(result, position=0):
    steps = result.steps[(result.steps["row"] == position) & (result.steps["kind"] == "action")]
    return [
        (step.feature, step.after_level if pd.isna(step.after) else step.after) for step in steps.itertuples()
    ]


def end_of(result):
    assert result.summary["status"].tolist() == ["found"], result.summary["reason"].tolist()
    return result.counterfactuals.to_dict("records")[0]


def statuses(result):
    return result.summary["status"].tolist()


def assert_same_results(first, second):
    for name in ("summary", "steps", "counterfactuals"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), rtol=1e-9, atol=1e-9)


class Spy:
    """A model that keeps every frame that it is shown."""

    def __init__(self, model):
        self.model, self.frames = model, []

    def __call__(self, frame):
        self.frames.append(frame.copy())
        return self.model(frame)

    def take_rows(self):
        """The rows seen since this was last called."""
        rows, self.frames = pd.concat(self.frames, ignore_index=True), []
        return rows
