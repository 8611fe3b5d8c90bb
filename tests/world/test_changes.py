"""`simulate` with a value for each row, a share or an expression."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import fit, linear, uniform_table

TABLE = uniform_table().assign(x=np.linspace(0, 100, 66), job=["low", "mid", "top"] * 22)
ROWS = pd.DataFrame({"a": [2, 9], "b": 5, "c": 1, "x": [50.0, 12.5], "job": ["low", "top"]}, index=["p", "q"])
ACTIONS = [
    wf.Action("grow", amount=(1, 5), sets={"a": "a + action.amount"}),
    wf.Action("rest", sets={"c": 0}),
]


def _explainer(**options):
    return fit(
        lambda rows: rows["a"] + rows["b"],
        15,
        TABLE,
        method="search",
        ordinal={"job": ["low", "mid", "top"]},
        **options,
    )


@pytest.mark.parametrize(
    ("changes", "column", "after"),
    [
        ({"x": "-20%"}, "x", [40, 10]),
        ({"a": "+30%"}, "a", [3, 12]),
        ({"x": "x + 10 * a"}, "x", [70, 102.5]),
        ({"a": 4, "x": "a + old.a"}, "x", [6, 13]),
        ({"a": pd.Series({"r": 0, "q": 1, "p": 3})}, "a", [3, 1]),
        ({"a": np.array([np.nan, 4])}, "a", [2, 4]),
        ({"job": ["mid", "low"]}, "job", ["mid", "low"]),
        ({"job": "+1 level"}, "job", ["mid", "top"]),
        ({"job": "'mid' if a > 5 else job"}, "job", ["low", "mid"]),
    ],
    ids=str,
)
def test_each_row_gets_its_own_value(changes, column, after):
    assert _explainer().simulate(ROWS, changes).rows[column].tolist() == after


def test_a_named_action_takes_them_too():
    explainer = _explainer(actions=ACTIONS)
    assert explainer.simulate(ROWS, {"grow": "min(3, 10 - a)"}).rows["a"].tolist() == [5, 10]
    assert explainer.simulate(ROWS, {"rest": [True, False]}).rows["c"].tolist() == [0, 1]
    assert explainer.simulate(ROWS, "rest").rows["c"].tolist() == [0, 0]


def test_effects_totals_and_rules_follow_each_rows_value():
    simulation = _explainer(graph=linear(b={"a": 1}), max_change={"a": 2}).simulate(ROWS, {"a": [5, 8]})
    assert simulation.rows["b"].tolist() == [8, 4]
    assert simulation.totals.set_index("feature")["after"].to_dict() == {"a": 6.5, "b": 6}
    assert simulation.summary["broken"].tolist() == [["A plan can raise a by at most 2."], []]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"x": "20%"}, "needs a sign"),
        ({"x": "x + nothing"}, "nothing"),
        ({"a": [1, 2, 3]}, "3 values for 'a', and 2 rows"),
        ({"a": pd.Series([1, 2])}, "each of the rows' labels"),
        ({"a": [1, "many"]}, "one finite number"),
        ({"job": "boss"}, "no level 'boss'"),
    ],
    ids=str,
)
def test_mistakes_are_named(changes, complaint):
    with pytest.raises(wf.DataError, match=complaint):
        _explainer().simulate(ROWS, changes)
