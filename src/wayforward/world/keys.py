"""Hashes of encoded rows, and random numbers that depend on nothing but such a key."""

import numpy as np

from wayforward.arrays import Floats, Ints, Keys, rows_of
from wayforward.tables.hashing import GOLDEN, bits_of, hashed, mix
from wayforward.tables.schema import Schema
from wayforward.tables.table import Table
from wayforward.world.state import Plans

# The last bits of an effect depend on the size of the batch that it was computed in.
_NOISY_BITS = np.uint64(14)
_HALF = np.uint64(1) << (_NOISY_BITS - np.uint64(1))
# Up to this many increments, those bits are less than a thousandth of one.
_MOST_INCREMENTS = 2.0**28
_PARTS_OF_AN_INCREMENT = 10
# Cells are often round numbers, so the edges between seeds must not be.
_UNROUND = 0.381966


def combine(keys: Keys, numbers: Ints | int) -> Keys:
    return mix(keys + (np.atleast_1d(numbers).astype(np.uint64) + np.uint64(1)) * GOLDEN)


def hash_rows(values: Floats) -> Keys:
    """Blind to each cell's last digits, which suits a seed. To tell rows apart, see `RowKeys`."""
    bits = bits_of(values)
    bits += _HALF
    bits >>= _NOISY_BITS
    return hashed(bits)


def row_seeds(schema: Schema, values: Floats) -> Keys:
    """Blind to a small part of an increment, such as a file loses when it rounds a ratio."""
    steps = np.array([feature.increment for feature in schema.features]) / _PARTS_OF_AN_INCREMENT
    is_fine = np.array([not feature.whole for feature in schema.features])
    return hash_rows(np.where(is_fine, np.floor(values / steps + _UNROUND), values))


def plan_keys(rows: Ints, plans: Plans) -> Keys:
    """Equal only for the same steps of the same row, however wide their batch is."""
    steps = combine(combine(mix(bits_of(plans.values)), plans.levers), plans.taken.cumsum(axis=1))
    return combine(np.where(plans.taken, steps, np.uint64(0)).sum(axis=1, dtype=np.uint64), rows)


class RowKeys:
    """Keys for changed rows of a table: equal only where they differ by no more than an effect's noise."""

    def __init__(self, table: Table) -> None:
        features = table.schema.features
        self._noisy = np.flatnonzero([not feature.whole for feature in features])
        self._largest = _MOST_INCREMENTS * np.array([features[at].increment for at in self._noisy])
        self._origin = table.values[:, self._noisy]

    def __call__(self, rows: Ints, values: Floats) -> Keys:
        bits = bits_of(values)
        if len(self._noisy):
            cells, own = values[:, self._noisy], bits[:, self._noisy]
            blurs = (cells != rows_of(self._origin, rows)) & (np.abs(cells) < self._largest)
            bits[:, self._noisy] = np.where(blurs, (own + _HALF) >> _NOISY_BITS << _NOISY_BITS, own)
        return combine(hashed(bits), rows)


def uniforms(keys: Keys, count: int) -> Floats:
    """`count` numbers for each key, strictly between 0 and 1."""
    bits = mix(keys[:, None] + np.arange(1, count + 1, dtype=np.uint64) * GOLDEN)
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52


def normals(keys: Keys, count: int) -> Floats:
    """`count` standard normal numbers for each key, by the Box-Muller transform."""
    draws = uniforms(keys, 2 * count)
    return np.asarray(np.sqrt(-2 * np.log(draws[:, :count])) * np.cos(2 * np.pi * draws[:, count:]))
