import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import wayforward as wf
from tests.support.building import Spy, fit, uniform_table
from tests.support.lending import PEOPLE, SCRIPT, TABLE, lender, score
from tests.support.methods import METHODS


@pytest.fixture(scope="module")
def explainer():
    return lender()


@pytest.fixture(scope="module")
def result(explainer):
    return explainer.explain(PEOPLE, n_plans=3)


def test_the_same_model_keeps_every_plan_with_its_score(explainer, result):
    expected = result.steps.groupby(["row", "plan"], as_index=False)["score"].last()
    expected.insert(2, "holds", True)
    assert expected["plan"].tolist() == [0, 1, 2, 0, 1, 2]
    pd.testing.assert_frame_equal(explainer.recheck(result, score), expected)


def test_an_alternative_starts_from_the_original_row_even_after_json(explainer, result):
    spy = Spy(lambda frame: score(frame.assign(job="clerk")))
    checked = explainer.recheck(wf.Result.from_json(result.to_json()), spy)
    expected = []
    for (position, _), steps in result.steps.groupby(["row", "plan"]):
        changes = {one.feature: SCRIPT if pd.isna(one.after) else one.after for one in steps.itertuples()}
        expected.append(PEOPLE[TABLE.columns].iloc[position].to_dict() | changes)
    assert spy.frames[-1].to_dict("records") == expected
    assert checked["holds"].tolist() == [end["job"] == "clerk" for end in expected]
    assert checked["holds"].nunique() == 2


def test_a_label_is_judged_by_the_new_models_own_predict():
    class Strict(LogisticRegression):
        def predict(self, X):
            return (self.predict_proba(X)[:, 1] > 0.99).astype(int)

    table = uniform_table("ab")
    labels = (table["a"] + table["b"] > 10).astype(int)
    explainer = fit(model := LogisticRegression().fit(table, labels), np.int64(1), table)
    result = explainer.explain(table.head(10))
    assert explainer.recheck(result, model)["holds"].all()
    strict = explainer.recheck(result, Strict().fit(table, labels))
    assert len(strict) and (strict["score"] > 0.5).all() and not strict["holds"].any()


def test_a_new_networks_logits_near_the_boundary_are_not_taken_for_probabilities():
    torch = pytest.importorskip("torch")

    def network(bias):
        layer = torch.nn.Linear(2, 1)
        layer.load_state_dict({"weight": torch.ones(1, 2), "bias": torch.tensor([bias])})
        return layer

    rows = uniform_table("ab").to_numpy("float32")
    explainer = fit(network(-10.6), np.int64(1), rows)
    checked = explainer.recheck(explainer.explain(rows[:10], n_plans=2), network(-10.8))
    assert len(checked) and checked["holds"].all()
    assert checked["score"].to_numpy() == pytest.approx(0.55, abs=0.01)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
@pytest.mark.filterwarnings("ignore:Relations learned from")
def test_every_methods_plans_can_be_kept_reported_and_rechecked(method):
    explainer = fit(score, 18, TABLE, method=method, immutable=["age"])
    result = wf.Result.from_json(explainer.explain(TABLE.head(20), n_plans=2).to_json())
    scores = result.steps.groupby(["row", "plan"])["score"].last().tolist()
    assert explainer.recheck(result, score)["score"].tolist() == scores != []
    assert result.to_html().count("which the model accepts") == len(scores)


def test_editing_what_a_result_hands_out_changes_nothing_else(explainer):
    result = explainer.explain(PEOPLE)
    record = result.to_json()
    result.counterfactuals["age"] = 0
    assert explainer.recheck(result, score)["holds"].all() and result.to_json() == record


def test_a_margin_is_not_asked_again(explainer):
    result = explainer.explain(PEOPLE, margin=2)
    assert explainer.recheck(result, lambda frame: score(frame) - 2)["holds"].tolist() == [True, True]


def test_the_answer_comes_in_kind_even_with_no_plans(explainer):
    checked = explainer.recheck(explainer.explain(pl.from_pandas(PEOPLE.iloc[:2].infer_objects())), score)
    assert checked["holds"].to_list() == [True]
    empty = explainer.recheck(explainer.explain(PEOPLE.iloc[:1]), score)
    assert (len(empty), list(empty)) == (0, ["row", "plan", "holds", "score"])


def test_a_model_that_fails_is_not_taken_for_one_that_says_no(explainer, result):
    with pytest.raises(wf.ModelError, match=r"cannot score any.*KeyError"):
        explainer.recheck(result, lambda frame: frame["salary"])
    with pytest.raises(wf.ModelError, match="must take the explainer's columns"):
        explainer.recheck(result, LogisticRegression().fit(TABLE[["pay"]], TABLE["pay"] > 5))
    with pytest.warns(wf.WayforwardWarning, match="have no score"):
        checked = explainer.recheck(result, lambda frame: score(frame).where(frame["job"] == "clerk"))
    assert checked["holds"].tolist() == checked["score"].notna().tolist()


def test_plans_from_elsewhere_are_named(explainer, result):
    with pytest.raises(wf.WayforwardError, match="not a DataFrame"):
        explainer.recheck(result.summary, score)
    other = fit(score, 17, TABLE.assign(job=["clerk", "nurse"] * 33))
    with pytest.warns(match="at least 18.*at least 17"), pytest.raises(wf.DataError, match="for 'job'"):
        other.recheck(result, score)
