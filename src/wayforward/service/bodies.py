"""The JSON that callers send."""

import codecs
import datetime
import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wayforward.pipeline.request import MOST_PLANS, PROOF_LIMIT
from wayforward.portfolio import MOST_LEVERS
from wayforward.service.refusals import RefusalError

_LONGEST_FIELD = 80


class Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        try:
            return cls.model_validate_json(raw.removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            mistake = error.errors(include_input=False)[0]
            field = ".".join(map(str, mistake["loc"]))[:_LONGEST_FIELD] or "body"
            status = 400 if mistake["type"] == "json_invalid" else 422
            raise RefusalError(status, f"{field}: {mistake['msg']}.", field) from None


class AuditBody(Sent):
    """One entry a row in each list: its group, and the status and the cost that it was given."""

    groups: list[str | bool | float | None] = Field(fail_fast=True)
    statuses: list[Literal["accepted", "found", "impossible", "not_found", "invalid_input"]] = Field(
        fail_fast=True
    )
    costs: list[Annotated[float, Field(ge=0, le=1e100)] | None] = Field(fail_fast=True)


class RowsBody(Sent):
    # Cells are checked later, so that a bad one costs only its row.
    rows: list[dict[str, Any]] = Field(fail_fast=True)


class Body(RowsBody):
    rules: dict[str, Any] | None = Field(None, description="Tighter rules for these rows.")

    @property
    def options(self) -> str:
        """Equal for bodies that ask the same of their rows."""
        return json.dumps(
            {name: value for name, value in self if name != "rows"} | {"": type(self).__name__}, default=str
        )


class PortfolioBody(Body):
    margin: float = Field(
        0.0, ge=0, allow_inf_nan=False, description="How far past the cutoff a plan must take the score."
    )


class LeversBody(PortfolioBody):
    k: int = Field(3, ge=1, le=MOST_LEVERS, description="The most shared changes to give.")
    max_cost: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="The most that one may cost a row."
    )


class ExplainBody(PortfolioBody):
    effort: Literal["fast", "balanced", "thorough"] = "balanced"
    n_plans: int = Field(1, ge=1, le=MOST_PLANS, description="The most plans to give each row.")
    proof_limit: int = Field(
        PROOF_LIMIT,
        ge=0,
        le=10**9,
        description="With thorough: the most plans to try, to prove that none works.",
    )
    reasons: int = Field(0, ge=0, le=10_000, description="The most reasons to give for a refusal.")
    reference: list[dict[str, Any]] | None = Field(
        None, fail_fast=True, description="The rows that reasons are measured against."
    )


class LettersBody(ExplainBody):
    reasons: int = Field(4, ge=0, le=10_000, description="The most reasons to give for a refusal.")
    locale: str = Field("en", max_length=40, description="A language, with a region or without.")
    html: bool = Field(False, description="Whether each letter is a page to print.")
    plan: int = Field(0, ge=0, lt=MOST_PLANS, description="The plan to put first, for the rows that have it.")
    date: datetime.date | None = Field(None, description="The letters' date. By default, today.")


class SimulateBody(Body):
    changes: dict[str, Any] = Field(
        description="Each column's new value, share or expression. They are set in this order."
    )
