"""Targets that are a cutoff on a score. Any other target is a class label."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar

from wayforward.errors import ModelError, quoted


@dataclass(frozen=True)
class Cutoff:
    value: float
    _: KW_ONLY
    of: Any = None

    sign: ClassVar[int]

    def __post_init__(self) -> None:
        value: object = self.value
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise ModelError(f"A cutoff is a finite number, not {quoted(value)}.")


class AtLeast(Cutoff):
    """Accept a score of `value` or more: the probability of the class `of`, or a plain score without it."""

    sign = 1


class AtMost(Cutoff):
    """Accept a score of `value` or less: the probability of the class `of`, or a plain score without it."""

    sign = -1


def class_of(target: Any) -> Any:
    """The class that the target is about, or None for a cutoff on a plain score."""
    return target.of if isinstance(target, Cutoff) else target
