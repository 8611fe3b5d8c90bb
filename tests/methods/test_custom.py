"""Methods that users write, and `check_method`."""

import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import wayforward as wf
from tests.support.building import SD, actions_of, fit, linear, row, statuses, uniform_table


@dataclass
class Returns(wf.Method):
    answer: object = None

    def propose(self, rows):
        return self.answer(rows)


class Refined(Returns):
    refined = True


def setting(**cells):
    return lambda rows: rows.X.assign(**cells)


def by_b(rows):
    return rows["b"]


def test_a_proposal_is_held_to_the_rules_and_not_refined():
    rules = {"immutable": ["a"], "ranges": {"b": (0, 9)}}
    explainer = fit(by_b, 5, method=Returns(setting(a=7, b=99, c=2.4)), **rules)
    assert actions_of(explainer.explain(row(a=0, b=0, c=0))) == [("b", 9), ("c", 2)]


def test_a_refined_proposal_is_made_cheapest_and_holds():
    explainer = wf.Explainer(by_b, target=wf.AtLeast(5), method=Refined(setting(b=9, c=2)), verbose=False)
    result = explainer.fit(uniform_table()).explain(row(a=0, b=0, c=0), n_plans=2)
    assert actions_of(result) == [("b", 5)]
    assert result.steps["safe_until"].tolist() == [6]


def test_a_row_with_no_proposal_or_a_bad_one_has_no_plan():
    explainer = fit(by_b, 5, method=Returns(lambda rows: pd.DataFrame({"b": [4, 6]}, index=[2, 1])))
    result = explainer.explain(pd.DataFrame({"a": 0, "b": [9, 0, 1, 2], "c": 0}))
    assert statuses(result) == ["accepted", "not_found", "found", "not_found"]


def test_candidates_are_scored_with_effects_costs_and_the_policy_and_are_counted():
    seen = []

    def answer(rows):
        seen.append(rows.score(pd.DataFrame({"a": [2, 6, 9]}, index=[0, 0, 0])))
        return rows.X[:0]

    explainer = fit(by_b, 5, graph=linear(b={"a": 1}), method=Returns(answer), policy={"low": "a < 8"})
    result = explainer.explain(row(a=0, b=0, c=0))
    assert seen[0]["score"].tolist() == [2, 6, 9]
    assert seen[0]["accepted"].tolist() == (seen[0]["margin"] >= 0).tolist() == [False, True, False]
    assert seen[0]["cost"].tolist() == pytest.approx([2 / SD, 6 / SD, 9 / SD])
    assert (statuses(result), result.summary["queries"].item()) == (["not_found"], 4)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda rows: rows.X.to_numpy(), "must be a pandas DataFrame, not ndarray"),
        (lambda rows: rows.X.set_axis(["x"]), "has no row 'x'"),
        (lambda rows: pd.concat([rows.X, rows.X]), "repeat a row"),
        (setting(d=1), "columns that `X` lacks: 'd'"),
        (setting(b="many"), "'b' is 'many', not a number"),
    ],
)
def test_a_malformed_proposal_is_named(answer, said):
    with pytest.raises(wf.WayforwardError, match=f"The proposals of Returns .*{said}"):
        fit(by_b, 5, method=Returns(answer)).explain(row(a=0, b=0, c=0))


def test_what_a_users_method_cannot_do_is_said(tmp_path):
    with pytest.raises(wf.WayforwardError, match="'Returns' cannot be saved"):
        fit(by_b, 5, method=Returns()).save(tmp_path / "x.wf")
    assert not list(tmp_path.iterdir())
    with pytest.raises(wf.RuleError, match="cannot use named actions"):
        fit(by_b, 5, method=Returns(), actions=[wf.Action("up", sets={"b": "b + 1"})])
    with pytest.raises(wf.WayforwardError, match=r"is a class. Pass Returns\(\)"):
        fit(by_b, 5, method=Returns)
    with pytest.raises(wf.WayforwardError, match="must be a subclass"):
        fit(by_b, 5, method=type("Duck", (), {"propose": None})())


@dataclass
class Richer(wf.Method):
    by: float = 30

    def fit(self, train):
        self.n_rows_ = len(train.X)

    def propose(self, rows):
        return rows.X[["income"]] + self.by + self.noise(rows)

    def noise(self, rows):
        return np.array([[np.random.default_rng(seed).random()] for seed in rows.seeds])


def test_fields_are_settings_and_fitting_takes_a_copy():
    explainer, X = wf.example()
    explainer.set_params(method=(given := Richer())).set_params(method__by=5).fit(X)
    assert clone(explainer).get_params()["method__by"] == 5
    assert (explainer.method_.by, explainer.method_.n_rows_, vars(given)) == (5, 3, {"by": 30})


@pytest.mark.parametrize("refined", [False, True])
def test_a_sound_method_passes_the_contract(refined):
    assert len(wf.check_method(type("Sound", (Richer,), {"refined": refined})())) == 7


@pytest.mark.parametrize(
    ("noise", "broken"),
    [
        (lambda self, rows: -30, "finds_plans_that_work: No refused row got a plan"),
        (lambda self, rows: -len(rows.X), "treats_each_row_alone"),
        (lambda self, rows: 0 * random.random(), "global random state"),
        (lambda self, rows: 0 * int(rows.X["income"].sum(skipna=False)), "takes_odd_cells: ValueError"),
        (lambda self, rows: 1 / 0, "finds_plans_that_work: ZeroDivisionError"),
    ],
)
def test_the_contract_names_what_a_method_breaks(noise, broken):
    with pytest.raises(AssertionError, match=broken):
        wf.check_method(type("Faulty", (Richer,), {"noise": noise})(by=0 if "No refused" in broken else 20))


def test_a_method_may_change_its_rows_in_place():
    def answer(rows):
        del rows.X["a"], rows.X["c"]
        rows.X = rows.X.sort_values("b")
        return rows.X + 5

    result = fit(by_b, 5, method=Returns(answer)).explain(pd.DataFrame({"a": 0, "b": [3, 0, 1], "c": 0}))
    assert result.counterfactuals["b"].tolist() == [8, 5, 6]


def test_an_unknown_level_may_stay_but_is_never_set():
    table = uniform_table().assign(job=["clerk", "nurse"] * 33)
    rows = table[:1].assign(b=0, job="judge")
    assert statuses(fit(by_b, 5, table, method=Returns(setting(b=6))).explain(rows)) == ["found"]
    with pytest.raises(wf.WayforwardError, match="set 'job' to 'boss', which is no known level"):
        fit(by_b, 5, table, method=Returns(setting(job="boss"))).explain(rows)


def test_a_refined_method_must_propose_something_that_works():
    assert wf.check_method(Refined(lambda rows: rows.X[["income"]] + 30))
    with pytest.raises(AssertionError, match="No proposal works until"):
        wf.check_method(Refined(lambda rows: pd.DataFrame()))
