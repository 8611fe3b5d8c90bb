"""Reading a model's output in the light of the target."""

import inspect
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import ModelError, listing, quoted, suggestion
from wayforward.models.failures import Failure
from wayforward.models.target import Cutoff
from wayforward.tables.cells import LevelFinder, level_text

_logger = logging.getLogger("wayforward.model")
_MOST_LOGGED = 5

# Keeps the log-odds finite where a forest answers exactly 0 or 1.
SMOOTHING = 1e-5

CUTOFFS = "wf.AtLeast(...) or wf.AtMost(...) (--at-least or --at-most)"


class Output(StrEnum):
    """What `Adapter.scores` returns."""

    PROBABILITIES = "probabilities"
    """One column a class."""
    LOGITS = "logits"
    """One column a class, which a softmax turns into probabilities."""
    DECISIONS = "decisions"
    """One column a class, on any scale; or for two classes, one value that favours the second."""
    PLAIN = "plain"
    """One value a row: a score if the target is a cutoff, and a label otherwise."""


@dataclass(frozen=True)
class Scores:
    """One entry a row. `score` and `margin` are NaN where the model gave no answer."""

    score: Floats
    """What the user is shown."""
    margin: Floats
    """How far past the boundary the row is; negative before it. Only a guide for the search."""
    accepted: Bools
    infinities: dict[int, float] = field(default_factory=dict)
    """What the model returned, for the rows that have no answer because it was too large."""

    @classmethod
    def unanswered(cls, n_rows: int) -> "Scores":
        return cls(np.full(n_rows, np.nan), np.full(n_rows, np.nan), np.zeros(n_rows, dtype=bool))

    def take(self, rows: Any) -> "Scores":
        return Scores(self.score[rows], self.margin[rows], self.accepted[rows])

    def put(self, rows: Any, scores: "Scores") -> None:
        self.score[rows], self.margin[rows] = scores.score, scores.margin
        self.accepted[rows] = scores.accepted
        if scores.infinities:
            positions = np.arange(len(self.score))[rows].tolist()
            self.infinities.update({positions[at]: value for at, value in scores.infinities.items()})

    def decide(self, rows: Ints, labels: "Scores") -> None:
        """Take the verdicts of the model's `predict`. A row needs a label as well as a score."""
        self.accepted[rows] = labels.accepted & ~np.isnan(self.margin[rows])
        if (silent := np.isnan(labels.score)).any():
            self.put(rows[silent], Scores.unanswered(1))

    def cause(self, row: int, failures: Mapping[int, str]) -> str:
        """Why the row has no answer, as the end of a sentence that begins with "the model"."""
        if row in failures:
            return f"raised {failures[row]}"
        return f"returned {self.infinities[row]:g}" if row in self.infinities else "returned NaN"

    def reason(self, row: int, failures: Mapping[int, str]) -> str:
        """`cause` with a full stop, which the text of an exception brings itself."""
        return self.cause(row, failures) + ("" if row in failures else ".")

    def reasons(self, rows: Sequence[int], failures: Mapping[int, str]) -> list[str]:
        """`cause` for each row's own result. What an exception said goes to the operator's log instead."""
        raised = {row: failure for row in rows if isinstance(failure := failures.get(row), Failure)}
        for text in list(dict.fromkeys(raised.values()))[:_MOST_LOGGED]:
            _logger.warning("The model raised %s", text)
        public = {**failures, **{row: failure.public for row, failure in raised.items()}}
        return [f"{self.cause(row, public).removesuffix('.')}." for row in rows]

    def first_silent(self, failures: Mapping[int, str]) -> int:
        """The row whose cause speaks for all that have no answer."""
        return next(iter(failures), int(np.isnan(self.score).argmax()))


def _log(probability: Any) -> Any:
    return np.log(np.clip(probability, 0, 1) + SMOOTHING)


def log_odds(cutoff: float, *, smoothed: bool) -> float:
    """Treats the cutoff as the scores are treated, so that the margin is 0 exactly at it."""
    if smoothed or cutoff in (0, 1):
        return float(_log(cutoff) - _log(1 - cutoff))
    return float(np.log(cutoff) - np.log1p(-cutoff))


def _points(model: Any) -> str:
    """A scorecard's `score` gives each row's points. That of scikit-learn also takes the true labels."""
    method = getattr(model, "score", None)
    if not inspect.ismethod(method) or "y" in inspect.signature(method).parameters:
        return ""
    return " For a cutoff on its own score method, pass model.score as the model, and leave out of=."


