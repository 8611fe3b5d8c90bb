"""One fit of one method, and its proposals: run once, kept in a file, and skipped from then on."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import wayforward as wf
from benchmarks import reference
from benchmarks.reproduce import adult, problems, proposals, true_world
from benchmarks.reproduce.problems import Edges, Problem
from benchmarks.reproduce.proposals import Proposals
from wayforward.files.atomic import replacing
from wayforward.methods.registry import method_class

RAW = "raw"
_USE_GRADIENTS = ("relations", "plain-cf", "plain-cf-k", "cf-vae", "eb-vae")


@cache
def _code() -> bytes:
    """A digest of the library and of what sets a job up, so that no run of other code is taken up again."""
    here = Path(__file__).parent
    setting_up = [here / f"{name}.py" for name in ("adult", "classifiers", "jobs", "problems", "proposals")]
    paths = [*sorted(Path(wf.__file__).parent.rglob("*.py")), *setting_up, here.parent / "relation_tasks.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


@dataclass(frozen=True)
class Job:
    """Plain values, all of which go into the name of the job's file."""

    data: str
    method: str
    seed: int
    target: int = 1
    as_printed: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    graph: str = "none"
    """"true", "partial" or "none"; or "stated", for the one edge that CIAR's paper gives Adult."""
    plausibility: float = 0.0
    explain: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Named sets of arguments to `explain`. With none, the job gives raw proposals."""
    most_rows: int | None = None
    labels: tuple[int, ...] = ()
    """Rows of the whole table to explain, in place of the test rows."""
    table_rows: int | None = None
    validation: bool = False

    @property
    def name(self) -> str:
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode() + _code()).hexdigest()[:12]
        return f"{self.data}-{self.method}-to{self.target}-seed{self.seed}-{digest}"

    @property
    def problem(self) -> Problem:
        return problems.load(self.data, self.seed, self.table_rows, validation=self.validation)

    @property
    def model(self) -> Any:
        problem = self.problem
        has_gradients = self.method in _USE_GRADIENTS and problem.module is not None
        return problem.module if has_gradients else problem.estimator

    @property
    def edges(self) -> Edges | None:
        edges = adult.EDGES if self.graph == "stated" else self.problem.source.edges
        if self.graph == "none" or edges is None:
            return None
        return without_a_third(edges, self.seed) if self.graph == "partial" else edges

    @property
    def rows(self) -> pd.DataFrame:
        if self.labels:
            return self.problem.source.task.X.loc[list(self.labels)]
        return self.problem.rows(self.target).iloc[: self.most_rows]

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}.json"


@dataclass(frozen=True, eq=False)
class Outcome:
    proposals: dict[str, Proposals]
    fit_seconds: float
    curve: pd.DataFrame


def without_a_third(edges: Edges, seed: int) -> Edges:
    """Successive seeds lose successive thirds of one shuffle, so three seeds miss different edges."""
    order = np.random.default_rng(0).permutation(len(edges))
    count = round(len(edges) / 3)
    missing = np.roll(order, -seed * count)[:count]
    return [edge for at, edge in enumerate(edges) if at not in missing]


def run(job: Job, folder: Path) -> float:
    """Write the job's file, whole or not at all, and return the CPU seconds that it took."""
    begun = time.process_time()
    problem, kind = job.problem, method_class(job.method)
    explainer = wf.Explainer(
        job.model,
        target=job.target,
        rules=reference.bare(problem.rules).model_copy(update={"plausibility": job.plausibility}),
        graph=job.edges,
        method=(kind.paper if job.as_printed else kind)(**job.settings),
        random_state=job.seed,
        verbose=False,
    )
    started = time.process_time()
    explainer.fit(problem.train)
    fit_seconds = time.process_time() - started
    rows = job.rows
    offered = {name: _plans(explainer, problem, rows, **options) for name, options in job.explain.items()}
    offered = offered or {RAW: proposals.raw(explainer, rows)}
    saved = {
        "job": asdict(job),
        "fit_seconds": fit_seconds,
        "curve": getattr(explainer.method_, "learning_curve_", pd.DataFrame()).to_dict("list"),
        "proposals": {name: each.to_json() for name, each in offered.items()},
    }
    with replacing(job.path(folder)) as temporary:
        temporary.write_text(json.dumps(saved), encoding="utf-8")
    return time.process_time() - begun


def _plans(
    explainer: "wf.Explainer",
    problem: Problem,
    rows: pd.DataFrame,
    *,
    holding: bool = False,
    within: float | None = None,
) -> Proposals:
    """Plans are bare, as in the papers, unless `holding`. With `within`, they start from rows drawn in."""
    starts = rows if within is None else true_world.drawn_in(rows, problem.source.equations or {}, within)
    return proposals.verified(explainer, starts, rules=reference.holding() if holding else None)


def read(job: Job, folder: Path) -> Outcome:
    saved, dtypes = json.loads(job.path(folder).read_text(encoding="utf-8")), job.problem.train.dtypes
    offered = {name: Proposals.from_json(each, dtypes) for name, each in saved["proposals"].items()}
    return Outcome(offered, saved["fit_seconds"], pd.DataFrame(saved["curve"]))
