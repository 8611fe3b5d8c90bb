"""The least action that meets an implication, where the action's own effects change what is asked."""

from collections.abc import Callable

import numpy as np

from wayforward.arrays import Bools, Floats, Ints

_MOST_RISES = 200
_MOST_HALVINGS = 64

Demand = Callable[[Ints, Floats], Floats]
"""For some of the rows and a grid index each: the index that the rules ask for once that one is taken."""


def least_sufficient(demand: Demand, guess: Floats, low: Floats, high: Floats) -> Floats:
    """The lowest index from `low` to `high` that meets its own demand, or NaN.

    Exact where the demand only rises or only falls with the index.
    """
    return _lowered(demand, _raised(demand, guess, low, high), low)


def _raised(demand: Demand, guess: Floats, low: Floats, high: Floats) -> Floats:
    """Where effects ask for more, give it until they stop asking."""
    found, index = np.full(len(guess), np.nan), np.clip(guess, low, high)
    at = np.flatnonzero(low <= high)
    for _ in range(_MOST_RISES):
        if not len(at):
            break
        asked = demand(at, index[at])
        short: Bools = asked > index[at]
        found[at[~short]] = index[at[~short]]
        short &= index[at] < high[at]
        at = at[short]
        index[at] = np.minimum(asked[short], high[at])
    return found


def _lowered(demand: Demand, enough: Floats, low: Floats) -> Floats:
    """Where effects ask for less, a lower index may do. One probe just below usually shows that none does."""
    too_little, probe = low - 1, enough - 1
    for _ in range(_MOST_HALVINGS):
        if not len(at := np.flatnonzero(enough - too_little > 1)):
            break
        short = demand(at, probe[at]) > probe[at]
        too_little[at[short]], enough[at[~short]] = probe[at[short]], probe[at[~short]]
        probe = np.floor((too_little + enough) / 2)
    return enough
