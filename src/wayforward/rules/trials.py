"""Trying named actions on the training rows, so that a mistake in one is raised at fit."""

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats
from wayforward.errors import RuleError, quoted
from wayforward.rules.actions import MOST_AMOUNTS, MOST_MONTHS, BoundAction
from wayforward.rules.expressions.evaluation import Cells
from wayforward.rules.limits import Limits
from wayforward.rules.spec import place_in

_MOST_TRIED = 50_000
_NOISE = 1e-9


def check_actions(limits: Limits, values: Floats, index: pd.Index, moves: Bools) -> None:
    """`moves` is actions by features: what the other levers can change before each one's turn."""
    for action, movable in zip(limits.actions, moves, strict=True):
        known = np.flatnonzero(~np.isnan(values[:, action.needs]).any(axis=1))
        cells = Cells.of(values[known], values[known])
        counts = action.count(cells)
        if len(known) and counts.max() > MOST_AMOUNTS:
            raise RuleError(
                f"{place_in(action.stated, 'amount')} has {counts.max():,.0f} values in training row "
                f"{quoted(index[known[counts.argmax()]])}, past the limit of {MOST_AMOUNTS:,}. "
                "Use a larger step."
            )
        _check_it_opens(action, values[known], counts, movable)
        is_open = (counts > 0) & (True if action.when is None else action.when.on(cells) == 1)
        at = np.flatnonzero(is_open)[:: 1 + is_open.sum() // _MOST_TRIED]
        _check_formulas(action, limits, cells.take(at), counts[at], index[known[at]])


def _check_it_opens(action: BoundAction, rows: Floats, counts: Floats, movable: Bools) -> None:
    """Another action may open this one, so only what none could change counts against it."""
    never = f"The action {quoted(action.name)} can never be taken:"
    if not len(rows):
        raise RuleError(f"{never} in every training row, a cell that it reads or sets is unknown.")
    is_possible = (counts > 0) | movable[action.low.reads() + action.high.reads()].any()
    if not is_possible.any():
        low, high = action.stated.amount or ("", "")
        raise RuleError(f"{never} its amount from {low} to {high} holds no value in any training row.")
    if action.when is not None and not (is_possible & ~action.when.is_hopeless(rows, movable)).any():
        raise RuleError(
            f"{never} its when, {quoted(action.stated.when)}, holds in no training row"
            f"{' that has an amount' * (not is_possible.all())}, and nothing else changes that."
        )


def _check_formulas(
    action: BoundAction, limits: Limits, cells: Cells, counts: Floats, labels: pd.Index
) -> None:
    """At each row's first two amounts and its last, and at a spread of the others."""
    if not (size := cells.size):
        return
    at = np.arange(max(_MOST_TRIED, 4 * size)) % size
    turn, shares = np.arange(len(at)) // size, np.random.default_rng(0).random(len(at))
    steps = np.minimum(
        np.where(turn < 2, turn, np.where(turn == 2, 1, shares) * counts[at] // 1), counts[at] - 1
    )
    cells = cells.take(at)
    cells = cells._replace(amount=action.low.on(cells) + steps * action.stated.step)
    cost, money, months = (term.on(cells) for term in (action.cost, action.money, action.months))
    budgets = limits.budgets_of(cells.old.T)
    is_long = (months > MOST_MONTHS) & ("max_months" not in limits.budgets)
    for key, figures, wrong, problem in (
        ("cost", cost, cost < 0, "A cost cannot be negative."),
        ("months", months, months < 0, "Months cannot be negative."),
        ("months", months, np.abs(months - np.rint(months)) > _NOISE, "Months are whole: use ceil or round."),
        (
            "months",
            months,
            is_long,
            f"A plan takes at most {MOST_MONTHS}: lower the amount, or set max_months.",
        ),
    ):
        if wrong.any():
            first = int(wrong.argmax())
            amount = f" at the amount {cells.amount[first]:.12g}" * action.has_amount
            row = f"in training row {quoted(labels[at[first]])}{amount}"
            raise RuleError(f"{place_in(action.stated, key)} comes to {figures[first]:.12g} {row}. {problem}")
    results = {
        place_in(action.stated, key): one
        for key, one in (("cost", cost), ("money", money), ("months", months))
    }
    results |= {
        place_in(action.stated, "sets", limits.schema.features[at].name): term.on(cells)
        for at, term in action.sets.items()
    }
    for subject, figures in results.items():
        if np.isnan(figures).all():
            raise RuleError(f"{subject} cannot be worked out in any training row, so it can never be taken.")
    may_refund = any(other.may_refund for other in limits.actions if other is not action)
    for key, term, over in (
        ("max_money", action.money, (money > budgets[:, 0]) & (not may_refund)),
        ("max_months", action.months, months > budgets[:, 1]),
    ):
        if over.all() and not term.reads():
            raise RuleError(
                f"The action {quoted(action.name)} can never be taken: by itself it is over {key}."
            )
