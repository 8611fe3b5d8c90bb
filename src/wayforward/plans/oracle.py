"""Questions to the user's model about changed rows: batched, counted, and never asked twice."""

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys
from wayforward.models.judge import Judge
from wayforward.models.reading import Scores
from wayforward.plans.keys import combine, hash_rows
from wayforward.tables.columns import storable
from wayforward.tables.table import Table


class Oracle:
    def __init__(self, table: Table, judge: Judge) -> None:
        self.table = table
        self.judge = judge
        self.ask = False
        """Whether the model's own `predict` decides every query, instead of the measured boundary."""
        self.queries: Ints = np.zeros(len(table), dtype=np.int64)
        """Rows scored so far, for each row of the table."""
        ends = [storable(table.schema, feature) for feature in table.schema.features]
        self._least, self._most = np.array(ends, dtype=np.float64).T
        self.forget()

    def forget(self) -> None:
        self._keys: Keys = np.empty(0, dtype=np.uint64)
        self._scores = Scores.unanswered(0)

    def _key(self, rows: Ints, values: Floats) -> Keys:
        return combine(hash_rows(values), rows)

    def remember(self, rows: Ints, values: Floats, scores: Scores) -> None:
        """Take note of answers that were got some other way."""
        keys = self._key(rows, values)
        order = np.argsort(keys)
        self._insert(keys[order], scores.take(order))

    def _insert(self, keys: Keys, scores: Scores) -> None:
        slots, known = np.searchsorted(self._keys, keys), self._scores
        self._keys = np.insert(self._keys, slots, keys)
        self._scores = Scores(
            np.insert(known.score, slots, scores.score),
            np.insert(known.margin, slots, scores.margin),
            np.insert(known.accepted, slots, scores.accepted),
        )

    def _overflows(self, values: Floats) -> Bools:
        return np.asarray((values < self._least) | (values > self._most))

    def score(self, rows: Ints, values: Floats) -> Scores:
        """The model's answer for each of the table's `rows`, were it to have the encoded `values`.

        Part of the way through a plan, a formula may leave its integer dtype. Such a row gets no answer.
        """
        keys, first, inverse = np.unique(self._key(rows, values), return_index=True, return_inverse=True)
        slots = np.searchsorted(self._keys, keys)
        known = slots < len(self._keys)
        known[known] = self._keys[slots[known]] == keys[known]
        scores = Scores.unanswered(len(keys))
        scores.put(known, self._scores.take(slots[known]))
        asked = ~known
        if (over := self._overflows(values[first])).any():
            asked &= ~(over & ~self._overflows(self.table.values[rows[first]])).any(axis=1)
        if asked.any():
            new = first[asked]
            fresh, _ = self.judge.score(
                lambda at: self.table.for_model(rows[new[at]], values[new[at]]), len(new), ask=self.ask
            )
            self.queries += np.bincount(rows[new], minlength=len(self.queries))
            self._insert(keys[asked], fresh)
            scores.put(asked, fresh)
        return scores.take(inverse)
