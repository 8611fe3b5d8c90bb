"""Finding out, by calling a model, what it takes and what it returns, where it does not say."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Ints
from wayforward.errors import ModelError, listing
from wayforward.models.adapters.base import Adapter, Head
from wayforward.models.adapters.choice import adapt
from wayforward.models.adapters.columns import ColumnError, InnerOrder, arranging, lacking
from wayforward.models.failures import CannotScoreError, Frames, ModelRaisedError, call

_PROBED_ROWS = 32
_COMPARED_ROWS = 256
_LEAST_AGREEMENT = 0.25  # Of all ordered pairs of rows. Models that rank alike agree on a half.


def spread(n_rows: int, most: int = _PROBED_ROWS) -> Ints:
    """Positions from the first row to the last, evenly apart."""
    return np.unique(np.rint(np.linspace(0, n_rows - 1, most)).astype(np.int64))


def cannot_score(adapter: Adapter, cause: str, how: str = "") -> ModelError:
    if adapter.absent:
        return lacking(adapter.absent)
    return CannotScoreError(f"The model cannot score the training table{how}. It {cause}", cause)


def choose_order(adapter: Adapter, inner: InnerOrder, frames: Frames, n_rows: int) -> None:
    """A wrapper may pass the table on as it comes, or rearrange it by position. Its answers tell which."""
    rows, choices = spread(n_rows, _COMPARED_ROWS), (arranging(inner.order), None)
    for some in (rows, rows[: _PROBED_ROWS // 4], rows[-_PROBED_ROWS // 4 :]):  # It may refuse a few rows.
        answers = []
        for adapter.to_inputs in choices:
            answers.append(_first_answer(adapter, frames(some)))
        if works := [at for at, answer in enumerate(answers) if answer is not None]:
            break
    if len(works) == 2 and not _alike(*answers):
        owns = _own_answers(inner, adapter.shown(frames(some)))
        works = [at for at in works if owns and _follows(answers[at], owns)]
        if len(works) != 1:
            names = listing(inner.schema.column_names[at] for at in inner.order)
            raise ColumnError(
                "The model's answer depends on the order of the columns, and the "
                f"{type(inner.parts[0]).__name__} inside it has another: {names}. Put the table in that "
                "order or, if it is right as it is, pass lambda rows: model.predict(rows)."
            )
    adapter.to_inputs, adapter.inner = choices[next(iter(works), 0)], None


def _own_answers(inner: InnerOrder, frame: pd.DataFrame) -> list[Any]:
    """Those of the parts that can answer by themselves."""
    owns = []
    for part in inner.parts:
        with suppress(ModelError):
            if (own := _first_answer(adapt(part, inner.schema), frame)) is not None:
                owns.append(own.reshape(len(frame), -1))
    return owns


def _follows(answer: Any, owns: list[Any]) -> bool:
    """Whether a wrapper's answer is its model's best class or rescaled score, or a blend of its models'."""
    answer, first = answer.reshape(len(answer), -1), owns[0]
    outer, *ranks = (pd.factorize(one[:, -1], sort=True)[0] for one in (answer, *owns))
    if (
        answer.shape[1] < first.shape[1]
        and pd.Series(outer).groupby(first.argmax(axis=1)).nunique().max() == 1
    ):
        return True
    return _moves_with(outer, ranks[:1]) or _moves_with(outer, ranks)


def _moves_with(outer: Ints, ranks: list[Ints]) -> bool:
    """Whether `outer` goes one way between all the pairs of rows that every one of `ranks` orders alike."""
    agreed = np.all([rank[:, None] >= rank for rank in ranks], axis=0)
    steps = (outer[:, None] - outer)[agreed]
    return bool(agreed.mean() >= _LEAST_AGREEMENT and ((steps >= 0).all() or (steps <= 0).all()))


def _in_each_kind(adapter: Adapter, frame: pd.DataFrame) -> list[Any]:
    """The model's answer to each kind of table that it is offered, or None where it raises."""
    offered, answers = adapter.containers, []
    for container in offered:
        adapter.containers, answer = (container,), None
        with warnings.catch_warnings(action="ignore"), suppress(ModelRaisedError):
            answer = np.asarray(call(adapter.scores, frame.copy()))
        answers.append(answer)
    adapter.containers = offered
    return answers


def _first_answer(adapter: Adapter, frame: pd.DataFrame) -> Any:
    return next((one for one in _in_each_kind(adapter, frame) if one is not None), None)


def _alike(first: Any, second: Any) -> bool:
    if first.dtype.kind == second.dtype.kind == "f" and first.shape == second.shape:
        return bool(np.allclose(first, second, rtol=1e-3, atol=1e-5, equal_nan=True))
    return bool(np.array_equal(first, second))


def choose_container(adapter: Adapter, frames: Frames, n_rows: int) -> None:
    offered, rows, refusal = adapter.containers, spread(n_rows), None
    for container in offered[::-1] if _reads_names(adapter, frames(rows)) else offered:
        adapter.containers = (container,)
        try:
            call(adapter.scores, frames(rows))
        except ModelRaisedError as error:
            if not any(_answers(adapter.scores, frames(row)) for row in rows[:, None]):
                refusal = refusal or error
                continue
        return
    adapter.containers = offered
    raise cannot_score(adapter, f"raised {refusal}", f", as {offered[0]} or as {offered[1]}") from refusal


def _reads_names(adapter: Adapter, frame: pd.DataFrame) -> bool:
    """Whether a model that shows no names answers otherwise when it is given them."""
    if not adapter.may_read_names:
        return False
    unnamed, named = _in_each_kind(adapter, frame)
    return unnamed is not None and named is not None and not _alike(unnamed, named)


def find_head(adapter: Adapter, target: Any, frames: Frames, n_rows: int) -> Head:
    """From all the rows or else, of those that the model takes one by one, as many as it takes together."""
    inspect = partial(adapter.inspect, target=target)
    try:
        return call(inspect, frames(np.arange(n_rows)))
    except ModelRaisedError as error:
        rows = np.array([row for row in spread(n_rows) if _answers(inspect, frames(np.array([row])))])
        while len(rows):
            with suppress(ModelRaisedError):
                return call(inspect, frames(rows))
            rows = rows[1::2]
        raise cannot_score(adapter, f"raised {error}") from error


def _answers(function: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> bool:
    try:
        call(function, frame)
    except ModelRaisedError:
        return False
    return True
