"""The user's model as a yes or a no, with a score that says how near the yes is."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from pydantic import BaseModel

from wayforward.arrays import Floats, Ints
from wayforward.errors import ModelError, quoted, warn
from wayforward.models.acquaintance import choose_container, choose_order, find_head
from wayforward.models.adapters.base import Adapter, Head
from wayforward.models.decoder import CUTOFFS, Output, OutputDecoder, Scores
from wayforward.models.failures import SKIPPED, CannotScoreError, Frames, Isolation, ModelRaisedError, call
from wayforward.models.target import AtLeast, Between, cutoff_columns, ends_of, is_simple
from wayforward.tables.schema import Container, Kind, Schema
from wayforward.tables.table import Table

if TYPE_CHECKING:
    from torch import Tensor

_WITNESSES = 10
FAR = 1e300


class Calibration(BaseModel):
    """How the scores relate to the model's own decisions, measured on training rows."""

    centre: float = 0.0
    scale: float = 1.0
    """A typical rejected row's distance from the boundary, so that margins mean the same for any model."""
    unsure: tuple[float, float] | None = None
    """Where `predict` is not simply the highest score: the margins between which it has to be asked."""
    head: Head | None = None
    container: Container | None = None
    """The kind of table that the model took, where there was a choice."""


Shortcut = Callable[["TargetModel", Ints, Floats], Scores]
"""From some of a table's rows, and encoded values for each, to the answers. NaN where it cannot say."""


class Reads(Protocol):
    """A reading of the model, which answers more quickly than the model does."""

    def on(self, table: Table, target_model: "TargetModel", own: Scores) -> Shortcut: ...


