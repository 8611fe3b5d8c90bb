"""One small case with a graph, a category, alternatives and every status."""

import pandas as pd

from tests.support.building import fit, linear, uniform_table
from tests.support.methods import Untrained

SCRIPT = "<script>alert(1)</script>"
TABLE = uniform_table(["pay", "debt", "age"]).assign(job=["clerk", SCRIPT] * 33)
PEOPLE = pd.DataFrame(
    {
        "pay": [9, 4, 0, "?", 5],
        "debt": [1, 6, 10, 0, 6],
        "age": [9, 8, 0, 0, 8],
        "job": "clerk",
        "sex": ["female", "male", "female", "male", "female"],
    },
    index=pd.Index(["Ann", "Bob", "Cy", "Di", "Eve"], name="who"),
)
"""Accepted, found, impossible, unreadable and found."""


def score(frame):
    return frame["pay"] - frame["debt"] + 2 * frame["age"] + 4 * (frame["job"] == SCRIPT)


def lender(model=score, **rules):
    keys = {"immutable": ["age"], "names": {"pay": "monthly pay"}, "units": {"pay": "${}"}} | rules
    return fit(model, 18, TABLE, graph=linear(debt={"pay": -0.5}), method=Untrained(), **keys)
