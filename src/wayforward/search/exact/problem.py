"""The rules in force and some rows, as the arrays that the compiled search takes."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import quoted
from wayforward.models.structure.heads import Trees, UnreadableError, Weights
from wayforward.rules.expressions.evaluation import Cells, Term
from wayforward.search.exact import layout
from wayforward.search.exact.conditions import OPERATIONS
from wayforward.search.exact.layout import Problem, Row, Rows, Work
from wayforward.search.exact.segments import Segments, Tables
from wayforward.search.exact.units import N_SCRATCH
from wayforward.tables.noise import differs
from wayforward.world.state import RowBounds
from wayforward.world.world import World

_MOST_SPELLED_OUT = 60_000
_MOST_TERMS = 1_000_000
_MOST_TIES = 256
_MOST_NOES = 64
_MOST_DEPTH = 2_000
_MIRRORED = {">": "<", ">=": "<="}


class _Program:
    """Expressions as instructions, each of which fills the register of its own number."""

    def __init__(self, world: World, slots: dict[int, int]) -> None:
        self._world, self._slots = world, slots
        self.instructions: dict[tuple[float, int, int, int, int], int] = {}
        self.recodings: list[float] = []
        self.derived = [
            at for at in world.effects.order if at in world.limits.formulas and at in world.movable
        ]

    def _add(
        self, operation: str, first: int = 0, second: int | None = None, third: int = 0, value: float = 0.0
    ) -> int:
        key = value, OPERATIONS.index(operation), first, first if second is None else second, third
        return self.instructions.setdefault(key, len(self.instructions))

    def cell(self, feature: int) -> int:
        if feature in self.derived:
            return self._add(
                "derived",
                self.register(self._world.limits.formulas[feature].term),
                self.derived.index(feature),
            )
        return (
            self._add("slot", self._slots[feature]) if feature in self._slots else self._add("old", feature)
        )

    def register(self, term: Term) -> int:
        if not term.parts:
            if term.form == "number":
                return self._add("number", value=float(term.value))
            return self.cell(int(term.value)) if term.form == "column" else self._add("old", int(term.value))
        form, parts = term.form, [self.register(part) for part in term.parts]
        if form == "level":
            self.recodings += term.codes
            return self._add(form, parts[0], len(self.recodings) - len(term.codes), len(term.codes))
        if form in _MIRRORED:
            return self._add(_MIRRORED[form], parts[1], parts[0])
        if form in ("is", "!="):
            same = self._add("==", parts[0], parts[1])
            return same if form == "is" else self._add("not", same)
        if form == "if":
            return self._add(form, parts[0], parts[1], parts[2])
        if len(parts) == 1:
            return parts[0] if form in ("and", "or") else self._add(form, parts[0])
        operators = form.split() if " " in form else [form] * (len(parts) - 1)
        return reduce(
            lambda left, step: self._add(step[0], left, step[1]),
            zip(operators, parts[1:], strict=True),
            parts[0],
        )

    def levers_under(self, features: Sequence[int]) -> set[int]:
        """The features that can be set, and move any of these."""
        moves = np.asarray(self._world.effects.moves[:, list(features)].any(axis=1))
        return {at for at in self._slots if moves[at] and at not in self.derived}


def _records(dtype: Any, rows: Sequence[dict[str, Any]]) -> Any:
    return np.array([tuple(row.get(name, 0) for name in dtype.names) for row in rows], dtype=dtype)


def build(world: World, tables: Tables, masks: tuple[Ints, Ints, Floats]) -> Problem:
    """`world` may have a request's own rules, under which no more can move than under the fitted ones."""
    limits, head = world.limits, tables.reading.head
    if world.has_order:
        raise UnreadableError("a plan has effects or named actions, so its order matters")
    slots = {own.feature: at for at, own in enumerate(tables.features)}
    program = _Program(world, slots)
    checks = [(program.cell(at), layout.DERIVED, slots.get(at, -1), [at]) for at in program.derived]
    checks += [(program.register(one.term), layout.REQUIRE, -1, one.inputs) for one in limits.conditions]
    if limits.policy:
        whole = Term("and", tuple(one.term for one in limits.policy))
        checks.append((program.register(whole), layout.POLICY, -1, whole.reads()))
    related = [at for rule in limits.implications for at in (rule.when, rule.then)]
    for at in limits.formulas.keys() & {*related, *limits.listed, *limits.codes} & set(program.derived):
        raise UnreadableError(
            f"{quoted(world.names[at])} is derived, and has a list, a code or an implication"
        )
    reads = [program.levers_under(features) for *_, features in checks]
    spelled_out = set[int]().union(*reads, (rule.then for rule in limits.implications if rule.per_unit))
    entries = [_entries(world, own, own.feature in spelled_out) for own in tables.features]
    implications = [
        {
            "rate": rule.per_unit or 0,
            "when": slots[rule.when],
            "when_sign": rule.when_sign,
            "then": slots.get(rule.then, -1),
            "then_sign": rule.then_sign,
        }
        for rule in limits.implications
        if rule.when in slots
    ]
    table = _slots(world, tables, entries, spelled_out | {rule.then for rule in limits.implications})
    for own, first in zip(entries, table["segment"], strict=True):
        own["segment"] += first
    trees = head if isinstance(head, Trees) else None
    weights = head if isinstance(head, Weights) else Weights.linear(np.zeros((0, 0)))
    nothing, wanted = np.zeros(0, dtype=np.int64), tables.reading.wanted
    shifts = [np.zeros((0, len(weights.inner_bias)))]
    for own in () if trees else tables.features:
        shifts.append(
            np.zeros((len(own.low), shifts[0].shape[1]))
            if len(own.columns) == 1
            else own.inputs @ weights.inner[own.columns]
        )
    return Problem(
        slots=table,
        entries=np.concatenate([np.zeros(0, layout.ENTRY), *entries]),
        implications=_records(layout.IMPLICATION, implications),
        program=np.array([*program.instructions], dtype=layout.INSTRUCTION),
        recodings=np.array(program.recodings, dtype=np.float64),
        checks=np.array([check[:3] for check in checks], dtype=layout.CHECK),
        reads=np.array([[at in own for at in slots] for own in reads], dtype=bool).reshape(
            len(checks), len(slots)
        ),
        wanted=np.ones(1, dtype=bool) if wanted is None else wanted,
        is_softmax=tables.reading.is_softmax,
        bias=head.bias,
        splits=tables.splits,
        categories=trees.categories if trees else nothing,
        turns=tables.turns,
        roots=trees.roots if trees else nothing,
        outputs=trees.outputs if trees else nothing,
        under=masks[0],
        masks=masks[1],
        leaves=masks[2],
        inner=weights.inner,
        inner_bias=weights.inner_bias,
        outer=weights.outer,
        has_relu=weights.has_relu,
        owners=tables.owners,
        shifts=np.vstack(shifts),
    )


