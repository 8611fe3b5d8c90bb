"""Questions to the user's model about changed rows: batched, counted, and never asked twice."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys, rows_of
from wayforward.models.decoder import Scores
from wayforward.models.target_model import Shortcut, TargetModel
from wayforward.tables.table import Table
from wayforward.world.keys import RowKeys, combine
from wayforward.world.questions import Memory

_CELLS_AT_A_TIME = 60_000


def _distinct(keys: Keys) -> tuple[Keys, Ints, Ints]:
    """The distinct keys in order, where each first stands, and which of them each key is.

    `np.unique` would sort stably for this, which takes several times as long.
    """
    order = keys.argsort()
    ranked, is_new = keys[order], np.ones(len(keys), dtype=bool)
    is_new[1:] = ranked[1:] != ranked[:-1]
    starts, inverse = is_new.nonzero()[0], np.empty(len(keys), dtype=np.int64)
    inverse[order] = is_new.cumsum() - 1
    return ranked[starts], np.minimum.reduceat(order, starts), inverse


class QueryCache:
    def __init__(self, table: Table, target_model: TargetModel) -> None:
        self.table = table
        self.target_model = target_model
        self.ask = False
        """Whether the model's own `predict` decides every query, instead of the measured boundary."""
        self.queries: Ints = np.zeros(len(table), dtype=np.int64)
        """Rows scored so far, for each row of the table."""
        self.causes: dict[int, str] = {}
        """For each row with a question that got no answer, what the model did the first time."""
        self.which = ""
        """For a model that is not the user's own: what tells it apart, at the start of a cause."""
        self.was_read: Bools = np.zeros(len(table), dtype=bool)
        """The rows for which a reading of the model has answered in its place."""
        self._may_read, self._shortcuts = True, list[Shortcut]()
        self._key = RowKeys(table)
        self.forget()

    def beside(self, target_model: TargetModel) -> "QueryCache":
        """For other questions about the same rows, which count among their queries."""
        other = QueryCache(self.table, target_model)
        other.queries, other.causes, other.ask = self.queries, self.causes, self.ask
        other._shortcuts = self._shortcuts
        return other

    def forget(self) -> None:
        self._memory = Memory()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For many questions that will not come up again: their answers are forgotten afterwards."""
        kept = self._memory
        self.forget()
        try:
            yield
        finally:
            self._memory = kept

    @contextmanager
    def by_the_model(self, alone: bool = True) -> Iterator[None]:
        """For questions that no reading of the model may answer."""
        self._may_read = not alone
        try:
            yield
        finally:
            self._may_read = True

    def remember(self, rows: Ints, values: Floats, scores: Scores) -> None:
        """Take note of answers that were got some other way."""
        keys = self._key(rows, values)
        order = np.argsort(keys)
        self._memory.add(keys[order], scores.take(order))

    def knows(self, rows: Ints, values: Floats) -> Bools:
        return self._memory.look_up(self._key(rows, values))[1]

    def recall(self, rows: Ints, values: Floats) -> Scores:
        """The answers that are known already, and NaN for the rest."""
        return self._memory.look_up(self._key(rows, values))[0]

    def score(self, rows: Ints, values: Floats) -> Scores:
        """The model's answer for each of the table's `rows`, were it to have the encoded `values`."""
        if not len(rows):
            return Scores.unanswered(0)
        keys, first, inverse = _distinct(self._key(rows, values))
        scores, known = self._memory.look_up(keys)
        asked = ~known
        if asked.any():
            fresh = self._asked(rows[first[asked]], rows_of(values, first[asked]))
            self._memory.add(keys[asked], fresh)
            scores.put(asked, fresh)
        return scores.take(inverse)

    def score_once(self, rows: Ints, values: Floats, groups: Ints) -> Scores:
        """`score`, for questions too many to remember. Equal ones in the same group are one query."""
        if (np.diff(groups) > 0).all():
            return self._asked(rows, values)
        _, first, inverse = _distinct(combine(self._key(rows, values), groups))
        return self._asked(rows[first], rows_of(values, first)).take(inverse)

    def _asked(self, rows: Ints, values: Floats) -> Scores:
        self.queries += np.bincount(rows, minlength=len(self.queries))
        if self.ask or not self._may_read or self.target_model.scorer is None:
            return self._put_to_the_model(rows, values, ask=self.ask)
        if not self._shortcuts:
            self._shortcuts.append(self._read())
        fresh = Scores.unanswered(len(rows))
        for start in range(0, len(rows), size := max(_CELLS_AT_A_TIME // values.shape[1], 256)):
            some = slice(start, start + size)
            fresh.put(some, self._shortcuts[0](self.target_model, rows[some], values[some]))
        self.was_read[rows] = True
        if len(at := np.flatnonzero(np.isnan(fresh.score))):
            fresh.put(at, self._put_to_the_model(rows[at], values[at], ask=False))
        return fresh

    def _put_to_the_model(self, rows: Ints, values: Floats, *, ask: bool) -> Scores:
        fresh, failures = self.target_model.score(
            lambda at: self.table.for_model(rows[at], rows_of(values, at)), len(rows), ask=ask
        )
        self.note_silence(rows, fresh, failures)
        return fresh

    def _read(self) -> Shortcut:
        """The reading is held against the model on each row as it stands."""
        table, model = self.table, self.target_model
        assert model.scorer is not None
        own = self.recall(np.arange(len(table)), table.values)
        if np.isnan(own.score).all():
            rows = np.delete(np.arange(len(table)), list(table.problems))
            own.put(rows, model.score(lambda at: table.unchanged(rows[at]), len(rows))[0])
        return model.scorer.on(table, model, own)

    def confirm(self, rows: Ints, values: Floats) -> Scores:
        """`score`, with the word of the model itself, and of its own `predict`."""
        scores = self.score(rows, values)
        if len(at := np.flatnonzero(self.was_read[rows])):
            scores.put(at, self._put_to_the_model(rows[at], values[at], ask=True))
        if self.target_model.has_own_decision and len(at := np.flatnonzero(~self.was_read[rows])):
            scores.decide(at, self.label(rows[at], values[at]))
        return scores

    def label(self, rows: Ints, values: Floats) -> Scores:
        """The verdict of the model's own `predict` on rows that have been scored. It is no query."""
        labels, failures = self.target_model.label(
            lambda at: self.table.for_model(rows[at], rows_of(values, at)), len(rows), exactly=False
        )
        self.note_silence(rows, labels, failures)
        return labels

    def note_silence(self, rows: Ints, scores: Scores, failures: Mapping[int, str]) -> None:
        if not (silent := np.isnan(scores.score)).any():
            return
        at = silent.nonzero()[0]
        firsts = at[np.unique(rows[at], return_index=True)[1]].tolist()
        firsts = [first for first in firsts if rows[first] not in self.causes]
        causes = (self.which + cause for cause in scores.reasons(firsts, failures))
        self.causes.update(zip(rows[firsts].tolist(), causes, strict=True))
