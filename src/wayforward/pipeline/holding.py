"""From the cheapest bare plan to the cheapest that holds, and what can be promised of it."""

from dataclasses import replace

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.protocol import Method
from wayforward.models.target_model import TargetModel
from wayforward.pipeline.request import Request
from wayforward.search.cache import QueryCache
from wayforward.search.search import Search
from wayforward.search.shrinking import extend
from wayforward.world.confidence import Confidence, Panel
from wayforward.world.goal import Goal
from wayforward.world.overshoot import Overshoot
from wayforward.world.verifier import Replay
from wayforward.world.world import World


def full_goal(world: World, cache: QueryCache, request: Request, *, joint: bool) -> Goal:
    """With all that the rules ask of a plan beyond a bare yes."""
    level, plain, goal = world.limits.confidence, cache.target_model.without_margin, Goal(world, cache)
    choosers, _ = request.rivals.split(level)
    is_doubted = level and (choosers or world.effects.in_doubt[world.usable].any())
    if not is_doubted and not world.has_window[world.usable].any():
        return goal
    row_bounds = world.row_bounds(cache.table.values)  # A search's own may be narrower than the rules.
    if is_doubted:
        panel = Panel.choosing(world, _caches(cache, choosers, request))
        goal = replace(goal, confidence=Confidence(world, row_bounds, cache.beside(plain), panel, level))
    if world.has_window[world.usable].any():
        own = cache.beside(plain)
        own.ask |= request.effort == "thorough"
        goal = replace(goal, overshoot=Overshoot(world, row_bounds, own, effort=request.effort, joint=joint))
    return goal


def _caches(own: QueryCache, rivals: tuple[TargetModel, ...], request: Request) -> list[QueryCache]:
    """A rival's answers are not among a row's queries, but its failures are why a row may have no plan."""
    caches = [QueryCache(own.table, rival) for rival in rivals]
    for cache in caches:
        cache.causes = own.causes
        cache.which = f"given as rival {request.rivals.models.index(cache.target_model) + 1} "
    return caches


def make_them_hold(method: Method, search: Search, goal: Goal, rows: Ints, request: Request) -> None:
    """Add the goal's conditions one at a time. Only a row whose plan fails one is searched again under it.

    With no plan at the confidence, a row has none. With none over the whole window, it keeps what it had.
    """
    if goal.confidence is not None:
        stricter, again = _searched_under(replace(goal, overshoot=None), method, search, rows, request)
        search.take_over(stricter, again)
    if goal.overshoot is not None:
        stricter, again = _searched_under(goal, method, search, rows, replace(request, proof_limit=0))
        search.exhausted[again] &= stricter.exhausted[again]
        search.take_over(stricter, again[stricter.solved(again)])


def _searched_under(
    goal: Goal, method: Method, search: Search, rows: Ints, request: Request
) -> tuple[Search, Ints]:
    stricter, rows = search.under(goal), rows[search.solved(rows)]
    proved = rows[search.exhausted[rows] & (not search.world.has_actions)]
    search.lower_bound[proved] = search.best.cost[proved]
    stricter.offer(search.world.follow(search.row_bounds, rows, search.best.plans.take(rows)))
    if len(rows := rows[~stricter.solved(rows)]):
        extend(stricter, rows, search.best.plans.take(rows))
        method.search(stricter, rows, request.effort, request.proof_limit)
    return stricter, rows


def judges_effects(world: World, request: Request) -> bool:
    """Whether a chance allows for the doubt in effects."""
    has_members = any(
        one.ensemble is not None or one.choice.form == "two-part" for one in world.mechanisms.values()
    )
    return bool(world.mechanisms) if world.limits.confidence else has_members and bool(request.rivals.models)


def chances(search: Search, plans: Replay, request: Request) -> Floats:
    """By members and rivals that took no part in choosing the plans."""
    world, cache = search.world, search.cache
    _, judges = request.rivals.split(world.limits.confidence)
    if not len(plans.rows) or not (judges or judges_effects(world, request)):
        return np.full(len(plans.rows), np.nan)
    panel = Panel.judging(world, _caches(cache, judges, request), with_members=judges_effects(world, request))
    own = cache.beside(cache.target_model.without_margin)
    own.ask = False  # Another row's retry may have left it on.
    jury = Confidence(world, search.row_bounds, own, panel, world.limits.confidence)
    return jury.chance(world.follow(search.row_bounds, plans.rows, plans.plans))
