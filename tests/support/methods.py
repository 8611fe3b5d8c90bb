"""The methods under contract, and stand-ins that need no training."""

from dataclasses import dataclass

import numpy as np

import wayforward as wf
from wayforward.methods.exact import Exact
from wayforward.methods.protocol import Method
from wayforward.methods.search_only import SearchOnly
from wayforward.rules.binding import encode_value
from wayforward.search.proofs import exhaust
from wayforward.world.keys import combine, uniforms
from wayforward.world.state import NO_ACTION, Plans


@dataclass
class ExactWhereItReads(Exact):
    """Many tests' models are functions, which `Exact` refuses. For those, it is as after loading with one."""

    def fit(self, task):
        try:
            super().fit(task)
        except wf.ModelError:
            self._engine = None
            SearchOnly.fit(self, task)


METHODS = [
    wf.CIAR(max_updates=5, hidden=16),
    wf.LearnedRelations(updates=30, hidden=16),
    SearchOnly(),
    ExactWhereItReads(),
]
"""Every method, as small as it can be. Each must pass tests/methods/test_contract.py."""


def encoded(schema, actions, n_rows=1):
    """(feature, value) pairs in the user's terms, as the same plan for each row."""
    features = [schema.positions[name] for name, _ in actions]
    values = [
        encode_value(schema.features[at], "a test", value)
        for at, (_, value) in zip(features, actions, strict=True)
    ]
    each = (n_rows, 1)
    return Plans.of(np.tile(np.array(features, dtype=np.int64), each), np.tile(np.array(values, float), each))


@dataclass
class Untrained(Method):
    """Proposes nothing, so every plan comes from refinement."""

    name = "untrained"

    def fit(self, task):
        self.world_ = task.world

    def propose(self, search, rows, draws):
        return Plans.empty(len(rows))

    def state(self):
        return {}

    def restore(self, state, world):
        self.world_ = world


@dataclass
class Scripted(Untrained):
    """Proposes the same actions for every row, and nothing else is tried."""

    actions: tuple = ()

    def propose(self, search, rows, draws):
        return encoded(search.world.schema, self.actions, len(rows))

    def refine(self, search, rows, effort):
        pass


@dataclass
class Stepwise(Scripted):
    """Asks the model after each action, as a policy does."""

    def propose(self, search, rows, draws):
        plans, state = super().propose(search, rows, draws), search.start(rows)
        for features, values in zip(plans.levers.T, plans.values.T, strict=True):
            search.world.step(state, np.arange(len(rows)), features, values)
            search.cache.score(rows, state.values)
        return plans


@dataclass
class Exhaustive(Untrained):
    """Tries every plan, so the answer is the cheapest that there is."""

    def refine(self, search, rows, effort):
        exhaust(search, rows, 10**7)


@dataclass
class Wild(Untrained):
    """Proposes at random, heedless of rules: frozen features, repeats and values out of range."""

    def propose(self, search, rows, draws):
        features = search.world.schema.features
        low, high = np.array([(feature.low, feature.high) for feature in features]).T
        which, where = np.split(uniforms(combine(search.keys[rows], draws), 2 * len(features)), 2, axis=1)
        chosen = (which * (len(features) + 1)).astype(np.int64) + NO_ACTION
        values = low[chosen] + (1.4 * where - 0.2) * (high - low)[chosen]
        return Plans.of(chosen, np.where(search.world.has_levels[chosen], np.rint(values), values))


@dataclass
class MustNotTrain(Untrained):
    def fit(self, task):
        raise AssertionError("Training started.")
