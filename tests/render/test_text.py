import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import fit, linear, row, uniform_table
from tests.support.methods import Scripted
from wayforward.tables import numbers

INDEPENDENT = "No causal graph was given, so features were treated as independent."


def test_a_plan_says_what_to_do_in_which_order_what_follows_and_the_scores():
    table = uniform_table(["income", "debt"]).assign(job=["clerk", "nurse"] * 33, grade=["B", "A"] * 33)
    table[["income", "debt"]] *= 10_000
    explainer = fit(
        lambda frame: (frame["income"] - frame["debt"]) / 1000,
        40,
        table,
        graph=linear(debt={"income": -0.25}),
        method=Scripted([("job", "nurse"), ("income", 62_500), ("grade", "B")]),
        ordinal={"grade": ["B", "A"]},
        immutable=[],
    )
    assert str(
        explainer.explain(row(income=20_000, debt=30_000, job="clerk", grade="A"))[0]
    ).splitlines() == [
        "To turn the answer into a yes, take these 3 steps in order:",
        "  1. Change job from clerk to nurse.",
        "  2. Raise income from 20,000 to 62,500.",
        "     As a result, debt falls from 30,000 to about 19,375.",
        "  3. Lower grade from A to B.",
        "That takes the score from -10 to 43.1, which the model accepts.",
    ]


@pytest.fixture(scope="module")
def result():
    explainer = fit(lambda frame: frame["a"] + frame["b"], 15, uniform_table("ab"), immutable=["b"])
    return explainer.explain(pd.DataFrame({"a": [9, 0, 0, "?"], "b": [9, 7, 2, 0]}, index=[3, 2, 1, 0]))


def test_every_status_has_its_sentences(result):
    assert [str(advice) for advice in result] == [
        "The answer is already yes: the score is 18. Nothing has to change.",
        "To turn the answer into a yes, take this step:\n  1. Raise a from 0 to 8.\n"
        f"That takes the score from 7 to 15, which the model accepts. "
        f"No cheaper plan meets the rules.\n{INDEPENDENT}",
        "The answer is no: the score is 2. No plan exists: every legal plan is ruled out, "
        f"and the best found reaches the score 12.\n{INDEPENDENT}",
        "This row could not be assessed. 'a' is '?', not a number.",
    ]


def test_the_overview_counts_the_statuses(result):
    assert repr(result).splitlines() == [
        "4 rows: 1 already accepted, 1 with a verified plan, 1 with no possible plan, "
        "1 that could not be read or scored.",
        "A plan has 1.0 actions and costs 2.53 on average. "
        "Each is proved to be the cheapest under the rules.",
        INDEPENDENT,
    ]


def test_advice_is_found_by_position(result):
    assert isinstance(result, wf.Result)
    assert (result[0].status, result[-1].status) == ("accepted", "invalid_input")
    with pytest.raises(IndexError, match="has 4 rows"):
        result[4]


@pytest.mark.parametrize(
    ("value", "boundary", "shown"),
    [
        (0.71234, 0.5, "0.712"),
        (0.49996, 0.5, "0.49996"),
        (0.5, 0.5, "0.5"),
        (679.6, 680, "679.6"),
        (0.0, None, "0"),
    ],
)
def test_a_score_is_never_rounded_onto_the_boundary(value, boundary, shown):
    assert numbers.score(value, boundary) == shown


def test_a_small_effect_is_shown_with_enough_digits_to_see():
    assert numbers.change(5, 5.00312, 1, estimated=True) == ("5", "5.003")


def test_a_persons_own_amount_stands_as_written():
    assert numbers.change(8163.43, 7000, 250, estimated=False) == ("8,163.43", "7,000")
    assert numbers.change(2019, 2024, 1, estimated=False) == ("2019", "2024")
    assert numbers.exact(1234567.125) == "1,234,567.125"
