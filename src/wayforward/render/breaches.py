"""The rules that some changes would break, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.pipeline.notes import notes_on
from wayforward.records.record import Wording
from wayforward.render import messages
from wayforward.render.rule_text import RuleText
from wayforward.tables.schema import Kind
from wayforward.tables.table import Table
from wayforward.world.state import Plans
from wayforward.world.verifier import Replay
from wayforward.world.what_if import Move
from wayforward.world.world import World

Breach = tuple[str, Bools]


class Breaches:
    """A rule is worded as the report lists it."""

    def __init__(self, world: World, origin: Floats, wording: Wording) -> None:
        self._world, self._limits, self._origin = world, world.limits, origin
        self._text, self._wording = RuleText(world.limits), wording
        free, far = np.ones(origin.shape[1], dtype=bool), np.full(origin.shape[1], np.inf)
        self._reach = replace(world.limits, may_rise=free, may_fall=free, low=-far, high=far).acceptable(
            origin
        )

    def by_row(self, moves: Sequence[Move], ends: Floats) -> list[list[str]]:
        broken: list[dict[str, None]] = [{} for _ in ends]
        for move in moves:
            self._note(broken, self._of_action(move))
            for row in np.flatnonzero(move.unusual).tolist():
                broken[row][self._unusual(move, row)] = None
        self._note(broken, self._of_ends(ends))
        if most := self._limits.max_actions:
            counts = sum((move.taken for move in moves), np.zeros(len(ends)))
            self._note(broken, iter([(self._text.most_actions(), counts > most)]))
        return [list(sentences) for sentences in broken]

    def notes(self, moves: Sequence[Move], ends: Floats, unstopped: Floats, table: Table) -> list[list[str]]:
        """What could not be done, or worked out, in each row."""
        origin, asked = self._origin, [move.feature for move in moves]
        left = [(at, "is missing or unknown", np.isnan(origin[:, at])) for at in asked]
        left += [
            (at, "could not be worked out", formula.broken(origin, ends))
            for at, formula in self._limits.formulas.items()
            if at not in asked
        ]
        notes: list[list[str]] = [[] for _ in ends]
        for at, why, rows in left:
            for row in np.flatnonzero(rows).tolist():
                notes[row].append(f"The value of {self._text.name(at)} {why}, so it was left as it is.")
        for row, own in notes_on(self._world, self._as_one_step(ends, unstopped), table).items():
            notes[row] += messages.sentences(own, self._wording)
        return notes

    def _as_one_step(self, ends: Floats, unstopped: Floats) -> Replay:
        count = len(ends)
        path, none = np.stack([self._origin, ends], axis=1), np.zeros((count, 0))
        legal = np.ones(count, dtype=bool)
        return Replay(np.arange(count), Plans.empty(count), path, none > 0, legal, unstopped)

    @staticmethod
    def _note(broken: list[dict[str, None]], breaches: Iterator[Breach]) -> None:
        for sentence, rows in breaches:
            for row in np.flatnonzero(rows).tolist():
                broken[row][sentence] = None

    def _of_action(self, move: Move) -> Iterator[Breach]:
        at, limits, text, grid = move.feature, self._limits, self._text, self._world.grid
        start = self._origin[:, at]
        if not limits.mutable[at]:
            yield text.frozen([at]), move.taken
        elif not limits.settable[at]:
            yield text.indirect([at]), move.taken
        elif not limits.priced[at]:
            yield text.unpriced([at]), move.taken
        elif limits.schema.features[at].kind is Kind.NUMBER:
            features, values = np.array([at]), np.array([move.value])
            if grid.value(features, grid.floor(features, values))[0] != move.value:
                on_list = at in limits.listed
                yield text.choices(at, limits.listed[at]) if on_list else text.increment(at), move.taken
        yield from self._of_values(at, np.where(move.taken, move.value, start))

    def _unusual(self, move: Move, row: int) -> str:
        at, text = move.feature, self._text
        causes, (low, high) = text.names(self._world.mechanisms[at].parents), (end[row] for end in move.band)
        usual = f": a plan keeps it {text.between(at, low, high)}" if low <= high else ""
        return f"Given {causes}, {text.value(at, move.value)} is unusual for {text.name(at)}{usual}."

    def _of_values(self, at: int, values: Floats) -> Iterator[Breach]:
        limits, text, start = self._limits, self._text, self._origin[:, at]
        falls, rises = values < start, values > start
        if not (changed := falls | rises).any():
            return
        if not limits.mutable[at]:
            yield text.frozen([at]), changed
            return
        yield text.one_way([at], "lower"), falls & ~limits.may_fall[at]
        yield text.one_way([at], "raise"), rises & ~limits.may_rise[at]
        low, high = (bound[at] for bound in limits.ranges)
        if (outside := (falls & (values < low)) | (rises & (values > high))).any():
            yield text.range(at), outside
        yield text.most_change(at, 0), values < self._reach[0][:, at]
        yield text.most_change(at, 1), values > self._reach[1][:, at]
        if at in limits.listed:
            yield text.choices(at, limits.listed[at]), changed & ~np.isin(values, limits.listed[at])
        if at in limits.codes:
            yield (
                f"A plan cannot end on a special code of {text.name(at)}.",
                np.isin(values, limits.codes[at]),
            )
        for level in np.unique(start[changed]).astype(int).tolist() if at in limits.moves else ():
            closed = np.isin(values, np.flatnonzero(~limits.moves[at][level]))
            yield text.moves_from(at, level), (start == level) & closed

    def _of_ends(self, ends: Floats) -> Iterator[Breach]:
        limits, text, origin = self._limits, self._text, self._origin
        for at in range(ends.shape[1]):
            yield from self._of_values(at, ends[:, at])
        for at, formula in limits.formulas.items():
            yield text.formula(at), formula.broken(origin, ends)
        for condition in limits.conditions:
            yield text.condition(condition.text), condition.excess(origin, ends) > 0
        for rule in limits.implications:
            yield text.implies(rule), rule.unmet(origin, ends)
