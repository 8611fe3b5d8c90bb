"""Knock-on effects: how an action reaches the descendants of its feature."""

from collections.abc import Mapping

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, clipped, rows_of
from wayforward.causal.mechanisms import LevelMechanism, Mechanism, NumberMechanism, TwoPartMechanism
from wayforward.causal.order import reach, topological_order
from wayforward.rules.formulas import Formula
from wayforward.tables.hashing import distinct_rows
from wayforward.tables.noise import EPSILON, denoised, differs, noise_of_sum
from wayforward.tables.schema import Feature, Schema
from wayforward.world.state import State

_LARGE_BATCH = 500
_ROUNDINGS = 64
_SHARE_OF_INCREMENT = 1e-4


def mean_noise(schema: Schema, mechanism: Mechanism) -> float:
    """A bound on the float noise in a child's conditional mean, and far less than its increment."""
    child, parents = schema.features[mechanism.child], (schema.features[at] for at in mechanism.parents)
    size = _size(child) + child.sd * sum(_size(parent) / parent.sd for parent in parents)
    return min(_ROUNDINGS * EPSILON * size, _SHARE_OF_INCREMENT * min(child.increment, 1))


def _size(feature: Feature) -> float:
    return max(-feature.low, feature.high)


def by_chance(drawn: Floats, luck: Floats, mechanism: Mechanism, feature: Feature) -> Floats:
    """A whole number rounded by luck, so that a fifth of a unit is a whole one for a fifth of the rows."""
    if not feature.whole or isinstance(mechanism, LevelMechanism):
        return drawn
    return np.rint(drawn) if isinstance(mechanism, TwoPartMechanism) else np.floor(drawn + luck)


