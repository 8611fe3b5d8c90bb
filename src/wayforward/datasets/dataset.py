"""What every loader and generator returns, and the arguments that every generator takes."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import DataError, quoted


# The generated == would ask a DataFrame for its truth value, and the generated repr would print it.
@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A table, with its labels and its causal model where they are known.

    Args:
        X: The features, indexed from 0.
        y: The labels, with the same index, or None.
        target: The favourable label, or None.
        edges: The known graph as (cause, effect) pairs, or None.
        equations: Known linear equations, as `CausalModel` takes them, or None.
        note: Why a part that this data set can have is None, and how to get it.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.make_loans().target
        'approve'
    """

    X: pd.DataFrame
    y: pd.Series | None = None
    _: KW_ONLY
    target: str | int | None = None
    edges: list[tuple[str, str]] | None = None
    equations: dict[str, dict[str, Any]] | None = None
    note: str | None = None

    def __repr__(self) -> str:
        parts = [f"{len(self.X):,} rows", f"{self.X.shape[1]} features"]
        if self.target is not None:
            parts.append(f"target {self.target!r}")
        if self.edges is not None:
            parts.append(f"{len(self.edges)} edges")
        return f"<Dataset: {', '.join(parts)}{f'. {self.note}' if self.note else ''}>"


def checked_generator(n_samples: int, random_state: int | None) -> np.random.Generator:
    """The source of randomness for `n_samples` rows, once both arguments are known to be sound."""
    _require_whole("n_samples", n_samples, least=1)
    if random_state is not None:
        _require_whole("random_state", random_state, least=0)
    return np.random.default_rng(random_state)


def _require_whole(name: str, value: object, *, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{name} must be a whole number of at least {least}, not {quoted(value)}.")
