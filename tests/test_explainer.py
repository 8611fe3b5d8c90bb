"""Setting up: what fitting says, and the mistakes that it refuses before any training."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wayforward as wf
from tests.support.building import fit, linear, row, statuses, uniform_table
from tests.support.methods import MustNotTrain, Untrained

TABLE = uniform_table()
MODEL = LogisticRegression().fit(TABLE, np.where(TABLE["a"] > 5, "approve", "deny"))
CALLS = itertools.count()


def score(frame):
    return frame["a"] / 10


def plain(model, target=None):
    return {"model": model, "target": target or wf.AtLeast(0.5)}


MISTAKES = [
    ({"model": LogisticRegression()}, wf.ModelError, "not fitted"),
    ({"model": make_pipeline(StandardScaler(), LogisticRegression())}, wf.ModelError, "not fitted"),
    ({"model": LogisticRegression}, wf.ModelError, "not a fitted instance"),
    ({"model": "model.pkl"}, wf.ModelError, "The model is a str"),
    ({"target": "aprove"}, wf.ModelError, "no class 'aprove'. Did you mean 'approve'?"),
    ({"target": wf.AtLeast(0.5, of="aprove")}, wf.ModelError, "no class 'aprove'"),
    ({"target": None}, wf.ModelError, "The target is a class label"),
    ({"target": wf.AtLeast(0.5)}, wf.ModelError, "Say which class"),
    ({"target": wf.AtLeast(70, of="approve")}, wf.ModelError, "from 0 to 1"),
    ({"target": wf.AtLeast(0, of="approve")}, wf.ModelError, "accepts every training row"),
    (plain(score, 1), wf.ModelError, "Use a cutoff"),
    (plain(score, wf.AtLeast(0.5, of=1)), wf.ModelError, "leave out of=1"),
    (plain(lambda frame: frame), wf.ModelError, "expected one value a row"),
    (plain(lambda frame: ["yes"] * len(frame)), wf.ModelError, "'yes', which is no score"),
    (plain(lambda frame: frame["z"]), wf.ModelError, "KeyError: 'z'"),
    (plain(lambda frame: frame["a"] * np.nan), wf.ModelError, "NaN for every training row"),
    (plain(lambda frame: frame["a"] + next(CALLS)), wf.ModelError, "answers differently"),
    ({"X": TABLE[["a", "b"]]}, wf.ModelError, "lacks columns that the model was fitted on: 'c'"),
    ({"X": TABLE.assign(label=1)}, wf.ModelError, "not fitted on: 'label'"),
    ({"X": TABLE[:0]}, wf.DataError, "has 0 rows"),
    ({"X": TABLE[["a", "a", "b", "c"]]}, wf.DataError, "more than one column called 'a'"),
    ({"X": "table.csv"}, wf.DataError, "not a str"),
    ({"rules": {"immutable": ["a"]}}, wf.RuleError, "not as a dict"),
    ({"rules": wf.Rules(immutable=["z"])}, wf.RuleError, "'z', which is no column"),
    ({"rules": wf.Rules(allowed={"a": [9]}, ranges={"a": (0, 5)})}, wf.RuleError, "contradict"),
    ({"graph": [("a", "z")]}, wf.GraphError, "'z'"),
    ({"graph": [("a", "b"), ("b", "a")]}, wf.GraphError, "cycle"),
    ({"method": "cair"}, wf.WayforwardError, "Did you mean 'ciar'?"),
    ({"random_state": -1}, wf.WayforwardError, "random_state"),
]


@pytest.mark.parametrize(("changes", "error", "message"), MISTAKES)
def test_a_mistake_is_refused_before_any_training(changes, error, message, monkeypatch):
    def train_mechanism(sample):
        raise AssertionError("Training started.")

    monkeypatch.setattr("wayforward.causal.fitting.fit_mechanism", train_mechanism)
    arguments = {
        "model": MODEL,
        "target": "approve",
        "graph": [("a", "b")],
        "method": MustNotTrain(),
        **changes,
    }
    table = arguments.pop("X", TABLE)
    with pytest.raises(error, match=re.escape(message)):
        wf.Explainer(**arguments, verbose=False).fit(table)


def test_without_a_mistake_training_does_start():
    with pytest.raises(AssertionError, match="Training started"):
        fit(MODEL, "approve", method=MustNotTrain())


@pytest.mark.parametrize("value", [[0.5], np.nan, True])
def test_a_cutoff_is_a_number_or_a_name(value):
    with pytest.raises(wf.ModelError, match="finite number"):
        wf.AtMost(value)


@pytest.mark.parametrize(
    ("model", "target", "said"),
    [
        (MODEL, "approve", "55% of these rows are rejected; plans make the model answer 'approve'."),
        (
            MODEL,
            wf.AtMost(0.5, of="deny"),
            "55% of these rows are rejected; plans lower P(deny) to at most 0.5.",
        ),
        (score, wf.AtLeast(2), "100% of these rows are rejected; plans raise the score to at least 2."),
    ],
)
def test_fitting_says_what_it_understood(model, target, said, capsys):
    wf.Explainer(model, target=target, method=Untrained()).fit(TABLE)
    printed = capsys.readouterr()
    assert (printed.out, printed.err.strip()) == ("", said)


def test_fitting_sets_its_attributes():
    explainer = wf.Explainer(
        MODEL, target="approve", graph=linear(b={"a": 1}), method=Untrained(), verbose=False
    )
    assert not hasattr(explainer, "method_")
    with pytest.raises(wf.WayforwardError, match="not fitted"):
        explainer.explain(TABLE)
    explainer.fit(TABLE[["c", "b", "a"]])
    assert explainer.feature_names_in_.tolist() == ["c", "b", "a"]
    assert explainer.causal_model_.edges == [("a", "b")]
    assert explainer.explain(row(a=0, b=0, c=0)).found.all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": TABLE.rename(columns={"c": "C"})}, "fitted on: 'c'. They have these instead: 'C'."),
        ({"X": pd.concat([TABLE, TABLE["a"]], axis=1)}, "more than one column called 'a'"),
        ({"X": TABLE, "effort": "balance"}, "Did you mean 'balanced'?"),
        ({"X": TABLE, "n_plans": 0}, "n_plans"),
    ],
)
def test_a_bad_request_is_refused(arguments, message):
    with pytest.raises(wf.WayforwardError, match=re.escape(message)):
        fit(score, 0.5).explain(**arguments)


def test_fitting_with_no_rules_warns_of_nothing(recwarn):
    wf.Explainer(score, target=wf.AtLeast(0.5), method=Untrained(), verbose=False).fit(TABLE)
    assert not recwarn


def test_a_number_just_past_its_training_dtype_costs_no_other_row():
    rows = pd.DataFrame({"a": [2.0**63, 0.0], "b": 0, "c": 0})
    assert statuses(fit(lambda frame: frame["a"], 5).explain(rows)) == ["accepted", "found"]


def test_a_clone_is_unfitted_around_the_same_fitted_model():
    model = LogisticRegression().fit(TABLE, TABLE["a"] > 5)
    explainer = wf.Explainer(model, target=True, method=Untrained(), random_state=3, verbose=False).fit(TABLE)
    copy = clone(explainer)
    assert copy.model is model and not hasattr(copy, "method_")
    assert copy.get_params() == explainer.get_params()
    assert copy.fit(TABLE).explain(TABLE[:9]).summary.equals(explainer.explain(TABLE[:9]).summary)


def test_setting_parameters_reaches_the_method_and_discards_the_fit():
    explainer = wf.Explainer(score, target=wf.AtLeast(0.5), method=Untrained(), verbose=False).fit(TABLE)
    assert hasattr(explainer.set_params(verbose=True), "method_")
    explainer.set_params(target=wf.AtLeast(0.7), method="ciar", method__hidden=8)
    assert (explainer.target, explainer.get_params()["method__hidden"]) == (wf.AtLeast(0.7), 8)
    assert not hasattr(explainer, "method_")
    for wrong, hint in (("rule", "'rules'"), ("method__hiden", "'method__hidden'")):
        with pytest.raises(wf.WayforwardError, match=f"Did you mean {hint}"):
            explainer.set_params(random_state=9, **{wrong: 1})
    assert explainer.random_state == 0
