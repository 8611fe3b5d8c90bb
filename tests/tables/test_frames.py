"""Each kind of table goes in, and comes back as that kind."""

import pickle
import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import wayforward as wf
from tests.support.building import actions_of, fit, statuses, uniform_table
from tests.support.methods import MustNotTrain, Untrained
from wayforward.tables.frames import as_pandas, to_container
from wayforward.tables.sizes import MOST_COLUMNS, MOST_LISTED_LEVELS

pytestmark = pytest.mark.filterwarnings("ignore:These columns look like")

LONG = 2**62 + 1
TABLE = uniform_table("ab").assign(job=["x", "longer"] * 33)


@pytest.fixture(scope="module")
def explainer():
    return fit(lambda frame: frame["a"] + 5 * (frame["job"] == "longer"), 12, TABLE, immutable=["b"])


@pytest.fixture
def people():
    return pl.DataFrame(
        {
            "n": pl.Series([1, None, 3, 2], dtype=pl.Int16),
            "x": pl.Series([0.1, float("nan"), 0.3, None], dtype=pl.Float32),
            "grade": pl.Series(["C", "B", "A", None], dtype=pl.Enum(["C", "B", "A", "unused"])),
            "job": pl.Series(["p", None, "q", "p"], dtype=pl.Categorical),
            "city": ["u", "u", "v", None],
            "owns": [False, None, True, False],
            "debt": pl.Series([Decimal("1.10"), None, Decimal("1.12"), None], dtype=pl.Decimal(8, 2)),
            "key": [LONG, None, LONG + 2, 4],
            "day": [date(2020, 1, 1), None, date(2020, 1, 3), None],
            "tags": [[1], None, [2, 3], []],
        }
    )


def cells(table):
    """As text, so that a NaN equals itself and differs from a null."""
    return repr(table.to_dicts() if isinstance(table, pl.DataFrame) else table.to_pylist())


@pytest.mark.parametrize("kind", ["polars", "arrow"])
@pytest.mark.parametrize("name", ["n", "x", "grade", "job", "city", "owns", "debt"])
def test_the_model_sees_and_the_user_gets_the_same_kind_of_table(people, kind, name):
    def convert(frame):
        return frame if kind == "polars" else frame.to_arrow()

    seen, best = [], people[name][2]

    def model(table):
        seen.append(table)
        return np.array([cell == best for cell in pl.DataFrame(table)[name].to_list()], dtype=float)

    table = convert(people)
    explainer = fit(model, 1, table, actionable=[name], method=Untrained())
    seen.clear()
    result = explainer.explain(table)
    found = [at for at, cell in enumerate(people[name]) if cell is not None and best != cell == cell]
    expected = convert(people[found].with_columns(people[name][[2] * len(found)]))
    assert cells(result.counterfactuals) == cells(expected)
    assert cells(seen[0]) == cells(table)
    assert all(other.schema == table.schema for other in (*seen, result.counterfactuals))
    assert type(result.summary) is type(result.steps) is type(table)
    assert pl.DataFrame(result.steps)["row"].to_list() == found


def test_an_enum_has_an_order_only_if_the_rules_give_it(people):
    def kind(**rules):
        explainer = fit(lambda frame: np.zeros(len(frame)), 1, people[["grade"]], method=Untrained(), **rules)
        return explainer.method_.world_.schema.features[0].kind

    assert (kind(), kind(ordinal={"grade": ["C", "B", "A"]})) == ("category", "ordinal")


ROWS = {"job": ["x", "x", "longer"], "a": [6, None, 9], "b": [LONG, 1, None], "extra": [None, LONG, 3]}
END = {"job": "longer", "a": 7, "b": LONG, "extra": None}


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch])
def test_an_explainer_fitted_on_pandas_takes_polars_and_arrow(explainer, make):
    result = explainer.explain(make(ROWS))
    assert cells(result.counterfactuals) == repr([END])
    assert type(result.counterfactuals) is (pl.DataFrame if make is pl.LazyFrame else type(make(ROWS)))
    assert pl.DataFrame(result.summary)["n_actions"].to_list() == [2, 0, 0]
    assert cells(pickle.loads(pickle.dumps(result)).counterfactuals) == repr([END])


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_no_rows_keep_their_types(explainer, make):
    full, empty = explainer.explain(make(ROWS)), explainer.explain(make(ROWS).slice(0, 0))
    for name in ("summary", "steps", "counterfactuals"):
        assert (len(getattr(empty, name)), getattr(empty, name).schema) == (0, getattr(full, name).schema)


@pytest.mark.parametrize("kind", [pl.Enum(["x"]), pl.Categorical, pl.String])
def test_polars_rows_in_many_chunks_gain_a_level(explainer, monkeypatch, kind):
    monkeypatch.setattr("wayforward.pipeline.request._CELLS_A_CHUNK", 1)
    rows = pl.DataFrame({"a": [None] * 256 + [6, 8], "b": 1, "job": pl.Series(["x"] * 258, dtype=kind)})
    ends = explainer.explain(rows).counterfactuals
    assert ends.rows() == [(7, 1, "longer"), (8, 1, "longer")]
    assert type(ends.schema["job"]) is type(rows.schema["job"])


