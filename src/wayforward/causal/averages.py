"""Each edge's average effect with its interval, and whether the data can tell it from zero.

Plans count on an edge if its 95% interval leaves out zero, or if the ensemble bears out its pattern at the 1%
level, as for a U shape that averages zero. A category is judged for each pair of levels. The bar is higher
for a child with many levels, and for a parent that the others all but determine. A known equation and a
stated coefficient always count.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtri, ndtri, stdtrit

from wayforward.arrays import Bools, Floats
from wayforward.causal.ensemble import EVERY, N_MEMBERS
from wayforward.causal.mechanisms import Mechanism
from wayforward.causal.sample import Sample, commonest_first
from wayforward.tables.schema import Kind

RISK = 0.05
_PATTERN_RISK, _REPEATED_RISK = 0.01, 0.001
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 5000, 50, 10_000_000
_STEP = 0.2
"""A number has its slope measured over this many standard deviations, or over one whole unit."""
_OVERLAPS, _REPEATS = 0.8, 0.99
"""Shares of a parent's variance that the others explain."""


@dataclass(frozen=True)
class Estimate:
    """Arrays of one shape."""

    fitted: Floats
    centre: Floats
    sd: Floats
    """The mean and the spread of the ensemble's members."""
    freedom: float

    @classmethod
    def of(cls, by_member: Floats, freedom: float, variance: Floats | float = 0.0) -> "Estimate":
        """From members by outputs. `variance` is what comes of averaging over only so many rows."""
        fitted, members = by_member[0], by_member[1:]
        if not len(members):
            return cls(fitted, fitted, np.sqrt(0 * fitted + variance), freedom)
        return cls(fitted, members.mean(axis=0), np.sqrt(members.var(axis=0, ddof=1) + variance), freedom)

    def interval(self, risk: float = RISK) -> tuple[Floats, Floats]:
        """It is the members', stretched to hold the fitted value."""
        if self.freedom < 1:
            return self.fitted - np.inf, self.fitted + np.inf
        times = ndtri(1 - risk / 2) if self.freedom == np.inf else stdtrit(self.freedom, 1 - risk / 2)
        reach = times * self.sd
        return np.minimum(self.centre - reach, self.fitted), np.maximum(self.centre + reach, self.fitted)

    def is_clear(self, risk: float) -> Bools:
        low, high = self.interval(risk)
        return np.asarray((low > 0) | (high < 0))


@dataclass(frozen=True)
class Contrast:
    """One more unit of a number, or a level in place of the commonest."""

    levels: tuple[int, int] | None
    """From and to."""
    estimate: Estimate
    changes: Floats
    """Rows by outputs, under the fitted curve."""


