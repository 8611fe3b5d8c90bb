"""CF-VAE and the example-based EB-VAE of Mahajan, Tan and Sharma."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import batch_norm

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import WayforwardError, quoted
from wayforward.methods.baselines.base import Baseline
from wayforward.methods.baselines.gradients import Margins, Starts, with_real_levels
from wayforward.methods.protocol import Progress, Task
from wayforward.networks.layers import Layers, forward
from wayforward.networks.training import Descent, new_layers, tensor, to_arrays, training_modes
from wayforward.rules.limits import Implication, Limits
from wayforward.search.search import Search
from wayforward.tables.schema import Kind, Schema

_WIDTHS = (20, 16, 14, 12)
_CORRECTIONS = 3
_CORRECTED_ROWS = 1_000
_FEWEST_LABELLED = 100
Pairs = Sequence[tuple[str, str]]
_EPSILON = 1e-5


@dataclass(kw_only=True)
class CFVAE(Baseline):
    """A variational autoencoder that decodes a rejected row into an accepted one. It knows no relations.

    The loss is the L1 distance, plus the KL divergence, plus a hinge on the model's margin. The authors
    measure distance in the data's own units and the margin between two sigmoids. Here they are in standard
    deviations and in the median rejected row's shortfall, so that one set of weights serves any table.
    They also flip both classes, given the target as an input; this learns only the way to a yes.

    Args:
        updates: Adam's steps.
        batch_size: Rejected rows in each.
        samples: Codes drawn for each of those rows.
        latent_size: The length of a code.
        learning_rate: Adam's rate, which decays to 0 over the second half of training.
        weight_decay: The L2 penalty on the weights.
        dropout: The share of hidden units that are dropped in training.
        margin: How far past the boundary the hinge reaches.
        validity_weight: The hinge's weight. At the published 94, counterfactuals crowd together.
    """

    name: ClassVar[str] = "cf-vae"

    updates: int = 1000
    batch_size: int = 128
    samples: int = 4
    latent_size: int = 10
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    dropout: float = 0.1
    margin: float = 0.161
    validity_weight: float = 25.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dropout >= 1:
            raise WayforwardError(f"The setting dropout is a share below 1, not {quoted(self.dropout)}.")
        if self.batch_size < 2:
            raise WayforwardError("The setting batch_size is at least 2, since batches are normalised.")

    def fit(self, task: Task) -> None:
        self._network = self._trained(task, share=1.0).network()

    def _trained(self, task: Task, *, share: float) -> "Trainer":
        """`share` is how much of the whole fit this is."""
        trainer = Trainer(self, task)
        trainer.train(lambda done: task.progress(share * done))
        return trainer

    def raw_ends(self, search: Search, rows: Ints) -> Floats:
        return self._network.ends(Starts.of(search.world, search.row_bounds, rows))


@dataclass(kw_only=True)
class EBVAE(CFVAE):
    """CF-VAE, fine-tuned towards its own feasible counterfactuals and away from its infeasible ones.

    The labels come from a stated rule, not from people: `same_way` and `opposite_ways`, or if both are
    empty, the rules' `implies`. A fitted one has `feasible_share_`, the share of examples that kept it.

    Args:
        same_way: Pairs of features that must rise together and fall together.
        opposite_ways: Pairs in which one must fall when the other rises.
        labelled_share: The share of the rejected training rows whose counterfactuals are labelled; at least
            100 rows, if there are as many.
        examples: Counterfactuals drawn and labelled for each of them.
        tuning_updates: Adam's steps in fine-tuning.
        example_weight: The weight of the similarity to the examples.
        repulsion: How much infeasible examples count, where feasible ones count 1. At the published 1, the
            push cancels the pull, and counterfactuals drift far from the data.
    """

    name: ClassVar[str] = "eb-vae"

    same_way: Pairs = ()
    opposite_ways: Pairs = ()
    labelled_share: float = 0.1
    examples: int = 10
    tuning_updates: int = 500
    example_weight: float = 1085.1
    repulsion: float = 0.35

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pairs("same_way", self.same_way)
        check_pairs("opposite_ways", self.opposite_ways)
        if self.labelled_share > 1:
            raise WayforwardError(
                f"The setting labelled_share is a share up to 1, not {quoted(self.labelled_share)}."
            )

    def fit(self, task: Task) -> None:
        rule = Feasibility.stated(self.same_way, self.opposite_ways, task.world.limits)
        share = self.updates / (self.updates + self.tuning_updates)
        trainer = self._trained(task, share=share)
        examples = trainer.label(rule, self.labelled_share, self.examples)
        self.feasible_share_ = float(examples.feasible.mean())
        trainer.tune(examples, self, lambda done: task.progress(share + (1 - share) * done))
        self._network = trainer.network()


@dataclass(frozen=True)
class Feasibility:
    """The stated rule that labels EB-VAE's examples as feasible or not."""

    pairs: tuple[tuple[int, int, int], ...]
    """Two features, and 1 if they move the same way or -1 if opposite ways."""
    implications: tuple[Implication, ...]

    @classmethod
    def stated(cls, same_way: Pairs, opposite_ways: Pairs, limits: Limits) -> Self:
        pairs = tuple(
            (_position(first, limits.schema), _position(second, limits.schema), sign)
            for sign, named in ((1, same_way), (-1, opposite_ways))
            for first, second in named
        )
        if not pairs and not limits.implications:
            raise WayforwardError(
                "EB-VAE labels its examples by a rule, and none was stated. Give pairs of features as "
                "same_way or opposite_ways, or give the rules an implies."
            )
        return cls(pairs, () if pairs else limits.implications)

    def holds(self, origin: Floats, ends: Floats) -> Bools:
        """A pair is kept if neither feature moves, and broken if only one does."""
        moves = np.sign(np.nan_to_num(ends - origin))
        kept = [moves[:, first] == sign * moves[:, second] for first, second, sign in self.pairs]
        kept += [~rule.unmet(origin, ends) for rule in self.implications]
        return np.asarray(np.all(kept, axis=0))


