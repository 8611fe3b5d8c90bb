"""Class and cutoff targets, and the ways in which models answer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier

import wayforward as wf
from tests.support.building import actions_of, end_of, fit, row, statuses, uniform_table
from tests.support.methods import Scripted

TABLE = uniform_table("a", 100)
EVERY = pd.DataFrame({"a": range(101)})


def logistic(no, yes):
    return LogisticRegression(C=0.0005).fit(TABLE, np.where(TABLE["a"] > 60, yes, no))


@pytest.mark.parametrize(("no", "yes"), [("deny", "approve"), (-1, 1), (1, 0), (False, True)])
def test_a_class_target_reads_its_own_column(no, yes):
    model = logistic(no, yes)
    result = fit(model, np.array(yes)[()], TABLE).explain(row(a=0))
    assert end_of(result)["a"] == np.argmax(model.predict(EVERY) == yes)
    column = model.classes_.tolist().index(yes)
    assert result.summary["score_after"].item() == model.predict_proba(result.counterfactuals)[0, column]


def test_a_label_may_be_given_as_text():
    assert fit(logistic(0, 1), "1", TABLE).explain(row(a=0)).found.all()


@pytest.mark.parametrize("kind", [LogisticRegression, RidgeClassifier])
def test_the_third_of_three_classes(kind):
    model = kind(max_iter=500).fit(TABLE, np.array(["low", "mid", "top"])[TABLE["a"] // 34])
    assert end_of(fit(model, "top", TABLE).explain(row(a=0)))["a"] == np.argmax(model.predict(EVERY) == "top")


def test_a_decision_function_for_the_first_of_two_classes():
    model = RidgeClassifier().fit(TABLE, np.where(TABLE["a"] > 60, "approve", "deny"))
    result = fit(model, "approve", TABLE).explain(row(a=0))
    assert end_of(result)["a"] == np.argmax(model.predict(EVERY) == "approve")
    assert result.summary["score_before"].item() < 0 < result.summary["score_after"].item()


@pytest.mark.parametrize("cutoff", [0.2, 0.6, 0.9])
def test_each_plan_just_clears_its_own_cutoff_from_either_side(cutoff):
    model = logistic("no", "yes")
    chance = model.predict_proba(EVERY)[:, 1]
    up = fit(model, wf.AtLeast(cutoff, of="yes"), TABLE).explain(row(a=0))
    down = fit(model, wf.AtMost(cutoff, of="yes"), TABLE).explain(row(a=100))
    assert end_of(up)["a"] == np.argmax(chance >= cutoff)
    assert end_of(down)["a"] == np.argmax(chance > cutoff) - 1


@pytest.mark.parametrize(("target", "start"), [(wf.AtLeast(68), 0), (wf.AtMost(68), 100)])
def test_ties_are_included(target, start):
    result = fit(lambda frame: frame["a"], target, TABLE).explain(pd.DataFrame({"a": [start, 68]}))
    assert (statuses(result), actions_of(result)) == (["found", "accepted"], [("a", 68)])


def test_a_regressor_takes_a_plain_cutoff():
    model = LinearRegression().fit(TABLE, 10 * TABLE["a"])
    assert end_of(fit(model, 675, TABLE).explain(row(a=0))) == {"a": 68}


def thresholded(threshold):
    return FixedThresholdClassifier(FrozenEstimator(logistic("no", "yes")), threshold=threshold).fit(
        TABLE, np.where(TABLE["a"] > 60, "yes", "no")
    )


@pytest.mark.parametrize("threshold", [0.3, 0.8])
@pytest.mark.parametrize("train", [TABLE, pd.DataFrame({"a": [0, 1, 99, 100]})], ids=["seen", "unseen"])
def test_the_models_own_threshold_decides_whether_or_not_training_revealed_it(threshold, train):
    model = thresholded(threshold)
    least, result = np.argmax(model.predict(EVERY) == "yes"), fit(model, "yes", train).explain(row(a=0))
    if len(train) == 4 and threshold < 0.5:  # Nothing shows that less would do, but the plan works.
        assert end_of(result)["a"] >= least
    else:
        assert end_of(result)["a"] == least


@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_an_attempt_that_only_predict_accepts_is_a_plan(effort):
    model = thresholded(0.3)
    least = int(np.argmax(model.predict(EVERY) == "yes"))
    explainer = fit(model, "yes", pd.DataFrame({"a": [0, 1, 99, 100]}), method=Scripted([("a", least)]))
    assert end_of(explainer.explain(row(a=0), effort=effort)) == {"a": least}


class Vetoing:
    """Its `predict` overrules its scores in a place that no training row shows."""

    classes_ = (0, 1)

    def predict_proba(self, frame):
        chance = (frame["a"] + frame["b"]).to_numpy() / 29
        return np.column_stack([1 - chance, chance])

    def predict(self, frame):
        return (
            (frame["a"] + frame["b"] >= 15) & ((frame["c"] != 5) | (frame["a"] + frame["b"] > 16))
        ).astype(int)


def test_a_neighbour_that_needs_a_second_search_changes_nothing():
    explainer = fit(Vetoing(), "1", uniform_table().query("c != 5"), immutable=["c"])
    rows = pd.DataFrame({"a": [0, 0], "b": [0, 0], "c": [0, 5]})
    together = explainer.explain(rows)
    assert together.counterfactuals[["a", "b"]].sum(axis=1).tolist() == [15, 17]
    pd.testing.assert_frame_equal(explainer.explain(rows[:1]).summary, together.summary[:1])


@pytest.mark.parametrize(
    "answer",
    [
        np.squeeze,
        np.ndarray.tolist,
        lambda scores: scores[:, None],
        pd.DataFrame,
        lambda s: pd.array(s, "Int64"),
    ],
)
def test_a_function_may_answer_in_any_container(answer):
    explainer = fit(lambda frame: answer(frame["a"].to_numpy()), 68, TABLE)
    assert end_of(explainer.explain(row(a=0))) == {"a": 68}


def test_a_function_may_answer_with_labels_or_with_nothing():
    def model(frame):
        return pd.Series(np.where(frame["a"] > 60, "yes", "no"), dtype="string").mask(frame["a"] > 100)

    result = fit(model, "yes", TABLE).explain(pd.DataFrame({"a": [0, 101]}))
    assert (statuses(result), actions_of(result)) == (["found", "invalid_input"], [("a", 61)])


def test_a_label_that_a_function_never_gives_is_refused():
    with pytest.raises(wf.ModelError, match=r"never answers 'aprove'.*'approve'"):
        fit(lambda frame: np.where(frame["a"] > 60, "approve", "deny"), "aprove", TABLE)


def picky(frame):
    if (frame["a"] == 7).any():
        raise ValueError("no sevens")
    return frame["a"]


def test_rows_that_the_model_refuses_cost_only_themselves():
    with pytest.warns(wf.WayforwardWarning, match="no sevens on 6 of 66 training rows"):
        explainer = fit(picky, 7, uniform_table("a"))
    result = explainer.explain(pd.DataFrame({"a": [0, 7, np.nan, 9]}))
    assert statuses(result) == ["found", "invalid_input", "invalid_input", "accepted"]
    assert actions_of(result) == [("a", 8)]
    assert result.summary["reason"].tolist()[1:3] == [
        "The model raised ValueError.",
        "'a' is nan, and the model returned NaN.",
    ]
