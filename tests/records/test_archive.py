"""`python -m tests.records.test_archive` writes the present format's file. A released one stays as it is."""

import datetime as dt
import json
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import wayforward as wf
from tests.support.building import HOLDING, fit, linear, uniform_table
from tests.support.lending import PEOPLE, TABLE, lender, score
from wayforward.records.archive import FORMAT_VERSION, _digest

FOLDER = Path(__file__).parents[1] / "saved"
DAYS = pd.date_range("2024-03-29", periods=5, tz="Europe/Paris")
ODD_CELLS = [
    None,
    pd.NA,
    (1, "a"),
    {"k": [np.inf]},
    Decimal("1.10"),
    dt.date(2024, 1, 1),
    b"\xff",
    DAYS[4],
    2**70,
]
EXTRAS = {
    "float32": np.array([0, np.inf, np.nan, 0, 0.1], dtype="float32"),
    "masked": pd.array([0, None, 0, 0, 2**62 + 1], dtype="Int64"),
    "boolean": pd.array([True, None, True, True, False]),
    "string": pd.array(["", None, "NaN", "", "é\n"], dtype="string"),
    "category": pd.Categorical(list("bbaaa"), categories=list("cba"), ordered=True),
    "bands": pd.cut(range(5), 2),
    "days": DAYS,
    "months": pd.period_range("2024-01", periods=5, freq="M"),
    "waits": pd.to_timedelta([1, None, 3, 4, 5], unit="D"),
    "sparse": pd.arrays.SparseArray([0, 0, 1, 0, 2]),
    "arrow": pd.array([Decimal("1.5")] * 5, dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
    "objects": np.fromiter([ODD_CELLS] * 5, dtype=object),
}


def printed(result):
    return [str(result), *(f"{advice}\n{advice.closest}" for advice in result)]


def read_back(result):
    text = result.to_json()
    json.loads(text, parse_constant=pytest.fail)
    again = wf.Result.from_json(text)
    assert printed(again) == printed(result)
    return again


def assert_identical(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True, check_index_type=True)


def own_labels(frame):
    """A record lists no category that only other rows have."""
    listed = frame.select_dtypes("category")
    frame = frame.assign(**{name: listed[name].cat.remove_unused_categories() for name in listed})
    is_listed = isinstance(frame.index, pd.CategoricalIndex)
    return frame.set_axis(frame.index.remove_unused_categories()) if is_listed else frame


def test_a_record_keeps_the_fitted_levels_in_a_category_list():
    listed = PEOPLE.astype({"job": pd.CategoricalDtype(["spy", *sorted(set(PEOPLE["job"]))])})
    explainer = lender()
    again = read_back(explainer.explain(listed[1:2]))
    fitted = explainer._fitted.world.schema
    common = set(fitted.features[fitted.positions["job"]].levels) & set(PEOPLE["job"])
    assert set(again.counterfactuals["job"].cat.categories) >= common
    assert "spy" not in again.to_json()


@pytest.fixture(scope="module")
def result():
    return lender().explain(PEOPLE, n_plans=3)


@pytest.mark.parametrize(
    "index",
    [
        PEOPLE.index,
        pd.RangeIndex(10, 0, -2),
        DAYS,
        pd.MultiIndex.from_arrays([list("aabbb"), [1, 1, 2, 2, 2]], names=["x", None]),
        pd.CategoricalIndex(list("xyxyx")),
    ],
    ids=lambda index: type(index).__name__,
)
def test_a_result_reads_back_whole(index):
    result = lender().explain(PEOPLE.assign(**EXTRAS).rename(columns={"sex": 7}).set_axis(index), n_plans=2)
    again = read_back(result)
    for name in ("summary", "steps", "counterfactuals"):
        assert_identical(getattr(again, name), own_labels(getattr(result, name)))
    assert_identical(again[2].closest.row, own_labels(result[2].closest.row))
    assert (again[2].closest.score, again[2].closest.cost) == (
        result[2].closest.score,
        result[2].closest.cost,
    )
    assert again.to_json() == result.to_json()


@pytest.mark.parametrize("n_rows", [0, 1, 8])
@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: frame.to_numpy("float32"),
        lambda frame: np.asarray(frame.to_records(index=False)),
    ],
)
def test_every_kind_of_table_reads_back_in_kind(convert, n_rows):
    table = uniform_table("ab")
    result = fit(lambda frame: frame["a"], 9, table).explain(convert(table.head(n_rows)))
    again = read_back(result)
    for name in ("summary", "steps", "counterfactuals"):
        one, other = getattr(again, name), getattr(result, name)
        assert type(one) is type(other)
        assert repr(one) == repr(other) if isinstance(one, np.ndarray) else one.equals(other)


def test_the_report_outlives_the_explainer(result):
    assert read_back(result).to_html() == pickle.loads(pickle.dumps(result)).to_html() == result.to_html()


def test_a_store_may_respace_reorder_and_recode_it(result):
    kept = json.dumps(json.loads(result.to_json()), indent=2, sort_keys=True).replace(".0,\n", ",\r\n")
    for text in ("\ufeff" + kept, kept.encode("utf-16"), kept.encode("utf-8-sig")):
        assert_identical(wf.Result.from_json(text).steps, result.steps)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text[:-1].encode(), "cut short"),
        (lambda text: text.replace('"Bob"', '"Rob"'), "checksum"),
        (lambda text: text.replace('result":2', 'result":3'), "has format 3, and this release reads up to 2"),
        (lambda text: '{"wayforward_result": 1}', "damaged"),
        (lambda text: '{"plans": []}', "not a wayforward result"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "result.json", "not its name"),
        (lambda text: "", "is empty"),
        (lambda text: '{"wayforward_result": "1"}', "its format is '1'"),
        (json.loads, "not a dict"),
    ],
)
def test_other_text_is_refused_by_name(result, spoil, message):
    with pytest.raises(wf.SavedFileError, match=message):
        wf.Result.from_json(spoil(result.to_json()))


