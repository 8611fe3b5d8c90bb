"""The ordering cost: a step's effort is its change, less what earlier efforts have already caused.

The paper assigns features to steps. Here each interacting pair has a binary for which comes first. The
optimum is the same, and the solver does not branch on orders that differ only in unrelated features.
"""

import networkx as nx
import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.baselines.ordce.problem import Problem
from wayforward.methods.baselines.ordce.program import Program, Terms

# Of two orders that cost the same, the one with the cause first is the one that ends at x + a.
_CAUSE_FIRST = 1e-7


class Ordering:
    """Adds the efforts to a program in which `picks` has a binary for each candidate."""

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
