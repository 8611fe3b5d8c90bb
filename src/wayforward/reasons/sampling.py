"""Interventional Shapley values of any function, from mixtures of a row and a reference."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, batches

Worth = Callable[[Ints], Floats]
"""From mixtures by players, with the row that each cell comes from, to their levels. NaN for no answer.
A last column has the row for the cells that no player owns."""

_ROUNDS = (3, 3, 6, 12, 24)
"""Pairs of walks. A row has another round while its two greatest shortfalls may be the other way round."""
_SURE = 1.5
_MOST_BASES, _MOST_PROBES = 8, 100_000
_CELLS_AT_A_TIME = 2_000_000


@dataclass(frozen=True)
class Game:
    """Over one table, which has the references first and then the rows."""

    worth: Worth
    kinds: Ints
    """The table by players. Equal cells of a column have the same number."""
    n_references: int
    has_rest: bool = False
    """Whether the cells that no player owns matter. They are always the row's own."""

    def in_full(self, rows: Ints) -> Floats:
        """Rows by players, from every mixture with every reference."""
        count = self.kinds.shape[1]
        is_own = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
        sizes = is_own.sum(axis=1, keepdims=True)
        shares = 1 / np.array([count * comb(count - 1, size) for size in range(count)])
        weights = np.where(is_own, shares[sizes - 1], -shares[sizes % count])
        parts = [np.zeros((0, count))]
        for some in batches(rows, _CELLS_AT_A_TIME // (is_own.size * self.n_references)):
            theirs = np.arange(self.n_references)[:, None, None]
            sources = np.where(
                np.pad(is_own, [(0, 0), (0, 1)], constant_values=True), some[:, None, None, None], theirs
            )
            levels = self.worth(sources.reshape(-1, count + 1)).reshape(sources.shape[:-1])
            parts.append(levels.mean(axis=1) @ weights)
        return np.vstack(parts)

    def sampled(self, rows: Ints, signs: Floats, groups: Ints, effort: int = 1) -> Floats:
        """Each walk goes from a reference to the row, in some order or its reverse. All rows take the same.

        `signs` turn values into shortfalls, and `groups` says which players add up to one reason.
        """
        count = self.kinds.shape[1]
        together, first = np.eye(groups.max() + 1)[groups], 0
        sums, n_answered = np.zeros((len(rows), count)), np.zeros(len(rows))
        at, by_group = np.arange(len(rows)), np.zeros((len(rows), 0, together.shape[1]))
        for size in _ROUNDS:
            pairs, first = np.arange(first, first + effort * size), first + effort * size
            some = batches(rows[at], _CELLS_AT_A_TIME // (2 * len(pairs) * count * (count + 1)))
            gains = np.concatenate([self._walked(own, pairs) for own in some])
            is_answered = ~np.isnan(gains).any(axis=2, keepdims=True)
            sums[at] += np.where(is_answered, gains, 0).sum(axis=1)
            n_answered[at] += is_answered.sum(axis=(1, 2))
            by_group = np.concatenate([by_group, signs[at, None, None] * (gains @ together)], axis=1)
            goes_on = _is_close(by_group)
            if not len(at := at[goes_on]):
                break
            by_group = by_group[goes_on]
        return np.asarray(sums / np.where(n_answered > 0, n_answered, np.nan)[:, None])

    def _walked(self, rows: Ints, pairs: Ints) -> Floats:
        """Rows by pairs by players. A step to a cell that the reference has too is not asked about."""
        count, references = self.kinds.shape[1], self._order[pairs % self.n_references]
        places = np.array([np.random.default_rng(pair).permutation(count) for pair in pairs.tolist()])
        places = np.stack([places, count - 1 - places], axis=1)
        differs = self.kinds[rows, None] != self.kinds[references]
        is_new = np.take_along_axis(differs[:, :, None].repeat(2, axis=2), places.argsort()[None], axis=3)
        is_asked = is_new & (is_new.cumsum(axis=3) < is_new.sum(axis=3, keepdims=True))
        row, pair, way, step = np.nonzero(is_asked)
        mixed = np.where(places[pair, way] <= step[:, None], rows[row, None], references[pair, None])
        starts = np.tile(references, len(rows) if self.has_rest else 1)[:, None].repeat(count + 1, axis=1)
        starts[:, -1] = rows.repeat(len(pairs)) if self.has_rest else references
        sources = [rows[:, None].repeat(count + 1, axis=1), starts, np.column_stack([mixed, rows[row]])]
        own, theirs, asked = np.split(self.worth(np.vstack(sources)), [len(rows), len(rows) + len(starts)])
        levels = np.empty((*is_new.shape[:3], count + 1))
        levels[..., 0], levels[..., 1:] = theirs.reshape(-1, len(pairs), 1), own[:, None, None, None]
        levels[..., 1:][is_asked] = asked
        latest = np.maximum.accumulate(np.pad(is_new, [(0, 0)] * 3 + [(1, 0)]) * np.arange(count + 1), axis=3)
        gains = np.take_along_axis(np.diff(np.take_along_axis(levels, latest, axis=3)), places[None], axis=3)
        return np.asarray(gains.mean(axis=2) + self._luck[references])

    @cached_property
    def _order(self) -> Ints:
        return np.random.default_rng(0).permutation(self.n_references)

    @cached_property
    def _luck(self) -> Floats:
        """References by players: how much better each cell is than the references' average, all else equal.

        With it, any few references stand for all of them, and exactly so in an additive model.
        """
        count, parts = self.kinds.shape[1], []
        columns = [
            np.unique(own, return_index=True, return_inverse=True)[1:]
            for own in self.kinds[: self.n_references].T
        ]
        firsts = np.concatenate([own for own, _ in columns])
        players = np.arange(count).repeat([len(own) for own, _ in columns])
        bases = self._order[: int(np.clip(_MOST_PROBES // len(firsts), 1, _MOST_BASES))]
        for at in batches(np.arange(len(firsts)), _CELLS_AT_A_TIME // (count * len(bases))):
            sources = np.where(
                players[at, None] == np.arange(count + 1), firsts[at, None], bases[:, None, None]
            )
            parts.append(self.worth(sources.reshape(-1, count + 1)).reshape(len(bases), -1).mean(axis=0))
        levels = np.concatenate(parts)
        luck = np.column_stack([levels[players == at][inverse] for at, (_, inverse) in enumerate(columns)])
        return np.asarray(np.nan_to_num(luck - luck.mean(axis=0)))


def _is_close(by_group: Floats) -> Bools:
    """For rows by pairs by groups. A row with a walk that got no answer goes on too."""
    if by_group.shape[2] < 2:
        return np.zeros(len(by_group), dtype=bool)
    best = np.take_along_axis(
        by_group, by_group.mean(axis=1, keepdims=True).argmax(axis=2)[..., None], axis=2
    )
    leads = best - by_group
    doubt = _SURE * leads.std(axis=1, ddof=1) / np.sqrt(by_group.shape[1])
    return np.asarray(~(leads.mean(axis=1) >= doubt - 1e-9).all(axis=1))
