"""The rules that only change how things are said. They are bound after those of action_kinds.py."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from wayforward.errors import RuleError, quoted, suggestion
from wayforward.rules.binding import locate
from wayforward.rules.limits import Limits, Rule
from wayforward.rules.spec import MONEY, Rules
from wayforward.rules.texts import Reason, in_english
from wayforward.tables.cells import LevelFinder, level_text
from wayforward.tables.rarity import level_hint
from wayforward.tables.schema import Kind

T = TypeVar("T")


class Phrases(Rule):
    """`names`, `units`, `verbs`, `levels`, `outcome` and `reasons`. A request's entries win."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        phrasing, actions = limits.phrasing, [action.name for action in limits.actions]
        with_money = [*actions, *{MONEY} - limits.schema.positions.keys()] if actions else []
        phrasing.names |= _by_feature("names", rules.names, limits, Kind, actions)
        phrasing.units |= _by_feature("units", rules.units, limits, [Kind.NUMBER], with_money)
        phrasing.verbs |= _by_feature("verbs", rules.verbs, limits, Kind)
        for name, own in _by_feature("levels", rules.levels, limits, [Kind.CATEGORY, Kind.ORDINAL]).items():
            named = {_level(limits, name, level): text for level, text in own.items()}
            phrasing.levels[name] = phrasing.levels.get(name, {}) | named
        phrasing.outcome |= rules.outcome
        self._bind_reasons(rules, limits)
        limits.names, limits.units = (
            {name: in_english(text) for name, text in own.items()} for own in (phrasing.names, phrasing.units)
        )

    def _bind_reasons(self, rules: Rules, limits: Limits) -> None:
        reasons, policies = limits.phrasing.reasons, [clause.name for clause in limits.policy]
        for code, given in rules.reasons.items():
            if (policy := given.get("policy")) is not None and policy not in policies:
                raise RuleError(
                    f"The reason {quoted(code)} names {quoted(policy)}, which is no policy. "
                    f"{suggestion(policy, policies)}"
                )
            features = _by_feature("reasons", dict.fromkeys(given.get("columns", ())), limits, Kind)
            reasons[code] = Reason(features=[*features], policy=policy, text=given["text"])
        owners: dict[tuple[str, bool], str] = {}
        for code, reason in reasons.items():
            for name in reason.features or [str(reason.policy)]:
                if (other := owners.setdefault((name, reason.policy is None), code)) != code:
                    raise RuleError(
                        f"{quoted(name)} is under two reasons, {quoted(other)} and {quoted(code)}."
                    )
        for code in reasons.keys() & {one.name for one in limits.schema.features}:
            if (code, True) not in owners:
                raise RuleError(f"The reason {quoted(code)} has the name of a column that no reason lists.")


def _by_feature(
    key: str, rule: Mapping[str, T], limits: Limits, kinds: Iterable[Kind], others: Iterable[str] = ()
) -> dict[str, T]:
    """`others` are the names that the rule takes beside those of columns."""
    schema, others = limits.schema, list(others)
    if others and (unknown := sorted(rule.keys() - {*others, *schema.positions})):
        hint = suggestion(unknown[0], [*others, *schema.positions])
        raise RuleError(
            f"The rule {key} names {quoted(unknown[0])}, which is no column and no action. {hint}"
        )
    return {
        name if name in others else schema.features[locate(schema, key, name, kinds)].name: value
        for name, value in rule.items()
    }


def _level(limits: Limits, name: str, given: str) -> str:
    feature = limits.schema.features[limits.schema.positions[name]]
    if (code := LevelFinder(feature.levels)(given)) >= 0:
        return level_text(feature.levels[code])
    if feature.pool is not None and feature.pool.has(given):
        return given
    raise RuleError(
        f"The rule levels for {quoted(name)} has {quoted(given)}, which is not one of its levels. "
        + level_hint(feature, given)
    )
