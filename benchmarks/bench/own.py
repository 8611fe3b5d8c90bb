"""Fitting and timing wayforward."""

import resource
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

import wayforward as wf
from benchmarks import reference
from benchmarks.bench import tasks, truth
from benchmarks.bench.jobs import EXACT, HOLDING, Job, Record, line, source_digest
from benchmarks.bench.sizes import Sizes
from benchmarks.bench.tasks import Task
from benchmarks.timing import timed
from wayforward.search.loop import EFFORTS

_QUICK_EFFORTS = ("fast", "balanced")


def fit(job: Job, sizes: Sizes) -> Record:
    """Call it in a fresh process, so that the peak memory is its own."""
    task = tasks.load(job.task)
    problem = task.problem
    explainer = wf.Explainer(
        problem.model,
        target=problem.terms.target,
        rules=reference.bare(task.rules),
        graph=wf.CausalModel(task.edges, equations=task.equations) if task.equations else task.edges,
        method="ciar" if sizes.max_updates is None else wf.CIAR(max_updates=sizes.max_updates),
        random_state=job.seed,
        verbose=False,
    )
    _, seconds = timed(partial(explainer.fit, problem.train))
    explainer.save(job.path("wf"))
    method = explainer.method_
    trained_on = int(method.learning_curve_["queries"].iloc[-1]) + method._forecast_queries
    return {
        "seconds": seconds,
        # Fitting also scores every training row once, and asks `predict` about it.
        "queries": trained_on + 3 * len(problem.train),
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "source": source_digest(),
    }


def explain(job: Job, sizes: Sizes) -> Record:
    task = tasks.load(job.task)
    explainer, rows = wf.load(job.path("wf"), task.problem.model), task.problem.queries[: sizes.rows]
    explainer.explain(rows.head(5))  # Lazy imports are not part of explaining.
    lines = {effort: _quick_line(task, explainer, rows, effort, sizes) for effort in _QUICK_EFFORTS}
    first = rows.head(sizes.slow_rows if job.task in reference.MODELS else sizes.slow_rows_elsewhere)
    missed = rows.drop(index=[*first.index, *lines["balanced"]["solved"]])
    for effort in EFFORTS:
        if effort not in lines:
            lines[effort] = _slow_line(task, explainer, first, missed, effort)
    result, seconds = timed(partial(explainer.explain, rows, rules=reference.holding()))
    # Its `impossible` is about plans that hold, so a bare plan does not refute it.
    lines[HOLDING] = _line(task, HOLDING, [result], seconds) | {"impossible": []}
    if job.task in tasks.WITHOUT_GRAPH:
        _, seconds = timed(
            partial(explainer.set_params(method="exact", verbose=False).fit, task.problem.train)
        )
        explainer.explain(rows.head(5))  # Nor is compiling.
        lines[EXACT] = _quick_line(task, explainer, rows, "balanced", sizes) | {
            "name": EXACT,
            "fit_seconds": seconds,
        }
    return {"lines": list(lines.values()), "source": source_digest()}


def _quick_line(task: Task, explainer: wf.Explainer, rows: pd.DataFrame, effort: str, sizes: Sizes) -> Record:
    run, score = partial(explainer.explain, effort=effort), task.problem.model.predict_proba
    result, seconds, scoring = _side_by_side(run, score, [rows] * sizes.repeats)
    _, lone, lone_scoring = _side_by_side(run, score, [rows.iloc[[at]] for at in range(sizes.lone_rows)])
    ratios = {"batch_calls": seconds / scoring, "lone_calls": lone / lone_scoring}
    return _line(task, effort, [result], seconds) | ratios


def _slow_line(
    task: Task, explainer: wf.Explainer, first: pd.DataFrame, missed: pd.DataFrame, effort: str
) -> Record:
    """The rows that `balanced` missed are no fair sample, so they count only in the share with a plan."""
    result, seconds = timed(partial(explainer.explain, first, effort=effort))
    others = [explainer.explain(missed, effort=effort)] if len(missed) else []
    return _line(task, effort, [result, *others], seconds)


def _line(task: Task, effort: str, results: list[wf.Result], seconds: float) -> Record:
    """Time and queries are those of the first result."""
    first, summary = results[0].summary, pd.concat([result.summary for result in results])
    costs = pd.concat([_priced(task, result) for result in results])
    queries = first["queries"][first["status"] != "impossible"]
    return line(effort, summary.index, costs, seconds / len(first)) | {
        "timed": len(first),
        "queries": float(queries.mean()),
        "most_queries": float(queries.max()),
        "impossible": summary.index[summary["status"] == "impossible"].tolist(),
    }


def _priced(task: Task, result: wf.Result) -> pd.Series:
    if task.equations:
        actions = result.steps[result.steps["kind"] == "action"]
        labels = result.summary.index[actions["row"]]
        return truth.priced_actions(task, result.counterfactuals, actions.set_axis(labels))
    costs = truth.priced_ends(task, result.counterfactuals)
    # Only wayforward knows which changes its fitted mechanisms gave for free.
    return result.summary["cost"][costs.index].where(costs.notna()) if task.edges else costs


def _side_by_side(run: Callable, score: Callable, tables: list[pd.DataFrame]) -> tuple[Any, float, float]:
    """The last result, and the median time of each call. They take turns, so that both meet the same load."""
    running, scoring = [], []
    for table in tables:
        result, seconds = timed(partial(run, table))
        running.append(seconds)
        scoring.append(timed(partial(score, table))[1])
    return result, statistics.median(running), statistics.median(scoring)
