"""The models from which Pydantic writes the service's OpenAPI. They describe, and check nothing."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import pyarrow as pa
from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import models_json_schema

from wayforward.files.decoder import holds_dates
from wayforward.render.records import RECORD
from wayforward.rules.limits import Limits
from wayforward.rules.spec import Rules
from wayforward.service.bodies import (
    AuditBody,
    ExplainBody,
    LettersBody,
    LeversBody,
    PortfolioBody,
    RowsBody,
    SimulateBody,
)
from wayforward.service.capacity import Capacity
from wayforward.tables.cells import numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.schema import Column, Feature, Kind, Schema

_BY_ARROW_TYPE = {pa.string(): str, pa.float64(): float, pa.int64(): int, pa.bool_(): bool}
_BY_DTYPE_KIND = {"b": bool, "i": int, "u": int, "f": float}
_Status = Literal["accepted", "found", "impossible", "not_found", "invalid_input"]


def _model(name: str, types: Mapping[str, Any], *, optional: bool = False, **options: Any) -> Any:
    """The keys are aliases, since a column may have any name."""
    absent: dict[str, Any] = {"default_factory": dict} if optional else {}  # A schema shows no factory.
    fields: dict[str, Any] = {
        f"field_{at}": (kind, Field(alias=key, title=key, **absent))
        for at, (key, kind) in enumerate(types.items())
    }
    return create_model(name, **options, **fields)


def _of_arrow(field: pa.Field) -> Any:
    if pa.types.is_list(field.type):
        step = _model(
            field.name.title().removesuffix("s"),
            {inner.name: _of_arrow(inner) for inner in field.type.value_type},
        )
        return list[step]  # type: ignore[valid-type]
    return _BY_ARROW_TYPE[field.type] | None


Explanation = _model("Explanation", {"row": int, **{f.name: _of_arrow(f) for f in RECORD}, "status": _Status})


class Simulation(BaseModel):
    row: int
    status: Literal["simulated", "invalid_input"]
    reason: str | None
    score_before: float | None
    score_after: float | None
    accepted: bool
    broken: list[str]
    notes: list[str]
    after: dict[str, Any] | None = Field(description="The row after the changes.")


class Explanations(BaseModel):
    results: list[Explanation]  # type: ignore[valid-type]


class Letter(Explanation):  # type: ignore[misc, valid-type]
    letter: str | None = Field(description="Null for a row that could not be read.")
    parts: dict[str, Any] | None = Field(description="What a letter's template is given.")
    cutoff: list[float | None] | None = Field(description="The least and the greatest score that is a yes.")
    blocked_by: list[str] = Field(description="Without these limits, a row with no plan would have one.")
    closest: dict[str, Any] | None = Field(
        description="With no plan, the closest attempt, as a plan's parts."
    )


class Letters(BaseModel):
    results: list[Letter]


class Check(BaseModel):
    row: int
    cells: dict[str, Any] | None = Field(description="As they were read. Null if any cannot be.")
    problems: dict[str, str] = Field(description="By column.")


class Checks(BaseModel):
    results: list[Check]


class Cases(BaseModel):
    columns: list[str]
    rows: list[list[Any]]
    problems: dict[str, str] = Field(description="By a row's position.")


class Audit(BaseModel):
    findings: list[str]
    groups: list[dict[str, Any]]


class Audits(BaseModel):
    results: list[Audit]


class Blocker(BaseModel):
    rule: str
    feature: str | None
    freed: int
    text: str


class Blockers(BaseModel):
    results: list[Blocker]


class Lever(BaseModel):
    lever: str
    change: bool | float | str
    covered: int
    cost: float
    text: str


class Levers(BaseModel):
    results: list[Lever]


class Simulations(BaseModel):
    results: list[Simulation]


def body_schemas(limits: Limits, capacity: Capacity, ref_template: str) -> dict[str, Any]:
    """Those of the bodies with the fitted columns, and of all that they refer to."""
    shared: dict[str, Any] = {
        "rows": (list[_row(limits.schema)], Field(max_length=capacity.max_rows)),  # type: ignore[misc]
        "rules": (Rules | None, ExplainBody.model_fields["rules"]),
    }
    changes = (_changes(limits), SimulateBody.model_fields["changes"])
    bodies: list[type[BaseModel]] = [
        *(
            create_model(kind.__name__, __base__=kind, **shared)
            for kind in (ExplainBody, LettersBody, PortfolioBody, LeversBody)
        ),
        create_model("RowsBody", __base__=RowsBody, rows=shared["rows"]),
        AuditBody,
        create_model("SimulateBody", __base__=SimulateBody, changes=changes, **shared),
    ]
    _, schemas = models_json_schema([(body, "validation") for body in bodies], ref_template=ref_template)
    return dict(schemas["$defs"])


def _row(schema: Schema) -> Any:
    cells = {str(column.name): _cell(feature, column) for feature, column in schema.by_column}
    note = "null is a missing value, and other keys are ignored. A bad row gets a result that says why."
    return _model("Row", cells, __doc__=note)


def _changes(limits: Limits) -> Any:
    values = {
        feature.name: Literal[feature.common_levels] if feature.has_levels else float | str
        for feature in limits.schema.features
        if feature.kind is not Kind.OPAQUE and (feature.common_levels or not feature.has_levels)
    } | {action.name: float | str if action.has_amount else bool for action in limits.actions}
    return _model("Changes", values, optional=True, __config__={"extra": "forbid"})


def _cell(feature: Feature, column: Column) -> Any:
    if feature.has_levels and not feature.has_dummies:
        return Literal[(*feature.common_levels, *feature.special, None)]
    if holds_dates(feature, column):
        return Annotated[str | None, Field(description="A date or a time, in ISO 8601.")]
    otherwise = str if feature.kind is Kind.OPAQUE else float
    kind: Any = _BY_DTYPE_KIND.get(numpy_dtype(training_dtype(column)).kind, otherwise) | None
    if feature.special:
        kind |= Literal[feature.special]
    note = f"In training, from {feature.low:.12g} to {feature.high:.12g}."
    return Annotated[kind, Field(description=note)] if feature.kind is Kind.NUMBER else kind
