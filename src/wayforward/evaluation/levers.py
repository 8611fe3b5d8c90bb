"""The few changes that, each made alike by many people, free the most of them.

It is the question of "GLOBE-CE: A Translation-Based Approach for Global Counterfactual Explanations" and of
"GLANCE: Global Actions in a Nutshell for Counterfactual Explainability", with one lever to a change.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, batches
from wayforward.rules.ratios import in_expression
from wayforward.search.search import TIE, Search
from wayforward.tables.numbers import exact
from wayforward.world.changes import encode_changes
from wayforward.world.goal import Goal
from wayforward.world.state import Plans, State
from wayforward.world.verifier import replay

_ALL_OF, _SPREAD, _CLOSER = 100, 20, 8
_ZOOMS, _MOST_NODES = 4, 3_000
_MOST_PEOPLE = 20_000
_CELLS_AT_A_TIME = 2_000_000


class Shared(NamedTuple):
    """`size` is a grid index to go `to`, grid steps to go `by`, or a `share` of each row's own value."""

    lever: int
    kind: str
    size: float


@dataclass(frozen=True)
class Lever:
    shared: Shared
    change: Any
    """As `simulate` takes it."""
    covered: int
    cost: float
    implied: list[int]
    """The features that `implies` asks some of them to change too."""
    limit: float | None
    """The end of the range, where that stops a move by so much."""