def _entries(world: World, own: Segments, is_spelled_out: bool) -> Any:
    """A condition can tell a segment's values apart, so where one reads them, each is an entry."""
    at, grid, low, high = own.feature, world.grid, own.low, own.high
    segments = np.arange(len(low))
    if not world.has_levels[at] and at not in world.limits.formulas:
        if is_spelled_out or at in world.limits.listed:
            ends = (
                max(low[0], world.limits.listed.get(at, low)[0]),
                min(high[-1], world.limits.listed.get(at, high)[-1]),
            )
            low = high = grid.few_between(at, *ends, _MOST_SPELLED_OUT)
            if not len(low) and at not in world.limits.listed:
                raise UnreadableError(
                    f"a rule relates {quoted(world.names[at])} to others, and it has too many values to list"
                )
            segments = own.low.searchsorted(low, side="right") - 1
        each = np.full(len(low), at)
        first, last = (
            grid.past_codes(each, grid.ceiling(each, low), 1),
            grid.past_codes(each, grid.floor(each, high), -1),
        )
        low, high, segments = (
            grid.value(each, first)[first <= last],
            grid.value(each, last)[first <= last],
            segments[first <= last],
        )
        if not len(low):
            low, high, segments = np.array([np.inf]), np.array([-np.inf]), np.zeros(1, dtype=np.int64)
    entries = np.zeros(len(low), layout.ENTRY)
    entries["low"], entries["high"], entries["segment"] = low, high, segments
    entries["input"] = own.inputs[segments, 0] if len(own.columns) else 0
    return entries


