"""A task as files that any environment can read, whatever its NumPy and pandas."""

import json
import pickle
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.checker import Terms

Solver = Callable[[pd.DataFrame, list[str]], pd.DataFrame]
"""From rows, and the columns that must stay, to the end states that a tool offers, under the rows' index."""


@dataclass(frozen=True, eq=False)
class Problem:
    model: Any
    terms: Terms
    train: pd.DataFrame
    labels: pd.Series
    queries: pd.DataFrame

    @property
    def wanted(self) -> int:
        """The target's column in `predict_proba`."""
        return list(self.model.classes_).index(self.terms.target)

    @cached_property
    def limits(self) -> pd.DataFrame:
        return self.terms.limits(self.train)

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """The levels of each category, in the order of the columns."""
        names = [name for name in self.train if name in self.terms.categories]
        return {name: np.array(sorted({*self.train[name], *self.queries[name]})) for name in names}

    def span(self, row: pd.Series, name: str) -> tuple[int, int]:
        """The lowest and highest value that one row's number may take."""
        own, (low, high) = row[name], self.limits.loc[name]
        return (
            int(own if name in self.terms.rising else min(low, own)),
            int(own if name in self.terms.falling else max(high, own)),
        )

    def coded(self, rows: pd.DataFrame) -> np.ndarray:
        """For tools that want an array, with levels numbered."""
        codes = {name: np.searchsorted(levels, rows[name].tolist()) for name, levels in self.levels.items()}
        return rows.assign(**codes).to_numpy(dtype=float)

    def decoded(self, array: np.ndarray) -> pd.DataFrame:
        columns = dict(zip(self.train.columns, np.asarray(array, dtype=float).T, strict=True))
        named = {name: levels[columns[name].astype(int)] for name, levels in self.levels.items()}
        return pd.DataFrame(columns | named)

    def score_coded(self, array: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(self.decoded(array))

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "model.pickle").open("wb") as file:
            _PortablePickler(file, protocol=4).dump(self.model)
        self.train.assign(label=self.labels).to_csv(folder / "train.csv")
        self.queries.assign(score=self._scores()).to_csv(folder / "queries.csv")
        (folder / "terms.json").write_text(json.dumps(asdict(self.terms)))

    @staticmethod
    def read(folder: Path) -> "Problem":
        train, queries = (pd.read_csv(folder / f"{name}.csv", index_col=0) for name in ("train", "queries"))
        labels, scores = train.pop("label"), queries.pop("score")
        terms = Terms(**json.loads((folder / "terms.json").read_text()))
        problem = Problem(pickle.loads((folder / "model.pickle").read_bytes()), terms, train, labels, queries)
        if not np.allclose(problem._scores(), scores, rtol=0, atol=1e-9):
            raise ValueError("The model gives other scores in this environment.")
        return problem

    def _scores(self) -> np.ndarray:
        return self.model.predict_proba(self.queries)[:, self.wanted]


class _PortablePickler(pickle.Pickler):
    """Leaves out random generators: NumPy 1 cannot read those of NumPy 2, and predicting needs none."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, np.random.RandomState | np.random.Generator):
            return int, ()
        return NotImplemented
