"""`python -m benchmarks.actions optimum|time|require`: named actions against brute force and column rules."""

import argparse
import time
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import wayforward as wf
from benchmarks.holding import BARE, Record, timed
from benchmarks.plain_actions import Plain, Row, Steps, steps_of
from benchmarks.tables import print_as_they_come
from benchmarks.worked_cases import EXAMPLES, run_example
from wayforward.datasets.loans import loans_rules_text

COLUMN_RULES = {
    "max_actions": 3,
    "policy": tomllib.loads(loans_rules_text())["policy"],
    "actionable": ["debt", "savings", "loan_amount", "months", "employment"],
    "increase_only": ["savings", "months"],
    "decrease_only": ["debt", "loan_amount"],
    "allowed": {"employment": ["permanent"]},
    "max_change": {"savings": 8000, "debt": 12000, "loan_amount": 7500, "months": 24},
    "increments": {"savings": 250, "debt": 250, "loan_amount": 500, "months": 12},
}


@dataclass(frozen=True)
class Case:
    model: Any
    target: Any
    accepts: Callable[[pd.DataFrame], Any]
    train: pd.DataFrame
    rows: pd.DataFrame
    rules: dict[str, Any]

    def fit(self, method: str, rules: dict[str, Any], graph: Any = None) -> wf.Explainer:
        keys = {"target": self.target, "rules": wf.Rules(**rules), "graph": graph}
        return wf.Explainer(self.model, **keys, method=method, verbose=False).fit(self.train)

    def is_yes(self, ends: list[Row], old: Row) -> Any:
        frame = pd.DataFrame(ends)
        frame = frame.astype({name: own for name, own in self.train.dtypes.items() if own == "category"})
        return self.accepts(frame) & [Plain(self.rules).meets_policy(end, old) for end in ends]


def taiwan() -> Case:
    example = run_example("taiwan_default")
    model, rules = example["model"], tomllib.loads((EXAMPLES / "taiwan_default.toml").read_text())

    def accepts(rows: pd.DataFrame) -> Any:
        return model.predict_proba(rows)[:, 1] <= 0.15

    return Case(model, wf.AtMost(0.15, of=1), accepts, example["train"], example["rows"], rules)


def loans() -> Case:
    """The demo's rules, with two years to act in."""
    data = wf.datasets.make_loans(8000)
    X = data.X.astype(dict.fromkeys(["sex", "employment", "housing"], "category"))
    model = HistGradientBoostingClassifier(max_depth=4, random_state=0).fit(X[:5000], data.y[:5000])
    rules = tomllib.loads(loans_rules_text()) | {"max_months": 24}
    return Case(
        model, "approve", lambda rows: model.predict(rows[list(X)]) == "approve", X[:5000], X[5000:], rules
    )


def advised_loans() -> Case:
    """Coarser, so that brute force ends. Seeing an adviser changes nothing but that it opens a write-down."""
    case = loans()
    steps = {"pay_down": 1000, "borrow_less": 1500, "repay_monthly": 3, "save_monthly": 3}
    actions = [
        one | ({"step": size, "amount": [size, one["amount"][1]]} if (size := steps.get(one["name"])) else {})
        for one in case.rules["actions"]
    ]
    actions += [
        {"name": "see_adviser", "when": "not advised", "sets": {"advised": True}, "months": 1, "cost": 0.4},
        {"name": "write_down", "when": "advised", "sets": {"debt": "round(0.75 * debt)"}, "cost": 0.8},
    ]
    train, rows = (part.assign(advised=np.arange(len(part)) % 10 == 0) for part in (case.train, case.rows))
    rules = case.rules | {"actions": actions, "context": ["advised"]}
    return Case(case.model, case.target, case.accepts, train, rows, rules)


def _order_matters(case: Case, steps: Steps, old: Row) -> bool:
    for order in permutations(steps):
        try:
            if not case.is_yes([Plain(case.rules).follow(order, old)[0]], old)[0]:
                return True
        except (ValueError, AssertionError):
            return True
    return False


def _cheapest(case: Case, old: Row, ceiling: float) -> tuple[float, Steps]:
    plans = list(Plain(case.rules).plans(old, ceiling))
    yes = case.is_yes([end for _, end, _ in plans], old) if plans else []
    works = ((spent[0], steps) for (steps, _, spent), is_yes in zip(plans, yes, strict=True) if is_yes)
    return min(works, key=lambda plan: (round(plan[0], 9), len(plan[1])), default=(np.inf, ()))


