"""Depth first through boxes, under a cost limit that rises until a plan is found.

A box is dropped if the rules or the bound rule it out. If its corner is a yes, that is the cheapest plan in
it. Otherwise it is split. A second search of the same kind looks for a no in a plan's window.
"""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from wayforward.arrays import Ints
from wayforward.models.structure import heads, walking
from wayforward.models.structure.walking import apart, compiled, entry
from wayforward.search.exact import boxes, conditions, knapsack, layout, masks, terms, units
from wayforward.search.exact.boxes import (
    descend,
    halve,
    holds,
    list_candidates,
    narrow,
    split,
    take_next,
    tighten,
    unmet_implication,
)
from wayforward.search.exact.conditions import MET, REFUTED, unmet_condition, widest_input
from wayforward.search.exact.knapsack import most_gain
from wayforward.search.exact.layout import NO, POLICY, TIE, UNASKED, YES, Problem, Row, Rows, Work
from wayforward.search.exact.masks import bound_by_masks, evaluate_masks, forget_masks, start_masks
from wayforward.search.exact.terms import evaluate_trees, gains_of_trees, plant
from wayforward.search.exact.units import evaluate_units, gains_of_units, start_units

CHEAPEST, HOLDING, NEAREST = range(3)
"""What is wanted: the cheapest bare plan, the cheapest that holds over its window, or the best level."""
_FOUND, _DONE, _SPENT = range(3)
_FLAT = 1e-12
_FIRST_LIMIT, _GROWTH = 0.05, 2.0
_LEAST_CLIMB = 1e-3
_WORSENING, _CLIMB_IN = 5_000, 0.2


@compiled
def _level(problem: Problem, outputs: Any) -> float:
    if len(outputs) == 1:
        return float(outputs[0])
    level = 0.0
    for wanted in (True, False):
        top, total = -math.inf, 0.0
        for at in range(len(outputs)):
            top = max(top, outputs[at]) if problem.wanted[at] == wanted else top
        for at in range(len(outputs) if problem.is_softmax else 0):
            total += math.exp(outputs[at] - top) if problem.wanted[at] == wanted else 0.0
        level += (top + (math.log(total) if problem.is_softmax else 0.0)) * (1 if wanted else -1)
    return level


@compiled
def _note_corner(row: Row, work: Work, values: Any) -> None:
    for slot in range(len(values)):
        values[slot] = row.candidates[work.notes[slot].corner].value


@compiled
def _tie_answer(problem: Problem, rows: Rows, row: Row, work: Work) -> int:
    """What the model said of a corner too near the cutoff to call. Until it is asked, what is assumed."""
    at, key = row.at[0], 0
    for slot in range(len(work.notes)):
        corner = work.notes[slot].corner
        key = (key ^ key >> 31) * 0x2545F4914F6CDD1D + (row.candidates[corner].segment + 1) * (
            corner != row.spans[slot].own
        )
        key += int(np.float64(row.candidates[corner].input).view(np.int64)) * problem.slots[slot].is_line
    answer, ties = rows.answers[at], rows.ties[at]
    for tie in range(answer.n_ties):
        if ties[tie].key == key:
            return int(rows.aims[at].assumed if ties[tie].answer == UNASKED else ties[tie].answer)
    if answer.n_ties == len(ties):
        row.at[2] = 1
        return NO
    ties[answer.n_ties].key, ties[answer.n_ties].answer = key, UNASKED
    _note_corner(row, work, rows.tied_values[at, answer.n_ties])
    answer.n_ties += 1
    return int(rows.aims[at].assumed)


@compiled
def _may_reach(problem: Problem, row: Row, work: Work, sign: float, end: float) -> bool:
    """Whether anything in the box can bring the level to an end. It trims what cannot."""
    if len(problem.leaves):
        return bool(sign * (bound_by_masks(problem, row, work, sign) - end) >= -work.state[0].slack)
    count = len(problem.bias)
    for output in range(count):
        own, excess = sign if count == 1 or problem.wanted[output] else -sign, 0.0
        if len(problem.roots):
            gains_of_trees(problem, row, work, output, own)
        else:
            excess = gains_of_units(problem, row, work, output, own)
        need = sign * (end - work.state[0].level) - work.state[0].slack - excess if count == 1 else math.inf
        gain = most_gain(problem, row, work, need)
        if count == 1:
            return gain > -math.inf
        work.outputs[1, output] = work.outputs[0, output] + own * (gain + excess)
        for note in work.notes:
            note.weight += note.top if note.top > _FLAT else 0.0
    return bool(sign * (_level(problem, work.outputs[1]) - end) >= -work.state[0].slack)


