"""The stated rule that labels EB-VAE's examples as feasible or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.errors import WayforwardError, quoted
from wayforward.rules.limits import Implication, Limits
from wayforward.tables.schema import Kind, Schema

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Feasibility:
    pairs: tuple[tuple[int, int, int], ...]
    """Two features, and 1 if they move the same way or -1 if opposite ways."""
    implications: tuple[Implication, ...]

    @classmethod
    def stated(cls, same_way: Pairs, opposite_ways: Pairs, limits: Limits) -> Self:
        pairs = tuple(
            (_position(first, limits.schema), _position(second, limits.schema), sign)
            for sign, named in ((1, same_way), (-1, opposite_ways))
            for first, second in named
        )
        if not pairs and not limits.implications:
            raise WayforwardError(
                "EB-VAE labels its examples by a rule, and none was stated. Give pairs of features as "
                "same_way or opposite_ways, or give the rules an implies."
            )
        return cls(pairs, () if pairs else limits.implications)

    def holds(self, origin: Floats, ends: Floats) -> Bools:
        """A pair is kept if neither feature moves, and broken if only one does."""
        moves = np.sign(np.nan_to_num(ends - origin))
        kept = [moves[:, first] == sign * moves[:, second] for first, second, sign in self.pairs]
        kept += [~rule.unmet(origin, ends) for rule in self.implications]
        return np.asarray(np.all(kept, axis=0))


def check_pairs(setting: str, pairs: object) -> None:
    if not isinstance(pairs, list | tuple) or not all(map(_is_pair, pairs)):
        raise WayforwardError(
            f"The setting {setting} is a list of pairs of different features, not {quoted(pairs)}."
        )


def _is_pair(pair: object) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and pair[0] != pair[1]


def _position(name: object, schema: Schema) -> int:
    position = schema.position(name, WayforwardError, "EB-VAE's rule names {}, which is not a column.")
    if schema.features[position].kind not in (Kind.NUMBER, Kind.ORDINAL):
        raise WayforwardError(
            f"EB-VAE's rule names {quoted(name)}, which has no order to move up or down in."
        )
    return position