def optimum(arguments: argparse.Namespace) -> Iterator[Record]:
    """A plan that replays in plain Python bounds the brute force, which need look at no dearer one."""
    for name in arguments.only or ["taiwan", "loans"]:
        case = {"taiwan": taiwan, "loans": advised_loans}[name]()
        rows = case.rows[
            [not case.is_yes([old], old)[0] for old in case.rows[:1000].to_dict("records")]
            + [False] * (len(case.rows) - 1000)
        ]
        rows, results = rows.head(arguments.rows), {}
        for method in arguments.methods:
            explainer = case.fit(method, case.rules | BARE)
            results |= {
                (method, effort): timed(explainer, rows, effort=effort) for effort in ("balanced", "thorough")
            }
        olds, ceilings = rows.to_dict("records"), np.full(len(rows), np.inf)
        for result, _ in results.values():
            for position in np.flatnonzero(result.found):
                end, spent, _ = Plain(case.rules).follow(steps_of(result, position), olds[position])
                assert case.is_yes([end], olds[position])[0] and np.isclose(
                    spent[0], result.summary["cost"].iloc[position]
                )
                ceilings[position] = min(ceilings[position], spent[0])
        best = [_cheapest(case, old, ceiling) for old, ceiling in zip(olds, ceilings, strict=True)]
        least = np.array([cost for cost, _ in best])
        exists = np.isfinite(least)
        about = {
            "rows": len(rows),
            "a plan exists": exists.sum(),
            "order matters": sum(
                _order_matters(case, steps, old) for (_, steps), old in zip(best, olds, strict=True) if steps
            ),
            "needs an opener": sum("see_adviser" in dict(steps) for _, steps in best),
        }
        for (method, effort), (result, took) in results.items():
            cost, status = result.summary["cost"].to_numpy(), result.summary["status"].to_numpy()
            assert not (exists & (status == "impossible")).any()
            yield {
                "case": name,
                "method": f"{method}, {effort}",
                **about,
                "found %": 100 * result.found[exists].mean(),
                "cost / optimum": cost[result.found].sum() / least[result.found].sum(),
                "at the optimum %": 100 * np.isclose(cost, least)[exists].mean(),
                "of the rest, proved %": 100 * (status[~exists] == "impossible").mean(),
                "ms a row": took,
            }


def _quickest(explainer: wf.Explainer, rows: pd.DataFrame) -> tuple[wf.Result, float]:
    return min((timed(explainer, rows) for _ in range(2)), key=lambda run: run[1])


def times(arguments: argparse.Namespace) -> Iterator[Record]:
    case = loans()
    rows = case.rows[~case.accepts(case.rows)].head(arguments.rows)
    for method in arguments.methods:
        for label, holding in (("bare", BARE), ("defaults", {})):
            (_, before), (result, after) = (
                _quickest(case.fit(method, rules | holding), rows) for rules in (COLUMN_RULES, case.rules)
            )
            yield {
                "method": method,
                "plans": label,
                "columns, ms a row": before,
                "actions, ms a row": after,
                "times": after / before,
                "queries": result.summary["queries"].mean(),
            }


def require(arguments: argparse.Namespace) -> Iterator[Record]:
    """29 conditions that every plan meets anyway, so that the search is the same with them and without."""
    case = loans()
    rows = case.rows[~case.accepts(case.rows)].head(arguments.rows)
    forms = [
        "loan_amount / months <= {0} * old.loan_amount / old.months",
        "debt + savings / {0} <= max(old.debt, 500) + savings",
        "employment == 'permanent' or income * {0} >= old.income",
    ]
    lines = [forms[line % 3].format(1.5 + line / 10) for line in range(29)]
    for method in arguments.methods:
        explainer = case.fit(method, COLUMN_RULES | BARE)
        seconds = []
        for rules in (None, wf.Rules(require=lines)) * 2:
            start = time.process_time()
            explainer.explain(rows, rules=rules)
            seconds.append(time.process_time() - start)
        without, within = min(seconds[::2]), min(seconds[1::2])
        yield {
            "method": method,
            "ms a row": 1000 * within / len(rows),
            "of that, require %": 100 * (1 - without / within),
        }


def main() -> None:
    tables = {"optimum": optimum, "time": times, "require": require}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--only", nargs="+", choices=["taiwan", "loans"])
    parser.add_argument("--methods", nargs="+", default=["ciar", "search"])
    parser.add_argument("--rows", type=int, default=500)
    arguments = parser.parse_args()
    print_as_they_come(tables[arguments.table](arguments))


if __name__ == "__main__":
    main()
