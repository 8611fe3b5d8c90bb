"""The arrays that the compiled search works on. Python makes them all, and the search checks their sizes.

A *slot* is a feature that can move. For one row, a slot's *candidates* are the values worth trying, in order,
the row's own among them. A *box* holds, for each slot, a range of candidates or a set of them. Its *corner*
is its cheapest point.
"""

from typing import Any, NamedTuple

import numpy as np

from wayforward.arrays import Bools, Floats, Ints

MOST_IN_A_SET = 62
TIE = 1e-9


def _record(**fields: str) -> np.dtype[Any]:
    return np.dtype([(name, kind) for kind, names in fields.items() for name in names.split()], align=True)


SLOT = _record(
    f8="weight window",
    i8="feature first end segment n_segments levels column",
    b1="is_set is_category is_derived is_line merges",
)
"""Its entries, its segments, its levels' place in `Rows.open`, and the head's input if it has just one.
If it `merges`, a value in the row's own segment is not worth trying."""
ENTRY = _record(f8="low high input", i8="segment")
"""A run of values on the grid, of which the one nearest to the row stands for all."""
IMPLICATION = _record(f8="rate", i8="when when_sign then then_sign")
INSTRUCTION = _record(f8="value", i8="operation first second third")
CHECK = _record(i8="register kind slot")
"""Something that a plan must meet, with the instruction that says whether it does."""
REQUIRE, POLICY, DERIVED = range(3)

CELL = _record(f8="value below above least most")
"""A row's own value, its neighbours on the grid, and its bounds."""
AIM = _record(f8="low high slack ceiling", i8="most_actions assumed")
"""The levels that are a yes, a cost to stay under, and what to take a near tie for until it is asked."""
FORMULA = _record(f8="start before offset least most", b1="rounds")
ANSWER = _record(f8="cost floor level", i8="n_ties", b1="is_complete")
TIED = _record(i8="key answer")
NO, YES, UNASKED = range(3)

CANDIDATE = _record(f8="value cost input", i4="segment far seen")
"""`far` is the last candidate in its window, and `seen` the segment that the trees are planted for."""
SPAN = _record(i8="first last own open worst")
BOX = _record(i8="alive", i4="low high worst")
"""`worst` is the candidate that a plan is taken to go on towards, as far as its window lets it."""
CONDITION = _record(i8="alive", i4="slot low high parent")
TERM = _record(f8="delta", i8="key", i4="first count output")
BRANCH = _record(f8="cost reference", i4="node path actions")
SHARE = _record(f8="delta", i8="alive", i4="slot low high output", b1="is_held")
NOTE = _record(
    f8="weight best top",
    i8="corner pick first end known_corner known_low known_high known_alive known_worst",
    b1="is_counted",
)
"""What one node of the search has found out about a slot, and what its masks are known for."""
POINT = _record(f8="gain cost", i8="candidate")
STATE = _record(
    f8="limit spent low high slack level",
    i8="depth actions most_actions want policy n_shares stamp",
    b1="is_priced asks is_unbounded",
)


class Problem(NamedTuple):
    """What is the same for every row."""

    slots: Any
    entries: Any
    implications: Any
    program: Any
    recodings: Floats
    checks: Any
    reads: Bools
    """Checks by slots."""
    wanted: Bools
    is_softmax: bool
    bias: Floats
    splits: Any
    categories: Ints
    turns: Ints
    roots: Ints
    outputs: Ints
    under: Ints
    masks: Ints
    leaves: Floats
    inner: Floats
    inner_bias: Floats
    outer: Floats
    has_relu: bool
    owners: Ints
    shifts: Floats
    """Segments by hidden units, for the slots that move several inputs."""


class Rows(NamedTuple):
    values: Floats
    inputs: Floats
    cells: Any
    open: Bools
    formulas: Any
    aims: Any
    answers: Any
    plans: Floats
    """Rows by slots: the best plan's values."""
    ties: Any
    tied_values: Floats


class Row(NamedTuple):
    """The row in hand."""

    at: Ints
    """Its position, the work done on it, whether a table ran out of room, and how many noes it has met."""
    spans: Any
    candidates: Any
    ends: Any
    """For each segment, the last candidate that is in it or before it."""
    own_masks: Ints
    hidden: Floats
    """Rows of hidden units: what each slot's own value adds, and last, their sum."""
    registers: Floats
    noes: Ints
    """Points of windows that turned out to be a no, and last, whether the policy said so."""


class Work(NamedTuple):
    """One search through boxes. Arrays by depth hold what a node leaves to its children."""

    state: Any
    boxes: Any
    waiting: Any
    is_waiting: Bools
    notes: Any
    outputs: Floats
    """At the corner, and at best."""
    gains: Floats
    points: Any
    tables: Floats
    bases: Floats
    steps: Floats
    lists: Ints
    n_terms: Ints
    live: Any
    terms: Any
    conditions: Any
    shares: Any
    buckets: Ints
    paths: Any
    branches: Any
    masks: Ints
    units: Floats
    """By hidden unit: at the corner, the least and the most, a slope, scratch, and each slot's spread."""
