"""What must be true of a model before any of its answers can stand for a verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Ints
from wayforward.errors import ModelError, listing, quoted, suggestion, warn
from wayforward.models.acquaintance import cannot_score, spread
from wayforward.models.adapters.base import are_chances, are_probabilities
from wayforward.models.decoder import CUTOFFS, Output, Scores, one_a_row
from wayforward.models.failures import Frames, Isolation, ModelRaisedError, call
from wayforward.models.target_model import TargetModel
from wayforward.tables.cells import LevelFinder

_REPEAT_TOLERANCE = 1e-5
_MOST_AGAIN = 4_000
_PARTS = 4
_ALONE = 8
_SIZE_SHARE = 0.1
_LEAST_GAP = 1e-7


@dataclass(frozen=True)
class Evidence:
    """A model's answers on many rows."""

    by_score: Scores
    """With the verdict that the scores suggest."""
    own: Scores
    """With that of the model's `predict`, where it decides."""
    failures: dict[int, str]

    @property
    def answered(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.own.score))

    @property
    def cause(self) -> str:
        return self.own.cause(self.own.first_silent(self.failures), self.failures)


def examine(target_model: TargetModel, frames: Frames, n_rows: int) -> Evidence:
    """Score the rows with a model that is not calibrated yet, and refuse one that cannot be read."""
    target_model.get_acquainted(frames, n_rows)
    _check_repeats(target_model, frames, spread(n_rows))
    by_score, isolation = target_model.score_all(frames, n_rows, ask=False, exactly=False)
    own, failures = by_score, isolation.failures
    if target_model.has_own_decision:
        own, isolation = target_model.score_all(frames, n_rows, ask=True, exactly=False)
        failures = failures or isolation.failures
    evidence = Evidence(by_score, own, failures)
    if len(rows := evidence.answered):
        _check_rows_stand_alone(target_model, frames, rows, own.take(rows))
        _check_score_follows_label(target_model, frames, rows, own.take(rows))
        _check_output(target_model, frames, rows[spread(len(rows))])
    return evidence


def _scored(target_model: TargetModel, frames: Frames, rows: Ints) -> tuple[Scores, dict[int, str]]:
    return target_model.score(lambda at: frames(rows[at]), len(rows), ask=True)


def _check_repeats(target_model: TargetModel, frames: Frames, rows: Ints) -> None:
    """On a few rows, which also finds a model that cannot work before every row is tried one by one."""
    first, failures = _scored(target_model, frames, rows)
    if len(failures) == len(rows):
        raise cannot_score(target_model.adapter, f"raised {failures[0]}")
    second, _ = _scored(target_model, frames, rows)
    if _differ(first, second, _REPEAT_TOLERANCE * np.abs(first.score) + _LEAST_GAP).any():
        raise ModelError(
            "The model answers differently when asked twice about the same rows, so no plan could be "
            "verified. Turn off its randomness, such as dropout or sampling."
        )


def _differ(first: Scores, second: Scores, tolerance: Any) -> Any:
    """A row that either has no answer for shows nothing. Nor does one that rounding took over the line."""
    gap = np.abs(first.score - second.score)
    return (gap > tolerance) | ((gap == 0) & (first.accepted != second.accepted))


def _check_rows_stand_alone(target_model: TargetModel, frames: Frames, rows: Ints, together: Scores) -> None:
    """Ask again in other company and another order: rows of like scores, and a few on their own.

    Rows with a gap are among them however few, since a model may fill it from the batch.
    """
    rng, ranked = np.random.default_rng(0), np.argsort(together.score, kind="stable")
    gaps = frames(rows).isna().to_numpy()
    gappy = np.unique(gaps.argmax(axis=0)[gaps.any(axis=0)])[:_ALONE]
    alone = np.union1d(ranked[spread(len(rows), _ALONE)], gappy)
    parts = np.array_split(ranked[spread(len(rows), _MOST_AGAIN)], min(_PARTS, len(rows)))
    usual_range = np.ptp(np.quantile(together.score, [0.1, 0.9]))
    tolerance = (
        target_model.adapter.rounding * (usual_range + _SIZE_SHARE * np.abs(together.score)) + _LEAST_GAP
    )
    for part in (*(rng.permutation(np.union1d(part, gappy)) for part in parts), *alone[:, None]):
        before, (after, _) = together.take(part), _scored(target_model, frames, rows[part])
        if (differs := _differ(before, after, tolerance[part])).any():
            at = differs.argmax()
            scores = f"scores {before.score[at]:.6g} in one batch and {after.score[at]:.6g} in another"
            flips = target_model.decoder.reads_labels or before.score[at] == after.score[at]
            raise ModelError(
                "The model's answer for a row depends on the other rows in its batch, or on their order: "
                f"one {'is a yes in one batch and a no in another' if flips else scores}. No plan could be "
                "verified. Make it answer in the order of the rows, and take means, scales and categories "
                "from its training data, never from the batch."
            )


