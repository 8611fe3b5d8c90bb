"""Numbers as a person would write them."""

import math
from decimal import Decimal

import numpy as np

_GROUPED_FROM = 10_000


def exact(value: float) -> str:
    """Every digit, so that following the text gives the very row that was verified."""
    text = np.format_float_positional(value + 0.0, trim="-")
    return f"{Decimal(text):,f}" if abs(value) >= _GROUPED_FROM else text


def near(value: float, increment: float, *, unlike: float) -> str:
    """A value to about its feature's increment, with more digits if it would otherwise read as `unlike`."""
    decimals = max(0, -math.floor(math.log10(increment))) + 1
    while decimals < 17 and round(value, decimals) == round(unlike, decimals):
        decimals += 1
    return exact(round(value, decimals))


def score(value: float, boundary: float | None) -> str:
    """Three significant digits, with more if it would otherwise sit on the boundary or cross it."""
    for digits in range(3, 18):
        shown = round(value, max(0, digits - 1 - math.floor(math.log10(abs(value) or 1))))
        if boundary is None or np.sign(shown - boundary) == np.sign(value - boundary):
            break
    return f"{shown:.3g}" if 0 < abs(shown) < 1e-6 else exact(shown)