@compiled
def _branch(problem: Problem, row: Row, work: Work, unmet: int) -> bool:
    """Go deeper, unless nothing in the box differs from its corner."""
    box, notes, chosen, weight, top = work.boxes[work.state[0].depth], work.notes, -1, 0.0, _FLAT
    for slot in range(len(box)):
        if not holds(box[slot], row.spans[slot], problem.slots[slot].is_set, notes[slot].corner):
            return descend(row, work)
    if unmet != MET:
        if box[unmet].low == box[unmet].high:
            return descend(row, work)
        return halve(problem, row, work, unmet, notes[unmet].corner)
    for at in range(len(problem.checks)):  # A line narrows only as the slots that it is derived from do.
        line = problem.checks[at].slot
        if line >= 0 and problem.slots[line].is_line:
            source = widest_input(problem, row, work, at)
            if source != REFUTED:
                notes[source].weight += notes[line].weight
                notes[source].top += notes[line].top
    for slot in range(len(box)):
        note = notes[slot]
        if box[slot].low == box[slot].high or problem.slots[slot].is_line:
            continue
        if note.weight > weight or (weight == 0 and note.top > top):
            chosen, weight, top = slot, note.weight, note.top
    return chosen >= 0 and halve(
        problem,
        row,
        work,
        chosen,
        notes[chosen].corner if weight and work.state[0].is_priced else notes[chosen].pick,
    )


@apart
def _search(problem: Problem, rows: Rows, row: Row, work: Work, budget: int) -> int:
    """From the box in hand, until one's corner is what the search wants. It can go on from there."""
    state = work.state[0]
    while row.at[1] < budget:
        goes_on = tighten(problem, row, work)
        unmet = unmet_condition(problem, rows, row, work) if goes_on and len(problem.checks) else MET
        if goes_on and unmet == MET and state.is_priced:
            unmet = unmet_implication(problem, row, work)
        goes_on &= unmet != REFUTED
        row.at[1] += 20
        if goes_on and not len(problem.roots):
            evaluate_units(problem, row, work)
        elif goes_on and len(problem.leaves):
            evaluate_masks(problem, row, work)
        elif goes_on and not evaluate_trees(problem, row, work):
            goes_on, row.at[2] = False, 1
        if goes_on:
            state.level = level = _level(problem, work.outputs[0])
            sign = (
                1.0
                if level <= state.low + state.slack
                else -1.0
                if level >= state.high - state.slack
                else 0.0
            )
            is_tie = sign != 0 and state.low - state.slack <= level <= state.high + state.slack
            if unmet == MET and (
                sign == 0
                or (is_tie and (not state.asks or _tie_answer(problem, rows, row, work) == state.want))
            ):
                return _FOUND
            if sign != 0 and not state.is_unbounded:
                goes_on = _may_reach(problem, row, work, sign, state.low if sign > 0 else state.high)
            goes_on = goes_on and _branch(problem, row, work, unmet)
        if not goes_on and not take_next(work):
            return _DONE
    return _SPENT


@apart
def _begin(problem: Problem, rows: Rows, row: Row, work: Work) -> bool:
    """With the first box in place. False if it holds nothing."""
    work.state[0].depth = work.lists[0] = work.n_terms[0] = 0
    if not tighten(problem, row, work) or (
        len(problem.checks) and unmet_condition(problem, rows, row, work) == REFUTED
    ):
        return False
    forget_masks(work)
    if len(problem.roots) > len(problem.leaves) and not plant(problem, rows, row, work):
        row.at[2] = 1
        return False
    return True


@compiled
def _is_in_window(problem: Problem, row: Row, work: Work, point: Ints) -> bool:
    for slot in range(len(problem.slots)):
        corner = work.notes[slot].corner
        if (point[slot] - corner) * (point[slot] - row.candidates[corner].far) > 0 and not problem.slots[
            slot
        ].is_derived:
            return False
    return True


