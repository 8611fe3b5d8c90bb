"""What the service and Spark benchmarks share. Their explainer is the reference task's MLP, with no graph."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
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
        explainer = wf.Explainer(
            problem.model, target=problem.terms.target, rules=task.rules, method="ciar", verbose=False
        )
        explainer.fit(problem.train).save(given := folder / "x.wf")
    return given.resolve(), problem.model


def run(measure: Callable[[Path, argparse.Namespace], dict[str, bool]], given: argparse.Namespace) -> None:
    """Measure in a scratch folder, print whether each claim is met, and exit with 1 on a miss."""
    with TemporaryDirectory(prefix="wayforward-") as folder:
        results = measure(Path(folder), given)
    print("", *(f"{'met' if met else 'MISSED'}: {claim}" for claim, met in results.items()), sep="\n")
    sys.exit(not all(results.values()))
