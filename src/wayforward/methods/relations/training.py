"""Stage 2: training the modulation network against the model and a discriminator (section 3.2)."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from wayforward.arrays import Floats, Ints
from wayforward.methods.protocol import Task
from wayforward.methods.relations.accord import Accord
from wayforward.methods.relations.autoencoders import Autoencoder, Backend, Decoded
from wayforward.methods.relations.conditions import breach
from wayforward.methods.relations.dag_gnn import ranges
from wayforward.methods.relations.modulation import modulation_inputs, offers
from wayforward.methods.relations.settings import Settings
from wayforward.methods.relations.stand_in import StandIn
from wayforward.networks.layers import Layers, forward
from wayforward.networks.training import Descent, new_layers, tensor, to_arrays, training_modes
from wayforward.search.cache import QueryCache

Landing = Callable[[Ints, Floats], Floats]
"""From training rows and their disturbances to the encoded rows that a plan would really reach."""

_BATCH = 128
_PRINTED_BATCH = 32
_REFRESHES = 6
_REFRESHED_ROWS = 3_000
_WANTED_CROSSING = 0.9
_HINGE_WEIGHTS = (0.5, 60.0)
_LEVEL_TEMPERATURE = 0.5
_REQUIRE_WEIGHT = 3.0
_LOSERS_SHARE = 0.02


def _largest(scores: Tensor) -> Tensor:
    """A real level goes forward, and a softmax's gradient comes back."""
    soft = (scores / _LEVEL_TEMPERATURE).softmax(dim=1)
    return torch.zeros_like(soft).scatter(1, scores.argmax(dim=1, keepdim=True), 1.0) + soft - soft.detach()


TORCH = Backend(array=tensor, join=lambda parts: torch.cat(parts, dim=1), largest=_largest)


def train(settings: Settings, autoencoder: Autoencoder, task: Task, free: Floats, land: Landing) -> Layers:
    """The modulation network's layers. The autoencoder stays as stage 1 left it."""
    with training_modes():
        return _Trainer(settings, autoencoder, task, free, land).train()


