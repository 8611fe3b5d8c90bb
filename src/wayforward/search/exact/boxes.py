"""A row's candidates, and the boxes that hold them: narrowing, pricing and splitting."""

import math
from typing import Any

from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from wayforward.models.structure.walking import apart, compiled
from wayforward.search.exact.layout import Problem, Row, Rows, Work

_NOISE = 1e-13


@compiled
def lowest(bits: int) -> int:
    return int(trailing_zeros(bits))


@compiled
def highest(bits: int) -> int:
    return int(63 - leading_zeros(bits))


@compiled
def nearest(span: Any, is_set: bool, low: int, high: int, alive: int) -> int:
    """The candidate nearest to the row's own, which is the cheapest."""
    if not is_set:
        return int(min(max(span.own, low), high))
    own = span.own - span.first
    above, below = alive >> own, alive & ((1 << own) - 1)
    if above and (not below or lowest(above) <= own - highest(below)):
        return int(span.own + lowest(above))
    return int(span.first + highest(below))


@compiled
def holds(box: Any, span: Any, is_set: bool, candidate: int) -> bool:
    return bool(
        box.low <= candidate <= box.high and (not is_set or box.alive >> (candidate - span.first) & 1)
    )


@compiled
def ending(row: Row, own: int, worst: int, candidate: int) -> int:
    """Where a candidate ends if it goes on towards the worst."""
    far = row.candidates[candidate].far
    return (
        int(min(max(worst, min(candidate, far)), max(candidate, far)))
        if (candidate - own) * (worst - own) > 0
        else candidate
    )


@compiled
def narrow(box: Any, span: Any, is_set: bool, low: int, high: int, alive: int) -> bool:
    """Keep those from `low` to `high` and, of a set, in `alive`. False if none is left."""
    box.low, box.high = max(box.low, low), min(box.high, high)
    if box.low > box.high or not is_set:
        return bool(box.low <= box.high)
    box.alive &= alive & ((2 << (box.high - span.first)) - 1) & (-1 << (box.low - span.first))
    if not box.alive:
        return False
    box.low, box.high = span.first + lowest(box.alive), span.first + highest(box.alive)
    return True


@compiled
def _add(row: Row, count: int, value: float, cost: float, entry: Any) -> int:
    candidate = row.candidates[count]
    candidate.value, candidate.cost, candidate.segment, candidate.input = (
        value,
        cost,
        entry.segment,
        entry.input,
    )
    return count + 1


@apart
def list_candidates(problem: Problem, rows: Rows, row: Row) -> None:
    at, count = row.at[0], 0
    for number in range(len(problem.slots)):
        slot, cell, span = problem.slots[number], rows.cells[at, number], row.spans[number]
        span.first, span.own, span.open = count, -1, 0
        for place in range(slot.first, slot.end if not math.isnan(cell.value) else slot.first):
            entry = problem.entries[place]
            if slot.levels >= 0 or slot.is_derived:
                is_own = entry.low <= cell.value <= entry.high
                is_open = is_own or slot.is_derived or rows.open[at, slot.levels + place - slot.first]
                span.own = count if is_own else span.own
                span.open |= 1 << (count - span.first) if is_open and slot.is_set else 0
                if is_open or slot.is_set:
                    moved = (
                        0.0
                        if is_own or slot.is_derived
                        else 1.0
                        if slot.is_category
                        else abs(entry.low - cell.value)
                    )
                    count = _add(row, count, entry.low, slot.weight * moved, entry)
                continue
            low, high = max(entry.low, cell.least), min(entry.high, cell.most)
            is_own = slot.merges and entry.low <= cell.value <= entry.high
            if low <= min(high, cell.below) and not is_own:
                count = _add(
                    row,
                    count,
                    min(high, cell.below),
                    slot.weight * (cell.value - min(high, cell.below)),
                    entry,
                )
            if span.own < 0 and entry.high >= cell.value:
                span.own, count = count, _add(row, count, cell.value, 0.0, entry)
            if max(low, cell.above) <= high and not is_own:
                count = _add(
                    row, count, max(low, cell.above), slot.weight * (max(low, cell.above) - cell.value), entry
                )
        if span.own < 0:
            span.open = 1 << (count - span.first) if slot.is_set else 0
            span.own, count = count, _add(row, count, cell.value, 0.0, problem.entries[slot.end - 1])
        span.last, span.worst = count - 1, span.own
        _index(slot, span, row)
        count += 1  # A spare place, where the last candidate's steps end.


