"""The rules that relate columns: `derived` formulas and `require` conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.errors import RuleError, quoted, warn
from wayforward.rules.expressions.evaluation import Cells, Number, Term, difference
from wayforward.tables.cells import as_read_back, is_narrow_float, numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.noise import denoised, noise
from wayforward.tables.schema import Feature, Schema

# What float32 storage may cost a recomputed value and its inputs, with room to spare.
_STORAGE_ERROR = 1e-5


@dataclass(frozen=True)
class Formula:
    """A derived feature. It keeps the row's offset from its formula, so that no action changes nothing."""

    position: int
    feature: Feature
    term: Term
    text: str
    holder: np.dtype[Any]
    """The dtype of its column."""
    precision: float
    """The relative error of storing it and its inputs as narrow floats, or 0."""
    resolution: float
    """The last place of a decimal column, or 0."""

    @classmethod
    def of(cls, schema: Schema, position: int, term: Term, text: str) -> Self:
        columns = [schema.columns[schema.features[at].columns[0]] for at in (position, *term.reads())]
        holders, packing = [numpy_dtype(training_dtype(column)) for column in columns], columns[0].packing
        errors = [4 * float(np.finfo(holder).eps) for holder in holders if is_narrow_float(holder)]
        resolution = 10.0**-packing.scale if packing and packing.form == "decimal" else 0.0
        return cls(
            position, schema.features[position], term, text, holders[0], max(errors, default=0.0), resolution
        )

    @cached_property
    def inputs(self) -> list[int]:
        return self.term.reads()

    def recomputed(self, origin: Floats, values: Floats) -> Floats:
        """Where the formula is unknown the cell stays, and `broken` decides whether that will do."""
        start = origin[:, self.position]
        before, now = (self.term.with_error(Cells.of(origin, row)) for row in (origin, values))
        offset = self._offset(start, before)
        exact = now.value + (0 * offset.value if self.feature.has_levels else offset.value)
        exact = denoised(exact, now.error + offset.error)
        cells = np.where(self._rounds(start, offset.value), np.rint(exact), exact)
        if self.holder == np.float16:  # Too coarse to pass for noise, so rules judge what it holds.
            cells = as_read_back(cells, self.holder)
        return np.where(np.isnan(exact) | (difference(now, before).value == 0), start, cells + 0.0)

    def offset_and_rounding(self, start: Floats, computed: Number) -> tuple[Floats, Bools]:
        """For rows whose cell is `start`: what is added to the formula, and whether the sum is rounded."""
        offset = self._offset(start, computed).value
        return offset, self._rounds(start, offset)

    def _rounds(self, start: Floats, offset: Floats) -> Bools:
        """Floats that were all whole in training need not have been rounded, unless this row's was."""
        return np.asarray(
            self.feature.whole & (start == np.rint(start)) & ((self.holder.kind in "iu") | (offset != 0))
        )

    def _offset(self, start: Floats, computed: Number) -> Number:
        """A difference in the last digits is how the table was computed or stored, not an offset."""
        error = noise(start)
        offset = difference(Number(start, error + self.precision * np.abs(start)), computed).value
        return Number(offset, np.where(offset == 0, 0.0, error + computed.error))

    def broken(self, origin: Floats, values: Floats) -> Bools:
        """Rows whose cell is not what the formula gives, or can no longer be worked out."""
        expected, start = self.recomputed(origin, values), origin[:, self.position]
        wrong = ~self._is_near(values[:, self.position], expected) & ~np.isnan(start)
        return np.asarray(wrong | self.stale(origin, values))

    def _is_near(self, cells: Floats, expected: Floats) -> Bools:
        slack = max(_STORAGE_ERROR, self.precision) * (np.abs(expected) + self.feature.sd) + self.resolution
        return np.asarray(np.abs(cells - expected) <= slack)

    def stale(self, origin: Floats, values: Floats) -> Bools:
        """Rows whose cell stayed because it can no longer be worked out."""
        start = origin[:, self.position]
        stale = (self._is_near(values[:, self.position], start) | np.isnan(start)) & self.term.moved(
            origin, values
        )
        if len(at := stale.nonzero()[0]):
            origin, values = origin[at], values[at]
            unknown_before, unknown_now = (np.isnan(self.term(origin, row)) for row in (origin, values))
            lacks_input = np.isnan(origin[:, self.inputs + self.term.reads("old")]).any(axis=1)
            stale[at] = (unknown_before != unknown_now) | (unknown_now & lacks_input & ~np.isnan(start[at]))
        return stale

    def check_against(self, values: Floats, index: Sequence[object]) -> None:
        """Refuse a formula that most training rows contradict by more than their own rounding."""
        cells, computed = values[:, self.position], self.term(values, values)
        rounding = 0.5 if self.feature.has_levels else self.feature.increment
        off = np.flatnonzero(np.abs(cells - computed) > rounding + _STORAGE_ERROR * np.abs(cells))
        subject = f"The formula for {quoted(self.feature.name)}, {quoted(self.text)},"
        if np.isnan(computed).all():
            raise RuleError(f"{subject} is unknown in every training row.")
        if not len(off):
            return
        mismatch = (
            f"{subject} does not match {len(off):,} of {len(values):,} training rows: in row "
            f"{quoted(index[int(off[0])])} it gives {computed[off[0]]:.6g}, and the table has "
            f"{cells[off[0]]:.6g}."
        )
        # A zero agrees with a formula of any scale, so it is no evidence.
        if 2 * len(off) > (np.abs(cells) + np.abs(computed) > 0).sum():
            raise RuleError(f"{mismatch} Correct the formula.")
        warn(f"{mismatch} Plans keep each row's own difference.")


@dataclass(frozen=True)
class Condition:
    """One part of a `require` that must hold by itself."""

    term: Term
    text: str

    @cached_property
    def inputs(self) -> list[int]:
        return self.term.reads()

    def excess(self, origin: Floats, values: Floats) -> Floats:
        """How far it is from holding: 0 if it does, and infinite if that is unknown."""
        return self.term.shortfall(origin, values)

    def worsens(self, origin: Floats, values: Floats) -> Bools:
        """Whether it is further from holding than the row began."""
        excess = self.excess(origin, values)
        return np.asarray(excess > (self.excess(origin, origin) if excess.any() else 0))
