"""From a data set and a contender to its jobs, and back from their files to results."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.reproduce import jobs, problems
from benchmarks.reproduce.contenders import TINY_SETTINGS, Contender
from benchmarks.reproduce.jobs import Job
from benchmarks.reproduce.proposals import Proposals

TINY_DATA = ("synthetic", "toy")  # Generated, so nothing is downloaded.
_TINY_ROWS = 400


@dataclass(frozen=True)
class Entry:
    """A contender on a data set, sending rows to each of `targets`."""

    data: str
    contender: Contender
    targets: tuple[int, ...] = (1,)
    labels: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Run:
    job: Job
    proposals: Proposals
    fit_seconds: float
    curve: pd.DataFrame

    @property
    def rows(self) -> pd.DataFrame:
        return self.job.problem.source.task.X.loc[self.proposals.ends.index]

    def head(self, n_rows: int) -> "Run":
        return replace(self, proposals=self.proposals.head(n_rows))


@dataclass(frozen=True)
class Study:
    folder: Path
    seeds: int = 1
    tiny: bool = False
    data: tuple[str, ...] = problems.NAMES
    validation: bool = False

    def has(self, data: str, *, with_graph: bool = False) -> bool:
        """Sangiovese's graph is in a file that cannot be downloaded."""
        if data not in self.data or (self.validation and data == "pima"):
            return False
        return not (with_graph and data == "sangiovese" and problems.source(data).edges is None)

    def jobs(self, entry: Entry) -> list[list[Job]]:
        """For each seed, one job a target."""
        seeds = range(min(self.seeds, entry.contender.most_seeds or self.seeds))
        return [[self._job(entry, seed, target) for target in entry.targets] for seed in seeds]

    def runs(self, entry: Entry) -> list[list[Run]]:
        return [[self._run(job, entry.contender.output) for job in own] for own in self.finished(entry)]

    def finished(self, entry: Entry) -> list[list[Job]]:
        """The seeds whose jobs have all run."""
        return [own for own in self.jobs(entry) if all(job.path(self.folder).exists() for job in own)]

    def _run(self, job: Job, output: str) -> Run:
        outcome = jobs.read(job, self.folder)
        return Run(job, outcome.proposals[output], outcome.fit_seconds, outcome.curve)

    def _job(self, entry: Entry, seed: int, target: int) -> Job:
        contender, table_rows = entry.contender, _TINY_ROWS if self.tiny else None
        settings = contender.settings | (TINY_SETTINGS[contender.method] if self.tiny else {})
        if contender.method == "eb-vae":
            settings |= _stated_relations(entry.data, table_rows)
        return Job(
            entry.data,
            contender.method,
            seed,
            target,
            as_printed=contender.as_printed,
            settings=settings,
            graph=contender.other_graphs.get(entry.data, contender.graph),
            plausibility=contender.plausibility,
            explain=contender.explain,
            most_rows=contender.most_rows.get(entry.data),
            labels=entry.labels,
            table_rows=table_rows,
            validation=self.validation,
        )


@cache
def _stated_relations(data: str, table_rows: int | None) -> dict[str, Any]:
    """EB-VAE's examples are labelled by the very relations that it is scored on."""
    relations = problems.source(data, table_rows).task.relations
    return {
        setting: [(each.first, each.second) for each in relations if each.sign == sign]
        for setting, sign in (("same_way", 1), ("opposite_ways", -1))
    }
