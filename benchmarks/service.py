"""The service under load: `python -m benchmarks.service`.

Every request is one rejected row, and every answer is compared with `explain`'s. Exits with 1 on a miss.
"""

import argparse
import json
import math
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import psutil

import wayforward as wf
from benchmarks import deployed
from benchmarks.bench import tasks

LEAST_GAIN = 5
MOST_GROWTH = 1.1
PAUSE_AFTER_429 = (0.05, 0.15)
"""With one fixed pause, refused clients come back all at once, and time their wait for each other."""


class Case(NamedTuple):
    body: bytes
    status: str
    cost: float


@dataclass
class Run:
    seconds: float = 0.0
    answered: list[float] = field(default_factory=list)
    """How long each right answer took. So too for the next two."""
    refused: list[float] = field(default_factory=list)
    failed: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return len(self.answered) / self.seconds

    @property
    def memory(self) -> list[float]:
        """The server's peak in each third of the run."""
        return [part.max() for part in np.array_split(self.megabytes, 3)]


def cases_for(explainer: wf.Explainer, n_rows: int, effort: str) -> list[Case]:
    rows = tasks.load("mlp").problem.queries.head(n_rows)
    summary = explainer.explain(rows, effort=effort).summary
    bodies = (json.dumps({"rows": [row], "effort": effort}).encode() for row in rows.to_dict("records"))
    return list(map(Case, bodies, summary["status"], summary["cost"]))


@contextmanager
def server(folder: Path, saved: Path, model: Any, queue: int) -> Iterator[tuple[psutil.Process, int]]:
    joblib.dump(model, folder / "model.joblib")
    flags = ["--model", str(folder / "model.joblib"), "--allow-pickle", "--port", "0", f"--max-queue={queue}"]
    command = [sys.executable, "-m", "wayforward", "serve", str(saved), *flags]
    environment = {name: value for name, value in os.environ.items() if name != "WAYFORWARD_TOKEN"}
    with (folder / "log").open("w") as log, subprocess.Popen(command, env=environment, stderr=log) as process:
        try:
            while not (found := re.search(r"Listening on \S+:(\d+)\n", text := (folder / "log").read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"The service did not start: {text}")
                time.sleep(0.1)
            yield psutil.Process(process.pid), int(found[1])
        finally:
            process.terminate()


def is_right(body: bytes, case: Case) -> bool:
    (result,) = json.loads(body)["results"]
    same_cost = result["cost"] is None or math.isclose(result["cost"], case.cost, rel_tol=1e-9)
    return result["status"] == case.status and same_cost


def client(port: int, cases: Iterator[Case], until: float, run: Run) -> None:
    """Sends its next request as soon as the last is answered, on one connection."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        while (started := time.perf_counter()) < until:
            case, outcome = next(cases), run.failed
            try:
                connection.request("POST", "/v1/explain", case.body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                body = response.read()
                if response.status == 429:
                    outcome = run.refused
                elif response.status == 200 and is_right(body, case):
                    outcome = run.answered
            except (OSError, HTTPException):
                connection.close()
            outcome.append(time.perf_counter() - started)
            if outcome is not run.answered:
                time.sleep(random.uniform(*PAUSE_AFTER_429))


def load(process: psutil.Process, port: int, cases: list[Case], clients: int, seconds: float) -> Run:
    run, queue, started = Run(), cycle(cases), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client, port, queue, started + seconds, run) for _ in range(clients)]
        while time.perf_counter() < started + seconds or len(run.megabytes) < 3:
            run.megabytes.append(process.memory_info().rss / 1e6)
            time.sleep(0.1)
        for one in running:
            one.result()
    run.seconds = time.perf_counter() - started
    return run


def percentile(seconds: list[float], share: int) -> str:
    return f"{1000 * np.percentile(seconds, share):,.0f}" if seconds else "–"


def line(name: str, clients: int, run: Run) -> str:
    cells = [name, clients, f"{run.seconds:.0f}", f"{run.rate:,.1f}"]
    cells += [percentile(run.answered, 50), percentile(run.answered, 99), len(run.failed)]
    cells += [
        f"{len(run.refused):,}",
        percentile(run.refused, 50),
        ", ".join(f"{mb:.0f}" for mb in run.memory),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def verdicts(one: Run, many: Run, overload: Run, after: Run) -> dict[str, bool]:
    first, _, last = overload.memory
    return {
        "No request failed": not any(run.failed for run in (one, many, overload, after)),
        "No 429 within the queue's limit, before or after the overload": not (many.refused or after.refused),
        f"{many.rate / one.rate:.1f} times one client's throughput": many.rate >= LEAST_GAIN * one.rate,
        "Past the limit, some get 429 and some are answered": bool(overload.refused and overload.answered),
        f"Memory in the overload's last third is {last / first:.2f} of its first": last
        <= MOST_GROWTH * first,
        f"Afterwards, {after.rate / one.rate:.1f} times one client's": after.rate >= LEAST_GAIN * one.rate,
    }


def measure(folder: Path, given: argparse.Namespace) -> dict[str, bool]:
    saved, model = deployed.saved_explainer(given.saved, folder)
    cases = cases_for(wf.load(saved, model), given.rows, given.effort)
    phases = [
        ("one client", 1, given.seconds),
        ("many clients", given.clients, given.seconds),
        ("overload", 3 * given.queue, given.seconds),
        ("afterwards", given.clients, given.seconds / 3),
    ]
    print("| phase | clients | s | answers / s | p50 ms | p99 ms | failed | 429s | 429 p50 ms | peak MB |")
    print("| --- " * 10 + "|")
    runs = []
    with server(folder, saved, model, given.queue) as (process, port):
        load(process, port, cases, 1, 0.5)  # Lazy imports are not part of answering.
        for name, clients, seconds in phases:
            runs.append(load(process, port, cases, clients, seconds))
            print(line(name, clients, runs[-1]), flush=True)
    return verdicts(*runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    deployed.add_saved_option(parser)
    parser.add_argument("--seconds", type=float, default=30, help="Of each phase; the last takes a third.")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--queue", type=int, default=64, help="The overload has three times as many clients.")
    parser.add_argument("--rows", type=int, default=7000, help="How many different rows are sent, in turn.")
    parser.add_argument("--effort", default="balanced")
    deployed.run(measure, parser.parse_args())


if __name__ == "__main__":
    main()
