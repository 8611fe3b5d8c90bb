"""Matching the columns that a model was fitted on with those of the training table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wayforward.errors import ModelError, listing
from wayforward.models.adapters.wrappers import names_of, parts_of
from wayforward.tables.schema import Schema

_DROP = "Drop them; on the command line, name the label column with --label."
_GENERATED = ("", "f", "Column_")  # What CatBoost, XGBoost and LightGBM call the columns of an array.


class ColumnError(ModelError):
    """The model does not take the table's columns."""


def _underscored(name: str) -> str:
    """LightGBM's spelling, which a pipeline or a calibrator around it reports too."""
    return name.replace(" ", "_")


def _positions(schema: Schema, respell: Callable[[str], str]) -> dict[str, int]:
    present = [str(name) for name in schema.column_names]
    return {respell(name): at for at, name in enumerate(present)} | {
        name: at for at, name in enumerate(present)
    }


def model_order(
    names: Sequence[Any], schema: Schema, *, respell: Callable[[str], str] = _underscored
) -> list[int]:
    """For each of the model's columns, its position in the table."""
    wanted, positions = [str(name) for name in names], _positions(schema, respell)
    if missing := [name for name in wanted if name not in positions]:
        if schema.container == "numpy" or _are_generated(wanted):
            return by_position(len(wanted), schema)
        raise lacking(missing)
    order = [positions[name] for name in wanted]
    if unused := sorted(set(range(len(schema.columns))) - set(order)):
        extra = listing(str(schema.columns[at].name) for at in unused)
        raise ColumnError(
            f"The training table has columns that the model was not fitted on: {extra}. {_DROP}"
        )
    return order


def lacking(names: Sequence[str]) -> ColumnError:
    return ColumnError(f"The training table lacks columns that the model was fitted on: {listing(names)}.")


def absent_from(schema: Schema, names: Sequence[str]) -> list[str]:
    """The names that the table lacks, provided that it has nothing in their place."""
    positions = _positions(schema, _underscored)
    covered = len({positions[name] for name in names if name in positions}) == len(schema.columns)
    return [name for name in names if name not in positions] if covered else []


@dataclass(frozen=True)
class InnerOrder:
    """The parts of a model that name every column in one order, and where in the table each column is."""

    parts: list[Any]
    order: list[int]
    schema: Schema


def inner_order(model: Any, schema: Schema) -> InnerOrder | None:
    """That of the outermost such part, which may be the model itself."""
    positions, found = _positions(schema, _underscored), None
    for part in parts_of(model):
        order = list(dict.fromkeys(positions[name] for name in names_of(part) if name in positions))
        if order and len(order) == len(schema.columns):
            found = found or InnerOrder([], order, schema)
            if order == found.order:
                found.parts.append(part)
    return found


def arranging(order: list[int] | None, names: Sequence[str] | None = None) -> "Arranged | None":
    """None where the table can go to the model as it is."""
    order = None if order is None or order == sorted(order) else order
    return None if order is None and names is None else Arranged(order, names)


@dataclass(frozen=True)
class Arranged:
    order: list[int] | None
    names: Sequence[str] | None

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame if self.order is None else frame.iloc[:, self.order]
        return frame if self.names is None else frame.set_axis(self.names, axis=1)


def by_position(width: int, schema: Schema) -> list[int]:
    """For a model that knows only how many columns it takes."""
    if width != (count := len(schema.columns)):
        advice = f" Some are not its inputs. {_DROP}" if count > width else ""
        raise ColumnError(f"The model takes {width} columns, but the training table has {count}.{advice}")
    return list(range(width))


def _are_generated(names: list[str]) -> bool:
    return any(names == [f"{prefix}{at}" for at in range(len(names))] for prefix in _GENERATED)
