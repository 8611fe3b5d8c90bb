"""The policy network of section 3.2.3: a feature head, then a value head.

The layers use only operators that NumPy and PyTorch share, so training and running cannot drift apart.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys, rows_of
from wayforward.methods.ciar.observation import Observer
from wayforward.methods.ciar.settings import Settings
from wayforward.world.keys import combine, normals, uniforms
from wayforward.world.world import Options, World

Weights = dict[str, Any]

CLOSED = -1e9
"""The logit of something that cannot be chosen."""
LOG_SD_RANGE = (-4.5, 0.2)
GUMBEL_TEMPERATURE = 0.5
_FIRST_LOG_SD = -0.3
_FURTHEST = 12.0
_LONGEST_MENU = 24
# Rows at a time through the layers: few enough to stay in the processor's cache.
_BLOCK = 256


def _layer(weights: Weights, name: str, inputs: Any) -> Any:
    outputs = inputs @ weights[name]
    outputs += weights[f"{name}_bias"]
    return outputs


def trunk(weights: Weights, observed: Any) -> Any:
    hidden = _layer(weights, "input", observed).clip(min=0)
    return _layer(weights, "trunk", hidden).clip(min=0)


def feature_logits(weights: Weights, hidden: Any) -> Any:
    return _layer(weights, "feature", hidden)


def value_parameters(weights: Weights, hidden: Any, probabilities: Any, choice: Any) -> Any:
    """ψ_v for every feature, from the state, ψ_w and the chosen feature: its column, or a weight for each."""
    given = hidden @ weights["value"]
    given += probabilities @ weights["probabilities"]
    given += weights["choice"][choice] if choice.ndim == 1 else choice @ weights["choice"]
    given += weights["value_bias"]
    return _layer(weights, "output", given.clip(min=0))


@dataclass(frozen=True)
class Decisions:
    """What the policy saw and drew at some steps: all that training needs to score them again."""

    observed: Any
    open: Bools
    gumbel: Floats
    choice: Ints
    """A column of `World.actionable`."""
    open_levels: Bools
    drawn: Floats
    """A level, or a number's move before `Policy.distance` and before any clipping."""


