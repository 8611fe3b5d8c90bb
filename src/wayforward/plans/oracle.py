"""Questions to the user's model about changed rows: batched, counted, and never asked twice."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys
from wayforward.models.failures import SKIPPED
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
        self.skipped: Bools = np.zeros(len(table), dtype=bool)
        """Rows with a question that was never put, because the model raised on so many like it."""
        ends = [storable(table.schema, feature) for feature in table.schema.features]
        self._least, self._most = np.array(ends, dtype=np.float64).T
        self.forget()

    def forget(self) -> None:
        self._keys: Keys = np.empty(0, dtype=np.uint64)
        self._scores = Scores.unanswered(0)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For many questions that will not come up again: their answers are forgotten afterwards."""
        kept = self._keys, self._scores
        self.forget()
        try:
            yield
        finally:
            self._keys, self._scores = kept

    def _key(self, rows: Ints, values: Floats) -> Keys:
        return combine(hash_rows(values), rows)

    def remember(self, rows: Ints, values: Floats, scores: Scores) -> None:
        """Take note of answers that were got some other way."""
        keys = self._key(rows, values)
        order = np.argsort(keys)
        self._insert(keys[order], scores.take(order))

    def recall(self, rows: Ints, values: Floats) -> Scores:
        """The answers that are known already, and NaN for the rest."""
        return self._look_up(self._key(rows, values))[0]

    def _look_up(self, keys: Keys) -> tuple[Scores, Bools]:
        slots = np.searchsorted(self._keys, keys)
        known = slots < len(self._keys)
        known[known] = self._keys[slots[known]] == keys[known]
        scores = Scores.unanswered(len(keys))
        scores.put(known, self._scores.take(slots[known]))
        return scores, known

    def _insert(self, keys: Keys, scores: Scores) -> None:
        """`keys` are sorted."""
        new = np.searchsorted(self._keys, keys) + np.arange(len(keys))
        old = np.ones(len(self._keys) + len(keys), dtype=bool)
        old[new] = False
        merged_keys, merged = np.empty(len(old), dtype=np.uint64), Scores.unanswered(len(old))
        merged_keys[old], merged_keys[new] = self._keys, keys
        merged.put(old, self._scores)
        merged.put(new, scores)
        self._keys, self._scores = merged_keys, merged

    def _overflows(self, values: Floats) -> Bools:
        return np.asarray((values < self._least) | (values > self._most))

    def score(self, rows: Ints, values: Floats) -> Scores:
        """The model's answer for each of the table's `rows`, were it to have the encoded `values`.

        Part of the way through a plan, a formula may leave its integer dtype. Such a row gets no answer.
        """
        if not len(rows):
            return Scores.unanswered(0)
        keys, first, inverse = np.unique(self._key(rows, values), return_index=True, return_inverse=True)
        scores, known = self._look_up(keys)
        asked = ~known
        if (over := self._overflows(values[first])).any():
            asked &= ~(over & ~self._overflows(self.table.values[rows[first]])).any(axis=1)
        if asked.any():
            new = first[asked]
            fresh, failures = self.judge.score(
                lambda at: self.table.for_model(rows[new[at]], values[new[at]]), len(new), ask=self.ask
            )
            self.skipped[rows[new[[at for at, why in failures.items() if why is SKIPPED]]]] = True
            self.queries += np.bincount(rows[new], minlength=len(self.queries))
            self._insert(keys[asked], fresh)
            scores.put(asked, fresh)
        return scores.take(inverse)
