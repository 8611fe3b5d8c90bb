"""Which end states of a window to check.

A window is a box with a side for each of a plan's numbers. `room` is windows by steps: each side's length in
grid steps. An end state is its offsets from the plan's own.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, rows_of

Ends = tuple[Ints, Floats]
"""Each end state's window, and its offsets."""

_MOST_CORNERS = 32
_WEAKEST, _CANDIDATES = 8, 128


@dataclass(frozen=True)
class Design:
    """A window has its corners checked, then its edges from the plan, then its inside.

    Going further mostly helps, so a no is likeliest where only one action does: on those edges. Where the
    inside is too large to list, it is tried where the edges say that the score is lowest, and at a spread.
    """

    most: int
    """End states in all, the plan's own included. With 0, only the corners are checked."""
    spread: float = np.inf
    """The most to try inside, for each grid step of the sides."""
    joint: bool = False
    """Whether the plan goes further only as a whole, so that the diagonal is its one edge."""

    def is_complete(self, room: Floats) -> Bools:
        with np.errstate(over="ignore"):
            n_ends = (self._sides(room) + 1).prod(axis=1)
        return np.asarray(n_ends <= np.maximum(self.most, self._n_corners(room) + 1))

    def corners(self, room: Floats) -> Ends:
        """The far one is always among them. Past five sides, some move together."""
        at, number = _numbered(counts := self._n_corners(room))
        bits = ((room > 0).cumsum(axis=1)[at] - 1) % np.log2(counts[at, None] + 1).astype(np.int64)
        return at, rows_of(room, at) * (1 - (number[:, None] >> bits) % 2)

    def edges(self, room: Floats) -> Ends:
        """By window and then by side, each evenly out to its corner."""
        counts = self._on_edges(room)
        cell, number = _numbered(counts.ravel())
        at, side = np.unravel_index(cell, counts.shape)
        moving = self.joint | (side[:, None] == np.arange(room.shape[1]))
        return at, np.floor(rows_of(room, at) * moving * (number[:, None] + 1) / counts[at, side, None])

    def inside(self, room: Floats, margins: Floats) -> Ends:
        """`margins` are those at `edges`."""
        counts, is_complete = self._on_edges(room), self.is_complete(room)
        has_inside = (counts > 0).sum(axis=1) > 1
        left = (
            self.most
            - 1
            - self._n_corners(room)
            - (counts - self._ends_in_corners(room)[:, None]).clip(min=0).sum(axis=1)
        )
        left = np.floor(np.minimum(left, self.spread * room.sum(axis=1).clip(min=1))).clip(min=0)
        left *= has_inside & ~is_complete
        weakest = np.minimum(left, _WEAKEST)
        at, number = _numbered(left - weakest)
        parts = (
            _listed(room * (has_inside & is_complete)[:, None]),
            _weakest(room, counts, margins, weakest),
            (at, _spread(rows_of(room, at), number)),
        )
        return np.concatenate([at for at, _ in parts]), np.vstack([offsets for _, offsets in parts])

    def _sides(self, room: Floats) -> Floats:
        return room.max(axis=1, initial=0, keepdims=True) if self.joint else room

    def _n_corners(self, room: Floats) -> Floats:
        return np.asarray(
            np.minimum(2.0 ** (self._sides(room) > 0).sum(axis=1).clip(max=10), _MOST_CORNERS) - 1
        )

    def _ends_in_corners(self, room: Floats) -> Bools:
        """Whether each edge ends in a corner that is checked anyway."""
        return np.asarray((self._sides(room) > 0).sum(axis=1) <= np.log2(_MOST_CORNERS))

    def _on_edges(self, room: Floats) -> Floats:
        """Windows by sides. With several sides, a third of the budget is left for the inside."""
        sides = self._sides(room)
        n_sides = (sides > 0).sum(axis=1)
        each = (self.most - 1 - self._n_corners(room)) // np.where(n_sides > 1, 1.5 * n_sides, 1)
        most = np.where(
            self.is_complete(room), np.inf, each.clip(min=0) + (each > 0) * self._ends_in_corners(room)
        )
        return np.asarray(np.minimum(sides, most[:, None]))


def _numbered(counts: Floats) -> tuple[Ints, Ints]:
    """Each position as often as its count, and a number from 0 for each repeat."""
    times = counts.astype(np.int64)
    at = np.arange(len(times)).repeat(times)
    return at, np.arange(len(at)) - (times.cumsum() - times)[at]


def _listed(room: Floats) -> Ends:
    sizes = room + 1
    at, number = _numbered(sizes.prod(axis=1) - 1)
    return at, (number[:, None] + 1) // rows_of(sizes.cumprod(axis=1) / sizes, at) % rows_of(sizes, at)


def _weakest(room: Floats, on_edges: Floats, margins: Floats, wanted: Floats) -> Ends:
    """Mixtures of the values on the edges, where their margins add up to the least."""
    if not len(own := np.flatnonzero(wanted)):
        return own, room[:0]
    starts = (on_edges.cumsum() - on_edges.ravel()).astype(np.int64).reshape(on_edges.shape)[own, None]
    counts, margins = on_edges[own, None], np.append(np.nan_to_num(margins), np.inf)
    places = _spread(counts, np.arange(_CANDIDATES)).astype(np.int64)
    # The plan's own margin is taken to be that of its weakest neighbour.
    level = margins[np.where(counts > 0, starts, -1)].min(axis=2, keepdims=True)
    totals = np.where(places > 0, margins[starts + places - 1] - level, 0).sum(axis=2).round(9)
    kinds = (places * _strides(room.shape[1])[(counts > 0).cumsum(axis=2)]).sum(axis=2).round(9)
    is_corner = ((places == 0) | (places == counts)).all(axis=2)
    totals[((places > 0).sum(axis=2) < 2) | is_corner] = np.inf
    order, each = np.lexsort([kinds, totals]), np.arange(len(own))[:, None]
    is_new = (np.diff(kinds[each, order], prepend=-1) != 0) & np.isfinite(totals[each, order])
    at, rank = np.nonzero(is_new & (is_new.cumsum(axis=1) <= wanted[own, None]))
    return own[at], np.floor(room[own[at]] * places[at, order[at, rank]] / counts[at, 0].clip(min=1))


def _spread(sides: Floats, numbers: Ints) -> Floats:
    strides = _strides(sides.shape[-1])[(sides > 0).cumsum(axis=-1)]
    return np.asarray(np.floor((0.5 + (numbers[:, None] + 1) * strides) % 1 * (sides + 1)))


@lru_cache(maxsize=64)
def _strides(n_sides: int) -> Floats:
    """Irrational and unrelated, so that their multiples fill a box evenly. The first is a placeholder."""
    roots = [n for n in range(2, 4 * n_sides + 8) if n != 5 and all(n % k**2 for k in range(2, n))]
    return np.array([0, (5**0.5 - 1) / 2, *np.sqrt(roots) % 1])[: n_sides + 1]
