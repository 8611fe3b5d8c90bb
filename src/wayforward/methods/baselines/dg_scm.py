"""DG-SCM: DiCE's genetic search (Mothilal et al., 2020) with the causal proximity of Mahajan et al. (2019).

Arrays of candidates are rows by members by features.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from wayforward.arrays import Floats, Ints, Keys
from wayforward.causal.mechanisms import LevelMechanism, Mechanism, NumberMechanism
from wayforward.methods.baselines.base import Baseline
from wayforward.methods.protocol import Task
from wayforward.search.search import TIE, Search
from wayforward.world.keys import combine, hash_rows, normals, uniforms
from wayforward.world.world import World

# The spread of a mutation that nudges a number, in standard deviations.
_NUDGE = 0.25


class Population(NamedTuple):
    members: Floats
    losses: Floats
    """Infinite for a member that breaks a rule, or that the model cannot score."""
    rejected: Floats

    def joined(self, other: "Population") -> "Population":
        return Population(*(np.concatenate(pair, axis=1) for pair in zip(self, other, strict=True)))

    def fittest(self, count: int) -> "Population":
        """Each row's best members in order: accepted ones first, then by loss, and copies last."""
        each = np.arange(len(self.members))[:, None]
        hashes = hash_rows(self.members.reshape(-1, self.members.shape[2])).reshape(self.losses.shape)
        order = np.lexsort([hashes, np.rint(self.losses / TIE), self.rejected])
        ranked = hashes[each, order]
        copies = np.pad(ranked[:, 1:] == ranked[:, :-1], [(0, 0), (1, 0)])
        order = order[each, np.argsort(copies, axis=1, kind="stable")[:, :count]]
        return Population(*(part[each, order] for part in self))