def test_a_cell_that_cannot_be_written_names_its_column():
    with pytest.raises(wf.DataError, match=r"'handle' cannot be written.*a cell is a range"):
        lender().explain(PEOPLE.assign(handle=[range(1)] * 5)).to_json()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_opens_for_good(version):
    old = wf.Result.from_json((FOLDER / f"{version}-result.json").read_bytes())
    assert old.summary["status"].tolist() == ["accepted", "found", "impossible"]
    assert old.counterfactuals["days"].to_dict() == {"Bob": DAYS[1]}
    safe = " (anything up to $8 works too)" * (version > 1)
    assert f"Raise monthly pay from $4 to $7{safe}." in str(old[1])
    assert old.summary["chance"].notna().tolist() == [False, version > 1, False]
    assert str(old[2].closest).startswith("This is not enough")
    assert lender().recheck(old, score)["holds"].tolist() == [True, True]


def noted():
    table = uniform_table(["pay", "age", "debt", "rent"]).assign(job=["clerk", "nurse"] * 33)
    explainer = fit(
        lambda frame: frame["pay"] - 10 * frame["rent"].fillna(0) - frame["debt"] + 20 * (frame["age"] < 99),
        28,
        table,
        graph=linear(debt={"pay": -2, "rent": 1}),
        immutable=["rent", "job"],
        indirect=["debt"],
        implies=[wf.Implies(when=("pay", "up"), then=("age", "up"), per_unit=0.5)],
        names={"pay": "monthly pay"},
        units={"age": "years"},
    )
    rows = {"pay": [9, 4, 8, "?", 4], "age": 2, "debt": 1, "rent": [0, 0, 10, 0, np.nan]}
    return explainer.explain(
        pd.DataFrame(rows).assign(job=["clerk", "spy", "clerk", "clerk", "nurse"]), effort="thorough"
    )


SAID = [
    (1, "(required: if monthly pay rises, age rises by at least 0.5 years for each unit)"),
    (1, "No training row has 'spy' for job, so it stays as it is."),
    (2, "No plan exists: every legal plan is ruled out, and the best found reaches the score -70."),
    (4, "With rent missing or unknown, "),
]
"""Of the rows of `noted()`, which is also what 1-result-noted.json holds."""


def test_the_text_holds_codes_and_no_sentence():
    result = noted()
    again, text = read_back(result), result.to_json()
    assert all(words in str(again[row]) and words not in text for row, words in SAID)
    contents = json.loads(text)["contents"]
    assert contents["reasons"][0] == [2, [["exhausted", {"score": -70.0}]]]
    assert contents["notes"][0] == [1, [["new_level", {"feature": "job", "level": "spy"}]]]
    implied = {"when": "pay", "when_rises": True, "feature": "age", "rises": True, "per_unit": 0.5}
    assert contents["closest"]["because"] == [[2, [["implied", implied]]]]


def test_format_1_keeps_its_sentences_and_can_be_written_again():
    old = wf.Result.from_json((FOLDER / "1-result-noted.json").read_bytes())
    proved = "No plan exists: every legal sequence of actions was tried, and the best reaches the score -70."
    said = [*SAID[:2], (2, proved), *SAID[3:]]
    for opened in (old, read_back(old)):
        assert all(words in str(opened[row]) for row, words in said)
        assert SAID[0][1] in str(opened[2].closest)
        assert opened.summary["reason"][:4].tolist() == [
            "The row already meets the target.",
            "The model accepts the row after this plan.",
            proved,
            "'pay' is '?', not a number.",
        ]
        assert "No causal graph" not in str(opened)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_another_explainer_of_the_same_columns_rechecks_every_format(version):
    old = wf.Result.from_json((FOLDER / f"{version}-result.json").read_bytes())
    other = fit(score, 18, TABLE[TABLE.columns[::-1]])
    checked = other.recheck(old, lambda frame: score(frame) - 1)
    assert checked[["holds", "score"]].to_numpy().tolist() == [[True, 18], [False, 17]]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_gives_the_end_states_of_alternatives(version):
    old = wf.Result.from_json((FOLDER / f"{version}-result.json").read_bytes())
    assert old.end_states.dtypes.equals(old.counterfactuals.dtypes) and len(old.end_states) == 2
    assert score(old.end_states).tolist() == old.steps.groupby(["row", "plan"])["score"].last().tolist()


@pytest.mark.parametrize(
    ("changed", "caveat"),
    [({"caveat": "Any."}, "treated as independent."), ({"joint": True}, "not a claim about causes.")],
)
def test_format_1_keeps_its_caveat(changed, caveat):
    whole = json.loads((FOLDER / "1-result.json").read_bytes())
    whole["contents"]["wording"] |= changed
    assert str(wf.Result.from_json(signed(whole))[1]).endswith(caveat)


@pytest.mark.parametrize("changed", [{"notes": [[1, [["unheard_of", {}]]]]}, {"reasons": []}])
def test_an_unknown_code_or_a_missing_reason_is_refused_on_opening(result, changed):
    whole = json.loads(result.to_json())
    whole["contents"] |= changed
    with pytest.raises(wf.SavedFileError, match="do not describe a result"):
        wf.Result.from_json(signed(whole))


def signed(whole):
    return json.dumps(whole | {"sha256": _digest(whole["contents"])})


if __name__ == "__main__":
    written = lender(**HOLDING).explain(PEOPLE.assign(days=DAYS).head(3), n_plans=2).to_json()
    (FOLDER / f"{FORMAT_VERSION}-result.json").write_text(written + "\n")