class OutputDecoder:
    """Knows which score matters and which side of it is a yes."""

    def __init__(self, model: Any, output: Output, classes: list[Any] | None, target: Any) -> None:
        self.output = output
        self.cutoff = target if isinstance(target, Cutoff) else None
        self.label = target if self.cutoff is None else self.cutoff.of
        self._n_classes = len(classes or ())
        self.column = 0
        if self.cutoff is not None:
            self._check_cutoff(self.cutoff, model, classes)
        elif not np.isscalar(target):
            raise ModelError(f"The target is a class label (--target), {CUTOFFS}, not {quoted(target)}.")
        if self.label is not None and (classes is not None or self.output is not Output.PLAIN):
            classes = classes if classes is not None else [0, 1]
            self._n_classes, self.column = len(classes), LevelFinder(classes)(self.label)
            if self.column < 0:
                hint = suggestion(self.label, classes)
                raise ModelError(f"The model has no class {quoted(self.label)}. {hint}")
            self.label = classes[self.column]

    def _check_cutoff(self, cutoff: Cutoff, model: Any, classes: list[Any] | None) -> None:
        if self.output is Output.PLAIN:
            if classes is not None:
                raise ModelError(
                    "The model gives labels but no scores, so the target must be a class label (--target)."
                )
            if cutoff.of is not None:
                raise ModelError(
                    f"The model gives one plain score a row, so leave out of={quoted(cutoff.of)} (--of)."
                )
        elif cutoff.of is None:
            choices, otherwise = listing(classes or (0, 1)), _points(model)
            raise ModelError(
                f"Say which class the cutoff is for, with of= (--of): one of {choices}.{otherwise}"
            )
        elif self.shows_probability and not 0 <= cutoff.value <= 1:
            raise ModelError(
                f"The cutoff {cutoff.value:g} is on a probability, so it must be from 0 to 1.{_points(model)}"
            )

    @property
    def shows_probability(self) -> bool:
        return self.output in (Output.PROBABILITIES, Output.LOGITS)

    @property
    def reads_labels(self) -> bool:
        return self.cutoff is None and self.output is Output.PLAIN

    @property
    def score_name(self) -> str:
        if self.shows_probability:
            return f"P({level_text(self.label)})"
        return "the score" if self.label is None else f"the score for {level_text(self.label)}"

    @property
    def goal(self) -> str:
        """What plans do, as the end of a sentence that begins with "plans"."""
        if self.cutoff is None:
            return f"make the model answer {quoted(self.label)}"
        verb, side = ("raise", "least") if self.cutoff.sign > 0 else ("lower", "most")
        return f"{verb} {self.score_name} to at {side} {self.cutoff.value:.12g}"

    def read_labels(self, output: Any, n_rows: int) -> Scores:
        """A score of 1 where the label is the target's class, and none where the label is missing."""
        labels = labels_in(output, n_rows)
        accepted = self._matches(labels)
        score = np.where(pd.isna(labels), np.nan, accepted.astype(float))
        return Scores(score, 2 * score - 1, accepted)

    def _matches(self, labels: Any) -> Bools:
        if labels.dtype.kind in "biuf" and not isinstance(self.label, str):
            return np.asarray(labels == self.label, dtype=bool)
        codes, distinct = pd.factorize(labels)
        find = LevelFinder([self.label])
        matching: Bools = np.array([*(find(label) == 0 for label in distinct), False])[codes]
        return matching

    def read(self, output: Any, n_rows: int) -> Scores:
        if self.reads_labels:
            return self.read_labels(output, n_rows)
        scores = (
            self._read_plain(output, n_rows)
            if self.output is Output.PLAIN
            else self._read_classes(output, n_rows)
        )
        if (silent := ~np.isfinite(scores.score) | ~np.isfinite(scores.margin)).any():
            scores.put(silent, Scores.unanswered(1))
            scores.infinities.update(_infinities(_numbers(_array(output, n_rows)), silent))
        return scores

    def _against_cutoff(self, given: Any, margin: Floats) -> Scores:
        assert self.cutoff is not None
        score = given.astype(np.float64)
        # A float32 score must clear the cutoff both as it is and as the float64 that is reported.
        ours, theirs = score - self.cutoff.value, given - given.dtype.type(self.cutoff.value)
        accepted = (self.cutoff.sign * ours >= 0) & (self.cutoff.sign * theirs >= 0)
        return Scores(score, self.cutoff.sign * margin, accepted)

    def _read_plain(self, output: Any, n_rows: int) -> Scores:
        assert self.cutoff is not None
        given = _numbers(one_a_row(output, n_rows))
        return self._against_cutoff(given, given.astype(np.float64) - self.cutoff.value)

    def _read_classes(self, output: Any, n_rows: int) -> Scores:
        table = _numbers(_array(output, n_rows))
        probabilities = self.output is Output.PROBABILITIES
        if n_rows == 1 and table.ndim < 2:  # A model that squeezes its output loses the axis of a lone row.
            table = table.reshape(1, -1)
        if self._n_classes == 2 and table.shape in ((n_rows,), (n_rows, 1)):
            second = table.reshape(n_rows)
            table = np.column_stack([1 - second if probabilities else -second, second])
        if table.shape != (n_rows, self._n_classes):
            raise WrongShapeError(table.shape, n_rows, f"one score for each of its {self._n_classes} classes")
        if self.output is Output.LOGITS:
            return self._read_logits(table)
        given = table[:, self.column]
        score = given.astype(np.float64)
        if self.cutoff is not None:
            cut = self.cutoff.value
            margin = (
                _log(score) - _log(1 - score) - log_odds(cut, smoothed=True) if probabilities else score - cut
            )
            return self._against_cutoff(given, margin)
        rival = np.delete(table, self.column, axis=1).max(axis=1, initial=-np.inf).astype(np.float64)
        margin = _log(score) - _log(rival) if probabilities else score - rival
        return Scores(score, margin, table.argmax(axis=1) == self.column)

    def _read_logits(self, table: Floats) -> Scores:
        """The margin comes from the logits, so it keeps its slope where the probability has flattened out."""
        own, others = table[:, self.column], np.delete(table, self.column, axis=1)
        with np.errstate(invalid="ignore"):  # A row with NaN is reported as unanswered.
            odds = own - np.logaddexp.reduce(others, axis=1)
            score = np.exp(-np.logaddexp(0, -odds))
        if self.cutoff is not None:
            return self._against_cutoff(score, odds - log_odds(self.cutoff.value, smoothed=False))
        return Scores(score, own - others.max(axis=1), table.argmax(axis=1) == self.column)


