"""The arguments that every generator takes."""

from numbers import Integral

import numpy as np

from wayforward.errors import DataError, quoted


def checked_generator(n_samples: int, random_state: int | None) -> np.random.Generator:
    """The source of randomness for `n_samples` rows, once both arguments are known to be sound."""
    _require_whole("n_samples", n_samples, least=1)
    if random_state is not None:
        _require_whole("random_state", random_state, least=0)
    return np.random.default_rng(random_state)


def _require_whole(name: str, value: object, *, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{name} must be a whole number of at least {least}, not {quoted(value)}.")