class Portfolio:
    """The refused rows of a search."""

    def __init__(self, search: Search, goal: Goal, max_cost: float) -> None:
        self._search, self._goal, self._world, self._max_cost = (
            search.under(goal),
            goal,
            search.world,
            max_cost,
        )
        self._everyone = np.flatnonzero(~search.before.accepted & ~np.isnan(search.before.score))
        self._rows = self._everyone[:: 1 + len(self._everyone) // (_MOST_PEOPLE + 1)]

    def best(self, k: int) -> list[Lever]:
        """Sizes are tried at a spread, and then ever nearer to those of the best few of each kind."""
        tried: dict[Shared, Floats] = {}
        waiting, chosen = [*self._first_tries()] if len(self._rows) else [], list[Shared]()
        for _ in range(1 + _ZOOMS):
            if not waiting:
                break
            tried |= self._costs(waiting)
            changes, costs = [*tried], np.array([*tried.values()])
            chosen = [changes[at] for at in _choose(costs, k)]
            waiting = [one for one in dict.fromkeys(_closer(changes, costs, chosen)) if one not in tried]
        return self._verified(chosen)

    def _first_tries(self) -> Iterator[Shared]:
        world, bounds, rows = self._world, self._search.row_bounds, self._rows
        for lever in np.flatnonzero(world.usable).tolist():
            levers, state = np.full(len(rows), lever), self._search.start(rows)
            first, last = bounds.first[rows, lever], bounds.last[rows, lever]
            if lever >= world.n_features:
                first, last = world.span(state, np.arange(len(rows)), levers)
                ends = [
                    world.quote(state, np.arange(len(rows)), levers, end)[last >= first, 0]
                    for end in (first, last)
                ]
                step = world.limits.actions[lever - world.n_features].stated.step
                if len(ends[0]):
                    low = float(np.unique(ends[0])[np.unique(ends[0], return_counts=True)[1].argmax()])
                    yield from (
                        Shared(lever, "amount", low + step * size)
                        for size in _sizes(0, (ends[1].max() - low) // step)
                    )
                continue
            own = np.rint(world.grid.position(levers, bounds.origin[rows, lever]))
            if not (is_known := ~np.isnan(own)).any():
                continue
            first, last, own = first[is_known], last[is_known], own[is_known]
            most = np.inf if world.has_levels[lever] else _ALL_OF
            yield from (Shared(lever, "to", size) for size in _sizes(first.min(), last.max(), most))
            if world.is_category[lever] or lever in world.limits.listed:
                continue
            for side, (way, room) in enumerate(((-1, own - first), (1, last - own))):
                sizes = {*_sizes(1, room.max()), *[room.max() - 1] * int(room.max() > 1)}
                yield from (Shared(lever, "by", way * size) for size in sorted(sizes))
                if np.isfinite(share := world.limits.most_share[side, lever]) and room.max() > 0:
                    yield from (
                        Shared(lever, "share", round(way * share * part / 10, 9)) for part in range(1, 11)
                    )

    def _stop(self, shared: Shared) -> float | None:
        lever, grid = np.array([shared.lever]), self._world.grid
        if shared.kind not in ("by", "share") or self._world.has_levels[shared.lever]:
            return None
        low, high = (end[lever] for end in self._world.limits.reach)
        return float(
            grid.value(lever, grid.floor(lever, high) if shared.size > 0 else grid.ceiling(lever, low))[0]
        )

    def _change(self, shared: Shared, *, stops: bool = True) -> Any:
        """A number is rounded towards where it began, so that it is on the grid and within `max_change`."""
        world, (lever, kind, size) = self._world, shared
        if kind == "amount":
            return round(size, 9) if world.has_size[lever] else True
        feature = world.schema.features[lever]
        if feature.has_levels:
            return feature.levels[int(size)] if kind == "to" else f"{size:+.0f} level{'s' * (abs(size) > 1)}"
        if kind == "to":
            value = float(world.grid.value(np.array([lever]), np.array([size]))[0])
            return int(value) if feature.whole else value
        name, step = in_expression(feature.name), _typed(feature.increment)
        moved = f"{name} {'+' if size > 0 else '-'} {_typed(self.distance(shared))}"
        if kind == "share":
            is_signed = (self._search.row_bounds.origin[:, lever] < 0).any()
            moved = f"{name} + {_typed(size)} * abs({name})" if is_signed else f"{name} * {_typed(1 + size)}"
        own = self._search.row_bounds.origin[self._everyone, lever]
        levers = np.full(len(own), lever)
        if (
            kind == "share"
            or (np.abs(world.grid.value(levers, np.rint(world.grid.position(levers, own))) - own) > 0).any()
        ):
            rounding = "floor" if size > 0 else "ceil"
            moved = f"{rounding}({moved})" if step == "1" else f"{rounding}(({moved}) / {step}) * {step}"
        stop = self._stop(shared) if stops else None
        return moved if stop is None else f"{'min' if size > 0 else 'max'}({moved}, {_typed(stop)})"

    def distance(self, shared: Shared) -> float:
        return float(self._world.grid.value(np.array([shared.lever]), np.array([abs(shared.size)]))[0])

    def _values(self, shared: Shared, rows: Ints, *, stops: bool = True) -> Floats:
        world, origin = self._world, self._search.row_bounds.origin[rows]
        (change,) = encode_changes(
            world.limits, {world.names[shared.lever]: self._change(shared, stops=stops)}
        ).values()
        values = change(origin, origin)
        if shared.kind in (
            "by",
            "share",
        ):  # Someone who is past the end of the range already does not go back.
            values = np.where((values - origin[:, shared.lever]) * shared.size > 0, values, np.nan)
        return values

    def _played(self, rows: Ints, levers: Ints, stated: Floats) -> tuple[State, Ints]:
        """Those who may make the change just as it is stated, with what `implies` then asks of them."""
        world, state = self._world, self._search.start(rows)
        at = np.flatnonzero(~np.isnan(stated))
        values = world.as_pulled(state, at, levers[at], stated[at])
        can = world.permits(state, at, levers[at], values)
        world.step(state, at[can], levers[at[can]], values[can])
        world.settle(state := state.take(at[can]))
        return state, at[can]

    def _costs(self, changes: list[Shared]) -> dict[Shared, Floats]:
        """What each change costs each row that it frees. Infinite for the others."""
        search, rows, parts = self._search, self._rows, list[Any]()
        ceilings = np.full(len(search.cache.table), self._max_cost + 2 * TIE)
        for some in batches(np.arange(len(changes)), _CELLS_AT_A_TIME // (len(rows) * len(self._world.sd))):
            own = [changes[at] for at in some.tolist()]
            stated = np.concatenate([self._values(one, rows) for one in own])
            state, at = self._played(
                np.tile(rows, len(own)), np.repeat([one.lever for one in own], len(rows)), stated
            )
            with search.cache.aside():
                works = search.score(state, ceilings).accepted
            if self._goal.confidence is not None:
                self._goal.confidence.forget()
            costs = np.full(len(stated), np.inf, dtype=np.float32)
            costs[at[works]] = state.cost[works]
            parts += np.split(costs, len(own))
        return dict(zip(changes, parts, strict=True))

    def _verified(self, chosen: list[Shared]) -> list[Lever]:
        """Each person counts once, under the cheapest change that the verifier passes for them."""
        rows, costs = self._everyone, np.full((len(chosen), len(self._everyone)), np.inf)
        implied = []
        for place, shared in enumerate(chosen):
            state, at = self._played(rows, np.full(len(rows), shared.lever), self._values(shared, rows))
            plans = Plans.of(state.plans.levers, state.plans.values)
            replayed = replay(self._world, self._search.cache.table, state.rows, plans)
            cost = replayed.costs.sum(axis=1)
            works = self._goal.verdict(replayed).passed & (cost <= self._max_cost + TIE)
            costs[place, at[works]] = cost[works]
            implied.append(np.unique(plans.levers[works, 1:][plans.taken[works, 1:]]).tolist())
        levers = []
        for place, shared in enumerate(chosen):
            if (own := (costs.argmin(axis=0) == place) & np.isfinite(costs[place])).any():
                stopped, free = (self._values(shared, rows, stops=stops) for stops in (True, False))
                stops = bool((stopped != free)[np.isfinite(costs[place])].any())
                change, limit = self._change(shared, stops=stops), self._stop(shared) if stops else None
                levers.append(
                    Lever(
                        shared, change, int(own.sum()), float(costs[place, own].mean()), implied[place], limit
                    )
                )
        return sorted(levers, key=lambda one: -one.covered)


def _typed(number: float) -> str:
    return exact(round(number, 12)).replace(",", "")


def _sizes(low: float, high: float, most: float = _ALL_OF) -> list[float]:
    """All the whole numbers, or some evenly and some ever closer to the low end."""
    if high - low < most:
        return [*np.arange(low, high + 1).tolist()]
    sizes = np.append(np.linspace(low, high, _SPREAD), low - 1 + np.geomspace(1, high - low + 1, _SPREAD))
    return [*np.unique(np.rint(sizes)).tolist()]


def _closer(changes: list[Shared], costs: Floats, chosen: list[Shared]) -> Iterator[Shared]:
    """Sizes between the neighbours of each chosen change, and of its best stand-in of each other kind."""
    covers, kinds = np.isfinite(costs), dict[tuple[int, str], list[int]]()
    for at, one in enumerate(changes):
        if one.kind in ("to", "by"):
            kinds.setdefault(one[:2], []).append(at)
    for replaced in chosen:
        left = ~covers[[changes.index(one) for one in chosen if one != replaced]].any(axis=0)
        gains = covers[:, left].sum(axis=1)
        for (lever, kind), own in kinds.items():
            best = replaced if replaced[:2] == (lever, kind) else changes[max(own, key=lambda at: gains[at])]
            if gains[changes.index(best)] >= 0.7 * gains[changes.index(replaced)]:
                sizes = np.sort([changes[at].size for at in own])
                low, high = sizes[(sizes.searchsorted(best.size) + np.array([-1, 1])).clip(0, len(sizes) - 1)]
                between = np.rint(np.linspace(low, high, _CLOSER + 2)).tolist()
                yield from (Shared(lever, kind, size) for size in between if size or kind == "to")


def _choose(costs: Floats, k: int) -> list[int]:
    """For changes by people. The most people first, and then swaps that lower what they pay in all."""
    chosen = _widest(np.isfinite(costs), k)
    dearest = np.float64(2 * costs[np.isfinite(costs)].max(initial=1) * costs.shape[1])
    is_better = True
    while is_better:
        is_better = False
        for place in range(len(chosen)):
            others = costs[[*chosen[:place], *chosen[place + 1 :]]].min(axis=0, initial=np.inf)
            paid = np.minimum(costs, others)
            totals = dearest * np.isinf(paid).sum(axis=1) + np.where(np.isinf(paid), 0, paid).sum(
                axis=1, dtype=np.float64
            )
            if totals.min() < totals[chosen[place]] - 1e-4:
                chosen[place], is_better = int(totals.argmin()), True
    return chosen


def _widest(covers: Bools, k: int) -> list[int]:
    """Branch and bound, which begins with the greedy choice. No change gains more later than it would now."""
    sets, counts = covers.astype(np.float32), covers.sum(axis=1)
    is_within = sets @ sets.T == counts[:, None]
    is_needless = (is_within & ((counts[:, None] < counts) | np.tri(len(sets), k=-1, dtype=bool))).any(axis=1)
    best: tuple[float, list[int]] = 0, []
    n_nodes = 0

    def extend(chosen: list[int], left: Floats, total: float, open_ones: Ints) -> None:
        nonlocal best, n_nodes
        best, n_nodes = max(best, (total, chosen), key=lambda one: one[0]), n_nodes + 1
        if len(chosen) == k:
            return
        gains = sets[open_ones] @ left
        order = np.argsort(-gains, kind="stable")
        for place, at in enumerate(order.tolist()):
            if (
                total + gains[order[place : place + k - len(chosen)]].sum() <= best[0]
                or n_nodes > _MOST_NODES
            ):
                return
            one = int(open_ones[at])
            extend([*chosen, one], left * (1 - sets[one]), total + gains[at], open_ones[order[place + 1 :]])

    extend([], np.ones(covers.shape[1], dtype=np.float32), 0.0, np.flatnonzero(~is_needless & (counts > 0)))
    spare = [at for at in np.flatnonzero(counts).tolist() if at not in best[1]]
    return [*best[1], *spare][:k]