class Policy:
    def __init__(self, world: World, settings: Settings, weights: Weights | None = None) -> None:
        self.settings = settings
        self.observer = Observer(world, informed=not settings.as_printed)
        self.menus = {} if settings.as_printed or settings.eta else _menus(world)
        """For each number with few values, by column: those values, which are picked as levels are."""
        n_levels = world.n_levels[world.actionable]
        n_levels[list(self.menus)] = [len(menu) for menu in self.menus.values()]
        self.has_levels = n_levels > 0
        widths = np.where(self.has_levels, n_levels, 3 * settings.components)
        self.width = max(int(widths.max(initial=0)), 3 * settings.components)
        self.n_outputs = int(widths.sum())
        self.slots: Ints = np.minimum(
            (np.cumsum(widths) - widths)[:, None] + np.arange(self.width), self.n_outputs - 1
        )
        """Where each feature's ψ_v is in the output: level logits, or a mixture's logits, means and sds."""
        self.weights = weights or {}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        size, n_features = self.settings.hidden, len(self.slots)
        layers = {
            "input": (self.observer.size, size),
            "trunk": (size, size),
            "feature": (size, n_features),
            "value": (size, size),
            "output": (size, self.n_outputs),
        }
        biases = {f"{name}_bias": shape[1:] for name, shape in layers.items()}
        return {**layers, **biases, "probabilities": (n_features, size), "choice": (n_features, size)}

    def initial_weights(self, generator: np.random.Generator) -> Weights:
        """Every feature and level starts equally likely, and the mixture's components point both ways."""
        weights = {name: np.zeros(shape, dtype=np.float32) for name, shape in self.shapes().items()}
        for name, gain in (
            ("input", 1.0),
            ("trunk", 1.4),
            ("value", 1.0),
            ("feature", 0.01),
            ("output", 0.01),
        ):
            weights[name][:] = generator.normal(0, gain / np.sqrt(len(weights[name])), weights[name].shape)
        weights["choice"][:] = generator.normal(0, 0.3, weights["choice"].shape)
        count = self.settings.components
        start = np.concatenate(
            [np.zeros(count), np.linspace(-1, 1, count) * (count > 1), np.full(count, _FIRST_LOG_SD)]
        )
        weights["output_bias"][self.slots[~self.has_levels, : 3 * count]] = start
        return weights

    def distance(self, drawn: Any, sinh: Any = np.sinh) -> Any:
        """A drawn move in standard deviations. The warp gives fine control nearby and still reaches far."""
        return drawn if self.settings.as_printed else 0.5 * sinh(drawn.clip(min=-_FURTHEST, max=_FURTHEST))

    def wanted(self, world: World, decisions: Decisions, present: Floats) -> Floats:
        """The value that each decision asks for, whether or not it is open."""
        features, drawn = world.actionable[decisions.choice], decisions.drawn
        values = np.where(
            world.has_levels[features], drawn, present + self.distance(drawn) * world.sd[features]
        )
        for column, menu in self.menus.items():
            own = decisions.choice == column
            values[own] = menu.take(drawn[own].astype(np.int64), mode="clip")
        return values

    def draw_for(self, distance: Floats) -> Floats:
        """The inverse of `distance`."""
        return distance if self.settings.as_printed else np.arcsinh(2 * distance)

    def decide(
        self, world: World, observed: Any, options: Options, present: Floats, keys: Keys, heat: Floats
    ) -> Decisions:
        """Draw a feature (eq. 14), then its value. Heat 0 takes the likeliest; heat 1 is a true sample."""
        gumbel = _gumbel(keys, 0, len(self.slots), heat)
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(keys), _BLOCK)]
        heads = [self._heads(observed[block], options.open[block], gumbel[block]) for block in blocks]
        choice, parameters = map(np.concatenate, zip(*heads, strict=True))
        open_levels = self._open_levels(world, options, present, choice)
        drawn, levelled = np.empty(len(choice)), self.has_levels[choice]
        if len(at := levelled.nonzero()[0]):
            level_logits = np.where(rows_of(open_levels, at), rows_of(parameters, at), CLOSED)
            drawn[at] = (level_logits + _gumbel(keys[at], 1, self.width, heat[at])).argmax(axis=1)
        if len(at := (~levelled).nonzero()[0]):
            drawn[at] = self._draw_number(rows_of(parameters, at), keys[at], heat[at])
        return Decisions(observed, options.open, gumbel, choice, open_levels, drawn)

    def _open_levels(self, world: World, options: Options, present: Floats, choice: Ints) -> Bools:
        """Which levels of the chosen feature, or values of its menu, are open."""
        open_levels, features = np.zeros((len(choice), self.width), dtype=bool), world.actionable[choice]
        for feature, levels in options.levels.items():
            if len(own := (features == feature).nonzero()[0]):
                open_levels[own, : levels.shape[1]] = rows_of(levels, own)
        for column, menu in self.menus.items():
            if len(own := (choice == column).nonzero()[0]):
                indices = np.rint(world.grid.position(world.actionable[column, None], menu))
                first, last = options.first[own, column, None], options.last[own, column, None]
                within = (indices >= first) & (indices <= last)
                open_levels[own, : len(menu)] = within & (menu != present[own, column, None])
        return open_levels

    def _heads(self, observed: Any, is_open: Bools, gumbel: Floats) -> tuple[Ints, Any]:
        """The chosen feature, and its ψ_v."""
        hidden = trunk(self.weights, observed)
        logits = np.where(is_open, feature_logits(self.weights, hidden), CLOSED)
        choice = (logits + gumbel).argmax(axis=1)
        told = choice
        if self.settings.gumbel_softmax:
            told = _softmax((logits + gumbel) / GUMBEL_TEMPERATURE).astype(observed.dtype)
        outputs = value_parameters(self.weights, hidden, _softmax(logits), told)
        return choice, outputs.take(
            rows_of(self.slots, choice) + self.n_outputs * np.arange(len(choice))[:, None]
        )

    def _draw_number(self, parameters: Any, keys: Keys, heat: Floats) -> Any:
        count = self.settings.components
        component = (parameters[:, :count] + _gumbel(keys, 1, count, heat)).argmax(axis=1)
        each = np.arange(len(keys))
        mean = parameters[each, count + component]
        if not heat.any():
            return mean
        sd = np.exp(parameters[each, 2 * count + component].clip(*LOG_SD_RANGE))
        return mean + heat * sd * normals(combine(keys, 2), 1)[:, 0]


def _menus(world: World) -> dict[int, Floats]:
    """A Gaussian that aims at one of a few values risks its neighbours, so it learns to overshoot."""
    menus = {}
    for column, feature in enumerate(world.actionable.tolist()):
        values = world.grid.few_between(feature, world.low[feature], world.high[feature], _LONGEST_MENU)
        if not world.has_levels[feature] and len(values) > 1:
            menus[column] = values
    return menus


def _gumbel(keys: Keys, stream: int, count: int, heat: Floats) -> Floats:
    if not heat.any():
        return np.zeros((len(keys), count))
    return -heat[:, None] * np.log(-np.log(uniforms(combine(keys, stream), count)))


def _softmax(logits: Any) -> Any:
    weights = np.exp(logits - np.asfortranarray(logits).max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
