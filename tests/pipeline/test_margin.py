import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import wayforward as wf
from tests.support.building import fit, row, statuses, uniform_table
from tests.support.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore:Relations learned from")


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
@pytest.mark.parametrize(("target", "starts", "end"), [(wf.AtLeast(5), [0, 5], 8), (wf.AtMost(5), [9, 4], 2)])
def test_plans_clear_the_cutoff_by_the_margin_and_a_yes_stays_a_yes(method, target, starts, end):
    explainer = fit(lambda frame: frame["a"], target, method=method, actionable=["a"])
    rows = pd.DataFrame({"a": starts, "b": 0, "c": 0})
    result = explainer.explain(rows, margin=3)
    assert statuses(result) == ["found", "accepted"]
    assert result.counterfactuals["a"].tolist() == [end]
    assert explainer.explain(rows).counterfactuals["a"].tolist() == [5]


def test_a_margin_is_added_as_people_add():
    explainer = fit(lambda frame: frame["a"] / 10, 0.1)
    assert explainer.explain(row(a=0, b=0, c=0), margin=0.2).summary["score_after"].item() == 0.3


def test_a_margin_out_of_reach_is_not_told_as_a_refusal():
    result = fit(lambda frame: frame["a"], 5).explain(row(a=0, b=0, c=0), margin=6)
    assert statuses(result) == ["impossible"]
    assert "No plan that reaches the score 11 exists" in result.summary["reason"].item()
    assert "from 0 to 10, short of the 11 that was asked for." in str(result[0].closest)


@pytest.mark.parametrize("margin", [-0.1, float("nan"), float("inf"), "0.1", True])
def test_a_margin_is_a_number_from_zero_up(margin):
    with pytest.raises(wf.WayforwardError, match="margin is a number from 0 up"):
        fit(lambda frame: frame["a"], 5).explain(row(a=0, b=0, c=0), margin=margin)


@pytest.mark.parametrize(
    ("target", "message"),
    [(True, "measured from a cutoff"), (wf.AtLeast(0.8, of=True), "probability of 1.1")],
)
def test_a_margin_needs_a_cutoff_with_room_beyond_it(target, message):
    table = uniform_table()
    explainer = fit(LogisticRegression().fit(table, table["a"] > 5), target)
    with pytest.raises(wf.ModelError, match=message):
        explainer.explain(table, margin=0.3)
