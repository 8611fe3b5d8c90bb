"""What happened to each group of people, counted a chunk at a time in bounded memory."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import DataError
from wayforward.records.record import Record, Wording
from wayforward.tables.cells import level_text, round_significant
from wayforward.tables.frames import as_pandas, container_of
from wayforward.tables.spelling import folded, trimmed

MOST_GROUPS = 50
EVERYONE = "all"
_MISSING = "(missing)"
_COST_DIGITS = 3


@dataclass
class Group:
    statuses: Counter[str] = field(default_factory=Counter)
    total_cost: float = 0.0
    costs: Counter[float] = field(default_factory=Counter)
    """Rounded, so that there are only so many. They give the spread, and `total_cost` the mean."""
    actions: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many best plans ask for each feature and change."""
    spellings: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        """Its label as it was most often typed."""
        return min(self.spellings, key=lambda text: (-self.spellings[text], text))

    @property
    def cost_variance(self) -> float:
        if self.costs.total() < 2:
            return np.nan
        costs, counts = zip(*sorted(self.costs.items()), strict=True)
        return float(np.cov(costs, fweights=counts))


class GroupCounts:
    """Labels that differ only in how they were typed are one group."""

    def __init__(self) -> None:
        self._groups: defaultdict[str, Group] = defaultdict(Group)

    @property
    def largest_first(self) -> dict[str, Group]:
        groups = sorted(self._groups.values(), key=lambda group: (-group.statuses.total(), group.name))
        return {group.name: group for group in groups}

    def names_of(self, labels: list[str]) -> list[str]:
        """The name of each label's group, for labels that were added."""
        names = {label: self._groups[folded(label)].name for label in set(labels)}
        return [names[label] for label in labels]

    def add(self, summary: pd.DataFrame, steps: pd.DataFrame, labels: list[str], wording: Wording) -> None:
        """`labels` has the group of each row of `summary`."""
        self.add_outcomes(summary, labels)
        keys = {label: folded(label) for label in set(labels)}
        for step in steps[(steps["plan"] == 0) & (steps["kind"] == "action")].itertuples():
            change = {1: "raise", -1: "lower", 0: f"to {step.after_level}"}[wording.direction(step)]
            request = (step.action, "take") if isinstance(step.action, str) else (step.feature, change)
            self._groups[keys[labels[step.row]]].actions[request] += 1

    def add_outcomes(self, summary: pd.DataFrame, labels: list[str]) -> None:
        keys = {label: folded(label) for label in set(labels)}
        if len(self._groups.keys() | keys.values()) > MOST_GROUPS:
            raise DataError(f"An audit compares at most {MOST_GROUPS} groups. Put these into bands first.")
        costs = summary["cost"].to_numpy()
        rounded = round_significant(costs, _COST_DIGITS).tolist()
        for label, status, cost, short in zip(
            labels, summary["status"].tolist(), costs, rounded, strict=True
        ):
            group = self._groups[keys[label]]
            group.spellings[label] += 1
            group.statuses[status] += 1
            if status == "found":
                group.total_cost += cost
                group.costs[short] += 1


def group_labels(by: Any, n_rows: int, index: pd.Index | None = None) -> list[str]:
    """Each row's group as text. Several columns give a group for each combination."""
    frame = as_grouping(by)
    if len(frame) != n_rows:
        raise DataError(f"`by` has {len(frame):,} rows and the result has {n_rows:,}: give one group a row.")
    if index is not None and isinstance(by, pd.Series | pd.DataFrame) and not by.index.equals(index):
        raise DataError(
            "`by` does not have the result's index, so its rows may be other people's. "
            "Take it from the rows that were explained, or pass by.to_numpy() to go by position."
        )
    columns = [_texts(cells) for _, cells in frame.items()]
    return [", ".join(parts) for parts in zip(*columns, strict=True)]


def labels_for(record: Record, by: Any) -> list[str]:
    has_index = isinstance(record.found.ends, pd.DataFrame)
    return group_labels(by, len(record.summary), record.summary.index if has_index else None)


def group_names(by: Any) -> list[str]:
    """What the columns of a grouping are called, if they are."""
    return [name for name in as_grouping(by).columns if isinstance(name, str) and name]


def _texts(cells: pd.Series) -> list[str]:
    pairs = zip(cells.tolist(), cells.isna().tolist(), strict=True)
    return [_MISSING if missing else trimmed(level_text(cell)) or _MISSING for cell, missing in pairs]


def as_grouping(by: Any) -> pd.DataFrame:
    if isinstance(by, str | bytes | set | dict) or not hasattr(by, "__len__") or getattr(by, "ndim", 1) == 0:
        raise DataError(f'`by` holds one group for each row, such as X["sex"], not a {type(by).__name__}.')
    if isinstance(by, pd.MultiIndex):
        return by.to_frame(index=False, allow_duplicates=True)
    if container_of(by) in ("polars", "arrow") or getattr(by, "ndim", 1) == 2:
        frame = as_pandas(by)
        if not frame.shape[1]:
            raise DataError("`by` has no columns.")
        return frame
    cells = by.to_pylist() if hasattr(by, "to_pylist") else by
    return pd.Series(np.fromiter(cells, dtype=object, count=len(cells))).to_frame(getattr(by, "name", None))
