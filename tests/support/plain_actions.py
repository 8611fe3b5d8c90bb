"""Random problems with named actions, and what a plan means, in plain Python that shares nothing with World."""

import math
import random
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import pandas as pd

import wayforward as wf

_FUNCTIONS = {"min": min, "max": max, "abs": abs, "floor": math.floor, "ceil": math.ceil, "round": round}
_compiled = cache(lambda text: compile(text, "<formula>", "eval"))


def value(formula, row, old, amount=None):
    names = {**_FUNCTIONS, **row, "old": SimpleNamespace(**old), "action": SimpleNamespace(amount=amount)}
    return eval(_compiled(str(formula)), names)


@dataclass
class Plain:
    """`rules` is the keys of `wf.Rules`, with each action as a dict. `sds` has those of the column levers."""

    rules: dict
    sds: dict

    def amounts(self, action, row, old):
        if not value(action.get("when", True), row, old):
            return []
        if "amount" not in action:
            return [None]
        low, high = (value(end, row, old) for end in action["amount"])
        step = action.get("step", 1)
        return [low + step * count for count in range(math.floor((high - low) / step + 1e-9) + 1)]

    def _set(self, formulas, row, old, amount=None):
        row = row | {name: value(formula, row, old, amount) for name, formula in formulas.items()}
        return row | {name: value(text, row, old) for name, text in self.rules.get("derived", {}).items()}

    def take(self, action, amount, row, old):
        """The row after it, and its cost, money and months."""
        defaults = {"cost": 1, "money": 0, "months": 0}
        cost, money, months = (
            value(action.get(key, given), row, old, amount) for key, given in defaults.items()
        )
        row = self._set(action.get("sets", {}), row, old, amount)
        for _ in range(int(months)):
            row = self._set(self.rules.get("each_month", {}) | action.get("each_month", {}), row, old, amount)
        return row, (cost * self.rules.get("costs", {}).get(action["name"], 1), money, months)

    def moves(self, row, old):
        """Each lever, its amount or value, the row after it, and what that takes."""
        for action in self.rules["actions"]:
            for amount in self.amounts(action, row, old):
                yield action["name"], amount, *self.take(action, amount, row, old)
        for name, sd in self.sds.items():
            low, high = self.rules["ranges"][name]
            for new in range(min(low, old[name]), max(high, old[name]) + 1):
                if new != row[name]:
                    yield name, new, self._set({name: new}, row, old), (abs(new - row[name]) / sd, 0, 0)

    def plans(self, old, row=None, steps=(), spent=(0, 0, 0)):
        """Every legal plan: its steps, its end state, and its cost, money and months."""
        if steps and self.is_legal(row, old, spent):
            yield steps, row, spent
        if len(steps) < self.rules.get("max_actions", 99) and spent[2] <= self._budget("max_months", old):
            for name, amount, after, more in self.moves(row or old, old):
                if name not in dict(steps):
                    total = tuple(map(sum, zip(spent, more, strict=True)))
                    yield from self.plans(old, after, (*steps, (name, amount)), total)

    def follow(self, steps, old):
        """The end state, the sums, and the month in which each step starts. It must be legal."""
        row, spent, starts = old, (0, 0, 0), []
        assert len(dict(steps)) == len(steps) <= self.rules.get("max_actions", 99)
        for step in steps:
            ((row, more),) = [move[2:] for move in self.moves(row, old) if move[:2] == step]
            starts.append(spent[2])
            spent = tuple(map(sum, zip(spent, more, strict=True)))
        assert self.is_legal(row, old, spent)
        return row, spent, starts

    def _budget(self, key, old):
        return max(value(self.rules.get(key, 1e99), old, old), 0) + 1e-9

    def is_legal(self, row, old, spent):
        ranges = self.rules.get("ranges", {}).items()
        return (
            spent[1] <= self._budget("max_money", old)
            and spent[2] <= self._budget("max_months", old)
            and all(min(low, old[name]) <= row[name] <= max(high, old[name]) for name, (low, high) in ranges)
            and all(row[name] >= old[name] for name in self.rules.get("increase_only", ()))
            and all(value(text, row, old) for text in self.rules.get("require", ()))
        )

    def meets_policy(self, row, old):
        return all(value(text, row, old) for text in self.rules.get("policy", {}).values())


def steps_of(result, position, plan=0):
    steps = result.steps.query(f"row == {position} and plan == {plan} and kind == 'action'")
    return tuple(
        (step.feature, step.after)
        if pd.isna(step.action)
        else (step.action, None if pd.isna(step.amount) else step.amount)
        for step in steps.itertuples()
    )


