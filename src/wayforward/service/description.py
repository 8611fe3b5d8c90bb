"""`GET /v1/schema`: what was fitted, with all that a form or a page needs to word it."""

from dataclasses import asdict
from typing import Any
from uuid import uuid4

from wayforward.pipeline.fit import Fitted
from wayforward.pipeline.recording import wording_for
from wayforward.records.record import Wording
from wayforward.rules.limits import Limits
from wayforward.rules.spec import MONEY
from wayforward.rules.texts import in_english, tidied
from wayforward.service.capacity import Capacity
from wayforward.service.post import Post
from wayforward.tables.cells import level_text
from wayforward.tables.numbers import read_unit
from wayforward.tables.schema import Feature, Kind
from wayforward.world.world import World


def describe(fitted: Fitted, capacity: Capacity, post: Post) -> dict[str, Any]:
    world, decoder, wording = fitted.world, fitted.target_model.decoder, wording_for(fitted, fitted.world)
    limits = world.limits
    return {
        "run": uuid4().hex,
        "columns": [str(name) for name in world.schema.column_names],
        "features": [_feature(world, at, wording) for at in range(world.n_features)],
        "goal": decoder.goal,
        "score": decoder.score_name,
        "method": fitted.method.name,
        "rules": limits.stated.model_dump(mode="json", exclude_unset=True),
        "limits": asdict(capacity),
        "actions": [
            _lever(action.name, bool(world.usable[at]), limits.open_actions.get(action.name, 1.0), wording)
            | {"has_amount": action.has_amount}
            for at, action in enumerate(limits.actions, world.n_features)
        ],
        "is_probability": decoder.shows_probability,
        "outcome": {answer: wording.outcome(answer) for answer in ("yes", "no")},
        "has_money": any(action.stated.money != 0 for action in limits.actions),
        "money_unit": _unit(wording.units.get(MONEY)),
        "has_time": wording.has_time,
        "has_reasons": fitted.summaries is not None,
        "locales": post.locales(limits),
        "letter_forms": post.forms,
    }


def _lever(name: str, is_open: bool, weight: float, wording: Wording) -> dict[str, Any]:
    return {
        "name": name,
        "label": wording.names.get(name, tidied(name)),
        "actionable": is_open,
        "weight": weight,
    }


def _unit(unit: str | None) -> dict[str, Any] | None:
    return None if unit is None else read_unit(unit)._asdict()


def _feature(world: World, at: int, wording: Wording) -> dict[str, Any]:
    limits, feature = world.limits, world.schema.features[at]
    about = _lever(feature.name, bool(limits.actionable[at]), float(limits.weights[at]), wording) | {
        "kind": feature.kind.value,
        "columns": [str(world.schema.columns[index].name) for index in feature.columns],
        "special": feature.special,
        "formula": limits.formulas[at].text if at in limits.formulas else None,
        "inputs": _inputs(limits, at),
    }
    if feature.kind is Kind.NUMBER:
        unit = _unit(wording.units.get(feature.name))
        return about | {
            "low": feature.low,
            "high": feature.high,
            "increment": feature.increment,
            "unit": unit,
        }
    if feature.has_levels:
        return about | {"levels": feature.common_levels, "choices": _choices(feature, wording)}
    return about


def _inputs(limits: Limits, at: int) -> list[str]:
    """The features from which a derived one can be worked out. An identity over `old` values has none."""
    if at not in limits.formulas or limits.formulas[at].term.reads("old"):
        return []
    return [limits.schema.features[one].name for one in limits.formulas[at].inputs]


def _choices(feature: Feature, wording: Wording) -> list[dict[str, Any]]:
    """Each with the cells of the feature's columns. A special code is no `level`."""
    names, choices = wording.phrasing.levels.get(feature.name, {}), []
    for code, level in enumerate(feature.levels):
        if code not in feature.rare:
            text, places = level_text(level), range(len(feature.columns))
            label = in_english(names.get(text, text.removeprefix(f"{feature.name}_" * feature.has_dummies)))
            cells = [int(feature.is_on(place, code)) for place in places] if feature.has_dummies else [level]
            choices.append({"label": label, "level": level, "cells": cells})
    return choices + [{"label": level_text(code), "cells": [code]} for code in feature.special]
