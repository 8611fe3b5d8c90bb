"""Getting to know a model: from the training rows, or from made-up ones when it comes later."""

from contextlib import suppress
from typing import Any

import numpy as np

from wayforward.errors import ModelError, warn
from wayforward.models.acquaintance import cannot_score
from wayforward.models.adapters.base import Head, Meaning
from wayforward.models.adapters.choice import adapt
from wayforward.models.checks import Evidence, check_target_is_given, examine
from wayforward.models.decoder import Scores
from wayforward.models.failures import CannotScoreError, Frames
from wayforward.models.fingerprint import Fingerprint, same_fingerprint, spread_rows, take_fingerprint
from wayforward.models.structure.heads import UnreadableError
from wayforward.models.structure.reading import check_is_known
from wayforward.models.target import Cutoff, ends_of
from wayforward.models.target_model import FAR, Calibration, TargetModel
from wayforward.tables.schema import Schema

_MADE_UP_ROWS = 512
_NARROW = 0.005
_MORE_ROWS = 16_000
_MORE_CELLS = 400_000


def calibrate(target_model: TargetModel, frames: Frames, n_rows: int) -> Scores:
    """Check that a model works on the training rows, measure its boundary, and score them."""
    evidence = examine(target_model, frames, n_rows)
    if not len(evidence.answered):
        raise ModelError(f"The model {evidence.cause} for every training row.")
    if silent := n_rows - len(evidence.answered):
        warn(f"The model {evidence.cause} on {silent} of {n_rows} training rows. Fitting leaves them out.")
    check_target_is_given(target_model, frames, evidence, "the training rows")
    target_model.calibration = measured = _measured(target_model.calibration, evidence)
    target_model.unsure, scores = measured.unsure, evidence.own
    return Scores(scores.score, (scores.margin - measured.centre) / measured.scale, scores.accepted)


def _edges(scores: Scores) -> tuple[float, float]:
    """The highest margin that got a no, and the lowest that got a yes."""
    no = scores.margin[~scores.accepted & ~np.isnan(scores.margin)]
    return float(no.max(initial=-FAR)), float(scores.margin[scores.accepted].min(initial=FAR))


def _measured(known: Calibration, evidence: Evidence) -> Calibration:
    scores, by_score = evidence.own.take(evidence.answered), evidence.by_score.take(evidence.answered)
    no, centre, unsure = scores.margin[~scores.accepted], 0.0, None
    if len(no) and (scores.accepted != by_score.accepted).any():
        low, high = sorted(_edges(scores))
        centre, unsure = (low + high) / 2 if scores.accepted.any() else low + 1.0, (low, high)
    distances = np.abs(no - centre)
    scale = float(np.median(distances[distances > 0])) if (distances > 0).any() else 1.0
    return known.model_copy(update={"centre": centre, "scale": scale, "unsure": unsure})


def target_model_for(model: Any, schema: Schema, target: Any) -> TargetModel:
    """For a model that nothing is known about, for verdicts alone."""
    target_model = TargetModel(adapt(model, schema), target)
    # Plans end near the boundary, where logits could pass for probabilities. These rows are spread out.
    with suppress(CannotScoreError):  # It may take only real rows, such as those with a known id.
        examine(target_model, spread_rows(schema, _MADE_UP_ROWS), _MADE_UP_ROWS)
    return target_model


def rival_for(model: Any, schema: Schema, own: TargetModel) -> TargetModel:
    """A model to ask beside `own`. Where its scores are of the same kind, its margins have the same scale."""
    rival, frames = TargetModel(adapt(model, schema), own.target), spread_rows(schema, _MADE_UP_ROWS)
    try:
        evidence = examine(rival, frames, _MADE_UP_ROWS)
        if not len(evidence.answered):
            raise cannot_score(rival.adapter, f"{evidence.cause}.")
    except CannotScoreError:
        if any(score is not None for score in take_fingerprint(own, schema)):
            raise
        rival.unsure = -FAR, FAR  # Neither model takes made-up rows.
    else:
        rival.calibration = _measured(rival.calibration, evidence)
        if rival.calibration.unsure:
            rival.unsure = -FAR, FAR
    if rival.adapter.output is own.adapter.output:
        rival.calibration.scale = own.calibration.scale
    return rival


def give_scorer(target_model: TargetModel, schema: Schema, movable: list[int]) -> None:
    """Let a reading of the model answer a search's questions, if it can be read."""
    with suppress(UnreadableError):
        check_is_known(target_model)
        from wayforward.models.structure.scoring import Scorer  # It loads Numba.

        target_model.scorer = Scorer(target_model, schema, movable)


