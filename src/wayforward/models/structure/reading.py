"""A whole model as preprocessing, a head, and the way from the head's outputs to the target's score."""

import inspect
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats
from wayforward.models.adapters.base import Adapter
from wayforward.models.decoder import Output, OutputDecoder, Scores
from wayforward.models.failures import described
from wayforward.models.structure.heads import Parsed, Trees, UnreadableError, Weights
from wayforward.models.structure.libraries import LIBRARIES, library_of, parse
from wayforward.models.target_model import TargetModel

# Each output of these hangs on one input. The first kind also never turn back as that input rises.
_MONOTONE = (
    "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler QuantileTransformer PowerTransformer Binarizer"
)
_ONE_BY_ONE = "SimpleImputer MissingIndicator OneHotEncoder OrdinalEncoder TargetEncoder"
_TURNING = "KBinsDiscretizer SplineTransformer"
_LEAST_SLACK, _FLOAT32_SLACK = 1e-10, 2e-6
_MOST_ERROR = 1e-4
_CELLS_AT_A_TIME = 4_000_000
_WITNESSES = 64

Link = Literal["identity", "logit", "log"]


@dataclass(frozen=True)
class Reading:
    """A row's *level* rises with its score: it is the head's one output, or the wanted outputs' lead."""

    adapter: Adapter
    steps: list[Any]
    parsed: Parsed
    may_turn: bool
    """Whether an input of the head may rise and fall again as a number rises."""
    width: int
    witnesses: pd.DataFrame
    """Made-up rows, and their inputs when the model was read."""
    inputs: Floats
    link: Link = "identity"
    wanted: Bools | None = None
    """With several outputs, those of the target's classes."""
    is_softmax: bool = False
    """Whether their lead is their log odds, or only that of the highest over the highest other."""
    gives_odds: bool = False
    """Whether a softmax of the outputs gives the probabilities."""
    slack: float = 0.0
    """How far a level may be from the model's own."""

    @property
    def head(self) -> Trees | Weights:
        return self.parsed.head

    @cached_property
    def rows_at_a_time(self) -> int:
        return max(_CELLS_AT_A_TIME // self.width, 64)

    @cached_property
    def _witnessed(self) -> Floats:
        return self.levels(self.head(self.inputs))

    def describes(self, target_model: TargetModel) -> bool:
        """False of a model that has been trained again since."""
        scores, _ = target_model.score(self.witnesses.take, len(self.witnesses))
        return bool(self.agrees(self._witnessed, scores).all())

    def may_turn_with(self, name: str) -> bool:
        """For one number. An encoder that takes it for a category makes anything of it."""
        encoders = [part for step in self.steps for part in _leaves(step) if _encodes_numbers(part)]
        return self.may_turn or any(own.endswith(name) for one in encoders for own in one.feature_names_in_)

    def numbers(self, frame: pd.DataFrame) -> Floats:
        """The head's inputs, before it takes any for missing."""
        with warnings.catch_warnings(action="ignore"):  # The model's own calls warn, where that matters.
            return self.parsed.numbers(_prepared(self.adapter, self.steps, frame))

    def as_read(self, numbers: Floats) -> Floats:
        missing = self.parsed.missing
        return np.ascontiguousarray(
            numbers if np.isnan(missing) else np.where(numbers == missing, np.nan, numbers)
        )

    def levels(self, outputs: Floats) -> Floats:
        if self.wanted is None:
            return outputs[:, 0]
        join = np.logaddexp if self.is_softmax else np.maximum
        return np.asarray(
            join.reduce(outputs[:, self.wanted], axis=1) - join.reduce(outputs[:, ~self.wanted], axis=1)
        )

    def as_output(self, outputs: Floats, decoder: OutputDecoder) -> Floats:
        """What the model would return, or as good as that to the decoder."""
        if self.wanted is not None:
            if self.gives_odds and decoder.output is Output.PROBABILITIES:
                return np.asarray(np.exp(outputs - np.logaddexp.reduce(outputs, axis=1, keepdims=True)))
            return outputs
        level = outputs[:, 0]
        if decoder.output is Output.PLAIN:
            return _unlinked(self.link, level)
        own = level if decoder.output is Output.LOGITS else _unlinked(self.link, level)
        others = (
            0 * own if decoder.output is Output.LOGITS else (decoder.output is Output.PROBABILITIES) - own
        )
        table = np.zeros((decoder.n_classes, len(own))).T
        table[:, min(set(range(decoder.n_classes)) - {*decoder.columns})] = others
        table[:, decoder.columns[0]] = own
        return table

    def odds(self, outputs: Floats, decoder: OutputDecoder) -> Floats:
        """The target's log odds, where the head adds those up, and otherwise its plain score."""
        if self.wanted is None and not decoder.shows_probability:
            return _unlinked(self.link, outputs[:, 0])
        if self.wanted is None or self.gives_odds:
            return replace(self, is_softmax=True).levels(outputs)
        own = outputs[:, self.wanted]
        return np.asarray(own.sum(axis=1) if decoder.shows_probability else own.max(axis=1))

    def level_of(self, scores: Any) -> Floats:
        return _linked(self.link, np.asarray(scores, dtype=np.float64))

    def slack_at(self, scores: Any) -> Floats:
        """A probability near 1 has few digits left to tell levels apart."""
        size = (1e-6 if self.parsed.is_float32 else 1e-14) * np.abs(scores)
        return np.asarray(self.slack + np.abs(self.level_of(scores) - self.level_of(scores - size)))

    def agrees(self, levels: Floats, scores: Scores) -> Bools:
        """Whether the model's answers bear these levels out. One that it did not give bears out nothing."""
        if self.wanted is not None and not self.is_softmax:
            return np.asarray((np.abs(levels) <= self.slack) | ((levels > 0) == scores.accepted))
        with np.errstate(all="ignore"):
            low, high = (_unlinked(self.link, levels + side * self.slack) for side in (-1, 1))
        size = (1e-6 if self.parsed.is_float32 else 1e-12) * (np.abs(scores.score) + (self.link == "logit"))
        return np.asarray((low - size <= scores.score) & (scores.score <= high + size))


def _linked(link: Link, scores: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return (
            scores if link == "identity" else np.log(scores) - (np.log1p(-scores) if link == "logit" else 0)
        )


def _unlinked(link: Link, levels: Floats) -> Floats:
    return levels if link == "identity" else np.exp(-np.logaddexp(0, -levels) if link == "logit" else levels)


def slope_through(points: Floats, inputs: Floats) -> float | None:
    """That of the line on which some values' one input lies, if there is such a line."""
    if inputs.shape[1] != 1 or not np.isfinite(inputs).all() or points[0] == points[-1]:
        return None
    slope = float((inputs[-1, 0] - inputs[0, 0]) / (points[-1] - points[0]))
    error = np.abs(inputs[0, 0] + slope * (points - points[0]) - inputs[:, 0]).max()
    return slope if error <= 1e-14 * np.abs(inputs).max() else None


def _prepared(adapter: Adapter, steps: list[Any], frame: pd.DataFrame) -> Any:
    table = adapter.contained(frame)
    for step in steps:
        table = step.transform(table)
    return table


def _flattened(model: Any) -> list[Any]:
    """The steps that a table passes through, with the one that answers last."""
    name = type(model).__name__ if library_of(model) == "sklearn" else ""
    if name == "Pipeline":
        return [
            part for _, step in model.steps if step not in (None, "passthrough") for part in _flattened(step)
        ]
    if name.endswith("SearchCV") or name == "FrozenEstimator":
        return _flattened(getattr(model, "best_estimator_", None) or model.estimator)
    return [model]


def _leaves(step: Any) -> Iterator[Any]:
    for part in _flattened(step):
        name = type(part).__name__ if library_of(part) == "sklearn" else ""
        if name in ("ColumnTransformer", "FeatureUnion"):
            for _, inner, *_ in part.transformers_ if name == "ColumnTransformer" else part.transformer_list:
                yield from () if isinstance(inner, str) else _leaves(inner)
        else:
            yield part


def _may_turn(step: Any) -> bool:
    """A probe can miss a rare mixture of columns, so a step's class must be known to have none."""
    name = type(step).__name__ if library_of(step) == "sklearn" else ""
    if name == "FunctionTransformer" and (
        step.func is None or (isinstance(step.func, np.ufunc) and step.func.nin == 1)
    ):
        return step.func not in (None, np.log, np.log1p, np.log2, np.log10, np.sqrt, np.cbrt, np.arcsinh)
    is_selector = name and type(step).__module__.startswith("sklearn.feature_selection")
    if not is_selector and name not in f"{_MONOTONE} {_ONE_BY_ONE} {_TURNING}".split():
        raise UnreadableError(f"the model's {type(step).__name__} is not known to work column by column")
    has_code = not pd.isna(getattr(step, "missing_values", None))
    return (
        name in _TURNING.split()
        or has_code
        or (_encodes_numbers(step) and not hasattr(step, "feature_names_in_"))
    )


def _encodes_numbers(step: Any) -> bool:
    return any(
        isinstance(level, Real)
        for levels in getattr(step, "categories_", ())
        if levels is not None
        for level in levels[:1]
    )


def check_is_known(target_model: TargetModel) -> bool:
    """Refuse what its classes alone rule out. Returns whether its preprocessing may turn."""
    *steps, last = _flattened(target_model.adapter.model)
    if library_of(last) not in LIBRARIES or (callable(last) and library_of(last) != "torch"):
        raise UnreadableError(
            "the model is a function" if inspect.isroutine(last) else f"the model is a {type(last).__name__}"
        )
    decoder = target_model.decoder
    if decoder.reads_labels or (decoder.cutoff is None and target_model.calibration.unsure):
        raise UnreadableError("the model's answer does not follow from its highest score")
    turning = [_may_turn(part) for step in steps for part in _leaves(step)]
    return any(turning)


def read(target_model: TargetModel, frame: pd.DataFrame) -> Reading:
    """`frame` has some varied rows that the model can score. They settle the constants."""
    adapter, decoder, may_turn = target_model.adapter, target_model.decoder, check_is_known(target_model)
    *steps, last = _flattened(adapter.model)
    try:
        parsed = parse(last, _prepared(adapter, steps, frame[:2]))
        reading = Reading(adapter, steps, parsed, may_turn, 1, frame[:_WITNESSES], np.empty(0))
        inputs = reading.as_read(reading.numbers(frame))
        reading = replace(reading, width=inputs.shape[1], inputs=inputs[:_WITNESSES].copy())
        outputs = parsed.head(inputs)
        if outputs.shape[1] > 2:
            return _of_classes(
                reading, outputs, np.asarray(adapter.scores(frame), dtype=np.float64), target_model
            )
        return _of_one_score(reading, outputs, decoder.read(adapter.scores(frame), frame).score)
    except UnreadableError:
        raise
    except Exception as error:  # Each library changes its inner form in its own time.
        raise UnreadableError(f"reading the model raised {described(error)}".removesuffix(".")) from error


def _settled(reading: Reading, head: Trees | Weights, gaps: Floats, size: float) -> Reading | None:
    """`gaps` is rows by outputs: how far the model's are from the head's. A constant must explain them."""
    if not len(gaps := gaps[np.isfinite(gaps).all(axis=1)]):
        return None
    bias = np.median(gaps, axis=0)
    if (error := float(np.abs(gaps - bias).max())) > _MOST_ERROR * size:
        return None
    is_float32 = reading.parsed.is_float32 or error > _LEAST_SLACK * size
    parsed = reading.parsed._replace(head=replace(head, bias=head.bias + bias), is_float32=is_float32)
    least = (_FLOAT32_SLACK if is_float32 else _LEAST_SLACK) * (size + np.abs(bias).max())
    return replace(reading, parsed=parsed, slack=8 * error + least)


def _of_one_score(reading: Reading, outputs: Floats, scores: Floats) -> Reading:
    links: tuple[Link, ...] = ("logit", "identity", "log")
    for link in links:
        for sign in (1.0, -1.0):
            weights = sign * np.array([-1, 1][-outputs.shape[1] :])
            own = outputs @ weights
            # A probability near an end has too few digits to give its level back.
            is_telling = (np.abs(scores - 0.5) < 0.495) | (link != "logit")
            gaps, size = (
                (_linked(link, scores) - own)[is_telling, None],
                float(np.ptp(own[is_telling])) if is_telling.any() else 0.0,
            )
            if size and (
                settled := _settled(replace(reading, link=link), reading.head.mixed(weights), gaps, size)
            ):
                return settled
    raise UnreadableError("what was read does not give the model's own scores")


def _of_classes(reading: Reading, outputs: Floats, table: Floats, target_model: TargetModel) -> Reading:
    decoder, size = target_model.decoder, float(np.ptp(outputs))
    wanted, gives_odds = (
        np.isin(np.arange(outputs.shape[1]), decoder.columns),
        decoder.output is Output.LOGITS,
    )
    if table.shape != outputs.shape:
        raise UnreadableError("the model has no one score for each class")
    if gives_odds or not (settled := _settled(reading, reading.head, table - outputs, size)):
        gaps = (table if gives_odds else _linked("log", np.where(table > 1e-30, table, np.nan))) - outputs
        settled, gives_odds = _settled(reading, reading.head, gaps - gaps[:, :1], size), True
    if settled is None:
        raise UnreadableError("what was read does not give the model's own scores")
    if decoder.cutoff is None or gives_odds:
        is_softmax = decoder.cutoff is not None
        settled = replace(settled, wanted=wanted, is_softmax=is_softmax, gives_odds=gives_odds)
        return replace(settled, link="logit", slack=2 * settled.slack)
    if wanted.sum() > 1 and not decoder.shows_probability:
        raise UnreadableError("the target is a cutoff on the highest of several scores")
    return replace(
        settled, parsed=settled.parsed._replace(head=settled.head.mixed(wanted.astype(np.float64)))
    )