@compiled
def _find_no(
    problem: Problem, rows: Rows, row: Row, work: Work, inner: Work, side: float, budget: int
) -> int:
    """A no in the window of the corner in hand, as a place in `row.noes`; or -1, or -2 if the budget ends.

    It is short of the end of the range that the row began beyond, or it fails the policy.
    """
    state, aim, count = inner.state[0], rows.aims[row.at[0]], row.at[3]
    for known in range(count - 1, max(count - len(row.noes), 0) - 1, -1):
        if _is_in_window(problem, row, work, row.noes[known % len(row.noes)]):
            return int(known % len(row.noes))
    state.limit, state.most_actions, state.is_priced = math.inf, len(problem.slots), False
    state.slack, state.want = aim.slack, NO
    for policy in (0, -1):
        has_room = has_policy = False
        for slot in range(len(problem.slots)):
            box, span, corner = inner.boxes[0, slot], row.spans[slot], work.notes[slot].corner
            box.low, box.high, box.alive, box.worst = span.first, span.last, span.open, span.own
            far = row.candidates[corner].far
            if not problem.slots[slot].is_derived:
                narrow(box, span, problem.slots[slot].is_set, min(corner, far), max(corner, far), -1)
                has_room |= far != corner
        for check in problem.checks:
            has_policy |= check.kind == POLICY
        state.policy, state.asks = policy, True
        state.low = aim.high if side < 0 and not policy else -math.inf
        state.high = aim.low if side > 0 and not policy else math.inf
        is_needed = has_room and has_policy if policy else side != 0
        if is_needed and _begin(problem, rows, row, inner):
            outcome = _search(problem, rows, row, inner, budget)
            if outcome == _SPENT:
                return -2
            if outcome == _FOUND:
                row.at[3] += 1
                # The worse the no, the more plans it rules out.
                most = min(budget, row.at[1] + _WORSENING)
                while outcome == _FOUND:
                    for slot in range(len(problem.slots)):
                        row.noes[count % len(row.noes), slot] = inner.notes[slot].corner
                    step = side * (
                        2 * state.slack
                        + _CLIMB_IN * abs(inner.state[0].level - (aim.low if side > 0 else aim.high))
                    )
                    state.asks, state.low, state.high = False, -math.inf, math.inf
                    state.low, state.high = (
                        (state.low, state.level - step) if side > 0 else (state.level - step, state.high)
                    )
                    outcome = _DONE if policy else _search(problem, rows, row, inner, most)
                row.noes[count % len(row.noes), -1] = policy
                return int(count % len(row.noes))
    return -1


@compiled
def _exclude(problem: Problem, row: Row, work: Work, point: Ints) -> bool:
    """Every plan from the corner to a no has that no in its window too. Part them from the rest."""
    box = work.boxes[work.state[0].depth]
    for slot in range(len(box)):
        corner, span = work.notes[slot].corner, row.spans[slot]
        low, high = min(corner, point[slot]), max(corner, point[slot])
        if not problem.slots[slot].is_derived and (box[slot].low < low or box[slot].high > high):
            alive = ((2 << (high - low)) - 1) << (low - span.first) if problem.slots[slot].is_set else 0
            return split(problem, row, work, slot, high if box[slot].high > high else low - 1, alive, corner)
    return False


@compiled
def _learn(problem: Problem, rows: Rows, row: Row, work: Work, point: Ints) -> bool:
    """Go on in the box, knowing of a no in its corner's window. False if nothing is left of it.

    A plan that holds is a yes wherever in its window it ends. So the trees are planted afresh for plans that
    go on towards the no, which rules out all that fail for the same reason. Those ends must be legal.
    """
    aim, state = rows.aims[row.at[0]], work.state[0]
    is_free = len(problem.roots) > 0 and not point[-1] and math.isinf(aim.low) != math.isinf(aim.high)
    is_new = False
    for slot in range(len(problem.slots)):
        corner, own = work.notes[slot].corner, row.spans[slot].own
        worst = own if point[slot] == corner or problem.slots[slot].is_derived else point[slot]
        is_new |= corner != own and worst != work.boxes[state.depth, slot].worst
        for check in range(len(problem.checks)):
            is_free &= not problem.reads[check, slot] or point[slot] == work.notes[slot].corner
    if not is_free or not is_new:
        return _exclude(problem, row, work, point)
    if not descend(row, work):
        return False
    for slot in range(len(problem.slots)):
        if work.notes[slot].corner != row.spans[slot].own:
            is_same = point[slot] == work.notes[slot].corner or problem.slots[slot].is_derived
            work.boxes[state.depth, slot].worst = row.spans[slot].own if is_same else point[slot]
            row.spans[slot].worst = row.spans[slot].worst if is_same else point[slot]
    if len(problem.leaves) or plant(problem, rows, row, work):
        return True
    row.at[2] = 1
    return False


