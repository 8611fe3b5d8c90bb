"""What a result keeps of the named actions in order to word them, with the units that the rules imply."""

from wayforward.records.record import Saying
from wayforward.rules.actions import BoundAction
from wayforward.rules.expressions.evaluation import Term
from wayforward.rules.limits import Limits
from wayforward.rules.spec import MONEY
from wayforward.rules.texts import in_english
from wayforward.tables.numbers import unit_beside

_AMOUNT = Term("amount")


def sayings(limits: Limits) -> dict[str, Saying]:
    return {
        action.name: Saying(
            say=_said(action) or None,
            says=action.stated.say,
            like=_like(action, limits),
            counts_months=action.months == _AMOUNT,
            step=action.stated.step,
            has_amount=action.has_amount,
            unit=_unit(action, limits),
            sets=[limits.schema.features[at].name for at in action.writes],
            history=[
                limits.schema.features[at].name
                for at, term in action.monthly.items()
                if _is_copy(term) and at not in action.sets
            ],
        )
        for action in limits.actions
    }


def _is_copy(term: Term) -> bool:
    return (term.parts[0] if term.form == "level" else term).form == "column"


def _said(action: BoundAction) -> str:
    return in_english(action.stated.say or "")


def _like(action: BoundAction, limits: Limits) -> list[str]:
    """The action itself, its money if that is the amount, and each column that the amount is added to."""
    columns = (
        limits.schema.features[at].name
        for at, term in action.sets.items()
        if term == _AMOUNT
        or (term.form in ("+", "-") and set(term.parts) == {Term("column", value=at), _AMOUNT})
    )
    return [action.name, *[MONEY] * (action.money == _AMOUNT), *columns]


def _unit(action: BoundAction, limits: Limits) -> str | None:
    """As stated or as said, or else that of what the amount stands for."""
    own, *others = map(limits.units.get, _like(action, limits))
    units = [own, unit_beside(_said(action), "{amount}"), *["months"] * (action.months == _AMOUNT), *others]
    return next(filter(None, units), None)


def units_with_money(limits: Limits) -> dict[str, str]:
    units = [limits.units.get(MONEY)]
    for action in limits.actions:
        units += [unit_beside(_said(action), "{money}")] + [_unit(action, limits)] * (action.money == _AMOUNT)
    unit = next(filter(None, units), None)
    return limits.units if unit is None else limits.units | {MONEY: unit}