@compiled
def _index(slot: Any, span: Any, row: Row) -> None:
    """Each candidate's window."""
    candidates, reach = row.candidates, slot.window * (1 + _NOISE)
    candidates[span.own].far = span.own
    for way in (1, -1):
        far, end = span.own, span.last if way > 0 else span.first
        for at in range(span.own + way, end + way, way):
            far, value = at if (far - at) * way < 0 else far, candidates[at].value
            while far != end and abs(candidates[far + way].value - value) <= reach + _NOISE * abs(value) * (
                reach > 0
            ):
                far += way
            candidates[at].far = far


@compiled
def _first_beyond(row: Row, start: int, end: int, way: int, value: float, distance: float) -> int:
    """From `start` to `end`, the first candidate at least so far from a value, or the one after `end`."""
    low, high = 0, (end - start) * way + 1
    while low < high:
        middle = (low + high) // 2
        is_short = abs(row.candidates[start + way * middle].value - value) < distance
        low, high = (middle + 1, high) if is_short else (low, middle)
    return start + way * low


@compiled
def _from(box: Any, span: Any, is_set: bool, way: int, start: int) -> bool:
    return narrow(box, span, is_set, start if way > 0 else span.first, span.last if way > 0 else start, -1)


@compiled
def _asked(rule: Any, row: Row, when: int) -> int:
    """The first candidate of `then` that is enough for this one of `when`."""
    span, candidates = row.spans[rule.then], row.candidates
    start, own = candidates[row.spans[rule.when].own].value, candidates[span.own].value
    distance = rule.rate * abs(candidates[when].value - start)
    distance -= _NOISE * (distance + abs(own) + rule.rate * abs(start))
    return _first_beyond(
        row,
        span.own + rule.then_sign,
        span.last if rule.then_sign > 0 else span.first,
        rule.then_sign,
        own,
        distance,
    )


@compiled
def _imply(problem: Problem, row: Row, box: Any) -> bool:
    for rule in problem.implications:
        when, span, way = box[rule.when], row.spans[rule.when], rule.when_sign
        is_set, near = problem.slots[rule.when].is_set, when.low if way > 0 else when.high
        most = -1 if rule.then < 0 else box[rule.then].high if rule.then_sign > 0 else box[rule.then].low
        if rule.then < 0 or (most - row.spans[rule.then].own) * rule.then_sign <= 0:
            if not _from(when, span, is_set, -way, span.own):
                return False
        elif (near - span.own) * way > 0:
            then_is_set = problem.slots[rule.then].is_set
            if not _from(
                box[rule.then], row.spans[rule.then], then_is_set, rule.then_sign, _asked(rule, row, near)
            ):
                return False
    return True


@compiled
def unmet_implication(problem: Problem, row: Row, work: Work) -> int:
    """A slot to split, where the corner breaks one that no end of the box could show; or -1."""
    for rule in problem.implications:
        when = work.notes[rule.when].corner
        if (when - row.spans[rule.when].own) * rule.when_sign > 0 and (
            rule.then < 0 or (work.notes[rule.then].corner - _asked(rule, row, when)) * rule.then_sign < 0
        ):
            box = work.boxes[work.state[0].depth, rule.when]
            return int(rule.when if box.low < box.high or rule.then < 0 else rule.then)
    return -1


@compiled
def _price(problem: Problem, row: Row, work: Work, box: Any) -> bool:
    state = work.state[0]
    state.spent, state.actions = 0.0, 0
    for at in range(len(box)):
        corner = nearest(row.spans[at], problem.slots[at].is_set, box[at].low, box[at].high, box[at].alive)
        work.notes[at].corner = corner
        if state.is_priced:
            state.spent += row.candidates[corner].cost
            state.actions += corner != row.spans[at].own and not problem.slots[at].is_derived
    return bool(state.spent < state.limit and state.actions <= state.most_actions)


