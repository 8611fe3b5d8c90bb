"""Whether a plan still works if the person goes further than asked, and how far it is safe to go.

An end state that breaks a rule is outside the plan's window. So is one past the far end of a range of scores,
though a safe range must stop short of that.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys, batches
from wayforward.models.decoder import Scores
from wayforward.models.target import Between
from wayforward.tables.noise import noise
from wayforward.world.keys import plan_keys
from wayforward.world.questions import Ask, Memory, Questions, either_way
from wayforward.world.state import Plans, RowBounds, State
from wayforward.world.windows import Design
from wayforward.world.world import World

_DESIGNS = {"fast": Design(0), "balanced": Design(64, spread=0.7), "thorough": Design(1000)}
_CELLS_AT_A_TIME = 2_000_000
_GENTLE_CUTS = 4


@dataclass(frozen=True)
class SafeRanges:
    """Plans by steps."""

    until: Floats
    """The furthest value that was checked. NaN for a step that has no window."""
    narrowed: Bools
    """Whether a no was met short of the end of its window."""
    sampled: Bools
    """Whether some end states of the plan's grid, up to there, were not checked or break a rule."""
    fails: Bools
    """Whether the plan is a no somewhere in its window."""

    @classmethod
    def unchecked(cls, plans: Plans) -> "SafeRanges":
        return cls(np.full(plans.levers.shape, np.nan), *np.zeros((3, *plans.levers.shape), dtype=bool))

    def take(self, at: Ints) -> "SafeRanges":
        return SafeRanges(*(part[at] for part in vars(self).values()))

    def put(self, at: Ints, other: "SafeRanges") -> None:
        for whole, part in zip(vars(self).values(), vars(other).values(), strict=True):
            whole[at, : part.shape[1]] = part

    def joined(self, other: "SafeRanges") -> "SafeRanges":
        (count, width), (more, other_width) = self.until.shape, other.until.shape
        both = SafeRanges.unchecked(Plans.empty(count + more, max(width, other_width)))
        both.put(np.arange(count), self)
        both.put(count + np.arange(more), other)
        return both


