"""The figures as Markdown."""

import pandas as pd

from benchmarks.bench import targets, tasks
from benchmarks.bench.jobs import OWN, Job, source_digest
from benchmarks.bench.others import PEERS
from benchmarks.tables import markdown

_COMPARED = {
    "line": "tool",
    "rows": "rows",
    "share": "usable %",
    "ratio": "cost / optimum",
    "milliseconds": "CPU ms a row",
    "fit_seconds": "training s",
}
_DETAILED = {
    "task": "task",
    "line": "effort",
    "rows": "rows",
    "no_plan": "have no plan",
    "share": "found %",
    "cost": "cost",
    "ratio": "cost / optimum",
    "queries": "queries",
    "most_queries": "most queries",
    "rate": "rows / s",
    "batch_calls": "all rows, in calls",
    "lone_calls": "one row, in calls",
}
_FITTING = {"seconds": "fit s", "queries": "fit queries, millions", "megabytes": "fit MB"}


def render(figures: pd.DataFrame, jobs: list[Job]) -> str:
    sections = {}
    for task in tasks.WITHOUT_GRAPH:
        if lines := _comparison(figures, jobs, task):
            sections[f"All tools: {task}"] = "\n".join(lines)
    if len(figures) and len(own := figures[figures["tool"] == OWN]):
        sections["wayforward against its targets"] = targets.table(own)
        sections["wayforward on every task"] = markdown(
            _columns(own, _DETAILED), ["task", "effort", "rows", "have no plan"]
        )
        sections["Fitting"] = _fitting(jobs)
        sections["Checks"] = _checks(figures, own, jobs)
    return "\n\n".join(f"### {title}\n\n{text}" for title, text in sections.items()) + "\n"


def _comparison(figures: pd.DataFrame, jobs: list[Job], task: str) -> list[str]:
    failures = [
        f"| {PEERS[job.tool].title} | {_as_cell(record['error'])} |{' – |' * (len(_COMPARED) - 2)}"
        for job in jobs
        if job.task == task and "error" in (record := job.read("explain") or {})
    ]
    runs = figures.reindex(columns=["task", "tool", *_COMPARED]).query("task == @task")
    if runs.empty and not failures:
        return []
    names = [f"{OWN}, {line}" if tool == OWN else line for tool, line in runs[["tool", "line"]].to_numpy()]
    return [markdown(_columns(runs.assign(line=names), _COMPARED), ["tool", "rows"]), *failures]


def _as_cell(message: str) -> str:
    return " ".join(message.split())[:160].replace("|", "\\|")


def _columns(figures: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    return figures[list(titles)].rename(columns=titles)


def _fitting(jobs: list[Job]) -> str:
    fits = pd.DataFrame(
        job.read("fit") | {"task": job.task} for job in jobs if job.tool == OWN and job.done("fit")
    )
    return markdown(
        _columns(fits.assign(queries=fits["queries"] / 1e6), {"task": "task"} | _FITTING), ["task"]
    )


def _checks(figures: pd.DataFrame, own: pd.DataFrame, jobs: list[Job]) -> str:
    under = figures.groupby("task", sort=False)["under_optimum"].sum()
    notes = [
        f"Plans of wayforward's that the checker refused: {own['broken'].sum()}.",
        f"Rows called `impossible` that have a plan: {own['false_proofs'].sum()}.",
        f"Usable plans of any tool that cost less than the optimum: {under.sum()}"
        + "".join(f", {count} on {task}" for task, count in under[under > 0].items())
        + ".",
    ]
    source = source_digest()
    for step, option in (("fit", "--refit"), ("explain", "--force")):
        records = [job.read(step) for job in jobs if job.tool == OWN and job.done(step)]
        if stale := sum(record["source"] != source for record in records):
            notes.append(
                f"**{stale} kept `{step}` records are from other source code.** `{option}` renews them."
            )
    return "\n".join(f"- {note}" for note in notes)
