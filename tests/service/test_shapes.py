"""The schemas of the bodies describe the fitted columns."""

import pandas as pd

import wayforward as wf
from tests.support.building import fit
from wayforward.rules.kinds import bind
from wayforward.service.capacity import Capacity
from wayforward.service.shapes import body_schemas
from wayforward.tables.inference import infer_schema


def schemas(schema):
    return body_schemas(bind(wf.Rules(), schema), Capacity(max_rows=7), "#/{model}")


def test_a_column_may_have_any_name():
    names = ["model_config", "_hidden", "a b", "$ref", "class", "field_0", "title", ""]
    described = schemas(infer_schema(pd.DataFrame(dict.fromkeys(names, (1.5, 2.5))), wf.Rules()))
    assert list(described["Row"]["properties"]) == described["Row"]["required"] == names
    assert list(described["Changes"]["properties"]) == names and "required" not in described["Changes"]
    assert described["Changes"]["additionalProperties"] is False
    assert described["SimulateBody"]["properties"]["rows"]["maxItems"] == 7


def test_levels_and_codes_are_listed_but_no_rare_level():
    table = pd.DataFrame(
        {"town": ["port", "vale"] * 60 + ["abbey"], "grade": [1, 2] * 60 + [987], "debt": [*range(120), "x"]}
    )
    explainer = fit(lambda rows: rows["grade"], 2, table, categorical=["grade"], special={"debt": ["x"]})
    described = schemas(explainer._fitted.world.schema)
    row, changes = (described[name]["properties"] for name in ("Row", "Changes"))
    assert (row["town"]["enum"], row["grade"]["enum"]) == (["port", "vale", None], [1, 2, None])
    assert (changes["town"]["enum"], changes["debt"]["anyOf"][0]["type"]) == (["port", "vale"], "number")
    assert "x" in [choice.get("const") for choice in row["debt"]["anyOf"]]
    assert "abbey" not in str(described) and "987" not in str(described)
