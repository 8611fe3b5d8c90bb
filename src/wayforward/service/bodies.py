"""The JSON that callers send."""

import codecs
import json
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wayforward.pipeline.request import MOST_PLANS, PROOF_LIMIT
from wayforward.service.refusals import RefusalError

_LONGEST_FIELD = 80


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    # Cells are checked later, so that a bad one costs only its row.
    rows: list[dict[str, Any]] = Field(fail_fast=True)
    rules: dict[str, Any] | None = Field(None, description="Tighter rules for these rows.")

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        try:
            return cls.model_validate_json(raw.removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            mistake = error.errors(include_input=False)[0]
            field = ".".join(map(str, mistake["loc"]))[:_LONGEST_FIELD] or "body"
            status = 400 if mistake["type"] == "json_invalid" else 422
            raise RefusalError(status, f"{field}: {mistake['msg']}.", field) from None

    @property
    def options(self) -> str:
        """Equal for bodies that ask the same of their rows."""
        return json.dumps({name: value for name, value in self if name != "rows"})


class ExplainBody(Body):
    effort: Literal["fast", "balanced", "thorough"] = "balanced"
    n_plans: int = Field(1, ge=1, le=MOST_PLANS, description="The most plans to give each row.")
    margin: float = Field(
        0.0, ge=0, allow_inf_nan=False, description="How far past the cutoff a plan must take the score."
    )
    proof_limit: int = Field(
        PROOF_LIMIT,
        ge=0,
        le=10**9,
        description="With thorough: the most plans to try, to prove that none works.",
    )


class SimulateBody(Body):
    changes: dict[str, Any] = Field(description="Each column's new value. They are set in this order.")
