"""Questions about all the refused rows together: what blocks them, and what would free them."""

import math
from collections import Counter
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import batches
from wayforward.errors import WayforwardError, joined, quoted
from wayforward.evaluation.levers import Lever, Portfolio
from wayforward.pipeline.blockers import Lifter, without_plan
from wayforward.pipeline.explain import begin, solve
from wayforward.pipeline.fit import Fitted
from wayforward.pipeline.holding import full_goal
from wayforward.pipeline.request import Request, is_within
from wayforward.pipeline.sayings import sayings
from wayforward.records.record import TEXT
from wayforward.rules.limits import Limits
from wayforward.rules.spec import Rules
from wayforward.rules.texts import capitalised, tidied
from wayforward.tables import numbers
from wayforward.tables.frames import as_pandas
from wayforward.tables.table import Table

MOST_LEVERS = 10


def blockers(fitted: Fitted, given: Any, rules: Rules | None, margin: float, rivals: Any) -> pd.DataFrame:
    world, request = fitted.world_under(rules), Request(margin=margin, rivals=fitted.rivals(rivals))
    frame, lifter = as_pandas(given, world.schema.column_names), Lifter(fitted, rules, request)
    counts = Counter(dict.fromkeys(lifter.limits(), 0))
    for at in batches(np.arange(len(frame)), request.rows_a_chunk(world.n_features)):
        table = Table(world.schema, frame.take(at))
        rows = without_plan(solve(fitted.method, world, fitted.target_model, table, request, fitted.seed))
        blocks = lifter.counts(Table(world.schema, table.frame.take(rows)))
        counts.update({limit: int(own.sum()) for limit, own in blocks.items()})
    lines = [(*limit, count) for limit, count in counts.most_common()]
    return _table(lines, rule=TEXT, feature=TEXT, freed="int64")


def levers(
    fitted: Fitted,
    given: Any,
    k: int,
    max_cost: float | None,
    rules: Rules | None,
    margin: float,
    rivals: Any,
) -> pd.DataFrame:
    if not is_within(k, Integral, 1, MOST_LEVERS):
        raise WayforwardError(f"k is a whole number from 1 to {MOST_LEVERS}, not {quoted(k)}.")
    if max_cost is not None and not is_within(max_cost, Real, 0, math.inf):
        raise WayforwardError(f"max_cost is a number from 0 up, not {quoted(max_cost)}.")
    world, request = fitted.world_under(rules), Request(margin=margin, rivals=fitted.rivals(rivals))
    table = Table(world.schema, as_pandas(given, world.schema.column_names))
    search, _ = begin(world, fitted.target_model, table, seed=fitted.seed, margin=margin)
    goal = full_goal(world, search.cache, request, joint=False)
    portfolio = Portfolio(search, goal, math.inf if max_cost is None else max_cost)
    lines = [
        (
            world.names[one.shared.lever],
            one.change,
            one.covered,
            one.cost,
            _in_words(one, portfolio, world.limits) + _with_implied(one, world.limits),
        )
        for one in portfolio.best(k)
    ]
    return _table(lines, lever=TEXT, change=object, covered="int64", cost="float64", text=TEXT)


def _table(lines: list[Any], **types: Any) -> pd.DataFrame:
    return pd.DataFrame(lines, columns=list(types), dtype=object).astype(types)


def _in_words(lever: Lever, portfolio: Portfolio, limits: Limits) -> str:
    at, kind, size = lever.shared
    if kind == "amount":
        name = limits.actions[at - len(limits.schema.features)].name
        saying, words = sayings(limits)[name], capitalised(_named(name, limits))
        return f"{words}: {numbers.amount(size, saying.step, saying.unit)}" if saying.has_amount else words
    feature = limits.schema.features[at]
    name = _named(feature.name, limits)
    if kind == "to":
        return f"Set {name} to {limits.amount(at, size if feature.has_levels else lever.change)}"
    if kind == "share":
        distance = f"{100 * abs(size):.12g}%"
    else:
        distance = (
            numbers.ranks(abs(size))
            if feature.has_levels
            else limits.amount(at, portfolio.distance(lever.shared))
        )
    stop = (
        ""
        if lever.limit is None
        else f", but not {'above' if size > 0 else 'below'} {limits.amount(at, lever.limit)}"
    )
    return f"{'Raise' if size > 0 else 'Lower'} {name} by {distance}{stop}"


def _with_implied(lever: Lever, limits: Limits) -> str:
    names = [_named(limits.schema.features[at].name, limits) for at in lever.implied]
    return f", with the change in {joined(names)} that this needs" if names else ""


def _named(name: str, limits: Limits) -> str:
    return limits.names.get(name, tidied(name))
