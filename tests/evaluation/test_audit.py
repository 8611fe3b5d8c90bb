from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import wayforward as wf
from benchmarks.audits import Setting, draw_audit, rates
from tests.support.building import fit, uniform_table
from tests.support.lending import PEOPLE, lender
from tests.support.methods import Scripted
from wayforward.evaluation.groups import GroupCounts
from wayforward.result import record_of


@cache
def planted():
    """Group b starts lower on what cannot change. The model never sees the group."""
    rng = np.random.default_rng(0)
    group = np.repeat(["a", "b"], [700, 500])
    rows = pd.DataFrame({"x": rng.integers(0, 11, 1200), "y": rng.integers(4, 11, 1200) - 3 * (group == "b")})
    explainer = fit(lambda frame: frame["x"] + frame["y"], 13, uniform_table("xy"), immutable=["y"])
    return explainer.explain(rows), group


def test_a_planted_gap_is_found():
    result, group = planted()
    audit = wf.audit(result, by=group)
    clear = audit.gaps[audit.gaps["clear"]].set_index("measure")
    assert np.sign(clear["gap"]).to_dict() == {"rejected": 1, "with_plan": -1, "impossible": 1, "cost": 1}
    assert clear.at["rejected", "low"] < 3 / 11 < clear.at["rejected", "high"]
    assert "The share rejected is" in repr(audit)
    assert audit.actions[["feature", "change", "share"]].to_numpy().tolist() == [["x", "raise", 1]] * 2


def test_groups_drawn_by_lot_seldom_have_any_gap():
    result, _ = planted()
    rng = np.random.default_rng(0)
    audits = [wf.audit(result, by=rng.integers(4, size=len(result))) for _ in range(40)]
    assert sum(audit.gaps["clear"].any() for audit in audits) <= 5  # 2 are expected.
    assert "No gap" in repr(next(audit for audit in audits if not audit.gaps["clear"].any()))


def test_skewed_costs_in_small_groups_seldom_make_a_gap():
    assert rates(Setting((600, *[50] * 6), skew=1.8), 30)["false alarm"] <= 3 / 30


@pytest.mark.parametrize("times", [3, 1 / 3])
def test_a_true_gap_shows_through_skewed_costs(times):
    gaps = draw_audit(Setting((1000, 300, 300), last_cost=times), seed=0).gaps.query("clear")
    assert gaps[["group", "measure"]].to_numpy().tolist() == [["2", "cost"]]
    assert gaps["low"].item() < times - 1 < gaps["high"].item()


def of_one_column(cells, **rules):
    return fit(lambda frame: frame["x"], 6, uniform_table("xy"), **rules).explain(
        pd.DataFrame({"x": cells, "y": 0})
    )


def test_unscored_rows_are_compared_in_print_and_in_the_report():
    result = of_one_column([2, 8] * 40 + [2, 8, np.nan] * 20)
    by = ["town"] * 80 + ["farm"] * 60
    audit = wf.audit(result, by=by)
    assert audit.gaps.query("clear")[["measure", "gap"]].to_numpy().tolist() == [["unscored", 1 / 3]]
    for text in (repr(audit), result.to_html(by=by)):
        assert "could not be read or scored is 33.3% for farm and 0.0% for town" in text
    assert '<td data-label="Not assessed">33.3% (20)' in result.to_html(by=by)


def test_a_group_that_is_never_scored_is_a_gap_of_100_points_at_most():
    audit = wf.audit(of_one_column([2, 8] * 15 + [np.nan] * 21), by=["a"] * 30 + ["b"] * 21)
    gap = audit.gaps.query("clear").iloc[0]
    assert (gap["measure"], gap["gap"], gap["high"]) == ("unscored", 1, 1) and 0.5 < gap["low"] < 1
    assert "too few scored rows to compare outcomes for “b”" in repr(audit)


def test_rejected_rows_alone_give_no_share_rejected():
    audit = wf.audit(of_one_column([1, 2, 3] * 20), by=["a", "b"] * 30)
    assert audit.groups["rejected"].isna().all() and audit.groups["with_plan"].tolist() == [1, 1]
    assert repr(audit).endswith("the share rejected is not compared: explain the accepted rows too.")


def test_costs_that_are_all_equal_make_no_gap():
    assert not wf.audit(of_one_column([3, 9] * 70), by=["a"] * 96 + ["b"] * 44).gaps["clear"].any()


