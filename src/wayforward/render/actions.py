"""Named actions in words: what to do, when, and what it all takes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from wayforward.records.record import Saying, Wording
from wayforward.rules.spec import MONEY
from wayforward.tables import numbers

_FIELD = re.compile(r"\{(amount|money|months)\}")
_ONE = re.compile(r"(?<![\d.,])1 (hour|day|week|month|year)s\b")


def is_named(step: Any) -> bool:
    return isinstance(step.action, str)


def amount(value: float, name: str, wording: Wording) -> str:
    saying = wording.actions[name]
    return _singular(numbers.amount(value, saying.step, saying.unit))


def said(step: Any, wording: Wording) -> str:
    """With no full stop. A number gets its unit, unless the saying writes one beside it."""
    saying = wording.actions[step.action]
    figures = {
        "amount": (step.amount, saying.step, saying.unit),
        "money": (round(step.money, 2), 10, wording.units.get(MONEY)),
        "months": (step.months, 1, None),
    }

    def filled(match: re.Match[str]) -> str:
        value, increment, unit = figures[match[1]]
        own = numbers.unit_beside(match.string, match[0])
        if own is None:
            return numbers.amount(value, increment, unit)
        before, after = own.split("{}")
        return numbers.amount(value, increment, own).replace(before, "", 1).removesuffix(after)

    return _singular(_FIELD.sub(filled, saying.say or _by_name(step.action, saying, wording))).removesuffix(
        "."
    )


def _by_name(name: str, saying: Saying, wording: Wording) -> str:
    words = wording.name(name).replace("_", " ").replace("{", "(").replace("}", ")")
    return words[0].upper() + words[1:] + ": {amount}" * saying.has_amount


def _singular(text: str) -> str:
    return _ONE.sub(r"1 \1", text)


def _months(count: float) -> str:
    return _singular(f"{count:.0f} months")


def timing(step: Any, wording: Wording) -> str:
    """What a step's sentence opens with, where any action takes time."""
    if not wording.has_time:
        return ""
    when = f"in {_months(step.month)}" if step.month else "now"
    return f"Starting {when}: " if step.months else f"{when.capitalize()}: "


def totals(steps: Sequence[Any], wording: Wording) -> list[str]:
    """For a plan: its money, and when to apply again."""
    if not wording.actions:
        return []
    money, months = np.nansum([(step.money, step.months) for step in steps], axis=0).tolist()
    size = numbers.amount(abs(round(money, 2)), 10, wording.units.get(MONEY))
    size += " in money" * (MONEY not in wording.units)
    sentences = [f"In all, this {'takes' if money > 0 else 'brings in'} {size}."] if round(money, 2) else []
    again = f"Apply again in {_months(months)}." if months else "Apply again once that is done."
    return sentences + [again] * wording.has_time