def _infinities(output: Floats, silent: Bools) -> dict[int, float]:
    """The number furthest from 0 in each silent row, unless the row has a NaN, which `argmax` prefers."""
    rows = np.flatnonzero(silent)
    table = output.reshape(len(silent), -1)[rows]
    extremes = table[np.arange(len(rows)), np.abs(table).argmax(axis=1)]
    known = ~np.isnan(extremes)
    return dict(zip(rows[known].tolist(), extremes[known].tolist(), strict=True))


def several_labels() -> ModelError:
    return ModelError(
        "The model predicts several labels at once. Wrap it in a function that returns the one that "
        "matters, such as lambda rows: model.predict(rows)[:, 0]; on the command line, name that function "
        "with --model module:function."
    )


class WrongShapeError(ModelError):
    def __init__(self, shape: tuple[int, ...], n_rows: int, expected: str) -> None:
        super().__init__(f"The model returned shape {shape} for {n_rows} rows; expected {expected}.")


def _array(output: Any, n_rows: int) -> Any:
    try:
        array = np.asarray(output)
        # Among text in a list, NumPy would turn NaN into "nan".
        return np.asarray(output, dtype=object) if array.dtype.kind == "U" and array is not output else array
    except ValueError:
        raise ModelError(f"The model returned parts of unequal shapes for {n_rows} rows.") from None


def one_a_row(output: Any, n_rows: int) -> Any:
    array = _array(output, n_rows)
    if array.shape not in ((n_rows,), (n_rows, 1)) and not (n_rows == 1 and array.ndim == 0):
        raise WrongShapeError(array.shape, n_rows, "one value a row")
    return array.reshape(n_rows)


def labels_in(output: Any, n_rows: int) -> Any:
    array = _array(output, n_rows)
    if array.ndim == 2 and array.shape[1] > 1:
        raise several_labels()
    return one_a_row(array, n_rows)


def _numbers(array: Any) -> Any:
    try:
        if array.dtype.kind == "O":
            array = np.where(pd.isna(array), np.nan, array)
        return array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError):
        raise ModelError(
            f"The model returned {quoted(array.flat[0])}, which is no score. "
            "For labels, make one of them the target (--target)."
        ) from None
