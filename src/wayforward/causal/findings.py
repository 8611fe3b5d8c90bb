"""What fitting found out about a graph, as plain data: each edge's effect, and each test of the graph."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from wayforward.tables.schema import Level

Source = Literal["fitted", "sign", "coefficient", "equation", "too few rows", "immutable", "derived"]


class Effect(BaseModel):
    """An edge's average effect. An edge has one for each pair of its ends' levels, if they have levels."""

    model_config = ConfigDict(frozen=True)

    cause: str
    effect: str
    cause_level: Level | None = None
    base_level: Level | None = None
    """The cause goes from its base level to its `cause_level`. Without them, it rises by one unit."""
    effect_level: Level | None = None
    """The level whose probability changes. Without one, the change is in the effect's own units."""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    """A 95% interval. All three are None where nothing could be worked out, and `source` says why."""
    strength: float | None = None
    """Its size in standard deviations of each end that is a number, so that edges can be compared."""
    rows: int = 0
    source: Source = "fitted"
    applied: bool = False
    """Whether plans count on it. They do not on what the data cannot tell from zero."""
    settled: bool = True
    """False where the edge's direction is a guess."""
    disputed: tuple[float, float, float] | None = None
    """The estimate and interval from the data alone, where they disagree with what the user stated."""
    sign: int = 0
    """1 or -1, where the user stated only which way it goes."""


class Check(BaseModel):
    """One independence that the graph implies: `first` and `second` are unrelated, `given` some others."""

    model_config = ConfigDict(frozen=True)

    first: str
    second: str
    given: tuple[str, ...]
    size: float
    """How closely the two are related all the same, from 0 to 1, like a partial correlation."""
    p: float
    """Adjusted for the number of checks."""
    rejected: bool


class Findings(BaseModel):
    model_config = ConfigDict(frozen=True)

    effects: tuple[Effect, ...] = ()
    checks: tuple[Check, ...] = ()
    """Those that were rejected come first, the largest at the top."""
