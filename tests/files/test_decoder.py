"""A cell is read alike on its own and in its column."""

import math

import pandas as pd
import pytest

import wayforward as wf
from wayforward.files.decoder import CellDecoder
from wayforward.tables.inference import infer_schema

TABLE = pd.DataFrame(
    {
        "pay": [1.5, 900, "withheld"],
        "grade": [1, 2, 3],
        "trade": ["Baker", "Smith", "007"],
        "since": pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01"]),
    }
)


def decoder(name, **options):
    with pytest.warns(wf.WayforwardWarning, match="since"):
        schema = infer_schema(TABLE, wf.Rules(special={"pay": ["withheld"]}, categorical=["grade"]))
    position = schema.positions[name]
    return CellDecoder(schema.features[position], schema.columns[position], **options)


@pytest.mark.parametrize(
    ("name", "mark", "values", "faults"),
    [
        ("pay", ",", {"1.200,5": 1200.5, "(3)": -3, "Withheld ": "withheld"}, {"12x": "not a number"}),
        ("pay", ".", {"1,200": 1200, "1.200": 1.2}, {"true": "not a number"}),
        ("pay", None, {"1,200.5": 1200.5, "1.200": 1.2}, {"1,200": "which could be 1200 or 1.2"}),
        ("grade", None, {"2.0": 2, " 3": 3, "4": 4}, {"top": "not a value such as 1, 2, 3"}),
        ("trade", None, {"BAKER ": "Baker", " Cook": "Cook"}, {"7": "which could stand for '007'"}),
        ("since", None, {"2024-02-29": pd.Timestamp(2024, 2, 29)}, {"May": "not a date such as 2024-01-31"}),
    ],
)
def test_a_cell_and_a_column_agree(name, mark, values, faults):
    decode, ((text, reason),) = decoder(name, mark=mark), faults.items()
    problem = f"'{name}' is '{text}', {reason}."
    column, problems = decode.column(pd.Series([text, "N/A", *values]))
    assert problems == {0: problem} and pd.isna(column[1]) and pd.isna(decode("N/A"))
    assert column[2:].tolist() == list(map(decode, values)) == list(values.values())
    with pytest.raises(wf.DataError) as error:
        decode(text)
    assert str(error.value) == problem


def test_free_text_is_tidied_only_if_asked():
    with pytest.warns(wf.WayforwardWarning, match="note"):
        schema = infer_schema(pd.DataFrame({"note": [f"no {n}" for n in range(3000)], "n": 1}), wf.Rules())
    kept, tidied = (CellDecoder(schema.features[0], schema.columns[0], tidy=tidy) for tidy in (False, True))
    assert (kept(" a "), kept("?"), tidied(" a ")) == (" a ", "?", "a") and math.isnan(tidied("?"))