@apart
def _solve_row(
    problem: Problem, rows: Rows, row: Row, work: Work, inner: Work, mode: int, budget: int
) -> None:
    at, state = row.at[0], work.state[0]
    aim, answer = rows.aims[at], rows.answers[at]
    list_candidates(problem, rows, row)
    if not len(problem.roots):
        start_units(problem, rows, row)
    elif len(problem.leaves):
        start_masks(problem, rows, row)
    dearest, weight = 0.0, math.inf
    for slot in range(len(problem.slots)):
        span = row.spans[slot]
        most = max(row.candidates[span.first].cost, row.candidates[span.last].cost)
        dearest, weight = dearest + most, min(weight, most) if most > 0 else weight
    side = (
        1.0 if answer.level <= aim.low + aim.slack else -1.0 if answer.level >= aim.high - aim.slack else 0.0
    )
    if mode == HOLDING and math.isinf(aim.low) != math.isinf(aim.high):
        side = 1.0 if math.isinf(aim.high) else -1.0
    answer.cost, answer.floor, answer.is_complete = math.inf, 0.0, False
    state.low, state.high, state.slack, state.most_actions = aim.low, aim.high, aim.slack, aim.most_actions
    state.is_priced, state.want, state.policy, state.asks = (
        True,
        YES,
        1,
        aim.assumed != UNASKED
        and (mode == CHEAPEST or (mode == HOLDING and math.isinf(aim.low) == math.isinf(aim.high))),
    )
    limit = aim.ceiling if mode == NEAREST or aim.ceiling < math.inf else _FIRST_LIMIT * min(weight, 4.0)
    climb = _LEAST_CLIMB * abs((aim.low if side > 0 else aim.high) - answer.level) + 2 * aim.slack
    if mode == NEAREST:
        state.low, state.high = -math.inf, math.inf
    while True:
        limit = min(limit if limit <= dearest else math.inf, aim.ceiling)
        state.limit = limit
        for slot in range(len(problem.slots)):
            box, span = work.boxes[0, slot], row.spans[slot]
            box.low, box.high, box.alive, box.worst = span.first, span.last, span.open, span.worst
            narrow(box, span, problem.slots[slot].is_set, span.first, span.last, -1)
        outcome = _search(problem, rows, row, work, budget) if _begin(problem, rows, row, work) else _DONE
        while outcome == _FOUND:
            no = _find_no(problem, rows, row, work, inner, side, budget) if mode == HOLDING else -1
            if no == -1:
                answer.cost = state.spent
                _note_corner(row, work, rows.plans[at])
            if mode == NEAREST:
                answer.level, goes_on = state.level, side != 0
                state.low, state.high = (
                    (state.level + climb, math.inf) if side > 0 else (-math.inf, state.level - climb)
                )
            else:
                state.limit = state.spent - TIE if no == -1 else state.limit
                goes_on = (no >= 0 and _learn(problem, rows, row, work, row.noes[no])) or take_next(work)
            outcome = _SPENT if no == -2 else _search(problem, rows, row, work, budget) if goes_on else _DONE
        if outcome == _SPENT or row.at[2]:
            break
        answer.floor = min(limit, answer.cost)
        if answer.cost < math.inf or limit == aim.ceiling:
            answer.is_complete = True
            break
        limit *= _GROWTH


def _solver() -> Callable[..., int]:
    """Numba's cache sees a change in this file, but not in one that it calls. So it closes over them."""
    modules = boxes, conditions, knapsack, layout, masks, terms, units, heads, walking
    files = [Path(module.__file__ or "") for module in modules]
    version = int(
        hashlib.sha256(b"".join(path.read_bytes() for path in files if path.is_file())).hexdigest()[:12], 16
    )

    def solve(
        problem: Problem, rows: Rows, row: Row, work: Work, inner: Work, some: Ints, mode: int, budget: int
    ) -> int:
        for at in some:
            row.at[0], row.at[1], row.at[2], row.at[3] = at, 0, 0, 0
            _solve_row(problem, rows, row, work, inner, mode, budget)
        return version

    return entry(solve)


solve = _solver()
