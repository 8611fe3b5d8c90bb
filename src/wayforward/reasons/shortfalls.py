"""How far each feature of a refused row counts against it: exactly where the model was read, else sampled."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints, batches
from wayforward.errors import DataError
from wayforward.models.decoder import SMOOTHING
from wayforward.models.structure.heads import Trees, Weights
from wayforward.models.structure.reading import Reading
from wayforward.models.target_model import TargetModel
from wayforward.reasons.reference import Summaries
from wayforward.reasons.sampling import Game
from wayforward.tables.frames import as_pandas, collected, frame_of
from wayforward.tables.schema import Kind, Schema
from wayforward.tables.table import Table

MOST_REFERENCES = 100_000
_MOST_MIXTURES = 20_000
_EFFORT_OF_A_READING = 3


def checked_reference(given: Any, schema: Schema, target_model: TargetModel) -> pd.DataFrame:
    """A user's own, as the model takes it. It needs no context."""
    seen = schema.without_context()
    try:
        frame = as_pandas(collected(given), seen.column_names)
        if not 0 < len(frame) <= MOST_REFERENCES:
            raise DataError(f"It has {len(frame):,} rows, and must have from 1 to {MOST_REFERENCES:,}.")
        hidden = {str(name) for name in schema.column_names} - {*map(str, frame.columns)}
        absent = dict.fromkeys(hidden - {*map(str, seen.column_names)}, np.nan)
        table = Table(schema, frame.assign(**absent))
    except DataError as error:
        raise DataError(f"The reference cannot be used. {error}") from None
    problems, each = table.problems, np.arange(len(table))
    if not problems:
        scores, failures = target_model.plain.score(table.unchanged, len(table), ask=True)
        silent = np.flatnonzero(np.isnan(scores.score)).tolist()[:1]
        problems = {row: f"The model {scores.reason(row, failures)}" for row in silent}
    if problems:
        raise DataError(f"Row {min(problems)} of the reference cannot be used. {problems[min(problems)]}")
    return table.unchanged(each)


