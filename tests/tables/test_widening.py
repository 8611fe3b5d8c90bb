"""A dtype never stands in for a rule: one that is too narrow for a plan is widened."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.support.building import Spy, end_of, fit, linear, row, statuses, uniform_table

WIDER = {"int8": "int64", "uint8": "int64", "Int8": "Int64", "int8[pyarrow]": "int64[pyarrow]"}


def a_of(frame):
    return frame["a"].astype(float)


@pytest.mark.parametrize("rules", [{"ranges": {"a": (0, 400)}}, {"allowed": {"a": [5, 300]}}], ids=str)
@pytest.mark.parametrize("dtype", WIDER)
def test_a_stated_value_beyond_the_dtype_widens_only_its_column(dtype, rules):
    spy, start = Spy(a_of), row(a=1, b=2).astype(dtype)
    ends = fit(spy, 300, uniform_table("ab").astype(dtype), immutable=["b"], **rules).explain(start)
    expected = row(a=300, b=2).astype({"a": WIDER[dtype], "b": dtype})
    pd.testing.assert_frame_equal(ends.counterfactuals, expected)
    pd.testing.assert_frame_equal(spy.frames[-1], expected)


def test_a_plan_that_fits_keeps_the_dtype():
    spy, table = Spy(a_of), uniform_table("a").astype("int8")
    ends = fit(spy, 127, table, ranges={"a": (0, 400)}).explain(table[:1]).counterfactuals
    assert (ends["a"].item(), ends["a"].dtype, spy.frames[-1]["a"].dtype) == (127, "int8", "int8")


def test_an_unsigned_column_may_go_below_zero():
    table = uniform_table("a").astype("uint16")
    explainer = fit(lambda frame: -a_of(frame), 3, table, ranges={"a": (-5, 10)})
    assert end_of(explainer.explain(table[:1])) == {"a": -3}


@pytest.mark.parametrize(
    ("dtype", "increment", "wanted"),
    [("float16", 1000, 70_000), ("float16", 1, 2049), ("float32", 1, 2**24 + 1)],
)
def test_a_narrow_float_is_widened_where_it_would_overflow_or_miss_the_increment(dtype, increment, wanted):
    table = uniform_table("a").astype(dtype)
    rules = {"ranges": {"a": (wanted - 5 * increment, wanted)}, "increments": {"a": increment}}
    start = row(a=max(wanted - 10_001, 0)).astype(dtype)
    ends = fit(a_of, wanted, table, **rules).explain(start).counterfactuals
    pd.testing.assert_frame_equal(ends, row(a=float(wanted)))


def test_other_kinds_of_table_are_widened_too():
    table = uniform_table("a").astype("int8")
    explainer = fit(lambda rows: rows[:, 0], 200, table.to_numpy(), ranges={0: (0, 200)})
    assert explainer.explain(np.array([[1]], "int8")).counterfactuals.tolist() == [[200]]
    frame = pl.DataFrame({"a": table["a"].to_numpy()})
    explainer = fit(lambda rows: rows["a"].to_numpy(), 200, frame, ranges={"a": (0, 200)})
    assert explainer.explain(frame[:1]).counterfactuals["a"].to_list() == [200]


def test_an_effect_goes_as_far_as_its_stated_range():
    table = uniform_table("ab").astype("int8")
    rules = {"graph": linear(b={"a": 30}), "indirect": ["b"], "ranges": {"b": (0, 500)}}
    explainer = fit(lambda frame: frame["b"].astype(float), 200, table, **rules)
    assert end_of(explainer.explain(row(a=0, b=0).astype("int8"))) == {"a": 7, "b": 210}


class TestDerived:
    TABLE = uniform_table("ab").eval("area = a * b").astype("int8")
    START = row(a=2, b=10, area=20).astype("int8")

    def explainer(self, **rules):
        ranges = {"a": (0, 20)} | rules.pop("ranges", {})
        return fit(a_of, 15, self.TABLE, derived={"area": "a * b"}, immutable=["b"], ranges=ranges, **rules)

    def test_it_goes_where_its_formula_takes_it(self):
        assert end_of(self.explainer().explain(self.START)) == {"a": 15, "b": 10, "area": 150}
        assert self.explainer().simulate(self.START, {"a": 130}).rows.to_dict("records") == [
            {"a": 130, "b": 10, "area": 1300}
        ]

    def test_a_stated_range_still_holds(self):
        assert statuses(self.explainer(ranges={"area": (0, 149)}).explain(self.START)) == ["impossible"]

    @pytest.mark.parametrize(
        ("ranges", "stated"), [({}, []), ({"area": (5, None)}, ["A plan keeps area at or above 5."])]
    )
    def test_a_report_states_only_the_ends_that_were_given(self, ranges, stated):
        rules = self.explainer(ranges=ranges).explain(self.START)._record.provenance.rules
        assert [rule for rule in rules if "keeps area" in rule] == stated
