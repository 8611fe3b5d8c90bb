"""Alternatives and personal limits on the reference task: `python -m benchmarks.choices`."""

import argparse
from dataclasses import replace
from typing import Any

import pandas as pd

import wayforward as wf
from benchmarks import checker, reference
from benchmarks.tables import markdown

FROZEN = ("occupation", "workclass", "hours_per_week")
Record = dict[str, Any]


class Case:
    """One model, its rejected rows, and an explainer of bare plans."""

    def __init__(self, name: str, n_rows: int, seed: int) -> None:
        self.name, self.seed, self.task = name, seed, reference.load_task()
        self.model = reference.train_model(name, self.task)
        self.rows = reference.rejected_rows(self.model, self.task).head(n_rows)
        self.explainer = self.fit([])

    def fit(self, frozen: list[str]) -> wf.Explainer:
        rules = reference.rules().model_copy(update={"immutable": (*reference.IMMUTABLE, *frozen)})
        target = wf.AtLeast(0.5, of=reference.TARGET)
        explainer = wf.Explainer(
            self.model,
            target=target,
            rules=reference.bare(rules),
            method="ciar",
            random_state=self.seed,
            verbose=False,
        )
        return explainer.fit(self.task.X_train)

    def broken(self, ends: pd.DataFrame, frozen: tuple[str, ...] = ()) -> int:
        terms = replace(checker.REFERENCE, immutable=[*checker.REFERENCE.immutable, *frozen])
        return checker.check(self.rows, ends, self.model, self.task.X_train, terms).n_broken


def ends_of(rows: pd.DataFrame, steps: pd.DataFrame) -> pd.DataFrame:
    """The rows after one plan each, rebuilt from its steps."""
    ends = rows.copy()
    for step in steps.itertuples():
        value = step.after_level if pd.isna(step.after) else int(step.after)
        ends.iloc[step.row, ends.columns.get_loc(step.feature)] = value
    return ends.iloc[steps["row"].unique()]


def alternatives(case: Case) -> Record:
    result = case.explainer.explain(case.rows, n_plans=3)
    steps = result.steps
    marks = (steps["feature"] + steps["after_level"].fillna("")).groupby([steps["row"], steps["plan"]])
    distinct = marks.agg(frozenset).groupby("row").nunique()
    costs = steps.groupby(["row", "plan"])["cost"].sum().unstack().dropna().mean()
    return {
        "model": case.name,
        "three plans %": 100 * (distinct == 3).sum() / len(case.rows),
        "broken": sum(case.broken(ends_of(case.rows, plan)) for _, plan in steps.groupby("plan")),
        **{f"cost of plan {rank + 1}": cost for rank, cost in costs.items()},
        "queries": result.summary["queries"].mean(),
    }


def personal_limit(case: Case, feature: str) -> Record:
    asked = case.explainer.explain(case.rows, rules=wf.Rules(immutable=[feature]))
    fitted = case.fit([feature]).explain(case.rows)
    both = asked.found & fitted.found
    return {
        "model": case.name,
        "frozen": feature,
        "broken": case.broken(asked.counterfactuals, (feature,)),
        "found %, no refit": 100 * asked.found.mean(),
        "found %, refitted": 100 * fitted.found.mean(),
        "cost / refitted": asked.summary["cost"][both].sum() / fitted.summary["cost"][both].sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cases = [Case(name, arguments.rows, arguments.seed) for name in reference.MODELS]
    print(markdown(pd.DataFrame(map(alternatives, cases)), ["model"]), end="\n\n", flush=True)
    records = [personal_limit(case, feature) for case in cases for feature in FROZEN]
    print(markdown(pd.DataFrame(records), ["model", "frozen"]))


if __name__ == "__main__":
    main()
