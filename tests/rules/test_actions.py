"""Mistakes in actions, budgets and policies, and thermometers."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import actions_of, end_of, fit, row, statuses, uniform_table
from wayforward.rules.draft import draft_rules

TABLE = uniform_table()
GO = {"name": "go", "sets": {"a": 9}}
BY = GO | {"amount": (1, 5)}


def a(frame):
    return frame["a"]


@pytest.mark.parametrize(
    ("action", "rules", "problem"),
    [
        (GO | {"max_months": 3}, {}, "put it above the first table"),
        (GO, {"special": {"a": [9]}}, "'go' uses 9 for 'a', a special code"),
        (GO | {"set": {}}, {}, "'go', there is no key 'set'"),
        (GO | {"sets": {"aa": 1}}, {}, "'go', sets names 'aa', which is no column"),
        (GO | {"sets": {"a": "a + * 2"}}, {}, r"'go', sets for 'a' has a mistake. At character 5"),
        (GO | {"sets": {"a": "action.amount"}}, {}, "(?s)'go', sets for 'a'.*no amount here"),
        (BY | {"sets": {"a": "amount"}}, {}, "action.amount"),
        (BY | {"when": "action.amount > 2"}, {}, "(?s)'go', when.*no amount here"),
        (GO | {"name": "b"}, {}, "has a column's name"),
        (GO | {"say": "Do {amount}"}, {}, "say needs an amount"),
        (BY | {"say": "Do {amount.__class__}"}, {}, "stands for nothing"),
        (GO, {"immutable": ["a"]}, "'go', sets changes 'a', which the rules list as immutable"),
        (GO, {"derived": {"a": "a.old"}}, "derived"),
        (GO, {"each_month": {"b": "b + 1"}, "immutable": ["b"]}, "each_month changes 'b'"),
        ({"name": "go", "months": 2}, {}, "'go' changes nothing"),
        (GO | {"cost": -1}, {}, "'go', cost cannot be -1"),
        (BY | {"cost": "3 - action.amount"}, {}, "'go', cost comes to -. in training row . at the amount"),
        (BY | {"months": "action.amount / 2"}, {}, "Months are whole"),
        (GO | {"when": "b > 10"}, {}, "'go' can never be taken: its when"),
        (GO | {"when": "a > 10"}, {}, "'go' can never be taken: its when"),
        (GO | {"amount": (11, "b")}, {}, "'go' can never be taken: its amount"),
        (GO | {"sets": {"a": "1 / (b - b)"}}, {}, "cannot be worked out in any training row"),
        (GO | {"months": 7}, {"max_months": 6}, "by itself it is over max_months"),
        (GO | {"money": 11}, {"max_money": "b"}, "by itself it is over max_money"),
        (GO | {"amount": (1, 1e12)}, {}, "past the limit of 1,000,000"),
        (GO | {"amount": (1, 9999), "months": "action.amount"}, {}, "at most 600"),
        (GO, {"max_months": 601}, "past the limit of 600"),
        (GO, {"costs": {"goo": 2}}, "no column and no action. Did you mean 'go'"),
        (GO, {"actionable": ["goo"]}, "no column and no action"),
        (GO, {"immutable": ["go"]}, "'go' is an action"),
        (GO, {"overshoot": {"go": 2}}, "has no amount"),
        (GO, {"policy": {"p": "b + 1"}}, "policy for 'p' has a mistake"),
    ],
)
def test_a_mistake_names_the_action_and_the_place(action, rules, problem):
    with pytest.raises(wf.RuleError, match=problem):
        fit(a, 5, actions=[action], **rules)


def test_an_action_that_only_another_can_open_is_no_mistake():
    actions = [GO | {"when": "b > 10"}, {"name": "open", "sets": {"b": 11}}]
    assert fit(a, 5, actions=actions).explain(row(a=0, b=0, c=0)).summary["n_actions"].tolist() == [2]


def test_an_action_for_a_few_rows_is_no_mistake_though_the_sample_lacks_them(monkeypatch):
    monkeypatch.setattr("wayforward.pipeline.fit._MOST_ROWS", 10)
    table = TABLE.assign(b=1 * (TABLE.index == 0))
    explainer = fit(a, 5, table, actions=[GO | {"when": "b > 0"}])
    assert statuses(explainer.explain(row(a=0, b=1, c=0))) == ["found"]


def test_too_many_actions_and_a_budget_without_any_are_refused():
    with pytest.raises(wf.RuleError, match="past the limit of 200"):
        wf.Rules(actions=[GO | {"name": f"go{n}"} for n in range(201)])
    with pytest.raises(wf.RuleError, match="limits named actions"):
        fit(a, 5, max_money=3)


@pytest.mark.parametrize(
    "request_rules",
    [
        {"max_money": 4},
        {"actionable": ["other"]},
        {"actionable": ["b"]},
        {"actions": [GO | {"cost": 0}]},
        {"each_month": {"b": 1}},
        {"context": ["b"]},
    ],
)
def test_a_request_can_only_tighten(request_rules):
    explainer = fit(a, 5, actions=[GO, GO | {"name": "other"}], actionable=["go"], max_money=3)
    with pytest.raises(wf.RuleError, match=r"looser|new fit"):
        explainer.explain(TABLE, rules=wf.Rules(**request_rules))


@pytest.mark.parametrize(
    ("method", "rules"),
    [("relations", {"actions": [GO]}), ("fastar", {"actions": [GO]}), ("ordce", {"policy": {"p": "b > 1"}})],
)
def test_a_method_that_cannot_use_them_says_so(method, rules):
    with pytest.raises(wf.RuleError, match=f"'{method}' cannot use"):
        fit(a, 5, method=method, **rules)


CUTS = ["years_geq_3", "years_geq_5", "years_geq_7"]
YEARS = TABLE[["b"]].assign(**{name: (TABLE["a"] >= int(name[-1])).astype(int) for name in CUTS})


@pytest.mark.parametrize("rules", [{"thermometer": [CUTS]}, {}, {"increase_only": ["years_geq_7"]}])
def test_no_plan_passes_through_a_row_that_a_thermometer_rules_out(rules):
    def model(frame):
        assert (np.diff(frame[CUTS]) <= 0).all()
        return 1.0 * frame["years_geq_7"]

    result = fit(model, 1, YEARS, **rules).explain(YEARS.head(1) * 0)
    assert [end_of(result)[name] for name in CUTS] == [1, 1, 1]
    assert "increase_only" in rules or actions_of(result) == [("years_geq", "years_geq_7")]


def test_a_thermometer_is_an_ordinal_and_a_row_out_of_order_cannot_be_read():
    explainer = fit(
        lambda frame: 1.0 * frame["years_geq_7"], 1, YEARS, thermometer=[CUTS], max_change={CUTS[0]: 1}
    )
    rows = pd.DataFrame([[0, 1, 1, 0], [0, 1, 0, 0], [0, 0, 1, 0]], columns=YEARS.columns)
    assert statuses(explainer.explain(rows)) == ["found", "impossible", "invalid_input"]
    with pytest.raises(wf.RuleError, match="List the lowest first"):
        fit(a, 1, YEARS, thermometer=[CUTS[::-1]])


def test_an_action_on_one_dummy_of_a_thermometer_takes_the_lower_ones_along():
    explainer = fit(
        lambda frame: 1.0 * frame["years_geq_5"], 1, YEARS, actions=[{"name": "stay", "sets": {CUTS[1]: 1}}]
    )
    assert list(end_of(explainer.explain(YEARS.head(1) * 0)).values()) == [0, 1, 1, 0]


def test_a_draft_spots_ratios_and_two_valued_numbers_and_its_actions_work(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"card balance": rng.integers(0, 5000, 300), "limit": rng.integers(50, 99, 300) * 100}
    )
    table = table.assign(
        used=(100 * table["card balance"] / table["limit"]).round(1),
        term=rng.choice([36, 60], 300),
        months_at_job=rng.integers(0, 99, 300),
    )
    head, tail = draft_rules(table).split("# [[actions]]", 1)
    (tmp_path / "r.toml").write_text(head + "[[actions]]" + tail.replace("\n# ", "\n"))
    rules = wf.Rules.from_toml(tmp_path / "r.toml")
    assert rules.derived == {"used": "100 * `card balance` / limit"} and rules.allowed == {"term": (36, 60)}
    assert [action.name for action in rules.actions] == ["lower_card balance", "raise_limit", "wait"]
    explainer = wf.Explainer(
        lambda frame: frame["used"], target=wf.AtMost(20), rules=rules, method="search", verbose=False
    )
    assert "Lower card balance by" in str(explainer.fit(table).explain(table.nlargest(1, "used"))[0])