def _slots(world: World, tables: Tables, entries: list[Any], kept_apart: set[int]) -> Any:
    rows, first, segment, levels = [], 0, 0, 0
    for own, listed in zip(tables.features, entries, strict=True):
        at, has_levels = own.feature, world.has_levels[own.feature]
        is_derived = at in world.limits.formulas
        rows.append(
            {
                "weight": world.limits.weights[at] / (1 if world.is_category[at] else world.sd[at]),
                "window": world.limits.overshoot[at] * (not is_derived),
                "feature": at,
                "first": first,
                "end": first + len(listed),
                "segment": segment,
                "n_segments": len(own.low),
                "levels": levels if has_levels else -1,
                "column": own.columns[0] if len(own.columns) == 1 else -1,
                "is_set": has_levels and len(own.low) <= layout.MOST_IN_A_SET,
                "is_category": world.is_category[at],
                "is_derived": is_derived,
                "is_line": own.is_line,
                "merges": own.is_monotone and not tables.reading.may_turn and at not in kept_apart,
            }
        )
        first, segment, levels = first + len(listed), segment + len(own.low), levels + world.n_levels[at]
    return _records(layout.SLOT, rows)


def rows_for(
    world: World, problem: Problem, row_bounds: RowBounds, at: Ints, inputs: Floats
) -> tuple[Rows, Bools]:
    """Also which of the rows the tables cover. Their aims are left to fill in."""
    slots, grid, values, count = problem.slots, world.grid, row_bounds.origin[at], len(at)
    features = np.broadcast_to(slots["feature"], (count, len(slots)))
    cells, own = np.zeros(features.shape, layout.CELL), values[:, slots["feature"]]
    cells["value"] = own
    for name, way, beside in (("above", 1, grid.floor), ("below", -1, grid.ceiling)):
        indices = beside(features, own) + way
        indices += way * ~differs(grid.value(features, indices), own)
        cells[name] = grid.value(features, grid.past_codes(features, indices, way))
    for name, way, ends in (("least", 1, row_bounds.first), ("most", -1, row_bounds.last)):
        indices = grid.past_codes(features, ends[at][:, slots["feature"]], way)
        cells[name] = np.where(world.usable[features], grid.value(features, indices), way * np.inf)
    entries, is_number = (
        problem.entries,
        (slots["levels"] < 0) & ~slots["is_derived"] & world.usable[slots["feature"]],
    )
    covered, is_covered = (
        (entries["low"][slots["first"]], entries["high"][slots["end"] - 1]),
        np.ones(count, dtype=bool),
    )
    for low, high in (
        (cells["least"], np.minimum(cells["most"], cells["below"])),
        (np.maximum(cells["least"], cells["above"]), cells["most"]),
    ):
        is_covered &= ~(is_number & (low <= high) & ((low < covered[0]) | (high > covered[1]))).any(axis=1)
    start, each = world.start(row_bounds, at), np.arange(count)
    levels = [
        world.levels(start, each, feature) & world.usable[feature]
        for feature in slots["feature"][slots["levels"] >= 0].tolist()
    ]
    derived = _Program(world, {}).derived if world.limits.formulas else []
    formulas = np.zeros((count, len(derived)), layout.FORMULA)
    for place, feature in enumerate(derived):
        formula, table = world.limits.formulas[feature], formulas[:, place]
        before = formula.term.with_error(Cells.of(values, values))
        table["start"], table["before"] = values[:, feature], before.value
        table["offset"], table["rounds"] = formula.offset_and_rounding(values[:, feature], before)
        table["least"], table["most"] = (bound[at, feature] for bound in row_bounds.acceptable)
        is_covered &= ~np.isnan(before.value + values[:, feature])
    for (
        condition
    ) in world.limits.conditions:  # Of a cell that is unknown, it may hold for as long as that stays.
        is_covered &= ~np.isnan(values[:, condition.term.reads("old")]).any(axis=1)
    rows = Rows(
        values=values,
        inputs=inputs,
        cells=cells,
        open=np.ascontiguousarray(np.hstack([np.zeros((count, 0), dtype=bool), *levels])),
        formulas=formulas,
        aims=np.zeros(count, layout.AIM),
        answers=np.zeros(count, layout.ANSWER),
        plans=np.zeros((count, len(slots))),
        ties=np.empty((count, _MOST_TIES), layout.TIED),
        tied_values=np.empty((count, _MOST_TIES, len(slots))),
    )
    return rows, is_covered


