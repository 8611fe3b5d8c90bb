"""A first solution, found greedily. SciPy's HiGHS takes no warm start, but its cost tightens the program."""

import itertools

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.baselines.ordce.goal import Goal
from wayforward.methods.baselines.ordce.problem import STAY, Problem

_MOST_ROUNDS = 20
_MOST_RESTARTS = 4
# Added to the price of every move: with little, the best rate wins, and with much, the largest gain.
_FEES = (0.1, 1.0, 1000.0)

Found = tuple[Ints, float]
"""A candidate or `STAY` for each feature, and the cost."""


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