@apart
def tighten(problem: Problem, row: Row, work: Work) -> bool:
    """Shrink the box in hand to what `implies`, the cost and the actions leave, and note its corner."""
    state, candidates = work.state[0], row.candidates
    box = work.boxes[state.depth]
    if not state.is_priced:
        return _price(problem, row, work, box)
    for turn in range(2 if len(problem.implications) else 1):
        if not _imply(problem, row, box) or not _price(problem, row, work, box):
            return False
        for at in range(len(box) if turn == 0 else 0):
            slot, span, corner = problem.slots[at], row.spans[at], work.notes[at].corner
            if box[at].low == box[at].high or slot.is_derived:
                continue
            most = state.limit - state.spent + candidates[corner].cost
            low, high = box[at].low, box[at].high
            if corner == span.own and state.actions == state.most_actions:
                low = high = corner
            else:
                low, high = (
                    _last_under(row, span.own, low, -1, most),
                    _last_under(row, span.own, high, 1, most),
                )
            narrow(box[at], span, slot.is_set, low, high, -1)
    return True


@compiled
def _last_under(row: Row, own: int, end: int, way: int, most: float) -> int:
    if (end - own) * way <= 0 or row.candidates[end].cost < most:
        return end
    while abs(end - own) > 1:
        middle = (own + end) // 2
        own, end = (middle, end) if row.candidates[middle].cost < most else (own, middle)
    return own


@compiled
def descend(row: Row, work: Work) -> bool:
    """Go one deeper with a copy of the box. False if there is no room."""
    state = work.state[0]
    if state.depth + 2 >= len(work.boxes):
        row.at[2] = 1
        return False
    state.depth += 1
    work.is_waiting[state.depth], work.n_terms[state.depth] = False, work.n_terms[state.depth - 1]
    for at in range(work.boxes.shape[1]):
        work.boxes[state.depth, at] = work.boxes[state.depth - 1, at]
    return True


@apart
def split(problem: Problem, row: Row, work: Work, slot: int, cut: int, alive: int, first: int) -> bool:
    """Part a slot after `cut` or, of a set, by `alive`. The part with the candidate `first` goes first."""
    if not descend(row, work):
        return False
    depth, span, is_set = work.state[0].depth, row.spans[slot], problem.slots[slot].is_set
    for at in range(work.boxes.shape[1]):
        work.waiting[depth, at] = work.boxes[depth, at]
    work.is_waiting[depth] = True
    is_lower = alive >> (first - span.first) & 1 == 1 if is_set else first <= cut
    lower, upper = (work.boxes, work.waiting) if is_lower else (work.waiting, work.boxes)
    narrow(lower[depth, slot], span, is_set, span.first, span.last if is_set else cut, alive)
    narrow(upper[depth, slot], span, is_set, span.first if is_set else cut + 1, span.last, ~alive)
    return True


@compiled
def halve(problem: Problem, row: Row, work: Work, slot: int, first: int) -> bool:
    """One way is parted from the other first, and a level from the rest."""
    state, span, note = work.state[0], row.spans[slot], work.notes[slot]
    box = work.boxes[state.depth, slot]
    if problem.slots[slot].is_set:
        is_picked = note.corner != span.own and holds(box, span, True, note.pick)
        return split(
            problem, row, work, slot, 0, 1 << ((note.pick if is_picked else note.corner) - span.first), first
        )
    cut = (box.low + box.high) // 2
    if box.low < span.own < box.high:
        cut = span.own if note.pick >= span.own else span.own - 1
    return split(problem, row, work, slot, cut, 0, first)


@compiled
def take_next(work: Work) -> bool:
    """Drop the box in hand for the last one that waits. False if none does."""
    state = work.state[0]
    while state.depth > 0 and not work.is_waiting[state.depth]:
        state.depth -= 1
    if state.depth == 0:
        return False
    work.is_waiting[state.depth] = False
    for at in range(work.boxes.shape[1]):
        work.boxes[state.depth, at] = work.waiting[state.depth, at]
    return True
