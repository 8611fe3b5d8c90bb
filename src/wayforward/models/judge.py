"""The user's model as a yes or a no, with a score that says how near the yes is."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import ModelError, listing, quoted, warn
from wayforward.models.adapters import Adapter, Head, Output
from wayforward.models.failures import SKIPPED, Frames, Isolation, ModelRaisedError, call
from wayforward.models.reading import CUTOFFS, Reader, Scores, one_a_row
from wayforward.models.target import Cutoff
from wayforward.tables.schema import Container

if TYPE_CHECKING:
    from torch import Tensor

_PROBED_ROWS = 32
_REPEAT_TOLERANCE = 1e-5
_FAR = 1e300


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


class Judge:
    def __init__(self, adapter: Adapter, target: Any, calibration: Calibration | None = None) -> None:
        self.adapter = adapter
        self._target = target
        self.calibration = calibration or Calibration()
        self._has_warned = False
        if (saved := self.calibration.container) is not None and saved in adapter.containers:
            adapter.containers = (saved,)
        if adapter.needs_head and self.calibration.head is not None:
            adapter.use(self.calibration.head)

    @cached_property
    def reader(self) -> Reader:
        """Made on first use, since some models' classes are known only once they have seen rows."""
        return Reader(self.adapter, self._target)

    @property
    def has_own_decision(self) -> bool:
        return self.adapter.decides and self.reader.cutoff is None

    @property
    def boundary(self) -> float | None:
        """The score at which the answer changes, where that is one known number."""
        if self.reader.cutoff is not None:
            return float(self.reader.cutoff.value)
        if self.calibration.unsure or len(self.adapter.classes or (0, 1)) > 2:
            return None
        return 0.0 if self.adapter.output is Output.DECISIONS else 0.5

    def beyond(self, margin: float) -> "Judge":
        """A judge whose cutoff lies that much further on."""
        if not margin:
            return self
        if (cutoff := self.reader.cutoff) is None:
            raise ModelError(
                f"A margin is measured from a cutoff, but the target is the label "
                f"{quoted(self.reader.label)}. Fit with {CUTOFFS}."
            )
        moved = float(Decimal(repr(float(cutoff.value))) + cutoff.sign * Decimal(repr(float(margin))))
        if self.reader.shows_probability and not 0 <= moved <= 1:
            raise ModelError(f"A margin of {margin:g} asks for a probability of {moved:g}, which cannot be.")
        return Judge(self.adapter, replace(cutoff, value=moved), self.calibration)

    def meets_cutoff(self, score: Floats) -> Bools:
        cutoff = self.reader.cutoff
        assert cutoff is not None
        return np.asarray(cutoff.sign * (score - cutoff.value) >= 0)

    def score(self, frames: Frames, n_rows: int, *, ask: bool = False) -> tuple[Scores, dict[int, str]]:
        """Score a batch, and say why any row raised.

        With `ask`, the model's `predict` decides every row, and no row is given up without being tried.
        """
        scores, isolation = self._score_all(frames, n_rows, ask=ask, exactly=ask)
        if not isolation.settled.all() and not self._has_warned:
            self._has_warned = True
            warn(
                f"The model raised {next(iter(isolation.failures.values()))} on so many changed rows that "
                "others like them were skipped. Plans are still verified, but may be dearer and may vary "
                "with the batch. Add rules that keep plans to the values that the model takes."
            )
        return scores, isolation.failures | dict.fromkeys(
            np.flatnonzero(~isolation.settled).tolist(), SKIPPED
        )

    def _score_all(
        self, frames: Frames, n_rows: int, *, ask: bool, exactly: bool
    ) -> tuple[Scores, Isolation]:
        if n_rows:
            self._get_acquainted(frames, n_rows)  # For a model that replaces the one of a saved file.
        scores = Scores.unanswered(n_rows)
        isolation = Isolation(lambda rows: scores.put(rows, self._score(frames, rows, ask)), n_rows)
        if exactly:
            isolation.exactly()
        else:
            isolation.within_budget(frames)
        margin = (scores.margin - self.calibration.centre) / self.calibration.scale
        return replace(scores, margin=margin), isolation

    def differentiable_margin(self) -> "Callable[[Tensor], Tensor] | None":
        """The margin that `score` reports, or None unless the model is a torch module that passes gradients.

        The function takes a CPU tensor with the table's columns in the user's units, and returns one margin
        a row on the CPU. Its gradient, first order only, reaches that tensor and never the module.
        """
        margin = self.adapter.differentiable(self.reader)
        if margin is None:
            return None
        centre, scale = self.calibration.centre, self.calibration.scale
        return lambda rows: (margin(rows) - centre) / scale

    def _get_acquainted(self, frames: Frames, n_rows: int) -> None:
        self._choose_container(frames, n_rows)
        self._find_head(frames, n_rows)

    def _choose_container(self, frames: Frames, n_rows: int) -> None:
        if len(self.adapter.containers) == 1:
            return
        (first, fallback), rows = self.adapter.containers, _probed(n_rows)
        refusal = None
        for container in (first, fallback):
            self.adapter.containers = (container,)
            try:
                call(self.adapter.scores, frames(rows))
            except ModelRaisedError as error:
                if not any(_answers(self.adapter.scores, frames(row)) for row in rows[:, None]):
                    refusal = refusal or error
                    continue
            self.calibration.container = container
            return
        raise ModelError(
            f"The model cannot score the training table, as {first} or as {fallback}. It raised {refusal}"
        ) from refusal

    def _find_head(self, frames: Frames, n_rows: int) -> None:
        if not self.adapter.needs_head:
            return
        plain = isinstance(self._target, Cutoff) and self._target.of is None
        inspect = partial(self.adapter.inspect, plain=plain)
        try:
            head = call(inspect, frames(np.arange(n_rows)))
        except ModelRaisedError as error:
            rows = [row for row in _probed(n_rows) if _answers(inspect, frames(np.array([row])))]
            if not rows:
                raise ModelError(f"The model cannot score the training table. It raised {error}") from error
            head = inspect(frames(np.array(rows)))
        self.calibration.head = head
        self.adapter.use(head)

    def _score(self, frames: Frames, rows: Ints, ask: bool) -> Scores:
        if ask and self.has_own_decision and self.adapter.answers_both:
            output, labels = call(self.adapter.scores_and_labels, frames(rows))
            scores = self.reader.read(output, len(rows))
            scores.accepted[:] = self.reader.matches(labels, len(rows)) & ~np.isnan(scores.margin)
            return scores
        scores = self.reader.read(call(self.adapter.scores, frames(rows)), len(rows))
        if not self.has_own_decision or not (ask or self.calibration.unsure):
            return scores
        low, high = (-_FAR, _FAR) if ask or not self.calibration.unsure else self.calibration.unsure
        scores.accepted[:] = scores.margin > high
        if (unsure := (scores.margin >= low) & (scores.margin <= high)).any():
            scores.accepted[unsure] = self._decide(frames(rows[unsure]))
        return scores

    def decide(self, frames: Frames, n_rows: int) -> Bools:
        """The model's own `predict` alone. A row on which it raises is not accepted."""
        accepted = np.zeros(n_rows, dtype=bool)
        Isolation(lambda rows: np.put(accepted, rows, self._decide(frames(rows))), n_rows).exactly()
        return accepted

    def _decide(self, frame: pd.DataFrame) -> Bools:
        return self.reader.matches(call(self.adapter.labels, frame), len(frame))

    def calibrate(self, frames: Frames, n_rows: int) -> Scores:
        """Check that the model works on the training rows, measure its boundary, and score them."""
        self._get_acquainted(frames, n_rows)
        self._probe(frames, n_rows)
        self.calibration = Calibration(head=self.calibration.head, container=self.calibration.container)
        by_score, isolation = self._score_all(frames, n_rows, ask=False, exactly=False)
        scores, failures = by_score, isolation.failures
        if self.has_own_decision:
            scores, isolation = self._score_all(frames, n_rows, ask=True, exactly=False)
            failures = failures or isolation.failures
        answered = ~np.isnan(scores.score)
        if not answered.all():
            cause = scores.cause(scores.first_silent(failures), failures)
            if not answered.any():
                raise ModelError(f"The model {cause} for every training row.")
            count = (~answered).sum()
            warn(f"The model {cause} on {count} of {n_rows} training rows. Fitting leaves them out.")
        if self._has_unlisted_labels and not scores.accepted.any():
            self._warn_of_unseen_label(frames, np.flatnonzero(answered))
        yes, no = scores.margin[scores.accepted], scores.margin[answered & ~scores.accepted]
        centre, unsure = 0.0, None
        if len(no) and (scores.accepted != by_score.accepted)[answered].any():
            low, high = sorted((float(no.max()), float(yes.min(initial=_FAR))))
            centre, unsure = (low + high) / 2 if len(yes) else low + 1.0, (low, high)
        distances = np.abs(no - centre)
        scale = float(np.median(distances[distances > 0])) if (distances > 0).any() else 1.0
        self.calibration = self.calibration.model_copy(
            update={"centre": centre, "scale": scale, "unsure": unsure}
        )
        return Scores(scores.score, (scores.margin - centre) / scale, scores.accepted)

    def _probe(self, frames: Frames, n_rows: int) -> None:
        """Find a model that cannot work at all on a few rows, before every row is tried one by one."""
        rows = _probed(n_rows)
        first, failures = self.score(lambda at: frames(rows[at]), len(rows), ask=True)
        if len(failures) == len(rows):
            raise ModelError(f"The model cannot score the training table. It raised {failures[0]}")
        second, _ = self.score(lambda at: frames(rows[at]), len(rows), ask=True)
        same = np.allclose(first.score, second.score, rtol=_REPEAT_TOLERANCE, atol=1e-7, equal_nan=True)
        if not same or (first.accepted != second.accepted).any():
            raise ModelError(
                "The model answers differently when asked twice about the same rows, so no plan could be "
                "verified. Turn off its randomness, such as dropout or sampling."
            )
        if self._has_unlisted_labels and len(answered := rows[~np.isnan(first.score)]):
            self._check_labels(self._labels(frames, answered))

    @property
    def _has_unlisted_labels(self) -> bool:
        return self.reader.reads_labels and self.adapter.classes is None

    def _labels(self, frames: Frames, rows: Ints) -> Any:
        return one_a_row(self.adapter.scores(frames(rows)), len(rows))

    def _warn_of_unseen_label(self, frames: Frames, rows: Ints) -> None:
        """A function lists no classes, so a misspelt target looks just like one that no row has reached."""
        labels = pd.unique(self._labels(frames, rows)).tolist()
        warn(
            f"The model never answers {quoted(self.reader.label)} on the training rows, only "
            f"{listing(labels)}. Check the target; for a score, use {CUTOFFS}."
        )

    def _check_labels(self, answers: Any) -> None:
        if answers.dtype.kind == "f" and (np.nan_to_num(answers) % 1 != 0).any():
            raise ModelError(
                f"The target {quoted(self.reader.label)} is a class label, but the model returns scores "
                f"such as {listing(answers[:2].round(4))}. Use a cutoff: {CUTOFFS}."
            )


def _probed(n_rows: int) -> Ints:
    return np.unique(np.linspace(0, n_rows - 1, _PROBED_ROWS).astype(np.int64))


def _answers(function: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> bool:
    try:
        call(function, frame)
    except ModelRaisedError:
        return False
    return True
