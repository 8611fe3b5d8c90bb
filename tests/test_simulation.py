from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import wayforward as wf
from tests.support.building import fit, linear, row, uniform_table
from tests.support.lending import PEOPLE, SCRIPT, lender
from tests.support.methods import encoded
from wayforward.tables.table import Table
from wayforward.world.verifier import final_rows, replay

BOB = PEOPLE.loc[["Bob"]].infer_objects()


def total(frame):
    return frame["a"] + frame["b"]


def test_rows_come_back_with_effects_scores_and_the_verdict():
    trial = lender().simulate(PEOPLE, {"pay": 8})
    expected = PEOPLE.assign(pay=[8, 8, 8, "?", 8], debt=[2, 4, 6, 0, 4])
    pd.testing.assert_frame_equal(trial.rows, expected)
    assert trial.summary.loc["Bob"].tolist() == [14, 20, True, [], [], ""]
    assert trial.summary["accepted"].tolist() == [True, True, False, False, True]
    assert trial.summary.at["Di", "problem"] == "'pay' is '?', not a number."
    assert "Row Bob: the score goes from 14 to 20, and the answer is yes." in repr(trial)


def test_changes_are_taken_in_order():
    explainer = lender()
    assert explainer.simulate(BOB, {"pay": 8, "debt": 5}).rows["debt"].item() == 5
    assert explainer.simulate(BOB, {"debt": 5, "pay": 8}).rows["debt"].item() == 3


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("n_rows", [0, 1])
def test_tables_come_back_in_kind(convert, n_rows):
    given = convert(BOB.reset_index(drop=True))[:n_rows]
    trial = lender().simulate(given, {"age": 9})
    assert (type(trial.rows), type(trial.summary), trial.rows.schema) == (type(given),) * 2 + (given.schema,)
    assert pa.table(trial.summary)["broken"].to_pylist() == [["A plan cannot change age."]] * n_rows


@pytest.mark.parametrize(
    ("rules", "changes", "sentence"),
    [
        ({}, {"age": 9}, "A plan cannot change age."),
        ({"indirect": ["debt"]}, {"debt": 2}, "A plan cannot set debt directly."),
        ({"increase_only": ["pay"]}, {"pay": 2}, "A plan cannot lower monthly pay."),
        ({}, {"pay": 12}, "A plan keeps monthly pay between $0 and $10."),
        ({"max_change": {"debt": 1}}, {"pay": 8}, "A plan can lower debt by at most 1."),
        ({"max_change": {"pay": "50%"}}, {"pay": 8}, "A plan can raise monthly pay by at most 50%."),
        ({"increments": {"pay": 5}}, {"pay": 8}, "A plan sets monthly pay to a multiple of $5."),
        ({"allowed": {"pay": [5, 6]}}, {"pay": 8}, "A plan can change monthly pay only to $5 or $6."),
        ({"transitions": {"job": {"clerk": []}}}, {"job": SCRIPT}, "From clerk, a plan cannot change job."),
        ({"max_actions": 1}, {"pay": 8, "debt": 1}, "A plan has at most 1 action."),
        ({"require": ["pay <= debt"]}, {"pay": 8}, "After a plan, this must hold: pay <= debt."),
        (
            {"implies": [wf.Implies(when=("debt", "down"), then=("pay", "up"), per_unit=2)]},
            {"debt": 1},
            "If debt falls, monthly pay rises by at least $2 for each unit.",
        ),
    ],
)
def test_a_broken_rule_is_shown_and_not_refused(rules, changes, sentence):
    trial = lender(**rules).simulate(BOB, changes)
    assert trial.summary["broken"].item() == [sentence]
    assert trial.rows[list(changes)].iloc[0].to_dict() == changes


def test_a_band_is_that_of_the_moment_of_the_change():
    explainer = fit(total, 15, uniform_table("ab"), graph=linear(b={"a": 1, "sd": 0.5}))
    assert explainer.simulate(row(a=2, b=2), {"a": 8, "b": 9}).summary["broken"].item() == []
    assert explainer.simulate(row(a=2, b=2), {"b": 9, "a": 8}).summary["broken"].item() == [
        "Given a, 9 is unusual for b: a plan keeps it between 1 and 3."
    ]