class _Trial(NamedTuple):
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
        self._design, self._memory = replace(_DESIGNS[effort], joint=joint), Memory()
        self._proved = np.zeros(0, dtype=np.uint64)
        self._has_far_end = isinstance(questions.target_model.target, Between)

    def take_as_proved(self, rows: Ints, plans: Plans) -> None:
        """For plans that a reading of the model has shown to hold."""
        keys = np.unique(plan_keys(rows, plans))
        keys = keys[~self._is_proved(keys)]
        answers = Scores.unanswered(len(keys))
        answers.accepted[:] = True
        self._memory.add(keys, answers)
        self._proved = np.append(self._proved, keys)

    def _is_proved(self, keys: Keys) -> Bools:
        return np.isin(keys, self._proved, kind="sort")  # NumPy 2.0's other kind overflows on large keys.

    def holds(self, state: State) -> Bools:
        """Which plans are a yes over their whole window."""
        keys, first, inverse = np.unique(
            plan_keys(state.rows, state.plans), return_index=True, return_inverse=True
        )
        answers, known = self._memory.look_up(keys)
        if not known.all():
            rows, plans = state.rows[first[~known]], state.plans.take(first[~known])
            room, fresh = self._room(rows, plans), Scores.unanswered(len(rows))
            fresh.accepted[:] = True
            for some in self._batches(np.arange(len(rows))):
                for trial in self._trials(rows, plans, some, room, hasty=True):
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
        is_plain = (
            not self._world.refuses_ends
            and not self._has_far_end
            and not any(r.per_unit for r in self._world.limits.implications)
        )
        holds = self.holds(state)
        furthest, waiting = whole.copy(), np.flatnonzero(~(holds & is_plain))
        has_gaps = np.zeros(len(rows), dtype=bool)
        while len(waiting):
            failing = []
            for some in self._batches(waiting):
                trial = _Trial(
                    *map(
                        np.concatenate, zip(*self._trials(rows, plans, some, room, hasty=False), strict=True)
                    )
                )
                furthest[some] = 0
                # A range is read as one step's own, so it may not lean on another's going further too.
                counts = trial.legal & (((trial.offsets > 0).sum(axis=1) == 1) | self._design.joint)
                np.maximum.at(furthest, trial.at[counts], trial.offsets[counts])
                is_inside = (trial.offsets <= furthest[trial.at]).all(axis=1) & trial.offsets.any(axis=1)
                has_gaps[some] = np.isin(some, trial.at[is_inside & ~trial.legal])
                failing.append(self._cut(room, trial, 1.0 if cuts < _GENTLE_CUTS else 0.5))
            waiting, cuts = np.concatenate(failing), cuts + 1
        has_window = plans.taken & self._world.has_window[plans.levers]
        until = np.where(has_window, self._further(plans, furthest), np.nan)
        is_proved = self._is_proved(plan_keys(rows, plans)) & (not self._has_far_end)
        sampled = (
            plans.taken & (has_gaps | ~(self._design.is_complete(room) | (is_proved & is_plain)))[:, None]
        )
        return SafeRanges(until, room < whole, sampled, plans.taken & ~holds[:, None])

    def _cut(self, room: Floats, trial: _Trial, share: float) -> Ints:
        """Shorten the side along which the nearest no lies furthest out. Returns the windows that had one."""
        at, offsets = trial.at[trial.failed], trial.offsets[trial.failed]
        shares = offsets / np.maximum(room[at], 1)
        order = np.lexsort([shares.sum(axis=1), shares.max(axis=1, initial=0), at])
        nearest = order[np.diff(at[order], prepend=-1) != 0]
        at, offsets, side = at[nearest], offsets[nearest], shares[nearest].argmax(axis=1)
        shorter = np.floor((offsets[np.arange(len(at)), side] - 1) * share)
        if self._design.joint:
            room[at] = np.floor(room[at] * (shorter / room[at, side])[:, None])
        room[at, side] = shorter
        return np.asarray(at)

    def _batches(self, at: Ints) -> list[Ints]:
        return batches(at, _CELLS_AT_A_TIME // (max(self._design.most, 16) * len(self._world.sd)))

    def _room(self, rows: Ints, plans: Plans) -> Floats:
        """Plans by steps: the grid steps that are both in the window and open when the step is taken."""
        world, grid, room = self._world, self._world.grid, np.zeros(plans.levers.shape)
        if self._design.joint:
            windows = np.where(plans.taken, world.limits.overshoot[plans.levers], 0.0)
            moves = np.where(windows > 0, np.abs(plans.values - plans.before), np.nan)
            windows = np.nan_to_num(moves * np.fmin.reduce(windows / moves, axis=1, initial=np.inf)[:, None])
        state = world.start(self._row_bounds, rows)
        for step in range(plans.n_steps):
            at = np.flatnonzero(plans.taken[:, step])
            levers, values = plans.levers[at, step], plans.values[at, step]
            window = windows[at, step] if self._design.joint else world.windows(state, at, levers)
            first, last = world.span(state, at, levers)
            reach, own = window + noise(np.abs(values) + window), np.rint(grid.position(levers, values))
            up = np.minimum(grid.floor(levers, values + reach), last) - own
            down = own - np.maximum(grid.ceiling(levers, values - reach), first)
            room[at, step] = np.where(values > plans.before[at, step], up, down).clip(min=0) * (window > 0)
            world.step(state, at, levers, values)
        return room

    def _further(self, plans: Plans, offsets: Floats) -> Floats:
        grid, way = self._world.grid, np.sign(plans.values - plans.before)
        indices = np.rint(grid.position(plans.levers, plans.values)) + way * offsets
        return np.where(offsets > 0, grid.value(plans.levers, indices), plans.values)

    def _trials(self, rows: Ints, plans: Plans, some: Ints, room: Floats, *, hasty: bool) -> Iterator[_Trial]:
        """If `hasty`, a window is given up at the first stage with a no. A known one costs nothing."""
        margins = np.empty(0)
        for stage in ("known", "corners", "edges", "inside")[not hasty :]:
            design, own = self._design, room[some]
            at, offsets = (
                design.inside(own, margins)
                if stage == "inside"
                else (design.corners if stage == "corners" else design.edges)(own)
            )
            ask = self._questions.recall if stage == "known" else self._questions.score
            legal, scores = self._asked(ask, rows[some[at]], plans.take(some[at]), offsets)
            # An end state that the model cannot score has failed.
            failed = legal & ~scores.accepted & ~(np.isnan(scores.score) & (stage == "known"))
            if hasty and self._has_far_end:
                failed &= ~self._is_past(rows[some[at]], scores.score)
            yield _Trial(some[at], offsets, legal, failed)
            going = ~(np.isin(np.arange(len(some)), at[failed]) & hasty)
            some, margins = some[going], scores.margin[going[at]]

    def _is_past(self, rows: Ints, scores: Floats) -> Bools:
        """Whether each score has passed an end of the range that its row did not begin beyond."""
        origin = self._row_bounds.origin[rows]
        low, high = self._questions.target_model.ends(self._world.schema, origin)
        before = self._questions.score(rows, origin).score
        return np.asarray(((scores > high) & (before <= high)) | ((scores < low) & (before >= low)))

    def _asked(self, ask: Ask, rows: Ints, plans: Plans, offsets: Floats) -> tuple[Bools, Scores]:
        world, scores = self._world, Scores.unanswered(len(rows))
        state = world.vary(
            self._row_bounds, rows, Plans.of(plans.levers, self._further(plans, offsets)), plans
        )
        legal = world.acceptable(state, np.arange(len(rows))) & offsets.any(axis=1)
        scores.put(legal, either_way(world, ask, state, np.flatnonzero(legal)))
        return legal, scores
