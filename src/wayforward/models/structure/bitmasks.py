"""Small trees added up without walking them, as in "QuickScorer: a Fast Algorithm to Rank Documents with
Additive Ensembles of Regression Trees". A word has a bit for each of a tree's leaves, from left to right. A
split that sends a row right clears the leaves on its left, and the row ends in the first that remains.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from wayforward.arrays import Bools, Floats, Ints
from wayforward.models.structure.heads import LEAF, Trees
from wayforward.models.structure.walking import entry, goes_left

_MOST_LEAVES, _MOST_WORDS = 64, 2_000_000


class _Masks(NamedTuple):
    """A *bin* is a stretch of one input in which no split turns. An input's last is for a missing value."""

    starts: Ints
    """By input, its first bin."""
    tops: Floats
    """By bin, its greatest value."""
    words: Ints
    """Bins by trees."""
    is_idle: Bools
    """By bin, whether it clears nothing."""
    leaves: Floats
    outputs: Ints
    bias: Floats

    def sums(self, inputs: Floats) -> Floats:
        sums = np.tile(self.bias, (len(inputs), 1))
        _add(*self[:-1], inputs, np.empty(len(self.leaves), dtype=np.int64), sums)
        return sums


def quickest(trees: Trees, width: int) -> Callable[[Floats], Floats]:
    """The same sums to the last bit. Large trees are left to be walked."""
    nodes, sizes = trees.nodes, np.diff(trees.roots, append=len(trees.nodes))
    if sizes.max() >= 2 * _MOST_LEAVES:
        return trees
    inner, owners = np.flatnonzero(nodes["left"] != LEAF), np.arange(len(sizes)).repeat(sizes)
    tops = [_tops(nodes[inner[nodes["column"][inner] == at]], trees.categories) for at in range(width)]
    starts = np.cumsum([0, *map(len, tops)])
    if starts[-1] * len(sizes) > _MOST_WORDS:
        return trees
    (left, right), count, first = (
        (nodes[side][inner] for side in ("left", "right")),
        1 + 0 * owners,
        0 * owners,
    )
    while (count[inner] != (joined := count[left] + count[right])).any():
        count[inner] = joined
    while (first[left] != first[inner]).any() or (first[right] != first[inner] + count[left]).any():
        first[left], first[right] = first[inner], first[inner] + count[left]
    leaves, is_leaf = np.zeros((len(sizes), _MOST_LEAVES)), nodes["left"] == LEAF
    leaves[owners[is_leaf], first[is_leaf]] = nodes["value"][is_leaf]
    words, kept = np.full((starts[-1], len(sizes)), -1), ~(~(-1 << count[left]) << first[left])
    _clear(nodes[inner], trees.categories, owners[inner], kept, starts, np.concatenate(tops), words)
    is_idle = np.asarray((words == -1).all(axis=1))
    return _Masks(starts, np.concatenate(tops), words, is_idle, leaves, trees.outputs, trees.bias).sums


def _tops(splits: Any, categories: Ints) -> Floats:
    by_level, largest = splits[splits["first"] >= 0], np.finfo(np.float64).max
    levels = np.concatenate([[], *(categories[one["first"] : one["last"]] for one in by_level)])
    cuts = np.append(splits["value"][splits["first"] < 0], np.nextafter([levels, levels + 1], -np.inf))
    return np.append(np.unique(cuts[cuts < largest]), [largest, np.nan])


@entry
def _clear(
    splits: Any, categories: Ints, trees: Ints, kept: Ints, starts: Ints, tops: Floats, words: Ints
) -> None:
    for at in range(len(splits)):
        node = splits[at]
        for place in range(starts[node.column], starts[node.column + 1]):
            if not goes_left(node, categories, tops[place]):
                words[place, trees[at]] &= kept[at]


@entry
def _add(
    starts: Ints,
    tops: Floats,
    words: Ints,
    is_idle: Bools,
    leaves: Floats,
    outputs: Ints,
    inputs: Floats,
    alive: Ints,
    sums: Floats,
) -> None:
    for row in range(len(inputs)):
        for tree in range(len(alive)):
            alive[tree] = -1
        for column in range(inputs.shape[1]):
            cell, low, high = inputs[row, column], starts[column], starts[column + 1] - 2
            low = high + 1 if math.isnan(cell) else low
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if tops[middle] < cell else (low, middle)
            if not is_idle[low]:
                word = words[low]
                for tree in range(len(alive)):
                    alive[tree] &= word[tree]
        for output in range(sums.shape[1]):
            total = sums[row, output]
            for tree in range(len(alive)):
                if outputs[tree] == output:
                    total += leaves[tree, trailing_zeros(alive[tree])]
            sums[row, output] = total
