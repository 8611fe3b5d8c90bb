import numpy as np
import pytest

import wayforward as wf
from tests.support.building import fit, follow, linear, row, uniform_table
from tests.support.lending import PEOPLE, TABLE, lender, score
from wayforward.tables import numbers


def test_names_and_units_reach_actions_effects_and_reasons():
    result = follow(
        row(a=1, b=1, c=1),
        [("a", 3)],
        graph=linear(b={"a": 1}),
        implies=[wf.Implies(when=("a", "up"), then=("c", "up"), per_unit=2)],
        names={"a": "schooling", "b": "pay", "c": "age"},
        units={"b": "€{} an hour", "c": "years"},
    )
    assert str(result[0]).splitlines()[1:4] == [
        "  1. Raise schooling from 1 to 3.",
        "     As a result, pay rises from €1 to about €3 an hour.",
        "  2. Raise age from 1 to 5 years "
        "(required: if schooling rises, age rises by at least 2 years for each unit).",
    ]
    assert result.steps["feature"].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("number", "unit", "written"), [("-5", "${}", "-$5"), ("9.5", "{} €", "9.50 €"), ("9.5", "{}%", "9.5%")]
)
def test_an_amount_reads_as_people_write_it(number, unit, written):
    assert numbers.with_unit(number, unit) == written


def test_they_come_from_toml_are_saved_and_yield_to_a_request(tmp_path):
    (tmp_path / "rules.toml").write_text(
        'immutable = ["age", "job", "debt"]\n[names]\npay = "wages"\n[units]\npay = "£{}"'
    )
    rules, method = wf.Rules.from_toml(tmp_path / "rules.toml"), wf.CIAR(max_updates=1, hidden=4)
    wf.Explainer(score, target=wf.AtLeast(18), rules=rules, method=method).fit(TABLE).save(tmp_path / "x.wf")
    explainer = wf.load(tmp_path / "x.wf", score)
    assert "Raise wages from £4 to £8 (anything up to £9 works too)." in str(explainer.explain(PEOPLE)[1])
    assert "Raise salary from £4" in str(
        explainer.explain(PEOPLE, rules=wf.Rules(names={"pay": "salary"}))[1]
    )
    with pytest.warns(match="answers differently"):
        other = wf.load(tmp_path / "x.wf", lambda frame: score(frame) + 1)
    assert (
        other.explain(PEOPLE)._record.provenance.fingerprint
        != explainer.explain(PEOPLE)._record.provenance.fingerprint
    )


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"names": {"dept": "x"}}, "names 'dept', which is no column"),
        ({"names": {"pay": " "}}, "one line of text"),
        ({"units": {"job": "x"}}, "units does not apply to 'job'"),
        ({"units": {"pay": "{}{}"}}, "only once"),
    ],
)
def test_a_mistake_is_named(rules, message):
    with pytest.raises(wf.RuleError, match=message):
        lender(**rules)


def test_a_closest_attempt_has_the_caveat_and_notes_of_a_plan():
    alone = fit(lambda frame: frame["a"] + frame["b"], 15, uniform_table("ab"), immutable=["b"])
    assert str(alone.explain(row(a=0, b=0))[0].closest).endswith("treated as independent.")
    graph, rules = linear(b={"a": 1, "c": 1}), {"indirect": ["b"], "names": {"c": "tenure"}}
    linked = fit(lambda frame: frame["a"] + frame["b"], 99, graph=graph, **rules)
    assert "With tenure missing or unknown" in str(linked.explain(row(a=0, b=0, c=np.nan))[0].closest)


def test_the_rules_in_force_are_sentences():
    explainer = lender(indirect=["debt"], ranges={"pay": (0, 10)}, costs={"job": 2}, require=["debt <= 9"])
    request = wf.Rules(
        max_actions=2, increase_only=["pay"], max_change={"pay": 3}, allowed={"job": ["clerk"]}
    )
    assert explainer.explain(PEOPLE, rules=request)._record.provenance.rules == [
        "A plan has at most 2 actions.",
        "A plan cannot change age.",
        "A plan cannot set debt directly.",
        "A plan cannot lower monthly pay.",
        "A plan keeps monthly pay between $0 and $10.",
        "A plan can raise monthly pay by at most $3.",
        "A plan sets monthly pay to a multiple of $1.",
        "A plan can change job only to clerk.",
        "Where no range is given, a plan keeps to the range of the training rows.",
        "After a plan, this must hold: debt <= 9.",
        "An action costs 1 for each standard deviation of change, or for a change of category.",
        "Changing job costs 2 times that.",
    ]
