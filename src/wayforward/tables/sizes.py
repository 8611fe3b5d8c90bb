"""The largest inputs that are taken, each well above real use. See docs/explanation/limits.md."""

import os

from wayforward.errors import DataError, WayforwardError

_MIB = 2**20

MOST_COLUMNS = 5_000
MOST_LEVELS = 500
"""Of a category. A column with more is frozen."""
MOST_LISTED_LEVELS = 2_000
"""Of an `ordinal` rule or a `one_hot` group."""
MOST_CELL_CHARACTERS = 1_000_000
MOST_RULES_BYTES = 10 * _MIB
MOST_GRAPH_BYTES = 10 * _MIB
MOST_SAVED_BYTES = 1024 * _MIB


def check_width(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise DataError(
            f"The table has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that it has one row for each person."
        )


def check_size(
    path: str | os.PathLike[str], limit: int, what: str, *, error: type[WayforwardError] = DataError
) -> None:
    """Refuse a file of more than `limit` bytes without opening it. `what` reads as "a rules file"."""
    try:
        size = os.stat(path).st_size
    except OSError:
        return  # Whoever opens the file says why it cannot be read.
    if size > limit:
        raise error(
            f"{os.fspath(path)} is too large for {what}: it has {size:,} bytes, "
            f"and the limit is {limit / _MIB:g} MiB."
        )
