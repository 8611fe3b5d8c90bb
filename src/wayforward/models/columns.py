"""Matching the columns that a model was fitted on with those of the training table."""

from collections.abc import Callable, Sequence
from typing import Any

from wayforward.errors import ModelError, listing
from wayforward.tables.schema import Schema

_DROP = "Drop them; on the command line, name the label column with --label."
_GENERATED = ("", "f", "Column_")  # What CatBoost, XGBoost and LightGBM call the columns of an array.


def _underscored(name: str) -> str:
    """LightGBM's spelling, which a pipeline or a calibrator around it reports too."""
    return name.replace(" ", "_")


def model_order(
    names: Sequence[Any], schema: Schema, *, respell: Callable[[str], str] = _underscored
) -> list[int]:
    """For each of the model's columns, its position in the table."""
    wanted, present = [str(name) for name in names], [str(name) for name in schema.column_names]
    positions = {respell(name): at for at, name in enumerate(present)}
    positions |= {name: at for at, name in enumerate(present)}
    if missing := [name for name in wanted if name not in positions]:
        if schema.container == "numpy" or _are_generated(wanted):
            return by_position(len(wanted), schema)
        raise ModelError(
            f"The training table lacks columns that the model was fitted on: {listing(missing)}."
        )
    order = [positions[name] for name in wanted]
    if unused := sorted(set(range(len(present))) - set(order)):
        extra = listing(present[at] for at in unused)
        raise ModelError(f"The training table has columns that the model was not fitted on: {extra}. {_DROP}")
    return order


def by_position(width: int, schema: Schema) -> list[int]:
    """For a model that knows only how many columns it takes."""
    if width != (count := len(schema.columns)):
        advice = f" Some are not its inputs. {_DROP}" if count > width else ""
        raise ModelError(f"The model takes {width} columns, but the training table has {count}.{advice}")
    return list(range(width))


def _are_generated(names: list[str]) -> bool:
    return any(names == [f"{prefix}{at}" for at in range(len(names))] for prefix in _GENERATED)