def _check_score_follows_label(target_model: TargetModel, frames: Frames, rows: Ints, scores: Scores) -> None:
    """The rows that the model puts in a class should score higher for it than the others do."""
    if not target_model.adapter.decides:
        return
    labels = scores if target_model.has_own_decision else _labels_if_any(target_model, frames, rows)
    inside, outside = scores.score[labels.accepted], scores.score[~labels.accepted & ~np.isnan(labels.score)]
    if len(inside) and len(outside) and inside.mean() < outside.mean() - 1e-6 * abs(outside.mean()):
        raise ModelError(
            f"The model's scores contradict its labels: {target_model.decoder.score_name} averages "
            f"{inside.mean():.3g} on the rows that it labels {target_model.decoder.named}, and "
            f"{outside.mean():.3g} on the others. Pass a function that returns the one to go by, such as "
            "lambda rows: model.predict(rows)."
        )


def _labels_if_any(target_model: TargetModel, frames: Frames, rows: Ints) -> Scores:
    """Under a cutoff nothing else needs the model's labels, so it need not manage them."""
    try:
        return target_model.decoder.read_labels(call(target_model.adapter.labels, frames(rows)), len(rows))
    except (ModelRaisedError, ModelError):
        return Scores.unanswered(len(rows))


def _outputs(target_model: TargetModel, frames: Frames, rows: Ints) -> list[Any]:
    """The model's raw answers, each for some of the rows."""
    outputs: list[Any] = []

    def attempt(at: Ints) -> None:
        outputs.append(np.asarray(call(target_model.adapter.scores, frames(rows[at]))).reshape(len(at), -1))

    Isolation(attempt, len(rows), lambda: False).exactly()
    return outputs


def _check_output(target_model: TargetModel, frames: Frames, rows: Ints) -> None:
    """A class label as the target needs a model that gives labels, or scores of which one wins."""
    adapter, decoder = target_model.adapter, target_model.decoder
    if decoder.cutoff is not None or adapter.decides or decoder.output is Output.LOGITS:
        return
    for output in _outputs(target_model, frames, rows):
        if decoder.reads_labels and output.dtype.kind == "f" and (np.nan_to_num(output) % 1 != 0).any():
            raise ModelError(
                f"The target {decoder.named} is a class label, but the model returns scores "
                f"such as {listing(output.ravel()[:2].round(4))}. Use a cutoff: {CUTOFFS}."
            )
        has_columns = output.shape[1] > 1 and not adapter.highest_wins
        if has_columns and are_chances(table := output.astype(float)) and not are_probabilities(table):
            raise ModelError(
                "The model's chances do not sum to 1, so they may be of separate labels. If so, use the "
                f"target wf.AtLeast(0.5, of={quoted(decoder.labels[0])}). If the highest wins, "
                "pass a function "
                "that returns them, as a function's are read so."
            )


def check_target_is_given(target_model: TargetModel, frames: Frames, evidence: Evidence, where: str) -> None:
    """With no classes listed, a label that the model never gives cannot be told from a misspelt one."""
    wanted, is_given = target_model.decoder.labels, evidence.own.accepted.any()
    if not target_model.decoder.reads_labels or target_model.adapter.classes is not None:
        return
    if is_given and len(wanted) == 1:
        return
    outputs = _outputs(target_model, frames, evidence.answered)
    labels = pd.unique(np.concatenate([one_a_row(output, len(output)) for output in outputs])).tolist()
    find = LevelFinder([label for label in labels if not pd.isna(label)])
    for label in (label for label in wanted if not is_given or find(label) < 0):
        never = f"The model never answers {quoted(label)} on {where}. {suggestion(label, labels)}"
        if not is_given:
            raise ModelError(
                f"{never} If the target is right, fit on rows of which it accepts some; for a score, use "
                f"{CUTOFFS}."
            )
        warn(never)
