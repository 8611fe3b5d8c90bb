"""Which jobs there are, and running those that are not yet done."""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.bench import others, own, tasks
from benchmarks.bench.jobs import OWN, Job
from benchmarks.bench.others import PEERS
from benchmarks.bench.peers.environments import PeerError, install
from benchmarks.bench.sizes import Sizes


def every_job(seeds: int, folder: Path) -> list[Job]:
    """Task by task, so that the timings in a ratio are taken close together. The other tools get one seed."""
    jobs = []
    for task in sorted(tasks.TASKS, key=lambda name: tasks.TASKS.index(tasks.base(name))):
        jobs += [Job(task, OWN, seed, folder) for seed in range(seeds)]
        jobs += [Job(task, tool, 0, folder) for tool, peer in PEERS.items() if task in peer.tasks]
    return jobs


def install_all(jobs: list[Job]) -> list[Job]:
    """The jobs that can run. The others get a record of why not."""
    failures = {}
    for package in dict.fromkeys(PEERS[job.tool].package for job in jobs if job.tool != OWN):
        try:
            install(package)
        except PeerError as error:
            print(f"{package} {error}", file=sys.stderr)
            failures[package] = str(error)
    stopped = [job for job in jobs if job.tool != OWN and PEERS[job.tool].package in failures]
    for job in stopped:
        job.write("explain", {"error": failures[PEERS[job.tool].package]})
    return [job for job in jobs if job not in stopped]


def run_all(step: str, jobs: list[Job], sizes: Sizes, workers: int) -> None:
    """Each job has a fresh process, so that none inherits another's memory or caches."""
    waiting = [job for job in jobs if not job.done(step)]
    if step == "fit":
        waiting = [job for job in waiting if job.tool == OWN or PEERS[job.tool].trains]
    with ProcessPoolExecutor(workers, get_context("spawn"), max_tasks_per_child=1) as pool:
        list(pool.map(_run, [step] * len(waiting), waiting, [sizes] * len(waiting)))


def _run(step: str, job: Job, sizes: Sizes) -> None:
    started, tool = time.perf_counter(), own if job.tool == OWN else others
    record = tool.fit(job, sizes) if step == "fit" else tool.explain(job, sizes)
    job.write(step, record)
    print(
        f"{step} {job}: {record.get('error', 'done')}, {time.perf_counter() - started:.0f} s", file=sys.stderr
    )
