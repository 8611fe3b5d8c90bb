"""From the jobs' records to one row of figures for each task, line and seed."""

import numpy as np
import pandas as pd

from benchmarks.bench import tasks, truth
from benchmarks.bench.jobs import OWN, Job, Record
from benchmarks.bench.others import PEERS
from benchmarks.bench.sizes import Sizes

_OWN_ONLY = ["queries", "most_queries", "batch_calls", "lone_calls"]


def collect(jobs: list[Job], sizes: Sizes) -> pd.DataFrame:
    """Jobs that have not run, or that failed, are left out."""
    rows = []
    for name in dict.fromkeys(job.task for job in jobs):
        if done := [job for job in jobs if job.task == name and job.done("explain")]:
            rows += _task_figures(tasks.load(name), done, sizes)
    return with_ratios(pd.DataFrame(rows)) if rows else pd.DataFrame()


def _task_figures(task: tasks.Task, jobs: list[Job], sizes: Sizes) -> list[Record]:
    lines = [(job, line) for job in jobs for line in job.read("explain")["lines"]]
    queries = task.problem.queries
    best = truth.least_costs(task, queries.head(sizes.optimum_rows))
    # A checked plan shows that one exists, so only rows that no tool solved need enumerating.
    asked, solved = ({row for _, line in lines for row in line[key]} for key in ("asked", "solved"))
    hopeless = truth.hopeless(task, queries[queries.index.isin(asked - solved)])
    # With a graph, some other rows may have no plan either, so only a plan refutes a proof.
    possible = solved if task.edges else asked - set(hopeless)
    return [
        {
            "task": task.name,
            "tool": job.tool,
            "seed": job.seed,
            "fit_seconds": line.get("fit_seconds") or _fit_seconds(job),
        }
        | line_figures(line, best, hopeless)
        | {"false_proofs": len(possible.intersection(line.get("impossible", [])))}
        for job, line in lines
    ]


def line_figures(line: Record, best: pd.Series, hopeless: pd.Index) -> Record:
    costs = pd.Series(line["costs"], index=line["solved"], dtype=float)
    compared = costs.index.intersection(best.index[best.notna()])
    rated = compared[np.isfinite(best[compared])]
    timed = line["asked"][: line.get("timed")]
    possible = pd.Index(line["asked"]).difference(hopeless)
    return {
        "line": line["name"],
        "rows": len(timed),
        "no_plan": len(line["asked"]) - len(possible),
        "share": 100 * len(costs) / len(possible) if len(possible) else np.nan,
        "broken": line["broken"],
        "cost": costs[costs.index.isin(timed)].mean(),
        "ratio": costs[rated].sum() / best[rated].sum() if len(rated) else np.nan,
        "under_optimum": int((costs[compared] < best[compared] - 1e-6).sum()),
        "milliseconds": 1000 * line["seconds_a_row"],
    } | {key: line.get(key, np.nan) for key in _OWN_ONLY}


def with_ratios(figures: pd.DataFrame) -> pd.DataFrame:
    """Adds speed against other tools, without their retry, and the slowdown that a graph brings."""
    time = figures["milliseconds"]

    def against(tool: str) -> pd.Series:
        theirs = figures[figures["line"] == PEERS[tool].title].groupby("task")["milliseconds"].mean()
        return figures["task"].map(theirs) / time

    by_run = time.set_axis(pd.MultiIndex.from_frame(figures[["task", "line", "seed"]]))
    plain = pd.MultiIndex.from_arrays([figures["task"].map(tasks.base), figures["line"], figures["seed"]])
    return figures.assign(
        rate=1000 / time,
        against_dice=against("dice-random"),
        against_treecf=against("treecf-batch"),
        against_treecf_exact=against("treecf-exact"),
        slowdown=(time / by_run.reindex(plain).to_numpy()).where(figures["task"].str.endswith("-graph")),
    )


def _fit_seconds(job: Job) -> float:
    if job.tool == OWN or PEERS[job.tool].trains:
        return job.read("fit")["seconds"]
    return job.read("explain")["set_up_seconds"]
