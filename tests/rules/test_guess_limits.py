"""Where a guess must hold back, or go further than a name."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import end_of, linear, row, statuses
from tests.support.methods import Untrained

RNG = np.random.default_rng(0)
PAY = RNG.integers(0, 60, 400)


def fitted(model, table, graph=None, **rules):
    options = {"rules": wf.Rules(**rules), "graph": graph, "method": Untrained(), "verbose": False}
    return wf.Explainer(model, target=wf.AtLeast(0), **options).fit(table)


@pytest.mark.parametrize(
    ("name", "falls"),
    [
        ("foreign_debt", True),
        ("education_loan_balance", True),
        ("kids_screen_hours", True),
        ("loan_tenure", True),
        ("age_at_loan", False),
        ("YearsAtCompany", False),
        ("months_employed", False),
        ("number_of_children", False),
    ],
)
def test_a_name_counts_by_what_it_is_a_quantity_of(name, falls):
    result = fitted(lambda frame: 5 - frame[name], pd.DataFrame({name: PAY})).explain(row(**{name: 30}))
    assert statuses(result) == ["found" if falls else "impossible"]


def test_a_guess_does_not_cut_off_an_effect():
    table = pd.DataFrame({"hours": PAY, "dependents_days": RNG.integers(0, 200, 400)})
    explainer = fitted(
        lambda frame: frame["hours"] - frame["dependents_days"] + 40,
        table,
        linear(dependents_days={"hours": 2}),
    )
    assert end_of(explainer.explain(row(hours=30, dependents_days=80))) == {
        "hours": 20,
        "dependents_days": 60,
    }


def test_a_derived_column_gets_no_guess():
    table = pd.DataFrame({"debt": PAY, "age": RNG.integers(20, 60, 400)}).eval("by_age = debt / age")
    explainer = fitted(lambda frame: 10 - frame["debt"], table, derived={"by_age": "debt / age"})
    assert end_of(explainer.explain(row(debt=20, age=40, by_age=0.5)))["by_age"] == 0.25


@pytest.mark.parametrize("rules", [{}, {"increase_only": ["a year"]}])
def test_a_multiple_follows_its_unit(rules):
    explainer = fitted(
        lambda frame: frame["a year"] - 500, pd.DataFrame({"a year": 52 * PAY, "a week": PAY}), **rules
    )
    assert end_of(explainer.explain(row(**{"a year": 52, "a week": 1}))) == {"a year": 520, "a week": 10}


def test_one_slip_does_not_split_a_group():
    table = pd.get_dummies(pd.DataFrame({"pay": PAY, "job": RNG.choice(list("abc"), 400)}))
    table.loc[0, ["job_a", "job_b"]] = True
    explainer = fitted(lambda frame: frame["pay"] + 30 * frame.filter(like="job").sum(axis=1) - 80, table)
    ends = explainer.explain(table[1:40]).counterfactuals
    assert len(ends) and (ends.filter(like="job").sum(axis=1) == 1).all()


def test_rare_flags_may_come_together_but_no_plan_adds_the_second():
    table = pd.DataFrame({"pay": PAY, "dx_gout": np.arange(400) < 9, "dx_acne": np.arange(400) > 390})
    explainer = fitted(lambda frame: frame["pay"] + 99 * (frame["dx_gout"] & frame["dx_acne"]) - 120, table)
    rows = pd.DataFrame({"pay": 0, "dx_gout": True, "dx_acne": [True, False]})
    assert statuses(explainer.explain(rows)) == ["found", "impossible"]


@pytest.mark.parametrize("name", ["EmployeeNumber", "account_no", "ssn", "patient_id"])
def test_a_numbering_is_no_lever_and_is_not_saved(name, tmp_path):
    numbers = 700_100_000 + np.arange(400).clip(max=398)
    method = wf.CIAR(max_updates=1, hidden=8, max_queries=1500)
    explainer = wf.Explainer(lambda frame: frame["pay"], target=wf.AtLeast(30), method=method, verbose=False)
    with pytest.warns(wf.WayforwardWarning, match=name):
        explainer.fit(pd.DataFrame({"pay": PAY, name: numbers})).save(tmp_path / "a.wf")
    assert b"700100" not in (tmp_path / "a.wf").read_bytes()
