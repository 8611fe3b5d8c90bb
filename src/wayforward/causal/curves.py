"""Fitted means, spreads and level probabilities, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from wayforward.arrays import Floats
from wayforward.networks.dense import Dense
from wayforward.tables.schema import Feature, Kind

_BLOCK_ROWS = 4096
"""Rows evaluated at once, so that indicator columns and hidden layers stay in the cache."""
_LINEAR_REACH = 3.0
"""Compression is mild within this many median deviations, and logarithmic beyond."""
_OVERHANG = 0.1
"""How far past the training range a flexible curve is followed, as a share of that range."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns parents into inputs of order one: scaled numbers and ranks, and indicators for categories."""

    widths: tuple[int, ...]
    """For each parent, its number of indicator columns, or 0 for a number or a rank."""
    compress: bool
    center: Floats
    scale: Floats
    low: Floats
    high: Floats

    @classmethod
    def fit(cls, features: Sequence[Feature], parents: Floats, *, compress: bool) -> Self:
        """With `compress`, tails are pulled in so that a few huge values cannot flatten all the others."""
        widths = tuple(len(f.levels) if f.kind is Kind.CATEGORY else 0 for f in features)
        if compress:
            center = np.median(parents, axis=0)
            scale = _LINEAR_REACH * np.array([_typical_size(column) for column in (parents - center).T])
        else:
            center = parents.mean(axis=0)
            scale = np.where(np.ptp(parents, axis=0) > 0, parents.std(axis=0), 1.0)
        # A category has no outside: its range takes in levels that these rows lack.
        low = np.where(widths, 0.0, parents.min(axis=0))
        high = np.where(widths, widths, parents.max(axis=0))
        return cls(widths, compress, center, scale, low, high)

    @property
    def n_inputs(self) -> int:
        return sum(width or 1 for width in self.widths)

    @property
    def spans(self) -> list[slice]:
        """Each parent's inputs."""
        ends = accumulate((width or 1 for width in self.widths), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def near_range(self, parents: Floats) -> Floats:
        """Values in the training range as they are; others drawn smoothly to just outside it."""
        inside = np.clip(parents, self.low, self.high)
        if np.array_equal(inside, parents):
            return parents
        overhang = np.maximum(_OVERHANG * (self.high - self.low), 1e-12)
        drawn_in: Floats = inside + overhang * np.tanh((parents - inside) / overhang)
        return drawn_in

    def __call__(self, parents: Floats) -> Floats:
        scaled = (parents - self.center) / self.scale
        if self.compress:
            scaled = 2.0 * np.arcsinh(scaled)
        if not any(self.widths):
            return scaled
        inputs = np.zeros((len(parents), self.n_inputs))
        for parent, own in enumerate(self.spans):
            if self.widths[parent]:
                inputs[np.arange(len(parents)), own.start + parents[:, parent].astype(np.int64)] = 1.0
            else:
                inputs[:, own.start] = scaled[:, parent]
        return inputs


def _typical_size(deviations: Floats) -> float:
    # Zeros are left out, or a column that is mostly zero would have no scale.
    sizes = np.abs(deviations[deviations != 0])
    return float(np.median(sizes)) if sizes.size else 1.0


@dataclass(frozen=True, eq=False)
class Predictor:
    """A sum of terms: a linear one, and perhaps a tanh network.

    Only a straight line is trusted far from the data. Anything more flexible levels off past the
    training range, where its terms no longer balance each other.
    """

    terms: tuple[tuple[Encoder, Dense], ...]

    @property
    def n_outputs(self) -> int:
        return len(self.terms[0][1].biases[-1])

    def __call__(self, parents: Floats) -> Floats:
        last_encoder = self.terms[-1][0]
        if last_encoder.compress:
            parents = last_encoder.near_range(parents)
        outputs = np.zeros((len(parents), self.n_outputs))
        for start in range(0, len(parents), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            for encoder, dense in self.terms:
                outputs[block] += dense(encoder(parents[block]))
        return outputs


@dataclass(frozen=True, eq=False)
class Constant:
    value: float

    def __call__(self, parents: Floats) -> Floats:
        return np.full(len(parents), self.value)


@dataclass(frozen=True, eq=False)
class FittedMean:
    predictor: Predictor
    center: float
    scale: float

    def __call__(self, parents: Floats) -> Floats:
        return self.center + self.scale * self.predictor(parents)[:, 0]


@dataclass(frozen=True, eq=False)
class FittedSpread:
    """The predictor gives log(sd / scale), held to what it gave on the training rows."""

    predictor: Predictor
    scale: float
    lowest: float
    highest: float

    def __call__(self, parents: Floats) -> Floats:
        return self.scale * np.exp(np.clip(self.predictor(parents)[:, 0], self.lowest, self.highest))


@dataclass(frozen=True, eq=False)
class FittedProbabilities:
    """A softmax over the levels seen in training or, with `cuts`, an ordered logit. Others get 0."""

    predictor: Predictor
    cuts: Floats | None
    seen: list[int]
    n_levels: int

    def __call__(self, parents: Floats) -> Floats:
        outputs = self.predictor(parents)
        among_seen = softmax(outputs) if self.cuts is None else ordered_logit(outputs, self.cuts)
        if len(self.seen) == self.n_levels:
            return among_seen
        probabilities = np.zeros((len(parents), self.n_levels))
        probabilities[:, self.seen] = among_seen
        return probabilities


def sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def softmax(logits: Floats) -> Floats:
    weights: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def ordered_logit(scores: Floats, cuts: Floats) -> Floats:
    """P(level ≤ j) = sigmoid(cutⱼ − score), so a higher score can only move a row up."""
    return np.diff(sigmoid(cuts - scores), axis=1, prepend=0.0, append=1.0)
