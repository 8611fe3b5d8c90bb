"""Whether features that belong together moved together: Xiang and Lenskiy's constraint feasibility."""

from collections.abc import Iterable
from statistics import harmonic_mean
from typing import NamedTuple

import numpy as np

from wayforward.errors import RuleError, quoted
from wayforward.evaluation.distances import average
from wayforward.evaluation.pairs import Pairs
from wayforward.tables.schema import Kind, Schema


class Relation(NamedTuple):
    name: str
    first: int
    second: int
    sign: int


def read_relations(relations: object, schema: Schema) -> list[Relation]:
    if relations is None:
        return []
    if isinstance(relations, str) or not isinstance(relations, Iterable):
        raise RuleError(f"`relations` must be a list of pairs of columns, not {quoted(relations)}.")
    by_pair: dict[frozenset[int], Relation] = {}
    for relation in (_relation(written, schema) for written in relations):
        if (pair := frozenset((relation.first, relation.second))) in by_pair:
            raise RuleError(f"`relations` has the pair {quoted(relation.name)} more than once.")
        by_pair[pair] = relation
    return list(by_pair.values())


def _relation(written: object, schema: Schema) -> Relation:
    if not isinstance(written, tuple | list) or len(written) < 2 or list(written[2:]) not in ([], [1], [-1]):
        raise RuleError(
            "Each relation is (first, second), or (first, second, -1) for columns that move opposite ways, "
            f"not {quoted(written)}."
        )
    first, second = (_position(name, schema) for name in written[:2])
    if first == second:
        raise RuleError(f"`relations` relates {quoted(written[0])} to itself.")
    return Relation(f"{written[0]}~{written[1]}", first, second, written[2] if len(written) == 3 else 1)


def _position(name: object, schema: Schema) -> int:
    position = schema.position(name, RuleError, "`relations` names {}, which is no column.")
    if schema.features[position].kind not in (Kind.NUMBER, Kind.ORDINAL):
        raise RuleError(f"`relations` names {quoted(name)}, which is neither a number nor an ordinal.")
    return position


def feasibility(pairs: Pairs, relations: list[Relation]) -> dict[str, float]:
    """The score S of section 4.1, with its parts. A pair in which either feature stayed put is not kept."""
    ways = np.sign(pairs.shifts)
    agreement = {one.name: one.sign * ways[:, one.first] * ways[:, one.second] for one in relations}
    kept = {f"relation:{name}": average(signs > 0) for name, signs in agreement.items()}
    return {
        "relations": float(harmonic_mean(list(kept.values()))) if kept and len(pairs) else np.nan,
        "relations_unmoved": average(np.array(list(agreement.values())) == 0),
        **kept,
    }
