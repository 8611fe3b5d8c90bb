"""What some changes do to a cohort, as a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.errors import DataError, quoted, suggestion
from wayforward.evaluation.groups import EVERYONE, as_grouping, group_labels
from wayforward.tables.spelling import folded
from wayforward.world.expectations import expectations
from wayforward.world.what_if import without_formulas_for
from wayforward.world.world import World

MOST_GROUPS = 1000
FIGURES = ["before", "after", "low", "high"]


def grouping(by: Any, frame: pd.DataFrame, *, indexed: bool) -> tuple[Ints, list[Any]]:
    """Each row's group, and the groups' names in order. Labels that differ only in their typing are one."""
    if by is None:
        return np.zeros(len(frame), dtype=np.int64), [EVERYONE]
    by = _columns(by, frame)
    labels = pd.Series(group_labels(by, len(frame), frame.index if indexed else None), dtype=object)
    groups, distinct = pd.factorize(labels.map({label: folded(label) for label in labels.unique()}))
    if len(distinct) > MOST_GROUPS:
        raise DataError(
            f"`by` gives {len(distinct):,} groups, and totals take at most {MOST_GROUPS:,}. "
            "Put these into bands first."
        )
    firsts, columns = np.unique(groups, return_index=True)[1], as_grouping(by)
    names = labels.iloc[firsts].tolist()
    if columns.shape[1] == 1:
        cells = columns.iloc[firsts, 0]
        names = [
            name if gap or isinstance(cell, str) else cell
            for name, cell, gap in zip(names, cells.tolist(), cells.isna(), strict=True)
        ]
    order = sorted(range(len(names)), key=lambda at: (type(names[at]) is str, _sortable(names[at])))
    return np.argsort(order)[groups], [names[at] for at in order]


def _sortable(name: Any) -> tuple[float, str]:
    return (
        (name, "")
        if isinstance(name, int | float)
        else (name.left, "")
        if isinstance(name, pd.Interval) and isinstance(name.left, int | float)
        else (0, str(name))
    )


def _columns(by: Any, frame: pd.DataFrame) -> Any:
    """The columns that `by` names, if it is a name or a list of them."""
    known = {str(name): at for at, name in enumerate(frame.columns)}
    names = [by] if isinstance(by, str | int) else by
    if not isinstance(names, list | tuple) or not names:
        return by
    if absent := [name for name in names if str(name) not in known]:
        if len(names) == len(frame) and names is by:
            return by
        raise DataError(
            f"`by` names {quoted(absent[0])}, which is not a column. {suggestion(absent[0], known)}"
        )
    if len(names) == len(frame) and names is by and not all(isinstance(name, str) for name in names):
        return by
    return frame.iloc[:, [known[str(name)] for name in names]]


def totals(
    world: World, origin: Floats, changes: Mapping[int, Floats], groups: Ints, names: list[Any]
) -> pd.DataFrame:
    """A level has a line if anybody may be told of it, and some row has it before or after."""
    labels, figures = [], []
    for at, one in expectations(
        without_formulas_for(world, changes), origin, changes, groups, len(names)
    ).items():
        feature, own = world.schema.features[at], np.stack([one.before, one.after, one.low, one.high], axis=2)
        for output, level in enumerate(feature.levels or [None]):
            if not feature.has_levels or (output not in feature.rare and (own[:, output, :2] > 1e-5).any()):
                labels.append((feature.name, level))
                figures.append(own[:, output])
    lines = [(name, *label) for name in names for label in labels]
    table = pd.DataFrame(lines, columns=["group", "feature", "level"], dtype=object)
    table[FIGURES] = np.array(figures).reshape(len(labels), len(names), 4).swapaxes(0, 1).reshape(-1, 4)
    return table.assign(group=table["group"].infer_objects(), feature=table["feature"].infer_objects())