class Averages:
    """Of one mechanism, over its sample. A parent goes by its position among the parents."""

    def __init__(self, sample: Sample, mechanism: Mechanism) -> None:
        self.sample, self.mechanism = sample, mechanism
        self._rows = sample.parent_values if len(sample) else sample.stand_ins
        self._n_outputs = max(len(sample.feature.levels), 1)
        self._freedom = min(sample.spare_rows, N_MEMBERS - 2) if sample.equation is None else np.inf
        self._by_level: dict[int, dict[int, Floats]] = {}

    @cached_property
    def contrasts(self) -> list[list[Contrast]]:
        """By parent. The commonest levels come first."""
        return [list(self._contrasts(at)) for at in range(len(self.sample.parents))]

    def _some_rows(self, times: int) -> Floats:
        return self._rows[
            : np.clip(_MOST_CELLS // (times * N_MEMBERS * self._n_outputs), _FEWEST_ROWS, _MOST_ROWS)
        ]

    def _expected(self, rows: Floats, at: int | list[int], values: Floats | float) -> Floats:
        changed = rows.copy()
        changed[:, at] = values
        return self.mechanism.expected(changed, EVERY)

    def _contrasts(self, at: int) -> Iterator[Contrast]:
        cause, column = self.sample.causes[at], self._rows[:, at]
        freedom = np.inf if at in self.sample.stated else self._freedom

        def contrast(levels: tuple[int, int] | None, changes: Floats) -> Contrast:
            variance = changes[:, 0].var(axis=0) / len(changes)
            return Contrast(
                levels, Estimate.of(changes.mean(axis=0), freedom, variance), changes[:, 0].copy()
            )

        if not cause.has_levels:
            rows, whole = self._some_rows(2), cause.whole and (column == np.rint(column)).all()
            step = _STEP * column.std() or cause.increment
            step = max(round(step), 1) if whole else step
            low = np.minimum(rows[:, at] - (step // 2 if whole else step / 2), column.max() - step)
            low = np.maximum(low, column.min())
            yield contrast(
                None, (self._expected(rows, at, low + step) - self._expected(rows, at, low)) / step
            )
            return
        base, *others = commonest_first(column).tolist()
        rows = self._some_rows(1 + len(others))
        before = self._expected(rows, at, base)
        self._by_level[at] = means = {base: before.mean(axis=0)}
        for level in others:
            after = self._expected(rows, at, level)
            means[level] = after.mean(axis=0)
            yield contrast((base, level), after - before)

    def unclear(self, follows: Bools) -> tuple[tuple[Bools, ...], list[int]]:
        """For `Mechanism.unclear`; and any parents that matter between them, though none clearly does alone.

        `follows` is features by features: whether a change in the first can move the second.
        """
        unclear = [self._unclear_alone(at) for at in range(len(self.sample.parents))]
        for at, parent in enumerate(self.sample.parents):
            # Where a parent drags along one that overlaps it, only their sum is known, and only it is used.
            dragged = np.flatnonzero(
                follows[parent, list(self.sample.parents)] & (self._overlaps > _OVERLAPS)
            )
            group = [at, *dragged.tolist()]
            if len(group) > 1 and any(unclear[one].all() for one in group) and self._matters(group):
                for one in group:
                    unclear[one] = np.zeros((1, 1), dtype=bool)
        tangled = [at for at, moves in enumerate(unclear) if moves.all() and self._overlaps[at] > _OVERLAPS]
        return tuple(unclear), tangled if len(tangled) > 1 and self._matters(tangled) else []

    def _unclear_alone(self, at: int) -> Bools:
        cause, contrasts = self.sample.causes[at], self.contrasts[at]
        if at in self.sample.stated:
            return np.zeros((1, 1), dtype=bool)
        # Two levels' probabilities mirror each other, and so are one comparison.
        risk = _REPEATED_RISK if self._overlaps[at] > _REPEATS else RISK
        risk /= self._n_outputs if self._n_outputs > 2 else 1
        if cause.kind is Kind.CATEGORY:
            unclear, levels = np.ones((len(cause.levels),) * 2, dtype=bool), list(self._by_level[at])
            means = np.stack(list(self._by_level[at].values()), axis=1)
            for place, level in enumerate(levels):
                estimate = Estimate.of(means - means[:, [place]], self._freedom)
                unclear[level, levels] = ~estimate.is_clear(risk).any(axis=1)
        else:
            unclear = np.full(
                (1, 1), not any(one.estimate.is_clear(risk / len(contrasts)).any() for one in contrasts)
            )
        return np.zeros((1, 1), dtype=bool) if unclear.all() and self._matters([at]) else unclear

    def _matters(self, group: list[int]) -> bool:
        """Whether the members bear out the fitted pattern of some parents' effects, which may average zero.

        The fitted curve chose that pattern, so the bar rises with the number of ways that it could have gone.
        """
        rows = self._some_rows(5)
        changes = self._expected(rows, group, np.roll(rows[:, group], 1, axis=0)) - self.mechanism.expected(
            rows, EVERY
        )
        agreement = Estimate.of(np.einsum("rmo,ro->m", changes, changes[:, 0])[:, None], self._freedom)
        form, repeated = self.mechanism.choice.form, len(group) == 1 and self._overlaps[group[0]] > _REPEATS
        ways = (
            sum(
                len(self.contrasts[at]) if self.sample.causes[at].kind is Kind.CATEGORY else 1 for at in group
            )
            * (5 if "network" in form else 1)
            * (1 if "ordered" in form else max(self._n_outputs - 1, 1))
        )
        if self._freedom < 1 or not ways:
            return False
        bar = ways * fdtri(ways, self._freedom, 1 - (_REPEATED_RISK if repeated else _PATTERN_RISK))
        return bool(agreement.centre[0] > np.sqrt(bar) * agreement.sd[0])

    @cached_property
    def _overlaps(self) -> Floats:
        """For each parent, the share of its variance that the other parents explain."""
        rows, encoder = self._rows[:_MOST_ROWS], self.sample.encoder(compress=False)
        inputs = encoder(rows)
        inputs -= inputs.mean(axis=0)
        products, shares = inputs.T @ inputs, []
        for own in encoder.spans:
            others = np.delete(np.arange(len(products)), own)
            slopes = np.linalg.lstsq(products[np.ix_(others, others)], products[others, own], rcond=1e-10)[0]
            total = np.trace(products[own, own])
            shares.append((slopes * products[others, own]).sum() / total if total else 0.0)
        return np.array(shares)
