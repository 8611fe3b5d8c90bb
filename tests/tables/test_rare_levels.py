"""No plan leads to a level that few training rows have, and someone who has one is served like anybody."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import Spy, actions_of, fit, row, statuses
from wayforward.files.decoder import CellDecoder
from wayforward.service.rows import RowReader

WORTH = {"port": 0, "mill": 2, "abbey": 9, "lighthouse": 8, "Mill": 1}


def towns(n_rows=200, abbey=4):
    town = ["abbey"] * abbey + ["lighthouse", "Mill"] + ["port", "mill"] * n_rows
    return pd.DataFrame({"years": np.arange(n_rows) % 8, "town": town[:n_rows]})


def worth(frame):
    return frame["years"] + frame["town"].astype(object).map(WORTH).fillna(0)


def best(table, **rules):
    return actions_of(fit(worth, 9, table, **rules).explain(row(years=0, town="port")))


SLOW = {("years", 7), ("town", "mill")}


@pytest.mark.parametrize("dtype", [object, "category"])
def test_five_rows_make_a_level_a_destination(dtype):
    assert set(best(towns().astype({"town": dtype}))) == SLOW
    assert best(towns(abbey=5).astype({"town": dtype})) == [("town", "abbey")]


def test_in_a_tiny_table_no_level_is_rare():
    assert best(towns(99)) == [("town", "abbey")]
    assert set(best(towns(100))) == SLOW


@pytest.mark.parametrize(
    "rules", [{"allowed": {"town": ["abbey"]}}, {"transitions": {"town": {"port": ["abbey"]}}}]
)
def test_a_rule_that_lists_a_rare_level_opens_it(rules):
    assert best(towns(), **rules) == [("town", "abbey")]


@pytest.mark.parametrize(
    "rules", [{"require": ["town != 'abbey' or years < 9"]}, {"transitions": {"town": {"abbey": ["mill"]}}}]
)
def test_a_rule_that_only_speaks_of_a_rare_level_leaves_it_closed(rules):
    assert set(best(towns(), **rules)) == SLOW


def test_rare_ranks_numbers_and_dummies_are_closed_too():
    assert set(best(towns(), ordinal={"town": ["port", "Mill", "mill", "lighthouse", "abbey"]})) == SLOW
    coded = towns().assign(town=lambda frame: frame["town"].map(WORTH))
    explainer = fit(lambda frame: frame.sum(axis=1), 9, coded, categorical=["town"])
    assert explainer.explain(row(years=0, town=0)).counterfactuals.to_numpy().tolist() == [[7, 2]]
    dummies = pd.get_dummies(towns(), dtype=int)
    weights = [1, *(WORTH[name[5:]] for name in dummies.columns[1:])]
    explainer = fit(lambda frame: frame @ weights, 9, dummies, one_hot=[list(dummies)[1:]])
    assert set(actions_of(explainer.explain(dummies[8:9]))) == {("years", 7), ("town", "town_mill")}


def test_no_effect_leads_to_a_rare_level():
    def follows(parents):
        late = (parents["years"] > 5).astype(float)
        return pd.DataFrame(dict.fromkeys(WORTH, 0.0) | {"abbey": late, "port": 1 - late})

    graph = wf.CausalModel([("years", "town")], equations={"town": follows})
    for abbey, status in ((5, "found"), (4, "impossible")):
        explainer = fit(worth, 9, towns(abbey=abbey), graph=graph, indirect=["town"])
        assert statuses(explainer.explain(row(years=0, town="port"))) == [status]


def test_a_function_is_given_a_rare_parent_by_name():
    graph = wf.CausalModel(
        [("town", "years")], equations={"years": lambda parents: parents["town"].map(WORTH)}
    )
    explainer = fit(worth, 9, towns(), graph=graph)
    assert explainer.simulate(row(years=3, town="Mill"), {"town": "mill"}).rows["years"].tolist() == [4]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_someone_with_a_rare_level_is_scored_as_they_are_and_can_leave_it(dtype):
    explainer = fit(worth, 9, towns().astype({"town": dtype}))
    result = explainer.explain(pd.DataFrame({"years": [7, 0, 0], "town": ["Mill", "lighthouse", "abbey"]}))
    assert result.summary["score_before"].tolist() == [8, 8, 9]
    assert result.counterfactuals.to_numpy().tolist() == [[7, "mill"], [1, "lighthouse"]]
    assert result.steps["before_level"].dropna().tolist() == ["Mill"]
    assert "No training row" not in f"{result[0]} {result[1]}"


def test_rechecking_gives_back_the_level_that_only_the_best_plan_leaves():
    explainer = fit(worth, 8, towns(), method=wf.CIAR(max_updates=1, hidden=8), costs={"town": 0.01})
    result = explainer.explain(row(years=6, town="Mill"), n_plans=2)
    explainer.recheck(result, spy := Spy(worth))
    assert spy.frames[-1].to_numpy().tolist() == [[6, "mill"], [7, "Mill"]]


def test_a_slip_in_typing_a_rare_level_is_refused_without_naming_it():
    result = fit(worth, 9, towns()).explain(row(years=0, town="ABBEY"))
    assert statuses(result) == ["invalid_input"]
    assert "another spelling" in str(result[0]) and "abbey" not in str(result[0])


def test_files_and_requests_do_not_respell_a_rare_level():
    schema = fit(worth, 9, towns())._fitted.world.schema
    read = CellDecoder(schema.features[1], schema.columns[1])
    assert [read(text) for text in ("Mill", " Mill", "MILL", "abbey ")] == ["Mill", "Mill", "mill", "abbey"]
    assert RowReader(schema).read({"years": 1, "town": "Mill"}) == [1, "Mill"]


def test_a_refusal_gives_no_rare_number_as_an_example():
    coded = towns().assign(town=lambda frame: frame["town"].map(WORTH))
    schema = fit(lambda frame: frame.sum(axis=1), 9, coded, categorical=["town"])._fitted.world.schema
    assert RowReader(schema).read({"years": 1, "town": "x"}) == "'town' is 'x', not a value such as 0, 2."


def test_a_request_cannot_open_a_rare_level():
    explainer, start = fit(worth, 9, towns()), row(years=0, town="port")
    result = explainer.explain(start, rules=wf.Rules(allowed={"town": ["mill", "abbey"]}))
    assert set(actions_of(result)) == SLOW
    with pytest.raises(wf.RuleError, match="Under 5 training rows have it"):
        explainer.explain(start, rules=wf.Rules(transitions={"town": {"abbey": []}}))
    with pytest.raises(wf.DataError, match="Under 5 training rows have it"):
        explainer.simulate(start, {"town": "abbey"})


def test_a_column_of_nothing_but_rare_levels_is_scored_and_left_alone(tmp_path):
    table = towns().assign(town=[f"hamlet {at // 3}" for at in range(200)])
    graph = [("town", "years")]
    fit(worth, 6, table, graph=graph, method=wf.CIAR(max_updates=1, hidden=8)).save(tmp_path / "a.wf")
    result = wf.load(tmp_path / "a.wf", worth).explain(table[5:6])
    assert result.counterfactuals.to_numpy().tolist() == [[6, "hamlet 1"]]
