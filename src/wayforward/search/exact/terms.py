"""A bound on a sum of trees over a box, as a sum of one table for each slot.

For one row, a tree is its leaf at the corner plus a *term* for each other branch that a plan could take: a
box, and what entering it changes. A term that is open on one slot alone goes into that slot's table for good,
where gains and losses cancel. One that is open on several is shared among them, which can only overstate it.
"""

from typing import Any

from wayforward.models.structure.walking import apart, compiled, goes_left
from wayforward.search.exact.boxes import ending, holds, lowest, nearest
from wayforward.search.exact.layout import Problem, Row, Rows, Work

_MIX = 0x2545F4914F6CDD1D


@compiled
def _step(steps: Any, span: Any, is_set: bool, box: Any, part: Any, delta: float) -> None:
    """Add to a part of a slot, in a table that is kept as its steps from one candidate to the next."""
    if not is_set:
        steps[max(part.low, box.low)] += delta
        steps[min(part.high, box.high) + 1] -= delta
        return
    inside, outside = box.alive & part.alive, box.alive & ~part.alive
    if not outside & (outside - 1):
        steps[box.low] += delta
        inside, delta = outside, -delta
    while inside:
        at, inside = span.first + lowest(inside), inside & (inside - 1)
        steps[at] += delta
        steps[at + 1] -= delta


@compiled
def _clear(work: Work, box: Any, output: int) -> None:
    for at in range(len(box)):
        for candidate in range(box[at].low, box[at].high + 2):
            work.steps[output, candidate] = 0.0


@compiled
def _run(problem: Problem, row: Row, node: Any, own_left: bool, start: int, high: int) -> tuple[bool, int]:
    """The side that a candidate takes, and the last of those after it that take it too."""
    own, side, end = row.spans[node.slot].own, False, start - 1
    if node.n_turns == 1:
        cut = row.ends[problem.turns[node.turn] - 1]
        cut = (own if own_left == node.starts_left else own - 1) if own - 1 <= cut <= own else cut
        if (own <= cut) == (own_left == node.starts_left):
            return (node.starts_left, min(cut, high)) if start <= cut else (not node.starts_left, high)
    while end < high:
        goes, last = own_left, own
        if end + 1 != own:
            passed, segment = 0, row.candidates[end + 1].seen
            while passed < node.n_turns and problem.turns[node.turn + passed] <= segment:
                passed += 1
            goes = node.starts_left != (passed & 1 == 1)
            last = row.ends[problem.turns[node.turn + passed] - 1] if passed < node.n_turns else high
            last = own - 1 if end < own <= last else last
        if end >= start and goes != side:
            break
        side, end = goes, last
    return side, min(end, high)


@compiled
def _see(problem: Problem, row: Row, box: Any) -> None:
    """The segment that each candidate ends in if it goes on towards the worst, and each segment's last."""
    for at in range(len(box)):
        slot, own, worst = problem.slots[at], row.spans[at].own, box[at].worst
        if slot.is_set or box[at].low == box[at].high == own:
            continue
        segment = slot.segment
        for place in range(box[at].low, box[at].high + 1):
            candidate = row.candidates[place]
            candidate.seen = row.candidates[ending(row, own, worst, place)].segment
            while segment < candidate.seen:
                row.ends[segment], segment = place - 1, segment + 1
        for rest in range(segment, slot.segment + slot.n_segments):
            row.ends[rest] = box[at].high


