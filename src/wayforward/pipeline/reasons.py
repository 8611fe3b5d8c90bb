"""The reasons for each refusal: failed policies, and then the factors that count most against the row."""

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.models.decoder import against, log_odds
from wayforward.models.target import ends_of
from wayforward.pipeline.request import Request
from wayforward.reasons.shortfalls import Comparison
from wayforward.records.record import no_shortfalls
from wayforward.search.search import Search
from wayforward.tables.noise import differs
from wayforward.world.world import World

_NOISE = 1e-7


def reasons_for(search: Search, request: Request, offset: int) -> pd.DataFrame:
    """A row that only a policy refuses has no other reason. `offset` is the first row's position."""
    world, before, limits = search.world, search.before, search.world.limits
    rows = np.flatnonzero(~before.accepted & ~np.isnan(before.score) & bool(request.reasons))
    if not len(rows):
        return no_shortfalls()
    origin = search.row_bounds.origin[rows]
    codes, groups = _groups(world)
    together = np.eye(len(codes))[groups]
    by_feature, ways = _shortfalls(search, rows, request, groups)
    shortfalls, can_change = by_feature @ together, _can_change(search, rows, 0 * ways)
    can_mend = (_can_change(search, rows, ways) & (by_feature > 0)) @ together > 0
    shortfalls[~(shortfalls > _NOISE * np.abs(shortfalls).max(axis=1, keepdims=True).clip(min=1e-6))] = np.nan
    by_policy = {one.policy: code for code, one in limits.phrasing.reasons.items()}
    policies = {
        clause.name: [one.term for one in limits.policy if one.name == clause.name]
        for clause in limits.policy
    }
    fails = [np.any([term(origin, origin) != 1 for term in own], axis=0) for own in policies.values()]
    reads = [
        can_change[:, [at for term in own for at in term.reads()]].any(axis=1) for own in policies.values()
    ]
    sizes = np.column_stack([*(np.where(own, np.inf, np.nan) for own in fails), shortfalls])
    order = np.argsort(-sizes.round(9), axis=1, kind="stable")[:, : request.reasons]
    row, rank = np.nonzero(~np.isnan(np.take_along_axis(sizes, order, axis=1)))
    cell = row, order[row, rank]
    columns = {
        "row": rows[row] + offset,
        "rank": rank,
        "code": np.array([*(by_policy.get(name, name) for name in policies), *codes], dtype=object)[cell[1]],
        "shortfall": np.where(np.isinf(sizes[cell]), np.nan, sizes[cell]),
        "changeable": np.column_stack([*reads, can_mend])[cell],
    }
    return pd.DataFrame(columns).astype(no_shortfalls().dtypes)


def _groups(world: World) -> tuple[list[str], Ints]:
    """The codes, and each feature's place among them."""
    owners = {name: code for code, one in world.limits.phrasing.reasons.items() for name in one.features}
    own = [owners.get(one.name, one.name) for one in world.schema.features]
    codes = list(dict.fromkeys(own))
    return codes, np.array([codes.index(code) for code in own])


def _can_change(search: Search, rows: Ints, ways: Floats) -> Bools:
    """Rows by features: whether the rules let a plan move it that way, or for 0, either way."""
    world, origin = search.world, search.row_bounds.origin[rows]
    low, high = (bound[rows] for bound in search.row_bounds.acceptable)
    ways = np.where(world.is_category[: world.n_features], 0, ways)
    has_room = ((ways >= 0) & differs(high, origin)) | ((ways <= 0) & differs(low, origin))
    for at, moves in world.limits.moves.items():
        has_room[:, at] &= moves.sum(axis=1)[np.nan_to_num(origin[:, at]).astype(np.int64)] > 1
    return np.asarray(has_room & np.isin(np.arange(world.n_features), world.movable))


def _shortfalls(search: Search, rows: Ints, request: Request, groups: Ints) -> tuple[Floats, Floats]:
    """Rows by features; and for each, which way the reference lies. Past a ceiling, more counts against."""
    model, table = search.cache.target_model.without_margin, search.cache.table
    scores, (shortfalls, ways) = search.before.score[rows], np.zeros((2, len(rows), len(groups)))
    high = model.ends(table.schema, table.values[rows])[1]
    signs = np.where(scores > (np.inf if high is None else high), 1.0, -1.0)
    if len(at := np.flatnonzero(_model_refuses(search, rows))):
        assert request.reference is not None
        comparison = Comparison(model, table, rows[at], request.reference)
        shortfalls[at] = np.nan_to_num(signs[at, None] * comparison.values(signs[at], groups, scores[at]))
        ways[at] = np.nan_to_num(np.sign(comparison.means - table.values[rows[at]]))
    # A row that matches its reference on everything was refused for having a cutoff of its own.
    at = at[~(shortfalls[at] > _NOISE).any(axis=1)]
    for name, sign in zip(ends_of(model.decoder.cutoff), (-1, 1), strict=True):
        if isinstance(name, str):
            own, feature = at[signs[at] == sign], table.schema.positions[name]
            both = np.array([scores[own], table.values[rows[own], feature]])
            levels = log_odds(both, smoothed=False) if model.decoder.shows_probability else both
            shortfalls[own, feature] = np.abs(levels[0] - levels[1])
    return shortfalls, ways


def _model_refuses(search: Search, rows: Ints) -> Bools:
    model, table, scores = (
        search.cache.target_model.without_margin,
        search.cache.table,
        search.before.score[rows],
    )
    if model.decoder.cutoff is not None:
        return ~against(scores, scores, model.ends(table.schema, table.values[rows])).accepted
    if not search.world.limits.policy:
        return np.ones(len(rows), dtype=bool)
    return ~model.score(lambda at: table.unchanged(rows[at]), len(rows), ask=True)[0].accepted
