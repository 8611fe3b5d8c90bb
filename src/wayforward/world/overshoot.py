"""Whether a plan still works if the person goes further than asked, and how far it is safe to go.

A plan's window is a box of grid steps, with a side for each of its numbers. A joint change goes further as a
whole, and so only along that box's diagonal. An end state that breaks a rule is outside the window.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, batches, rows_of
from wayforward.models.decoder import Scores
from wayforward.tables.noise import noise
from wayforward.world.keys import plan_keys
from wayforward.world.questions import Memory, Questions, either_way
from wayforward.world.state import Plans, RowBounds, State
from wayforward.world.world import World

MOST_ENDS = {"fast": 0, "balanced": 64, "thorough": 1000}
"""By effort, the end states of a window that are checked, the plan's own included. None means its corners."""
_MOST_CORNERS = 63
_CELLS_AT_A_TIME = 1_000_000
_GENTLE_CUTS = 4


@dataclass(frozen=True)
class SafeRanges:
    """Plans by steps."""

    until: Floats
    """The furthest value that was checked. NaN for a step that has no window."""
    narrowed: Bools
    """Whether a no was met short of the end of its window."""
    complete: Bools
    """By plan: whether every end state of the grid was checked, up to there."""


@dataclass(frozen=True)
class _Trial:
    """End states of some windows."""

    at: Ints
    """Whose window each is in."""
    offsets: Floats
    """End states by steps: how many grid steps further each goes."""
    legal: Bools
    failed: Bools


