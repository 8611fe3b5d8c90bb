"""A slip in typing a level is refused. A level that is really new stays, and the advice names it."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import wayforward as wf
from tests.support.building import Spy, fit, row, statuses, uniform_table
from tests.support.methods import Scripted

TABLE = uniform_table("a").assign(city=["New York", "Köln", "O'Fallon"] * 22)
NEW = "No training row has 'Lima' for home town, so it stays as it is."


def score(frame):
    return frame["a"] + 4 * (frame["city"] == "Köln")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("new  york", "New York"), ("KÖLN", "Köln"), ("Köln\u00a0", "Köln"), ("O’Fallon", "O'Fallon")],
)
def test_a_near_match_costs_only_its_row_and_is_never_scored(typed, meant):
    explainer = fit(spy := Spy(score), 8, TABLE)
    spy.take_rows()
    result = explainer.explain(pd.DataFrame({"a": 5, "city": [typed, "Köln"]}))
    assert statuses(result) == ["invalid_input", "accepted"]
    assert result.summary["reason"][0] == f"'city' is {typed!r}, no known level. Did you mean {meant!r}?"
    assert typed not in set(spy.take_rows()["city"])


@pytest.mark.parametrize(
    "kind",
    [dict, pl.DataFrame, pa.table, lambda cells: pd.DataFrame(cells).astype({"city": "category"})],
    ids=["dict", "polars", "arrow", "categorical"],
)
def test_in_any_kind_of_table_and_in_what_if(kind):
    explainer, rows = fit(score, 8, TABLE), kind({"a": [5], "city": ["köln"]})
    assert explainer.explain(rows)[0].status == "invalid_input"
    assert "Did you mean 'Köln'?" in str(explainer.simulate(rows, {"a": 9}))


def test_levels_that_differ_only_in_case_are_each_themselves():
    explainer = fit(lambda frame: frame["a"], 8, TABLE.assign(city=["ab", "AB", "c"] * 22))
    result = explainer.explain(pd.DataFrame({"a": 5, "city": ["ab", "AB", "Ab"]}))
    assert statuses(result) == ["found", "found", "invalid_input"]
    assert "Did you mean 'AB' or 'ab'?" in str(result[2])


def test_missing_and_special_cells_are_neither_slips_nor_new():
    explainer = fit(score, 8, TABLE, special={"city": ["KÖLN", "refused"]})
    result = explainer.explain(pd.DataFrame({"a": 5, "city": [None, "KÖLN", "refused", "Refused"]}))
    assert statuses(result) == ["found", "found", "found", "invalid_input"]
    assert not any("training row" in str(advice) for advice in result)


@pytest.mark.parametrize(
    ("status", "cutoff", "settings"),
    [
        ("found", 8, {}),
        ("impossible", 12, {}),
        ("impossible", 8, {"immutable": ["a"]}),
        ("not_found", 8, {"method": Scripted([("a", 6)])}),
    ],
)
def test_the_advice_names_a_new_level_once(status, cutoff, settings):
    explainer = fit(score, cutoff, TABLE, names={"city": "home town"}, **{"immutable": [], **settings})
    result = explainer.explain(pd.DataFrame({"a": 1, "city": ["New York", "Lima"]}))
    assert result[1].status == status
    assert (str(result[0]).count(NEW), str(result[1]).count(NEW)) == (0, 1)
    assert result.to_html().count("Lima") == 1
    assert str(wf.Result.from_json(result.to_json())[1]) == str(result[1])
    assert explainer.simulate(row(a=1, city="Lima"), {"a": 2}).summary["notes"].item() == [NEW]
