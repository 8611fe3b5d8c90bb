"""What a model computes from its prepared inputs: sums of trees, or weights with at most one hidden layer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import ModelError

LEAF = -1
NODE = np.dtype(
    [
        *((name, "i4") for name in ("left", "right", "column", "first", "last", "slot", "turn", "n_turns")),
        *(("value", "f8"), ("mask", "i8"), ("default_left", "?"), ("starts_left", "?")),
    ],
    align=True,
)
"""`value` is a leaf's, or the greatest input that goes left. A split by category has the slice from
`first` to `last` of those that do. The search fills in the rest: which movable feature it splits, the side
that its lowest values take, and where that turns or, with a bit for each level, a mask.
"""


class UnreadableError(ModelError):
    """Why the engine cannot answer for a model, as the end of a sentence."""


class Tree(NamedTuple):
    """By node, with the root first."""

    left: Ints
    right: Ints
    column: Ints
    threshold: Floats
    default_left: Bools
    leaves: Floats
    output: int
    categories: dict[int, Sequence[int]] | None = None


@dataclass(frozen=True)
class Trees:
    """Each adds to one output."""

    nodes: Any
    categories: Ints
    roots: Ints
    outputs: Ints
    bias: Floats

    @classmethod
    def of(cls, trees: Iterable[Tree], n_outputs: int) -> Self:
        parts, categories, outputs, count = [], list[int](), [], 0
        for tree in trees:
            nodes, is_leaf = np.zeros(len(tree.left), NODE), tree.left < 0
            nodes["left"], nodes["right"] = (
                np.where(is_leaf, LEAF, side + count) for side in (tree.left, tree.right)
            )
            nodes["column"], nodes["default_left"] = tree.column * ~is_leaf, tree.default_left
            nodes["value"], nodes["first"] = np.where(is_leaf, tree.leaves, tree.threshold), -1
            for at, levels in (tree.categories or {}).items():
                nodes["first"][at], nodes["last"][at] = len(categories), len(categories) + len(levels)
                categories += sorted(levels)
            parts.append(nodes)
            outputs.append(tree.output)
            count += len(nodes)
        if not parts:
            raise UnreadableError("the model has no trees")
        roots = np.cumsum([0, *map(len, parts[:-1])])
        nodes = np.concatenate(parts).astype(NODE)  # Joining drops the alignment.
        return cls(nodes, np.array(categories, dtype=np.int64), roots, np.array(outputs), np.zeros(n_outputs))

    def __call__(self, inputs: Floats) -> Floats:
        from wayforward.models.structure.walking import add_trees  # It loads Numba.

        sums = np.tile(self.bias, (len(inputs), 1))
        add_trees(self.nodes, self.categories, self.roots, self.outputs, inputs, sums)
        return sums

    def mixed(self, weights: Floats) -> Self:
        """With one output, the weighted sum of these."""
        nodes = self.nodes.copy()
        nodes["value"] *= np.where(
            nodes["left"] == LEAF, weights[self.outputs].repeat(np.diff(self.roots, append=len(nodes))), 1
        )
        return replace(self, nodes=nodes, outputs=0 * self.outputs, bias=self.bias[None] @ weights)


@dataclass(frozen=True)
class Weights:
    """`bias + outer @ activation(inputs @ inner + inner_bias)`, where the activation is a ReLU or nothing."""

    inner: Floats
    inner_bias: Floats
    outer: Floats
    bias: Floats
    has_relu: bool

    @classmethod
    def linear(cls, coefficients: Any) -> Self:
        inner = np.atleast_2d(np.asarray(coefficients, dtype=np.float64)).T
        count = inner.shape[1]
        return cls(np.ascontiguousarray(inner), np.zeros(count), np.eye(count), np.zeros(count), False)

    @classmethod
    def network(cls, inner: Any, inner_bias: Any, outer: Any) -> Self:
        first, second, third = (
            np.array(part, dtype=np.float64, order="C") for part in (inner, inner_bias, outer)
        )
        return cls(first, second, third, np.zeros(len(third)), True)

    def __call__(self, inputs: Floats) -> Floats:
        hidden = inputs @ self.inner + self.inner_bias
        return np.asarray((hidden.clip(min=0) if self.has_relu else hidden) @ self.outer.T + self.bias)

    def mixed(self, weights: Floats) -> Self:
        return replace(self, outer=weights[None] @ self.outer, bias=self.bias[None] @ weights)


class Parsed(NamedTuple):
    """A model's last step, up to a constant in each output."""

    head: Trees | Weights
    numbers: Callable[[Any], Floats]
    """From what the step is given to the very numbers that it compares."""
    missing: float = np.nan
    """A number that it takes for missing."""
    is_float32: bool = False
    """Whether it adds up in single precision."""
