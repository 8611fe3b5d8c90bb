"""Training and timing the other tools."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from benchmarks.bench import tasks, truth
from benchmarks.bench.jobs import Job, Record, line
from benchmarks.bench.peers.environments import PeerError, call
from benchmarks.bench.sizes import Sizes
from benchmarks.bench.tasks import Task


@dataclass(frozen=True)
class Peer:
    """`package` names both the environment and the module in `peers`."""

    title: str
    package: str
    method: str = ""
    tasks: tuple[str, ...] = tasks.WITHOUT_GRAPH
    retry: bool = False
    trains: bool = False
    warm_up: bool = True


PEERS = {
    "dice-random": Peer("DiCE random", "dice", "random", retry=True),
    "dice-genetic": Peer("DiCE genetic", "dice", "genetic", warm_up=False),
    "nice": Peer("NICE", "nice", "proximity"),
    "treecf-batch": Peer("treecf batch", "treecf", "genetic", tasks.WITH_TREES, retry=True),
    "treecf-exact": Peer("treecf exact", "treecf", "exact", tasks.WITH_TREES, retry=True),
    "cfrl": Peer("Alibi CFRL", "alibi", trains=True),
}


def fit(job: Job, sizes: Sizes) -> Record:
    return _ask(job, step="train", steps=sizes.cfrl_steps)


def explain(job: Job, sizes: Sizes) -> Record:
    peer, task = PEERS[job.tool], tasks.load(job.task)
    if peer.trains and not job.done("fit"):
        return job.read("fit")
    asked = task.problem.queries.index[: sizes.peer_rows[job.tool]]
    answer = _ask(
        job, step="explain", rows=len(asked), method=peer.method, retry=peer.retry, warm_up=peer.warm_up
    )
    if "error" in answer:
        return answer
    names, judged = {"first": peer.title, "retried": f"{peer.title}, retried"}, partial(_line, task, asked)
    lines = [judged(name, answer[key]) for key, name in names.items() if key in answer]
    return {"lines": lines, "set_up_seconds": answer["set_up_seconds"]}


def _line(task: Task, asked: pd.Index, name: str, offer: Record) -> Record:
    costs = truth.priced_ends(task, pd.DataFrame(**offer["ends"]), any_dtypes=True)
    return line(name, asked, costs, offer["seconds"] / len(asked))


def _ask(job: Job, **request: object) -> Record:
    files = {"problem": tasks.problem_folder(job.task), "trained": job.path("pickle").resolve()}
    try:
        return call(PEERS[job.tool].package, seed=job.seed, **files, **request)
    except PeerError as error:
        return {"error": str(error)}
