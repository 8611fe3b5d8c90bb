"""What `GET /v1/schema` says of the fitted explainer."""

from dataclasses import asdict
from typing import Any

from wayforward.pipeline.fit import Fitted
from wayforward.service.capacity import Capacity
from wayforward.tables.schema import Feature, Kind, Schema


def describe(fitted: Fitted, capacity: Capacity) -> dict[str, Any]:
    schema, limits = fitted.world.schema, fitted.world.limits
    return {
        "columns": [str(name) for name in schema.column_names],
        "features": [
            _feature(schema, feature) | {"actionable": bool(limits.actionable[position])}
            for position, feature in enumerate(schema.features)
        ],
        "goal": fitted.target_model.decoder.goal,
        "score": fitted.target_model.decoder.score_name,
        "method": fitted.method.name,
        "rules": fitted.world.limits.stated.model_dump(mode="json", exclude_unset=True),
        "limits": asdict(capacity),
    }


def _feature(schema: Schema, feature: Feature) -> dict[str, Any]:
    about: dict[str, Any] = {
        "name": feature.name,
        "kind": feature.kind.value,
        "columns": [str(schema.columns[index].name) for index in feature.columns],
        "special": feature.special,
    }
    if feature.kind is Kind.NUMBER:
        return about | {"low": feature.low, "high": feature.high, "increment": feature.increment}
    return about | {"levels": feature.common_levels} if feature.has_levels else about
