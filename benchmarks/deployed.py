"""The explainer that the service and Spark benchmarks run: the reference task's MLP, with no graph."""

import argparse
from pathlib import Path
from typing import Any

import wayforward as wf
from benchmarks.bench import tasks


def add_saved_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--saved",
        type=Path,
        help="An explainer for the task mlp, such as benchmarks/.cache/bench/mlp.wayforward.0.wf after "
        "`make bench`. Without it, one is fitted first.",
    )


def saved_explainer(given: Path | None, folder: Path) -> tuple[Path, Any]:
    """The file, and its model."""
    task = tasks.load("mlp")
    problem = task.problem
    if given is None:
        explainer = wf.Explainer(problem.model, target=problem.terms.target, rules=task.rules, verbose=False)
        explainer.fit(problem.train).save(given := folder / "x.wf")
    return given.resolve(), problem.model
