"""A bound on a sum of small trees over a box with few slots: each tree's best leaf that the box can reach.

A word holds a bit for each of a tree's leaves, best first. This bound is looser than that of terms.py, so it
takes more boxes, but a box takes a tenth of the time.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.models.structure.heads import LEAF, Trees
from wayforward.models.structure.walking import apart, compiled, goes_left
from wayforward.search.exact.boxes import ending, highest, lowest
from wayforward.search.exact.layout import Problem, Row, Rows, Work
from wayforward.search.exact.segments import Tables

_MOST_SLOTS, _MOST_LEAVES, _MOST_WORDS = 6, 64, 4_000_000
_EXACT, _UP_TO, _FROM = range(3)
_RANGE, _CORNER = range(2)


def tabulate_masks(tables: Tables) -> tuple[Ints, Ints, Floats]:
    """The leaves under each node; those open to each segment, up to it and from it; and the leaves' values.

    All are empty where this bound does not suit.
    """
    trees, sizes = tables.reading.head, [len(own.low) for own in tables.features]
    nothing = np.zeros(0, dtype=np.int64), np.zeros((3, 0, 0), dtype=np.int64), np.zeros((0, _MOST_LEAVES))
    if not isinstance(trees, Trees) or len(trees.bias) > 1:
        return nothing
    if len(sizes) > _MOST_SLOTS or sum(sizes) * len(trees.roots) > _MOST_WORDS:
        return nothing
    nodes, owner = tables.splits, trees.roots.searchsorted(np.arange(len(tables.splits)), side="right") - 1
    leaves = np.flatnonzero(nodes["left"] == LEAF)
    leaves = leaves[np.lexsort([-nodes["value"][leaves], owner[leaves]])]
    ranks = np.arange(len(leaves)) - owner[leaves].searchsorted(owner[leaves])
    if ranks.max() >= _MOST_LEAVES:
        return nothing
    under, values = np.zeros(len(nodes), dtype=np.int64), np.zeros((len(trees.roots), _MOST_LEAVES))
    under[leaves], values[owner[leaves], ranks] = 1 << ranks, nodes["value"][leaves]
    inner = np.flatnonzero(nodes["left"] != LEAF)
    while (under[inner] != (joined := under[nodes["left"][inner]] | under[nodes["right"][inner]])).any():
        under[inner] = joined
    starts, masks = np.cumsum([0, *sizes]).tolist(), np.full((3, sum(sizes), len(trees.roots)), -1)
    for at in np.flatnonzero(nodes["slot"] >= 0).tolist():
        node = nodes[at]
        ends = [
            starts[node["slot"]],
            *tables.turns[node["turn"] :][: node["n_turns"]],
            starts[node["slot"] + 1],
        ]
        for run in range(len(ends) - 1):
            masks[_EXACT, ends[run] : ends[run + 1], owner[at]] &= ~under[
                node["right" if node["starts_left"] != run % 2 else "left"]
            ]
    for start, end in pairwise(starts):
        masks[_UP_TO, start:end] = np.bitwise_or.accumulate(masks[_EXACT, start:end])
        masks[_FROM, start:end] = np.bitwise_or.accumulate(masks[_EXACT, start:end][::-1])[::-1]
    return under, masks, values


@apart
def start_masks(problem: Problem, rows: Rows, row: Row) -> None:
    """The leaves that each slot's own value leaves open, and last, those that the other columns do."""
    inputs, count = rows.inputs[row.at[0]], len(problem.roots)
    for tree in range(count):
        for slot in range(len(row.own_masks)):
            row.own_masks[slot, tree] = problem.under[problem.roots[tree]]
        for at in range(
            problem.roots[tree], problem.roots[tree + 1] if tree + 1 < count else len(problem.splits)
        ):
            node = problem.splits[at]
            if node.left >= 0:
                closed = node.right if goes_left(node, problem.categories, inputs[node.column]) else node.left
                row.own_masks[node.slot, tree] &= ~problem.under[closed]


