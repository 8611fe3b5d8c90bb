"""`require`, `derived` and the policy over a box, in interval arithmetic.

Each register holds the least and the most that an expression can be where it is known, or NaN if it never is.
At a point the two are one, and float noise is treated as `rules/expressions` treats it.
"""

import math
from typing import Any

from wayforward.models.structure.walking import apart, compiled
from wayforward.search.exact.boxes import narrow
from wayforward.search.exact.layout import DERIVED, POLICY, Problem, Row, Rows, Work

OPERATIONS = (
    *(
        "number",
        "old",
        "slot",
        "derived",
        "level",
        "+",
        "-",
        "*",
        "/",
        "**",
        "negative",
        "positive",
        "abs",
        "log",
    ),
    *("floor", "ceil", "round", "min", "max", "<", "<=", "==", "not", "and", "or", "if"),
)
(
    _NUMBER,
    _OLD,
    _SLOT,
    _DERIVED,
    _LEVEL,
    _PLUS,
    _MINUS,
    _TIMES,
    _OVER,
    _POWER,
    _NEGATIVE,
    _POSITIVE,
    _ABS,
    _LOG,
) = range(14)
_FLOOR, _CEIL, _ROUND, _MIN, _MAX, _LESS, _AT_MOST, _EQUAL, _NOT, _AND, _OR, _IF = range(14, 26)
_NOISE = 3e-14
_WIDEST = 1e4
"""Of a line's input. Beyond it, rounding could spoil a bound."""
REFUTED, MET = -2, -1
Range = tuple[float, float]


@compiled
def _sum(first: float, second: float) -> float:
    total = first + second
    is_whole = first == round(first, 0) and second == round(second, 0)
    return 0.0 if not is_whole and abs(total) < _NOISE * (abs(first) + abs(second)) else total


@compiled
def _whole(operation: int, value: float) -> float:
    if not abs(value) < 2.0**52:
        return value
    half = round(2 * value) / 2
    value = half if abs(half - value) <= _NOISE * abs(value) else value
    return float(
        math.floor(value) if operation == _FLOOR else math.ceil(value) if operation == _CEIL else round(value)
    )


@compiled
def _product(a: float, b: float, c: float, d: float) -> Range:
    if math.isinf(a - b) or math.isinf(c - d):
        return -math.inf, math.inf
    return min(a * c, a * d, b * c, b * d), max(a * c, a * d, b * c, b * d)


@compiled
def _arithmetic(operation: int, a: float, b: float, c: float, d: float) -> Range:
    """On the ranges a to b and c to d. Where only a part of them is unknown, anything may come of it."""
    nan, inf = math.nan, math.inf
    if operation in (_PLUS, _MINUS):
        return (_sum(a, c), _sum(b, d)) if operation == _PLUS else (_sum(a, -d), _sum(b, -c))
    if operation == _TIMES:
        return _product(a, b, c, d)
    if operation == _OVER:
        if c <= 0 <= d or math.isinf(a - b):
            return (nan, nan) if c == d == 0 else (-inf, inf)
        return min(a / c, a / d, b / c, b / d), max(a / c, a / d, b / c, b / d)
    if operation == _POWER:
        low, high = a**c, b**c
        if not (math.isfinite(low) and math.isfinite(high)) or (c < 0 and a <= 0 <= b):
            return (nan, nan) if a == b else (-inf, inf)
        return min(low, high, 0.0 if a < 0 < b else inf), max(low, high)
    if operation in (_NEGATIVE, _POSITIVE):
        return (-b, -a) if operation == _NEGATIVE else (a, b)
    if operation == _ABS:
        return max(a, -b, 0.0), max(-a, b)
    if operation == _LOG:
        return (nan, nan) if b <= 0 else (-inf, inf) if a <= 0 else (math.log(a), math.log(b))
    if operation in (_FLOOR, _CEIL, _ROUND):
        return _whole(operation, a), _whole(operation, b)
    if operation in (_MIN, _MAX):
        return (min(a, c), min(b, d)) if operation == _MIN else (max(a, c), max(b, d))
    if operation == _NOT:
        return 1 - b, 1 - a
    low, high = _sum(a, -d), _sum(b, -c)
    if operation == _EQUAL:
        return 1.0 * (low == high == 0), 1.0 * (low <= 0 <= high)
    return (
        (1.0 * (high < 0), 1.0 * (low < 0)) if operation == _LESS else (1.0 * (high <= 0), 1.0 * (low <= 0))
    )


@compiled
def _logic(operation: int, a: float, b: float, c: float, d: float) -> Range:
    """Unknown, unless the known part decides."""
    decisive = 1.0 * (operation == _OR)
    if math.isnan(a) or math.isnan(c):
        return (decisive, decisive) if a <= decisive <= b or c <= decisive <= d else (math.nan, math.nan)
    return (max(a, c), max(b, d)) if operation == _OR else (min(a, c), min(b, d))


