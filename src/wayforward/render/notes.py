"""What a person should know about their plan, beyond its steps."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from wayforward.errors import quoted
from wayforward.render import numbers
from wayforward.render.rule_text import RuleText
from wayforward.tables.noise import noise
from wayforward.tables.table import Table
from wayforward.world.state import RowBounds
from wayforward.world.verifier import Replay
from wayforward.world.world import World

Note = tuple[int, str]
"""A row, and a sentence for it."""


def notes_on(world: World, verified: Replay, table: Table | None = None) -> dict[int, list[str]]:
    """By row. Given the rows' `table`, their new levels are named too."""
    notes: dict[int, list[str]] = {}
    if table is not None and table.new_levels:
        notes = {
            row: _new_levels(world, table, row) for row in verified.rows.tolist() if row in table.new_levels
        }
    for row, note in chain(*(find(world, verified) for find in (_unknown_causes, _beyond_training, _stops))):
        if note not in (own := notes.setdefault(row, [])):
            own.append(note)
    return notes


def held_back(world: World, table: Table, row_bounds: RowBounds, row: int) -> list[str]:
    """For a row with no plan: what had to stay as it is though no rule says so, and what it fails to meet."""
    unpriced = np.flatnonzero(world.limits.levers & ~world.limits.priced)
    if len(unpriced):
        first, last = row_bounds.first[row, unpriced], row_bounds.last[row, unpriced]
        elsewhere = world.grid.value(unpriced, first) != row_bounds.origin[row, unpriced]
        unpriced = unpriced[(first < last) | ((first == last) & elsewhere)]
    closed = [RuleText(world.limits).unpriced(unpriced.tolist())] if len(unpriced) else []
    origin = row_bounds.origin[[row]]
    unmet = (one.text for one in world.limits.conditions if one.excess(origin, origin)[0] > 0)
    owed = [f"A plan must meet this, which the row does not: {text}." for text in dict.fromkeys(unmet)]
    return [*_blanks(world, table, row), *_new_levels(world, table, row), *closed, *owed]


def _blanks(world: World, table: Table, row: int) -> list[str]:
    """The missing and special cells that a plan might have changed, or that a rule or an effect reads."""
    limits, features = world.limits, world.schema.features
    if not len(blank := np.flatnonzero(np.isnan(table.values[row]))):
        return []
    terms = [one.term for one in limits.conditions] + [one.term for one in limits.formulas.values()]
    read = {at for term in terms for form in ("column", "old") for at in term.reads(form)}
    read |= {at for rule in limits.implications for at in (rule.when, rule.then)}
    read |= {at for mechanism in world.mechanisms.values() for at in mechanism.parents}
    moves = limits.levers | world.effects.reaches.any(axis=0)
    new = table.new_levels.get(row, {})
    if not (
        named := [at for at in blank.tolist() if (moves[at] or at in read) and features[at].name not in new]
    ):
        return []
    names, them = RuleText(limits).names(named), "it" if len(named) == 1 else "them"
    return [f"The row has no known value for {names}, so no plan can change or rely on {them}."]


def _stops(world: World, verified: Replay) -> Iterator[Note]:
    if not world.mechanisms:
        return
    text, features = RuleText(world.limits), world.schema.features
    for plan, at in np.argwhere(np.abs(verified.unstopped - verified.ends) > 0).tolist():
        value, end = float(verified.unstopped[plan, at]), float(verified.ends[plan, at])
        if not features[at].has_levels:
            value = numbers.rounded(value, features[at].increment, unlike=end)
        could = (
            f"{text.name(at)} could end at {'about ' * (not features[at].has_levels)}{text.value(at, value)}"
        )
        yield (
            int(verified.rows[plan]),
            f"Effects are shown within their limits, but {could}. The model was asked about that too.",
        )


def _new_levels(world: World, table: Table, row: int) -> list[str]:
    return [
        f"No training row has {quoted(level)} for {world.limits.names.get(name, name)}, so it stays as it is."
        for name, level in table.new_levels.get(row, {}).items()
    ]


def _beyond_training(world: World, verified: Replay) -> Iterator[Note]:
    """Nothing holds a derived value to the training range, so the model may never have met the like."""
    for at, formula in world.limits.formulas.items():
        feature, text, ends = formula.feature, RuleText(world.limits), verified.ends[:, at]
        slack = noise(ends) + formula.precision * np.abs(ends)
        for side, end, gap in (
            ("below", feature.low, feature.low - ends),
            ("above", feature.high, ends - feature.high),
        ):
            for plan in np.flatnonzero((gap > slack) & (ends != verified.path[:, 0, at])).tolist():
                shown = numbers.rounded(float(ends[plan]), feature.increment, unlike=end)
                value = f"{'about ' * (shown != ends[plan].item())}{text.value(at, shown)}"
                note = f"The value of {text.name(at)} ends at {value}, {side} that of every training row."
                yield int(verified.rows[plan]), note


def _unknown_causes(world: World, verified: Replay) -> Iterator[Note]:
    """Where a plan could reach a feature whose causes are not all known, say what was left out."""
    if not world.mechanisms:
        return
    names = [world.limits.names.get(feature.name, feature.name) for feature in world.schema.features]
    origin = verified.path[:, 0]
    changed = (verified.ends != origin) & ~np.isnan(origin)
    for child, mechanism in world.mechanisms.items():
        parents = list(mechanism.parents)
        unknown = np.isnan(origin[:, parents])
        upstream = [child, *np.flatnonzero(world.effects.reaches[:, child])]
        touched = changed[:, upstream].any(axis=1) & ~np.isnan(origin[:, child])
        for at in np.flatnonzero(unknown.any(axis=1) & touched).tolist():
            missing = " and ".join(names[parent] for parent in np.array(parents)[unknown[at]])
            note = (
                f"With {missing} missing or unknown, no effects on {names[child]} were worked out, "
                "and no check was made that its value is usual."
            )
            yield int(verified.rows[at]), note
