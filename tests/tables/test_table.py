"""What the model is shown and what the user gets back."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import Spy, actions_of, end_of, fit, row, statuses, uniform_table
from tests.support.methods import Scripted, Untrained
from wayforward.errors import WayforwardWarning
from wayforward.tables.cells import read_levels
from wayforward.tables.inference import infer_schema
from wayforward.tables.table import Table

COLUMNS = {
    **{
        dtype: pd.Series([1, 2, 3], dtype=dtype)
        for dtype in ("int8", "uint64", "Int64", "int32[pyarrow]", "object")
    },
    **{dtype: pd.Series([0.1, 0.2, 0.3], dtype=dtype) for dtype in ("float32", "float64", "Float32")},
    **{dtype: pd.Series([False, False, True], dtype=dtype) for dtype in ("bool", "boolean")},
    "string": pd.Series(["x", "y", "z"], dtype="string"),
    "text": pd.Series(["x", "y", "z"]),
    "text objects": pd.Series(["x", "y", "z"], dtype=object),
    "category": pd.Series(pd.Categorical(["x", "y", "z"], categories=["z", "unused", "x", "y"])),
    "ordered": pd.Series(pd.Categorical(["y", "x", "z"], categories=["y", "x", "z"], ordered=True)),
    "integer category": pd.Series([10, 20, 30], dtype="category"),
    "intervals": pd.cut(pd.Series([1, 2, 3]), [0, 1.5, 2.5, 4]),
}


@pytest.mark.parametrize("cells", COLUMNS.values(), ids=COLUMNS)
def test_the_model_sees_and_the_user_gets_the_same_dtypes(cells):
    table, best = pd.DataFrame({"moved": cells, "kept": cells}), cells.iloc[2]
    spy = Spy(lambda frame: (frame["moved"] == best).to_numpy(dtype=float))
    result = fit(spy, 1, table, immutable=["kept"]).explain(table[:1])
    expected = pd.DataFrame({"moved": cells[2:].reset_index(drop=True), "kept": cells[:1]})
    pd.testing.assert_frame_equal(result.counterfactuals, expected, check_exact=True)
    for frame in spy.frames:
        pd.testing.assert_frame_equal(frame[:0], table[:0])


def test_untouched_cells_come_back_bit_for_bit():
    odd = [37.123456789, 0.1 + 0.2, -0.0, 5e-324, np.inf, np.nan, -7.0, 1e300]
    rows = pd.DataFrame({"a": 0, "b": odd, "c": odd, "id": [2**63 - 1 - n for n in range(8)]})
    spy = Spy(lambda frame: frame["a"])
    explainer = fit(
        spy, 5, uniform_table().astype({"b": float, "c": float}), method=Scripted([("a", 5)]), immutable=["b"]
    )
    spy.take_rows()
    ends = explainer.explain(rows).counterfactuals
    for name in ("b", "c", "id"):
        assert ends[name].to_numpy().tobytes() == rows[name].to_numpy().tobytes()
    assert spy.frames[-1]["c"].to_numpy().tobytes() == rows["c"].to_numpy().tobytes()


def test_missing_special_and_unseen_cells_go_to_the_model_as_they_came_and_are_frozen():
    table = uniform_table().assign(city=["A", "B"] * 33)
    start, spy = row(a=0, b=np.nan, c=-7, city="C"), Spy(lambda frame: frame["a"])
    explainer = fit(spy, 5, table, special={"c": [-7]})
    spy.take_rows()
    result = explainer.explain(start)
    pd.testing.assert_frame_equal(result.counterfactuals, start.assign(a=5))
    pd.testing.assert_frame_equal(
        spy.take_rows().drop(columns="a").drop_duplicates(), start.drop(columns="a")
    )
    assert result.steps["feature"].tolist() == ["a"]


def test_gaps_stay_out_of_the_range_and_the_scale():
    table = pd.DataFrame({"a": [0, 10, np.nan, -999, np.inf]})
    explainer = fit(lambda frame: -frame["a"].fillna(9).clip(upper=99), -4, table, special={"a": [-999]})
    assert explainer.explain(row(a=9)).summary["cost"].item() == pytest.approx(5 / 5)
    explainer = fit(lambda frame: -frame["a"].fillna(9).clip(upper=99), 1, table, special={"a": [-999]})
    assert statuses(explainer.explain(row(a=9))) == ["impossible"]


def test_an_unseen_level_that_the_model_refuses_is_invalid_input():
    table = uniform_table("a").assign(city=["A", "B"] * 33)
    explainer = fit(lambda frame: frame["a"] + [{"A": 0, "B": 0}[city] for city in frame["city"]], 5, table)
    result = explainer.explain(pd.DataFrame({"a": 0, "city": ["A", "C", "B"]}))
    assert statuses(result) == ["found", "invalid_input", "found"]
    assert result.summary["reason"].iloc[1] == "'city' is 'C', and the model raised KeyError."


def test_a_query_with_its_own_category_list_is_shown_with_the_training_codes():
    table = pd.DataFrame({"grade": pd.Categorical(list("CBA"), categories=list("CBA"), ordered=True)})
    explainer = fit(lambda frame: frame["grade"].cat.codes, 1, table)
    start = pd.DataFrame({"grade": pd.Categorical(["C"], categories=["C", "A"], ordered=True)})
    pd.testing.assert_frame_equal(explainer.explain(start).counterfactuals, table[1:2].reset_index(drop=True))


def test_a_level_that_only_one_chunk_adds_keeps_the_column_categorical(monkeypatch):
    monkeypatch.setattr("wayforward.pipeline.request._CELLS_A_CHUNK", 1)
    table = uniform_table("a").assign(job=["x", "y"] * 33)
    explainer = fit(lambda frame: frame["a"] + 5 * (frame["job"] == "y"), 5, table)
    rows = pd.DataFrame({"a": [4] * 256 + [0], "job": pd.Categorical(["x"] * 257)})
    jobs = explainer.explain(rows).counterfactuals["job"]
    pd.testing.assert_series_equal(jobs, pd.Series(["x"] * 256 + ["y"], dtype="category", name="job"))


@pytest.mark.parametrize(("dtype", "reached", "wider"), [("int64", 0.5, "float64"), ("int8", 300, "int64")])
def test_a_column_that_cannot_hold_the_plan_is_widened(dtype, reached, wider):
    table = pd.DataFrame({"a": [0, 0.5, 400]})
    explainer = fit(lambda frame: frame["a"], reached, table, increments={"a": 0.5})
    ends = explainer.explain(row(a=0).astype(dtype)).counterfactuals
    pd.testing.assert_frame_equal(ends, row(a=reached).astype(wider))


@pytest.mark.parametrize(
    "names", [["job_x", "job_y", "job_z"], ["job_y", "job_z"]], ids=["full", "dropped level"]
)
def test_a_one_hot_group_changes_as_one_feature(names):
    table = pd.get_dummies(pd.DataFrame({"job": list("xyz")}))[names]
    explainer = fit(lambda frame: 1 * frame["job_y"] + 2 * frame["job_z"], 2, table, one_hot=[names])
    result = explainer.explain(table[1:2])
    pd.testing.assert_frame_equal(result.counterfactuals, table[2:].set_axis([1]))
    assert actions_of(result) == [("job", "job_z")]
    assert statuses(explainer.explain(table[:1] | True)) == ["invalid_input"]


def test_integer_column_names():
    explainer = fit(lambda frame: frame[0] + frame[1], 12, uniform_table([0, 1]), immutable=[0])
    assert end_of(explainer.explain(pd.DataFrame([[5, 0]]))) == {0: 5, 1: 7}


def test_text_dates_and_identifiers_are_passed_through_with_one_warning():
    days = pd.Series(pd.date_range("2020-01-01", periods=606))
    table = uniform_table("a", 100).assign(
        note=[f"note {n}" for n in range(606)],
        customer_id=range(606),
        day=days,
        month=days.dt.to_period("M").astype("category"),
    )
    spy = Spy(lambda frame: frame["a"])
    with pytest.warns(WayforwardWarning, match="'note', 'customer_id', 'day', 'month'"):
        explainer = fit(spy, 101, table, ranges={"a": (0, 101)})
    assert all(frame.dtypes.equals(table.dtypes) for frame in spy.frames[:3])
    pd.testing.assert_frame_equal(explainer.explain(table[:3]).counterfactuals, table[:3].assign(a=101))


@pytest.mark.parametrize(
    ("values", "increment"),
    [([0, 90_000], 100), ([0, 50], 1), ([0.25, 3.5], 0.01), ([0.5, 1.5], 0.1), ([1 / 3, 2 / 3], 0.001)],
)
def test_the_default_increment(values, increment):
    explainer = fit(lambda frame: frame["a"], 1e9, pd.DataFrame({"a": values}), method=Untrained())
    assert explainer.method_.world_.schema.features[0].increment == increment


@pytest.mark.parametrize("cells", COLUMNS.values(), ids=COLUMNS)
def test_a_model_that_scribbles_on_a_lone_row_spoils_no_later_frame(cells):
    frame = pd.DataFrame({"moved": cells, "kept": cells})
    table, first = Table(infer_schema(frame, wf.Rules()), frame[:1]), np.array([0])
    shown = table.for_model(first, table.values)
    shown.iloc[0, 1], shown.columns.name = cells.iloc[2], "scribbled"
    pd.testing.assert_frame_equal(table.for_model(first, table.values), frame[:1])


@pytest.mark.parametrize("dtype", ["object", "string", "category"])
@pytest.mark.parametrize(("last", "code"), [("y", 1), ("2", 2), ("unseen", -1), (None, -1)])
def test_levels_read_alike_in_a_short_column_and_a_long_one(dtype, last, code):
    for times in (1, 100):
        column = pd.Series(["x", last] * times, dtype=dtype)
        assert read_levels(column, ("x", "y", 2)).tolist() == [0, code] * times


def test_text_comes_back_in_the_storage_that_it_came_in():
    table = pd.DataFrame({"a": pd.Series(["x", "y", "z"], dtype=pd.StringDtype("pyarrow"))})
    explainer = fit(lambda frame: (frame["a"] == "z").to_numpy(dtype=float), 1, table)
    for storage in ("python", "pyarrow"):
        ends = explainer.explain(table[:1].astype(pd.StringDtype(storage))).counterfactuals
        assert (ends["a"].tolist(), ends["a"].dtype.storage) == (["z"], storage)
