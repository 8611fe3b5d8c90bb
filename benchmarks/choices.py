"""Alternatives, personal limits and margins on the reference task: `python -m benchmarks.choices`.

Prints the tables in docs/choices.md.
"""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import wayforward as wf
from benchmarks import checker, reference
from benchmarks.tables import markdown

FROZEN = ("occupation", "workclass", "hours_per_week")
MARGINS = (0.0, 0.05, 0.1, 0.2, 0.3)
Record = dict[str, Any]


class Case:
    """One model, its rejected rows, and an explainer whose target is a cutoff, so that margins apply."""

    def __init__(self, name: str, n_rows: int, seed: int) -> None:
        self.name, self.seed, self.task = name, seed, reference.load_task()
        self.model = reference.train_model(name, self.task)
        self.rows = reference.rejected_rows(self.model, self.task).head(n_rows)
        self.explainer = self.fit([])

    def fit(self, frozen: list[str]) -> wf.Explainer:
        rules = reference.rules().model_copy(update={"immutable": (*reference.IMMUTABLE, *frozen)})
        target = wf.AtLeast(0.5, of=reference.TARGET)
        explainer = wf.Explainer(
            self.model, target=target, rules=rules, random_state=self.seed, verbose=False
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


def margins(case: Case, n_resamples: int) -> list[Record]:
    task, generator, retrained = case.task, np.random.default_rng(case.seed), []
    for _ in range(n_resamples):
        drawn = generator.integers(len(task.X_train), size=len(task.X_train))
        resample = replace(task, X_train=task.X_train.iloc[drawn], y_train=task.y_train.iloc[drawn])
        retrained.append(reference.train_model(case.name, resample))
    results = [case.explainer.explain(case.rows, margin=margin) for margin in MARGINS]
    always = np.logical_and.reduce([result.found for result in results])
    return [
        {
            "model": case.name,
            "margin": f"{margin:g}",
            "found %": 100 * result.found.mean(),
            "cost": result.summary["cost"][always].mean(),
            "survive %": 100
            * np.mean([new.predict(result.counterfactuals) == reference.TARGET for new in retrained]),
        }
        for margin, result in zip(MARGINS, results, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--resamples", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cases = [Case(name, arguments.rows, arguments.seed) for name in reference.MODELS]
    print(markdown(pd.DataFrame(map(alternatives, cases)), ["model"]), end="\n\n", flush=True)
    records = [record for case in cases for record in margins(case, arguments.resamples)]
    print(markdown(pd.DataFrame(records), ["model", "margin"]), end="\n\n", flush=True)
    records = [personal_limit(case, feature) for case in cases for feature in FROZEN]
    print(markdown(pd.DataFrame(records), ["model", "frozen"]))


if __name__ == "__main__":
    main()