class Effects:
    """Eq. 11 of CIAR, always taken from a feature's anchor, so that rounding and clipping never add up.

    Derived features take their turn in the same order, by their formulas. A state with `members` is a draw
    of what may really happen: every effect counts, levels go by luck, and a guessed edge may be reversed.
    """

    def __init__(
        self,
        schema: Schema,
        mechanisms: Mapping[int, Mechanism],
        formulas: Mapping[int, Formula],
        writes: Bools,
    ) -> None:
        self._features = schema.features
        self._mechanisms, self._formulas = mechanisms, formulas
        self._noise = {child: mean_noise(schema, mechanism) for child, mechanism in mechanisms.items()}
        n_features = len(schema.features)
        families = {child: list(mechanism.parents) for child, mechanism in mechanisms.items()}
        families |= {child: formula.inputs for child, formula in formulas.items()}
        edges = [(parent, child) for child, parents in families.items() for parent in parents]
        self.order = topological_order(n_features, edges, [feature.name for feature in schema.features])
        self._children = [node for node in self.order if node in families]
        self.reaches = reach(n_features, families)
        """Whether an action on the row's feature can move the column's."""
        self._slots: dict[int, slice] = {}
        self._anchored: list[int] = []
        for child in self._children:
            if child not in formulas:
                parents = families[child]
                self._slots[child] = slice(len(self._anchored), len(self._anchored) + 1 + len(parents))
                self._anchored += [child, *parents]
        self._writes = writes
        self._follows = np.array([self.reaches[own].any(axis=0) for own in writes])
        self.moves: Bools = writes | self._follows
        """Levers by features: what each sets, or changes by its effects."""
        self._guesses = [
            (cause, child, back)
            for child in reversed(self._children)
            if child in mechanisms
            for cause, back in zip(mechanisms[child].guessed, mechanisms[child].backwards, strict=True)
        ]
        self.may_move: Bools = self.moves.copy()
        """The same in a draw, where a guessed edge may run the other way."""
        for cause, child, back in self._guesses:
            pushes = self.may_move[:, child] & (back is not None)
            self.may_move[pushes] |= self.reaches[cause] | (np.arange(n_features) == cause)
        self._lots = {key: at for at, key in enumerate([*mechanisms, *(one[:2] for one in self._guesses)])}
        self.n_lots = len(self._lots)
        """One for each mechanism, and one for the direction of each guessed edge."""
        doubted = [child for child, one in mechanisms.items() if one.guessed or not one.is_exact]
        pushing = [child for _, child, back in self._guesses if back is not None]
        self.in_doubt: Bools = np.asarray(
            self._follows[:, doubted].any(axis=1) | writes[:, pushing].any(axis=1)
        )
        """The levers after which a draw can differ from what a plan shows."""

    def anchors(self, values: Floats) -> Floats:
        return values[:, self._anchored]

    def apply(self, state: State, at: Ints, levers: Ints, earlier: Floats) -> None:
        """Anchor the features that were set since the rows were `earlier`, and recompute descendants."""
        self._spread(state, at, rows_of(self._writes, levers), rows_of(self._follows, levers), earlier)

    def write(self, state: State, at: Ints, cells: Mapping[int, Floats]) -> None:
        """Set some features together, as a named action does, and recompute their descendants."""
        earlier, written = (
            rows_of(state.values, at if self._mechanisms else at[:0]),
            np.zeros(len(self.reaches), bool),
        )
        for feature, values in cells.items():
            state.values[at, feature], written[feature] = values, True
        if cells and self._children:
            masks = (np.tile(mask, (len(at), 1)) for mask in (written, self.reaches[written].any(axis=0)))
            self._spread(state, at, next(masks), next(masks), earlier)

    def _spread(self, state: State, at: Ints, written: Bools, following: Bools, earlier: Floats) -> None:
        if state.members is not None and self._guesses:
            self._push_back(state, at, written, earlier)
            following = written @ self.reaches
        for child in self._children:
            if len(acted := at[written[:, child]]):
                slot = self._slots[child]
                state.anchors[acted, slot] = state.values[acted[:, None], self._anchored[slot]]
            if not len(own := following[:, child].nonzero()[0]):
                continue
            reached = at[own]
            if child in self._formulas:
                origin = state.row_bounds.origin[state.rows[reached]]
                state.values[reached, child] = self._formulas[child].recomputed(origin, state.values[reached])
            else:
                causes = self._mechanisms[child].parents
                moves = np.abs(state.values[reached[:, None], causes] - earlier[own[:, None], causes]) > 0
                if len(reached := reached[moves.any(axis=1)]):
                    self._recompute(state, reached, child)

    def _is_reversed(self, state: State, at: Ints, cause: int, child: int) -> Bools:
        assert state.luck is not None
        return np.asarray(state.luck[at, self._lots[cause, child]] < 0.5)

    def _push_back(self, state: State, at: Ints, written: Bools, earlier: Floats) -> None:
        """Where an edge into a feature that was set is reversed, its cause follows, and counts as set too."""
        for cause, child, back in self._guesses:
            is_known = ~np.isnan(earlier[:, cause])
            own = np.flatnonzero(written[:, child] & is_known & self._is_reversed(state, at, cause, child))
            if back is not None and len(own):
                before, now = (earlier[own[:, None], back.parents] for _ in range(2))
                now[:, -1] = state.values[at[own], child]
                drawn = self._drawn(state, at[own], back, self._lots[child], earlier[own, cause], before, now)
                state.values[at[own], cause] = self._within(state, at[own], cause, earlier[own, cause], drawn)
                written[own, cause] = True

    def derive(self, origin: Floats, values: Floats) -> None:
        """Recompute the derived features of rows that were changed some other way."""
        for child in (child for child in self._children if child in self._formulas):
            values[:, child] = self._formulas[child].recomputed(origin, values)

    def _recompute(self, state: State, at: Ints, child: int) -> None:
        mechanism = self._mechanisms[child]
        anchors = state.anchors[at, self._slots[child]]
        parents = state.values[at[:, None], mechanism.parents]
        values = anchors[:, 0].copy()
        for cause in mechanism.guessed if state.members is not None else ():
            held, place = self._is_reversed(state, at, cause, child), mechanism.parents.index(cause)
            parents[held, place] = anchors[held, 1 + place]
        moved = (np.abs(parents - anchors[:, 1:]) > 0).any(axis=1) & ~np.isnan(values)
        if moved.any():
            own, old = at[moved], values[moved]
            if state.members is None or mechanism.is_exact:
                new = self._followed(mechanism, anchors[moved], parents[moved])
            else:
                new = self._drawn(
                    state, own, mechanism, self._lots[child], old, anchors[moved, 1:], parents[moved]
                )
            values[moved] = self._within(state, own, child, old, new)
        state.values[at, child] = values

    def _within(self, state: State, at: Ints, child: int, old: Floats, new: Floats) -> Floats:
        feature, new = self._features[child], self._clipped(state, at, child, old, new)
        if feature.unseen:
            new = np.where(np.isin(new, feature.unseen), old, new)
        return new if feature.whole else np.where(differs(new, old), new, old)

    def _drawn(
        self, state: State, at: Ints, mechanism: Mechanism, lot: int, own: Floats, before: Floats, now: Floats
    ) -> Floats:
        assert state.members is not None
        assert state.luck is not None
        luck, members, natural = state.luck[at, lot], state.members[at], own.copy()
        if isinstance(mechanism, NumberMechanism) and mechanism.spread_ensemble is not None:
            # Noise grows with the spread, but no table says whether an action on the child is noise too. So
            # in half the draws, only what the person had to begin with grows.
            origin = rows_of(state.row_bounds.origin, state.rows[at])[
                :, [mechanism.child, *mechanism.parents]
            ]
            if len(acted := np.flatnonzero((members % 4 < 2) & (own != origin[:, 0]))):
                start = origin[acted, 0], origin[acted, 1:]
                natural[acted], _ = mechanism.outcome(*start, before[acted], members[acted], luck[acted])
        drawn, _ = mechanism.outcome(natural, before, now, members, luck)
        return by_chance(drawn + (own - natural), luck, mechanism, self._features[mechanism.child])

    def _clipped(self, state: State, at: Ints, child: int, old: Floats, values: Floats) -> Floats:
        def within(low: Floats, high: Floats) -> Floats:
            """A formula may have taken the anchor beyond a bound, and no stop pulls it back."""
            return clipped(values, np.minimum(low[rows, child], old), np.maximum(high[rows, child], old))

        rows = state.rows[at]
        kept = within(*state.row_bounds.possible) + 0.0
        if (kept != values).any():
            state.stopped[at] |= differs(within(*state.row_bounds.certain), kept)
        return kept

    def _followed(self, mechanism: Mechanism, anchors: Floats, parents: Floats) -> Floats:
        """A number's shift is freed of noise by itself, so that it is the same from any anchor."""
        own, before = anchors[:, 0], anchors[:, 1:]
        if isinstance(mechanism, LevelMechanism):
            return self._counterfactual(mechanism, own, before, parents)
        feature, start = self._features[mechanism.child], own * isinstance(mechanism, TwoPartMechanism)
        shift = self._counterfactual(mechanism, start, before, parents) - start
        shift = denoised(shift, self._noise[mechanism.child])
        if feature.whole:
            return np.rint(own + shift)
        shift[np.abs(shift) < feature.precision / 2] = 0.0
        return denoised(own + shift, noise_of_sum(own, shift))

    def _counterfactual(self, mechanism: Mechanism, own: Floats, before: Floats, parents: Floats) -> Floats:
        """With whole numbers and levels, a large batch repeats a few cases, so each is worked out once."""
        if len(parents) < _LARGE_BATCH or not all(
            self._features[parent].whole for parent in mechanism.parents
        ):
            return mechanism.counterfactual(own, before, parents)
        first, inverse = distinct_rows(np.column_stack([own, before, parents]))
        return np.take(mechanism.counterfactual(own[first], before[first], parents[first]), inverse)
