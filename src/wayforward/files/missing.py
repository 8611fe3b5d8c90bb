"""How people write that a value is missing."""

_NEVER_A_WORD = frozenset({"", "?", "NaN", "nan", "NAN", "NaT", "<NA>", "\\N"})
_IN_ANY_CASE = frozenset({"n/a", "#n/a", "null", "(null)", "(blank)"})
_MAYBE_A_WORD = frozenset({"na", "n.a.", "none", "nil", "missing", "-", "--", "–", "—", "."})


def is_missing(text: str) -> bool:
    bare = text.strip()
    return bare in _NEVER_A_WORD or bare.lower() in _IN_ANY_CASE


def may_be_missing(text: str) -> bool:
    """Missing among numbers, but among text NA may be Namibia."""
    return is_missing(text) or text.strip().lower() in _MAYBE_A_WORD
