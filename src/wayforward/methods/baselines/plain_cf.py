"""Plain-CF (Wachter et al.) and Plain-CF_K (after Dandl et al.), as Xiang and Lenskiy compare them."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Floats, Ints
from wayforward.errors import DataError
from wayforward.methods.baselines.base import Baseline
from wayforward.methods.baselines.gradients import Margins, Starts, with_real_levels
from wayforward.methods.protocol import Task
from wayforward.methods.relations.embedding import Embedding
from wayforward.networks.training import tensor, training_modes
from wayforward.search.search import Search
from wayforward.world.keys import combine, normals

_MARGIN_GROWTH = 3.0
_RESTART_SD = 0.5
_MOST_NEIGHBOURS = 4_000
# Descent magnifies rounding, and float32 products round differently in batches of different sizes. Every
# batch is filled to this size, so that a row's result does not depend on how many others came with it.
_BLOCK = 256
_CORRECTIONS = 2
_FIRST_WEIGHT = 3.0
_WEIGHT_GROWTH = 1.05
_WEIGHTS = (0.01, 1000.0)
_STEPS_A_LOOKUP = 10


@dataclass(frozen=True)
class Pull:
    """A term of the loss: `weight` times the mean distance to the `k` nearest of `vectors`."""

    vectors: Floats
    k: int
    weight: float


@dataclass(kw_only=True)
class PlainCF(Baseline):
    """Gradient descent on a hinge loss plus the L2 distance, in standard deviations, for each row.

    Each row's hinge weight rises while it is rejected and falls while it is accepted, so it needs no tuning.

    Args:
        steps: Adam's steps in one descent. Distilling a model that has no gradients takes four times as many.
        learning_rate: The first step's size, in standard deviations. It decays to 0.
        margin: How far past the boundary to aim, as a share of the median rejected row's shortfall.
        attempts: The most descents for a row. Each costs one query, and if the model says no, the next
            starts from a point nearby and aims three times as far.
    """

    name: ClassVar[str] = "plain-cf"

    steps: int = 300
    learning_rate: float = 0.1
    margin: float = 0.05
    attempts: int = 4

    def fit(self, task: Task) -> None:
        starts = Starts.of(task.world, task.world.row_bounds(task.table.values), np.arange(len(task.table)))
        pull = self._pull(starts.vectors[task.scores.accepted], np.random.default_rng([task.seed, 1]))
        self._descender = Descender(task, starts.embedding, self.steps, self.learning_rate, pull)
        self._descender.prepare(task, starts, self.margin)

    def _pull(self, accepted: Floats, generator: np.random.Generator) -> Pull | None:
        return None

    def raw_ends(self, search: Search, rows: Ints) -> Floats:
        starts = Starts.of(search.world, search.row_bounds, rows)
        ends, best, at = starts.origin.copy(), np.full(len(rows), -np.inf), np.arange(len(rows))
        for attempt in range(self.attempts):
            if not len(at):
                break
            some = starts.take(at)
            noise = normals(combine(search.keys[rows[at]], attempt), some.embedding.size)
            first = some.vectors + noise * _RESTART_SD * attempt * ~some.embedding.is_level
            tried = self._descender.ends(some, first, self.margin * _MARGIN_GROWTH**attempt)
            scores = search.cache.score(rows[at], tried)
            better = scores.accepted | (scores.margin > best[at])
            ends[at[better]], best[at[better]] = tried[better], scores.margin[better]
            at = at[~scores.accepted]
        return ends


@dataclass(kw_only=True)
class PlainCFK(PlainCF):
    """Plain-CF, plus the counterfactual's mean distance to its nearest accepted training rows.

    Args:
        k: How many neighbours count. They come from a sample of at most 4,000 accepted rows.
        neighbour_weight: The weight of that distance, where the distance from the row itself has 1.
    """

    name: ClassVar[str] = "plain-cf-k"

    k: int = 5
    neighbour_weight: float = 1.0

    def _pull(self, accepted: Floats, generator: np.random.Generator) -> Pull:
        if not len(accepted):
            raise DataError("Plain-CF_K moves towards accepted training rows, and the model accepts none.")
        sample = generator.permutation(accepted)[:_MOST_NEIGHBOURS]
        return Pull(sample, min(self.k, len(sample)), self.neighbour_weight)


class Descender:
    @training_modes()
    def __init__(self, task: Task, embedding: Embedding, steps: int, rate: float, pull: Pull | None) -> None:
        self._embedding, self._steps, self._rate, self._pull = embedding, steps, rate, pull
        self._generator = np.random.default_rng([task.seed, 2])
        self._margins = Margins(task, embedding, self._generator)
        # A change of level moves two columns, and should count as one standard deviation.
        self._units = tensor(np.where(embedding.is_level, math.sqrt(0.5), 1.0))

    def prepare(self, task: Task, training: Starts, margin: float) -> None:
        """Distil a model that has no gradients, and correct the copy where descents end."""
        if self._margins.is_exact or not len(task.world.actionable):
            return
        with training_modes():
            self._margins.learn(3 * self._steps)
            for done in range(_CORRECTIONS):
                rows = self._generator.choice(np.flatnonzero(~task.scores.accepted), _BLOCK)
                starts = training.take(rows)
                self._margins.correct(rows, self.ends(starts, starts.vectors, margin), self._steps // 2)
                task.progress((done + 1) / _CORRECTIONS)

    def ends(self, starts: Starts, first: Floats, margin: float) -> Floats:
        """The encoded counterfactuals, descending from the vectors `first`."""
        found = np.empty_like(first)
        with training_modes():
            for at in np.split(np.arange(len(starts)), range(_BLOCK, len(starts), _BLOCK)):
                filled = np.resize(at, _BLOCK)
                change = self._descend(starts.take(filled), tensor(first[filled]), margin)
                found[at] = starts.vectors[at] + change.numpy()[: len(at)]
        return starts.ends(found)

    def _descend(self, starts: Starts, first: Tensor, margin: float) -> Tensor:
        """The change at the best step that reached `margin`, or else at the step that came nearest."""
        origin, gaps, low, high = map(tensor, (starts.vectors, starts.gaps, starts.low, starts.high))
        point = first.clamp(low, high).requires_grad_()
        optimiser = torch.optim.Adam([point], betas=(0.8, 0.99))
        weights, record = tensor(np.full(len(origin), _FIRST_WEIGHT)), _Record(origin)
        for step in range(self._steps):
            real = with_real_levels(self._embedding, point, high)
            if step % _STEPS_A_LOOKUP == 0:
                neighbours = self._neighbours(real.detach())
            shortfall = (margin - self._margins.at(real, gaps)).clamp(min=0)
            distance = self._distance(point, origin, neighbours)
            (slope,) = torch.autograd.grad((weights * shortfall + distance).sum(), point)
            with torch.no_grad():
                record.offer(real, shortfall, self._distance(real, origin, neighbours))
                weights = (weights * _WEIGHT_GROWTH ** (2 * shortfall.sign() - 1)).clamp(*_WEIGHTS)
                point.grad = slope.nan_to_num(0.0, 0.0, 0.0)
                optimiser.param_groups[0]["lr"] = self._rate * (1 - step / self._steps)
                optimiser.step()
                point.clamp_(low, high)
        return record.vectors - origin

    def _neighbours(self, vectors: Tensor) -> Tensor | None:
        if self._pull is None:
            return None
        accepted = tensor(self._pull.vectors)
        distances = torch.cdist(vectors * self._units, accepted * self._units)
        return accepted[distances.topk(self._pull.k, largest=False).indices]

    def _distance(self, vectors: Tensor, origin: Tensor, neighbours: Tensor | None) -> Tensor:
        distance = self._length(vectors - origin)
        if self._pull is None or neighbours is None:
            return distance
        return distance + self._pull.weight * self._length(vectors[:, None] - neighbours).mean(dim=1)

    def _length(self, change: Tensor) -> Tensor:
        length: Tensor = torch.linalg.vector_norm(change * self._units, dim=-1)
        return length


class _Record:
    """Each row's best point so far. The last one will not do, as steps cross the boundary both ways."""

    def __init__(self, origin: Tensor) -> None:
        self.vectors = origin
        self._shortfall = self._distance = torch.full_like(origin[:, 0], math.inf)

    def offer(self, vectors: Tensor, shortfall: Tensor, distance: Tensor) -> None:
        tied = shortfall == self._shortfall
        better = (shortfall < self._shortfall) | (tied & (distance < self._distance))
        self.vectors = vectors.where(better[:, None], self.vectors)
        self._shortfall = shortfall.where(better, self._shortfall)
        self._distance = distance.where(better, self._distance)
