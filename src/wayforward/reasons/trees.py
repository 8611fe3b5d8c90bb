"""Interventional Shapley values of a sum of trees, exactly, as in "From local explanations to global
understanding with explainable AI for trees". It goes leaf by leaf, so that references which miss a leaf in
the same way are counted once.
"""

from typing import Any

import numpy as np
from scipy.special import beta

from wayforward.arrays import Floats, Ints
from wayforward.models.structure.heads import LEAF, Trees
from wayforward.models.structure.walking import compiled, entry, goes_left

MOST_PLAYERS = 62
"""On one path."""
_BUCKETS = 1024


def depth_of(trees: Trees) -> int:
    level, depth = trees.roots, 0
    while len(level := level[trees.nodes["left"][level] != LEAF]):
        level, depth = np.append(trees.nodes["left"][level], trees.nodes["right"][level]), depth + 1
    return depth


def shapley(trees: Trees, owners: Ints, n_players: int, rows: Floats, reference: Floats) -> Floats:
    """Rows by players. `owners` has each input's player, and the two tables hold inputs."""
    depth, both = depth_of(trees) + 1, np.ascontiguousarray(np.vstack([reference, rows]).T)
    counts = np.arange(MOST_PLAYERS + 2.0)
    # Of all orders, the share in which a player comes after `a` others, and before `b` more.
    shares = beta(counts[:, None] + 1, counts + 1)
    values = np.zeros((len(rows), n_players))
    shapes = (depth, both.shape[1]), (4, depth + 1), (2, len(reference)), _BUCKETS
    misses, path, kinds, buckets = (np.zeros(shape, dtype=np.int64) for shape in shapes)
    _add(
        trees.nodes, trees.categories, trees.roots, owners, both, shares, misses, path, kinds, buckets, values
    )
    return values / len(reference)


@compiled
def _count(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


@compiled
def _credit(
    value: float, misses: Ints, players: Ints, shares: Floats, kinds: Ints, buckets: Ints, values: Floats
) -> None:
    """A mixture reaches the leaf if it has the row's value wherever the reference misses, and the reverse."""
    n_references, n_kinds = len(misses) - len(values), 0
    for at in range(n_references):
        bucket = misses[at] % _BUCKETS
        if buckets[bucket] >= n_kinds or kinds[0, buckets[bucket]] != misses[at]:
            buckets[bucket], kinds[0, n_kinds], kinds[1, n_kinds] = n_kinds, misses[at], 0
            n_kinds += 1
        kinds[1, buckets[bucket]] += 1
    for row in range(len(values)):
        own, lost = misses[n_references + row], 0.0
        n_own = _count(own)
        for kind in range(n_kinds):
            if kinds[0, kind] & own == 0:
                theirs, weight = kinds[0, kind], value * kinds[1, kind]
                n_theirs, place = _count(theirs), 0
                lost += weight * shares[n_theirs, n_own - 1] if n_own else 0.0
                while theirs:
                    if theirs & 1:
                        values[row, players[place]] += weight * shares[n_theirs - 1, n_own]
                    theirs, place = theirs >> 1, place + 1
        place = 0
        while own and lost != 0:
            if own & 1:
                values[row, players[place]] -= lost
            own, place = own >> 1, place + 1


@entry
def _add(
    nodes: Any,
    categories: Ints,
    roots: Ints,
    owners: Ints,
    cells: Floats,
    shares: Floats,
    misses: Ints,
    path: Ints,
    kinds: Ints,
    buckets: Ints,
    values: Floats,
) -> None:
    """By depth, `misses` has a bit for each player on the path whose splits send a row another way."""
    at, visits, n_players, players = path[0], path[1], path[2], path[3]
    for root in roots:
        depth, at[0], visits[0], n_players[0] = 0, root, 0, 0
        while depth >= 0:
            node = nodes[at[depth]]
            if node.left < 0:
                _credit(node.value, misses[depth], players, shares, kinds, buckets, values)
            if node.left < 0 or visits[depth] == 2:
                depth -= 1
                continue
            is_left, place = visits[depth] == 0, 0
            while place < n_players[depth] and players[place] != owners[node.column]:
                place += 1
            players[place], visits[depth] = owners[node.column], visits[depth] + 1
            for row in range(cells.shape[1]):
                is_astray = goes_left(node, categories, cells[node.column, row]) != is_left
                misses[depth + 1, row] = misses[depth, row] | is_astray << place
            depth += 1
            at[depth], visits[depth] = node.left if is_left else node.right, 0
            n_players[depth] = max(n_players[depth - 1], place + 1)
