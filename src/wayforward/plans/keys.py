"""Hashes of encoded rows, and random numbers that depend on nothing but such a key."""

from functools import lru_cache

import numpy as np

from wayforward.arrays import Floats, Ints, Keys

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)
_FACTORS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
# The last bits of an effect depend on the size of the batch that it was computed in.
_NOISY_BITS = np.uint64(14)
_HALF = np.uint64(1) << (_NOISY_BITS - np.uint64(1))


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
    return mix(np.arange(1, count + 1, dtype=np.uint64) * _GOLDEN)


def combine(keys: Keys, numbers: Ints | int) -> Keys:
    return mix(keys + (np.atleast_1d(numbers).astype(np.uint64) + np.uint64(1)) * _GOLDEN)


def hash_rows(values: Floats) -> Keys:
    numbers = values + 0.0
    numbers[np.isnan(numbers)] = np.inf
    bits = numbers.view(np.uint64)
    bits += _HALF
    bits >>= _NOISY_BITS
    bits ^= _salts(values.shape[1])
    keys: Keys = np.einsum("ij->i", mix(bits))  # Over short rows, several times quicker than `sum`.
    return keys


def uniforms(keys: Keys, count: int) -> Floats:
    """`count` numbers for each key, strictly between 0 and 1."""
    bits = mix(keys[:, None] + np.arange(1, count + 1, dtype=np.uint64) * _GOLDEN)
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52


def normals(keys: Keys, count: int) -> Floats:
    """`count` standard normal numbers for each key, by the Box-Muller transform."""
    draws = uniforms(keys, 2 * count)
    return np.asarray(np.sqrt(-2 * np.log(draws[:, :count])) * np.cos(2 * np.pi * draws[:, count:]))
