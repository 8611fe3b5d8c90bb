"""An effect stops at a one-way rule or at the training range, but a stop may never be what makes a plan work.

So where one was stopped, the model is also asked about the row that the plan would reach without that.
"""

from collections.abc import Callable

import numpy as np

from wayforward.arrays import Floats, Ints, rows_of
from wayforward.models.decoder import Scores
from wayforward.world.state import State
from wayforward.world.world import World


def unstopped_ends(world: World, state: State) -> Floats:
    ends = state.values.copy()
    if len(at := state.stopped.nonzero()[0]):
        ends[at] = world.unstopped(state.row_bounds, state.rows[at], state.plans.take(at))
    return ends


def either_way(ask: Callable[[Ints, Floats], Scores], world: World, state: State, at: Ints) -> Scores:
    """For some of the states, the worse of the model's answers with the stops and without, in one call."""
    rows, values = state.rows[at], rows_of(state.values, at)
    if not len(own := state.stopped[at].nonzero()[0]):
        return ask(rows, values)
    others = world.unstopped(state.row_bounds, rows[own], state.plans.take(at[own]))
    both = ask(np.append(rows, rows[own]), np.vstack([values, others]))
    scores = both.take(np.arange(len(at)))
    scores.put(own, _worse(both.take(own), both.take(np.arange(len(at), len(at) + len(own)))))
    return scores


def _worse(first: Scores, second: Scores) -> Scores:
    """A no settles it. Short of that, so does a failure to answer."""
    ranks = [np.where(one.accepted, 2, np.isnan(one.score)) for one in (first, second)]
    at = np.flatnonzero((ranks[1] < ranks[0]) | ((ranks[1] == ranks[0]) & (second.margin < first.margin)))
    worse = first.take(np.arange(len(first.score)))
    worse.put(at, second.take(at))
    return worse


def unless_it_fails(shown: Scores, unstopped: Scores) -> Scores:
    """The answers to report: those for the rows that are shown, except where a stop made the difference."""
    scores, fails = _worse(shown, unstopped), ~unstopped.accepted
    scores.put(~fails, shown.take(~fails))
    return scores


def differing(ends: Floats, unstopped: Floats) -> Ints:
    return np.flatnonzero((np.abs(unstopped - ends) > 0).any(axis=1))
