"""A column with one value in training has no natural cost, so it moves only if `costs` gives one."""

import pytest

import wayforward as wf
from tests.support.building import actions_of, fit, row, statuses, uniform_table
from tests.support.methods import METHODS

TABLE = uniform_table("a").assign(fee=5)
RANGES = {"fee": (0, 50)}
CLOSED = "A plan cannot set fee: with one value in every training row, a change has no cost"


def total(frame):
    return frame["a"] + frame["fee"]


@pytest.mark.parametrize(("fee", "rules"), [(5, {"ranges": RANGES}), (5, {"allowed": {"fee": [9]}}), (2, {})])
def test_it_stays_whatever_room_it_has(fee, rules):
    explainer = fit(total, 14 + (fee == 5) * 2, TABLE, **rules)
    result = explainer.explain(row(a=10, fee=fee))
    assert statuses(result) == ["impossible"]
    assert CLOSED in result.summary["reason"].item()


def test_a_reason_leaves_it_out_where_it_could_not_move_anyway():
    assert "fee" not in fit(total, 16, TABLE).explain(row(a=0, fee=5)).summary["reason"].item()


def test_costs_opens_it_at_fitting_or_for_one_request():
    start, costs = row(a=10, fee=5), {"fee": 2}
    fitted = fit(total, 18, TABLE, ranges=RANGES, costs=costs)
    for result in (
        fitted.explain(start),
        fitted.explain(start, rules=wf.Rules(max_actions=1)),
        fit(total, 18, TABLE, ranges=RANGES).explain(start, rules=wf.Rules(costs=costs, actionable=["fee"])),
    ):
        assert (actions_of(result), result.summary["cost"].item()) == ([("fee", 8)], 6)


def test_noise_is_no_spread_and_an_ordinal_needs_one_too():
    table = uniform_table("a").assign(rate=[0.3, 0.1 + 0.2] * 33, grade="B")
    explainer = fit(lambda frame: frame["a"] + 0.0, 5, table, ordinal={"grade": ["C", "B"]})
    assert explainer._fitted.world.limits.actionable.tolist() == [True, False, False]


def test_reports_and_what_if_say_why():
    explainer = fit(total, 12, TABLE, ranges=RANGES)
    assert CLOSED in explainer.explain(row(a=0, fee=5)).to_html()
    (broken,) = explainer.simulate(row(a=0, fee=5), {"fee": 9}).summary["broken"].item()
    assert broken.startswith(CLOSED)


@pytest.mark.filterwarnings("ignore:Relations learned from")
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_methods_keep_its_place_and_leave_it_alone(method, tmp_path):
    fit(total, 12, TABLE, method=method, ranges=RANGES).save(tmp_path / "saved.wf")
    loaded = wf.load(tmp_path / "saved.wf", total)
    assert loaded._fitted.world.actionable.tolist() == [0, 1]
    assert actions_of(loaded.explain(row(a=0, fee=5))) == [("a", 7)]
    only_it = fit(total, 12, TABLE, method=method, ranges=RANGES, immutable=["a"])
    assert statuses(only_it.explain(row(a=0, fee=5))) == ["impossible"]
    assert actions_of(only_it.explain(row(a=0, fee=5), rules=wf.Rules(costs={"fee": 1}))) == [("fee", 12)]