def test_labels_typed_differently_are_one_group_under_the_commonest():
    result = of_one_column([0] * 7, immutable=["x"])
    by = ["north  east", "North East", "North East ", "NORTH\u00a0EAST", "South", "\u200b", None]
    audit = wf.audit(result, by=by)
    assert audit.groups["rows"].to_dict() == {"North East": 4, "(missing)": 2, "South": 1}
    assert audit.no_way_out["group"].tolist()[:4] == ["North East"] * 4
    counts = GroupCounts()
    for label in ("south", "South", "South"):
        counts.add(result.summary[:1], result.steps, [label], record_of(result).wording)
    assert {name: group.statuses.total() for name, group in counts.largest_first.items()} == {"South": 3}


def test_figures_and_intervals_match_the_textbook():
    result, group = planted()
    own, summary = wf.audit(result, by=group).groups.loc["b"], result.summary[group == "b"]
    samples = {
        "rejected": summary["status"] != "accepted",
        "cost": summary.query("status == 'found'")["cost"],
    }
    for measure, sample in samples.items():
        assert own[measure] == pytest.approx(sample.mean())
        assert own[f"{measure}_high"] - own[f"{measure}_low"] == pytest.approx(3.92 * sample.sem(), rel=0.1)
    assert own["not_found"] == 0 < own["not_found_high"]


def test_the_seed_alone_decides_the_intervals():
    result, group = planted()
    first, again, other = (wf.audit(result, by=group, random_state=seed).gaps for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_no_way_out_tells_proved_from_not_found():
    table = uniform_table("xy")
    explainer = fit(lambda frame: frame["x"], 9, table, method=Scripted([("x", 5)]), immutable=["y"])
    result = explainer.explain(pd.DataFrame({"x": [1, 9, 2], "y": 0}, index=list("pqr")))
    stuck = explainer.explain(table.head(1).assign(x=0), rules=wf.Rules(immutable=["x"]))
    audit = wf.audit(result, by=["g", "g", None])
    assert audit.no_way_out[["row", "group", "status"]].to_dict("index") == {
        "p": {"row": 0, "group": "g", "status": "not_found"},
        "r": {"row": 2, "group": "(missing)", "status": "not_found"},
    }
    assert audit.groups.loc["g", ["n_impossible", "n_not_found"]].tolist() == [0, 1]
    assert wf.audit(stuck, by=["g"]).groups.loc["g", ["n_impossible", "n_not_found"]].tolist() == [1, 0]


def test_small_groups_get_no_interval_and_unread_rows_no_share():
    result = lender().explain(PEOPLE, n_plans=3)
    audit = wf.audit(result, by=PEOPLE["sex"])
    assert audit.groups.loc["male", ["rows", "n_invalid", "rejected"]].tolist() == [2, 1, 1]
    assert audit.groups["rejected_low"].isna().all() and not audit.gaps["clear"].any()
    assert "no two groups" in repr(audit)
    assert audit.groups.equals(wf.audit(result, by=pl.Series(PEOPLE["sex"].tolist())).groups)
    assert "male, clerk" in wf.audit(result, by=PEOPLE[["sex", "job"]]).groups.index
    assert wf.audit(lender().explain(PEOPLE[:0]), by=[]).groups.empty


def test_a_group_too_small_to_compare_does_not_pass_for_one_with_no_gap():
    result, _ = planted()
    by, status = np.full(len(result), "most"), result.summary["status"].to_numpy()
    by[np.flatnonzero(status == "accepted")[:25]] = "rich"
    by[np.flatnonzero(status == "impossible")[:30]] = ["few"] * 5 + ["poor"] * 25
    assert repr(wf.audit(result, by=by)).splitlines()[-3:] == [
        "There are too few rows to compare for “few”: that takes 20.",
        "There are too few rejected rows to compare plans or costs for “rich”: that takes 20.",
        "There are too few plans to compare costs for “poor”: that takes 20.",
    ]


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("sex", "not a str"),
        (np.array(1), "one group for each row"),
        ([1, 2], "has 2 rows"),
        (pd.Series(0, index=range(1200, 0, -1)), "result's index"),
        (range(1200), "at most 50 groups"),
    ],
)
def test_a_bad_grouping_is_named(by, message):
    with pytest.raises(wf.DataError, match=message):
        wf.audit(planted()[0], by=by)