@apart
def plant(problem: Problem, rows: Rows, row: Row, work: Work) -> bool:
    """Fresh terms for the box in hand, which has no sibling. False if they have no room."""
    state, paths, branches, visits = work.state[0], work.paths, work.branches, 0
    depth, box = state.depth, work.boxes[state.depth]
    _see(problem, row, box)
    inputs, splits = rows.inputs[row.at[0]], problem.splits
    money, actions_left = state.limit - state.spent, state.most_actions - state.actions
    state.stamp += 1
    work.lists[depth + 1] = work.lists[depth]
    for output in range(len(problem.bias)):
        _clear(work, box, output)
        work.bases[depth, output] = problem.bias[output]
    for tree in range(len(problem.roots)):
        at, path, cost, actions, reference, n_paths, n_branches = problem.roots[tree], -1, 0.0, 0, 0.0, 0, 0
        while True:
            entered, mark = path, n_branches
            while splits[at].left >= 0:
                node, visits = splits[at], visits + 1
                own_left, slot = goes_left(node, problem.categories, inputs[node.column]), node.slot
                if slot < 0 or box[slot].low == box[slot].high == row.spans[slot].own:
                    at = node.left if own_left else node.right
                    continue
                span, is_set, earlier = row.spans[slot], problem.slots[slot].is_set, path
                low, high, alive = box[slot].low, box[slot].high, box[slot].alive
                while earlier >= 0 and paths[earlier].slot != slot:
                    earlier = paths[earlier].parent
                if earlier >= 0:
                    low, high, alive = paths[earlier].low, paths[earlier].high, paths[earlier].alive
                near, parent, start, rest = nearest(span, is_set, low, high, alive), path, low, alive
                own_bit = 1 << (span.own - span.first) if is_set else 0
                lefts = node.mask | own_bit if own_left else node.mask & ~own_bit
                while rest if is_set else start <= high:
                    if is_set:
                        side, end = rest & lefts != 0, high
                        part = rest & lefts if side else rest
                    else:
                        (side, end), part = _run(problem, row, node, own_left, start, high), 0
                    child, first, rest = node.left if side else node.right, start, rest & ~part
                    start = start if is_set else end + 1
                    if part == alive if is_set else first == low and end == high:
                        at = child
                        break
                    if n_paths == len(paths):
                        return False
                    is_default = part >> (near - span.first) & 1 == 1 if is_set else first <= near <= end
                    more, moves = 0.0, actions
                    if not is_default and state.is_priced:
                        more = (
                            row.candidates[nearest(span, is_set, first, end, part)].cost
                            - row.candidates[near].cost
                        )
                        moves += near == span.own and not problem.slots[slot].is_derived
                        if cost + more >= money or moves > actions_left:
                            continue
                    step = paths[n_paths]
                    step.slot, step.low, step.high, step.alive, step.parent = slot, first, end, part, parent
                    if is_default:
                        at, path = child, n_paths
                    else:
                        branch, n_branches = branches[n_branches], n_branches + 1
                        branch.node, branch.path, branch.cost, branch.actions = (
                            child,
                            n_paths,
                            cost + more,
                            moves,
                        )
                    n_paths += 1
            for waiting in range(mark, n_branches):
                branches[waiting].reference = splits[at].value
            if entered < 0:
                work.bases[depth, problem.outputs[tree]] += splits[at].value
            elif not _keep(problem, row, work, entered, splits[at].value - reference, problem.outputs[tree]):
                return False
            if not n_branches:
                break
            n_branches -= 1
            branch = branches[n_branches]
            at, path, cost, actions, reference = (
                branch.node,
                branch.path,
                branch.cost,
                branch.actions,
                branch.reference,
            )
    row.at[1] += visits
    for output in range(len(problem.bias)):
        for slot in range(len(box)):
            total = 0.0
            for candidate in range(box[slot].low, box[slot].high + 1):
                total += work.steps[output, candidate]
                work.tables[depth, output, candidate] = total
    return True


@compiled
def _keep(problem: Problem, row: Row, work: Work, path: int, delta: float, output: int) -> bool:
    """Note the term at the end of a path. Terms with the same box are one."""
    if delta == 0:
        return True
    depth, conditions, key = work.state[0].depth, work.conditions, output
    n_terms, place = work.n_terms[depth], work.lists[depth + 1]
    first = work.terms[n_terms - 1].first + work.terms[n_terms - 1].count if n_terms else 0
    if n_terms == len(work.terms) or place == len(work.live) or first + len(problem.slots) > len(conditions):
        return False
    end = first
    while path >= 0:
        step, at = work.paths[path], first
        while at < end and conditions[at].slot != step.slot:
            at += 1
        if at == end:
            conditions[end], end = step, end + 1
            mixed = (((step.slot * 65537 + step.low) * 65537 + step.high) ^ step.alive * _MIX) * _MIX
            key += mixed ^ mixed >> 29
        path = step.parent
    if end == first + 1:
        slot = conditions[first].slot
        _step(
            work.steps[output],
            row.spans[slot],
            problem.slots[slot].is_set,
            work.boxes[depth, slot],
            conditions[first],
            delta,
        )
        return True
    stamp, size = work.state[0].stamp & 0x7FFFFFFF, len(work.buckets)
    if 2 * (place - work.lists[depth]) < size:
        bucket = (key * _MIX >> 32) & (size - 1)
        while work.buckets[bucket] >> 32 == stamp:
            other = work.terms[work.buckets[bucket] & 0xFFFFFFFF]
            if other.key == key and other.output == output and _is_same(conditions, other, first, end):
                other.delta += delta
                return True
            bucket = (bucket + 1) & (size - 1)
        work.buckets[bucket] = stamp << 32 | n_terms
    term = work.terms[n_terms]
    term.delta, term.key, term.first, term.count, term.output = delta, key, first, end - first, output
    work.live[place], work.lists[depth + 1], work.n_terms[depth] = n_terms, place + 1, n_terms + 1
    return True


