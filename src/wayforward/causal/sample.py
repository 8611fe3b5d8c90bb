"""The rows that one child's mechanism is fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtrc

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.curves import Encoder
from wayforward.causal.ensemble import Basis
from wayforward.causal.equations import Equation, FunctionCurve, LinearEquation
from wayforward.causal.statements import Correction
from wayforward.causal.strays import strays
from wayforward.errors import GraphError, listing, quoted
from wayforward.tables.schema import Feature, Kind, Schema

MOST_ROWS = 20_000
ENOUGH_ROWS = 30
_N_STAND_INS = 16
_REWEIGHTINGS = 12
_NEIGHBOURS = 5
_CHANCE_OF_PATTERN = 0.001
_FURTHEST_EFFECT = 100
"""In units of the child's spread."""

_MOSTLY, _OFTEN, _SELDOM = 0.5, 0.1, 0.02
_GAP = 0.15
"""Amounts keep clear of zero if their 5th percentile is past this share of their median."""
_LARGEST_COUNT = 3


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete rows in random order, so that any slice of them is a fair split."""

    schema: Schema
    child: int
    parents: tuple[int, ...]
    equation: Equation | None
    child_values: Floats
    parent_values: Floats
    stand_ins: Floats
    rng: np.random.Generator
    corrections: Mapping[int, Correction] = field(default_factory=dict)
    """By position among the parents."""
    two_part: bool = False
    n_strays: int = 0
    """Rows that were left out for a stray value."""

    def __len__(self) -> int:
        return len(self.child_values)

    @property
    def feature(self) -> Feature:
        return self.schema.features[self.child]

    @property
    def causes(self) -> list[Feature]:
        return [self.schema.features[parent] for parent in self.parents]

    @property
    def stated(self) -> list[int]:
        """The parents that have a coefficient."""
        return [at for at, one in self.corrections.items() if one.statement.coefficient is not None]

    def open_levels(self, at: int) -> Ints:
        """A coefficient of one level is against the commonest other. It leaves the rest to be fitted."""
        correction = self.corrections[at]
        if not correction.of_one_level:
            return np.empty(0, dtype=np.int64)
        seen = commonest_first(self.parent_values[:, at])
        return np.asarray(seen[correction.units[seen] == 0][1:])

    @property
    def spare_rows(self) -> int:
        """Those that are left to measure the noise with, after a straight line is fitted."""
        slopes = (
            len(np.unique(column)) - 1 if feature.kind is Kind.CATEGORY else 1
            for at, (feature, column) in enumerate(zip(self.causes, self.parent_values.T, strict=True))
            if self.equation is None and at not in self.stated
        )
        return len(self) - sum(slopes) - (self.equation is None)

    def encoder(self, *, compress: bool) -> Encoder:
        return Encoder.fit(self.causes, self.parent_values, compress=compress)

    def rows(self, kept: Bools) -> "Sample":
        return replace(self, child_values=self.child_values[kept], parent_values=self.parent_values[kept])

    def without_stated(self, stated_part: Floats) -> "Sample":
        """What the coefficients leave of the child, and the parents that have none."""
        others = [at for at in range(len(self.parents)) if at not in self.stated]
        return replace(
            self,
            parents=tuple(self.parents[at] for at in others),
            child_values=self.child_values - stated_part,
            parent_values=self.parent_values[:, others],
            corrections={},
        )


def commonest_first(codes: Floats) -> Ints:
    counts = np.bincount(codes.astype(np.int64))
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def draw_sample(
    schema: Schema,
    values: Floats,
    child: int,
    parents: tuple[int, ...],
    equation: Equation | None,
    corrections: Mapping[int, Correction],
    rng: np.random.Generator,
) -> Sample:
    """Draw the rows, and raise now whatever would otherwise go wrong after other children were trained.

    `corrections` go by feature. A parent that is known in too few rows is left out of the sample.
    """
    feature, family = schema.features[child], values[:, [child, *parents]]
    if not np.isfinite(family).all(axis=1).any() and _needs_rows(equation, feature):
        raise GraphError(
            f"No training row has a value for both {quoted(feature.name)} and its parents "
            f"({listing(schema.features[parent].name for parent in parents)}), "
            "so its mechanism cannot be fitted."
        )
    n_complete = np.isfinite(family).all(axis=1).sum()
    for column, parent in enumerate(parents, start=1):
        if schema.features[parent].kind is Kind.NUMBER:
            family[strays(family[:, column]), column] = np.nan
    n_strays = int(n_complete - np.isfinite(family).all(axis=1).sum())
    stand_ins = _stand_ins([schema.features[parent] for parent in parents], family[:, 1:], [child, *parents])
    family, kept = family[np.isfinite(family[:, 0])], list(range(len(parents)))
    stated = {at for at, one in corrections.items() if one.statement.coefficient is not None}
    while equation is None and _complete(family, kept).sum() < min(ENOUGH_ROWS, len(family) / 2):
        sparsest = max(kept, key=lambda at: np.isnan(family[:, 1 + at]).sum())
        if parents[sparsest] in stated:
            family[np.isnan(family[:, 1 + sparsest]), 1 + sparsest] = np.sort(stand_ins[:, sparsest])[
                _N_STAND_INS // 2
            ]
        else:
            kept.remove(sparsest)
    complete, parents = np.flatnonzero(_complete(family, kept)), tuple(parents[at] for at in kept)
    rows = family[rng.choice(complete, size=min(complete.size, MOST_ROWS), replace=False)]
    child_values, parent_values = rows[:, 0], rows[:, 1:][:, kept]
    if callable(equation):
        FunctionCurve(equation, schema, child, parents)(parent_values)
    by_position = {at: corrections[parent] for at, parent in enumerate(parents) if parent in corrections}
    two_part = equation is None and not stated and _is_two_part(feature, child_values)
    sample = Sample(
        schema,
        child,
        parents,
        equation,
        child_values,
        parent_values,
        stand_ins[:, kept],
        rng,
        by_position,
        two_part,
    )
    stray = np.zeros(len(sample), bool) if feature.has_levels or not parents else _stray_children(sample)
    return replace(sample.rows(~stray), n_strays=n_strays + int(stray.sum()))


def _complete(family: Floats, kept: list[int]) -> Bools:
    return np.asarray(np.isfinite(family[:, 1:][:, kept]).all(axis=1))


def _needs_rows(equation: Equation | None, child: Feature) -> bool:
    if isinstance(equation, LinearEquation):
        return equation.intercept is None or equation.sd is None
    return equation is None or not child.has_levels


def _stand_ins(features: Sequence[Feature], parents: Floats, seed: Sequence[int]) -> Floats:
    """Each column is shuffled by itself, so no row of them is anybody's."""
    shares, columns = (np.arange(_N_STAND_INS) + 0.5) / _N_STAND_INS, []
    for feature, column in zip(features, parents.T, strict=True):
        known = column[~np.isnan(column)]
        method: Literal["nearest", "linear"] = "nearest" if feature.whole else "linear"
        columns.append(np.quantile(known, shares, method=method) if known.size else 0 * shares)
    return np.random.default_rng(seed).permuted(np.column_stack(columns), axis=0)


