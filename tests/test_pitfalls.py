"""The faults that recourse tools are known for, each with its right answer, under every method."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import wayforward as wf
from tests.support import building
from tests.support.building import SD, Spy, actions_of, end_of, row, statuses, uniform_table
from tests.support.methods import METHODS
from wayforward.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Relations learned from")

GRID = pd.DataFrame([(a, b) for a in range(11) for b in range(11)], columns=["a", "b"])
"""Exactly independent columns, so that no method has a relation to learn."""
BOOSTERS = {
    "lightgbm": partial(LGBMClassifier, n_estimators=8, min_child_samples=2, n_jobs=1, verbose=-1),
    "xgboost": partial(XGBClassifier, n_estimators=8, n_jobs=1),
}


@pytest.fixture(scope="module", params=METHODS, ids=lambda method: method.name)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def fit(method):
    return lambda model, target, table=GRID, **rules: building.fit(
        model, target, table, method=method, **rules
    )


def a_of(frame):
    return frame["a"]


def total(frame):
    return frame["a"] + frame["b"]


def crossed(**columns):
    """Every combination of the columns' values."""
    return pd.MultiIndex.from_product(columns.values(), names=list(columns)).to_frame(index=False)


def exported(explainer, rows, folder, monkeypatch):
    """The records that the command line writes, read by a parser that takes only strict JSON."""
    explainer.save(folder / "x.wf")
    rows.to_parquet(folder / "rows.parquet")
    (folder / "pitfall_model.py").write_text("def score(frame):\n    return frame['a']\n")
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    with pytest.raises(SystemExit) as stop:
        main(["explain", "x.wf", "rows.parquet", "--model", "pitfall_model:score", "--out", "plans.jsonl"])
    assert not stop.value.code
    lines = (folder / "plans.jsonl").read_text().splitlines()
    return [json.loads(line, parse_constant=pytest.fail) for line in lines]


@pytest.mark.parametrize("booster", BOOSTERS.values(), ids=BOOSTERS)
def test_a_frozen_column_does_not_move(fit, booster):
    table = crossed(x=np.linspace(30, 40, 7), y=range(11))
    model = booster().fit(table, (table["y"] > 5).astype(int))
    end = end_of(fit(model, np.int64(1), table, immutable=["x"]).explain(row(x=37.123456789, y=0)))
    assert end == {"x": 37.123456789, "y": 6}


def test_a_rule_is_not_ignored(fit):
    result = fit(a_of, 6, GRID[["a"]], ranges={"a": (0, 3)}).explain(row(a=1))
    assert statuses(result) == ["impossible"]
    assert result.counterfactuals.empty


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"ranges": {"income": (3, 0)}}, "income"),
        ({"ranges": {"income": "abc"}}, "income"),
        ({"immutable": ["incmoe"]}, "'incmoe'.*Did you mean 'income'"),
        ({"imutable": ["income"]}, "'imutable'.*Did you mean 'immutable'"),
    ],
)
def test_a_nonsense_rule_is_refused(fit, rules, message):
    with pytest.raises(wf.RuleError, match=message):
        fit(lambda frame: frame["income"], 5, uniform_table(["income"]), **rules)


def test_a_start_outside_the_range_stays_or_moves_towards_it(fit):
    table, rules = crossed(a=range(0, 51, 5), b=range(11)), {"ranges": {"a": (30, 40)}}
    lower_is_better = fit(lambda frame: frame["b"] - frame["a"], 2, table, **rules)
    assert end_of(lower_is_better.explain(row(a=5, b=0))) == {"a": 5, "b": 7}
    assert end_of(fit(total, 50, table, **rules).explain(row(a=5, b=0))) == {"a": 40, "b": 10}