class TargetModel:
    def __init__(
        self, adapter: Adapter, target: Any, calibration: Calibration | None = None, *, margin: float = 0.0
    ) -> None:
        self.adapter, self.target, self._margin = adapter, target, margin
        self.calibration = calibration or Calibration()
        self.unsure = self.calibration.unsure
        """The margins, before calibration, between which `predict` is asked."""
        self.witnesses: pd.DataFrame | None = None
        """Made-up rows that the model has scored. They tell a model that is down from a bad row."""
        self.scorer: Reads | None = None
        self.without_margin = self
        self._has_warned = False
        if (saved := self.calibration.container) is not None and saved in adapter.containers:
            adapter.containers = (saved,)
        if adapter.needs_head and self.calibration.head is not None:
            adapter.use(self.calibration.head)

    @cached_property
    def decoder(self) -> OutputDecoder:
        """Made on first use, since some models' classes are known only once they have seen rows."""
        adapter = self.adapter
        return OutputDecoder(adapter.model, adapter.output, adapter.classes, self.target, self._margin)

    @property
    def has_own_decision(self) -> bool:
        return self.adapter.decides and self.decoder.cutoff is None

    @property
    def boundary(self) -> float | None:
        """The score at which the answer changes, if that is one known number. Of a range, the lower end."""
        if self.decoder.cutoff is not None:
            return next((end for end in self.decoder.ends() if end is not None), None)
        if self.calibration.unsure or len(self.adapter.classes or (0, 1)) > 2:
            return None
        return 0.0 if self.adapter.output is Output.DECISIONS else 0.5

    def beyond(self, margin: float) -> "TargetModel":
        """The same model, with a cutoff that much further on."""
        if not margin:
            return self
        if self.decoder.cutoff is None:
            raise ModelError(
                f"A margin is measured from a cutoff, but the target is the label {self.decoder.named}. "
                f"Fit with {CUTOFFS}."
            )
        stricter = TargetModel(self.adapter, self.target, self.calibration, margin=margin)
        stricter.witnesses, stricter.scorer, stricter.without_margin = self.witnesses, self.scorer, self
        ends = [end for end in stricter.decoder.ends() if end is not None]
        for end in ends:
            if self.decoder.shows_probability and not 0 <= end <= 1:
                raise ModelError(
                    f"A margin of {margin:g} asks for a probability of {end:g}, which cannot be."
                )
        if ends != sorted(ends):
            raise ModelError(f"A margin of {margin:g} at each end leaves nothing of the target's range.")
        return stricter

    @property
    def plain(self) -> "TargetModel":
        """For scores alone, of rows that may lack their own cutoffs."""
        if not cutoff_columns(self.target):
            return self.without_margin
        plain = TargetModel(self.adapter, AtLeast(0, of=self.target.of), self.calibration)
        plain.witnesses, plain.scorer = self.witnesses, self.scorer
        return plain

    def ends(self, schema: Schema, values: Floats) -> list[Any]:
        """The least and the greatest score that is a yes for some encoded rows. None for no end."""
        return self.decoder.ends(lambda name: values[:, schema.positions[name]])

    def check_cutoffs(self, schema: Schema) -> None:
        """Before any row is scored: that the columns which the target names can be its cutoffs."""
        for name in cutoff_columns(self.target):
            at = schema.position(name, ModelError, "The target takes its cutoff from {}, which is no column.")
            if at not in schema.context:
                raise ModelError(
                    f"The target takes its cutoff from {quoted(name)}, so list that under context."
                )
            if schema.features[at].kind is not Kind.NUMBER:
                raise ModelError(f"The target takes its cutoff from {quoted(name)}, which holds no numbers.")

    def without_cutoff(self, table: Table) -> dict[int, str]:
        """The rows whose own cutoff is of no use, and why."""
        problems: dict[int, str] = {}
        for name in cutoff_columns(self.target):
            cells = table.values[:, table.schema.positions[name]]
            for row in np.flatnonzero(np.isnan(cells)).tolist():
                problems[row] = f"The row has no {quoted(name)}, which is its cutoff."
            if not self.adapter.needs_head and self.decoder.shows_probability:
                for row in np.flatnonzero((cells < 0) | (cells > 1)).tolist():
                    problems[row] = f"{quoted(name)} is {cells[row]:g}, but a probability is from 0 to 1."
        if isinstance(self.target, Between) and cutoff_columns(self.target):
            low, high = (
                table.values[:, table.schema.positions[end]] if isinstance(end, str) else end
                for end in ends_of(self.target)
            )
            empty = np.flatnonzero(np.greater(np.asarray(low), np.asarray(high))).tolist()
            problems |= dict.fromkeys(
                empty, "The row's range is empty: its lower end is above its upper end."
            )
        return problems

    def score(self, frames: Frames, n_rows: int, *, ask: bool = False) -> tuple[Scores, dict[int, str]]:
        """Score a batch, and say why any row raised.

        With `ask`, the model's `predict` decides every row, and no row is given up without being tried.
        """
        scores, isolation = self.score_all(frames, n_rows, ask=ask, exactly=ask)
        return scores, self._failures(isolation)

    def label(self, frames: Frames, n_rows: int, *, exactly: bool) -> tuple[Scores, dict[int, str]]:
        """As `score`, by the model's own `predict` alone."""
        labels, isolation = self._isolating(lambda rows: self._label(frames(rows)), frames, n_rows, exactly)
        return labels, self._failures(isolation)

    def _failures(self, isolation: Isolation) -> dict[int, str]:
        if isolation.settled.all():
            return isolation.failures
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"The model raised {next(iter(isolation.failures.values()))} on so many changed rows that "
                "others like them were skipped. Plans are still verified, but may be dearer and may vary "
                "with the batch. Add rules that keep plans to the values that the model takes."
            )
        return isolation.failures | dict.fromkeys(np.flatnonzero(~isolation.settled).tolist(), SKIPPED)

    def score_all(self, frames: Frames, n_rows: int, *, ask: bool, exactly: bool) -> tuple[Scores, Isolation]:
        if n_rows:
            self.get_acquainted(frames, n_rows)
        scores, isolation = self._isolating(partial(self._score, frames, ask=ask), frames, n_rows, exactly)
        return self.calibrated(scores), isolation

    def calibrated(self, scores: Scores) -> Scores:
        return replace(scores, margin=(scores.margin - self.calibration.centre) / self.calibration.scale)

    def _isolating(
        self, answer: Callable[[Ints], Scores], frames: Frames, n_rows: int, exactly: bool
    ) -> tuple[Scores, Isolation]:
        scores = Scores.unanswered(n_rows)
        isolation = Isolation(lambda rows: scores.put(rows, answer(rows)), n_rows, self._outage)
        if exactly:
            isolation.exactly()
        else:
            isolation.within_budget(frames)
        return scores, isolation

    def _outage(self) -> str | None:
        """What the model does on rows that it used to score, if it now scores none of them."""
        if self.witnesses is None:
            return None
        every, cause = np.arange(len(self.witnesses)), None
        for rows in (*every[:_WITNESSES, None], every):
            try:
                scores = self._score(self._witnessed, rows, ask=True)
            except ModelRaisedError as error:
                cause = f"raised {error}"
                continue
            if not np.isnan(scores.score).all():
                return None
            cause = scores.reason(0, {})
        return cause

    def _witnessed(self, rows: Ints) -> pd.DataFrame:
        assert self.witnesses is not None
        return self.witnesses.take(rows).reset_index(drop=True)

    def check_is_up(self) -> None:
        """After a failure: raise if it is the model's own, and no row's."""
        if (cause := self._outage()) is not None:
            raise CannotScoreError(
                f"The model now fails even on rows that it used to score. It {cause}", cause
            )

    def differentiable_margin(self) -> "Callable[[Tensor], Tensor] | None":
        """The margin that `score` reports, or None unless the model is a torch module that passes gradients.

        The function takes a CPU tensor with the table's columns in the user's units, and returns one margin
        a row on the CPU. Its gradient, first order only, reaches that tensor and never the module.
        """
        is_plain = is_simple(self.target) and not self.adapter.context
        margin = self.adapter.differentiable(self.decoder) if is_plain else None
        if margin is None:
            return None
        centre, scale = self.calibration.centre, self.calibration.scale
        return lambda rows: (margin(rows) - centre) / scale

    def get_acquainted(self, frames: Frames, n_rows: int) -> None:
        """Find out what the model takes and what it returns, unless that is known."""
        adapter = self.adapter
        if adapter.inner is not None:
            choose_order(adapter, adapter.inner, frames, n_rows)
        if len(adapter.containers) > 1:
            choose_container(adapter, frames, n_rows)
            self.calibration.container = adapter.containers[0]
        if adapter.needs_head:
            self.calibration.head = find_head(adapter, self.target, frames, n_rows)
            adapter.use(self.calibration.head)
            vars(self).pop("decoder", None)

    def _score(self, frames: Frames, rows: Ints, ask: bool) -> Scores:
        frame = frames(rows)
        if ask and self.has_own_decision and self.adapter.answers_both:
            output, labels = call(self.adapter.scores_and_labels, frame)
            scores = self.decoder.read(output, frame)
            scores.decide(np.arange(len(rows)), self.decoder.read_labels(labels, len(rows)))
            return scores
        scores = self.decoder.read(call(self.adapter.scores, frame), frame)
        if not self.has_own_decision or not (ask or self.unsure):
            return scores
        low, high = (-FAR, FAR) if ask or not self.unsure else self.unsure
        scores.accepted[:] = scores.margin > high
        if len(unsure := np.flatnonzero((scores.margin >= low) & (scores.margin <= high))):
            scores.decide(unsure, self._label(frames(rows[unsure])))
        return scores

    def _label(self, frame: pd.DataFrame) -> Scores:
        return self.decoder.read_labels(call(self.adapter.labels, frame), len(frame))
