"""The kinds of table that users pass, converted once on entry."""

from typing import Any

import pandas as pd

from wayforward.errors import DataError


def as_pandas(table: Any) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"Expected a pandas DataFrame, not a {type(table).__name__}.")
    return table
