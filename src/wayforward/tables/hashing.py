"""Quick hashes of encoded rows."""

from functools import lru_cache

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints, Keys

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)
_FACTORS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def mix(keys: Keys) -> Keys:
    """The SplitMix64 finaliser."""
    keys = keys ^ (keys >> _SHIFTS[0])
    keys *= _FACTORS[0]
    keys ^= keys >> _SHIFTS[1]
    keys *= _FACTORS[1]
    keys ^= keys >> _SHIFTS[2]
    return keys


@lru_cache(maxsize=64)
def _salts(count: int) -> Keys:
    return mix(np.arange(1, count + 1, dtype=np.uint64) * GOLDEN)


def bits_of(values: Floats) -> Keys:
    numbers = values + 0.0
    numbers[np.isnan(numbers)] = np.inf
    return numbers.view(np.uint64)


def hashed(bits: Keys) -> Keys:
    bits ^= _salts(bits.shape[1])
    keys: Keys = np.einsum("ij->i", mix(bits))  # Over short rows, several times quicker than `sum`.
    return keys


def distinct_rows(values: Floats) -> tuple[Ints, Ints]:
    """Where one of each distinct row stands, and which of those each row is."""
    codes, seen = pd.factorize(hashed(bits_of(values)))
    places = np.empty(len(seen), dtype=np.int64)
    places[codes] = np.arange(len(values))
    return places, codes
