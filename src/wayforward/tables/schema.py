"""What fitting learned about each column of the training table.

An encoded table is a float64 matrix with one column per feature: a number in its own units, the
position of a level in `Feature.levels`, or NaN for a cell that is missing, special, unseen or opaque.
"""

from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from wayforward.arrays import Floats
from wayforward.errors import WayforwardError, quoted, suggestion
from wayforward.tables.digests import Pool

Level = bool | int | float | str
Container = Literal["pandas", "numpy", "structured", "polars", "arrow"]


class Kind(StrEnum):
    NUMBER = "number"
    ORDINAL = "ordinal"
    CATEGORY = "category"
    OPAQUE = "opaque"
    """Free text, dates and identifiers: passed to the model, never read or changed."""


class Packing(BaseModel):
    """How a sparse column, or an Arrow dictionary, decimal or half float, stores its cells."""

    model_config = ConfigDict(frozen=True)

    form: Literal["sparse", "dictionary", "decimal", "half"]
    fill: Level | None = None
    codes: str = ""
    labels: str = ""
    bits: Literal[32, 64, 128, 256] = 128
    precision: int = 0
    scale: int = 0


class Column(BaseModel):
    """A column as the model saw it in training."""

    model_config = ConfigDict(frozen=True)

    name: int | str
    dtype: str
    categories: tuple[Level, ...] | None = None
    """The whole category list of a pandas categorical, unused entries included."""
    public: tuple[Level, ...] | None = None
    """Where some entries are rare, unused or identifiers: the others. A saved file may list only these."""
    salt: str = ""
    """If there is one, the entries that are not public are placeholders, made with it."""
    labels: Literal["text", "padded", "numbers"] = "text"
    """What the categories are, for when none is listed. Padded text has spaces around it."""
    ordered: bool = False
    intervals: bool = False
    """Whether the categories are the text of `pandas.Interval` objects, as `pandas.cut` makes them."""
    decimals: bool = False
    """Whether the cells are `decimal.Decimal` objects."""
    packing: Packing | None = None
    """If there is one, the other fields describe the column unpacked."""
    is_context: bool = False
    """Whether only rules and targets read it, and the model never sees it."""

    @property
    def public_categories(self) -> tuple[Level, ...]:
        return (self.categories or ()) if self.public is None else self.public


class Feature(BaseModel):
    """One thing about a person: a column, or a group of dummy columns.

    For an ordinal, `low`, `high`, `mean` and `sd` describe ranks. A category has sd 1.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    columns: tuple[int, ...]
    """Positions in `Schema.columns`."""
    levels: tuple[Level, ...] = ()
    """Lowest first for an ordinal. For dummies, the column names, then the dropped level if there is one."""
    one_hot: bool = False
    thermometer: bool = False
    """Dummies that are one ordinal, whose rank is how many are on. Its levels begin with that of none."""
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    sd: float = 1.0
    """Always positive: a constant column has sd 1."""
    increment: float = 1.0
    precision: float = 0.0
    """The last decimal place that a number's cells are written to, or its increment if that is finer."""
    whole: bool = True
    special: tuple[Level, ...] = ()
    has_gaps: bool = False
    """Whether any training cell was missing or special."""
    unseen: tuple[int, ...] = ()
    """Positions of levels that no training row has or that mean "unknown": ranks that no plan leads to."""
    rare: tuple[int, ...] = ()
    """Positions of levels that too few training rows have. A plan can leave one, but none leads there."""
    pool: Pool | None = None
    """If there is one, the last level stands for all of these, and is rare."""

    @property
    def common_levels(self) -> tuple[Level, ...]:
        """Those that anybody may be told."""
        return tuple(level for code, level in enumerate(self.levels) if code not in self.rare)

    @property
    def named_codes(self) -> Floats:
        """No plan leads to the others, and a model may refuse them."""
        codes = np.arange(len(self.levels) - (self.pool is not None))
        return np.setdiff1d(codes, self.unseen).astype(np.float64)

    @property
    def has_levels(self) -> bool:
        return self.kind in (Kind.ORDINAL, Kind.CATEGORY)

    @property
    def has_dummies(self) -> bool:
        return self.one_hot or self.thermometer

    @property
    def dummies(self) -> tuple[Level, ...]:
        """The names of its dummy columns, if it has any."""
        return self.levels[self.thermometer :][: len(self.columns) * self.has_dummies]

    def is_on(self, place: int, codes: Any) -> Any:
        """Whether one of its dummies is 1 at those levels."""
        return codes > place if self.thermometer else codes == place

    @property
    def has_natural_cost(self) -> bool:
        """False where a change is measured by a spread, and the training rows have none."""
        return self.kind is Kind.CATEGORY or self.low < self.high

    @property
    def refuses_truths(self) -> bool:
        """Whether training had numbers other than 0 and 1, among which true would pass for 1 unnoticed."""
        if self.kind is Kind.NUMBER:
            return not (self.whole and self.low >= 0 and self.high <= 1)
        numeric = not any(isinstance(level, str | bool) for level in self.levels)
        return numeric and not set(self.levels) <= {0, 1}


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True)

    columns: tuple[Column, ...]
    features: tuple[Feature, ...]
    container: Container = "pandas"
    """The kind of table that fitting was given, and so the kind that the model is given."""

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each feature by name. A dummy column's name stands for its group."""
        by_column = {
            str(self.columns[column].name): position
            for position, feature in enumerate(self.features)
            for column in feature.columns
        }
        return {feature.name: position for position, feature in enumerate(self.features)} | by_column

    def position(self, name: object, error: type[WayforwardError], complaint: str) -> int:
        """That of a name that the user gave. `complaint` is the message, with {} for the name."""
        if str(name) not in self.positions:
            raise error(f"{complaint.format(quoted(name))} {suggestion(name, self.positions)}")
        return self.positions[str(name)]

    @property
    def by_column(self) -> list[tuple[Feature, Column]]:
        """Each column in order, with the feature that it is, or is part of."""
        features = {index: feature for feature in self.features for index in feature.columns}
        return [(features[index], column) for index, column in enumerate(self.columns)]

    @property
    def context(self) -> list[int]:
        """The features that the model never sees."""
        return [at for at, one in enumerate(self.features) if self.columns[one.columns[0]].is_context]

    def without_context(self) -> "Schema":
        """The table as the model knows it."""
        if not (hidden := self.context):
            return self
        kept = [index for index, column in enumerate(self.columns) if not column.is_context]
        features = (
            one.model_copy(update={"columns": tuple(map(kept.index, one.columns))})
            for at, one in enumerate(self.features)
            if at not in hidden
        )
        columns = tuple(self.columns[index] for index in kept)
        return Schema(columns=columns, features=tuple(features), container=self.container)

    @property
    def column_names(self) -> list[int | str]:
        return [column.name for column in self.columns]
