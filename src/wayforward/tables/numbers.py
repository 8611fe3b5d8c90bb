"""Numbers as a person would write them."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from wayforward.tables.noise import as_meant

_GROUPED_FROM = 10_000
_WRITTEN_DIGITS = 10
_LARGE = 1e6
_PLACE = re.compile(r"\{(:[^{}]*|)\}")
_FORMAT = re.compile(r"(?::(,?)(?:\.(\d))?([fd%]?))?")


def exact(value: float, *, grouped: bool = False) -> str:
    """Every digit, so that following the text gives the very row that was verified."""
    text = np.format_float_positional(value + 0.0, trim="-")
    return f"{Decimal(text):,f}" if grouped or abs(value) >= _GROUPED_FROM else text


def stated(value: float, *, grouped: bool = False) -> str:
    """A number from a rule or a target, however large, without what arithmetic left in its last digits."""
    value = as_meant(value)
    return exact(value if abs(value) >= _LARGE else float(f"{value:.12g}"), grouped=grouped)


class Unit(NamedTuple):
    before: str
    after: str
    decimals: int | None = None
    """The fewest to write."""
    is_share: bool = False
    """Whether 0.35 is written as 35%. `after` then begins with that sign."""
    is_grouped: bool = False


def read_unit(unit: str) -> Unit:
    """It follows its number, unless braces mark the place. They may hold a format, as in `{:.0%}`."""
    before, *rest = _PLACE.split(unit)
    if len(rest) > 2:
        raise ValueError("{} stands for the number, so it can appear only once")
    if not rest:
        return Unit("", f" {unit}")
    if (form := _FORMAT.fullmatch(rest[0])) is None:
        raise ValueError("a format may be {:,}, {:.2f}, {:,.2f} or {:.1%}, with up to 9 decimals")
    is_share = form[3] == "%"
    return Unit(before, "%" * is_share + rest[1], int(form[2]) if form[2] else None, is_share, bool(form[1]))


def with_unit(number: str, unit: str | None, *, in_full: bool = True) -> str:
    """In a span, words follow only the last number. A format may add decimals, and never drops one."""
    if unit is None:
        return number
    before, after, decimals, is_share, is_grouped = read_unit(unit)
    sign, digits = (number[0], number[1:]) if number.startswith(("-", "+")) else ("", number)
    if decimals is not None or is_share or is_grouped:
        size = Decimal(digits.replace(",", "")).scaleb(2 * is_share)
        digits = f"{size:{',' * (is_grouped or ',' in digits)}.{max(decimals or 0, places(size))}f}"
    elif digits[-2:-1] == "." and any(unicodedata.category(letter) == "Sc" for letter in unit):
        digits += "0"  # Money has two decimals, or none.
    return f"{sign}{before}{digits}{after if in_full else after.split(' ')[0]}"


def places(number: Decimal) -> int:
    return len(f"{number:f}".partition(".")[2].rstrip("0"))


def unit_beside(text: str, field: str) -> str | None:
    """The unit that a phrase gives a field's number, as in "${amount}" or "{amount} months"."""
    before, found, after = text.partition(field)
    is_currency = before and unicodedata.category(before[-1]) == "Sc"
    prefix = re.split(r"[^A-Z]", before[:-1])[-1] + before[-1] if is_currency else ""  # With the NT of NT$.
    match = re.match(r"%| ?(?:hours|days|weeks|months|years)\b", after) or re.match(r" ?\W", after)
    suffix = (
        match[0] if match and (match[0][-1] in "%s" or unicodedata.category(match[0][-1]) == "Sc") else ""
    )
    return f"{prefix}{{}}{suffix}" if found and (prefix or suffix) else None


def amount(value: float, increment: float, unit: str | None, *, in_full: bool = True) -> str:
    """A feature's value, or a change in it, as a rule or a note states it."""
    return with_unit(stated(value, grouped=increment >= 10), unit, in_full=in_full)


def ranks(size: float) -> str:
    return f"{size:g} {'level' if size == 1 else 'levels'}"


def is_short(value: float) -> bool:
    """Whether a person could have written it, or only a computer."""
    return float(f"{value:.{_WRITTEN_DIGITS}g}") == value or float(f"{value:.3f}") == value


def change(before: float, after: float, increment: float, *, estimated: bool) -> tuple[str, str]:
    """Both ends of a change. A person's own value stands as they wrote it, and an estimate is rounded."""
    # A year must not read as 2,024, but an amount that moves in tens is no year.
    grouped = increment >= 10 or max(abs(before), abs(after)) >= _GROUPED_FROM
    start = rounded(before, increment, unlike=after)
    end = _near(after, increment, unlike=before) if estimated else after
    return exact(start, grouped=grouped), exact(end, grouped=grouped)


def rounded(value: float, increment: float, *, unlike: float) -> float:
    """The short decimal that a value stands for. Only one that has none loses digits."""
    meant = value if is_short(value) else as_meant(value)
    return meant if is_short(meant) and meant != unlike else _near(value, increment, unlike=unlike)


def _near(value: float, increment: float, *, unlike: float) -> float:
    """A value to about its feature's increment, with more digits if it would otherwise read as `unlike`."""
    decimals = max(0, 1 - math.floor(math.log10(increment)))
    while decimals < 17 and (round(value, decimals) - round(unlike, decimals)) * (value - unlike) <= 0:
        decimals += 1
    return round(value, decimals)


def score(value: float, boundary: float | None) -> str:
    """Three significant digits, with more if it would otherwise sit on the boundary or cross it."""
    for digits in range(3, 18):
        shown = round(value, max(0, digits - 1 - math.floor(math.log10(abs(value) or 1))))
        if boundary is None or np.sign(shown - boundary) == np.sign(value - boundary):
            break
    return f"{shown:.3g}" if 0 < abs(shown) < 1e-6 else exact(shown)
