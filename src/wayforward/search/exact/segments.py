"""What each value of a movable feature does to the head's inputs, found by passing values through the model's
own preprocessing. A *segment* is a run of neighbouring values that the head cannot tell apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, batches
from wayforward.errors import quoted
from wayforward.models.failures import described
from wayforward.models.fingerprint import spread_rows
from wayforward.models.structure.heads import LEAF, NODE, Trees, UnreadableError, Weights
from wayforward.models.structure.reading import Reading, read, slope_through
from wayforward.models.structure.walking import find_turns
from wayforward.models.target_model import TargetModel
from wayforward.search.exact.layout import MOST_IN_A_SET
from wayforward.tables.cells import numpy_dtype
from wayforward.tables.table import Table
from wayforward.world.world import World

MOST_LISTED = 200_000
_FEW_ENOUGH = 1_500
_MADE_UP_ROWS, _MOST_CHECKED = 512, 4_000
_FAR, _LINE_PROBES = 1e3, 40


@dataclass(frozen=True)
class Segments:
    """Of one feature. Each level is a segment. A derived number's cover the whole line, and not a grid."""

    feature: int
    low: Floats
    high: Floats
    columns: Ints
    """The head's inputs that it moves."""
    inputs: Floats
    """Segments by those columns, at each one's lowest value."""
    is_monotone: bool
    is_line: bool = False
    """Whether it is derived and feeds weights. Its three segments then stand for a box's least value, its
    corner's and its greatest, and their one input is the slope."""


@dataclass(frozen=True)
class Tables:
    reading: Reading
    features: list[Segments]
    splits: Any
    """For trees: the nodes, each with the segments at which it turns from one side to the other."""
    turns: Ints

    def fit_into(self, table: Table) -> bool:
        """Floats that are narrower than in training may round a value to the other side of a threshold."""
        for own in self.features:
            if table.is_narrowed(own.feature):
                held = numpy_dtype(table.source(table.schema.features[own.feature].columns[0]).dtype)
                with np.errstate(over="ignore"):
                    if own.is_line or any((ends.astype(held) != ends).any() for ends in (own.low, own.high)):
                        return False
        return True

    @property
    def owners(self) -> Ints:
        """For each of the head's inputs, its place in `features`, or -1."""
        owners = np.full(self.reading.width, -1)
        for slot, own in enumerate(self.features):
            owners[own.columns] = slot
        return owners


def tabulate(world: World, target_model: TargetModel, training: Table | None = None) -> Tables:
    """Read the model, and hold what was read against it. The tables rest on no training row."""
    made_up = spread_rows(world.schema, _MADE_UP_ROWS)(np.arange(_MADE_UP_ROWS))
    # A cell with a special code cannot be set to anything else.
    is_open = ~np.isnan(Table(world.schema, made_up).values[:, world.movable]).any(axis=1)
    made_up = made_up[is_open] if is_open.any() else made_up
    base, reading = Table(world.schema, made_up), read(target_model, made_up)
    try:
        tables = _Prober(world, reading, base).tables()
        for table, values in [(base, _either_side(tables, base))] + (
            [] if training is None else [(training, training.values[:_MOST_CHECKED])]
        ):
            _check(tables, target_model, table, values)
    except UnreadableError:
        raise
    except Exception as error:  # It is the user's preprocessing, on values that it may never have met.
        raise UnreadableError(f"probing the model raised {described(error)}".removesuffix(".")) from error
    return tables


def _either_side(tables: Tables, base: Table) -> Floats:
    """Mixtures in which each end of each segment appears, and so both sides of every threshold."""
    is_trees, rng = isinstance(tables.reading.head, Trees), np.random.default_rng(0)
    ends = [np.append(own.low, own.high) for own in tables.features]
    count = max([_MADE_UP_ROWS, *map(len, ends if is_trees else ())])
    values = base.values[np.arange(count) % len(base)]
    for own, cells in zip(tables.features, ends, strict=True):
        feature = base.schema.features[own.feature]
        cells = cells[np.isin(cells, feature.named_codes) if feature.has_levels else np.isfinite(cells)]
        if len(cells):
            values[:, own.feature] = np.resize(rng.permutation(cells), count)
    return values


