"""What a person should know about their plan, beyond its steps."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.models.target import Between, cutoff_columns
from wayforward.records.messages import Message, message
from wayforward.search.search import Search
from wayforward.tables.cells import level_text
from wayforward.tables.noise import noise
from wayforward.tables.table import Table
from wayforward.world.state import RowBounds
from wayforward.world.verifier import Replay
from wayforward.world.world import World

Note = tuple[int, Message]
"""A row, and a message for it."""


def notes_on(world: World, verified: Replay, table: Table | None = None) -> dict[int, list[Message]]:
    """By row. Given the rows' `table`, their new levels are named too."""
    notes: dict[int, list[Message]] = {}
    if table is not None and table.new_levels:
        notes = {row: _new_levels(table, row) for row in verified.rows.tolist() if row in table.new_levels}
    for row, note in chain(*(find(world, verified) for find in (_unknown_causes, _beyond_training, _stops))):
        if note not in (own := notes.setdefault(row, [])):
            own.append(note)
    return notes


def what_a_yes_needs(search: Search, rows: Ints, ends: Floats | None = None) -> dict[int, list[Message]]:
    """By row: the policies that it fails today, and its cutoffs where they are its own or a range.

    `ends` are the rows after their plans, if they have any. An action may have moved a cutoff.
    """
    world, model, needs = search.world, search.cache.target_model.without_margin, dict[int, list[Message]]()
    origin = search.row_bounds.origin[rows]
    if isinstance(model.target, Between) or cutoff_columns(model.target):
        lows, highs = (
            np.broadcast_to(np.array(end), len(rows)).tolist()
            for end in model.ends(world.schema, origin if ends is None else ends)
        )
        for row, low, high in zip(rows.tolist(), lows, highs, strict=True):
            needs[row] = [message("cutoff", low=low, high=high)]
    for clause in world.limits.policy:
        truths = clause.term(origin, origin)
        for at in np.flatnonzero(truths != 1).tolist():
            note = message(
                "policy",
                policy=clause.name,
                condition=clause.text,
                known=bool(truths[at] == 0),
                met=ends is not None,
            )
            needs.setdefault(int(rows[at]), []).append(note)
    return needs


def held_back(world: World, table: Table, row_bounds: RowBounds, row: int) -> list[Message]:
    """For a row with no plan: what had to stay as it is though no rule says so, and what it fails to meet."""
    unpriced = np.flatnonzero(world.limits.settable & ~world.limits.priced)
    if len(unpriced):
        first, last = row_bounds.first[row, unpriced], row_bounds.last[row, unpriced]
        elsewhere = world.grid.value(unpriced, first) != row_bounds.origin[row, unpriced]
        unpriced = unpriced[(first < last) | ((first == last) & elsewhere)]
    closed = [message("unpriced", features=_names(world, unpriced))] if len(unpriced) else []
    if world.unsized.any():
        closed.append(message("unsized", features=_names(world, np.flatnonzero(world.unsized))))
    movable = world.movable if world.mechanisms else []
    for child, mechanism in world.mechanisms.items():
        if not world.usable[child] and (causes := [at for at in mechanism.ignored if at in movable]):
            closed.append(
                message("unclear", feature=_names(world, [child])[0], features=_names(world, causes))
            )
    origin = row_bounds.origin[[row]]
    unmet = (one.text for one in world.limits.conditions if one.excess(origin, origin)[0] > 0)
    owed = [message("unmet", condition=text) for text in dict.fromkeys(unmet)]
    return [*_blanks(world, table, row), *_new_levels(table, row), *closed, *owed]


def _blanks(world: World, table: Table, row: int) -> list[Message]:
    """The missing and special cells that a plan might have changed, or that a rule or an effect reads."""
    limits, features = world.limits, world.schema.features
    if not len(blank := np.flatnonzero(np.isnan(table.values[row]))):
        return []
    terms = [one.term for one in limits.conditions] + [one.term for one in limits.formulas.values()]
    terms += [one.term for one in limits.policy] + [
        term for own in limits.budgets.values() for term in own.values()
    ]
    read = {at for term in terms for form in ("column", "old") for at in term.reads(form)}
    read |= {at for action in limits.actions if action.name in limits.open_actions for at in action.needs}
    read |= {at for rule in limits.implications for at in (rule.when, rule.then)}
    read |= {at for mechanism in world.mechanisms.values() for at in mechanism.parents}
    moves = limits.settable | world.effects.reaches.any(axis=0)
    new = table.new_levels.get(row, {})
    named = [at for at in blank.tolist() if (moves[at] or at in read) and features[at].name not in new]
    return [message("unknown_cells", features=_names(world, named))] if named else []


def _names(world: World, positions: Iterable[int]) -> list[str]:
    return [world.names[at] for at in positions]


def _stops(world: World, verified: Replay) -> Iterator[Note]:
    if not world.mechanisms:
        return
    for plan, at in np.argwhere(np.abs(verified.unstopped - verified.ends) > 0).tolist():
        feature = world.schema.features[at]
        value, end = (
            level_text(feature.levels[int(cell)]) if feature.has_levels else float(cell)
            for cell in (verified.unstopped[plan, at], verified.ends[plan, at])
        )
        yield int(verified.rows[plan]), message("stopped", feature=feature.name, value=value, end=end)


def _new_levels(table: Table, row: int) -> list[Message]:
    cells = table.new_levels.get(row, {})
    return [message("new_level", feature=name, level=level) for name, level in cells.items()]


def _beyond_training(world: World, verified: Replay) -> Iterator[Note]:
    """Nothing holds a formula's value to the training range, so the model may never have met the like."""
    limits, hidden = world.limits, world.schema.context
    for at in sorted({*limits.formulas, *np.flatnonzero(limits.written).tolist()}.difference(hidden)):
        feature, ends = world.schema.features[at], verified.ends[:, at]
        if feature.has_levels and at not in limits.formulas:
            for plan in np.flatnonzero(
                np.isin(ends, feature.unseen) & (ends != verified.path[:, 0, at])
            ).tolist():
                level = level_text(feature.levels[int(ends[plan])])
                yield (
                    int(verified.rows[plan]),
                    message("beyond_training", feature=feature.name, value=level, bound=None),
                )
            continue
        slack = noise(ends) + (limits.formulas[at].precision * np.abs(ends) if at in limits.formulas else 0)
        for bound, gap in ((feature.low, feature.low - ends), (feature.high, ends - feature.high)):
            for plan in np.flatnonzero((gap > slack) & (ends != verified.path[:, 0, at])).tolist():
                note = message("beyond_training", feature=feature.name, value=float(ends[plan]), bound=bound)
                yield int(verified.rows[plan]), note


def _unknown_causes(world: World, verified: Replay) -> Iterator[Note]:
    """Where a plan could reach a feature whose causes are not all known, say what was left out."""
    if not world.mechanisms:
        return
    origin = verified.path[:, 0]
    changed = (verified.ends != origin) & ~np.isnan(origin)
    for child, mechanism in world.mechanisms.items():
        parents = list(mechanism.parents)
        unknown = np.isnan(origin[:, parents])
        upstream = [child, *np.flatnonzero(world.effects.reaches[:, child])]
        touched = changed[:, upstream].any(axis=1) & ~np.isnan(origin[:, child])
        for at in np.flatnonzero(unknown.any(axis=1) & touched).tolist():
            missing = _names(world, np.array(parents)[unknown[at]])
            note = message("unknown_causes", feature=world.schema.features[child].name, features=missing)
            yield int(verified.rows[at]), note
