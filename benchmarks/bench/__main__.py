"""wayforward beside other tools: `make bench`. Finished jobs are kept, so a run resumes where it stopped."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

import wayforward as wf
from benchmarks.bench import figures, plot, report, running, tasks
from benchmarks.bench.jobs import OWN, Job
from benchmarks.bench.others import PEERS
from benchmarks.bench.peers.environments import ROOT
from benchmarks.bench.sizes import QUICK, Sizes
from benchmarks.optimum import CACHE

STAGES = ("install", "fit", "explain", "report")
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bench", description=__doc__)
    add, tools = parser.add_argument, [OWN, *PEERS]
    add("--tasks", nargs="+", choices=tasks.TASKS, default=tasks.TASKS)
    add("--tools", nargs="+", choices=tools, default=tools)
    add("--seeds", type=_count, help="How many seeds wayforward gets.")
    add("--workers", type=_count, default=1, help="Fits at a time. Timing is always done by one.")
    add("--only", choices=STAGES, help="install, or fit, or report what is kept. explain fits if it must.")
    add("--force", action="store_true", help="Time the chosen jobs again, with the fits that are kept.")
    add("--refit", action="store_true", help="Fit and time the chosen jobs again.")
    add("--cfrl-steps", type=_count, help="Training steps for CFRL. A kept fit needs --refit too.")
    add(
        "--quick",
        action="store_true",
        help="A few rows and hardly any training, kept apart: does it all run?",
    )
    return parser.parse_args()


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def measure(jobs: list[Job], sizes: Sizes, options: argparse.Namespace) -> None:
    for job in jobs:
        if options.refit or options.force:
            job.forget("explain")
        if options.refit:
            job.forget("fit")
    jobs = running.install_all([job for job in jobs if not job.done("explain")])
    if options.only == "install":
        return
    available = [name for name in dict.fromkeys(job.task for job in jobs) if _loads(name)]
    jobs = [job for job in jobs if job.task in available]
    running.run_all("fit", jobs, sizes, options.workers)
    if options.only != "fit":
        running.run_all("explain", jobs, sizes, workers=1)


def _loads(name: str) -> bool:
    """Loading also writes the model, before workers could race to."""
    try:
        tasks.load(name)
    except wf.WayforwardError as error:
        print(f"Skipping {name}: {error}", file=sys.stderr)
        return False
    return True


def publish(jobs: list[Job], sizes: Sizes, folder: Path, picture: Path) -> None:
    if not any(job.read("explain") for job in jobs):
        sys.exit(f"There are no results in {folder} to report.")
    print(
        "Finding the optimum and the rows with no plan. This takes minutes the first time.", file=sys.stderr
    )
    table = figures.collect(jobs, sizes)
    text = report.render(table, jobs)
    (folder / "report.md").write_text(text, encoding="utf-8")
    print(text)
    drawn = f" and {picture}" if plot.draw(table, picture) else ""
    print(f"Wrote {folder / 'report.md'}{drawn}", file=sys.stderr)


def main() -> None:
    options = parse()
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))  # Every job runs in a child process.
    sizes = QUICK if options.quick else Sizes()
    sizes = replace(
        sizes, seeds=options.seeds or sizes.seeds, cfrl_steps=options.cfrl_steps or sizes.cfrl_steps
    )
    folder = CACHE / ("bench-quick" if options.quick else "bench")
    folder.mkdir(parents=True, exist_ok=True)
    jobs = running.every_job(sizes.seeds, folder)
    if options.only != "report":
        measure(
            [job for job in jobs if job.task in options.tasks and job.tool in options.tools], sizes, options
        )
    if options.only in (None, "report"):
        pictures = folder if options.quick else ROOT / "docs" / "figures"
        publish(jobs, sizes, folder, pictures / "cost-against-time.png")


if __name__ == "__main__":
    main()