@dataclass(kw_only=True)
class DGSCM(Baseline):
    """Evolves a population of changed rows for each person, and proposes its fittest member."""

    name: ClassVar[str] = "dg-scm"

    population: int = 80
    """The better half survives each generation, and its offspring replace the rest."""
    generations: int = 200
    patience: int = 25
    """A row stops after this many generations in which its best loss fell by less than `tolerance`."""
    tolerance: float = 1e-4
    mutation: float = 0.2
    """The chance that a cell of an offspring comes from neither of its two mates."""
    proximity_weight: float = 0.2
    sparsity_weight: float = 0.2
    causal_weight: float = 1.0
    """Multiplies the causal proximity of the graph's children, against the plain one of other features."""
    reference_rows: int = 1000
    """How many accepted training rows are kept, among which each row's neighbours are found."""

    def fit(self, task: Task) -> None:
        accepted = np.random.default_rng(task.seed).permutation(np.flatnonzero(task.scores.accepted))
        self._references = task.table.values[accepted[: self.reference_rows]]
        task.progress(1.0)

    def raw_ends(self, search: Search, rows: Ints) -> Floats:
        if not len(rows):
            return search.row_bounds.origin[rows]
        n_kept = (self.population + 1) // 2
        kept = self._judged(search, rows, self._founders(search, rows)).fittest(n_kept)
        stale = np.zeros(len(rows), dtype=np.int64)
        for generation in range(1, self.generations + 1):
            if not len(at := np.flatnonzero(stale < self.patience)):
                break
            mates = Population(*(part[at] for part in kept))
            offspring = self._offspring(search, rows[at], mates.members, generation)
            best = mates.joined(self._judged(search, rows[at], offspring)).fittest(n_kept)
            gained = best.losses[:, 0] < mates.losses[:, 0] - self.tolerance
            stale[at] = np.where(gained | (best.rejected[:, 0] < mates.rejected[:, 0]), 0, stale[at] + 1)
            for whole, part in zip(kept, best, strict=True):
                whole[at] = part
        return kept.members[:, 0]

    def _founders(self, search: Search, rows: Ints) -> Floats:
        """The row itself, its nearest accepted training rows, and copies with some cells drawn at random."""
        origin, keys = search.row_bounds.origin[rows], combine(search.keys[rows], 0)
        neighbours = _neighbours(search.world, origin, self._references, self.population // 2)
        shape = (self.population - neighbours.shape[1], origin.shape[1])
        # From sparse to wholly random, since few dense changes keep rules such as `max_actions`.
        redrawn = _draws(keys, 0, shape) < np.linspace(1, 0, shape[0], endpoint=False)[:, None]
        random = np.where(redrawn, _anywhere(search, rows, _draws(keys, 1, shape)), origin[:, None])
        return np.concatenate([origin[:, None], neighbours, random], axis=1)

    def _offspring(self, search: Search, rows: Ints, mates: Floats, generation: int) -> Floats:
        keys, shape = combine(search.keys[rows], generation), mates.shape[1:]
        pairs = (_draws(keys, 0, (2, shape[0])) * shape[0]).astype(np.int64)
        first, second = (mates[np.arange(len(rows))[:, None], pairs[:, side]] for side in (0, 1))
        crossed = np.where(_draws(keys, 1, shape) < 0.5, first, second)
        mutated = _draws(keys, 2, shape) < self.mutation
        return np.where(mutated, _mutations(search, rows, crossed, combine(keys, 3)), crossed)

    def _judged(self, search: Search, rows: Ints, candidates: Floats) -> Population:
        """The nearest legal rows to the candidates, with their losses, in one call of the model."""
        world, row_bounds, shape = _without_bands(search.world), search.row_bounds, candidates.shape
        whose, wanted = np.repeat(rows, shape[1]), candidates.reshape(-1, shape[2])
        wanted = np.where(world.has_levels, np.rint(wanted), wanted)
        state = world.play(row_bounds, whose, world.actions_towards(row_bounds, whose, wanted))
        legal = np.flatnonzero(world.acceptable(state, np.arange(len(state))))
        origin, values = row_bounds.origin[whose[legal]], state.values[legal]
        scores = search.cache.score(whose[legal], values)
        losses, rejected = np.full(len(state), np.inf), np.ones(len(state))
        losses[legal] = (
            np.maximum(-scores.margin, 0.0)
            + self.proximity_weight * proximity(search.world, origin, values, self.causal_weight)
            + self.sparsity_weight * (np.abs(values - origin) > 0).mean(axis=1)
        )
        losses[np.isnan(losses)], rejected[legal] = np.inf, ~scores.accepted
        return Population(state.values.reshape(shape), losses.reshape(shape[:2]), rejected.reshape(shape[:2]))


def proximity(world: World, origin: Floats, values: Floats, causal_weight: float) -> Floats:
    """The mean distance of a feature: for a child, from what its new parents predict; else from its start."""
    distances = np.nan_to_num(world.least_cost(np.arange(origin.shape[1]), origin, values))
    for child, mechanism in world.mechanisms.items():
        at = np.flatnonzero(~np.isnan(values[:, [child, *mechanism.parents]]).any(axis=1))
        if len(at):
            distances[at, child] = causal_weight * _surprise(world, mechanism, values[at])
    return np.asarray(np.where(np.isnan(origin), 0.0, distances).mean(axis=1))


def _surprise(world: World, mechanism: Mechanism, values: Floats) -> Floats:
    """A category has no mean, so its distance is the chance that its parents give another level."""
    child, parents = mechanism.child, values[:, mechanism.parents]
    if isinstance(mechanism, LevelMechanism) and not mechanism.ordinal:
        own = mechanism.probabilities(parents)[np.arange(len(values)), values[:, child].astype(np.int64)]
        return np.asarray(world.limits.weights[child] * (1 - own))
    return world.least_cost(np.full(len(values), child), _predicted(mechanism, parents), values[:, child])


def _predicted(mechanism: Mechanism, parents: Floats) -> Floats:
    """A number's mean, an ordinal's mean rank or a category's likeliest level."""
    if isinstance(mechanism, NumberMechanism):
        return mechanism.mean(parents)
    assert isinstance(mechanism, LevelMechanism)
    chances = mechanism.probabilities(parents)
    levels = chances @ np.arange(chances.shape[1]) if mechanism.ordinal else chances.argmax(axis=1)
    return np.asarray(levels, dtype=np.float64)


def _without_bands(world: World) -> World:
    """Actionable children are set freely, held only by the loss. Indirect ones follow their causes."""
    indirect = {at: each for at, each in world.mechanisms.items() if not world.limits.actionable[at]}
    return World(world.fitted_limits, indirect, tightened=world.limits)


def _neighbours(world: World, origin: Floats, references: Floats, count: int) -> Floats:
    distances = np.zeros((len(origin), len(references)))
    for feature in range(origin.shape[1]):
        gaps = world.least_cost(np.array([feature]), origin[:, feature, None], references[:, feature])
        distances += np.nan_to_num(gaps)
    return references[np.argsort(distances, axis=1, kind="stable")[:, :count]]


def _draws(keys: Keys, purpose: int, shape: tuple[int, ...]) -> Floats:
    return uniforms(combine(keys, purpose), shape[0] * shape[1]).reshape(len(keys), *shape)


def _anywhere(search: Search, rows: Ints, draws: Floats) -> Floats:
    """Uniform over what each row's rules allow. Half a level each side gives the end levels their share."""
    low, high = (bound[rows, None] for bound in search.row_bounds.acceptable)
    extra = 0.5 * search.world.has_levels
    return np.asarray(low - extra + draws * (high - low + 2 * extra))


def _mutations(search: Search, rows: Ints, members: Floats, keys: Keys) -> Floats:
    """For each cell: a uniform draw, a nudge, the row's own value, or the value of least proximity.

    DiCE has only the first, which almost never hits the exact values that sparsity and proximity reward.
    """
    world, shape = search.world, members.shape[1:]
    own = np.broadcast_to(search.row_bounds.origin[rows, None], members.shape)
    noise = normals(combine(keys, 0), shape[0] * shape[1]).reshape(members.shape)
    nudged = members + noise * np.maximum(_NUDGE * world.sd, world.has_levels)
    predicted = own.copy()
    for child, mechanism in world.mechanisms.items():
        parents = members[:, :, mechanism.parents]
        if (known := ~np.isnan(parents).any(axis=2)).any():
            predicted[known, child] = _predicted(mechanism, parents[known])
    choices = [_anywhere(search, rows, _draws(keys, 1, shape)), nudged, own, predicted]
    return np.asarray(np.choose((_draws(keys, 2, shape) * len(choices)).astype(np.int64), choices))