def test_types_that_only_one_library_has(explainer):
    odd = {"a": pl.Series([6], dtype=pl.Int128), "thing": pl.Series([range(2)], dtype=pl.Object)}
    rows = pl.DataFrame({**odd, "b": [1], "job": ["x"]})
    ends = explainer.explain(rows).counterfactuals
    assert (ends.rows(), ends.schema) == ([(7, range(2), 1, "longer")], rows.schema)
    views = pa.array(["x"], pa.string_view())
    rows = pa.table({"a": [6], "b": [1], "job": views, "note": views})
    ends = explainer.explain(rows).counterfactuals
    assert (ends.to_pylist(), ends.schema) == ([{"a": 7, "b": 1, "job": "longer", "note": "x"}], rows.schema)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "object"])
def test_arrays(dtype):
    def model(array):
        assert (type(array), array.dtype) == (np.ndarray, dtype)
        return array[:, 0].astype(float)

    explainer = fit(model, 5, uniform_table("ab").to_numpy(dtype), immutable=[1])
    for rows in ([[9, 1], [0, 2]], [0, 2]):
        result = explainer.explain(np.array(rows, dtype))
        assert (result.counterfactuals.tolist(), result.counterfactuals.dtype) == ([[5, 2]], dtype)
        assert actions_of(result, len(result) - 1) == [("0", 5)]


def test_an_array_matches_named_columns_by_position(explainer):
    assert explainer.explain(np.array([6, 1, "x"], object)).counterfactuals.tolist() == [[7, 1, "longer"]]
    assert explainer.explain(np.array(["6", "1", "x"])).counterfactuals.tolist() == [["7", "1", "longer"]]
    with pytest.raises(wf.DataError, match=r"2 columns with no names, .* 3: 'a', 'b', 'job'"):
        explainer.explain(np.zeros((4, 2)))


def test_structured_arrays(explainer):
    rows = np.array([("x", 6, 0.5)], dtype=[("job", "U1"), ("a", "i2"), ("b", "f4")])
    ends = explainer.explain(rows).counterfactuals
    assert (ends.tolist(), ends.dtype) == ([("longer", 7, 0.5)], [("job", "U6"), ("a", "i2"), ("b", "f4")])
    assert to_container(as_pandas(rows), "structured")["a"].tolist() == [6]
    own = fit(lambda array: array["a"], 5, uniform_table("ab").to_records(index=False))
    assert own.explain({"a": 0, "b": 1}).counterfactuals.to_numpy().tolist() == [[5, 1]]


ONE = {"a": 6, "b": 1, "job": "x"}


@pytest.mark.parametrize(
    "rows", [ONE, pd.Series(ONE), [ONE], [6, 1, "x"], [(6, 1, "x")], {k: [ONE[k]] for k in ONE}]
)
def test_one_row_of_plain_values_gives_a_pandas_frame(explainer, rows):
    ends = explainer.explain(rows).counterfactuals
    pd.testing.assert_frame_equal(ends, pd.DataFrame([{"a": 7, "b": 1, "job": "longer"}]))


def test_a_series_keeps_its_name_and_dicts_their_long_integers(explainer):
    assert explainer.explain(pd.Series(ONE, name="ann")).summary.index.tolist() == ["ann"]
    assert explainer.explain([{**ONE, "id": LONG}, ONE]).counterfactuals["id"].tolist() == [LONG, pd.NA]
    assert statuses(explainer.explain([])) == []


@pytest.mark.parametrize(
    "index", [["p", "p", "q"], pd.MultiIndex.from_tuples([(1, "a"), (1, "a"), (0, "b")])]
)
def test_any_index_is_kept(explainer, index):
    rows = pd.DataFrame({"a": [9, 6, 8], "b": 0, "job": ["longer", "x", "x"]}, index=index)
    result = explainer.explain(rows)
    pd.testing.assert_frame_equal(result.counterfactuals, rows[1:].assign(a=[7, 8], job="longer"))
    pd.testing.assert_index_equal(result.summary.index, rows.index)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("rows.csv", "not a str"),
        (np.zeros((1, 1, 3)), r"shape \(1, 1, 3\)"),
        ([[1, 2, 3], [1]], "same length"),
        ({"a": [1], "b": [1, 2]}, "from 1 to 2 cells"),
        (np.zeros((1, MOST_COLUMNS + 1)), "5,001 columns, and the limit is 5,000"),
        (pd.DataFrame(np.zeros((1, MOST_COLUMNS + 1))), "5,001 columns, and the limit is 5,000"),
    ],
)
def test_what_is_no_table_is_refused(explainer, rows, message):
    with pytest.raises(wf.DataError, match=message):
        explainer.explain(rows)
    with pytest.raises(wf.DataError, match=message):
        fit(len, 1, rows, method=MustNotTrain())


def test_too_many_listed_levels_are_refused():
    with pytest.raises(wf.RuleError, match="'a' lists 2,001 levels, and the limit is 2,000"):
        fit(len, 1, method=MustNotTrain(), ordinal={"a": list(range(MOST_LISTED_LEVELS + 1))})


def test_polars_is_imported_only_by_its_users():
    code = "import sys, wayforward.explainer as e; e.as_pandas({'a': 1}); sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
