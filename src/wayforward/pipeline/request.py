"""What one call of `explain` asks for."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import pandas as pd

from wayforward.errors import WayforwardError, quoted, suggestion
from wayforward.models.rivals import Rivals
from wayforward.reasons.reference import Summaries
from wayforward.search.loop import EFFORTS

PROOF_LIMIT = 100_000
MOST_PLANS = 10
_CELLS_A_CHUNK = 80_000


@dataclass(frozen=True, kw_only=True)
class Request:
    effort: str = "balanced"
    n_plans: int = 1
    margin: float = 0.0
    proof_limit: int = PROOF_LIMIT
    rivals: Rivals = field(default_factory=Rivals)
    reasons: int = 0
    reference: Summaries | pd.DataFrame | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.effort, str) or self.effort not in EFFORTS:
            raise WayforwardError(
                f"There is no effort {quoted(self.effort)}. {suggestion(self.effort, EFFORTS)}"
            )
        if not is_within(self.n_plans, Integral, 1, MOST_PLANS):
            raise WayforwardError(
                f"n_plans is a whole number from 1 to {MOST_PLANS}, not {quoted(self.n_plans)}."
            )
        if not is_within(self.reasons, Integral, 0, math.inf):
            raise WayforwardError(
                f"reasons is a whole number from 0 up, such as 4, not {quoted(self.reasons)}."
            )
        if not is_within(self.margin, Real, 0, math.inf):
            raise WayforwardError(f"margin is a number from 0 up, not {quoted(self.margin)}.")
        if not is_within(self.proof_limit, Integral, 0, math.inf):
            raise WayforwardError(f"proof_limit is a whole number from 0 up, not {quoted(self.proof_limit)}.")

    def rows_a_chunk(self, n_features: int) -> int:
        """Memory goes by the candidates in hand, of which some requests have many more for each row."""
        crowding = (16 if self.effort == "thorough" else 1) * (2 * self.n_plans - 1)
        return max(1, max(256, _CELLS_A_CHUNK // n_features) // crowding)


def is_within(value: Any, kind: Any, low: float, high: float) -> bool:
    return (
        isinstance(value, kind) and not isinstance(value, bool) and low <= value <= high and value < math.inf
    )