def check_pairs(setting: str, pairs: object) -> None:
    if not isinstance(pairs, list | tuple) or not all(map(_is_pair, pairs)):
        raise WayforwardError(
            f"The setting {setting} is a list of pairs of different features, not {quoted(pairs)}."
        )


def _is_pair(pair: object) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and pair[0] != pair[1]


def _position(name: object, schema: Schema) -> int:
    position = schema.position(name, WayforwardError, "EB-VAE's rule names {}, which is not a column.")
    if schema.features[position].kind not in (Kind.NUMBER, Kind.ORDINAL):
        raise WayforwardError(
            f"EB-VAE's rule names {quoted(name)}, which has no order to move up or down in."
        )
    return position


class Stack:
    """Each hidden layer is linear, normalised, dropped out and rectified. The last is only linear.

    Dropout draws from `generator`, which leaves PyTorch's own alone.
    """

    def __init__(self, sizes: Sequence[int], dropout: float, generator: np.random.Generator) -> None:
        self._dropout, self._generator = dropout, generator
        self._layers = new_layers(sizes, generator, last_gain=0.3)
        self._norms = [
            [tensor(np.ones(size)).requires_grad_(), tensor(np.zeros(size)).requires_grad_()]
            for size in sizes[1:-1]
        ]
        self._moments = [[tensor(np.zeros(size)), tensor(np.ones(size))] for size in sizes[1:-1]]
        self.parameters: Layers = self._layers + self._norms

    def __call__(self, inputs: Tensor) -> Tensor:
        """A training pass, which also updates the running means and variances."""
        for (weight, bias), (gain, shift), (mean, variance) in zip(
            self._layers[:-1], self._norms, self._moments, strict=True
        ):
            normal = batch_norm(inputs @ weight + bias, mean, variance, gain, shift, True, eps=_EPSILON)
            kept = self._generator.random(tuple(normal.shape), dtype=np.float32) >= self._dropout
            inputs = normal.relu() * tensor(kept / np.float32(1 - self._dropout))
        outputs: Tensor = inputs @ self._layers[-1][0] + self._layers[-1][1]
        return outputs

    def folded(self) -> Layers:
        """Plain arrays, with the running statistics folded in so that no row depends on its batch."""
        *hidden, last = to_arrays(self._layers)
        layers = []
        for (weight, bias), (gain, shift), (mean, variance) in zip(
            hidden, to_arrays(self._norms), to_arrays(self._moments), strict=True
        ):
            scale = gain / np.sqrt(variance + _EPSILON)
            layers.append([weight * scale, (bias - mean) * scale + shift])
        return [*layers, last]


