"""Each kind of model on a mixed table with missing values. Its own library checks every plan."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.models.zoo import MAKERS, PLAIN, ROWS, TABLE, case, fit
from tests.support.building import assert_same_results
from tests.support.methods import METHODS

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EVERY = pd.MultiIndex.from_product([np.arange(21.0), ["rent", "own", "free"], range(5)]).to_frame(index=False)


def check(result, given):
    assert ROWS["age"].isna().any() and not given.accepts(ROWS).any()
    assert result.found.all()
    plans = result.counterfactuals
    assert given.accepts(plans).all()
    pd.testing.assert_series_equal(plans["age"], ROWS["age"], check_exact=True)
    pd.testing.assert_series_equal(plans.dtypes, ROWS.dtypes)
    if given.score is not None:
        assert result.summary["score_after"].to_numpy() == pytest.approx(given.score(plans), abs=1e-6)


def least_cost(given, row):
    ends = EVERY.set_axis(TABLE.columns[:3], axis=1).assign(age=row["age"]).astype(TABLE.dtypes)
    costs = sum((ends[name] - row[name]).abs() / TABLE[name].std(ddof=0) for name in ("net income", "debts"))
    return (costs + (ends["home"] != row["home"]))[given.accepts(ends)].min()


@pytest.mark.parametrize("name", MAKERS)
def test_plans_pass_the_librarys_own_predict_and_are_the_cheapest(name):
    given = case(name)
    result = fit(given.model, given.target, TABLE, immutable=["age"]).explain(ROWS)
    check(result, given)
    assert result.summary["cost"].iloc[0] == pytest.approx(least_cost(given, ROWS.iloc[0]))


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
@pytest.mark.parametrize("name", ["forest", "xgboost native", "lightgbm", "catboost", "onnx maps"])
def test_under_each_method(name, method):
    given = case(name)
    check(fit(given.model, given.target, TABLE, method=method, immutable=["age"]).explain(ROWS), given)


@pytest.mark.parametrize("name", ["forest", "xgboost", "lightgbm native", "catboost", "onnx matrix"])
def test_a_training_table_of_plain_strings_in_another_order(name):
    given, table = case(name), PLAIN[PLAIN.columns[::-1]]
    result = fit(given.model, given.target, table, immutable=["age"]).explain(table.loc[ROWS.index])
    usual = fit(given.model, given.target, TABLE, immutable=["age"]).explain(ROWS)
    for column in ("cost", "score_before"):
        assert result.summary[column].tolist() == pytest.approx(usual.summary[column].tolist())
    assert given.accepts(result.counterfactuals[TABLE.columns].astype(TABLE.dtypes)).all()


@pytest.mark.parametrize("name", ["onnx grades", "function of a frame"])
def test_classes_that_were_read_from_answers_are_saved(name, tmp_path):
    given = case(name)
    explainer = fit(given.model, given.target, TABLE, method=METHODS[0], immutable=["age"])
    explainer.save(tmp_path / "saved.wf")
    assert_same_results(wf.load(tmp_path / "saved.wf", given.model).explain(ROWS), explainer.explain(ROWS))
