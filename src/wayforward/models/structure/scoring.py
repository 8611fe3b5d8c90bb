"""A model's answers about changed rows from what was read of it, with no call to it and seldom a table."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.models.decoder import SMOOTHING, Scores
from wayforward.models.fingerprint import spread_rows
from wayforward.models.structure.bitmasks import quickest
from wayforward.models.structure.heads import Trees, UnreadableError
from wayforward.models.structure.reading import Reading, read, slope_through
from wayforward.models.structure.walking import compiled, entry
from wayforward.models.target_model import TargetModel
from wayforward.tables.schema import Feature, Schema
from wayforward.tables.table import Table

_MADE_UP_ROWS, _PROBES, _MOST_LISTED = 512, 16, 1_000
_MOST_INPUTS_A_FEATURE = 32
_SPELLING = np.dtype(
    [
        *((name, "f8") for name in ("low", "high", "slope")),
        *((name, "i8") for name in ("first", "count", "start")),
    ]
)


class _Spellings(NamedTuple):
    """What the values of each feature, from `low` to `high`, become among the head's inputs."""

    by_feature: Any
    columns: Ints
    """A feature has `count` of these, from its `first`."""
    inputs: Floats
    """From a feature's `start`: those of each whole number or, with a `slope`, its one input at zero."""


class Scorer:
    """It is held against the model on made-up rows, and on every row that it is then asked about."""

    def __init__(self, target_model: TargetModel, schema: Schema, movable: list[int]) -> None:
        made_up = spread_rows(schema, _MADE_UP_ROWS)(each := np.arange(_MADE_UP_ROWS))
        self.reading = reading = read(target_model, made_up)
        if reading.width > _MOST_INPUTS_A_FEATURE * len(schema.features):
            raise UnreadableError("its rows would take too much memory")
        head, base = reading.head, Table(schema, made_up)
        self.head: Callable[[Floats], Floats] = (
            quickest(head, reading.width) if isinstance(head, Trees) else head
        )
        self.spellings = _spellings(reading, base, [])
        with suppress(Exception):  # The user's preprocessing may refuse a value. It then sees every row.
            self.spellings = _spellings(reading, base, movable)
        # Each row takes its neighbour's values, so that the spellings are checked too.
        moved, others = base.values.copy(), np.roll(base.values, 1, axis=0)
        moved[:, movable] = np.where(np.isnan(moved + others), moved, others)[:, movable]
        both, rows = np.vstack([base.values, moved]), np.tile(each, 2)
        true, _ = target_model.score(lambda at: base.for_model(rows[at], both[at]), len(rows))
        got = self.on(base, target_model, true.take(each))(target_model, each, moved)
        if (is_silent := np.isnan(got.score)).all() or not (
            is_silent | _is_near(got, true.take(each + len(each)))
        ).all():
            raise UnreadableError("what was read does not give the model's own scores")

    def on(self, table: Table, target_model: TargetModel, own: Scores) -> "_TableScorer":
        """`own` are the model's answers for the rows as they stand."""
        return _TableScorer(self, table, target_model, own)


class _TableScorer:
    """Its answer is NaN where the model has to be asked: for a row that was misread, and near the cutoff."""

    def __init__(self, scorer: Scorer, table: Table, target_model: TargetModel, own: Scores) -> None:
        self._scorer, self._table, rows = scorer, table, np.flatnonzero(~np.isnan(own.score))
        by_feature = scorer.spellings.by_feature.copy()
        by_feature["low"][[table.is_narrowed(at) for at in range(len(by_feature))]] = np.nan
        self._spellings = scorer.spellings._replace(by_feature=by_feature)
        self._numbers = np.zeros((len(table), scorer.reading.width))
        self._is_read = np.zeros(len(table), dtype=bool)
        with suppress(Exception):  # As from a model that has since been fitted on other columns.
            self._numbers[rows] = scorer.reading.numbers(table.unchanged(rows))
            got = self._scores(target_model, self._numbers[rows], table.values[rows])
            self._is_read[rows] = _is_near(got, own.take(rows)) & scorer.reading.describes(target_model)

    def __call__(self, target_model: TargetModel, rows: Ints, values: Floats) -> Scores:
        numbers, is_known = np.empty((len(rows), self._numbers.shape[1])), np.empty(len(rows), dtype=bool)
        origin, values = self._table.values, np.ascontiguousarray(values)
        _spell(*self._spellings, origin, self._numbers, np.ascontiguousarray(rows), values, numbers, is_known)
        if len(at := np.flatnonzero(~is_known & self._is_read[rows])):
            with suppress(Exception):  # The model's own call then tells the rows at fault.
                numbers[at] = self._scorer.reading.numbers(self._table.for_model(rows[at], values[at]))
                is_known[at] = (np.isfinite(numbers[at]) >= np.isfinite(self._numbers[rows[at]])).all(axis=1)
        scores = self._scores(target_model, numbers, values)
        is_sure = is_known & self._is_read[rows] & self._decide(target_model, scores)
        scores.put(np.flatnonzero(~is_sure), Scores.unanswered(1))
        return scores

    def _scores(self, target_model: TargetModel, numbers: Floats, values: Floats) -> Scores:
        reading, decoder = self._scorer.reading, target_model.decoder
        with np.errstate(all="ignore"):
            output = reading.as_output(self._scorer.head(reading.as_read(numbers)), decoder)
            scores = decoder.against_ends(output, len(values), target_model.ends(self._table.schema, values))
        return target_model.calibrated(scores)

    def _decide(self, target_model: TargetModel, scores: Scores) -> Bools:
        """Which answers neither rounding nor the model's own `predict` could turn."""
        reading, calibration, score = self._scorer.reading, target_model.calibration, scores.score
        doubt = 10 * reading.slack * (1 + np.abs(score))
        if target_model.decoder.shows_probability:
            error = (1e-6 if reading.parsed.is_float32 else 1e-13) + doubt * (reading.link != "logit")
            doubt = doubt + error / (np.abs(score - score**2) + SMOOTHING)
        low, high = target_model.unsure if target_model.has_own_decision and target_model.unsure else (0, 0)
        margin = scores.margin * calibration.scale + calibration.centre
        scores.accepted[:] = margin > high
        return np.asarray((margin < low - doubt) | (margin > high + doubt))


