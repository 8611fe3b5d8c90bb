"""An effect that is stopped never makes a plan work."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import Spy, actions_of, end_of, fit, linear, row, statuses, uniform_table
from tests.support.methods import METHODS, Untrained

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"cigarettes": RNG.integers(0, 11, 300), "weight": RNG.integers(60, 101, 300)})
QUITTING = {"graph": linear(weight={"cigarettes": -0.3}), "decrease_only": ["weight"], "indirect": ["weight"]}


def health(frame):
    return 200 - frame["cigarettes"] - frame["weight"]


def test_a_one_way_rule_does_not_erase_a_harm():
    result = fit(health, 115, PEOPLE, **QUITTING).explain(row(cigarettes=10, weight=80))
    # Five fewer would do if the weight stayed. Seven fewer add 2 kg.
    assert end_of(result) == {"cigarettes": 3, "weight": 80}
    assert result.summary["score_after"].item() == 117
    assert "weight could end at about 82" in str(result[0])


def test_a_row_whose_only_way_rests_on_a_stop_has_none():
    result = fit(health, 119, PEOPLE, **QUITTING).explain(row(cigarettes=10, weight=80))
    assert statuses(result) == ["impossible"]
    assert result[0].closest.score == 117


def test_nor_does_a_plan_count_on_a_benefit_past_the_training_range():
    explainer = fit(lambda frame: frame["b"], 11, graph=linear(b={"a": 1}), actionable=["a"])
    assert statuses(explainer.explain(row(a=0, b=8, c=0))) == ["impossible"]


@pytest.mark.parametrize("column", [np.arange(66) % 11, np.arange(66) % 2], ids=["count", "flag"])
def test_zero_and_the_top_of_a_flag_are_beyond_doubt(column):
    slope, start = (-1, 1) if column.max() > 1 else (1, 1)
    spy = Spy(lambda frame: frame["a"] - 3 * (frame["b"] - 1).abs())
    explainer = fit(
        spy, 4, uniform_table("a").assign(b=column), graph=linear(b={"a": slope}), actionable=["a"]
    )
    result = explainer.explain(row(a=0, b=start))
    assert actions_of(result) == [("a", 7 if slope < 0 else 4)]
    assert spy.take_rows()["b"].between(0, column.max()).all()


class Labelling:
    classes_ = (0, 1)

    def predict_proba(self, frame):
        chance = (health(frame).to_numpy() - 15) / 199.9
        return np.column_stack([1 - chance, chance])

    def predict(self, frame):
        return (health(frame) >= 115).astype(int)


@pytest.mark.parametrize("effort", ["fast", "balanced", "thorough"])
@pytest.mark.parametrize("method", [*METHODS[:1], Untrained()], ids=lambda method: method.name)
@pytest.mark.parametrize("by_label", [False, True])
def test_every_plan_holds_under_the_equation(method, effort, by_label):
    model, target = (Labelling(), "1") if by_label else (health, 115)
    result = fit(model, target, PEOPLE, method=method, **QUITTING).explain(PEOPLE, effort=effort)
    ends, starts = result.counterfactuals, PEOPLE[result.found]
    true = ends.assign(weight=(starts["weight"] - 0.3 * (ends["cigarettes"] - starts["cigarettes"])).round())
    assert (health(true) >= 115).all()
    assert result.found.sum() > 20 or effort == "fast"


def test_a_trial_is_no_yes_by_a_stop_alone():
    trial = fit(health, 115, PEOPLE, **QUITTING).simulate(
        pd.DataFrame({"cigarettes": 10, "weight": [80, 70]}), {"cigarettes": 4}
    )
    assert trial.summary[["accepted", "score_after"]].to_numpy().tolist() == [[False, 114], [True, 126]]
    assert trial.rows["weight"].tolist() == [80, 70]


def test_nor_does_a_plan_hold_on_a_new_model_by_a_stop_alone():
    explainer = fit(health, 115, PEOPLE, **QUITTING)
    result = explainer.explain(row(cigarettes=10, weight=80))
    checks = [explainer.recheck(result, lambda frame, by=by: health(frame) - by) for by in (0, 1)]
    assert pd.concat(checks)[["holds", "score"]].to_numpy().tolist() == [[True, 117], [False, 114]]


def test_an_unanswered_row_past_the_stop_proves_nothing():
    def model(frame):
        return (frame["a"] + 0 * frame["b"]).where(frame["b"] <= 10)

    explainer = fit(model, 5, graph=linear(b={"a": 1}), actionable=["a"])
    assert statuses(explainer.explain(row(a=0, b=9, c=0))) == ["not_found"]


def test_a_request_cannot_hide_it_either():
    explainer = fit(health, 115, PEOPLE, **QUITTING)
    result = explainer.explain(row(cigarettes=10, weight=80), rules=wf.Rules(max_change={"cigarettes": 6}))
    assert statuses(result) == ["impossible"]
