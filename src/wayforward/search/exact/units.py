"""A bound on a linear model or a network of one hidden layer over a box, as a sum of one table for each slot.

A ReLU that the box leaves undecided is bounded by its chord where it helps, and by a tangent where it harms.
"""

import math

from wayforward.models.structure.walking import compiled, summing
from wayforward.search.exact.boxes import holds
from wayforward.search.exact.layout import Problem, Row, Rows, Work

_CORNER, _LEAST, _MOST, _SLOPE, _SCRATCH, _SPREADS = range(6)
N_SCRATCH = _SPREADS


@compiled
def start_units(problem: Problem, rows: Rows, row: Row) -> None:
    """What the row's own values add. From here on, a candidate's `input` is its distance from the row's."""
    inputs, hidden, last = rows.inputs[row.at[0]], row.hidden, len(problem.slots)
    for unit in range(hidden.shape[1]):
        for slot in range(last):
            hidden[slot, unit] = 0.0
        hidden[last, unit] = problem.inner_bias[unit]
    for column in range(len(inputs)):
        for unit in range(hidden.shape[1] if inputs[column] != 0 else 0):
            hidden[last, unit] += inputs[column] * problem.inner[column, unit]
            if problem.owners[column] >= 0:
                hidden[problem.owners[column], unit] += inputs[column] * problem.inner[column, unit]
    for slot in range(last):
        span, column = row.spans[slot], problem.slots[slot].column
        for at in range(span.first, span.last + 1 if column >= 0 else 0):
            row.candidates[at].input = 0.0 if at == span.own else row.candidates[at].input - inputs[column]


@summing
def evaluate_units(problem: Problem, row: Row, work: Work) -> None:
    box, units, count = work.boxes[work.state[0].depth], work.units, len(problem.inner_bias)
    for unit in range(count):
        units[_CORNER, unit] = units[_LEAST, unit] = units[_MOST, unit] = row.hidden[len(box), unit]
    for slot in range(len(box)):
        span, column, corner = row.spans[slot], problem.slots[slot].column, work.notes[slot].corner
        is_set, lows, highs = problem.slots[slot].is_set, units[_SCRATCH], units[_SPREADS + slot]
        work.notes[slot].weight = 0.0
        if column >= 0:
            least = most = near = row.candidates[corner].input
            for at in range(box[slot].low, box[slot].high + 1 if problem.has_relu else 0):
                if holds(box[slot], span, is_set, at):
                    least, most = min(least, row.candidates[at].input), max(most, row.candidates[at].input)
            for unit in range(count):
                weight = problem.inner[column, unit]
                units[_CORNER, unit] += near * weight
                lows[unit], highs[unit] = (
                    min(least * weight, most * weight),
                    max(least * weight, most * weight),
                )
        else:
            for unit in range(count):
                lows[unit], highs[unit] = math.inf, -math.inf
            for at in range(box[slot].low, box[slot].high + 1):
                if holds(box[slot], span, is_set, at):
                    shifts, moves = (
                        problem.shifts[row.candidates[at].segment if at != span.own else 0],
                        1.0 * (at != span.own),
                    )
                    for unit in range(count):
                        shift = moves * (shifts[unit] - row.hidden[slot, unit])
                        lows[unit], highs[unit] = min(lows[unit], shift), max(highs[unit], shift)
                    for unit in range(count if at == corner else 0):
                        units[_CORNER, unit] += moves * (shifts[unit] - row.hidden[slot, unit])
                    row.at[1] += count // 8
        for unit in range(count):
            units[_LEAST, unit] += lows[unit]
            units[_MOST, unit] += highs[unit]
            highs[unit] -= lows[unit]
    row.at[1] += count * len(box) // 8
    for output in range(len(problem.bias)):
        total = problem.bias[output]
        for unit in range(count):
            value = units[_CORNER, unit]
            total += problem.outer[output, unit] * (max(value, 0.0) if problem.has_relu else value)
        work.outputs[0, output] = total


@summing
def gains_of_units(problem: Problem, row: Row, work: Work, output: int, sign: float) -> float:
    """Returns how far the bound lies above the truth at the corner."""
    box, units, count, excess = work.boxes[work.state[0].depth], work.units, len(problem.inner_bias), 0.0
    for unit in range(count):
        weight, value = sign * problem.outer[output, unit], units[_CORNER, unit]
        least, most, slope, doubt = units[_LEAST, unit], units[_MOST, unit], 1.0, 0.0
        if problem.has_relu and most <= 0:
            slope = 0.0
        elif problem.has_relu and least < 0:
            slope = most / (most - least) if weight > 0 else 1.0 * (most > -least)
            excess += weight * (slope * (value - least if weight > 0 else value) - max(value, 0.0))
            doubt = abs(weight) * min(most, -least) / (most - least)
        units[_SLOPE, unit], units[_SCRATCH, unit] = weight * slope, doubt
    for slot in range(len(box)):
        span, column, along = row.spans[slot], problem.slots[slot].column, 0.0
        for unit in range(count):
            work.notes[slot].weight += units[_SCRATCH, unit] * units[_SPREADS + slot, unit]
            along += units[_SLOPE, unit] * (
                problem.inner[column, unit] if column >= 0 else row.hidden[slot, unit]
            )
        for at in range(box[slot].low, box[slot].high + 1):
            gain = along * row.candidates[at].input
            if column < 0:
                gain = 0.0
                if at != span.own and holds(box[slot], span, problem.slots[slot].is_set, at):
                    gain, shifts = -along, problem.shifts[row.candidates[at].segment]
                    for unit in range(count):
                        gain += units[_SLOPE, unit] * shifts[unit]
            work.gains[at] = gain
    return excess
