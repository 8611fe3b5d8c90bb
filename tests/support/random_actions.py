"""Random problems with named actions."""

import random

import pandas as pd

import wayforward as wf
from benchmarks.plain_actions import Plain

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
    {"name": "halve", "when": "debt >= old.debt", "sets": {"debt": "floor(debt / 2)"},
     "months": "2 - min(tenure, 2)"},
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
