"""What some changes do to a cohort on average, by each member of the mechanisms' ensemble.

A row that is shown takes its likeliest level, and only effects that are clear. A total counts every chance.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wayforward.arrays import Floats, Ints, batches
from wayforward.causal.ensemble import N_MEMBERS
from wayforward.causal.mechanisms import Mechanism
from wayforward.rules.formulas import Formula
from wayforward.tables.noise import differs
from wayforward.world.effects import by_chance
from wayforward.world.what_if import try_changes
from wayforward.world.world import World

_ROWS, _FEWEST_A_GROUP = 4000, 200
"""Each member works on so many rows: a sample of a larger cohort, or copies of a smaller one."""
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Expectation:
    """One feature's mean, or each of its levels' shares. Arrays are groups by outputs."""

    before: Floats
    after: Floats
    low: Floats
    high: Floats
    """NaN where the doubt in an effect is not known."""


def expectations(
    world: World, origin: Floats, changes: Mapping[int, Floats], groups: Ints, n_groups: int
) -> dict[int, Expectation]:
    """For each feature that is changed or can follow. A row counts where its cell is known."""
    from wayforward.causal.averages import Estimate  # It loads SciPy.

    cohort, rng = _Cohort(world, changes, n_groups), np.random.default_rng(0)
    before = cohort.means(origin, groups, np.arange(len(origin)), None)
    copies, sample = _copies_and_sample(groups, n_groups, rng)
    after = cohort.means(origin, groups, copies, 0)
    doubted = [one for one in cohort.mechanisms if _has_ensemble(one)]
    members = [
        cohort.means(origin, groups, sample, member) for member in range(1 + N_MEMBERS * bool(doubted))
    ]
    freedom = min([N_MEMBERS - 2, *(one.choice.rows - len(one.parents) - 1 for one in doubted)])
    floors, ceilings = (
        np.where(np.isnan(origin), np.nan, end) for end in world.fitted_limits.certain(origin)
    )
    found = {}
    for at, own in after.items():
        figures = [
            own,
            *Estimate.of(np.stack([own + (one[at] - members[0][at]) for one in members]), freedom).interval(),
        ]
        if at in changes and at not in world.mechanisms and not cohort.has_actions:
            figures = [own] * 3
        elif world.schema.features[at].has_levels:
            figures = [figure.clip(0, 1) for figure in figures]
        elif at not in cohort.written and at not in cohort.formulas:
            floor, ceiling = (
                np.fmin.reduce(floors[:, at], initial=np.inf),
                np.fmax.reduce(ceilings[:, at], initial=-np.inf),
            )
            figures = [figure.clip(floor, ceiling) for figure in figures]
        if at in cohort.unknown_doubt:
            figures[1:] = [own * np.nan] * 2
        found[at] = Expectation(before[at], *figures)
    return found


def _copies_and_sample(groups: Ints, n_groups: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Every row, as often as gives its group enough draws; and of those, just enough."""
    enough, sizes = max(_ROWS // max(n_groups, 1), _FEWEST_A_GROUP), np.bincount(groups, minlength=n_groups)
    times = np.maximum(enough // np.maximum(sizes, 1), 1)
    copies = rng.permutation(np.arange(len(groups)).repeat(times[groups]))
    copies = copies[np.argsort(groups[copies], kind="stable")]
    return copies, copies[np.arange(len(copies)) - groups[copies].searchsorted(groups[copies]) < enough]


def _has_ensemble(mechanism: Mechanism) -> bool:
    return mechanism.ensemble is not None or mechanism.choice.form == "two-part"


class _Cohort:
    def __init__(self, world: World, changes: Mapping[int, Floats], n_groups: int) -> None:
        self._features, self._changes, self._n_groups = world.schema.features, changes, n_groups
        reaches = world.effects.reaches
        self._world, self.has_actions = world, any(lever >= world.n_features for lever in changes)
        self.written = [at for lever in changes for at in np.flatnonzero(world.writes[lever]).tolist()]
        self._below = {at: [node for node in world.effects.order if reaches[at, node]] for at in self.written}
        following = [node for node in world.effects.order if reaches[self.written, node].any()]
        self._moving = list(dict.fromkeys([*self.written, *following]))
        self._mechanisms = {at: world.mechanisms[at] for at in following if at in world.mechanisms}
        self.mechanisms = list(self._mechanisms.values())
        self.formulas = {at: _unrounded(one) for at, one in world.fitted_limits.formulas.items()}
        sources = [
            one.child
            for one in self.mechanisms
            if set(one.unsized) & set(self._moving)
            or not (_has_ensemble(one) or one.choice.form.startswith("known"))
        ]
        self.unknown_doubt = {*sources, *np.flatnonzero(reaches[sources].any(axis=0)).tolist()} - set(
            self.written
        )

    def means(self, origin: Floats, groups: Ints, some: Ints, member: int | None) -> dict[int, Floats]:
        """By feature. With no member, they are those before any change. Every member has the same luck."""
        outputs = {at: max(len(self._features[at].levels), 1) for at in self._moving}
        sums = {at: np.zeros((self._n_groups, count)) for at, count in outputs.items()}
        size, rng = 1 + _CELLS_AT_ONCE // (origin.shape[1] + sum(outputs.values())), np.random.default_rng(1)
        for part in batches(some, size):
            rows, own, changes = (
                origin[part],
                groups[part],
                {at: one[part] for at, one in self._changes.items()},
            )
            values, expected = (rows, {}) if member is None else self._outcomes(rows, changes, member, rng)
            for at, total in sums.items():
                certain = ~np.isnan(values[:, at])
                if at in expected:
                    moved, figures = expected[at]
                    np.add.at(total, own[moved], figures)
                    certain[moved] = False
                if self._features[at].has_levels:
                    cells = own[certain] * outputs[at] + values[certain, at].astype(np.int64)
                    total += np.bincount(cells, minlength=total.size).reshape(total.shape)
                else:
                    total[:, 0] += np.bincount(own[certain], values[certain, at], len(total))
        known = {
            at: np.bincount(groups[some[~np.isnan(origin[some, at])]], minlength=self._n_groups)
            for at in sums
        }
        return {at: total / np.where(known[at], known[at], np.nan)[:, None] for at, total in sums.items()}

    def _outcomes(
        self, origin: Floats, changes: Mapping[int, Floats], member: int, rng: np.random.Generator
    ) -> tuple[Floats, dict[int, tuple[Ints, Floats]]]:
        """A draw of each row; and for each child, the rows in which it moved, with what they can expect."""
        if self.has_actions:  # A formula may read anything, so levels go by luck alone. No edge is reversed.
            lots = np.ones((len(origin), self._world.effects.n_lots))
            for lot in range(len(self._world.mechanisms)):
                lots[:, lot] = (rng.permutation(len(origin)) + 0.5) / len(origin)
            state, _ = try_changes(self._world, origin, changes, (np.full(len(origin), member), lots))
            return state.values, {}
        luck = {at: (rng.permutation(len(origin)) + 0.5) / len(origin) for at in self._mechanisms}
        values, anchors, expected = origin.copy(), dict[int, Floats](), dict[int, tuple[Ints, Floats]]()
        for feature, value in changes.items():
            values[:, feature] = np.where(differs(value, values[:, feature]), value, values[:, feature])
            anchors[feature] = np.where(np.isnan(value)[:, None], anchors.get(feature, origin), values)
            if feature in expected:
                is_left = np.isnan(value[expected[feature][0]])
                expected[feature] = expected[feature][0][is_left], expected[feature][1][is_left]
            for child in self._below[feature]:
                if child in self.formulas:
                    values[:, child] = self.formulas[child].recomputed(origin, values)
                    continue
                mechanism, anchor = self._mechanisms[child], anchors.get(child, origin)
                before, now = anchor[:, mechanism.parents], values[:, mechanism.parents]
                values[:, child] = anchor[:, child]
                moved = np.flatnonzero((np.abs(now - before) > 0).any(axis=1) & ~np.isnan(anchor[:, child]))
                expected.pop(child, None)
                if len(moved):
                    own, lots = anchor[moved, child], luck[child][moved]
                    drawn, figures = mechanism.outcome(own, before[moved], now[moved], member, lots)
                    values[moved, child] = by_chance(drawn, lots, mechanism, self._features[child])
                    expected[child] = moved, figures
        return values, expected


def _unrounded(formula: Formula) -> Formula:
    return replace(formula, feature=formula.feature.model_copy(update={"whole": formula.feature.has_levels}))
