"""Numbers and missing values as people write them."""

import math
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_NEVER_A_WORD = frozenset({"", "?", "NaN", "nan", "NAN", "NaT", "<NA>", "\\N"})
_IN_ANY_CASE = frozenset({"n/a", "#n/a", "null", "(null)", "(blank)"})
_MAYBE_A_WORD = frozenset({"na", "n.a.", "none", "nil", "missing", "-", "--", "–", "—", "."})
_TRUTHS = {"true": True, "false": False}
_SIGN = r"[-−–+]"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<before>{_SIGN})?(?:[$€£¥₹] ?(?P<inside>{_SIGN})?)?"
    r"(?P<digits>[0-9.,](?:[0-9.,' ’]*[0-9.,])?)(?P<power>[eE][-+]?[0-9]+)?"
    r"(?: ?[$€£¥₹])?(?P<after>-)?(?(open)\))"
)


def is_missing(text: str) -> bool:
    bare = text.strip()
    return bare in _NEVER_A_WORD or bare.lower() in _IN_ANY_CASE


def may_be_missing(text: str) -> bool:
    """Missing among numbers, but among text NA may be Namibia."""
    return is_missing(text) or text.strip().lower() in _MAYBE_A_WORD


def _digits(mark: str, others: str) -> re.Pattern[str]:
    # Groups have three digits, or two in India, except for the last.
    grouped = rf"[1-9][0-9]{{0,2}}(?P<gap>[{others}])(?:[0-9]{{3}}(?P=gap))*[0-9]{{3}}"
    indian = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    return re.compile(rf"(?=.*[0-9])(?P<whole>[0-9]*|{grouped}{indian})(?P<fraction>[{mark}][0-9]*)?")


_DIGITS = {".": _digits(".", ", '’"), ",": _digits(",", ". '’")}


def read_number(text: str, mark: str) -> int | float | None:
    """The number that the text is with this decimal mark, or None."""
    bare = unicodedata.normalize("NFKC", text).strip()
    if bare.lower().lstrip("+-") in ("inf", "infinity"):
        return -math.inf if bare[0] == "-" else math.inf
    if not (written := _WRITTEN.fullmatch(bare)) or not (parts := _DIGITS[mark].fullmatch(written["digits"])):
        return None
    signs = [sign for sign in written.group("open", "before", "inside", "after") if sign]
    if len(signs) > 1:
        return None
    whole = ("-" if signs and signs != ["+"] else "") + re.sub(r"\D", "", parts["whole"])
    if parts["fraction"] or written["power"] or len(whole) > 21:
        return float(f"{whole}.{(parts['fraction'] or '')[1:]}{written['power'] or ''}")
    return int(whole)


def looks_like_number(text: str) -> bool:
    return any(read_number(text, mark) is not None for mark in _DIGITS)


def scalar(cell: Any, mark: str, *, truths: bool) -> Any:
    """A number, a truth or NaN; otherwise the cell as it came."""
    if not isinstance(cell, str):
        return cell
    if may_be_missing(cell):
        return math.nan
    if truths and (truth := _TRUTHS.get(cell.strip().lower())) is not None:
        return truth
    number = read_number(cell, mark)
    return cell if number is None else number


def as_strings(cells: pd.Series, *, trim: bool = True) -> pa.Array:
    """With null for a cell that is not text."""
    try:
        strings = pa.array(cells.to_numpy(dtype=object), pa.large_string(), from_pandas=True)
    except pa.ArrowException:
        strings = pa.array([cell if isinstance(cell, str) else None for cell in cells], pa.large_string())
    return pc.utf8_trim_whitespace(strings) if trim else strings


def matching(strings: pa.Array, pattern: str) -> np.ndarray[Any, np.dtype[np.bool_]]:
    found = pc.match_substring_regex(strings, pattern).fill_null(False)
    return np.array(found.to_numpy(zero_copy_only=False), dtype=bool)


def read_scalars(cells: pd.Series, mark: str, *, truths: bool) -> pd.Series:
    """`scalar` for a column. Arrow reads the plain numbers, and rounds them as exactly as Python does."""
    strings = as_strings(cells)
    whole = matching(strings, r"^-?[0-9]{1,18}$")
    if whole.all():
        return pd.Series(pc.cast(strings, pa.int64()).to_numpy(), index=cells.index, copy=True)
    fraction = matching(strings, rf"^-?[0-9]+[{mark}][0-9]+([eE][-+]?[0-9]{{1,2}})?$")
    values = np.empty(len(cells), dtype=object)
    values[whole] = pc.cast(strings.filter(whole), pa.int64()).to_numpy()
    values[fraction] = pc.cast(
        pc.replace_substring(strings.filter(fraction), mark, "."), pa.float64()
    ).to_numpy()
    rest = ~(whole | fraction)
    codes, distinct = pd.factorize(cells[rest])
    read = [*(scalar(cell, mark, truths=truths) for cell in distinct), math.nan]
    values[rest] = np.array(read, dtype=object)[codes]
    return narrowed(pd.Series(values, index=cells.index, dtype=object))


def narrowed(values: pd.Series) -> pd.Series:
    """In the dtype that the cells share. A neighbour that is a gap or a fraction never turns 3 into 3.0."""
    mixed = pd.api.types.infer_dtype(values, skipna=False) in ("integer-na", "mixed-integer-float")
    return values if mixed else values.infer_objects()


def unread(values: pd.Series) -> pd.Series:
    """The cells that `read_scalars` left as text."""
    if values.dtype.kind != "O" or pd.api.types.infer_dtype(values) in ("integer", "mixed-integer-float"):
        return values[:0]
    return values[matching(as_strings(values), "")]
