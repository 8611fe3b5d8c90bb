"""Float noise: how far a number may lie from the decimal that it stands for, and the way back to that.

A whole number up to 2⁵³ is exact, so nothing here ever takes two of them for one. Any other is right to
1.4e-14 of its size, and never further off than 1e-9 or its last bit, whichever is more. A formula's result is
as far off as its inputs and operations can make it, and two results that close are equal.

An effect, a derived value or a limit becomes the short decimal that close to it, so a plan holds 0.3. A
fraction in a float32 column is judged before it is stored, and a half float or a decimal as stored.
"""

import numpy as np

from wayforward.arrays import Bools, Floats, clipped

EPSILON = float(np.finfo(np.float64).eps)
# A cell may come from a few sums, or from text with 15 digits. A large one has no digits to spare.
_ROUNDINGS = 64
_MOST_NOISE = 1e-9
_MOST_PLACES = 22  # Beyond it, a power of ten is no float.


def rounding(values: Floats) -> Floats:
    """What one operation may have cost its result."""
    if (whole := values == np.rint(values)).all():
        return np.zeros(values.shape)
    return np.where(whole, 0.0, EPSILON * np.abs(values))


def noise(values: Floats) -> Floats:
    """How far each cell may be from what was meant: its last two digits, or only its last bit if large."""
    if not (least := rounding(values)).any():
        return least
    return np.maximum(least, np.minimum(_ROUNDINGS * least, _MOST_NOISE))


def noise_of_sum(first: Floats, second: Floats) -> Floats:
    return noise(first) + noise(second) + rounding(first + second)


def differs(values: Floats, cells: Floats) -> Bools:
    """Whether each value is further from its cell than that cell's noise. False where either is NaN."""
    return np.asarray(np.abs(values - cells) > 2 * noise(cells))


def denoised(values: Floats, error: Floats | float) -> Floats:
    """The short decimal within `error` of each value, if there is one: 0.3 for 0.1 + 0.2, but 1 / 3 stays."""
    with np.errstate(all="ignore"):
        known = np.floor(-np.log10(2 * error))
        # Short is three places fewer than are known, which chance seldom gives. Cents are always short.
        scale = 10.0 ** clipped(np.maximum(known - 3, np.minimum(known, 3)), 0, _MOST_PLACES)
        short = np.rint(values * scale) / scale + 0.0
        return np.where(np.abs(short - values) <= error, short, values)


def as_meant(number: float) -> float:
    """One number that a user gave, or that their table holds, without its noise."""
    if (number := float(number)).is_integer():
        return number
    values = np.array([number])
    return float(denoised(values, noise(values))[0])
