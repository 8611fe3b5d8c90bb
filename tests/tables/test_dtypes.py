"""Every pandas dtype, on its way to the model, back to the user, and through the saved file."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import wayforward as wf
from tests.support.building import Spy, fit, linear, row, uniform_table
from tests.support.methods import Scripted, Untrained
from wayforward.tables.inference import infer_schema
from wayforward.tables.schema import Schema


def arrow(values, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)))


MONEY = [Decimal("1.10"), Decimal("1.25"), Decimal("1.30"), None]
WHOLE, TENTHS, TEXT = [1, 2, 3, None], [0.1, 0.2, 0.3, None], ["x", "y", "z", None]
CHANGEABLE = {
    **{dtype: pd.Series(WHOLE, dtype=dtype) for dtype in ("UInt8", "Int64", "uint16[pyarrow]", "object")},
    **{dtype: pd.Series(TENTHS, dtype=dtype) for dtype in ("float16", "float[pyarrow]", "double[pyarrow]")},
    "arrow half": arrow(np.array([0.1, 0.2, 0.3, 0.1], "float16")),
    "arrow bool": arrow([False, False, True, None]),
    "arrow string": arrow(TEXT),
    "arrow large string": arrow(TEXT, pa.large_string()),
    "arrow decimal": arrow(MONEY, pa.decimal128(6, 2)),
    "arrow dictionary": arrow(TEXT, pa.dictionary(pa.int8(), pa.string())),
    "arrow dictionary of numbers": arrow([7, 9, 8, None], pa.dictionary(pa.int32(), pa.int64())),
    "decimals": pd.Series(MONEY),
    "decimals and integers": pd.Series([1, Decimal("1.5"), Decimal(2), None]),
    "category of decimals": pd.Series(MONEY, dtype="category"),
    "float objects": pd.Series(TENTHS, dtype=object),
    "bool objects": pd.Series([False, False, True, None]),
    "sparse integers": pd.Series(pd.arrays.SparseArray([0, 0, 3, 0])),
    "sparse floats": pd.Series(pd.arrays.SparseArray([0.0, 0.1, 0.3, np.nan], fill_value=0.0)),
    "sparse bools": pd.Series(pd.arrays.SparseArray([False, False, True, False])),
    "intervals": pd.Series(pd.arrays.IntervalArray.from_tuples([(0, 1.5), (1.5, 2), (2, 4), None])),
    "whole intervals": pd.Series(pd.interval_range(0, 4)),
}
DAYS = pd.Series(pd.date_range("2020-01-01", periods=4))
FROZEN = {
    "dates": DAYS,
    "zoned": DAYS.dt.tz_localize("UTC"),
    "durations": DAYS - DAYS[0],
    "periods": DAYS.dt.to_period("D"),
    "date objects": DAYS.dt.date,
    "spans of time": pd.Series(pd.interval_range(DAYS[0], periods=4)),
    "cut dates": pd.cut(DAYS, 2),
    "arrow dates": arrow([date(2020, 1, 1), None, date(2021, 1, 1), None]),
    "arrow lists": arrow([[1], [2, 3], None, []]),
    "arrow nulls": arrow([None] * 4),
    "lists": pd.Series([[1], [2, 3], None, []]),
    "bytes": pd.Series([b"a", b"b", None, b"a"]),
    "complex": pd.Series([1j, 2j, 3j, 4j]),
    "long integers": pd.Series([2**63 - 1, None, 2**53 + 1, 0], dtype="Int64"),
    "long unsigned": pd.Series([2**64 - 1, 1, 2, 3], dtype="uint64"),
}


def assert_same_cells(frame, expected):
    assert frame.dtypes.tolist() == expected.dtypes.tolist()
    assert frame.index.equals(expected.index)
    for name in expected:
        assert list(map(str, frame[name].tolist())) == list(map(str, expected[name].tolist()))


@pytest.mark.parametrize("cells", CHANGEABLE.values(), ids=CHANGEABLE)
def test_a_column_is_changed_in_its_own_dtype(cells):
    table, best = (
        pd.DataFrame({"moved": cells, "kept": cells[::-1].reset_index(drop=True)}),
        cells.tolist()[2],
    )
    spy = Spy(
        lambda frame: np.array([pd.notna(cell) and cell == best for cell in frame["moved"].tolist()], float)
    )
    result = fit(spy, 1, table, immutable=["kept"]).explain(table[:1])
    ends = result.counterfactuals
    assert ends["moved"].tolist() == [best]
    assert type(ends["moved"].tolist()[0]) is type(best)
    assert ends["moved"].dtype == cells.dtype
    assert_same_cells(ends[["kept"]], table[["kept"]][:1])
    assert all(frame.dtypes.tolist() == table.dtypes.tolist() for frame in spy.frames)


@pytest.mark.parametrize("cells", FROZEN.values(), ids=FROZEN)
def test_a_column_that_cannot_be_acted_on_passes_through(cells):
    table, spy = pd.DataFrame({"a": range(4), "other": cells}), Spy(lambda frame: frame["a"])
    with pytest.warns(wf.WayforwardWarning, match="'other'") as caught:
        explainer = fit(spy, 3, table)
    assert len(caught) == 1
    spy.frames.clear()
    assert_same_cells(explainer.explain(table).counterfactuals, table[:3].assign(a=3))
    assert_same_cells(spy.frames[0], table)


@pytest.mark.filterwarnings("ignore:These columns look like")
def test_the_schema_of_every_dtype_survives_json():
    schema = infer_schema(pd.DataFrame(CHANGEABLE | FROZEN), wf.Rules())
    assert Schema.model_validate_json(schema.model_dump_json()) == schema
    assert {one.name for one in schema.features if one.kind == "opaque"} == set(FROZEN)


NUMBERS = [
    "int8",
    "UInt64",
    "float16",
    "int64[pyarrow]",
    "double[pyarrow]",
    "object",
    "Sparse[int64]",
    "decimal",
]


def in_dtype(frame, dtype):
    if dtype == "decimal":
        return pd.DataFrame({name: arrow(frame[name].tolist(), pa.decimal128(9, 2)) for name in frame})
    return frame.astype(dtype)


@pytest.mark.parametrize("trained", NUMBERS)
def test_rows_in_any_dtype_reach_the_model_in_the_training_one(trained):
    table, spy = (
        in_dtype(uniform_table("ab"), trained),
        Spy(lambda frame: np.array(frame["a"].tolist(), float)),
    )
    explainer = fit(spy, 5, table, method=Scripted([("a", 5)]))
    for given in NUMBERS:
        ends = explainer.explain(in_dtype(row(a=1, b=2), given)).counterfactuals
        pd.testing.assert_frame_equal(ends, in_dtype(row(a=5, b=2), given))
    assert all(frame.dtypes.tolist() == table.dtypes.tolist() for frame in spy.frames)


def test_an_effect_on_a_decimal_is_verified_as_it_is_returned():
    table = in_dtype(uniform_table("ab"), "decimal")
    table["b"] = arrow([Decimal(number) / 4 for number in range(66)], pa.decimal128(9, 2))
    spy = Spy(lambda frame: frame["a"].astype(float))
    explainer = fit(spy, 1, table, graph=linear(b={"a": 1 / 3}), method=Scripted([("a", 1)]))
    ends = explainer.explain(in_dtype(row(a=0, b=1), "decimal")).counterfactuals
    assert ends["b"].tolist() == spy.frames[-1]["b"].tolist() == [Decimal("1.33")]


def test_an_effect_on_a_half_float_is_verified_as_it_is_returned():
    table = uniform_table("ab").assign(b=np.arange(66) / 4).astype("float16")
    explainer = fit(
        lambda frame: frame["a"], 1, table, graph=linear(b={"a": 1 / 3}), method=Scripted([("a", 1)])
    )
    ends = explainer.explain(row(a=0, b=1).astype("float16")).counterfactuals
    assert ends["b"].tolist() == [np.float16(4 / 3)]


def test_a_decimal_with_too_few_places_is_widened():
    explainer = fit(lambda frame: frame["a"], 0.125, pd.DataFrame({"a": [0, 0.125, 0.25]}))
    assert explainer.explain(in_dtype(row(a=0), "decimal")).counterfactuals["a"].tolist() == [
        Decimal("0.125")
    ]


def test_a_long_integer_reaches_the_model_whole_from_another_dtype():
    spy = Spy(lambda frame: frame["a"])
    fit(spy, 5, immutable=["b", "c"]).explain(row(a=0, b=2**60 + 1, c=0).astype("Int64"))
    assert set(spy.frames[-1]["b"]) == {2**60 + 1}


def test_the_last_of_many_rows_counts_towards_the_range_the_precision_and_the_levels():
    table = pd.DataFrame({"a": [0.0, 1.0] * 25_000 + [2.25], "job": ["x", "y"] * 25_000 + ["z"]})
    explainer = fit(lambda frame: frame["a"], 1, table, method=Untrained(), allowed={"job": ["z"]})
    number, job = explainer.method_.world_.schema.features
    assert (number.high, number.increment, job.levels) == (2.25, 0.01, ("x", "y", "z"))
