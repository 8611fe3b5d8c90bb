"""True and false are numbers only where training had nothing but 0 and 1."""

import json

import pandas as pd
import polars as pl
import pytest

import wayforward as wf
from tests.support.building import fit, uniform_table
from wayforward.files.fitted import Rows
from wayforward.files.opening import read_source
from wayforward.service.rows import RowReader

TABLE = uniform_table(["pay"]).assign(flag=[0, 1] * 33, grade=[1, 2, 3] * 22, owns=[True, False] * 33)
ROW = {"pay": 1, "flag": 0, "grade": 1, "owns": False}
ROWS = [ROW | {"pay": True}, ROW | {"grade": True}, ROW | {"flag": True, "owns": True}, ROW]
REASONS = ["'pay' is True, not a number.", "'grade' is True, not a number."]


@pytest.fixture(scope="module")
def explainer():
    def score(rows):
        return rows["pay"] + 3 * rows["flag"] + 2 * rows["owns"]

    return fit(score, 9, TABLE, categorical=["grade"])


def test_a_truth_among_numbers_costs_only_its_row(explainer):
    summary = explainer.explain(ROWS).summary
    assert summary["status"].tolist() == ["invalid_input"] * 2 + ["found"] * 2
    assert summary["reason"][:2].tolist() == REASONS
    assert summary["score_before"][2:].tolist() == [6, 1]


@pytest.mark.parametrize("dtype", [bool, "boolean", "bool[pyarrow]", "category", "Sparse[bool]", "polars"])
def test_so_does_a_whole_column_of_them(explainer, dtype):
    rows = [ROW | {"pay": False}]
    table = pl.DataFrame(rows) if dtype == "polars" else pd.DataFrame(rows).astype({"pay": dtype})
    assert list(explainer.explain(table).summary["reason"]) == ["'pay' is False, not a number."]


def test_a_simulation_refuses_them_too(explainer):
    assert explainer.simulate(ROWS, {"pay": 5}).summary["problem"].tolist() == [*REASONS, "", ""]
    with pytest.raises(wf.DataError, match="'grade' has no level True"):
        explainer.simulate(ROW, {"grade": True})


def test_the_service_reads_them_alike(explainer):
    reader = RowReader(explainer._fitted.world.schema)
    assert list(map(reader.read, ROWS)) == [*REASONS, [1, 1, 1, True], [1, 0, 1, False]]


def test_a_file_is_read_alike(explainer, tmp_path):
    (path := tmp_path / "rows.json").write_text(json.dumps(ROWS))
    rows = Rows(read_source(path), explainer._fitted.world.schema)
    ((_, chunk),) = rows.chunks(10)
    assert chunk.problems == {1: "'pay' is 'true', not a number."}
    summary = explainer.explain(rows.readable(chunk)).summary
    assert summary["reason"].iloc[0] == REASONS[1]
    assert summary["score_before"].iloc[1:].tolist() == [6, 1]
