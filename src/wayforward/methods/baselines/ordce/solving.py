"""One row's program, from its parts to its answer.

A first solution is found greedily. SciPy's HiGHS takes no warm start, but its cost tightens the program.
"""

import itertools
import time

import networkx as nx
import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.baselines.ordce.goal import Goal
from wayforward.methods.baselines.ordce.problem import STAY, Problem
from wayforward.methods.baselines.ordce.program import Program, Terms

# Of two orders that cost the same, the one with the cause first is the one that ends at x + a.
_CAUSE_FIRST = 1e-7
_MOST_ROUNDS = 20
_MOST_RESTARTS = 4
# Added to the price of every move: with little, the best rate wins, and with much, the largest gain.
_FEES = (0.1, 1.0, 1000.0)

Found = tuple[Ints, float]
"""A candidate or `STAY` for each feature, and the cost."""
# The solver keeps constraints only to a tolerance. An answer that falls short is sought again with more room.
_MARGINS = (1e-5, 1e-3)
_COST_TOLERANCE = 1e-5


class Ordering:
    """Adds the efforts to a program in which `picks` has a binary for each candidate.

    A step's effort is its change, less what earlier efforts have already caused. The paper assigns features
    to steps. Here each interacting pair has a binary for which comes first. The optimum is the same, and the
    solver does not branch on orders that differ only in unrelated features.
    """

    def __init__(self, program: Program, problem: Problem, picks: Ints) -> None:
        self._program, self._problem, self._picks = program, problem, picks
        groups = problem.candidates.groups
        self._reach = _largest_efforts(problem)
        self._efforts = {own: program.variable(-self._reach[own], self._reach[own]) for own in groups}
        self._sizes = {
            own: program.variable(0, self._reach[own], cost=problem.effort_weights[own]) for own in groups
        }
        self._ranks = {own: program.variable(0, len(groups) - 1) for own in groups}
        self._firsts: dict[tuple[int, int], int] = {}
        for feature in groups:
            self._add_effort(feature)

    def _add_effort(self, feature: int) -> None:
        program, candidates = self._program, self._problem.candidates
        own, effects = candidates.groups[feature], self._problem.interactions.matrix[:, feature]
        causes = [cause for cause in candidates.groups if effects[cause]]
        effort, size = self._efforts[feature], self._sizes[feature]
        caused: Terms = ([self._earlier_effort(cause, feature) for cause in causes], -effects[causes])
        program.equate(effort, (self._picks[own], candidates.amounts[own]), caused)
        for sign in (1, -1):
            program.require((size, 1), (effort, sign), low=0)
        # Redundant for whole picks; it stops the relaxation from cancelling a rise against a fall.
        helps: Terms = ([self._sizes[cause] for cause in causes], np.abs(effects[causes]))
        program.require((size, 1), helps, (self._picks[own], -np.abs(candidates.amounts[own])), low=0)

    def _earlier_effort(self, cause: int, effect: int) -> int:
        """A variable that is the cause's effort if the cause comes first, and otherwise 0."""
        program, reach = self._program, self._reach[cause]
        first, earlier = self._comes_first(cause, effect), program.variable(-reach, reach)
        for sign in (1, -1):
            program.require((earlier, sign), (first, -reach), high=0)
            program.require((earlier, sign), (self._efforts[cause], -sign), (first, reach), high=reach)
        return earlier

    def _comes_first(self, cause: int, effect: int) -> int:
        program, n_ranks = self._program, len(self._ranks)
        first = self._firsts[cause, effect] = program.binary(cost=-_CAUSE_FIRST)
        # An unchanged feature counts as coming before every change, which makes its effort 0.
        program.require((first, 1), (self._picks[self._problem.candidates.groups[effect]], -1), high=0)
        # Ranks rule out cycles: the effect's is higher if the cause is first, and otherwise lower.
        gap: Terms = ([self._ranks[effect], self._ranks[cause]], [1, -1])
        program.require(gap, (first, -n_ranks), low=1 - n_ranks, high=-1)
        return first

    def read(self, solution: Floats) -> Ints:
        """The picked candidates in the solver's order; where it has no preference, causes come first."""
        picked = {
            int(self._problem.candidates.features[at]): at
            for at in np.flatnonzero(solution[self._picks] > 0.5)
        }
        graph = nx.DiGraph()
        graph.add_nodes_from(picked)
        for pair, first in self._firsts.items():
            if set(pair) <= set(picked):
                graph.add_edge(*(pair if solution[first] > 0.5 else pair[::-1]))
        order = nx.lexicographical_topological_sort(graph, key=self._problem.interactions.order.index)
        return np.array([picked[feature] for feature in order], dtype=np.int64)


def _largest_efforts(problem: Problem) -> Floats:
    """The big-M of each feature: its largest change, against all that earlier steps could have caused."""
    matrix, weights = np.abs(problem.interactions.matrix), problem.effort_weights
    largest = np.zeros(len(matrix))
    np.maximum.at(largest, problem.candidates.features, np.abs(problem.candidates.amounts))
    affordable = np.divide(problem.ceiling, weights, out=np.full(len(matrix), np.inf), where=weights > 0)
    reach: Floats = np.minimum(largest, affordable)
    for n_earlier in range(1, problem.most_actions):
        caused = np.sort(reach[:, None] * matrix, axis=0)[-n_earlier:].sum(axis=0)
        reach = np.where(largest > 0, np.minimum(largest + caused, affordable), 0.0)
    return reach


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
