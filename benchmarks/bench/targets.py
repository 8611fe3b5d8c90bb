"""What wayforward aims for, and the table that sets each figure beside its aim."""

from dataclasses import dataclass

import pandas as pd

from benchmarks.bench.jobs import EXACT
from benchmarks.reference import MODELS
from benchmarks.tables import spread

_WITH_GRAPH = tuple(f"{model}-graph" for model in MODELS)


@dataclass(frozen=True)
class Target:
    """`column` is one of those of `figures.collect`, and `limits` are by effort."""

    title: str
    column: str
    sign: str
    limits: dict[str, float]
    tasks: tuple[str, ...] = MODELS

    def cell(self, runs: pd.DataFrame, effort: str) -> str:
        """The mean over seeds decides."""
        values = runs.loc[runs["line"] == effort, self.column].rename(self.title)
        if effort not in self.limits:
            return spread(values)
        limit, mean = self.limits[effort], values.mean()
        met = mean >= limit if self.sign == "≥" else mean <= limit
        verdict = "not measured" if pd.isna(mean) else "met" if met else "**missed**"
        return f"{spread(values)}; {self.sign} {limit:,g} {verdict}"


def _by_effort(*limits: float) -> dict[str, float]:
    return dict(zip(("fast", "balanced", "thorough"), limits, strict=False))


TARGETS = (
    Target("% with a plan, of those that have one", "share", "≥", _by_effort(99, 99.7, 100)),
    Target("Cost over the optimum", "ratio", "≤", _by_effort(1.15, 1.05, 1.01)),
    Target("Mean queries, proofs aside", "queries", "≤", _by_effort(5, 40, 2000)),
    Target("Speed against DiCE random", "against_dice", "≥", _by_effort(1500, 400, 10)),
    Target("Speed against treecf batch", "against_treecf", "≥", _by_effort(150, 40, 1), ("trees",)),
    Target("Speed against treecf exact", "against_treecf_exact", "≥", {EXACT: 300}, ("trees",)),
    Target("Speed against treecf exact", "against_treecf_exact", "≥", {EXACT: 100}, ("taiwan",)),
    Target("One row, in `predict_proba` calls", "lone_calls", "≤", _by_effort(7, 15)),
    Target("All rows, in `predict_proba` calls", "batch_calls", "≤", _by_effort(15, 75)),
    Target("Time with the graph, over without", "slowdown", "≤", _by_effort(2, 2), _WITH_GRAPH),
    Target("Cost over the linear program", "ratio", "≤", {"balanced": 1.05}, ("sangiovese",)),
)


def table(own: pd.DataFrame) -> str:
    efforts = list(own["line"].unique())
    lines = [["figure", "task", *efforts], ["---"] * (2 + len(efforts))]
    for target in TARGETS:
        for task, runs in own[own["task"].isin(target.tasks)].groupby("task", sort=False):
            lines.append([target.title, task, *(target.cell(runs, effort) for effort in efforts)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
