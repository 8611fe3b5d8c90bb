"""Random small problems: a schema, rules, a graph with known equations, a model and rows to explain."""

import random
import statistics
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import wayforward as wf


@dataclass
class Variable:
    name: str
    kind: str
    """"whole", "decimal", "ordinal" or "category"."""
    values: list
    """Every value of the training table, each of which it holds equally often."""
    increment: float = 1.0
    slopes: dict = field(default_factory=dict)
    """By parent. A number's mean is linear in them, as are the log-odds of neighbouring levels."""
    intercept: float = 0.0
    noise: float = 1.0
    formula: dict = field(default_factory=dict)
    """For a derived number: the weight of each input in its sum."""

    @property
    def has_levels(self):
        return self.kind in ("ordinal", "category")

    @property
    def sd(self):
        return statistics.pstdev(range(len(self.values)) if self.has_levels else self.values)

    @property
    def quantiles(self):
        cells = np.repeat(range(len(self.values)) if self.has_levels else self.values, 60 // len(self.values))
        method = "linear" if self.kind == "decimal" else "nearest"
        return np.quantile(cells, (np.arange(16) + 0.5) / 16, method=method).tolist()

    def shows(self, shift):
        """Whether it reaches half of the last decimal place that the column is written to."""
        return abs(shift) >= (0.05 if self.increment == 0.1 else 0.005)

    def numbers(self, cells):
        """A column as floats: ranks for levels, and NaN for anything unknown."""
        if self.has_levels:
            ranks = {level: rank for rank, level in enumerate(self.values)}
            return np.array([ranks.get(cell, np.nan) for cell in cells], dtype=float)
        numbers = cells.to_numpy(dtype=float)
        return np.where(numbers == SPECIAL, np.nan, numbers)


SPECIAL = -99


@dataclass
class Problem:
    variables: dict
    """Causes first. The table's columns are in another order."""
    rules: dict
    weights: dict
    bump: tuple
    cutoff: float
    train: pd.DataFrame
    rows: pd.DataFrame
    alternatives: list = field(default_factory=list)
    """Of the one `require`, as (name, sign, limit): one of them must have sign * value <= limit."""

    def model(self, frame):
        """Linear, plus a jump that no gradient would reveal."""
        numbers = {name: np.nan_to_num(one.numbers(frame[name])) for name, one in self.variables.items()}
        name, above, size = self.bump
        return sum(self.weights[name] * numbers[name] for name in numbers) + size * (numbers[name] > above)

    @property
    def graph(self):
        children = [one for one in self.variables.values() if one.slopes]
        edges = [(parent, child.name) for child in children for parent in child.slopes]
        return (
            wf.CausalModel(edges, equations={one.name: self._equation(one) for one in children})
            if edges
            else None
        )

    def _equation(self, child):
        if not child.has_levels:
            return {"coefficients": child.slopes, "intercept": child.intercept, "sd": child.noise}

        def probabilities(parents):
            drive = sum(
                slope * self.variables[name].numbers(parents[name]) for name, slope in child.slopes.items()
            )
            odds = np.exp(np.outer(drive + child.intercept, np.arange(len(child.values))))
            return odds / odds.sum(axis=1, keepdims=True)

        return probabilities

    def fit(self, method, model=None):
        explainer = wf.Explainer(
            model or self.model,
            target=wf.AtLeast(self.cutoff),
            rules=wf.Rules(**self.rules),
            graph=self.graph,
            method=method,
            verbose=False,
        )
        return explainer.fit(self.train)


def random_problem(seed, *, n_rows=12, most_features=5, with_graph=True, related=False):
    """Two in three have a graph. If `related`, there is also a derived column and a condition."""
    rng, variables = random.Random(seed), {}
    for name in "abcde"[: rng.randint(3, most_features)]:
        variables[name] = _variable(rng, name, list(variables.values()) if seed % 3 and with_graph else [])
    columns = rng.sample(list(variables), len(variables))
    train = pd.DataFrame({name: _training_cells(rng, variables[name]) for name in columns})
    rows = pd.DataFrame({name: [_cell(rng, variables[name]) for _ in range(n_rows)] for name in columns})
    _one_unknown_parent(rows, variables)
    weights = {name: rng.uniform(-1, 1) / one.sd for name, one in variables.items()}
    bump = rng.choice(columns), rng.uniform(0, 2), rng.uniform(-1, 1)
    problem = Problem(variables, _rules(rng, variables), weights, bump, 0.0, train, rows)
    if related and (ordered := [name for name in columns if variables[name].kind != "category"]):
        _relate(rng, problem, ordered)
    # Off the scores themselves, so that no row sits on the boundary.
    problem.cutoff = float(np.quantile(problem.model(train), rng.uniform(0.6, 0.95))) + 1e-4
    return problem


def _one_unknown_parent(rows, variables):
    """For a child with levels. The reference cannot know how the quantiles of several are paired."""
    for child in (one for one in variables.values() if one.has_levels):
        seen = np.zeros(len(rows), dtype=bool)
        for name in child.slopes:
            unknown = np.isnan(variables[name].numbers(rows[name]))
            rows.loc[unknown & seen, name] = variables[name].values[0]
            seen |= unknown


def _relate(rng, problem, ordered):
    variables = problem.variables
    formula = {name: rng.choice([-0.5, 0.25, 1.5]) for name in ordered[:2]}
    for frame in (problem.train, problem.rows):
        frame["z"] = sum(weight * variables[name].numbers(frame[name]) for name, weight in formula.items())
    problem.rows["z"] += [rng.choice([0, 0, 0.125]) for _ in problem.rows.index]
    variables["z"] = Variable("z", "decimal", sorted(problem.train["z"]), formula=formula)
    problem.weights["z"] = rng.uniform(-1, 1)
    for name in rng.sample(["z", *ordered], rng.randint(1, 2)):
        sign = rng.choice([-1, 1])
        problem.alternatives.append((name, sign, round(sign * _middle(variables[name]) + 0.013, 4)))
    problem.rules["special"]["z"] = [SPECIAL]
    problem.rules["derived"] = {"z": " + ".join(f"{weight} * {name}" for name, weight in formula.items())}
    problem.rules["require"] = [
        " or ".join(f"{sign} * {name} <= {limit}" for name, sign, limit in problem.alternatives)
    ]


def _variable(rng, name, earlier):
    kind, count = rng.choice(["whole", "decimal", "ordinal", "category"]), rng.randint(3, 6)
    if kind in ("ordinal", "category"):
        variable = Variable(name, kind, [f"{name}{rank}" for rank in range(min(count, 4))])
    else:
        increment, first = rng.choice([1, 2] if kind == "whole" else [0.1, 0.25]), rng.randint(-2, 3)
        variable = Variable(name, kind, [round((first + i) * increment, 2) for i in range(count)], increment)
    for parent in earlier:
        if rng.random() < 0.55 and (variable.has_levels or parent.kind != "category"):
            scale = 2.0 if variable.has_levels else 1.2 * variable.sd
            variable.slopes[parent.name] = slope = rng.uniform(-1, 1) * scale / parent.sd
            variable.intercept -= slope * _middle(parent)
    variable.intercept += rng.uniform(-0.5, 0.5) if variable.has_levels else _middle(variable)
    variable.noise = rng.uniform(0.3, 1.2) * variable.sd
    return variable


def _middle(variable):
    return (len(variable.values) - 1) / 2 if variable.has_levels else statistics.mean(variable.values)


def _training_cells(rng, variable):
    return rng.sample(variable.values * (60 // len(variable.values)), 60)


def _cell(rng, variable):
    """Mostly a training value; sometimes missing, unseen, special, out of range or off the grid."""
    if rng.random() < 0.85:
        return rng.choice(variable.values)
    if variable.has_levels:
        return rng.choice([None, "unseen"])
    off_grid = variable.values[1] + (1 if variable.kind == "whole" else 0.0371)
    return rng.choice([np.nan, SPECIAL, variable.values[-1] + 2 * variable.increment, off_grid])


def _rules(rng, variables):
    def some(candidates, share):
        return [one for one in candidates if rng.random() < share]

    every = list(variables.values())
    numbers = [one for one in every if not one.has_levels]
    ordered = [one for one in every if one.kind != "category"]
    levelled = [one for one in every if one.has_levels]
    frozen, rising = some(every, 0.12), some(ordered, 0.25)
    return {
        "ordinal": {one.name: one.values for one in levelled if one.kind == "ordinal"},
        "increments": {one.name: one.increment for one in numbers},
        "special": {one.name: [SPECIAL] for one in numbers},
        "immutable": [one.name for one in frozen],
        "indirect": [one.name for one in some(every, 0.25) if one.slopes and one not in frozen],
        "increase_only": [one.name for one in rising],
        "decrease_only": [one.name for one in some(ordered, 0.15) if one not in rising],
        "ranges": {one.name: _range(rng, one) for one in some(ordered, 0.3)},
        "max_change": {one.name: _max_change(rng, one) for one in some(ordered, 0.3)},
        "allowed": {one.name: rng.sample(one.values, 2) for one in some(levelled, 0.25)},
        "transitions": {
            one.name: {rng.choice(one.values): [rng.choice(one.values)]} for one in some(levelled, 0.25)
        },
        "implies": _implications(rng, ordered),
        "costs": {one.name: rng.uniform(0.2, 3) for one in some(every, 0.4)},
        "max_actions": rng.choice([None, None, 2, 3]),
        "band": rng.choice([1.0, 2.5]),
        "min_probability": rng.choice([0.01, 0.1]),
    }


def _range(rng, variable):
    if variable.has_levels:
        return variable.values[rng.randint(0, 1)], variable.values[-1]
    low, high = (variable.values[end] + rng.randint(-1, 1) * variable.increment for end in (0, -1))
    return round(low, 2), round(high, 2)


def _max_change(rng, variable):
    down, up = (round(rng.randint(least, 3) * variable.increment, 2) for least in (0, 1))
    return -down, up


def _implications(rng, ordered):
    rules, pairs = [], [(one, other) for one in ordered for other in ordered if one is not other]
    for when, then in rng.sample(pairs, min(len(pairs), rng.choice([0, 1, 1, 2]))):
        rate = rng.choice([None, round(rng.uniform(0.3, 1.5) * then.sd / when.sd, 3)])
        ways = rng.choices(["up", "down"], k=2)
        rules.append(wf.Implies(when=(when.name, ways[0]), then=(then.name, ways[1]), per_unit=rate))
    return rules
