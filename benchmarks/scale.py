"""How time and memory grow with the rows: `python -m benchmarks.scale`.

Each run has a process of its own. Times are CPU seconds, which other work on the machine disturbs least.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

import wayforward as wf
from benchmarks import reference

PARTS = ("help", "fit", "python", "explain")
FORMATS = ("csv", "jsonl", "parquet")
JITTER = {"age": 3, "education_num": 1, "hours_per_week": 5}


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def enlarged(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """Rows drawn with replacement, each number then moved a little within its column's range."""
    rng = np.random.default_rng(0)
    drawn = rows.take(rng.integers(len(rows), size=size)).reset_index(drop=True)
    for name, reach in JITTER.items():
        moved = drawn[name] + rng.integers(-reach, reach + 1, size)
        drawn[name] = moved.clip(rows[name].min(), rows[name].max())
    return drawn


def write_set_up(folder: Path, model: str) -> None:
    joblib.dump(reference.train_model(model, reference.load_task()), folder / "model.joblib")
    (folder / "rules.toml").write_text(
        f"immutable = {reference.IMMUTABLE}\n"
        'increase_only = ["age", "education_num"]\n'
        '[[implies]]\nwhen = ["education_num", "up"]\nthen = ["age", "up"]\n'
    )
    if wf.Rules.from_toml(folder / "rules.toml") != reference.rules():
        raise ValueError("The rules written here are no longer those of the reference task.")


def write_rows(path: Path, split: str, size: int) -> None:
    rows = enlarged(getattr(reference.load_task(), split), size)
    if path.suffix == ".csv":
        rows.to_csv(path, index=False)
    elif path.suffix == ".jsonl":
        rows.to_json(path, orient="records", lines=True)
    else:
        rows.to_parquet(path)


def fit_in_python(folder: Path, size: int) -> Usage:
    """Only the call to `fit` is timed."""
    import torch  # noqa: F401  Importing it takes seconds at any size, which would flatter the ratio.

    rows, model = enlarged(reference.load_task().X_train, size), joblib.load(folder / "model.joblib")
    explainer = wf.Explainer(
        model, target=reference.TARGET, rules=reference.rules(), method="ciar", verbose=False
    )
    started = time.process_time()
    explainer.fit(rows)
    return Usage(time.process_time() - started, _megabytes(resource.getrusage(resource.RUSAGE_SELF)))


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """On Linux a child's peak memory starts at its parent's, so this process must never hold the rows."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def command(folder: Path, *arguments: str) -> Usage:
    """From the start of the process to its end."""
    line = [sys.executable, "-m", "wayforward", *arguments]
    with subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL) as child:
        _, status, used = os.wait4(child.pid, 0)
    if code := os.waitstatus_to_exitcode(status):
        raise subprocess.CalledProcessError(code, line)
    return Usage(used.ru_utime + used.ru_stime, _megabytes(used))


def _megabytes(used: resource.struct_rusage) -> float:
    return used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def fit_command(folder: Path, size: int, suffix: str) -> Usage:
    apart(write_rows, folder / f"train.{suffix}", "X_train", size)
    options = f"--model model.joblib --allow-pickle --rules rules.toml --target {reference.TARGET} --out x.wf"
    return command(folder, "fit", f"train.{suffix}", *options.split())


def explain_command(folder: Path, size: int, suffix: str, effort: str) -> Usage:
    apart(write_rows, folder / f"rows.{suffix}", "X_test", size)
    options = f"--model model.joblib --allow-pickle --effort {effort} --out plans.{suffix}"
    return command(folder, "explain", "x.wf", f"rows.{suffix}", *options.split())


def help_seconds(folder: Path) -> float:
    """By the clock, since a person waits for it: the median of 11 runs."""
    times = []
    for _ in range(11):
        started = time.perf_counter()
        command(folder, "--help")
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def print_runs(name: str, sizes: Sequence[int], measure: Callable[[int], Usage]) -> None:
    first = None
    for size in sizes:
        seconds, megabytes = measure(size)
        first = first or seconds
        print(f"| {name} | {size:,} | {seconds:.1f} | {seconds / first:.2f} | {megabytes:,.0f} |", flush=True)


def measure_all(folder: Path, given: argparse.Namespace) -> None:
    apart(write_set_up, folder, given.model)
    if "help" in given.parts:
        print(f"`wayforward --help` takes {help_seconds(folder):.2f} s.\n")
    print("| run | rows | CPU s | times the first | peak MB |\n| --- | --- | --- | --- | --- |")
    if "python" in given.parts:
        print_runs("`Explainer.fit`", given.fit_rows, lambda size: apart(fit_in_python, folder, size))
    if "fit" in given.parts:
        print_runs("`wayforward fit`", given.fit_rows, lambda size: fit_command(folder, size, given.format))
    if "explain" in given.parts:
        if not (folder / "x.wf").exists():
            fit_command(folder, given.fit_rows[0], given.format)
        print_runs(
            f"`wayforward explain --effort {given.effort}`",
            given.explain_rows,
            lambda size: explain_command(folder, size, given.format, given.effort),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", choices=reference.MODELS, default="mlp")
    parser.add_argument("--format", choices=FORMATS, default="csv", help="Of the rows and of the plans.")
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--fit-rows", nargs="+", type=int, default=[36_000, 1_000_000])
    parser.add_argument("--explain-rows", nargs="+", type=int, default=[100_000, 1_000_000])
    with tempfile.TemporaryDirectory(prefix="wayforward-scale-") as folder:
        measure_all(Path(folder), parser.parse_args())


if __name__ == "__main__":
    main()