@dataclass(frozen=True)
class Network:
    """A trained autoencoder, as arrays."""

    mean: Layers
    variance: Layers
    decoder: Layers
    floor: Floats
    span: Floats
    """Each column's training range, which the decoder's sigmoid covers."""

    def ends(self, starts: Starts, noise: Floats | None = None) -> Floats:
        """Encoded counterfactuals, from the mean code, or from standard normal `noise`."""
        inputs = np.hstack([starts.vectors, starts.gaps])
        codes = forward(self.mean, inputs)
        if noise is not None:
            codes = codes + noise * np.sqrt(0.5 + expit(forward(self.variance, inputs)))
        return starts.ends(self.floor + self.span * expit(forward(self.decoder, codes)))


@dataclass(frozen=True)
class Examples:
    """Counterfactuals of some training rows. The tensors are rows by examples, then columns."""

    rows: Ints
    vectors: Tensor
    feasible: Tensor


class Trainer:
    @training_modes()
    def __init__(self, settings: CFVAE, task: Task) -> None:
        self._settings, self._generator = settings, np.random.default_rng([task.seed, 3])
        self._idle = not len(task.world.actionable)
        starts = Starts.of(task.world, task.world.row_bounds(task.table.values), np.arange(len(task.table)))
        self._starts, self._embedding = starts, starts.embedding
        # Trained to flip both classes, the decoder switches every unit off for one of them, which is the
        # surest way past dropout, and then gives all its rows the same counterfactual.
        self._rejected = np.flatnonzero(~task.scores.accepted)
        self._vectors, self._gaps, self._low, self._high = map(
            tensor, (starts.vectors, starts.gaps, starts.low, starts.high)
        )
        self._floor = np.where(self._embedding.is_level, 0.0, starts.vectors.min(axis=0))
        self._span = np.where(self._embedding.is_level, 1.0, np.ptp(starts.vectors, axis=0))
        self._margins = Margins(task, self._embedding, self._generator)
        encoder = (self._embedding.size + self._embedding.n_gaps, *_WIDTHS, settings.latent_size)
        decoder = (settings.latent_size, *reversed(_WIDTHS), self._embedding.size)
        self._stacks = [
            Stack(sizes, settings.dropout, self._generator) for sizes in (encoder, encoder, decoder)
        ]

    @training_modes()
    def network(self) -> Network:
        mean, variance, decoder = (stack.folded() for stack in self._stacks)
        return Network(mean, variance, decoder, self._floor, self._span)

    @training_modes()
    def train(self, progress: Progress) -> None:
        def loss() -> Tensor:
            return self._loss(self._generator.choice(self._rejected, self._settings.batch_size))[0]

        if not self._idle:
            self._margins.learn(self._settings.updates)
            self._descend(loss, self._settings.updates, progress)

    @training_modes()
    def label(self, rule: Feasibility, share: float, count: int) -> Examples:
        """Draw `count` counterfactuals for each of a share of the rejected rows, and let the rule judge."""
        n_rows = max(_FEWEST_LABELLED, round(share * len(self._rejected)))
        rows = self._generator.permutation(self._rejected)[:n_rows]
        each = rows.repeat(count)
        ends = self._sampled_ends(each)
        feasible = rule.holds(self._starts.origin[each], ends).reshape(len(rows), count)
        vectors = self._embedding.embed(ends).reshape(len(rows), count, -1)
        return Examples(rows, tensor(vectors), tensor(feasible))

    @training_modes()
    def tune(self, examples: Examples, settings: EBVAE, progress: Progress) -> None:
        def loss() -> Tensor:
            at = self._generator.integers(len(examples.rows), size=self._settings.batch_size // 2)
            rows = self._generator.choice(self._rejected, self._settings.batch_size)
            rows[: len(at)] = examples.rows[at]
            base, decoded = self._loss(rows)
            similarity = self._similarity(decoded[: len(at)], examples.vectors[at])
            towards = _mean_over(1 - similarity, examples.feasible[at])
            away = _mean_over(similarity, 1 - examples.feasible[at])
            return base + settings.example_weight * (towards + settings.repulsion * away)

        if not self._idle:
            self._descend(loss, settings.tuning_updates, progress)

    def _descend(self, loss: Callable[[], Tensor], updates: int, progress: Progress) -> None:
        settings = self._settings
        layers = [layer for stack in self._stacks for layer in stack.parameters]
        descent = Descent(layers)
        for update in range(updates):
            if update and update % math.ceil(updates / (_CORRECTIONS + 1)) == 0:
                self._correct_margins()
            size = torch.cat([part.flatten() for layer in layers for part in layer]).square().sum()
            rate = settings.learning_rate * min(1.0, 2 * (1 - update / updates))
            descent.step(loss() + settings.weight_decay / 2 * size, rate)
            progress(update / updates)

    def _correct_margins(self) -> None:
        if not self._margins.is_exact:
            rows = self._generator.choice(self._rejected, _CORRECTED_ROWS)
            self._margins.correct(rows, self._sampled_ends(rows), self._settings.updates // 8)

    def _sampled_ends(self, rows: Ints) -> Floats:
        noise = self._generator.normal(size=(len(rows), self._settings.latent_size))
        return self.network().ends(self._starts.take(rows), noise)

    def _loss(self, rows: Ints) -> tuple[Tensor, Tensor]:
        """CF-VAE's loss, and its counterfactuals as rows by samples by columns."""
        settings, each = self._settings, rows.repeat(self._settings.samples)
        codes, divergence = self._encode(rows)
        outputs = self._stacks[2](codes)
        decoded = tensor(self._floor) + tensor(self._span) * outputs.sigmoid()
        low, high = self._low[each], self._high[each]
        # Measured before the bounds, which pass no gradient back to an output that lies beyond them.
        distance = ((decoded - self._vectors[each]).abs() * (high > low)).sum(dim=1)
        held = with_real_levels(self._embedding, decoded.clamp(low, high), high)
        margin = self._margins.at(held, self._gaps[each])
        hinge = (settings.margin - margin).clamp(min=0)
        loss = (distance + settings.validity_weight * hinge).mean() + divergence
        return loss, held.reshape(len(rows), settings.samples, -1)

    def _encode(self, rows: Ints) -> tuple[Tensor, Tensor]:
        """`samples` codes for each row, and the KL divergence from the prior, averaged over dimensions."""
        inputs = torch.cat([self._vectors[rows], self._gaps[rows]], dim=1)
        mean, variance = self._stacks[0](inputs), 0.5 + self._stacks[1](inputs).sigmoid()
        noise = tensor(self._generator.normal(size=(len(rows), self._settings.samples, mean.shape[1])))
        codes = mean[:, None] + noise * variance.sqrt()[:, None]
        return codes.flatten(end_dim=1), (mean.square() + variance - variance.log() - 1).mean() / 2

    def _similarity(self, decoded: Tensor, examples: Tensor) -> Tensor:
        """Rows by examples: exp(−½ difference²) in shares of the range, averaged over columns."""
        difference = (decoded[:, :, None] - examples[:, None]) / tensor(np.where(self._span, self._span, 1.0))
        return (-difference.square() / 2).exp().mean(dim=(1, 3))


def _mean_over(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp(min=1)