def _check(tables: Tables, target_model: TargetModel, table: Table, values: Floats) -> None:
    """The inputs of each row are rebuilt from the segments, as the search will take them to be."""
    reading = tables.reading
    for at in batches(np.arange(len(values)), reading.rows_at_a_time):
        frame = table.for_model(at % len(table), values[at])
        inputs = reading.as_read(reading.numbers(frame)).copy()
        for own in tables.features:
            cells, feature = values[at, own.feature], table.schema.features[own.feature]
            segments = own.low.searchsorted(cells, side="right") - 1
            is_end = (cells == own.low[segments]) | (cells == own.high[segments])
            if own.is_monotone and isinstance(reading.head, Trees) and not reading.may_turn:
                is_end |= (own.low[segments] < cells) & (cells < own.high[segments])
            rows = np.flatnonzero(np.isin(cells, feature.named_codes) if feature.has_levels else is_end)
            inputs[np.ix_(rows, own.columns)] = own.inputs[segments[rows]]
        scores, _ = target_model.score(lambda some, frame=frame: frame.take(some), len(at))  # type: ignore[misc]
        if (wrong := ~reading.agrees(reading.levels(reading.head(inputs)), scores)).any():
            raise UnreadableError(
                f"what was read differs from the model on {wrong.sum():,} of {len(at):,} test rows"
            )


