"""The kinds of rule that go with named actions: the actions, their budgets, the context and the policy.

They are bound before those of kinds.py, some of which take an action's name in place of a column's.
"""

from collections.abc import Iterable, Mapping

from wayforward.errors import RuleError, joined, quoted, warn
from wayforward.rules.actions import MOST_MONTHS, BoundAction, Clause, assignments
from wayforward.rules.binding import flags, loosening
from wayforward.rules.expressions.compiling import compile_number
from wayforward.rules.expressions.evaluation import Term
from wayforward.rules.expressions.syntax import explaining
from wayforward.rules.limits import BUDGETS, ROW, Limits, Rule, Sentences
from wayforward.rules.spec import Rules, place_in
from wayforward.tables import numbers


class Actions(Rule):
    """`actions` and `each_month`. World takes them, and `Reading` keeps a request from adding any."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        schema = limits.schema
        calendar = assignments(rules.each_month, schema, "The rule each_month")
        limits.actions = tuple(BoundAction.of(action, calendar, schema) for action in rules.actions)
        writers = [("The rule each_month", calendar)]
        for action in limits.actions:
            if action.name in schema.positions:
                raise RuleError(
                    f"The action {quoted(action.name)} has a column's name. Call it something else."
                )
            if not action.writes:
                raise RuleError(
                    f"The action {quoted(action.name)} changes nothing: give it sets, or each_month."
                )
            writers += [(place_in(action.stated, "sets"), action.sets)]
            writers += [(place_in(action.stated, "each_month"), action.own_months)]
        for action in limits.actions:
            _refuse_codes(
                f"The action {quoted(action.name)}", action.terms, action.sets | action.monthly, limits
            )
        self.tighten(rules, limits, limits)
        for key in ("immutable", "derived"):
            fixed = flags(schema, key, getattr(rules, key))
            for subject, written in writers:
                if names := [quoted(schema.features[at].name) for at in written if fixed[at]]:
                    raise RuleError(f"{subject} changes {joined(names)}, which the rules list as {key}.")
        if calendar and not any(action.takes_time for action in limits.actions):
            warn("The rule each_month never applies, since no action takes any months.")
        limits.open_actions = dict.fromkeys((action.name for action in limits.actions), 1.0)

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        for name in (action.name for action in limits.actions):
            if name in (*request.immutable, *request.indirect):
                raise RuleError(
                    f"{quoted(name)} is an action. To close it, list the others under actionable."
                )

    def describe(self, limits: Limits) -> Sentences:
        yield from ((ROW, action_sentence(action, limits)) for action in limits.actions)
        if limits.stated.each_month:
            yield ROW, f"In each month that passes, {_becoming(limits.stated.each_month)}."


def _refuse_codes(subject: str, terms: Iterable[Term], written: Mapping[int, Term], limits: Limits) -> None:
    """A special code is as unknown as a blank, so no comparison with one could hold, and none can be set."""
    pairs = [(Term("column", value=at), term) for at, term in written.items()]
    waiting = [*terms, *written.values()]
    while waiting:
        term = waiting.pop()
        waiting += term.parts
        pairs += (
            [(term.parts[0], term.parts[1]), (term.parts[1], term.parts[0])]
            if term.form in ("==", "!=")
            else []
        )
    for cell, number in pairs:
        is_plain = cell.form in ("column", "old") and number.form == "number"
        if is_plain and number.value in limits.codes.get(int(cell.value), ()):
            name = quoted(limits.schema.features[int(cell.value)].name)
            raise RuleError(
                f"{subject} uses {number.value:g} for {name}, a special code, which counts as unknown. "
                "To use it as a value, leave it out of special."
            )


def action_sentence(action: BoundAction, limits: Limits, *, in_full: bool = True) -> str:
    """When it is open, and in full, what it does and costs."""
    if action.name not in limits.open_actions:
        return f"A plan cannot take the action {action.name}."
    one, weight = action.stated, limits.open_actions[action.name]
    low, high = one.amount or (1, 1)
    parts = {
        f"only when {one.when}": one.when,
        f"its amount is from {low} to {high}, in steps of {numbers.stated(one.step)}": one.amount,
        _becoming(one.sets): in_full and one.sets,
        f"its months are {one.months}": in_full and one.months,
        f"in each, {_becoming(one.each_month)}": in_full and one.each_month,
        f"its money is {one.money}": in_full and one.money,
        f"it costs {one.cost if weight == 1 else f'{weight:g} times {one.cost}'}": in_full,
    }
    details = "; ".join(text for text, applies in parts.items() if applies)
    return (
        f"A plan may take the action {action.name}{':' if in_full else ' only as it is stated:'} {details}."
    )


def _becoming(formulas: dict[str, bool | int | float | str]) -> str:
    return ", and ".join(f"{name} becomes {formula}" for name, formula in formulas.items())


class Budgets(Rule):
    """`max_money` and `max_months`. World checks them, since they are about the way and not the end state."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        for key in BUDGETS:
            if (given := getattr(rules, key)) is None:
                continue
            if not limits.actions:
                raise RuleError(f"The rule {key} limits named actions, and the fitted rules have none.")
            fitted = getattr(limits.stated, key)
            if not isinstance(given, str) and not isinstance(fitted, str | None) and given > fitted:
                raise loosening(key)
            if key == "max_months" and not isinstance(given, str) and given > MOST_MONTHS:
                raise RuleError(f"The rule max_months is {given:,}, past the limit of {MOST_MONTHS}.")
            with explaining(f"The rule {key}"):
                term = compile_number(str(given), limits.schema)
            text = given if isinstance(given, str) else numbers.stated(given)
            limits.budgets[key] = limits.budgets.get(key, {}) | {text: term}

    def describe(self, limits: Limits) -> Sentences:
        return [(ROW, over_budget(limits, key)) for key in limits.budgets]


def over_budget(limits: Limits, key: str) -> str:
    subject = "The money that a plan takes is" if key == "max_money" else "The months that a plan takes are"
    return f"{subject} at most {' and at most '.join(limits.budgets.get(key) or [str(MOST_MONTHS)])}."


class Context(Rule):
    """The schema hides these columns from the model. One is a lever only if `actionable` lists it."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        if rules.actionable is None:
            limits.settable[limits.schema.context] = False

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        pass

    def describe(self, limits: Limits) -> Sentences:
        if hidden := limits.schema.context:
            yield ROW, f"The model never sees {limits.name(*hidden)}."


class Policy(Rule):
    """The goal checks it. A request's clause never replaces a fitted one, even under the same name."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        clauses = [Clause.of(name, text, limits.schema) for name, text in rules.policy.items()]
        for clause in clauses:
            _refuse_codes(f"The rule policy for {quoted(clause.name)}", [clause.term], {}, limits)
        limits.policy = tuple(dict.fromkeys([*limits.policy, *clauses]))

    def describe(self, limits: Limits) -> Sentences:
        return [(ROW, policy_sentence(one)) for one in limits.policy]


def policy_sentence(clause: Clause) -> str:
    return f'A yes needs the policy "{clause.name}" too: {clause.text}.'
