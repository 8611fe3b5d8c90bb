"""What counts as a yes: a cutoff on a score, a range of scores, a class label, or any of several labels."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar

from wayforward.errors import ModelError, quoted

End = float | str | None
"""A number, the name of the context column that has each row's own, or None for no end."""


class Cutoff:
    """A target on a score."""

    of: Any

    def _check(self, *ends: object) -> None:
        for end in ends:
            is_number = isinstance(end, Real) and not isinstance(end, bool) and math.isfinite(end)
            if not is_number and not isinstance(end, str):
                raise ModelError(
                    f"A cutoff is a finite number or the name of a context column, not {quoted(end)}."
                )


@dataclass(frozen=True)
class OneSided(Cutoff):
    value: Any
    _: KW_ONLY
    of: Any = None

    sign: ClassVar[int]

    def __post_init__(self) -> None:
        self._check(self.value)


class AtLeast(OneSided):
    """A target: accept a score of `value` or more.

    Args:
        value: A number, or the name of a `context` column with each row's own cutoff. A row with none is
            `invalid_input`.
        of: The class whose probability is the score, or a list of classes whose probabilities add up. Leave
            it out for a plain score, from a function or a regression model.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> explainer.set_params(target=wf.AtLeast(650)).fit(X).explain(X).summary["status"].tolist()
        ['accepted', 'accepted', 'impossible']
    """

    sign = 1


class AtMost(OneSided):
    """A target: accept a score of `value` or less.

    Args:
        value: As for `AtLeast`.
        of: As for `AtLeast`.

    Examples:
        >>> import wayforward as wf
        >>> wf.AtMost(0.15, of="default")
        AtMost(value=0.15, of='default')
    """

    sign = -1


@dataclass(frozen=True)
class Between(Cutoff):
    """A target: accept a score from `low` to `high`, both included.

    Args:
        low: A number, or the name of a `context` column.
        high: The same.
        of: As for `AtLeast`.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> explainer.set_params(target=wf.Between(690, 710)).fit(X).explain(X).found.tolist()
        [True, True, False]
    """

    low: Any
    high: Any
    _: KW_ONLY
    of: Any = None

    def __post_init__(self) -> None:
        self._check(self.low, self.high)
        if not cutoff_columns(self) and self.low > self.high:
            raise ModelError(
                f"The range from {self.low:g} to {self.high:g} is empty: put the lower end first."
            )


def ends_of(target: Any) -> tuple[End, End]:
    """The least and the greatest score that is a yes."""
    if isinstance(target, OneSided):
        return (target.value, None) if target.sign > 0 else (None, target.value)
    return (target.low, target.high) if isinstance(target, Between) else (None, None)


def with_ends(low: End, high: End, of: Any) -> Cutoff:
    """The inverse of `ends_of`."""
    if high is None:
        return AtLeast(low, of=of)
    return AtMost(high, of=of) if low is None else Between(low, high, of=of)


def cutoff_columns(target: Any) -> list[str]:
    return [end for end in ends_of(target) if isinstance(end, str)]


def classes_in(target: Any) -> list[Any]:
    """Those that the target is about. A cutoff on a plain score has none."""
    named = target.of if isinstance(target, Cutoff) else target
    if isinstance(named, set | frozenset):
        return sorted(named, key=str)
    if isinstance(named, list | tuple) or getattr(named, "ndim", 0) == 1:
        return list(named)
    return [] if named is None else [named]


def is_simple(target: Any) -> bool:
    """Whether it is about one class at most, with at most one cutoff, which is the same for every row."""
    is_fixed = not isinstance(target, Cutoff) or (isinstance(target, OneSided) and not cutoff_columns(target))
    return is_fixed and len(classes_in(target)) < 2
