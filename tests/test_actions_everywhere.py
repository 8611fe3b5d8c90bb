"""Named actions in each thing that takes or shows a plan."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import wayforward as wf
from tests.support.building import assert_same_results, linear, uniform_table
from tests.support.serving import as_json, serving
from wayforward.cli import main

SAVED = Path(__file__).parent / "saved"
RULES = """
context = ["cash"]
max_money = "cash"
max_months = 6
overshoot = 0
confidence = 0
units = { debt = "${}" }
policy = { "on time" = "late <= 8" }
each_month = { tenure = "tenure + 1" }

[[actions]]
name = "pay_card"
when = "tenure == old.tenure"
amount = [100, "debt"]
step = 100
sets = { debt = "debt - action.amount", cash = "cash - action.amount" }
money = "action.amount"
cost = "action.amount / 1000"
say = "Pay {amount} off your <b>cards</b>"

[[actions]]
name = "pay_on_time"
amount = [1, 12]
months = "action.amount"
each_month = { late = "max(late - 1, 0)" }
say = "Pay on time for {amount} months"

[[actions]]
name = "add_guarantor"
when = "backer == 'none'"
sets = { backer = "'family'" }
cost = 2
"""
TABLE = uniform_table(["debt", "cash", "late", "tenure"]) * [500, 300, 1, 1]
TABLE["backer"] = np.resize(["none", "family"], len(TABLE))
ROWS = pd.DataFrame(
    {"debt": [4000, 0, 5000], "cash": [1500, 0, 0], "late": [9, 0, 0], "tenure": 1, "backer": "none"},
    [7, 8, 9],
)


def model(frame):
    assert "cash" not in frame
    return 2 * (frame["backer"] == "family") - frame["debt"] / 1000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("actions")
    (folder / "rules.toml").write_text(RULES)
    return folder


def fitted():
    rules = wf.Rules(**tomllib.loads(RULES))
    return wf.Explainer(model, target=wf.AtLeast(-2.5), rules=rules, method="search", verbose=False).fit(
        TABLE
    )


@pytest.fixture(scope="module")
def explainer():
    return fitted()


@pytest.fixture(scope="module")
def result(explainer):
    return explainer.explain(ROWS, n_plans=2)


def test_a_named_action_is_one_line_of_steps_and_then_an_effect_for_each_column(result):
    assert list(result.summary)[-5:] == ["money", "months", "chance", "optimal", "lower_bound"]
    assert result.summary[["cost", "money", "months"]].fillna(-1).values.tolist() == [
        [2.5, 1500, 1],
        [0, 0, 0],
        [-1] * 3,
    ]
    assert list(result.steps)[-4:] == ["action", "amount", "month", "safe_until"]
    steps = result.steps.query("plan == 0").fillna({"feature": "", "action": "", "amount": 0})
    assert steps[["kind", "feature", "action", "amount"]].values.tolist() == [
        ["action", "", "pay_card", 1500],
        ["effect", "debt", "", 0],
        ["effect", "cash", "", 0],
        ["action", "", "pay_on_time", 1],
        ["effect", "late", "", 0],
        ["effect", "tenure", "", 0],
    ]


def test_advice_has_an_amount_and_a_time_for_each_step(result):
    advice = str(result[0])
    for sentence in (
        "1. Now: Pay $1,500 off your <b>cards</b>.\n     As a result, debt falls from $4,000 to $2,500.",
        "2. Starting now: Pay on time for 1 month.",
        "In all, this takes $1,500. Apply again in 1 month.",
        ": Add guarantor.",
        'the policy "on time"',
    ):
        assert sentence in advice


def test_end_states_hold_every_plan(explainer, result):
    ends = result.end_states
    assert ends.index.tolist() == [(0, 0), (0, 1)] and ends.index.names == ["row", "plan"]
    assert ends.dtypes.equals(ROWS.dtypes) and ends["backer"].tolist() == ["none", "family"]
    assert ends.iloc[0].tolist() == result.counterfactuals.iloc[0].tolist()
    for n_plans in (1, 2):
        other = explainer.explain(pl.from_pandas(ROWS), n_plans=n_plans)
        assert other.end_states.values.tolist() == ends.values.tolist()[:n_plans]
        assert explainer.explain(ROWS[1:], n_plans=n_plans).end_states.shape == (0, 5)


def test_json_and_the_saved_file_keep_it_all(explainer, result, folder):
    again = wf.Result.from_json(result.to_json())
    assert_same_results(result, again)
    pd.testing.assert_frame_equal(again.end_states, result.end_states)
    assert str(again[0]) == str(result[0])
    explainer.save(folder / "x.wf")
    loaded = wf.load(folder / "x.wf", model)
    assert_same_results(result, loaded.explain(ROWS, n_plans=2, rules=explainer.rules))


def test_the_stored_files_of_format_2_keep_their_actions():
    old = wf.Result.from_json((SAVED / "2-actions.json").read_bytes())
    assert "Pay $1,500 off" in str(old[0]) and len(old.end_states) == 2
    again = wf.load(SAVED / "2-actions.wf", model).explain(ROWS)
    assert again.summary["cost"].equals(old.summary["cost"])


def test_the_report_the_plot_and_the_audit_speak_of_actions(result):
    page = result.to_html(by=["x", "y", "x"])
    assert "off your &lt;b&gt;cards" in page and "<b>cards" not in page
    assert "A plan may take the action add_guarantor: only when" in page and "pay card (100%)" in page
    assert any("Pay on time" in label.get_text() for label in result[0].plot().get_yticklabels())
    actions = wf.audit(result, by=["x", "y", "x"]).actions
    assert actions[["feature", "change"]].values.tolist() == [["pay_card", "take"], ["pay_on_time", "take"]]


def test_recheck_and_evaluate_take_such_plans(explainer, result):
    assert explainer.recheck(result, lambda frame: model(frame) - 0.1)["holds"].tolist() == [False, True]
    keys = {"model": model, "target": explainer.target, "train": TABLE, "rules": explainer.rules}
    scores = wf.evaluate(ROWS, result.counterfactuals, steps=result.steps, **keys)
    assert scores[["validity", "constraint"]].tolist() == [0.5, 1]
    assert wf.evaluate(ROWS, result.counterfactuals.assign(late=9), **keys)["validity"] == 0


def test_recheck_follows_an_action_past_a_stop():
    push = wf.Action("push", amount=(2, 9), sets={"b": "b + action.amount"}, cost="action.amount")
    rules = wf.Rules(actions=[push], increase_only=["a"], overshoot=0, confidence=0)
    keys = {"target": wf.AtLeast(4), "rules": rules, "graph": linear(a={"b": -1}), "method": "search"}
    explainer = wf.Explainer(lambda frame: frame["b"], verbose=False, **keys).fit(uniform_table())
    result = explainer.explain(pd.DataFrame({"a": [5, 9], "b": 0, "c": 0}))
    assert explainer.recheck(result, lambda frame: frame["b"] - (frame["a"] < 2))["holds"].tolist() == [
        False,
        True,
    ]
    totals = explainer.simulate(pd.DataFrame({"a": [5, 9], "b": 0, "c": 0}), {"push": 3}).totals
    assert totals[["feature", "before", "after"]].values.tolist() == [["b", 0, 3], ["a", 7, 4]]


def test_simulate_takes_actions_and_names_what_they_break(explainer):
    simulation = explainer.simulate(ROWS, {"pay_card": 1500, "pay_on_time": 2, "add_guarantor": False})
    assert simulation.rows[["debt", "late", "tenure"]].values.tolist() == [
        [2500, 7, 3],
        [-1500, 0, 3],
        [3500, 0, 3],
    ]
    assert simulation.summary["accepted"].tolist() == [True, True, False]
    budget = "The money that a plan takes is at most cash."
    closed = "A plan may take the action pay_card only as it is stated: only when tenure == old.tenure; "
    closed += "its amount is from 100 to debt, in steps of 100."
    assert simulation.summary["broken"].tolist() == [[], [closed, budget], [budget]]
    assert simulation.totals.set_index("feature")["after"]["debt"] == 1500
    late = explainer.simulate(ROWS, {"add_guarantor": True}).summary.iloc[0]
    assert not late["accepted"] and late["broken"] == ['A yes needs the policy "on time" too: late <= 8.']
    for changes in ({"pay_card": "much"}, {"pay_card": True}, {"add_guarantor": 3}, {"pay": 1}):
        with pytest.raises(wf.DataError, match="action"):
            explainer.simulate(ROWS, changes)


MODEL = f"{__name__}:model"


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments), "--model", MODEL])
    assert stop.value.code == 0


def test_the_command_line_fits_explains_and_simulates(result, folder, capsys):
    TABLE.to_csv(folder / "train.csv", index=False)
    ROWS.to_csv(folder / "rows.csv", index=False)
    rules, saved, rows = ("--rules", folder / "rules.toml"), folder / "cli.wf", folder / "rows.csv"
    run(
        "fit",
        folder / "train.csv",
        *rules,
        "--at-least=-2.5",
        "--at-most",
        "cash",
        "--method",
        "search",
        "--out",
        saved,
    )
    assert wf.load(saved, model).target == wf.Between(-2.5, "cash")
    run("explain", saved, rows, *rules, "--out", folder / "plans.csv")
    plans = pd.read_csv(folder / "plans.csv")
    assert plans["money"].tolist()[:2] == [1500, 0] and "Apply again in 1 month." in plans["plan"][0]
    run("simulate", saved, rows, "--set", "Pay_Card=1500", "--set", "add_guarantor=true")
    assert "mean debt: from $3000 to $1500" in capsys.readouterr().out


def test_the_service_takes_a_persons_own_limits(explainer, folder):
    explainer.save(folder / "served.wf")
    with serving(folder / "served.wf", folder, model=MODEL) as service:
        (own,), (poorer,) = (
            service.results(as_json(ROWS[:1]), rules={"max_money": most}) for most in (2000, 1000)
        )
        (after,) = service.results(
            as_json(ROWS[:1]), "simulate", changes={"pay_card": 200, "add_guarantor": True}
        )
    assert (own["money"], own["months"], own["steps"][0]["action"]) == (1500, 1, "pay_card")
    assert poorer["money"] == 0 and "Add guarantor" in poorer["plan"]
    assert (after["after"]["debt"], after["after"]["backer"]) == (3800, "family")


if __name__ == "__main__":
    fitted().save(SAVED / "2-actions.wf")
    (SAVED / "2-actions.json").write_text(fitted().explain(ROWS, n_plans=2).to_json() + "\n")
