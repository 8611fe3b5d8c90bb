"""Reading a model's output in the light of the target."""

import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import ModelError, joined, listing, quoted, suggestion
from wayforward.models.failures import Failure
from wayforward.models.target import Cutoff, classes_in, ends_of
from wayforward.tables.cells import LevelFinder, level_text, read_numbers
from wayforward.tables.noise import denoised, noise
from wayforward.tables.packing import unpacked

_logger = logging.getLogger("wayforward.model")
_MOST_LOGGED = 5

# Keeps the log-odds finite where a forest answers exactly 0 or 1.
SMOOTHING = 1e-5

CUTOFFS = "wf.AtLeast(...) or wf.AtMost(...) (--at-least or --at-most)"
Cells = Callable[[str], Floats]
"""From a column's name to its number in each row."""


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


def log_odds(cutoff: Any, *, smoothed: bool) -> Any:
    """Treats the cutoff as the scores are treated, so that the margin is 0 exactly at it."""
    odds = _log(cutoff) - _log(1 - cutoff)
    if smoothed:
        return odds
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((cutoff > 0) & (cutoff < 1), np.log(cutoff) - np.log1p(-cutoff), odds)


def _points(model: Any) -> str:
    """A scorecard's `score` gives each row's points. That of scikit-learn also takes the true labels."""
    method = getattr(model, "score", None)
    if not inspect.ismethod(method) or "y" in inspect.signature(method).parameters:
        return ""
    return " For a cutoff on its own score method, pass model.score as the model, and leave out of=."


