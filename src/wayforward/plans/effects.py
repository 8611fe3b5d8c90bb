"""Knock-on effects: how an action reaches the descendants of its feature."""

from collections.abc import Mapping

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.causal.mechanisms import Mechanism
from wayforward.causal.order import topological_order
from wayforward.plans.keys import hash_rows
from wayforward.plans.state import State
from wayforward.rules.formulas import Formula
from wayforward.tables.schema import Schema

_LARGE_BATCH = 500


class Effects:
    """Eq. 11 of CIAR, always taken from a feature's anchor, so that rounding and clipping never add up.

    Derived features take their turn in the same order, by their formulas.
    """

    def __init__(
        self, schema: Schema, mechanisms: Mapping[int, Mechanism], formulas: Mapping[int, Formula]
    ) -> None:
        self._features = schema.features
        self._mechanisms, self._formulas = mechanisms, formulas
        n_features = len(schema.features)
        families = {child: list(mechanism.parents) for child, mechanism in mechanisms.items()}
        families |= {child: formula.inputs for child, formula in formulas.items()}
        edges = [(parent, child) for child, parents in families.items() for parent in parents]
        self.order = topological_order(n_features, edges, [feature.name for feature in schema.features])
        self._children = [node for node in self.order if node in families]
        self.reaches = np.zeros((n_features, n_features), dtype=bool)
        """Whether an action on the row's feature can move the column's."""
        self._slots: dict[int, slice] = {}
        self._anchored: list[int] = []
        for child in self._children:
            parents = families[child]
            self.reaches[:, child] = self.reaches[:, parents].any(axis=1)
            self.reaches[parents, child] = True
            if child not in formulas:
                self._slots[child] = slice(len(self._anchored), len(self._anchored) + 1 + len(parents))
                self._anchored += [child, *parents]

    def anchors(self, values: Floats) -> Floats:
        return values[:, self._anchored]

    def apply(self, state: State, at: Ints, features: Ints) -> None:
        """Anchor the features that were just set, and recompute their descendants."""
        for child in self._children:
            if len(acted := at[features == child]):
                slot = self._slots[child]
                state.anchors[acted, slot] = state.values[np.ix_(acted, self._anchored[slot])]
            if not len(reached := at[self.reaches[features, child]]):
                continue
            if child in self._formulas:
                origin = state.people.origin[state.rows[reached]]
                state.values[reached, child] = self._formulas[child].recomputed(origin, state.values[reached])
            else:
                self._recompute(state, reached, child)

    def derive(self, origin: Floats, values: Floats) -> None:
        """Recompute the derived features of rows that were changed some other way."""
        for child in (child for child in self._children if child in self._formulas):
            values[:, child] = self._formulas[child].recomputed(origin, values)

    def _recompute(self, state: State, at: Ints, child: int) -> None:
        mechanism, feature = self._mechanisms[child], self._features[child]
        anchors = state.anchors[at, self._slots[child]]
        parents = state.values[at[:, None], mechanism.parents]
        values = anchors[:, 0].copy()
        moved = (parents != anchors[:, 1:]).any(axis=1) & ~np.isnan(anchors).any(axis=1)
        if moved.any():
            new = self._counterfactual(mechanism, anchors[moved], parents[moved])
            low, high = (bound[state.rows[at[moved]], child] for bound in state.people.possible)
            new = np.clip(np.rint(new) if feature.whole else new, low, high) + 0.0
            values[moved] = (
                np.where(np.isin(new, feature.unseen), values[moved], new) if feature.unseen else new
            )
        state.values[at, child] = values

    def _counterfactual(self, mechanism: Mechanism, anchors: Floats, parents: Floats) -> Floats:
        """With whole numbers and levels, a large batch repeats a few cases, so each is worked out once."""
        if len(parents) < _LARGE_BATCH or not all(
            self._features[parent].whole for parent in mechanism.parents
        ):
            return mechanism.counterfactual(anchors[:, 0], anchors[:, 1:], parents)
        _, first, inverse = np.unique(
            hash_rows(np.hstack([anchors, parents])), return_index=True, return_inverse=True
        )
        return np.take(
            mechanism.counterfactual(anchors[first, 0], anchors[first, 1:], parents[first]), inverse
        )
