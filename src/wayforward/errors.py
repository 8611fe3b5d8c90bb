"""Exceptions and warnings, and the checks and phrases that several modules share."""

import difflib
import secrets
import warnings
from collections.abc import Iterable
from inspect import currentframe
from numbers import Integral
from pathlib import Path

MOST_JOINED = 20
_MOST_NAMES = 5
_LONGEST_VALUE = 80


class WayforwardError(ValueError):
    """Bad input or a mistake in set-up, and the base of the other errors. The message names the cause.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> explainer.explain(X, effort="heroic")  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        WayforwardError: ...
    """


class DataError(WayforwardError):
    """A table or a data file cannot be used.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> explainer.explain(X[["age"]])  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        DataError: ...
    """


class RuleError(WayforwardError):
    """A rule is malformed, contradicts another, or does not fit the table.

    Examples:
        >>> import wayforward as wf
        >>> wf.Rules(ranges={"age": (70, 18)})  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        RuleError: ...
    """


class GraphError(WayforwardError):
    """A causal graph or one of its equations cannot be used.

    Examples:
        >>> import wayforward as wf
        >>> wf.CausalModel([("hen", "egg"), ("egg", "hen")])  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        GraphError: ...
    """


class ModelError(WayforwardError):
    """The model or the target cannot be used.

    Examples:
        >>> import wayforward as wf
        >>> wf.Between(22, 20)  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        ModelError: ...
    """


class SavedFileError(WayforwardError):
    """A saved file is damaged, foreign or from a later release.

    Examples:
        >>> import wayforward as wf
        >>> wf.Result.from_json("{}")  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        SavedFileError: ...
    """


class WayforwardWarning(UserWarning):
    """Something is legal but probably not what was meant.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=wf.WayforwardWarning):
        ...     _ = explainer.fit(X.assign(note=None))
    """


def warn(message: str) -> None:
    """Warn, pointing at the caller's own code instead of ours."""
    package = str(Path(__file__).parent)
    frame, level = currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WayforwardWarning, stacklevel=level)


def seed_from(random_state: object) -> int:
    """A user's `random_state`, checked. For None, one is drawn."""
    if random_state is None:
        return secrets.randbits(32)
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**63:
        raise WayforwardError(
            f"random_state is a whole number from 0 up, or None, not {quoted(random_state)}."
        )
    return int(random_state)


def quoted(value: object) -> str:
    """A value for a message: quoted, escaped and cut short."""
    plain = value.item() if hasattr(value, "item") and getattr(value, "ndim", 1) == 0 else value
    text = repr(plain)
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."


def listing(values: Iterable[object]) -> str:
    """The first few values, and how many more there are."""
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:_MOST_NAMES])
    return shown if len(items) <= _MOST_NAMES else f"{shown} and {len(items) - _MOST_NAMES} more"


def joined(parts: Iterable[str], word: str = "and") -> str:
    """A list within a sentence."""
    *first, last = parts
    if len(first) >= MOST_JOINED:
        first, last = first[:MOST_JOINED], f"{len(first) + 1 - MOST_JOINED:,} more"
    return f"{', '.join(first)} {word} {last}" if first else last


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or else lists the choices."""
    by_text = {str(choice).casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(wrong).casefold(), by_text, n=1)
    return (
        f"Did you mean {quoted(by_text[near[0]])}?" if near else f"Choose from {listing(by_text.values())}."
    )
