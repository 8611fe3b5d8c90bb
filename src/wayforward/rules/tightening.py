"""One request's own rules, laid over the fitted ones: sets unite, limits intersect and costs override."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from wayforward.arrays import Floats
from wayforward.errors import RuleError, quoted
from wayforward.rules.binding import bind, encode_value, locate
from wayforward.rules.grid import Grid
from wayforward.rules.limits import Limits
from wayforward.rules.spec import Rules
from wayforward.tables.schema import Feature, Level, Schema

_SCHEMA_KEYS = ("categorical", "ordinal", "one_hot", "special", "increments", "derived")


def tighten(fitted: Limits, fitted_rules: Rules, rules: Rules) -> Limits:
    """The limits that keep both. A limit that only widens a fitted one is an error."""
    for key in _SCHEMA_KEYS:
        if not _statements(rules, key) <= _statements(fitted_rules, key):
            raise RuleError(f"The rule {key} changes how the table is read, so it needs a new fit.")
    extra = bind(rules, fitted.schema, base=fitted)
    _refuse_looser_features(fitted, extra, rules)
    _refuse_looser_lists(fitted.schema, fitted_rules, rules)
    _refuse_values_off_the_grid(fitted, extra)
    _refuse_looser_settings(fitted, rules)
    given = rules.model_fields_set
    return replace(
        extra,
        settable=fitted.settable & extra.settable,
        may_rise=fitted.may_rise & extra.may_rise,
        may_fall=fitted.may_fall & extra.may_fall,
        low=np.maximum(fitted.low, extra.low),
        high=np.minimum(fitted.high, extra.high),
        most_change=np.minimum(fitted.most_change, extra.most_change),
        most_share=np.minimum(fitted.most_share, extra.most_share),
        moves={position: allowed & extra.moves[position] for position, allowed in fitted.moves.items()},
        listed=_shared_lists(fitted, extra),
        implications=tuple(dict.fromkeys(fitted.implications + extra.implications)),
        formulas=fitted.formulas,
        conditions=tuple(dict.fromkeys(fitted.conditions + extra.conditions)),
        max_actions=rules.max_actions or fitted.max_actions,
        band=rules.band if "band" in given else fitted.band,
        min_probability=rules.min_probability if "min_probability" in given else fitted.min_probability,
    )


def _statements(rules: Rules, key: str) -> set[object]:
    """A rule's entries one by one, since a request may repeat only some."""
    rule = getattr(rules, key)
    if key == "special":
        return {(name, code) for name, codes in rule.items() for code in codes}
    if key == "one_hot":
        return set(map(frozenset, rule))
    return set(rule.items() if isinstance(rule, dict) else rule)


def _loosening(key: str, name: str | None = None) -> RuleError:
    subject = key if name is None else f"{key} for {quoted(name)}"
    return RuleError(
        f"The rule {subject} is looser than the fitted one. "
        "Rules given here can only tighten; fit again to loosen."
    )


def _only_wider(old: Floats, new: Floats) -> bool:
    return bool((new >= old).all() and (new > old).any())


def _refuse_looser_features(fitted: Limits, extra: Limits, rules: Rules) -> None:
    schema = fitted.schema
    for name in rules.actionable or ():
        if not fitted.settable[locate(schema, "actionable", name)]:
            raise _loosening("actionable", name)
    for name in rules.indirect:
        if not fitted.mutable[locate(schema, "indirect", name)]:
            raise _loosening("indirect", name)
    for name in rules.ranges:
        at = locate(schema, "ranges", name)
        if _only_wider(
            np.array([-fitted.low[at], fitted.high[at]]), np.array([-extra.low[at], extra.high[at]])
        ):
            raise _loosening("ranges", name)
        if extra.low[at] > fitted.high[at] or extra.high[at] < fitted.low[at]:
            raise RuleError(f"The range for {quoted(name)} lies outside the fitted one.")
    for name in rules.max_change:
        at = locate(schema, "max_change", name)
        old, new = (np.append(side.most_change[:, at], side.most_share[:, at]) for side in (fitted, extra))
        if _only_wider(old[np.isfinite(new)], new[np.isfinite(new)]):
            raise _loosening("max_change", name)


def _lists(schema: Schema, rules: Rules) -> dict[tuple[str, int, float | None], set[float]]:
    """Each list of values by its rule, its feature and, for a transition, the level that it leaves."""

    def encoded(feature: Feature, key: str, values: Iterable[Level]) -> set[float]:
        return {encode_value(feature, key, value) for value in values}

    lists: dict[tuple[str, int, float | None], set[float]] = {}
    for name, values in rules.allowed.items():
        at = schema.positions[name]
        lists["allowed", at, None] = encoded(schema.features[at], "allowed", values)
    for name, table in rules.transitions.items():
        at = schema.positions[name]
        for level, ends in table.items():
            start = encode_value(schema.features[at], "transitions", level)
            lists["transitions", at, start] = encoded(schema.features[at], "transitions", [level, *ends])
    return lists


def _refuse_looser_lists(schema: Schema, fitted_rules: Rules, rules: Rules) -> None:
    """A list is compared with the fitted list of its own rule, so that repeating a rule is never an error."""
    fitted = _lists(schema, fitted_rules)
    for (key, at, start), values in _lists(schema, rules).items():
        old, name = fitted.get((key, at, start), values), schema.features[at].name
        if values > old:
            raise _loosening(key, name)
        if not values & old:
            raise RuleError(f"The rule {key} for {quoted(name)} shares no value with the fitted one.")


def _refuse_values_off_the_grid(fitted: Limits, extra: Limits) -> None:
    """A list takes the place of the increment, so it could otherwise open values that were closed."""
    for at in sorted(extra.listed.keys() - fitted.listed.keys()):
        grid, values, feature = Grid(fitted), extra.listed[at], fitted.schema.features[at]
        features = np.full(len(values), at)
        if len(off := values[grid.value(features, grid.floor(features, values)) != values]):
            raise RuleError(
                f"The rule allowed for {quoted(feature.name)} has {quoted(off[0])}, which is no multiple of "
                f"its increment, {feature.increment:g}. Fit again to allow it."
            )


def _refuse_looser_settings(fitted: Limits, rules: Rules) -> None:
    if rules.max_actions and fitted.max_actions and rules.max_actions > fitted.max_actions:
        raise _loosening("max_actions")
    if "band" in rules.model_fields_set and rules.band > fitted.band:
        raise _loosening("band")
    if "min_probability" in rules.model_fields_set and rules.min_probability < fitted.min_probability:
        raise _loosening("min_probability")


def _shared_lists(fitted: Limits, extra: Limits) -> dict[int, Floats]:
    lists = fitted.listed | extra.listed
    for position in fitted.listed.keys() & extra.listed.keys():
        lists[position] = np.intersect1d(fitted.listed[position], extra.listed[position])
    return lists
