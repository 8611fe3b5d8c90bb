"""One tool on one task with one seed, and what it leaves on disk."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import wayforward as wf

OWN = "wayforward"
EXACT = "exact"
"""The line for the exact engine. Every other is CIAR's."""
HOLDING = "balanced, plans that hold"
"""The line for the default rules. In every other, plans are bare."""

Record = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """Fitting and explaining keep a record each. One that holds an "error" is tried again by the next run."""

    task: str
    tool: str
    seed: int
    folder: Path

    def __str__(self) -> str:
        return f"{self.tool} on {self.task}, seed {self.seed}"

    def path(self, kind: str) -> Path:
        return self.folder / f"{self.task}.{self.tool}.{self.seed}.{kind}"

    def read(self, step: str) -> Record | None:
        path = self.path(f"{step}.json")
        return json.loads(path.read_text()) if path.exists() else None

    def done(self, step: str) -> bool:
        return (record := self.read(step)) is not None and "error" not in record

    def write(self, step: str, record: Record) -> None:
        draft = self.path("draft")
        draft.write_text(json.dumps(record))
        draft.replace(self.path(f"{step}.json"))

    def forget(self, step: str) -> None:
        self.path(f"{step}.json").unlink(missing_ok=True)


def line(name: str, asked: pd.Index, costs: pd.Series, seconds_a_row: float) -> Record:
    """What one line of a table is made from. `costs` has each plan that was offered, with NaN if unusable."""
    usable = costs.dropna()
    return {
        "name": name,
        "asked": asked.tolist(),
        "solved": usable.index.tolist(),
        "costs": usable.tolist(),
        "broken": len(costs) - len(usable),
        "seconds_a_row": seconds_a_row,
    }


def source_digest() -> str:
    """Tells whether a kept record came from today's wayforward."""
    files = sorted(Path(wf.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