class Comparison:
    """Some rows of a table, and their reference. The players are the features that the model sees."""

    def __init__(
        self, target_model: TargetModel, table: Table, rows: Ints, reference: Summaries | pd.DataFrame
    ) -> None:
        schema, own = table.schema, table.unchanged(rows)
        self._model, self._schema = target_model.plain, schema
        theirs = reference.frame(schema) if isinstance(reference, Summaries) else reference
        both = pd.concat([theirs.astype(object), own.astype(object)], ignore_index=True)
        self._frame = (table := Table(schema, both)).unchanged(np.arange(len(both)))
        self.means: Floats = pd.DataFrame(table.values[: len(theirs)]).mean().to_numpy()
        """The reference's, by feature."""
        self._n_references, self._rows = len(theirs), len(theirs) + np.arange(len(rows))
        self._kept = [
            at
            for at, one in enumerate(schema.features)
            if one.kind is Kind.OPAQUE and theirs is not reference
        ]
        """Those for which every mixture has the row's own cell."""
        self._players = np.setdiff1d(np.arange(len(schema.features)), [*schema.context, *self._kept]).astype(
            np.int64
        )

    def values(self, signs: Floats, groups: Ints, scores: Floats) -> Floats:
        """Rows by features: the Shapley values. `scores` are the model's own for the rows."""
        values, reading = np.zeros((len(self._rows), len(self._schema.features))), self._reading()
        groups, left = np.unique(groups[self._players], return_inverse=True)[1], np.arange(len(self._rows))
        if not len(self._players):
            return values
        if reading is not None:
            with suppress(Exception):  # The model itself then says what it makes of each mixture.
                inputs = np.vstack(
                    [self._inputs(reading, at) for at in self._batches(reading, len(self._frame))]
                )
                output = reading.as_output(reading.head(inputs[self._rows]), self._model.decoder)
                read = self._model.decoder.against_ends(output, len(left), self._model.decoder.ends()).score
                at = np.flatnonzero(np.isclose(read, scores, rtol=1e-5, atol=1e-5))
                values[np.ix_(at, self._players)] = self._of_reading(reading, inputs, at, signs, groups)
                left = np.delete(left, at)
        if len(left):
            game = Game(self._asked, self._kinds(), self._n_references, bool(self._kept))
            values[np.ix_(left, self._players)] = game.sampled(self._rows[left], signs[left], groups)
        return values

    def _reading(self) -> Reading | None:
        reading = getattr(self._model.scorer, "reading", None)
        is_usable = isinstance(reading, Reading) and reading.describes(self._model)
        return reading if is_usable else None

    def _kinds(self) -> Ints:
        def of(columns: tuple[int, ...]) -> Ints:
            cells = np.column_stack([_numbered(self._frame.iloc[:, index]) for index in columns])
            return np.unique(cells, axis=0, return_inverse=True)[1].ravel()

        return np.column_stack([of(self._schema.features[at].columns) for at in self._players.tolist()])

    def _mixed(self, sources: Ints) -> pd.DataFrame:
        places = {
            index: place
            for place, at in enumerate(self._players.tolist())
            for index in self._schema.features[at].columns
        }
        columns = {
            name: (cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array).take(
                sources[:, places.get(index, -1)]
            )
            for index, (name, cells) in enumerate(self._frame.items())
        }
        return frame_of(columns, pd.RangeIndex(len(sources)))

    def _asked(self, sources: Ints) -> Floats:
        scores, _ = self._model.score(lambda at: self._mixed(sources[at]), len(sources))
        if not self._model.decoder.shows_probability:
            return scores.score
        chance = np.where(scores.score <= 0, SMOOTHING, np.minimum(scores.score, 1 - 1e-16))
        return np.asarray(np.log(chance) - np.log1p(-np.where(scores.score >= 1, 1 - SMOOTHING, chance)))

    def _batches(self, reading: Reading, count: int) -> list[Ints]:
        return batches(np.arange(count), reading.rows_at_a_time)

    def _inputs(self, reading: Reading, rows: Ints) -> Floats:
        return reading.as_read(reading.numbers(self._frame.take(rows).reset_index(drop=True)))

    def _owners(self, reading: Reading, inputs: Floats) -> Ints:
        """Each input's player. One pass for each bit of its number puts half the players back to one row."""
        count = len(self._players) + 1
        is_other = (inputs != inputs[0]) & ~(np.isnan(inputs) & np.isnan(inputs[0]))
        rows, bits = np.unique(is_other.argmax(axis=0)), np.arange(max(count - 1, 1).bit_length())
        sources = np.where(np.arange(count) >> bits[:, None, None] & 1, 0, rows[:, None]).reshape(-1, count)
        tried = reading.as_read(reading.numbers(self._mixed(sources)))
        tried, own = tried.reshape(len(bits), len(rows), -1), inputs[rows]
        is_moved = ((tried != own) & ~(np.isnan(tried) & np.isnan(own))).any(axis=1)
        return np.asarray((is_moved << bits[:, None]).sum(axis=0))

    def _of_reading(self, reading: Reading, inputs: Floats, at: Ints, signs: Floats, groups: Ints) -> Floats:
        from wayforward.reasons import trees  # It loads Numba.

        head, rows, count = reading.head, self._rows[at], len(self._players)
        owners, theirs = self._owners(reading, inputs), inputs[: self._n_references]
        adds_up = reading.link == "identity" or self._model.decoder.shows_probability
        is_plain = reading.wanted is None and adds_up and owners.max() < count
        if is_plain and isinstance(head, Weights) and not head.has_relu:
            parts = (inputs[rows] - theirs.mean(axis=0)) * (head.inner @ head.outer[0])
            return np.asarray(parts @ np.eye(count)[owners])
        if is_plain and isinstance(head, Trees) and min(count, trees.depth_of(head)) <= trees.MOST_PLAYERS:
            some = batches(rows, 512)
            return np.vstack(
                [
                    np.zeros((0, count)),
                    *(trees.shapley(head, owners, count, inputs[own], theirs) for own in some),
                ]
            )

        def worth(sources: Ints) -> Floats:
            parts = (
                inputs[sources[own][:, owners], np.arange(len(owners))]
                for own in self._batches(reading, len(sources))
            )
            return np.concatenate([reading.odds(head(own), self._model.decoder) for own in parts])

        game = Game(worth, self._kinds(), self._n_references, bool(self._kept))
        if 2**count * self._n_references <= _MOST_MIXTURES:
            return game.in_full(rows)
        return game.sampled(rows, signs[at], groups, _EFFORT_OF_A_READING)


def _numbered(cells: pd.Series) -> Ints:
    try:
        return np.asarray(pd.factorize(cells)[0])
    except TypeError:  # Lists, say.
        return np.asarray(pd.factorize(cells.map(repr))[0])
