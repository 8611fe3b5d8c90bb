"""Models that raise, answer nonsense or change their minds."""

from itertools import count

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import Spy, fit, uniform_table
from wayforward.models.adapters.choice import adapt
from wayforward.models.target_model import TargetModel
from wayforward.tables.inference import infer_schema

RNG = np.random.default_rng(0)
MANY = pd.DataFrame({"a": RNG.integers(0, 100, 6000), "city": RNG.choice(list("ABC"), 6000)})


def judge_refusing(refused):
    def model(frame):
        if refused[frame.index].any():
            raise ValueError("not these")
        return frame["a"]

    spy = Spy(model)
    target_model = TargetModel(adapt(spy, infer_schema(MANY, wf.Rules())), wf.AtLeast(50))
    target_model.score(MANY[~refused].take, 1)
    return target_model, spy


def test_many_refused_rows_take_few_calls_and_spare_the_rest():
    refused = ((MANY["city"] == "B") | (MANY["a"] > 79)).to_numpy()
    target_model, spy = judge_refusing(refused)
    with pytest.warns(wf.WayforwardWarning, match="not these on so many changed rows"):
        scores, _ = target_model.score(MANY.take, len(MANY))
    assert len(spy.frames) < 1000 < refused.sum()
    assert np.isnan(scores.score[refused]).all()
    assert (scores.score[~refused] == MANY["a"][~refused]).mean() > 0.97


def test_the_users_own_rows_are_each_tried():
    refused = np.arange(len(MANY)) % 2 == 1
    scores, failures = judge_refusing(refused)[0].score(MANY.take, 700, ask=True)
    assert sorted(failures) == list(range(1, 700, 2))
    assert scores.score[::2].tolist() == MANY["a"][:700:2].tolist()


class Wavering:
    classes_ = (0, 1)

    def __init__(self):
        self.calls = count()

    def predict_proba(self, frame):
        return np.full((len(frame), 2), 0.5)

    def predict(self, frame):
        return np.full(len(frame), next(self.calls) % 2)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (Wavering(), "1", "answers differently when asked twice"),
        (lambda frame: frame["a"][1:], 5, r"returned shape \(31,\) for 32 rows"),
        (lambda frame: np.zeros((len(frame), 2, 2)), 5, r"returned shape \(32, 2, 2\)"),
        (lambda frame: [[0] * (1 + at % 2) for at in range(len(frame))], 5, "unequal shapes"),
        (lambda frame: np.full((len(frame), 2), np.nan), "1", "NaN for every training row"),
        (lambda frame: np.full(len(frame), -np.inf), 5, "returned -inf for every training row"),
        (lambda frame: frame["a"] / 7, "1", "--at-least or --at-most"),
    ],
)
def test_a_broken_model_is_reported_as_such(model, target, message):
    with pytest.raises(wf.ModelError, match=message):
        fit(model, target, uniform_table(), immutable=[])


@pytest.mark.parametrize("answer", ["-inf", "inf", "NaN"])
def test_a_score_that_is_not_finite_is_named_wherever_it_is_reported(answer):
    def odd_where(name, value):
        return lambda frame: frame["a"].where(frame[name] != value, float(answer))

    with pytest.warns(wf.WayforwardWarning, match=f"returned {answer} on 6 of 66 training rows"):
        explainer = fit(odd_where("b", 0), 5)
    rows, reason = pd.DataFrame({"a": 1, "b": [1, 0], "c": 1}), f"The model returned {answer}."
    result = explainer.explain(rows)
    assert result.summary["status"].tolist() == ["found", "invalid_input"]
    assert result.summary["reason"][1] == reason
    assert explainer.simulate(rows, {"a": 6}).summary["problem"].tolist() == ["", reason]
    with pytest.raises(wf.ModelError, match=f"It returned {answer}.$"):
        explainer.recheck(result, odd_where("c", 1))
    with pytest.warns(wf.WayforwardWarning) as told:
        wf.evaluate(
            rows, rows.assign(a=7), model=odd_where("a", 7), target=wf.AtLeast(5), train=uniform_table()
        )
    assert any(f"returned {answer} on 2 of 2 counterfactuals" in str(one.message) for one in told)


def test_each_row_has_its_own_cause_when_a_batch_is_halved():
    def model(frame):
        if (frame["a"] == 20).any():
            raise ValueError("Too much.")
        return frame["a"].astype(float).replace({21: np.inf, 22: np.nan, 23: -np.inf})

    summary = fit(model, 5).explain(pd.DataFrame({"a": [20, 21, 22, 23], "b": 0, "c": 0})).summary
    causes = ["raised ValueError.", "returned inf.", "returned NaN.", "returned -inf."]
    assert summary["reason"].tolist() == [f"The model {cause}" for cause in causes]


def test_what_an_exception_says_goes_to_the_log_and_into_no_result(caplog):
    def model(frame):
        if (frame["c"] > 10).any() and (frame["a"] > 3).any():
            raise PermissionError("token=hunter2")
        return frame["a"]

    explainer, rows = fit(model, 5, immutable=["c"]), pd.DataFrame({"a": [4, 0], "b": 0, "c": 11})
    result, trial = explainer.explain(rows), explainer.simulate(rows, {"a": 6})
    assert result.summary["status"].tolist() == ["invalid_input", "not_found"]
    for text in (result.to_json(), result.to_html(), str(result[0]), str(result[1]), repr(trial)):
        assert "PermissionError" in text and "hunter2" not in text
    logged = {(record.name, record.getMessage()) for record in caplog.records}
    assert logged == {("wayforward.model", "The model raised PermissionError: token=hunter2")}
