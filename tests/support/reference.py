"""What a plan means, one row at a time in plain Python. It imports nothing from the package.

A state maps each name to a number, a level's rank, or None for a missing, special or unseen cell.
"""

import math
from dataclasses import dataclass

SLACK = 1e-9


class IllegalError(Exception):
    pass


@dataclass(frozen=True)
class Walk:
    values: dict
    anchors: dict
    used: tuple = ()
    cost: float = 0.0
    unstopped: "Walk | None" = None
    """The same actions, with effects held only by what is beyond doubt."""


class Reference:
    """`request` holds rules given to explain, which refuse plans but never alter effects."""

    def __init__(self, problem, cells, request=None):
        self.variables, self.rules, self.request = problem.variables, problem.rules, request or {}
        self.alternatives = problem.alternatives
        self.origin = self.read(cells)

    def read(self, cells):
        return {name: self.number(name, cells[name]) for name in self.variables}

    def number(self, name, cell):
        variable = self.variables[name]
        if variable.has_levels:
            return variable.values.index(cell) if cell in variable.values else None
        return None if math.isnan(cell) or cell in self.rules["special"][name] else cell

    def start(self):
        anchors = dict.fromkeys(self.variables, self.origin)
        return Walk(self.origin, anchors, unstopped=Walk(self.origin, anchors))

    def follow(self, actions):
        walk = self.start()
        for name, value in actions:
            if fault := self.fault_in_action(walk, name, value):
                raise IllegalError(f"{name} = {value}: {fault}")
            walk = self.act(walk, name, value)
        if fault := self.fault_in_end(walk.values):
            raise IllegalError(fault)
        return walk

    def every_end(self, walk=None):
        """Every legal sequence of actions, in every order."""
        walk = walk or self.start()
        if not self.fault_in_end(walk.values):
            yield walk
        for name in self.variables:
            for value in () if self._closed(walk, name) else self.grid(name):
                if not self.fault_in_action(walk, name, value):
                    yield from self.every_end(self.act(walk, name, value))

    def grid(self, name):
        variable = self.variables[name]
        if variable.has_levels:
            return range(len(variable.values))
        return [round(index * variable.increment, 2) for index in range(-5, 13)]

    # Actions

    def _closed(self, walk, name):
        closed = [*self.rules["immutable"], *self.rules["indirect"], *self.request.get("immutable", ())]
        full = len(walk.used) == self.rules["max_actions"]
        closed += self.rules.get("derived", ())
        return full or name in closed or name in walk.used or walk.values[name] is None

    def fault_in_action(self, walk, name, value):
        if self._closed(walk, name) or value == walk.values[name]:
            return "closed, or no change"
        if value not in self.grid(name):
            return "off the grid"
        return self._fault_in_value(name, value) or self._fault_in_band(walk.values, name, value)

    def _fault_in_band(self, values, name, value):
        variable = self.variables[name]
        if not variable.slopes or any(values[parent] is None for parent in variable.slopes):
            return None
        if variable.has_levels:
            return (
                "unlikely"
                if _probabilities(variable, values)[value] < self.rules["min_probability"]
                else None
            )
        mean, reach = _drive(variable, values), self.rules["band"] * variable.noise
        inside = min(mean - reach, values[name]) - SLACK <= value <= max(mean + reach, values[name]) + SLACK
        return None if inside else "outside the band"

    def act(self, walk, name, value):
        variable = self.variables[name]
        distance = 1 if variable.kind == "category" else abs(value - walk.values[name]) / variable.sd
        weight = self.request.get("costs", {}).get(name) or self.rules["costs"].get(name, 1)
        values = {**walk.values, name: value}
        anchors = {**walk.anchors, name: dict(values)}
        for child in self.variables.values():
            values[child.name] = (
                self._derived(child, values)
                if child.formula
                else self._effect(child, anchors[child.name], values, stops=walk.unstopped is not None)
            )
        unstopped = walk.unstopped and self.act(walk.unstopped, name, value)
        return Walk(values, anchors, (*walk.used, name), walk.cost + weight * distance, unstopped)

    # Effects

    def _derived(self, child, now):
        start = self.origin[child.name]
        if start is None:
            return None
        before, after = (
            sum(w * row[name] for name, w in child.formula.items()) for row in (self.origin, now)
        )
        return start if after == before else after + (start - before)

    def _effect(self, child, anchor, now, *, stops):
        own = anchor[child.name]
        if (
            own is None
            or child.name in self.rules["immutable"]
            or all(now[p] == anchor[p] for p in child.slopes)
        ):
            return own
        if child.has_levels:
            rule = _same_quantile if child.kind == "ordinal" else _gumbel_max
            value = rule(own, self._averaged(child, anchor), self._averaged(child, now))
        else:
            shift = sum(w * (now[p] - anchor[p]) for p, w in child.slopes.items() if now[p] is not None)
            value = round(own + shift) if child.kind == "whole" else own + shift * child.shows(shift)
        low, high = self._world_bounds(child.name) if stops else self._certain_bounds(child)
        return min(max(value, low), high)

    def _averaged(self, child, values):
        """The levels' probabilities. At most one parent is unknown, and it takes 16 of its quantiles."""
        unknown = next((parent for parent in child.slopes if values[parent] is None), None)
        rows = (
            [{**values, unknown: one} for one in self.variables[unknown].quantiles] if unknown else [values]
        )
        return [
            sum(shares) / len(rows)
            for shares in zip(*(_probabilities(child, row) for row in rows), strict=True)
        ]

    def _training_range(self, name):
        return [self.number(name, self.variables[name].values[end]) for end in (0, -1)]

    def _range(self, name):
        given = self.rules["ranges"].get(name)
        return [self.number(name, end) for end in given] if given else self._training_range(name)

    def _world_bounds(self, name):
        start = self.origin[name]
        ends = [*self._training_range(name), *self._range(name), start]
        low = start if name in self.rules["increase_only"] else min(ends)
        return low, start if name in self.rules["decrease_only"] else max(ends)

    def _certain_bounds(self, child):
        ends = [*self._training_range(child.name), *self._range(child.name)]
        start = self.origin[child.name]
        if child.has_levels or (child.kind == "whole" and (min(ends), max(ends)) == (0, 1)):
            return min(*ends, start), max(*ends, start)
        return 0 if min(*ends, start) >= 0 else -math.inf, math.inf

    # The end state

    def _fault_in_value(self, name, value):
        start = self.origin[name]
        if value == start or self.variables[name].formula:
            return None
        for rules in (self.rules, self.request):
            one_way = "increase_only" if value < start else "decrease_only"
            if name in rules.get("immutable", ()) or name in rules.get(one_way, ()):
                return f"{name} may not move that way"
        low, high = self._range(name)
        if not min(low, start) <= value <= max(high, start):
            return f"{name} is out of range"
        down, up = self.rules["max_change"].get(name, (-math.inf, math.inf))
        if not down - SLACK <= value - start <= up + SLACK:
            return f"{name} moves too far"
        return self._fault_in_level(name, start, value) if self.variables[name].has_levels else None

    def _fault_in_level(self, name, start, rank):
        levels = self.variables[name].values
        reachable = self.rules["transitions"].get(name, {}).get(levels[start], levels)
        listed = levels[rank] in reachable and levels[rank] in self.rules["allowed"].get(name, levels)
        return None if listed else f"{name} may not reach {levels[rank]}"

    def fault_in_end(self, values):
        faults = [self._fault_in_value(name, value) for name, value in values.items()]
        faults += [str(rule) for rule in self.rules["implies"] if not self.meets(rule, values)]
        return next(filter(None, faults), self._fault_in_condition(values))

    def _fault_in_condition(self, values):
        known = [(name, sign, limit) for name, sign, limit in self.alternatives if values[name] is not None]
        holds = not self.alternatives or any(sign * values[name] <= limit for name, sign, limit in known)
        return None if holds else "the condition is not met"

    def meets(self, rule, values):
        cause, effect = self._moved(values, *rule.when), self._moved(values, *rule.then)
        return cause <= 0 or (effect > 0 and effect >= (rule.per_unit or 0) * cause - SLACK)

    def _moved(self, values, name, way):
        return 0 if values[name] is None else (values[name] - self.origin[name]) * (1 if way == "up" else -1)


def _drive(child, values):
    return child.intercept + sum(slope * values[parent] for parent, slope in child.slopes.items())


def _probabilities(child, values):
    odds = [math.exp(rank * _drive(child, values)) for rank in range(len(child.values))]
    return [odd / sum(odds) for odd in odds]


def _same_quantile(rank, before, now):
    # Each level has a sliver of probability, so that one which is all but impossible still has a quantile.
    before, now = ([share + 1e-9 for share in shares] for shares in (before, now))
    quantile = sum(before[:rank]) + before[rank] / 2
    return next((level for level in range(len(now)) if sum(now[: level + 1]) >= quantile), len(now) - 1)


def _gumbel_max(own, before, now):
    p, q = ([max(share, 1e-6) for share in shares] for shares in (before, now))
    stays = 1 / (p[own] * sum(max(p[j] / p[own], q[j] / q[own]) for j in range(len(p))))
    gains = [0 if j == own else max(q[j] - p[j], 0) for j in range(len(p))]
    return gains.index(max(gains)) if sum(gains) and (1 - stays) * max(gains) / sum(gains) > 0.5 else own
