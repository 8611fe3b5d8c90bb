"""The rules that some changes would break, and what was left undone, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.pipeline.notes import notes_on
from wayforward.records.record import Wording
from wayforward.render import messages
from wayforward.rules.action_kinds import action_sentence, over_budget, policy_sentence
from wayforward.rules.limits import BUDGETS, ROW, Ends, Limits
from wayforward.tables.table import Table
from wayforward.world.state import Plans, State
from wayforward.world.verifier import Replay
from wayforward.world.what_if import Move
from wayforward.world.world import World

_LAPSED = "An action's formulas must give known values, whole months, and a cost that is not negative."


def broken_by_row(world: World, state: State, moves: Sequence[Move]) -> list[list[str]]:
    """A rule is worded as the report lists it."""
    origin, ends = state.origin, state.values
    broken: list[dict[str, None]] = [{} for _ in ends]

    def note(breaches: Iterator[tuple[str, Bools]]) -> None:
        for sentence, rows in breaches:
            for row in np.flatnonzero(rows).tolist():
                broken[row][sentence] = None

    limits, counts = world.limits, np.zeros(len(ends), dtype=np.int64)
    for move in moves:
        counts += move.taken
        if move.lever >= world.n_features:
            note(_of_named_action(world, move))
            continue
        note(_of_action(world, origin, move))
        for row in np.flatnonzero(move.unusual).tolist():
            broken[row][_unusual(world, move, row)] = None
    note((over_budget(limits, key), left < 0) for key, left in zip(BUDGETS, state.left.T, strict=False))
    note(iter([(_LAPSED, state.lapsed & (state.left[:, 1:] >= 0).all(axis=1))]))
    found = limits.breaches(Ends(origin, ends, n_actions=counts))
    in_order = sorted(found, key=lambda breach: (breach.feature == ROW, breach.feature))
    note((rule.sentence(limits, at, clause), rows) for rule, at, clause, rows in in_order)
    note((policy_sentence(one), one.shortfall(origin, ends) > 0) for one in limits.policy)
    return [list(sentences) for sentences in broken]


def _of_named_action(world: World, move: Move) -> Iterator[tuple[str, Bools]]:
    action = world.limits.actions[move.lever - world.n_features]
    yield (
        action_sentence(action, world.limits, in_full=False),
        move.unusual if action.name in world.limits.open_actions else move.taken,
    )
    if world.unsized[move.lever]:
        yield messages.unsized(action.name), move.taken


def _of_action(world: World, origin: Floats, move: Move) -> Iterator[tuple[str, Bools]]:
    """The value that an action sets must keep its feature's rules, even if an effect then moves it on."""
    limits, alone = world.limits, origin.copy()
    yield from _refusals(limits, move)
    if world.unsized[move.lever]:
        yield messages.unsized(limits.name(move.lever)), move.taken
    alone[move.taken, move.lever] = move.values[move.taken]
    for rule, at, clause, rows in limits.breaches(Ends(origin, alone)):
        if at == move.lever:
            yield rule.sentence(limits, at, clause), rows


def _refusals(limits: Limits, move: Move) -> Iterator[tuple[str, Bools]]:
    """Each row gets the first."""
    left = move.taken.copy()
    for rule in limits.rules:
        for sentence, rows in rule.refusals(limits, move.lever, move.values):
            yield sentence, (own := left & rows)
            left &= ~own


def _unusual(world: World, move: Move, row: int) -> str:
    at, limits, (low, high) = move.lever, world.limits, (end[row] for end in move.band)
    causes = limits.name(*world.mechanisms[at].parents, word="and")
    usual = f": a plan keeps it {limits.between(at, low, high)}" if low <= high else ""
    return f"Given {causes}, {limits.amount(at, move.values[row])} is unusual for {limits.name(at)}{usual}."


def notes_by_row(
    world: World, table: Table, moves: Sequence[Move], ends: Floats, unstopped: Floats, wording: Wording
) -> list[list[str]]:
    """What could not be done, or worked out, in each row."""
    origin, asked, count = (
        table.values,
        [move.lever for move in moves if move.lever < world.n_features],
        len(ends),
    )
    left = [(at, "is missing or unknown", np.isnan(origin[:, at])) for at in asked]
    left += [
        (
            move.lever,
            "has no new value that is known",
            np.isnan(move.values) & ~np.isnan(origin[:, move.lever]),
        )
        for move in moves
        if move.lever < world.n_features
    ]
    left += [
        (at, "could not be worked out", formula.broken(origin, ends))
        for at, formula in world.limits.formulas.items()
        if at not in asked
    ]
    notes: list[list[str]] = [[] for _ in ends]
    for at, why, rows in left:
        for row in np.flatnonzero(rows).tolist():
            notes[row].append(f"The value of {world.limits.name(at)} {why}, so it was left as it is.")
    for move in (move for move in moves if move.lever >= world.n_features):
        for row in np.flatnonzero(~move.taken).tolist():
            notes[row].append(
                f"The action {world.names[move.lever]} needs a cell that is unknown, so it was not taken."
            )
    path, none, legal = np.stack([origin, ends], axis=1), np.zeros((count, 0)), np.ones(count, dtype=bool)
    as_one_step = Replay(
        np.arange(count), Plans.empty(count), path, none > 0, legal, unstopped, np.zeros((count, 0, 3))
    )
    for row, own in notes_on(world, as_one_step, table).items():
        notes[row] += messages.sentences(own, wording)
    return notes
