"""The limits that rules set, one by one, and the same rules without some of them."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from wayforward.rules.limits import BUDGETS, Limits
from wayforward.rules.spec import Rules

_LISTS = ("increase_only", "decrease_only", "indirect", "require", "implies")
_TABLES = ("ranges", "max_change", "allowed", "transitions", "policy")
_LOOSEST = {"band": 1e6, "min_probability": 0.0, "confidence": 0.0}
_FURTHER = 10
"""An action's amount has to end somewhere, so lifting its limit makes it this many times as high."""


class Limit(NamedTuple):
    rule: str
    feature: str | None = None
    """Its column, action, policy or expression."""


def limits_in(rules: Rules, fitted: Limits, *, is_request: bool = False) -> Iterator[Limit]:
    """All but `immutable`."""
    for key in (*_LISTS, *_TABLES):
        yield from (Limit(key, str(entry)) for entry in getattr(rules, key))
    yield from (Limit(key) for key in ("max_actions", *BUDGETS) if getattr(rules, key) is not None)
    for key, loosest in _LOOSEST.items():
        if getattr(rules, key) != loosest and (key in rules.model_fields_set or not is_request):
            yield Limit(key)
    for action in rules.actions:
        yield from (Limit(key, action.name) for key in ("when", "amount") if getattr(action, key) is not None)
    if rules.actionable is None:
        return
    schema, actions = fitted.schema, [action.name for action in fitted.actions]
    named = {schema.positions.get(name) for name in (*rules.actionable, *rules.indirect)}
    may = fitted.settable if is_request else fitted.mutable & (not actions)
    for at, feature in enumerate(schema.features):
        if may[at] and at not in (*named, *fitted.formulas, *schema.context):
            yield Limit("actionable", feature.name)
    if is_request or set(actions) & set(rules.actionable):
        yield from (Limit("actionable", name) for name in actions if name not in rules.actionable)


def without(rules: Rules, lifted: Collection[Limit], fitted: Limits, *, is_request: bool = False) -> Rules:
    """With no `overshoot` either."""
    keys: dict[str, Any] = {key: getattr(rules, key) for key in rules.model_fields_set} | {"overshoot": 0}
    for key in keys.keys() & {*_LISTS}:
        keys[key] = [entry for entry in keys[key] if Limit(key, str(entry)) not in lifted]
    for key in keys.keys() & {*_TABLES}:
        keys[key] = {name: entry for name, entry in keys[key].items() if Limit(key, name) not in lifted}
    keys |= {key: _LOOSEST.get(key) for key, feature in lifted if feature is None}
    if rules.actionable is not None:
        opened = [name for key, name in sorted(lifted, key=str) if key in ("actionable", "indirect")]
        keys["actionable"] = list(dict.fromkeys([*rules.actionable, *opened]))
    if rules.actions:
        keys["actions"] = [_opened(action.model_dump(exclude_unset=True), lifted) for action in rules.actions]
    if not is_request and any(key in ("when", "amount") for key, _ in lifted):
        keys["ranges"] = _never_negative(fitted) | keys.get("ranges", {})
    # The reason for a policy that is gone would be refused.
    return Rules(**{key: value for key, value in keys.items() if key != "reasons"})


def _opened(action: dict[str, Any], lifted: Collection[Limit]) -> dict[str, Any]:
    if Limit("when", action["name"]) in lifted:
        action["when"] = None
    if Limit("amount", action["name"]) in lifted:
        low, high = action["amount"]
        action["amount"] = low, f"({high}) + {_FURTHER - 1} * abs({high})"
    return action


def _never_negative(fitted: Limits) -> dict[str, tuple[float, None]]:
    """An action's own limits are often all that keeps a debt from going under zero."""
    features = (one for at, one in enumerate(fitted.schema.features) if fitted.written[at])
    return {one.name: (0, None) for one in features if not one.has_levels and one.low >= 0}
