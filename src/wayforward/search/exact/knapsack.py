"""The most that the slots' tables can gain together, within the cost and the actions that are left.

It is a Lagrangian bound: at any price on cost, no plan gains more than the price of the budget plus each
slot's best gain net of its cost. A candidate that cannot reach the need even so is trimmed from the box.
"""

import math

from wayforward.models.structure.walking import apart, compiled
from wayforward.search.exact.boxes import holds, narrow
from wayforward.search.exact.layout import Problem, Row, Work

_PRICES = 3


@compiled
def _list_points(problem: Problem, row: Row, work: Work) -> None:
    """Gains and costs become those beyond the corner's. Only what no cheaper candidate matches is listed."""
    box, gains, count = work.boxes[work.state[0].depth], work.gains, 0
    for slot in range(len(box)):
        note, span, is_set = work.notes[slot], row.spans[slot], problem.slots[slot].is_set
        base, paid = gains[note.corner], row.candidates[note.corner].cost
        note.first, note.top, gains[note.corner] = count, 0.0, 0.0
        for way in (1, -1):
            record = 0.0
            for at in range(note.corner + way, (box[slot].high if way > 0 else box[slot].low) + way, way):
                gains[at] -= base
                if gains[at] > record and holds(box[slot], span, is_set, at):
                    point, record, count = work.points[count], gains[at], count + 1
                    point.gain, point.cost, point.candidate = record, row.candidates[at].cost - paid, at
            note.top = max(note.top, record)
        note.end = count
        row.at[1] += 1 + (box[slot].high - box[slot].low) // 4


@compiled
def _is_unmoved(problem: Problem, row: Row, work: Work, slot: int) -> bool:
    return bool(work.notes[slot].corner == row.spans[slot].own and not problem.slots[slot].is_derived)


@compiled
def _at_price(problem: Problem, row: Row, work: Work, price: float) -> tuple[float, float, float, float]:
    """The net gain and its cost. Where actions are short, the least gain counted and the most left out."""
    state, notes, total, cost, n_wanting = work.state[0], work.notes, 0.0, 0.0, 0
    for slot in range(len(notes)):
        note = notes[slot]
        note.best, note.pick = 0.0, note.corner
        for at in range(note.first, note.end):
            net = work.points[at].gain - price * work.points[at].cost
            if net > note.best:
                note.best, note.pick = net, work.points[at].candidate
        note.is_counted = True
        n_wanting += note.best > 0 and _is_unmoved(problem, row, work, slot)
    left, least, most = state.most_actions - state.actions, 0.0, 0.0
    if state.is_priced and n_wanting >= left:
        for slot in range(len(notes)):
            notes[slot].is_counted = not _is_unmoved(problem, row, work, slot)
        for turn in range(left + 1):
            chosen, most = -1, 0.0
            for slot in range(len(notes)):
                if not notes[slot].is_counted and notes[slot].best > most:
                    chosen, most = slot, notes[slot].best
            if turn < left:
                notes[chosen].is_counted, least = True, most
    for note in notes:
        if note.is_counted:
            total += note.best
            cost += row.candidates[note.pick].cost - row.candidates[note.corner].cost
    return total, cost, least, most


@compiled
def _trim(
    problem: Problem, row: Row, work: Work, price: float, spare: float, least: float, most: float
) -> bool:
    box = work.boxes[work.state[0].depth]
    for slot in range(len(box)):
        own, note, span, is_set = box[slot], work.notes[slot], row.spans[slot], problem.slots[slot].is_set
        if own.low == own.high or problem.slots[slot].is_line:
            continue
        paid, low, high, alive = row.candidates[note.corner].cost, own.low, own.high, own.alive
        moving = (note.best if note.is_counted else least) - spare
        staying = (
            note.best - most * _is_unmoved(problem, row, work, slot) if note.is_counted else 0.0
        ) - spare
        for way in (1, -1):
            for at in range(low if way > 0 else high, (high if way > 0 else low) + way, way):
                net = work.gains[at] - price * (row.candidates[at].cost - paid)
                if net >= (staying if at == note.corner else moving):
                    if not is_set:
                        break
                elif is_set:
                    alive &= ~(1 << (at - span.first))
                else:
                    low, high = (at + 1, high) if way > 0 else (low, at - 1)
            if is_set:
                break
        if not narrow(own, span, is_set, low, high, alive):
            return False
    return True


@apart
def most_gain(problem: Problem, row: Row, work: Work, need: float) -> float:
    """With a finite `need`, the box is trimmed, and the bound is minus infinity if nothing is left."""
    _list_points(problem, row, work)
    money = work.state[0].limit - work.state[0].spent
    price, low, high, bound = 0.0, 0.0, 0.0, math.inf
    for turn in range(1 + _PRICES):
        total, cost, least, most = _at_price(problem, row, work, price)
        total += price * money if turn else 0.0
        bound = min(bound, total)
        if need < math.inf and (
            total < need or not _trim(problem, row, work, price, total - need, least, most)
        ):
            return -math.inf
        if turn == 0:
            high = min(total, need) / money
            if cost < money or not high > 0:
                break
        low, high = (price, high) if cost > money else (low, price)
        price = (low + high) / 2
    return bound
