"""A model that fails for a while, at random or for good proves nothing, and no row is blamed for it."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import Spy, fit, row, statuses, uniform_table
from tests.support.checking import assert_plans_are_sound
from tests.support.methods import Exhaustive, Untrained
from tests.support.problems import random_problem


class Unreliable:
    """Healthy until it is given a `fault`, which it commits with the chance `rate`."""

    def __init__(self, model, seed=0):
        self.model, self.rng, self.fault, self.rate = model, np.random.default_rng(seed), None, 0.0

    def __call__(self, frame):
        answer = np.array(self.model(frame), dtype=float)
        if self.fault == "raises" and self.rng.random() < self.rate:
            raise TimeoutError("no reply")
        if self.fault == "gaps":
            answer[self.rng.random(len(answer)) < self.rate] = np.nan
        if self.fault == "blanks" and self.rng.random() < self.rate:
            answer[:] = np.nan
        return answer


@pytest.mark.filterwarnings("ignore::wayforward.errors.WayforwardWarning")
@pytest.mark.parametrize("fault", ["raises", "gaps", "blanks"])
@pytest.mark.parametrize("seed", range(900, 912))
def test_random_failures_give_no_wrong_yes_and_no_false_impossible(seed, fault):
    problem = random_problem(seed, most_features=4)
    truth = problem.fit(Exhaustive()).explain(problem.rows).summary["status"]
    model = Unreliable(problem.model, seed)
    explainer = problem.fit(Untrained(), model)
    model.fault, model.rate = fault, 0.3
    for effort in ("fast", "balanced", "thorough"):
        result = explainer.explain(problem.rows, effort=effort, proof_limit=3_000)
        status = result.summary["status"]
        assert_plans_are_sound(problem, result)
        for certain in ("accepted", "found", "impossible"):
            assert (truth[status == certain] == certain).all()


def total(frame):
    return frame["a"] + frame["b"]


@pytest.mark.parametrize(("fault", "cause"), [("raises", "raised ValueError."), ("nan", "NaN.")])
def test_one_unscored_candidate_spoils_a_proof_and_is_named(fault, cause):
    def model(frame):
        hidden = (frame["a"] == 10) & (frame["b"] == 10) & (frame["c"] == 3.5)
        if fault == "raises" and hidden.any():
            raise ValueError("too high")
        return total(frame).mask(hidden)

    rows = pd.DataFrame({"a": 0, "b": 0, "c": [3.5, 4.0]})
    summary = fit(model, 21, immutable=["c"]).explain(rows).summary
    assert summary["status"].tolist() == ["not_found", "impossible"]
    assert summary["reason"][0].startswith("No plan was found, but one may exist")
    assert summary["reason"][0].endswith(cause)


def test_wherever_an_outage_begins_the_row_gets_a_true_plan_or_the_cause():
    calls, limit = [], [np.inf]

    def model(frame):
        calls.append(len(frame))
        if len(calls) > limit[0]:
            raise ConnectionError("cut off")
        return total(frame)

    explainer, start = fit(model, 15, method=Untrained(), max_actions=1), row(a=8, b=5, c=0)
    calls.clear()
    assert explainer.explain(start).found.all()
    for limit[0] in range(1, len(calls)):
        calls.clear()
        advice = explainer.explain(start).summary.iloc[0]
        assert (advice["status"], advice["reason"][-16:]) == ("not_found", "ConnectionError.")


def test_a_gap_in_a_list_of_labels_is_no_label():
    def model(frame):
        return [np.nan if c > 10 and a > 5 else "yes" if a > 5 else "no" for a, c in frame[["a", "c"]].values]

    assert statuses(fit(model, "yes", actionable=["a"]).explain(row(a=0, b=0, c=11))) == ["not_found"]


def test_a_failure_on_a_row_that_the_rules_refuse_spoils_nothing():
    explainer = fit(lambda frame: total(frame).mask(frame["a"] + frame["b"] > 20), 30, require=["a + b < 15"])
    assert statuses(explainer.explain(row(a=0, b=0, c=0))) == ["impossible"]


class Overriding:
    """Its `predict` makes an exception that neither its scores nor any training row shows."""

    classes_ = (0, 1)

    def __init__(self, exception):
        self.exception = exception

    def predict_proba(self, frame):
        chance = total(frame).to_numpy() / 29
        return np.column_stack([1 - chance, chance])

    def predict(self, frame):
        special = ((frame["a"] == 2) & (frame["b"] == -1)).to_numpy()
        return np.where(special, self.exception, total(frame) >= 15)


@pytest.mark.parametrize(("exception", "status"), [(1, "found"), (0, "impossible"), (np.nan, "not_found")])
def test_a_proof_asks_the_models_own_predict(exception, status):
    explainer = fit(Overriding(exception), "1", method=Untrained(), actionable=["a"])
    result = explainer.explain(row(a=0, b=-1, c=0))
    assert statuses(result) == [status]
    assert result.counterfactuals["a"].tolist() == [2] * (status == "found")


@pytest.mark.parametrize(("fault", "cause"), [("raises", "TimeoutError: no reply"), ("blanks", "NaN")])
def test_a_model_that_is_down_is_an_error_after_a_few_calls(fault, cause):
    model = Unreliable(total)
    spy = Spy(model)
    explainer = fit(spy, 15, method=Untrained())
    model.fault, model.rate, spy.frames = fault, 1.0, []
    with pytest.raises(wf.ModelError, match=f"fails even on rows that it used to score.*{cause}"):
        explainer.explain(pd.concat([uniform_table()] * 30))
    assert len(spy.frames) < 50
    model.fault = None
    assert explainer.explain(row(a=0, b=0, c=0)).found.all()


def test_rows_that_the_model_refuses_are_no_outage_however_many():
    def model(frame):
        if frame["a"].isna().any():
            raise ValueError("a gap")
        return total(frame)

    result = fit(model, 15, method=Untrained()).explain(uniform_table().assign(a=np.nan))
    assert set(statuses(result)) == {"invalid_input"}