class Overshoot:
    """`questions` go to the user's model with no margin."""

    def __init__(
        self, world: World, row_bounds: RowBounds, questions: Questions, *, effort: str, joint: bool
    ) -> None:
        self._world, self._row_bounds, self._questions = world, row_bounds, questions
        self._most_ends, self._joint, self._memory = MOST_ENDS[effort], joint, Memory()

    def holds(self, state: State) -> Bools:
        """Which plans are a yes over their whole window. The corners come first, and settle most noes."""
        keys, first, inverse = np.unique(
            plan_keys(state.rows, state.plans), return_index=True, return_inverse=True
        )
        answers, known = self._memory.look_up(keys)
        if not known.all():
            rows, plans = state.rows[first[~known]], state.plans.take(first[~known])
            room, fresh = self._room(rows, plans), Scores.unanswered(len(rows))
            fresh.accepted[:] = True
            for corners in (True, False) if self._most_ends else (True,):
                for some in self._batches(np.flatnonzero(fresh.accepted)):
                    at, offsets = self._corners(room[some]) if corners else self._inside(room[some])
                    trial = self._tried(rows, plans, some[at], offsets)
                    fresh.accepted[trial.at[trial.failed]] = False
            answers.put(~known, fresh)
            self._memory.add(keys[~known], fresh)
        return np.asarray(answers.accepted[inverse])

    def safe_ranges(self, rows: Ints, plans: Plans) -> SafeRanges:
        """A window with a no in it is cut short of the nearest one, and checked afresh."""
        state = self._world.follow(self._row_bounds, rows, plans)
        plans = state.plans.widened(plans.n_steps)
        whole = self._room(rows, plans)
        room, cuts = whole.copy(), 0
        # Without a rule that judges the whole row, a window's far corner is always checked.
        is_plain = not self._world.refuses_ends and not any(
            r.per_unit for r in self._world.limits.implications
        )
        furthest, waiting = whole.copy(), np.flatnonzero(~(self.holds(state) & is_plain))
        while len(waiting):
            failing = []
            for some in self._batches(waiting):
                (at, corners), (more, inside) = self._corners(room[some]), self._inside(room[some])
                trial = self._tried(rows, plans, some[np.append(at, more)], np.vstack([corners, inside]))
                furthest[some] = 0
                np.maximum.at(furthest, trial.at[trial.legal], trial.offsets[trial.legal])
                failing.append(self._cut(room, trial, 1.0 if cuts < _GENTLE_CUTS else 0.5))
            waiting, cuts = np.concatenate(failing), cuts + 1
        has_window = plans.taken & (self._world.overshoot[plans.levers] > 0)
        until = np.where(has_window, self._further(plans, furthest), np.nan)
        return SafeRanges(
            until, room < whole, self._n_ends(room) <= np.maximum(self._most_ends, self._n_corners(room))
        )

    def _cut(self, room: Floats, trial: _Trial, share: float) -> Ints:
        """Shorten the side along which the nearest no lies furthest out. Returns the windows that had one."""
        at, offsets = trial.at[trial.failed], trial.offsets[trial.failed]
        shares = offsets / np.maximum(room[at], 1)
        order = np.lexsort([shares.sum(axis=1), shares.max(axis=1, initial=0), at])
        nearest = order[np.diff(at[order], prepend=-1) != 0]
        at, offsets, side = at[nearest], offsets[nearest], shares[nearest].argmax(axis=1)
        shorter = np.floor((offsets[np.arange(len(at)), side] - 1) * share)
        if self._joint:
            room[at] = np.floor(room[at] * (shorter / room[at, side])[:, None])
        room[at, side] = shorter
        return np.asarray(at)

    def _batches(self, at: Ints) -> list[Ints]:
        return batches(at, _CELLS_AT_A_TIME // (max(self._most_ends, _MOST_CORNERS) * len(self._world.sd)))

    def _room(self, rows: Ints, plans: Plans) -> Floats:
        """Plans by steps: the grid steps that are both in the window and open when the step is taken."""
        world, grid, room = self._world, self._world.grid, np.zeros(plans.levers.shape)
        windows = np.where(plans.taken, world.overshoot[plans.levers], 0.0)
        if self._joint:
            moves = np.where(windows > 0, np.abs(plans.values - plans.before), np.nan)
            windows = np.nan_to_num(moves * np.fmin.reduce(windows / moves, axis=1, initial=np.inf)[:, None])
        state = world.start(self._row_bounds, rows)
        for step in range(plans.n_steps):
            at = np.flatnonzero(plans.taken[:, step])
            levers, values, window = plans.levers[at, step], plans.values[at, step], windows[at, step]
            first, last = world.span(state, at, levers)
            reach, own = window + noise(np.abs(values) + window), np.rint(grid.position(levers, values))
            up = np.minimum(grid.floor(levers, values + reach), last) - own
            down = own - np.maximum(grid.ceiling(levers, values - reach), first)
            room[at, step] = np.where(values > plans.before[at, step], up, down).clip(min=0) * (window > 0)
            world.step(state, at, levers, values)
        return room

    def _n_ends(self, room: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(room.max(axis=1, initial=0) + 1 if self._joint else (room + 1).prod(axis=1))

    def _n_corners(self, room: Floats) -> Floats:
        """Those that are checked, with the plan's own end."""
        sides = (room > 0).sum(axis=1)
        return np.asarray(np.minimum(2.0 ** np.minimum(sides, 1 if self._joint else 7), _MOST_CORNERS + 1))

    def _corners(self, room: Floats) -> tuple[Ints, Floats]:
        """The far one comes first. Past six sides, some move together."""
        counts = self._n_corners(room).astype(np.int64)
        at, number = _numbered(counts - 1)
        n_bits = np.log2(counts[at, None]).astype(np.int64)
        bits = ((room > 0).cumsum(axis=1)[at] - 1) % n_bits
        return at, rows_of(room, at) * (1 - (number[:, None] >> bits) % 2)

    def _inside(self, room: Floats) -> tuple[Ints, Floats]:
        """Every end state of a small window, and an even spread over a large one."""
        n_ends = self._n_ends(room)
        is_small = n_ends <= self._most_ends
        counts = np.where(is_small, n_ends - 1, self._most_ends - self._n_corners(room)).clip(min=0)
        at, number = _numbered(counts.astype(np.int64))
        sides = rows_of(room, at)
        if self._joint:
            return at, np.floor(sides * ((number + 1) / (counts[at] + ~is_small[at]))[:, None] + 1e-9)
        sizes = np.where(is_small[:, None], room + 1, 1).astype(np.int64)
        listed = (number[:, None] + 1) // rows_of(sizes.cumprod(axis=1) // sizes, at) % rows_of(sizes, at)
        shares = (0.5 + (number[:, None] + 1) * _strides(room.shape[1])[(room > 0).cumsum(axis=1)][at]) % 1
        return at, np.where(is_small[at, None], listed, np.floor(shares * (sides + 1)))

    def _further(self, plans: Plans, offsets: Floats) -> Floats:
        grid, way = self._world.grid, np.sign(plans.values - plans.before)
        indices = np.rint(grid.position(plans.levers, plans.values)) + way * offsets
        return np.where(offsets > 0, grid.value(plans.levers, indices), plans.values)

    def _tried(self, rows: Ints, plans: Plans, at: Ints, offsets: Floats) -> _Trial:
        """An end state that the model cannot score has failed."""
        world, each = self._world, plans.take(at)
        state = world.follow(self._row_bounds, rows[at], Plans.of(each.levers, self._further(each, offsets)))
        legal, failed = world.acceptable(state, np.arange(len(at))), np.zeros(len(at), dtype=bool)
        failed[legal] = ~either_way(world, self._questions.score, state, np.flatnonzero(legal)).accepted
        return _Trial(at, offsets, legal, failed & offsets.any(axis=1))


def _numbered(counts: Ints) -> tuple[Ints, Ints]:
    """Each position as often as its count, and a number from 0 for each repeat."""
    at = np.arange(len(counts)).repeat(counts)
    return at, np.arange(len(at)) - (counts.cumsum() - counts)[at]


@lru_cache(maxsize=64)
def _strides(n_sides: int) -> Floats:
    """Irrational and unrelated, so that their multiples fill a box evenly. The first is a placeholder."""
    square_free = [
        n for n in range(2, 4 * n_sides + 8) if all(n % root**2 for root in range(2, int(n**0.5) + 1))
    ]
    return np.array([0, (5**0.5 - 1) / 2, *np.sqrt([n for n in square_free if n != 5]) % 1])[: n_sides + 1]
