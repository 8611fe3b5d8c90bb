"""Rows as the vectors that the autoencoder reads: standardised numbers and ranks, and one column a level."""

from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.tables.schema import Kind, Schema
from wayforward.world.state import RowBounds
from wayforward.world.world import World

_FAR = 1e4


@dataclass(frozen=True)
class Node:
    feature: int
    columns: slice
    is_category: bool


class Embedding:
    """A missing cell is all zeros, and its bounds hold it there. Opaque features have no columns."""

    def __init__(self, schema: Schema) -> None:
        self.nodes: list[Node] = []
        self.size = 0
        for position, feature in enumerate(schema.features):
            if feature.kind is not Kind.OPAQUE:
                width = len(feature.levels) if feature.kind is Kind.CATEGORY else 1
                self.nodes.append(
                    Node(position, slice(self.size, self.size + width), feature.kind is Kind.CATEGORY)
                )
                self.size += width
        widths = [node.columns.stop - node.columns.start for node in self.nodes]
        self.owners: Ints = np.repeat(np.arange(len(self.nodes)), widths)
        """Each column's node."""
        self.features: Ints = np.array([node.feature for node in self.nodes], dtype=np.int64)[self.owners]
        self.is_level: Bools = np.array([node.is_category for node in self.nodes], dtype=bool)[self.owners]
        self._codes = (
            np.arange(self.size) - np.array([node.columns.start for node in self.nodes], int)[self.owners]
        )
        self.mean: Floats = np.array([feature.mean for feature in schema.features])[self.features]
        self.sd: Floats = np.array([feature.sd for feature in schema.features])[self.features]
        self._gappy = np.flatnonzero(
            [feature.has_gaps and not feature.has_levels for feature in schema.features]
        )
        self.n_gaps = len(self._gappy)

    def embed(self, values: Floats) -> Floats:
        spread = values[:, self.features]
        standard = np.clip(np.nan_to_num((spread - self.mean) / self.sd), -_FAR, _FAR)
        return np.where(self.is_level, spread == self._codes, standard)

    def gaps(self, values: Floats) -> Floats:
        """Which numbers are missing: something that the model may go by, and that no plan changes."""
        return np.isnan(values[:, self._gappy]).astype(np.float64)

    def bounds(self, world: World, row_bounds: RowBounds, rows: Ints) -> tuple[Floats, Floats]:
        """What each column may become. For a level, the upper bound is 1 if it is open and 0 if not."""
        origin, limits = row_bounds.origin[rows], world.limits
        # An indirect feature goes where its relations take it, whatever is acceptable.
        follows = np.isin(np.arange(len(limits.low)), [*world.mechanisms, *limits.formulas])
        is_open = limits.actionable & (row_bounds.first[rows] <= row_bounds.last[rows])
        ends = [
            np.where(is_open, acceptable[rows], np.where(follows, possible[rows], origin))
            for acceptable, possible in zip(row_bounds.acceptable, row_bounds.possible, strict=True)
        ]
        low, high = map(self.embed, ends)
        for node in (node for node in self.nodes if node.is_category):
            start = origin[:, node.feature]
            own = self._codes[node.columns] == start[:, None]
            moves = limits.moves[node.feature][np.nan_to_num(start).astype(np.int64)]
            if node.feature in row_bounds.barred:
                moves &= ~row_bounds.barred[node.feature][rows]
            movable = (limits.actionable | follows)[node.feature] & ~np.isnan(start)
            low[:, node.columns], high[:, node.columns] = 0.0, np.where(movable[:, None], moves, own)
        return low, high

    def moved(self, origin: Floats, before: Floats, after: Floats) -> Floats:
        """The encoded rows after a move from one vector to another. A category takes its largest column."""
        values, numbers = origin.copy(), ~self.is_level
        values[:, self.features[numbers]] += (after - before)[:, numbers] * self.sd[numbers]
        for node in (node for node in self.nodes if node.is_category):
            values[:, node.feature] = after[:, node.columns].argmax(axis=1)
        return np.where(np.isnan(origin), np.nan, values)
