"""The kinds of table that users pass, converted once on entry."""

from typing import Any

import pandas as pd

from wayforward.errors import DataError
from wayforward.tables.schema import Container


def as_pandas(table: Any) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"Expected a pandas DataFrame, not a {type(table).__name__}.")
    return table


def to_container(frame: pd.DataFrame, container: Container) -> Any:
    """A frame from `Table.for_model` as the kind of table that the model was trained on."""
    if container == "pandas":
        return frame
    if container == "numpy":
        return frame.to_numpy()
    import pyarrow as pa

    table = pa.table({str(name): pa.array(cells) for name, cells in frame.items()})
    if container == "arrow":
        return table
    import polars as pl

    return pl.from_arrow(table)
