"""The small case that the docstrings' examples share."""

import pandas as pd

from wayforward.causal.model import CausalModel
from wayforward.explainer import Explainer
from wayforward.models.target import AtLeast
from wayforward.rules.spec import Rules


def points(rows: pd.DataFrame) -> pd.Series:
    return rows["credit_score"] + rows["income"] / 1000


def example() -> tuple[Explainer, pd.DataFrame]:
    """A fitted explainer and three made-up applicants, to try things on.

    The model adds a point for each $1,000 of income to the credit score, and 700 is a yes. Each $100 of
    debt takes a point off the credit score. Income can rise by a fifth at most.

    Returns:
        The explainer, and the applicants. One is accepted, one has a plan, and one has none.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> X
             age  income  debt  credit_score
        ana   45   60000  2000           690
        ben   31   40000  9000           620
        cho   24   20000  1000           520
    """
    X = pd.DataFrame(
        {
            "age": [45, 31, 24],
            "income": [60_000, 40_000, 20_000],
            "debt": [2_000, 9_000, 1_000],
            "credit_score": [690, 620, 520],
        },
        index=["ana", "ben", "cho"],
    )
    rules = Rules(
        immutable=["age"],
        indirect=["credit_score"],
        ranges={"debt": (0, 20_000)},
        max_change={"income": (0, "20%")},
        increments={"income": 1000, "debt": 500},
        units={"income": "${}", "debt": "${}"},
    )
    graph = CausalModel([("debt", "credit_score")], equations={"credit_score": {"debt": -0.01}})
    explainer = Explainer(
        points, target=AtLeast(700), rules=rules, graph=graph, method="search", verbose=False
    )
    return explainer.fit(X), X
