"""Whether a plan holds when effects are uncertain or the model is another one, and its chance of a yes.

A plan is played out in some draws, each with a member of the ensemble, its own luck and a rival model. The
draws that choose plans share no member and no rival with those that state the chance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from statistics import NormalDist
from typing import Self

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, batches, rows_of
from wayforward.causal.ensemble import N_MEMBERS
from wayforward.models.decoder import Scores
from wayforward.world.keys import plan_keys
from wayforward.world.questions import Memory, Questions, under_policy
from wayforward.world.state import RowBounds, State
from wayforward.world.world import World

_CHOOSERS = 20
_MOST_DRAWS = 200
_FEWEST_FOR_A_TAIL = 10
_CELLS_AT_A_TIME = 600_000
_NOISE = 1e-9


@dataclass(frozen=True)
class Polled(Scores):
    share: Floats = field(kw_only=True)
    """Of the draws, those with a yes. NaN unless the model accepts the plan as it is shown."""


@dataclass(frozen=True)
class Panel:
    """The draws that a plan is played out in."""

    members: Ints
    luck: Floats
    """Draws by lots."""
    rivals: Sequence[Questions]
    """They take the draws in turn."""

    @classmethod
    def choosing(cls, world: World, rivals: Sequence[Questions]) -> Self:
        least = 1 / (1 - world.limits.confidence) - _NOISE
        return cls._of(world, range(1, _CHOOSERS + 1), rivals, least)

    @classmethod
    def judging(cls, world: World, rivals: Sequence[Questions], *, with_members: bool) -> Self:
        """Without members, plans stand as they are shown."""
        least = 2 / (1 - world.limits.confidence) - _NOISE
        panel = cls._of(world, range(_CHOOSERS + 1, N_MEMBERS + 1), rivals, least)
        return panel if with_members else panel.take(np.arange(0))

    @classmethod
    def _of(cls, world: World, members: range, rivals: Sequence[Questions], least: float) -> Self:
        """Luck is evenly spaced, so that a level with a chance of a tenth gets a tenth of the draws."""
        turn = max(len(rivals), 1)
        count = turn * math.ceil(max(len(members), min(least, _MOST_DRAWS)) / turn)
        shares = np.tile((np.arange(count)[:, None] + 0.5) / count, (1, world.effects.n_lots))
        luck = np.random.default_rng(members.start).permuted(shares, axis=0)
        return cls(np.resize(members, count), luck, rivals)

    def take(self, draws: Ints) -> Self:
        return replace(self, members=self.members[draws], luck=self.luck[draws])


class Confidence:
    """`own` asks the user's model with no margin, and `level` is the chance that a plan must have."""

    def __init__(
        self, world: World, row_bounds: RowBounds, own: Questions, panel: Panel, level: float
    ) -> None:
        self.world, self.row_bounds, self.own, self.panel, self.level = world, row_bounds, own, panel, level
        self.forget()

    def forget(self) -> None:
        self._memory = Memory()

    def lowered(self, scores: Scores, state: State, at: Ints, settled: Bools | bool) -> Polled:
        """The answers for some plans, with no more margin than their draws can be trusted to have.

        Where `settled`, a plan that is a no already keeps its answer.
        """
        lowered, share = scores.take(np.arange(len(at))), np.where(scores.accepted, 1.0, np.nan)
        matters = np.where(settled, scores.accepted, ~np.isnan(scores.score))
        if len(own := np.flatnonzero(matters & (self._in_doubt(state, at) | bool(self.panel.rivals)))):
            polls = self._remembered(state, at[own])
            lowered.margin[own] = np.minimum(lowered.margin[own], polls.margin)
            lowered.accepted[own] &= polls.accepted
            share[own] *= polls.score
            lowered.put(own[np.isnan(polls.margin)], Scores.unanswered(1))
        return Polled(lowered.score, lowered.margin, lowered.accepted, share=share)

    def chance(self, state: State) -> Floats:
        """For plans that the model accepts as they are shown. A draw with no answer is a no."""
        return self._polled(state).score

    def _in_doubt(self, state: State, at: Ints) -> Bools:
        plans, levers = state.plans.take(at), self.world.effects.in_doubt & bool(len(self.panel.members))
        return np.asarray((levers[plans.levers] & plans.taken).any(axis=1))

    def _remembered(self, state: State, at: Ints) -> Scores:
        keys = plan_keys(state.rows[at], state.plans.take(at))
        keys, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        polls, known = self._memory.look_up(keys)
        if not known.all():
            polls.put(~known, fresh := self._polled(state.take(at[first[~known]])))
            self._memory.add(keys[~known], fresh)
        return polls.take(inverse)

    def _polled(self, state: State) -> Scores:
        """A plan's score is the share of its draws with a yes, and its margin is their lower bound."""
        polls, each, panel = Scores.unanswered(len(state)), np.arange(len(state)), self.panel
        in_doubt = self._in_doubt(state, each)
        for doubted, count in ((True, max(len(panel.members), 1)), (False, max(len(panel.rivals), 1))):
            for at in batches(each[in_doubt == doubted], _CELLS_AT_A_TIME // (count * len(self.world.sd))):
                polls.put(at, self._tally(self._answers(state, at, count, doubted), len(at)))
        return polls

    def _answers(self, state: State, at: Ints, count: int, doubted: bool) -> list[tuple[Scores, int]]:
        """Those of the user's model and of the rivals, plan by plan; and how many voices each has."""
        panel, plans, draws = self.panel, at.repeat(count), np.tile(np.arange(count), len(at))
        rows, answers = state.rows[plans], []
        if doubted:
            lots = panel.members[draws], rows_of(panel.luck, draws)
            ends = self.world.drawn(self.row_bounds, rows, state.plans.take(plans), *lots)
            scores = under_policy(
                self.world.limits,
                self.own.score_once(rows, ends, plans),
                rows_of(self.row_bounds.origin, rows),
                ends,
            )
            answers.append((scores, len(set(panel.members.tolist()))))
        else:
            ends = rows_of(state.values, at)
        if panel.rivals:
            theirs = Scores.unanswered(len(rows))
            for turn, rival in enumerate(panel.rivals):
                own = slice(turn, None, len(panel.rivals))
                theirs.put(own, rival.score_once(rows[own], ends[own] if doubted else ends, plans[own]))
            answers.append((theirs, len(panel.rivals)))
        return answers

    def _tally(self, answers: list[tuple[Scores, int]], n_plans: int) -> Scores:
        """A draw is a yes if the user's model and its rival both say so."""
        yes, bound = np.ones((n_plans, 1), dtype=bool), np.full(n_plans, np.inf)
        for scores, voices in answers:
            margins = np.where(
                scores.accepted, scores.margin.clip(min=0), scores.margin.clip(max=-2 * _NOISE)
            )
            yes = yes & scores.accepted.reshape(n_plans, -1)
            bound = np.minimum(bound, lower_bound(margins.reshape(n_plans, -1), self.level, voices))
        share = yes.mean(axis=1)
        return Scores(share, bound, (bound >= -_NOISE) & (share >= self.level - _NOISE))


def lower_bound(margins: Floats, level: float, voices: int) -> Floats:
    """For plans by draws: the margin that a fresh draw passes with a chance of `level`. NaN if any is.

    A bare vote is too bold: 19 of 20 is a chance of about 90%. So a normal tail is fitted too, to the worse
    half of the draws alone, since a lucky draw is no risk. A few `voices` show no tail, and only vote.
    """
    ranked, count = np.sort(margins, axis=1), margins.shape[1]
    bound = ranked[:, min(int((1 - level) * count + _NOISE), count - 1)] + 0 * ranked[:, -1]
    if voices < _FEWEST_FOR_A_TAIL or level <= 0.5:
        return np.asarray(bound)
    worst, above = ranked[:, 0], ranked[:, : count // 2] - ranked[:, :1]
    return np.asarray(np.minimum(bound, worst + above @ _tail_weights(count, level, voices)))


@lru_cache(maxsize=16)
def _tail_weights(count: int, level: float, voices: int) -> Floats:
    """They read off a line through the lowest half of `count` sorted draws against their normal scores."""
    normal = NormalDist()
    scores = [normal.inv_cdf((rank + 0.625) / (count + 0.25)) for rank in range(count // 2)]
    z = normal.inv_cdf(level)
    # The line is itself in doubt, so it is read further out, much as Student's t would be.
    further = z * math.sqrt(1 + 1.3 * (1 + z**2 / 2) / voices)
    return np.asarray([1, -further] @ np.linalg.pinv(np.column_stack([np.ones(len(scores)), scores])))
