"""Compiled code for trees, and the way in which all such code is compiled."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from wayforward.arrays import Floats, Ints

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, *, inline: bool = True, any_order: bool = False) -> F:
    """For a function that only other compiled code calls. None allocates, so none counts references."""
    options = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    liberties = {"reassoc"} if any_order else False
    return cast(F, numba.njit(function, forceinline=inline, fastmath=liberties, **options))


def apart(function: F) -> F:
    """For a long one that several call, which would take long to compile once for each."""
    return compiled(function, inline=False)


def summing(function: F) -> F:
    """For a long one that adds up a model's own parts. Any order will do: a slack allows for rounding."""
    return compiled(function, inline=False, any_order=True)


def entry(function: F) -> F:
    """For one that Python calls. It is cached beside the source or in the user's folder, if either allows."""
    options = {"_nrt": False, "error_model": "numpy", "nogil": True}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:
        return cast(F, numba.njit(function, **options))


@compiled
def goes_left(node: Any, categories: Ints, cell: float) -> bool:
    if math.isnan(cell):
        return bool(node.default_left)
    if node.first < 0:
        return bool(cell <= node.value)
    level = math.floor(cell)
    for at in range(node.first, node.last):  # noqa: SIM110 - Numba takes no generator here.
        if categories[at] == level:
            return True
    return False


@entry
def add_trees(nodes: Any, categories: Ints, roots: Ints, outputs: Ints, inputs: Floats, sums: Floats) -> None:
    for tree in range(len(roots)):
        for row in range(len(inputs)):
            node = nodes[roots[tree]]
            while node.left >= 0:
                node = nodes[
                    node.left if goes_left(node, categories, inputs[row, node.column]) else node.right
                ]
            sums[row, outputs[tree]] += node.value


@entry
def find_turns(
    nodes: Any, categories: Ints, cells: Floats, is_sorted: bool, firsts: Ints, found: Ints
) -> int:
    """For splits on one column: whether its first cell goes left, and each (split, cell) at which that turns.

    Returns how many turns there are, of which `found` gets as many as it has room for.
    """
    count = 0
    for at in range(len(nodes)):
        node = nodes[at]
        side = goes_left(node, categories, cells[0])
        firsts[at], cell = side, 1
        if is_sorted and node.first < 0:
            high = len(cells)
            while cell < high:
                middle = (cell + high) // 2
                cell, high = (
                    (middle + 1, high)
                    if goes_left(node, categories, cells[middle]) == side
                    else (cell, middle)
                )
        while cell < len(cells):
            if goes_left(node, categories, cells[cell]) != side:
                if count < len(found):
                    found[count, 0], found[count, 1] = at, cell
                count, side = count + 1, not side
                if is_sorted and node.first < 0:
                    break
            cell += 1
    return count
