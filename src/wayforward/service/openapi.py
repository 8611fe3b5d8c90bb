"""The OpenAPI description, with the fitted columns."""

from typing import Any

import pyarrow as pa

from wayforward.render.records import RECORD
from wayforward.rules.spec import Rules
from wayforward.service.bodies import Body, ExplainBody, SimulateBody
from wayforward.service.capacity import Capacity
from wayforward.service.gate import HEALTH
from wayforward.service.rows import holds_dates
from wayforward.tables.cells import numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.schema import Column, Feature, Kind, Schema

Json = dict[str, Any]

_HOME = "#/components/schemas/"
_STATUSES = ["accepted", "found", "impossible", "not_found", "invalid_input"]
_TYPES = {pa.string(): "string", pa.float64(): "number", pa.int64(): "integer"}
_BY_DTYPE_KIND = {"b": "boolean", "i": "integer", "u": "integer", "f": "number"}
_REFUSALS = {
    400: "The body is not JSON.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The content type is not application/json.",
    422: "A field is wrong, or the request has too many rows or too much work.",
    429: "The queue is full.",
    500: "The model is down or its answer cannot be read, or the service failed. The request may be sound.",
}


def operation(body: type[Body], results: str) -> Json:
    """For a route that reads its own body. `results` names the schema of one result."""
    answer = _object({"results": {"type": "array", "items": _ref(results)}})
    refusals = {str(status): _refusal(text) for status, text in _REFUSALS.items()}
    return {
        "requestBody": {"required": True, **_content(_ref(body.__name__))},
        "responses": {"200": {"description": "One result a row, in order.", **_content(answer)}, **refusals},
    }


def complete(document: Json, schema: Schema, capacity: Capacity, *, has_token: bool) -> None:
    """Add the schemas that `operation` refers to, and the token."""
    rules = Rules.model_json_schema(ref_template=_HOME + "{model}")
    components = document.setdefault("components", {})
    components["schemas"] = {
        **rules.pop("$defs"),
        "ExplainBody": _body(ExplainBody, capacity),
        "SimulateBody": _body(SimulateBody, capacity, changes=_changes(schema)),
        "Rules": rules,
        "Row": _row(schema),
        "Explanation": _explanation(),
        "Simulation": _simulation(),
        "Refusal": _object({"detail": {"type": "string"}, "field": {"type": ["string", "null"]}}),
    }
    if has_token:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path in document["paths"].keys() - {HEALTH}:
            for route in document["paths"][path].values():
                route["security"] = [{"token": []}]
                route["responses"]["401"] = _refusal("The token is missing or wrong.")


def _ref(name: str) -> Json:
    return {"$ref": _HOME + name}


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _refusal(description: str) -> Json:
    return {"description": description, **_content(_ref("Refusal"))}


def _body(body: type[Body], capacity: Capacity, **details: Json) -> Json:
    described = body.model_json_schema()
    for name, detail in details.items():
        described["properties"][name] |= detail
    described["properties"]["rows"] = {"type": "array", "items": _ref("Row"), "maxItems": capacity.max_rows}
    described["properties"]["rules"]["anyOf"] = [_ref("Rules"), {"type": "null"}]
    return described


def _row(schema: Schema) -> Json:
    cells = {
        str(schema.columns[index].name): _cell(feature, schema.columns[index])
        for feature in schema.features
        for index in feature.columns
    }
    note = "null is a missing value, and other keys are ignored. A bad row gets a result that says why."
    return _object(cells) | {"description": note}


def _changes(schema: Schema) -> Json:
    values = {
        feature.name: {"enum": list(feature.common_levels)} if feature.has_levels else {"type": "number"}
        for feature in schema.features
        if feature.kind is not Kind.OPAQUE
    }
    return {"properties": values, "additionalProperties": False}


def _cell(feature: Feature, column: Column) -> Json:
    if feature.has_levels and not feature.one_hot:
        return {"enum": [*dict.fromkeys([*feature.common_levels, *feature.special]), None]}
    if holds_dates(feature, column):
        return {"type": ["string", "null"], "description": "A date or a time, in ISO 8601."}
    otherwise = "string" if feature.kind is Kind.OPAQUE else "number"
    cell: Json = {"type": [_BY_DTYPE_KIND.get(numpy_dtype(training_dtype(column)).kind, otherwise), "null"]}
    if feature.special:
        cell = {"anyOf": [cell, {"enum": list(feature.special)}]}
    if feature.kind is Kind.NUMBER:
        cell["description"] = f"In training, from {feature.low:.12g} to {feature.high:.12g}."
    return cell


def _explanation() -> Json:
    fields = {field.name: _of_arrow(field.type) for field in RECORD}
    return _object({"row": {"type": "integer"}, **fields, "status": {"enum": _STATUSES}})


def _simulation() -> Json:
    return _object(
        {
            "row": {"type": "integer"},
            "status": {"enum": ["simulated", "invalid_input"]},
            "reason": {"type": ["string", "null"]},
            "score_before": {"type": ["number", "null"]},
            "score_after": {"type": ["number", "null"]},
            "accepted": {"type": "boolean"},
            "broken": {"type": "array", "items": {"type": "string"}},
            "notes": {"type": "array", "items": {"type": "string"}},
            "after": {"type": ["object", "null"], "description": "The row after the changes."},
        }
    )


def _of_arrow(kind: pa.DataType) -> Json:
    if pa.types.is_list(kind):
        return {"type": "array", "items": _of_arrow(kind.value_type)}
    if pa.types.is_struct(kind):
        return _object({field.name: _of_arrow(field.type) for field in kind})
    return {"type": [_TYPES[kind], "null"]}
