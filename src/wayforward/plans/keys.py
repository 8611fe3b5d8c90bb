"""Hashes of encoded rows, and random numbers that depend on nothing but such a key."""

import numpy as np

from wayforward.arrays import Floats, Ints, Keys

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# The last bits of an effect depend on the size of the batch that it was computed in.
_NOISY_BITS = np.uint64(14)


def mix(keys: Keys) -> Keys:
    """The SplitMix64 finaliser."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def combine(keys: Keys, numbers: Ints | int) -> Keys:
    return mix(keys + (np.atleast_1d(numbers).astype(np.uint64) + np.uint64(1)) * _GOLDEN)


def hash_rows(values: Floats) -> Keys:
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    rounded = (bits + (np.uint64(1) << (_NOISY_BITS - np.uint64(1)))) >> _NOISY_BITS
    salts = mix(np.arange(1, values.shape[1] + 1, dtype=np.uint64) * _GOLDEN)
    keys: Keys = mix(rounded ^ salts).sum(axis=1, dtype=np.uint64)
    return keys


def uniforms(keys: Keys, count: int) -> Floats:
    """`count` numbers for each key, strictly between 0 and 1."""
    bits = mix(keys[:, None] + np.arange(1, count + 1, dtype=np.uint64) * _GOLDEN)
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52


def normals(keys: Keys, count: int) -> Floats:
    """`count` standard normal numbers for each key, by the Box-Muller transform."""
    draws = uniforms(keys, 2 * count)
    return np.asarray(np.sqrt(-2 * np.log(draws[:, :count])) * np.cos(2 * np.pi * draws[:, count:]))