def _spellings(reading: Reading, base: Table, movable: list[int]) -> _Spellings:
    """All are found in one pass, in which each row changes one feature."""
    features, row = base.schema.features, int(np.isnan(base.values[:, movable]).sum(axis=1).argmin())
    by_feature, columns, inputs = np.zeros(len(features), _SPELLING), list[int](), list[float]()
    by_feature["low"] = np.nan
    tried = {at: _points(features[at], reading) for at in movable if not np.isnan(base.values[row, at])}
    if tried := {at: points for at, points in tried.items() if len(points)}:
        owners = np.repeat([*tried], [*map(len, tried.values())])
        values = np.tile(base.values[row], (len(owners) + 1, 1))
        values[np.arange(len(owners)), owners] = np.concatenate([*tried.values()])
        with_base = reading.numbers(base.for_model(np.full(len(values), row), values))
        numbers, start = with_base[:-1], with_base[-1]
    for at, points in tried.items():
        own, low = numbers[owners == at], points[0]
        moved = np.flatnonzero(((own != start) & ~(np.isnan(own) & np.isnan(start))).any(axis=0))
        own, slope = own[:, moved], None
        if _is_listed(features[at]):
            listed, slope = np.full((int(points[-1] - low) + 1, len(moved)), np.nan), np.nan
            listed[(points - low).astype(np.int64)] = own
            own = np.column_stack(
                [np.isin(np.arange(len(listed)), points - low) & np.isfinite(listed).all(axis=1), listed]
            )
        elif len(moved) == 1 and (own[:, 0] == points).all():
            own, slope = np.zeros(1), 1.0
        # Rounding could carry a value past a threshold, so trees need the very number.
        elif not isinstance(reading.head, Trees) and (slope := slope_through(points, own)) is not None:
            own = own[0] - slope * low
        if slope is not None:
            by_feature[at] = low, points[-1], slope, len(columns), len(moved), len(inputs)
            columns += moved.tolist()
            inputs += own.ravel().tolist()
    return _Spellings(by_feature, np.array(columns, dtype=np.int64), np.array(inputs, dtype=np.float64))


def _is_listed(feature: Feature) -> bool:
    return feature.has_levels or (feature.whole and feature.high - feature.low <= _MOST_LISTED)


def _points(feature: Feature, reading: Reading) -> Floats:
    """Where the preprocessing may turn, a few values say nothing of those between."""
    if _is_listed(feature):
        return feature.named_codes if feature.has_levels else np.arange(feature.low, feature.high + 1)
    shares = np.sqrt(np.linspace(0, 1, 0 if reading.may_turn_with(feature.name) else _PROBES))
    points = (feature.low + shares * (feature.high - feature.low)).clip(max=feature.high)
    return np.rint(points) if feature.whole else points


@compiled
def _place(spelling: Any, inputs: Floats, value: float) -> int:
    """Where a value's inputs begin, or -1. In a list, a flag before them says whether they are known."""
    if not spelling.low <= value <= spelling.high:
        return -1
    if not np.isnan(spelling.slope):
        return int(spelling.start)
    step = int(value - spelling.low)
    place = int(spelling.start + step * (spelling.count + 1))
    return place + 1 if step == value - spelling.low and inputs[place] else -1


@entry
def _spell(
    by_feature: Any,
    columns: Ints,
    inputs: Floats,
    origin: Floats,
    own: Floats,
    rows: Ints,
    values: Floats,
    numbers: Floats,
    is_known: Bools,
) -> None:
    """The value that a row leaves must be known too, or it may have set an input that no other resets."""
    for at in range(len(rows)):
        row, is_known[at] = rows[at], True
        for column in range(own.shape[1]):
            numbers[at, column] = own[row, column]
        for feature in range(len(by_feature)):
            old, new, spelling = origin[row, feature], values[at, feature], by_feature[feature]
            if old == new or np.isnan(old):
                continue
            place = _place(spelling, inputs, new)
            if place < 0 or _place(spelling, inputs, old) < 0:
                is_known[at] = False
                break
            along = 0.0 if np.isnan(spelling.slope) else spelling.slope * new
            for one in range(spelling.count):
                numbers[at, columns[spelling.first + one]] = inputs[place + one] + along


def _is_near(got: Scores, true: Scores) -> Bools:
    """A probability near an end has few digits, so there its margin says little."""
    is_same = np.abs(got.score - true.score) <= 1e-5 * (1 + np.abs(true.score))
    return np.asarray(is_same & (np.abs(got.margin - true.margin) <= 1e-3 + 1e-2 * np.abs(true.margin)))
