"""How much of each category list a saved file can leave out, with the model none the wiser."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.errors import ModelError
from wayforward.models.failures import ModelRaisedError, call
from wayforward.models.fingerprint import fingerprint_rows, same_fingerprint, spread_rows
from wayforward.models.target_model import TargetModel
from wayforward.tables.columns import training_dtype
from wayforward.tables.rarity import dropped, masked
from wayforward.tables.schema import Column, Schema
from wayforward.tables.table import Table

_ROWS = 256


def schema_to_save(target_model: TargetModel, schema: Schema) -> Schema:
    """Entries that are not public are dropped, or else masked. They stay if the model needs their names."""
    if not (private := [at for at, column in enumerate(schema.columns) if _has_private(column)]):
        return schema
    if not len(sample := _telling_rows(target_model, schema, private)):
        target_model.check_is_up()
        return _with(schema, private, masked)
    expected = _answers(target_model, schema, sample)

    def unnoticed(*trials: Schema) -> bool:
        return all(same_fingerprint(expected, _answers(target_model, trial, sample)) for trial in trials)

    def can_drop(columns: Sequence[int]) -> bool:
        # A model that reads codes could miss a shift of a few of them, but hardly a reversal.
        return unnoticed(_with(schema, columns, dropped), _with(schema, columns, _dropped_and_reversed))

    if can_drop(private):
        return _with(schema, private, dropped)
    for at in private:
        if len(private) > 1 and can_drop([at]):
            schema = _with(schema, [at], dropped)
        elif unnoticed(trial := _with(schema, [at], masked)):
            schema = trial
    return schema


def _dropped_and_reversed(column: Column) -> Column:
    return column.model_copy(update={"categories": (column.public or ())[::-1]})


def _with(schema: Schema, positions: Sequence[int], change: Callable[[Column], Column]) -> Schema:
    columns = (change(column) if at in positions else column for at, column in enumerate(schema.columns))
    return schema.model_copy(update={"columns": tuple(columns)})


def _has_private(column: Column) -> bool:
    """That of a loaded explainer has been hidden already."""
    return column.public is not None and column.categories != column.public and not column.salt


def _telling_rows(target_model: TargetModel, schema: Schema, private: Sequence[int]) -> pd.DataFrame:
    """Made-up rows with labels from the whole of each list, as many of them as the model takes."""
    rng, rows = np.random.default_rng(0), spread_rows(schema, _ROWS)(np.arange(_ROWS))
    for at in private:
        dtype = training_dtype(schema.columns[at])
        cells = pd.Categorical.from_codes(rng.integers(len(dtype.categories), size=_ROWS), dtype=dtype)
        rows.isetitem(at, cells)
    table = Table(schema, rows)
    scores, _ = target_model.score(table.unchanged, _ROWS, ask=True)
    return rows[~np.isnan(scores.score)]


def _answers(target_model: TargetModel, schema: Schema, sample: pd.DataFrame) -> list[float | None]:
    """A table brings its own labels along, so some of these have hardly any."""
    tables = [Table(schema, rows) for rows in (sample, sample.iloc[:1], sample.iloc[-1:])]
    frames = [table.for_model(np.arange(len(table)), table.values) for table in tables]
    return [
        score
        for frame in (*frames, fingerprint_rows(schema))
        for score in _scores(target_model, frame).tolist()
    ]


def _scores(target_model: TargetModel, frame: pd.DataFrame) -> Floats:
    try:
        return target_model.decoder.read(call(target_model.adapter.scores, frame), frame).score
    except (ModelRaisedError, ModelError):
        return np.full(len(frame), np.nan)
