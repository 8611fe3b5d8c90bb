"""A column's category list without the entries that are not public, and with a row's own put back."""

import pandas as pd

from wayforward.tables.cells import level_text, plain
from wayforward.tables.digests import digest, salt_for
from wayforward.tables.schema import Column, Level


def dropped(column: Column) -> Column:
    return column.model_copy(update={"categories": column.public})


def masked(column: Column) -> Column:
    """With a placeholder for each such entry, so that every category keeps its code."""
    labels, public = column.categories or (), set(column.public or ())
    salt = salt_for(list(map(level_text, labels)))
    listed = tuple(label if label in public else _placeholder(salt, label) for label in labels)
    return column.model_copy(update={"categories": listed, "salt": salt})


def unmasked(column: Column, cells: pd.Series) -> Column:
    """With the labels among `cells` in the places that were kept for them."""
    own = {_placeholder(column.salt, cell): plain(cell) for cell in cells.dropna().tolist()}
    listed = tuple(own.get(str(label), label) for label in column.categories or ())
    return column.model_copy(update={"categories": listed})


def _placeholder(salt: str, label: Level) -> str:
    """Long enough for no two of a million identifiers to share one."""
    return f"#{digest(salt, level_text(label), 8)}"