class _Trainer:
    def __init__(
        self, settings: Settings, autoencoder: Autoencoder, task: Task, free: Floats, land: Landing
    ) -> None:
        self.settings, self.task, self.land = settings, task, land
        self.generator = np.random.default_rng([task.seed, 2])
        self.embedding = embedding = autoencoder.embedding
        self.autoencoder = type(autoencoder)(embedding, autoencoder.state, TORCH)
        values, accepted, world = task.table.values, task.scores.accepted, task.world
        # The paper flips both classes. An explainer is only ever asked for a yes.
        self.starts = np.flatnonzero(~accepted | settings.as_printed)
        self.vectors, self.free = tensor(embedding.embed(values)), tensor(free)
        self.ranges = tensor(ranges(self.vectors.numpy()))
        self.inputs = tensor(modulation_inputs(embedding, settings, values, task.scores.margin, ~accepted))
        self.low, self.high = map(
            tensor, embedding.bounds(world, world.row_bounds(values), np.arange(len(values)))
        )
        self.latent, self.side = self.autoencoder.encode(self.vectors), tensor(np.where(accepted, -1.0, 1.0))
        self.acted_on = tensor(world.limits.actionable[embedding.features])
        costs = world.limits.weights[embedding.features] * np.where(embedding.is_level, 0.5, 1.0)
        self.costs = tensor(costs / world.limits.weights[world.actionable].min()) * self.acted_on
        self.members = tensor(embedding.owners[:, None] == np.arange(len(embedding.nodes)))
        self.accord = Accord(embedding, embedding.embed(values), world.limits.mutable)
        hidden = (settings.hidden,) * (1 if settings.as_printed else 2)
        sizes = (self.inputs.shape[1], *hidden, settings.heads * (autoencoder.latent_size + 1))
        self.modulation = new_layers(sizes, self.generator, last_gain=1.0 if settings.as_printed else 0.05)
        if settings.heads > 1:
            with torch.no_grad():  # Heads that start alike would stay alike.
                self.modulation[-1][1] += tensor(
                    self.generator.normal(0, 1.5 / math.sqrt(free.sum()), sizes[-1])
                )
        self.discriminator = new_layers((autoencoder.latent_size, settings.hidden, 1), self.generator)
        self.stand_in = StandIn(task, embedding, self.generator)
        self.hinge_weight = settings.hinge_weight

    def train(self) -> Layers:
        settings, updates = self.settings, self.settings.updates
        modulating, discriminating = Descent(self.modulation), Descent(self.discriminator)
        self.stand_in.learn(updates)
        for update in range(updates):
            done = update / updates
            if update and update % math.ceil(updates / (_REFRESHES + 1)) == 0:
                self._refresh()
            rate = settings.learning_rate * (
                1 if settings.as_printed else min((update + 1) / 20, 1, 2 - 2 * done)
            )
            loss, disturbed = self._loss(
                self.generator.choice(self.starts, _PRINTED_BATCH if settings.as_printed else _BATCH)
            )
            modulating.step(loss, rate)
            real = self.latent[self.generator.integers(len(self.latent), size=len(disturbed))]
            mistakes = softplus(-forward(self.discriminator, real)) + softplus(
                forward(self.discriminator, disturbed)
            )
            discriminating.step(mistakes.mean(), rate / 2)
            self.task.progress(done)
        return to_arrays(self.modulation)

    def _loss(self, batch: Ints) -> tuple[Tensor, Tensor]:
        """Eq. 14 for each row's best head, which the network learns to pick; and that head's codes."""
        settings, each = self.settings, torch.arange(len(batch))
        disturbances, logits = offers(self.modulation, settings, self.inputs[batch], self.free)
        rows = batch.repeat(settings.heads)
        decoded = self._decode(rows, disturbances.flatten(end_dim=1))
        disturbed, margin = self.latent[rows] + decoded.disturbance, self._margin(rows, decoded)
        losses = (
            self.hinge_weight * (settings.margin - margin).clamp(min=0)  # Eq. 11, plus the constant β.
            + self._nearness(rows, decoded)
            + _REQUIRE_WEIGHT * self.hinge_weight * self._breach(rows, decoded)
            + settings.adversarial_weight * softplus(-forward(self.discriminator, disturbed)[:, 0])  # Eq. 13.
        ).reshape(logits.shape)
        best = losses.argmin(dim=1)
        if not settings.as_printed:
            short = _WANTED_CROSSING - (margin.reshape(logits.shape)[each, best] > 0).float().mean().item()
            self.hinge_weight = float(np.clip(self.hinge_weight * math.exp(0.1 * short), *_HINGE_WEIGHTS))
        loss = (
            losses[each, best].mean()
            + _LOSERS_SHARE * losses.mean() * (settings.heads > 1)
            + cross_entropy(logits, best)
        )
        return loss, disturbed.detach()[each * settings.heads + best]

    def _decode(self, rows: Ints, disturbance: Tensor) -> Decoded:
        """Under `max_actions`, all but the largest changes are held where they were."""
        world = self.task.world
        vectors, low, high = self.vectors[rows], self.low[rows], self.high[rows]
        if world.most_actions < len(world.actionable):
            with torch.no_grad():
                change = self.autoencoder.decode(vectors, disturbance, low, high).vectors - vectors
            # The noise gives a turn to a category that has not yet changed, and so has no size.
            sizes = (change.abs() * self.acted_on) @ self.members
            sizes += tensor(self.generator.uniform(0, 0.2, sizes.shape)) * (self.acted_on @ self.members > 0)
            kept = torch.zeros_like(sizes).scatter(1, sizes.topk(world.most_actions).indices, 1.0)
            free = (kept @ self.members.T > 0) | (self.acted_on == 0)
            low, high = low.where(free, vectors), high.where(free, vectors)
        return self.autoencoder.decode(vectors, disturbance, low, high)

    def _margin(self, rows: Ints, decoded: Decoded) -> Tensor:
        """As printed it is the gap between probabilities, which is flat far from the boundary."""
        margin = self.stand_in.margin(rows, decoded.vectors) * self.side[rows]
        return (
            (margin.sinh() * self.task.target_model.calibration.scale / 2).tanh()
            if self.settings.as_printed
            else margin
        )

    def _breach(self, rows: Ints, decoded: Decoded) -> Tensor:
        """The distance back inside `require`, with the direction of that distance as its gradient."""
        if not self.task.world.limits.conditions:
            return torch.zeros(len(rows), dtype=torch.float32)
        origin, vectors = self.task.table.values[rows], decoded.vectors.detach()
        distance, direction = breach(
            self.task.world, self.embedding, origin, (vectors - self.vectors[rows]).double().numpy()
        )
        outwards: Tensor = (decoded.vectors - vectors) * tensor(direction)
        return tensor(distance) + outwards.sum(dim=1)

    def _nearness(self, rows: Ints, decoded: Decoded) -> Tensor:
        """Eq. 12. By default the distance is the plan's cost, and moving against a relation costs extra."""
        settings, change = self.settings, decoded.vectors - self.vectors[rows]
        if settings.as_printed:  # Means, on a scale from 0 to 1. As sums they outweigh the hinge.
            distance: Tensor = (change / self.ranges).square().mean(dim=1)
            size: Tensor = decoded.disturbance.square().mean(dim=1)
        else:
            distance = (change.abs() * self.costs).sum(dim=1)
            size = decoded.disturbance.square().sum(dim=1) + decoded.wasted.square().sum(dim=1)
        discord = self.accord.discord(self.vectors[rows], decoded.vectors, self.low[rows], self.high[rows])
        return (
            settings.distance_weight * distance
            + settings.disturbance_weight * size
            + settings.accord_weight * discord
        )

    def _refresh(self) -> None:
        """Teach the stand-in the real model's answers where counterfactuals now land, and around there."""
        if self.stand_in.is_exact:
            return
        rows = self.generator.choice(self.starts, min(_REFRESHED_ROWS, 4 * self.settings.updates))
        with torch.no_grad():
            disturbances, logits = offers(self.modulation, self.settings, self.inputs[rows], self.free)
        heads = (logits.numpy() + self.generator.gumbel(size=logits.shape)).argmax(axis=1)
        disturbance = disturbances.double().numpy()[np.arange(len(rows)), heads]
        size = np.sqrt((disturbance**2).sum(axis=1, keepdims=True) / self.free.sum().item())
        noise = self.generator.normal(size=disturbance.shape) * self.free.numpy() * (0.4 * size + 0.05)
        values = self.land(rows, disturbance * self.generator.uniform(0.5, 1.7, (len(rows), 1)) + noise)
        self.stand_in.add(
            rows, values, QueryCache(self.task.table, self.task.target_model).score(rows, values).margin
        )
        self.stand_in.learn(self.settings.updates // 8, rate=0.3)
