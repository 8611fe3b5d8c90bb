"""What a plan of named actions means, in plain Python that shares no code with the library.

Formulas are run by Python itself, so these are only ever the project's own rules.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace
from typing import Any

import pandas as pd

Row = dict[str, Any]
Steps = tuple[tuple[str, Any], ...]
"""Each an action and its amount or None, or a column and its value."""
Sums = tuple[float, ...]
"""Cost, money and months."""

_FUNCTIONS = {"min": min, "max": max, "abs": abs, "floor": math.floor, "ceil": math.ceil, "round": round}
_NOISE = 1e-9


@cache
def _compiled(formulas: tuple[object, ...]) -> Any:
    return compile("".join(f"({formula})," for formula in formulas) or "()", "<formulas>", "eval")


def _values(formulas: Any, row: Row, old: Row, amount: Any = None) -> tuple[Any, ...]:
    names = {**_FUNCTIONS, "old": _Cells(old), "action": SimpleNamespace(amount=amount)}
    return eval(_compiled(tuple(formulas)), names, row)


class _Cells:
    def __init__(self, row: Row) -> None:
        self.__dict__ = row


@dataclass
class Plain:
    """`rules` is the keys of `wf.Rules`, with each action as a dict. `sds` has those of the column levers."""

    rules: Mapping[str, Any]
    sds: Mapping[str, float] = field(default_factory=dict)

    def _amounts(self, action: Row, row: Row, old: Row) -> list[Any]:
        is_open, low, high = _values([action.get("when", True), *action.get("amount", (1, 1))], row, old)
        step = action.get("step", 1)
        amounts = [low + step * count for count in range(math.floor((high - low) / step + _NOISE) + 1)]
        return (amounts if "amount" in action else [None]) if is_open else []

    def _set(self, formulas: Row, row: Row, old: Row, amount: Any = None) -> Row:
        for own in (formulas, self.rules.get("derived", {})):
            row = row | dict(zip(own, _values(own.values(), row, old, amount), strict=True))
        return row

    def _moves(self, row: Row, old: Row, taken: Steps) -> Iterator[tuple[str, Any, Sums]]:
        """Each unused lever, its amount or value, and what that takes."""
        for action in (one for one in self.rules["actions"] if one["name"] not in dict(taken)):
            formulas = [action.get("cost", 1), action.get("money", 0), action.get("months", 0)]
            for amount in self._amounts(action, row, old):
                cost, money, months = _values(formulas, row, old, amount)
                yield (
                    action["name"],
                    amount,
                    (cost * self.rules.get("costs", {}).get(action["name"], 1), money, months),
                )
        for name in self.sds.keys() - dict(taken):
            low, high = self.rules["ranges"][name]
            for new in set(range(min(low, old[name]), max(high, old[name]) + 1)) - {row[name]}:
                yield name, new, (abs(new - row[name]) / self.sds[name], 0, 0)

    def _after(self, name: str, amount: Any, months: float, row: Row, old: Row) -> Row:
        action = next((one for one in self.rules["actions"] if one["name"] == name), {"sets": {name: amount}})
        row = self._set(action.get("sets", {}), row, old, amount)
        for _ in range(int(months)):
            row = self._set(self.rules.get("each_month", {}) | action.get("each_month", {}), row, old, amount)
        return row

    def plans(self, old: Row, ceiling: float = math.inf) -> Iterator[tuple[Steps, Row, Sums]]:
        """Every legal plan that costs no more than that, with its end state."""
        waiting: list[tuple[Steps, Row, Sums]] = [((), old, (0, 0, 0))]
        most_months = self._budget("max_months", old)
        while waiting:
            steps, row, spent = waiting.pop()
            for name, amount, more in self._moves(row, old, steps):
                total = tuple(map(sum, zip(spent, more, strict=True)))
                if total[0] <= ceiling + _NOISE and total[2] <= most_months:
                    plan = (*steps, (name, amount)), self._after(name, amount, more[2], row, old), total
                    waiting += [plan] * (len(steps) + 1 < self.rules.get("max_actions", math.inf))
                    yield from [plan] * self._is_legal(plan[1], old, total)

    def follow(self, steps: Steps, old: Row) -> tuple[Row, Sums, list[float]]:
        """The end state, the sums, and the month in which each step starts. The plan must be legal."""
        row, starts = old, []
        spent: Sums = (0, 0, 0)
        for count, step in enumerate(steps):
            (more,) = [move[2] for move in self._moves(row, old, steps[:count]) if move[:2] == step]
            row = self._after(*step, more[2], row, old)
            starts.append(spent[2])
            spent = tuple(map(sum, zip(spent, more, strict=True)))
        assert len(steps) <= self.rules.get("max_actions", math.inf) and self._is_legal(row, old, spent)
        return row, spent, starts

    def _budget(self, key: str, old: Row) -> float:
        return max(_values([self.rules.get(key, 1e99)], old, old)[0], 0) + _NOISE

    def _is_legal(self, row: Row, old: Row, spent: Sums) -> bool:
        ranges = self.rules.get("ranges", {}).items()
        return (
            spent[1] <= self._budget("max_money", old)
            and spent[2] <= self._budget("max_months", old)
            and all(min(low, old[name]) <= row[name] <= max(high, old[name]) for name, (low, high) in ranges)
            and all(row[name] >= old[name] for name in self.rules.get("increase_only", ()))
            and all(_values(self.rules.get("require", ()), row, old))
        )

    def meets_policy(self, row: Row, old: Row) -> bool:
        return all(_values(self.rules.get("policy", {}).values(), row, old))


def steps_of(result: Any, position: int, plan: int = 0) -> Steps:
    steps = result.steps
    steps = steps[(steps["row"] == position) & (steps["plan"] == plan) & (steps["kind"] == "action")]
    return tuple(
        (step.feature, step.after)
        if pd.isna(step.action)
        else (step.action, None if pd.isna(step.amount) else step.amount)
        for step in steps.itertuples()
    )
