"""Plans that hold under other models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import wayforward as wf
from tests.support.building import actions_of, fit, row, statuses, uniform_table

TABLE, START = uniform_table("ab", high=40), row(a=0, b=0)


def needing(least):
    return lambda frame: frame.a - least + 1


def lender(**rules):
    return fit(needing(10), 1, TABLE, method="search", **{"immutable": ["b"], "confidence": 0.95} | rules)


def test_with_no_confidence_plans_stay_and_only_get_their_chance():
    explainer = lender(confidence=0)
    bare, result = explainer.explain(START), explainer.explain(START, rivals=[*map(needing, (5, 9, 10, 20))])
    pd.testing.assert_frame_equal(result.steps, bare.steps)
    assert result.summary.chance.item() == 0.75
    assert "Of 4 other models that were asked about this plan, 3 said yes." in str(result[0])


def test_half_choose_and_the_chance_of_the_others_refuses_nothing():
    result = lender().explain(START, rivals=[*map(needing, (14, 30, 12, 3))])
    assert (actions_of(result), result.summary.chance.item()) == ([("a", 14)], 0.5)


def test_the_model_itself_must_still_say_yes():
    result = lender().explain(START, rivals=[needing(2)])
    assert actions_of(result) == [("a", 10)]
    assert np.isnan(result.summary.chance.item())


def test_with_no_plan_for_them_all_the_safest_is_shown():
    result = lender().explain(START, rivals=[*map(needing, (15, 12, 99, 16))])
    assert statuses(result) == ["impossible"]
    assert (result[0].closest.row.a.item(), result[0].closest.chance) == (15, 0.5)


def test_a_rival_that_fails_proves_nothing():
    def failing(frame):
        return np.where((frame.b == 0.5) & (frame.a > 5), np.nan, frame.a)

    assert statuses(lender().explain(row(a=0, b=0.5), rivals=[failing])) == ["not_found"]


def test_they_combine_with_overshoot_and_alternatives():
    def model(least):
        return lambda frame: 1.0 * ((frame.a >= least) | (frame.b == 12) | (frame.b >= least + 4))

    explainer = fit(model(10), 1, TABLE, method="search", confidence=0.95, overshoot=0.5)
    steps = explainer.explain(START, n_plans=2, rivals=[model(13), model(1)]).steps
    assert steps[["plan", "feature", "after", "safe_until"]].values.tolist() == [
        [0, "a", 13, 18],
        [1, "b", 17, 22],
    ]


@pytest.mark.parametrize(
    ("rivals", "said"),
    [
        (needing(3), r"a list of models, not a function\. For one, write \[model\]"),
        ([needing(3), lambda frame: frame.income], "Rival 2 cannot stand in for the model.*income"),
        (["model.joblib"], "Rival 1"),
        ([needing(3)] * 201, "past the limit of 200"),
    ],
)
def test_a_mistake_names_the_rival(rivals, said):
    with pytest.raises(wf.ModelError, match=said):
        lender().explain(START, rivals=rivals)


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.normal(50, 10, 300).round(), "debt": rng.normal(20, 5, 300).round()})
    X["job"] = ["pilot", *rng.choice(["clerk", "cook"], 299)]
    y = pd.Series(np.where((X.pay - X.debt - 30) / 8 > rng.logistic(size=300), "yes", "no"))
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    return make_pipeline(encoder, LogisticRegression(max_iter=300)).fit(X, y), X, y


def test_plans_survive_retrains_that_took_no_part(loans):
    model, X, y = loans
    explainer = fit(model, "yes", X, method="search", immutable=["job"], confidence=0.95)
    rows, unseen = X[model.predict(X) == "no"].iloc[1:9], wf.retrained(model, X, y, random_state=1)
    bare, safe = explainer.explain(rows), explainer.explain(rows, rivals=wf.retrained(model, X, y))
    survival = [
        np.mean([one.predict(result.counterfactuals) == "yes" for one in unseen]) for result in (bare, safe)
    ]
    assert survival[0] < 0.75 < 0.88 < survival[1]
    assert safe.summary.chance.mean() == pytest.approx(survival[1], abs=0.1)
    assert "is like the 20 others that were asked" in str(safe[0])


def test_retrained_models_repeat_differ_and_know_every_level(loans):
    model, X, y = loans
    before = model.predict_proba(X)
    first, again = ([one.predict_proba(X) for one in wf.retrained(model, X, y, n=6)] for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert len({one.tobytes() for one in [before, *first]}) == 7
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("kind", [np.asarray, pl.from_pandas])
def test_any_table_can_be_resampled_and_each_clone_has_its_own_seed(kind, loans):
    _, X, y = loans
    clones = wf.retrained(DecisionTreeClassifier(random_state=0), kind(X[["pay", "debt"]]), y.tolist(), n=3)
    assert len({one.random_state for one in clones}) == 3


def test_what_cannot_be_retrained_says_why(loans):
    model, X, y = loans
    with pytest.raises(wf.ModelError, match="Train some others yourself"):
        wf.retrained(needing(3), X, y)
    with pytest.raises(wf.DataError, match="X has 300 rows"):
        wf.retrained(model, X, y[:10])
    with pytest.raises(wf.WayforwardError, match="n is a whole number"):
        wf.retrained(model, X, y, n=0)


def test_each_clone_knows_every_level_and_class_of_a_small_table():
    table = pd.DataFrame({"job": [f"job {n % 25}" for n in range(100)]})
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    for clone in wf.retrained(model, table, np.arange(100) < 1, n=12):
        assert len(clone[0].categories_[0]) == 25 and len(clone.classes_) == 2


def test_a_class_or_a_frozen_model_is_not_retrained():
    table, labels = pd.DataFrame({"a": range(20)}), np.arange(20) % 2
    frozen = make_pipeline(FrozenEstimator(LogisticRegression().fit(table, labels)))
    for model, problem in ((LogisticRegression, "is a class"), (frozen, "frozen")):
        with pytest.raises(wf.ModelError, match=problem):
            wf.retrained(model, table, labels)


def test_a_rivals_failure_is_not_blamed_on_the_model():
    def fussy(frame):
        return frame["a"].where(frame["a"] < 8)

    explainer = fit(lambda frame: frame["a"], 8, confidence=0.9, actionable=["a"])
    result = explainer.explain(pd.DataFrame({"a": [0], "b": 0, "c": 0}), rivals=[fussy])
    assert "the model given as rival 1 returned NaN" in result.summary["reason"].item()