class OutputDecoder:
    """Knows which score matters, and which of its values are a yes. `margin` moves each cutoff inwards."""

    def __init__(
        self, model: Any, output: Output, classes: list[Any] | None, target: Any, margin: float = 0.0
    ) -> None:
        self.output, self._margin = output, margin
        self.cutoff = target if isinstance(target, Cutoff) else None
        self.labels = classes_in(target)
        self.n_classes = len(classes or ())
        self.columns = [0]
        """Of the output, those of the labels."""
        if not all(map(np.isscalar, self.labels)) or (self.cutoff is None and not self.labels):
            raise ModelError(
                f"The target is a class label (--target), a list of them, {CUTOFFS}, not {quoted(target)}."
            )
        if self.cutoff is not None:
            self._check_cutoff(self.cutoff, model, classes)
        if self.labels and (classes is not None or self.output is not Output.PLAIN):
            self._find_columns(classes if classes is not None else [0, 1])

    def _find_columns(self, classes: list[Any]) -> None:
        find = LevelFinder(classes)
        for label in self.labels:
            if find(label) < 0:
                raise ModelError(f"The model has no class {quoted(label)}. {suggestion(label, classes)}")
        self.n_classes, self.columns = len(classes), list(dict.fromkeys(map(find, self.labels)))
        self.labels = [classes[column] for column in self.columns]
        if len(self.columns) == len(classes) > 1:
            raise ModelError("The target lists every class of the model, so no answer would be a no.")

    def _check_cutoff(self, cutoff: Cutoff, model: Any, classes: list[Any] | None) -> None:
        if self.output is Output.PLAIN:
            if classes is not None:
                raise ModelError(
                    "The model gives labels but no scores, so the target must be a class label (--target)."
                )
            if self.labels:
                raise ModelError(
                    f"The model gives one plain score a row, so leave out of={quoted(cutoff.of)} (--of)."
                )
        elif not self.labels:
            choices, otherwise = listing(classes or (0, 1)), _points(model)
            raise ModelError(
                f"Say which class the cutoff is for, with of= (--of): one of {choices}.{otherwise}"
            )
        for end in ends_of(cutoff):
            if self.shows_probability and not isinstance(end, str | None) and not 0 <= end <= 1:
                raise ModelError(
                    f"The cutoff {end:g} is on a probability, so it must be from 0 to 1.{_points(model)}"
                )

    @property
    def shows_probability(self) -> bool:
        return self.output in (Output.PROBABILITIES, Output.LOGITS)

    @property
    def reads_labels(self) -> bool:
        return self.cutoff is None and self.output is Output.PLAIN

    @property
    def named(self) -> str:
        """The labels, for a message."""
        return joined(map(quoted, self.labels), "or")

    @property
    def score_name(self) -> str:
        classes = " or ".join(map(level_text, self.labels))
        return f"P({classes})" if self.shows_probability else f"the score{f' for {classes}' * bool(classes)}"

    @property
    def goal(self) -> str:
        """What plans do, as the end of a sentence that begins with "plans"."""
        if self.cutoff is None:
            return f"make the model answer {self.named}"
        low, high = (
            end if end is None else f"each row's {end}" if isinstance(end, str) else f"{end:.12g}"
            for end in ends_of(self.cutoff)
        )
        if low is not None and high is not None:
            return f"bring {self.score_name} to between {low} and {high}"
        return (
            f"raise {self.score_name} to at least {low}"
            if low
            else f"lower {self.score_name} to at most {high}"
        )

    def ends(self, cells: Cells | None = None) -> list[Any]:
        """The least and the greatest score that is a yes, or None. Without `cells`, so is a row's own."""
        ends: list[Any] = []
        for end, sign in zip(ends_of(self.cutoff), (1, -1), strict=True):
            if end is None or (isinstance(end, str) and cells is None):
                ends.append(None)
            elif isinstance(end, str):
                assert cells is not None
                own = cells(end) + sign * self._margin
                ends.append(denoised(own, noise(own)) if self._margin else own)
            else:
                ends.append(float(Decimal(repr(float(end))) + sign * Decimal(repr(float(self._margin)))))
        return ends

    def read_labels(self, output: Any, n_rows: int) -> Scores:
        """A score of 1 where the label is one of the target's, and none where the label is missing."""
        labels = labels_in(output, n_rows)
        accepted = self._matches(labels)
        score = np.where(pd.isna(labels), np.nan, accepted.astype(float))
        return Scores(score, 2 * score - 1, accepted)

    def _matches(self, labels: Any) -> Bools:
        if labels.dtype.kind in "biuf" and not any(isinstance(label, str) for label in self.labels):
            return np.asarray(np.logical_or.reduce([labels == label for label in self.labels]), dtype=bool)
        codes, distinct = pd.factorize(labels)
        find = LevelFinder(self.labels)
        matching: Bools = np.array([*(find(label) >= 0 for label in distinct), False])[codes]
        return matching

    def read(self, output: Any, frame: pd.DataFrame) -> Scores:
        """`output` is the model's for `frame`, which has the context too."""
        if self.reads_labels:
            return self.read_labels(output, len(frame))
        return self.against_ends(output, len(frame), self.ends(partial(_cutoffs, frame)))

    def against_ends(self, output: Any, n_rows: int, ends: list[Any]) -> Scores:
        if self.output is Output.PLAIN:
            given = _numbers(one_a_row(output, n_rows))
            scores = against(given, given.astype(np.float64), ends)
        else:
            scores = self._read_classes(output, n_rows, ends)
        if (silent := ~np.isfinite(scores.score) | ~np.isfinite(scores.margin)).any():
            scores.put(silent, Scores.unanswered(1))
            scores.infinities.update(_infinities(_numbers(_array(output, n_rows)), silent))
        return scores

    def _read_classes(self, output: Any, n_rows: int, ends: list[Any]) -> Scores:
        table = _numbers(_array(output, n_rows))
        probabilities = self.output is Output.PROBABILITIES
        if n_rows == 1 and table.ndim < 2:  # A model that squeezes its output loses the axis of a lone row.
            table = table.reshape(1, -1)
        if self.n_classes == 2 and table.shape in ((n_rows,), (n_rows, 1)):
            second = table.reshape(n_rows)
            table = np.column_stack([1 - second if probabilities else -second, second])
        if table.shape != (n_rows, self.n_classes):
            raise WrongShapeError(table.shape, n_rows, f"one score for each of its {self.n_classes} classes")
        if self.output is Output.LOGITS:
            return self._read_logits(table, ends)
        own = [table[:, column] for column in self.columns]
        given = reduce(np.add if probabilities else np.maximum, own)
        score = given.astype(np.float64)
        if self.cutoff is not None and probabilities:
            return against(given, _log(score) - _log(1 - score), ends, partial(log_odds, smoothed=True))
        if self.cutoff is not None:
            return against(given, score, ends)
        best = reduce(np.maximum, own).astype(np.float64)
        rival = np.delete(table, self.columns, axis=1).max(axis=1, initial=-np.inf).astype(np.float64)
        return Scores(score, _log(best) - _log(rival) if probabilities else best - rival, self._wins(table))

    def _read_logits(self, table: Floats, ends: list[Any]) -> Scores:
        """The margin comes from the logits, so it keeps its slope where the probability has flattened out."""
        own, others = table[:, self.columns], np.delete(table, self.columns, axis=1)
        with np.errstate(invalid="ignore"):  # A row with NaN is reported as unanswered.
            odds = np.logaddexp.reduce(own, axis=1) - np.logaddexp.reduce(others, axis=1)
            score = np.exp(-np.logaddexp(0, -odds))
        if self.cutoff is not None:
            return against(score, odds, ends, partial(log_odds, smoothed=False))
        return Scores(score, own.max(axis=1) - others.max(axis=1), self._wins(table))

    def _wins(self, table: Floats) -> Bools:
        is_wanted = np.zeros(table.shape[1], dtype=bool)
        is_wanted[self.columns] = True
        return np.asarray(is_wanted[table.argmax(axis=1)])


def against(
    given: Any, level: Floats, ends: list[Any], level_of: Callable[[Any], Any] = np.asarray
) -> Scores:
    """`level` is the score on the scale of margins, onto which `level_of` puts a cutoff."""
    score, margin, accepted = given.astype(np.float64), np.full(len(given), np.inf), np.ones(len(given), bool)
    for end, sign in zip(ends, (1, -1), strict=True):
        if end is not None:
            # A float32 score must clear the cutoff both as it is and as the float64 that is reported.
            accepted &= (sign * (score - end) >= 0) & (sign * (given - np.asarray(end, given.dtype)) >= 0)
            margin = np.minimum(margin, sign * (level - level_of(end)))
    return Scores(score, margin, accepted)


def _cutoffs(frame: pd.DataFrame, name: str) -> Floats:
    return read_numbers(unpacked(frame.iloc[:, list(map(str, frame.columns)).index(name)]))[0]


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
