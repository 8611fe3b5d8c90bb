"""One row's program, from its parts to its answer.

A first solution is found greedily. SciPy's HiGHS takes no warm start, but its cost tightens the program.
"""

import itertools
import time

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.baselines.ordce.goal import Goal
from wayforward.methods.baselines.ordce.ordering import Ordering
from wayforward.methods.baselines.ordce.problem import STAY, Problem
from wayforward.methods.baselines.ordce.program import Program

_MOST_ROUNDS = 20
_MOST_RESTARTS = 4
# Added to the price of every move: with little, the best rate wins, and with much, the largest gain.
_FEES = (0.1, 1.0, 1000.0)

Found = tuple[Ints, float]
"""A candidate or `STAY` for each feature, and the cost."""
# The solver keeps constraints only to a tolerance. An answer that falls short is sought again with more room.
_MARGINS = (1e-5, 1e-3)
_COST_TOLERANCE = 1e-5


def greedy_start(problem: Problem, goal: Goal) -> Found:
    """Candidates that meet the goal, causes first, and their cost; or none, at an infinite cost."""
    nothing = np.full(len(problem.effort_weights), STAY)
    best, starts = (nothing, np.inf), [nothing]
    for _ in range(_MOST_RESTARTS):
        before = best[1]
        for start, fee in itertools.product(starts, _FEES):
            best = _climb(problem, goal, start, fee, best)
        if best[1] >= before:
            break
        starts = [best[0], *_without_one(best[0])]
    ordered = best[0][problem.interactions.order]
    return ordered[ordered != STAY], best[1]


def _without_one(choice: Ints) -> list[Ints]:
    return [np.where(choice == picked, STAY, choice) for picked in choice[choice != STAY]]


def _climb(problem: Problem, goal: Goal, choice: Ints, fee: float, known: Found) -> Found:
    """The cheapest solution next to a path that rises from `choice`, unless `known` is as cheap."""
    own, (best, least) = problem.candidates, known
    score = goal.scorer(own.base + own.shifts[choice[choice != STAY]].sum(axis=0, keepdims=True))[0]
    cost = problem.costs(choice[None])[0]
    for _ in range(_MOST_ROUNDS):
        trials, inputs = _neighbours(problem, choice)
        scores, costs = goal.scorer(inputs), problem.costs(trials)
        if len(met := np.flatnonzero(goal.met(scores) & (costs < least))):
            at = met[costs[met].argmin()]
            best, least = trials[at], float(costs[at])
        if not len(better := np.flatnonzero((scores > score) & (costs < least))):
            break
        at = better[((scores[better] - score) / (np.maximum(costs[better] - cost, 0) + fee)).argmax()]
        choice, score, cost = trials[at], scores[at], costs[at]
    return best, least


def _neighbours(problem: Problem, choice: Ints) -> tuple[Ints, Floats]:
    """The choices that differ in one feature and are not too long, and the classifier's inputs for them."""
    own, each = problem.candidates, np.arange(len(problem.candidates))
    trials = np.tile(choice, (len(own), 1))
    trials[each, own.features] = each
    present = np.where(choice[:, None] == STAY, 0.0, own.shifts[choice])
    inputs = own.base + (present.sum(axis=0) - present[own.features] + own.shifts)
    short = (trials != STAY).sum(axis=1) <= problem.most_actions
    return trials[short], inputs[short]


def solve(problem: Problem, goal: Goal, seconds: float) -> tuple[Ints, Floats]:
    """The features and values of the best changes found in time, in order. Empty if there are none."""
    deadline = time.monotonic() + seconds
    start, cost = greedy_start(problem, goal)
    narrowed = problem.under(cost + _COST_TOLERANCE)
    if (picked := optimise(narrowed, goal, deadline)) is None:
        return problem.candidates.features[start], problem.candidates.values[start]
    return narrowed.candidates.features[picked], narrowed.candidates.values[picked]


def optimise(problem: Problem, goal: Goal, deadline: float) -> Ints | None:
    """The candidates that the solver picks, in its order. The deadline is by `time.monotonic`."""
    own = problem.candidates
    for margin in (0.0, *_MARGINS) if goal.ties else _MARGINS:
        program, ordering = _write(problem, goal, margin)
        seconds = deadline - time.monotonic()
        if seconds <= 0 or (solution := program.minimise(seconds)) is None:
            break
        picked = ordering.read(solution)
        if goal.met(goal.scorer(own.base + own.shifts[picked].sum(axis=0, keepdims=True)))[0]:
            return picked
    return None


def _write(problem: Problem, goal: Goal, margin: float) -> tuple[Program, Ordering]:
    program = Program()
    picks = np.array([program.binary(cost=distance) for distance in problem.candidates.distances])
    for own in problem.candidates.groups.values():
        program.require((picks[own], 1), high=1)
    program.require((picks, 1), high=problem.most_actions)
    ordering = Ordering(program, problem, picks)
    goal.scorer.require(program, problem, picks, goal.least + margin)
    program.cap_cost(problem.ceiling)
    return program, ordering
