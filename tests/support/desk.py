"""Cases for the workbench: a lender with named actions, a wide table, and a derived column."""

import numpy as np
import pandas as pd

import wayforward as wf

SCRIPT = "<script>alert(1)</script>"
_RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "savings": 100 * _RNG.integers(0, 60, 300),
        "debt": 100 * _RNG.integers(0, 60, 300),
        SCRIPT: _RNG.integers(0, 5, 300),
        "job": _RNG.choice(["clerk", "cook", SCRIPT], 300),
    }
)
RULES = wf.Rules(
    immutable=[SCRIPT],
    max_money=4000,
    max_months=10,
    policy={"low_debt": "debt <= 5000"},
    units={"savings": "${}", "debt": "${}"},
    actions=[
        wf.Action(
            "repay",
            amount=(100, "debt"),
            step=100,
            sets={"debt": "debt - action.amount"},
            money="action.amount",
            cost="action.amount / 1000",
            say="Repay {amount}",
        ),
        wf.Action(
            "save",
            amount=(1, 12),
            months="action.amount",
            each_month={"savings": "savings + 400"},
            cost="action.amount / 2",
            say="Save for {amount} months",
        ),
        wf.Action("switch", sets={"job": repr(SCRIPT)}, months=3, cost=4, say=f"Become a {SCRIPT}"),
    ],
)
PERSON = {"savings": 2000, "debt": 2500, SCRIPT: 1, "job": "clerk"}


def score(rows):
    return (rows["savings"] - rows["debt"]) / 1000 + rows[SCRIPT] / 2 + 2.5 * (rows["job"] == SCRIPT)


def lender():
    return wf.Explainer(score, target=wf.AtLeast(2), rules=RULES, method="search", verbose=False).fit(TABLE)


WIDE = (
    pd.DataFrame(_RNG.integers(0, 20, (400, 37)).astype(float))
    .add_prefix("x_")
    .mask(_RNG.random((400, 37)) < 0.1)
)
WIDE = WIDE.assign(x_1=(WIDE["x_0"] + _RNG.integers(0, 3, 400)), insured=_RNG.random(400) < 0.5)
WIDE[["home_own", "home_rent"]] = np.eye(3, dtype=int)[_RNG.integers(0, 3, 400), :2]


def wide_score(rows):
    return rows[["x_0", "x_1", "x_2"]].fillna(0).sum(axis=1) + 5 * rows["home_own"] + rows["insured"]


def wide():
    rules = wf.Rules(
        actionable=["x_0", "x_2", "home_own"], max_change={"x_2": 8}, one_hot=[["home_own", "home_rent"]]
    )
    options = {"rules": rules, "graph": [("x_0", "x_1")], "method": "search", "verbose": False}
    return wf.Explainer(wide_score, target=wf.AtLeast(40), **options).fit(WIDE)


def ratio(rows):
    return rows["ratio"]


def ratios(most):
    """One column has a name that every JavaScript object has."""
    table = pd.DataFrame({"constructor": TABLE["debt"], "income": TABLE["savings"] + 1000})
    table["ratio"] = table["constructor"] / table["income"]
    rules = wf.Rules(derived={"ratio": "constructor / income"})
    return wf.Explainer(ratio, target=wf.AtMost(most), rules=rules, method="search", verbose=False).fit(table)
