"""Finding the rows on which a model raises, so that they cost only themselves."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Ints
from wayforward.errors import ModelError
from wayforward.networks.callers import callers_modes

T = TypeVar("T")
Frames = Callable[[Ints], pd.DataFrame]
"""Builds the model's input for some positions of a batch."""

_FAILED_CALLS_A_ROUND = 256
_ROUNDS = 8
_PATIENCE = 24
"""Failed calls in a row, after which the model itself is in doubt. One bad row in a million takes 21."""
SKIPPED = "on rows like this one"
"""Stands for the failure of a row that was not tried."""


class Failure(str):
    """What the model raised. That may quote other rows or a secret, so a result gets only `public`."""

    public: str


class UnusableCellError(ValueError):
    """An adapter's own refusal, which names no more than a cell of the row."""


class ModelRaisedError(Exception):
    def failure(self, *, alone: bool) -> Failure:
        failure, cause = Failure(self), self.__cause__
        failure.public = type(cause).__name__
        if alone and isinstance(cause, UnusableCellError):
            failure.public = f"ValueError: {cause}"
        return failure


class CannotScoreError(ModelError):
    """The model answers for no row."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        """What it did, as the end of a sentence that begins with "it"."""


def call(function: Callable[[pd.DataFrame], T], frame: pd.DataFrame) -> T:
    try:
        with callers_modes():
            return function(frame)
    except (MemoryError, ModelError):
        raise
    except Exception as error:
        raise ModelRaisedError(described(error)) from error


def described(error: BaseException) -> str:
    first_line = next(iter(str(error).strip().splitlines()), "")
    kind = "ValueError" if isinstance(error, UnusableCellError) else type(error).__name__
    return f"{kind}: {first_line[:300]}" if first_line else kind


class Isolation:
    """Runs `attempt` on a batch, and on ever smaller parts of it wherever the model raises.

    It gives up on the rest of the batch once `is_down` says that no row is to blame.
    """

    def __init__(self, attempt: Callable[[Ints], None], n_rows: int, is_down: Callable[[], object]) -> None:
        self._attempt, self._is_down = attempt, is_down
        self._failed_in_a_row = 0
        self.failures: dict[int, str] = {}
        """What the model raised, by row."""
        self.settled: Bools = np.zeros(n_rows, dtype=bool)
        """Which rows were answered, raised on their own, or met a model that was down."""

    def exactly(self) -> None:
        """At most two calls a row."""
        self._halve(np.arange(len(self.settled)), np.inf)

    def within_budget(self, frames: Frames) -> None:
        """A fixed number of calls, however many rows fail. Rows like failed ones may stay unsettled."""
        everything = np.arange(len(self.settled))
        self._halve(everything, 1)
        if self.settled.all():
            return
        # Shuffled, so that the first round is a fair sample to learn from.
        rows = shuffled = np.random.default_rng(0).permutation(everything)
        ranks = None
        for _ in range(_ROUNDS):
            self._halve(rows, _FAILED_CALLS_A_ROUND)
            if self.settled.all():
                return
            ranks = _ranks(frames(everything)) if ranks is None else ranks
            rows = shuffled[self._promising(ranks)[shuffled]]
            if not len(rows):
                return

    def _halve(self, rows: Ints, failed_calls: float) -> None:
        pending = [rows] if len(rows) else []
        while pending and failed_calls > 0:
            rows = pending.pop()
            try:
                self._attempt(rows)
            except ModelRaisedError as error:
                failed_calls -= 1
                self._failed_in_a_row += 1
                if self._failed_in_a_row % _PATIENCE == 0 and self._is_down():
                    self.failures |= dict.fromkeys(
                        np.flatnonzero(~self.settled).tolist(), error.failure(alone=False)
                    )
                    self.settled[:] = True
                    return
                if len(rows) > 1:
                    pending += np.array_split(rows, 2)
                    continue
                self.failures[int(rows[0])] = error.failure(alone=True)
            else:
                self._failed_in_a_row = 0
            self.settled[rows] = True

    def _promising(self, ranks: Ints) -> Bools:
        """The unsettled rows that look like answered ones. Models mostly refuse a level or a range."""
        from sklearn.tree import DecisionTreeClassifier

        answered = self.settled.copy()
        answered[list(self.failures)] = False
        tree = DecisionTreeClassifier(random_state=0).fit(ranks[self.settled], answered[self.settled])
        promising: Bools = tree.predict(ranks) & ~self.settled
        return promising


def _ranks(frame: pd.DataFrame) -> Ints:
    columns = (cells if cells.dtype.kind in "biuf" else cells.astype(str) for _, cells in frame.items())
    return np.column_stack([pd.factorize(cells, sort=True)[0] for cells in columns])