def reopen(
    model: Any, schema: Schema, target: Any, saved: Calibration, fingerprint: Fingerprint
) -> tuple[TargetModel, Fingerprint]:
    """The model that a saved file is opened with, and its fingerprint.

    What was saved about the fitted model is kept only where this one bears it out.
    """
    frames = spread_rows(schema, _MADE_UP_ROWS)
    for reading in _readings(saved, target):
        if (confirmed := _confirmed(model, schema, target, reading, fingerprint, frames)) is not None:
            return confirmed, fingerprint
    target_model = TargetModel(adapt(model, schema), target)
    try:
        evidence = examine(target_model, frames, _MADE_UP_ROWS)
        if not len(evidence.answered):
            raise cannot_score(target_model.adapter, f"{evidence.cause}.")
    except CannotScoreError as error:
        if any(score is not None for score in fingerprint):
            raise ModelError(
                f"The model cannot score rows like those that the explainer was fitted on. It {error.cause}"
            ) from error
        # Neither model takes made-up rows, so only `predict` can be trusted to know its own boundary.
        target_model = TargetModel(adapt(model, schema), target, saved)
        target_model.unsure = (-FAR, FAR)
        return target_model, fingerprint
    check_target_is_given(target_model, frames, evidence, "rows like the fitted ones")
    target_model.calibration = _measured(target_model.calibration, evidence)
    target_model.unsure = _unsure(target_model, schema, evidence)
    return target_model, take_fingerprint(target_model, schema)


def _readings(saved: Calibration, target: Any) -> list[Calibration]:
    """Format 1 has no head for an outlier detector, whose label of 1 or -1 it took for the score."""
    if saved.head is not None or (isinstance(target, Cutoff) and not {1, -1} & set(ends_of(target))):
        return [saved]
    return [saved, saved.model_copy(update={"head": Head(width=1, meaning=Meaning.LABELS)})]


def _confirmed(
    model: Any, schema: Schema, target: Any, saved: Calibration, fingerprint: Fingerprint, frames: Frames
) -> TargetModel | None:
    """None unless the model, read as the fitted one was, gives the same scores and passes every check."""
    target_model = TargetModel(
        adapt(model, schema), target, Calibration(head=saved.head, container=saved.container)
    )
    try:
        target_model.get_acquainted(frames, _MADE_UP_ROWS)
        if not same_fingerprint(fingerprint, take_fingerprint(target_model, schema)):
            return None
        evidence = examine(target_model, frames, _MADE_UP_ROWS)
    except ModelError:
        return None
    if not len(evidence.answered):
        return None
    boundary = saved
    if target_model.has_own_decision:
        (low, high), (saved_low, saved_high) = sorted(_edges(evidence.own)), saved.unsure or (0.0, 0.0)
        if low > saved_high or high < saved_low:  # The same scores, under another threshold.
            boundary = _measured(saved, evidence)
    kept = {"centre": boundary.centre, "unsure": boundary.unsure, "scale": saved.scale}
    target_model.calibration = target_model.calibration.model_copy(update=kept)
    target_model.unsure = _unsure(target_model, schema, evidence)
    return target_model


def _unsure(target_model: TargetModel, schema: Schema, evidence: Evidence) -> tuple[float, float] | None:
    """Made-up rows leave a gap around the boundary, in which `predict` may do anything."""
    if not target_model.has_own_decision:
        return None
    no, yes = _edges(evidence.own)
    if no < yes and len(evidence.answered) == _MADE_UP_ROWS:
        no, yes = _narrowed(target_model, schema, no, yes)
    if no <= 0 <= yes and yes - no < _NARROW * target_model.calibration.scale:
        return target_model.calibration.unsure  # The boundary is where the scores say, as near as matters.
    low, high = (np.nextafter(no, FAR), np.nextafter(yes, -FAR)) if no < yes else (yes, no)
    known_low, known_high = target_model.calibration.unsure or (low, high)
    return float(min(low, known_low)), float(max(high, known_high))


def _narrowed(target_model: TargetModel, schema: Schema, no: float, yes: float) -> tuple[float, float]:
    """Plans end near the boundary, so in a wide gap many would cost a second call."""
    asking = TargetModel(target_model.adapter, target_model.target)
    n_rows = min(_MORE_ROWS, _MORE_CELLS // len(schema.columns))
    asking.unsure = no, yes
    scores, _ = asking.score_all(spread_rows(schema, n_rows), n_rows, ask=False, exactly=False)
    more_no, more_yes = _edges(scores)
    return max(no, more_no), min(yes, more_yes)
