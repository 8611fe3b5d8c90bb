"""Rows beside their counterfactuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import DataError, listing, quoted
from wayforward.tables.frames import as_pandas
from wayforward.tables.schema import Feature, Kind, Schema
from wayforward.tables.table import Table

# What a round trip through a scaler and float32 may do to a number that nobody meant to change.
_SHARE_OF_SD = 1e-6
_SHARE_OF_VALUE = 2 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Pairs:
    """Encoded rows before and after. A cell that moved only by rounding error is put back."""

    schema: Schema
    rows: Ints
    """Their positions among the original rows."""
    before: Floats
    after: Floats
    changed: Bools

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, at: Bools) -> "Pairs":
        return Pairs(self.schema, self.rows[at], self.before[at], self.after[at], self.changed[at])

    @property
    def shifts(self) -> Floats:
        """Each cell's signed change, or 0 where either end is unknown."""
        return np.nan_to_num(self.after - self.before)


def of_kind(schema: Schema, *kinds: Kind) -> Bools:
    return np.array([feature.kind in kinds for feature in schema.features])


def spreads(schema: Schema) -> Floats:
    return np.array([feature.sd for feature in schema.features])


def apart(feature: Feature, first: Floats, second: Floats) -> Bools:
    """Where both values are known and differ by more than rounding error."""
    return np.asarray(np.abs(second - first) > _SHARE_OF_SD * feature.sd + _SHARE_OF_VALUE * np.abs(first))


def _table(schema: Schema, frame: pd.DataFrame, name: str) -> Table:
    present = {str(column) for column in frame.columns}
    if missing := [column for column in schema.column_names if str(column) not in present]:
        raise DataError(f"`{name}` lacks columns that `train` has: {listing(missing)}.")
    return Table(schema, frame)


def read_table(schema: Schema, frame: pd.DataFrame, name: str) -> Table:
    table = _table(schema, frame, name)
    if table.problems:
        row = min(table.problems)
        raise DataError(f"Row {quoted(frame.index[row])} of `{name}` cannot be read: {table.problems[row]}")
    return table


def match(rows: Table, counterfactuals: Any, planned: Ints | None, *, indexed: bool) -> tuple[Ints, Table]:
    """The counterfactuals that are not blank, and the position of each one's row.

    `planned` is the rows that have steps, which place a short table. `indexed` says that the rows came with
    an index of their own.
    """
    schema = rows.schema
    if isinstance(counterfactuals, list | tuple) and not counterfactuals:
        counterfactuals = rows.frame.iloc[:0]
    frame = as_pandas(counterfactuals, schema.column_names)
    index = rows.frame.index
    if isinstance(counterfactuals, pd.DataFrame) and (indexed or frame.index.isin(index).all()):
        if not (indexed or frame.index.is_monotonic_increasing):
            raise DataError(
                "It is not clear which counterfactual is whose: `rows` has no index, and theirs is out of "
                "order. Pass `rows` as a DataFrame with the index that they refer to."
            )
        positions = _by_index(index, frame.index, planned)
    elif planned is not None and len(planned) == len(frame):
        positions = planned
    else:
        positions = _by_position(len(rows), len(frame), "there is no index to go by")
    names = {str(name) for name in schema.column_names}
    own = frame.loc[:, [str(column) in names for column in frame.columns]]
    given = own.notna().to_numpy(bool).any(axis=1)
    if any(feature.has_dummies for feature in schema.features):
        # Tools that move dummies one by one give rows that cannot exist, which is no way to a yes.
        given = given & ~np.isin(np.arange(len(frame)), [*_table(schema, frame, "counterfactuals").clashes])
    return positions[given], read_table(schema, frame[given], "counterfactuals")


def _by_index(rows: pd.Index, ends: pd.Index, planned: Ints | None) -> Ints:
    """An index may hold the rows' labels, or only count from 0. One that could do either is refused."""
    if rows.equals(ends) or not len(ends):
        return np.arange(len(ends))
    if planned is not None and rows[planned].equals(ends):
        return planned
    counted = pd.RangeIndex(len(ends))
    if ends.equals(counted) and not ends.isin(rows).all():
        return _by_position(len(rows), len(ends), "they are numbered from 0")
    if isinstance(ends, pd.RangeIndex) and ends.equals(counted):
        raise _unclear("they are numbered from 0, which may or may not be their rows' labels")
    if len(strangers := ends[~ends.isin(rows)]):
        raise _unclear(f"`rows` has no index {quoted(strangers[0])}")
    if not rows.is_unique:
        raise _unclear("the index of `rows` has repeats")
    if not ends.is_unique:
        raise DataError(
            f"More than one counterfactual has the index {quoted(ends[ends.duplicated()][0])}. "
            "Give each row at most one, under that row's index."
        )
    positions: Ints = rows.get_indexer(ends)
    could_count = ends.isin(pd.RangeIndex(len(rows))).all() and ends.is_monotonic_increasing
    if could_count and (np.diff(positions) < 0).any():
        raise _unclear("their index may hold positions, or labels of `rows` in another order")
    return positions


def _unclear(reason: str) -> DataError:
    return DataError(
        f"It is not clear which counterfactual is whose: {reason}. If they are in the rows' order, one for "
        "each row, pass counterfactuals.set_axis(rows.index). If their index holds their rows' labels, pass "
        "counterfactuals.reindex(rows.index)."
    )


def _by_position(n_rows: int, n_ends: int, reason: str) -> Ints:
    if n_rows != n_ends:
        raise DataError(
            f"{n_ends:,} counterfactuals cannot be matched to {n_rows:,} rows: the lengths differ and "
            f"{reason}. Give them their rows' index, or one for each row, all missing where there is none."
        )
    return np.arange(n_rows)


def pair_up(rows: Table, positions: Ints, ends: Table) -> Pairs:
    before, after = rows.values[positions], ends.values
    changed = np.isnan(before) != np.isnan(after)
    for at, feature in enumerate(rows.schema.features):
        changed[:, at] |= apart(feature, before[:, at], after[:, at])
        # Free text, special codes and unseen levels all encode as NaN, so only the cells can tell.
        unread = np.flatnonzero(np.isnan(before[:, at]) & np.isnan(after[:, at]))
        for column in feature.columns:
            old, new = rows.source(column).take(positions[unread]), ends.source(column).take(unread)
            changed[unread, at] |= _objects(old) != _objects(new)
    return Pairs(rows.schema, positions, before, np.where(changed, after, before), changed)


def _objects(cells: pd.Series) -> Any:
    return np.where(cells.isna().to_numpy(bool), np.array(None), cells.to_numpy(object))