class _Prober:
    def __init__(self, world: World, reading: Reading, base: Table) -> None:
        self._world, self._reading, self._base = world, reading, base
        self._start = reading.numbers(base.unchanged(np.arange(1)))[0]
        self._trees = reading.head if isinstance(reading.head, Trees) else None
        self._splits = nodes = np.zeros(0, NODE) if self._trees is None else self._trees.nodes.copy()
        self._splits["slot"] = -1
        inner = np.flatnonzero(nodes["left"] != LEAF)
        self._inner = inner[np.argsort(nodes["column"][inner], kind="stable")]
        self._first = nodes["column"][self._inner].searchsorted(np.arange(reading.width + 1))
        self._turns: list[Ints] = []

    def tables(self) -> Tables:
        world, features = self._world, list[Segments]()
        for feature in world.movable:
            points, columns, numbers = self._probed(feature)
            if len(columns) and any(np.isin(columns, other.columns).any() for other in features):
                raise UnreadableError("the model's preprocessing mixes columns")
            if len(columns) and feature in world.limits.formulas and self._trees is None:
                features.append(self._line(feature, points, columns, numbers))
            elif len(columns) or feature not in world.limits.formulas:
                features.append(
                    self._segments(feature, points, columns, self._reading.as_read(numbers), features)
                )
        turns = np.concatenate([np.zeros(0, dtype=np.int64), *self._turns])
        return Tables(self._reading, features, self._splits, turns)

    def _passed(self, feature: int, points: Floats, columns: Ints | None = None) -> tuple[Ints, Floats]:
        """The head's inputs that these values move, and what they become."""
        parts = []
        for at in batches(np.arange(len(points)), self._reading.rows_at_a_time):
            values = self._base.values[0 * at]
            values[:, feature] = points[at]
            numbers = self._reading.numbers(self._base.for_model(0 * at, values))
            moved = ((numbers != self._start) & ~(np.isnan(numbers) & np.isnan(self._start))).any(axis=0)
            parts.append((own := np.flatnonzero(moved) if columns is None else columns, numbers[:, own]))
        columns = np.unique(np.concatenate([own for own, _ in parts]))
        table, row = np.tile(self._start[columns], (len(points), 1)), 0
        for own, numbers in parts:
            table[row : row + len(numbers), columns.searchsorted(own)] = numbers
            row += len(numbers)
        return columns, table

    def _probed(self, at: int) -> tuple[Floats, Ints, Floats]:
        """Values between which nothing turns unseen, and what they do."""
        world, feature = self._world, self._world.schema.features[at]
        if np.isnan(self._base.values[0, at]):
            raise UnreadableError(f"no value of {quoted(feature.name)} could be tried")
        if feature.has_levels:
            if at in world.limits.formulas:
                raise UnreadableError(f"{quoted(feature.name)} is derived, and is no number")
            named = np.union1d(feature.named_codes, feature.unseen)
            try:  # A row may begin at one that no plan leads to.
                columns, numbers = self._passed(at, named)
            except Exception:
                columns, numbers = self._passed(at, named := feature.named_codes)
            levels = np.arange(len(feature.levels), dtype=np.float64)
            return levels, columns, numbers[named.searchsorted(levels).clip(max=len(named) - 1)]
        if at in world.limits.formulas:
            reach = _FAR * (feature.high - feature.low + abs(feature.mean))
            if self._trees is None and not self._reading.may_turn_with(feature.name):
                shares = np.geomspace(1e-6, 1, _LINE_PROBES)
                points = feature.mean + reach * np.append(-shares[::-1], shares)
                points = np.rint(points) if feature.whole else points
                return points, *self._passed(at, points)
            ends = _ordered(np.array([feature.low - reach, feature.high + reach]).view(np.int64))
            return self._bisected(at, ends, lambda keys: _ordered(keys).view(np.float64))
        # A row may begin outside the range, and then stop short of it.
        low, high = min(world.low[at], feature.low), max(world.high[at], feature.high)
        spare = (high - low) / 2
        try:
            return self._on_the_grid(at, max(low - spare, 0) if low >= 0 else low - spare, high + spare)
        except Exception:
            return self._on_the_grid(at, low, high)

    def _on_the_grid(self, at: int, low: float, high: float) -> tuple[Floats, Ints, Floats]:
        grid, own = self._world.grid, np.array([at])
        first, last = grid.ceiling(own, np.array([low]))[0], grid.floor(own, np.array([high]))[0]
        last = max(first, last)

        def value(indices: Any) -> Floats:
            return grid.value(own.repeat(len(indices)), indices.astype(np.float64))

        is_cut = self._trees is not None and not self._reading.may_turn and not self._reading.steps
        if last - first >= (_FEW_ENOUGH if is_cut else MOST_LISTED):
            return self._bisected(at, np.array([first, last], dtype=np.int64), value)
        points = value(np.arange(first, last + 1))
        points = points[np.isfinite(points)] if np.isfinite(points).any() else np.array([low])
        return points, *self._passed(at, points)

    def _bisected(self, at: int, ends: Ints, value: Callable[[Ints], Floats]) -> tuple[Floats, Ints, Floats]:
        """The two neighbours that each threshold lies between, all found at once."""
        name = quoted(self._world.schema.features[at].name)
        columns, both = self._passed(at, value(ends))
        may_turn = self._reading.may_turn_with(str(self._world.names[at]))
        if not len(columns) and not may_turn:
            return value(ends), columns, both
        if self._trees is None or may_turn or np.isnan(both).any():
            raise UnreadableError(f"{name} has too many values to list")
        nodes = [
            self._splits[self._inner[self._first[column] : self._first[column + 1]]] for column in columns
        ]
        if any((own["first"] >= 0).any() for own in nodes):
            raise UnreadableError(f"{name} is split as a category, and has too many values to list")
        missing = [np.nextafter(self._reading.parsed.missing, -np.inf), self._reading.parsed.missing]
        cuts = [np.unique(np.append(own["value"], missing)) for own in nodes]
        which, thresholds = np.arange(len(cuts)).repeat(list(map(len, cuts))), np.concatenate(cuts)
        is_crossed = (both[0, which] <= thresholds) != (both[1, which] <= thresholds)
        which, thresholds = which[is_crossed], thresholds[is_crossed]
        low, high = np.full(len(which), ends[0]), np.full(len(which), ends[1])
        while (low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            tried, inverse = np.unique(middle, return_inverse=True)
            cells = self._passed(at, value(tried), columns)[1][inverse, which]
            is_same = (cells <= thresholds) == (both[0, which] <= thresholds)
            low, high = np.where(is_same, middle, low), np.where(is_same, high, middle)
        points = value(np.unique(np.concatenate([ends, low, high])))
        return points, *self._passed(at, points, columns)

    def _line(self, at: int, points: Floats, columns: Ints, inputs: Floats) -> Segments:
        if (slope := slope_through(points, inputs)) is None:
            name = quoted(self._world.names[at])
            raise UnreadableError(f"{name} is derived, and the model's preprocessing does more than scale it")
        ends = np.array([[-np.inf, -np.inf, np.inf], [-np.inf, np.inf, np.inf]])
        return Segments(at, ends[0], ends[1], columns, np.full((3, 1), slope), False, is_line=True)

    def _segments(
        self, at: int, points: Floats, columns: Ints, inputs: Floats, earlier: list[Segments]
    ) -> Segments:
        feature, steps = self._world.schema.features[at], np.diff(inputs, axis=0)
        is_sorted: Bools = np.asarray((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))
        starts = np.full(len(points), feature.has_levels)
        starts[0] = True
        if isinstance(self._reading.head, Weights):
            if not np.isfinite(inputs).all():
                raise UnreadableError(
                    f"the model's preprocessing has no value for some of {quoted(feature.name)}"
                )
            starts[1:] |= (steps != 0).any(axis=1)
        else:
            found = [
                self._turning(column, inputs[:, place], is_sorted[place])
                for place, column in enumerate(columns)
            ]
            for _, turns in found:
                starts[turns[:, 1]] = True
            for nodes, turns in found:
                self._note(nodes, turns, starts.cumsum() - 1, feature.has_levels, earlier)
        low, high = points[starts], points[np.append(starts[1:], True)]
        if at in self._world.limits.formulas:
            low[0], high[-1] = -np.inf, np.inf
        return Segments(at, low, high, columns, inputs[starts], bool(is_sorted.all()))

    def _turning(self, column: int, cells: Floats, is_sorted: bool) -> tuple[Ints, Ints]:
        """The splits on a column, and each (split among them, point) at which one turns."""
        assert self._trees is not None
        nodes = self._inner[self._first[column] : self._first[column + 1]]
        own, firsts, count = self._trees.nodes[nodes], np.zeros(len(nodes), dtype=np.int64), 2 * len(nodes)
        for _ in range(2):
            turns = np.zeros((count, 2), dtype=np.int64)
            count = find_turns(own, self._trees.categories, cells.copy(), bool(is_sorted), firsts, turns)
            if count <= len(turns):
                break
        self._splits["starts_left"][nodes] = firsts
        return nodes, turns[:count]

    def _note(
        self, nodes: Ints, turns: Ints, segments: Ints, has_levels: bool, earlier: list[Segments]
    ) -> None:
        splits, counts = self._splits, np.bincount(turns[:, 0], minlength=len(nodes))
        splits["slot"][nodes], splits["n_turns"][nodes] = len(earlier), counts
        splits["turn"][nodes] = sum(map(len, self._turns)) + counts.cumsum() - counts
        self._turns.append(sum(len(one.low) for one in earlier) + segments[turns[:, 1]])
        if has_levels and len(segments) <= MOST_IN_A_SET:
            masks = -splits["starts_left"][nodes].astype(np.int64)
            np.bitwise_xor.at(masks, turns[:, 0], -1 << turns[:, 1])
            splits["mask"][nodes] = masks


def _ordered(bits: Ints) -> Ints:
    """Between the bits of floats and whole numbers in the same order, either way."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