@compiled
def _run(problem: Problem, rows: Rows, row: Row, work: Work, at_corner: bool) -> bool:
    """Fill the registers. Returns whether some of the box may be unknown without that showing."""
    registers, box, in_doubt = row.registers, work.boxes[work.state[0].depth], False
    for at in range(len(problem.program)):
        one = problem.program[at]
        operation, low, high = one.operation, one.value, one.value
        if operation == _OLD:
            low = high = rows.values[row.at[0], one.first]
        elif operation == _SLOT:
            corner = work.notes[one.first].corner
            low = row.candidates[corner if at_corner else box[one.first].low].value
            high = row.candidates[corner if at_corner else box[one.first].high].value
        elif operation != _NUMBER:
            a, b = registers[one.first, 0], registers[one.first, 1]
            if operation == _DERIVED:
                formula = rows.formulas[row.at[0], one.second]
                low, high = _sum(a, formula.offset), _sum(b, formula.offset)
                low, high = (_whole(_ROUND, low), _whole(_ROUND, high)) if formula.rounds else (low, high)
                if _sum(a, -formula.before) <= 0 <= _sum(b, -formula.before):
                    low, high = (
                        (formula.start, formula.start)
                        if a == b
                        else (min(low, formula.start), max(high, formula.start))
                    )
            elif operation == _LEVEL:
                is_known = a == b and 0 <= a < one.third and a == round(a, 0)
                low = high = problem.recodings[one.second + int(a)] if is_known else math.nan
                low, high = (-math.inf, math.inf) if a < b else (low, high)
            else:
                c, d = registers[one.second, 0], registers[one.second, 1]
                if operation == _IF:
                    e, f = registers[one.third, 0], registers[one.third, 1]
                    c, d = (c, d) if b == 1 else (math.nan, math.nan)
                    e, f = (e, f) if a == 0 else (math.nan, math.nan)
                    low, high = (
                        (e, f) if math.isnan(c) else (c, d) if math.isnan(e) else (min(c, e), max(d, f))
                    )
                elif operation in (_AND, _OR):
                    low, high = _logic(operation, a, b, c, d)
                elif math.isnan(a) or math.isnan(c):
                    low = high = math.nan
                else:
                    low, high = _arithmetic(operation, a, b, c, d)
        registers[at, 0], registers[at, 1] = low, high
        in_doubt |= not math.isfinite(high - low)
    row.at[1] += len(problem.program)
    return in_doubt


@compiled
def _place(problem: Problem, row: Row, slot: int, value: float) -> int:
    """The candidate of a derived slot that holds a value."""
    first = problem.slots[slot].first
    low, high = first, problem.slots[slot].end - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if problem.entries[middle].high < value else (low, middle)
    return int(row.spans[slot].first + low - first)


@compiled
def _stretch(
    problem: Problem, row: Row, work: Work, slot: int, formula: Any, low: float, high: float, at_corner: bool
) -> None:
    """Make a line's candidates the ends of what its formula can give, and between them the corner's value."""
    span, slope, candidates = (
        row.spans[slot],
        problem.entries[problem.slots[slot].first].input,
        row.candidates,
    )
    if not at_corner:
        low, high = max(low, formula.least), min(high, formula.most)
        is_bounded = abs(slope * (high - low)) < _WIDEST or low == high
        work.state[0].is_unbounded |= not is_bounded
        candidates[span.first].input = slope * (low - formula.start) if is_bounded else 0.0
        candidates[span.last].input = slope * (high - formula.start) if is_bounded else 0.0
    elif math.isfinite(low):
        candidates[span.own].input = slope * (low - formula.start)
    else:
        candidates[span.own].input = candidates[span.first].input


@compiled
def widest_input(problem: Problem, row: Row, work: Work, check: int) -> int:
    """Of the slots that a check reads, the one with most cost between its ends; or `REFUTED` at a point."""
    box, widest, chosen = work.boxes[work.state[0].depth], -1.0, REFUTED
    for slot in range(len(box)):
        low, high = row.candidates[box[slot].low].cost, row.candidates[box[slot].high].cost
        width = max(low, high) - row.candidates[work.notes[slot].corner].cost
        if problem.reads[check, slot] and box[slot].low < box[slot].high and width > widest:
            widest, chosen = width, slot
    return chosen


@compiled
def _may_meet(
    problem: Problem, rows: Rows, row: Row, work: Work, at: int, at_corner: bool, in_doubt: bool
) -> bool:
    """A derived slot is narrowed to what its formula can give, and its corner is what the others' gives."""
    check, state = problem.checks[at], work.state[0]
    low, high = row.registers[check.register, 0], row.registers[check.register, 1]
    if check.kind == POLICY and state.policy <= 0:
        return bool(state.policy == 0 or low != 1 or (in_doubt and not at_corner))
    if check.kind != DERIVED:
        return bool(high == 1)
    formula = rows.formulas[row.at[0], problem.program[check.register].second]
    is_legal = _sum(high, -formula.least) >= 0 and _sum(low, -formula.most) <= 0
    if check.slot >= 0 and problem.slots[check.slot].is_line:
        _stretch(problem, row, work, check.slot, formula, low, high, at_corner)
        is_open = at_corner and state.is_unbounded and widest_input(problem, row, work, at) != REFUTED
        return bool(is_legal and not is_open)
    if check.slot < 0 or math.isnan(low):
        return bool(is_legal)
    box, first, last = (
        work.boxes[state.depth, check.slot],
        _place(problem, row, check.slot, low),
        _place(problem, row, check.slot, high),
    )
    if not at_corner:
        return bool(is_legal and narrow(box, row.spans[check.slot], False, first, last, -1))
    work.notes[check.slot].corner = min(max(first, box.low), box.high)
    return bool(is_legal and box.low <= first <= box.high)


@apart
def unmet_condition(problem: Problem, rows: Rows, row: Row, work: Work) -> int:
    """`REFUTED` if nothing in the box meets them all, `MET` if its corner does, or else a slot to split."""
    unmet, work.state[0].is_unbounded = MET, False
    for at_corner in (False, True):
        in_doubt = _run(problem, rows, row, work, at_corner)
        for at in range(len(problem.checks)):
            if _may_meet(problem, rows, row, work, at, at_corner, in_doubt):
                continue
            chosen = widest_input(problem, row, work, at) if at_corner else REFUTED
            if chosen == REFUTED:
                return REFUTED
            unmet = chosen if unmet == MET else unmet
    return unmet
