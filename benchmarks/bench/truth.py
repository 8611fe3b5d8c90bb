"""What each task's plans are held against: the checker, the optimum, and whether a row has any plan."""

import numpy as np
import pandas as pd

from benchmarks import checker, optimum
from benchmarks.bench import tasks
from benchmarks.bench.linear import LinearWorld
from benchmarks.bench.tasks import Task
from benchmarks.bench.thresholds import Thresholds


def priced_ends(task: Task, ends: pd.DataFrame, *, any_dtypes: bool = False) -> pd.Series:
    """The cost of each end state with no graph, or NaN if the model rejects it or it breaks a rule."""
    problem = task.problem
    verdict = checker.check(problem.queries, ends, problem.model, problem.train, problem.terms)
    faults = verdict.faults.drop(columns="dtype") if any_dtypes else verdict.faults
    return verdict.cost.mask(faults.any(axis=1))


def priced_actions(task: Task, ends: pd.DataFrame, actions: pd.DataFrame) -> pd.Series:
    """The cost of each plan under known equations, or NaN if it is illegal, rejected or ends elsewhere.

    `actions` are in order, under their row's index, with a `feature` and its value `after`.
    """
    problem, world = task.problem, LinearWorld(task.problem, task.equations)
    costs = pd.Series(np.nan, index=ends.index)
    for label, plan in actions.groupby(level=0):
        end, cost = world.replay(problem.queries.loc[label], zip(plan["feature"], plan["after"], strict=True))
        costs[label] = cost if np.allclose(end, ends.loc[label], rtol=0, atol=1e-9) else np.nan
    return costs.where(problem.model.predict(ends) == problem.terms.target) if len(ends) else costs


def least_costs(task: Task, rows: pd.DataFrame) -> pd.Series:
    """The optimum of each row: infinity where there is no plan, and NaN with an assumed graph."""
    problem = task.problem
    if task.equations:
        return _each(rows, LinearWorld(problem, task.equations).least_cost)
    if task.edges:
        return pd.Series(np.nan, index=rows.index)
    if task.name != "taiwan":
        return optimum.optimum(task.name, problem.model, rows, problem.train)
    identity = optimum.identity(task.name, problem.model, problem.train, problem.terms.target)
    thresholds = Thresholds(problem)
    with optimum.remembered(optimum.CACHE / f"optimum-{identity}.json") as known:
        for label, row in rows.iterrows():
            if str(label) not in known:
                known[str(label)] = thresholds.least_cost(row)
    return _each(rows, lambda row: known[str(row.name)])


def hopeless(task: Task, unsolved: pd.DataFrame) -> pd.Index:
    """Those of the rows that have no plan.

    An assumed graph reaches only end states that are legal without it. So a row with no plan there has none
    here, though others may have none either.
    """
    problem = task.problem
    if task.name in ("taiwan", "sangiovese"):
        return unsolved.index[np.isinf(least_costs(task, unsolved))]
    return unsolved.index[~optimum.has_plan(tasks.base(task.name), problem.model, unsolved, problem.train)]


def _each(rows: pd.DataFrame, cost_of) -> pd.Series:
    return pd.Series([cost_of(row) for _, row in rows.iterrows()], index=rows.index, dtype=float)