_ACTIONS = [
    {"name": "pay", "amount": (1, "min(cash, debt)"), "step": 2, "money": "action.amount",
     "sets": {"debt": "debt - action.amount", "cash": "cash - action.amount"}},
    {"name": "clear", "amount": ("ceil(debt / 2)", "debt"), "when": "debt > 0 and account == 'open'",
     "money": "action.amount", "sets": {"debt": "debt - action.amount"}},
    {"name": "open", "when": "account == 'none'", "sets": {"account": "'open'"}, "money": 1},
    {"name": "sell", "when": "tenure > 1", "sets": {"cash": "cash + 3"}, "money": -3},
    {"name": "wait", "amount": (1, 3), "months": "action.amount"},
    {"name": "on_time", "amount": (1, "3 if late_2 > 0 else 2"), "months": "action.amount",
     "each_month": {"late_1": 0, "cash": "cash + (1 if load < 6 else 0)"}},
    {"name": "new_job", "months": 1, "sets": {"pay_grade": "pay_grade + 2", "tenure": 0}},
    {"name": "swap", "sets": {"late_1": "late_2", "late_2": "late_1"}},
    {"name": "halve", "when": "debt >= old.debt", "sets": {"debt": "floor(debt / 2)"}, "months": "2 - min(tenure, 2)"},
]  # fmt: skip
_COSTS = ["1", "0.5 + tenure / 7", "0", "2 if cash > 2 else 0.7"]
_COSTS_BY_AMOUNT = [
    "action.amount / 3",
    "action.amount ** 0.5",
    "1",
    "abs(action.amount - 2) + 0.1",
    "1 + debt * action.amount / 9",
]
_OPTIONS = {
    "max_money": [2, 4, "0.8 * cash", "cash - 1"],
    "max_months": [1, 3, "tenure"],
    "max_actions": [2, 3, 3],
    "policy": [
        {"light": "load <= 9"},
        {"settled": "tenure >= 2 or account == 'open'", "clean": "late_1 < 2"},
    ],
    "require": [["cash >= min(1, old.cash)"]],
    "increase_only": [["tenure"]],
}


def random_problem(seed):
    """A table, a bumpy model of some of its columns, and rules."""
    rng = random.Random(seed)
    tops = {"cash": 6, "debt": 7, "late_1": 2, "late_2": 2, "tenure": 4, "pay_grade": 3}
    table = pd.DataFrame({name: [rng.randint(0, top) for _ in range(150)] for name, top in tops.items()})
    table["account"] = [rng.choice(["none", "open"]) for _ in table.index]
    table["load"] = table["debt"] * 2 - table["pay_grade"]
    weights = {"debt": -1, "late_1": -1.5, "late_2": -1, "tenure": 0.6, "pay_grade": 0.8, "load": -0.1}
    weights = {name: weight * rng.uniform(0.3, 1.5) for name, weight in weights.items()}

    def model(frame):
        assert "cash" not in frame
        bump = (frame["debt"] + frame["tenure"]) % 3 == seed % 4
        return (
            sum(weight * frame[name] for name, weight in weights.items())
            + bump
            - 0.3 * (frame["account"] == "open")
        )

    actions = [
        action | {"cost": rng.choice(_COSTS_BY_AMOUNT if "amount" in action else _COSTS)}
        for action in [*rng.sample(_ACTIONS[:4], 2), _ACTIONS[rng.choice([4, 5])], rng.choice(_ACTIONS[6:])]
    ]
    rng.shuffle(actions)
    rules = {key: rng.choice(options) for key, options in _OPTIONS.items() if rng.random() < 0.5} | {
        "actions": actions,
        "context": ["cash"],
        "derived": {"load": "debt * 2 - pay_grade"},
        "each_month": {"late_2": "late_1", "tenure": "tenure + 1"},
        "costs": {actions[0]["name"]: rng.choice([1, 3])},
    }
    levers = rng.choice([[], ["pay_grade"]])
    rules |= {"actionable": levers, "ranges": dict.fromkeys(levers, (0, 4))}
    cutoff = float(model(table.drop(columns="cash")).quantile(rng.uniform(0.6, 0.95))) + 1e-4
    target = rng.choice([wf.AtLeast(cutoff), wf.Between(cutoff - 2, cutoff)])
    return table, model, target, Plain(rules, {name: table[name].std(ddof=0) for name in levers})