def workspace(problem: Problem) -> tuple[Row, Work, Work]:
    """For one thread. Most of it is never touched, and so takes no memory."""
    slots, has_terms, n_units = (
        problem.slots,
        len(problem.roots) > len(problem.leaves),
        len(problem.inner_bias),
    )
    sizes, n_outputs = slots["end"] - slots["first"], len(problem.bias)
    count = int(sizes.sum()) + 4 * len(slots) + 1
    depth = min(int(4 * np.where(slots["is_set"], sizes, np.log2(sizes) + 3).sum()) + 20, _MOST_DEPTH)
    n_terms = min(4 * len(problem.splits), _MOST_TERMS) * has_terms
    n_conditions = 6 * n_terms + len(slots)
    largest = 4 * int(np.diff(problem.roots, append=len(problem.splits)).max(initial=0)) + 64
    row = Row(
        at=np.zeros(4, dtype=np.int64),
        spans=np.zeros(len(slots), layout.SPAN),
        candidates=np.empty(count, layout.CANDIDATE),
        ends=np.empty(int(slots["n_segments"].sum()) * has_terms, dtype=np.int32),
        own_masks=np.empty((len(slots) + 1, len(problem.leaves)), dtype=np.int64),
        hidden=np.empty((len(slots) + 1, n_units)),
        registers=np.empty((len(problem.program), 2)),
        noes=np.empty((_MOST_NOES, len(slots) + 1), dtype=np.int64),
    )

    def work() -> Work:
        return Work(
            state=np.zeros(1, layout.STATE),
            boxes=np.empty((depth, len(slots)), layout.BOX),
            waiting=np.empty((depth, len(slots)), layout.BOX),
            is_waiting=np.zeros(depth, dtype=bool),
            notes=np.zeros(len(slots), layout.NOTE),
            outputs=np.empty((2, n_outputs)),
            gains=np.empty(count),
            points=np.empty(count, layout.POINT),
            tables=np.empty((depth * has_terms, n_outputs, count)),
            bases=np.empty((depth, n_outputs)),
            steps=np.empty((n_outputs, count)),
            lists=np.empty(depth + 2, dtype=np.int64),
            n_terms=np.zeros(depth, dtype=np.int64),
            live=np.empty(16 * n_terms, dtype=np.int32),
            terms=np.empty(n_terms, layout.TERM),
            conditions=np.empty(n_conditions, layout.CONDITION),
            shares=np.empty(n_conditions, layout.SHARE),
            buckets=np.zeros(2 ** min(n_terms.bit_length(), 15), dtype=np.int64),
            paths=np.empty(largest, layout.CONDITION),
            branches=np.empty(largest, layout.BRANCH),
            masks=np.empty((2, len(slots) + 1, len(problem.leaves)), dtype=np.int64),
            units=np.empty((N_SCRATCH + len(slots), n_units)),
        )

    return row, work(), work()
