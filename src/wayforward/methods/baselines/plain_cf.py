"""Plain-CF (Wachter et al.) and Plain-CF_K (after Dandl et al.), as Xiang and Lenskiy compare them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.errors import DataError
from wayforward.methods.baselines.base import Baseline
from wayforward.methods.baselines.vectors import Pull, Starts
from wayforward.methods.protocol import Task
from wayforward.search.search import Search
from wayforward.world.keys import combine, normals

_MARGIN_GROWTH = 3.0
_RESTART_SD = 0.5
_MOST_NEIGHBOURS = 4_000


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
        from wayforward.methods.baselines.plain_cf_descent import (
            Descender,
        )  # Importing this module needs no PyTorch.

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