@compiled
def forget_masks(work: Work) -> None:
    for note in work.notes:
        note.known_low = note.known_corner = -1


@compiled
def _add_candidate(
    problem: Problem, row: Row, slot: int, box: Any, candidate: int, total: Ints, kept: int
) -> None:
    """Add the leaves that a candidate leaves open to those bits of `total` that are `kept`."""
    own = row.spans[slot].own
    segment = row.candidates[ending(row, own, box.worst, candidate)].segment
    mask = row.own_masks[slot] if candidate == own else problem.masks[_EXACT, segment]
    for tree in range(len(mask)):
        total[tree] = total[tree] & kept | mask[tree]


@compiled
def _update(problem: Problem, row: Row, work: Work, slot: int) -> None:
    """A slot's masks, unless it is as it was in the last box."""
    box, note, span = work.boxes[work.state[0].depth, slot], work.notes[slot], row.spans[slot]
    ranged, pointed, is_same = (
        work.masks[_RANGE, slot],
        work.masks[_CORNER, slot],
        note.known_worst == box.worst,
    )
    if note.known_corner != note.corner or not is_same:
        _add_candidate(problem, row, slot, box, note.corner, pointed, 0)
    if (
        note.known_low != box.low
        or note.known_high != box.high
        or note.known_alive != box.alive
        or not is_same
    ):
        if problem.slots[slot].is_set or box.low == box.high:
            rest = box.alive & ~(1 << (note.corner - span.first)) if box.low < box.high else 0
            for tree in range(len(ranged)):
                ranged[tree] = pointed[tree]
            while rest:
                _add_candidate(problem, row, slot, box, span.first + lowest(rest), ranged, -1)
                rest &= rest - 1
        else:
            above = problem.masks[_FROM, row.candidates[ending(row, span.own, box.worst, box.low)].segment]
            below = problem.masks[_UP_TO, row.candidates[ending(row, span.own, box.worst, box.high)].segment]
            for tree in range(len(ranged)):
                ranged[tree] = above[tree] & below[tree] | pointed[tree]
    note.known_corner, note.known_worst = note.corner, box.worst
    note.known_low, note.known_high, note.known_alive = box.low, box.high, box.alive


@compiled
def _join(row: Row, work: Work, kind: int) -> None:
    joined, others = work.masks[kind, -1], row.own_masks[-1]
    for tree in range(len(joined)):
        joined[tree] = others[tree]
    for slot in range(len(work.notes)):
        mask = work.masks[kind, slot]
        for tree in range(len(joined)):
            joined[tree] &= mask[tree]


@compiled
def evaluate_masks(problem: Problem, row: Row, work: Work) -> None:
    for slot in range(len(work.notes)):
        _update(problem, row, work, slot)
    _join(row, work, _CORNER)
    reached, total = work.masks[_CORNER, -1], 0.0
    for tree in range(len(reached)):
        total += problem.leaves[tree, lowest(reached[tree])]
    work.outputs[0, 0] = problem.bias[0] + total
    row.at[1] += len(reached) // 8


@compiled
def bound_by_masks(problem: Problem, row: Row, work: Work, sign: float) -> float:
    """The output at best. A slot weighs as many trees as its corner keeps from their best leaf."""
    _join(row, work, _RANGE)
    best, total = work.masks[_RANGE, -1], 0.0
    for tree in range(len(best)):
        leaf = lowest(best[tree]) if sign > 0 else highest(best[tree])
        total += problem.leaves[tree, leaf]
        best[tree] = 1 << leaf
    for slot in range(len(work.notes)):
        note, mask, count = work.notes[slot], work.masks[_CORNER, slot], 0
        for tree in range(len(best)):
            count += best[tree] & mask[tree] == 0
        note.weight, note.top, note.pick = count, 0.0, note.corner
    return float(problem.bias[0] + total)