@compiled
def _is_same(conditions: Any, term: Any, first: int, end: int) -> bool:
    matches = 0
    for one in range(first, end):
        for other in range(term.first, term.first + term.count):
            a, b = conditions[one], conditions[other]
            matches += a.slot == b.slot and a.low == b.low and a.high == b.high and a.alive == b.alive
    return bool(matches == term.count == end - first)


@apart
def evaluate_trees(problem: Problem, row: Row, work: Work) -> bool:
    """The outputs at the corner, and the terms that the box leaves open. False if those have no room."""
    state, notes, shares, candidates = work.state[0], work.notes, work.shares, row.candidates
    depth, n_shares = state.depth, 0
    box, start, end = work.boxes[depth], work.lists[depth], work.lists[depth + 1]
    money, actions_left, n_live = state.limit - state.spent, state.most_actions - state.actions, end
    if 2 * end - start > len(work.live):
        return False
    for output in range(len(problem.bias)):
        _clear(work, box, output)
        work.bases[depth + 1, output], work.outputs[0, output] = work.bases[depth, output], 0.0
    for at in range(len(box)):
        notes[at].weight = 0.0
    for place in range(start, end):
        term = work.terms[work.live[place]]
        n_open, n_needed, cost, actions, is_dead = 0, 0, 0.0, 0, False
        for at in range(term.first, term.first + term.count):
            condition = work.conditions[at]
            slot = condition.slot
            own, is_set = box[slot], problem.slots[slot].is_set
            low, high, alive = (
                max(own.low, condition.low),
                min(own.high, condition.high),
                own.alive & condition.alive,
            )
            if alive == 0 if is_set else low > high:
                is_dead = True
                break
            if alive == own.alive if is_set else low == own.low and high == own.high:
                continue
            share, span, corner = shares[n_shares + n_open], row.spans[slot], notes[slot].corner
            share.slot, share.low, share.high, share.alive, n_open = slot, low, high, alive, n_open + 1
            share.is_held = holds(share, span, is_set, corner)
            if not share.is_held:
                n_needed += 1
                cost += candidates[nearest(span, is_set, low, high, alive)].cost - candidates[corner].cost
                actions += corner == span.own and not problem.slots[slot].is_derived
        if is_dead or (state.is_priced and (cost >= money or actions > actions_left)):
            continue
        if n_open == 0:
            work.bases[depth + 1, term.output] += term.delta
        elif n_open == 1:
            slot = shares[n_shares].slot
            _step(
                work.steps[term.output],
                row.spans[slot],
                problem.slots[slot].is_set,
                box[slot],
                shares[n_shares],
                term.delta,
            )
        else:
            work.live[n_live], n_live = work.live[place], n_live + 1
            work.outputs[0, term.output] += 0.0 if n_needed else term.delta
            for at in range(n_shares, n_shares + n_open):
                notes[shares[at].slot].weight += abs(term.delta)
                if not n_needed or not shares[at].is_held:
                    shares[n_shares] = shares[at]
                    shares[n_shares].delta, shares[n_shares].output = (
                        term.delta / max(n_needed, 1),
                        term.output,
                    )
                    n_shares += 1
    work.lists[depth + 2], state.n_shares = n_live, n_shares
    row.at[1] += end - start
    for output in range(len(problem.bias)):
        work.outputs[0, output] += work.bases[depth + 1, output]
        for at in range(len(box)):
            total = 0.0
            for candidate in range(box[at].low, box[at].high + 1):
                total += work.steps[output, candidate]
                work.tables[depth + 1, output, candidate] = work.tables[depth, output, candidate] + total
            work.outputs[0, output] += work.tables[depth + 1, output, notes[at].corner]
    return True


@compiled
def gains_of_trees(problem: Problem, row: Row, work: Work, output: int, sign: float) -> None:
    """A gain that needs several moves is shared among them. A loss that holds at the corner ends with any."""
    state = work.state[0]
    box = work.boxes[state.depth]
    _clear(work, box, 0)
    for at in range(state.n_shares):
        share = work.shares[at]
        if share.output == output and (sign * share.delta < 0) == share.is_held:
            slot = share.slot
            _step(
                work.steps[0],
                row.spans[slot],
                problem.slots[slot].is_set,
                box[slot],
                share,
                sign * share.delta,
            )
    for at in range(len(box)):
        total = 0.0
        for candidate in range(box[at].low, box[at].high + 1):
            total += work.steps[0, candidate]
            work.gains[candidate] = total + sign * work.tables[state.depth + 1, output, candidate]
