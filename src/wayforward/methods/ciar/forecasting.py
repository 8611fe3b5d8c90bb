"""Learning the forecast: the policy's plans for training rows, each probed with some actions changed."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Bools, Floats, Ints
from wayforward.methods.ciar.forecast import Forecast
from wayforward.methods.ciar.value_grid import ValueGrid
from wayforward.methods.protocol import Task
from wayforward.networks.dense import Dense
from wayforward.networks.layers import Layers, forward
from wayforward.networks.training import Descent, new_layers, tensor, to_arrays, training_modes
from wayforward.search.cache import QueryCache
from wayforward.search.knapsack import probe
from wayforward.search.loop import Proposer
from wayforward.search.search import Search

_MOST_ANCHORS = 10_000
# With fewer, the forecast's plans are no better than blind ones.
_LEAST_ANCHORS = 1_000
_PROBES = 20
_CELLS_A_BATCH = 300_000
# Only categories with hundreds of levels come to this.
_KNOTS_A_BATCH = 4_000_000
_EPOCHS = 24
_ANCHORS_A_STEP = 256
_RATE = 8e-3
_WARM_UP = 0.1
_HELD_OUT = 0.05
_SMOOTH_BELOW = 0.03
_LEAST_ERROR = 0.01


@dataclass(frozen=True)
class _Lessons:
    """One entry an anchor. All but `inputs` have a column for each probe."""

    inputs: Tensor
    value_grid: Tensor
    start: Tensor
    """Where among the knots the probed feature was."""
    change: Tensor
    """Of the margin. NaN where there was no probe, or no answer."""


def learn_forecast(
    task: Task, propose: Proposer, *, hidden: int, most_anchors: int, most_queries: int
) -> tuple[Forecast | None, int]:
    """The forecast, if there was enough to learn from, and the queries that it took."""
    world, generator = task.world, np.random.default_rng([task.seed, 1])
    search = Search(world, QueryCache(task.table, task.target_model), task.scores, task.seed)
    rejected = np.flatnonzero(~task.scores.accepted)
    starts = generator.permutation(rejected[world.can_act(search.row_bounds, rejected)])
    queries_an_anchor = (world.most_actions + 1 + _PROBES) * world.most_queries_a_state
    n_anchors = min(_MOST_ANCHORS, most_anchors, most_queries // queries_an_anchor)
    # The gains of a bare yes or no do not add up, so blind moves do better there.
    if not len(starts) or n_anchors < _LEAST_ANCHORS or task.only_labels:
        return None, 0
    value_grid = ValueGrid.spread_over(world, task.table.values)
    # A row's anchors stay together, so that the first ones can be held out.
    rows = starts[:n_anchors][np.arange(n_anchors) * min(len(starts), n_anchors) // n_anchors]
    n_batches = max(
        1 + n_anchors * _PROBES * len(world.sd) // _CELLS_A_BATCH,
        n_anchors * len(value_grid.values) // _KNOTS_A_BATCH,
    )
    batches = [
        _gather(search, propose, value_grid, some, generator) for some in np.array_split(rows, n_batches)
    ]
    inputs, probed, start, change = map(np.concatenate, zip(*batches, strict=True))
    queries = int(search.cache.queries.sum())
    if np.isnan(change).all():
        return None, queries
    with training_modes():
        lessons = _Lessons(tensor(inputs), torch.from_numpy(probed), tensor(start), tensor(change))
        network, error = _fit(
            lessons, value_grid.columns, world.is_category[value_grid.levers], hidden, generator
        )
    return Forecast(value_grid, network, error), queries


def _gather(
    search: Search, propose: Proposer, value_grid: ValueGrid, rows: Ints, generator: np.random.Generator
) -> tuple[Floats, Ints, Floats, Floats]:
    world = search.world
    search.cache.forget()
    greedy = (generator.random(len(rows)) < 0.5) & (np.diff(rows, prepend=-1) != 0)
    draws = np.where(greedy, 0, generator.integers(1, 2**40, len(rows)))
    state = world.play(search.row_bounds, rows, propose(search, rows, draws))
    margin = search.goal.guide(state, np.arange(len(rows))).margin
    reachable, _ = value_grid.within_reach(world, state)
    # Halfway between giving each knot the same chance and giving each feature the same.
    counts = np.add.reduceat(
        reachable, np.flatnonzero(np.diff(value_grid.columns, prepend=-1)), axis=1, dtype=int
    )
    waits = generator.exponential(size=reachable.shape) * np.sqrt(counts[:, value_grid.columns])
    probed = np.argsort(np.where(reachable, waits, np.inf), axis=1)[:, :_PROBES]
    cell = at, _ = np.nonzero(np.take_along_axis(reachable, probed, axis=1))
    _, after = probe(
        search,
        rows[at],
        state.plans.take(at),
        value_grid.levers[probed[cell]],
        value_grid.values[probed[cell]],
    )
    change = np.full(probed.shape, np.nan)
    change[cell] = after - margin[at]
    settings, _ = world.settings(state)
    start = np.take_along_axis(value_grid.positions(world, settings), value_grid.columns[probed], axis=1)
    return value_grid.inputs(world, settings, margin).astype(np.float32), probed, start, change


def _fit(
    lessons: _Lessons, columns: Ints, is_category: Bools, hidden: int, generator: np.random.Generator
) -> tuple[Dense, float]:
    """The network, and its typical error on anchors that it was not trained on."""
    n_anchors = len(lessons.inputs)
    layers = new_layers([lessons.inputs.shape[1], hidden, hidden, len(columns)], generator, last_gain=0.05)
    own, slope = tensor(is_category), tensor(~is_category / np.sqrt(np.bincount(columns)[columns]))

    def in_heights(layers: Layers) -> Layers:
        """A number's outputs are the rises from knot to knot, so a probe teaches all that it passes over."""
        return [*layers[:-1], [part * own + (part * slope).cumsum(dim=-1) for part in layers[-1]]]

    def errors(at: Tensor) -> Tensor:
        heights, start, change = (
            forward(in_heights(layers), lessons.inputs[at]),
            lessons.start[at],
            lessons.change[at],
        )
        below, above = (heights.gather(1, end.long()) for end in (start.floor(), start.ceil()))
        forecast: Tensor = heights.gather(1, lessons.value_grid[at]) - torch.lerp(below, above, start.frac())
        return (forecast - change.nan_to_num()).abs() * ~change.isnan()

    descent, held_out = Descent(layers), int(_HELD_OUT * n_anchors)
    n_steps = _EPOCHS * (1 + n_anchors // _ANCHORS_A_STEP)
    for done in (np.arange(n_steps) + 0.5) / n_steps:
        missed = errors(torch.from_numpy(generator.integers(held_out, n_anchors, _ANCHORS_A_STEP)))
        loss = torch.nn.functional.smooth_l1_loss(missed, torch.zeros_like(missed), beta=_SMOOTH_BELOW)
        descent.step(loss, _RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)))
    checked = torch.arange(held_out)
    error = errors(checked).detach().sum() / (~lessons.change[checked].isnan()).sum().clamp(min=1)
    weights, biases = zip(*to_arrays(in_heights(layers)), strict=True)
    return Dense(weights, biases, "relu"), max(float(error), _LEAST_ERROR)
