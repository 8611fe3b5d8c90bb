"""One row's program, from its parts to its answer."""

import time

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.baselines.ordce.goal import Goal
from wayforward.methods.baselines.ordce.ordering import Ordering
from wayforward.methods.baselines.ordce.problem import Problem
from wayforward.methods.baselines.ordce.program import Program
from wayforward.methods.baselines.ordce.start import greedy_start

# The solver keeps constraints only to a tolerance. An answer that falls short is sought again with more room.
_MARGINS = (1e-5, 1e-3)
_COST_TOLERANCE = 1e-5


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