def _is_two_part(feature: Feature, values: Floats) -> bool:
    """Whether a number is a flag, or an amount that many have none of. A small count is neither."""
    amounts, zeros = values[values > 0], np.mean(values == 0) if len(values) else 0.0
    if feature.has_levels or not zeros or not amounts.size or np.mean(values < 0) > _SELDOM:
        return False
    low, middle = np.quantile(amounts, [0.05, 0.5])
    if (amounts == np.rint(amounts)).all() and middle <= _LARGEST_COUNT:
        return bool(middle == 1 and not np.isin(amounts, (2, 3)).any())
    return bool(zeros >= _MOSTLY or (zeros >= _OFTEN and low > _GAP * middle))


def _stray_children(sample: Sample) -> Bools:
    if callable(sample.equation) and len(sample):
        mean = FunctionCurve(sample.equation, sample.schema, sample.child, sample.parents)
        return strays(sample.child_values - mean(sample.parent_values))
    if not sample.two_part:
        return _far_from_fit(sample)
    stray, present = sample.child_values < 0, sample.child_values > 0
    amounts = sample.child_values[present]
    is_flag = np.mean(amounts == 1) > 0.5
    stray[present] = amounts != 1 if is_flag else _far_from_fit(sample.rows(present))
    return stray


def _far_from_fit(sample: Sample) -> Bools:
    """Rows whose child is stray given its parents, so that a large effect of a rare cause is not."""
    values = sample.child_values
    if len(sample) < ENOUGH_ROWS or not np.ptp(values):
        return strays(values)
    columns = Basis.fit(sample.causes, sample.parent_values)(sample.parent_values)
    offsets = values - np.median(values)
    spread = float(np.quantile(np.abs(offsets), 0.75)) or float(np.median(np.abs(offsets[offsets != 0])))
    residuals = offsets = offsets / spread
    for _ in range(_REWEIGHTINGS):  # Towards least absolute deviations, which a far value hardly moves.
        weighted = columns.T / np.maximum(np.abs(residuals), 0.01)
        residuals = offsets - columns @ np.linalg.solve(
            weighted @ columns + 1e-3 * np.eye(len(weighted)), weighted @ offsets
        )
    far, unusual = strays(residuals) & (np.abs(residuals) > 1), strays(values)
    if np.mean(offsets == 0) >= _MOSTLY:  # Where most have one value, any other is far from the fit.
        far &= unusual
    if not far.any():
        return far
    # Slips fall anywhere. Rows that are far together, with like parents, are a feature of the curve.
    inputs, side, at = (
        sample.encoder(compress=True)(sample.parent_values),
        np.sign(residuals) * far,
        far.nonzero()[0],
    )
    nearest = KDTree(inputs).query(inputs[at], 1 + _NEIGHBOURS)[1]
    far[at[(side[nearest] == side[at, None]).mean(axis=1) > 0.5]] = False
    for way in (-1, 1):
        group = far & unusual & (side == way) & (np.abs(residuals) < _FURTHEST_EFFECT)
        if len(np.unique(values[group])) > _NEIGHBOURS and _goes_with(group, inputs):
            far &= ~group
    return far


def _goes_with(group: Bools, inputs: Floats) -> bool:
    """Whether the parents say who is in a group, as when a drug has a large effect on a few who take it."""
    centred, share = inputs - inputs.mean(axis=0), group.mean()
    # A level that few have would pass for a pattern as soon as one slip fell on it.
    centred = centred[:, (inputs != 0).sum(axis=0) * share >= 1].clip(-2, 2)
    slopes, _, rank, _ = np.linalg.lstsq(centred, group - share, rcond=None)
    explained = np.sum((centred @ slopes) ** 2) / (share * (1 - share))
    return bool(rank and chdtrc(rank, explained) < _CHANCE_OF_PATTERN)
