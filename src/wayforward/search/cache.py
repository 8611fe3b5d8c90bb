"""Questions to the user's model about changed rows: batched, counted, and never asked twice."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys, rows_of
from wayforward.models.decoder import Scores
from wayforward.models.target_model import TargetModel
from wayforward.tables.table import Table
from wayforward.world.keys import RowKeys, combine
from wayforward.world.questions import Memory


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
        self._key = RowKeys(table)
        self.forget()

    def beside(self, target_model: TargetModel) -> "QueryCache":
        """For other questions about the same rows, which count among their queries."""
        other = QueryCache(self.table, target_model)
        other.queries, other.causes, other.ask = self.queries, self.causes, self.ask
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
            fresh = self._asked(rows, values, first[asked])
            self._memory.add(keys[asked], fresh)
            scores.put(asked, fresh)
        return scores.take(inverse)

    def score_once(self, rows: Ints, values: Floats, groups: Ints) -> Scores:
        """`score`, for questions too many to remember. Equal ones in the same group are one query."""
        _, first, inverse = _distinct(combine(self._key(rows, values), groups))
        return self._asked(rows, values, first).take(inverse)

    def _asked(self, rows: Ints, values: Floats, new: Ints) -> Scores:
        fresh, failures = self.target_model.score(
            lambda at: self.table.for_model(rows[new[at]], rows_of(values, new[at])), len(new), ask=self.ask
        )
        self.note_silence(rows[new], fresh, failures)
        self.queries += np.bincount(rows[new], minlength=len(self.queries))
        return fresh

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