def test_nothing_is_broken_exactly_where_the_verifier_agrees():
    table = uniform_table("ab")
    graph = linear(b={"a": 0.5, "intercept": 2, "sd": 1})
    explainer = fit(total, 15, table, graph=graph, max_change={"b": (-2, 4)}, ranges={"a": (2, 8)})
    world, verdicts = explainer._fitted.world, set()
    for order, values in product(("ab", "ba"), product((1, 4, 8), (3, 7))):
        changes, start = dict(zip(order, values, strict=True)), Table(world.schema, table)
        replayed = replay(
            world, start, np.arange(len(table)), encoded(world.schema, changes.items(), len(table))
        )
        real = (replayed.path[:, :-1][:, [0, 1], ["ab".index(name) for name in order]] != values).all(axis=1)
        kept = final_rows(world, start, replayed)[1][real].tolist()
        assert [not broken for broken in explainer.simulate(table, changes).summary["broken"][real]] == kept
        verdicts.update(kept)
    assert verdicts == {True, False}


def test_derived_missing_and_personal_rules():
    table = uniform_table("ab").assign(c=total)
    explainer = fit(lambda frame: frame["c"], 15, table, derived={"c": "a + b"})
    assert explainer.simulate(row(a=1, b=1, c=2), {"a": 5}).rows["c"].item() == 6
    forced = explainer.simulate(row(a=1, b=1, c=2), {"c": 16})
    assert forced.summary["accepted"].item()
    assert "The value of c is worked out as a + b." in forced.summary["broken"].item()
    gap = explainer.simulate(row(a=np.nan, b=1, c=2), {"a": 5})
    assert gap.rows["a"].isna().item() and "a is missing or unknown" in gap.summary["notes"].item()[0]
    own = explainer.simulate(row(a=1, b=1, c=2), {"a": 5}, rules=wf.Rules(immutable=["a"]))
    assert own.summary["broken"].item() == ["A plan cannot change a."]


def test_a_dummy_column_sets_its_group():
    table = uniform_table("a").assign(b=[0, 1] * 33, c=[1, 0] * 33)
    trial = fit(total, 9, table, one_hot=[["b", "c"]]).simulate(row(a=8, b=0, c=1), {"b": 1})
    assert trial.rows.to_dict("records") == [{"a": 8, "b": 1, "c": 0}]


def test_dummies_can_be_spelled_out_and_switched_off():
    table = uniform_table("a").assign(b=[0, 1, 0] * 22, c=[1, 0, 0] * 22)
    explainer, start = fit(total, 9, table, one_hot=[["b", "c"]]), row(a=8, b=0, c=1)
    for changes in ({"c": 0, "b": True}, {"b": 0, "c": 0}):
        assert explainer.simulate(start, changes).rows.to_dict("records") == [{"a": 8} | changes]
    for changes in ({"c": 0}, {"b": 1, "c": 1}):
        with pytest.raises(wf.DataError, match=r"just one of 'b'.*'c'"):
            explainer.simulate(start, changes)


def test_what_was_left_out_is_said():
    explainer = fit(total, 15, graph=linear(c={"a": 1, "b": 1}))
    trial = explainer.simulate(row(a=1, b=1, c=2).assign(b=np.nan), {"a": 5})
    assert (
        trial.summary["broken"].item() == []
        and "effect on c is an average" in trial.summary["notes"].item()[0]
    )
    assert "independent" not in repr(trial)
    table = (uniform_table("ab") + 1).eval("c = a / b")
    trial = fit(total, 15, table, derived={"c": "a / b"}).simulate(row(a=1, b=2, c=0.5), {"b": 0})
    assert "c could not be worked out" in repr(trial) and "treated as independent" in repr(trial)


def test_a_training_range_is_given_in_round_numbers():
    trial = fit(total, 5, (uniform_table("ab") + 1) / 3).simulate(row(a=1.0, b=1.0), {"a": 9})
    assert trial.summary["broken"].item() == ["A plan keeps a between 0.34 and 3.66."]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dept": 1}, "no column 'dept' to change. Did you mean 'debt'"),
        ({"job": "clark"}, "'job' has no level 'clark'. Did you mean 'clerk'"),
        *(
            ({"pay": value}, "'pay' cannot be .*one finite number")
            for value in ("8", None, np.inf, [[1]], True)
        ),
        ({"pay": 7.5}, "'pay' cannot be 7.5.*int64"),
        ([("pay", 8)], "not a list"),
    ],
)
def test_a_bad_change_is_named(changes, message):
    with pytest.raises(wf.DataError, match=message):
        lender().simulate(BOB, changes)