def test_the_plan_works_in_the_users_own_pipeline(fit):
    table = crossed(a=np.linspace(0, 1, 12), b=range(4), job=list("xyz"))
    prepare = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    model = make_pipeline(prepare, RandomForestClassifier(5, max_depth=4, random_state=0))
    model.fit(table, np.where(table["a"] + table["b"] / 4 + (table["job"] == "z") / 2 > 1.2, "yes", "no"))
    rows = table[model.predict(table) == "no"][::12]
    result = fit(model, "yes", table).explain(rows)
    assert model.predict(result.counterfactuals).tolist() == ["yes"] * len(rows)
    assert (
        result.summary["score_after"].tolist() == model.predict_proba(result.counterfactuals)[:, 1].tolist()
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rounding_does_not_undo_the_plan(fit, dtype, tmp_path, monkeypatch):
    table = pd.DataFrame({"a": np.linspace(0, 1, 67)}, dtype=dtype)
    explainer, start = fit(a_of, 0.5004, table, increments={"a": 0.01}), row(a=0.2).astype(dtype)
    result = explainer.explain(start)
    pd.testing.assert_frame_equal(result.counterfactuals, row(a=0.51).astype(dtype), check_exact=True)
    (record,) = exported(explainer, start, tmp_path, monkeypatch)
    assert record["steps"][0]["after"] == 0.51
    assert "to 0.51" in record["plan"]
    assert "to 0.51" in str(result[0])


def test_a_row_with_no_plan_does_not_hang_the_others(fit):
    result = fit(total, 15, immutable=["b"]).explain(pd.DataFrame({"a": 0, "b": [9, 2, 6]}))
    assert statuses(result) == ["found", "impossible", "found"]
    assert result.counterfactuals["a"].tolist() == [6, 9]
    assert result.summary["queries"].max() <= 20


def test_a_cutoff_out_of_reach_does_not_hang(fit):
    table = pd.DataFrame(np.random.default_rng(0).random((80, 4)), columns=list("abcd"))
    result = fit(lambda frame: frame.sum(axis=1).clip(upper=0.6), 0.9, table).explain(table[:2] / 9)
    assert statuses(result) == ["not_found"] * 2
    assert all("0.6" in reason for reason in result.summary["reason"])
    assert result.summary["queries"].max() <= 2000


def test_work_does_not_grow_with_the_training_set(fit, tmp_path):
    def work(n_rows):
        scored = []
        table = pd.DataFrame({"a": np.arange(n_rows) % 10, "b": np.arange(n_rows) // 10 % 10})
        explainer = fit(lambda frame: scored.append(len(frame)) or total(frame), 12, table, immutable=["b"])
        explainer.save(tmp_path / "x.wf")
        in_fitting, result = sum(scored), explainer.explain(row(a=0, b=5))
        assert end_of(result) == {"a": 7, "b": 5}
        return in_fitting, result.summary["queries"].item(), (tmp_path / "x.wf").stat().st_size

    (_, few_queries, small), (in_fitting, many_queries, large) = work(1000), work(1_000_000)
    assert in_fitting < 100_000
    assert max(few_queries, many_queries) <= 12
    assert large == pytest.approx(small, rel=0.1)


@pytest.mark.parametrize("drop_first", [False, True])
def test_two_dummies_are_never_on_at_once(fit, drop_first):
    table = pd.get_dummies(pd.DataFrame({"job": list("xyz") * 20}), drop_first=drop_first)
    spy = Spy(lambda frame: 1 * frame["job_y"] + 2 * frame["job_z"])
    result = fit(spy, 2, table, one_hot=[list(table)]).explain(table[:2])
    assert result.counterfactuals.to_numpy().tolist() == [table.iloc[2].tolist()] * 2
    assert result.steps[["feature", "after_level"]].to_numpy().tolist() == [["job", "job_z"]] * 2
    assert spy.take_rows().sum(axis=1).max() == 1


def test_column_order_and_an_extra_column_change_nothing(fit):
    explainer = fit(lambda frame: frame.to_numpy() @ [1, 0.01], 7, immutable=["b"])
    assert end_of(explainer.explain(row(a=1, b=9))) == {"a": 7, "b": 9}
    ends = explainer.explain(row(id="007", b=9, a=1)).counterfactuals
    pd.testing.assert_frame_equal(ends, row(id="007", b=9, a=7))


def test_dtypes_do_not_change(fit):
    two = {"small": [1, 2], "single": [0.5, 1.5], "flag": [False, True], "nullable": [1, 2]}
    table = crossed(**two, label=["x", "y"], text=["p", "q"], code=[10, 20])
    dtypes = ["int8", "float32", "bool", "Int64", "category", "string", "category"]
    table = table.astype(dict(zip(table, dtypes, strict=True)))
    spy = Spy(lambda frame: sum((frame[name] == table[name].iloc[-1]).astype(float) for name in frame))
    ends = fit(spy, 7, table).explain(table[:1]).counterfactuals
    pd.testing.assert_frame_equal(ends, table[-1:].set_axis([0]), check_exact=True)
    assert all(frame.dtypes.equals(table.dtypes) for frame in spy.frames)


def test_a_degenerate_table_of_numbers_with_a_constant_and_nothing_frozen(fit):
    explainer = fit(a_of, 7, GRID.assign(constant=3))
    assert end_of(explainer.explain(row(a=0, b=4, constant=3))) == {"a": 7, "b": 4, "constant": 3}
    assert statuses(explainer.explain(GRID.assign(constant=3)[:0])) == []


def test_a_degenerate_table_of_categories(fit):
    table = crossed(job=list("xyz"), city=list("pqrs"), same=["one"])
    result = fit(lambda frame: frame["job"] == "z", True, table).explain(table[:1])
    assert end_of(result) == {"job": "z", "city": "p", "same": "one"}


def test_a_degenerate_table_with_everything_frozen(fit):
    result = fit(a_of, 7, immutable=["a", "b"]).explain(row(a=0, b=0))
    assert (statuses(result), result.summary["queries"].tolist()) == (["impossible"], [1])


def test_export_is_strict_json(fit, tmp_path, monkeypatch):
    table = crossed(a=np.arange(11) / 10, n=[1, 2], flag=[False, True], gap=[0.5, 1.5, np.nan])
    table = table.astype({"a": "float32"})
    rows = table[:3].assign(a=np.array([0.1, np.nan, 0.1], "float32"))
    records = exported(fit(a_of, 0.75, table, immutable=["n", "flag", "gap"]), rows, tmp_path, monkeypatch)
    assert [record["status"] for record in records] == ["found", "invalid_input", "found"]
    assert (records[1]["cost"], records[1]["score_before"], records[1]["steps"]) == (None, None, [])
    (step,) = records[2]["steps"]
    assert (step["feature"], step["before"], step["after"], step["after_level"]) == ("a", 0.1, 0.8, None)


def test_a_categorical_child_gets_a_real_level(fit, method):
    rng = np.random.default_rng(0)
    income = rng.integers(0, 101, 300)
    rich = income + rng.normal(0, 5, 300) > 50
    table = pd.DataFrame({"income": income, "housing": np.where(rich, "own", "rent"), "car": rich * 1})
    graph = None if method.joint else [("income", "housing"), ("income", "car")]
    spy = Spy(lambda frame: frame["income"])
    explainer = fit(spy, 95, table, graph=graph, indirect=["housing", "car"])
    spy.take_rows()
    rows = pd.DataFrame({"income": [10, 99], "housing": "rent", "car": 0})
    result, seen = explainer.explain(rows), spy.take_rows()
    assert statuses(result) == ["found", "accepted"]
    assert set(seen["housing"]) <= {"rent", "own"}
    assert set(seen["car"]) <= {0, 1}
    pd.testing.assert_frame_equal(seen[:2], rows)
    if graph:
        assert result.counterfactuals.to_numpy().tolist() == [[95, "own", 1]]


@pytest.mark.parametrize(("unknown", "status"), [("ignore", "found"), ("error", "invalid_input")])
def test_an_unseen_category_is_kept_or_costs_only_its_row(fit, unknown, status):
    table = crossed(a=range(11), city=["A", "B"])
    prepare = make_column_transformer(
        (OneHotEncoder(handle_unknown=unknown), ["city"]), remainder="passthrough"
    )
    model = make_pipeline(prepare, DecisionTreeClassifier(random_state=0)).fit(table, table["a"] > 5)
    result = fit(model, True, table).explain(pd.DataFrame({"a": 0, "city": ["A", "C"]}))
    assert statuses(result) == ["found", status]
    assert result.counterfactuals.to_numpy().tolist() == [[6, "A"], [6, "C"]][: result.found.sum()]
    assert status == "found" or "'city' is 'C'" in result.summary["reason"].iloc[1]


def test_no_failure_is_silent(fit):
    result = fit(total, 15, immutable=["b"]).explain(pd.DataFrame({"a": 0, "b": [9, 2]}))
    assert statuses(result) == ["found", "impossible"]
    solved, unsolved = result.summary["reason"]
    assert "accepts" in solved
    assert "the score 12" in unsolved


@pytest.mark.parametrize(
    ("labels", "target", "reached"),
    [
        (["deny", "deny", "approve"], "approve", 8),
        ([-1, -1, 1], 1, 8),
        ([1, 1, 0], 0, 8),
        (["low", "fair", "high"], "fair", 4),
    ],
)
def test_labels_find_their_own_probability_column(method, labels, target, reached):
    model = LogisticRegression(C=100).fit(GRID, np.array(labels)[GRID["a"] // 4])
    explainer = wf.Explainer(
        model, target=target, rules=wf.Rules(immutable=["b"]), method=method, verbose=False
    )
    result = explainer.fit(GRID).explain(row(a=0, b=5))
    assert end_of(result) == {"a": reached, "b": 5}
    column = model.classes_.tolist().index(target)
    assert result.summary["score_after"].item() == model.predict_proba(result.counterfactuals)[0, column]
    assert f"P({target})" in str(result[0])


@pytest.mark.parametrize("booster", BOOSTERS.values(), ids=BOOSTERS)
def test_a_missing_value_stays_and_costs_nothing(fit, booster):
    table = crossed(a=range(11), age=[20, 30, 40, 50, np.nan])
    model = booster().fit(table, (table["a"] > 5).astype(int))
    result = fit(model, np.int64(1), table).explain(row(a=0, age=np.nan))
    pd.testing.assert_frame_equal(result.counterfactuals, row(a=6, age=np.nan))
    assert result.steps["feature"].tolist() == ["a"]
    assert result.summary["cost"].item() == pytest.approx(6 / SD)


@pytest.mark.parametrize("cutoff", [0.2, 0.6, 0.9])
@pytest.mark.parametrize(("side", "start"), [(wf.AtLeast, 0), (wf.AtMost, 100)])
def test_the_cutoff_is_not_replaced(fit, side, start, cutoff):
    table = pd.DataFrame({"a": range(101)})
    model = LogisticRegression(C=1e-3).fit(table, table["a"] > 50)
    scores = model.predict_proba(table)[:, 1]
    nearest = np.flatnonzero(scores >= cutoff)[0] if start == 0 else np.flatnonzero(scores <= cutoff)[-1]
    assert end_of(fit(model, side(cutoff, of=True), table).explain(row(a=start))) == {"a": nearest}


def test_fifty_thousand_strings_are_frozen_and_never_encoded(fit, tmp_path):
    table = pd.DataFrame({"a": np.arange(50_000) % 11, "name": [f"person {n}" for n in range(50_000)]})
    with pytest.warns(wf.WayforwardWarning, match="'name'"):
        explainer = fit(a_of, 7, table)
    assert end_of(explainer.explain(table[:1])) == {"a": 7, "name": "person 0"}
    explainer.save(tmp_path / "x.wf")
    assert (tmp_path / "x.wf").stat().st_size < 100_000


@pytest.mark.parametrize(("cheap", "dear"), ["ab", "ba"])
def test_costs_are_not_ignored(fit, cheap, dear):
    result = fit(total, 11, costs={cheap: 1, dear: 100}).explain(row(a=3, b=3))
    assert actions_of(result) == [(cheap, 8)]
    assert result.summary["cost"].item() == pytest.approx(5 / SD)


def test_costs_are_not_ignored_when_the_dear_column_is_the_wider_one(fit):
    explainer = fit(
        total, 12, crossed(a=range(0, 51, 5), b=range(11)), ranges={"a": (30, 40)}, costs={"a": 100}
    )
    assert end_of(explainer.explain(row(a=5, b=0))) == {"a": 5, "b": 7}
